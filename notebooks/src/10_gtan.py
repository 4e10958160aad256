# %% [markdown]
# # 10 · Temporal graphs with few labels: GTAN
#
# > *"When we confirm one fraud, the payments around it look different at once. But we only ever
# > investigate a fraction of them. Can a model use the few verdicts that we have?"*
#
# A verdict is a label, and a label can be an input as well as a target. Xiang and colleagues'
# **GTAN**, the gated temporal attention network, is built around that idea. It reads the labels of
# the payments just before the one that it scores.
#
# After this lesson you will be able to:
#
# - build a graph with a node per payment, whose edges only point forward in time;
# - write GTAN's attention and gate, and the mask that stops it copying the answer;
# - find which of its parts matter, and how it fares as labels grow scarce;
# - replicate a published result, and say what that result measures.
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for history features and label delay, and
# [lesson 09](09_attention.ipynb) for attention. The replication needs `fraudlab data get sffsd`.
# **Time:** 65 minutes, with a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
from dataclasses import replace

import numpy as np
import polars as pl
import torch

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import Mapping, from_frame, load_bank, public, sffsd
from fraudlab.graphs import plan_schedule
from fraudlab.graphs.payments import NO_NEIGHBOUR, UNKNOWN, PaymentGraph, earlier_neighbours
from fraudlab.hardware import describe_hardware
from fraudlab.models.gtan import GatedMean
from fraudlab.models.gtan_training import GtanSettings, score_nodes
from fraudlab.pipeline.replication import PUBLISHED, RandomSplit
from fraudlab.pipeline.trial import Trial

bank = load_bank(data, rows, seed)
print(describe_hardware(device))

# %% [markdown]
# ## A node per payment
#
# With cards and merchants as nodes, a node holds its whole past, so
# [lesson 03](03_tabular_to_graph.ipynb) needed a new graph for every cut. Here each payment is a
# node. A **link** is something that two payments can share, such as their card. For each link, a
# payment sends an edge to the next two payments that share it, and it also has an edge to itself.
# No edge points back in time, so one graph serves every moment.

# %%
toy = pl.DataFrame({"time": range(7), "card": list("ABAABAB"), "merchant": list("XXYXYYX")})
canvas, axes = plots.figure("Each payment hears from the two before it on its card and merchant")
for link, bend, color in [("card", -0.4, plots.CARD), ("merchant", 0.4, plots.MERCHANT)]:
    style = {"arrowstyle": "-|>", "connectionstyle": f"arc3,rad={bend}", "color": color}
    for back in (1, 2):
        edges = toy.select(pl.col("time").shift(back).over(link), to="time").drop_nulls()
        for start, end in edges.rows():
            weight = {"lw": 2.2} if end == 5 else {"alpha": 0.3}
            axes.annotate("", (end, 0), (start, 0), arrowprops=style | weight | {"shrinkB": 20})
    axes.text(-0.4, -2 * bend, f"same {link}", color=color, weight="bold")
for time, card, merchant in toy.rows():
    circle = {"boxstyle": "circle", "fc": "white"}
    axes.text(time, 0, f"{time}\n{card}, {merchant}", ha="center", va="center", bbox=circle)
axes.set(xlim=(-0.5, 6.5), ylim=(-1, 1), yticks=[], xlabel="time (edges into payment 5 are bold)")
axes.spines["left"].set_visible(False)
plots.show(canvas, "Seven payments. Number 5 hears from 2 and 3 by card, and 2 and 4 by merchant.")

# %% [markdown]
# ### Exercise: look back along a link (5 minutes)
# `payments` is a Polars table in time order. For each row, look back among the rows with the same
# value in the column `link`. Return the row number of the one `back` steps earlier, or -1 if there
# is none. Cards A, B, A, A with `back=1` give -1, -1, 0, 2. The drawing's code shows how `shift`
# and `over` look back within a group.


# %% tags=["exercise"]
def earlier_on_link(payments, link, back):
    # HINT: `with_row_index` adds `index`. Cast it to `pl.Int64` to allow -1, shift, `fill_null`.
    # BEGIN SOLUTION
    earlier = pl.col("index").cast(pl.Int64).shift(back).over(link).fill_null(-1)
    return payments.with_row_index().select(earlier).to_series()
    # END SOLUTION


earlier_on_link = check(earlier_on_link)

# %% [markdown]
# Every node has the same few **places** for neighbours: one for itself and two for each link, with
# -1 where a place is empty. So the graph is a plain table and needs no sampler, however busy a
# merchant is. `earlier_neighbours` builds it. It adds one rule to yours: payments at the same
# instant never see each other.

# %%
by_hand = [earlier_on_link(toy, link, back) for link in ("card", "merchant") for back in (1, 2)]
mapping = Mapping("time", "label", 0, {"card": "card", "merchant": "merchant"})
neighbours = earlier_neighbours(from_frame(toy, mapping), ["card", "merchant"])
print(f"Itself, two by card, two by merchant:\n{neighbours.numpy()}")
print("Equal to yours:", np.array_equal(neighbours[:, 1:].T, by_hand))

# %% tags=["claims"]
assert np.array_equal(neighbours[:, 1:].T, by_hand)

# %% [markdown]
# On the bank we use four links: card, merchant, town and merchant category (MCC). A `Trial` holds
# the graph and a split with lesson 02's dates: fit up to August 2018, validate on the rest of that
# year, test on 2019. It keeps every fraud and a weighted sample of the legitimate payments.
#
# **This lesson grants every model instant labels:** each is known the moment after its payment.
# Lesson 02 counted that as a leak, and no bank has it, but it shows GTAN at its best.
# [Lesson 10b](10b_label_delay.ipynb) puts the label delay back.

# %%
LINKS = ["card", "merchant", "Merchant_City", "MCC"]
table = bank.table.before("2020-01-01")  # TabFormer goes on into 2020, but with no fraud
periods = table.clock[0], "2018-09-01", "2019-01-01"
trial = Trial.of(table, LINKS, plan_schedule(table).windows, periods, seed, device)
trial = trial.with_delay("0d")
graph = trial.graph

# %%
past = slice(table.rows_before(periods[1]))
fraud, after_fraud = graph.labels[past] == 1, {}
print(f"{fraud.float().mean():6.1%} of fitting payments are fraud, but")
previous = graph.neighbours[past, 1::2]  # the first of each link's two places
for link, before in zip(LINKS, previous.T, strict=True):
    after_fraud[link] = fraud[(before != NO_NEIGHBOUR) & fraud[before]].float().mean()
    print(f"{after_fraud[link]:6.1%} of those that follow a fraud with the same {link}")

# %% tags=["claims"]
assert min(after_fraud.values()) > 5 * fraud.float().mean()
assert after_fraud["card"] == max(after_fraud.values()) > 0.4

# %% [markdown]
# A neighbour's label says a great deal, above all on the same card. Now for a network that can
# read it.
#
# ## Attention, then a gate
#
# A node's first vector is built from three things:
#
# - its **numbers**: the amount and lesson 02's history features, less any that use a label;
# - its **categories**, such as the merchant and the MCC, each looked up in an embedding table, and
#   summed. Rare values share one embedding with values never seen, so that embedding is trained and
#   a new merchant gets a score;
# - its **label**, also embedded: legitimate, fraud or unknown.
#
# A node whose label is unknown still passes on its numbers and categories. That is what makes the
# method **semi-supervised**: it learns from unlabelled payments as well as labelled ones.

# %%
boxes = {
    "numbers +\ncategories +\nlabel, of each\nneighbour": (0, 1),
    "the same, of\nthe payment,\nlabel masked": (0, 0),
    "attention,\nfour heads": (1.1, 1),
    "message": (2.1, 1),
    "skip": (2.1, 0),
    "gate": (2.8, 0.5),
    "new\nvector": (3.5, 0.5),
}
canvas, axes = plots.figure("A GTAN layer gathers a message, then decides how far to trust it")
box = {"boxstyle": "round,pad=0.5", "fc": "white", "ec": plots.CARD}
drawn = [axes.text(*at, text, ha="center", va="center", bbox=box) for text, at in boxes.items()]
for a, b in [(0, 2), (1, 2), (2, 3), (1, 4), (3, 5), (4, 5), (5, 6)]:
    ends = {"patchA": drawn[a].get_bbox_patch(), "patchB": drawn[b].get_bbox_patch()}
    arrow = {"arrowstyle": "-|>", "color": "black", **ends}
    axes.annotate("", drawn[b].get_position(), drawn[a].get_position(), arrowprops=arrow)
axes.set(xlim=(-0.45, 3.8), ylim=(-0.35, 1.4))
axes.set_axis_off()
plots.show(canvas, "Attention makes a message. A gate mixes it with the payment's own skip vector.")

# %% [markdown]
# Lesson 09's GAT scored an edge with a small network. GTAN uses **dot-product attention**, as HGT
# does in [lesson 09b](09b_relations.ipynb). The payment turns its vector into a *query*, and each
# neighbour turns its own into a *key* and a *value*. A neighbour's score is the dot product of
# query and key, over the square root of their width. A softmax makes the scores into weights, and
# the message is the weighted sum of the values.
#
# Here is one attention head on four places. The last is empty, so we set its score to minus
# infinity, which gives it no weight.

# %%
query = torch.tensor([2.0, 0.0])
keys = torch.tensor([[0.0, 1.0], [1.5, 0.0], [-1.0, 0.5], [9.0, 9.0]])
values = torch.tensor([[1.0, 0.0], [0.0, 4.0], [1.0, 1.0], [9.0, 9.0]])
present = torch.tensor([True, True, True, False])
scores = keys @ query / len(query) ** 0.5
weights = scores.masked_fill(~present, -torch.inf).softmax(0)
print(f"weights {weights.numpy().round(2)}, message {(weights @ values).numpy().round(2)}")

# %% [markdown]
# ### Stretch: several heads at once (10 minutes)
# With several heads, each takes its own slice of the coordinates: of eight coordinates and four
# heads, the first head takes 0 and 1, the next 2 and 3, and so on. Each then finds its weights as
# the cell above did, with the width of its slice. The tensor `query` is [width], `keys` is [places,
# width] and `present` is [places]. Return the weights as a tensor of [places, heads].


# %% tags=["exercise"]
def weights_of_heads(query, keys, present, heads):
    # HINT: View `query * keys` as [places, heads, -1] and sum the last axis. Scale by its length.
    # BEGIN SOLUTION
    products = (query * keys).view(len(keys), heads, -1)
    scores = products.sum(2) / products.shape[2] ** 0.5
    return scores.masked_fill(~present[:, None], -torch.inf).softmax(0)
    # END SOLUTION


weights_of_heads = check(weights_of_heads)

# %% [markdown]
# Attention must hand out a total weight of one, even when no neighbour is worth hearing. So the
# payment also keeps a **skip** vector, made from itself alone, and a **gate** between 0 and 1
# chooses the mix. Here $\sigma$ is the sigmoid, $w$ is learnt, and the square brackets join three
# vectors end to end:
#
# $$g = \sigma\big(w \cdot [\text{skip},\ \text{message},\ \text{skip} - \text{message}]\big),
# \qquad \text{out} = g \, \text{skip} + (1 - g) \, \text{message}$$
#
# ### Exercise: the gate (5 minutes)
# `skip` and `message` are tensors of [nodes, width], and `w` is [3 * width]. Return `out`. Each
# node has one gate for all its coordinates.


# %% tags=["exercise"]
def gated_mix(skip, message, w):
    # HINT: `torch.cat` the three along dimension 1, multiply by `w`, and take the sigmoid.
    # BEGIN SOLUTION
    gate = (torch.cat([skip, message, skip - message], 1) @ w).sigmoid()[:, None]
    return gate * skip + (1 - gate) * message
    # END SOLUTION


gated_mix = check(gated_mix)

# %% [markdown]
# The layer is attention, then the gate, then `LayerNorm`, which rescales each vector to a steady
# size. Place 0 of `vectors` is the payment itself. PyG has the same attention and gate as
# `TransformerConv(beta=True)`, which takes a list of edges in place of our table.

# %% tags=["from-package"]
from fraudlab.models.gtan import GatedAttention

# %%
torch.manual_seed(seed)
layer, vectors = GatedAttention(8), torch.randn(4, 8)
yours = weights_of_heads(layer.query(vectors[0]), layer.key(vectors), present, heads=4)
print("Equal to yours:", torch.allclose(yours, layer.weights(vectors, present), atol=1e-6))

# %% tags=["claims"]
assert torch.allclose(yours, layer.weights(vectors, present), atol=1e-6)

# %% [markdown]
# GTAN has two such layers, so a payment hears from its neighbours' neighbours. `two_hops` gives
# each payment in a batch its own copy of them. With nine places, that is nine rows of nine vectors:
# a row for each neighbour. The first layer reduces each row to one vector, and the second reduces
# those nine to the payment's own. In `forward`, notice `labels_seen`: it is the only way in for a
# label.

# %% tags=["from-package"]
from fraudlab.models.gtan import PaymentNetwork

# %%
batch = torch.from_numpy(trial.tested[:500])
logits = PaymentNetwork(graph, GatedAttention, width=32)(graph, batch)
print(f"Neighbourhoods {list(graph.two_hops(batch).shape)} in, logits {list(logits.shape)} out")

# %% [markdown]
# ## The mask
#
# Every payment is its own neighbour, and labels are inputs. Left like that, the network is handed
# the answer. A **mask** replaces a label by "unknown". The paper masks the labels of the whole
# batch being trained on. We mask each payment's label within its own copy of the neighbourhood,
# which hides the same answer and keeps a score from depending on who else is in the batch.
#
# ### Exercise: hide the answer (5 minutes)
# `labels` has a label for every node, and row `b` of `nodes` lists the nodes around payment
# `batch[b]`, with -1 at an empty place. All three are tensors. Return the labels of `nodes`, in its
# shape, but with 2 (unknown) at an empty place and wherever that row's own payment appears. It can
# appear more than once: in a graph whose edges run both ways, two hops lead back home.


# %% tags=["exercise"]
def masked_labels(labels, nodes, batch):
    # HINT: Compare `nodes` with `batch[:, None]`, and use `masked_fill`.
    # BEGIN SOLUTION
    return labels[nodes].masked_fill((nodes == -1) | (nodes == batch[:, None]), 2)
    # END SOLUTION


masked_labels = check(masked_labels)

# %% [markdown]
# `graph.labels_seen` does this, and also hides labels that have not arrived yet. To see why it
# matters, we train on a graph that hides nothing. We test that network twice: as its careless
# author would, and as production would, where a new payment has no label.


# %%
class Unmasked(PaymentGraph):
    def labels_seen(self, batch, nodes):
        return self.labels[nodes].masked_fill(nodes == NO_NEIGHBOUR, UNKNOWN)


unmasked = Unmasked(**vars(graph))
careless, gtan = trial.train(graph=unmasked), trial.train()
leak = {
    "no mask, own label in the test": score_nodes(careless, unmasked, trial.tested),
    "no mask, in production": score_nodes(careless, graph, trial.tested),
    "masked": score_nodes(gtan, graph, trial.tested),
}
leak_result = {name: trial.average_precision(scores) for name, scores in leak.items()}

# %%
canvas, axes = plots.figure("Without the mask, GTAN is perfect until it is used", height=2.2)
plots.bars(axes, leak_result, "average precision in 2019", color=[plots.MUTED] * 2 + [plots.CARD])
plots.show(canvas, "Three bars. Unmasked is perfect in its test, and below masked in production.")

# %% [markdown]
# The unmasked network learnt to copy. In production it keeps some skill, but less than the masked
# one, and its perfect test said nothing about how much. The **flip test** finds this without
# waiting for production: flip a payment's own label, and its score must not move. Run it on any
# model that reads labels.

# %%
one = trial.tested[trial.truth == 1][:1]
flipped, moved = graph.labels.clone(), {}
flipped[one] = 0
for name, (network, reads) in {"no mask": (careless, unmasked), "masked": (gtan, graph)}.items():
    before = score_nodes(network, reads, one)[0]
    after = score_nodes(network, replace(reads, labels=flipped), one)[0]
    moved[name] = abs(after - before)
    print(f"{name:<8} scores {before:.4f} if labelled fraud, and {after:.4f} if legitimate")

# %% tags=["claims"]
copied, in_production, masked = leak_result.values()
assert copied > 0.99
assert 0.1 < in_production < min(masked - 0.02, 0.85)
assert moved["no mask"] > 0.5
assert moved["masked"] == 0
around = graph.two_hops(batch)
expected = masked_labels(graph.labels, around.flatten(1), batch)
assert torch.equal(graph.labels_seen(batch, around).flatten(1), expected)

# %% [markdown]
# ## Which parts matter?
#
# We run two ablations, as in [lesson 08](08_entity_graphs.ipynb): take one part out, and train
# again. First goes attention, so that all neighbours weigh the same, and then the label input.
# Beside them stand lesson 02's trees with history features, which use no graph. They get the same
# instant labels, as counts of a card's and a merchant's known frauds.

# %%
scored = {
    "GTAN": leak["masked"],
    "without attention": trial.network_scores(GtanSettings(layer=GatedMean)),
    "without label input": trial.network_scores(graph=graph.without_label_input()),
    "trees with history": trial.tree_scores(trial.history),
}
level, gain = trial.compare(scored, by="card"), trial.compare(scored, by="card", against="GTAN")
title = "The label input matters far more than attention, and trees do at least as well"
canvas, (left, right) = plots.figure(title, 2, height=2.8, sharey=True)
plots.intervals(left, level, "average precision")
plots.intervals(right, gain, "gain over GTAN", gains=True)
plots.show(canvas, "Average precision with intervals. Only losing the label input costs much.")

# %% tags=["claims"]
assert gain["without label input"].high < -0.08
assert abs(gain["without attention"].value) < 0.5 * abs(gain["without label input"].value)
assert gain["trees with history"].value > 0

# %% [markdown]
# What GTAN gains, it gains by reading labels. Attention changes the result far less, perhaps
# because a handful of recent, related neighbours leaves little to choose between. These intervals
# leave out the luck of training, so do not trust the sign of a small difference.
#
# ## Fewer labels
#
# The team asked about scarce labels. We keep a random share of them and forget the rest, in every
# period, so that a model has fewer to train on and fewer to read. The test is still marked against
# all of them.

# %%
curve = {1.0: [level[name].value for name in ("GTAN", "trees with history")]}
for share in (0.3, 0.1):
    scarce = trial.with_labelled_share(share)
    both = scarce.network_scores(), scarce.tree_scores(scarce.history)
    curve[share] = [trial.average_precision(scores) for scores in both]

canvas, axes = plots.figure("Scarce labels hurt both models, and give GTAN no lead", height=3)
axes.plot(list(curve), list(curve.values()), "o-", label=["GTAN", "trees with history"])
axes.set(xlabel="share of payments with a label", ylabel="average precision", ylim=(0, 1))
axes.set_xticks(list(curve), [f"{share:.0%}" for share in curve])
axes.legend(loc="lower right")
plots.show(canvas, "Two lines that rise with the labelled share. GTAN's is the lower.")

# %% tags=["claims"]
assert all(few < many - 0.15 for few, many in zip(curve[0.1], curve[1.0], strict=True))
assert all(network < trees for network, trees in curve.values())

# %% [markdown]
# Being semi-supervised is no advantage here. The trees are semi-supervised in the same sense: their
# history features count unlabelled payments too. Our labels also go missing at random, which is the
# easy case. A real team investigates what its last model found suspicious, so its labels say little
# about what that model missed.
#
# ## Replicating the published result
#
# **This section trains on the future.** It is a replication, and the course's one exception to the
# rule that a score uses only what was known at its time. The paper's own payments are private, but
# [the authors' repository](https://github.com/AI4Risk/antifraud) has a public set, S-FFSD, of
# simulated payments, most of them unlabelled. The repository's code deals those into training and
# test at random, and its README gives the figures that we compare with. So what follows is about
# that result, and not about the paper's. We fit on 70% of the labelled payments, validate on 10%
# and test on 20%.
#
# The figures are ROC AUC ("AUC" below), average precision and **macro F1**: lesson 02's F1, taken
# once for fraud and once for legitimate payments, and averaged. We add a rival that cannot possibly
# be detecting fraud: trees given only `Time`, which in this file is the row's number.

# %%
if path := public.find("sffsd"):
    payments = sffsd.read_sffsd(path)
    dealt = RandomSplit.of(payments, sffsd.LINKS, sffsd.WINDOWS, seed, device)
    replication = {
        "GTAN, published": PUBLISHED,
        "GTAN, ours": dealt.metrics(dealt.network_scores()),
        "trees on Time alone": dealt.metrics(dealt.tree_scores(payments.rows.select("time"))),
    }
    print(" " * 20 + "".join(f"{metric:>19}" for metric in PUBLISHED))
    for name, metrics in replication.items():
        print(f"{name:<20}" + "".join(f"{value:>19.3f}" for value in metrics.values()))
else:
    print("For this section, run: fraudlab data get sffsd")

# %% [markdown]
# Ours clears the published figures. It is not the authors' network to the letter: ours is small,
# and has our history features. But the row number alone comes close to those figures too. To see
# how, plot the share of fraud against it.

# %%
if path:
    period = (pl.col("time") // 500 * 500).alias("from")
    rate = payments.rows.group_by(period).agg(pl.col("label").mean()).sort("from")
    canvas, axes = plots.figure("In S-FFSD, one short period is almost all fraud", height=2.6)
    axes.bar(rate["from"], rate["label"], 500, align="edge", color=plots.FRAUD)
    axes.set(xlabel="Time (row number)", ylabel="share of labels\nthat are fraud")
    axes.yaxis.set_major_formatter("{x:.0%}")
    plots.show(canvas, "Fraud over time: mostly low, but nearly 100% for a period near the end.")

# %% tags=["claims"]
if path:
    for metric, published in PUBLISHED.items():
        assert replication["GTAN, ours"][metric] > published + 0.03
        assert abs(replication["trees on Time alone"][metric] - published) < 0.05
    assert rate["label"].max() > 0.95 and rate["label"].median() < 0.2

# %% [markdown]
# That period is one attack. A random split puts most of it in training and the rest in the test.
# Any model that can tell *when* a payment happened, from the clock or from its neighbours' labels,
# gets those test rows free. No model in production has been trained on the second half of an attack
# that is still under way. The replication shows that our network can learn this file; it cannot
# show that anyone should deploy it.
#
# ## The answer
#
# Yes: a model that reads its neighbours' labels does far better than the same model without them,
# provided that each payment's own label is masked. But the gain belongs to the labels and not to
# GTAN. Trees that count a card's and a merchant's known frauds do at least as well on this bank,
# with all the labels or a tenth of them.
#
# And we have assumed that a verdict arrives before the next payment.
# [Lesson 10b](10b_label_delay.ipynb) finds out what is left when it takes a week.
#
# ## When not to use this
#
# - **You cannot say when each label became known.** Then you cannot build honest inputs, and a
#   test will credit the model with verdicts that came months later.
# - **The evidence is further back than a few payments.** At a busy merchant or in a large town, two
#   neighbours cover a moment. Longer memory has to come from the history features.
# - **You need probabilities.** We trained on a sample in which fraud is common, so these scores
#   only rank. Calibrate them as in lesson 09.

# %% [markdown] tags=["quiz"]
# Q: A card makes payments 1 to 6, and no other link joins them. Each hears from the two before it.
#   With two layers, which is the earliest whose label can reach payment 6?
# - Payment 1
# + Payment 2
# - Payment 4
# Why: Payment 6 hears from 5 and 4, and payment 4 from 3 and 2. Payment 4 is the limit for one
#   layer. Anything older than payment 2 arrives only through history features, which here hold no
#   labels.
#
# Q: You flip one payment's label from fraud to legitimate and score again, without retraining.
#   Which change shows a leak?
# + That payment's own score falls
# - The score of the card's next payment falls
# - The score of the merchant's next payment falls
# Why: A payment's label is not known when it is scored, so it must not affect that score. Later
#   payments are meant to read it once it has arrived, so their scores may move.
#
# Q: A network that reads neighbours' labels beats trees that are given no labels as inputs. What
#   does that show?
# - Attention finds patterns that trees cannot
# - The graph's shape carries the signal
# + Too little: the labels alone could be the gain
# Why: The two models differ in their inputs as well as their design. Give the trees the same
#   labels, as counts of known fraud, and take the label input out of the network, before crediting
#   attention or the graph.
#
# Q: On a random split of a new data set, trees given only the row number score nearly as well as
#   your network. What is the best next step?
# - Drop the row number from the file, and keep the split
# + Split by time, and measure both again
# - Add the row number to the network's inputs
# Why: Fraud is bunched in time, and the split lets a model train on both sides of each test row.
#   Dropping the column does not cure that, since neighbours' labels and history features also tell
#   a model when it is.

# %% [markdown]
# ## Further reading
#
# - Xiang et al., *Semi-supervised Credit Card Fraud Detection via Attribute-driven Graph
#   Representation*, AAAI 2023: GTAN.
# - [The authors' repository](https://github.com/AI4Risk/antifraud): S-FFSD, its random split and
#   the published figures.
# - Le Borgne et al., *Fraud Detection Handbook*: why validation must follow time.
# - [The manual](../docs/temporal-graphs.md): how to try GTAN on your own table.

# %% [markdown] tags=["teaching"]
# ### Plan
# - A node per payment (14 minutes): Each payment hears from the latest earlier payments that share
#   its card, merchant, town or category. No edge points back in time, so one graph serves every
#   moment.
# - Attention, then a gate (17 minutes): A payment's label is an input, beside its numbers and
#   categories. Attention gathers a message from the neighbours, and a gate decides how far to trust
#   it.
# - The mask (12 minutes): A network that can see a payment's own label learns to copy it. Flip that
#   label: the payment's score must not move.
# - Which parts matter? (5 minutes): The label input matters far more than attention. Trees given
#   the same instant labels do at least as well.
# - Fewer labels (4 minutes): Scarce labels hurt GTAN and the trees alike. Both already learn from
#   unlabelled payments, so being semi-supervised gives GTAN no lead.
# - Replicating the published result (7 minutes): On the random split of the authors' repository,
#   the row number alone comes close. That split rewards knowing when an attack happened.
# - The answer (6 minutes): Reading neighbours' labels helps greatly, but the gain belongs to the
#   labels and not to GTAN. And so far they have arrived at once, as they never do.
# ### Misconceptions
# - *"Using labels as inputs is always a leak."* Other payments' labels are fair once they have
#   arrived. The payment's own never is, as the flip test shows.
# - *"The gain comes from attention, since it is in the name."* In the ablation figure, losing
#   attention changes little and losing the label input costs a great deal.
# - *"Matching a published score shows that a model is useful."* Trees given only the row number
#   come close to it too.
# ### Discussion
# - The team labels only the payments that its current model flags. How does that differ from our
#   random tenth? *Listen for:* labelled payments are mostly suspicious ones, merely having a label
#   becomes a signal, and fraud that the old model missed is never learnt; reviewing a small random
#   sample helps.
# - What is the cheapest silly baseline for a data set that you know? *Listen for:* one column that
#   should mean nothing, such as a row number, an id or a date, and what a good score from it would
#   say about the split.
# ### What to cut
# - Run the two classes in *Attention, then a gate* without discussing them: 5 minutes.
# - Skip *Fewer labels*, and state its finding: 4 minutes.
# - Skip *Replicating the published result*, unless lesson 10b follows: 7 minutes.
