"""The model folder. See docs/your-table.md."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl
import safetensors.numpy
import torch
import xgboost
from filelock import FileLock, Timeout
from safetensors import SafetensorError
from safetensors.torch import load, save

from fraudlab.audit.unreported import Reporting
from fraudlab.datasets import Table
from fraudlab.datasets.mapping import stored_mapping
from fraudlab.errors import FraudlabError, first_line
from fraudlab.evaluation import Estimate
from fraudlab.files import check_writable, write_table, written_whole
from fraudlab.graphs import Schedule
from fraudlab.hardware import pick_device
from fraudlab.models.embeddings import Embedder
from fraudlab.models.network import Network
from fraudlab.models.rgcn import RGCN
from fraudlab.models.temporal.network import TemporalNetwork
from fraudlab.pipeline.featurizer import Featurizer
from fraudlab.pipeline.model import Candidate, Model, Validation
from fraudlab.pipeline.preparation import Repairs
from fraudlab.pipeline.settings import Choice

log = logging.getLogger(__name__)
# Formats 1 and 2 always hold embeddings, and have no repairs, stand-ins or supervised network.
FORMAT_VERSION = 4
MANIFEST, NETWORK, NODES = "manifest.json", "network.safetensors", "nodes.parquet"
TREES, HISTORY, LOCK = "trees.ubj", "history.parquet", ".update.lock"
PREVIOUS, SUPERVISED = "history.previous.parquet", "supervised.safetensors"
DRAFTS = ".history.*parquet.*"  # what an update leaves behind if it is killed


def check_model_path(folder: Path) -> None:
    """Saving replaces the whole folder, so it may hold nothing but an earlier model."""
    check_writable(folder.resolve().parent, "the model")
    if not folder.exists():
        return
    paths = set(folder.iterdir()) - set(folder.glob(DRAFTS)) if folder.is_dir() else {folder}
    inside = {path.name for path in paths} - {LOCK}
    own = (
        {MANIFEST, NETWORK, NODES, SUPERVISED, TREES, HISTORY, PREVIOUS}
        if TREES in inside
        else set()
    )
    if foreign := sorted(inside - own):
        raise FraudlabError(
            f"Saving the model at {folder} would delete '{foreign[0]}': name a new folder."
        )


@contextmanager
def locked(folder: Path) -> Iterator[FileLock]:
    """Held by whatever changes a model, so that no change is made to a model that has gone."""
    lock = FileLock(folder / LOCK)
    if not (folder / MANIFEST).is_file():
        yield lock
        return
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.warning("Waiting for another command to finish changing %s", folder)
        lock.acquire()
    held = folder.stat()
    try:
        yield lock
    finally:
        # Leave no trace. A folder that has replaced this one may have a lock of its own by now.
        if os.name != "nt" and os.path.samestat(held, folder.stat()):
            (folder / LOCK).unlink()
        lock.release()


def save_model(model: Model, folder: Path | str) -> None:
    """Write a model folder, whole or not at all. It may replace only an earlier model."""
    folder = Path(folder).resolve()
    check_model_path(folder)
    featurizer, trees = model.featurizer, model.trees.save_raw("ubj")
    network = featurizer.embedder.network if featurizer.embedder else None
    manifest = {
        "format_version": FORMAT_VERSION,
        "model": featurizer.kind,
        "mapping": asdict(model.history.mapping),
        "repairs": asdict(model.repairs),
        "schedule": asdict(featurizer.schedule),
        "network": {"width": network.width, "layers": len(network.layers)} if network else None,
        "supervised": None,
        "trained_until": model.trained_until,
        "validation": asdict(model.validation) if model.validation else None,
        "features": model.trees.feature_names,
        "stand_ins": featurizer.stand_ins,
        "trees_sha256": hashlib.sha256(trees).hexdigest(),
        "libraries": {
            "fraudlab": version("fraudlab"),
            **{library.__name__: library.__version__ for library in (pl, torch, xgboost)},
        },
    }
    if model.network:
        weights = safetensors.numpy.save(model.network.weights)
        manifest["supervised"] = model.network.settings
        manifest["supervised_sha256"] = hashlib.sha256(weights).hexdigest()
    with locked(folder) as lock, written_whole(folder) as draft:
        draft.mkdir()
        if model.network:
            (draft / SUPERVISED).write_bytes(weights)
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        (draft / TREES).write_bytes(trees)
        write_table(model.history.rows.drop("source_row"), draft / HISTORY)
        if embedder := featurizer.embedder:
            axes = {f"axes.{kind}": value for kind, value in embedder.axes.items()}
            (draft / NETWORK).write_bytes(save(embedder.network.state_dict() | axes))
            nodes = [
                names.to_frame("name").with_columns(kind=pl.lit(kind))
                for kind, names in featurizer.names.items()
            ]
            write_table(pl.concat(nodes), draft / NODES)
        if (folder / HISTORY).is_file():  # a file that is new to the folder is as private as that
            for path in draft.iterdir():
                shutil.copymode(folder / HISTORY, path)
        if os.name == "nt":  # there a folder cannot move while anyone has a file in it open
            lock.release()


def save_history(history: Table, folder: Path) -> None:
    """Replace the history in one step, and keep the old one for `undo_update`. Hold the lock."""
    for abandoned in folder.glob(DRAFTS):
        shutil.rmtree(abandoned)
    with written_whole(folder / HISTORY) as draft, written_whole(folder / PREVIOUS) as copy:
        write_table(history.rows.drop("source_row"), draft)
        shutil.copy(folder / HISTORY, copy)
    shutil.copymode(folder / HISTORY, folder / PREVIOUS)


def undo_update(folder: Path | str) -> None:
    """Put the history back as it was before the last update that changed it."""
    folder = Path(folder)
    with locked(folder):
        _read_manifest(folder)
        if not (folder / PREVIOUS).is_file():
            raise FraudlabError(f"{folder} has no update to undo: only the last one can be undone.")
        shutil.copymode(folder / HISTORY, folder / PREVIOUS)
        (folder / PREVIOUS).replace(folder / HISTORY)


def _read_manifest(folder: Path) -> bytes:
    if not (folder / MANIFEST).is_file():
        raise FraudlabError(f"{folder} is not a model folder: it has no {MANIFEST}.")
    return (folder / MANIFEST).read_bytes()


def load_model(folder: Path | str, device: str = "auto", network: Choice | None = None) -> Model:
    """A folder holds no code, so a model with your own PyG module needs that `network` again."""
    folder, device = Path(folder), pick_device(device)
    saved = _read_manifest(folder)
    try:
        manifest = json.loads(saved)
        if manifest["format_version"] > FORMAT_VERSION:
            raise FraudlabError(
                f"{folder} is in model format {manifest['format_version']}, and this fraudlab "
                f"reads up to {FORMAT_VERSION}: update fraudlab."
            )
        model = _assemble(folder, manifest, device, network)
    except (
        FileNotFoundError,
        KeyError,
        RuntimeError,
        SafetensorError,
        TypeError,
        ValueError,
        pl.exceptions.PolarsError,
    ) as error:
        if _read_manifest(folder) == saved:
            raise FraudlabError(
                f"The model in {folder} is damaged ({first_line(error)}): restore it or train "
                "again."
            ) from None
    # Reading takes no lock, so a retraining may have swapped the folder between two files.
    return model if _read_manifest(folder) == saved else load_model(folder, device, network)


def _assemble(folder: Path, manifest: dict[str, Any], device: str, design: Choice | None) -> Model:
    if manifest["format_version"] < 3:
        manifest = _from_format_2(manifest)
    mapping = stored_mapping(manifest["mapping"])
    embedder, names = None, {}
    if manifest["network"]:
        nodes = pl.read_parquet(folder / NODES, glob=False)
        names = {kind: nodes.filter(kind=kind)["name"].alias(kind) for kind in mapping.entities}
        tensors = load((folder / NETWORK).read_bytes())
        axes = {kind: tensors.pop(f"axes.{kind}") for kind in names}
        network = RGCN({kind: len(ids) for kind, ids in names.items()}, **manifest["network"])
        network.load_state_dict(tensors)
        embedder = Embedder(network.to(device), axes)
    schedule = Schedule(*manifest["schedule"].values())  # formats 1 and 2 name them otherwise
    featurizer = Featurizer(schedule, manifest["model"], embedder, names, manifest["stand_ins"])
    # Given a damaged file, XGBoost can crash the process. Format 1 has no checksum, but a whole
    # file ends with XGBoost's version.
    raw_trees = bytearray((folder / TREES).read_bytes())
    checksum = hashlib.sha256(raw_trees).hexdigest()
    if manifest.get("trees_sha256", checksum) != checksum or b"version" not in raw_trees[-64:]:
        raise ValueError(f"{TREES} is not as it was saved")
    rows = pl.read_parquet(folder / HISTORY, glob=False)
    history = Table(rows.with_columns(source_row=pl.lit(None, pl.UInt32)), mapping)
    validation, reporting = manifest["validation"], manifest["repairs"]["reporting"]
    if validation:
        candidates = {
            kind: Candidate(
                Estimate(**each["average_precision"]),
                each["against"],
                each["gain"] and Estimate(**each["gain"]),
            )
            for kind, each in validation["candidates"].items()
        }
        validation = Validation(**validation | {"candidates": candidates})
    repairs = Repairs(manifest["repairs"]["placeholders"], reporting and Reporting(**reporting))
    supervised = _supervised(folder, manifest, design) if manifest["supervised"] else None
    trees, until = xgboost.Booster(model_file=raw_trees), manifest["trained_until"]
    return Model(featurizer, trees, history, until, validation, repairs, supervised)


def _supervised(folder: Path, manifest: dict[str, Any], design: Choice | None) -> Network:
    saved, kind = (folder / SUPERVISED).read_bytes(), manifest["model"]
    if hashlib.sha256(saved).hexdigest() != manifest["supervised_sha256"]:
        raise ValueError(f"{SUPERVISED} is not as it was saved")
    settings = manifest["supervised"] | {"weights": safetensors.numpy.load(saved)}
    if kind == "temporal":
        return TemporalNetwork(**settings)
    from fraudlab.models.pyg.storage import restored  # PyG takes seconds to import

    return restored(settings, kind, design)


def _from_format_2(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 only has fewer mapping keys and features, so this serves for it too."""
    if old := manifest["validation"]:
        history = {"average_precision": old["without_graph"], "against": None, "gain": None}
        graph = {"average_precision": old["with_graph"], "against": "history", "gain": old["gain"]}
        candidates = {"history": history, "embeddings": graph}
        manifest["validation"] = {"frauds": old["frauds"], "candidates": candidates}
    added = {"repairs": asdict(Repairs()), "stand_ins": {}, "supervised": None}
    return manifest | added | {"model": "embeddings"}
