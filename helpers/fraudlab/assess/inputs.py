"""What `assess` is given: a table in any form, within the size limit, and the team's settings."""

import gzip
import math
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pandas
import polars as pl

from fraudlab.datasets import Mapping, Table, read_table
from fraudlab.datasets.sources import DAMAGE, HEADER_LINES
from fraudlab.errors import FraudlabError
from fraudlab.evaluation.reviews import REVIEW_COST
from fraudlab.graphs.snapshots import INITIAL_SHARE
from fraudlab.pipeline.settings import NETWORK_NAMES, Choice, kind_of

MOST_ROWS = 5_000_000  # the features of nearly half the rows are in memory at once
MOST_CASES = 50


@dataclass(frozen=True)
class Settings:
    """`review_capacity` is alerts a day or, where time is a plain number, per 1,000 payments."""

    review_capacity: int | None = None  # None assumes that 2% of payments can be reviewed
    review_cost: float = REVIEW_COST  # of one alert, in the currency of the amounts
    cases: int = 5
    initial_share: float = INITIAL_SHARE
    seed: int = 0
    device: str = "auto"
    model: Choice = "temporal"  # the supervised network: also "gat", "gtan" or a PyG module

    def __post_init__(self) -> None:
        capacity = 1 if self.review_capacity is None else self.review_capacity
        for name, holds, shape in (
            ("review_capacity", capacity >= 1 and capacity % 1 == 0, "a whole number, 1 or more"),
            ("review_cost", 0 <= self.review_cost < math.inf, "0 or more"),
            ("cases", self.cases in range(MOST_CASES + 1), f"from 0 to {MOST_CASES}"),
            ("initial_share", 0 < self.initial_share < 1, "between 0 and 1"),
            ("model", kind_of(self.model) in NETWORK_NAMES, "temporal, gat, gtan or a PyG module"),
            ("seed", self.seed >= 0, "0 or more"),
        ):
            if not holds:
                words = name.replace("_", " ")
                raise FraudlabError(f"The {words} setting must be {shape}, not {vars(self)[name]}.")


def as_table(source: Any, mapping: Mapping | Path | str | None) -> Table:
    if isinstance(source, Path | str):
        check_length(Path(source))
    elif isinstance(source, Table | pl.DataFrame | pandas.DataFrame):
        _refuse_over_limit(len(source), "The table")
    else:
        raise FraudlabError(
            f"Cannot assess a {type(source).__name__}: give a file's path, a Table, or a pandas "
            "or Polars DataFrame."
        )
    if not len(table := read_table(source, mapping)):
        raise FraudlabError("The table has no rows to assess.")
    _refuse_over_limit(len(table), str(source) if isinstance(source, Path | str) else "The table")
    return table


def check_length(path: Path) -> None:
    """Refuse a long file without parsing it. What else is wrong with it is left to the reader."""
    rows = 0
    with suppress(OSError, RuntimeError, *DAMAGE):
        if path.suffix.lower() in (".parquet", ".pq"):
            rows = pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()
        elif path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                for member in sorted(archive.infolist(), key=lambda each: each.file_size)[-1:]:
                    with archive.open(member) as table:
                        rows = _rows_up_to_limit(table)
        elif path.is_file():
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                rows = _rows_up_to_limit(file)
    _refuse_over_limit(rows, str(path))


def _rows_up_to_limit(file: IO[bytes] | gzip.GzipFile) -> int:
    rows = -HEADER_LINES
    while rows <= MOST_ROWS and (lines := file.read(2**20).count(b"\n")):
        rows += lines
    return rows


def _refuse_over_limit(rows: int, source: str) -> None:
    if rows > MOST_ROWS:
        raise FraudlabError(
            f"{source} is over the limit of {MOST_ROWS:,} rows for an assessment: use fewer months "
            "or one region, not a random sample of rows, which would break the graph."
        )
