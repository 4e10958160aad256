"""The three steps from a request to its scores, for Triton's models and for use in process.

This file is copied into the model repository, where it has NumPy and nothing else of fraudlab
but its exception and the temporal network.
"""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from itertools import combinations, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fraudlab.errors import FraudlabError
from fraudlab.models.temporal.network import TemporalNetwork

if TYPE_CHECKING:
    import xgboost

MOST_ROWS = 4096  # in one request
UNSEEN = -1


@dataclass(frozen=True)
class Request:
    """Some payments. The fields are the input tensors of the `fraud` model."""

    time: np.ndarray  # [rows, 1] float64, on the table's clock
    ids: np.ndarray  # [rows, entity kinds] UTF-8 bytes, empty where there is no id
    features: np.ndarray  # [rows, features] float32, NaN where not known
    neighbours: np.ndarray | None = None  # [rows, width] float32, for a temporal model only

    def __post_init__(self) -> None:
        if self.neighbours is None:  # so that `vars(request)` is just the tensors to send
            del vars(self)["neighbours"]

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | np.ndarray) -> "Request":
        return Request(*(tensor[rows] for tensor in vars(self).values()))


@dataclass(frozen=True)
class HeldSnapshots:
    """Number n falls at `first_snapshot + n * snapshot_every`. `oldest` to `latest` are held."""

    first_snapshot: float
    snapshot_every: float
    oldest: int
    latest: int
    has_timestamps: bool

    def time_of(self, number: int) -> float:
        return self.first_snapshot + number * self.snapshot_every

    def place_of(self, time: np.ndarray) -> np.ndarray:
        """Where among those held each time's latest snapshot is. Any other time is refused."""
        # The very arithmetic of Schedule.by_snapshot, so that a time rounds the same way.
        number = np.floor((time - self.first_snapshot) / self.snapshot_every)
        number -= self.first_snapshot + number * self.snapshot_every > time
        held = (self.oldest <= number) & (number <= self.latest)
        if not held.all():
            row = held.argmin()
            raise FraudlabError(
                f"Row {row} has the time {self._spell(time[row])}, but the embeddings are for "
                f"payments {self}: serve the model with that payment's snapshot."
            )
        return number.astype(int) - self.oldest

    def __str__(self) -> str:
        since, until = (self._spell(self.time_of(n)) for n in (self.oldest, self.latest + 1))
        return f"from {since} until {until}"

    def _spell(self, time: float) -> str:
        if self.has_timestamps and abs(time) < 1e10:  # milliseconds or NaN are left as they came
            return str(datetime(1970, 1, 1) + timedelta(seconds=float(time)))
        return f"{time:.15g}"


@dataclass(frozen=True)
class EmbeddingTables:
    """Per entity kind: each id's node number, and arrays [snapshots, nodes + 1, width].

    The last row is an unseen node's. A node newer than a snapshot has a copy of it there. Where a
    kind's id is empty, its `stand_ins` replace some of the columns, which they give by number.
    """

    snapshots: HeldSnapshots
    numbers: list[dict[bytes, int]]
    vectors: list[np.ndarray]
    components: list[np.ndarray]
    stand_ins: list[list[tuple[int, float]]]

    def save(self, folder: Path) -> None:
        ids = [[name.decode() for name in numbers] for numbers in self.numbers]
        saved = {"snapshots": asdict(self.snapshots), "ids": ids, "stand_ins": self.stand_ins}
        (folder / "tables.json").write_text(json.dumps(saved))
        for kind, vectors in enumerate(self.vectors):
            np.save(folder / f"vectors_{kind}.npy", vectors)
            np.save(folder / f"components_{kind}.npy", self.components[kind])

    @classmethod
    def load(cls, folder: Path) -> "EmbeddingTables":
        saved = json.loads((folder / "tables.json").read_text())
        kinds = range(len(saved["ids"]))
        return cls(
            HeldSnapshots(**saved["snapshots"]),
            [{name.encode(): node for node, name in enumerate(ids)} for ids in saved["ids"]],
            [np.load(folder / f"vectors_{kind}.npy") for kind in kinds],
            [np.load(folder / f"components_{kind}.npy") for kind in kinds],
            saved["stand_ins"],
        )


def look_up(tables: EmbeddingTables, time: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Step 1: a link score for each pair of entities, then each entity's components."""
    snapshot = tables.snapshots.place_of(time[:, 0])
    vectors, components = [], []
    for kind, numbers in enumerate(tables.numbers):
        node = np.fromiter(map(numbers.get, ids[:, kind], repeat(UNSEEN)), int)
        vectors.append(tables.vectors[kind][snapshot, node])
        components.append(tables.components[kind][snapshot, node])
    link_scores = [(a * b).sum(1) for a, b in combinations(vectors, 2)]
    columns = np.column_stack([*link_scores, *components])
    for kind, stand_ins in enumerate(tables.stand_ins):
        if (empty := ids[:, kind] == b"").any():
            for column, value in stand_ins:
                columns[empty, column] = value
    return columns


def run_forest(trees: Any, matrix: np.ndarray) -> np.ndarray:
    """Step 2: the probability of fraud from an XGBoost booster, [rows, 1]."""
    return trees.inplace_predict(matrix, validate_features=False).reshape(-1, 1)


def join(request: Request, embeddings: Callable | None, forest: Callable) -> np.ndarray:
    """Step 3: call the other two, wherever they run. Returns [rows, 1]."""
    if np.isinf(request.features).any():
        row, column = np.argwhere(np.isinf(request.features))[0]
        raise FraudlabError(f"Row {row} has infinity in feature {column}: send NaN if not known.")
    matrix = request.features
    if embeddings:  # a model may have none
        matrix = np.hstack([matrix, embeddings(request.time, request.ids)])
    # FIL drops a dimension of size 1. Of a forest that gives both classes, fraud is the last.
    return forest(matrix).reshape(len(request), -1)[:, -1:]


def run_network(
    network: TemporalNetwork, request: Request, forest_scores: np.ndarray
) -> dict[str, np.ndarray]:
    """A temporal model's last step: the blended `score`, and the `messages` for later payments."""
    with np.errstate(all="ignore"):
        log_odds, messages = network.run(request.features, vars(request)["neighbours"])
    if not np.isfinite(log_odds).all():
        raise FraudlabError(
            f"Row {np.isfinite(log_odds).argmin()} has a negative or infinite number in "
            "'neighbours', or NaN that is not an age."
        )
    return {
        "score": network.blend(log_odds, forest_scores[:, 0])[:, None],
        "messages": messages.reshape(len(request), -1).astype(np.float32),
    }


def save_network(network: TemporalNetwork, folder: Path) -> None:
    (folder / "network.json").write_text(json.dumps(network.settings))
    np.savez(folder / "network.npz", allow_pickle=False, **network.weights)


def load_network(folder: Path) -> TemporalNetwork:
    with np.load(folder / "network.npz") as weights:
        settings = json.loads((folder / "network.json").read_text())
        return TemporalNetwork(weights=dict(weights), **settings)


def load_forest(raw: bytes | bytearray) -> "xgboost.Booster":
    """On one thread: for a small batch, waking more costs more than they save."""
    import xgboost  # NVIDIA's container has none, and runs the forest in FIL

    return xgboost.Booster({"nthread": 1}, model_file=bytearray(raw))
