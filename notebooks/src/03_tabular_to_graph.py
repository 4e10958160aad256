# %% [markdown]
# # 03 · From a table to a graph
#
# > *"Thieves reuse cards and merchants. If we follow the links between them, do we catch fraud that
# > the baseline misses?"*
#
# Lesson 00 drew one ring with hindsight. Here the whole bank becomes a graph, without hindsight,
# and what the graph says about each payment becomes more columns for the trees.
#
# After this lesson you will be able to:
#
# - turn payments into a DGL graph, with edge features and reverse edges;
# - cut the graph in time, so that no feature sees the future;
# - compute graph aggregates, PageRank and communities, with no neural network;
# - measure what they add to the baseline.
#
# **Before you start:** [lesson 02](02_baseline.ipynb), for the baseline and its intervals. You need
# no PyTorch or DGL.
# **Time:** 75 minutes, with under a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"

# %%
import networkx as nx
import numpy as np
import polars as pl
import torch

from fraudlab import evaluation, plots
from fraudlab.course import check
from fraudlab_support.optional_dgl import dgl_or_skip
from fraudlab.datasets import load_bank
from fraudlab.features import neighbour_features
from fraudlab.graphs.export import to_dgl, to_networkx
from fraudlab.hardware import describe_hardware

dgl = dgl_or_skip()  # `import dgl`. If it is missing, the cells marked "Needs DGL" are skipped
bank = load_bank(data, rows, seed)
table = bank.table
print(describe_hardware(device))

# %% [markdown]
# ## Two ways to draw a table
#
# A table does not say what should be a node and what an edge: you choose. Here are six payments,
# drawn both ways. The code after `tiny` only draws them.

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
# | | Payments as edges | Payments as nodes |
# |---|---|---|
# | Nodes | Cards and merchants | Those, and one per payment |
# | Amount and label sit on | An edge | A node, where most networks expect them |
# | From a card to another card | Two **hops** (steps along an edge) | Four hops |
# | A new payment | Is scored from what we know of its two ends | Must join the graph first |
#
# We take payments as edges. The graph is **heterogeneous** (it has more than one type of node) and
# **bipartite** (every edge joins a card to a merchant).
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
# ## A heterograph in DGL
#
# **DGL**, the Deep Graph Library, keeps a graph in the tensors of PyTorch (`torch`), a library for
# neural networks. A **tensor** is PyTorch's NumPy array. Arithmetic and indexing are the same,
# `axis` is called `dim`, and `torch.tensor(array)` and `.numpy()` convert between the two.
#
# A **heterograph** is DGL's heterogeneous graph. Each **relation**, or type of edge, is named by a
# triple of source type, edge type (`etype`) and target type. It takes two tensors of node numbers:
# where each edge starts, and where it ends. Edge *i* is row *i*, so the table's columns can go
# straight into the edges' `data`. Keep features, which a model may read, apart from **metadata**
# such as the label and row number, which are there for training and for finding the payment again.
#
# Edges have a direction, and information flows only along it. With `card_to_merchant` alone, no
# card would ever hear from a merchant, so we add every edge again backwards: the **reverse edges**.


# %%
# Needs DGL
def payment_graph(payments):
    card = torch.tensor(number_by_arrival(payments["card"].to_list()))
    merchant = torch.tensor(number_by_arrival(payments["merchant"].to_list()))
    graph = dgl.heterograph(
        {
            ("card", "card_to_merchant", "merchant"): (card, merchant),
            ("merchant", "merchant_to_card", "card"): (merchant, card),
        }
    )
    amount = torch.tensor(payments["amount"].to_numpy(), dtype=torch.float32)
    for relation in graph.etypes:
        edges = graph.edges[relation].data
        edges["features"] = torch.stack([amount.abs().log1p(), (amount < 0).float()], dim=1)
        edges["label"] = torch.tensor(payments["label"].to_numpy())
        edges["row"] = torch.arange(len(payments))
    return graph


small = payment_graph(tiny)
for relation in small.etypes:
    starts, ends = small.edges(etype=relation)
    print(f"{relation}: from {starts.tolist()} to {ends.tolist()}")
print("log amount, refund:", small.edges["card_to_merchant"].data["features"], sep="\n")

# %% [markdown]
# Read the lists in step: edge 3 runs from card 1 (B) to merchant 1 (the jeweller). Mind the
# brackets: `edges(etype=...)` gives the two ends, and `edges[...].data` what is stored on them. Now
# the bank, up to the start of the test year. The DGL cells run on the CPU.

# %%
# Needs DGL
cut = table.clock_at("2019-01-01")
per_payment = payment_graph(table.before(cut).rows)
print(per_payment)

# %% [markdown]
# ### Exercise: merge repeated pairs (5 minutes)
# Card A paid the cafe twice, which makes two parallel edges, and most payments repeat an earlier
# pair in this way. Merge them. Edge `i` joins `card[i]` to `merchant[i]`. Return three tensors: the
# card and the merchant of each distinct pair, sorted by card and then merchant, and the pair's
# number of payments.
#
# `torch.stack([a, b])` makes two tensors the rows of one. A tensor's `unique(dim=1,
# return_counts=True)` gives its distinct columns, sorted, and how often each occurs.


# %% tags=["exercise"]
def merge_parallel_edges(card, merchant):
    # HINT: Stack the two tensors, so that each column is a pair. Row 0 of the distinct columns
    # HINT: holds their cards, and row 1 their merchants.
    # BEGIN SOLUTION
    pairs, payments = torch.stack([card, merchant]).unique(dim=1, return_counts=True)
    return pairs[0], pairs[1], payments
    # END SOLUTION


merge_parallel_edges = check(merge_parallel_edges)

# %% [markdown]
# The package's `DynamicGraph` numbers the nodes once, and `before` gives the merged graph at any
# moment, which `to_dgl` converts. Merging drops each payment's amount and time; the trees still get
# those from the table.

# %%
from fraudlab.graphs import DynamicGraph

history = DynamicGraph.of(table)

# %%
# Needs DGL
merged = to_dgl(history.before(cut))
pays = merged["card_to_merchant"]  # one relation as a graph of its own, with its data in `edata`
packaged = *pays.edges(), pays.edata["payments"]
card, merchant = per_payment.edges(etype="card_to_merchant")
same_graph = all(map(np.array_equal, merge_parallel_edges(card, merchant), packaged, strict=True))
print(f"{len(card):,} payments became {pays.num_edges():,} edges each way")
print("Equal to yours:", same_graph)

# %% [markdown]
# ## Degrees and hubs
#
# With the pairs merged, a node's degree, its number of neighbours, is the number of edges that
# arrive at it: DGL's `in_degrees`. A **hub** is a node with a very high degree.

# %%
# Needs DGL
degree = {
    "card": merged.in_degrees(etype="merchant_to_card").numpy(),
    "merchant": merged.in_degrees(etype="card_to_merchant").numpy(),
}
canvas, axes = plots.figure("Most merchants have a few customers; a few have most of the cards")
for (kind, values), colour in zip(degree.items(), (plots.CARD, plots.MERCHANT), strict=True):
    axes.loglog(np.sort(values)[::-1], np.arange(1, len(values) + 1), color=colour, label=kind)
axes.set(xlabel="Degree", ylabel="Nodes with at least this degree")
axes.legend()
plots.show(canvas, "Degrees on logarithmic axes. Merchants have a far longer tail than cards.")

paid = pays.adj_external(scipy_fmt="csr")  # a sparse matrix, cards by merchants, 1 for an edge
# Row i of this product is non-zero at every card that shares a merchant with card i.
reach = np.median((paid @ paid.T).getnnz(axis=1)) / paid.shape[0]
print(f"Median merchant: {np.median(degree['merchant']):.0f} cards")
print(f"Largest merchant: {degree['merchant'].max():,} of {paid.shape[0]:,} cards")
print(f"Two hops from the median card reach {reach:.0%} of all cards")

# %% [markdown]
# Through the hubs, nearly every card is two hops from nearly every other. "Shares a merchant with a
# defrauded card" is therefore no evidence. A feature should ask what fraction of a merchant's cards
# were defrauded, so that a hub's one in a thousand counts for little.

# %% tags=["claims"]
assert same_graph and pays.num_edges() < len(card) / 2
assert np.median(degree["merchant"]) < 10 and degree["merchant"].max() > paid.shape[0] / 2
assert reach > 0.85

# %% [markdown]
# ## One graph per cut
#
# A graph of the whole table leaks: it joins a card to merchants that it has yet to visit. Building
# a new graph for every payment is too slow. So we rebuild at fixed times, the **cuts**, a week
# apart here, and each payment uses the latest cut before it. To stay current, this graph holds only
# the 90 days before its cut.
#
# Call a node **hit** if it has a fraud among the latest 30 days of labels known at the cut. This is
# why an edge's label is metadata: the newest edges are in the graph before their labels are known.

# %%
canvas, axes = plots.figure("Edges stop at the cut, and labels one label delay earlier", height=2)
spans = {"edges in the graph": (-90, 0), "labels for hits": (-37, -7), "payments scored": (0, 7)}
starts, stops = np.array(list(spans.values())).T
axes.barh(list(spans), stops - starts, 0.6, starts, color=[plots.CARD, plots.FRAUD, plots.MUTED])
axes.axvline(0, color="black", linewidth=1)
axes.set(xticks=[-90, -37, -7, 0, 7], xlabel="Days from the cut", ylim=(2.5, -0.5))
plots.show(
    canvas, "Edges span 90 days up to the cut, labels end 7 days before it, scoring follows."
)

# %%
DAY = 86_400
is_fraud = (table.rows["label"] == 1).fill_null(False).to_numpy()


def known_frauds(cut):
    """Their row numbers. `labels_known_at` counts the rows whose labels have arrived."""
    start, stop = table.labels_known_at(cut - 30 * DAY), table.labels_known_at(cut)
    return start + np.flatnonzero(is_fraud[start:stop])


def hits(graph, cut):
    """0 or 1 for each node of each type. `history.nodes[kind][i]` is the node in row i."""
    hit = {kind: torch.zeros(count) for kind, count in graph.num_nodes.items()}
    for kind, flags in hit.items():
        flags[history.nodes[kind][known_frauds(cut)]] = 1
    return hit


# %% [markdown]
# For a drawing, take the cut with most hit cards, and the small merchant there with most
# defrauded customers. NetworkX gives us everything within two hops; we leave out the hubs, and the
# merchants that only one of these cards visited. You can skip this cell's code.

# %%
from collections import Counter

from fraudlab.graphs import plan_schedule

schedule = plan_schedule(table)
cuts = [moment for moment, _ in schedule.by_snapshot(table.clock.to_numpy())][1:]
cut = max(cuts, key=lambda moment: len(set(history.nodes["card"][known_frauds(moment)])))
recent = history.before(cut, since=cut - 90 * DAY)
hit, whole = hits(recent, cut), to_networkx(recent)

ends = [[(kind, int(n)) for n in history.nodes[kind][known_frauds(cut)]] for kind in table.entities]
fraud_edges = sorted(set(zip(*ends, strict=True)))
modest = whole.subgraph(node for node in whole if node[0] == "card" or whole.degree[node] <= 40)
centre = Counter(merchant for _, merchant in fraud_edges if merchant in modest).most_common(1)[0][0]
around = nx.ego_graph(modest, centre, radius=2)
near = nx.Graph(sorted(sorted(e) for e in around.edges if around.degree[max(e)] > 1 or centre in e))

canvas, axes = plots.figure(
    "In the worst month, several defrauded cards meet at one small merchant", height=4.2
)
shown = [edge for edge in fraud_edges if near.has_edge(*edge)]
plots.draw_graph(axes, near, shown, positions=nx.kamada_kawai_layout(near))
plots.show(canvas, "Cards around one merchant at one cut. Several fraud edges converge on it.")

# %% tags=["claims"]
assert sum(merchant == centre for _, merchant in shown) >= 3
assert schedule.snapshot_every == 7 * DAY

# %% [markdown]
# No single row shows this pattern. But we chose the clearest case, after its labels had arrived.
# Whether such patterns warn us of the *next* fraud has to be measured.
#
# ## Graph aggregates
#
# A **graph aggregate** summarises a node's neighbours. One hop: what share of a card's merchants
# are hit? This is the step that needs the reverse edges.
#
# In DGL, `update_all` sends a value along each edge of a relation, and combines what arrives at
# each node. DGL calls an edge's source `u`, so `copy_u("hit", "message")` sends the source's `hit`
# as a message. `mean("message", "hit_share")` averages each node's messages, and stores the result
# in its `data` as `hit_share`.

# %%
# Needs DGL
graph = to_dgl(recent)
graph.nodes["merchant"].data["hit"] = hit["merchant"]
send, combine = dgl.function.copy_u("hit", "message"), dgl.function.mean("message", "hit_share")
graph.update_all(send, combine, etype="merchant_to_card")
one_hop = graph.nodes["card"].data["hit_share"]
print(f"{hit['card'].sum():.0f} cards are hit; {(one_hop > 0).sum():,} have paid a hit merchant")

# %% tags=["claims"]
assert (one_hop > 0).sum() > 10 * hit["card"].sum()

# %% [markdown]
# The second number is over ten times the first. One fraud is enough to make a merchant hit, however
# many customers it has.
#
# ### Exercise: two hops (10 minutes)
# A compromised merchant may have no fraud of its own, while its customers are defrauded elsewhere.
# Only two hops can warn its other customers.
#
# `card` and `merchant` are tensors of the ends of the merged edges, and `hit` holds 0 or 1 per
# card. An edge's **exposure** is the number of *other* hit cards at its merchant, divided by the
# merchant's degree. Return a tensor with one exposure per edge. Leave the edge's own card out of
# the count, or its label comes straight back, but not out of the degree.
#
# Two idioms do most graph work in torch. Indexing goes from nodes to edges: `hit[card]` has one
# value per edge. `torch.bincount(merchant)` goes from edges to nodes: it counts each merchant's
# edges, or with `weights=` adds up a value over them.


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
# A card's two-hop feature is the mean exposure of its edges, which DGL's `copy_e_mean` takes (`e`
# for edge). `neighbour_features` computes both aggregates at every cut, for cards and merchants
# alike, along with degrees and the highest exposure. Compare it with ours on the week after this
# cut.

# %%
# Needs DGL
exposure = exposure_of_edges(*graph.edges(etype="card_to_merchant"), hit["card"])
two_hop = dgl.ops.copy_e_mean(graph["merchant_to_card"], torch.as_tensor(exposure))

week = np.arange(table.rows_before(cut), table.rows_before(cut + schedule.snapshot_every))
# Keep the payments of cards that have an edge at this cut.
week = week[np.isin(history.nodes["card"][week], recent.edges["card", "merchant"].source)]
packaged = neighbour_features(history, schedule, pl.Series(week))
agree = {
    name: np.allclose(packaged[name], ours.numpy()[history.nodes["card"][week]], atol=1e-6)
    for name, ours in {
        "card.merchant_hit_share": one_hop,
        "card.merchant_two_hop_hit_share": two_hop,
    }.items()
}
agree

# %% [markdown]
# ## Beyond two hops: PageRank and communities
#
# Picture a walker who follows a random edge 85% of the time, and otherwise restarts at a random
# node. A node's **PageRank** is the share of time the walker spends there. In **personalised
# PageRank** the walker restarts only at chosen nodes. Choose the hit ones, and it measures
# closeness to known fraud over paths of every length.
#
# ### Stretch: PageRank by repetition (10 minutes)
# Both arguments are NumPy arrays. `adjacency[i, j]` is the weight of the edge between nodes `i` and
# `j`, and every node has an edge. Start with `rank = restart`, which sums to 1. Then, 100 times:
# each node shares its rank among its neighbours in proportion to the weights, and the new rank is
# 0.85 of what arrives plus 0.15 of `restart`. Return `rank`.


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

# %% [markdown]
# The graph library igraph does this in compiled code. On the six payments, restart at the jeweller:

# %%
import igraph

restart = np.array([node == ("merchant", "jeweller") for node in as_edges], dtype=float)
ours = personalised_pagerank(nx.to_numpy_array(as_edges), restart)
theirs = igraph.Graph.from_networkx(as_edges).personalized_pagerank(reset=restart)
for (_, name), a, b in zip(as_edges, ours, theirs, strict=True):
    print(f"{name:<9} yours {a:.3f}  igraph {b:.3f}")

# %% [markdown]
# A **community** is a group of nodes with many edges inside it and few leaving. **Louvain** looks
# for groups with more inner edges than chance would give. **Infomap** looks for groups that a
# random walker is slow to leave. Both search at random, so we seed them.
#
# igraph has one type of node, so we make a `flat` graph in which merchants are numbered after the
# cards. Structure changes slowly and needs more evidence, so PageRank and the communities get a
# year of edges.

# %%
import random


def year_before(cut):
    graph = history.before(cut, since=cut - 365 * DAY)
    edges, cards = graph.edges["card", "merchant"], graph.num_nodes["card"]
    pairs = zip(edges.source.tolist(), (edges.target + cards).tolist(), strict=True)
    flat = igraph.Graph(sum(graph.num_nodes.values()), list(pairs))
    flat.es["weight"] = edges.weight.tolist()  # 1 + log(payments)
    return graph, flat


def communities(flat):
    random.seed(seed)  # igraph draws from Python's generator
    return {
        "louvain": np.array(flat.community_multilevel("weight").membership),
        "infomap": np.array(flat.community_infomap("weight", trials=1).membership),
    }


# %% [markdown]
# What do they find? The simulator knows each cardholder's home town, which the graph was never
# told. We count the cards in each pairing of community and town; only the picture matters here.

# %%
year, flat = year_before(table.clock_at("2019-01-01"))
found, town_share = communities(flat), {}
if "home_city" in bank.truth.columns:
    truth = bank.table_truth.with_columns(card=history.nodes["card"])
    homes = truth.head(table.rows_before("2019-01-01")).group_by("card").last().sort("card")
    town = homes["home_city"].cast(pl.String).rank("dense").to_numpy() - 1
    canvas, panels = plots.figure("The communities are mostly home towns", 2, sharey=True)
    for axes, (method, member) in zip(panels, found.items(), strict=True):
        counts = np.zeros((town.max() + 1, member.max() + 1))
        np.add.at(counts, (town, member[: len(town)]), 1)
        counts = counts[:, counts.sum(axis=0) >= 5]
        town_share[method] = counts.max(axis=1).sum() / len(town)
        shares = (counts / np.bincount(town)[:, None])[np.bincount(town) >= 10]
        shares = shares[np.argsort(shares.argmax(axis=1))][:, shares.any(axis=0)]
        image = axes.imshow(shares, aspect="auto", cmap="Blues", vmin=0, vmax=1)
        axes.set(title=method.title(), xlabel="Community (five cards or more)", yticks=[])
    panels[0].set_ylabel("Town (ten cards or more)")
    canvas.colorbar(image, label="Share of the town's cards")
    plots.show(canvas, "Heat maps of town against community: each town falls mostly in one.")

# %% tags=["claims"]
assert all(agree.values()) and np.allclose(ours, theirs, atol=1e-5)
assert min(town_share.values()) > 0.75
assert all(np.array_equal(found[name], again) for name, again in communities(flat).items())
sizable = {name: (np.bincount(m[: len(town)]) >= 5).sum() for name, m in found.items()}
assert 10 < sizable["louvain"] < sizable["infomap"]

# %% [markdown]
# They find geography: Infomap at a finer grain, while Louvain joins several towns together. That is
# real structure, but it is not fraud rings.
#
# A community's number is arbitrary: community 3 at one cut has nothing to do with community 3 at
# the next. Never give it to a model. Use its properties: its size, its share of hit nodes, and
# whether a payment crosses from one community to another.
#
# PageRank needs care too. A hub scores high wherever the walker restarts, so `near_fraud` divides
# the personalised rank by the plain one.


# %%
def walk_features(flat, hit, card, merchant):
    rank = np.array(flat.pagerank(weights="weight"))
    from_fraud = flat.personalized_pagerank(reset=hit, weights="weight") if hit.any() else hit
    for kind, node in {"card": card, "merchant": merchant}.items():
        yield f"{kind}.pagerank", look_up(rank * len(rank), node)
        yield f"{kind}.near_fraud", look_up(from_fraud / rank, node)


def community_features(flat, hit, card, merchant):
    for method, member in communities(flat).items():
        size = np.bincount(member)
        hit_share = np.bincount(member, hit) / size
        for kind, node in {"card": card, "merchant": merchant}.items():
            yield f"{kind}.{method}_size", look_up(size[member], node)
            yield f"{kind}.{method}_hit_share", look_up(hit_share[member], node)
        yield f"{method}_crossing", np.sign(abs(look_up(member, card) - look_up(member, merchant)))


def look_up(values, node):
    """Each node's value, or NaN for node -1, which is not in the graph."""
    return np.where(node >= 0, values[node], np.nan).astype(np.float32)


# %% [markdown]
# One loop visits the cuts, and hands each payment the values of its two ends. A node that is new
# since the cut gets NaN, which XGBoost treats as missing. PageRank is recomputed weekly.
# Communities cost more, so they are recomputed every four weeks.

# %%
from dataclasses import replace

from fraudlab.pipeline.split import split_by_time
from fraudlab.progress import track


def at_each_cut(describe, schedule, at):
    parts = []
    # `run` is the slice of `at` that uses this cut. `track` shows progress.
    for cut, run in track(list(schedule.by_snapshot(table.clock.to_numpy()[at])), "Cuts"):
        graph, flat = year_before(cut)
        hit = torch.cat(list(hits(graph, cut).values())).numpy()
        card, merchant = (history.nodes[kind][at[run]] for kind in table.entities)
        cards, merchants = graph.num_nodes.values()
        card = np.where(card < cards, card, -1)
        merchant = np.where(merchant < merchants, merchant + cards, -1)
        parts.append(pl.DataFrame(dict(describe(flat, hit, card, merchant))))
    return pl.concat(parts)


split = split_by_time(table, schedule.first_snapshot, "2018-09-01", "2019-01-01", seed=seed)
four_weekly = replace(schedule, snapshot_every=4 * schedule.snapshot_every)
walks = at_each_cut(walk_features, schedule, split.at.to_numpy())
groups = at_each_cut(community_features, four_weekly, split.at.to_numpy())
aggregates = neighbour_features(history, schedule, split.at)
print(f"Columns: {aggregates.width} aggregates, {walks.width} PageRank, {groups.width} community")

# %% tags=["claims"]
# Nothing looks ahead: with later rows removed and immature labels flipped, no feature changes.
moment = four_weekly.first_snapshot + len(cuts) // 8 * four_weekly.snapshot_every  # about halfway
asked = np.arange(table.rows_before(moment), table.rows_before(moment + 3 * DAY))
kinds = (walk_features, schedule), (community_features, four_weekly)
before = [at_each_cut(*kind, asked) for kind in kinds]
saved = table, history, is_fraud
is_fraud = is_fraud ^ (np.arange(len(table)) >= table.labels_known_at(moment))
table = table.before(moment + 3 * DAY)
history = DynamicGraph.of(table)
for kind, expected in zip(kinds, before, strict=True):
    assert np.allclose(at_each_cut(*kind, asked), expected, atol=1e-5, equal_nan=True)
table, history, is_fraud = saved

# %% [markdown]
# ## Does the graph help?
#
# We climb a **ladder**: the same trees on lesson 02's split, given one more group of features at
# each **rung**. We climb it twice, from the row alone and from the baseline with history. As a
# yardstick for luck, we also refit each starting rung with another seed for the trees. Each line
# shows the AP in 2019, with its interval.

# %%
from fraudlab.features import history_features, row_features
from fraudlab.pipeline.featurizer import feature_sets

row_only = row_features(table, split.at)
with_history = row_only.hstack(history_features(table, schedule.windows, split.at))
added = {"+ aggregates": aggregates, "+ PageRank": walks, "+ communities": groups}
test, levels, gains = split.test_rows, {}, {}

for base, features in {"row only": row_only, "history": with_history}.items():
    ladder = feature_sets({base: features, **added})
    scores = {name: split.test_scores(rung, seed, device) for name, rung in ladder.items()}
    scores["only a new seed"] = split.test_scores(features, seed + 1, device)
    levels[base] = evaluation.compare(test["label"], scores, test["card"])
    gains[base] = evaluation.compare(test["label"], scores, test["card"], against=base)
    del gains[base][base]
    print(*(f"{name:<17}{estimate}" for name, estimate in levels[base].items()), "", sep="\n")

# %%
canvas, panels = plots.figure(
    "Graph features help the row-only model, and add little to history",
    columns=2,
    height=3.2,
    sharex=True,
    sharey=True,
)
for axes, (base, estimates) in zip(panels, gains.items(), strict=True):
    plots.intervals(axes, estimates, "Gain in average precision (95% interval)", gains=True)
    axes.set_title(f"Over {base}")
    axes.grid(False)
plots.show(
    canvas, "Gains from graph features: positive over the row alone, near zero over history."
)

# %% [markdown]
# The left panel alone would make a case for graphs. But its best rung is far below history with no
# graph at all. On the right the changes are small, and even an interval that cleared zero would
# not settle the matter. The intervals redraw the cards and hold the fitted trees fixed, so they
# leave out the luck of training. The last line, which has no new feature, is one draw of that
# luck. Before believing a gain this small, repeat it over several values of `seed`.
#
# To see why so little is left for the graph, ask what was known when each test payment was made.

# %%
signals = with_history.hstack(aggregates)[split.test].fill_nan(None)
facts = {
    "the card had a known fraud lately": pl.col("card.frauds_30d") > 0,
    "the merchant's known fraud rate was over 5%": pl.col("merchant.fraud_rate_30d") > 0.05,
    "over 5% of the merchant's cards were hit": pl.col("merchant.card_hit_share") > 0.05,
    "the card first met the merchant within about a week": (
        pl.col("card.merchant.since_first").fill_null(0) < 7 * DAY
    ),
}
facts = signals.select(**facts).fill_null(False)
among = {label: facts.filter(test["label"] == label).mean() for label in (1, 0)}
print(f"{'':<52}{'fraud':>6}{'legitimate':>12}")
for name in facts.columns:
    print(f"{name:<52}{among[1][name][0]:>6.0%}{among[0][name][0]:>12.0%}")

# %% [markdown]
# - **Labels come too late.** Few frauds are on a card that is already known to be defrauded: a
#   burst is usually over before its first label arrives.
# - **History features are already one-hop graph features.** A merchant's fraud rate is an aggregate
#   over its edges, and "this card is new here" says that an edge is missing. History has these as
#   of the payment, while the graph is up to a week old.
# - **The communities repeat a column.** The table already says which town a merchant is in, and
#   history says whether the card has been there.

# %% tags=["claims"]
on_row = [levels["row only"][name].value for name in added]
assert gains["row only"]["+ communities"].value > 0.02
assert max(on_row) < levels["history"]["history"].value - 0.2
assert all(abs(gains["history"][name].value) < 0.05 for name in added)
assert among[1].row(0)[0] < 0.2 and among[1].row(0)[3] > 0.6 > 0.3 > among[0].row(0)[3]

# %% [markdown]
# ## The answer
#
# On this bank, following the links catches hardly any more fraud. The links are real, and a model
# without history gains from them, but the baseline had already taken most of what they offer.
# Report a graph's gain over the strongest model without one. We chose these features ourselves;
# [lesson 04](04_rgcn.ipynb) has a network learn its own.
#
# ## When not to use this
#
# - **When cards and merchants are your only links.** Try history features first. A graph has more
#   to offer where it holds what a card's own rows cannot: shared devices, addresses or transfers.
# - **When fraud is faster than your cuts and labels.** Spreading old labels over an old graph finds
#   last month's fraud.
# - **As grounds for refusing a customer.** A community is largely a place, so its fraud rate
#   penalises people for where they live. Check whom the false alerts fall on.

# %% [markdown] tags=["quiz"]
# Q: A graph has only `card_to_merchant` edges. You call `update_all` to average a value over each
#   node's neighbours. Which nodes learn anything?
# - Only the cards
#   Why: Cards are the sources of these edges, and nothing arrives at a source.
# + Only the merchants
#   Why: Messages travel from an edge's source to its target.
# - Both, since an edge joins the two
#   Why: A line in a drawing works both ways, but a message needs a reverse edge.
#
# Q: Cuts fall on Mondays at midnight, and labels take seven days. You score a payment on Thursday.
#   What does its graph know of a fraud made the Friday before?
# - Its edge and its label
#   Why: At the cut the fraud was about three days old, so its label had not arrived.
# - Neither its edge nor its label
#   Why: Friday came before Monday's cut, and an edge needs no label.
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
#
# Q: Adding PageRank to the baseline gains 0.01 in AP, and the interval of the gain is just above
#   zero. What do you do next?
# - Report the gain, since its interval excludes zero
#   Why: The interval holds the fitted model fixed, so it leaves out the luck of training.
# - Measure it over the row-only model, where it is clearer
#   Why: A gain over the row-only model says nothing about the baseline.
# + Refit both models with several other seeds
#   Why: The luck of training can be as large as this gain.

# %% [markdown]
# ## Further reading
#
# - NVIDIA, [*Optimizing Fraud Detection in Financial Services with Graph Neural Networks and NVIDIA
#   GPUs*](https://developer.nvidia.com/blog/optimizing-fraud-detection-in-financial-services-with-graph-neural-networks-and-nvidia-gpus/):
#   the graph of cards and merchants that this lesson builds.
# - Blondel, Guillaume, Lambiotte and Lefebvre, [arXiv:0803.0476](https://arxiv.org/abs/0803.0476)
#   (2008): the Louvain method.
# - Rosvall and Bergstrom, *Maps of information flow reveal community structure in complex networks*
#   (2008), [arXiv:0707.0609](https://arxiv.org/abs/0707.0609): Infomap.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Two ways to draw a table (9 minutes): A table does not say what is a node. We make cards and
#   merchants the nodes, and payments the edges.
# - A heterograph in DGL (14 minutes): A relation is two lists of node numbers. Information flows
#   only along an edge's direction, so add every edge backwards too.
# - Degrees and hubs (4 minutes): A few huge merchants put nearly every card two hops from every
#   other. Sharing a merchant is no evidence by itself.
# - One graph per cut (6 minutes): A graph of the whole table sees the future. Rebuild it at fixed
#   cuts, from earlier edges and from labels that have arrived.
# - Graph aggregates (17 minutes): Send a value along each edge, and average what arrives. Over two
#   hops, leave a node's own label out.
# - Beyond two hops: PageRank and communities (11 minutes): Personalised PageRank measures closeness
#   to known fraud over paths of any length. The communities turn out to be towns, not rings.
# - Does the graph help? (8 minutes): Graph features help a model that sees only the row, and add
#   little to history features. The choice of baseline decides the story.
# - The answer (6 minutes): The links are real, but history features had already taken most of what
#   they offer. Report a graph's gain over the strongest model without one.
# ### Misconceptions
# - *"A graph cannot leak if it holds no labels."* An edge from next month says where a card will
#   shop. The timeline figure has two limits, one for edges and an earlier one for labels.
# - *"Community detection finds fraud rings."* It finds the strongest structure, whatever that is.
#   The heat maps show home towns.
# - *"The graph features raised AP, so the graph helps."* Ask over what. The last figure shows the
#   same columns gaining over the row alone, and hardly at all over history.
# ### Discussion
# - Which history features are graph features in disguise? *Listen for:* a merchant's fraud rate is
#   a one-hop aggregate, a count of payments is like a degree, and "never been here" is a missing
#   edge.
# - What would have to change for the graph to win? *Listen for:* links that a card's own rows lack,
#   such as shared devices; fraud that outlasts the label delay; fresher cuts.
# ### What to cut
# - The exercise "number the nodes": run its cell unanswered (5 minutes).
# - Beyond two hops: PageRank and communities: run without discussing, as the ladder needs its
#   columns, and show only the heat maps (8 minutes).
# - The exercise "merge repeated pairs": read the solution together (3 minutes).
