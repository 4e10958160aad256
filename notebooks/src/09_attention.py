# %% [markdown]
# # 09 · Devices and attention
#
# > *"We now log the device and IP address of every online payment. Thieves reuse their machines,
# > but families share theirs too. Can a network tell which connections matter?"*
#
# Lesson 03b's GNN took a plain mean of its neighbours. A **graph attention network** (GAT) learns
# which of them to listen to. We build one in PyTorch Geometric (PyG) and train it on the fraud
# labels.
#
# After this lesson you will be able to:
#
# - give each payment a neighbourhood that holds only what was known at the time;
# - compute attention by hand, and build a heterogeneous GAT from PyG's layers;
# - train it under class imbalance, and turn its scores into probabilities;
# - judge it beside XGBoost, on the same inputs.
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for history features and
# [lesson 03b](03b_first_gnn.ipynb) for message passing.
# **Time:** 75 minutes, with about a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"
width = 32

# %%
from functools import partial

import numpy as np
import polars as pl
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from torch import nn
from torch.nn import functional as F

import fraudlab.pyg  # noqa: F401 (before PyG, which it mends for the newest Pythons)
from torch_geometric.data import HeteroData
from torch_geometric.nn import MLP, GATv2Conv, HeteroConv
from torch_geometric.transforms import ToUndirected

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab.datasets.bank.activity import simulate_activity
from fraudlab.hardware import describe_hardware
from fraudlab.models.training import TrainingSettings
from fraudlab.pipeline.ladder import Ladder
from fraudlab.pipeline.networks import reader_of
from fraudlab.pipeline.settings import Settings
from fraudlab.pipeline.split import split_by_time
from fraudlab.progress import track

table = simulate_activity(load_bank(data, rows, seed)).table
torch.manual_seed(seed)
print(describe_hardware(device))
table.rows.select("time", *table.entities, "amount", "label").drop_nulls("device").tail(3)

# %% [markdown]
# A payment names up to four **entities**: a card, a merchant and, if it is online, a device and an
# IP address. That device is a customer's phone or computer, not the `device` that runs this code.
#
# ## Edges must point at the payment
#
# A **heterogeneous graph** has several types of node or edge. PyG's `HeteroData` keeps one edge
# list per relation: a source type, a name and a target type. A node's features are `x`, and
# `edge_index` has a row of sources above a row of targets. `HeteroConv` gives each relation a layer
# of its own and adds their outputs.
#
# It is natural to write "payment uses device". Does the device's feature then reach the payment? If
# not, the gradient of the payment's output with respect to that feature is exactly zero.

# %%
toy = HeteroData()
toy["payment"].x, toy["device"].x = torch.eye(2), torch.ones(1, 2, requires_grad=True)
toy["payment", "uses", "device"].edge_index = torch.tensor([[0, 1], [0, 0]])
toy["payment", "precedes", "payment"].edge_index = torch.tensor([[0], [1]])

reach = {}
for name, each in {"as written": toy, "with reverse edges": ToUndirected()(toy)}.items():
    layer = HeteroConv({kind: GATv2Conv(2, 2, add_self_loops=False) for kind in each.edge_types})
    output = layer(each.x_dict, each.edge_index_dict)["payment"]
    (gradient,) = torch.autograd.grad(output.sum(), toy["device"].x, materialize_grads=True)
    reach[name] = gradient.abs().sum().item()
    print(f"{name:<19} gradient {reach[name]:.3f}  {[kind[1] for kind in each.edge_types]}")

# %% tags=["claims"]
assert reach["as written"] == 0
assert reach["with reverse edges"] > 0.01

# %% [markdown]
# Messages flow from source to target only. As written, the payments never hear from their device,
# yet the model would train without complaint. `ToUndirected` cures that, but it also reverses
# `precedes`, so that a payment hears from the future.
#
# So our graph has only payments as nodes, and every edge points forwards in time. A payment hears
# from earlier ones by four relations: same card, same merchant, same device and same IP address.
#
# ## What was known at the time
#
# We train up to June 2018, validate on the rest of that year and test on 2019. For speed, each set
# keeps all its fraud and a weighted sample of the legitimate payments. The package's `Ladder`
# compares models on equal terms. It computes lesson 02's history features for all four entities,
# and trains any model on that split. Its `span` holds the features of every payment, sampled or
# not.

# %%
split = split_by_time(table, -np.inf, "2018-07-01", "2019-01-01", 30_000, seed, tested_rows=15_000)
training = TrainingSettings(
    most_steps=200, check_every=50, fanouts=(4,), batch_size=256, weight_decay=0.05
)
settings = Settings(model="history", training=training, seed=seed, device=device)
ladder = Ladder.of(table, split, settings)
span = ladder.span
labels = span.labels(split.at[split.training][-1] + 1)  # of the training period
frauds, others = np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)
print(f"{span.features.width} features; {len(frauds)} frauds in {len(labels):,} training payments")

# %% [markdown]
# Device risk is where such projects leak. Mark every device that ever made a fraudulent payment,
# and the mark contains the label that you are about to predict. The feature `device.frauds` counts
# only labels that had arrived, which here takes a week. Compare the two, beside some plainer signs.

# %%
ever = table.rows.select(online=pl.col("device").is_not_null(), ever=pl.max("label").over("device"))
known = span.features.hstack(ever[span.first :][: len(span.features)]).head(len(labels))
first_use = pl.col("card.device.payments") == 0
signs = {
    "any online payment": pl.col("online"),
    "device new to the card": first_use,
    "new to the card, used by another": first_use & (pl.col("device.payments") > 0),
    "device has known fraud": pl.col("device.frauds") > 0,
    "leak: device ever has fraud": pl.col("ever") == 1,
}
marked = {name: known.select(sign & pl.col("online")).to_series() for name, sign in signs.items()}
precision = {name: np.nanmean(labels[mark.fill_null(False)]) for name, mark in marked.items()}
recall = {name: mark[frauds].sum() / len(frauds) for name, mark in marked.items()}

# %%
title = "New devices are mostly innocent, and a leak makes device risk look far better"
canvas, (left, right) = plots.figure(title, 2, height=2.7, sharey=True)
plots.bars(left, precision, "share that is fraud", ".0%", plots.FRAUD)
plots.bars(right, recall, "share of all fraud found", ".0%")
for axes in (left, right):
    axes.xaxis.set_major_formatter("{x:.0%}")
plots.show(canvas, "Bars for five signs. The leak finds over twice the fraud of known risk.")

# %% tags=["claims"]
assert all(rate < 0.5 for name, rate in precision.items() if "fraud" not in name)
assert recall["device has known fraud"] < 1 / 3
assert np.isclose(recall["leak: device ever has fraud"], recall["any online payment"])
assert recall["leak: device ever has fraud"] > 2 * recall["device has known fraud"]

# %% [markdown]
# The leak finds every online fraud, by construction. The honest count, `device.frauds`, misses most
# fraud, and no sign is enough alone.
#
# ## One neighbourhood per payment
#
# The payment being scored is the **root**. Its **neighbourhood** is the four latest earlier
# payments of each relation: a fanout of 4, with no random draw. A neighbour shows its label only if
# that had arrived by the root's time.
#
# PyG's usual tool for this is `NeighborLoader`. With `time_attr` and `temporal_strategy="last"` it
# takes the latest neighbours too, from a graph such as `fraudlab.to_hetero_data(table)`. We do not
# use it because sampling by time needs `pyg-lib`, a compiled extension that must match your PyTorch
# and is not installed with PyG. It also admits neighbours with the root's own timestamp, and leaves
# you to hide late labels.
#
# `graph.batch` does the job here. As with `NeighborLoader`, the roots are a batch's first nodes.
# `span.untrained` makes a network that we never train: we want only the scales with which it
# standardises the inputs.

# %%
graph = reader_of(span.untrained("gat", labels), table, span.first, span.features)


def batch_of(at):
    return graph.batch(at + span.first, span.features[at].to_numpy())


example = batch_of(frauds)
example

# %% [markdown]
# `features` holds all of XGBoost's inputs for each root, with flags for missing values. `x` holds a
# few of them for every node, such as the amount, and the node's age. `label` is 0, 1, or 2 for not
# known, and `edge_type` numbers the relations. Here is a fraud whose neighbours have all three
# kinds of label.

# %%
counts = torch.zeros(len(frauds), 3).index_add(0, example.batch, F.one_hot(example.label).float())
one = batch_of(frauds[[counts.prod(1).argmax().item()]])
time = table.clock.to_numpy()[one.n_id]
days, relation, shown = (time[0] - time[1:]) / 86_400, one.edge_type.numpy(), one.label[1:].numpy()

canvas, axes = plots.figure("A fraud's neighbours: the latest have no label yet", height=2.9)
styles = {"legitimate": plots.LEGITIMATE, "known fraud": plots.FRAUD, "not known yet": "white"}
height = relation + 0.12 * (np.arange(len(days)) % 4 - 1.5)  # so that a burst's dots all show
for value, (name, color) in enumerate(styles.items()):
    axes.scatter(days[shown == value], height[shown == value], 50, color, ec="k", label=name)
axes.axvline(table.mapping.delay / 86_400, color=plots.MUTED, zorder=0, label="label delay")
axes.set_yticks(range(len(table.entities)), [f"same {kind}" for kind in table.entities])
axes.set(xscale="log", xlabel="days before the root", xinverted=True, yinverted=True)
axes.xaxis.set_major_formatter("{x:g}")
axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
plots.show(canvas, "Earlier payments by relation and age. Only those over a week old show labels.")

# %% tags=["claims"]
assert set(shown) == {0, 1, 2}
assert ((shown == 2) == (days <= 7)).all()

# %% [markdown]
# ## Attention by hand
#
# A mean gives a telling neighbour no more weight than a dull one. **Attention** is a weighted mean
# whose weights are learnt. Each edge from $u$ to $v$ gets a score $e_{uv}$, and a **softmax** over
# the edges into $v$ turns the scores into weights that sum to 1:
#
# $$\alpha_{uv} = \frac{\exp e_{uv}}{\sum_{w \to v} \exp e_{wv}}$$

# %%
scores = {"groceries": -0.5, "bus fare": -1.0, "gift cards": 1.5}
share = torch.tensor(list(scores.values())).softmax(0).tolist()
canvas, axes = plots.figure("Score each edge, take a softmax, and add up the messages", height=2.4)
for place, ((name, score), weight) in enumerate(zip(scores.items(), share, strict=True)):
    axes.plot([0, 2, 3], [place, place, 1], color=plots.CARD, linewidth=12 * weight)
    axes.text(-0.1, place, name, ha="right", va="center")
    axes.text(0.2, place + 0.2, f"score {score:+.1f}   →   weight {weight:.2f}")
axes.plot(3, 1, "o", color=plots.CARD, markersize=22)
axes.text(3.17, 1, "root", va="center")
axes.set(xlim=(-0.7, 3.7), ylim=(-0.3, 2.6), frame_on=False, xticks=[], yticks=[])
plots.show(canvas, "Three neighbours send to the root. The highest score has the thickest line.")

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
# That is the heart of PyG's `GATv2Conv`. With learnt matrices $W_l$ and $W_r$ and a learnt vector
# $a$, it turns the nodes' vectors $h$ into new ones:
#
# $$e_{uv} = a \cdot \operatorname{LeakyReLU}(W_l h_u + W_r h_v), \qquad
# h'_v = \sum_{u \to v} \alpha_{uv} \, W_l h_u$$
#
# LeakyReLU multiplies negative numbers by 0.2. Below, nodes 1 and 2 send to node 0, and node 3
# sends to node 1. We borrow an untrained layer's parameters and do its work ourselves. Then we send
# every message five times.

# %%
h = torch.randn(4, 2)
source, target = edge_index = torch.tensor([[1, 2, 3], [0, 0, 1]])
layer = GATv2Conv(2, 2, add_self_loops=False, bias=False).requires_grad_(False)

message = layer.lin_l(h[source])
score = F.leaky_relu(message + layer.lin_r(h[target]), 0.2) @ layer.att.flatten()
alpha = softmax_per_target(score, target, 4)
by_hand = torch.zeros(4, 2).index_add(0, target, alpha[:, None] * message)

same = [torch.allclose(by_hand, layer(h, edge_index.repeat(1, n)), atol=1e-6) for n in (1, 5)]
print(f"weights: {alpha}\nequal to PyG: {same[0]}\nand with five copies of each edge: {same[1]}")

# %% tags=["claims"]
assert all(same)
assert alpha[2] == 1

# %% [markdown]
# A lone edge gets a weight of 1, whatever it says, and five copies of a message have the effect of
# one. Attention cannot count, so the network still needs the history features that do.
#
# ## The network
#
# Each relation gets its own `GATv2Conv`, with four **attention heads**: separate sets of attention
# weights, whose outputs are joined. The root's features go into its vector, so they help to decide
# whom it listens to. They also go straight to the final `MLP`, two ordinary layers that give a
# **logit**, the log-odds of fraud. **Dropout** zeroes random values during training, against
# overfitting.


# %%
class HeteroGAT(nn.Module):
    def __init__(self, example, kinds=table.entities, heads=4):
        super().__init__()
        self.relations = {table.entities.index(k): ("payment", k, "payment") for k in kinds}
        self.own = nn.Sequential(
            nn.Dropout(0.35), nn.Linear(example.features.shape[1], 4 * width), nn.ReLU()
        )
        self.encode = nn.Linear(example.x.shape[1] + 3, width)
        self.query = nn.Linear(4 * width, width)
        attention = partial(GATv2Conv, width, width // heads, heads, add_self_loops=False)
        self.conv = HeteroConv({each: attention() for each in self.relations.values()})
        self.head = MLP([5 * width, 4 * width, 1], norm=None, dropout=0.2)

    def forward(self, batch):
        own = self.own(batch.features)
        h = self.encode(torch.cat([batch.x, F.one_hot(batch.label, 3)], 1)).relu()
        roots = h[: batch.batch_size] + self.query(own)
        edges = {r: batch.edge_index[:, batch.edge_type == n] for n, r in self.relations.items()}
        ends = dict.fromkeys(edges, (h, roots))  # any node can send, and only the roots receive
        heard = self.conv(ends, edges).get("payment", 0)
        return self.head(torch.cat([own, (roots + heard).relu()], 1)).flatten()


model = HeteroGAT(example)
print(model.conv, f"\n{sum(each.numel() for each in model.parameters()):,} parameters in all")

# %% [markdown]
# ## Training on rare fraud
#
# A random batch of 256 payments holds one or two frauds. There are two common remedies for such
# **class imbalance**. One is to oversample: our batches will be a quarter fraud. The other changes
# the loss. If the model gives the true label a probability $p$, the usual loss is the
# **cross-entropy**, $-\log p$. **Focal loss** turns down the easy rows:
#
# $$\text{loss} = -(1 - p)^\gamma \log p$$
#
# With $\gamma = 2$, a row with $p = 0.9$ counts a hundredth as much as before.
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
# ### Exercise: train the network (8 minutes)
# `batches` yields pairs of a batch and its labels. `model(batch)` gives logits, which `.sigmoid()`
# turns into probabilities, and `loss_of_rows(probability, label)` gives each row's loss. For each
# pair, take one step of `optimiser` on the mean loss. Return a list of those losses, as floats.


# %% tags=["exercise"]
def train_attention(model, optimiser, batches, loss_of_rows):
    # HINT: A step is `optimiser.zero_grad()`, `loss.backward()`, `optimiser.step()`.
    # HINT: Keep `loss.item()`.
    # BEGIN SOLUTION
    losses = []
    for batch, label in batches:
        loss = loss_of_rows(model(batch).sigmoid(), label).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses
    # END SOLUTION


train_attention = check(train_attention)


# %%
def oversampled(steps, rng):
    for _ in track(range(steps), "Training"):
        at = np.append(rng.choice(frauds, 64), rng.choice(others, 192))
        yield batch_of(at), torch.from_numpy(labels[at])


optimiser = torch.optim.AdamW(model.parameters(), lr=0.003)
batches = oversampled(200, np.random.default_rng(seed))
losses = train_attention(model.train(), optimiser, batches, partial(focal_loss_of_rows, gamma=2))
print(f"The loss fell from {np.mean(losses[:20]):.3f} to {np.mean(losses[-20:]):.3f}.")

# %% [markdown]
# If its scores are probabilities, they should add up to the number of frauds in the test set.


# %%
@torch.no_grad()
def logits_on(part):
    at = split.at[part].to_numpy() - span.first
    return torch.cat([model.eval()(batch_of(some)) for some in np.array_split(at, 50)]).numpy()


raw = logits_on(split.test)
is_fraud, stands_for = split.labels[split.test], split.weights[split.test]
expected = expit(raw) @ stands_for  # `expit` is SciPy's sigmoid
print(f"The scores add up to {expected:,.0f} frauds in 2019. There were {is_fraud.sum():,}.")

# %% [markdown]
# ## From scores to probabilities
#
# Scores are **calibrated** if, of the payments given 10%, about 10% are fraud. That matters once
# someone multiplies a score by an amount. Ours are far off, for two reasons: oversampling made
# fraud look common, and focal loss squeezes scores towards the middle.
#
# ### Stretch: undo the sampling (10 minutes)
# A logit is $\log \frac{p}{1 - p}$. Fraud is `batch_share` of a batch and `true_share` of real
# life, so sampling multiplied every payment's odds by one factor: the odds in a batch over the odds
# in real life. Given a NumPy array `logit`, return the logits with that factor taken out.


# %% tags=["exercise"]
def undo_balanced_sampling(logit, batch_share, true_share):
    # HINT: Dividing the odds is subtracting from the logit.
    # BEGIN SOLUTION
    factor = (batch_share / (1 - batch_share)) / (true_share / (1 - true_share))
    return logit - np.log(factor)
    # END SOLUTION


undo_balanced_sampling = check(undo_balanced_sampling)

# %% [markdown]
# That mends the first fault only. **Platt scaling** fits a logistic regression from the logit $z$
# to the label, $p = \operatorname{sigmoid}(\text{slope} \cdot z + \text{shift})$, on the validation
# set with its row weights.

# %%
held_out = split.validation
platt = LogisticRegression().fit(
    logits_on(held_out)[:, None], split.labels[held_out], split.weights[held_out]
)
slope, shift = platt.coef_.item(), platt.intercept_.item()
print(f"slope {slope:.2f}, shift {shift:.2f}")

# %% [markdown]
# A slope above 1 undoes the squeeze. To check the result, we sort the test set into five bands of
# scores, each with a fifth of the fraud, and compare predicted with observed fraud.

# %%
versions = {
    "as trained": raw,
    "sampling undone": undo_balanced_sampling(raw, 1 / 4, np.nanmean(labels)),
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
assert np.mean(losses[-20:]) < np.mean(losses[:20]) / 2
assert expected > 3 * is_fraud.sum()
assert slope > 1.1
assert error["Platt scaling"] < np.log(1.6)
assert error["Platt scaling"] < min(error["as trained"], error["sampling undone"])

# %% [markdown]
# Each dot is a band. Platt scaling changes no ranking, and needs refitting as labels come in.
#
# ## Beside XGBoost
#
# `ladder.fit` also takes our class. Its loop uses cross-entropy with milder oversampling, averages
# the network's weights over recent steps, and keeps those that validate best. It then **blends**
# the network with XGBoost: a weighted mean of their logits, with the weight chosen on the
# validation set.
#
# One more model is a control. With no relations, our class is an ordinary neural network on the
# same features, so the difference is what the neighbours add.

# %%
gat, no_neighbours = ladder.fit(HeteroGAT), ladder.fit(partial(HeteroGAT, kinds=[]))
scored = {
    "XGBoost": ladder.fit("history").test,
    "no neighbours": no_neighbours.network_alone,
    "GAT, our loop": raw,
    "GAT, package's loop": gat.network_alone,
    "XGBoost + no neighbours": no_neighbours.test,
    "XGBoost + GAT": gat.test,
}
level, gain = ladder.compare(scored), ladder.compare(scored, against="XGBoost")

# %%
title = "The GAT comes close to XGBoost, and blending the two gains a little"
canvas, (left, right) = plots.figure(title, 2, height=3.6, sharey=True)
plots.intervals(left, level, "average precision (PR-AUC)")
plots.intervals(right, gain, "gain over XGBoost", gains=True)
plots.show(canvas, "Average precision of six models, with intervals, and gains over XGBoost.")

# %% tags=["claims"]
assert level["GAT, package's loop"].value > level["no neighbours"].value - 0.02
assert min(gain["GAT, our loop"].value, gain["GAT, package's loop"].value) > -0.06
assert gain["XGBoost + GAT"].value > 0

# %% [markdown]
# The intervals resample whole cards. Alone, the GAT can trail XGBoost by up to 0.06.
# Compare it with the control: the neighbours add several hundredths on some seeds, and nothing on
# others. The blend is ahead of XGBoost, but by so little that training again could erase the gain,
# as lesson 09b's control shows.
#
# ## The answer
#
# A network can learn from the connections. But history features already summarise each device's
# past, so at this bank little is left to find. Give the new columns to XGBoost, then test a blend.
# [Lesson 09b](09b_relations.ipynb) asks which data feeds matter, and whether a larger network
# helps.
#
# ## When not to use this
#
# - **Your device ids are unstable.** If every session looks like a new device, there is no graph.
# - **The gain would not pay for a second model.** A GAT needs each payment's neighbours at the
#   moment of scoring.
# - **You want attention as an explanation.** A large weight on a dull message changes nothing.
#   [Lesson 12b](12b_graph_explainers.ipynb) tests how far it can be trusted.

# %% [markdown] tags=["quiz"]
# Q: A colleague marks each device that appears with a fraud anywhere in the table, then splits by
#   time. The test score is superb. What went wrong?
# - Nothing, since the test period comes after the training period
#   Why: Splitting by time does not help when a feature has already looked ahead.
# - Families share devices, so the mark is on too many legitimate payments
#   Why: That would lower the score, not raise it.
# + A test payment's own label can be what put the mark on its device
#   Why: Count only labels that had arrived when the payment was made.
#
# Q: One payment has a single neighbour, a known fraud. Another has four, all identical to that one.
#   How do the outputs of an attention layer compare?
# + They are equal
#   Why: The weights sum to 1, so attention cannot count. Give the count as a feature.
# - The second is four times the first
#   Why: That would be a sum. Attention's weights add up to 1.
# - The second is a quarter of the first
#   Why: Each message gets a quarter of the weight, but there are four of them.
#
# Q: You fit Platt scaling to a network whose scores were far too high. The team reviews the 100
#   highest scores a day. What changes?
# - They catch more fraud, because the scores are now right
#   Why: A positive slope and a shift keep the order, so they catch the same fraud.
# + They review the same payments, but can now estimate the money at risk
#   Why: The order is the same, and a probability can be multiplied by an amount.
# - They get fewer alerts, because most of the scores have fallen
#   Why: They take the top 100, however low those scores are.

# %% [markdown]
# ## Further reading
#
# - Veličković et al., *Graph Attention Networks*, ICLR 2018.
# - Brody et al., [How Attentive are Graph Attention Networks?](https://arxiv.org/abs/2105.14491):
#   the GATv2 layer used here.
# - Lin et al., [Focal Loss for Dense Object Detection](https://arxiv.org/abs/1708.02002).
# - [The manual](../docs/networks.md): what a batch holds, and how to train a module of your own.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Edges must point at the payment (7 minutes): Messages flow only from source to target. An edge
#   the wrong way carries nothing, and a reversed edge in time carries the future.
# - What was known at the time (7 minutes): A device's risk may count only labels that had arrived.
#   New devices are mostly innocent, and known risk misses most fraud.
# - One neighbourhood per payment (6 minutes): A payment reads the latest earlier payments of its
#   card, merchant, device and address, and sees their labels only after the delay.
# - Attention by hand (14 minutes): Attention is a weighted mean with learnt weights that sum to
#   one, so it cannot count.
# - The network (7 minutes): `HeteroConv` holds one `GATv2Conv` per relation. The network gets all
#   of XGBoost's inputs as well as the neighbours.
# - Training on rare fraud (17 minutes): Oversampling and focal loss keep training on the hard rows.
#   Both distort the scores.
# - From scores to probabilities (6 minutes): Platt scaling fits a slope and a shift on the
#   validation set. It mends the probabilities and leaves the ranking alone.
# - Beside XGBoost (5 minutes): The GAT alone can trail XGBoost by up to 0.06, and their blend
#   gains a little. What its neighbours add varies with the seed, down to nothing.
# - The answer (6 minutes): History features leave little for attention to find at this bank. Give
#   the new columns to XGBoost first, then test a blend.
# ### Misconceptions
# - *"A shared device means fraud."* Families share computers and phones are sold on. In the first
#   figure, few payments from another card's device are fraud.
# - *"Reverse edges are always safe."* Between payments they let a score read the future, which is
#   why this graph has none.
# - *"A sigmoid's output is a probability."* Not after oversampling and focal loss. The raw scores
#   add up to many times the number of frauds.
# ### Discussion
# - Which uses of a score need it to be calibrated? *Listen for:* a queue of fixed length needs only
#   the order; expected loss and a threshold for declining need probabilities.
# - Does the last figure show that attention beats a plain mean? *Listen for:* no, the control has
#   no neighbours at all; put `SAGEConv` in place of `GATv2Conv` to find out.
# ### What to cut
# - Run *Edges must point at the payment* without discussing it: 5 minutes.
# - In *The network*, run the class without reading it: 4 minutes.
# - Show the solution of the focal loss exercise: 4 minutes.
