# %% [markdown]
# # 05 · GPU training: where the time goes
#
# > *"The real bank has 24 million payments. Do we need a GPU to train on them, and if we get one,
# > how do we keep it busy?"*
#
# We measure one training step of the R-GCN, then change one thing at a time, checking the speed and
# the quality of the embeddings after each. Several changes that suit a GPU slow a CPU down. You
# need no GPU: the CPU steps always run, and the GPU steps run if there is one. The section *At full
# size* says which hardware the course itself has been measured on.
#
# After this lesson you will be able to:
#
# - time a training step correctly, and find where it waits;
# - say what each of seven changes does for a CPU and for a GPU;
# - check that a faster step still learns as much;
# - embed a whole graph layer by layer, without sampling.
#
# **Before you start:** [lesson 04](04_rgcn.ipynb), for the R-GCN, its sampler and its AUC on new
# and repeated pairs.
# **Time:** 80 minutes, with under a minute of computing on a CPU. On a GPU, compiling adds to that.

# %% tags=["parameters"]
data = "simulated"
rows = 1_000_000
seed = 0
device = "auto"
steps = 30  # per trial; at least 4
compile_on_cpu = False  # needs a C++ compiler, and up to a minute more

# %%
import math
import statistics
import time
from functools import partial

import polars as pl
import torch
import torch.nn.functional as F

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab_support.link_evaluation import HeldOutPairs
from fraudlab.graphs import Edges, Graph, DynamicGraph, Neighbours, Sampler
from fraudlab.hardware import describe_hardware, pick_device
from fraudlab_support.fused import can_fuse, start_fused
from fraudlab.models.links import LinkSettings, start_training
from fraudlab.progress import track

bank = load_bank(data, rows, seed)
pl.Config(float_precision=3, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True)
print(describe_hardware(device))
device = pick_device(device)
on_gpu = device != "cpu"

# %% [markdown]
# As in lesson 04, we train on the payments before 2018 and validate on 2018. The bank is larger
# than in other lessons, so that it can fill a batch of 8,192 pairs.

# %%
PAIR = ("card", "merchant")
history, paid = DynamicGraph.of(bank.table), bank.table.rows_before("2018-01-01")
before_2018 = history.before("2018-01-01")
in_2018 = history.before("2019-01-01", since="2018-01-01")
validation = HeldOutPairs.of(before_2018, in_2018, most=30_000, seed=seed)
cards, merchants = (torch.tensor(history.nodes[kind][:paid]).long() for kind in PAIR)
per_payment = Graph(before_2018.num_nodes, {PAIR: Edges(cards, merchants, torch.ones(paid))})
print(per_payment.num_nodes, f"and {paid:,} payments to train on")

# %% [markdown]
# ## Two processors, one queue
#
# Python runs on the CPU, the **host**. It does not do a GPU's work; it **launches** it, putting
# one small program, a **kernel**, on the GPU's queue for each tensor operation and moving on at
# once. The GPU, the **device**, works through the queue in its own time and its own memory.
#
# That arrangement wastes time in two ways. If the host needs a result before it can go on, it must
# **synchronise**: wait for the queue to empty, after which the device has nothing to do. And if
# kernels are short, the device finishes each before the host can launch the next. The sketch shows
# both, and the two cures that this lesson builds: fixed shapes remove the waits, and a CUDA graph
# removes all the launches but one.

# %%
fig, axes = plots.figure("A GPU idles whenever its host is behind (a sketch)", height=3.2)
sketches = {  # when the host launches, when the device works, and a remark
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
axes.legend(keys, ["host launches", "host waits", "device works"], ncols=3, loc="lower right")
axes.set_yticks(range(3), sketches)
axes.set(xlabel="time", xticks=[], xlim=(-0.2, 14), ylim=(2.8, -0.5))
plots.show(fig, "The same six kernels end sooner without a wait, and sooner again as one launch.")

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
# ## Profile first
#
# To **profile** is to measure where the time goes before trying to save any. A step has three
# phases: sample a batch, compute the gradients, update the weights. We start from the obvious
# design: one edge per payment, kept in host memory, with each sampled node computed once.


# %%
def milliseconds(work, repeats=1):
    wait = (lambda: torch.cuda.synchronize(device)) if on_gpu else (lambda: None)
    return 1000 * median_seconds(work, repeats, wait, time.perf_counter)


in_host_memory = LinkSettings(graph_memory="host")
trainer = start_training(per_payment, in_host_memory, seed, device, deduplicate=True)
batch = trainer.sample()
_, gradients = trainer.gradients(batch)
phases = {
    "sample": trainer.sample,
    "gradients": lambda: trainer.gradients(batch),
    "update": lambda: trainer.update(batch.inputs, gradients),
}
print(f"A batch of {len(batch.ends['card'][0]):,} pairs, fanouts {trainer.settings.fanouts}")

# %% [markdown]
# Times depend on the machine, so we also count two things that hardly do: the tensor operations,
# and the **waits**, those operations whose result the host must see before it can continue. Inside
# `with Operations():`, PyTorch hands every operation to the class below, with tags that tell us
# whether it is a wait.

# %%
from torch.utils._python_dispatch import TorchDispatchMode


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.count, self.waits = 0, []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.count += 1
        if {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output} & set(operation.tags):
            self.waits.append(operation.overloadpacket.__name__)
        return operation(*args, **(kwargs or {}))


profile = []
for name, phase in phases.items():
    taken = milliseconds(phase, 5)
    with Operations() as seen:
        phase()
    profile.append({"phase": name, "ms": taken, "operations": seen.count, "waits": len(seen.waits)})
    if seen.waits:
        print(f"{name} waits in: {', '.join(sorted(set(seen.waits)))}")
pl.DataFrame(profile)

# %% tags=["claims"]
assert len(batch.ends["card"][0]) == 8192
assert 200 < sum(phase["operations"] for phase in profile) < 1000
assert profile[0]["waits"] > 0 == profile[1]["waits"] == profile[2]["waits"]
with Operations() as seen:
    trainer.sample()
assert set(seen.waits) == {"nonzero"}

# %% [markdown]
# One step is hundreds of operations, and every wait is in the sampler. On a CPU neither matters
# much: it is its own host, and the milliseconds are real work. A GPU does the same work so quickly
# that the launches and waits can be most of what is left.
#
# ## The experiment
#
# A faster step is worthless if it learns less. So each **trial** trains a fresh model from the
# same seed for the same number of steps, and reports the median time and lesson 04's validation
# AUCs. The first three steps pay for anything done once, and count as set-up. So that a change that
# slows learning shows up, the trials do without lesson 04's warm start, and stop while the AUC is
# still rising.

# %%
trials = {}


def trial(name, graph, deduplicate, warm=False, start=None, **changes):
    began, settings = time.perf_counter(), LinkSettings(warm_start=warm, **changes)
    start = start or partial(start_training, deduplicate=deduplicate)
    trainer = start(graph, settings, seed, device)
    milliseconds(trainer.step, 3)
    setup, taken = time.perf_counter() - began, milliseconds(trainer.step, steps - 3)
    auc = validation.embedding_auc(trainer.model.embed(graph))
    trials[name] = {"ms": taken, **auc}
    print(
        f"{name}: {taken:.2f} ms a step after {setup:.1f} s of set-up; "
        f"AUC {auc['new']:.3f} on new pairs, {auc['repeated']:.3f} on repeated ones"
    )
    return trainer


trainer = trial("edge per payment", per_payment, deduplicate=True, graph_memory="host")

# %% [markdown]
# ## Change 1: merge repeated pairs
#
# The cheapest edge is one that is not there. A card's hundred visits to one café can be one edge
# that remembers the count. You merged pairs in [lesson 03](03_tabular_to_graph.ipynb) with
# `unique(dim=1)`, which compares whole columns and is slow on millions of payments. Sorting plain
# integers is many times faster.
#
# ### Exercise: merge the pairs (6 minutes)
# Payment `i` joins `card[i]` to `merchant[i]`. Return three tensors: the card, the merchant and the
# number of payments of each distinct pair, sorted by card and then by merchant. This time, turn
# each pair into one integer before you call `unique`.


# %% tags=["exercise"]
def merge_pairs(card, merchant):
    # HINT: With `base` above every merchant's number, `card * base + merchant` numbers the pairs.
    # HINT: Call `.unique(return_counts=True)`, then undo the numbering with `//` and `%`.
    # BEGIN SOLUTION
    base = merchant.max() + 1
    pair, payments = (card * base + merchant).unique(return_counts=True)
    return pair // base, pair % base, payments
    # END SOLUTION


merge_pairs = check(merge_pairs)

# %%
merged = Graph(per_payment.num_nodes, {PAIR: Edges(*merge_pairs(cards, merchants))})
pairs = len(merged.edges[PAIR])
print(f"{paid:,} payments become {pairs:,} edges, {paid / pairs:.1f} times fewer")
trainer = trial("merged pairs", merged, deduplicate=True, graph_memory="host")

# %% tags=["claims"]
assert torch.equal(merged.edges[PAIR].payments, before_2018.edges[PAIR].payments)
assert paid > 2 * pairs > 2 * 8 * 8192
assert trials["merged pairs"]["new"] > trials["edge per payment"]["new"] - 0.002

# %% [markdown]
# Merging does not shrink a step, which still samples a full batch. It shrinks the graph, and the
# number of steps in an **epoch**, one pass over the edges.
#
# It also alters the task, so the AUCs need not match. Batches now draw every pair equally often,
# where they used to favour the daily coffee. And hiding an edge now hides the whole pair, which
# closes the leak that lesson 04 found. New pairs, the harder test, are predicted at least as well,
# and repeated pairs may be predicted a little worse. We keep this change on any hardware.
#
# ## Change 2: where the graph lives
#
# A GPU's memory is fast and small, and the connection to the host's is slow by comparison. There
# are three places to keep the edges:
#
# | `graph_memory` | The edges are in | For each batch |
# |---|---|---|
# | `"host"` | ordinary host memory | the CPU looks up neighbours and copies them; the GPU waits |
# | `"pinned"` | host memory that the system may not move | the GPU fetches what it needs itself |
# | `"device"` | the GPU's memory, if they fit | nothing crosses |
#
# The second relies on **unified virtual addressing** (UVA): host and device share one range of
# addresses, so a kernel can follow a pointer into pinned host memory. DGL calls it `use_uva=True`.
# In plain torch, the last lines of `place` do it by presenting the pinned memory's address as if it
# were a GPU array's.

# %% tags=["from-package"]
from fraudlab.graphs.adjacency import place, read  # noqa: F401

# %% [markdown]
# Which place do we need? Add up the bytes that the trainer and its sampler keep for each edge.

# %%
stored = [*trainer.pairs[PAIR]]
for adjacency in trainer.sampler.adjacency.values():
    stored += [adjacency.slot, adjacency.source, adjacency.weight]
per_edge = sum(column.nbytes for column in stored) / pairs
print(f"{per_edge:.0f} bytes an edge: 20 million edges take {per_edge * 20e6 / 1e9:.1f} GB")
if on_gpu:
    trial("pinned (UVA)", merged, deduplicate=True, graph_memory="pinned")
    trial("graph on the device", merged, deduplicate=True)
else:
    print("No GPU: on a CPU the three places are the same memory, so there is nothing to time.")

# %% tags=["claims"]
assert per_edge * 20e6 < 2e9

# %% [markdown]
# Do that sum before reaching for UVA. Even unmerged, the full-size bank's 20 million or so
# training payments fit on a small GPU, so from here on the graph stays on the device.
#
# ## Change 3: fixed shapes
#
# A batch reaches popular nodes many times. The sampler **de-duplicates** them, computing each node
# once and pointing every use at that copy. Here it is on five draws, with that on and off.

# %%
drawn = torch.tensor([7, 3, 7, 7, 5])
for deduplicate in (True, False):
    sampler = Sampler(merged, deduplicate=deduplicate)
    nodes, (position,) = sampler.distinct("merchant", [drawn])
    print(f"{deduplicate=}: compute {nodes.tolist()}, then read rows {position.tolist()}")

# %% [markdown]
# The first list's length depends on the data, and the host needs that length to allocate the next
# tensor. That is the wait in the profile, where `nonzero` lists the distinct nodes. Keep the
# duplicates, pad short neighbour lists with weights of zero, and every tensor's shape is known in
# advance: **fixed shapes**.
#
# ### Exercise: count the rows (4 minutes)
# How many rows of the embedding table does a step read without de-duplication? A batch holds
# `batch_size` contests, each with a card, a real merchant and a rival as its seed nodes. Every seed
# draws `fanout` neighbours, each of those draws `fanout` in turn, and so on for `hops` hops. The
# seeds and every node drawn need a row each. (In lesson 04, DGL had the seeds draw again at the
# second hop. The package's sampler lets each node draw only once.)


# %% tags=["exercise"]
def fixed_rows(batch_size, fanout, hops):
    # HINT: With fanout 2, one seed brings 2 neighbours and they bring 4: 7 rows in all.
    # BEGIN SOLUTION
    return 3 * batch_size * sum(fanout**hop for hop in range(hops + 1))
    # END SOLUTION


fixed_rows = check(fixed_rows)

# %%
fixed = trial("fixed shapes", merged, deduplicate=False)
rows_read = {
    name: [sum(map(len, own.sample().inputs.values())) for _ in range(3)]
    for name, own in {"de-duplicated": trainer, "fixed shapes": fixed}.items()
}
with Operations() as seen:
    fixed.sample()
print(f"Rows read by three batches: {rows_read}")
expected = fixed_rows(len(fixed.sample().ends["card"][0]), 5, 2)
print(f"Your formula gives {expected:,}. Waits in the sampler: {len(seen.waits)}")

# %% tags=["claims"]
assert set(rows_read["fixed shapes"]) == {fixed_rows(8192, 5, 2)}
assert 30 * max(rows_read["de-duplicated"]) < fixed_rows(8192, 5, 2)
assert not seen.waits
for group in ("new", "repeated"):
    assert 0.003 < trials["merged pairs"][group] - trials["fixed shapes"][group] < 0.04
assert min(rows_read["de-duplicated"]) > 0.7 * sum(merged.num_nodes.values())

# %% [markdown]
# The waits are gone, at the price of dozens of times as many rows. A CPU had no waits to lose and
# pays for every row. A GPU has thousands of arithmetic units to spread them over, and change 6
# needs fixed shapes. So from here on we de-duplicate on a CPU and not on a GPU.
#
# Now check the AUC: on this small bank, fixed shapes trail merged pairs. The two steps are not
# identical: each copy of a node draws its own neighbours, and the table's optimiser sees each
# copy's gradient separately. This is why every trial measures quality. Raise `steps` to follow the
# gap; in the full-size run below there is almost none.
#
# ## Change 4: fewer bits
#
# A `float32` number takes four bytes. **bfloat16** (bf16) takes two: it keeps the range and gives
# up precision, leaving two or three decimal digits. The older `float16` keeps more digits, but
# rounds small gradients to zero.

# %%
numbers = torch.tensor([math.pi, 1 + 0.001, 1e-8])
for dtype in (torch.float32, torch.bfloat16, torch.float16):
    print(f"{dtype!s:15}", *(f"{number:<12.7g}" for number in numbers.to(dtype).tolist()))

# %% tags=["claims"]
assert numbers.bfloat16()[1] == 1 and numbers.bfloat16()[2] > 0 == numbers.half()[2]

# %% [markdown]
# The middle column is a weight of 1 after a small update, which bf16 loses altogether. Hence
# **mixed precision**: the weights, the updates and the loss stay in float32, and `torch.autocast`
# runs only the matrix products in bf16. NVIDIA's GPUs since the A100 also offer **TF32**, which
# stores float32 but multiplies with fewer digits. Older cards, such as the T4, only emulate bf16.
# There the package takes float16, and multiplies the loss by a constant to save small gradients.

# %%
if on_gpu:
    torch.set_float32_matmul_precision("high")  # allows TF32 from here on
    trial("TF32", merged, deduplicate=False)
trial("half precision", merged, deduplicate=not on_gpu, half_precision=True)
kept = {"deduplicate": not on_gpu, "half_precision": on_gpu}  # the settings that we carry forward

# %% tags=["claims"]
for group in ("new", "repeated"):
    before = trials.get("TF32", trials["merged pairs"])
    assert abs(trials["half precision"][group] - before[group]) < 0.005

# %% [markdown]
# The AUC survives. The time depends on the chip: one without bf16 instructions converts every
# number back and forth, and is slower. Even with them, expect little here. Our matrices are only
# 64 wide, and much of the step is fetching rows, not multiplying them.
#
# ## Changes 5 and 6: fewer launches
#
# `torch.compile` traces the network and the loss, and **fuses** neighbouring operations: an
# addition and the ReLU after it become one kernel, which passes over memory once. It must first
# generate and compile that code, and does so again if shapes change.
#
# A **CUDA graph** (no relation to our graph of payments) records the kernels of a whole step,
# sampling and update included, and replays them with one launch. Python does not run during a
# replay. So the shapes must be fixed, nothing may wait for the host, and the random generator must
# be registered, so that each replay draws a new batch. In the code, `torch.cuda.graph` records and
# `recording.replay()` replays; the lines about streams (a stream is a queue) are set-up that
# PyTorch requires.

# %% tags=["from-package"]
from fraudlab.models.replay import replayed  # noqa: F401

# %%
if on_gpu or compile_on_cpu:
    trial("compiled", merged, compiled=True, **kept)
else:
    print("Not compiled: set compile_on_cpu = True to try it, or see the recorded results below.")
if on_gpu:
    trial("CUDA graph", merged, compiled=True, cuda_graph=True, **kept)
else:
    print("No GPU, so no CUDA graph.")

# %% [markdown]
# With the launches gone, what is left is the duplicate rows that change 3 let in. A kernel written
# by hand can drop them again without a wait: it lists the distinct nodes in a buffer with room for
# the worst case, and leaves the list's length on the GPU for the next kernel to read. Our code
# has the whole step as seven such **fused kernels**, in the language Triton, and replays them as
# a CUDA graph. Their price is a second copy of the network, with
# its gradients worked out by hand, and tests that hold it equal to the first.

# %%
if on_gpu and can_fuse(device, trainer.settings):
    trial("fused kernels", merged, deduplicate=None, start=start_fused)
else:
    print("No GPU that can run the fused kernels.")

# %% [markdown]
# ## Change 7: fewer steps
#
# Training time is the time of a step multiplied by the number of steps, and so far we have worked
# on the first alone. Lesson 04's warm start works on the second. It costs a few passes over the
# edges, once, and leaves the step as it is. In the code, the first loop averages the table's random
# rows over neighbours, back and forth. That alone would make all the rows the same, so `_whitened`
# spreads them out again after each round. The last loop makes each layer start as a plain blend of
# a node and its neighbours.

# %% tags=["from-package"]
from fraudlab.models.warm_start import warm_start  # noqa: F401

# %%
trainer = trial("warm start", merged, deduplicate=True, warm=True)

# %% tags=["claims"]
for group in ("new", "repeated"):
    assert trials["warm start"][group] > trials["merged pairs"][group] + 0.01

# %% [markdown]
# The same number of steps now ends far ahead, on any hardware. The package does it by default.
#
# ## What did each change buy?
#
# Here are your trials. On a GPU, each but the last builds on the one above it. On a CPU we kept
# none of the changes that suit a GPU, so each bar below "merged pairs" differs from it by one
# change. Timings on a busy machine wander: ignore small differences.


# %%
def compare(title, results):
    """Draw {name: {"ms": ..., "new": ..., "repeated": ...}}."""
    fig, panels = plots.figure(title, 3, 1.4 + 0.3 * len(results), sharey=True)
    labels = {"ms": "milliseconds a step", "new": "AUC, new pairs", "repeated": "AUC, repeated"}
    for axes, (key, label) in zip(panels, labels.items(), strict=True):
        values = {name: result[key] for name, result in results.items()}
        spec, colour = (".4g", plots.CARD) if key == "ms" else (".3f", plots.MUTED)
        plots.bars(axes, values, label, spec, colour)
        axes.set_xlim(0, 1.35 * max(values.values()))
    times = ", ".join(f"{name} {result['ms']:.4g}" for name, result in results.items())
    plots.show(fig, f"Step time and link AUC by variant. Milliseconds: {times}.")


def spread(results):
    times = [result["ms"] for result in results.values()]
    return f"the best step is {max(times) / min(times):.0f} times as fast as the worst"


compare(f"On this {'GPU' if on_gpu else 'CPU'}, {spread(trials)}", trials)

# %% [markdown]
# ## At full size
#
# A small bank flatters de-duplication: one batch reaches most of its nodes, so there are few
# distinct ones left to find. The course's benchmark runs the same changes on a simulated bank of
# TabFormer's size, each in a fresh process, and records the results with their hardware. Nothing
# in this section was measured by this notebook.

# %%
import json
from importlib.resources import files

recorded = json.loads(files("fraudlab_support").joinpath("training_variants.json").read_text())
for entry in recorded:
    print(f"{entry['hardware']}, torch {entry['torch']}, {entry['steps']} steps")
    print(", ".join(f"{name} {count:,}" for name, count in entry["graph"].items()))
    print(entry["command"])
    ran = {}
    for own in entry["variants"]:
        if "failed" in own:
            print(f"{own['name']} did not run: {own['failed']}")
            continue
        name = f"{own['name']} (set-up {own['setup_s']:.0f} s)"
        ran[name] = {"ms": own["step_ms"], "new": own["auc_new"], "repeated": own["auc_repeated"]}
    compare(f"Recorded on {entry['hardware'].split(' (')[0]}: {spread(ran)}", ran)
if not any(entry["gpu"] for entry in recorded):
    print(
        "The file has no GPU entry: the course has no GPU measurement of its own to show,\n"
        "and this lesson's GPU steps have yet to be tried on one.\n"
        "To add an entry, run this in a checkout on a machine with an NVIDIA GPU:\n"
        "    python -m benchmarks gpu"
    )

# %% tags=["claims"]
full_size = [entry for entry in recorded if (entry["shape"], entry["rows"]) == ("tabformer", 0)]
on_cpu = {own["name"].removeprefix("CPU, "): own for own in full_size[0]["variants"]}
for name in ("fixed shapes", "bf16", "compiled"):  # these times are read from the file, not taken
    assert on_cpu[name]["step_ms"] > 1.1 * on_cpu["default"]["step_ms"]
    for group in ("auc_new", "auc_repeated"):
        assert abs(on_cpu[name][group] - on_cpu["default"][group]) < 0.005
assert on_cpu["edge per payment"]["auc_new"] < on_cpu["default"]["auc_new"] - 0.005
assert on_cpu["edge per payment"]["auc_repeated"] > on_cpu["default"]["auc_repeated"]
assert full_size[0]["graph"]["payments"] > 10 * full_size[0]["graph"]["pairs"]

# %% [markdown]
# Each CPU variant differs from the default (merged pairs, de-duplicated, float32) by one change.
# On the first machine recorded, fixed shapes, bf16 and compiling all keep the AUC, and all make
# the step slower. (The compiler cannot fuse the sum over neighbours, and it bypasses the package's
# own gradient for that sum, which is written for CPUs.) An edge per payment makes an epoch over ten
# times as long, and in the same number of steps learns more about repeated pairs and less about new
# ones.
#
# Read the set-up times too: a change that saves a millisecond a step and takes a minute to compile
# needs 60,000 steps to break even.
#
# For GPUs there are also NVIDIA's published figures for its own R-GCN workflow: training 2.8 times
# faster with UVA, and 5.6 times faster on an A100 GPU than on a CPU. Those describe other code on
# other machines, so they do not predict this package's speed-up.
#
# ## Inference needs no sampling
#
# Training is done once, but **inference**, computing embeddings with frozen weights, is repeated
# at every cut. We could reuse the training machinery, taking the nodes a batch at a time and
# sampling two hops around each batch. To try that, first give the warm-started model some more
# steps.

# %%
for _ in track(range(70), "R-GCN"):
    trainer.step()
model = trainer.model


@torch.no_grad()
def embed_by_sampling(sampler, batch_size=1024):
    """Every node's embedding, and the number of table rows read to get them."""
    embeddings, rows_read = {}, 0
    for kind, count in merged.num_nodes.items():
        parts = []
        for seeds in torch.arange(count, device=device).split(batch_size):
            inputs, blocks = sampler.sample({kind: seeds})
            own = {name: model.table(name)[nodes] for name, nodes in inputs.items()}
            parts.append(model(blocks, own)[kind])
            rows_read += sum(map(len, inputs.values()))
        embeddings[kind] = F.normalize(torch.cat(parts))
    return embeddings, rows_read


# %% [markdown]
# That recomputes a popular merchant's first layer in nearly every batch, and the answer depends
# on the draw. **Layer-wise inference** turns the loops round: compute layer 1 for every node, from
# all of its neighbours, and keep the results; then do layer 2. Each edge is read once per layer.
# Training cannot afford that at every step, but inference needs it once. It is what `model.embed`
# has been doing all along.

# %%
exact = model.embed(merged)
methods = {}
for fanout in (2, 5, 25):
    sampler = Sampler(merged, [fanout, fanout], device, deduplicate=True, seed=seed)
    sampled, count = embed_by_sampling(sampler)
    methods[f"fanout [{fanout}, {fanout}]"] = {
        "ms": milliseconds(lambda sampler=sampler: embed_by_sampling(sampler), 3),
        "rows": count,
        "cosine": F.cosine_similarity(sampled["card"], exact["card"][:-1]).mean().item(),
        **validation.embedding_auc(sampled),
    }
methods["layer-wise"] = {
    "ms": milliseconds(lambda: model.embed(merged), 3),
    "rows": sum(merged.num_nodes.values()),
    "cosine": 1.0,
    **validation.embedding_auc(exact),
}

# %%
fig, panels = plots.figure(
    "Sampling reads more rows, only to approximate the layer-wise result", 4, 2.5, sharey=True
)
columns = {
    "ms": ("milliseconds", ".0f"),
    "rows": ("table rows read", ",d"),
    "cosine": ("cosine with the exact\ncard embedding", ".3f"),
    "new": ("AUC, new pairs", ".3f"),
}
for axes, (key, (label, spec)) in zip(panels, columns.items(), strict=True):
    values = {name: method[key] for name, method in methods.items()}
    plots.bars(axes, values, label, spec, [plots.MUTED] * 3 + [plots.CARD])
    axes.set(xticks=[], xlim=(0, 1.55 * max(values.values())))
plots.show(fig, "Larger fanouts approach the layer-wise result, but read ever more table rows.")

# %% tags=["claims"]
two, five, many, whole = methods.values()
assert whole["rows"] < two["rows"] < five["rows"] < many["rows"]
assert two["cosine"] < five["cosine"] < many["cosine"] < 0.9999
assert two["new"] < whole["new"] - 0.004
assert abs(five["new"] - whole["new"]) < 0.005
assert many["new"] < whole["new"] + 0.002

# %% [markdown]
# The smallest fanout costs a little AUC. The training fanout, [5, 5], costs hardly any, but it does
# more work and gives a card a different embedding each time it is asked, which is noise to any
# model that reads them. Sampling suits a few nodes at a time, where a pass over the graph would be
# waste.
#
# ### Stretch: a layer in pieces (15 minutes)
# When the edges do not fit on the GPU, layer-wise inference sends them over in pieces. Target `t`'s
# neighbours are `index[offsets[t]:offsets[t + 1]]`. Take the targets `size` at a time (the last
# piece may have fewer), and return a list with one tensor per piece: for each of its targets, the
# plain mean of the neighbours' `vectors`. `F.embedding_bag(part, vectors, starts)` takes such
# means, where `starts` says where each target's neighbours begin in `part`. Hand it only that
# piece's part of `index`.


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

# %%
customers = Neighbours.of(merged.edges[PAIR], merged.num_nodes["merchant"])
layer_input = model.table("card").cpu(), customers.index, customers.offsets
pieces, (at_once,) = (means_in_pieces(*layer_input, n) for n in (1000, customers.num_targets))
print(f"{len(pieces)} pieces; largest difference {(torch.cat(pieces) - at_once).abs().max():.0e}")

# %% tags=["claims"]
assert len(pieces) > 1 and torch.allclose(torch.cat(pieces), at_once)

# %% [markdown]
# Pieces change the memory needed and not the answer. Finally, the team's question, from the
# recorded step times. The package trains for at most 1,000 steps unless told otherwise.

# %%
for entry in recorded:
    best = min(entry["variants"], key=lambda own: own.get("step_ms", math.inf))
    shown = best if entry["gpu"] else entry["variants"][0]
    print(f"{entry['hardware']}: 1,000 steps take {shown['step_ms']:.3g} s ({shown['name']})")

# %% tags=["claims"]
assert on_cpu["default"]["step_ms"] < 120

# %% [markdown]
# ## The answer
#
# The team does not need a GPU for this model at this size: with merged pairs, de-duplicated batches
# and a warm start, two CPU cores train it in a minute or two. A GPU earns its place with wider
# networks, many more nodes, or many fits. To keep one busy, put the graph on it (or pin it, if it
# does not fit), fix the shapes, and then cut the launches. Do not carry those settings back to a
# CPU, where doing less work is what counts. On either, check the AUC after each change, and embed
# layer by layer.
#
# [Lesson 06](06_embeddings_xgboost.ipynb) asks whether the embeddings help to find fraud, and
# [lesson 15](15_scale.ipynb) goes beyond one processor.
#
# ## When not to use this
#
# - **Training is not the slow part.** Profile the whole job: reading the table and building
#   features may take longer.
# - **The run is short.** Compiling can cost more than it saves.
# - **The network is deep or the fanout large.** Fixed shapes multiply with every hop: try
#   `fixed_rows(8192, 15, 3)`, at 256 bytes a row.
# - **Each payment's amount or time is an input.** Merged pairs keep only a count.
# - **You are debugging.** Prints and breakpoints do not run inside a replayed CUDA graph.

# %% [markdown] tags=["quiz"]
# Q: On a GPU, you read the clock, call `step()`, and read the clock again at once. What have you
#   most likely measured?
# - The step's kernels, without the time to launch them
#   Why: It is the reverse: Python waits for the launches, and not for the kernels.
# + The time to launch the step's kernels
#   Why: The work is in the measurement only if you synchronise before the second reading.
# - The whole step, since Python runs one line at a time
#   Why: A line returns as soon as its kernel is on the queue.
#
# Q: A colleague copies the settings that were fastest on a GPU, fixed shapes among them, to a
#   laptop with no GPU. Steps become many times slower. Why?
# - The laptop must now wait for each tensor's length before going on
#   Why: Fixed shapes remove that wait, and a CPU never paid for it.
# - The laptop cannot hold the whole graph, and copies it for each batch
#   Why: The shape of a batch does not change where the graph is kept.
# + It computes every duplicate node, and had no waits to save
#   Why: Fixed shapes trade extra rows for fewer waits, and a CPU pays only for rows.
#
# Q: A change makes each step twice as fast. What must you know before you keep it?
# + Whether validation reaches the same AUC in less time, set-up included
#   Why: The aim is a good model sooner. A change can cost a long set-up, or learn less in each
#   step.
# - Whether the training loss is as low as before after the same steps
#   Why: A change such as merging pairs alters the task that the training loss measures.
# - Whether the step also launches fewer kernels than it did before
#   Why: That might explain the speed, but says nothing of what the model learns.
#
# Q: Every week you need an embedding for every node, from a frozen two-layer network. Which way is
#   best?
# - Sample with the training fanout, because inference must match training
#   Why: Sampling only estimates the mean over all neighbours, so nothing is lost by taking it
#   exactly.
# - Sample with a large fanout, because that is exact and reads fewer rows
#   Why: A large fanout is not exact at a hub, and reads the same rows again and again.
# + Compute layer 1 for all the nodes, and then layer 2
#   Why: That reads each edge once per layer, and gives the same answer every time.
# - Replay the training step as a CUDA graph, because that saves launches
#   Why: A training step samples, and changes the weights.

# %% [markdown]
# ## Further reading
#
# - NVIDIA, [Optimizing Fraud Detection in Financial Services with Graph Neural Networks and NVIDIA
#   GPUs][post]: the source of the published figures.
# - PyTorch, [CUDA semantics](https://pytorch.org/docs/stable/notes/cuda.html): the queue, pinned
#   memory, TF32 and CUDA graphs.
# - Min et al., [Large Graph Convolutional Network Training with GPU-Oriented Data Communication
#   Architecture](https://arxiv.org/abs/2103.03330), 2021: reading host memory from a GPU.
# - Horace He, [Making Deep Learning Go Brrrr From First
#   Principles](https://horace.io/brrr_intro.html): is the limit arithmetic, memory or overhead?
# - DGL, [Exact Offline Inference on Large
#   Graphs](https://docs.dgl.ai/guide/minibatch-inference.html): layer-wise inference in pieces.
#
# [post]: https://developer.nvidia.com/blog/optimizing-fraud-detection-in-financial-services-with-graph-neural-networks-and-nvidia-gpus/

# %% [markdown] tags=["teaching"]
# ### Plan
# - Two processors, one queue (13 minutes): Python only puts work on a GPU's queue. The GPU idles
#   when the host waits for a result or launches too slowly, and a timing means nothing without
#   synchronising.
# - Profile first (6 minutes): Measure before changing anything. A step is hundreds of small
#   operations, and all its waits are in the sampler.
# - The experiment (3 minutes): A faster step is worthless if it learns less, so every trial reports
#   validation AUC beside its time.
# - Change 1: merge repeated pairs (10 minutes): One edge per pair shrinks the graph and the epoch,
#   though not the step. It helps on any hardware.
# - Change 2: where the graph lives (5 minutes): Put the edges on the GPU if they fit, and in pinned
#   host memory if they do not. Count the bytes first.
# - Change 3: fixed shapes (11 minutes): Keeping duplicate nodes removes every wait and multiplies
#   the rows. That trade is meant for a GPU, and is a bad one on a CPU.
# - Change 4: fewer bits (4 minutes): Mixed precision multiplies in bf16 and keeps the weights in
#   float32. The AUC survives; the speed depends on the chip.
# - Changes 5 and 6: fewer launches (5 minutes): Compiling fuses kernels, and a CUDA graph replays a
#   whole step with one launch. Both cost set-up time and want fixed shapes.
# - Change 7: fewer steps (4 minutes): Training time is the time of a step multiplied by the number
#   of steps. A warm start cuts the number, on any hardware.
# - What did each change buy? (2 minutes): On a CPU, the changes that help are those that do less
#   work.
# - At full size (4 minutes): A speed-up belongs to one program on one machine. Read each recorded
#   or published figure with its hardware and its set-up time.
# - Inference needs no sampling (7 minutes): To embed every node, compute one layer at a time over
#   the whole graph. It is exact, repeatable and less work than sampling.
# - The answer (6 minutes): This model at this size needs no GPU. To keep one busy, put the graph on
#   it, fix the shapes and cut the launches.
# ### Misconceptions
# - *"What speeds up a GPU speeds up a CPU."* Fixed shapes make the CPU's step many times slower, as
#   the chart of trials shows. The count of rows read says why.
# - *"Merging pairs makes each step faster."* The first two trials take about the same time a step,
#   because a batch is the same size. What shrinks is the graph and the epoch.
# - *"This lesson has shown me a GPU's speed-up."* Only if it ran on one, or the recorded results
#   name one. The first figure is a sketch, and NVIDIA's figures are for other code.
# ### Discussion
# - The team asks for a GPU server to retrain this model once a month. What would you measure before
#   agreeing? *Listen for:* the whole job and not one step, the share spent on reading and features,
#   and how often it runs.
# - You want three hops with a fanout of 15. What happens to fixed shapes, and what would you do?
#   *Listen for:* rows multiply at every hop, the memory that `fixed_rows` implies, smaller batches,
#   or de-duplicating after all.
# ### What to cut
# - In a room without GPUs, run changes 2, 4, 5 and 6 without discussing them: 14 minutes.
# - Give the solution to *merge the pairs*, which revisits lesson 03: 6 minutes.
# - Run *Inference needs no sampling* without discussing it, and state its point: 6 minutes.
