"""The model folder. See docs/your-table.md."""

import hashlib
import json
import shutil
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl
import torch
import xgboost
from safetensors import SafetensorError
from safetensors.torch import load, save

from fraudlab.datasets import Mapping, Table
from fraudlab.errors import FraudlabError, first_line
from fraudlab.evaluation import Estimate
from fraudlab.files import check_writable, write_table, written_whole
from fraudlab.graphs import Schedule
from fraudlab.hardware import pick_device
from fraudlab.models.embeddings import Embedder
from fraudlab.models.rgcn import RGCN
from fraudlab.pipeline.matrix import Featurizer
from fraudlab.pipeline.model import Model, Validation

FORMAT_VERSION = 2  # format 1 has fewer mapping keys and features, so it opens as it is
MANIFEST, NETWORK, NODES = "manifest.json", "network.safetensors", "nodes.parquet"
TREES, HISTORY, LOCK = "trees.ubj", "history.parquet", ".update.lock"
DRAFTS = f".{HISTORY}.*"  # what an update leaves behind if it is killed


def check_model_path(folder: Path) -> None:
    """Saving replaces the whole folder, so it may hold nothing but an earlier model."""
    check_writable(folder.resolve().parent, "the model")
    if not folder.exists():
        return
    paths = set(folder.iterdir()) - set(folder.glob(DRAFTS)) if folder.is_dir() else {folder}
    inside = {path.name for path in paths}
    own = {MANIFEST, NETWORK, NODES, TREES, HISTORY, LOCK} if NETWORK in inside else set()
    if foreign := sorted(inside - own):
        raise FraudlabError(
            f"Saving the model at {folder} would delete '{foreign[0]}': name a new folder."
        )


def save_model(model: Model, folder: Path | str) -> None:
    folder = Path(folder).resolve()
    check_model_path(folder)
    featurizer, network = model.featurizer, model.featurizer.embedder.network
    trees = model.trees.save_raw("ubj")
    manifest = {
        "format_version": FORMAT_VERSION,
        "mapping": asdict(model.history.mapping),
        "schedule": asdict(featurizer.schedule),
        "network": {"width": network.width, "layers": len(network.layers)},
        "trained_until": model.trained_until,
        "validation": asdict(model.validation) if model.validation else None,
        "features": model.trees.feature_names,
        "trees_sha256": hashlib.sha256(trees).hexdigest(),
        "libraries": {
            "fraudlab": version("fraudlab"),
            **{library.__name__: library.__version__ for library in (pl, torch, xgboost)},
        },
    }
    axes = {f"axes.{kind}": value for kind, value in featurizer.embedder.axes.items()}
    nodes = [
        names.to_frame("name").with_columns(kind=pl.lit(kind))
        for kind, names in featurizer.names.items()
    ]
    with written_whole(folder) as draft:
        draft.mkdir()
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        (draft / NETWORK).write_bytes(save(network.state_dict() | axes))
        (draft / TREES).write_bytes(trees)
        pl.concat(nodes).write_parquet(draft / NODES)
        save_history(model, draft)


def save_history(model: Model, folder: Path | str) -> None:
    """The one file that an update changes, so replacing it is atomic."""
    for abandoned in Path(folder).glob(DRAFTS):
        shutil.rmtree(abandoned)
    write_table(model.history.rows.drop("source_row"), Path(folder) / HISTORY)


def load_model(folder: Path | str, device: str = "auto") -> Model:
    folder, device = Path(folder), pick_device(device)
    if not (folder / MANIFEST).is_file():
        raise FraudlabError(f"{folder} is not a model folder: it has no {MANIFEST}.")
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        if manifest["format_version"] > FORMAT_VERSION:
            raise FraudlabError(
                f"{folder} is in model format {manifest['format_version']}, and this fraudlab "
                f"reads up to {FORMAT_VERSION}: update fraudlab."
            )
        return _assemble(folder, manifest, device)
    except (
        FileNotFoundError,
        KeyError,
        RuntimeError,
        SafetensorError,
        TypeError,
        ValueError,
        pl.exceptions.PolarsError,
    ) as error:
        raise FraudlabError(
            f"The model in {folder} is damaged ({first_line(error)}): restore it or train again."
        ) from None


def _assemble(folder: Path, manifest: dict[str, Any], device: str) -> Model:
    mapping = Mapping(**manifest["mapping"])
    nodes = pl.read_parquet(folder / NODES, glob=False)
    names = {kind: nodes.filter(kind=kind)["name"].alias(kind) for kind in mapping.entities}
    tensors = load((folder / NETWORK).read_bytes())
    axes = {kind: tensors.pop(f"axes.{kind}") for kind in names}
    network = RGCN({kind: len(column) for kind, column in names.items()}, **manifest["network"])
    network.load_state_dict(tensors)
    featurizer = Featurizer(
        Schedule(**manifest["schedule"]), Embedder(network.to(device), axes), names
    )
    # Given a damaged file, XGBoost can crash the process. Format 1 has no checksum, but a whole
    # file ends with XGBoost's version.
    raw_trees = bytearray((folder / TREES).read_bytes())
    checksum = hashlib.sha256(raw_trees).hexdigest()
    if manifest.get("trees_sha256", checksum) != checksum or b"version" not in raw_trees[-64:]:
        raise ValueError(f"{TREES} is not as it was saved")
    rows = pl.read_parquet(folder / HISTORY, glob=False)
    history = Table(rows.with_columns(source_row=pl.lit(None, pl.UInt32)), mapping)
    validation = None
    if measured := manifest["validation"]:
        frauds = measured.pop("frauds")
        validation = Validation(frauds, **{name: Estimate(**v) for name, v in measured.items()})
    trees = xgboost.Booster(model_file=raw_trees)
    return Model(featurizer, trees, history, manifest["trained_until"], validation)
