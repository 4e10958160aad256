# %% [markdown]
# # 11b · Embeddings and networks for case expansion
#
# > "Your ranker counts paths that you chose by hand. The papers let the graph speak for itself,
# > with DeepWalk, GraphSAGE and HAN. Would one of those find more of my cases?"
#
# Lesson 11 ranked each case's candidates with XGBoost, on features that we designed. Here the
# papers' methods get the same candidates and the same unseen cases, with controls beside them.
#
# After this lesson you will be able to:
#
# - learn embeddings from random walks, plain and guided by metapaths;
# - make a GNN answer for one case, by marking that case's core;
# - compare a network trained on closed cases with a self-supervised one;
# - use controls and paired intervals to say which part of a method earns its score.
#
# **Before you start:** [lesson 11](11_case_expansion.ipynb), [lesson 03b](03b_first_gnn.ipynb) for
# message passing and [lesson 09](09_attention.ipynb) for attention.
# **Time:** 75 minutes, with about a minute of computing.

# %% tags=["parameters"]
data = "simulated"  # or the folder of the contest's files
rows = 300_000  # the bank's size, as in other lessons: this graph has 2 nodes for every 15 rows
nodes = None  # or give the graph's size directly
seed = 0
device = "auto"

# %%
import copy
import time
from functools import cache, partial, reduce

import networkx as nx
import numpy as np
import polars as pl
import torch
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer
from torch import nn
from torch.nn import functional

import fraudlab.pyg  # noqa: F401 (before PyG, which it mends for the newest Pythons)
from torch_geometric.nn import APPNP, DeepGraphInfomax, HANConv

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets.bank.cases import simulate_cases
from fraudlab.datasets.contest import read_contest
from fraudlab.datasets.investigation import MATCHES, TRANSFERS, split_cases
from fraudlab.cases.evaluation import best_cutoff, compare_expansions
from fraudlab.cases.features import degree_features, own_features
from fraudlab.cases.graphs import ROLES, case_graphs
from fraudlab.graphs.pagerank import Links, overlap, pagerank, within_two_hops
from fraudlab.hardware import describe_hardware, pick_device
from fraudlab.models.xgboost import fit_xgboost, predict
from fraudlab.pipeline.expansion import labelled_candidates, train_expander, tune_walk
from fraudlab.progress import track

nodes = rows * 2 // 15 if nodes is None else nodes
graph = simulate_cases(nodes, seed) if data == "simulated" else read_contest(data)
links, split = Links.of(graph), split_cases(graph.members, seed=seed)
rng, device = np.random.default_rng(seed), pick_device(device)
torch.manual_seed(seed)
print(describe_hardware(device))

# %% [markdown]
# ## One rule for every method
#
# Each method enters as a function that trains and returns a scorer. A scorer takes cores, and
# nothing else about their cases, and gives each case's candidates a score. `enter` trains a method,
# sets its cutoff on the validation cases and prints their F1. It also times the method and puts
# aside its choices for the test cases, which we do not look at until the end.

# %%
scorers, chosen, seconds = {}, {}, {}


def enter(name, train):
    started = time.perf_counter()
    score = scorers[name] = train()
    cutoff, f1 = best_cutoff(score(split.validation.filter("core")), split.validation)
    trained = time.perf_counter()
    chosen[name] = cutoff.apply(score(split.test.filter("core")))
    seconds[name] = trained - started, time.perf_counter() - trained
    print(f"{name:<30}validation F1 {f1:.3f}")


# %% [markdown]
# Lesson 11's methods go first. `partial(f, a)` is the function `f` with its first argument filled
# in, and `xgboost_on` trains XGBoost on any description of the candidates.

# %%
tuned_walk = cache(lambda: tune_walk(links, split.validation))  # tuned once, on PageRank's time
enter("overlap", lambda: partial(overlap, links))
enter("tuned PageRank", lambda: partial(pagerank, links, walk=tuned_walk()))
around = partial(case_graphs, graph, links, walk=tuned_walk())  # cores in, small graphs out


def xgboost_on(describe):
    parts = [(around(members), members) for members in (split.training, split.validation)]
    labelled = [labelled_candidates(each, describe(each), members) for each, members in parts]
    ranker = fit_xgboost(*labelled, seed=seed, device=device)
    return lambda cores: (graphs := around(cores)).scored(predict(ranker, describe(graphs)))


enter("XGBoost, records only", lambda: xgboost_on(partial(own_features, graph)))
with_paths = partial(train_expander, graph, split, tuned_walk(), seed=seed, device=device)
enter("XGBoost, with paths", lambda: with_paths().score)
started = time.perf_counter()
chosen = {"two hops": within_two_hops(links, split.test)} | chosen  # which has no cutoff
seconds["two hops"] = 0, time.perf_counter() - started

# %% [markdown]
# ## Embeddings from walks
#
# **DeepWalk** gives every node a vector, and trains nodes that meet on short random walks to have
# similar ones. It uses no labels. To expand a case, rank the candidates by their cosine with the
# core's mean vector.
#
# ### Exercise: take a random step (6 minutes)
# The neighbours of node `n` are `neighbour[offsets[n]:offsets[n + 1]]`. `node` has the node that
# each walker is on, and `luck` a random number for each, at least 0 and below 1. Multiply that by
# the node's degree and round down, to pick one of its neighbours. Return the walkers' new nodes. A
# walker with no neighbour stays where it is. All four arguments are NumPy arrays.


# %% tags=["exercise"]
def step_at_random(node, offsets, neighbour, luck):
    # HINT: Work out every walker's place in `neighbour`, but look up only those that can move.
    # BEGIN SOLUTION
    degree = offsets[node + 1] - offsets[node]
    place = offsets[node] + (luck * degree).astype(int)
    moved = node.copy()
    moved[degree > 0] = neighbour[place[degree > 0]]
    return moved
    # END SOLUTION


step_at_random = check(step_at_random)

# %% [markdown]
# A **metapath** is a sequence of kinds of edge, such as *holds, pays, holds*: from a customer to
# the holder of an account that they pay. **Metapath2Vec** is DeepWalk with each walk made to
# follow one. So `walks` takes a plan, a list of the edges that it may use at each step in turn.
# Where a node has no edge of the kind required, the walker waits for the next step, so a walk can
# name the same node twice in a row.


# %%
def walks(plan, count, length):
    visited = [rng.integers(graph.nodes.height, size=count)]
    for step in range(length - 1):
        edges = plan[step % len(plan)]
        visited += [step_at_random(visited[-1], edges.offsets, edges.neighbour, rng.random(count))]
    return np.stack(visited, 1)


def only(*relations):
    return Links(graph.edges.filter(pl.col("relation").is_in(relations)), graph.nodes.height)


holds, lives = only("has account"), only("has address")
pays, named = only(*TRANSFERS[1:]), only(*MATCHES[1:])  # without the small and the weak
kinds = graph.nodes["kind"].to_numpy()[walks([holds, pays, holds], 200, length=4)]
print(*(" -> ".join(each) for each in kinds[kinds[:, 0] == "customer"][:4]), sep="\n")

# %% [markdown]
# ### Exercise: pull together, push apart (6 minutes)
# The tensor `together` holds the dot products of the vectors of nodes that met on a walk, and
# `apart` those of random pairs. Return the **skip-gram** loss: the mean of `softplus(-together)`
# plus the mean of `softplus(apart)`. It is a logistic loss for telling the two kinds of pair apart,
# and `softplus` is in `functional`.


# %% tags=["exercise"]
def skip_gram_loss(together, apart):
    # HINT: `functional.softplus(x)` is log(1 + exp(x)), which is small where x is very negative.
    # BEGIN SOLUTION
    return functional.softplus(-together).mean() + functional.softplus(apart).mean()
    # END SOLUTION


skip_gram_loss = check(skip_gram_loss)

# %% [markdown]
# Each training step draws fresh walks. Every two nodes on one walk are pulled together, and each is
# pushed away from the nodes of another walk, its negative samples. DeepWalk is the plan that allows
# any edge at any step.


# %%
def embedding_from(plans, length, width=64, steps=120):
    table = nn.Parameter(0.1 * torch.randn(graph.nodes.height, width, device=device))
    table.grad = torch.zeros_like(table)
    optimizer = torch.optim.Adam([table], 0.1, fused=True)
    slow_down = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    count = graph.nodes.height * 4 // 5 // length // len(plans)  # the same work at any length
    for _ in track(range(steps), "Walks"):
        drawn = torch.tensor(np.vstack([walks(p, count, length) for p in plans]), device=device)
        optimizer.zero_grad(set_to_none=False)
        for visited in drawn.chunk(1 + drawn.numel() // 40_000):  # pieces that fit the CPU's cache
            rows = table.detach().index_select(0, visited.flatten()).requires_grad_()
            vectors = rows.view(*visited.shape, width)
            # A node meeting itself teaches nothing, so its product is set to one with no loss.
            itself = visited[:, None] == visited[..., None]
            together = (vectors @ vectors.mT).masked_fill(itself, 20)
            skip_gram_loss(together, vectors @ vectors.roll(1, 0).mT).backward()
            table.grad.index_add_(0, visited.flatten(), rows.grad)
        optimizer.step()
        slow_down.step()
    return partial(cosine_with_core, functional.normalize(table.detach().cpu()))


def cosine_with_core(table, cores):
    graphs = around(cores)
    case = graphs.rows["case"].rle_id().to_torch().long()
    node, core = graphs.rows["node"].to_torch(), graphs.rows["core"].to_torch()
    sums = torch.zeros(case.max() + 1, table.shape[1]).index_add_(0, case[core], table[node[core]])
    return graphs.scored(torch.cosine_similarity(table[node], sums[case]).numpy())


# %%
enter("DeepWalk", lambda: embedding_from([[links]], length=8))
metapaths = [[holds, pays, holds], [holds, pays, pays, holds, named], [named, lives, lives, holds]]
enter("Metapath2Vec", lambda: embedding_from(metapaths, length=16))  # longer, as walkers wait

# %% tags=["claims"]
cores = split.validation.filter("core")
*walked, tuned = (
    best_cutoff(scorers[name](cores), split.validation)[1]
    for name in ("DeepWalk", "Metapath2Vec", "tuned PageRank")
)
assert max(walked) < tuned

# %% [markdown]
# Both trail tuned PageRank. They are built from much the same random walks, squeezed into 64
# numbers a node, and their training never sees a closed case. Our metapaths skip the small
# transfers and weak matches, as lesson 11 taught us to, but they are still a guess.
#
# ## A network that knows which case it is on
#
# A network run once over the whole bank gives a node one vector, whichever case is asking. Instead
# we run it on each case's small graph, with one more input: a flag on the core. Messages carry the
# flag outwards, so the same node gets a different score in each case.

# %%
chain = nx.path_graph(7)
chain.add_edges_from([(2, 7), (4, 8)])
places = {n: (n, 0) for n in range(7)} | {7: (2, 1), 8: (4, 1)}
canvas, panels = plots.figure("Each layer carries the core's flag one hop further", 2, height=2)
for axes, core, name in zip(panels, (0, 5), "AB", strict=True):
    hops = nx.single_source_shortest_path_length(chain, core, 4)
    colors = [
        plots.FRAUD if n == core else plots.SERIES[4] if n in hops else "white" for n in chain
    ]
    labels = {n: hop for n, hop in hops.items() if hop}
    nx.draw(chain, places, axes, labels=labels, node_color=colors, edgecolors=plots.LEGITIMATE)
    axes.set(title=f"Case {name}: the layer that brings the flag", ylim=(-0.5, 1.5))
plots.show(
    canvas,
    "One graph drawn twice, with different cores. Nodes are numbered by the layer at which the "
    "flag reaches them, and those more than four hops away are blank.",
)

# %% [markdown]
# Every network gets the same inputs: the flag, the node's record, its degrees and its PageRank. It
# gets none of the path counts. A batch is several cases' graphs side by side, with no edge between
# them.


# %%
def as_batch(graphs):
    nearness = (pl.col("pagerank").log() / 2 + 3).fill_null(0)  # on the other inputs' scale
    marks = graphs.rows.select("core", nearness)
    inputs = own_features(graph, graphs).hstack(degree_features(links, graphs)).hstack(marks)
    return inputs.cast(pl.Float32).to_torch().to(device), graphs.edges.to_torch().T.to(device)


def labelled_batch(graphs, members, prepare):
    candidate = ~graphs.rows["core"].to_torch().to(device)
    labels = torch.tensor(graphs.labels(members), device=device)[candidate].float()
    return prepare(graphs), candidate, labels


group = (pl.col("case").rank("dense") // 16).alias("group")  # 16 cases a batch
groups = split.training.with_columns(group).partition_by("group", include_key=False)
closed = around(split.training)  # once, for all the networks
groups = [(closed.between(each["case"].min(), each["case"].max()), each) for each in groups]
INPUTS = as_batch(groups[0][0])[0].shape[1]

# %% [markdown]
# To train **end to end** is to fit the whole network to the labels: here, whether each candidate is
# in its case. We keep the weights of the epoch (one pass over the batches) with the lowest
# validation loss. `head` is the small network that turns a node's vector into its score.


# %%
def end_to_end(network, prepare=as_batch, epochs=24):
    batches = [labelled_batch(graphs, members, prepare) for graphs, members in groups]
    held_out = labelled_batch(around(split.validation), split.validation, prepare)
    best = np.inf, None
    optimizer = torch.optim.AdamW(
        network.to(device).parameters(), 0.015, weight_decay=0.05, fused=True
    )

    def loss(batch, candidate, labels):
        return functional.binary_cross_entropy_with_logits(network(*batch)[candidate, 0], labels)

    for _ in track(range(epochs), "Epochs"):
        for at in rng.permutation(len(batches)):
            optimizer.zero_grad()
            loss(*batches[at]).backward()
            optimizer.step()
        with torch.no_grad():
            if (now := loss(*held_out).item()) < best[0]:
                best = now, copy.deepcopy(network)

    @torch.no_grad()
    def score(cores):
        graphs = around(cores)
        return graphs.scored(best[1](*prepare(graphs))[:, 0].cpu().numpy())

    return score


def head(inputs):
    return nn.Sequential(nn.Linear(inputs, 32), nn.ReLU(), nn.Linear(32, 1))


# %% [markdown]
# **APPNP** is the smallest step from PageRank to a network: predict a score for each node from its
# own inputs, then spread the scores by a walk with restarts. Our **GraphSAGE** has weights for each
# role, as lesson 04's R-GCN has for each relation: average the neighbours of each role, put the
# averages beside the node's own vector, and apply one linear map. With no layers it is our control,
# a network that has the same inputs and passes no message.


# %%
class PredictThenSpread(nn.Module):
    def __init__(self):
        super().__init__()
        self.head, self.spread = head(INPUTS), APPNP(K=5, alpha=0.5)

    def forward(self, inputs, edges):
        return self.spread(self.head(inputs), edges[:2])


class GraphSage(nn.Module):
    def __init__(self, layers=4, width=16, finish=head):
        super().__init__()
        self.start, self.finish = nn.Linear(INPUTS, width), finish(width)
        self.layers = nn.ModuleList(
            nn.Linear((1 + len(ROLES)) * width, width) for _ in range(layers)
        )

    def forward(self, inputs, edges):
        source, target, role = edges
        slot = target * len(ROLES) + role  # one mean for each node and role
        share, h = 1 / torch.bincount(slot)[slot, None], self.start(inputs).relu()
        for layer in self.layers:
            means = h.new_zeros(len(h) * len(ROLES), h.shape[1])
            means.index_add_(0, slot, share * h.index_select(0, source))
            h = h + layer(torch.cat([h, means.view(len(h), -1)], 1)).relu()
        return self.finish(h)


enter("control: no messages", lambda: end_to_end(GraphSage(layers=0)))
enter("APPNP", lambda: end_to_end(PredictThenSpread()))
enter("GraphSAGE", lambda: end_to_end(GraphSage()))

# %% [markdown]
# ## A self-supervised network
#
# Closed cases are scarce, so could GraphSAGE learn its weights without them? **Deep Graph Infomax**
# (DGI) shuffles the inputs among the nodes, and trains the network to tell its vectors on the real
# graph from those on the shuffled one. Only XGBoost, which follows, sees labels: it reads the
# frozen vectors, beside the inputs. Even an untrained network mixes each node's neighbourhood into
# its vector, so that is the control.


# %%
def infomax_then_xgboost(epochs, width=32):
    encoder = GraphSage(3, width, finish=nn.Identity).to(device)
    infomax = DeepGraphInfomax(
        width,
        encoder,
        summary=lambda vectors, *_: vectors.mean(0).sigmoid(),
        corruption=lambda inputs, edges: (inputs[torch.randperm(len(inputs))], edges),
    ).to(device)
    optimizer = torch.optim.Adam(infomax.parameters(), 0.003, fused=True)
    for batch in track([as_batch(graphs) for graphs, _ in groups] * epochs, "Steps"):
        optimizer.zero_grad()
        infomax.loss(*infomax(*batch)).backward()
        optimizer.step()

    @torch.no_grad()
    def describe(graphs):
        inputs, edges = as_batch(graphs)
        return pl.DataFrame(
            torch.cat([inputs, encoder(inputs, edges)], 1).cpu().numpy(), orient="row"
        )

    return xgboost_on(describe)


enter("DGI and XGBoost", lambda: infomax_then_xgboost(epochs=6))
enter("control: untrained, XGBoost", lambda: infomax_then_xgboost(epochs=0))

# %% [markdown]
# ## Attention over metapaths
#
# **HAN**, the heterogeneous graph attention network, joins the two ends of each metapath by an
# edge, so that one layer reaches as far as the longest metapath. It attends over a node's
# neighbours within each metapath, and then weighs the metapaths, with one set of weights for the
# whole batch.
#
# ### Exercise: join the ends of a metapath (6 minutes)
# `steps` is a list of SciPy sparse square arrays, one per step, with an entry at `[a, b]` for an
# edge from `a` to `b`. Find the pairs of nodes that are joined by taking those steps in turn, and
# leave out a node paired with itself. Return a NumPy array [2, pairs] of starts and ends, with each
# pair once, sorted by start and then by end.


# %% tags=["exercise"]
def metapath_ends(steps):
    # HINT: A product with `@` counts the paths. `.sorted_indices().nonzero()` gives their ends.
    # BEGIN SOLUTION
    start, end = reduce(lambda paths, step: paths @ step, steps).sorted_indices().nonzero()
    return np.stack([start, end])[:, start != end]
    # END SOLUTION


metapath_ends = check(metapath_ends)

# %% [markdown]
# HAN gets nine metapaths: the four single steps, and five chains of them. `STEPS` matches each
# step's name to the roles that it may use.

# %%
STEPS = {"holds": "account", "lives": "address", "named": "(medium|strong) match"}
STEPS["pays"] = "(medium|large) transfer"
PATHS = [*STEPS, "lives_lives", "holds_pays", "pays_holds", "pays_pays", "holds_pays_holds"]
EDGE_TYPES = [("node", path, "node") for path in PATHS]


def with_metapaths(graphs):
    source, target, role = graphs.edges.to_numpy().T
    step, shape = {}, (graphs.rows.height,) * 2
    for name, pattern in STEPS.items():
        kept = pl.Series(ROLES).str.contains(pattern).to_numpy()[role]
        step[name] = sparse.csr_array((np.ones(kept.sum()), (source[kept], target[kept])), shape)
    ends = [metapath_ends([step[name] for name in path.split("_")]) for path in PATHS]
    edges = [torch.tensor(pairs, dtype=torch.long, device=device) for pairs in ends]
    return as_batch(graphs)[0], dict(zip(EDGE_TYPES, edges, strict=True))


class Han(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.start, self.head = nn.Linear(INPUTS, width), head(2 * width)
        self.attend = HANConv(width, width, (["node"], EDGE_TYPES), heads=2)

    def forward(self, inputs, edges):
        h = self.start(inputs).relu()
        return self.head(torch.cat([h, self.attend({"node": h}, edges)["node"]], 1))


enter("HAN", lambda: end_to_end(Han(), with_metapaths))

# %% [markdown]
# HAN forgets the nodes in the middle of a path, so two people at one house look like two people in
# one block of flats. **MAGNN** mends that by encoding the whole path as the message.
#
# ### Stretch: encode a path as MAGNN does (15 minutes)
# Multiplying a complex number by $e^{i\,\text{angle}}$ rotates it, and MAGNN learns such angles for
# each step of a metapath. `vectors` is a complex tensor [paths, nodes on the path, width], and
# `angles` is a real one [steps, width]. Start from the first node's vector. For each step, rotate
# what you have by that step's angles, and add the next node's vector. Divide by the number of
# nodes, and return the result through `torch.view_as_real`, for the layers that follow.


# %% tags=["exercise"]
def encode_by_rotation(vectors, angles):
    # HINT: `torch.exp(1j * angle)` is the rotation. Rotate the running sum, and not the new node.
    # BEGIN SOLUTION
    encoded = vectors[:, 0]
    for step, angle in enumerate(angles, start=1):
        encoded = encoded * torch.exp(1j * angle) + vectors[:, step]
    return torch.view_as_real(encoded / vectors.shape[1])
    # END SOLUTION


encode_by_rotation = check(encode_by_rotation)

# %%
path = torch.tensor([[1, 2j, -3 + 0j]])[..., None]
both_ways = torch.cat([path, path.flip(1)])
rotated = encode_by_rotation(both_ways, torch.tensor([[0.5], [1.0]]))
print("A path and its reverse, by the mean:", torch.view_as_real(both_ways.mean(1)).flatten())
print("and by rotation:                    ", rotated.flatten())

# %% tags=["claims"]
assert torch.allclose(*both_ways.mean(1))
assert (rotated[0] - rotated[1]).norm() > 0.5

# %% [markdown]
# A mean cannot tell payer from payee, and the rotation can. We stop at this encoding: a whole MAGNN
# keeps a message for every path, and is not in the comparison.
#
# ## A ranker over all of them
#
# Methods that err in different ways can be combined. In our **blend**, a logistic regression takes
# their scores, each turned into a rank on a common scale. It must learn on cases that the methods
# were not trained on, or it would trust whichever had memorised the most, so it uses the validation
# cases.


# %%
def blend(names):
    def opinions(graphs):
        rows, cores = graphs.rows.select("case", "node"), graphs.rows.filter("core")
        for name in names:
            scored = scorers[name](cores).rename({"score": name})
            rows = rows.join(scored, ["case", "node"], "left", maintain_order="left")
        return rows.select(names).fill_null(0)

    graphs = around(split.validation)
    columns, labels, _ = labelled_candidates(graphs, opinions(graphs), split.validation)
    ranks = QuantileTransformer(n_quantiles=200, output_distribution="normal", subsample=None)
    model = make_pipeline(ranks, LogisticRegression(alpha=10)).fit(columns, labels)
    return lambda cores: (new := around(cores)).scored(model.decision_function(opinions(new)))


enter("blend", lambda: blend([name for name in scorers if not name.startswith("control")]))

# %% [markdown]
# ## The comparison
#
# That last F1 is flattered, as the blend was trained on the validation cases. Now for the test
# cases, which played no part in any choice.

# %%
level = compare_expansions(chosen, split.test)
level = dict(sorted(level.items(), key=lambda item: -item[1].value))
gain = compare_expansions(chosen, split.test, against="tuned PageRank")
title = "The blend, GraphSAGE, HAN and XGBoost with paths all beat tuned PageRank"
canvas, (left, right) = plots.figure(title, 2, height=6, sharey=True)
plots.intervals(left, level, "F1 on the test cases")
plots.intervals(right, {name: gain[name] for name in level}, "gain over tuned PageRank", gains=True)
for axes in (left, right):
    axes.margins(x=0.1)
plots.show(
    canvas,
    "F1 with 95% intervals for fourteen methods. The blend, GraphSAGE, HAN and XGBoost with "
    "paths are above tuned PageRank, the walk embeddings are below it, and two hops is last.",
)

# %%
tested = split.test["case"].n_unique()
print(f"{'':<29}{'F1 (95% interval)':<25}{'training, s':>12}{'ms a case':>11}")
for name, estimate in level.items():
    training, scoring = seconds[name]
    print(f"{name:<29}{estimate}   {training:>12.1f}{1_000 * scoring / tested:>11.2f}")

# %% [markdown]
# A time per case runs from the core to the choice, and includes finding the candidates. The tuning
# of the walk is counted only on PageRank's line, and the blend's training time leaves out that of
# its members.
#
# Two intervals that overlap can still hide a clear difference, because some cases are hard for
# every method. So we take each difference on the same resampled cases.

# %%
questions = [
    ("GraphSAGE", "control: no messages"),
    ("APPNP", "control: no messages"),
    ("GraphSAGE", "DGI and XGBoost"),
    ("DGI and XGBoost", "control: untrained, XGBoost"),
    ("Metapath2Vec", "DeepWalk"),
    ("GraphSAGE", "HAN"),
    ("GraphSAGE", "XGBoost, with paths"),
    ("blend", "XGBoost, with paths"),
]
lead = {
    f"{a} minus {b}": compare_expansions({a: chosen[a], b: chosen[b]}, split.test, against=b)[a]
    for a, b in questions
}
canvas, axes = plots.figure(
    "Passing messages matters more than the choice between a GNN and XGBoost", height=4
)
plots.intervals(axes, lead, "difference in F1", gains=True)
plots.show(canvas, "Eight differences in F1 with intervals. GraphSAGE clearly beats its control.")

# %% tags=["claims"]
for name in ("blend", "GraphSAGE", "XGBoost, with paths", "HAN"):
    assert gain[name].low > 0
for name in ("DeepWalk", "Metapath2Vec"):
    assert gain[name].value < 0
assert list(level)[-1] == "two hops"
assert -gain["two hops"].value > 2 * gain["blend"].value
messages, spreading, labels, infomax, guidance, attention, by_network, by_blend = lead.values()
assert messages.low > 0
assert messages.value > abs(by_network.value)
assert spreading.value < 0.02
assert labels.value > -0.005
assert abs(infomax.value) < 0.025
assert guidance.value < 0.02
assert abs(attention.value) < 0.04
assert abs(by_network.value) < 0.04
assert 0.005 < by_blend.value < 0.07
assert level["blend"].value > max(each.value for each in level.values()) - 0.01

# %% [markdown]
# - **Messages help when they know their role.** GraphSAGE clearly beats its control. APPNP, which
#   spreads one number along every edge alike, gains little or nothing: its input has been spread by
#   PageRank already.
# - **Self-supervised training adds little.** DGI lands close to an untrained network, and does no
#   better than GraphSAGE trained on the cases. Spotting shuffled inputs says little about who
#   belongs with whom.
# - **Our metapaths add little or nothing.** Metapath2Vec is no real gain on DeepWalk, and HAN
#   lands near GraphSAGE, which works out its own paths.
# - **The network and the hand-counted paths are within a few hundredths.** The blend gains a few
#   hundredths on XGBoost, at the price of running all its members.
#
# Each method was trained once, on a few seconds of computing and with little tuning, and the
# intervals cover only the luck of the test cases. Try another `seed` before you trust a gap of a
# hundredth or two, and more `rows` to see what more closed cases would do.
#
# ## The answer
#
# With this many closed cases, the papers' methods find a few more members at best. Walk embeddings
# do worse than tuned PageRank. A network that is told the core and trained on closed cases matches
# XGBoost without anyone choosing its paths, and a blend adds a little. Most of the distance from
# the two-hop button was covered before any network ran, by ranking around the core and tuning the
# walk.
#
# ## When not to use this
#
# - **XGBoost is good enough.** It is one model to run, and its features have names that an
#   investigator can read.
# - **New nodes arrive daily.** DeepWalk and Metapath2Vec have no vector for them until trained
#   again. Nor has a blend that includes them. The other methods need only the new edges.
# - **The missing members are not among the candidates.** No ranker can find those. Look for another
#   kind of edge, such as shared devices, before another model.

# %% [markdown] tags=["quiz"]
# Q: One account is a candidate in two open cases. Why can our GraphSAGE score it high in one and
#   low in the other?
# - It is trained again for each case that is opened
#   Why: All cases share one set of weights, so a new case needs no training.
# + Its inputs and messages depend on where the core is
#   Why: The flag, the PageRank and the small graph are each case's own.
# - It keeps a learnt vector for each account in each case
#   Why: Nothing is learnt per node or per case.
#
# Q: XGBoost gets an F1 of 0.30 on the inputs alone, 0.40 with a DGI network's vectors, and 0.40
#   with the vectors of the same network untrained. What earned the gain?
# + Mixing each node's neighbours into its vector
#   Why: An untrained network passes messages too, and that is all that the two better models share.
# - Learning to tell real inputs from shuffled ones
#   Why: The untrained network learnt nothing, and gained as much.
# - Nothing: the equal scores show that it is chance
#   Why: Both are 0.10 above the inputs alone. It is only the training that adds nothing.
#
# Q: A customer joined yesterday, and has paid an account in today's core. Which method cannot score
#   them without more training?
# - Tuned PageRank
#   Why: PageRank needs only the edges, which the customer has.
# - GraphSAGE with a flag on the core
#   Why: It computes a vector from inputs and edges, which the customer has.
# + DeepWalk
#   Why: It learns one vector per node, and has none for an unseen node.
# - XGBoost with paths
#   Why: Paths are counted afresh from the edges.
#
# Q: Method A has an F1 of 0.44 (0.40 to 0.48) and method B 0.41 (0.37 to 0.45), on the same cases.
#   Is A better?
# - No, because the two intervals overlap
#   Why: Both intervals are wide because of which cases were drawn, and that luck is shared.
# - Yes, because A's value is the higher of the two
#   Why: A gap of 0.03 could be luck.
# + That needs an interval for A minus B
#   Why: The difference on the same resampled cases can be clear although the intervals overlap.

# %% [markdown]
# ## Further reading
#
# - Perozzi, Al-Rfou and Skiena, *DeepWalk: Online Learning of Social Representations*, KDD 2014.
# - Dong, Chawla and Swami, *metapath2vec: Scalable Representation Learning for Heterogeneous
#   Networks*, KDD 2017.
# - APPNP: [Predict then Propagate](https://arxiv.org/abs/1810.05997). GraphSAGE: [Inductive
#   Representation Learning on Large Graphs](https://arxiv.org/abs/1706.02216).
# - [Deep Graph Infomax](https://arxiv.org/abs/1809.10341). HAN: [Heterogeneous Graph Attention
#   Network](https://arxiv.org/abs/1903.07293).
# - Fu, Zhang, Meng and King, [MAGNN: Metapath Aggregated Graph Neural Network for Heterogeneous
#   Graph Embedding](https://arxiv.org/abs/2002.01680), WWW 2020.

# %% [markdown] tags=["teaching"]
# ### Plan
# - One rule for every method (5 minutes): Every method gets the same cores and sets its cutoff on
#   the validation cases. The test cases wait until the end.
# - Embeddings from walks (20 minutes): DeepWalk gives similar vectors to nodes that meet on random
#   walks, and Metapath2Vec steers the walks. Both trail a tuned PageRank.
# - A network that knows which case it is on (12 minutes): Flag the core, and messages carry the
#   flag outwards. One set of weights then scores the same node differently in each case.
# - A self-supervised network (5 minutes): Deep Graph Infomax learns to tell real inputs from
#   shuffled ones. Its control is the same network, untrained.
# - Attention over metapaths (12 minutes): HAN joins the two ends of each metapath and attends over
#   them. It forgets the nodes in between.
# - A ranker over all of them (4 minutes): A blend must learn on cases that its members were not
#   trained on, or it trusts whichever memorised most.
# - The comparison (10 minutes): Passing messages by role matters more than choosing between a
#   network and XGBoost. Judge each difference on the same resampled cases.
# - The answer (7 minutes): A network that is told the core matches XGBoost, with no paths chosen by
#   hand. Most of the gain came before any network ran.
# ### Misconceptions
# - *"A learnt embedding must beat a plain walk."* DeepWalk and Metapath2Vec fall below tuned
#   PageRank in the comparison. They compress much the same walks, and never see a closed case.
# - *"DGI's vectors help, so its training worked."* An untrained network gets most of the same gain,
#   as the paired difference between them shows.
# - *"The method at the top of the table is the best."* The leaders are a few hundredths apart, each
#   was trained once, and the intervals leave out the luck of training.
# ### Discussion
# - Which one method would you put in front of investigators? *Listen for:* the paired gain against
#   the time per case, features that can be read, new nodes, and how many models must be kept
#   running.
# - With ten times as many closed cases, which methods should gain most? *Listen for:* those trained
#   end to end, little change for the walks, the ceiling that the candidates set, and testing it
#   with a larger `rows`.
# ### What to cut
# - *Attention over metapaths*: run without discussing, as the comparison needs HAN (12 minutes).
# - The two exercises in *Embeddings from walks*: run them without discussing (12 minutes).
# - *A ranker over all of them*: run without discussing (4 minutes).
