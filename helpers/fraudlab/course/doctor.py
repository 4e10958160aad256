"""Trying each part of the installation for real."""

import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from fraudlab.course.lessons import LESSON_DATA, find_lessons
from fraudlab.errors import FraudlabError, first_line
from fraudlab.hardware import (
    describe_hardware,
    pick_device,
    table_backend,
    why_too_old,
    xgboost_device,
)

REINSTALL = "install again, with `make install`, conda or the offline folder's install.py"
LESSON_GB = 4  # the most that a lesson may take


def examine() -> Iterator[tuple[bool, str, str]]:
    """Per part: whether it works, its name, and what was found or what to do."""
    parts = {
        "Memory": (_memory, "use a larger machine, or read the stored notebooks"),
        "Networks": (_networks, REINSTALL),
        "XGBoost": (_trees, REINSTALL),
        "Tables": (_tables, REINSTALL),
        "DGL": (_dgl, "lessons 03, 04 and 08 skip cells until `fraudlab install-dgl` mends it"),
        "Notebooks": (_notebooks, REINSTALL),
        "Data folder": (_data_folder, "set FRAUDLAB_DATA to a folder that you can write to"),
        "Public data": (_public_data, "delete the damaged file, and get it again"),
        "Triton": (_triton, "see docs/serving.md"),
        "GPU": (_gpu, "see docs/installing.md"),
    }
    for name, (attempt, remedy) in parts.items():
        try:
            yield True, name, attempt()
        except Exception as error:  # a broken installation can raise anything
            yield False, name, f"{first_line(error)}: {remedy}."


def describe_installation() -> str:
    system = f"{platform.system()} ({platform.machine()})"
    return f"fraudlab {version('fraudlab')}, Python {platform.python_version()}, {system}."


def _memory() -> str:
    import psutil

    memory = psutil.virtual_memory()
    if memory.total < LESSON_GB * 1e9:
        raise FraudlabError(f"A lesson may need {LESSON_GB} GB, and this machine has less")
    advice = "" if memory.available > LESSON_GB * 1e9 else " Close other programs for a lesson."
    return f"{memory.available / 1e9:.0f} of {memory.total / 1e9:.0f} GB is free.{advice}"


def _networks() -> str:
    from fraudlab.datasets import simulate_bank
    from fraudlab.graphs import build_graph
    from fraudlab.models.links import start_training

    if not start_training(build_graph(simulate_bank(2_000).table)).step().isfinite():
        raise FraudlabError("A training step gave no finite loss")
    return f"An R-GCN took a training step. {describe_hardware()}"


def _trees() -> str:
    import numpy as np
    import polars as pl

    from fraudlab.models.xgboost import fit_xgboost, predict

    features = pl.DataFrame({"x": np.arange(100.0)})
    scores = predict(fit_xgboost((features, np.arange(100) >= 50, None), rounds=5), features)
    if scores[0] >= scores[-1]:
        raise FraudlabError("XGBoost did not learn a threshold")
    return f"XGBoost learnt a threshold on {xgboost_device()}."


def _tables() -> str:
    backend = table_backend()
    backend.pandas.DataFrame({"key": [1, 1]}).groupby("key").size()
    return f"{backend.description}."


def _dgl() -> str:
    from fraudlab.datasets import simulate_bank
    from fraudlab.graphs import build_graph
    from fraudlab.graphs.export import import_dgl, to_dgl

    graph = to_dgl(build_graph(simulate_bank(2_000).table))
    graph.sample_neighbors({"card": [0]}, 2)
    return f"DGL {import_dgl().__version__} sampled a neighbourhood."


def _notebooks() -> str:
    from fraudlab.course.running import run_lesson

    lab = [sys.executable, "-m", "jupyterlab", "--version"]
    release = subprocess.run(lab, capture_output=True, text=True, check=True).stdout.strip()
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch) / "trial.py"
        source.write_text("# %%\nimport fraudlab.plots\n", encoding="utf-8")
        run_lesson(source, Path(scratch))
    return f"A kernel ran a notebook. JupyterLab {release}, {len(find_lessons())} lessons."


def _data_folder() -> str:
    from fraudlab.datasets.public import data_folder

    folder = data_folder()
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return f"{folder} is writable, with {shutil.disk_usage(folder).free / 1e9:.0f} GB free."


def _public_data() -> str:
    from fraudlab.datasets import public

    if missing := [name for name in LESSON_DATA if not public.find(name)]:
        return f"Optional sections need `fraudlab data get NAME` for {', '.join(missing)}."
    return f"All {len(LESSON_DATA)} sets that the lessons use are here."


def _triton() -> str:
    from fraudlab.serving.triton.environment import why_unavailable

    if reason := why_unavailable():
        return f"{reason} Lesson 13 runs without it."
    from fraudlab import pipeline
    from fraudlab.datasets import simulate_bank
    from fraudlab.graphs import plan_schedule
    from fraudlab.models.links import LinkSettings
    from fraudlab.serving.triton.server import Server
    from fraudlab.serving.triton.service import build_service

    table = simulate_bank(2_000).table
    schedule = replace(plan_schedule(table), snapshot_every=table.clock[-1] - table.clock[0])
    settings = pipeline.Settings(
        model="embeddings", schedule=schedule, links=LinkSettings(steps=1), device="cpu"
    )
    with Server(build_service(pipeline.train(table, settings)), timeout=120):
        return "A server gave a small model's scores over HTTP and gRPC."


def _gpu() -> str:
    import torch

    if pick_device() == "cpu":
        if torch.cuda.is_available():
            return f"Not used, as {why_too_old('cuda')}. Every lesson runs without one."
        if shutil.which("nvidia-smi"):
            return (
                "An NVIDIA driver is installed, but PyTorch cannot use it: see docs/installing.md."
            )
        return "None found. Every lesson runs without one."
    if xgboost_device() == "cpu":
        return "In use, except by XGBoost, which is a CPU build: see docs/installing.md."
    return "In use."
