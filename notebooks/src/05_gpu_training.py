# %% [markdown]
# # 05 · Training fast: where the time goes
#
# > *"The real bank has 24 million payments. Do we need a GPU to train on them, or can we make the
# > code that we have fast enough?"*
#
# We write lesson 04's link prediction in plain PyG, measure where its time goes, and change one
# thing at a time. You need no GPU: the speed-ups are on your own CPU, and one section runs on
# a GPU if there is one.
#
# After this lesson you will be able to:
#
# - profile a training step, and rebuild its slowest part;
# - check that a faster model still learns as much;
# - say what a GPU needs in order to stay busy.
#
# **Before you start:** [lesson 04](04_rgcn.ipynb), for link prediction, neighbour sampling and the
# AUC on new pairs.
# **Time:** 55 minutes, with about a minute of computing on a CPU. On a GPU, compiling adds to that.

# %% tags=["parameters"]
data = "simulated"
columns = None
rows = 1_000_000
seed = 0
device = "auto"

# %%
import json
import os
import statistics
import time
from functools import partial
from importlib.resources import files
from itertools import islice

import torch
from torch import nn
from torch.nn import functional as F

import fraudlab.pyg  # noqa: F401 (before PyG, which it mends for the newest Pythons)
from torch_geometric.nn import SAGEConv

from fraudlab import plots
from fraudlab.course import check
from fraudlab.graphs import DynamicGraph, Graph, Neighbours
from fraudlab.hardware import describe_hardware, pick_device
from fraudlab.models.links import LinkSettings, start_training
from fraudlab.models.rgcn import neighbour_mean
from fraudlab.progress import track
from fraudlab_support.fused import can_fuse, start_fused
from fraudlab_support.link_evaluation import HeldOutPairs
from fraudlab_support.payments import load_payments

payments = load_payments(data, columns, rows, seed)
torch.set_num_threads(1)  # so that times are comparable, even on a busy machine
os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # keeps PyTorch's profiler from logging
print(describe_hardware(device))

# %% [markdown]
# ## Start with plain PyG
#
# As in lesson 04, we train on the distinct pairs of cards and merchants before the validation
# period, and judge on the new pairs within it. The simulated bank is larger here, so that slow code
# shows. Each relation's edges are sorted by target, which we will need shortly.

# %%
payer, payee = PAIR = tuple(payments.table.entities[:2])
history = DynamicGraph.of(payments.table)
known = history.before(payments.validate_from)
graph = Graph({kind: known.num_nodes[kind] for kind in PAIR}, {PAIR: known.edges[PAIR]})
later = history.before(payments.test_from, since=payments.validate_from)
held_out = HeldOutPairs.of(graph, later, most=20_000, seed=seed)

(cards, merchants), edges = graph.num_nodes.values(), graph.edges[PAIR]
card, merchant = edges.source, edges.target
by_card, by_merchant = card.argsort(stable=True), merchant.argsort(stable=True)
to_cards = torch.stack([merchant, card])[:, by_card]
to_merchants = torch.stack([card, merchant])[:, by_merchant]
batch_size = max(1, min(8192, len(edges) // 8))
print(f"{graph.num_nodes}: {len(edges):,} pairs, {batch_size:,} in a batch")

# %% [markdown]
# Here is a sensible first version: an embedding table, two layers with a `SAGEConv` for each
# direction, and the whole graph in every step. Given a pair of tensors, `SAGEConv` sends messages
# from the first's nodes to the second's. `layer` is the part that we will replace. The learning
# rates are the best of six settings on the bank's validation pairs.


# %%
def plain_layer(conv, sources, targets, edge_index):
    return conv((sources, targets), edge_index)


class Training:
    def __init__(self, layer):
        torch.manual_seed(seed)
        self.layer, self.random = layer, torch.Generator().manual_seed(seed)
        self.table = nn.ParameterList(0.1 * torch.randn(n, 64) for n in (cards, merchants))
        self.convs = nn.ModuleList(SAGEConv(64, 64) for _ in range(4))
        groups = [{"params": self.table, "lr": 0.1}, {"params": self.convs.parameters()}]
        self.optimiser = torch.optim.Adam(groups, lr=0.003)

    def embed(self, hidden=slice(0)):
        visible = torch.ones(len(edges), dtype=torch.bool)
        visible[hidden] = False
        inward, outward = to_cards[:, visible[by_card]], to_merchants[:, visible[by_merchant]]
        (c, m), layer, convs = self.table, self.layer, self.convs
        c, m = layer(convs[0], m, c, inward).relu(), layer(convs[1], c, m, outward).relu()
        return {payer: layer(convs[2], m, c, inward), payee: layer(convs[3], c, m, outward)}

    def step(self):
        batch = torch.randint(len(edges), [batch_size], generator=self.random)
        negative = torch.randint(merchants, [batch_size], generator=self.random)
        c, m = (F.normalize(h) for h in self.embed(hidden=batch).values())
        gap = (c[card[batch]] * (m[negative] - m[merchant[batch]])).sum(1)  # of two cosines
        loss = F.softplus(10 * gap).mean()
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return loss.item()


# %% [markdown]
# To **profile** is to measure where the time goes before trying to save any. PyTorch's profiler
# times each tensor operation. We leave out the first step, which pays for set-up.

# %%
plain = Training(plain_layer)
plain.step()
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
    for _ in range(5):
        plain.step()
spent = {op.key.removeprefix("aten::"): op.self_cpu_time_total for op in profile.key_averages()}
share = {name: spent[name] / sum(spent.values()) for name in sorted(spent, key=spent.get)[::-1]}

title = payments.title(
    "Moving rows about takes longer than multiplying matrices", "The slowest operations of a step"
)
canvas, axes = plots.figure(title, height=2.7)
plots.bars(axes, dict(list(share.items())[:7]), "share of a plain PyG step", ".0%")
axes.set_xticks([])
plots.show(canvas, f"{title}. A bar for each of the seven slowest operations.")

# %% [markdown]
# `mm` and `addmm` multiply matrices. Names with `index`, `gather` or `scatter` in them move rows
# about. `SAGEConv` works as your layer in lesson 03b did: it copies a row for every edge into a
# tensor of messages, and then adds those up. The gradient makes the same trip backwards.

# %% tags=["claims"]
moving = [name for name in share if any(word in name for word in ("index", "gather", "scatter"))]
assert sum(share[name] for name in moving) > share["mm"] + share["addmm"]

# %% [markdown]
# ## The same arithmetic, faster
#
# The messages need never be stored. `F.embedding_bag(index, vectors, starts, mode="mean")` reads
# rows and averages them in one pass. It cuts `index` into runs, one for each target, and `starts`
# says where each run begins. With edges sorted by target, the runs are the neighbour lists. Sparse
# matrices are stored in the same way, called **compressed sparse row** (CSR).

# %%
vectors = torch.tensor([[2.0, 0.0], [4.0, 2.0], [0.0, 8.0]])
source, target = torch.tensor([0, 1, 2]), torch.tensor([0, 0, 2])
starts = torch.tensor([0, 2, 2])  # target 0 has two neighbours, target 1 none, and target 2 one
F.embedding_bag(source, vectors, starts, mode="mean")

# %% [markdown]
# ### Exercise: rebuild the layer without messages (12 minutes)
# Return what `plain_layer` does, using `F.embedding_bag`. `SAGEConv`'s two matrices are its linear
# layers `conv.lin_l` and `conv.lin_r`:
#
# $$h'_v = \text{lin\_l}\Big(\operatorname*{mean}_{u \to v} h_u\Big) + \text{lin\_r}(h_v)$$
#
# `sources` and `targets` hold the two types' vectors, and `edge_index` is sorted by target. Work
# out the starts from the targets' degrees, of which any may be 0. The check compares your outputs
# and your gradients.


# %% tags=["exercise"]
def bag_layer(conv, sources, targets, edge_index):
    # HINT: The degrees are `torch.bincount(target, minlength=len(targets))`. A run starts after all
    # HINT: the earlier ones, so take the degrees' `cumsum(0)`, less each one's own.
    # BEGIN SOLUTION
    source, target = edge_index
    degree = torch.bincount(target, minlength=len(targets))
    mean = F.embedding_bag(source, sources, degree.cumsum(0) - degree, mode="mean")
    return conv.lin_l(mean) + conv.lin_r(targets)
    # END SOLUTION


bag_layer = check(bag_layer)

# %% [markdown]
# That is the first change. Two more follow, each built on the last.
#
# - **A faster gradient.** `embedding_bag`'s own gradient is slow on a CPU. But the gradient of a
#   weighted sum over neighbours is the same sum with every edge reversed, and the package's
#   `neighbour_mean` computes it that way.
# - **Multiply on the smaller side.** A mean of rows times a matrix is the mean of each row times
#   that matrix. So multiply whichever has fewer rows, the sources or the targets' means.


# %%
def neighbours_of(edge_index, num_targets):
    source, target = edge_index
    degree = torch.bincount(target, minlength=num_targets)
    return Neighbours(source, F.pad(degree.cumsum(0), (1, 0)), weight=1 / degree[target])


def reversed_layer(conv, sources, targets, edge_index):
    mean = neighbour_mean(sources, neighbours_of(edge_index, len(targets)))
    return conv.lin_l(mean) + conv.lin_r(targets)


def lean_layer(conv, sources, targets, edge_index):
    if len(sources) >= len(targets):
        return reversed_layer(conv, sources, targets, edge_index)
    mean = neighbour_mean(sources @ conv.lin_l.weight.T, neighbours_of(edge_index, len(targets)))
    return mean + conv.lin_l.bias + conv.lin_r(targets)


# %% [markdown]
# Timing needs care. The versions take turns, so that a busy spell slows them all alike. We read
# `time.process_time`, which counts only this program's work, and keep the median. Each version
# starts from the same weights and draws the same batches, so their losses must agree. A graph of
# only a few thousand pairs has little time to save.

# %%
layers = {
    "plain PyG": plain_layer,
    "no stored messages": bag_layer,
    "and a faster gradient": reversed_layer,
    "and the smaller side": lean_layer,
}
versions = {name: Training(layer) for name, layer in layers.items()}
seconds, losses = {name: [] for name in layers}, {}
for _ in track(range(11), "Timing"):
    for name, version in versions.items():
        began = time.process_time()
        losses[name] = version.step()
        seconds[name].append(time.process_time() - began)
step_ms = {name: 1000 * statistics.median(own) for name, own in seconds.items()}
for name, loss in losses.items():
    print(f"{name:<23}last loss {loss:.4f}")

title = payments.title("The same step in far less time", "The time of a step")
canvas, axes = plots.figure(title, height=2.3)
plots.bars(axes, step_ms, "milliseconds a step, on one CPU core", ".0f")
plots.show(canvas, f"{title}. A bar for each of four versions.")

# %% [markdown] tags=["bank"]
# **On the simulated bank** the first change saves a good deal, as the profile promised: most of the
# step was moving messages about. What each of the others adds depends on your processor.

# %% tags=["claims"]
first, bags, backwards, lean = step_ms.values()
assert max(losses.values()) - min(losses.values()) < 1e-3
assert first > 1.1 * bags and first > 1.6 * lean and bags > min(backwards, lean)

# %% [markdown]
# ## Less work for the same quality
#
# The next two changes are lesson 04's, and come from the package's trainer. They alter what a step
# computes, so the losses will no longer agree.
#
# - **Sample the neighbours.** A step reads five neighbours a node, and updates only the rows of the
#   embedding table that it has read. That takes an optimiser that works row by row, so the trainer
#   has its own, with its own learning rates.
# - **Start warm.** Averaging the random rows along the edges takes a few passes, once, and saves
#   steps.
#
# A faster step is worthless if it learns less. So the measure becomes **time to equal quality**:
# the seconds, set-up included, to reach the validation AUC that plain PyG has after 40 steps.
# Sampling with no warm start is allowed 80, so compare the times, and not where the curves end.
#
# ### Exercise: time to equal quality (5 minutes)
# `curve` is a list of `(seconds, auc)` pairs in time order. Return the seconds at which the AUC is
# first at least `goal`, or `float("inf")` if it never is.


# %% tags=["exercise"]
def seconds_to_reach(curve, goal):
    # HINT: Loop over the pairs, and return at the first that is good enough.
    # BEGIN SOLUTION
    return next((seconds for seconds, auc in curve if auc >= goal), float("inf"))
    # END SOLUTION


seconds_to_reach = check(seconds_to_reach)


# %%
def learning(start, steps):
    """Yields the seconds spent so far and the AUC, after every fifth step."""
    began, spent = time.process_time(), 0
    trainer = start()
    embed = trainer.embed if isinstance(trainer, Training) else partial(trainer.model.embed, graph)
    for _ in range(steps // 5):
        for _ in range(5):
            trainer.step()
        spent += time.process_time() - began
        with torch.no_grad():
            auc = held_out.embedding_auc(embed())["new"]
        yield spent, auc
        began = time.process_time()


def sampled(warm):
    return start_training(graph, LinkSettings(warm_start=warm), seed, "cpu")


sampled(warm=False).step()  # loads its compiled code off the clock
runners = {
    "plain PyG": learning(lambda: Training(plain_layer), 40),
    "same arithmetic, faster": learning(lambda: Training(lean_layer), 40),
    "sampled": learning(lambda: sampled(warm=False), 80),
    "sampled, warm start": learning(lambda: sampled(warm=True), 40),
}
curves = {name: [] for name in runners}
for _ in track(range(16), "Training"):  # they take turns again
    for name, runner in runners.items():
        curves[name] += islice(runner, 1)

# %%
goal = curves["plain PyG"][-1][1] - 0.001  # less a little, for rounding
taken = {name: seconds_to_reach(curve, goal) for name, curve in curves.items()}
for name, curve in curves.items():
    print(
        f"{name:<25}{taken[name]:>6.2f} s to reach AUC {goal:.3f}, and ends at {curve[-1][1]:.3f}"
    )

title = payments.title(
    "The same quality comes sooner, and soonest with a warm start", "Quality against training time"
)
canvas, axes = plots.figure(title)
for (name, curve), marker in zip(curves.items(), "os^D", strict=True):
    axes.plot(*zip(*curve, strict=True), marker=marker, markersize=4, label=name)
axes.axhline(goal, color=plots.LEGITIMATE, linestyle=":")
axes.set(xlabel="seconds on one CPU core", ylabel="validation AUC, new pairs", xlim=(0, None))
axes.legend()
plots.show(canvas, f"{title}. A curve for each version, and a dotted line at the goal.")

# %% [markdown] tags=["bank"]
# **On the simulated bank** sampling is level with our faster layer, or ahead of it. Its lead grows
# with the graph, as a sampled step has a limit and a whole-graph step grows with the edges. The
# largest saving is in not needing the steps at all.

# %% tags=["claims"]
first, same, by_sampling, warm = taken.values()
assert abs(curves["plain PyG"][-1][1] - curves["same arithmetic, faster"][-1][1]) < 0.001
assert first > 1.6 * same and first > 1.3 * by_sampling and first > 6 * warm
assert by_sampling / same < 2 and min(same, by_sampling) > 2.5 * warm

# %% [markdown]
# ## On a GPU
#
# Python runs on the CPU, the **host**. For each tensor operation it **launches** a small program, a
# **kernel**, onto the GPU's queue, and moves on at once. A GPU does our arithmetic so quickly that
# it can spend most of its time idle, for two reasons. When the host needs a result, it must
# **synchronise**: wait for the queue to empty. And short kernels finish before the host can launch
# the next. The sketch shows both, and two cures that are explained below.

# %%
canvas, axes = plots.figure("A GPU idles whenever its host is behind (a sketch)", height=3.2)
sketches = {  # when the host launches, when the GPU works, and a remark
    "synchronising": ([0, 1, 2, 5, 6, 7], [1, 2, 3, 6, 7, 8], "a result must come back first"),
    "fixed shapes": (range(6), range(1, 7), "no waiting, but a launch per kernel"),
    "CUDA graph": ([0], [1 + 0.55 * n for n in range(6)], "one launch for all the kernels"),
}
for row, (launches, kernels, remark) in enumerate(sketches.values()):
    axes.broken_barh([(at, 0.9) for at in launches], (row - 0.3, 0.26), color=plots.CARD)
    axes.broken_barh([(at, 0.5) for at in kernels], (row + 0.02, 0.26), color=plots.MERCHANT)
    axes.text(8.9, row, remark, va="center", size=9)
axes.broken_barh([(3, 1.9)], (-0.3, 0.26), color=plots.MUTED)
keys = [axes.collections[at] for at in (0, -1, 1)]
axes.legend(keys, ["host launches", "host waits", "GPU works"], ncols=3, loc="lower right")
axes.set_yticks(range(3), sketches)
axes.set(xlabel="time", xticks=[], xlim=(-0.2, 14), ylim=(2.8, -0.5))
plots.show(
    canvas, "The same six kernels end sooner without a wait, and sooner again as one launch."
)

# %% [markdown]
# ### Exercise: time a step honestly (6 minutes)
# Call `step()` `repeats` times and return the median of the times taken. `clock()` returns the time
# in seconds, and `wait()` synchronises. A step returns as soon as it has queued its work, and
# earlier work may still be on the queue. Each time should cover all of that step's work and nothing
# else. The check runs your function on a pretend GPU.


# %% tags=["exercise"]
def median_seconds(step, repeats, wait, clock):
    # HINT: Wait before every reading of the clock. `statistics.median` takes a list.
    # BEGIN SOLUTION
    seconds = []
    for _ in range(repeats):
        wait()
        began = clock()
        step()
        wait()
        seconds.append(clock() - began)
    return statistics.median(seconds)
    # END SOLUTION


median_seconds = check(median_seconds)

# %% [markdown]
# So a GPU calls for other changes than a CPU does. The cell below tries them in turn.
#
# - **Pinned memory** lets the GPU read a graph in the host's memory by itself. If the graph fits on
#   the GPU, put it there instead.
# - **Fixed shapes** compute a node twice if it is sampled twice, so that the host never waits to
#   learn a tensor's length.
# - **Half precision** multiplies matrices in 16 bits, and keeps the weights in 32.
# - **Compiling** joins neighbouring operations into one kernel, after a slow start.
# - A **CUDA graph** (CUDA is NVIDIA's GPU software, and this is no graph of payments) records a
#   whole step's kernels and replays them with one launch. It needs fixed shapes.
# - **Fused kernels** are written for one network. Ours do the whole step in seven.

# %%
gpu = pick_device(device)


def trial(name, start=start_training, **settings):
    trainer = start(graph, LinkSettings(warm_start=False, **settings), seed, gpu)
    wait = partial(torch.cuda.synchronize, gpu)
    setup = median_seconds(lambda: [trainer.step() for _ in range(3)], 1, wait, time.perf_counter)
    ms = 1000 * median_seconds(trainer.step, 37, wait, time.perf_counter)
    auc = held_out.embedding_auc(trainer.model.embed(graph))["new"]
    print(f"{name:<22}{ms:>7.2f} ms a step, after {setup:.1f} s for the first three. AUC {auc:.3f}")


if gpu == "cpu":
    print("No GPU, so there is nothing to time here.")
else:
    distinct = partial(start_training, deduplicate=True)  # each node once: shapes vary
    trial("graph on the host", distinct, graph_memory="host")
    trial("pinned memory", distinct, graph_memory="pinned")
    trial("graph on the GPU", distinct)
    trial("fixed shapes")
    trial("half precision", half_precision=True)
    trial("compiled", half_precision=True, compiled=True)
    trial("CUDA graph", half_precision=True, compiled=True, cuda_graph=True)
    if can_fuse(gpu, LinkSettings()):
        trial("fused kernels", start_fused)

# %% [markdown]
# Do not carry those settings back to a CPU, which has no waits to save and pays for every repeated
# node. The course's benchmark has tried three of them on a simulated bank of the full size. These
# figures are read from its file, and GPU figures appear only if it holds some.

# %%
recorded = json.loads(files("fraudlab_support").joinpath("training_variants.json").read_text())
for entry in recorded:
    ran = {own["name"]: own for own in entry["variants"] if "failed" not in own}
    canvas, axes = plots.figure(f"Recorded on {entry['hardware']}", height=1.2 + 0.3 * len(ran))
    named = {f"{name} (AUC {own['auc_new']:.3f})": own["step_ms"] for name, own in ran.items()}
    plots.bars(
        axes, named, f"milliseconds a sampled step, on {entry['graph']['pairs']:,} pairs", ".3g"
    )
    plots.show(canvas, f"The recorded step time of each variant, on {entry['hardware']}.")
if not any(entry["gpu"] for entry in recorded):
    print("The course has no GPU figures of its own: it has yet to run these trials on one.")
    print("To record one, run `python -m benchmarks gpu` in a checkout.")

# %% tags=["claims"]
full_size = next(own for own in recorded if (own["shape"], own["rows"]) == ("tabformer", 0))
on_cpu = {own["name"].removeprefix("CPU, "): own["step_ms"] for own in full_size["variants"]}
assert all(on_cpu[name] > 1.1 * on_cpu["default"] for name in ("fixed shapes", "bf16", "compiled"))
assert 1000 * on_cpu["default"] < 60_000

# %% [markdown]
# The default is the package's sampled step, and bf16 is the usual 16-bit format. On that CPU, fixed
# shapes, bf16 and compiling each make the step slower. One edge per payment does not slow a step,
# but multiplies the edges to get through.
#
# ### Stretch: embed a graph in pieces (15 minutes)
# Once trained, embed every node with **layer-wise inference**: compute layer 1 for all nodes from
# all their neighbours, and then layer 2. That is exact, and reads each edge once a layer. If the
# edges do not fit on the GPU, they go over in pieces.
#
# Target `t`'s neighbours are `index[offsets[t]:offsets[t + 1]]`. Take the targets `size` at a time
# (the last piece may have fewer), and return a list with a tensor for each piece: the mean of each
# target's neighbours' `vectors`. Hand `F.embedding_bag` only that piece's part of `index`.


# %% tags=["exercise"]
def means_in_pieces(vectors, index, offsets, size):
    # HINT: A piece needs `size + 1` offsets. Slice `index` from the first to the last. The starts
    # HINT: are all but the last offset, each less the first.
    # BEGIN SOLUTION
    pieces = []
    for first in range(0, len(offsets) - 1, size):
        bounds = offsets[first : first + size + 1]
        part = index[bounds[0] : bounds[-1]]
        pieces.append(F.embedding_bag(part, vectors, bounds[:-1] - bounds[0], mode="mean"))
    return pieces
    # END SOLUTION


means_in_pieces = check(means_in_pieces)

# %% [markdown]
# ## The answer
#
# Make the code fast first. Profile it, stop storing messages, and then cut the work with sampling
# and a warm start, checking quality each time. At the full size, the recorded step makes the
# package's 1,000 steps less than a minute's work for two CPU cores. A GPU is for wider networks,
# larger graphs or many fits. [Lesson 06](06_embeddings_xgboost.ipynb) asks whether the embeddings
# help to find fraud.
#
# ## When not to use this
#
# - **Training is not the slow part.** Profile the whole job: building features may take longer.
# - **A message depends on its edge,** through an amount or a time. `embedding_bag` can only scale a
#   neighbour's row by one number.
# - **The run is short.** Compiling can cost more than it saves, and so can your own time.

# %% [markdown] tags=["quiz"]
# Q: A profile shows that multiplying matrices takes a fifth of a step. You make that twice as fast.
#   How much shorter is the step?
# - By half
#   Why: Only that fifth is halved.
# - By a fifth
#   Why: That would need the products to take no time at all.
# + By a tenth
#   Why: You save half of a fifth, which is why you profile first.
#
# Q: A change makes each step twice as fast. What must you know before you keep it?
# + Whether validation reaches the same AUC sooner
#   Why: A change can cost a long set-up, or learn less in each step.
# - Whether the training loss is as low after the same number of steps
#   Why: A change such as sampling alters what that loss measures.
# - Whether the step also launches fewer kernels
#   Why: That might explain the speed, but says nothing of what the model learns.
#
# Q: On a GPU, you read the clock, call `step()`, and read the clock again at once. What have you
#   most likely measured?
# - The step's kernels, without the time to launch them
#   Why: It is the reverse: Python waits for the launches, and not for the kernels.
# + The time to launch the step's kernels
#   Why: The work is in the measurement only if you synchronise before the second reading.
# - The whole step, since Python runs one line at a time
#   Why: A line returns as soon as its kernel is on the queue.

# %% [markdown]
# ## Further reading
#
# - PyG's documentation, *Memory-Efficient Aggregations*: its own way to avoid storing messages,
#   which is to hand a layer a sparse matrix.
# - PyTorch, [CUDA semantics](https://pytorch.org/docs/stable/notes/cuda.html): the queue, pinned
#   memory and CUDA graphs.
# - Horace He, [Making Deep Learning Go Brrrr From First
#   Principles](https://horace.io/brrr_intro.html): is the limit arithmetic, memory or overhead?

# %% [markdown] tags=["teaching"]
# ### Plan
# - Start with plain PyG (8 minutes): Measure before changing anything. A GNN's step spends more
#   time moving rows than multiplying matrices.
# - The same arithmetic, faster (19 minutes): Average the neighbours without storing a message for
#   each edge. The loss stays the same, and the step takes far less time.
# - Less work for the same quality (10 minutes): When a change alters the arithmetic, compare the
#   time to equal validation quality. A warm start saves the most.
# - On a GPU (13 minutes): A GPU idles when its host waits or launches too slowly. The cures for
#   that make a CPU slower.
# - The answer (5 minutes): Profile, stop storing messages, then cut the work. This model at the
#   full size needs no GPU.
# ### Misconceptions
# - *"A neural network's time goes on multiplying matrices."* The profile shows more of it going on
#   copying rows to edges and back.
# - *"To train sooner, make the step faster."* The warm start leaves the step as it is, and its
#   curve is the first to reach the dotted line.
# - *"This lesson has shown me a GPU's speed-up."* Only if it ran on one, or a recorded figure names
#   one. The drawing of the queue is a sketch.
# ### Discussion
# - The team asks for a GPU server to retrain this model once a month. What would you measure before
#   agreeing? *Listen for:* the whole job and not one step, the share spent on reading and features,
#   and how often it runs.
# ### What to cut
# - In a room without GPUs, run "On a GPU" without discussing it (11 minutes).
# - The exercise "time to equal quality": type it together (3 minutes).
