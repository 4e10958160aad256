# %% [markdown]
# # 08 · Classifying entity graphs
#
# > *"Now that each customer is a little graph, I can often spot a fraudster by its shape. I found
# > an article in which a network does the same, with 70-85% accuracy. Is that good? Should we use
# > it?"*
#
# So far our networks have described one node or edge of a large graph. In **graph classification**
# there are many small graphs, and each gets one label. We rebuild the article's classifier, which
# is Stefan Berkner's, and then debug it, which is the more useful skill.
#
# After this lesson you will be able to:
#
# - work out the best accuracy that any model could reach on simulated data, before training one;
# - build a graph classifier in DGL whose messages depend on the edges' features;
# - test suspected faults in a network, separately and together;
# - judge the classifier on resolved customers, against simpler rivals.
#
# **Before you start:** [lesson 04](04_rgcn.ipynb) for message passing, and
# [lesson 07](07_entity_resolution.ipynb) for entities and their graphs.
# **Time:** 65 minutes, with about a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"
original_epochs = 50

# %%
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import polars as pl
import torch

from fraudlab import plots
from fraudlab.course import check
from fraudlab_support.optional_dgl import dgl_or_skip
from fraudlab.datasets import load_bank
from fraudlab.datasets.bank.records import customer_records
from fraudlab.datasets.entity_layouts import points_below_best, simulate_entities
from fraudlab.datasets.entity_lines import read_entities, write_entities
from fraudlab.evaluation import compare
from fraudlab.entities.identity import normalise, without_placeholders
from fraudlab.hardware import describe_hardware
from fraudlab.models.entity_network import (
    ORIGINAL,
    REPAIRED,
    score_entities,
    train_as_published,
    train_classifier,
)
from fraudlab.models.xgboost import fit_xgboost, predict
from fraudlab.pipeline.resolution import entity_graphs, resolve
from fraudlab_support.entity_plots import draw_entity
from fraudlab.progress import track

dgl = dgl_or_skip()
print(describe_hardware(device), "DGL always runs on the CPU.")

# %% [markdown]
# ## Stars and tangles
#
# We start with data made to the article's description, because there we can know the right answer.
# Half the entities are honest: every later record matches the first, which makes a **star**. Half
# are evasive: each record matches a random earlier one, which makes a **tangle**. A record has a
# `totalValue` and a number of `items`, and an edge has two match rules, `R1` and `R2`. Here all
# four are pure noise, so only the shape says anything. The label is `fraud`, 1 for an evasive
# entity, and 5% of the labels are then flipped at random. The article gives no sizes; our entities
# have 1 to 15 records.
#
# The format is **JSON Lines**, with one entity on each line. An edge runs from record `a` to an
# earlier record `b`. We write the entities to such a file and read them back, as you would read
# your own. The line printed is a tangle of three records.

# %%
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "entities.jsonl"
    write_entities(simulate_entities(3_000, seed), path)
    entities = read_entities(path)
    lines = path.read_text().splitlines()
training, test, fresh = map(entities.take, np.split(np.arange(3_000), [800, 1_000]))

tangled = np.isin(np.arange(3_000), entities.edges.filter(pl.col("b") > 0)["entity"])
print(lines[np.argmax(tangled & (entities.fraud == 1) & (entities.sizes == 3))])

# %%
canvas, grid = plots.figure("Stars above, tangles below: the smallest look alike", 4, rows=2)
for label, panels in enumerate(grid):
    typical = (entities.fraud == label) & ((tangled == label) | (entities.sizes == 2))
    for axes, size in zip(panels, (2, 3, 6, 11), strict=True):
        draw_entity(axes, entities.take([np.argmax(typical & (entities.sizes == size))]))
plots.show(canvas, "Honest stars above evasive tangles, of 2, 3, 6 and 11 records.")

# %% [markdown]
# As in the article, we train on 80% of 1,000 entities and test on the rest. Two hundred are too few
# to tell close models apart, so we have also made 2,000 `fresh` ones.
#
# ## What is the best possible?
#
# An accuracy means little until you know the **ceiling**, the best that any model could do on the
# same data. Try a rule first. A node's **in-degree** is the number of edges that end at it, and in
# a star one record receives them all.
#
# ### Exercise: a degree rule (6 minutes)
# Edge `i` belongs to entity `entity[i]` and ends at that entity's record `b[i]`. Both are NumPy
# arrays, and each entity numbers its own records from 0. Return an array with, for each of `count`
# entities, its number of **stray** edges: those that do not end at its busiest record, the one with
# the highest in-degree. An entity with no edges has none.


# %% tags=["exercise"]
def stray_edges(entity, b, count):
    # HINT: Fill a [count, b.max() + 1] table of in-degrees with `np.add.at`. Compare sum and max.
    # BEGIN SOLUTION
    in_degree = np.zeros((count, b.max() + 1), int)
    np.add.at(in_degree, (entity, b), 1)
    return in_degree.sum(1) - in_degree.max(1)
    # END SOLUTION


stray_edges = check(stray_edges)

# %% [markdown]
# The rule calls an entity fraud if it has a stray edge. Can anything beat that? An entity with a
# stray edge is certainly evasive. A star may be an evader who happened to pick record 0 every time,
# which for $n$ records has probability $1/(n-1)!$, whereas an honest entity is always a star. So a
# star is never more likely evasive than honest, and with one or two records it is a coin toss.
# Since the features are noise, the rule is the best classifier there is. Its errors are the lucky
# evaders and the flipped labels.
#
# ### Stretch: the ceiling (10 minutes)
# Sizes from 1 to `most_records` are equally likely, half the entities are evasive, and a share
# `flipped` of the labels is flipped. Return the rule's expected accuracy.


# %% tags=["exercise"]
def accuracy_ceiling(most_records, flipped):
    # HINT: Find the share of all entities that are evasive stars. A flip makes those calls right.
    # BEGIN SOLUTION
    star_by_luck = 1 / np.cumprod(np.arange(most_records).clip(1), dtype=float)
    mistaken = 0.5 * star_by_luck.mean()
    return (1 - mistaken) * (1 - flipped) + mistaken * flipped
    # END SOLUTION


accuracy_ceiling = check(accuracy_ceiling)

# %% [markdown]
# We shall judge a model by its **gap**: the percentage points of accuracy that it loses to the best
# possible calls on the fresh entities. The rule's measured accuracy can miss the ceiling either
# way, by the luck of which labels were flipped. `points_below_best` takes that luck out, by marking
# each call against the exact probability that the label is fraud.


# %%
def strays_of(some):
    return stray_edges(some.edges["entity"].to_numpy(), some.edges["b"].to_numpy(), len(some))


by_rule = strays_of(fresh) > 0
print(f"Best possible: {accuracy_ceiling(15, 0.05):.1%}")
print(
    f"The rule: {np.mean(by_rule == fresh.fraud):.1%}, gap {points_below_best(fresh, by_rule):.1f}"
)

# %% tags=["claims"]
from fraudlab.datasets.entity_layouts import best_accuracy

assert np.isclose(accuracy_ceiling(15, 0.05), best_accuracy())
assert points_below_best(fresh, by_rule) < 1e-9
assert abs(np.mean(by_rule == fresh.fraud) - best_accuracy()) < 0.025

# %% [markdown]
# ## The published network
#
# It has three steps. The first layer, **NNConv**, lets edge features shape the messages: a small
# **edge network** turns each edge's rules into a matrix, which multiplies the sender's features.
# The second, **SAGEConv** with pooling, is like lesson 04's layer, but takes the maximum of the
# neighbours' messages in place of their mean. It gives each node two numbers, one for each class. A
# **readout** then averages over an entity's nodes, so that graphs of any size give two logits:
# scores that a softmax turns into the two classes' probabilities.

# %%
steps = {
    "records": "2 features\nper node",
    "NNConv": "64 per node:\nthe mean of\nits messages",
    "SAGEConv": "2 per node:\nitself and the max\nof its neighbours",
    "readout": "2 per entity:\nthe mean of\nits nodes",
}
canvas, axes = plots.figure(
    "Two layers describe each record, and a readout averages them", height=2.2
)
box = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": plots.CARD}
for x, (name, gives) in enumerate(steps.items()):
    axes.text(x, 0, name, bbox=box, ha="center", va="center", weight="bold")
    axes.text(x, -0.4, gives, ha="center", va="top", size=9)
    if x:
        axes.annotate("", (x - 0.27, 0), (x - 0.73, 0), arrowprops={"arrowstyle": "->"})
note = "edge network: R1 and R2 give a 2 x 64 matrix per edge"
axes.annotate(note, (1, 0.25), (1, 0.8), ha="center", size=9, arrowprops={"arrowstyle": "->"})
axes.set(xlim=(-0.5, 3.5), ylim=(-1.2, 1.1))
axes.set_axis_off()
plots.show(canvas, "Records flow through NNConv, SAGEConv and a readout. Edges feed into NNConv.")

# %% [markdown]
# ### Exercise: a matrix for every edge (5 minutes)
# `x` is [nodes, inputs] and `matrices` is [edges, inputs, width]. Edge `i` is sent by node
# `source[i]`. Return the messages, [edges, width]: each sender's features times the edge's matrix.


# %% tags=["exercise"]
def edge_conditioned_messages(x, source, matrices):
    # HINT: Index `x` by `source`, then use `torch.einsum("ei,eiw->ew", ...)`.
    # BEGIN SOLUTION
    return torch.einsum("ei,eiw->ew", x[source], matrices)
    # END SOLUTION


edge_conditioned_messages = check(edge_conditioned_messages)

# %% [markdown]
# ### Exercise: the mean of each group (4 minutes)
# Row `i` of `vectors` belongs to group `group[i]`. Return the mean of each of `count` groups, none
# of which is empty. This is lesson 04's `mean_message` with the messages already made. With
# messages grouped by receiver it finishes NNConv, and with nodes grouped by entity it is the
# readout.


# %% tags=["exercise"]
def mean_of_each_group(vectors, group, count):
    # HINT: `index_add_` the rows into zeros, and divide by `torch.bincount`.
    # BEGIN SOLUTION
    total = torch.zeros(count, vectors.shape[1]).index_add_(0, group, vectors)
    return total / torch.bincount(group, minlength=count)[:, None]
    # END SOLUTION


mean_of_each_group = check(mean_of_each_group)

# %% [markdown]
# Many small graphs go through a network as one **batch**: a single graph with no edges between its
# parts. Every node gets a **loop**, an edge to itself, so that it hears its own features. `as_dgl`
# builds the batch. `Repairs` holds four switches that we shall try later. The published design,
# `ORIGINAL`, has them all off, so for now skip the two `if` blocks.

# %% tags=["from-package"]
from fraudlab.models.entity_network import Repairs, as_dgl

# %% [markdown]
# The network is the three steps of the drawing. Again, read it with every switch off.

# %% tags=["from-package"]
from fraudlab.models.entity_network import EntityNetwork

# %% [markdown]
# Your two functions, one after the other, should give what DGL's NNConv gives.

# %%
# Needs DGL
torch.manual_seed(seed)
untrained, graph = EntityNetwork(ORIGINAL), as_dgl(test, ORIGINAL)
(source, target), x, rules = graph.edges(), graph.ndata["x"], graph.edata["x"]
messages = edge_conditioned_messages(x, source, untrained.first.edge_func(rules).view(-1, 2, 64))
by_hand = mean_of_each_group(messages, target, len(x))
difference = (by_hand - untrained.first(graph, x, rules)).abs().max()
print(f"{graph.batch_size} entities, {len(x):,} nodes. Ours differs from DGL by {difference:.4f}")

# %% tags=["claims"]
assert difference < 1e-3

# %% [markdown]
# The published recipe is Adam at a learning rate of 0.01, on five entities a step, for 50 epochs.
# That is slow, so we run it once. `python -m benchmarks entities` runs five seeds, and
# [the manual](../docs/performance.md) has the result.


# %%
# Needs DGL
def gap_of(network):
    return points_below_best(fresh, score_entities(network, fresh) > 0.5)


network = train_as_published(training, original_epochs, seed)
accuracy, published_gap = (
    np.mean((score_entities(network, test) > 0.5) == test.fraud),
    gap_of(network),
)
print("Published: test accuracy of 70-85%, and about 55% in some runs")
print(f"This run:  test accuracy of {accuracy:.1%}, and a gap of {published_gap:.1f} points")

# %% tags=["claims"]
assert published_gap > 3

# %% [markdown]
# Our data is not the article's, so expect a family resemblance and no more. As in the article, runs
# differ a good deal: try another `seed`. A short one, such as `original_epochs = 8`, can be as bad
# as the article's worst. A good run would look respectable in a report, and still loses to a
# one-line rule. Why?
#
# ## Four suspects
#
# Each has a repair, whose switch is named in brackets.
#
# **1. The edge network is never trained** (`trained_edges`). It is handed to NNConv inside a
# `lambda`. PyTorch finds parameters by looking for modules among a module's attributes, and a
# function hides them. The optimiser never hears of them, and nothing complains.

# %%
# Needs DGL
counts = {}
for name, repairs in {"lambda": ORIGINAL, "module": replace(ORIGINAL, trained_edges=True)}.items():
    counts[name] = {key: p.numel() for key, p in EntityNetwork(repairs).first.named_parameters()}
    print(f"As a {name}: {counts[name]}")

# %% [markdown]
# **2. Edges run one way** (`both_ways`). Messages flow only towards older records. The mark of a
# tangle is a record that both receives an edge and sends one, and no record can tell that it has
# sent one.
#
# The usual cure is to add each edge's reverse, but look again at the two entities of three records
# in the first figure. Without their arrows they are the same shape. So the repair also tells each
# edge whether it is a loop, a given edge or a reverse. Without that, even a perfect model could ask
# only whether *some* record touches every edge. Here is the gap that it would have.

# %%
both_ends = fresh.edges.unpivot(["a", "b"], index="entity")  # two rows per edge, one for each end
strays = stray_edges(both_ends["entity"].to_numpy(), both_ends["value"].to_numpy(), len(fresh))
undirected_gap = points_below_best(fresh, strays > fresh.sizes - 1)  # each edge has a second end
print(f"Gap of the best rule that ignores direction: {undirected_gap:.1f} points")

# %% [markdown]
# **3. Noise swamps the shape** (`quiet_features`). Every message is multiplied by a random
# `totalValue` of up to 100, so whatever it says about the edge arrives at a random volume. The
# repair shrinks the features and puts a constant 1 beside them, which carries the shape
# undisturbed. We do not drop them: on real data they may matter.
#
# **4. A mean hides degree** (`sums`). The mean of ten equal messages is the same as that of one.
# The repair makes NNConv sum its messages. Here is the centre of a star, when every message is 1.

# %%
for leaves in (1, 3, 10):
    heard, centre = torch.ones(leaves, 1), torch.zeros(leaves, dtype=torch.long)
    mean = mean_of_each_group(heard, centre, 1).item()
    print(f"In-degree {leaves:>2}: mean {mean:.0f}, sum {heard.sum():.0f}")

# %% tags=["claims"]
assert list(counts["lambda"]) == ["bias"] and "edge_func.weight" in counts["module"]
assert 1.2 < undirected_gap < 3.2

# %% [markdown]
# ## The trial
#
# All four are real defects, but that does not show that they cost anything. An **ablation** changes
# one thing and measures again. We go both ways: add each repair alone to the original, and take
# each alone out of the repaired design.
#
# Ten designs with three seeds each need a quicker recipe. Five tiny graphs are so little work that
# a step is nearly all overhead. `train_classifier` takes a hundred at a time, builds its batches
# once, and lets the learning rate fall to zero over 25 epochs. The recipe is a change too, so the
# original gets a row with it as well, and that is the fair one to compare with.

# %%
# Needs DGL
designs = {"original, quick recipe": ORIGINAL}
designs |= {f"only {name}": replace(ORIGINAL, **{name: True}) for name in asdict(REPAIRED)}
designs |= {f"all but {name}": Repairs(**{name: False}) for name in asdict(REPAIRED)}
designs["all four repairs"] = REPAIRED
gaps, seeds = {"original, as published": [published_gap]}, range(3 * seed, 3 * seed + 3)
for name, repairs in track(designs.items(), "Designs"):
    gaps[name] = [gap_of(train_classifier(training, repairs, seed=each)) for each in seeds]

# %%
# Needs DGL
title = "No repair is enough alone: it takes two-way edges and quiet features"
canvas, axes = plots.figure(title, height=4)
mean_gap = {name: np.mean(runs) for name, runs in gaps.items()}
for place, runs in enumerate(gaps.values()):
    axes.plot(runs, [place] * len(runs), "o", color=plots.CARD, alpha=0.6)
axes.set_yticks(range(len(gaps)), [f"{name}: {gap:4.1f}" for name, gap in mean_gap.items()])
axes.axvline(0, color=plots.LEGITIMATE)
axes.set(ylim=(len(gaps) - 0.5, -0.5), xlabel="gap in points (a dot per seed; the rule is at 0)")
axes.grid(axis="y")
plots.show(canvas, "Gaps of eleven designs: near zero only with two-way edges and quiet features.")

# %% tags=["claims"]
assert mean_gap["all four repairs"] < 1 and max(gaps["all four repairs"]) < 1.5
assert all(gap > 2 for name, gap in mean_gap.items() if name.startswith(("only", "original")))
assert min(mean_gap["all but both_ways"], mean_gap["all but quiet_features"]) > 2
assert mean_gap["all but sums"] < 1 and mean_gap["all but trained_edges"] < 2

# %% [markdown]
# Each label ends with its mean gap. The repaired network is within a point of the best possible.
# Notice how we could have been misled. Trying the repairs one at a time, we would have found that
# none cures it. Taking them out one at a time shows that two are essential: the network must be
# told the direction of its edges, *and* be able to hear it over the noise.
#
# The other two suspects are nearly innocent here. The `lambda` is a true bug, but a random edge
# network still gives different kinds of edge different matrices, and the next layer makes do. And
# once edges carry their direction, a mean is enough: the task is to find a record that both sends
# and receives, which needs no counting. Where the label depends on *how many*, expect a sum to
# matter.
#
# ## The bank's own entities
#
# Stars and tangles were built so that shape is everything. Now we resolve the bank's pay-later
# records as in lesson 07, as they stand on the last day of 2019. Shape can say something only about
# entities with three records or more. We train on customers who first ordered before 2019, whose
# loans have had a year to go bad, and test on those who came in 2019. For the rivals we also make
# `profile`, a table with one row per entity.

# %%
customers = customer_records(load_bank(data, rows, seed))
records, resolution = customers.records, resolve(customers.records, seed=seed)
resolved = entity_graphs(records, resolution, fraud=customers.truth["evasive"])

details = without_placeholders(normalise(records))
profile = (
    details.hstack(records["time", "totalValue", "items"])
    .group_by(entity=pl.Series(resolution.entity))
    .agg(
        pl.col(details.columns).drop_nulls().n_unique(),
        pl.col("totalValue", "items").mean(),
        orders=pl.len(),
        days=(pl.col("time").max() - pl.col("time").min()).dt.total_days(),
        began=pl.col("time").min().dt.year(),
    )
    .sort("entity")
)
large, is_new = resolved.sizes >= 3, profile["began"].to_numpy() == 2019
old, new = np.flatnonzero(large & ~is_new), np.flatnonzero(large & is_new)
for name, part in {"training": old, "test": new, "too small": np.flatnonzero(~large)}.items():
    print(f"{name:<10}{len(part):>6,} entities, {resolved.fraud[part].sum():>4.0f} fraudulent")

# %% [markdown]
# Fraud is now the minority, so we go back to average precision. The original and the repaired
# network meet three rivals. The degree rule ranks by stray edges. One set of trees gets the
# networks' own inputs, summed up in a few columns. The other is graph-free: it sees no edges, only
# the customer's pace and how many different values each detail has taken. A network's result here
# swings with its seed, so each one's score is the mean of three fits.

# %%
# Needs DGL
matched = resolved.edges.group_by("entity").agg(pl.col("R1", "R2").mean())
summary = profile.join(matched, "entity", "left", maintain_order="left")
tables = {
    "trees on the graph's summary": summary.select(
        "orders", "totalValue", "items", "R1", "R2", strays=strays_of(resolved)
    ),
    "graph-free trees": profile.drop("entity", "began"),
}
scores = {"degree rule": strays_of(resolved)[new]}
for name, repairs in {"original network": ORIGINAL, "repaired network": REPAIRED}.items():
    fits = [train_classifier(resolved.take(old), repairs, seed=each) for each in seeds]
    scores[name] = np.mean([score_entities(fit, resolved.take(new)) for fit in fits], axis=0)
for name, table in tables.items():
    trees = fit_xgboost((table[old], resolved.fraud[old], None), seed=seed, device=device)
    scores[name] = predict(trees, table[new])

level = compare(resolved.fraud[new], scores, new)
gain = compare(resolved.fraud[new], scores, new, against="repaired network")
title = "The repaired network beats the rule, and loses to trees that see no edges"
canvas, (left, right) = plots.figure(title, 2, 3, sharey=True)
plots.intervals(left, level, "average precision")
plots.intervals(right, gain, "gain over the repaired network", gains=True)
plots.show(canvas, "Average precision of five models, with intervals. Graph-free trees lead.")

# %% tags=["claims"]
assert gain["degree rule"].high < 0 and gain["graph-free trees"].low > 0.03
assert abs(gain["trees on the graph's summary"].value) < 0.1
assert level["degree rule"].value < 0.7
assert resolved.fraud[~large].sum() < 0.2 * resolved.fraud.sum()

# %% [markdown]
# Real resolution gives no perfect stars: honest people move house and mistype, so the rule that was
# unbeatable a moment ago is now weak. The repaired network, which also reads the match rules, does
# much better: within a tenth of trees on a summary of the same inputs. The graph-free trees beat
# them all. The tangle was only ever a shadow of the changing details, and those can be counted
# directly. Do not expect such a score in life: our evaders alter their national id at nearly every
# order, which honest people seldom do. And all five models owe their inputs to the resolution that
# put the records together.
#
# ## The answer
#
# 70-85% cannot be judged without the ceiling. On our version of the data the published design falls
# short of a one-line rule by several points or more, because its edges run one way and noise drowns
# its messages. Repaired, it comes within a point of the rule, which nothing can beat. On the bank's
# customers it works, but use the trees: they are better, and can say which details changed.
#
# ## When not to use this
#
# - **You can name the pattern.** Count it and give it to trees. A network earns its place when
#   there are many kinds of edge and you cannot say which arrangement matters.
# - **Most entities are tiny.** One or two records have no shape, and that is every new customer.
# - **The resolver is about to change.** The shapes are made by its rules and threshold, so a new
#   resolver needs a new classifier.
# - **The evidence lies between entities.** Shared devices and transfers need one large graph
#   ([lesson 09](09_attention.ipynb)).

# %% [markdown] tags=["quiz"]
# Q: In a balanced data set, a tenth of the labels are flipped at random and a simple rule gets
#   every other label right. A network scores 89% on a large test set. What follows?
# - A deeper network could win back much of the other 11%
#   Why: Ten of those eleven points are random flips, which no network can predict.
# + It is near the ceiling, and no better than the rule
#   Why: The ceiling is 90%, and the rule reaches it.
# - It has learnt to predict some of the flipped labels
#   Why: The flips are random, so there is nothing in them to learn.
#
# Q: Every message in a graph is the same vector. Which way of combining them lets a node tell two
#   neighbours from twenty?
# - The mean
#   Why: It divides by the degree, which is exactly what removes it.
# - The maximum
#   Why: The maximum of equal messages is the same however many there are.
# + The sum
#   Why: The sum grows with each message, so it counts them.
#
# Q: A network has faults A and B. Repairing A alone helps little, and so does repairing B alone.
#   What should you try next?
# + Repair both, then take each repair out in turn
#   Why: Either fault may block the signal, so that a repair shows its worth only once the other is
#   in place.
# - Drop both repairs, since neither fault matters
#   Why: Trying them one at a time cannot tell two harmless faults from two fatal ones.
# - Keep the one that helped more, and train longer
#   Why: Training longer cannot bring back a signal that the other fault blocks.
#
# Q: A layer is created in `__init__`, but is kept only inside a `lambda`. What happens in training?
# - PyTorch raises an error at the first backward pass
#   Why: The backward pass works, since the layer is part of the computation.
# - The layer is skipped, and its input passes through
#   Why: The `lambda` still calls it.
# - It trains as usual, since gradients flow through it
#   Why: Gradients do reach it, but the optimiser updates only what `parameters()` lists.
# + It keeps its random weights, and nothing complains
#   Why: It is missing from `parameters()`. Listing `named_parameters()` shows the fault.

# %% [markdown]
# ## Further reading
#
# - Stefan Berkner, [Fraud Detection with Entity Resolution and Graph Neural
#   Networks](https://tilores.io/content/Fraud-Detection-with-Entity-Resolution-and-Graph-Neural-Networks):
#   the data, the design and the published accuracy. He offers it as a starting point, as we have
#   used it.
# - [The manual's page on entities](../docs/investigations.md#entity-resolution): the JSON Lines
#   format, and classifying
#   your own file.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Stars and tangles (6 minutes): In graph classification each small graph gets one label. In this
#   simulated set only the shape matters: honest entities are stars, and evasive ones are tangles.
# - What is the best possible? (12 minutes): Find the ceiling before judging a score. Flipped labels
#   and tiny entities hold it well below perfect, and a one-line rule reaches it.
# - The published network (18 minutes): Edge features shape the messages, a second layer combines
#   them, and a readout averages each graph's nodes. Even a run that looks respectable loses to the
#   rule.
# - Four suspects (9 minutes): The edge network is never trained, edges run one way, noisy features
#   swamp the shape, and a mean hides degree. None of these raises an error.
# - The trial (7 minutes): Add each repair alone, and take each out alone. No single repair is
#   enough: the network needs both two-way edges and quiet features.
# - The bank's own entities (7 minutes): On resolved customers the repaired network beats the rule.
#   Trees that count the changing details, and see no edges, beat the network.
# - The answer (6 minutes): An accuracy cannot be judged without its ceiling and a simple rival. If
#   you can name the pattern, count it and give it to trees.
# ### Misconceptions
# - *"A real bug must be what costs the accuracy."* The untrained edge network is a real bug, yet in
#   the chart of gaps, repairing it alone leaves most of the gap.
# - *"Adding reverse edges can only add information."* Unless each edge says which way it runs, a
#   chain of three records looks like a star. The gap of the best rule that ignores direction is the
#   price.
# - *"The graph-free trees won, so entity resolution was wasted."* Their columns are counts over a
#   resolved entity. They do without its edges, but not without the grouping.
# ### Discussion
# - On real data the ceiling cannot be derived. What would you use in its place? *Listen for:*
#   simple rules and trees as a floor, an estimate of how many labels are wrong, and the share of
#   entities too small to judge.
# - An evader learns that the bank counts changes of detail. What do they do next, and which of the
#   five models survives? *Listen for:* fresh details at every order leave only single records, all
#   five depend on resolution, and devices or transfers are needed.
# ### What to cut
# - Give the solution to *the mean of each group*, which revisits lesson 04: 4 minutes.
# - Explain the network from its drawing, and run `as_dgl` and `EntityNetwork` without discussing
#   them: 5 minutes.
# - Run *The bank's own entities* without discussing its code, and show only its figure: 4 minutes.
