# %% [markdown]
# # 03 · From a table to a graph
#
# > *"Thieves reuse cards and merchants. If we follow the links between them, do we catch fraud that
# > the baseline misses?"*
#
# Here the table becomes a graph, and what the graph says about each payment becomes more columns
# for XGBoost. There is no neural network yet: you choose what to compute.
#
# After this lesson you will be able to:
#
# - turn payments into a graph of tensors, as it stood at any moment;
# - measure whether fraud keeps company with fraud;
# - compute features from a node's neighbours, and find the leak in one;
# - measure what they add to the baseline.
#
# **Before you start:** [lesson 02](02_baseline.ipynb), for the baseline, its intervals and how to
# use your own table. You need no PyTorch.
# **Time:** 60 minutes, with under a minute of computing.

# %% tags=["parameters"]
data = "simulated"
columns = None
rows = 300_000
seed = 0
device = "auto"

# %%
import networkx as nx
import numpy as np
import polars as pl
import torch

import fraudlab.pyg  # noqa: F401 (before PyG, which it mends for the newest Pythons)
from torch_geometric.data import HeteroData
from torch_geometric.utils import scatter

from fraudlab import evaluation, plots
from fraudlab.course import check
from fraudlab.features import history_features, neighbour_features, row_features
from fraudlab.graphs import DynamicGraph
from fraudlab.graphs.export import to_pyg
from fraudlab.hardware import describe_hardware
from fraudlab_support.optional_dgl import dgl_or_skip
from fraudlab_support.payments import load_payments

dgl = dgl_or_skip()  # `import dgl`. If it is missing, the cells marked "Needs DGL" are skipped
payments = load_payments(data, columns, rows, seed)
table, schedule, delay = payments.table, payments.schedule, payments.table.mapping.delay
payer, payee = table.entities[:2]  # the text calls these two the card and the merchant
print(describe_hardware(device))

# %% [markdown]
# ## Two ways to draw a table
#
# A graph is **nodes** joined by **edges**, and a table does not say which is which: you choose.
# Here are six payments, drawn both ways. The code after `tiny` only draws them.

# %%
tiny = pl.DataFrame(
    {
        "card": ["A", "B", "A", "B", "C", "C"],
        "merchant": ["cafe", "cafe", "cafe", "jeweller", "jeweller", "garage"],
        "amount": [4.0, 6.0, 5.0, 900.0, 700.0, 40.0],
        "label": [0, 0, 0, 1, 1, 0],
    }
)
as_edges, as_nodes, places = nx.Graph(), nx.Graph(), {}
for number, (card, merchant, _, _) in enumerate(tiny.iter_rows()):
    ends = ("card", card), ("merchant", merchant)
    as_edges.add_edge(*ends, numbers=[*as_edges.edges.get(ends, {}).get("numbers", []), number])
    nx.add_path(as_nodes, [ends[0], ("payment", number), ends[1]])
    places["payment", number] = 1, 0.25 - [0, 2, 1, 3, 4, 5][number] / 2
for x, kind in ((0, "card"), (2, "merchant")):
    places |= {
        (kind, name): (x, -y) for y, name in enumerate(tiny[kind].unique(maintain_order=True))
    }

canvas, panels = plots.figure("A payment can be an edge, or a node of its own", 2, 3.2, sharey=True)
for axes, drawing in zip(panels, (as_edges, as_nodes), strict=True):
    plots.draw_graph(axes, drawing, (), {n: str(n[1]) for n in drawing}, places, node_size=140)
    axes.margins(0.12)
captions = {(a, b): ", ".join(map(str, n)) for a, b, n in as_edges.edges(data="numbers")}
nx.draw_networkx_edge_labels(as_edges, places, captions, ax=panels[0], rotate=False, font_size=9)
plots.show(canvas, "Three cards and three merchants, joined by six numbered edges or six nodes.")
tiny.with_row_index("payment")

# %% [markdown]
# Lesson 00's GNN made payments nodes. Here we take them as edges. Then a card is two **hops**, or
# steps along an edge, from the other customers of its merchants. The graph is **heterogeneous**,
# meaning that it has more than one type of node, and **bipartite**: every edge joins a card to a
# merchant.
#
# ### Exercise: number the nodes (5 minutes)
# Graph libraries want each type's nodes numbered from 0. Turn a list of ids into a list of node
# numbers, in order of first appearance, so that later payments never renumber earlier nodes.
# `["B", "A", "B"]` becomes `[0, 1, 0]`.


# %% tags=["exercise"]
def number_by_arrival(ids):
    # HINT: `dict.fromkeys(ids)` keeps the distinct ids in order of first appearance.
    # BEGIN SOLUTION
    numbers = {name: number for number, name in enumerate(dict.fromkeys(ids))}
    return [numbers[name] for name in ids]
    # END SOLUTION


number_by_arrival = check(number_by_arrival)

# %% [markdown]
# ## A graph in tensors
#
# Graph libraries are built on PyTorch (`torch`), whose array is called a **tensor**. Arithmetic and
# indexing are as in NumPy, `axis` is called `dim`, and `torch.tensor(array)` and `.numpy()` convert
# between the two.
#
# **PyTorch Geometric** (PyG) keeps a heterogeneous graph in a `HeteroData`. Each **relation**, or
# type of edge, is named by a triple: source type, a name, target type. Its `edge_index` has a
# column per edge, with the source node above the target.
#
# Information flows only from source to target. For cards to hear from merchants, we add every edge
# again backwards: the **reverse edges**.

# %%
card, merchant = (torch.tensor(number_by_arrival(tiny[k].to_list())) for k in ("card", "merchant"))
PAYS, PAID_BY = ("card", "pays", "merchant"), ("merchant", "paid_by", "card")

small = HeteroData()
small["card"].num_nodes = small["merchant"].num_nodes = 3
small[PAYS].edge_index = torch.stack([card, merchant])
small[PAYS].amount = torch.tensor(tiny["amount"].to_numpy())  # an edge feature: one per column
small[PAID_BY].edge_index = small[PAYS].edge_index.flip(0)
print(small, small[PAYS].edge_index, sep="\n")

# %% [markdown]
# Read down a column: edge 3 runs from card 1 (B) to merchant 1 (the jeweller).
#
# Much published fraud code uses another library, **DGL** (Deep Graph Library). Its **heterograph**
# holds the same numbers, so you can read one if you know the other.

# %%
# Needs DGL
in_dgl = dgl.heterograph({PAYS: (card, merchant), PAID_BY: (merchant, card)})
in_dgl.edges["pays"].data["amount"] = small[PAYS].amount
print(in_dgl, *in_dgl.edges(etype="pays"), sep="\n")

# %% tags=["claims"]
assert torch.equal(torch.stack(in_dgl.edges(etype="pays")), small[PAYS].edge_index)
assert small[PAYS].edge_index[:, 3].tolist() == [1, 1]

# %% [markdown]
# ## Snapshots
#
# A graph of the whole table leaks: it joins a card to merchants that it has yet to visit. A new
# graph for every payment would be too slow. So we build one at fixed times, each a **snapshot**,
# and a payment uses the latest snapshot before it. To stay current, ours holds only recent edges.
#
# Call a node **hit** if one of its payments has lately been reported as fraud. Labels arrive late,
# so a snapshot holds edges whose labels it does not know. The drawing has the bank's settings.

# %%
canvas, axes = plots.figure("Edges stop at the snapshot, and labels one delay earlier", height=2)
spans = {"edges in the graph": (-90, 0), "labels for hits": (-37, -7), "payments scored": (0, 7)}
starts, stops = np.array(list(spans.values())).T
axes.barh(list(spans), stops - starts, 0.6, starts, color=[plots.CARD, plots.FRAUD, plots.MUTED])
axes.axvline(0, color="black", linewidth=1)
axes.set(xticks=[-90, -37, -7, 0, 7], xlabel="Days from the snapshot", ylim=(2.5, -0.5))
plots.show(canvas, "Edges span 90 days up to the snapshot, and labels end 7 days before it.")

# %% [markdown]
# The package's `DynamicGraph` numbers the nodes as you did, and `before` gives the graph at any
# moment. It merges a pair's repeated payments into one edge. A node's **degree** is its number of
# neighbours, and a **hub** is a node with a very high degree. `torch.bincount` counts how often
# each number occurs.

# %%
history = DynamicGraph.of(table)
window = max(schedule.windows.values())  # on the bank, 30 days


def graph_at(snapshot):
    return to_pyg(history.before(snapshot, since=snapshot - 3 * window))


graph = graph_at(payments.validate_from)
card, merchant = graph[payer, payee].edge_index  # PyG lets you leave out the relation's name
degree = torch.bincount(merchant)
print(graph)
print(f"Degree of a {payee}: median {degree[degree > 0].median()}, highest {degree.max():,}")

# %% [markdown] tags=["bank"]
# **On the simulated bank** most merchants have a few customers, and the largest has hundreds. So
# "shares a merchant with a defrauded card" is no evidence by itself. A feature should ask what
# fraction of the merchant's cards were defrauded.

# %% tags=["claims"]
assert degree[degree > 0].median() < 10 and degree.max() > 200
assert (window, delay, schedule.snapshot_every) == (30 * 86_400, 7 * 86_400, 7 * 86_400)

# %% [markdown]
# ## Does fraud keep company with fraud?
#
# Most graph methods rest on **homophily**: the tendency of neighbours to share a label. Measure it
# before building anything. Our labels are on payments, so call two payments neighbours if they
# share a card, or if they share a merchant:
#
# $$\text{homophily} = \operatorname*{mean}_{\text{frauds } i}
# \frac{\text{frauds among } i\text{'s neighbours}}{i\text{'s neighbours}}$$
#
# If labels were dealt by chance, that would be the fraud rate. We also ask how it fades with time.
# A **period** runs from one snapshot to the next, and we take the neighbours from the fraud's own
# period, then from the one before, and so on. The test set stays out of this.

# %%
period = (table.clock - schedule.first_snapshot) // schedule.snapshot_every
past = table.rows.with_columns(period=period).head(table.labels_known_at(payments.test_from))
past = past.drop_nulls("label")


def homophily(kind, periods_back):
    counts = past.group_by(kind, "period").agg(frauds=pl.col("label").sum(), paid=pl.len())
    counts = counts.with_columns(pl.col("period") + periods_back)
    near = past.filter(label=1).join(counts, on=[kind, "period"])
    itself = int(periods_back == 0)  # a payment is not its own neighbour
    return ((near["frauds"] - itself) / (near["paid"] - itself)).drop_nans().mean()


chance = past["label"].mean()
first_known = 1 + int(np.ceil(delay / schedule.snapshot_every))
periods = range(first_known + 5)
fading = {kind: [homophily(kind, back) for back in periods] for kind in table.entities}

# %%
title = payments.title(
    "Fraud clusters far above chance, and for longer at merchants than at cards",
    "Homophily, by how long ago the neighbours were paid",
)
canvas, axes = plots.figure(title, height=3.2)
for (kind, shares), marker in zip(fading.items(), "os^vD" * len(fading), strict=False):
    axes.plot(np.array(shares, float), marker=marker, label=f"same {kind}")
axes.axhline(chance, color=plots.LEGITIMATE, linestyle=":", label=f"chance: {chance:.2%}")
axes.axvspan(-0.5, first_known - 0.5, color=plots.MUTED, alpha=0.3, lw=0, label="labels not all in")
axes.set(xlabel="periods before the fraud", ylabel="share of neighbours that are fraud")
axes.set(xlim=(-0.5, len(periods) - 0.5), yscale="log", ylim=(chance / 10, 1.2))
axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
canvas.legend(loc="outside right center")
plots.show(canvas, f"{title}. A line for each type of node, and one for chance.")

# %% [markdown] tags=["bank"]
# **On the simulated bank** a period is a week. In its own week, a fraud's neighbours are fraud
# dozens of times as often as chance. A model can use only the unshaded part, whose labels have
# arrived. By then most of a card's homophily has gone, as its burst is short: note the logarithmic
# scale. Merchants stay risky for longer.

# %% tags=["claims"]
assert all(shares[0] > 24 * chance for shares in fading.values())
assert fading["card"][first_known] < fading["card"][0] / 4
assert fading["merchant"][4] > max(5 * chance, 2 * fading["card"][4])

# %% [markdown]
# ## Graph aggregates
#
# A **graph aggregate** summarises a node's neighbours. Here is one: what share of a card's
# merchants are hit?
#
# $$\text{share}_v = \operatorname*{mean}_{u \to v} \text{hit}_u$$
#
# Here $u \to v$ runs over the edges into card $v$. The code takes two moves, which do most of the
# work on any graph. Indexing goes from nodes to edges: `hit[source]` has one value per edge. PyG's
# `scatter` goes from edges to nodes: it combines the values that arrive at each target. In the
# small graph, let the jeweller be hit.


# %%
def hit_share(hit, edge_index, num_targets):
    source, target = edge_index
    return scatter(hit[source], target, dim_size=num_targets, reduce="mean")


jeweller = torch.tensor([0.0, 1.0, 0.0])
print("Cards A, B and C:", hit_share(jeweller, small[PAID_BY].edge_index, 3))

# %% [markdown]
# DGL does both moves in `update_all`, and calls an edge's source `u`.

# %%
# Needs DGL
in_dgl.nodes["merchant"].data["hit"] = jeweller
send, combine = dgl.function.copy_u("hit", "message"), dgl.function.mean("message", "share")
in_dgl.update_all(send, combine, etype="paid_by")
print("Cards A, B and C:", in_dgl.nodes["card"].data["share"])

# %% tags=["claims"]
assert in_dgl.nodes["card"].data["share"].tolist() == [0, 0.5, 0.5]
assert hit_share(jeweller, small[PAID_BY].edge_index, 3).tolist() == [0, 0.5, 0.5]

# %% [markdown]
# Your colleague has built a model on this. At each snapshot it finds the hit nodes, and gives each
# payment four more columns: whether its card and its merchant are hit, and their shares. We refit
# the baseline with the package's `test_scores`, so its AP can differ a little from lesson 02's.

# %%
split = payments.split(seed)
at, clock = split.at.to_numpy(writable=True), table.clock.cast(float).to_numpy()
frauds = (table.rows["label"] == 1).arg_true().to_numpy(writable=True)
count = {kind: len(history.names[kind]) + 1 for kind in (payer, payee)}
# Each row's node. A row with no id has -1, which `%` turns into the spare last node.
node = {kind: torch.tensor(history.nodes[kind]).long() % count[kind] for kind in count}


def colleague_hits(node, age, num_nodes, delay, window):
    hit = torch.zeros(num_nodes)
    hit[node[age < window]] = 1
    return hit


def one_hop_features(find_hits):
    parts = []
    for snapshot, run in schedule.by_snapshot(clock[at]):  # `run`: the rows that use this snapshot
        graph, age, part = graph_at(snapshot), torch.tensor(snapshot - clock[frauds]), {}
        hit = {k: find_hits(node[k][frauds], age, count[k], delay, window) for k in count}
        for kind, other in (payer, payee), (payee, payer):
            share = hit_share(hit[other], graph[other, kind].edge_index, count[kind])
            paying = node[kind][at[run]]
            part |= {f"{kind}.hit": hit[kind][paying], f"{kind}.share": share[paying]}
        parts.append(pl.DataFrame({name: values.numpy() for name, values in part.items()}))
    return pl.concat(parts)


# %%
row_only = row_features(table, split.at)
with_history = row_only.hstack(history_features(table, schedule.windows, split.at))
test = split.test_rows
baseline = split.test_scores(with_history, seed, device)
leaky = split.test_scores(with_history.hstack(one_hop_features(colleague_hits)), seed, device)
handed_over = evaluation.compare(
    test["label"], {"baseline": baseline, "colleague's model": leaky}, test[payer]
)
for name, estimate in handed_over.items():
    print(f"{name:<18}AP {estimate}")

# %% [markdown]
# ### Exercise: find the bug in the model (10 minutes)
# The colleague's model has a leak, so its score cannot be believed. The fault is in
# `colleague_hits`. Find it, and write the function as it should be. The drawing of a snapshot shows
# what is wanted.
#
# `node` and `age` are tensors with an entry for every fraud in the table: its node, and the
# snapshot's time less its own. Return `num_nodes` floats, 1 for a hit node and otherwise 0. The
# labels used should span one `window`. `delay` may be 0. Combine conditions with `&`.


# %% tags=["exercise"]
def known_hits(node, age, num_nodes, delay, window):
    # HINT: What is the age of a fraud that comes after the snapshot? And how old must a fraud be
    # HINT: for its label to have arrived?
    # BEGIN SOLUTION
    known = (age > 0) & (age >= delay)
    hit = torch.zeros(num_nodes)
    hit[node[known & (age < delay + window)]] = 1
    return hit
    # END SOLUTION


known_hits = check(known_hits)

# %% [markdown]
# ### Exercise: two hops (10 minutes)
# A merchant whose terminal copies cards may have no fraud of its own, while its customers are
# defrauded elsewhere. Only two hops can warn its other customers.
#
# Edge `i` joins `card[i]` to `merchant[i]`, and `hit` holds 0 or 1 per card. An edge's **exposure**
# is the number of *other* hit cards at its merchant, divided by the merchant's whole degree. Return
# a tensor with one exposure per edge. `torch.bincount(merchant, weights=values)` adds up a value
# over each merchant's edges.


# %% tags=["exercise"]
def exposure_of_edges(card, merchant, hit):
    # HINT: `torch.bincount(merchant, weights=hit[card])` counts each merchant's hit cards.
    # HINT: Index it with `merchant` to get back to one value per edge.
    # BEGIN SOLUTION
    hit_cards = torch.bincount(merchant, weights=hit[card])
    return (hit_cards[merchant] - hit[card]) / torch.bincount(merchant)[merchant]
    # END SOLUTION


exposure_of_edges = check(exposure_of_edges)

# %% [markdown]
# A card's two-hop feature is the mean exposure of its edges. The package's `neighbour_features`
# computes that at every snapshot, for every type of node, with degrees and a few more aggregates.

# %%
one_hop = one_hop_features(known_hits)
packaged = neighbour_features(history, schedule, split.at)
aggregates = one_hop.hstack(packaged)
print(f"{aggregates.width} columns, such as {packaged.columns[-2]}")

# %% tags=["claims"]
snapshot, run = list(schedule.by_snapshot(clock[at]))[40]
card, merchant = graph_at(snapshot)["card", "merchant"].edge_index
age = torch.tensor(snapshot - clock[frauds])
hit = known_hits(node["card"][frauds], age, count["card"], delay, window)
two_hop = scatter(exposure_of_edges(card, merchant, hit), card, 0, count["card"], "mean")
theirs = packaged[run].fill_nan(0)
assert two_hop.any()
assert np.allclose(two_hop[node["card"][at[run]]], theirs["card.merchant_two_hop_hit_share"])
assert np.allclose(one_hop["card.share"], packaged["card.merchant_hit_share"].fill_nan(0))

# %% [markdown]
# ## Does the graph help?
#
# We compare **feature sets**: the same XGBoost on the same split, given different columns. The
# aggregates are added to the row alone, and to the baseline. As a yardstick for luck, we also refit
# the baseline with another random seed.

# %%
scores = {
    "row only": split.test_scores(row_only, seed, device),
    "row + aggregates": split.test_scores(row_only.hstack(aggregates), seed, device),
    "history": baseline,
    "history, another seed": split.test_scores(with_history, seed + 1, device),
    "history + aggregates": split.test_scores(with_history.hstack(aggregates), seed, device),
}
level, gains = evaluation.compare(test["label"], scores, test[payer]), {}
for base, name in ("row only", "row + aggregates"), ("history", "history + aggregates"):
    both = {base: scores[base], name: scores[name]}
    gains[base] = evaluation.compare(test["label"], both, test[payer], against=base)[name]
    print(f"Gain from the aggregates over {base}: {gains[base]:+.3f}")

title = payments.title(
    "Graph aggregates help the row-only model, and add little to history",
    "XGBoost with and without graph aggregates",
)
canvas, axes = plots.figure(title, height=3)
plots.intervals(axes, level, "test average precision, with 95% intervals")
plots.show(canvas, f"{title}. Average precision for five feature sets.")

# %% [markdown] tags=["bank"]
# **On the simulated bank** the colleague's gain has gone with the leak. The top two lines alone
# would make a case for graphs, but history is far ahead of both. Little is left for the aggregates:
# a card's labels come after its burst, and a risky merchant already shows in lesson 02's
# `merchant.frauds_30d`, which is fresher than any snapshot. This bank has none of lesson 00's slow
# rings, whose evidence lay two hops away. [Lesson 06](06_embeddings_xgboost.ipynb) brings them
# back.

# %% tags=["claims"]
assert handed_over["colleague's model"].low > handed_over["baseline"].high
assert gains["row only"].value > 0.01
assert level["row + aggregates"].value < level["history"].value - 0.2
assert abs(gains["history"].value) < 0.05

# %% [markdown]
# An interval holds the fitted models fixed, so it leaves out the luck of training. Before you
# believe a small gain, repeat it over several values of `seed`.
#
# ### Stretch: beyond two hops (10 minutes)
# A walker follows a random edge 85% of the time, and otherwise restarts. A node's **PageRank** is
# the share of time that the walker spends there. In **personalised PageRank** it restarts only at
# chosen nodes, such as the hit ones, which measures closeness to them over paths of every length.
#
# Both arguments are NumPy arrays, and `adjacency[i, j]` is the weight of the edge between nodes `i`
# and `j`. Start with `rank = restart`. Then, 100 times: each node shares its rank among its
# neighbours in proportion to the weights, and the new rank is 0.85 of what arrives plus 0.15 of
# `restart`. Return `rank`.


# %% tags=["exercise"]
def personalised_pagerank(adjacency, restart):
    # HINT: Divide each row by its sum. Then `rank @ step` is what arrives at each node.
    # BEGIN SOLUTION
    step, rank = adjacency / adjacency.sum(axis=1, keepdims=True), restart
    for _ in range(100):
        rank = 0.85 * rank @ step + 0.15 * restart
    return rank
    # END SOLUTION


personalised_pagerank = check(personalised_pagerank)

# %%
restart = np.array([name == "jeweller" for _, name in as_edges], dtype=float)
ours = personalised_pagerank(nx.to_numpy_array(as_edges), restart)
theirs = nx.pagerank(as_edges, personalization={("merchant", "jeweller"): 1})
for (kind, name), rank in zip(as_edges, ours, strict=True):
    print(f"{name:<9} yours {rank:.3f}  NetworkX {theirs[kind, name]:.3f}")

# %% tags=["claims"]
assert np.allclose(ours, list(theirs.values()), atol=1e-4)

# %% [markdown]
# ## The answer
#
# Following the links can catch more fraud if fraud keeps company with fraud for longer than labels
# take to arrive, and if history features do not already show it. The homophily curve tests the
# first, and the gain over the baseline tests the second. You chose these aggregates by hand;
# in [lesson 03b](03b_first_gnn.ipynb) a network learns its own.
#
# ## When not to use this
#
# - **When cards and merchants are your only links.** Try history features first. A graph has more
#   to offer with shared devices, addresses or transfers, or against slow rings.
# - **When fraud is faster than your labels.** Spreading old labels over an old graph finds last
#   month's fraud.
# - **As grounds for refusing a customer.** Neighbours in the graph often live in the same place.
#   Check whom the false positives fall on.

# %% [markdown] tags=["quiz"]
# Q: A graph has only edges from cards to merchants. You average a value along them. Which nodes
#   learn anything?
# - Only the cards
#   Why: Cards are the sources of these edges, and nothing arrives at a source.
# + Only the merchants
#   Why: Values travel from an edge's source to its target.
# - Both, since an edge joins the two
#   Why: A line in a drawing works both ways, but in `edge_index` that takes a reverse edge.
#
# Q: Snapshots are taken on Mondays, and labels take seven days. You score a payment on Thursday.
#   What does its graph know of a fraud made the Friday before?
# - Its edge and its label
#   Why: At the snapshot the fraud was three days old, so its label had not arrived.
# - Neither its edge nor its label
#   Why: Friday came before Monday's snapshot, and an edge needs no label.
# + Its edge, but not its label
#   Why: The graph is Monday's: the payment had been made, but not yet reported.
#
# Q: A supermarket has 20 hit cards among its 2,000. A kiosk has 3 among its 6. Which feature best
#   warns the kiosk's other customers?
# + The share of the merchant's cards that are hit
#   Why: The shares are 1% and 50%.
# - The number of the merchant's cards that are hit
#   Why: The count ranks the supermarket first merely for being large.
# - Whether any of the merchant's cards is hit
#   Why: That is true of nearly every hub.

# %% [markdown]
# ## Further reading
#
# - PyG's reference for [`HeteroData`][hetero], and its tutorial *Heterogeneous Graph Learning*.
# - NVIDIA, [Optimizing Fraud Detection in Financial Services with Graph Neural Networks and NVIDIA
#   GPUs][post]: the graph of cards and merchants that this lesson builds.
#
# [hetero]:
# https://pytorch-geometric.readthedocs.io/en/stable/generated/torch_geometric.data.HeteroData.html
# [post]:
# https://developer.nvidia.com/blog/optimizing-fraud-detection-in-financial-services-with-graph-neural-networks-and-nvidia-gpus/

# %% [markdown] tags=["teaching"]
# ### Plan
# - Two ways to draw a table (8 minutes): A table does not say what is a node. We make cards and
#   merchants the nodes, and payments the edges.
# - A graph in tensors (5 minutes): A relation is two rows of node numbers, in PyG and in DGL.
#   Information flows only along an edge's direction, so add every edge backwards too.
# - Snapshots (5 minutes): A graph of the whole table sees the future. Rebuild it at fixed times,
#   from earlier edges and from labels that have arrived.
# - Does fraud keep company with fraud? (6 minutes): Measure homophily against chance. Only what
#   outlasts the label delay can be used by spreading labels.
# - Graph aggregates (26 minutes): Send a value along each edge, and average what arrives. Use only
#   labels that were known, and over two hops leave a node's own label out.
# - Does the graph help? (5 minutes): Graph aggregates help a model that sees only the row, and add
#   little to history features. The choice of baseline decides the story.
# - The answer (5 minutes): Links pay where homophily outlasts the label delay and history does not
#   already show it. Report a graph's gain over the strongest model without one.
# ### Misconceptions
# - *"A graph cannot leak if it holds no labels."* An edge from next month says where a card will
#   shop. The drawing of a snapshot has two limits, one for edges and an earlier one for labels.
# - *"Homophily is high, so a graph will help."* The highest points of the homophily curve are in
#   its shaded part, where the labels have not arrived, and history features read the rest.
# - *"The aggregates raised AP, so the graph helps."* Ask over what. The last figure shows the same
#   columns gaining over the row alone, and hardly at all over history.
# ### Discussion
# - What would have to change for the graph to win? *Listen for:* links that a card's own rows lack,
#   such as shared devices; fraud that outlasts the label delay; fresher snapshots.
# - Which test would have caught the colleague's bug? *Listen for:* delete every row after a
#   payment, hide the labels that had not arrived, and require its features to stay the same.
# ### What to cut
# - The exercise "number the nodes": run its cell unanswered (5 minutes).
# - The exercise "two hops": read the solution together (7 minutes).
