"""The GPU's ways of training give the CPU's results. What a CPU can check of them, it does.

`python -m benchmarks gpu` runs this file on hosts that have only torch, PyG, NumPy and pytest.
"""

import copy
import gc
import json
import os
import subprocess
import sys
from dataclasses import asdict, replace
from itertools import combinations

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks import training_variants
from benchmarks.drawn_graphs import draw_graph
from benchmarks.training_variants import CPU_DEFAULT, Variant, measure, record_entry, variants
from fraudlab import hardware
from fraudlab.errors import FraudlabError
from fraudlab.graphs import Block, Edges, Graph, Neighbours, Sampler
from fraudlab.graphs.adjacency import place, read
from fraudlab.hardware import half_type, pick_device
from fraudlab.models import links
from fraudlab.models.links import Batch, LinkSettings, start_training, train_rgcn
from fraudlab.models.replay import replayed
from fraudlab_support.fused import can_fuse, start_fused

PAIR, STEPS = ("card", "merchant"), 60
HAS_CUDA = torch.cuda.is_available()
needs_cuda = pytest.mark.skipif(not HAS_CUDA, reason="needs an NVIDIA GPU that PyTorch can use")
GPU_VARIANTS = [n for n in variants("cuda") if n.startswith("GPU")] if HAS_CUDA else ["GPU"]
WAITS = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
FUSES = HAS_CUDA and can_fuse("cuda", LinkSettings())
needs_fusing = pytest.mark.skipif(not FUSES, reason="needs a GPU that Triton can use")
needs_kernels = pytest.mark.skipif(
    not (FUSES or os.environ.get("TRITON_INTERPRET")), reason="needs a GPU that Triton can use"
)


@pytest.fixture(scope="module", autouse=True)
def compute_as_a_gpu_does():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hardware, "suits_numba", lambda _: False)
        yield


@pytest.fixture(scope="module")
def task():
    return draw_graph(cards=400, merchants=400, pairs=6_000, districts=8)


@pytest.fixture(scope="module")
def graph(task):
    return task[0]


@pytest.fixture(scope="module")
def keeps_the_auc(task):
    expected = measure(Variant("cpu"), *task, STEPS)
    assert expected["auc_new"] > 0.75

    def compare(variant):
        torch.compiler.reset()  # past a few compilations of one function, torch stops compiling it
        found = measure(variant, *task, STEPS)
        for name in ("auc_new", "auc_repeated"):
            assert found[name] == pytest.approx(expected[name], abs=0.015)

    return compare


class Trace(TorchDispatchMode):
    """Each operation, with the shapes of its results and the numbers that the host gave it."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        shapes = [leaf.shape for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        numbers = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, int | float)]
        self.calls.append((operation, shapes, numbers))
        return result


@pytest.fixture
def trace_steps(graph):
    """Three steps after the first."""

    def traces(deduplicate, half_precision=False):
        settings = LinkSettings(half_precision=half_precision)
        trainer, found = start_training(graph, settings, 0, "cpu", deduplicate), []
        trainer.step()
        for _ in range(3):
            with Trace() as trace:
                trainer.step()
            found.append(trace.calls)
        return found

    return traces


def waiting(calls):
    return {str(operation) for operation, *_ in calls if WAITS & set(operation.tags)}


@pytest.mark.parametrize("half_precision", [False, True])
def test_a_fixed_shape_step_repeats_exactly_and_never_waits(trace_steps, half_precision):
    first, second, third = trace_steps(False, half_precision)
    assert len(first) > 100
    assert first == second == third
    assert not waiting(first)


def test_the_trace_catches_a_step_that_deduplicates(trace_steps):
    first, second, _ = trace_steps(True)
    assert first != second
    assert "aten.nonzero.default" in waiting(first)


@pytest.mark.parametrize("name", ["CPU, fixed shapes", "CPU, bf16"])
def test_the_gpus_arithmetic_keeps_the_auc_on_a_cpu(keeps_the_auc, name):
    keeps_the_auc(variants("cpu")[name])


@pytest.mark.parametrize(
    ("capability", "expected"), [((7, 5), torch.float16), ((8, 0), torch.bfloat16)]
)
def test_half_precision_is_the_type_that_the_card_has(monkeypatch, capability, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert (half_type("cuda"), half_type("cpu")) == (expected, torch.bfloat16)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_float16_keeps_the_auc(keeps_the_auc, monkeypatch, device):
    monkeypatch.setattr(links, "half_type", lambda device: torch.float16)
    keeps_the_auc(Variant(device, deduplicate=False, half_precision=True))


def test_float16_keeps_the_small_gradients_of_a_full_batch(monkeypatch):
    monkeypatch.setattr(links, "half_type", lambda device: torch.float16)
    graph, _ = draw_graph(cards=2_000, merchants=20_000, pairs=70_000, districts=8)
    found = []
    for half_precision in (False, True):
        settings = LinkSettings(width=16, half_precision=half_precision)
        trainer = start_training(graph, settings, 0, "cpu", deduplicate=False)
        found.append(trainer.gradients(trainer.sample())[1]["merchant"])
    exact, rounded = found[0], found[1] / links.FLOAT16_LOSS_SCALE
    assert ((rounded - exact).norm(dim=1) / exact.norm(dim=1)).nanmedian() < 0.005


def test_the_gpu_benchmark_imports_no_table_library():
    """An entry of None makes an import fail."""
    absent = ["polars", "pandas", "pyarrow", "scipy", "sklearn", "xgboost", "matplotlib", "duckdb"]
    code = (
        f"import sys; sys.modules |= dict.fromkeys({[*absent, 'numba']}); import benchmarks.gpu; "
        "assert benchmarks.gpu.temporal_step_ms('cpu', rows=2_000, steps=2) > 0"
    )
    path = {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", code], env=os.environ | path, check=True)


def test_a_fixed_shape_step_compiles_as_one_graph(graph):
    torch.compiler.reset()
    trainer = start_training(graph, LinkSettings(width=8), 0, "cpu", deduplicate=False)
    # This backend traces forwards and backwards but generates no code, so it needs no compiler.
    trainer.loss = torch.compile(trainer.loss, backend="aot_eager", fullgraph=True)
    trainer.step()
    with torch.compiler.set_stance("fail_on_recompile"):
        assert trainer.step().isfinite()


def test_a_cuda_graph_is_refused_on_a_cpu(graph):
    with pytest.raises(FraudlabError, match="needs a GPU"):
        start_training(graph, LinkSettings(cuda_graph=True), device="cpu")


def test_each_variant_makes_one_change(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    every = variants("cuda")
    for name in every.keys() - {CPU_DEFAULT}:
        own, parent = asdict(every[name]), asdict(every[every[name].parent])
        assert sum(own[key] != parent[key] for key in own.keys() - {"parent"}) == 1


def test_recording_replaces_only_the_same_hardware_and_graph(tmp_path):
    path, first = tmp_path / "recorded.json", {"hardware": "a", "shape": "wide", "rows": 0}
    entries = [first, first | {"hardware": "b"}, first | {"rows": 9}, first | {"value": 2}]
    for entry in entries:
        record_entry(entry, path)
    assert json.loads(path.read_text()) == [entries[3], entries[1], entries[2]]


def test_recorded_entries_say_where_they_come_from():
    entries = json.loads(training_variants.RECORDED.read_text())
    assert entries
    for entry in entries:
        assert all(entry[label] for label in ("hardware", "command", "torch"))
        assert entry["gpu"] == any(own["name"].startswith("GPU") for own in entry["variants"])


@needs_cuda
@pytest.mark.parametrize("name", GPU_VARIANTS)
def test_each_gpu_variant_trains_to_the_cpus_auc(keeps_the_auc, name):
    keeps_the_auc(variants("cuda")[name])


@needs_cuda
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.float32])
def test_pinned_reads_equal_device_reads_and_take_no_gpu_memory(dtype):
    values, at = torch.randperm(100_000).to(dtype), torch.randint(100_000, (5_000,), device="cuda")
    gc.collect()
    before = torch.cuda.memory_allocated()
    pinned = place(values, "cuda", "pinned")
    assert pinned.is_cuda
    assert torch.cuda.memory_allocated() <= before
    place(torch.zeros_like(values), "cuda", "pinned")  # would reuse the memory, had it been freed
    expected = read(place(values, "cuda", "device"), at)
    assert torch.equal(read(pinned, at), expected)
    assert torch.equal(read(place(values, "cuda", "host"), at), expected)


@needs_cuda
@pytest.mark.parametrize("graph_memory", ["device", "pinned", "host"])
def test_hiding_works_and_is_undone_wherever_the_graph_is(graph, graph_memory):
    edges, sampler = graph.edges[PAIR], Sampler(graph, [60], "cuda", graph_memory=graph_memory)
    own = (edges.source == 0).nonzero().squeeze(1)
    hidden, seeds = own[[0, 1, 1]], {"card": torch.tensor([0], device="cuda")}

    def heard(hide):
        inputs, (block,) = sampler.sample(seeds, hide)
        neighbours = block.neighbours[PAIR[::-1]]
        return set(inputs["merchant"][neighbours.index[neighbours.weight > 0]].tolist())

    assert heard({PAIR: hidden.cuda()}) == set(edges.target[own[2:]].tolist())
    assert heard(None) == set(edges.target[own].tolist())


@needs_cuda
@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("graph_memory", ["device", "pinned"])
def test_a_gpu_step_never_synchronises(graph, graph_memory, fused):
    start = start_fused if fused else start_training
    trainer = start(graph, LinkSettings(graph_memory=graph_memory), device="cuda")
    for _ in range(3):
        trainer.step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")


@needs_cuda
@pytest.mark.parametrize("index", range(max(1, min(2, torch.cuda.device_count()))))
@pytest.mark.parametrize("fused", [False, True])
def test_each_call_is_one_step_on_a_new_batch(graph, index, fused):
    frozen = LinkSettings(layer_rate=0.0, table_rate=0.0, cuda_graph=True)
    trainer = (start_fused if fused else start_training)(graph, frozen, device=f"cuda:{index}")
    losses = [trainer.step() for _ in range(8)]
    assert len({round(loss.item(), 4) for loss in losses[3:]}) > 2
    assert {int(state["step"]) for state in trainer.optimizer.state.values()} == {8}


@needs_cuda
def test_embeddings_on_cuda_equal_the_cpus(graph):
    model = train_rgcn(graph, LinkSettings(steps=20), device="cpu")
    expected = model.embed(graph)
    found = model.to("cuda").embed(graph)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0, check_device=False)


@needs_fusing
def test_a_gpu_fuses_unless_a_setting_rules_it_out(graph):
    assert start_fused(graph, LinkSettings()).step().isfinite()
    for name, value in {"width": 24, "half_precision": True, "graph_memory": "host"}.items():
        with pytest.raises(FraudlabError, match="cannot run"):
            start_fused(graph, LinkSettings(**{name: value}))


def fused_trainer(graph, settings):
    """A trainer, and its `FusedStep`: recorded on a GPU, and interpreted on a CPU."""
    from fraudlab_support.fused.step import FusedStep

    on_gpu = can_fuse(pick_device(), settings)
    trainer = start_training(graph, replace(settings, cuda_graph=on_gpu))
    step = FusedStep(trainer)
    trainer.step = replayed(step, trainer.sampler.generator) if on_gpu else step
    return trainer, step


def drawn_batch(step):
    """What the kernels drew in their last step, as a plain `Batch` on the CPU."""
    nodes = {kind: type(own)(*(part.cpu() for part in own)) for kind, own in step.nodes.items()}
    reached = {kind: own.counts.cumsum(0).tolist() for kind, own in nodes.items()}
    blocks = []
    for hop in reversed(range(step.depth)):
        neighbours = {}
        for (a, b), draws in step.draws.items():
            drawn, share = (part[: reached[b][hop]].cpu() for part in (draws.drawn, draws.share))
            index = nodes[a].position[drawn].where(share > 0, 0).flatten().long()
            offsets = torch.arange(len(drawn) + 1) * step.places
            neighbours[a, b] = Neighbours(index, offsets, share.flatten())
        blocks.append(Block({kind: own[hop] for kind, own in reached.items()}, neighbours))
    ends = {}
    for (a, b), runs in step.triples.items():
        each = zip((a, b, b), runs.cpu(), strict=True)
        ends[a, b] = torch.stack([nodes[kind].position[run].long() for kind, run in each])
    inputs = {kind: own.listed[: reached[kind][-1]].long() for kind, own in nodes.items()}
    return Batch(inputs, blocks, ends)


def random_graph(sizes, pairs):
    """The last node of each type has no edges."""
    generator, edges = torch.Generator().manual_seed(0), {}
    for a, b in combinations(sizes, 2):
        ends = [torch.randint(sizes[kind] - 1, (pairs,), generator=generator) for kind in (a, b)]
        source, target = torch.stack(ends).unique(dim=1)
        edges[a, b] = Edges(source, target, torch.randint(1, 9, source.shape, generator=generator))
    return Graph(sizes, edges)


KERNEL_CASES = [
    ({"card": 60, "merchant": 300}, 700, LinkSettings(batch_size=70)),
    ({"card": 90, "merchant": 200, "ip": 7}, 300, LinkSettings(16, (2, 1, 3), batch_size=20)),
]
if FUSES:  # a full batch, on which programs race each other
    KERNEL_CASES.append(({"card": 5_000, "merchant": 300_000}, 600_000, LinkSettings()))
each_kernel_case = pytest.mark.parametrize(("sizes", "pairs", "settings"), KERNEL_CASES)


@needs_kernels
@each_kernel_case
def test_the_kernels_draw_real_visible_edges_and_list_each_node_once(sizes, pairs, settings):
    graph = random_graph(sizes, pairs)
    trainer, step = fused_trainer(graph, replace(settings, warm_start=False))
    for _ in range(4):
        trainer.step()
    batch, hidden = drawn_batch(step), {}
    assert all(len(own.unique()) == len(own) for own in batch.inputs.values())
    for a, b in graph.edges:
        each = zip((a, b, b), batch.ends[a, b], strict=True)
        anchor, real, random = (batch.inputs[kind][run] for kind, run in each)
        assert torch.equal(torch.stack([anchor, real, random]), step.triples[a, b].cpu().long())
        hidden[a, b], hidden[b, a] = real * sizes[a] + anchor, anchor * sizes[b] + real
    for (a, b), edges in graph.relations.items():
        keys, order = (edges.target * sizes[a] + edges.source).sort()
        assert torch.isin(hidden[a, b], keys).all()
        own = batch.blocks[0].neighbours[a, b]
        targets, share = batch.inputs[b][: own.num_targets], own.weight.view(-1, step.places)
        drawn = targets[:, None] * sizes[a] + batch.inputs[a][own.index].view_as(share)
        shown = drawn[share > 0]
        assert torch.isin(shown, keys).all() and not torch.isin(shown, hidden[a, b]).any()
        assert len(shown.unique()) == len(shown)
        weight = edges.weight[order][torch.searchsorted(keys[:-1], drawn)] * (share > 0)
        torch.testing.assert_close(share, weight / weight.sum(1, keepdim=True).clamp(min=1))
        fanout = torch.empty_like(targets)
        for block, count in zip(batch.blocks, settings.fanouts, strict=True):
            fanout[: block.num_targets[b]] = count
        most = edges.target.bincount(minlength=sizes[b])[targets].minimum(fanout)
        lost = (hidden[a, b].unique() // sizes[a]).bincount(minlength=sizes[b])[targets]
        assert ((most - lost <= (share > 0).sum(1)) & ((share > 0).sum(1) <= most)).all()


@needs_kernels
@each_kernel_case
def test_the_kernels_take_the_plain_step_on_their_batch(sizes, pairs, settings):
    graph, settings = random_graph(sizes, pairs), replace(settings, warm_start=False)
    (trainer, step), plain = (
        fused_trainer(graph, settings),
        start_training(graph, settings, 0, "cpu"),
    )
    for _ in range(3):
        trainer.step()
    before = copy.deepcopy(trainer.model).cpu()
    plain.model.load_state_dict(before.state_dict())
    plain.squares = {kind: own.cpu().clone() for kind, own in trainer.squares.items()}
    loss, batch = trainer.step(), drawn_batch(step)
    expected, gradients = plain.gradients(batch)
    plain.update(batch.inputs, gradients)

    def agree(found, wanted):  # TF32 keeps three digits, and tips a few ReLUs over
        return (found.cpu() - wanted).norm() < (0.05 if FUSES else 1e-4) * wanted.norm()

    assert loss.item() == pytest.approx(expected.item(), rel=2e-3)
    for (name, own), theirs, old in zip(
        trainer.model.named_parameters(), plain.model.parameters(), before.parameters(), strict=True
    ):
        assert not torch.equal(own.cpu(), old), name
        if own.requires_grad:
            assert agree(own.grad, theirs.grad), name
        else:
            assert agree(own.cpu() - old, theirs - old), name


@needs_kernels
def test_the_kernels_draw_every_pair_and_neighbour_equally_often():
    cards, degree = 1_000, 7
    card, merchant = torch.cartesian_prod(torch.arange(cards), torch.arange(degree)).T
    edges = Edges(card, merchant, torch.ones_like(card))
    graph = Graph({"card": cards, "merchant": degree}, {PAIR: edges})
    trainer, step = fused_trainer(graph, LinkSettings(16, (3,), warm_start=False))
    counts = torch.zeros(3, degree)
    for _ in range(4):
        trainer.step()
        batch = drawn_batch(step)
        own = batch.blocks[0].neighbours[PAIR[::-1]]
        drawn = batch.inputs["merchant"][own.index[own.weight > 0]]
        counts += torch.stack([ids.bincount() for ids in (*step.triples[PAIR][1:].cpu(), drawn)])
    assert (counts / counts.mean(1, keepdim=True) - 1).abs().max() < 0.15
