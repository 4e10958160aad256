# %% [markdown]
# # 09 · Accounts, devices and attention
#
# > *"We now log the device and IP address of everything done online, and every transfer. Thieves
# > reuse their machines, but families share theirs too. Can a network tell which connections
# > matter?"*
#
# Lesson 04's R-GCN took a fixed average of its neighbours. An attention network learns whom to
# listen to. We build one with PyTorch Geometric (PyG), a library that does the same job as DGL, and
# train it directly on the fraud labels.
#
# After this lesson you will be able to:
#
# - put accounts, merchants, devices and IP addresses in one PyG graph;
# - give its nodes and edges features that use only what was known at the time;
# - compute attention by hand, and train a graph attention network (GAT) on rare fraud;
# - turn its scores back into probabilities, and judge it beside XGBoost.
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for history features and
# [lesson 04](04_rgcn.ipynb) for message passing.
# **Time:** 75 minutes, with under a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"
width = 32

# %%
import networkx as nx
import numpy as np
import polars as pl
import torch
from scipy.special import expit

import fraudlab.pyg  # noqa: F401 (before PyG, which it mends for the newest Pythons)
from torch_geometric.data import HeteroData
from torch_geometric.nn import GATv2Conv, HeteroConv
from torch_geometric.transforms import ToUndirected

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab.datasets.bank.activity import simulate_activity
from fraudlab.evaluation import compare
from fraudlab.features.accounts import AccountHistory
from fraudlab.features.signals import EDGE, NODE, PAIR
from fraudlab.hardware import describe_hardware
from fraudlab.models.attention import AttentionSettings
from fraudlab.models.focal import calibrate, logits_of
from fraudlab.pipeline.account_study import AccountStudy

activity = simulate_activity(load_bank(data, rows, seed))
events = activity.events
torch.manual_seed(seed)
print(describe_hardware(device))
events.group_by("kind").agg(pl.len(), pl.col("device", "ip", "receiver").count()).sort("kind")

# %% [markdown]
# An **account** is a customer, with all their cards. An **event** is a payment, a login or a
# transfer. For each kind, the table counts the events (`len`), and how many of them name a device,
# an IP address or a receiving account. Payments made in person name none. A **device** is a
# customer's phone or computer, not the `device` that this notebook runs on, and "address" here
# always means an IP address.
#
# ## Edges must point at the account
#
# PyG keeps a graph of several types in a `HeteroData`, with one edge list per relation: a source
# type, a name and a target type. A node's features are `x`, and `edge_index` has a row of sources
# above a row of targets. `HeteroConv` gives each relation a layer of its own; the layer,
# `GATv2Conv`, is explained below.
#
# The natural way to write a relation is "account uses device". Here two accounts use one device.
# Does its feature reach them? If not, the gradient of their output with respect to that feature
# will be exactly zero.

# %%
toy = HeteroData()
toy["account"].x, toy["device"].x = torch.eye(2), torch.ones(1, 2, requires_grad=True)
toy["account", "uses", "device"].edge_index = torch.tensor([[0, 1], [0, 0]])
toy["account", "sends_to", "account"].edge_index = torch.tensor([[0], [1]])

reach = {}
for name, graph in {"as written": toy, "with reverse edges": ToUndirected()(toy)}.items():
    layer = HeteroConv({each: GATv2Conv(2, 2, add_self_loops=False) for each in graph.edge_types})
    accounts = layer(graph.x_dict, graph.edge_index_dict)["account"]
    (slope,) = torch.autograd.grad(accounts.sum(), toy["device"].x, materialize_grads=True)
    reach[name] = slope.abs().sum().item()
    print(f"{name:<19} gradient {reach[name]:.3f}  {[each[1] for each in graph.edge_types]}")

# %% tags=["claims"]
assert reach["as written"] == 0
assert reach["with reverse edges"] > 0.01

# %% [markdown]
# Messages flow from source to target only. As written, the device hears about its accounts and
# they never hear back, however many layers we stack. The model would still train, and nothing would
# warn you. The cure is the reverse edges of [lesson 03](03_tabular_to_graph.ipynb). An account has
# four kinds of edge (to a merchant, a device, an address and, by a transfer, another account). We
# give each its reverse, which makes eight relations.
#
# ## What was known at the time
#
# We score an account at the moment of each payment. Edges expire after 30 days. A node's features
# are its **velocity**, the number of its events in the last hour, day, week and month, and its
# **risk**, the share of its recent payments known to be fraud.
#
# Device risk is where projects like this leak. Mark every device that ever committed fraud, and the
# mark contains the label that you are about to predict.
#
# ### Exercise: a device's risk (7 minutes)
# A device made payments on the days in `day`, with labels `fraud` (1 or 0); both are NumPy arrays.
# On day `now`, a label counts if its payment is at least `delay` days old and at most 30. Return
# the device's risk that day: `frauds / (labels + 1)`, over the labels that count. The extra one
# keeps a single fraud from looking like certainty.


# %% tags=["exercise"]
def device_risk_on(day, fraud, now, delay):
    # HINT: Make one mask from the age, `now - day`, and use it above and below the line.
    # BEGIN SOLUTION
    known = (now - day >= delay) & (now - day <= 30)
    return fraud[known].sum() / (known.sum() + 1)
    # END SOLUTION


device_risk_on = check(device_risk_on)

# %% [markdown]
# An edge's features are fixed when it is made. Some describe the event: its amount against the
# account's habit, the gap since the last payment, a category or town that is new to the account.
# Others describe the pair. Is this the account's first use of the device? Did another account use
# it within the day (**shared at once**, as with a family computer or a busy thief), or only some
# time before (**shared in turn**, as with a second-hand phone)? And how popular is the far end?
# Sharing a supermarket or a campus address says little, so the feature `weight` falls with
# popularity.

# %% tags=["from-package"]
from fraudlab.features.signals import pair_features

# %%
pairs = {  # uses in 180 days, uses today, seconds since another account's use, popularity
    "own phone": (40, 0, np.inf, 7),
    "family computer": (9, 1, 3_600, 12),
    "second-hand phone": (0, 0, 900_000, 3),
    "supermarket": (12, 0, 60, 900),
}
examples = pair_features(*np.array(list(pairs.values())).T).astype(float).round(2)
pl.DataFrame(examples, list(PAIR)).insert_column(0, pl.Series("far end", list(pairs)))

# %% [markdown]
# `settled` grows with the account's uses before today, and `today` with its uses in the last day.
# `AccountHistory` works these features out for every event.
#
# `AccountStudy` splits the payments by time: fit up to June 2018, validate on the rest of that
# year, and test on 2019. To save time, each period keeps all its fraud and a sample of the
# legitimate payments, each weighted by the number that it stands for. On the fitting period we ask
# two things of each sign: how often is it fraud, and how much of the fraud has it?

# %%
history = AccountHistory.of(events)
study = AccountStudy.of(activity, history, seed, device)
split = study.split
columns, labels, weights = split.part(study.aggregate_columns, split.fitting)
signs = {
    "any online payment": pl.col("payment.online"),
    "first use of the device": pl.col("own_device.first_use"),
    "device shared at once": pl.col("own_device.shared_at_once"),
    "device shared in turn": pl.col("own_device.shared_in_turn"),
    "address shared at once": pl.col("own_ip.shared_at_once"),
    "device has known fraud": pl.col("own_device.risk"),
}
shown = (columns.select(**signs).fill_nan(0).to_numpy().T > 0).astype(float)
fraud_rate = dict(zip(signs, shown @ labels / (shown @ weights), strict=True))
coverage = dict(zip(signs, shown @ labels / labels.sum(), strict=True))

# %%
title = "Most new or shared devices are innocent, and known risk misses most fraud"
canvas, (left, right) = plots.figure(title, 2, height=2.9, sharey=True)
plots.bars(left, fraud_rate, "share of these payments that is fraud", ".0%", plots.FRAUD)
plots.bars(right, coverage, "share of all fraud with this sign", ".0%")
for axes in (left, right):
    axes.xaxis.set_major_formatter("{x:.0%}")
plots.show(canvas, "Bars for six signs. New and shared devices are fraud under half of the time.")

# %% tags=["claims"]
assert all(rate < 0.5 for name, rate in fraud_rate.items() if "known" not in name)
assert coverage["device has known fraud"] < 1 / 3

# %% [markdown]
# No sign is enough alone. People buy phones and open private windows, and a device's first fraud
# is not known for a week. Fraud in person has no device at all.
#
# ## One neighbourhood per payment
#
# To score a payment, the network reads its **neighbourhood**: the payment's own edges, the
# account's 15 latest edges of each relation, and then 10 for each of those neighbours. That is a
# fanout of [15, 10]. Lesson 04 drew edges at random; taking the latest means that a payment always
# gets the same score. Of repeated edges to one neighbour, only the last is kept.
#
# A node reached twice is copied, so a neighbourhood branches out from the account, its **root**,
# and never joins up again. The code calls that shape a tree, which has nothing to do with XGBoost's
# trees. Here is the neighbourhood of one fraud, chosen for its risky device.

# %%
fitting = study.events(split.fitting)
suspect = fitting[(columns["own_device.risk"].fill_nan(0) + labels).arg_max()]
tree = history.neighbourhoods(suspect)
kinds = history.graph.nodes["kind"].gather(tree.node.numpy())
nodes = [(kind, number) for number, kind in enumerate(kinds)]
ends = [(nodes[a], nodes[b]) for a, b in tree.edge_index.T.tolist()]
flagged = [ends[e] for e in tree.edge_attr[:, EDGE.index("known_fraud")].nonzero()[:, 0]]
print(f"{len(ends)} edges of {len(EDGE)} features; each node has {', '.join(NODE)}")

# %%
drawing, root, layout = nx.Graph(ends), nodes[0], {}
for at, node in enumerate(nx.dfs_preorder_nodes(drawing, root)):  # a ring per hop
    angle = 2 * np.pi * (at + (drawing.degree(node) - 1) / 2) / len(drawing)
    hops = nx.shortest_path_length(drawing, root, node)
    layout[node] = hops * np.cos(angle), hops * np.sin(angle)
canvas, axes = plots.figure("A fraud's neighbourhood: a few telling edges among many", height=4.4)
plots.draw_graph(axes, drawing, flagged, {root: "root"}, layout, node_size=36)
plots.show(canvas, "Two rings of neighbours round the paying account. A few edges are known fraud.")

# %% tags=["claims"]
assert 0 < len(flagged) < len(ends) / 4

# %% [markdown]
# The inner ring is one hop from the root, and the outer ring two. The orange edges are frauds
# already known at that moment. A mean would drown them.
#
# ## Attention by hand
#
# **Attention** replaces the mean with a weighted mean whose weights are learnt. A small network
# gives each edge a score, from its two ends and its own features. A **softmax** over the edges into
# one node turns the scores into weights that sum to 1: take the exponential of each, and divide by
# their total.

# %%
scores = {"own phone": -0.5, "supermarket": -1.0, "new laptop": 1.5}
share = torch.tensor(list(scores.values())).softmax(0).tolist()
canvas, axes = plots.figure("Score each edge, take a softmax, and add up the messages", height=2.4)
for place, ((name, score), weight) in enumerate(zip(scores.items(), share, strict=True)):
    axes.plot([0, 2, 3], [place, place, 1], color=plots.CARD, linewidth=12 * weight)
    axes.text(-0.1, place, name, ha="right", va="center")
    axes.text(0.2, place + 0.2, f"score {score:+.1f}   →   weight {weight:.2f}")
axes.plot(3, 1, "o", color=plots.CARD, markersize=22)
axes.text(3.17, 1, "account", va="center")
axes.set(xlim=(-0.7, 3.7), ylim=(-0.3, 2.6), frame_on=False, xticks=[], yticks=[])
plots.show(canvas, "Three neighbours send to an account. The highest score has the thickest line.")

# %% [markdown]
# ### Exercise: a softmax per node (7 minutes)
# Edge `i` has `score[i]` and points at node `target[i]`, one of `num_nodes`; both are tensors.
# Return a tensor with a weight per edge, by a softmax over the edges into the same node. You can
# loop over the nodes, or use `torch.zeros(num_nodes).index_add(0, target, values)`, which adds each
# edge's value to its target's total.


# %% tags=["exercise"]
def softmax_per_target(score, target, num_nodes):
    # HINT: Total the exponentials per node with `index_add`, then look the totals up by `target`.
    # BEGIN SOLUTION
    strength = score.exp()
    return strength / torch.zeros(num_nodes).index_add(0, target, strength)[target]
    # END SOLUTION


softmax_per_target = check(softmax_per_target)

# %% [markdown]
# That is the heart of PyG's `GATv2Conv`. Below, nodes 1 and 2 send to node 0, and node 3 sends to
# node 1. We borrow the layer's untrained parameters and do its work ourselves. Three linear layers
# read an edge's source, its target and its features, and a vector, `att`, turns their sum into the
# score. Then we change every edge's feature, and see which nodes notice.

# %%
x, edge_attr = torch.randn(4, 2), torch.randn(3, 1)
source, target = edge_index = torch.tensor([[1, 2, 3], [0, 0, 1]])
layer = GATv2Conv(2, 2, edge_dim=1, add_self_loops=False, bias=False).requires_grad_(False)

message = layer.lin_l(x[source])
together = message + layer.lin_r(x[target]) + layer.lin_edge(edge_attr)
score = torch.nn.functional.leaky_relu(together, 0.2) @ layer.att.flatten()
weight = softmax_per_target(score, target, 4)
by_hand = torch.zeros(4, 2).index_add(0, target, weight[:, None] * message)
print("weights:", weight)
print("equal to PyG:", torch.allclose(by_hand, layer(x, edge_index, edge_attr), atol=1e-6))

change = (layer(x, edge_index, torch.tensor([[9.0], [-9.0], [9.0]])) - by_hand).abs().sum(1)
print("change in each node when the edge features change:", change.round(decimals=4))

# %% tags=["claims"]
assert torch.allclose(by_hand, layer(x, edge_index, edge_attr), atol=1e-6)
assert change[0] > 1e-3
assert change[1] < 1e-5

# %% [markdown]
# Node 0 noticed. Node 1 did not, although its edge's feature changed completely. In this layer,
# edge features set the weights but are not part of the message, and a lone edge's weight is always
# 1. An account with one device would never learn that the device was new. A weighted mean cannot
# count either, which is why velocity is a feature.
#
# ## The network
#
# Our neighbourhoods offer a way out. Each neighbour has just one edge towards the root, so an
# **encoder**, one linear layer, can read the neighbour and that edge together. Then both the weight
# and the message depend on the edge.
#
# Each relation has its own encoder, which is how this GAT handles a heterogeneous graph. After that
# one softmax covers all relations, so a device can outweigh every merchant. (`HeteroConv` would
# take a softmax within each relation, and add the results.) There are two layers, each with four
# **attention heads**: separate sets of weights that can attend to different things.
#
# Read the class for three steps: `encode` gives each node a vector, its state; the loop in
# `forward` passes messages; and `head` turns the root's state into a **logit**, a score that the
# sigmoid function, $1 / (1 + e^{-x})$, turns into a probability. You can pass over `hop`, which
# only saves time, and HGT, which is the subject of lesson 09b.

# %% tags=["from-package"]
from fraudlab.models.attention import AccountNetwork

# %%
settings = AttentionSettings(width=width)
untrained = AccountNetwork(settings)
print(f"{sum(each.numel() for each in untrained.parameters()):,} parameters")
print("states:", untrained.encode(**tree.inputs).shape, " logits:", untrained(**tree.inputs).shape)

# %% [markdown]
# ## Training on rare fraud
#
# A random batch of 512 payments holds only a few frauds. So we sample each batch to be a quarter
# fraud. The usual loss for a row is its **cross-entropy**, $-\log p$, where $p$ is the probability
# that the model gave to the true label. Most legitimate rows are easy, and **focal loss** turns
# them down: it multiplies the cross-entropy by $(1 - p)^\gamma$. With $\gamma = 2$, a row with
# $p = 0.9$ counts a hundredth as much as before.
#
# ### Exercise: focal loss (5 minutes)
# `fraud_probability` is a tensor of the model's outputs, and `label` a tensor of 1s and 0s. Return
# each row's focal loss, not their mean.


# %% tags=["exercise"]
def focal_loss_of_rows(fraud_probability, label, gamma):
    # HINT: Find p with `torch.where`. The cross-entropy is `-p.log()`.
    # BEGIN SOLUTION
    p = torch.where(label == 1, fraud_probability, 1 - fraud_probability)
    return -((1 - p) ** gamma) * p.log()
    # END SOLUTION


focal_loss_of_rows = check(focal_loss_of_rows)

# %% [markdown]
# The package computes the same from logits, which is safer near 0 and 1. To save time we train
# briefly, with states of width 32. The usual width for this design is 128: set `width` to try it,
# at about four times the cost. If the trained network's scores are probabilities, they should add
# up to the number of frauds in the test year.

# %% tags=["from-package"]
from fraudlab.models.focal import fit_network

# %%
network = fit_network(study.batches(settings), settings, seed, device)
raw = logits_of(network, study.trees(split.test))
is_fraud, stands_for = split.labels[split.test], split.weights[split.test]
probability = expit(raw)  # SciPy's name for the sigmoid
print(f"The scores add up to {probability @ stands_for:,.0f} frauds in 2019.")
print(f"There were {is_fraud.sum():,}.")

# %% [markdown]
# ## From scores to probabilities
#
# Scores are **calibrated** if, of the payments given 10%, about 10% are fraud. That matters as soon
# as someone multiplies a score by an amount, or declines above a threshold. Ours are far off, for
# two reasons. The network grew up where a quarter of payments were fraud. And focal loss stops
# rewarding confidence, so it squeezes scores towards the middle.
#
# ### Stretch: undo the sampling (10 minutes)
# A logit is the logarithm of the odds of fraud, $p / (1 - p)$. Fraud is `batch_share` of a batch
# and `true_share` of real life, so sampling multiplied every payment's odds by the same factor: the
# odds in a batch over the odds in real life. Given a NumPy array `logit`, return the logits with
# that factor taken out.


# %% tags=["exercise"]
def undo_balanced_sampling(logit, batch_share, true_share):
    # HINT: Dividing the odds is subtracting from the logit.
    # BEGIN SOLUTION
    factor = (batch_share / (1 - batch_share)) / (true_share / (1 - true_share))
    return logit - np.log(factor)
    # END SOLUTION


undo_balanced_sampling = check(undo_balanced_sampling)

# %% [markdown]
# That shift mends the first fault only. **Platt scaling** mends both: it fits a logistic regression
# from the logit to the label, which gives a slope as well as a shift. It must be fitted on payments
# that the network never trained on, weighted back to the real share of fraud.

# %%
_, held_out_labels, held_out_weights = split.part(study.aggregate_columns, split.validation)
calibrate(network, study.trees(split.validation), held_out_labels, held_out_weights)
slope, shift = network.calibration.tolist()
print(f"Platt scaling: slope {slope:.2f}, shift {shift:.2f}")

# %% [markdown]
# The slope is above 1, which undoes focal loss's squeeze. To check the result, we sort the test
# year's payments into five bands of scores, each with a fifth of the fraud. In each band we compare
# the mean predicted probability with the share that was fraud.

# %%
true_share = labels.sum() / weights.sum()
versions = {
    "as trained": raw,
    "sampling undone": undo_balanced_sampling(raw, settings.fraud_share, true_share),
    "Platt scaling": slope * raw + shift,
}
band = np.searchsorted(np.sort(raw[is_fraud == 1]), raw) * 5 // (is_fraud.sum() + 1)
size = np.bincount(band, stands_for)
observed = np.bincount(band, is_fraud) / size

# %%
canvas, axes = plots.figure("Undoing the sampling is not enough; Platt scaling comes close")
axes.axline((0.001, 0.001), (1, 1), color=plots.MUTED, label="calibrated")
error = {}
for name, logit in versions.items():
    predicted = np.bincount(band, expit(logit) * stands_for) / size
    error[name] = np.abs(np.log(predicted / observed)).mean()
    axes.loglog(predicted, observed, "o-", label=f"{name}: off by {np.exp(error[name]):.1f} times")
axes.set(xlabel="mean predicted probability", ylabel="share that was fraud in 2019")
axes.legend()
plots.show(canvas, "Observed against predicted fraud. Only Platt scaling stays near the diagonal.")

# %% tags=["claims"]
assert probability @ stands_for > 5 * is_fraud.sum()
assert slope > 1.3
assert error["Platt scaling"] < np.log(1.6)
assert error["Platt scaling"] < 0.6 * min(error["as trained"], error["sampling undone"])

# %% [markdown]
# Each dot is a band, and the legend gives the typical factor between predicted and observed. Platt
# scaling changes no ranking, so the same payments fill the review capacity. It holds only while
# fraud stays as it was in the validation months, so refit it as labels come in.
#
# ## Is it better than trees?
#
# The fair rival gets the new data too. Lesson 02's history features work for any entity, so we
# give them devices and addresses: how busy each is, its known fraud, and whether this card has
# used it. That needs no graph. We then add graph aggregates, as lesson 03 did: here, means and
# maxima over the very neighbourhoods that the GAT reads, taken apart by relation and hop. A last
# model gets those aggregates and the root's features but no history features, so it knows nothing
# that the GAT does not.

# %%
own, aggregates = study.history_columns, study.aggregate_columns
scored = {
    "XGBoost, no device or address": study.tree_scores(own.drop(r"^.*\b(device|ip)\..*$")),
    "XGBoost": study.tree_scores(own),
    "XGBoost + graph aggregates": study.tree_scores(own, aggregates),
    "XGBoost on the GAT's inputs": study.tree_scores(aggregates),
    "GAT": raw,
}

# %%
payer = events["account"].gather(study.events(split.test))
level = compare(is_fraud, scored, payer, weights=stands_for)
gain = compare(is_fraud, scored, payer, against="XGBoost", weights=stands_for)
title = "XGBoost beats the GAT, even on the GAT's own inputs"
canvas, (left, right) = plots.figure(title, 2, sharey=True)
plots.intervals(left, level, "average precision")
plots.intervals(right, gain, "gain over XGBoost", gains=True)
plots.show(canvas, "Average precision with intervals. The GAT is below all four tree models.")

# %% tags=["claims"]
assert gain["GAT"].value < -0.05
assert min(level, key=lambda name: level[name].value) == "GAT"
assert level["XGBoost on the GAT's inputs"].value > level["GAT"].value + 0.02
assert abs(gain["XGBoost, no device or address"].value) < 0.08
assert abs(gain["XGBoost + graph aggregates"].value) < 0.06
assert gain["XGBoost + graph aggregates"].low < 0

# %% [markdown]
# The intervals resample whole accounts. Read the right-hand panel from the top. XGBoost already
# knew each card's and merchant's history. Devices and addresses add a few hundredths at most, and
# whether that gain is clear depends on the seed. Graph aggregates add nothing clear on top. The GAT
# is well behind, and its inputs are not the whole reason: XGBoost does better with those same
# inputs.
#
# The two models start from different places. An aggregate hands the trees "this payment's device is
# new" as a column. The GAT must discover, from some hundreds of frauds in far fewer bursts, that
# this one edge among so many is the one to read. That freedom might pay with many more labels and
# much longer training, but nothing here shows that it does.
#
# ## The answer
#
# A network can learn to weigh connections, and with reverse edges, honest features and Platt
# scaling it gives usable probabilities. But at this bank it is not the model to deploy. Try the
# devices and addresses in XGBoost first, as history features and graph aggregates.
#
# [Lesson 09b](09b_relations.ipynb) tries a larger architecture, looks at each kind of fraud and
# asks which relations the network uses. [Lesson 09c](09c_public_graphs.ipynb) turns to public
# data, where neighbours are worth much more.
#
# ## When not to use this
#
# - **You have not yet given the new columns to your trees.** That is far less work, and it is the
#   model to beat.
# - **You have a few hundred frauds.** A network must learn from them what an aggregate is told.
# - **Your device ids are unstable.** If every session looks like a new device, there is no graph.
# - **You want the weights as an explanation.** A large weight on a dull message changes nothing.
#   [Lesson 12b](12b_graph_explainers.ipynb) tests how far they can be trusted.

# %% [markdown] tags=["quiz"]
# Q: A colleague marks each device that appears with a fraud anywhere in the table, then splits by
#   time. The test score is superb. What went wrong?
# - Nothing, since the test period comes after the fitting period
# - Families share devices, so the mark is on too many legitimate payments
# + A test payment's own label can be what put the mark on its device
# Why: The mark was made from the whole table, so it holds the answer. Splitting by time does not
#   help when a feature has already looked ahead. Count only labels that had arrived when the
#   payment was made.
#
# Q: One account has a single new device, and another has five new devices with identical features.
#   Neither has any other edge. How do their attention messages compare?
# + They are equal
# - The second is five times the first
# - The second is a fifth of the first
# Why: The weights into a node sum to 1, so five equal messages at a fifth each give the same as
#   one. A sum would be five times larger, but attention is a weighted mean and cannot count. Give
#   the count as a feature.
#
# Q: You fit Platt scaling to a network whose scores were far too high. The team reviews the 100
#   highest scores a day. What changes?
# - They catch more fraud, because the scores are now right
# + They review the same payments, but can now estimate the money at risk
# - They get fewer alerts, because most of the scores have fallen
# Why: A positive slope and a shift keep the order, so the top 100 are the same payments and catch
#   the same fraud. What you gain is a probability, which can be multiplied by an amount.
#
# Q: A GAT that reads devices beats last year's XGBoost, which has no device columns. What should
#   you try before you credit attention?
# - A wider GAT, to see whether the lead grows with more parameters
# - The GAT with focal loss switched off, to see whether the lead stays
# + XGBoost with history features for devices, on the same payments
# Why: Two things changed, the data and the model. Only a baseline with the same data can tell them
#   apart. Variants of the GAT would all still have the devices to themselves.

# %% [markdown]
# ## Further reading
#
# - Veličković et al., *Graph Attention Networks*, ICLR 2018.
# - Brody et al., [How Attentive are Graph Attention Networks?](https://arxiv.org/abs/2105.14491):
#   the GATv2 layer used here.
# - Lin et al., [Focal Loss for Dense Object Detection](https://arxiv.org/abs/1708.02002).
# - [The manual](../docs/accounts.md): the tables, the graph and every input of the network.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Edges must point at the account (10 minutes): Messages flow only from source to target. Without
#   reverse edges no device ever reaches an account, and the model still trains without complaint.
# - What was known at the time (15 minutes): A device's risk may count only labels that had arrived.
#   New and shared devices are mostly innocent, and known risk misses most fraud.
# - One neighbourhood per payment (4 minutes): Each payment is scored from its account's latest
#   edges, two hops out. The telling edges are a few among many.
# - Attention by hand (14 minutes): Attention is a weighted mean with learnt weights that sum to
#   one. So it cannot count, and a lone edge always gets the whole weight.
# - The network (6 minutes): Encode each neighbour together with its edge, so that edge features
#   shape the message as well as its weight.
# - Training on rare fraud (9 minutes): Batches rich in fraud and focal loss keep training on the
#   hard rows. Both distort the scores.
# - From scores to probabilities (6 minutes): Platt scaling fits a slope and a shift on held-out
#   payments. It mends the probabilities and leaves the ranking alone.
# - Is it better than trees? (5 minutes): Give the baseline the new data too. XGBoost beats the GAT,
#   even when it has only the GAT's inputs.
# - The answer (6 minutes): A network can learn to weigh connections, but with a few hundred frauds
#   it is not the model to deploy. Put devices and addresses into XGBoost first.
# ### Misconceptions
# - *"A shared device means fraud."* Families share computers and phones are sold on. In the first
#   figure, most payments from a shared device are legitimate.
# - *"If the layer takes edge features, the node receives them."* In `GATv2Conv` they only set the
#   weights. In the cell that works the layer by hand, the node with one edge does not change when
#   that edge's feature does.
# - *"A sigmoid's output is a probability."* Not after sampling and focal loss. The raw scores add
#   up to many times the number of frauds that there were.
# ### Discussion
# - Which uses of a score need it to be calibrated, and which do not? *Listen for:* a queue of fixed
#   length needs only the order; expected loss, a threshold for declining and a comparison between
#   models' scores need probabilities.
# - What would have to change for the GAT to deserve another trial? *Listen for:* many more
#   independent frauds, or a pattern that is hard to write as a column, with XGBoost given the same
#   data.
# ### What to cut
# - Run *Edges must point at the account* without discussing it, if the room remembers reverse
#   edges: 6 minutes.
# - In *The network*, explain the encoder and run the class without reading it: 4 minutes.
# - Show the solution of the focal loss exercise: 4 minutes.
