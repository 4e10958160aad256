# %% [markdown]
# # 10 · Temporal graphs with few labels: GTAN
#
# > *"When we confirm one fraud, the payments around it look different at once. But we only ever
# > investigate a fraction of them. Can a model use the few verdicts that we have?"*
#
# A verdict is a label, and a label can be an input as well as a target. Xiang and colleagues'
# **GTAN**, the gated temporal attention network, is a GNN built around that idea. It reads the
# labels of the payments just before the one that it scores.
#
# After this lesson you will be able to:
#
# - build a graph with a node per payment, whose edges only point forward in time;
# - write GTAN's attention and gate, and the mask that stops it copying the answer;
# - measure what labels are worth as inputs, and what is left when they are scarce;
# - replicate a published result, and say what that result measures.
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for history features and label delay, and
# [lesson 09](09_attention.ipynb) for attention. The replication needs `fraudlab data get sffsd`.
# **Time:** 65 minutes, with about a minute of computing.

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
from scipy.special import expit
from sklearn.metrics import f1_score, roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

import fraudlab.pyg  # noqa: F401
from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import Table, load_bank, public, sffsd
from fraudlab.evaluation import average_precision
from fraudlab.features.temporal_graph import UNKNOWN
from fraudlab.graphs import plan_schedule
from fraudlab.hardware import describe_hardware
from fraudlab.models.training import TrainingSettings
from fraudlab.pipeline.ladder import Ladder
from fraudlab.pipeline.networks import reader_of
from fraudlab.pipeline.settings import Settings
from fraudlab.pipeline.split import split_at_random, split_by_time

# isort: split
from torch_geometric.nn import TransformerConv

bank = load_bank(data, rows, seed).table.before("2020-01-01")  # TabFormer has no fraud in 2020
print(describe_hardware(device))

# %% [markdown]
# ## A node per payment
#
# Here each payment is a node. A **link** is something that two payments can share, such as their
# card, and each link is a relation of the graph. A payment receives an edge from the latest two
# earlier payments on each link. No edge points back in time, so we need no snapshots.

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
# value in the column `link`. Return a Series with the row number of the one `back` steps earlier,
# or -1 if there is none. Cards A, B, A, A with `back=1` give -1, -1, 0, 2. The drawing's code will
# help.


# %% tags=["exercise"]
def earlier_on_link(payments, link, back):
    # HINT: `with_row_index` adds `index`. Cast it to `pl.Int64` to allow -1, shift, `fill_null`.
    # BEGIN SOLUTION
    earlier = pl.col("index").cast(pl.Int64).shift(back).over(link).fill_null(-1)
    return payments.with_row_index().select(earlier).to_series()
    # END SOLUTION


earlier_on_link = check(earlier_on_link)

# %% [markdown]
# Is a neighbour's label worth reading on the simulated bank?

# %%
fraud, after_fraud = (bank.rows["label"] == 1).fill_null(False).to_numpy(), {}
print(f"{fraud.mean():6.1%} of payments are fraud, but")
for link in bank.entities:
    before = earlier_on_link(bank.rows, link, 1).to_numpy()
    after_fraud[link] = fraud[(before >= 0) & fraud[before]].mean()
    print(f"{after_fraud[link]:6.1%} of those that follow a fraud on the same {link}")

# %% tags=["claims"]
assert after_fraud["card"] > after_fraud["merchant"] > 5 * fraud.mean()

# %% [markdown]
# That is strong homophily, above all on the card.
#
# ## Attention, then a gate
#
# A node's first vector $h$ is made from its attributes, such as the amount, plus a **label
# embedding**: a learnt vector for each of legitimate, fraud and unknown. A node with an unknown
# label still passes on its attributes. That makes the method **semi-supervised**: it learns from
# unlabelled payments as well as labelled ones.

# %%
boxes = {
    "attributes +\nlabel, of each\nneighbour": (0, 1),
    "the same, of\nthe payment,\nlabel masked": (0, 0),
    "attention,\nfour heads": (1.1, 1),
    "message": (2.1, 1),
    "skip": (2.1, 0),
    "gate": (2.8, 0.5),
    "new\nvector": (3.5, 0.5),
}
title = "A GTAN layer gathers a message, then decides how far to trust it"
canvas, axes = plots.figure(title, height=2.6)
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
# GTAN uses **dot-product attention**, as a transformer does. Payment $i$ turns its vector into a
# *query* $q_i$, and each neighbour $j$ turns its own into a *key* $k_j$ and a *value* $v_j$, all of
# width $d$:
#
# $$\alpha_{ij} = \operatorname{softmax}_j \frac{q_i \cdot k_j}{\sqrt d},
# \qquad \text{message}_i = \sum_j \alpha_{ij} v_j$$
#
# Here is one attention head on four nodes. The last is not a neighbour, so its score becomes minus
# infinity, which gives it no weight.

# %%
query = torch.tensor([2.0, 0.0])
keys = torch.tensor([[0.0, 1.0], [1.5, 0.0], [-1.0, 0.5], [9.0, 9.0]])
values = torch.tensor([[1.0, 0.0], [0.0, 4.0], [1.0, 1.0], [9.0, 9.0]])
present = torch.tensor([True, True, True, False])
scores = keys @ query / len(query) ** 0.5
alpha = scores.masked_fill(~present, -torch.inf).softmax(0)
print(f"weights {alpha.numpy().round(2)}, message {(alpha @ values).numpy().round(2)}")

# %% [markdown]
# ### Stretch: several heads at once (10 minutes)
# Each head takes its own slice of the coordinates, such as 0 and 1, then 2 and 3. It finds its
# weights as above, with the width of its slice. The tensor `query` is [width], `keys` is [nodes,
# width] and `present` is [nodes]. Return the weights as a tensor of [nodes, heads].


# %% tags=["exercise"]
def weights_of_heads(query, keys, present, heads):
    # HINT: View `query * keys` as [nodes, heads, -1] and sum the last axis. Scale by its length.
    # BEGIN SOLUTION
    products = (query * keys).view(len(keys), heads, -1)
    scores = products.sum(2) / products.shape[2] ** 0.5
    return scores.masked_fill(~present[:, None], -torch.inf).softmax(0)
    # END SOLUTION


weights_of_heads = check(weights_of_heads)

# %% [markdown]
# Attention must hand out a total weight of one, even when no neighbour is worth hearing. So the
# payment also keeps a *skip* vector, made from itself alone, and a **gate** $g$ between 0 and 1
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
# Together they are PyG's `TransformerConv` with `beta=True`. We borrow its weights, and compute
# node 3's new vector by hand.

# %%
torch.manual_seed(seed)
layer, h = TransformerConv(8, 2, heads=4, beta=True), torch.randn(4, 8)
alpha = weights_of_heads(layer.lin_query(h[3]), layer.lin_key(h), present, heads=4)
message = (alpha[:, :, None] * layer.lin_value(h).view(4, 4, 2)).sum(0).view(1, 8)
a, b, c = layer.lin_beta.weight.view(3, 8)  # PyG's order is message, skip, message - skip
by_hand = gated_mix(layer.lin_skip(h[3:]), message, torch.cat([b, a, -c]))
by_pyg = layer(h, torch.tensor([[0, 1, 2], [3, 3, 3]]))[3:]
print("Equal to PyG's:", torch.allclose(by_hand, by_pyg, atol=1e-6))

# %% tags=["claims"]
assert torch.allclose(by_hand, by_pyg, atol=1e-6)

# %% [markdown]
# The network has a layer for each hop. In a batch the scored payments come first, then their
# neighbours, then those neighbours' neighbours, so each layer can drop the outermost hop.
# `batch.x` holds each node's attributes and `batch.label` its label. `batch.features` holds the
# scored payments' history features, exactly as XGBoost gets them.

# %% tags=["from-package"]
from fraudlab.models.gtan import GTAN

# %% [markdown]
# We train up to August 2018, validate on the rest of that year and test on 2019, keeping every
# fraud and a weighted sample of the rest. A `Ladder` gives every model the same split and inputs,
# and takes any PyG module.
#
# **This lesson grants every model instant labels:** each is known the moment after its payment.
# No bank has that, but it shows a label input at its best.

# %%
table = Table(bank.rows, replace(bank.mapping, label_delay="0d"))
periods = table.clock[0], "2018-09-01", "2019-01-01"
split = split_by_time(table, *periods, 25_000, seed, tested_rows=10_000)
training = TrainingSettings(
    most_steps=100, check_every=50, batch_size=256, fanouts=(2, 2), weight_decay=0.05
)
settings = Settings(model="history", training=training, seed=seed, device=device)
ladder = Ladder.of(table, split, settings)
gtan = ladder.fit(GTAN)


def pr_auc(scores):
    return average_precision(split.labels[split.test], scores, split.weights[split.test])


print(f"GTAN's average precision (PR-AUC) in 2019: {pr_auc(gtan.network_alone):.3f}")

# %% [markdown]
# ## The mask
#
# The scored payment is a node too, and every node's label is an input. Left like that, the network
# is handed the answer. A **mask** replaces a label by "unknown". The paper masks the whole batch
# being trained on. We give each payment its own copy of its neighbourhood and mask it there, so
# that a score does not depend on what else is in the batch.
#
# ### Exercise: hide the answer (5 minutes)
# `labels` has a label for every node, and row `b` of `nodes` lists the nodes around payment
# `batch[b]`, padded with -1. All three are tensors. Return the labels of `nodes`, in its shape, but
# with 2 (unknown) at the padding and wherever that row's own payment appears. It can appear more
# than once: in a graph whose edges run both ways, two hops lead back home.


# %% tags=["exercise"]
def masked_labels(labels, nodes, batch):
    # HINT: Compare `nodes` with `batch[:, None]`, and use `masked_fill`.
    # BEGIN SOLUTION
    return labels[nodes].masked_fill((nodes == -1) | (nodes == batch[:, None]), 2)
    # END SOLUTION


masked_labels = check(masked_labels)

# %% [markdown]
# The package's batches come masked. Here is the receptive field of one fraud in a burst, with the
# payment itself first. `n_id` is each node's row in the table.

# %%
span, labels = ladder.span, table.rows["label"].fill_null(UNKNOWN).to_torch().long()
graph = reader_of(gtan.network, table, span.first, span.features)


def batch_of(at):
    return graph.batch(at, span.features[at - span.first].to_numpy())


tested = split.at[split.test].to_numpy()
in_burst = fraud & fraud[earlier_on_link(bank.rows, "card", 1)]
one = batch_of(tested[in_burst[tested]][-1:])
print("true labels:  ", labels[one.n_id].tolist())
print("your mask:    ", masked_labels(labels, one.n_id[None], one.n_id[:1])[0].tolist())
print("in the batch: ", one.label.tolist())

# %% tags=["claims"]
assert torch.equal(masked_labels(labels, one.n_id[None], one.n_id[:1])[0], one.label)

# %% [markdown]
# To see why that matters, we train a GTAN with one careless line, which looks every label up in the
# table.

# %%
trained_on = split.at[split.training].to_numpy()
trained_on, rng = trained_on[trained_on >= span.first], np.random.default_rng(seed)
careless = GTAN(one)
optimiser = torch.optim.AdamW(careless.parameters(), lr=0.01)
for _ in range(100):
    at = rng.choice(trained_on, 256)
    batch = batch_of(at)
    batch.label = labels[batch.n_id]  # the leak
    optimiser.zero_grad()
    log_loss(careless(batch).flatten(), labels[at].float()).backward()
    optimiser.step()

# %% [markdown]
# We test it twice: as its author would, and as production would, where a new payment has no label.

# %%
careless.eval().requires_grad_(False)
batch = batch_of(tested)
leak = {"no mask, own label in the test": batch.clone().update({"label": labels[batch.n_id]})}
leak["no mask, in production"] = batch
leak = {name: pr_auc(careless(each).flatten()) for name, each in leak.items()}
leak["masked"] = pr_auc(gtan.network_alone)
canvas, axes = plots.figure("Without the mask, GTAN is perfect until it is used", height=2.2)
plots.bars(axes, leak, "average precision in 2019", color=[plots.MUTED] * 2 + [plots.CARD])
plots.show(canvas, "Three bars. Unmasked is perfect in its test, and far from it in production.")

# %% [markdown]
# The network learnt to copy. The **flip test** finds such a leak before production does: flip a
# payment's own label, build its inputs again, and its score must not move.
# `fraudlab.check_no_look_ahead` runs it on a trained model.

# %%
flipped, moved = labels.clone(), {}
flipped[one.n_id[0]] = 0
for name, known in {"fraud": labels, "legitimate": flipped}.items():
    one.label = known[one.n_id]
    unmasked = careless(one).sigmoid().item()
    one.label = masked_labels(known, one.n_id[None], one.n_id[:1])[0]
    moved[name] = unmasked, gtan.network.module(one).sigmoid().item()
    print("Labelled {:<10} it scores {:.3f} unmasked and {:.3f} masked".format(name, *moved[name]))

# %% tags=["claims"]
copied, in_production, masked = leak.values()
assert copied > 0.99 and in_production < masked
assert moved["fraud"][0] - moved["legitimate"][0] > 0.5
assert moved["fraud"][1] == moved["legitimate"][1]

# %% [markdown]
# ## Which parts matter?
#
# An ablation takes one part out and trains again. A query of zeros removes attention, since every
# neighbour then weighs the same. Calling every label unknown removes the label embedding.


# %%
class WithoutAttention(GTAN):
    def __init__(self, example):
        super().__init__(example)
        for layer in self.layers:
            for weight in layer.lin_query.parameters():
                weight.requires_grad_(False).zero_()


class WithoutEmbedding(GTAN):
    def forward(self, batch):
        unknown = torch.full_like(batch.label, UNKNOWN)
        return super().forward(batch.clone().update({"label": unknown}))


# %% [markdown]
# But labels have a second way in: the history features count each card's and merchant's known
# frauds. With a label delay of a century, no input holds a label, though training still has its
# targets. Using those label-free features on a graph with instant labels leaves the label embedding
# as the only way in, which is GTAN's own idea.

# %%
blind = Ladder.of(Table(table.rows, replace(table.mapping, label_delay="36500d")), split, settings)
embedding_only = replace(blind, span=replace(blind.span, table=table))
scored = {
    "XGBoost": ladder.fit("history").test,
    "GTAN": gtan.network_alone,
    "GTAN, no attention": ladder.fit(WithoutAttention).network_alone,
    "GTAN, labels in features only": ladder.fit(WithoutEmbedding).network_alone,
    "GTAN, labels in embedding only": embedding_only.fit(GTAN).network_alone,
    "GTAN, no labels as inputs": blind.fit(GTAN).network_alone,
    "XGBoost, no labels as inputs": blind.fit("history").test,
}

# %%
level, gain = ladder.compare(scored), ladder.compare(scored, against="GTAN")
title = "Labels are valuable inputs, whichever way they come in"
canvas, (left, right) = plots.figure(title, 2, height=3.8, sharey=True)
plots.intervals(left, level, "average precision in 2019")
plots.intervals(right, gain, "gain over GTAN", gains=True)
plots.show(canvas, "Seven models with intervals. Each does worst with no labels as inputs.")

# %% tags=["claims"]
value = {name: each.value for name, each in level.items()}
for name in ("GTAN", "GTAN, labels in features only", "GTAN, labels in embedding only"):
    assert value[name] > value["GTAN, no labels as inputs"] + 0.05
assert value["XGBoost"] > value["XGBoost, no labels as inputs"] + 0.05
assert abs(gain["GTAN, no attention"].value) < 0.04
assert abs(gain["GTAN, labels in features only"].value) < 0.04

# %% [markdown]
# Without labels as inputs, both models lose a great deal, and the embedding alone wins much of that
# back for GTAN. But once the features count known fraud, the embedding has little to add. Nor has
# attention, perhaps because four recent neighbours leave little to choose between.
#
# In our runs XGBoost is a little ahead of GTAN. These networks are small and briefly trained, and
# the intervals leave out the luck of training, so do not trust the sign of a small difference.
#
# ## Fewer labels
#
# Now we keep a random tenth of the labels, both to train on and to read. The test set is still
# judged against all of them.

# %%
kept = pl.Series(rng.random(len(table)) < 0.1)
scarce = table.with_rows(table.rows.with_columns(pl.when(kept).then("label")))
own = split_by_time(scarce, *periods, 25_000, seed)
at = pl.concat([own.at[: own.test.start], split.at[split.test]])
weights = np.append(own.weights[: own.test.start], split.weights[split.test])
few = Ladder.of(scarce, replace(own, at=at, weights=weights), settings)
tenth = {"GTAN": pr_auc(few.fit(GTAN).network_alone), "XGBoost": pr_auc(few.fit("history").test)}
for name, found in tenth.items():
    print(f"{name:<8} {level[name].value:.3f} with all the labels, {found:.3f} with a tenth")

# %% tags=["claims"]
assert all(found < level[name].value - 0.1 for name, found in tenth.items())

# %% [markdown]
# Both fall: being semi-supervised does not replace the missing labels. And labels missing at random
# are the easy case. A real team investigates what its last model flagged, so its labels say little
# about what that model missed.
#
# ## Replicating the published result
#
# The paper evaluates on FFSD, which is private.
# [The authors' repository](https://github.com/AI4Risk/antifraud) has a public stand-in, **S-FFSD**,
# of simulated payments, most of them unlabelled. The repository's code splits the labelled ones at
# random, and the S-FFSD row of its README gives the published figures below. So what follows is
# about that row, and not about the paper's results.
#
# **A random split trains on the future**, so we use it only to replicate: 70% of the labelled
# payments to train, 10% to validate and 20% to test. The figures are ROC AUC, average precision and
# **macro F1**: the mean of the F1 for fraud and the F1 for legitimate payments. We add a baseline
# that cannot be detecting fraud: XGBoost given only `Time`, which in this file is the row's number.

# %%
if path := public.find("sffsd"):
    payments = sffsd.read_sffsd(path)
    schedule = replace(plan_schedule(payments), windows=sffsd.WINDOWS)
    longer = replace(training, most_steps=300, check_every=100, batch_size=512)
    dealt = split_at_random(payments.rows, 0.7, 0.1, seed)
    shuffled = Ladder.of(payments, dealt, replace(settings, schedule=schedule, training=longer))
    chances = {
        "GTAN, ours": expit(shuffled.fit(GTAN).network_alone),
        "XGBoost": shuffled.fit("history").test,
        "XGBoost on Time alone": shuffled.fit(payments.rows.select("time")[dealt.at]).test,
    }
else:
    print("For this section, run: fraudlab data get sffsd")

# %%
if path:
    truth, figures = dealt.labels[dealt.test], {"GTAN, published": [*sffsd.PUBLISHED.values()]}
    for name, chance in chances.items():
        macro_f1 = f1_score(truth, chance > 0.5, average="macro")
        figures[name] = [roc_auc_score(truth, chance), macro_f1, average_precision(truth, chance)]
    print(" " * 22 + "".join(f"{metric:>19}" for metric in sffsd.PUBLISHED))
    for name, row in figures.items():
        print(f"{name:<22}" + "".join(f"{each:>19.3f}" for each in row))

# %% [markdown]
# Our GTAN, which has our history features, clears the published figures, and so does XGBoost. But
# the row number alone comes close to them. A plot shows how.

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
    over = {name: np.subtract(row, figures["GTAN, published"]) for name, row in figures.items()}
    assert (over["GTAN, ours"] > 0.03).all() and (over["XGBoost"] > 0.03).all()
    assert (abs(over["XGBoost on Time alone"]) < 0.05).all()
    assert rate["label"].max() > 0.95 and rate["label"].median() < 0.2

# %% [markdown]
# That period is one attack. A random split puts most of it in the training set and the rest in the
# test set, so any model that can tell *when* a payment happened gets those test rows free. No model
# in production has been trained on the second half of an attack that is still under way.
#
# ## The answer
#
# Yes: a model that reads earlier payments' labels does far better than the same model without them,
# provided that each payment's own label is masked. But the gain belongs to the labels and not to
# GTAN. XGBoost gets it too, from counts of a card's and a merchant's known frauds, and both models
# fall as labels grow scarce.
#
# We have also assumed that a verdict arrives before the next payment.
# [Lesson 10b](10b_label_delay.ipynb) finds out what is left when it takes a week.
#
# ## When not to use this
#
# - **You cannot say when each label became known.** A test will credit the model with verdicts that
#   came months later.
# - **The evidence is further back than a few payments.** At a busy merchant, two neighbours cover a
#   moment. Longer memory has to come from the history features.
# - **Your features already count known fraud.** Ablate the label embedding before you pay to serve
#   it.

# %% [markdown] tags=["quiz"]
# Q: You flip one payment's label from fraud to legitimate and score again, without retraining.
#   Which change shows a leak?
# + That payment's own score falls
#   Why: A payment's label is not known when it is scored, so it must not affect that score.
# - The score of the card's next payment falls
#   Why: Later payments are meant to read a label once it has arrived.
# - The score of the merchant's next payment falls
#   Why: The merchant's later payments may read it too, once it has arrived.
#
# Q: A network that reads neighbours' labels beats XGBoost, which is given no labels as inputs. What
#   does that show?
# - Attention finds patterns that XGBoost cannot
#   Why: The two differ in their inputs as well, so their designs have not been compared.
# - The graph's shape carries the signal
#   Why: The labels came along the edges, but XGBoost could have had them as counts.
# + Too little: the labels alone could be the gain
#   Why: Give XGBoost the same labels before crediting attention or the graph.
#
# Q: On a random split of a new data set, XGBoost given only the row number scores nearly as well as
#   your network. What is the best next step?
# - Drop the row number from the file, and keep the split
#   Why: Neighbours' labels and history features also tell a model when it is.
# + Split by time, and measure both again
#   Why: Fraud is bunched in time, and a random split trains on both sides of each test row.
# - Add the row number to the network's inputs
#   Why: That would feed the leak, and nothing of it would carry over to next month.

# %% [markdown]
# ## Further reading
#
# - Xiang et al., *Semi-supervised Credit Card Fraud Detection via Attribute-driven Graph
#   Representation*, AAAI 2023: GTAN.
# - [The authors' repository](https://github.com/AI4Risk/antifraud): S-FFSD, its random split and
#   the published figures.
# - Shi et al., *Masked Label Prediction: Unified Message Passing Model for Semi-Supervised
#   Classification*, IJCAI 2021: `TransformerConv`, and masked labels as inputs.
# - [The manual](../docs/networks.md): how to try GTAN on your own table.

# %% [markdown] tags=["teaching"]
# ### Plan
# - A node per payment (12 minutes): Each payment hears from the latest earlier payments that share
#   its card or merchant. No edge points back in time, so one graph serves every moment.
# - Attention, then a gate (17 minutes): A neighbour's label is an input, beside its attributes.
#   Attention gathers a message from the neighbours, and a gate decides how far to trust it.
# - The mask (12 minutes): A network that can see a payment's own label learns to copy it. Flip that
#   label: the payment's score must not move.
# - Which parts matter? (7 minutes): Labels are valuable inputs, as an embedding or as counts in the
#   history features. With the counts in, neither the embedding nor attention changes much.
# - Fewer labels (4 minutes): Scarce labels hurt both GTAN and XGBoost. Being semi-supervised does
#   not replace the missing labels.
# - Replicating the published result (7 minutes): On the random split of the authors' repository,
#   the row number alone comes close. That split rewards knowing when an attack happened.
# - The answer (6 minutes): Reading earlier payments' labels helps, and XGBoost can read them too.
#   So far they have arrived at once, as they never do.
# ### Misconceptions
# - *"Using labels as inputs is always a leak."* Other payments' labels are fair once they have
#   arrived. The payment's own never is, as the flip test shows.
# - *"Removing the label embedding changes little, so labels do not matter."* They also come in
#   through the history features. The ablation figure shows the cost of closing both ways.
# - *"The GTAN paper trains on the future."* We cannot say: its data is private. The random split
#   and the figures here are those of S-FFSD in the authors' repository.
# ### Discussion
# - The team labels only the payments that its current model flags. How does that differ from our
#   random tenth? *Listen for:* labelled payments are mostly suspicious ones, merely having a label
#   becomes a signal, and fraud that the old model missed is never learnt; reviewing a small random
#   sample helps.
# - What is the cheapest silly baseline for a data set that you know? *Listen for:* one column that
#   should mean nothing, such as a row number, an id or a date, and what a good score from it would
#   say about the split.
# ### What to cut
# - Run the `GTAN` class in *Attention, then a gate* without discussing it: 5 minutes.
# - Skip *Fewer labels*, and state its finding: 4 minutes.
# - Skip *Replicating the published result*, unless lesson 10b follows: 7 minutes.
