# %% [markdown]
# # 15b · Graphs beyond memory
#
# > *"Add every account, device and transfer in the group and the graph has a billion edges. I have
# > to order the hardware this month. What do we need, and how long will training take?"*
#
# In [lesson 15](15_scale.ipynb) every process held the whole graph. Here nobody does: the graph
# stays on disk, and a training step reads the part that it needs. The lesson writes about 300 MB to
# a temporary folder, and removes it at the end.
#
# After this lesson you will be able to:
#
# - index a graph's edges a chunk at a time, and train a network from files on disk;
# - build Cluster-GCN batches, and count the edges that they throw away;
# - estimate a job's disk, memory and time, and check the estimate against measurements.
#
# **Before you start:** [lesson 04](04_rgcn.ipynb) for the R-GCN, and [lesson 15](15_scale.ipynb).
# **Time:** 70 minutes, with about a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"
fraction = 0.001  # of MAG240M's nodes and edges

# %%
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["KINETO_LOG_LEVEL"] = "6"  # or the profiler logs every start and stop

import numpy as np
import pandas as pd
import polars as pl
import torch
import torch.nn.functional as F
from numpy.lib.format import open_memmap
from scipy.sparse import coo_array, csr_array
from torch import nn

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab.graphs import Block, DynamicGraph, Neighbours
from fraudlab.hardware import describe_hardware, pick_device
from fraudlab.models.rgcn import RGCNLayer
from fraudlab.progress import track

bank = load_bank(data, rows, seed)
print(describe_hardware(device))
device, rng = pick_device(device), np.random.default_rng(seed)

# %% [markdown]
# ## A stand-in for MAG240M
#
# No bank publishes a graph of this size, so large systems are tried on **MAG240M**, an academic
# graph from the Open Graph Benchmark. Authors write papers and belong to institutions, and papers
# cite papers. Each paper has 768 numbers that describe its text. The task is **node
# classification**: name a paper's subject, out of 153, training on papers up to 2018. Read
# "account" for "paper" and "mule or not" for "subject", and it is our problem.
#
# The real files take over 200 GB. We generate a `fraction` of its published counts, in its file
# layout. Only the shapes are MAG240M's, and *the signal is planted*: subjects lie on a circle, most
# edges join nodes that are near each other on it, and the other citations favour a few famous
# papers. We label one paper in ten, far more than MAG240M does.

# %%
NODES = {"paper": 121_751_666, "author": 122_383_112, "institution": 25_721}
EDGES = {
    "paper___cites___paper": 1_297_748_926,
    "author___writes___paper": 386_022_720,
    "author___affiliated_with___institution": 44_592_586,
}
COLUMNS, SUBJECTS, TOPICS, CHUNK = 768, 153, 32, 250_000


def chunks(length, size=CHUNK):
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def new_file(path, dtype, *shape):
    path.parent.mkdir(parents=True, exist_ok=True)
    return open_memmap(path, "w+", dtype, shape)


# %% [markdown]
# You can run the generator without reading it. A paper's text is a noisy mixture of 32 topics.


# %%
def write_papers(folder, subject):
    count = len(subject)
    centres = rng.normal(0, 0.5, (SUBJECTS, TOPICS))
    wording = torch.from_numpy(rng.normal(0, TOPICS**-0.5, (TOPICS, COLUMNS))).float()
    text = new_file(folder / "processed/paper/node_feat.npy", np.float16, count, COLUMNS)
    for part in chunks(count, 10_000):
        topics = torch.from_numpy(rng.normal(centres[subject[part]])).float()
        text[part] = (topics @ wording).half().numpy()
    labelled, year = rng.random(count) < 0.1, rng.integers(2011, 2021, count)
    np.save(folder / "processed/paper/node_label.npy", np.where(labelled, subject, np.nan))
    np.save(folder / "processed/paper/node_year.npy", year)
    years = {"train": year <= 2018, "valid": year == 2019, "test": year == 2020}
    split = {name: np.flatnonzero(labelled & chosen) for name, chosen in years.items()}
    torch.save(split, folder / "split_dict.pt")


def generate(folder, fraction):
    counts = {kind: max(1, round(count * fraction)) for kind, count in NODES.items()}
    place = {kind: rng.random(count) for kind, count in counts.items()}  # on the circle, 0 to 1
    write_papers(folder, (place["paper"] * SUBJECTS).astype(int))
    torch.save(counts | {"num_classes": SUBJECTS}, folder / "meta.pt")
    for name, count in EDGES.items():
        a, relation, b = name.split("___")
        path, around = folder / "processed" / name / "edge_index.npy", np.argsort(place[b])
        edges = new_file(path, np.int64, 2, round(count * fraction))
        for part in chunks(edges.shape[1]):
            source = rng.integers(counts[a], size=part.stop - part.start)
            near = rng.laplace(place[a][source], 2 / SUBJECTS)
            target = around[np.floor(near * counts[b]).astype(int) % counts[b]]
            famous = (rng.random(len(source)) < 0.15) & (relation == "cites")
            target[famous] = counts[b] * rng.random(famous.sum()) ** 3
            edges[:, part] = source, target
    return folder


scratch = TemporaryDirectory(ignore_cleanup_errors=True)  # a new one at each run of this cell
root = generate(Path(scratch.name), fraction)
for path in sorted(root.rglob("*.*")):
    print(f"{path.stat().st_size / 1e6:8.1f} MB  {path.relative_to(root).as_posix()}")

# %% [markdown]
# The features dwarf the edges, as they usually do.
#
# ## An index on disk
#
# A **memory-mapped** file looks like an array, but opening it reads nothing. The operating system
# fetches a page, typically 4 KB, when you first touch it, and drops old pages when memory runs
# short. That suits features, where a node's row is in one place. It does not suit a list of edges,
# where finding one node's neighbours means reading them all.
#
# So we sort the edges by node, once. `neighbours` holds node 0's neighbours, then node 1's, and so
# on, and node `n`'s run is `neighbours[offsets[n]:offsets[n + 1]]`. This layout is called
# **compressed sparse rows** (CSR). A first pass over the edges counts, and a second puts each edge
# in its place.
#
# ### Exercise: count without loading (5 minutes)
# `pieces` yields one `(node, neighbour)` pair of arrays per chunk of edges, in no particular order.
# Entry `i` says that `neighbour[i]` belongs in the run of `node[i]`; the reverse edge has an entry
# of its own. Return `offsets`, an array of `num_nodes + 1` integers that starts with 0. Never join
# the pieces together.


# %% tags=["exercise"]
def offsets_from_pieces(pieces, num_nodes):
    # HINT: Add up `np.bincount(node, minlength=num_nodes)` over the pieces, then take `cumsum`.
    # BEGIN SOLUTION
    degree = np.zeros(num_nodes, np.int64)
    for node, _ in pieces:
        degree += np.bincount(node, minlength=num_nodes)
    return np.append(0, degree.cumsum())
    # END SOLUTION


offsets_from_pieces = check(offsets_from_pieces)

# %% [markdown]
# To keep the code short we number papers, authors and institutions in one sequence, and treat all
# edges as one relation, stored both ways. The second pass keeps a cursor per node, which marks
# where its next neighbour goes. Memory holds one chunk and a few numbers per node, however many
# edges there are.


# %%
class DiskGraph:
    def __init__(self, folder):
        self.folder, counts = folder, torch.load(folder / "meta.pt")
        *firsts, self.num_nodes = np.cumsum([0, *(counts[kind] for kind in NODES)]).tolist()
        self.first = dict(zip(NODES, firsts, strict=True))
        self.split = torch.load(folder / "split_dict.pt", weights_only=False)  # our own file
        self.label = np.load(folder / "processed/paper/node_label.npy", mmap_mode="r")
        # "r+" because torch warns about read-only arrays. Nothing writes to it.
        self.text = torch.from_numpy(np.load(folder / "processed/paper/node_feat.npy", "r+"))

        self.offsets = offsets_from_pieces(self.pieces(), self.num_nodes)
        np.save(folder / "offsets.npy", self.offsets)
        self.neighbours = new_file(folder / "neighbours.npy", np.int32, int(self.offsets[-1]))
        cursor = self.offsets[:-1].copy()
        for node, neighbour in self.pieces():
            order = node.argsort()
            node = node[order]
            # How many edges of the same node come before each one in this chunk.
            earlier = np.arange(len(node)) - np.searchsorted(node, node)
            self.neighbours[cursor[node] + earlier] = neighbour[order]
            np.add.at(cursor, node, 1)

    def pieces(self):
        for name in EDGES:
            a, _, b = name.split("___")
            edges = np.load(self.folder / "processed" / name / "edge_index.npy", mmap_mode="r")
            for part in chunks(edges.shape[1]):
                source, target = edges[0, part] + self.first[a], edges[1, part] + self.first[b]
                yield from [(source, target), (target, source)]


graph = None  # lets go of an earlier run's index: Windows cannot overwrite a file that is mapped
graph = DiskGraph(root)
degree = np.diff(graph.offsets)
print(f"{graph.num_nodes:,} nodes and {len(graph.neighbours) // 2:,} edges")
print(f"neighbours: median {np.median(degree):.0f}, most {degree.max():,}")
print("labelled papers:", {name: len(papers) for name, papers in graph.split.items()})

# %% tags=["claims"]
assert graph.text.numel() * 2 > 5 * 8 * len(graph.neighbours)
listed = np.sort(np.concatenate([node << 32 | neighbour for node, neighbour in graph.pieces()]))
indexed = np.sort(np.repeat(np.arange(graph.num_nodes), degree) << 32 | graph.neighbours)
assert np.array_equal(listed, indexed)

# %% [markdown]
# ## Training from the files
#
# A step starts from a batch of labelled papers, the **seed nodes**, and samples outwards: at most
# `fanout` neighbours per node. A **block** holds one layer's sampled edges. Nothing that a step
# reads grows with the graph. `draw` returns the sampled edges as two arrays: `owner`, the position
# in `nodes` of the node that drew each, and the neighbour that it drew. `fanouts` has one entry per
# layer, so its last entry is for the first hop from the seed nodes.


# %%
def draw(graph, nodes, fanout):
    """Up to `fanout` neighbours per node, evenly spaced along its run from a random start."""
    start, degree = graph.offsets[nodes], graph.offsets[nodes + 1] - graph.offsets[nodes]
    taken = np.minimum(degree, fanout)
    owner = np.repeat(np.arange(len(nodes)), taken)
    turn = np.arange(len(owner)) - (taken.cumsum() - taken)[owner]  # 0, 1, ... for each node
    step = (turn * degree[owner] + rng.integers(degree.clip(1))[owner]) // taken[owner]
    return owner, graph.neighbours[start[owner] + step]


def as_block(owner, neighbour, targets):
    """A block in which each of the first `targets` nodes takes the mean of its neighbours."""
    taken = np.bincount(owner, minlength=targets)
    parts = neighbour, np.append(0, taken.cumsum()), 1 / taken[owner].astype(np.float32)
    mean = Neighbours(*map(torch.from_numpy, parts)).to(device)
    return Block({"node": targets}, {("node", "node"): mean})


def sampled_batch(graph, seeds, fanouts):
    """The nodes to read, a block per layer, and where the seeds are among the nodes."""
    nodes, blocks = seeds, []
    for fanout in reversed(fanouts):
        owner, drawn = draw(graph, nodes, fanout)
        position, wider = pd.factorize(np.append(nodes, drawn))  # numbers by first appearance
        blocks.insert(0, as_block(owner, position[len(nodes) :], len(nodes)))
        nodes = wider
    return nodes, blocks, np.arange(len(seeds))


# %% [markdown]
# The network narrows each paper's text to 64 columns and applies two R-GCN layers. Authors and
# institutions have no text, so they start from zeros and pass on what their papers say. There is no
# embedding table: at this scale it would be the largest thing in memory. The line with
# `index_select` is the only one that touches the feature file.


# %%
class Classifier(nn.Module):
    def __init__(self, width=64):
        super().__init__()
        self.narrow, self.decide = nn.Linear(COLUMNS, width), nn.Linear(width, SUBJECTS)
        self.layers = nn.ModuleList(RGCNLayer([("node", "node")], width) for _ in range(2))

    def forward(self, graph, nodes, blocks, seeds):
        at = torch.from_numpy(np.flatnonzero(nodes < len(graph.text)))
        text = graph.text.index_select(0, torch.from_numpy(nodes)[at]).to(device).float()
        narrow = self.narrow(text)
        vectors = narrow.new_zeros(len(nodes), narrow.shape[1]).index_copy(0, at.to(device), narrow)
        vectors = self.layers[0](blocks[0], {"node": vectors})["node"].relu()
        return self.decide(self.layers[1](blocks[1], {"node": vectors})["node"][seeds])


def loss_of(network, graph, nodes, blocks, seeds):
    subject = torch.from_numpy(graph.label[nodes[seeds]]).long().to(device)
    return F.cross_entropy(network(graph, nodes, blocks, seeds), subject)


# %% [markdown]
# The training loop takes any function that makes the next batch.


# %%
def train(next_batch, steps=160):
    torch.manual_seed(seed)
    network = Classifier().to(device)
    optimizer = torch.optim.Adam(network.parameters(), 0.01)
    decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.05, steps)
    for _ in track(range(steps), "Training"):
        optimizer.zero_grad()
        loss_of(network, graph, *next_batch()).backward()
        optimizer.step()
        decay.step()
    return network


def around_seeds(graph, batch=256, fanouts=(4, 10)):
    return sampled_batch(graph, rng.choice(graph.split["train"], batch, replace=False), fanouts)


networks = {"network, sampled batches": train(lambda: around_seeds(graph))}

# %% [markdown]
# ## Cluster-GCN
#
# Sampling reads dozens of nodes for each seed node, and each further layer multiplies that again.
# **Cluster-GCN** starts from a **partition**: it divides the nodes, once, into parts with few edges
# between them. A batch is a few parts, with every edge inside the batch and none that leaves it.
# Every layer works on the same nodes, so depth adds no reading.

# %%
import networkx as nx

toy, seeds = nx.connected_caveman_graph(4, 5), [4, 14]
where = nx.kamada_kawai_layout(toy)
inside = {
    "two hops from two seed nodes (large)": {n for s in seeds for n in nx.ego_graph(toy, s, 2)},
    "Cluster-GCN: two parts of four": range(10),
}
title = "Sampling follows edges outwards; a cluster batch stops at its border"
canvas, panels = plots.figure(title, 2, 3)
for axes, (name, batch) in zip(panels, inside.items(), strict=True):
    nx.draw(toy, where, axes, node_size=50, node_color=plots.MUTED, edge_color=plots.MUTED)
    nx.draw(toy.subgraph(batch), where, axes, node_size=50, node_color=plots.CARD, width=1.5)
    axes.set_title(name)
nx.draw_networkx_nodes(toy, where, seeds, 160, plots.SERIES[4], ax=panels[0])
plots.show(canvas, "Four tight groups. Sampling reaches all four; a cluster batch takes two.")

# %% [markdown]
# The Cluster-GCN paper partitions with METIS, a library that needs the graph in memory. Here is a
# rougher way. Give each node a few random numbers, and average them with its neighbours' again and
# again, until well-connected nodes hold nearly the same ones. Then halve the nodes at the median of
# the first number, halve each half by the second, and so on.
#
# Each round is one pass over the index, so it could be done from disk. For brevity we hand SciPy
# the whole index, which takes memory for every edge.


# %%
def partition(adjacency, halvings, rounds=60):
    values = rng.normal(size=(adjacency.shape[0], halvings)).astype(np.float32)
    weight = adjacency.sum(1).clip(1)[:, None]
    for _ in range(rounds):
        values = 0.25 * values + 0.75 * (adjacency @ values) / weight
        values -= values.mean(0)
    part = np.zeros(len(values), int)
    for column in values.T:
        part = 2 * part + (column > pd.Series(column).groupby(part).transform("median").to_numpy())
    return part


ones = np.ones(len(graph.neighbours), np.float32)
# A larger graph gets more parts of the same size, so that a step costs no more.
halvings = max(3, round(np.log2(graph.num_nodes / 8_000)))
part = partition(csr_array((ones, graph.neighbours, graph.offsets)), halvings)
PARTS = part.max() + 1
print(f"{PARTS} parts of about {graph.num_nodes // PARTS:,} nodes")

# %% [markdown]
# ### Exercise: keep the edges inside (8 minutes)
# `nodes` is a batch's node numbers, sorted. Edge `i` joins the batch's node at position `owner[i]`
# to node number `neighbour[i]`, which may be outside it. Drop the edges that leave. Return two
# arrays for the rest, in their original order: the owners, and the neighbours as positions in
# `nodes`.


# %% tags=["exercise"]
def edges_inside_batch(nodes, owner, neighbour):
    # HINT: `np.isin` finds the edges to keep, and `np.searchsorted` turns numbers into positions.
    # BEGIN SOLUTION
    keep = np.isin(neighbour, nodes)
    return owner[keep], np.searchsorted(nodes, neighbour[keep])
    # END SOLUTION


edges_inside_batch = check(edges_inside_batch)

# %% [markdown]
# One part holds only a few subjects, so its gradient would pull the network towards those. Mixing
# several random parts in a batch evens that out, and restores the edges between them.


# %%
def cluster_batch(parts=4):
    nodes = np.flatnonzero(np.isin(part, rng.choice(PARTS, parts, replace=False)))
    block = as_block(*edges_inside_batch(nodes, *draw(graph, nodes, degree.max())), len(nodes))
    return nodes, [block, block], np.flatnonzero(np.isin(nodes, graph.split["train"]))


networks["network, cluster batches"] = train(cluster_batch)
per_seed = {}
for name, (nodes, _, seeds) in {"sampled": around_seeds(graph), "cluster": cluster_batch()}.items():
    per_seed[name] = len(nodes) / len(seeds)
    print(f"{name} batch: {len(nodes):,} nodes, {per_seed[name]:.0f} for each labelled paper")
nodes, (block, _), _ = cluster_batch()
kept = len(block.neighbours["node", "node"].index) / degree[nodes].sum()
print(f"a cluster batch keeps {kept:.0%} of its nodes' edges")

# %% [markdown]
# ## What does the graph add?
#
# The graph-free baseline is linear discriminant analysis on the text's principal components, which
# is the right model for our Gaussian topics. A second baseline adds the mean of those components
# over each paper's neighbours. All four models are tested on the papers of 2020.

# %%
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

training, test = graph.split["train"], graph.split["test"]
components = PCA(TOPICS, svd_solver="covariance_eigh").fit(graph.text[training].float())
topics = np.zeros((graph.num_nodes, TOPICS), np.float32)
for piece in chunks(len(graph.text), 10_000):
    topics[piece] = components.transform(graph.text[piece].float())
around = csr_array((ones, graph.neighbours, graph.offsets)) @ topics / degree.clip(1)[:, None]

guesses, both = {}, np.hstack([topics, around])
for name, columns in {"text only": topics, "text and neighbour mean": both}.items():
    model = LinearDiscriminantAnalysis().fit(columns[training], graph.label[training])
    guesses[name] = model.predict(columns[test])
batches = [sampled_batch(graph, test[piece], (10, 25)) for piece in chunks(len(test), 2_000)]
with torch.no_grad():
    for name, net in networks.items():
        guesses[name] = torch.cat([net(graph, *batch).argmax(1) for batch in batches]).cpu().numpy()
accuracy = {name: np.mean(guess == graph.label[test]) for name, guess in guesses.items()}

title = "The planted edges help, even through a plain neighbour mean"
canvas, axes = plots.figure(title, height=2.6)
plots.bars(axes, accuracy, f"accuracy, to within about {len(test) ** -0.5:.2f}", ".2f")
plots.show(canvas, "Four bars of accuracy: the three that use the edges are above text only.")

# %% tags=["claims"]
text, mean, sampled, clustered = accuracy.values()
assert min(mean, sampled, clustered) > text + 0.1
assert mean > sampled - 0.03 and sampled > clustered
assert 20 < per_seed["sampled"] < 100 and per_seed["cluster"] < 0.8 * per_seed["sampled"]
assert kept < 0.65

# %% [markdown]
# That the edges help shows only that the code works, since we planted them. The signal is a plain
# average of the neighbours, so a linear model on that average matches or beats our briefly trained
# networks, for one pass over the edges.
#
# Cluster batches read fewer nodes per label, but score below sampled ones. They lose a large share
# of their edges, and each holds only some of the subjects. The method suits deeper networks, and
# graphs with sharper communities than our circle.
#
# ### The edges that a partition drops
#
# A partition keeps the edges that are typical. Is fraud typical? Partition the bank's graph of
# cards and merchants in the same way, and count the payments whose two ends land in one part.

# %%
history = DynamicGraph.of(bank.table)
cards, count = len(history.names["card"]), sum(map(len, history.names.values()))
card, merchant = history.nodes["card"], history.nodes["merchant"] + cards
paid = coo_array((np.ones(len(card), np.float32), (card, merchant)), (count, count)).tocsr()
fraud = bank.table.rows["label"].to_numpy() == 1

canvas, axes = plots.figure("A partition drops fraud's edges more often than legitimate ones")
first = bank.table.rows.select(pl.struct("card", "merchant").is_first_distinct()).to_numpy()[:, 0]
groups = {"legitimate": ~fraud, "legitimate first visits": ~fraud & first, "fraud": fraud}
sides = [partition(paid + paid.T, halvings) for halvings in range(1, 6)]
same_part, survive = [side[card] == side[merchant] for side in sides], {}
for name, colour in zip(groups, (plots.LEGITIMATE, plots.CARD, plots.FRAUD), strict=True):
    survive[name] = np.array([kept_edge[groups[name]].mean() for kept_edge in same_part])
    axes.plot(["2", "4", "8", "16", "32"], survive[name], "o-", color=colour, label=name)
axes.set(xlabel="parts", ylabel="share of payments inside one part", ylim=(0, 1))
axes.legend()
plots.show(canvas, "Three falling lines. Fraud and first visits lie below legitimate payments.")

# %% tags=["claims"]
assert (survive["fraud"][2:] < 0.9 * survive["legitimate"][2:]).all()
assert survive["legitimate first visits"].mean() < survive["legitimate"].mean() - 0.02
assert survive["legitimate"][-1] < 0.5
assert first[fraud].mean() > 1.5 * first[~fraud].mean()

# %% [markdown]
# In 32 parts, our rough partition drops most payments of every kind. What it keeps leans towards
# habits: it drops a card's first visit to a merchant more often, even a legitimate one, and fraud
# is more often a first visit. So cluster batches lose most of the very edges that a fraud model is
# there to learn from. If you use them, count this first, and when you score, let the neighbourhoods
# cross from part to part.
#
# ## Estimating memory and time
#
# Three lines of arithmetic size a job with sampled batches:
#
# - **Disk** is 2 bytes per feature and 16 per listed edge. The index adds 8 per edge (4 each way)
#   and 8 per node.
# - **A step's memory** peaks when its features exist as both 16-bit and 32-bit floats: 6 bytes per
#   feature of each node reached.
# - **A step's time** is proportional to the nodes reached, at a rate that we measure.
#
# ### Exercise: how many nodes does a step reach? (5 minutes)
# A step starts with `batch` nodes. At each hop, every node so far stays, and draws on average
# `draws[hop]` more. Return the number of nodes after the last hop, without rounding. Assume that no
# node is drawn twice, but never exceed `num_nodes`.


# %% tags=["exercise"]
def nodes_reached(batch, draws, num_nodes):
    # HINT: Each hop multiplies the count by `1 + draws[hop]`.
    # BEGIN SOLUTION
    return min(batch * np.prod(1 + np.array(draws)), num_nodes)
    # END SOLUTION


nodes_reached = check(nodes_reached)

# %% [markdown]
# A node draws its degree or the fanout, whichever is less. At the second hop we must weight that
# by degree, because a node with many edges is more likely to have been reached.
#
# To test the estimate fairly, we take the rate from a graph a quarter of the size, and predict
# other batch sizes and fanouts on the large one. PyTorch's profiler records every allocation, which
# gives the true peak of a step's tensors.


# %%
def draws_at(fanouts):
    """The mean number of neighbours that a node draws at the first hop, and at the second."""
    first = np.minimum(degree[training], fanouts[1]).mean()
    return first, np.average(np.minimum(degree, fanouts[0]), weights=degree)


def measure(graph, batch, fanouts):
    """One step's nodes, peak memory and time."""

    def step():
        start, sample = time.perf_counter(), around_seeds(graph, batch, fanouts)
        loss_of(network, graph, *sample).backward()
        network.narrow.weight.grad.cpu()  # waits for a GPU to finish
        return time.perf_counter() - start, len(sample[0])

    network = Classifier().to(device)
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        step()
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    peak = np.cumsum([event.nbytes() for event in events]).max()  # memory that is freed is negative
    seconds, nodes = np.median([step() for _ in range(3)], axis=0)
    return {"nodes": nodes, "MB": peak / 1e6, "ms": 1e3 * seconds}


def disk_bytes(share):
    papers, nodes, edges = NODES["paper"], sum(NODES.values()), sum(EDGES.values())
    return share * (2 * COLUMNS * papers + (16 + 8) * edges + 8 * nodes)


with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    small = measure(DiskGraph(generate(Path(folder), fraction / 4)), 512, (10, 10))
rate = small["ms"] / 1e3 / small["nodes"]
on_disk = sum(path.stat().st_size for path in root.rglob("*.*"))
print(f"disk: predicted {disk_bytes(fraction) / 1e6:.0f} MB, measured {on_disk / 1e6:.0f} MB")
print(f"rate on the small graph: {1e6 * rate:.1f} microseconds per node")

# %%
predicted, measured = [], []
trials = [(64, (5, 5)), (256, (5, 5)), (64, (15, 25)), (512, (5, 10)), (256, (15, 25))]
for batch, fanouts in trials:
    nodes = nodes_reached(batch, draws_at(fanouts), graph.num_nodes)
    predicted.append({"nodes": nodes, "MB": 6 * COLUMNS * nodes / 1e6, "ms": 1e3 * rate * nodes})
    measured.append(measure(graph, batch, fanouts))
predicted, measured = pl.DataFrame(predicted), pl.DataFrame(measured)
ratio = measured / predicted

canvas, panels = plots.figure("The estimate of memory is high, by less than a factor of two", 3, 3)
titles = {"nodes": "nodes reached", "MB": "peak memory, MB", "ms": "time per step, ms"}
for axes, (name, title) in zip(panels, titles.items(), strict=True):
    axes.axline((0, 0), slope=1, color=plots.MUTED)
    axes.plot(predicted[name], measured[name], "o")
    axes.set(title=title, xlabel="predicted", ylabel="measured")
    axes.locator_params(nbins=3)
    print(f"{title}: {ratio[name].min():.2f} to {ratio[name].max():.2f} times the prediction")
plots.show(canvas, "Measured against predicted nodes, memory and time. Memory is under the line.")

# %% tags=["claims"]
assert abs(on_disk / disk_bytes(fraction) - 1) < 0.03
assert ratio["nodes"].is_between(0.5, 1.05).all()
assert ratio["MB"].is_between(0.5, 1).all()

# %% [markdown]
# A perfect estimate would put each trial's dot on the grey line. Ours errs high on memory, which is
# the safe side: it charges authors for features that they do not have, and counts again a node that
# is reached twice. The estimate of time can err either way from run to run, so from here on we use
# the slowest rate that we measured.
#
# ## Sizing the job
#
# One thing could not be measured here. Our files fit in memory, so the operating system kept them
# there and no step waited for the disk. When they do not fit, each node reached can cost a random
# read. We give both ends, with an *assumed* 100,000 reads a second: put in your own disk's figure.
# An **epoch** is one pass over the training papers, about 1.1 million in MAG240M.

# %%
READS_PER_SECOND, TRAINING_PAPERS, BATCH = 100_000, 1_112_392, 4096


def size_job(edges, fanouts):
    share = edges / sum(EDGES.values())
    nodes = nodes_reached(BATCH, draws_at(fanouts), share * sum(NODES.values()))
    rate = (measured["ms"] / measured["nodes"]).max() / 1e3  # the slowest that we saw
    per_epoch = nodes * share * TRAINING_PAPERS / BATCH
    return {
        "billion edges": edges / 1e9,
        "fanouts": str(fanouts),
        "files, GB": disk_bytes(share) / 1e9,
        "step, GB": 6 * COLUMNS * nodes / 1e9,
        "epoch from memory, min": per_epoch * rate / 60,
        "epoch from disk, min": per_epoch * (rate + 1 / READS_PER_SECOND) / 60,
    }


jobs = [
    size_job(1e9, (4, 10)),
    size_job(1e9, (150, 100)),
    size_job(sum(EDGES.values()), (150, 100)),
]
pl.Config(float_precision=1, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True)
pl.DataFrame(jobs)

# %% tags=["claims"]
modest, wide, _ = jobs
assert 100 < modest["files, GB"] < 200
assert modest["step, GB"] < 2
assert wide["step, GB"] > 8 * modest["step, GB"]

# %% [markdown]
# The last row has the size, batch and fanouts of NVIDIA's run on the real MAG240M. Its published
# times for the whole workflow are 1,514 minutes on CPUs, 169 on one A100, and half that on eight.
# They are no check on our row, which is one epoch of a small network. But note that eight GPUs
# bought only a factor of two.
#
# ### Stretch: the largest batch that fits (8 minutes)
# Turn the estimate round. Given `memory` in bytes, `columns` features per node and the `draws` per
# hop, return the largest power of two that fits as a batch size, or 0 if not even one seed node
# fits. Take the graph to be so large that no step reaches all of it.


# %% tags=["exercise"]
def largest_batch(memory, columns, draws):
    # HINT: Find the bytes that one seed costs. `int(n).bit_length()` helps with powers of two.
    # BEGIN SOLUTION
    seeds = int(memory // (6 * columns * np.prod(1 + np.array(draws))))
    return 2 ** (seeds.bit_length() - 1) if seeds else 0
    # END SOLUTION


largest_batch = check(largest_batch)

# %%
for gigabytes in (8, 24, 80):
    batch = largest_batch(gigabytes * 1e9, COLUMNS, draws_at((150, 100)))
    print(f"{gigabytes} GB takes a batch of {batch:,} at fanouts (150, 100)")

# %% [markdown]
# Last, we delete the files.

# %%
graph.text = graph.neighbours = graph.label = None  # Windows cannot delete a file that is mapped
scratch.cleanup()

# %% [markdown]
# ## The answer
#
# A billion edges of this shape fit on one server. The size of the files decides what to buy: enough
# memory to hold them, or failing that a fast local disk. A step's memory depends on the batch and
# the fanouts, and hardly at all on the size of the graph, so a step should fit one GPU, though this
# lesson has not been run on one. The table's first two rows extrapolate several hundred times from
# a generated graph: put in your own counts and degrees, and time a hundred real steps on a rented
# machine before you sign.
#
# ## When not to use this
#
# - **The graph fits in memory.** Merge repeated pairs and drop old edges first. A billion payments
#   make far fewer than a billion distinct pairs.
# - **The graph has not earned its place.** The gain here was planted. On a sample, compare history
#   features, neighbour means and a network first.
# - **Edges arrive over time.** This index has no dates, so a training paper hears from later ones.
#   MAG240M allows that, but in a fraud model it is a leak. Build one index per snapshot, as in
#   [lesson 03](03_tabular_to_graph.ipynb).

# %% [markdown] tags=["quiz"]
# Q: Your graph gains ten times the nodes and edges, with the same degrees. You keep the batch size
#   and the fanouts. What grows about tenfold?
# - The memory of a step, and the time of a step
#   Why: The batch size and the fanouts set how many nodes a step reaches, however large the graph.
# - The files, and the memory of a step
#   Why: The files grow, but a step reaches no more nodes than before.
# + The files, but not a step's memory
#   Why: Once the files outgrow memory, though, a step may have to wait for the disk.
#
# Q: A stolen card from one town pays a merchant in another. The partition has put each town in a
#   part of its own. When does Cluster-GCN train on that edge?
# + Only when both parts are drawn into one batch
#   Why: A batch keeps only the edges with both ends inside it.
# - Whenever the card's part is in the batch
#   Why: That is true of sampling outwards from the card. Cluster-GCN needs both ends.
# - Whenever the network has two layers or more
#   Why: More layers work on the same edges.
#
# Q: A step has two hops, and each node draws 9 neighbours at each. It needs 1 GB. You add a third
#   hop with 9 draws, on a very large graph. About how much does it need now?
# - 1.5 GB
#   Why: That would be so if hops added, but they multiply.
# - 3 GB
#   Why: Each hop multiplies the nodes by 10: a node stays, and draws 9 more.
# + 10 GB
#   Why: The nodes reached go from 100 per seed node to 1,000, and memory follows them.

# %% [markdown]
# ## Further reading
#
# - Chiang, Liu, Si, Li, Bengio and Hsieh, [*Cluster-GCN: An Efficient Algorithm for Training Deep
#   and Large Graph Convolutional Networks*](https://arxiv.org/abs/1905.07953), KDD 2019.
# - The Open Graph Benchmark's [MAG240M page](https://ogb.stanford.edu/docs/lsc/mag240m/). The file
#   layout is the one that its `MAG240MDataset` reads.
# - NVIDIA, [*Optimizing Fraud Detection in Financial Services with Graph Neural Networks and NVIDIA
#   GPUs*](https://developer.nvidia.com/blog/optimizing-fraud-detection-in-financial-services-with-graph-neural-networks-and-nvidia-gpus/),
#   the source of the published times.

# %% [markdown] tags=["teaching"]
# ### Plan
# - A stand-in for MAG240M (6 minutes): We generate a small graph with the shape of a huge public
#   one. Its signal is planted, so it tests the code and says nothing about fraud.
# - An index on disk (13 minutes): Sort the edges by node once, in two passes. Each node's
#   neighbours are then one short run in a memory-mapped file.
# - Training from the files (8 minutes): A sampled step reads a few neighbours and features per
#   node, and nothing whose size depends on the graph.
# - Cluster-GCN (14 minutes): Divide the graph into parts once, and train on a few parts at a time.
#   Depth adds no reading, but the edges that leave a batch are lost.
# - What does the graph add? (7 minutes): Try a plain mean of the neighbours before any network. A
#   partition drops unusual edges more often, and fraud's edges are unusual.
# - Estimating memory and time (12 minutes): A step's memory and time follow the nodes that it
#   reaches, and hops multiply those. Check the estimate against measurements before you rely on it.
# - Sizing the job (4 minutes): The graph sets the size of the files, while the batch and the
#   fanouts set the size of a step. Files that outgrow memory slow every step.
# - The answer (6 minutes): A billion edges of this shape fit on one server. That is a long
#   extrapolation, so time real steps on a rented machine before buying.
# ### Misconceptions
# - *"A billion edges need a cluster."* In the sizing table the files fit one server, and a step's
#   memory is the same for the two larger-fanout jobs although their graphs differ.
# - *"The edges are what fills the disk."* The listing of the generated files shows that the
#   features take most of it.
# - *"The networks beat the text, so networks will help at our bank."* The signal was planted, and a
#   linear model on the neighbours' mean keeps up with both networks.
# ### Discussion
# - Which assumptions behind the sizing table would you check first on your own graph? *Listen for:*
#   the degrees, above all of hubs; the number of features; the number of labelled nodes; the disk's
#   random reads, which were assumed and not measured.
# - When would you choose cluster batches for a fraud model? *Listen for:* a deep network and sharp
#   communities; first counting the share of fraud's edges that survive; scoring with neighbourhoods
#   that cross the parts.
# ### What to cut
# - Run "Cluster-GCN" without discussing it, and skip "The edges that a partition drops" and the
#   quiz's second question. Saves 17 minutes.
# - Run "Training from the files" without reading its code. Saves 6 minutes.
# - In "Estimating memory and time", do the exercise and look at the figure, without reading the
#   code that measures. Saves 4 minutes.
