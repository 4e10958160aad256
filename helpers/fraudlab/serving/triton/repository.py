"""The model repository: the folder that Triton loads, with a folder for each step."""

import json
import shutil
from pathlib import Path

import numpy as np

from fraudlab.errors import FraudlabError
from fraudlab.files import check_writable, written_whole
from fraudlab.models.temporal.layers import LAYERS, MESSAGE
from fraudlab.serving.triton.service import Service
from fraudlab.serving.triton.steps import MOST_ROWS, save_network

Tensors = dict[str, tuple[type, int]]  # each one's type and number of columns
TYPES: dict[type, str] = {
    np.float64: "TYPE_FP64",
    np.float32: "TYPE_FP32",
    np.object_: "TYPE_STRING",
}
SHARED_CODE = (
    "errors.py",
    "models/network.py",
    "models/temporal/layers.py",
    "models/temporal/network.py",
    "serving/triton/steps.py",
    "serving/triton/backend.py",
)
FIL_PARAMETERS = {
    "model_type": "xgboost_ubj",
    "is_classifier": "true",
    "predict_proba": "true",
    "threshold": "0.5",  # unused with predict_proba, but the backend reads it of any classifier
}


def check_repository_path(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FraudlabError(f"{folder} is in use: name a new or empty folder for the repository.")
    check_writable(folder.resolve().parent, "the repository")


def write_repository(service: Service, folder: Path | str, fil: bool = False) -> None:
    """With `fil`, for NVIDIA's container, whose Forest Inference Library runs the trees."""
    folder = Path(folder).resolve()
    check_repository_path(folder)
    with written_whole(folder) as draft:
        for name, config in configurations(service, fil).items():
            (draft / name / "1").mkdir(parents=True)
            (draft / name / "config.pbtxt").write_text(config)
            if not (fil and name == "forest"):
                _write_script(draft / name / "1", name)
        if service.tables:
            service.tables.save(draft / "embeddings" / "1")
        if service.network:
            save_network(service.network, draft / "fraud" / "1")
        (draft / "forest" / "1" / "xgboost.ubj").write_bytes(service.trees.save_raw("ubj"))


def configurations(service: Service, fil: bool = False) -> dict[str, str]:
    """The text of each model's config.pbtxt."""
    width = service.trees.num_features()
    keys = {name: service.inputs[name] for name in ("time", "ids")}
    looked_up: Tensors = {"columns": (np.float32, width - len(service.features))}
    # A client reads these from the server, since a tensor's columns carry no names.
    contract = {
        "ids": json.dumps(service.kinds),
        "features": json.dumps(service.features),
        "from": "-inf",
        "until": "inf",
    }
    outputs: Tensors = {"score": (np.float32, 1)}
    if service.network:
        outputs["messages"] = np.float32, LAYERS * MESSAGE
    embeddings = {}
    if service.tables:
        snapshots = service.tables.snapshots
        contract["from"] = repr(snapshots.time_of(snapshots.oldest))
        contract["until"] = repr(snapshots.time_of(snapshots.latest + 1))
        embeddings = {"embeddings": _configuration("python", keys, looked_up, {})}
    return embeddings | {
        "forest": _configuration(
            "fil" if fil else "python",
            {"input__0": (np.float32, width)},
            {"output__0": (np.float32, 1)},
            FIL_PARAMETERS if fil else {},
        ),
        "fraud": _configuration("python", service.inputs, outputs, contract),
    }


def _configuration(
    backend: str, inputs: Tensors, outputs: Tensors, parameters: dict[str, str]
) -> str:
    lines = [f'backend: "{backend}"', f"max_batch_size: {MOST_ROWS}"]
    lines += [
        f'{role} {{ name: "{name}" data_type: {TYPES[dtype]} dims: [ {width} ] }}'
        for role, tensors in (("input", inputs), ("output", outputs))
        for name, (dtype, width) in tensors.items()
    ]
    lines.append(f"instance_group {{ kind: {'KIND_AUTO' if backend == 'fil' else 'KIND_CPU'} }}")
    lines.append("dynamic_batching { }")
    # The values are ASCII, for which JSON's escapes are also those of Protobuf's text format.
    lines += [
        f'parameters {{ key: "{key}" value {{ string_value: {json.dumps(value)} }} }}'
        for key, value in parameters.items()
    ]
    return "\n".join(lines) + "\n"


def _write_script(folder: Path, name: str) -> None:
    """Triton puts `folder` on the import path, and looks in model.py for a class of one name."""
    (folder / "model.py").write_text(
        f"from fraudlab.serving.triton.backend import {name.title()} as TritonPythonModel\n"
    )
    for path in SHARED_CODE:
        (folder / "fraudlab" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path(__file__).parents[2] / path, folder / "fraudlab" / path)
