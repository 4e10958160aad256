"""From a CSV file to scores for 2019, stage by stage.

The classic workflow (lesson 01's recipe, link prediction on the years before 2018, embeddings
into XGBoost) runs once on pandas and DGL and once on this package, with the same trees and the
same sample of rows. DGL trains for one epoch, and the package until it has that validation AUC
on new pairs. `fraudlab train` and `score` run beside them: they do more, with history features,
cuts and validation.

The two sides do unequal work, so their times give no speed-up: only ours has merged pairs and a
warm start, and it fits 17 embedding columns against 128. The value is our own time.
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from benchmarks.dgl_process import DglProcess
from benchmarks.link_graphs import RELATION
from benchmarks.measure import hardware, isolated, peak_gb
from benchmarks.preprocess import RECIPES, write_export
from fraudlab import pipeline
from fraudlab.datasets import read_table
from fraudlab.evaluation import average_precision
from fraudlab.evaluation.sampling import sample_legitimate
from fraudlab.graphs import Edges, Graph
from fraudlab.models.embeddings import Embedder
from fraudlab.models.links import start_training
from fraudlab.models.xgboost import fit_xgboost, predict
from fraudlab_support.link_evaluation import HeldOutPairs
from fraudlab_support.recipe_pandas import FEATURES

LEGITIMATE_ROWS, MOST_STEPS = 200_000, 200


class Stopwatch(dict[str, float]):
    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self[name] = self.get(name, 0) + time.perf_counter() - started

    def report(self, **results: float) -> dict[str, Any]:
        stages = {name: round(seconds, 2) for name, seconds in self.items()}
        return {"seconds": round(sum(self.values()), 2), "stages": stages, **results}


def numbered(ids: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Node numbers for the ids of the training rows. All later ids share the next number."""
    known = np.bincount(ids[training], minlength=ids.max() + 1) > 0
    return np.where(known, known.cumsum() - 1, known.sum())[ids]


def graph_of(nodes: dict[str, np.ndarray], rows: np.ndarray, merged: bool) -> Graph:
    sizes = {kind: int(column[rows].max()) + 1 for kind, column in nodes.items()}
    ends = pl.DataFrame({kind: column[rows] for kind, column in nodes.items()}).with_columns(len=1)
    ends = ends.group_by(RELATION).len().sort(RELATION) if merged else ends
    return Graph(sizes, {RELATION: Edges(*(column.cast(pl.Int64).to_torch() for column in ends))})


def on_pandas_and_dgl(path: Path) -> dict[str, Any]:
    with DglProcess() as rival:
        return classic(path, 1.0, rival) | {"dgl_peak_gb": peak_gb(rival.process.pid)}


def classic(path: Path, auc_to_reach: float, rival: DglProcess | None = None) -> dict[str, Any]:
    torch.manual_seed(0)
    torch.optim.Adam([torch.zeros(1)])  # the first optimizer imports a second's worth of modules
    watch, ours = Stopwatch(), rival is None
    with watch.stage("preprocess"):
        table = RECIPES["polars" if ours else "pandas"](path, "cpu")
    with watch.stage("graph"):
        year, labels = table["year"].to_numpy(), table["label"].to_numpy()
        nodes = {kind: numbered(table[kind].to_numpy(), year < 2018) for kind in RELATION}
        graph = graph_of(nodes, year < 2018, merged=ours)
    if rival:
        rival.load(graph)
    with watch.stage("graph"):
        trainer: Any = rival.start() if rival else start_training(graph, device="cpu")
    later = graph_of(nodes, year == 2018, merged=True)
    held_out = HeldOutPairs.of(graph_of(nodes, year < 2018, merged=True), later)
    for _ in range(MOST_STEPS if ours else 1):
        with watch.stage("R-GCN"):
            for _ in range(1 if ours else trainer.steps_per_epoch):
                trainer.step()
        auc = held_out.embedding_auc(trainer.model.embed(graph) if ours else trainer.embed())["new"]
        if auc >= auc_to_reach:
            break
    with watch.stage("embed and join"):
        past = np.where(year < 2018, labels, np.nan)
        fitting, weights = sample_legitimate(past, min(1, LEGITIMATE_ROWS / (past == 0).sum()))
        at = np.append(fitting, np.flatnonzero(year == 2019))
        wanted = {kind: column[at] for kind, column in nodes.items()}
        if ours:
            embedder = Embedder.freeze(trainer.model, graph)
            joined = pl.concat(embedder.look_up(trainer.model.embed(graph), wanted))
        else:  # as published: all 64 columns of each end, and zeros for a later node
            vectors = {k: np.pad(v.numpy(), ((0, 1), (0, 0))) for k, v in trainer.embed().items()}
            joined = pl.DataFrame(np.hstack([vectors[k][n] for k, n in wanted.items()]))
        own = {name: table[name].to_numpy()[at].astype(np.float32) for name in FEATURES}
        features = joined.with_columns(**own)
    with watch.stage("trees"):
        trees = fit_xgboost((features[: len(fitting)], labels[fitting], weights), device="cpu")
        scores = predict(trees, features[len(fitting) :])
    precision = average_precision(labels[at[len(fitting) :]], scores)
    return watch.report(link_auc=auc, average_precision=precision)


def packaged(path: Path) -> dict[str, Any]:
    watch = Stopwatch()
    with watch.stage("read"):
        table = read_table(path)
    with watch.stage("train"):
        model = pipeline.train(
            table.before("2018-01-01"), pipeline.Settings(model="embeddings", device="cpu")
        )
    with watch.stage("score"):
        test = table.since("2019-01-01")
        scores = pipeline.score(replace(model, history=table), test)["score"]
    labels = test.rows.sort("source_row")["label"]
    return watch.report(average_precision=average_precision(labels, scores))


def run(rows: int = 2_000_000, seed: int = 0) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "payments.csv"
        isolated(write_export, path, rows, seed)
        theirs, their_peak = isolated(on_pandas_and_dgl, path)
        ours, our_peak = isolated(classic, path, theirs["link_auc"])
        whole, whole_peak = isolated(packaged, path)
    return {
        "value": ours["seconds"],
        "unit": "seconds for the classic workflow on fraudlab",
        "unequal_work": (
            "Only fraudlab has merged pairs and a warm start, and it fits 17 embedding columns "
            "against 128: do not divide the times."
        ),
        "pandas and DGL": theirs | {"peak_gb": their_peak},
        "fraudlab, classic workflow": ours | {"peak_gb": our_peak},
        "fraudlab train and score": whole | {"peak_gb": whole_peak},
        "hardware": hardware(),
    }
