# %% [markdown]
# # 06b · What embeddings learn
#
# > *"The embeddings did nothing for us. Did we train them for the wrong thing? And our sister bank
# > has far fewer labels than we do. Might they help there?"*
#
# A network's **objective** is the loss that it is trained to lower. So far ours has been link
# prediction. We try two more: another that needs no labels, and then predicting fraud itself.
#
# After this lesson you will be able to:
#
# - train a network with BGRL, an objective that needs no rival merchants;
# - detect embeddings that have collapsed, which the loss does not show;
# - cluster embeddings to find out what they hold;
# - fine-tune a network on scarce labels, and judge it against controls given the same labels.
#
# **Before you start:** [lesson 06](06_embeddings_xgboost.ipynb), whose split and frozen-network
# scheme we keep.
# **Time:** 55 minutes, with under a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"
labelled_share = 0.1

# %%
import copy
from dataclasses import replace

import numpy as np
import polars as pl
import torch
import torch.nn.functional as F
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score
from torch import nn

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab.evaluation import compare
from fraudlab.features import history_features, row_features
from fraudlab.graphs import Block, Edges, Graph, DynamicGraph, plan_schedule
from fraudlab.hardware import describe_hardware, pick_device
from fraudlab.models.embeddings import Embedder
from fraudlab.models.links import start_training, train_rgcn
from fraudlab.models.rgcn import RGCN
from fraudlab.models.xgboost import fit_xgboost, predict
from fraudlab.pipeline.split import split_by_time
from fraudlab.pipeline.featurizer import side_by_side
from fraudlab.progress import track

bank = load_bank(data, rows, seed)
pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True)
print(describe_hardware(device))

# %% [markdown]
# We start where lesson 06 did: the same split, and a network trained by link prediction on the
# initial window.

# %%
device = pick_device(device)
table = bank.table.before("2020-01-01")
schedule = plan_schedule(table)
sample = max(60_000, len(table) // 20)
split = split_by_time(table, schedule.first_snapshot, "2018-09-01", "2019-01-01", sample, seed)
history = DynamicGraph.of(table)
initial = history.before(schedule.first_snapshot)
networks = {"link prediction": train_rgcn(initial, seed=seed, device=device)}

# %% [markdown]
# ## BGRL: learning without negatives
#
# Link prediction pushes a real merchant above a random rival, or negative, so what it learns
# depends on how the negatives are drawn. **BGRL** (bootstrapped graph latents, no relation to the
# bootstrap behind our intervals) draws none. It makes two **views** of the graph, each with
# different parts missing, and asks that a node's vector in one view predict its vector in the
# other. What survives the damage is taken to be what matters about the node.
#
# Two copies of the R-GCN do the work. The **online** network learns by gradient descent, through a
# small extra network called the **predictor**. The **target** network supplies the vectors to be
# predicted. It gets no gradient, and only drifts towards the online one.

# %%
canvas, axes = plots.figure("BGRL predicts one damaged view of a node from another", height=2.5)
boxes = {
    "graph": (0, 0.5), "view 1": (1, 1), "view 2": (1, 0), "online\nR-GCN": (2, 1),
    "target\nR-GCN": (2, 0), "predictor": (3, 1), "cosine\nloss": (4, 0.5),
}  # fmt: skip
for name, place in boxes.items():
    learns = name in ("online\nR-GCN", "predictor")
    style = {"boxstyle": "round,pad=0.5", "fc": plots.CARD if learns else plots.MUTED, "ec": "none"}
    axes.text(*place, name, ha="center", va="center", bbox=style, c="w" if learns else "k")
places, arrow = list(boxes.values()), {"arrowstyle": "->", "shrinkA": 30, "shrinkB": 32}
for tail, head in [(0, 1), (0, 2), (1, 3), (2, 4), (3, 5), (5, 6), (4, 6)]:
    axes.annotate("", places[head], places[tail], arrowprops=arrow)
axes.annotate("", (2, 0.22), (2, 0.78), arrowprops={"arrowstyle": "->", "linestyle": ":"})
axes.text(2.05, 0.5, "weights, slowly", va="center", size=9)
axes.set(xlim=(-0.4, 4.4), ylim=(-0.3, 1.3))
axes.set_axis_off()
plots.show(
    canvas,
    "A graph makes two views. One passes through the online R-GCN and a predictor, which learn. "
    "The other passes through the target R-GCN, which copies the online weights slowly. A cosine "
    "loss compares the two.",
)

# %% [markdown]
# Our views drop half the pairs, in both directions. The BGRL paper also blanks some of the nodes'
# features. Our nodes have only their rows of the embedding table, so we blank half of those rows.
# The initial graph is small enough to need no sampler: `Block.whole` gives every node all its
# neighbours.


# %%
def encode_a_view(network, graph, drop=0.5):
    edges = {}
    for relation, pairs in graph.edges.items():
        kept = torch.rand(len(pairs)) >= drop
        edges[relation] = Edges(pairs.source[kept], pairs.target[kept], pairs.payments[kept])
    block = Block.whole(Graph(graph.num_nodes, edges), device)
    own_rows = {
        kind: network.table(kind) * (torch.rand(count, 1, device=device) >= drop)
        for kind, count in graph.num_nodes.items()
    }
    return network([block, block], own_rows)


# %% [markdown]
# ### Exercise: the BGRL loss (4 minutes)
# Row `i` of the tensors `predicted` and `target` describes the same node. Return the mean over
# nodes of `2 - 2 * cosine`: 0 if every pair points the same way, and 4 if opposite ways. The rows
# do not have length 1.


# %% tags=["exercise"]
def bgrl_loss(predicted, target):
    # HINT: `F.cosine_similarity` gives one cosine per row.
    # BEGIN SOLUTION
    return (2 - 2 * F.cosine_similarity(predicted, target)).mean()
    # END SOLUTION


bgrl_loss = check(bgrl_loss)

# %% [markdown]
# ### Exercise: follow slowly (3 minutes)
# Return a target weight's new value. It keeps the share `momentum` of itself, and takes the rest
# from the online weight. Repeated at every step, this is an **exponential moving average**.


# %% tags=["exercise"]
def follow_slowly(target, online, momentum):
    # HINT: With a momentum of 1 the target never moves, and with 0 it becomes a copy.
    # BEGIN SOLUTION
    return momentum * target + (1 - momentum) * online
    # END SOLUTION


follow_slowly = check(follow_slowly)

# %% [markdown]
# This loss has a perfect and useless solution: give every node the same vector. That is called
# **collapse**, and the loss cannot warn of it. So we also watch the **spread**, the total variance
# of the cards' vectors once each is scaled to length 1. It is 0 when they are all alike, and at
# most 1.
#
# The paper's networks have batch normalisation, a layer that standardises each column across the
# nodes and so keeps them apart. Our R-GCN has none, so we try a stand-in: standardise each column
# of the target network's output. What all nodes share is then subtracted, and only their
# differences are left to predict. We train once without that and once with it.


# %%
def train_bgrl(graph, standardise, steps):
    torch.manual_seed(seed)
    online = RGCN(graph.num_nodes).to(device)
    target = copy.deepcopy(online).requires_grad_(False)
    online.tables.requires_grad_(True)
    predictor = nn.ModuleDict(
        {k: nn.Sequential(nn.Linear(64, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, 64))
         for k in online.kinds}
    ).to(device)  # fmt: skip
    optimizer = torch.optim.Adam([*online.parameters(), *predictor.parameters()], 0.01)
    log = []
    for _ in track(range(steps), "BGRL"):
        seen, wanted = encode_a_view(online, graph), encode_a_view(target, graph)
        if standardise:
            wanted = {kind: (v - v.mean(0)) / (v.std(0) + 1e-6) for kind, v in wanted.items()}
        loss = torch.stack([bgrl_loss(predictor[k](seen[k]), wanted[k]) for k in seen]).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        for slow, fast in zip(target.parameters(), online.parameters(), strict=True):
            slow.copy_(follow_slowly(slow, fast.detach(), 0.95))
        log.append((loss.item(), F.normalize(seen["card"].detach()).var(0).sum().item()))
    online.tables.requires_grad_(False)
    return online, np.array(log)


# %%
_, plain_log = train_bgrl(initial, standardise=False, steps=50)
networks["BGRL"], standardised_log = train_bgrl(initial, standardise=True, steps=150)

canvas, (left, right) = plots.figure(
    "The run with the better loss gives every card nearly the same vector", 2, 2.8
)
for name, log in {"standardised target": standardised_log, "plain target": plain_log}.items():
    left.plot(log[:, 0], label=name)
    right.plot(log[:, 1])
left.set(xlabel="step", ylabel="BGRL loss")
right.set(xlabel="step", ylabel="spread of the cards' vectors")
left.legend()
plots.show(canvas, "With a plain target, loss and spread are near zero. Otherwise, spread grows.")

# %% tags=["claims"]
assert plain_log[-1, 0] < standardised_log[-1, 0] / 3
assert plain_log[-1, 1] < 0.05
assert standardised_log[-1, 1] > 0.18

# %% [markdown]
# The plain run has collapsed, so we stop it early and keep the other. The loss of a method without
# labels says little about whether its vectors are any use. We have to look at them.
#
# ## What did they find?
#
# The networks saw only who paid whom: no place, amount, kind of shop or label. So anything of that
# sort in the embeddings was worked out from the edges. We group the cards into twelve clusters with
# **k-means**, which puts each vector with the nearest of k centres, and compare the clusters with
# three facts about each card: its usual town, its usual kind of shop, and whether it is defrauded
# later. The measure is **adjusted mutual information**: 1 if two groupings are the same, and 0 if
# they agree no better than chance. There are two controls that take no training step: a network
# with random weights, and one with only lesson 04's warm start, which averages random rows along
# the edges.

# %%
numbered = table.rows.with_columns(node=history.nodes["card"])
early = numbered.head(table.rows_before(schedule.first_snapshot))
victims = numbered.slice(len(early)).filter(label=1)["node"]
facts = (
    early.filter(pl.col("Merchant_State").is_not_null())  # online payments have no town
    .group_by("node")
    .agg(pl.col("Merchant_City", "MCC").cast(pl.String).mode().sort().first())
    .rename({"Merchant_City": "usual town", "MCC": "usual kind of shop"})
    .with_columns(pl.col("node").is_in(victims.implode()).alias("later fraud"))
    .sort("node")
)

# %%
untrained = RGCN(initial.num_nodes).to(device)
controls = {
    "warm start only": start_training(initial, seed=seed, device=device).model,
    "random weights": untrained,
}
card_vectors, clusters, agreement = {}, {}, {}
for name, network in (networks | controls).items():
    card_vectors[name] = network.embed(initial)["card"].cpu().numpy()[facts["node"].to_numpy()]
    clusters[name] = KMeans(12, n_init=3, random_state=seed).fit_predict(card_vectors[name])
    agreement[name] = {
        fact.name: round(adjusted_mutual_info_score(fact.to_numpy(), clusters[name]), 2)
        for fact in facts.drop("node")
    }
pl.DataFrame([{"network": name} | values for name, values in agreement.items()])

# %%
towns = facts["usual town"].value_counts().sort("count", "usual town", descending=True)[:12, 0]
in_town = np.stack([(facts["usual town"] == town).to_numpy() for town in towns])
canvas, panels = plots.figure("Both objectives have rediscovered the map", 2, sharey=True)
for axes, name in zip(panels, networks, strict=True):
    share = in_town @ np.eye(12)[clusters[name]] / in_town.sum(1, keepdims=True)
    order = np.argsort(share.argmax(0), kind="stable")
    image = axes.imshow(share[:, order], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set(title=name, xlabel="cluster", xticks=[])
panels[0].set_yticks(range(len(towns)), [f"town {n + 1}" for n in range(len(towns))])
panels[0].set_ylabel("usual town, largest first")
canvas.colorbar(image, ax=panels, label="share of the town's cards")
plots.show(canvas, "Two heat maps of towns against clusters. Each town falls in one or a few.")

# %% tags=["claims"]
for name in networks:
    assert agreement[name]["usual town"] > 0.5
    assert agreement[name]["usual kind of shop"] < 0.15
    assert agreement[name]["later fraud"] < 0.03
assert agreement["random weights"]["usual town"] < 0.15
assert agreement["warm start only"]["usual town"] > agreement["link prediction"]["usual town"] - 0.1

# %% [markdown]
# People shop near home, so the strongest pattern in the edges is geography, and both objectives
# found it. Random weights miss it, but, as in lesson 04, the warm start alone does about as well:
# averaging along the edges is enough to find towns. The clusters say almost nothing about which
# cards will be defrauded, and the table already has a column for the town. An objective without
# labels learns what is common in a graph, and fraud is rare.
#
# It is also a warning. Where people live can stand in for income or ethnicity, so removing the
# address columns from a model does not remove the address if the embeddings stay.
#
# ### Stretch: count the directions in use (10 minutes)
# Collapse can be partial: the vectors differ, but along only a few directions. `vectors` is a NumPy
# array with a row per node. Let $\lambda_i$ be the eigenvalues of the covariance matrix of its
# columns: the variances of lesson 06's principal components. Return
# $(\sum_i \lambda_i)^2 / \sum_i \lambda_i^2$, which is $k$ if $k$ directions vary equally and the
# others not at all.


# %% tags=["exercise"]
def directions_in_use(vectors):
    # HINT: `np.cov` wants one variable per row. `np.linalg.eigvalsh` gives the eigenvalues.
    # BEGIN SOLUTION
    variances = np.linalg.eigvalsh(np.cov(vectors.T))
    return variances.sum() ** 2 / (variances**2).sum()
    # END SOLUTION


directions_in_use = check(directions_in_use)

# %%
for name in networks:
    print(f"{name:<16}{directions_in_use(card_vectors[name]):5.1f} of 64")

# %% tags=["claims"]
assert all(5 < directions_in_use(card_vectors[name]) < 48 for name in networks)

# %% [markdown]
# Neither has collapsed to a line, and neither fills its 64 dimensions. The trees are given only the
# eight directions that vary most.
#
# ## Does the objective matter to the trees?
#
# Each network is frozen and run at the cuts, as in lesson 06. BGRL never compares a card with a
# merchant, so its "link score" is a cosine with no trained meaning. The trees are free to ignore
# it.


# %%
def without_graph(table):
    past = history_features(table, schedule.windows, split.at)
    return side_by_side(row_features(table, split.at), past)


tabular = without_graph(table)
scored, embedded = {"history": split.test_scores(tabular, seed, device)}, {}
for name, network in networks.items():
    embedded[name] = Embedder.freeze(network, initial).features(history, schedule, split.at)
    scored[f"+ {name}"] = split.test_scores(side_by_side(tabular, embedded[name]), seed, device)

is_fraud, cards = split.labels[split.test], split.test_rows["card"]
level, gain = compare(is_fraud, scored, cards), compare(is_fraud, scored, cards, against="history")
print(f"{'':<19}{'average precision':<25}gain over history")
for name in scored:
    print(f"{name:<19}{level[name]!s:<25}{gain[name]:+.3f}")

# %% tags=["claims"]
assert all(abs(each.value) < 0.05 for each in gain.values())

# %% [markdown]
# Neither moves average precision by more than a few hundredths. An interval may clear zero, even on
# the losing side, but it leaves out the luck of fitting: try another `seed`. Both networks learnt
# the same map, and the history features already know whether a card has paid in this town before.
#
# ## Fine-tuning on scarce labels
#
# The usual case for training without labels is that labels are scarce. **Pre-train** on the whole
# graph, which needs none, and then **fine-tune**: go on training the same weights on the few labels
# that there are. Now the objective is fraud itself.
#
# Suppose that the sister bank investigates only a tenth of its cards. We hide labels by card, since
# a sample of rows would still touch most bursts. We also hide them *before* computing features.
# A merchant's past fraud rate is made of labels, and would smuggle the hidden ones back in.

# %%
drawn = np.random.default_rng(seed).random(len(history.names["card"])) < labelled_share
investigated = pl.Series(drawn[history.nodes["card"]])
scarce = table.with_rows(table.rows.with_columns(label=pl.when(investigated).then("label")))
scarce_features = without_graph(scarce)

fitting = np.flatnonzero(investigated.gather(split.at[split.training]).to_numpy())
labels, testing = split.labels, np.arange(len(split.at))[split.test]
print(f"{labels[fitting].sum():,} frauds to learn from, out of {labels[split.training].sum():,}")

# %% [markdown]
# The trees go first, with those labels and no others. So few frauds leave none to spare for early
# stopping, so every model here trains for a fixed number of steps. We chose those numbers, and
# checked the trees' settings, on the fully labelled validation rows, a luxury that the sister bank
# would not have.


# %%
def scarce_trees(features):
    trees = fit_xgboost((features[fitting], labels[fitting], None), None, 100, seed, device)
    return predict(trees, features[split.test])


few = {"trees": scarce_trees(scarce_features)}
few["trees + frozen embeddings"] = scarce_trees(
    side_by_side(scarce_features, embedded["link prediction"])
)

# %% [markdown]
# The network gets the same features. Unlike trees, it needs them on one scale and with no gaps.
#
# ### Exercise: scale without peeking (5 minutes)
# `values` is a NumPy array, and `fitting` lists some of its rows. Standardise every row by each
# column's mean and standard deviation over the `fitting` rows alone, ignoring NaN. Use NumPy's
# default deviation, which divides by $n$, and add `1e-6` in case it is 0. Then turn each NaN into
# 0.


# %% tags=["exercise"]
def scale_by_fitting_rows(values, fitting):
    # HINT: `np.nanmean` and `np.nanstd` along axis 0, then `np.nan_to_num`.
    # BEGIN SOLUTION
    known = values[fitting]
    return np.nan_to_num((values - np.nanmean(known, 0)) / (np.nanstd(known, 0) + 1e-6))
    # END SOLUTION


scale_by_fitting_rows = check(scale_by_fitting_rows)

# %% [markdown]
# Lesson 06's trap applies to fine-tuning too: a payment must read a graph from before it. So each
# step takes one cut, runs the R-GCN on that cut's graph and learns from the payments that follow.
# We cut quarterly here, so that a step has some fraud in it. Nodes that have not arrived yet have
# no edges and a blank row, which makes them strangers.

# %%
values = np.arcsinh(scarce_features.to_numpy())  # like a logarithm, but takes 0 and negatives
values = values[:, ~np.isnan(values[fitting]).all(0)]
inputs = torch.tensor(scale_by_fitting_rows(values, fitting).clip(-5, 5), device=device)
nodes = {kind: torch.tensor(n[split.at.to_numpy()]).long() for kind, n in history.nodes.items()}
everyone = {kind: len(names) for kind, names in history.names.items()}
quarterly = replace(schedule, snapshot_every=max(schedule.snapshot_every, 91 * 86_400))


def by_quarter(at):
    """(The graph at a cut, those of the rows `at` that follow it), for each cut."""
    return [
        (Block.whole(Graph(everyone, history.before(cut).edges), device), at[run])
        for cut, run in quarterly.by_snapshot(table.clock.gather(split.at[at]).to_numpy())
    ]


fitting_batches, test_batches = by_quarter(fitting), by_quarter(testing)

# %% [markdown]
# A small **head**, two ordinary layers, turns a payment's features, its two vectors and their
# product, coordinate by coordinate, into a **logit**: the logarithm of the odds of fraud. The
# R-GCN's layers learn more slowly than the head, so that a few dozen frauds do not erase the
# pre-training, and its table stays fixed.


# %%
def fraud_logits(network, head, block, at):
    parts = [inputs[at]]
    if network is not None:
        own_rows = {  # with blank rows for the nodes that came after the initial window
            kind: F.pad(network.table(kind), (0, 0, 0, count - len(network.table(kind))))
            for kind, count in everyone.items()
        }
        vectors = network([block, block], own_rows)
        card, merchant = (F.normalize(vectors[kind][nodes[kind][at]]) for kind in nodes)
        parts += [card, merchant, card * merchant]
    return head(torch.cat(parts, 1)).squeeze(1)


# %%
def fine_tune(network, steps=24):
    torch.manual_seed(seed)
    network = copy.deepcopy(network)
    width = inputs.shape[1] + (0 if network is None else 3 * network.width)
    head = nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Dropout(0.3), nn.Linear(64, 1))
    nn.init.constant_(head[-1].bias, -4)  # start out knowing that fraud is rare
    optimizer = torch.optim.Adam(head.to(device).parameters(), 0.005)
    if network is not None:
        optimizer.add_param_group({"params": network.layers.parameters(), "lr": 0.001})
    for step in track(range(max(steps, len(fitting_batches))), "Fine-tuning"):
        block, at = fitting_batches[step % len(fitting_batches)]
        truth = torch.tensor(labels[at], dtype=torch.float32, device=device)
        loss = F.binary_cross_entropy_with_logits(fraud_logits(network, head, block, at), truth)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    with torch.no_grad():
        logits = [fraud_logits(network, head.eval(), *batch) for batch in test_batches]
    return torch.cat(logits).cpu().numpy()


# %% [markdown]
# Two controls say where any gain comes from. The head alone tests whether the graph matters, and an
# R-GCN with random starting weights tests whether the pre-training does. All are tested on every
# card.

# %%
few["head alone, no graph"] = fine_tune(None)
few["R-GCN from scratch"] = fine_tune(untrained)
for name, network in networks.items():
    few[f"fine-tuned from {name}"] = fine_tune(network)

few_level = compare(is_fraud, few, cards)
few_gain = compare(is_fraud, few, cards, against="head alone, no graph")
title = "With few labels, pre-trained networks do about as well as one from scratch"
canvas, (left, right) = plots.figure(title, 2, 3.8, sharey=True)
plots.intervals(right, few_gain, "gain over the head alone", gains=True)
right.locator_params(axis="x", nbins=4)
plots.intervals(left, few_level | {"trees, all labels": level["history"]}, "average precision")
plots.show(
    canvas,
    "Average precision with intervals for six models given a tenth of the labels. All are below "
    "trees with all the labels, and the pre-trained networks are close to the one from scratch.",
)

# %% tags=["claims"]
assert max(each.value for each in few_level.values()) < level["history"].value - 0.05
assert few_level["trees + frozen embeddings"].value < few_level["trees"].value + 0.06
for name in networks:
    tuned = few_level[f"fine-tuned from {name}"].value
    assert abs(tuned - few_level["R-GCN from scratch"].value) < 0.06
trees, frozen, head_alone, *with_graph = (each.value for each in few_level.values())
if seed == 0:
    assert max(head_alone, *with_graph) < trees + 0.03 and max(with_graph) < head_alone + 0.02
if seed == 1:
    assert frozen + 0.05 < trees < head_alone < min(with_graph)

# %% [markdown]
# Two things hold from seed to seed. No model makes up for the missing labels. And the pre-trained
# networks land within a few hundredths of the one that starts from random weights, so pre-training
# earns no credit.
#
# The rest depends on which few bursts were labelled, a piece of luck that these intervals leave
# out. With the default seed, no network is clearly ahead of the trees, and the graph does not help
# the head. With `seed = 1`, every network beats the trees, the graph does help, and frozen
# embeddings make the trees much worse, being more columns to overfit.
#
# This is why the controls are there. Had we run that seed alone, and shown only a fine-tuned
# network beside the trees, pre-training would have got the credit for a gain that a network from
# scratch has too. To learn whether such a gain is owed to who paid whom would take lesson 06's
# shuffled edges, and more seeds.
#
# ## The answer
#
# The objective was not the problem. Link prediction and BGRL both learn where people shop, which is
# the main thing that this graph has to teach, and which the table already says. With scarce labels,
# pre-training adds nothing clear to a network that has history features. The sister bank should try
# a small network beside its trees, and above all investigate more cards.
#
# Three checks carry over to any embedding: watch the spread as well as the loss, cluster the
# vectors against facts that you know, and give the simple rival exactly the same labels.
#
# ## When not to use this
#
# - **BGRL, when you need a score for a pair.** Link prediction trains one, and BGRL does not. BGRL
#   was designed for nodes with rich features, and ours have none, so this was a hard test for it.
# - **Fine-tuning, under a frozen-network scheme.** It changes the coordinates, so any trees that
#   read the old embeddings must be fitted again.
# - **Clusters as alerts.** k-means returns k clusters whether or not there are any, and a small
#   odd one is more likely a small town than a fraud ring.
# - **Whole-graph steps on a large graph.** Each one reads every edge. Use the sampler of
#   [lesson 04](04_rgcn.ipynb).

# %% [markdown] tags=["quiz"]
# Q: Two BGRL runs end with losses of 0.02 and 0.6. What should you check before you keep the first?
# - Whether its loss would fall further with more steps
#   Why: A lower loss is no comfort here, and more steps would not show the fault.
# + Whether its vectors still differ from node to node
#   Why: Giving every node the same vector makes the loss almost zero.
# - Whether the two runs drew the same number of negatives
#   Why: BGRL draws no negative samples.
#
# Q: To avoid judging people by where they live, a bank drops the address columns from its model but
#   keeps the cards' embeddings. Has it succeeded?
# - Yes, because the network was never given an address
#   Why: The edges carry geography whether or not any column does.
# - Yes, provided that the network was trained without labels
#   Why: Labels have nothing to do with it: people shop near home.
# + No, because the shops that a card uses reveal its town
#   Why: Clustering the embeddings against the dropped column is a quick test.
#
# Q: You imitate a bank with few labels by hiding nine tenths of them from the loss. The features,
#   among them each merchant's past fraud rate, were computed before you hid them. What is wrong?
# + The features still carry the labels that you hid
#   Why: A fraud rate is made of labels, so the model knows what such a bank would not, and scores
#   too well.
# - Nothing, if each rate respects the label delay
#   Why: The delay says when a label arrives, not whether it ever does.
# - The features now disagree with the labels, and add noise
#   Why: They add knowledge, not noise, and that flatters the model.
#
# Q: With few labels, a pre-trained and fine-tuned network beats trees. Which further model tells
#   you whether the pre-training deserves the credit?
# - The same trees, given all of the labels
#   Why: That measures what labels are worth, not pre-training.
# - The same network, pre-trained for twice as many steps
#   Why: Both would be pre-trained, so neither shows what happens without it.
# - The same trees, given the frozen embeddings too
#   Why: XGBoost differs from the network in many ways besides pre-training.
# + The same network, started from random weights
#   Why: A control takes out the one thing that is claimed to matter, and keeps the rest.

# %% [markdown]
# ## Further reading
#
# - Thakoor et al., [Large-Scale Representation Learning on Graphs via
#   Bootstrapping](https://arxiv.org/abs/2102.06514): BGRL. It also swaps the two views and averages
#   the losses, which we leave out to halve the work.
# - NVIDIA, [Optimizing Fraud Detection in Financial Services with Graph Neural Networks and NVIDIA
#   GPUs](https://developer.nvidia.com/blog/optimizing-fraud-detection-in-financial-services-with-graph-neural-networks-and-nvidia-gpus/):
#   the workflow of training without labels first, which lessons 04 to 06b follow.

# %% [markdown] tags=["teaching"]
# ### Plan
# - BGRL: learning without negatives (18 minutes): BGRL predicts a node's vector in one damaged view
#   of the graph from another. Its loss is lowest when all vectors collapse into one, so watch their
#   spread too.
# - What did they find? (8 minutes): Cluster the embeddings and compare the clusters with facts that
#   you know. Both objectives find towns, as plain averaging does, and neither finds fraud.
# - Does the objective matter to the trees? (4 minutes): Neither objective's embeddings add much to
#   history features, which already know where a card has paid.
# - Fine-tuning on scarce labels (19 minutes): Give every rival the same few labels, and hide the
#   rest before computing features. Here pre-training brings no clear gain over a network started
#   from random weights.
# - The answer (6 minutes): The objective was not the problem: this graph mostly teaches geography,
#   which the table already holds. More labels help more than pre-training does.
# ### Misconceptions
# - *"A lower loss means better embeddings."* In the figure of the two BGRL runs, the one with the
#   lower loss has almost no spread: every card has nearly the same vector.
# - *"The clusters match the towns, so training has learnt something useful."* In the table of
#   agreement, the warm start finds the towns with no training step, and no network's clusters say
#   much about later fraud.
# - *"Pre-training always helps when labels are scarce."* It helps if what it learns bears on the
#   label. In the last figure, the pre-trained networks have no clear lead over the one from
#   scratch.
# ### Discussion
# - On what kind of graph would you expect an objective without labels to help find fraud? *Listen
#   for:* fraud that shapes the graph itself, such as rings that share devices, nodes with rich
#   features, and a test against a control.
# - The embeddings reveal where people live. What would you check before using them in a decision
#   about a customer? *Listen for:* false alerts compared across places and groups, and whether the
#   gain is worth the risk.
# ### What to cut
# - Nothing else on the core path needs this lesson, so it can be set as reading: 55 minutes.
# - Run *Fine-tuning on scarce labels* without its exercise or a walk through its code, and discuss
#   only the figure: 13 minutes.
# - Give the solutions to the two BGRL exercises: 7 minutes.
