"""Entity graphs: one small graph per customer, whose nodes are that customer's records."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

RECORD_FEATURES, MATCH_RULES = ["totalValue", "items"], ["R1", "R2"]
RECORDS = pl.Schema({"entity": pl.Int64, **dict.fromkeys(RECORD_FEATURES, pl.Float64)})
EDGES = pl.Schema(dict.fromkeys(["entity", "a", "b", *MATCH_RULES], pl.Int64))


@dataclass(frozen=True)
class Entities:
    """Entities numbered from 0, each with a record or more. Both tables are sorted by `entity`.

    `fraud` holds 1, 0 or NaN (not known) per entity. An edge's ends, `a` and `b`, count from 0
    among its own entity's records.
    """

    fraud: np.ndarray
    records: pl.DataFrame
    edges: pl.DataFrame

    def __len__(self) -> int:
        return len(self.fraud)

    @property
    def sizes(self) -> np.ndarray:
        """Records per entity."""
        return np.bincount(self.records["entity"].to_numpy(), minlength=len(self))

    def take(self, numbers: ArrayLike) -> "Entities":
        """The entities with these numbers, in this order, or under a mask, numbered afresh."""
        given = np.asarray(numbers)
        numbers = np.arange(len(self))[given if given.dtype == bool else given.astype(np.int64)]

        def rows_of(table: pl.DataFrame) -> pl.DataFrame:
            first, last = np.searchsorted(table["entity"].to_numpy(), [numbers, numbers + 1])
            entity = np.repeat(np.arange(len(numbers)), last - first)
            place = np.arange(len(entity)) - np.searchsorted(entity, entity)
            return table[first[entity] + place].with_columns(entity=entity)

        return Entities(self.fraud[numbers], rows_of(self.records), rows_of(self.edges))
