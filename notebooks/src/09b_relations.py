# %% [markdown]
# # 09b · Which relations matter?
#
# > *"The device and IP address feeds each cost us money, and the addresses need a privacy review.
# > Do we need both? And would a cleverer network do better?"*
#
# Both questions are answered by changing one thing and training again. The hard part is to tell a
# difference from luck. We take the second question first.
#
# After this lesson you will be able to:
#
# - say how the Heterogeneous Graph Transformer (HGT) differs from a GAT, and compute its score;
# - count what another hop costs, and test whether it pays;
# - measure what a feed is worth, beside a control for the luck of training;
# - compare models on each kind of fraud, at the team's review capacity.
#
# **Before you start:** [lesson 09](09_attention.ipynb), whose graph and split we reuse.
# **Time:** 55 minutes, with just over a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import torch

import fraudlab.pyg  # noqa: F401 (before PyG, which it mends for the newest Pythons)
from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import Table, load_bank
from fraudlab.datasets.bank.activity import simulate_activity
from fraudlab.hardware import describe_hardware
from fraudlab.models.training import TrainingSettings
from fraudlab.pipeline.ladder import Ladder
from fraudlab.pipeline.networks import reader_of
from fraudlab.pipeline.settings import Settings
from fraudlab.pipeline.split import split_by_time

bank = load_bank(data, rows, seed)
table = simulate_activity(bank).table
split = split_by_time(table, -np.inf, "2018-07-01", "2019-01-01", 30_000, seed, tested_rows=15_000)
training = TrainingSettings(
    most_steps=200, check_every=100, fanouts=(4,), batch_size=256, weight_decay=0.05
)
settings = Settings(model="history", training=training, seed=seed, device=device)
ladder = Ladder.of(table, split, settings)
print(describe_hardware(device))
print("Relations:", ", ".join(f"same {kind}" for kind in table.entities))

# %% [markdown]
# ## A transformer for typed graphs
#
# A GAT scores an edge with a small network. HGT uses a dot product, as transformers do. Three
# linear layers give each node a **query** $q$ (what it is looking for), a **key** $k$ (what it
# offers) and a **value** (its message). For an edge from $u$ to $v$, the key is first turned by a
# matrix $W_r$ that belongs to the edge's relation:
#
# $$e_{uv} = \frac{k_u W_r \cdot q_v}{\sqrt{d}}$$
#
# So an earlier payment can matter when it shares the device, and not when it shares only the
# merchant. Dividing by the square root of the width $d$ keeps the scores moderate.

# %%
query, key = np.array([2.0, 0.6]), np.array([0.3, 1.5])
clockwise = np.array([[0, -1.0], [1, 0]])
turns = {"same device": clockwise, "same merchant": -clockwise}
arrows = {"query": query, "key": key}
for name, turn in turns.items():
    arrows[f'key turned by "{name}"\ndot product {key @ turn @ query:+.1f}'] = key @ turn

title = "In HGT, the relation turns the key before it meets the query"
canvas, axes = plots.figure(title, height=2.6)
for (name, tip), color in zip(arrows.items(), ["k", plots.MUTED, *plots.SERIES], strict=False):
    axes.arrow(0, 0, *tip, color=color, width=0.025, length_includes_head=True)
    axes.text(*(1.06 * tip), name, ha="left" if tip[0] > 0 else "right", va="center")
axes.set(xlim=(-5, 5), ylim=(-0.6, 1.7), aspect="equal", frame_on=False, xticks=[], yticks=[])
plots.show(canvas, "Arrows. One relation turns a key towards the query, and another turns it away.")

# %% [markdown]
# ### Exercise: HGT's score (7 minutes)
# `query` and `key` are tensors of shape [edges, width]. Edge `e` is of relation `relation[e]`, and
# `turn[r]` is the square matrix of relation `r`. Return a tensor with each edge's
# `key[e] @ turn[relation[e]] @ query[e]`, divided by the square root of the width. A loop will do.


# %% tags=["exercise"]
def typed_attention_score(query, key, turn, relation):
    # HINT: Loop and `torch.stack`. Or `torch.einsum("ei,eij,ej->e", ...)`, which sums over i and j.
    # BEGIN SOLUTION
    return torch.einsum("ei,eij,ej->e", key, turn[relation], query) / query.shape[1] ** 0.5
    # END SOLUTION


typed_attention_score = check(typed_attention_score)

# %% [markdown]
# PyG's `HGTConv` also turns the values by relation, and takes one softmax over all the edges into a
# node, so that relations compete. Lesson 09's `HeteroConv` took one per relation.
#
# The package's `GAT` can use either layer. Unlike lesson 09's class, it has a layer for each hop,
# and one `GATv2Conv` serves all relations, since each neighbour is told which relation it came by.
# Read the loop at the end, where the two kinds of layer are called.

# %% tags=["from-package"]
from fraudlab.models.gat import GAT

# %% [markdown]
# Each network gets XGBoost's inputs, and the same batches for the same number of steps.

# %%
fitted = {"GAT": ladder.fit("gat"), "HGT": ladder.fit(partial(GAT, layer="hgt"))}
layers = {name: each.network.module.layers[0] for name, each in fitted.items()}
size = {name: sum(each.numel() for each in layer.parameters()) for name, layer in layers.items()}
print("Parameters in one layer:", size)

# %% tags=["claims"]
assert size["HGT"] > 1.5 * size["GAT"]

# %% [markdown]
# ## What does another hop cost?
#
# A network's **receptive field** is the set of nodes that can move its score, and each layer widens
# it by one hop. Two hops reach "this device was used with another card, which paid a bad merchant".
# From a neighbour we follow only the other three relations, since the same one would lead to more
# of the same entity's payments.
#
# ### Stretch: the largest possible neighbourhood (10 minutes)
# In the NumPy array `relations`, `relations[a, b]` is the number of relations into a node of kind
# `a` from kind `b`. The root is of kind 0. At each hop, every node reached by the hop before takes
# up to that hop's fanout of edges from each relation, and each edge brings a new node. Return a
# list with the most edges that each hop can have. For cards and merchants, `relations` is
# `[[0, 1], [1, 0]]`, and `fanouts` of (3, 2) give [3, 6].


# %% tags=["exercise"]
def most_edges_per_hop(relations, fanouts):
    # HINT: Keep a vector of how many nodes of each kind the last hop had, and multiply it on.
    # BEGIN SOLUTION
    nodes, edges = np.eye(len(relations), dtype=int)[0], []
    for fanout in fanouts:
        nodes = nodes @ relations * fanout
        edges.append(int(nodes.sum()))
    return edges
    # END SOLUTION


most_edges_per_hop = check(most_edges_per_hop)

# %% [markdown]
# Here a node's kind is the relation that it came by. We set those limits beside real batches, using
# `replace`, which copies a dataclass with some fields changed.

# %%
into = 1 - np.eye(1 + len(table.entities), dtype=int)
into[:, 0] = 0  # no relation leads to a root
span, some, usual = ladder.span, split.at[split.test][::50], {}
graph = reader_of(fitted["GAT"].network, table, span.first, span.features)
for fanouts in [(4,), (4, 1), (4, 4), (4, 4, 4)]:
    deeper = replace(graph, network=replace(graph.network, fanouts=fanouts))
    batch = deeper.batch(some, span.features[some - span.first].to_numpy())
    usual[fanouts] = [round(edges / len(some)) for edges in batch.num_sampled_edges]
    most = most_edges_per_hop(into, fanouts)
    print(f"{fanouts!s:<10} at most {most!s:<16} on average {usual[fanouts]}")

# %% tags=["claims"]
assert all(
    4 < far / near < 12 for near, far in zip(usual[4, 4, 4], usual[4, 4, 4][1:], strict=False)
)

# %% [markdown]
# Real neighbourhoods are smaller, since a payment in person has no device or address. Each full hop
# still multiplies the edges several times, so we try the cheap second hop, (4, 1).
#
# ## Compare, with a control
#
# One more entry is a control for the **luck of training**: the same GAT with another random
# seed, and nothing else changed. The intervals resample the test set's cards, and know nothing of
# this luck.

# %%
variants = {
    "GAT, two hops": replace(settings, training=replace(training, fanouts=(4, 1))),
    "control: GAT again": replace(settings, seed=seed + 100),
}
for name, changed in variants.items():
    fitted[name] = replace(ladder, span=replace(span, settings=changed)).fit("gat")

# %%
baseline = {"XGBoost": ladder.fit("history").test}
alone = baseline | {name: each.network_alone for name, each in fitted.items()}
blended = baseline | {name: each.test for name, each in fitted.items()}
gains = [ladder.compare(scores, against="XGBoost") for scores in (alone, blended)]
print("XGBoost's average precision:", ladder.compare(baseline)["XGBoost"])

# %%
title = "HGT and a second hop change little, next to the luck of training"
canvas, panels = plots.figure(title, 2, height=3, sharex=True, sharey=True)
for axes, gain, name in zip(panels, gains, ["alone", "blended with XGBoost"], strict=True):
    plots.intervals(axes, {each: gain[each] for each in fitted}, "gain over XGBoost", gains=True)
    axes.set_title(name)
plots.show(canvas, "Gains over XGBoost of four networks, alone and blended. The intervals overlap.")

# %% tags=["claims"]
for gain in gains:
    assert all(abs(gain[name].value - gain["GAT"].value) < 0.04 for name in fitted)

# %% [markdown]
# The line at zero is XGBoost. The first and last rows are the same design, so their distance is one
# example of luck. HGT and the second hop each stay close to the GAT, and one run cannot rank them.
# A neighbour's inputs already include its entities' known fraud, which summarises part of the next
# hop.
#
# A blend can fall below XGBoost, since its weight is chosen on the validation set's few frauds. And
# these networks are trained briefly: any of them might gain from a larger `most_steps`.
#
# ## Remove each feed in turn
#
# An **ablation** takes one ingredient out and trains again. Training again matters: deleting edges
# under a finished network measures its surprise, not what we would have had without the feed.
#
# A feed reaches the network twice, as a relation and as history features. Removing only the edges
# would leave it in, so we remove the entity from the table. That tests XGBoost too.
#
# ### Exercise: train without a feed (9 minutes)
# `feeds` is a list of entities, such as `["ip"]`. Make a `Table(rows, mapping)` that has them
# neither in its rows nor in the dict `mapping.entities`; `replace(mapping, entities=...)` gives a
# changed copy. Build its `Ladder` and return a dict of test scores: XGBoost's under `"XGBoost"`,
# and those of the network `"gat"`, unblended, under `"GAT"`.


# %% tags=["exercise"]
def train_without_feeds(feeds, table, split, settings):
    # HINT: `table.rows.drop(feeds)` gives the rows. Call `Ladder.of` as the first cell does.
    # HINT: What its `fit` returns has `.test` and `.network_alone`.
    # BEGIN SOLUTION
    kept = {kind: column for kind, column in table.mapping.entities.items() if kind not in feeds}
    smaller = Table(table.rows.drop(feeds), replace(table.mapping, entities=kept))
    ladder = Ladder.of(smaller, split, settings)
    return {"XGBoost": ladder.fit("history").test, "GAT": ladder.fit("gat").network_alone}
    # END SOLUTION


train_without_feeds = check(train_without_feeds)

# %% [markdown]
# Devices and addresses often tell the same story, so each can cover for the other. We remove the
# addresses, and then both. XGBoost gets a control too.

# %%
removals = {"no addresses": ["ip"], "neither feed": ["device", "ip"]}
refitted = split.test_scores(ladder.features["history"], seed + 100, device)
runs = {
    "all feeds": baseline | {"GAT": alone["GAT"]},
    "control": {"XGBoost": refitted, "GAT": alone["control: GAT again"]},
}
for name, feeds in removals.items():
    runs[name] = train_without_feeds(feeds, table, split, settings)

# %%
title = "Losing the addresses costs a little; losing both feeds can cost much more"
canvas, panels = plots.figure(title, 2, height=2.7, sharex=True, sharey=True)
change = {}
for axes, model in zip(panels, ["XGBoost", "GAT"], strict=True):
    change[model] = ladder.compare({name: run[model] for name, run in runs.items()}, "all feeds")
    del change[model]["all feeds"]
    plots.intervals(axes, change[model], "change in average precision", gains=True)
    axes.set_title(model)
plots.show(canvas, "For XGBoost and the GAT, the change from a new seed and from each removal.")

# %% tags=["claims"]
assert change["XGBoost"]["no addresses"].value < 0
for each in change.values():
    assert each["no addresses"].value > -0.05
    if seed in (0, 1):
        assert each["neither feed"].value < 2 * each["no addresses"].value
    if seed == 2:
        assert each["neither feed"].low < 0 < each["neither feed"].high

# %% [markdown]
# Read each row against the control, where only the training seed changed. While it has devices,
# neither model loses much without addresses. Losing both feeds costs over twice as much with `seed`
# 0 or 1, and nothing clear with 2. The first cell's `seed` simulates another bank, with other
# thieves: an ablation describes the fraud that it was tested on.
#
# ## By kind of fraud
#
# One number can hide a kind of fraud that only one model, or one feed, catches. So we give each
# model a year's review capacity to spend on its highest scores. Our test set is a sample, so an
# alert on a legitimate row uses up as many reviews as the payments that it stands for: its weight.
#
# ### Exercise: spend the year's alerts (7 minutes)
# `score` and `weight` are NumPy arrays, and no scores tie. Go down the rows from the highest score,
# adding up `weight`. Return a boolean array, in the rows' given order, that is True for each row at
# which the total, its own weight included, is still at most `alerts`.


# %% tags=["exercise"]
def within_alert_budget(score, weight, alerts):
    # HINT: Sort with `np.argsort(-score)` and take a `cumsum`. `order.argsort()` undoes the sort.
    # BEGIN SOLUTION
    order = np.argsort(-score)
    return (weight[order].cumsum() <= alerts)[order.argsort()]
    # END SOLUTION


within_alert_budget = check(within_alert_budget)

# %%
models = baseline | {"GAT": alone["GAT"], "blend": blended["GAT"]}
models |= {f"{name}, neither": scores for name, scores in runs["neither feed"].items()}
weight, alerts = split.weights[split.test], 365 * bank.review_capacity
caught = {name: within_alert_budget(scores, weight, alerts) for name, scores in models.items()}

truth = bank.table_truth[split.at[split.test]].with_columns(pl.col("fraud_type").cast(pl.String))
frauds = truth.with_columns(**caught).filter(split.labels[split.test] == 1)
counts = {"frauds": pl.len(), "episodes": pl.col("episode").n_unique()}
by_kind = frauds.group_by("fraud_type").agg(**counts, **{name: pl.sum(name) for name in models})
by_kind.sort("fraud_type")

# %% tags=["claims"]
first_party = by_kind.filter(fraud_type="first_party")
assert first_party.select(*models).to_numpy().max() < 0.3 * first_party["frauds"].item()
assert (by_kind["blend"].cast(int) - by_kind["XGBoost"]).min() > -6

# %% [markdown]
# Under each model is the number of frauds that it catches; the last two have neither feed. The
# blend gives up little on any kind.
# [The manual](../docs/simulated-data.md#the-bank) describes each kind. **First-party fraud**, in
# which cardholders dispute their own purchases, mostly escapes every model: the cardholder really
# did pay, from their own device, so there is no edge to find.
#
# An **episode** is one misuse of one card. Its payments tend to be caught or missed together, so a
# difference of a few payments may be a single episode.
#
# ## The answer
#
# Once we have devices, addresses add only a little, and the team should weigh that
# against the privacy review. The two feeds together can be worth much more. To test devices alone,
# add `["device"]` to `removals`. Neither HGT nor a second hop gave a gain that one run can tell
# from luck, so keep the cheapest network.
#
# ## When not to use this
#
# - **One run per ablation, with no control.** You will rank the relations by luck.
# - **To drop a feed that thieves are avoiding.** A check that works pushes fraud away, and then
#   looks useless. An ablation measures last year.
# - **HGT on few labels.** Its parameters for each kind of node and relation need labelled examples
#   of each.
# - **More layers by default.** Name a pattern that needs three hops, and try it as a column first.

# %% [markdown] tags=["quiz"]
# Q: Removing devices costs a network nothing, and so does removing addresses. What follows?
# - Both feeds can be cancelled
#   Why: Each was removed with the other in place. Remove both before you cancel both.
# + Each may be covering for the other
#   Why: Two feeds that tell the same story each look useless alone.
# - The network is too shallow to reach either of them
#   Why: A shared device or address is only one hop away.
#
# Q: Without addresses, average precision rises by 0.02, and the interval is just above zero. The
#   unchanged network, trained again, rises by 0.02 too. What do you report?
# - Addresses harm the network, since the interval leaves out zero
#   Why: The interval resamples test cards for two fixed networks. It knows nothing of the luck of
#   training.
# - The two runs confirm each other, so the gain is real
#   Why: The second run changed nothing, so it is a control, and its gain is pure luck.
# + No effect of addresses that can be told from luck
#   Why: The control shows that the luck of training can be as large as the effect.
#
# Q: You blank the device feed under a trained network, without training again, and its score
#   collapses. What have you measured?
# + What happens on the day that the feed fails
#   Why: That network learnt to rely on devices, and has never seen them missing.
# - What the feed is worth over never having had it
#   Why: One trained without devices might have found the same fraud through addresses.
# - How much of the fraud is committed on shared devices
#   Why: The collapse describes this network's habits, not the thieves'.
#
# Q: A network catches 18 of a rare kind's 20 frauds, and XGBoost catches 10. The 20 come from two
#   episodes. How strong is the evidence for the network?
# - Strong, because it nearly doubles the number caught
#   Why: The 20 are not independent: an episode's payments are caught or missed together.
# - Strong, because both were tested on the same payments
#   Why: That makes the test fair, but no larger.
# + Weak, because one episode could be the whole difference
#   Why: This is nearer to two observations than to twenty.

# %% [markdown]
# ## Further reading
#
# - Hu et al., [Heterogeneous Graph Transformer](https://arxiv.org/abs/2003.01332).
# - [The manual](../docs/networks.md): the networks and their settings.
# - [Lesson 09c](09c_public_graphs.ipynb) turns to public graphs.

# %% [markdown] tags=["teaching"]
# ### Plan
# - A transformer for typed graphs (14 minutes): HGT scores an edge by a query, a key and a matrix
#   that belongs to the relation. That gives its layer more parameters than a GAT's.
# - What does another hop cost? (4 minutes): Each hop widens the receptive field and multiplies the
#   number of edges.
# - Compare, with a control (6 minutes): Train the same network twice to see what luck can do. HGT
#   and a second hop both stay close to the GAT.
# - Remove each feed in turn (14 minutes): Take out a feed's edges and features, and train again.
#   Feeds that tell the same story cover for each other, so remove them together too.
# - By kind of fraud (11 minutes): One number can hide a blind spot, so look at each kind of fraud.
#   Count episodes, not payments, as the evidence.
# - The answer (6 minutes): Addresses add a little beside devices, and the two together can be worth
#   much more. Keep the cheapest network until a gain can be told from luck.
# ### Misconceptions
# - *"A larger or deeper network must do better."* It has only the same frauds to learn from. HGT
#   and the second hop stay close to the GAT.
# - *"If the interval leaves out zero, the change caused it."* The intervals leave out the luck of
#   training. The control differs from the GAT although only the seed changed.
# - *"Removing a relation removes the feed."* Its history features remain, which is why the exercise
#   takes the entity out of the table.
# ### Discussion
# - The privacy review asks whether the bank can stop storing addresses. What do you answer? *Listen
#   for:* both models lose a little while they have devices; repeat the test over seeds and years;
#   thieves who hide their devices would change the answer.
# - How would you find out whether a gain of a hundredth is real? *Listen for:* several training
#   seeds for each design, more than one test period, and a choice made on the validation set.
# ### What to cut
# - Show the figure in *A transformer for typed graphs*, and run the exercise and the class without
#   discussing them: 10 minutes.
# - Run *What does another hop cost?* without discussing it: 4 minutes.
# - Show the solution of the alerts exercise: 6 minutes.
