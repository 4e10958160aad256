"""The YelpChi and Amazon fraud graphs, from their MATLAB files. They have no times."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from fraudlab.errors import FraudlabError, first_line

MOST_BYTES = 2 * 2**30
AMAZON_RELATIONS = {"net_upu", "net_usu", "net_uvu"}
AMAZON_USERS, AMAZON_UNLABELLED = 11_944, 3_305


@dataclass(frozen=True)
class ReviewGraph:
    """`features` is [nodes, columns]; `labels` is 1, 0 or NaN; a relation is [nodes, nodes]."""

    features: np.ndarray
    labels: np.ndarray
    relations: dict[str, sparse.csr_array]


def read_review_graph(path: Path | str) -> ReviewGraph:
    """Read `features`, `label` and every `net_...` matrix. `homo`, their union, is left out."""
    stored = _load(Path(path))
    names = sorted(name for name in stored if name.startswith("net_"))
    for wanted, found in {
        "'features'": "features" in stored,
        "'label'": "label" in stored,
        "relation such as 'net_rur'": bool(names),
    }.items():
        if not found:
            raise FraudlabError(
                f"{path} has no {wanted}, only {', '.join(list(stored)[:15]) or 'a header'}: "
                "use a file laid out like YelpChi.mat or Amazon.mat."
            )
    for name in ("features", "label", *names):
        values = stored[name].data if sparse.issparse(stored[name]) else stored[name]
        if stored[name].ndim != 2 or values.dtype.kind not in "biuf":
            raise FraudlabError(f"In {path}, '{name}' is not a matrix of numbers: save it as one.")
        if name != "label" and not np.isfinite(values).all():
            example = values[~np.isfinite(values)][0]
            raise FraudlabError(f"In {path}, '{name}' holds {example}: replace it with a number.")
    nodes = stored["features"].shape[0]
    shapes = {"label": [(1, nodes), (nodes, 1)]} | {name: [(nodes, nodes)] for name in names}
    for name, allowed in shapes.items():
        if stored[name].shape not in allowed:
            raise FraudlabError(
                f"In {path}, '{name}' has shape {stored[name].shape}, but 'features' has "
                f"{nodes:,} rows: it must be {allowed[0]}."
            )
    labels = _dense(stored["label"]).ravel()
    if len(odd := np.flatnonzero(~(np.isin(labels, (0, 1)) | np.isnan(labels)))):
        raise FraudlabError(
            f"In {path}, 'label' is {labels[odd[0]]:g} for node {odd[0]}: use 1 for fraud, 0 for "
            "legitimate and NaN for not known."
        )
    if set(names) == AMAZON_RELATIONS and nodes == AMAZON_USERS:
        labels[:AMAZON_UNLABELLED] = np.nan  # the file cannot tell these from legitimate users
    relations = {name.removeprefix("net_"): sparse.csr_array(stored[name] != 0) for name in names}
    return ReviewGraph(_dense(stored["features"]), labels, relations)


def _load(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise FraudlabError(f"There is no file {path}.")
    if path.stat().st_size > MOST_BYTES:
        raise FraudlabError(f"{path} is over the limit of {MOST_BYTES >> 30} GB: use fewer nodes.")
    try:
        stored = io.loadmat(path, appendmat=False, spmatrix=False)
    except NotImplementedError:
        raise FraudlabError(f"{path} is in MATLAB's format 7.3: save it with -v7.") from None
    except (
        io.matlab.MatReadError,
        OSError,
        ValueError,
        TypeError,
        IndexError,
        zlib.error,
    ) as error:
        raise FraudlabError(
            f"{path} is damaged or not a MATLAB file ({first_line(error)}): if it is an archive, "
            "unpack it, and otherwise download it again."
        ) from None
    return {name: value for name, value in stored.items() if not name.startswith("__")}


def _dense(matrix: Any) -> np.ndarray:
    return (matrix.toarray() if sparse.issparse(matrix) else matrix).astype(np.float32)
