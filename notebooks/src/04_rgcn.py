# %% [markdown]
# # 04 · R-GCN: learning from who pays whom
#
# > *"Our links are of several kinds, and our fraud labels are scarce and late. Can a network tell
# > the kinds apart, and learn from the payments alone?"*
#
# Lesson 03b's network had one type of edge, and learnt from labels. A **relational graph
# convolutional network** (R-GCN) takes several types. Here you build one, and then train it with
# no labels.
#
# After this lesson you will be able to:
#
# - write an R-GCN layer, and say when its extra weights matter;
# - train it by link prediction, without letting it see its answers;
# - judge it against methods that learn nothing.
#
# **Before you start:** [lesson 03](03_tabular_to_graph.ipynb) for relations, and
# [lesson 03b](03b_first_gnn.ipynb) for layers and the training loop.
# **Time:** 70 minutes, with under a minute of computing.

# %% tags=["parameters"]
data = "simulated"
columns = None
rows = 300_000
seed = 0
device = "auto"

# %%
from dataclasses import replace

import numpy as np
import polars as pl
import torch
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize
from torch import nn
from torch.nn import functional as F

import fraudlab.pyg  # noqa: F401 (before PyG, which it mends for the newest Pythons)
from torch_geometric.nn import RGCNConv
from torch_geometric.utils import scatter

from fraudlab import plots
from fraudlab.course import check
from fraudlab.evaluation import average_precision, compare
from fraudlab.graphs import DynamicGraph
from fraudlab.hardware import describe_hardware
from fraudlab.pipeline.split import split_of
from fraudlab_support.drawing import box
from fraudlab_support.link_evaluation import HeldOutPairs
from fraudlab_support.optional_dgl import dgl_or_skip
from fraudlab_support.payments import load_payments

dgl = dgl_or_skip()
payments = load_payments(data, columns, rows, seed)
table = payments.table
print(describe_hardware(device))

# %% [markdown]
# ## A weight matrix per relation
#
# "Shares a device with" and "is paid by" are different kinds of news, and one mean over all
# neighbours would blend them. An R-GCN takes a mean for each relation $r$, and gives each its own
# matrix $W_r$:
#
# $$h'_v = h_v W_\text{own} +
# \sum_r \Big(\operatorname*{mean}_{u \to v \text{ in } r} h_u\Big) W_r$$
#
# As before, $h_v$ is node $v$'s vector and $h'_v$ its new one. If only one relation reaches a node,
# that is lesson 03b's GraphSAGE layer.

# %%
canvas, axes = plots.figure("One R-GCN layer, as node 0 sees it", height=3.2)
itself = box(axes, (0.06, 0.9), "node 0\n[1, 0]", plots.CARD)
first = box(axes, (0.06, 0.64), "node 1\n[2, 0]")
second = box(axes, (0.06, 0.38), "node 2\n[4, 2]")
third = box(axes, (0.06, 0.12), "node 3\n[1, 1]")
shares = box(axes, (0.3, 0.51), "mean over\nshared devices\n[3, 1]", sources=[first, second])
payers = box(axes, (0.3, 0.12), "mean over\npayers\n[1, 1]", sources=[third])
terms = [
    box(axes, (0.6, 0.9), "$W_{own}$ doubles\n[2, 0]", sources=[itself]),
    box(axes, (0.6, 0.51), "$W_{device}$ swaps\n[1, 3]", sources=[shares]),
    box(axes, (0.6, 0.12), "$W_{payer}$ negates\n[-1, -1]", sources=[payers]),
]
box(axes, (0.9, 0.51), "sum: node 0's\nnew vector\n[2, 2]", plots.CARD, terms)
plots.show(canvas, "Node 0's vector and two relations' means each meet a matrix, and are added.")

# %% [markdown]
# ### Exercise: write the R-GCN layer (10 minutes)
# `h` has a row per node. `relations` is a list with an `edge_index` for each relation, and
# `w_relations[r]` is that relation's matrix. Return the tensor of new vectors.
#
# `scatter(messages, target, dim_size=len(h), reduce="mean")` gives each node the mean of the rows
# sent to it, or zeros if there are none.


# %% tags=["exercise"]
def rgcn_layer(h, relations, w_own, w_relations):
    # HINT: Start with `h @ w_own`. Loop over `zip(relations, w_relations)`, and add each term.
    # HINT: The messages are `h[source]`, or, a little faster, `h.index_select(0, source)`.
    # BEGIN SOLUTION
    new = h @ w_own
    for (source, target), w in zip(relations, w_relations, strict=True):
        messages = h.index_select(0, source)
        new = new + scatter(messages, target, dim_size=len(h), reduce="mean") @ w
    return new
    # END SOLUTION


rgcn_layer = check(rgcn_layer)

# %% [markdown]
# PyG's version is `RGCNConv`. It takes all the edges together, with each one's relation number.

# %%
h = torch.tensor([[1.0, 0.0], [2.0, 0.0], [4.0, 2.0], [1.0, 1.0]])
edge_index, edge_type = torch.tensor([[1, 2, 3], [0, 0, 0]]), torch.tensor([0, 0, 1])
w_own, w_relations = 2 * torch.eye(2), torch.stack([torch.eye(2).flip(0), -torch.eye(2)])
by_hand = rgcn_layer(h, [edge_index[:, edge_type == r] for r in (0, 1)], w_own, w_relations)

layer = RGCNConv(2, 2, num_relations=2, bias=False)
layer.load_state_dict({"root": w_own, "weight": w_relations})
print("by hand:", by_hand.tolist())
print("PyG:    ", layer(h, edge_index, edge_type).tolist())

# %% [markdown]
# DGL's is `RelGraphConv`, and is worth being able to read. But **DGL is dormant**: as of April 2026
# its [last release](https://github.com/mlcommons/inference/issues/2498) was that of September 2024,
# and NVIDIA [advises](https://github.com/rapidsai/cugraph-gnn/pull/170) the users of its DGL
# extension to move to the PyG one. Choose PyG for new work.

# %%
# Needs DGL
theirs = dgl.nn.RelGraphConv(2, 2, num_rels=2, bias=False)
theirs.load_state_dict({"loop_weight": w_own, "linear_r.W": w_relations})
share_of_mean = torch.tensor([[0.5], [0.5], [1.0]])  # DGL adds the messages up, so we scale them
by_dgl = theirs(dgl.graph(tuple(edge_index)), h, edge_type, share_of_mean)
print("DGL:    ", by_dgl.tolist())

# %% tags=["claims"]
assert by_hand[0].tolist() == [2, 2]
assert torch.equal(by_hand, layer(h, edge_index, edge_type)) and torch.equal(by_hand, by_dgl)

# %% [markdown]
# ## Do the extra weights matter?
#
# We test that in a small world built for the purpose, where three relations reach every account. A
# mule mostly **shares devices** with mules, is mostly **paid by** victims, and **pays** anybody.
# Mules are a little high on three features, and victims on three others.


# %%
def simulate_roles(count):
    torch.manual_seed(seed)
    luck = torch.rand(count)
    mule, victim = luck < 0.1, luck > 0.8
    x = torch.randn(count, 6) + 0.5 * torch.stack([mule] * 3 + [victim] * 3, dim=1)
    target = torch.arange(count).repeat(4)  # four neighbours in each relation

    def relation(usual_for_a_mule):
        source = torch.randint(count, target.shape)
        chosen = mule[target] & (torch.rand(target.shape) < 0.75)
        source[chosen] = usual_for_a_mule.float().multinomial(int(chosen.sum()), True)
        return torch.stack([source, target])

    return x, mule.float(), [relation(mule), relation(victim), relation(torch.ones(count))]


x, y, account_relations = simulate_roles(12_000)
training, validation, test = np.split(np.arange(len(x)), [6_000, 8_000])

# %% [markdown]
# The module holds the matrices, and `nn.Parameter` marks a tensor as weights to be learnt. With
# `shared=True` there is one matrix, which `expand` hands to every relation. Both versions start
# from the same numbers, and each keeps the epoch with its lowest validation loss.


# %%
class Layer(nn.Module):
    def __init__(self, inputs, width, num_relations, shared):
        super().__init__()
        own, near = torch.randn(2, inputs, width) / inputs**0.5
        self.own = nn.Parameter(own)
        self.near = nn.Parameter(near.repeat(1 if shared else num_relations, 1, 1))

    def forward(self, h, relations):
        return rgcn_layer(h, relations, self.own, self.near.expand(len(relations), -1, -1))


def mule_scores(shared):
    """Lesson 03b's loop, on one layer and a head. Returns the best epoch's test scores."""
    torch.manual_seed(seed)
    layer, head = Layer(6, 16, 3, shared), nn.Linear(16, 1)
    optimiser, epochs = torch.optim.Adam([*layer.parameters(), *head.parameters()], lr=0.03), []
    for _ in range(120):
        logits = head(layer(x, account_relations).relu()).squeeze(1)
        losses = F.binary_cross_entropy_with_logits(logits, y, reduction="none")
        optimiser.zero_grad()
        losses[training].mean().backward()
        optimiser.step()
        epochs.append((losses[validation].mean().item(), logits[test].detach().numpy()))
    return min(epochs, key=lambda epoch: epoch[0])[1]


# %%
split = split_of(pl.DataFrame({"label": y.numpy()}), training, validation, test)
means = [scatter(x[source], target, reduce="mean") for source, target in account_relations]
with_means = torch.cat([x, *means], dim=1)
scores = {
    "XGBoost, own features": split.test_scores(pl.DataFrame(x.numpy()), seed, "cpu"),
    "shared weights": mule_scores(shared=True),
    "weights per relation": mule_scores(shared=False),
    "XGBoost + each relation's means": split.test_scores(
        pl.DataFrame(with_means.numpy()), seed, "cpu"
    ),
}
level = compare(y[test].numpy(), scores, test)
canvas, axes = plots.figure("Where relations carry different clues, keep them apart", height=2.6)
plots.intervals(axes, level, "test AP on the made-up accounts, with 95% intervals")
plots.show(canvas, "Average precision of four models. The two that keep relations apart lead.")

# %% tags=["claims"]
alone, shared, apart, by_xgboost = level.values()
assert apart.low > shared.high and shared.value > alone.value
assert abs(apart.value - by_xgboost.value) < 0.08

# %% [markdown]
# A shared matrix sees only the sum of the three means, so each relation's clue is mixed with the
# other two's noise. Separate matrices can look for mules among the devices and victims among the
# payers, and ignore the rest. XGBoost does as well or a little better, if you hand it each
# relation's means.
#
# ## A task that needs no labels
#
# Now the payments before the validation period. A **pair** is a card and a merchant with at least
# one payment between them; on your own table, these are its first two entities. We split the pairs
# into one-off visits and repeat custom, so that two relations reach each type of node. Merchants
# are numbered after the cards.

# %%
payer, payee = PAIR = tuple(table.entities[:2])
history = DynamicGraph.of(table)
graph = history.before(payments.validate_from)
edges, cards, merchants = graph.edges[PAIR], graph.num_nodes[payer], graph.num_nodes[payee]
pairs, again = torch.stack([edges.source, cards + edges.target]), edges.payments > 1
everything = torch.ones(len(edges), dtype=torch.bool)


def relations_of(visible):
    forwards = [pairs[:, visible & ~again], pairs[:, visible & again]]
    return forwards + [edge_index.flip(0) for edge_index in forwards]


print(f"{graph.num_nodes}: {len(edges):,} pairs, {again.float().mean():.0%} with repeat custom")

# %% [markdown]
# A card has an id and no features. So the first layer reads an **embedding table**: a row of
# numbers for each node, random at first and trained like any other weight. The network's output for
# a node is its **embedding**.
#
# Training is **self-supervised**: the data supplies its own answers. The task is **link
# prediction**. Take a card $c$ and a merchant $m$ that it paid, and draw a merchant $n$ at random,
# the **negative sample**. A pair's **link score** $s$ is the cosine of the angle between its two
# embeddings, from 1 (same direction) to -1. The real pair should score higher:
#
# $$L = \operatorname{mean}\; \operatorname{softplus}\big(k\,(s_{cn} - s_{cm})\big)$$
#
# Softplus, $\log(1 + e^x)$, is near zero for a clear win. The sharpness $k$ stretches the cosine's
# narrow range so that a clear win is possible.
#
# ### Exercise: the ranking loss (6 minutes)
# `card`, `real` and `negative` hold embeddings, with a row for each comparison. Return $L$ as a
# tensor. `F.cosine_similarity(a, b)` gives one cosine per row, and there is an `F.softplus`.


# %% tags=["exercise"]
def ranking_loss(card, real, negative, sharpness):
    # HINT: Subtract the real pair's cosine from the negative sample's. End with `.mean()`.
    # BEGIN SOLUTION
    gap = F.cosine_similarity(card, negative) - F.cosine_similarity(card, real)
    return F.softplus(sharpness * gap).mean()
    # END SOLUTION


ranking_loss = check(ranking_loss)

# %% [markdown]
# ## Hide the answer
#
# We ask whether a card paid a merchant, and hand the network a graph that says so. It can look for
# the merchant among the card's messages, which will never work for a payment yet to be made. The
# usual remedy hides the **target edge**, the one being predicted, and its reverse. But with one
# edge per payment, Tuesday's coffee gives away Monday's.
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
# Take a **batch**, a random handful of payments to predict, from a graph with one edge per payment.
# An answer is in sight if an edge still joins its pair.

# %%
earlier = table.rows_before(payments.validate_from)
paid = torch.stack([torch.tensor(history.nodes[kind][:earlier]).long() for kind in PAIR])
card, merchant = paid[:, (paid >= 0).all(0)]  # -1 marks a row with no id
torch.manual_seed(seed)
batch, pair = torch.randperm(len(card))[: min(1024, len(card) // 8)], card * merchants + merchant


def in_sight(hidden):
    visible = torch.ones(len(pair), dtype=torch.bool)
    visible[hidden] = False
    return torch.isin(pair[batch], pair[visible]).float().mean().item()


seen = {
    "hide nothing": in_sight([]),
    "hide the target edge, both ways": in_sight(batch),
    "hide the whole pair, both ways": in_sight(edges_of_same_pairs(card, merchant, batch)),
}
title = payments.title("Only hiding the whole pair hides the answer", "Answers left in sight")
canvas, axes = plots.figure(title, height=2)
plots.bars(axes, seen, "share of answers in sight", ".0%")
axes.set_xticks([])
plots.show(canvas, f"{title}. A bar for each way of hiding.")

# %% tags=["claims"]
assert list(seen.values())[::2] == [1, 0] and seen["hide the target edge, both ways"] > 0.6

# %% [markdown]
# Our `graph` already merges each pair's payments into one edge, so there it is enough to hide that.
#
# ## Train it
#
# Each **step** draws a batch of pairs, hides them, and asks the network to find them. The network
# is the embedding table and two of your layers.


# %%
class LinkNetwork(nn.Module):
    def __init__(self, shared, width=32):
        super().__init__()
        self.table = nn.Parameter(0.1 * torch.randn(cards + merchants, width))
        self.first, self.second = (Layer(width, width, 4, shared) for _ in range(2))

    def forward(self, relations):
        return self.second(self.first(self.table, relations).relu(), relations)


def train_links(shared, hide, steps=60):
    torch.manual_seed(seed)
    network = LinkNetwork(shared)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.02)
    for _ in range(steps):
        batch = torch.rand(len(edges)) < 1 / 8
        h = network(relations_of(~batch if hide else everything))
        card, real = pairs[:, batch]
        negative = cards + torch.randint(merchants, real.shape)
        loss = ranking_loss(h[card], h[real], h[negative], 10)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    embeddings = network(relations_of(everything)).split([cards, merchants])
    return loss.item(), dict(zip(PAIR, embeddings, strict=True))


# %% [markdown]
# To judge it, `HeldOutPairs` takes the pairs of the validation period, each with a negative sample.
# Its ROC AUC is the chance that a real pair outscores a negative one. It reports **new** pairs
# apart from **repeated** ones, which the graph already holds and which need only memory.

# %%
later = history.before(payments.test_from, since=payments.validate_from)
held_out, runs = HeldOutPairs.of(graph, later, seed=seed), {}
print(f"{'':<34}last loss  AUC, new  AUC, repeated")
for name, settings in {
    "weights per relation": {"shared": False, "hide": True},
    "shared weights": {"shared": True, "hide": True},
    "per relation, answers in sight": {"shared": False, "hide": False},
}.items():
    loss, embeddings = train_links(**settings)
    runs[name] = {"loss": loss, **held_out.embedding_auc(embeddings)}
    print(f"{name:<34}", *(f"{value:>8.3f} " for value in runs[name].values()))

# %% [markdown] tags=["bank"]
# **On the simulated bank** weights per relation buy nothing here. A likely reason is that both
# relations carry the same clue: where the card shops. With the answers in sight the loss is far
# lower, yet new pairs are predicted no better. Hiding buys a loss that you can believe.

# %% tags=["claims"]
apart, shared, leaky = runs.values()
assert apart["repeated"] > apart["new"] + 0.05 > 0.87
assert abs(apart["new"] - shared["new"]) < 0.012
assert leaky["loss"] < 0.8 * apart["loss"] and leaky["new"] < apart["new"] + 0.005

# %% [markdown]
# ## Sample the neighbours
#
# Each of those steps read the whole graph, which a large bank cannot afford. **Neighbour sampling**
# works backwards from the **seed nodes** (no relation to the random seed), whose embeddings the
# loss needs. Each draws a few neighbours, a number called the **fanout**, and those draw in turn.
# The edges that one layer reads are its **block**. A step's size then has a limit, however large
# the bank.

# %%
canvas, axes = plots.figure("Fanout 2: sample leftwards, and compute rightwards", height=3.8)
is_card = np.array([False, True, False])
for across, name in [(2, "seed nodes"), (1, "after layer 1"), (0, "table rows")]:
    up = (np.arange(len(is_card)) + 0.5) / len(is_card)
    axes.plot([across], [up[is_card]], "o", color=plots.CARD, zorder=3)
    axes.plot([across], [up[~is_card]], "s", color=plots.MERCHANT, zorder=3)
    axes.text(across, -0.06, name, ha="center")
    for side, style in [(-1, "-"), (0, ":"), (1, "-")] if across else []:
        ends = [up, up + side / 3 / len(up)]
        axes.plot([across, across - 1], ends, style, color=plots.LEGITIMATE, lw=1)
    is_card = np.stack([~is_card, is_card, ~is_card], axis=1).flatten()
top = box(axes, (2.45, 5 / 6), "real\nmerchant", plots.MERCHANT)
middle = box(axes, (2.45, 3 / 6), "card", plots.CARD)
bottom = box(axes, (2.45, 1 / 6), "negative\nsample", plots.MERCHANT)
high = box(axes, (3.2, 4 / 6), "link score:\npush up", sources=[top, middle])
low = box(axes, (3.2, 2 / 6), "link score:\npush down", sources=[bottom, middle])
box(axes, (3.85, 3 / 6), "loss", sources=[high, low])
for block in (1, 2):
    axes.text(block - 0.5, 1.03, f"block {block}", ha="center", weight="bold")
axes.text(2.8, -0.06, "dotted: a node's own vector", color="dimgrey")
axes.set(xlim=(-0.3, 4.1), ylim=(-0.08, 1.08))
plots.show(canvas, "27 table rows feed 9 nodes, which feed 3 seed nodes, which feed the loss.")

# %% [markdown]
# Later lessons use the package's `train_rgcn`. It is the same loop with a fanout of 5, and one
# relation each way between every two entities. It adds a **warm start**, which averages the
# embedding table's random rows along the edges, so that nodes with shared neighbours begin alike.
#
# Afterwards the weights are **frozen**, and `embed` can run them on any later snapshot. A node that
# came after training, an **unseen node**, has no row of its own and is placed by its neighbours.

# %%
from fraudlab.models.links import train_rgcn

model = train_rgcn(graph, seed=seed, device=device)
print(f"Validation AUC on new pairs: {held_out.embedding_auc(model.embed(graph))['new']:.3f}")
snapshot = history.before(payments.test_from)
embedding = {kind: vectors.cpu() for kind, vectors in model.embed(snapshot).items()}


def link_score(card, merchant):
    return F.cosine_similarity(embedding[payer][card], embedding[payee][merchant])


# %% [markdown]
# ## Is that good?
#
# On the test period, two scores that need no training compete. **Popularity** is the merchant's
# degree, and ignores the card. A **random walk** says "people who shop where you do shop here": it
# is the chance of reaching the merchant in three random hops from the card.
#
# Where most merchants are tiny, a uniformly drawn negative sample is easy to spot. For a harder
# test, give each card the merchant of another real pair. Only knowing the card can beat those
# **popularity-matched** negative samples.

# %%
known, shape = snapshot.edges[PAIR], [snapshot.num_nodes[kind] for kind in PAIR]
links = csr_array((np.ones(len(known)), (known.source, known.target)), shape)
out, back = normalize(links, "l1"), normalize(links.T, "l1")  # the chances of one hop
last_hop = out.T.tocsr()


def walk(card, merchant):
    pieces = zip(card.split(500), merchant.split(500), strict=True)
    chances = [(out[c.numpy()] @ back * last_hop[m.numpy()]).sum(1) for c, m in pieces]
    return torch.tensor(np.concatenate(chances))


degree = torch.tensor(links.sum(0))
methods = {"popularity": lambda _, m: degree[m], "random walk": walk, "R-GCN": link_score}
uniform = HeldOutPairs.of(snapshot, history.before(np.inf, payments.test_from), 12_000, seed)
swapped = uniform.target.clone()
for group in uniform.repeated, ~uniform.repeated:
    swapped[group] = uniform.target[group].roll(1)  # shift by one: the pairs are in random order
tests = {"uniform": uniform, "popularity-matched": replace(uniform, random=swapped)}

# %%
title = payments.title(
    "Popularity gets most of the way, and a random walk keeps up with the R-GCN",
    "Three link scores, against two kinds of negative sample",
)
canvas, panels = plots.figure(title, 2, 2.5, sharex=True, sharey=True)
auc = {}
for axes, (kind, tested) in zip(panels, tests.items(), strict=True):
    auc[kind] = {name: tested.auc(score)["new"] for name, score in methods.items()}
    plots.bars(axes, auc[kind], "test AUC on new pairs (dotted: guessing)")
    axes.set(title=f"{kind} negative samples", xlim=(0, 1.1))
    axes.axvline(0.5, color=plots.LEGITIMATE, linestyle=":", zorder=0)
plots.show(canvas, f"{title}. Two panels of three bars.")

# %% [markdown] tags=["bank"]
# **On the simulated bank** most of the lead over guessing is popularity. What remains on the right
# is knowledge of the card, and the walk has about as much. The network's advantage is its form: a
# short vector for each node, which another model can read.

# %% tags=["claims"]
easy, hard = auc.values()
assert 0.7 < (easy["popularity"] - 0.5) / (easy["R-GCN"] - 0.5) < 1
assert abs(hard["popularity"] - 0.5) < 1e-6 and 0.6 < hard["R-GCN"] < easy["R-GCN"] - 0.1
assert all(abs(own["random walk"] - own["R-GCN"]) < 0.08 for own in auc.values())

# %% [markdown]
# Is a payment with a low link score a fraud? This is the first time that we read the payments'
# labels. `embed` has a spare last row, for nodes that are not in the snapshot.

# %%
at = payments.split(seed).at.to_numpy()
at = at[at >= table.rows_before(payments.test_from)]
fraud = table.rows["label"].gather(at).to_numpy()
card, merchant = (
    torch.tensor(history.nodes[kind][at]).long().clamp(max=snapshot.num_nodes[kind])
    for kind in PAIR
)
# `(card << 32) + merchant` gives each pair one number.
suspicion = {
    "guessing": np.zeros(len(at)),
    "a pair not seen before": ~torch.isin(
        (card << 32) + merchant, (known.source << 32) + known.target
    ),
    "a low link score": -link_score(card, merchant),
}
precision = {name: average_precision(fraud, np.asarray(s, float)) for name, s in suspicion.items()}
for name, value in precision.items():
    print(f"{name:<24}AP {value:.3f}")

# %% [markdown] tags=["bank"]
# **On the simulated bank** it is better than guessing, but so is merely asking whether the pair is
# new. Honest people try new shops and go on holiday. Both are far below lesson 02's baseline, which
# also reads labels and amounts, and is up to date where our one snapshot ages for a year.

# %% tags=["claims"]
guessing, *others = precision.values()
assert all(1.3 * guessing < each < 0.05 for each in others)

# %% [markdown]
# ### Stretch: many relations (10 minutes)
# A rare relation has too few edges to learn a matrix from. The R-GCN paper's remedy, `num_bases` in
# PyG, builds every relation's matrix from a few shared ones, $W_r = \sum_b a_{rb} V_b$. `bases[b]`
# is $V_b$ and `mix[r, b]` is $a_{rb}$. Return one tensor that holds each $W_r$.


# %% tags=["exercise"]
def weights_from_bases(bases, mix):
    # HINT: For one relation, add up `mix[r, b] * bases[b]`. `torch.stack` joins a list of matrices.
    # BEGIN SOLUTION
    return torch.einsum("rb,bij->rij", mix, bases)
    # END SOLUTION


weights_from_bases = check(weights_from_bases)

# %% [markdown]
# ## The answer
#
# Yes to both. A matrix per relation pays where relations carry different clues, so test it against
# shared weights. Link prediction learns from the payments alone, but its embeddings are candidate
# features and not a fraud score. [Lesson 05](05_gpu_training.ipynb) trains them faster, and
# [lesson 06](06_embeddings_xgboost.ipynb) measures whether they help XGBoost.
#
# ## When not to use this
#
# - **You only need a link score.** Try popularity and the walk first.
# - **The signal is in amounts or timing.** This graph holds neither.
# - **Most nodes appear once.** A node with no earlier edges has nothing to average: the **cold
#   start** problem.
# - **You would retrain under a model that reads the embeddings.** Each fit has its own arbitrary
#   axes. Freeze the network, or retrain both.

# %% [markdown] tags=["quiz"]
# Q: Account A is paid by a company and pays a student. B is paid by the student and pays the
#   company. They are otherwise alike. Which layer can tell them apart?
# - One with shared weights
#   Why: It sees the sum of the two means, which is the same for both.
# + One with weights per relation
#   Why: Payers and payees meet different matrices.
# - Neither
#   Why: They have the same neighbours, but in different relations.
#
# Q: A graph has one edge per payment. A card paid a cafe three times. You predict one of those
#   payments, and hide its edge both ways. Can the network see the answer?
# - No, because both directions are hidden
#   Why: The pair has two more payments.
# - No, because it sees ids and never labels
#   Why: In link prediction the edge itself is the label.
# + Yes, through the other two payments
#   Why: Hide the whole pair, or merge its payments first.
#
# Q: On new pairs, a model's AUC is 0.8 against uniform negative samples, and 0.5 against
#   popularity-matched ones. What has it learnt?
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
#   Networks](https://arxiv.org/abs/1703.06103): the R-GCN.
# - Zhu et al., [Pitfalls in Link Prediction with Graph Neural
#   Networks](https://arxiv.org/abs/2306.00899): on leaving the target edge in.
# - Aiyappa et al., [Implicit Degree Bias in the Link Prediction
#   Task](https://arxiv.org/abs/2405.14985): why uniform negative samples reward popularity.

# %% [markdown] tags=["teaching"]
# ### Plan
# - A weight matrix per relation (16 minutes): An R-GCN layer takes a mean for each relation, and
#   gives each its own matrix. Use PyG for new work: DGL is dormant.
# - Do the extra weights matter? (7 minutes): Where relations carry different clues, a shared matrix
#   mixes each clue with the others' noise.
# - A task that needs no labels (11 minutes): Ask a card to score a merchant that it paid above a
#   random one. Every pair is then a training example.
# - Hide the answer (12 minutes): The edge to be predicted is in the graph, and so are its reverse
#   and its repeats. Hide the whole pair, both ways.
# - Train it (7 minutes): Judge on later pairs, not on the loss. Where two relations carry the same
#   clue, shared weights do as well.
# - Sample the neighbours (5 minutes): Draw a few neighbours per node, working outwards from the
#   seed nodes. A step's size then has a limit, however large the bank.
# - Is that good? (7 minutes): Uniform negative samples reward popularity, and a random walk keeps
#   up with the network. A payment that is out of place is seldom a fraud.
# - The answer (5 minutes): Test weights per relation against shared ones. Embeddings are candidate
#   features, and not a fraud score.
# ### Misconceptions
# - *"More relations with more weights must be better."* They win on the made-up accounts, and tie
#   with shared weights on the bank's pairs.
# - *"A lower training loss means better embeddings."* The run with the answers in sight has the
#   lowest loss, and predicts new pairs no better.
# - *"A high link AUC shows that the network understands each card."* Popularity ignores the card
#   and gets most of the way. The right-hand panel shows what is left.
# ### Discussion
# - Which relations in your data carry different clues? *Listen for:* money in against money out;
#   a shared device against a shared employer; and that the way to know is to try shared weights.
# - Which negative samples would you train against, if the aim is to catch fraud? *Listen for:*
#   harder ones, such as merchants of the same size or town; that the test should be fraud caught,
#   not link AUC.
# ### What to cut
# - The exercise "hide the pair": run its cell unanswered and go to the figure (8 minutes).
# - The exercise "the ranking loss": type it together (3 minutes).
