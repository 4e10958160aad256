"""AMLGentex's banks, and the protocol that tests on banks which training never saw."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from fraudlab.datasets import Mapping, Table, from_frame, public
from fraudlab.errors import FraudlabError
from fraudlab.features import history_features, row_features
from fraudlab.features.temporal_graph import TemporalGraph, plan_windows
from fraudlab.graphs import plan_schedule
from fraudlab.models.training import Examples

FILE = "amlgentex/transfers.parquet"
ACCOUNTS = {"payer": "payer", "payee": "payee"}
MAPPING = Mapping("day", "laundering", 7, ACCOUNTS, "amount", "id", same_accounts=list(ACCOUNTS))


def read_transfers(path: str = "") -> pl.DataFrame:
    folders = public.data_folder(), Path(os.environ.get("FRAUDLAB_MIRROR", ""))
    found = [Path(path)] if path else [folder / FILE for folder in folders]
    if not (found := [each for each in found if each.is_file()]):
        raise FraudlabError(
            f"There is no {path or FILE}: make it as docs/performance.md describes, and put "
            "it in the data folder or name it with --transfers."
        )
    return pl.read_parquet(found[0])


@dataclass(frozen=True)
class Banks:
    """`table` has no labels, so no feature can read one."""

    table: Table
    labels: np.ndarray

    def features(self, windows: dict[str, float]) -> pl.DataFrame:
        return row_features(self.table).hstack(history_features(self.table, windows))

    def examples(self, history: dict[str, float], network: list[float]) -> Examples:
        return Examples(TemporalGraph.of(self.table, network), self.features(history), self.labels)


def unseen_banks(transfers: pl.DataFrame, end_of_day: bool = False) -> list[Banks]:
    """For fitting, validation and test: of 16 banks, the first ten, two more, and the last four."""
    mapping = replace(MAPPING, review_every=1 if end_of_day else None)
    place = (pl.col("bank").rank("dense") - 1) / pl.col("bank").n_unique()
    parts = []
    for first, stop in (0, 10), (10, 12), (12, 16):
        table = from_frame(
            transfers.filter(place.is_between(first / 16, stop / 16, "left")), mapping
        )
        hidden = table.with_rows(table.rows.with_columns(label=pl.lit(None, pl.Int8)))
        parts.append(Banks(hidden, table.rows["label"].cast(pl.Float32).to_numpy()))
    return parts


def windows_of(fitting: Banks) -> tuple[dict[str, float], list[float]]:
    """Those of the history features and of the network, as `train` would plan them."""
    history = plan_schedule(fitting.table).windows
    return history, plan_windows(fitting.table, history)
