# %% [markdown]
# # 06b · What embeddings learn
#
# > *"Self-supervised embeddings added little against our card fraud. Did we train them for the
# > wrong thing? And what is in them, if it is not fraud?"*
#
# A network's **objective** is the loss that it is trained to lower. A self-supervised objective
# makes its own targets from the graph, and needs no labels. Lesson 04's was link prediction. Here
# we try a second, and look inside the embeddings that each one gives.
#
# After this lesson you will be able to:
#
# - train a network with BGRL, an objective that needs no negative samples;
# - detect embeddings that have collapsed, which the loss does not show;
# - cluster embeddings to find out what they hold;
# - test them with a linear probe, beside controls that were never trained.
#
# **Before you start:** [lesson 04](04_rgcn.ipynb) for the R-GCN and link prediction, and
# [lesson 06](06_embeddings_xgboost.ipynb) for embeddings as XGBoost's inputs.
# **Time:** 45 minutes, with under a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
import copy

import numpy as np
import polars as pl
import torch
import torch.nn.functional as F
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.preprocessing import scale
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
from fraudlab.pipeline.split import split_by_time
from fraudlab.pipeline.featurizer import side_by_side
from fraudlab.progress import track

bank = load_bank(data, rows, seed)
pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True)
print(describe_hardware(device))

# %% [markdown]
# We train an R-GCN by link prediction on the initial window, which is the payments before the first
# snapshot. XGBoost, at the end, learns from later ones and is tested on 2019. The bank's fraud
# comes in bursts, as in lesson 02.

# %%
device = pick_device(device)
table = bank.table.before("2020-01-01")
schedule = plan_schedule(table)
sample = max(30_000, len(table) // 20)
split = split_by_time(table, schedule.first_snapshot, "2018-09-01", "2019-01-01", sample, seed)
history = DynamicGraph.of(table)
initial = history.before(schedule.first_snapshot)
networks = {"link prediction": train_rgcn(initial, seed=seed, device=device)}

# %% [markdown]
# ## BGRL: learning without negatives
#
# Link prediction pushes a real merchant above a random one, the negative sample, so what it learns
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
# Row `i` of the tensors `predicted` and `target` describes the same node. The rows do not have
# length 1. Return the loss, which is 0 if every pair points the same way, and 4 if opposite ways:
#
# $$L = \operatorname*{mean}_i \big(2 - 2 \cos(\text{predicted}_i, \text{target}_i)\big)$$


# %% tags=["exercise"]
def bgrl_loss(predicted, target):
    # HINT: `F.cosine_similarity` gives one cosine per row.
    # BEGIN SOLUTION
    return (2 - 2 * F.cosine_similarity(predicted, target)).mean()
    # END SOLUTION


bgrl_loss = check(bgrl_loss)

# %% [markdown]
# ### Exercise: follow slowly (3 minutes)
# Return a target weight's new value, with `momentum` for $m$. Repeated at every step, this is an
# **exponential moving average**:
#
# $$\text{target} \leftarrow m \cdot \text{target} + (1 - m) \cdot \text{online}$$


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
# The plain run has collapsed, so we stop it early and keep the other. A self-supervised loss says
# little about whether its vectors are any use. We have to look at them.
#
# ## What did they find?
#
# The networks saw only who paid whom: no place, amount, kind of shop or label. So anything of that
# sort in the embeddings was worked out from the edges. We group the cards into twelve clusters with
# **k-means**, which puts each vector with the nearest of k centres, and compare the clusters with
# three facts about each card: its usual town, its usual kind of shop, and whether it is defrauded
# later. The measure is **adjusted mutual information**: 1 if two groupings are the same, and 0 if
# they agree no better than chance. There are two controls that take no training step: a network
# with random weights, and one with only the package's **warm start**, which averages random rows
# along the edges before training begins.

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
# found it. Random weights miss it, but the warm start alone does about as well: averaging along the
# edges is enough to find towns. The clusters say almost nothing about which cards will be
# defrauded, and the table already has a column for the town. A self-supervised objective learns
# what is common in a graph, and fraud is rare.
#
# ## A linear probe
#
# Clusters show only the strongest pattern. Papers on self-supervised learning use a more direct
# test, the **linear probe**: freeze the embeddings, and train a linear classifier on them. It is
# too simple to work much out for itself, so a good score means that the fact was already there.
#
# ### Exercise: probe the embeddings (6 minutes)
# The NumPy array `vectors` has a row per node, `fact` has each node's class, and `labelled` is a
# boolean mask. Train scikit-learn's `LogisticRegression()`, with its defaults, on the labelled
# nodes. Return its accuracy on the others.


# %% tags=["exercise"]
def linear_probe(vectors, fact, labelled):
    # HINT: `fit` on the rows `labelled`. `score` gives the accuracy, here on the rows `~labelled`.
    # BEGIN SOLUTION
    probe = LogisticRegression().fit(vectors[labelled], fact[labelled])
    return probe.score(vectors[~labelled], fact[~labelled])
    # END SOLUTION


linear_probe = check(linear_probe)

# %% [markdown]
# We label a fifth of the cards with their town, and ask for the rest. Each column is standardised
# first, so that no network gains from its vectors' scale.

# %%
town = facts["usual town"].to_numpy()
labelled = np.random.default_rng(seed).random(len(town)) < 0.2
scaled = {name: scale(each.astype(float)) for name, each in card_vectors.items()}
accuracy = {name: linear_probe(each, town, labelled) for name, each in scaled.items()}
accuracy["always the largest town"] = np.mean(town[~labelled] == towns[0])
canvas, axes = plots.figure("A few labels are enough to read a card's town", height=2.5)
plots.bars(axes, accuracy, "accuracy on the unlabelled cards", ".2f")
plots.show(canvas, "Bars. Both trained networks and the warm start are far above random weights.")
print(f"{labelled.sum()} labelled cards, for {len(set(town))} towns")

# %% tags=["claims"]
for name in [*networks, "warm start only"]:
    assert accuracy[name] > max(0.6, accuracy["random weights"] + 0.25)
assert accuracy["warm start only"] > max(accuracy.values()) - 0.03

# %% [markdown]
# This is the promise of self-supervised learning: a few labels go a long way, if the graph holds
# the fact that you ask for. Here, though, the warm start does as well with no training.
#
# The probe is also a warning. Where people live can stand in for income or ethnicity, so removing
# the address columns from a model does not remove the address if the embeddings stay.
#
# ### Stretch: count the directions in use (10 minutes)
# Collapse can be partial: the vectors differ, but along only a few directions. `vectors` is a NumPy
# array with a row per node. Let $\lambda_i$ be the eigenvalues of the covariance matrix of its
# columns: the variances of its principal components. Return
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
# Neither has collapsed to a line, and neither fills its 64 dimensions. XGBoost is given only the
# eight directions that vary most.
#
# ## Does the objective matter to XGBoost?
#
# Each network is frozen and run on each snapshot, as in lesson 06. BGRL never compares a card with
# a merchant, so its "link score" is a cosine with no trained meaning. XGBoost is free to ignore it.


# %%
past = history_features(table, schedule.windows, split.at)
tabular = side_by_side(row_features(table, split.at), past)
scored = {"history": split.test_scores(tabular, seed, device)}
for name, network in networks.items():
    embedded = Embedder.freeze(network, initial).features(history, schedule, split.at)
    scored[f"+ {name}"] = split.test_scores(side_by_side(tabular, embedded), seed, device)

is_fraud, cards = split.labels[split.test], split.test_rows["card"]
level, gain = compare(is_fraud, scored, cards), compare(is_fraud, scored, cards, against="history")
print(f"{'':<19}{'average precision':<25}gain over history")
for name in scored:
    print(f"{name:<19}{level[name]!s:<25}{gain[name]:+.3f}")

# %% tags=["claims"]
assert all(each.value < 0.05 for each in gain.values())
assert abs(level["+ BGRL"].value - level["+ link prediction"].value) < 0.04

# %% [markdown]
# The two objectives end close together, and neither adds much. Both networks learnt the same map,
# and the history features already know whether a card has paid in this town before. An interval can
# even lie below zero: columns that say nothing new still give XGBoost more to overfit.
#
# ## The answer
#
# Another self-supervised objective did not help. Link prediction and BGRL both learn where people
# shop, which is the main thing that this graph has to teach, and which the table already says. For
# embeddings that are trained on the fraud labels, and the slow rings that they help to catch, see
# [lesson 06](06_embeddings_xgboost.ipynb).
#
# Three checks carry over to any embedding: watch the spread as well as the loss, cluster and probe
# the vectors for facts that you know, and set an untrained network beside the trained one.
#
# ## When not to use this
#
# - **BGRL, when you need a score for a pair.** Link prediction trains one, and BGRL does not. BGRL
#   was designed for nodes with rich features, and ours have none, so this was a hard test for it.
# - **A probe, as proof that a fact is absent.** It finds only what a linear model can read.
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
# Q: A linear probe reads a card's town well from a trained network's embeddings. Which further
#   probe tells you whether the training deserves the credit?
# + The same probe, on the network as it was before training
#   Why: A control takes out the one thing that is claimed to matter. Averaging along edges can find
#   towns by itself.
# - The same probe, on a network that was trained for twice as many steps
#   Why: Both would be trained, so neither shows what happens without it.
# - The same probe, given the towns of twice as many cards
#   Why: That measures what labels are worth, not the network's training.

# %% [markdown]
# ## Further reading
#
# - Thakoor et al., [Large-Scale Representation Learning on Graphs via
#   Bootstrapping](https://arxiv.org/abs/2102.06514): BGRL. It also swaps the two views and averages
#   the losses, which we leave out to halve the work.
# - NVIDIA, [Optimizing Fraud Detection in Financial Services with Graph Neural Networks and NVIDIA
#   GPUs](https://developer.nvidia.com/blog/optimizing-fraud-detection-in-financial-services-with-graph-neural-networks-and-nvidia-gpus/):
#   the workflow of self-supervised embeddings followed by XGBoost.

# %% [markdown] tags=["teaching"]
# ### Plan
# - BGRL: learning without negatives (18 minutes): BGRL predicts a node's vector in one damaged view
#   of the graph from another. Its loss is lowest when all vectors collapse into one, so watch their
#   spread too.
# - What did they find? (8 minutes): Cluster the embeddings and compare the clusters with facts that
#   you know. Both objectives find towns, as plain averaging does, and neither finds fraud.
# - A linear probe (10 minutes): Freeze the embeddings and train a linear classifier on a few
#   labels. It reads a card's town, so dropping the address columns does not drop the address.
# - Does the objective matter to XGBoost? (4 minutes): Neither objective's embeddings add much to
#   history features, which already know where a card has paid.
# - The answer (5 minutes): Both self-supervised objectives learn geography, which the table already
#   holds. Look inside an embedding before you rely on it.
# ### Misconceptions
# - *"A lower loss means better embeddings."* In the figure of the two BGRL runs, the one with the
#   lower loss has almost no spread: every card has nearly the same vector.
# - *"The clusters match the towns, so training has learnt something useful."* In the table of
#   agreement, the warm start finds the towns with no training step, and no network's clusters say
#   much about later fraud.
# - *"An embedding that probes well will improve the fraud model."* It must hold something that
#   bears on fraud, and that the other columns lack. The last table shows no such gain.
# ### Discussion
# - On what kind of graph would you expect a self-supervised objective to help find fraud? *Listen
#   for:* fraud that shapes the graph itself, such as rings that share devices, nodes with rich
#   features, and a test against a control.
# - The embeddings reveal where people live. What would you check before using them in a decision
#   about a customer? *Listen for:* false positives compared across places and groups, and whether
#   the gain is worth the risk.
# ### What to cut
# - Nothing on the core path needs this lesson, so it can be set as reading: 45 minutes.
# - Give the solution of the probe exercise, and discuss only its figure: 6 minutes.
# - Give the solutions to the two BGRL exercises: 7 minutes.
