# %% [markdown]
# # 09c · Graph aggregates on public data
#
# > *"Most of your results come from a bank that you simulated yourselves. Show me a result on
# > somebody else's data, beside the best that anyone has published."*
#
# Two public data sets, Tolokers and AMLSim, ask which *accounts* are bad, given the graph and the
# labels of some others. That task is **node classification**. We answer it with XGBoost on
# carefully made graph aggregates, and then give a GNN the same columns.
#
# After this lesson you will be able to:
#
# - turn neighbours' features and labels into columns, with a few matrix products;
# - stop a node's own label from coming back to it in two hops;
# - give each node coordinates that say which community it is in;
# - compare XGBoost and a GNN on a public benchmark, and say what the result is worth.
#
# **Before you start:** [lesson 03](03_tabular_to_graph.ipynb) for graph aggregates and
# [lesson 03b](03b_first_gnn.ipynb) for the GNN. The public graphs need `fraudlab data get tolokers`
# and `fraudlab data get amlsim`.
# **Time:** 60 minutes, with under a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
import numpy as np
import polars as pl
import torch
from scipy.spatial import KDTree
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import quantile_transform
from torch import nn
from torch.nn import functional as F

import fraudlab.pyg  # noqa: F401 (before PyG, which it mends for the newest Pythons)
from torch_geometric.data import Data
from torch_geometric.nn import SAGEConv

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank, public
from fraudlab.datasets.amlsim import read_amlsim
from fraudlab.evaluation import average_precision
from fraudlab_support.static_graph import adjacency_of, averaging
from fraudlab.hardware import describe_hardware
from fraudlab_support.node_classification import amlsim_task, tolokers_task
from fraudlab_support.tolokers import sparse_edges

bank = load_bank(data, rows, seed)
rng = np.random.default_rng(seed)
print(describe_hardware(device), "This lesson's models are small, and stay on the CPU.")

# %% [markdown]
# ## A mean over neighbours is a matrix product
#
# These graphs have no clock: every edge is there from the start. So one **adjacency matrix** holds
# the whole graph, with a 1 in row `i` and column `j` if node `i` hears from node `j`. Divide each
# row by its sum, multiply by a column of values, and every node has the mean of its neighbours.
# Multiply again and it has the mean two hops out.

# %%
tiny = np.array([[0, 1, 1, 1], [1, 0, 1, 0], [1, 1, 0, 0], [1, 0, 0, 0]])
values = np.array([12.0, 6.0, 0.0, 3.0])
tiny_mean = tiny / tiny.sum(1, keepdims=True)
print(tiny_mean.round(2))
print("One hop: ", tiny_mean @ values)
print("Two hops:", tiny_mean @ (tiny_mean @ values))

# %% [markdown]
# Node 0 is a hub, linked to everyone, so being its neighbour says little, like sharing a
# supermarket. We can trust a neighbour less the higher its degree.
#
# ### Exercise: weight against hubs (5 minutes)
# Return each node's weighted mean of its neighbours' `values`, where a neighbour's weight is one
# over that neighbour's degree. `adjacency` is a symmetric NumPy array like `tiny`, and every node
# has a neighbour.


# %% tags=["exercise"]
def mean_against_hubs(adjacency, values):
    # HINT: Divide each column by its sum. Then multiply, and divide by each row's total weight.
    # BEGIN SOLUTION
    weights = adjacency / adjacency.sum(0)
    return weights @ values / weights.sum(1)
    # END SOLUTION


mean_against_hubs = check(mean_against_hubs)
mean_against_hubs(tiny, values)

# %% [markdown]
# The package's `feature_aggregates` makes eight columns from each feature: the mean at one hop and
# at two; this weighted mean; the neighbours' spread, maximum and minimum; and the node's own value
# less each of the two one-hop means. Those differences matter because XGBoost cannot subtract one
# column from another, and "worse than the people around it" is a natural thing to ask.
#
# ## Neighbours' labels, and the echo
#
# The labels of the training nodes are data too, and we may use them as inputs. Those of validation
# and test nodes are hidden, which we write as NaN.
#
# ### Exercise: the share of known fraud (5 minutes)
# `labels` holds 1, 0 or NaN for each node of `adjacency`. Return each node's number of neighbours
# labelled 1, divided by its number of neighbours with any label. A hidden label is not a 0. Every
# node here has a labelled neighbour.


# %% tags=["exercise"]
def share_among_labelled(adjacency, labels):
    # HINT: Two products, one with `labels == 1` and one with `~np.isnan(labels)`.
    # BEGIN SOLUTION
    return (adjacency @ (labels == 1)) / (adjacency @ ~np.isnan(labels))
    # END SOLUTION


share_among_labelled = check(share_among_labelled)
share_among_labelled(tiny, np.array([1, np.nan, 0, 1]))

# %% [markdown]
# One hop is safe, since no node is its own neighbour. Two hops are not: one of your neighbour's
# neighbours is you. We call that the **echo**. To see it, we make a graph from our bank, in which
# two accounts are linked if both paid the same small merchant in 2019. Its matrix is **sparse**:
# only the entries that are not zero are stored, and `@` works as before.

# %%
paid = bank.transactions.filter(Year=2019).select(account="User", merchant="Merchant Name").unique()
paid = paid.filter(pl.len().over("merchant") <= 4)
pairs = paid.join(paid, on="merchant").select("account", "account_right").to_numpy()
accounts = bank.transactions["User"].max() + 1
adjacency = adjacency_of(*pairs.T, accounts)
linked = adjacency.sum(1) > 0
print(f"{linked.sum()} linked accounts, with {adjacency.sum() / linked.sum():.0f} neighbours each")

# %% [markdown]
# The labels are coin flips, half of them hidden, so any feature that predicts them is cheating.
# Ours is the share of known fraud, taken two hops out.

# %%
coin = rng.integers(0, 2, accounts)
training = rng.random(accounts) < 0.5
known = np.where(training, coin, np.nan)
mean = averaging(adjacency)  # each row divided by its sum
with np.errstate(invalid="ignore"):  # an account with no label within reach gets NaN
    with_echo = (mean @ (mean @ (known == 1))) / (mean @ (mean @ ~np.isnan(known)))
parts = {"training nodes": training & ~np.isnan(with_echo), "hidden nodes": ~training & linked}


def auc_by_part(share):
    return {name: roc_auc_score(coin[at], np.nan_to_num(share[at])) for name, at in parts.items()}


print(f"ROC AUC on the training nodes: {auc_by_part(with_echo)['training nodes']:.2f}")

# %% [markdown]
# The feature predicts coin flips. The cure is to compute it **out of fold**, as for target
# encoding. Deal the nodes into folds, and compute each node's feature from the labels in the other
# folds. No walk of any length can then bring its label home. All the folds can go through the graph
# at once, as the columns of one matrix.
#
# ### Exercise: hide each fold in turn (5 minutes)
# Node `i` is in fold `fold[i]`, numbered from 0, and there are `folds` folds. Return a boolean
# array with a row per node and a column per fold. It is True where that fold may see that node's
# label: the label is known, and the node is in a different fold.


# %% tags=["exercise"]
def labels_visible_to_folds(labels, fold, folds):
    # HINT: Compare `fold[:, None]` with `np.arange(folds)`.
    # BEGIN SOLUTION
    return ~np.isnan(labels)[:, None] & (fold[:, None] != np.arange(folds))
    # END SOLUTION


labels_visible_to_folds = check(labels_visible_to_folds)

# %% [markdown]
# The package's version begins with your line. It then multiplies by the mean again and again, which
# is called **diffusion**, and after each step every node reads its own fold's column. A little
# `doubt` pulls a node with few labelled neighbours towards the usual share.

# %% tags=["from-package"]
from fraudlab_support.static_graph import diffused_labels

# %%
out_of_fold = diffused_labels(mean, known, rng.permutation(accounts) % 10, hops=2)[:, 1]
auc = {"all known labels": auc_by_part(with_echo), "out of fold": auc_by_part(out_of_fold)}
title = "Unless it is out of fold, a two-hop feature gives away the training labels"
canvas, panels = plots.figure(title, 2, height=2.4, sharex=True, sharey=True)
for axes, name in zip(panels, auc, strict=True):
    plots.bars(axes, auc[name], "ROC AUC (a guess scores 0.5)", ".2f")
    axes.set_title(name)
plots.show(canvas, "Four bars. Only the feature with the echo, on training nodes, beats a guess.")

# %% tags=["claims"]
assert auc["all known labels"]["training nodes"] > 0.75
assert abs(auc["all known labels"]["hidden nodes"] - 0.5) < 0.12
assert all(abs(value - 0.5) < 0.12 for value in auc["out of fold"].values())

# %% [markdown]
# XGBoost, given the left-hand feature, would lean on it, and find it worthless on every node that
# matters. Notice that hidden nodes get a fold too. They have no label to hide, but this way they
# see as many labels as the training nodes did, and the feature means the same for both.
#
# ### Stretch: measure the echo (10 minutes)
# The echo's share of node `i`'s two-hop mean is entry `i` of the diagonal of `mean @ mean`. On a
# large graph that product does not fit in memory. Return its diagonal without forming it. `mean` is
# a NumPy array whose rows sum to 1, and it need not be symmetric.


# %% tags=["exercise"]
def two_step_echo(mean):
    # HINT: The way out to j and back contributes `mean[i, j] * mean[j, i]`.
    # BEGIN SOLUTION
    return (mean * mean.T).sum(1)
    # END SOLUTION


two_step_echo = check(two_step_echo)
echo = np.asarray(two_step_echo(mean.toarray()))  # this graph is small enough to store in full
print(f"On average {echo[linked].mean():.0%} of an account's two-hop mean is itself")

# %% [markdown]
# ## Where in the graph is a node?
#
# Diffuse any column for long enough and it becomes smooth: nearly equal within each tightly linked
# community, and different between them. Longer still, and even those differences fade. The patterns
# that last longest are the top **eigenvectors** of the adjacency matrix, scaled by degree: columns
# that a step of diffusion shrinks but does not reshape. A node's entries in them are its **spectral
# position**. They need no labels, and they let a model learn that one community is riskier than
# another.

# %% tags=["from-package"]
from fraudlab_support.static_graph import spectral_positions

# %% [markdown]
# Small merchants are mostly local, so our graph's communities should be towns. We check against
# each account's home town, which the graph was never told. The plot leaves out the first
# eigenvector, which says nothing about communities.

# %%
position = spectral_positions(adjacency, width=8)[linked]
homes = bank.truth.select(pl.col("home_city").cast(pl.String), account=bank.transactions["User"])
latest = homes.unique("account", keep="last").sort("account")
home = latest.filter(linked[latest["account"]])["home_city"].alias("home")

nearest = KDTree(position).query(position, k=2)[1][:, 1]  # the very nearest is the account itself
same_town, by_chance = ((home == home[at]).mean() for at in (nearest, rng.permutation(len(home))))
print(f"By eight coordinates, {same_town:.0%} of accounts are nearest to one from their own town.")
print(f"By chance, {by_chance:.0%} would be.")

# %%
plane = position[:, [-2, -3]]  # the top eigenvector comes last
largest = home.value_counts().sort("count", "home", descending=True)["home"][:4]
canvas, axes = plots.figure("Two of eight spectral coordinates begin to sort accounts by town")
axes.scatter(*plane.T, 10, plots.MUTED, label="other towns")
for town in largest:
    axes.scatter(*plane[(home == town).to_numpy()].T, 14, label=town)
axes.set(xlabel="second eigenvector", ylabel="third eigenvector")
axes.legend(title="home town", loc="center left", bbox_to_anchor=(1, 0.5))
plots.show(canvas, "Accounts as dots. Those of one town tend to lie together, with much overlap.")

# %% tags=["claims"]
assert same_town > 4 * by_chance

# %% [markdown]
# ## Tolokers
#
# Tolokers is lesson 03b's real graph of crowd workers, in which the label says who was banned. It
# comes with ten official splits: half the nodes to train, a quarter to validate and a quarter to
# test. `seed` picks one. Its published results are in ROC AUC, so we use that.
#
# XGBoost gets four feature sets, each of which adds one of this lesson's groups of columns.


# %%
def try_feature_sets(task, metric):
    results = task.results(seed % len(task.splits), metric, seed, learning_rate=0.15).rows()
    name, _, test = max(results, key=lambda row: row[1])  # a row is (name, validation, test)
    print(f"{len(task.labels):,} nodes, {task.labels.mean():.0%} of them labelled bad")
    print(f"Validation chooses '{name}', which scores {test:.3f} on the test nodes")
    return {name: test for name, _, test in results}, test


tolokers = {}
if path := public.find("tolokers"):
    workers = tolokers_task(path)
    tolokers, chosen = try_feature_sets(workers, roc_auc_score)
else:
    print("To run this section and the next: fraudlab data get tolokers")

# %% [markdown]
# ## A GNN on the same columns
#
# Lesson 03b's GNN had only each node's own features and degree. A fair contest gives it all of
# XGBoost's columns, but there is a trap. Your label column leaves out your own label, while your
# neighbours' columns are made from it. See what one round of message passing does with our coin
# flips.

# %%
one_hop = diffused_labels(mean, known, rng.permutation(accounts) % 10, hops=1)[:, 0]
passed_on = {
    "out of fold": auc_by_part(one_hop),
    "its neighbours' mean": auc_by_part(mean @ one_hop),
}
for name, each in passed_on.items():
    print(f"{name:<22}ROC AUC {each['training nodes']:.2f} on the training nodes")

# %% tags=["claims"]
assert passed_on["out of fold"]["training nodes"] < 0.62
assert passed_on["its neighbours' mean"]["training nodes"] > 0.75

# %% [markdown]
# The echo is back. So in our network only the first `own` columns, a node's own features, travel
# along edges. All the columns go straight to the **head**, the ordinary layers that give the score.
#
# Each layer also gets three common aids to training. A **residual connection** adds its output to
# its input, so a node keeps what it had. **Layer normalisation** standardises each node's vector,
# and **dropout** zeroes random values during training:
#
# $$h \leftarrow h + \operatorname{dropout}\big(\operatorname{relu}(
# \operatorname{SAGEConv}(\operatorname{norm}(h)))\big)$$


# %%
class ResidualSAGE(nn.Module):
    def __init__(self, own, columns, layers, width=32):
        super().__init__()
        self.own, self.encode, self.dropout = own, nn.Linear(own, width), nn.Dropout(0.2)
        self.convs = nn.ModuleList(SAGEConv(width, width) for _ in range(layers))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(layers))
        self.head = nn.Sequential(nn.Linear(width + columns, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, x, edges):
        h = self.encode(x[:, : self.own]).relu()
        for conv, norm in zip(self.convs, self.norms, strict=True):
            h = h + self.dropout(conv(norm(h), edges).relu())
        return self.head(torch.cat([h, x], 1)).squeeze(1)


# %% tags=["claims"]
toy_x = torch.rand(4, 3, requires_grad=True)
ResidualSAGE(2, 3, 2).eval()(toy_x, torch.tensor(tiny).nonzero().T)[0].backward()
assert toy_x.grad[1:, :2].any() and not toy_x.grad[1:, 2].any()

# %% [markdown]
# XGBoost reads only the order of a column's values, but a network is thrown by long tails. So
# `quantile_transform` reshapes each column into a bell curve. We keep the scores of the epoch that
# validates best. With no layers, the same class is the control: an MLP on the aggregates.


# %%
def network_auc(task, layers, epochs=50):
    number = seed % len(task.splits)
    split, (*_, columns) = task.splits[number], task.feature_sets(number, seed).values()
    columns = quantile_transform(columns, output_distribution="normal", subsample=None)
    x, y = torch.tensor(np.nan_to_num(columns).clip(-3, 3)), torch.tensor(task.labels).float()
    edges = sparse_edges(Data(x, torch.tensor(np.stack(task.undirected.nonzero())).long()))
    train, *held_out = (
        split.at[part].to_list() for part in (split.training, split.validation, split.test)
    )
    torch.manual_seed(seed)
    model, results = ResidualSAGE(task.own.shape[1], x.shape[1], layers), []
    optimiser = torch.optim.AdamW(model.parameters(), lr=0.01, weight_decay=0.1)
    for epoch in range(1, epochs + 1):
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(model.train()(x, edges)[train], y[train]).backward()
        optimiser.step()
        if epoch % 5 == 0:
            logits = model.eval()(x, edges).detach()
            results.append([roc_auc_score(y[nodes], logits[nodes]) for nodes in held_out])
    return max(results)[1]  # the test score beside the best validation score


# %%
PUBLISHED = {"GraphSAGE": 0.824, "GAT-sep": 0.838, "Polynormer-r": 0.859}
if tolokers:
    networks = {"MLP": network_auc(workers, layers=0), "GNN": network_auc(workers, layers=2)}
    groups = {"XGBoost, {}": tolokers, "{}, all columns": networks, "published: {}": PUBLISHED}
    bars = {form.format(name): auc for form, each in groups.items() for name, auc in each.items()}
    colours = [plots.CARD] * 4 + [plots.MERCHANT] * 2 + [plots.LEGITIMATE] * 3
    canvas, axes = plots.figure("On Tolokers, the columns matter more than the model", height=3.8)
    plots.bars(axes, bars, "test ROC AUC (ours: one split; published: mean of ten)", color=colours)
    axes.set_xlim(0.5, 0.92)
    plots.show(canvas, "Bars. With all the columns, XGBoost, MLP and GNN are near Polynormer-r.")

# %% tags=["claims"]
if tolokers:
    own, near, _, every = tolokers.values()
    assert near > own + 0.05
    assert near - own > 2 * (chosen - near)
    assert chosen > 0.85
    assert abs(every - PUBLISHED["Polynormer-r"]) < 0.02
    assert min(networks.values()) > every - 0.025
    assert networks["GNN"] > max(networks["MLP"] - 0.01, PUBLISHED["GraphSAGE"])

# %% [markdown]
# The axis starts at a guess. Most of the gain comes from the plainest step, the neighbours'
# features. Given the same columns, the GNN comes within a hundredth or two of XGBoost. So does the
# MLP, since the aggregates have done most of the message passing already. GADBench, a benchmark of
# 29 models on ten graphs, found that tree ensembles on neighbour aggregates can beat even GNNs that
# were designed to detect anomalies.
#
# One split is too little to rank models this close; [the manual](../docs/performance.md) has
# XGBoost on all ten. Compare with the published figures carefully. Our last two feature sets take
# training labels as inputs, so only the second is like for like with a network that reads features
# alone. And we chose our columns and settings on validation nodes, which are test nodes in other
# splits.
#
# ## AMLSim
#
# AMLSim is IBM's simulator of transfers between accounts, with laundering planted as cycles and as
# fan-ins, where many accounts pay one. An account's own features describe its transfers: how many,
# how large, when and with how many partners, in and out. Direction matters here, so the aggregates
# are made once over the accounts that pay it and once over those that it pays. We test on a random
# 40% of accounts.

# %%
amlsim = {}
if path := public.find("amlsim"):
    sample = read_amlsim(path)
    amlsim, chosen = try_feature_sets(amlsim_task(sample), average_precision)
    title = "On AMLSim, neighbours add to an account's own transfers"
    canvas, axes = plots.figure(title, height=2.4)
    plots.bars(axes, amlsim, "XGBoost's test average precision")
    plots.show(
        canvas, "Bars. Every feature set with neighbours is above an account's own features."
    )
else:
    print("To run this section: fraudlab data get amlsim")

# %% tags=["claims"]
if amlsim:
    assert chosen > amlsim["own features"] + 0.03
    assert all(value > amlsim["own features"] for value in list(amlsim.values())[1:])

# %% [markdown]
# The first bar is suspiciously good for a crime that is supposed to show only in the graph. Before
# trusting a benchmark, look for the rule that its generator left behind.

# %%
if amlsim:
    label = sample.accounts["label"]
    ends = label.gather(sample.transfers["source"]) + label.gather(sample.transfers["target"])
    small = sample.transfers["amount"] < 100
    giveaway = (ends.filter(small) == 2).mean()
    print(f"{giveaway:.1%} of the {small.sum():,} transfers under 100 are between two launderers")

# %% tags=["claims"]
if amlsim:
    assert giveaway > 0.99

# %% [markdown]
# In this sample, only launderers send small sums. No bank is so lucky, so the level of these scores
# says nothing about real laundering. The gain over own features is the result, and it needs a
# caution too: a random split leaves some members of most rings labelled. That is the position of an
# investigator with a ring half uncovered, and not of a model that must find next month's.
#
# ## The answer
#
# On both public graphs, neighbours add clearly to what a node says about itself, and XGBoost can
# collect that gain from aggregates. On Tolokers it is level with the best published figure that we
# found, though only with training labels and spectral positions among its inputs. A GNN on the same
# columns comes close. Ask any network proposed for such a task to beat that baseline.
#
# ## When not to use this
#
# - **Your graph has a clock.** Folds stop a label reaching its own node, but not from arriving
#   early. Use only labels known at the time, as [lesson 09](09_attention.ipynb) does.
# - **New nodes arrive.** Spectral positions belong to one graph, and a new graph gives new axes.
# - **Labels are very scarce.** The label columns are then mostly the usual share.
#   [Lesson 10](10_gtan.ipynb) varies the labelled share.
# - **You have hundreds of features.** Eight aggregates of each are too many for XGBoost. Choose
#   some, or let a network learn what to aggregate.

# %% [markdown] tags=["quiz"]
# Q: You add "share of fraud two hops away", from training labels only and with no folds. No test
#   label was used. What do you expect?
# - An honest feature, since no test label can have leaked into it
#   Why: Two hops lead back to the node itself, so in training the feature holds its own label.
# - A test score that is too good, and a fall in production
#   Why: Test nodes have no label to echo, so the test is not flattered.
# + A model that leans on it in training, and does worse on the test nodes
#   Why: In training, each node's own label comes back to it. On test nodes it does not.
#
# Q: A node has ten neighbours: one known to be fraud, one known to be legitimate, and eight with
#   hidden labels. What is its share of known fraud?
# - One in ten
#   Why: That counts every hidden label as legitimate, so a node looks safer the less you know.
# + One in two
#   Why: Only the two labelled neighbours are evidence.
# - Nine in ten
#   Why: That counts every hidden label as fraud.
#
# Q: XGBoost was trained on January's spectral positions. In February you compute the positions
#   afresh on the grown graph, and feed them to the same model. What is the danger?
# + The axes may have flipped or swapped, so the model's splits mean something else
#   Why: An eigenvector's sign is arbitrary, and their order can change. Retrain the model with the
#   positions.
# - The positions will have picked up February's labels, which have not arrived yet
#   Why: Spectral positions use no labels.
# - There is none, provided that the graph still has the same communities as before
#   Why: A few edges can flip or reorder the axes, even when the communities stay.
#
# Q: Neighbours' labels give a large gain when accounts are split at random. Which job does that
#   result speak for?
# - Finding next month's rings, of which no member is known yet
#   Why: A wholly new ring has no labelled neighbours. Test for that by holding out whole rings.
# + Finding the rest of a ring of which some members are known
#   Why: A random split leaves labelled members in most rings, and the gain comes from reading them.
# - Scoring a new account that has made no transfers so far
#   Why: Such an account has no neighbours to read.

# %% [markdown]
# ## Further reading
#
# - Platonov et al., [A Critical Look at the Evaluation of GNNs under
#   Heterophily](https://arxiv.org/abs/2302.11640): Tolokers, its splits, and the figures for
#   GraphSAGE and GAT-sep, a GAT that keeps a node's own vector apart from its neighbours'.
# - Tang et al., [GADBench: Revisiting and Benchmarking Supervised Graph Anomaly
#   Detection](https://arxiv.org/abs/2306.12251), NeurIPS 2023: tree ensembles on neighbour
#   aggregates, beside GNNs.
# - Deng et al., [Polynormer](https://arxiv.org/abs/2403.01232), ICLR 2024: the figure for
#   Polynormer-r, a transformer for graphs.
# - IBM, [AMLSim](https://github.com/IBM/AMLSim): the simulator and its samples.

# %% [markdown] tags=["teaching"]
# ### Plan
# - A mean over neighbours is a matrix product (12 minutes): With no clock, one matrix holds the
#   graph. Each product with it takes a mean one hop further out, and gives XGBoost another column.
# - Neighbours' labels, and the echo (20 minutes): Two hops lead back to the node itself, so a label
#   feature can predict even coin flips. Compute it from other folds' labels.
# - Where in the graph is a node? (6 minutes): The patterns that diffusion smooths away most slowly
#   are coordinates for a node's community. They need no labels.
# - Tolokers (3 minutes): On a real graph, XGBoost gets one more group of columns at a time, and the
#   validation nodes choose among them.
# - A GNN on the same columns (8 minutes): Label columns must not travel along edges, or the echo
#   returns. With the same columns, XGBoost, an MLP and a GNN end close together.
# - AMLSim (5 minutes): Neighbours help here too, but the simulator left a giveaway in the amounts.
#   Look for one before you trust a benchmark's level.
# - The answer (6 minutes): On both public graphs neighbours add clearly, and XGBoost collects that
#   gain from aggregates. Ask any proposed network to beat it.
# ### Misconceptions
# - *"If no test label is used, nothing can leak."* A training node's own label comes back in two
#   hops. In the first figure the feature predicts coin flips on training nodes and nothing on
#   hidden ones.
# - *"If the graph helps, we need a GNN."* On Tolokers the second feature set, with plain aggregates
#   of features, has most of the gain.
# - *"A high score on a public set shows that the method finds real laundering."* In AMLSim a small
#   amount gives the launderers away, as the last cell shows.
# ### Discussion
# - Why might graph aggregates add so much here, and so much less against card fraud? *Listen for:*
#   the bank's history features already read a card's and a merchant's past; here there is no clock
#   or label delay, bad nodes are common, and their neighbours are often labelled.
# - How would you split AMLSim to test for rings that nobody has found yet? *Listen for:* hold out
#   whole rings or a later period, and expect the neighbours' labels to be worth less.
# ### What to cut
# - Skip *Where in the graph is a node?*, and describe the last feature set as coordinates for a
#   node's community: 6 minutes.
# - Show the solution of the exercise on the share of known fraud: 4 minutes.
# - Skip *AMLSim*: 5 minutes.
