# %% [markdown]
# # 08 · Classifying entity graphs
#
# > *"Now that each customer is a little graph, I can often spot a fraudster by its shape. I found
# > an article in which a GNN does the same, with 70-85% accuracy. Is that good? Should we use it?"*
#
# In **graph classification** there are many small graphs, and each gets one label. We rebuild the
# article's classifier, which is Stefan Berkner's, and then debug it.
#
# After this lesson you will be able to:
#
# - work out the best accuracy that any model could reach on simulated data;
# - batch small graphs, and build a GNN that classifies them;
# - test suspected faults in a network, and compare it fairly with XGBoost.
#
# **Before you start:** [lesson 03b](03b_first_gnn.ipynb) for PyG and training, and
# [lesson 07](07_entity_resolution.ipynb) for entities and their graphs.
# **Time:** 65 minutes, with about a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
import numpy as np
import polars as pl
import torch
from torch import nn
from torch.nn import functional as F

import fraudlab.pyg  # noqa: F401 (before PyG, which it mends for the newest Pythons)
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import NNConv, SAGEConv, global_mean_pool
from torch_geometric.transforms import AddSelfLoops

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets.entity_layouts import points_below_best, simulate_entities
from fraudlab.hardware import describe_hardware
from fraudlab.progress import track
from fraudlab_support.drawing import box
from fraudlab_support.entity_plots import draw_entity

print(describe_hardware(device), "This lesson's networks are small, and stay on the CPU.")

# %% [markdown]
# ## Stars and tangles
#
# We start with data made to the article's description, because there we can know the right answer.
# Half the entities are honest: every later record matches the first, which makes a **star**. Half
# are evasive: each record matches a random earlier one, which makes a **tangle**. An edge runs from
# record `a` to the earlier record `b`.
#
# A record has two features, `totalValue` and `items`, and an edge has two match rules, `R1` and
# `R2`. Here all four are noise, so only the shape says anything. Finally, 5% of the labels are
# flipped at random. We train on 800 entities, as the article does, and test on 2,200.

# %%
entities = simulate_entities(3_000, seed)
test = entities.take(np.arange(800, 3_000))

tangled = np.isin(np.arange(3_000), entities.edges.filter(pl.col("b") > 0)["entity"])
canvas, grid = plots.figure("Stars above, tangles below: the smallest look alike", 4, rows=2)
for label, panels in enumerate(grid):
    typical = (entities.fraud == label) & ((tangled == label) | (entities.sizes == 2))
    for axes, size in zip(panels, (2, 3, 6, 11), strict=True):
        draw_entity(axes, entities.take([np.argmax(typical & (entities.sizes == size))]))
plots.show(canvas, "Honest stars above evasive tangles, of 2, 3, 6 and 11 records.")

# %% [markdown]
# ## What is the best possible?
#
# An accuracy means little until you know the **ceiling**, the best that any model could do. Try a
# rule first. A node's **in-degree** is the number of edges that end at it, and in a star one record
# receives them all.
#
# ### Exercise: a degree rule (6 minutes)
# Edge `i` belongs to entity `entity[i]` and ends at that entity's record `b[i]`. Both are NumPy
# arrays, and each entity numbers its own records from 0. Return an integer array with, for each of
# `count` entities, its number of **stray** edges: those that do not end at its record with the
# highest in-degree. An entity with no edges has none.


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
# The rule calls an entity fraud if it has a stray edge, and nothing can beat it. An entity with a
# stray edge is certainly evasive. A star of $n$ records may be an evader who picked record 0 every
# time, which has probability $1/(n-1)!$, but an honest entity is always a star. The rule's only
# errors are those lucky evaders and the flipped labels.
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
# We judge a model by its **gap**: the percentage points of accuracy that it loses to the best
# possible calls. `points_below_best` measures that without the luck of which labels were flipped.


# %%
def strays_of(some):
    return stray_edges(some.edges["entity"].to_numpy(), some.edges["b"].to_numpy(), len(some))


def report(name, called_fraud):
    accuracy, gap = np.mean(called_fraud == test.fraud), points_below_best(test, called_fraud)
    print(f"{name}: test accuracy {accuracy:.1%}, gap {gap:.1f} points")


print(f"The ceiling, for 1 to 15 records: {accuracy_ceiling(15, 0.05):.1%}")
report("The rule", strays_of(test) > 0)

# %% tags=["claims"]
from fraudlab.datasets.entity_layouts import best_accuracy

assert np.isclose(accuracy_ceiling(15, 0.05), best_accuracy())
assert points_below_best(test, strays_of(test) > 0) < 1e-9
assert abs(np.mean((strays_of(test) > 0) == test.fraud) - best_accuracy()) < 0.025

# %% [markdown]
# ## Many graphs in one batch
#
# Each entity becomes a PyG `Data`, with its match rules as the edge features, `edge_attr`.


# %%
def as_graphs(some, features):
    """`features` has a row per record, in the order of the entities."""
    nodes = torch.tensor(features.to_numpy()).float().split(some.sizes.tolist())
    edge_counts = np.bincount(some.edges["entity"], minlength=len(some)).tolist()
    edges = torch.tensor(some.edges["a", "b", "R1", "R2"].to_numpy()).split(edge_counts)
    return [
        Data(x, edge_index=e[:, :2].T, edge_attr=e[:, 2:].float(), y=float(y))
        for x, e, y in zip(nodes, edges, some.fraud, strict=True)
    ]


graphs = as_graphs(entities, entities.records["totalValue", "items"])
graphs[0]  # each list is a tensor's shape

# %% [markdown]
# One tiny graph at a time would be slow. A **batch** lays many side by side as one graph, with no
# edges between its parts, so that no message can cross from one to another. The nodes are numbered
# afresh, and a vector called `batch` records which graph each came from.

# %%
canvas, axes = plots.figure("A batch is one graph: later parts get later node numbers", height=2.1)
for y, name, numbers in [(0.8, "two graphs", "01201"), (0.42, "one batch", "01234")]:
    axes.text(0, y, name, va="center")
    first, second = (box(axes, (x, y), numbers[at]) for x, at in [(0.38, 0), (0.78, 3)])
    for x, at, target in [(0.22, 1, first), (0.54, 2, first), (0.94, 4, second)]:
        sender = box(axes, (x, y), numbers[at])
        ends = {"patchA": sender.get_bbox_patch(), "patchB": target.get_bbox_patch()}
        axes.annotate("", target.get_position(), (x, y), arrowprops={"arrowstyle": "->", **ends})
axes.text(0, 0.08, "its batch vector", va="center")
for x, part in zip((0.22, 0.38, 0.54, 0.78, 0.94), "00011", strict=True):
    axes.text(x, 0.08, part, ha="center", va="center", color=plots.CARD, weight="bold")
plots.show(canvas, "Graphs of three and two nodes. In the batch, the second's nodes are 3 and 4.")

# %% [markdown]
# ### Exercise: make a batch (7 minutes)
# `edge_indices` is a list with each graph's `edge_index`, and `sizes` lists their numbers of nodes.
# Return two tensors of integers: the batch's `edge_index`, and its `batch` vector. For the drawing,
# they are `[[1, 2, 4], [0, 0, 3]]` and `[0, 0, 0, 1, 1]`. A loop will do.
# `torch.cat(tensors, dim=1)` joins tensors side by side.


# %% tags=["exercise"]
def join_graphs(edge_indices, sizes):
    # HINT: Add to each `edge_index` the number of nodes in all the graphs before it.
    # BEGIN SOLUTION
    shifted, batch = [], []
    for number, (edge_index, size) in enumerate(zip(edge_indices, sizes, strict=True)):
        shifted.append(edge_index + len(batch))
        batch += [number] * size
    return torch.cat(shifted, dim=1), torch.tensor(batch)
    # END SOLUTION


join_graphs = check(join_graphs)

# %% [markdown]
# PyG's `DataLoader` does the same, and joins the features and labels too. Like the article, we then
# give each node a self-loop, so that it hears its own features.


# %%
def in_batches(graphs):
    add_loops = AddSelfLoops("edge_attr", fill_value=1.0)
    return [add_loops(batch) for batch in DataLoader(graphs, batch_size=100)]


training_batches, test_batches = in_batches(graphs[:800]), in_batches(graphs[800:])
ours = join_graphs([g.edge_index for g in graphs[:100]], [g.num_nodes for g in graphs[:100]])
theirs = Batch.from_data_list(graphs[:100])
agree = ours[0].equal(theirs.edge_index) and ours[1].equal(theirs.batch)
print(f"{theirs.num_graphs} graphs, {theirs.num_nodes} nodes. PyG agrees with you: {agree}")

# %% tags=["claims"]
assert agree

# %% [markdown]
# ## The published network
#
# Its first layer, **NNConv**, lets an edge's features shape its message. A small **edge network**
# $A$ turns the match rules $e_{uv}$ into a matrix, which multiplies the sender's features $x_u$:
#
# $$h_v = \operatorname*{mean}_{u \to v} \; x_u \, A(e_{uv})$$
#
# The second is lesson 03b's `SAGEConv`, with the maximum of the messages in place of their mean. It
# gives each node one number. A **readout** then averages those over each graph, so that a graph of
# any size gets one logit.
#
# ### Exercise: build the classifier (9 minutes)
# Make two layers: `NNConv(inputs, width, edge_network, aggr, root_weight=False)` and
# `SAGEConv(width, 1, "max", project=True)`. `aggr` names the way to combine messages. The last
# options leave out the node's own term, which the self-loop supplies, and put a linear layer before
# the maximum.
#
# In `forward`, call the first with `x`, `edge_index` and `edge_attr`, apply `relu`, and call the
# second. `global_mean_pool(h, batch)` is the readout. Return a flat tensor of one logit per graph.


# %% tags=["exercise"]
class EntityGNN(nn.Module):
    def __init__(self, inputs, width, edge_network, aggr):
        # HINT: Start with `super().__init__()`. The second layer takes no `edge_attr`. The readout
        # HINT: gives a column, which `squeeze(1)` flattens.
        # BEGIN SOLUTION
        super().__init__()
        self.first = NNConv(inputs, width, edge_network, aggr, root_weight=False)
        self.second = SAGEConv(width, 1, "max", project=True)
        # END SOLUTION

    def forward(self, x, edge_index, edge_attr, batch):
        # BEGIN SOLUTION
        h = self.first(x, edge_index, edge_attr).relu()
        h = self.second(h, edge_index)
        return global_mean_pool(h, batch).squeeze(1)
        # END SOLUTION


EntityGNN = check(EntityGNN)

# %% [markdown]
# The training loop is lesson 06's, a step for each batch, repeated for several epochs. Its
# **scheduler** lowers the learning rate towards zero, so that the last batch does not jolt the
# result.


# %%
def logits_of(network, graph):
    return network(graph.x, graph.edge_index, graph.edge_attr, graph.batch)


def train(network, batches, epochs=20):
    optimiser = torch.optim.Adam(network.parameters(), lr=0.02)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, epochs)
    for _ in range(epochs):
        for at in torch.randperm(len(batches)):
            graph = batches[at]
            loss = F.binary_cross_entropy_with_logits(logits_of(network, graph), graph.y)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        scheduler.step()


@torch.no_grad()
def score(network, batches):
    return torch.cat([logits_of(network, graph) for graph in batches]).numpy()


# %%
WIDTH = 32
torch.manual_seed(seed)
linear = nn.Linear(2, 2 * WIDTH)  # two rules in, and the entries of a 2 x WIDTH matrix out
original = EntityGNN(2, WIDTH, lambda rules: linear(rules), "mean")
train(original, training_batches)
report("The published design", score(original, test_batches) > 0)

# %% tags=["claims"]
assert points_below_best(test, score(original, test_batches) > 0) > 3

# %% [markdown]
# That accuracy could pass in a report, yet it loses to a one-line rule. Our shorter training is not
# the reason. The article uses DGL, twice our width, and 50 epochs in batches of five, and
# [that version falls short too](../docs/performance.md#entity-graph-classification-entities).
#
# ## Four suspects
#
# **1. The edge network is never trained.** It was handed over inside a `lambda`. PyTorch finds
# weights by looking for modules among a module's attributes, and a function hides them. The
# optimiser never hears of them, and nothing complains. The repair is to pass `linear` itself.

# %%
listed = {
    name: [key for key, _ in network.first.named_parameters()]
    for name, network in {"lambda": original, "module": EntityGNN(2, WIDTH, linear, "mean")}.items()
}
listed

# %% tags=["claims"]
assert listed["lambda"] == ["bias"] and "nn.weight" in listed["module"]

# %% [markdown]
# **2. Edges run one way.** The mark of a tangle is a record that both receives an edge and sends
# one, and no record can tell that it has sent one. So add each edge's reverse. But look at the two
# entities of three records in the first figure: without arrows they are the same shape. Each edge
# must also say which way it runs.
#
# **3. Noise swamps the shape.** Every message is multiplied by a random `totalValue` of up to 100.
# The repair shrinks the features, and puts beside them a constant 1, which carries the edge's
# message undisturbed.
#
# **4. A mean cannot count.** The mean of ten equal messages is the same as that of one. The repair
# is to sum them.


# %%
def both_ways(graph):
    edges, rules = graph.edge_index, graph.edge_attr
    link = edges[0] != edges[1]
    kind = torch.cat([link.long(), torch.full([link.sum()], 2)])  # 0 self-loop, 1 given, 2 reverse
    graph = graph.clone()
    graph.edge_index = torch.cat([edges, edges[:, link].flip(0)], dim=1)
    graph.edge_attr = torch.cat([torch.cat([rules, rules[link]]), F.one_hot(kind, 3)], dim=1)
    return graph


def scaled(graph):
    graph = graph.clone()
    # asinh is like a logarithm, but copes with zero.
    graph.x = torch.column_stack([torch.ones(len(graph.x)), graph.x.asinh() / 10])
    return graph


# %%
REPAIRS = ["trained edge network", "two-way edges", "scaled features", "sums"]


def fit_and_score(repairs, learn_from, test_on, seeds):
    """The test logits of one network for each seed."""
    for name, repair in {"two-way edges": both_ways, "scaled features": scaled}.items():
        if name in repairs:
            learn_from, test_on = list(map(repair, learn_from)), list(map(repair, test_on))
    inputs, rules = learn_from[0].num_node_features, learn_from[0].num_edge_features
    for each in seeds:
        torch.manual_seed(each)
        linear = nn.Linear(rules, inputs * WIDTH)
        # A plain function hides the weights, as the lambda did.
        edge_network = linear if "trained edge network" in repairs else linear.forward
        network = EntityGNN(inputs, WIDTH, edge_network, "sum" if "sums" in repairs else "mean")
        train(network, learn_from)
        yield score(network, test_on)


# %% tags=["claims"]
# With the same weights, this network is the package's, which is in DGL and gives two logits.
from fraudlab.models.entity_network import REPAIRED, EntityNetwork, as_dgl

in_dgl = EntityNetwork(REPAIRED, WIDTH)
in_pyg, pool = EntityGNN(3, WIDTH, in_dgl.first.edge_func, "sum"), in_dgl.second
weights = {"lin.weight": pool.fc_pool.weight, "lin.bias": pool.fc_pool.bias}
weights |= {"lin_l.weight": pool.fc_neigh.weight[:1], "lin_l.bias": pool.fc_self.bias[:1]}
in_pyg.second.load_state_dict(weights | {"lin_r.weight": pool.fc_self.weight[:1]})
expected = in_dgl(as_dgl(entities.take(np.arange(100)), REPAIRED))[:, 0]
assert torch.allclose(logits_of(in_pyg, scaled(both_ways(training_batches[0]))), expected, 0, 1e-4)

# %% [markdown]
# ## The ablation
#
# A real defect need not cost anything. An **ablation** changes one thing and measures again. We go
# both ways: add each repair alone to the original, and take each alone out of the repaired design.

# %%
designs = {"original": []}
designs |= {f"only {name}": [name] for name in REPAIRS}
designs |= {f"all but {name}": set(REPAIRS) - {name} for name in REPAIRS}
designs["all four repairs"] = REPAIRS
gaps, seeds = {}, (2 * seed, 2 * seed + 1)
for name, repairs in track(designs.items(), "Designs"):
    runs = fit_and_score(repairs, training_batches, test_batches, seeds)
    gaps[name] = [points_below_best(test, logits > 0) for logits in runs]

# %%
title = "No repair is enough alone: two-way edges and scaled features matter most"
canvas, axes = plots.figure(title, height=3.8)
mean_gap = {name: np.mean(runs) for name, runs in gaps.items()}
for place, runs in enumerate(gaps.values()):
    axes.plot(runs, [place] * len(runs), "o", color=plots.CARD, alpha=0.6)
axes.set_yticks(range(len(gaps)), [f"{name}: {gap:4.1f}" for name, gap in mean_gap.items()])
axes.axvline(0, color=plots.LEGITIMATE)
axes.set(ylim=(len(gaps) - 0.5, -0.5), xlabel="gap in points (a dot per seed; the rule is at 0)")
axes.grid(axis="y")
plots.show(canvas, "Gaps of ten designs: near zero only with two-way edges and scaled features.")

# %% tags=["claims"]
essential = [mean_gap[f"all but {name}"] for name in ("two-way edges", "scaled features")]
assert mean_gap["all four repairs"] < 2 and min(essential) > 2.5
assert all(gap > 2 for name, gap in mean_gap.items() if name.startswith(("only", "original")))
assert mean_gap["all but sums"] < 1 and mean_gap["all but trained edge network"] < 2
assert mean_gap["only trained edge network"] > 3

# %% [markdown]
# Each label ends with its mean gap. Two seeds can lie several points apart, so read only the large
# differences. The repaired network is within two points of the best. Trying the repairs one at a
# time, we would have found that none cures it. Taking them out one at a time shows which two matter
# most: the network must be told the direction of its edges, *and* be able to hear that over the
# noise.
#
# The `lambda` is a true bug, but costs less: even a random edge network gives different kinds of
# edge different matrices. And a mean will do, since finding a record that both sends and receives
# needs no counting.
#
# ## The bank's own entities
#
# Stars and tangles were built so that shape is everything. Now take lesson 07's customers, as they
# stand on the last day of 2019, with three records or more. We train on those who first ordered
# before 2019, whose loans have had time to go bad, and test on the rest. Labels come from the
# ground truth, and a graph may include orders made after its first loan went bad. So this is an
# audit, and easier than scoring a new order.
#
# Each record gets its order's value and items, the days since the order before, and a flag for each
# detail, such as the national id, that has changed to a value not used before.

# %%
from fraudlab.datasets import load_bank
from fraudlab.datasets.bank.records import customer_records
from fraudlab.entities.identity import normalise, without_placeholders
from fraudlab.pipeline.resolution import entity_graphs, resolve

customers = customer_records(load_bank(data, rows, seed))
records, resolution = customers.records, resolve(customers.records, seed=seed)
resolved = entity_graphs(records, resolution, fraud=customers.truth["evasive"])
details = without_placeholders(normalise(records))

detail = pl.col(details.columns)
changed = detail.is_not_null() & detail.is_first_distinct() & (detail.cum_count() > 1)
by_record = (
    details.hstack(records["time", "totalValue", "items"])
    .with_columns(entity=resolution.entity)
    .sort("entity", maintain_order=True)
    .with_columns(
        changed.over("entity").cast(float),
        days=pl.col("time").diff().over("entity").dt.total_days().fill_null(0),
    )
)
began = by_record.unique("entity", keep="first", maintain_order=True)["time"].dt.year().to_numpy()
large = np.random.default_rng(seed).permutation(np.flatnonzero(resolved.sizes >= 3))
old, new = large[began[large] < 2019], large[began[large] == 2019]
for name, part in {"training": old, "test": new, "too small": resolved.sizes < 3}.items():
    print(f"{name:<10}{len(began[part]):>6,} entities, {resolved.fraud[part].sum():>4.0f} evasive")

# %% [markdown]
# A comparison is fair only if both models get the same inputs. XGBoost needs one row per entity, so
# it gets each feature's sum, mean and maximum, and a summary of the edges, our count of strays
# included. The GNN's score is the mean of two fits. We run both without the flags, and then with
# them.

# %%
from fraudlab.evaluation import compare
from fraudlab.models.xgboost import fit_xgboost, predict

matched = resolved.edges.group_by("entity").agg(pl.col("R1", "R2").mean())


def xgboost_scores(columns, edges=True):
    each = pl.col(columns)
    totals = each.sum(), each.mean().name.suffix("_mean"), each.max().name.suffix("_max")
    table = by_record.group_by("entity", maintain_order=True).agg(pl.len(), *totals)
    if edges:
        table = table.join(matched, "entity", "left", maintain_order="left")
        table = table.with_columns(strays=strays_of(resolved))
    table = table.drop("entity")
    model = fit_xgboost((table[old], resolved.fraud[old], None), seed=seed, device=device)
    return predict(model, table[new])


def gnn_scores(columns):
    graphs = as_graphs(resolved, by_record[columns])
    batches = (in_batches([graphs[at] for at in part]) for part in (old, new))
    return np.mean(list(fit_and_score(REPAIRS, *batches, seeds)), axis=0)


# %%
orders = ["totalValue", "items", "days"]
flagged = orders + details.columns
new_ids = np.bincount(by_record["entity"], by_record["national_id"])
trials = {
    "Without the flags": {
        "count of stray edges": strays_of(resolved)[new],
        "XGBoost": xgboost_scores(orders),
        "GNN": gnn_scores(orders),
    },
    "With the flags": {
        "count of new national ids": new_ids[new],
        "XGBoost, no edges": xgboost_scores(flagged, edges=False),
        "XGBoost": xgboost_scores(flagged),
        "GNN": gnn_scores(flagged),
    },
}
canvas, panels = plots.figure("The inputs matter more than the choice of model", 2, 2.9)
levels, leads = [], []
for axes, (name, scores) in zip(panels, trials.items(), strict=True):
    levels.append(compare(resolved.fraud[new], scores, new))
    leads.append(compare(resolved.fraud[new], scores, new, against="XGBoost")["GNN"])
    plots.intervals(axes, levels[-1], "test average precision")
    axes.set(title=name, xlim=(0.3, 1.1), xticks=[0.4, 0.6, 0.8, 1])
    print(f"{name}, GNN less XGBoost: {leads[-1]:+.3f}")
plots.show(canvas, "Average precision with intervals. With the flags, all three models are near 1.")

# %% tags=["claims"]
rule, *unflagged = (each.value for each in levels[0].values())
counted, no_edges, *with_flags = (each.value for each in levels[1].values())
assert rule < 0.7 and min(unflagged) > rule + 0.15 and leads[0].low < 0
assert min(with_flags) > 0.97 and min(with_flags) - max(unflagged) > abs(leads[0].value)
assert abs(leads[1].value) < 0.02 and abs(no_edges - with_flags[0]) < 0.01 and counted > 0.8

# %% [markdown]
# Honest people move house and mistype, so they make no perfect stars, and the rule that was
# unbeatable a moment ago is weak. Both models do much better, though the GNN no better than
# XGBoost. With the flags both are almost perfect. Had we given the flags to only one of them, we
# would have credited the model with a gain that belongs to the inputs.
#
# The right panel also shows why the GNN has nothing to win. XGBoost does as well with no edges, and
# one count gets most of the way. The tangle is only a side effect of the changing details. Do not
# expect such scores in life: our evaders alter their national id at nearly every order.
#
# ## The answer
#
# 70-85% cannot be judged without the ceiling. On our version of the data the published design loses
# to a one-line rule, mainly because its edges run one way and noise drowns its messages. Repaired,
# it nearly matches the rule. On the bank's customers it does no better than XGBoost on the same
# inputs, so use XGBoost, which is simpler.
#
# ## When not to use this
#
# - **You can name the pattern.** Count it and give it to XGBoost. A GNN earns its place when you
#   cannot say which arrangement of edges matters.
# - **Most entities are tiny.** One or two records have no shape, and that is every new customer.
# - **The resolver is about to change.** Its rules and threshold make the shapes.
# - **The evidence lies between entities.** Shared devices and transfers need one large graph
#   ([lesson 09](09_attention.ipynb)).

# %% [markdown] tags=["quiz"]
# Q: In a balanced data set, a tenth of the labels are flipped at random and a simple rule gets
#   every other label right. A network scores 89%. What follows?
# - A deeper network could win back much of the other 11%
#   Why: Ten of those eleven points are random flips, which no network can predict.
# + It is near the ceiling, and no better than the rule
#   Why: The ceiling is 90%, and the rule reaches it.
# - It has learnt to predict some of the flipped labels
#   Why: The flips are random, so there is nothing in them to learn.
#
# Q: You batch three graphs, but forget to renumber the nodes in their edges. What happens?
# - PyG raises an error, as node 0 appears three times
#   Why: Every number is a valid row of `x`, so nothing complains.
# - Nothing, as the `batch` vector keeps the graphs apart
#   Why: Only the readout uses `batch`. The layers follow `edge_index`.
# + The later graphs' edges join the wrong nodes
#   Why: They all point at the first rows of `x`, and the network trains on nonsense.
#
# Q: A network has faults A and B. Repairing A alone helps little, and so does repairing B alone.
#   What should you try next?
# + Repair both, then take each repair out in turn
#   Why: Either fault may block the signal, so a repair shows its worth only beside the other.
# - Drop both repairs, since neither fault matters
#   Why: Trying them one at a time cannot tell two harmless faults from two fatal ones.
# - Keep the one that helped more, and train longer
#   Why: Training longer cannot bring back a signal that the other fault blocks.

# %% [markdown]
# ## Further reading
#
# - Stefan Berkner, [Fraud Detection with Entity Resolution and Graph Neural
#   Networks](https://tilores.io/content/Fraud-Detection-with-Entity-Resolution-and-Graph-Neural-Networks):
#   the data, the design and the published accuracy. He offers it as a starting point.
# - [The manual](../docs/investigations.md#classifying-entities): classifying your own entities from
#   a JSON Lines file, with the DGL version of this network.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Stars and tangles (4 minutes): In graph classification each small graph gets one label. In this
#   simulated set only the shape matters: honest entities are stars, and evasive ones are tangles.
# - What is the best possible? (10 minutes): Find the ceiling before judging a score. Flipped labels
#   and tiny entities hold it well below perfect, and a one-line rule reaches it.
# - Many graphs in one batch (11 minutes): A batch is one graph with no edges between its parts, and
#   a vector that says which part each node is in.
# - The published network (15 minutes): Edge features shape the messages, a second layer combines
#   them, and a readout averages each graph's nodes. The result loses to the rule.
# - Four suspects (7 minutes): The edge network is never trained, edges run one way, noisy features
#   swamp the shape, and a mean cannot count. None of these raises an error.
# - The ablation (6 minutes): Add each repair alone, and take each out alone. No single repair is
#   enough, and two-way edges and scaled features matter most.
# - The bank's own entities (7 minutes): Give the GNN and XGBoost the same inputs. With the changes
#   of detail both are almost perfect, and the edges add nothing.
# - The answer (5 minutes): An accuracy cannot be judged without its ceiling and a simple baseline.
#   If you can name the pattern, count it and give it to XGBoost.
# ### Misconceptions
# - *"A real bug must be what costs the accuracy."* The untrained edge network is a real bug, yet in
#   the chart of gaps, repairing it alone leaves several points.
# - *"Adding reverse edges can only add information."* Unless each edge says which way it runs, a
#   chain of three records looks like a star.
# - *"XGBoost needs no edges, so entity resolution was wasted."* Its columns are counts over a
#   resolved entity. It does without the edges, but not without the grouping.
# ### Discussion
# - On real data the ceiling cannot be derived. What would you use in its place? *Listen for:*
#   simple rules and XGBoost as a floor, an estimate of how many labels are wrong, and the share of
#   entities too small to judge.
# - An evader learns that the bank counts changes of detail. What do they do next, and which model
#   survives? *Listen for:* fresh details at every order leave only single records, every model here
#   depends on resolution, and devices or transfers are needed.
# ### What to cut
# - Give the solution to *a degree rule*: 6 minutes.
# - Run *The bank's own entities* without discussing its code, and show only its figure: 4 minutes.
