"""Every network, and every lesson, on a played GPU. Planted faults show that it can refuse."""

import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks.drawn_graphs import draw_graph
from benchmarks.drawn_payments import temporal_step_ms
from benchmarks.pyg_rival import PygBipartiteRival, PygRival
from fraudlab import pipeline
from fraudlab.course.lessons import find_lessons
from fraudlab.datasets import from_frame
from fraudlab.models import links, training
from fraudlab.models.gat import GAT
from fraudlab.models.links import LinkSettings, start_training
from fraudlab.models.training import TrainingSettings
from tests.conftest import QUICK
from tests.played_gpu import Refused, played_gpu
from tests.temporal_worlds import MAPPINGS, frame_of

# These have no network, or keep a small one on the CPU. Lesson 15 needs two GPUs to use any.
ON_THE_CPU = {"00", "01", "02", "03", "03b", "07", "08", "09c", "11", "15"}


def gpu(*size):
    return torch.ones(size or 3, device="cuda")


def gradient():
    layer = torch.nn.Linear(3, 1).to("cuda")
    layer(gpu()).sum().backward()
    return layer.weight.grad


def captured(step):
    values = gpu()
    with torch.cuda.graph(None):
        step(values)


@pytest.fixture(scope="module")
def graph():
    return draw_graph(cards=60, merchants=60, pairs=400, districts=4)[0]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (lambda: gpu() * torch.ones(3), "both the host and the GPU"),
        (lambda: torch.nn.Linear(3, 1)(gpu()), "both the host and the GPU"),
        (lambda: gpu().index_select(0, torch.arange(2)), "both the host and the GPU"),
        (lambda: torch.ones(3)[gpu().long()], "is indexed by"),
        (lambda: gpu().index_put_([torch.arange(2)], torch.ones(2)), "are put into"),
        (lambda: (gpu() + 1)[1:].numpy(), "NumPy"),
        (lambda: np.sum(np.asarray(gpu().detach())), "NumPy"),
        (lambda: gradient().numpy(), "NumPy"),
        (lambda: torch.rand(1, device="cuda", generator=torch.Generator()), "generator"),
        (lambda: torch.randperm(2, generator=torch.Generator("cuda")), "generator"),
        (lambda: gpu(2, 2).long() @ gpu(2, 2).long(), "integer"),
        (lambda: captured(lambda values: values.sum().item()), "waits"),
        (lambda: captured(lambda values: bool(values[0])), "waits"),
        (lambda: captured(lambda values: values[values > 0]), "waits"),
        (lambda: captured(torch.unique), "waits"),
        (lambda: captured(lambda values: values.cpu()), "moves between"),
        (lambda: captured(lambda _: torch.tensor([1], device="cuda")), "copies between"),
    ],
)
def test_a_planted_fault_is_refused(fault, said):
    with played_gpu(), pytest.raises(Refused, match=said):
        fault()


def test_what_a_real_gpu_allows_is_allowed():
    with played_gpu():
        values = gpu()[torch.arange(2)] * torch.tensor(2.0)
        assert values.is_cuda and values.cpu().numpy().tolist() == [2, 2]
        assert torch.zeros(2).copy_(values).numpy().sum() == values.numpy(force=True).sum() == 4
        captured(lambda values: values[values.long()].sum())
    assert not torch.cuda.is_available() or torch.cuda.get_device_name() != "a played GPU"


def test_faults_planted_in_the_package_are_refused(graph, monkeypatch):
    with played_gpu():
        trainer = start_training(graph, LinkSettings(8, cuda_graph=True))
        trainer.sampler.deduplicate = True
        with pytest.raises(Refused, match="nonzero"):
            [trainer.step() for _ in range(3)]
        monkeypatch.setattr(links, "place", lambda values, *_: values)
        monkeypatch.setattr(links, "read", lambda values, at: values[at])
        with pytest.raises(Refused, match="is indexed by"):
            start_training(graph, LinkSettings(8)).step()
        with pytest.raises(Refused, match="NumPy"):
            monkeypatch.setattr(training, "as_arrays", lambda w: [e.numpy() for e in w.values()])
            trained("temporal")


@pytest.mark.parametrize("capability", [(7, 5), (9, 0)])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"graph_memory": "pinned", "cuda_graph": True},
        {"graph_memory": "host"},
        {"half_precision": True, "compiled": True, "cuda_graph": True},
    ],
)
def test_the_rgcn(graph, capability, changes):
    with played_gpu(capability):
        model = links.train_rgcn(graph, LinkSettings(8, steps=4, **changes))
        assert all(each.is_cuda and each.isfinite().all() for each in model.embed(graph).values())


def test_the_gpu_benchmarks_other_sides(graph):
    with played_gpu() as device:
        for rival in (PygRival(graph, "cuda"), PygBipartiteRival(graph, "cuda", False)):
            assert rival.step().is_cuda and rival.embed(graph)["card"].is_cuda
        before = device.operations
        temporal_step_ms("cuda", rows=2_000, steps=2)
        assert device.operations > before


def trained(model):
    table = from_frame(frame_of("cards", rows=2_000), MAPPINGS["cards"])
    brief = TrainingSettings(most_steps=2, check_every=1)
    return pipeline.train(table, replace(QUICK, model=model, training=brief, device="auto"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["embeddings", "temporal", "gat", partial(GAT, layer="hgt"), "gtan"]
)
def test_a_model_is_trained_saved_and_scored(kind, tmp_path):
    with played_gpu() as device:
        pipeline.save_model(model := trained(kind), tmp_path / "model")
        there = pipeline.score(pipeline.load_model(tmp_path / "model"), model.history)["score"]
    assert device.operations > 100
    here = pipeline.score(pipeline.load_model(tmp_path / "model", "cpu"), model.history)["score"]
    assert here.to_list() == pytest.approx(there.to_list(), abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("number", [source.stem.split("_")[0] for source in find_lessons()])
def test_a_lesson(number, tmp_path):
    root = Path(__file__).parents[1]
    code = f"import sys; sys.path += [{str(root)!r}]; from tests.played_gpu import play_lesson"
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; print(play_lesson({number!r}, rows=60_000))"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3_000:]
    assert (int(done.stdout.split()[-1]) > 0) == (number not in ON_THE_CPU)
