# %% [markdown]
# # 04 · R-GCN: learning from who pays whom
#
# > *"Fraud labels are scarce and late, but we have every payment. Can a model learn from those
# > alone where a card belongs, and so where it would be out of place?"*
#
# In lesson 03 you chose what to average over a node's neighbours. A **relational graph
# convolutional network** (R-GCN) learns what to average. It gives every card and merchant an
# **embedding**: a short vector, or list of numbers, close to those of the nodes it belongs with.
#
# After this lesson you will be able to:
#
# - compute an R-GCN layer by hand, and in DGL;
# - train it without labels, on sampled neighbours;
# - stop it from seeing its own answers;
# - judge it against methods that learn nothing.
#
# **Before you start:** [lesson 03](03_tabular_to_graph.ipynb), for tensors and DGL, and
# [lesson 03b](03b_first_gnn.ipynb), for a first network.
# **Time:** 100 minutes, with under a minute of computing.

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
import torch.nn.functional as F
from torch import nn

from fraudlab import plots
from fraudlab.course import check
from fraudlab_support.drawing import box
from fraudlab_support.optional_dgl import dgl_or_skip
from fraudlab.datasets import load_bank
from fraudlab.graphs.export import to_dgl
from fraudlab.hardware import describe_hardware

dgl = dgl_or_skip()
bank = load_bank(data, rows, seed)
print(describe_hardware(device))

# %% [markdown]
# ## Message passing on four nodes
#
# Card 0 paid merchants 0 and 1; card 1 paid merchant 1. Each node holds a vector of two numbers.
# In **message passing**, every node sends its vector along its edges, and every node averages
# what arrives.

# %%
fig, (left, right) = plots.figure("Each node hears the mean of its neighbours", 2, height=2.5)
top = box(left, (0.18, 0.72), "merchant 0\nsends [2, 0]", plots.MERCHANT)
low = box(left, (0.18, 0.2), "merchant 1\nsends [4, 2]", plots.MERCHANT)
box(left, (0.78, 0.72), "card 0\nhears [3, 1]", plots.CARD, [top, low])
box(left, (0.78, 0.2), "card 1\nhears [4, 2]", plots.CARD, [low])
top = box(right, (0.22, 0.72), "card 0\nsends [1, 0]", plots.CARD)
low = box(right, (0.22, 0.2), "card 1\nsends [3, 4]", plots.CARD)
box(right, (0.82, 0.72), "merchant 0\nhears [1, 0]", plots.MERCHANT, [top])
box(right, (0.82, 0.2), "merchant 1\nhears [2, 2]", plots.MERCHANT, [top, low])
left.set_title("merchant_to_card")
right.set_title("card_to_merchant")
plots.show(fig, "Card 0 hears [3, 1], the mean of [2, 0] and [4, 2]. Merchants hear cards too.")

# %% [markdown]
# ### Exercise: pass the messages (8 minutes)
# `vectors` has one row per sender, and edge `i` carries `vectors[source[i]]` to node `target[i]`.
# Return a tensor with `num_targets` rows: the mean of what each node receives. A node that receives
# nothing gets zeros.
#
# Lesson 03's `bincount` adds up single numbers. For whole rows, start from `total =
# torch.zeros(rows, columns)`. Then `total.index_add_(0, target, messages)` adds row `i` of
# `messages` to row `target[i]` of `total`. A name that ends in `_` changes its tensor in place.


# %% tags=["exercise"]
def mean_message(vectors, source, target, num_targets):
    # HINT: The messages are `vectors[source]`. `torch.bincount(target, minlength=num_targets)`
    # HINT: counts them per node, and `.clamp(min=1)` turns a count of 0 into 1.
    # BEGIN SOLUTION
    total = torch.zeros(num_targets, vectors.shape[1])
    total.index_add_(0, target, vectors[source])
    received = torch.bincount(target, minlength=num_targets).clamp(min=1)
    return total / received[:, None]
    # END SOLUTION


mean_message = check(mean_message)

# %% [markdown]
# This is what DGL's `update_all` did in lesson 03, with a vector in place of one number. `ndata`
# sets the data of every type of node at once.

# %%
# Needs DGL
PAYS = ("card", "card_to_merchant", "merchant")
PAID_BY = ("merchant", "merchant_to_card", "card")
cards, merchants = torch.tensor([0, 0, 1]), torch.tensor([0, 1, 1])
toy = dgl.heterograph({PAYS: (cards, merchants), PAID_BY: (merchants, cards)})
vectors = {
    "card": torch.tensor([[1.0, 0.0], [3.0, 4.0]]),
    "merchant": torch.tensor([[2.0, 0.0], [4.0, 2.0]]),
}
toy.ndata["vector"], heard = vectors, {}
for relation in (PAID_BY, PAYS):
    sender, _, receiver = relation
    heard[receiver] = mean_message(vectors[sender], *toy.edges(etype=relation), 2)
    toy.update_all(
        dgl.function.copy_u("vector", "m"), dgl.function.mean("m", "heard"), etype=relation
    )
    by_dgl = toy.nodes[receiver].data["heard"]
    print(f"{receiver}s hear {heard[receiver].tolist()} by hand, {by_dgl.tolist()} in DGL")

# %% tags=["claims"]
assert heard["card"].tolist() == toy.ndata["heard"]["card"].tolist() == [[3, 1], [4, 2]]
assert heard["merchant"].tolist() == toy.ndata["heard"]["merchant"].tolist() == [[1, 0], [2, 2]]

# %% [markdown]
# ## A weight matrix per relation
#
# A mean has nothing to learn, and it forgets the node itself. So an R-GCN **layer** multiplies the
# mean by one matrix and the node's own vector by another, and adds the two. The numbers in the
# matrices are **weights**, which training will learn. "Where I shop" and "who shops here" are
# different kinds of news, so each relation has its own matrix. That is the R in the name:
#
# $$h'_v \;=\; h_v W_{\text{own}} + b \;+\; \sum_{\text{relations } r}
# \Big(\operatorname*{mean}_{u \,\to\, v \text{ in } r} h_u\Big) W_r$$
#
# Here $h_v$ is node $v$'s vector, $h'_v$ is its new one, and the **bias** $b$ is a learnt constant,
# like a regression's intercept. Only one relation reaches a card; add devices to the graph and the
# sum gains a term. All nodes share the matrices, so their size does not depend on the bank's. For
# the drawing, take matrices that you can apply in your head.

# %%
fig, axes = plots.figure("One layer, as card 0 sees it", height=2.6)
itself = box(axes, (0.08, 0.85), "card 0\n[1, 0]", plots.CARD)
top = box(axes, (0.08, 0.5), "merchant 0\n[2, 0]", plots.MERCHANT)
low = box(axes, (0.08, 0.15), "merchant 1\n[4, 2]", plots.MERCHANT)
mean = box(axes, (0.3, 0.32), "mean\n[3, 1]", sources=[top, low])
news = box(axes, (0.58, 0.32), "times $W_r$, which swaps\n[1, 3]", sources=[mean])
own = box(axes, (0.58, 0.85), "times $W_{own}$, which doubles\n[2, 0]", sources=[itself])
box(axes, (0.9, 0.58), "sum: card 0's\nnew vector\n[3, 3]", plots.CARD, [own, news])
plots.show(fig, "Card 0's own vector, doubled, plus its merchants' mean, swapped, gives [3, 3].")

# %% [markdown]
# In PyTorch a layer is a subclass of `nn.Module`. Its `__init__` makes the parts that hold weights,
# and its `forward` does the arithmetic when you call the layer. `nn.Linear` is a matrix and a bias.
#
# In DGL, `GraphConv(norm="right")` is a mean times a matrix, and `HeteroGraphConv` keeps one per
# relation and sums them. We add the node's own term, then set the weights to the drawing's with
# `load_state_dict`. `width` is the length of a vector.


# %%
# Needs DGL
class DGLLayer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.own = nn.Linear(width, width)
        self.per_relation = {
            name: dgl.nn.GraphConv(width, width, norm="right", bias=False)
            for _, name, _ in (PAYS, PAID_BY)
        }
        self.neighbours = dgl.nn.HeteroGraphConv(self.per_relation)

    def forward(self, graph, vectors):
        news = self.neighbours(graph, vectors)
        # The receivers (`dst` nodes) are the input's first rows. In a whole graph, that is all.
        own = {kind: self.own(vectors[kind][: graph.num_dst_nodes(kind)]) for kind in vectors}
        return {kind: own[kind] + news.get(kind, 0) for kind in vectors}


double, swap, negate = 2 * torch.eye(2), torch.eye(2).flip(0), -torch.eye(2)
by_hand = {
    "card": vectors["card"] @ double + heard["card"] @ swap,
    "merchant": vectors["merchant"] @ double + heard["merchant"] @ negate,
}
layer = DGLLayer(2)
layer.own.load_state_dict({"weight": double, "bias": torch.zeros(2)})
layer.per_relation["merchant_to_card"].load_state_dict({"weight": swap})
layer.per_relation["card_to_merchant"].load_state_dict({"weight": negate})
for kind, result in layer(toy, vectors).items():
    print(f"{kind}s become {by_hand[kind].tolist()} by hand, {result.tolist()} in DGL")

# %% tags=["claims"]
assert by_hand["card"][0].tolist() == [3, 3]
assert all(torch.equal(layer(toy, vectors)[kind], by_hand[kind]) for kind in vectors)

# %% [markdown]
# Card 0 has not heard from card 1, but merchant 1 has. A second layer passes that on: two layers
# reach two hops, from a card to the other customers of its merchants. Between the layers comes a
# **ReLU**, which sets negative numbers to zero. Without that bend, the two layers could only
# average and multiply by matrices.
#
# ## A task that needs no labels
#
# Real cards arrive with an id and no vector. So the first layer reads an **embedding table**: one
# row of 64 numbers per node, random at first and trained like any other weight. The row is the
# network's input; the embedding is its output.
#
# The task is **link prediction**. Take a card and a merchant it paid. Draw a rival merchant at
# random, all being equally likely: a **uniform negative**. Score each pair by the **cosine** of
# the angle between its two embeddings, from 1 (same direction) to -1 (opposite), and ask the real
# pair to win. That cosine is the pair's **link score**. Call one such comparison a contest. To win
# many contests at once, the network must point cards with similar habits, and the merchants they
# use, in the same direction.
#
# ### Exercise: the ranking loss (6 minutes)
# Training makes one number small, the **loss**. Row `i` of `card`, `real` and `rival` holds one
# contest's embeddings. Return the mean of `softplus(sharpness * (rival's cosine - real cosine))`.
# Softplus, $\log(1 + e^x)$, is near zero for a clear win and grows steadily for a defeat.
# `sharpness` stretches the cosine's narrow range so that a clear win is possible.
#
# `F`, torch's collection of functions, has `F.cosine_similarity(a, b)` and `F.softplus`. Use torch
# throughout and return the mean as a tensor. A tensor remembers how it was computed, which training
# needs; `.item()` and NumPy forget.


# %% tags=["exercise"]
def ranking_loss(card, real, rival, sharpness):
    # HINT: `F.cosine_similarity(card, real)` gives one cosine per row. End with `.mean()`.
    # BEGIN SOLUTION
    gap = F.cosine_similarity(card, rival) - F.cosine_similarity(card, real)
    return F.softplus(sharpness * gap).mean()
    # END SOLUTION


ranking_loss = check(ranking_loss)

# %% [markdown]
# ## Seeds and blocks
#
# Training goes in small steps, each on a random **batch** of contests. Two hops through a
# supermarket reach much of the bank, so a step cannot read every neighbour. It samples, working
# backwards from the **seed nodes**, whose embeddings the loss needs (no relation to the random
# seed). Each seed draws a few neighbours; that number is the **fanout**. Then the seeds and those
# neighbours draw again. The edges of one draw form a **block**, and each layer runs on one block,
# the outermost first.

# %%
fig, axes = plots.figure(
    "One contest with fanout [2, 2]: sample leftwards, compute rightwards", height=4
)
is_card = np.array([False, True, False])
for x, name in [(2, "seeds"), (1, "after layer 1"), (0, "table rows")]:
    y = (np.arange(len(is_card)) + 0.5) / len(is_card)
    axes.plot([x], [y[is_card]], "o", color=plots.CARD, zorder=3)
    axes.plot([x], [y[~is_card]], "s", color=plots.MERCHANT, zorder=3)
    axes.text(x, -0.06, name, ha="center")
    for step, style in [(-1, "-"), (0, ":"), (1, "-")] if x else []:
        axes.plot([x, x - 1], [y, y + step / 3 / len(y)], style, color=plots.LEGITIMATE, lw=1)
    is_card = np.stack([~is_card, is_card, ~is_card], axis=1).flatten()
real = box(axes, (2.45, 5 / 6), "real\nmerchant", plots.MERCHANT)
card = box(axes, (2.45, 3 / 6), "card", plots.CARD)
rival = box(axes, (2.45, 1 / 6), "rival\nmerchant", plots.MERCHANT)
high = box(axes, (3.2, 4 / 6), "cosine:\npush up", sources=[real, card])
low = box(axes, (3.2, 2 / 6), "cosine:\npush down", sources=[rival, card])
box(axes, (3.85, 3 / 6), "loss", sources=[high, low])
for x in (1, 2):
    axes.text(x - 0.5, 1.03, f"block {x}", ha="center", weight="bold")
axes.text(2.8, -0.06, "dotted: a node's own vector", color="dimgrey")
axes.set(xlim=(-0.3, 4.1), ylim=(-0.08, 1.08))
plots.show(fig, "27 table rows feed 9 nodes, which feed 3 seeds, whose two cosines feed the loss.")

# %% [markdown]
# We use fanout [5, 5], one number for each layer. A node reads itself and five neighbours, so a
# seed reads at most $(1 + 5)^2$ table rows, however large the bank.
#
# Now the real graph. We train on the payments before 2018, validate on 2018 and test on 2019. A
# **pair** is a card and a merchant with at least one payment between them.

# %%
from fraudlab.datasets import public
from fraudlab.graphs import DynamicGraph

PAIR = ("card", "merchant")
history = DynamicGraph.of(bank.table)
before_2018, before_2019 = history.before("2018-01-01"), history.before("2019-01-01")
print(before_2018.num_nodes, f"and {len(before_2018.edges[PAIR]):,} pairs to train on")


def repeat_share(table):
    """The share of 2018's payments whose pair had met before 2018."""
    year = table.since("2018-01-01").before("2019-01-01").rows
    past = table.before("2018-01-01").rows
    return len(year.join(past, on=PAIR, how="semi")) / len(year)  # "semi" keeps rows that match


print(f"Payments in 2018 that repeat an older pair: {repeat_share(bank.table):.0%}")
if public.find("tabformer-excerpt"):
    print(f"In TabFormer's first user: {repeat_share(load_bank('tabformer-excerpt').table):.0%}")
else:
    print("For TabFormer's figure, run `fraudlab data get tabformer-excerpt`.")

# %% tags=["claims"]
assert repeat_share(bank.table) > 0.55

# %% [markdown]
# ## Hide the answer
#
# We ask whether a card paid a merchant, and hand the network a graph that says so. If that edge
# is in a block, the network can look for the merchant among the card's messages, which will never
# work for a payment that has not happened yet. The usual remedy hides the **target edge**, the one
# being predicted. But it has a reverse edge, and most payments repeat a pair: with one edge per
# payment, Tuesday's coffee gives away Monday's.
#
# ### Exercise: hide the pair (8 minutes)
# Edge `i` joins `card[i]` to `merchant[i]`. `chosen` is a tensor of edge numbers. Return a tensor
# of the numbers, in rising order, of all the edges that join the same pair as a chosen edge, the
# chosen ones included. `torch.isin(a, b)` marks the values of `a` that are in `b`, and
# `mask.nonzero().squeeze(1)` lists the marked positions.


# %% tags=["exercise"]
def edges_of_same_pairs(card, merchant, chosen):
    # HINT: Give each pair one number, `card * (merchant.max() + 1) + merchant`; use `torch.isin`.
    # BEGIN SOLUTION
    pair = card * (merchant.max() + 1) + merchant
    return torch.isin(pair, pair[chosen]).nonzero().squeeze(1)
    # END SOLUTION


edges_of_same_pairs = check(edges_of_same_pairs)

# %% [markdown]
# DGL's **edge-prediction sampler** takes a batch of edges, draws their rivals, and builds the
# blocks without the edges that `exclude` names. Its `sample` returns four things: the nodes whose
# table rows are needed, a small graph of the real pairs, another of the rival pairs, and the
# blocks.
#
# Try four settings of `exclude` on a graph with one edge per payment. An answer is "in sight" if
# the last block still joins its pair directly. A fanout of -1 takes every neighbour.


# %%
def edge_sampler(fanouts, exclude):
    return dgl.dataloading.as_edge_prediction_sampler(
        dgl.dataloading.NeighborSampler(fanouts),
        negative_sampler=dgl.dataloading.negative_sampler.Uniform(1),
        exclude=exclude,
        reverse_etypes={PAYS[1]: PAID_BY[1], PAID_BY[1]: PAYS[1]},
    )


def share_in_sight(graph, batch, fanouts, exclude):
    _, real, _, blocks = edge_sampler(fanouts, exclude).sample(graph, {PAYS: batch})
    card, merchant = real.edges(etype=PAYS)
    one_way = blocks[-1].has_edges_between(card, merchant, etype=PAYS)
    other_way = blocks[-1].has_edges_between(merchant, card, etype=PAID_BY)
    return (one_way | other_way).float().mean().item()


# %%
paid_by_2018 = bank.table.rows_before("2018-01-01")
cards, merchants = (torch.tensor(history.nodes[kind][:paid_by_2018]).long() for kind in PAIR)

# %%
# Needs DGL
torch.manual_seed(seed)
dgl.seed(seed)
per_payment = dgl.heterograph({PAYS: (cards, merchants), PAID_BY: (merchants, cards)})
batch = torch.randperm(paid_by_2018)[:1024]  # random edge numbers
same_pairs = torch.as_tensor(edges_of_same_pairs(cards, merchants, batch))
ways_to_hide = {
    "hide nothing": None,
    "the target edge": "self",
    "and its reverse": "reverse_types",
    "the pair, both ways": lambda _: {PAYS: same_pairs, PAID_BY: same_pairs},
}

# %%
# Needs DGL
fig, panels = plots.figure(
    "Only hiding the whole pair hides the answer", 2, 2.5, sharex=True, sharey=True
)
in_sight = {}
for axes, name, fanouts in zip(
    panels, ["every neighbour", "fanout [5, 5]"], [[-1], [5, 5]], strict=True
):
    in_sight[name] = {
        way: share_in_sight(per_payment, batch, fanouts, exclude)
        for way, exclude in ways_to_hide.items()
    }
    plots.bars(axes, in_sight[name], "share of answers in sight", ".0%")
    axes.set(title=name, xticks=[])
plots.show(fig, "Hiding an edge and its reverse leaves most answers in sight; the pair, none.")

# %% tags=["claims"]
assert in_sight["every neighbour"]["the target edge"] == 1
assert in_sight["every neighbour"]["and its reverse"] > 0.6
assert in_sight["fanout [5, 5]"]["and its reverse"] > 0.3
assert all(shares["the pair, both ways"] == 0 for shares in in_sight.values())
merged = to_dgl(before_2018)
assert share_in_sight(merged, torch.arange(1024), [-1], "reverse_types") == 0

# %% [markdown]
# Hiding the target edge alone leaves every answer in the graph, and hiding its reverse too leaves
# most. A small fanout hides some more, but only by luck. There is a cheaper cure than searching for
# repeats: `before_2018` already merges each pair's payments into one edge, so on that graph
# `"reverse_types"` hides the pair both ways.
#
# ## Train it
#
# The model is the table (`nn.Embedding`) and two layers. `ModuleDict` and `ModuleList` are a dict
# and a list whose contents PyTorch can find when it gathers the weights.


# %%
class DGLNetwork(nn.Module):
    def __init__(self, num_nodes, width=64):
        super().__init__()
        self.table = nn.ModuleDict(
            {kind: nn.Embedding(count, width, sparse=True) for kind, count in num_nodes.items()}
        )
        for part in self.table.values():
            nn.init.normal_(part.weight, std=0.1)
        self.layers = nn.ModuleList([DGLLayer(width), DGLLayer(width)])

    def forward(self, blocks, inputs):
        vectors = {kind: self.table[kind](nodes) for kind, nodes in inputs.items()}
        vectors = self.layers[0](blocks[0], vectors)
        return self.layers[1](blocks[1], {kind: v.relu() for kind, v in vectors.items()})


# %% [markdown]
# Each step computes the loss on a batch. `loss.backward()` then finds the **gradient**: how the
# loss would change with each weight. An **optimiser**'s `step()` moves the weights a little in the
# direction that lowers the loss, by an amount that the learning rate `lr` sets. `zero_grad()`
# clears the last step's gradient, which would otherwise be added in.
#
# We use two optimisers. Every step uses all of the layers' few weights, so they get Adam, the usual
# choice. The table grows with the bank and a step reads only some of its rows, so it gets
# `SparseAdam`, which leaves the other rows alone. A row is updated less often than a layer, so it
# takes larger steps.


# %%
def train_in_dgl(graph, exclude, steps=100):
    torch.manual_seed(seed)
    dgl.seed(seed)
    network, heterograph = DGLNetwork(graph.num_nodes), to_dgl(graph)
    sampler, pairs = edge_sampler([5, 5], exclude), heterograph.num_edges(PAYS)
    for_layers = torch.optim.Adam(network.layers.parameters(), lr=0.01)
    for_table = torch.optim.SparseAdam(network.table.parameters(), lr=0.03)
    losses = []
    for _ in range(steps):
        batch = torch.randint(pairs, [min(1024, pairs // 8)])  # leave most pairs in sight
        inputs, real, rivals, blocks = sampler.sample(heterograph, {PAYS: batch})
        out = network(blocks, inputs)
        # These number the seeds, so they are rows of `out`, not the whole graph's node ids.
        (card, merchant), (_, rival) = real.edges(etype=PAYS), rivals.edges(etype=PAYS)
        loss = ranking_loss(
            out["card"][card], out["merchant"][merchant], out["merchant"][rival], 10
        )
        network.zero_grad()
        loss.backward()
        for_layers.step()
        for_table.step()
        losses.append(loss.item())
    return network, losses


# %% [markdown]
# A falling loss shows only that the network fits the past. To judge it, `HeldOutPairs` takes the
# distinct pairs of a later period and draws a uniform rival for each. Its ROC AUC, AUC for short,
# is the chance that a real pair outscores a rival pair: 0.5 is guessing. It reports **repeated**
# pairs, which the graph already holds, apart from **new** ones, because remembering is easier than
# predicting. Pairs with a card or merchant that the graph has never seen are left out.
#
# Embeddings must come from edges older than the pairs they score: for validation, the training
# graph. Outside training we pass the whole graph as both blocks, so nothing is sampled.

# %%
from fraudlab_support.link_evaluation import HeldOutPairs

pl.Config(float_precision=3, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True)
validation = HeldOutPairs.of(
    before_2018, history.before("2019-01-01", since="2018-01-01"), seed=seed
)

# %%
# Needs DGL
whole = to_dgl(before_2018)
everyone = {kind: whole.nodes(kind) for kind in PAIR}
runs = []
for hidden, exclude in {"nothing": None, "the pair": "reverse_types"}.items():
    network, losses = train_in_dgl(before_2018, exclude)
    auc = validation.embedding_auc(network([whole, whole], everyone))
    runs.append(
        {"hidden": hidden, "first loss": losses[0], "last loss": np.mean(losses[-10:]), **auc}
    )
pl.DataFrame(runs).rename({"new": "AUC, new", "repeated": "AUC, repeated"})

# %% tags=["claims"]
leaky, honest = runs
assert honest["last loss"] < 0.4 * honest["first loss"]
assert leaky["last loss"] < 0.75 * honest["last loss"]
assert abs(leaky["new"] - honest["new"]) < 0.02
assert honest["repeated"] > honest["new"] + 0.05 > 0.87

# %% [markdown]
# It learns, and repeated pairs are much the easier. With the answers in sight the loss is far
# lower, yet new pairs are predicted about equally well: the extra progress was the leak. On this
# bank, hiding does not buy better embeddings. It buys a loss that you can believe.
#
# ## The same layer in plain torch
#
# The rest of the course uses the package's R-GCN, which needs no DGL and runs on a CPU or a GPU.
# Here is its layer. `embedding_bag` is your `mean_message` in one call: it adds up each node's
# neighbours, with edge weights that sum to 1. `nn.Parameter` marks a tensor as weights to be
# learnt. The decorator and the choice of when to multiply are for speed; the formula is the same.

# %% tags=["from-package"]
from fraudlab.models.rgcn import neighbour_mean, RGCNLayer  # noqa: F401

# %% [markdown]
# The package weights a neighbour by 1 + log(payments), so a regular haunt counts for more than
# one visit. Set every count to 1, copy in the weights that DGL has just trained, and the two
# layers should agree on every node.

# %%
# Needs DGL
from fraudlab import graphs

theirs, ours = network.layers[0], RGCNLayer([PAIR, PAIR[::-1]], 64)
ours.own = theirs.own
ours.weight.data = torch.stack([theirs.per_relation[name].weight for _, name, _ in (PAYS, PAID_BY)])
edges = before_2018.edges[PAIR]
# `replace` copies a dataclass, with some of its fields changed.
once_each = replace(before_2018, edges={PAIR: replace(edges, payments=torch.ones(len(edges)))})
table_rows = {kind: network.table[kind].weight for kind in PAIR}
by_torch, by_dgl = ours(graphs.Block.whole(once_each), table_rows), theirs(whole, table_rows)
difference = max((by_torch[kind] - by_dgl[kind]).abs().max().item() for kind in PAIR)
print(f"Largest difference: {difference:.0e}")

# %% tags=["claims"]
assert difference < 1e-4

# %% [markdown]
# They differ by rounding alone. The package's `start_training` wraps this layer in the loop you
# have just read, with larger batches and another optimiser, Adagrad, for the table. It adds two
# things.
#
# First, it prepares for newcomers. A node's input is its row plus a vector shared by its type, and
# training blanks some of the rows. A card issued next year has no row, but its neighbours can still
# place it.
#
# Second, it gives the network a **warm start**. Before any training it averages the random rows
# back and forth along the edges, so that nodes with shared neighbours begin close together, and it
# sets the layers to pass their input on. Step 0 below shows how far that gets with no training at
# all. `model.embed(graph)` gives every node's embedding.

# %%
from fraudlab.models.links import start_training, train_rgcn
from fraudlab.progress import track

trainer = start_training(before_2018, seed=seed, device=device)
print(f"{trainer.settings.steps} steps, fanouts {trainer.settings.fanouts}")
model = trainer.model
untrained = model.embed(before_2018)
curve = [{"step": 0, "loss": None, **validation.embedding_auc(untrained)}]
for step in track(range(1, trainer.settings.steps + 1), "R-GCN"):
    loss = trainer.step().item()
    if step in (1, 10, 30) or step % 50 == 0:
        curve.append(
            {"step": step, "loss": loss, **validation.embedding_auc(model.embed(before_2018))}
        )
pl.DataFrame(curve).rename({"new": "AUC, new", "repeated": "AUC, repeated"})

# %% tags=["claims"]
assert abs(curve[-1]["new"] - curve[-2]["new"]) < 0.01
assert curve[-1]["new"] > honest["new"]
assert 0.7 < curve[0]["new"] < curve[-1]["new"] - 0.03

# %% [markdown]
# ## Is that good?
#
# Validation has levelled off, so we stop and turn to 2019. The network is **frozen**: its weights
# change no more. But the embeddings are recomputed from training plus validation edges, all of
# which the bank has by then. To see what freezing costs, `train_rgcn` (the loop above in one call)
# also fits a fresh model to that graph. Three scores that need no training compete:
#
# - **Popularity**: how many cards have paid the merchant. It ignores the card.
# - **Seen before**: 1 if the pair is in the graph.
# - **Three-step walk**: the chance that a random walk from the card, to one of its merchants and
#   on to one of that merchant's customers, ends its third step at this merchant: "people who shop
#   where you do shop here".

# %%
test = HeldOutPairs.of(before_2019, history.before(np.inf, since="2019-01-01"), seed=seed)
frozen = model.embed(before_2019)
refitted = train_rgcn(before_2019, seed=seed, device=device).embed(before_2019)

print(f"{len(test.source):,} test pairs, {test.repeated.float().mean():.0%} of them repeated")

paid = torch.zeros([before_2019.num_nodes[kind] for kind in PAIR])
paid[before_2019.edges[PAIR].source, before_2019.edges[PAIR].target] = 1
to_merchant, to_card = F.normalize(paid, p=1), F.normalize(paid.T, p=1)  # rows sum to 1
scores = {  # each is [cards, merchants]; `embed` gives unit vectors and a spare last row
    "popularity": paid.sum(0).expand_as(paid),
    "seen before": paid,
    "three-step walk": to_merchant @ to_card @ to_merchant,
    "R-GCN, frozen": (frozen["card"][:-1] @ frozen["merchant"][:-1].T).cpu(),
    "R-GCN, refitted": (refitted["card"][:-1] @ refitted["merchant"][:-1].T).cpu(),
}

# %% [markdown]
# The rivals deserve suspicion too. Most merchants are tiny, while real pairs mostly involve large
# ones, so a uniform rival is easy to spot without looking at the card. For a harder test, give
# each pair the merchant of another real pair. These **popularity-matched** rivals are exactly as
# popular as the real merchants, and only knowing the card can beat them.

# %%
swapped = test.target.clone()
for group in (test.repeated, ~test.repeated):
    swapped[group] = test.target[group].roll(1)  # shift by one: the pairs are in random order
contests = {"uniform": test, "matched": replace(test, random=swapped)}
results = {
    rivals: {name: pairs.auc(lambda c, m, s=score: s[c, m]) for name, score in scores.items()}
    for rivals, pairs in contests.items()
}

title = "Popularity gets most of the way, and a random walk keeps up with the R-GCN"
fig, panels = plots.figure(title, 2, 4.6, rows=2, sharex=True, sharey=True)
for row, rivals in zip(panels, results, strict=True):
    for axes, group in zip(row, ["new", "repeated"], strict=True):
        values = {name: auc[group] for name, auc in results[rivals].items()}
        label = "AUC in 2019 (dotted: guessing)" if rivals == "matched" else ""
        plots.bars(axes, values, label, color=[plots.MUTED] * 3 + [plots.CARD] * 2)
        axes.axvline(0.5, color=plots.LEGITIMATE, linestyle=":", linewidth=1, zorder=0)
        axes.set(title=f"{group} pairs, {rivals} rivals", xlim=(0, 1.15))
plots.show(fig, "Against matched rivals popularity falls to 0.5; the walk and R-GCN stay above it.")
popular, learnt = (
    results["uniform"][name]["new"] - 0.5 for name in ("popularity", "R-GCN, frozen")
)
print(f"New pairs: popularity has {popular / learnt:.0%} of the frozen R-GCN's lead over 0.5.")

# %% tags=["claims"]
uniform, matched = results["uniform"], results["matched"]
assert 0.7 < popular / learnt < 1
assert uniform["seen before"]["repeated"] > max(0.99, uniform["R-GCN, refitted"]["repeated"])
assert all(0.43 < result["seen before"]["new"] < 0.5 for result in results.values())
assert abs(matched["popularity"]["new"] - 0.5) < 1e-6
assert 0.6 < matched["R-GCN, frozen"]["new"] < uniform["R-GCN, frozen"]["new"] - 0.12
assert uniform["R-GCN, refitted"]["new"] > uniform["R-GCN, frozen"]["new"] + 0.015
assert abs(uniform["three-step walk"]["new"] - uniform["R-GCN, refitted"]["new"]) < 0.025
assert abs(matched["three-step walk"]["new"] - matched["R-GCN, refitted"]["new"]) < 0.05

# %% [markdown]
# - **Repeated pairs need no model.** "Seen before" beats the network. One AUC over all pairs
#   would pass memory off as prediction.
# - **On new pairs, most of the lead over guessing is popularity.** Against matched rivals the
#   R-GCN's AUC falls a long way. What remains above 0.5 is what it knows about the card. ("Seen
#   before" dips below 0.5 because some rivals are merchants that the card does use.)
# - **Freezing has a price.** The refitted network, which trained on 2018 too, does better.
# - **On new pairs, the walk is about as good as the refitted network.** Both read the same
#   evidence: shared customers. The network's advantage is its form: 64 numbers per node, which
#   another model can use, where the walk has one number per possible pair.
#
# ## What did it learn?
#
# The network has seen nothing but ids and edges. The simulator knows where each card's holder
# lives, so we can ask whether similar cards share a town. A holder's own cards would match
# trivially, so we look for the nearest card of someone else. The map uses t-SNE, which lays
# vectors out in two dimensions and keeps near neighbours near; long distances on it mean little.

# %%
from sklearn.manifold import TSNE

from fraudlab.models.rgcn import RGCN

if "home_city" in bank.truth.columns:
    holders = bank.transactions["User"].gather(bank.table.rows["source_row"])
    facts = bank.table_truth.with_columns(holders, node=history.nodes["card"]).head(paid_by_2018)
    facts = facts.group_by("node").last().sort("node")
    town, holder = facts["home_city"].to_numpy(), facts["User"].to_numpy()
    same_town = {"any card": (town[:, None] == town)[holder[:, None] != holder].mean()}
    stages = {
        "random weights": RGCN(before_2018.num_nodes).embed(before_2018),
        "warm start only": untrained,
        "trained": model.embed(before_2018),
    }
    for name, embeddings in stages.items():
        points = embeddings["card"][:-1].cpu().numpy()
        nearest = np.where(holder[:, None] != holder, points @ points.T, -1).argmax(1)
        same_town[f"nearest card, {name}"] = (town[nearest] == town).mean()
    for name, share in same_town.items():
        print(f"{name:<31}{share:>4.0%} in the same town")

    layout = TSNE(
        perplexity=min(30, len(points) - 1), max_iter=400, random_state=seed
    ).fit_transform(points)
    fig, axes = plots.figure(
        "Cards gather by home town, which the network was never told", height=4.2
    )
    axes.scatter(*layout.T, 7, plots.MUTED, label="other towns")
    for name in facts["home_city"].cast(pl.String).sort().value_counts(sort=True)["home_city"][:6]:
        axes.scatter(*layout[town == name].T, 9, label=name)
    axes.set(xticks=[], yticks=[], xlabel="t-SNE axis 1", ylabel="t-SNE axis 2")
    fig.legend(loc="outside right center", markerscale=2)
    plots.show(
        fig, "A map of card embeddings, in which the six largest towns form separate patches."
    )
else:
    print("This data set does not record where card holders live.")

# %% tags=["claims"]
assert same_town["nearest card, trained"] > max(0.6, 4 * same_town["any card"])
assert same_town["nearest card, trained"] > 2 * same_town["nearest card, random weights"]
assert same_town["nearest card, warm start only"] > same_town["nearest card, trained"] - 0.05

# %% [markdown]
# People in one town use the same shops, so the towns are in the edges. Training deserves little of
# the credit: the warm start finds them before the first step, by averaging along those edges.
#
# Back to the team's question: is a payment with a low link score a fraud? This is the first time
# that we read a label. `embed`'s spare last row stands in for cards and merchants new in 2019.

# %%
from fraudlab.evaluation import average_precision

start = bank.table.rows_before("2019-01-01")
fraud = bank.table.rows["label"][start:].to_numpy()
card, merchant = (
    np.minimum(history.nodes[kind][start:], paid.shape[at]) for at, kind in enumerate(PAIR)
)
suspicion = {
    "guessing": np.zeros(len(fraud)),
    "pair not seen before": 1 - F.pad(paid, (0, 1, 0, 1))[card, merchant],
    "low link score": -(frozen["card"][card] * frozen["merchant"][merchant]).sum(1).cpu(),
}
precision = {name: average_precision(fraud, score) for name, score in suspicion.items()}
pl.DataFrame({"alert on": list(precision), "average precision": list(precision.values())})

# %% tags=["claims"]
assert 1.3 * precision["guessing"] < precision["low link score"] < 0.05
assert 0.5 < precision["low link score"] / precision["pair not seen before"] < 2

# %% [markdown]
# It is better than guessing, in the same class as "pair not seen before", and far below
# [lesson 02](02_baseline.ipynb)'s baseline. Honest people try new shops and go on holiday.
#
# ### Stretch: do without rivals (15 minutes)
# Any choice of rivals shapes the result, so rank every merchant instead. Give each card a
# shortlist of its `k` best-scoring merchants among those it has not paid. Return the share of the
# new pairs (`card[i]`, `merchant[i]`) that are on their card's shortlist. `score` and `paid` are
# tensors with a row per card and a column per merchant, and `paid` is 1 or 0. A tensor's
# `topk(k).indices` gives the columns of each row's `k` largest values. Before you run the cell
# after it, guess which method wins.


# %% tags=["exercise"]
def shortlist_recall(score, paid, card, merchant, k):
    # HINT: `masked_fill` the paid pairs with `-torch.inf`, then take `topk(k).indices`.
    # BEGIN SOLUTION
    shortlist = score.masked_fill(paid > 0, -torch.inf).topk(k).indices
    return (shortlist[card] == merchant[:, None]).any(1).float().mean().item()
    # END SOLUTION


shortlist_recall = check(shortlist_recall)

# %%
new_pairs = test.source[~test.repeated], test.target[~test.repeated]
recall = {  # each call gets a copy, in case your function writes to `score`
    name: float(shortlist_recall(score.clone(), paid, *new_pairs, 20))
    for name, score in scores.items()
    if name != "seen before"
}
pl.DataFrame({"score": list(recall), "new pairs in the top 20": list(recall.values())})

# %% tags=["claims"]
assert recall["three-step walk"] > max(1.1 * recall["R-GCN, frozen"], recall["R-GCN, refitted"])
assert recall["three-step walk"] > 1.1 * recall["popularity"]
assert 0.7 < recall["R-GCN, frozen"] / recall["popularity"] < 1.3

# %% [markdown]
# The walk wins, and the frozen R-GCN is close to popularity. A likely reason is its training: one
# uniform rival teaches it to reject absurd merchants, with little practice at ordering the rest.
#
# ## The answer
#
# Yes, a model can learn where a card belongs from payments alone: the embeddings gather by town,
# and more often than not they tell which of two equally popular merchants suits a card. But the
# R-GCN has no clear lead over a random walk, and out of place is a long way from fraudulent. Its
# embeddings are not a fraud score; they are candidate features for a fraud model. [Lesson
# 05](05_gpu_training.ipynb) makes them faster to train, and [lesson
# 06](06_embeddings_xgboost.ipynb) measures whether they help XGBoost.
#
# ## When not to use this
#
# - **You only need a link score.** Try "seen before" and the walk first.
# - **The signal is in amounts or timing.** This graph holds neither: five payments in a minute
#   look like five in a year.
# - **Most nodes appear once.** A node with no past edges has nothing to average, and all such
#   strangers of one type get the same embedding.
# - **You would refit under a model that reads the embeddings.** Each fit has its own arbitrary
#   axes. Freeze the network and recompute, or retrain both.

# %% [markdown] tags=["quiz"]
# Q: Cards A and B paid the same cafe, and nothing else joins them. How many R-GCN layers does it
#   take for B's input to affect A's embedding?
# - One, because they share a merchant
#   Why: After one layer, A has heard only what the cafe held at the start.
# + Two, because B is two hops from A
#   Why: The first layer carries B's vector to the cafe, and the second carries the cafe's to A.
# - Three, because the edges must also be reversed
#   Why: Reverse edges are used in every layer, so they cost no extra one.
#
# Q: A graph has one edge per payment, and their reverses. A card paid a cafe three times. You
#   predict one of those payments, and hide its edge and its reverse. Can the network see the
#   answer?
# - No, because both directions are hidden
#   Why: Both directions of one payment are hidden. The pair has two more.
# - No, because it sees ids and never labels
#   Why: In link prediction the edge itself is the label.
# + Yes, through the other two payments
#   Why: They say that this card paid this cafe. Hide the whole pair, or merge its payments into one
#   edge first.
#
# Q: A link model has an AUC of 0.8 on new pairs against uniform rivals, and 0.5 against
#   popularity-matched rivals. What has it learnt?
# + Which merchants are popular
#   Why: A merchant drawn uniformly is usually tiny, so popularity alone beats it.
# - Which merchants suit each card
#   Why: Then it would also beat an equally popular merchant.
# - Which pairs it has seen before
#   Why: Memory is no help on new pairs.

# %% [markdown]
# ## Further reading
#
# - Schlichtkrull et al., [Modeling Relational Data with Graph Convolutional
#   Networks](https://arxiv.org/abs/1703.06103), 2018: the R-GCN.
# - NVIDIA, [Optimizing Fraud Detection in Financial Services with Graph Neural Networks and NVIDIA
#   GPUs][post]: the workflow that this lesson follows.
# - Zhu et al., [Pitfalls in Link Prediction with Graph Neural
#   Networks](https://arxiv.org/abs/2306.00899), 2024: on leaving the target edge in.
# - Poursafaei et al., [Towards Better Evaluation for Dynamic Link
#   Prediction](https://arxiv.org/abs/2207.10128), 2022: "seen before", and harder rivals.
# - Aiyappa et al., [Implicit Degree Bias in the Link Prediction
#   Task](https://arxiv.org/abs/2405.14985), 2025: why uniform rivals reward popularity.
#
# [post]: https://developer.nvidia.com/blog/optimizing-fraud-detection-in-financial-services-with-graph-neural-networks-and-nvidia-gpus/

# %% [markdown] tags=["teaching"]
# ### Plan
# - Message passing on four nodes (13 minutes): Every node sends its vector along its edges, and
#   averages what arrives.
# - A weight matrix per relation (10 minutes): A layer multiplies each relation's mean by its own
#   learnt matrix, and adds the node's own term. Two layers reach two hops.
# - A task that needs no labels (11 minutes): Ask a card to score a merchant that it paid above a
#   random one. Every payment is then a training example.
# - Seeds and blocks (6 minutes): Sample a few neighbours per node, working outwards from the seeds.
#   A step then costs the same however large the bank.
# - Hide the answer (15 minutes): The edge to be predicted is in the graph, and so are its reverse
#   and its repeats. Hide the whole pair, both ways.
# - Train it (11 minutes): With the answers in sight the loss is far lower, yet new pairs are
#   predicted about equally well. Judge on later pairs, not on the loss.
# - The same layer in plain torch (8 minutes): The package's layer computes what DGL's does. Its
#   trainer adds a warm start, and a way to place nodes that it has never seen.
# - Is that good? (12 minutes): Repeated pairs need only memory, and uniform rivals reward
#   popularity. On new pairs, a random walk keeps up with the network.
# - What did it learn? (7 minutes): Cards gather by home town, even before training: averaging along
#   the edges is enough. But a payment that is out of place is seldom a fraud.
# - The answer (7 minutes): Payments alone show where a card belongs. The embeddings are not a fraud
#   score; they are candidate features for a fraud model.
# ### Misconceptions
# - *"A lower training loss means better embeddings."* In the table of the two DGL runs, the one
#   that hides nothing has a far lower loss and about the same AUC on new pairs.
# - *"A high link AUC shows that the network understands each card."* Popularity ignores the card
#   and gets most of the way. The panels with matched rivals show what is left.
# - *"An unlikely link is probably fraud."* The AP of a low link score is in the same class as "pair
#   not seen before", and far below lesson 02's baseline.
# ### Discussion
# - The walk needs no training and predicts links about as well. Why keep the network? *Listen for:*
#   it gives a short vector per node that another model can read, and can take more relations; and
#   that whether this catches fraud is still to be shown.
# - Which rivals would you train against, if the aim is to catch fraud? *Listen for:* harder ones,
#   such as merchants of the same size or town; that these may be merchants the card would really
#   use; that the test should be fraud caught, not link AUC.
# ### What to cut
# - The same layer in plain torch: run without discussing, as later cells need its model (6
#   minutes).
# - The exercise "hide the pair": run its cell unanswered and go to the figure (8 minutes).
# - In "What did it learn?", show only the map and the last table (3 minutes).
