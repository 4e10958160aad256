"""A model and its payments, prepared once so that any one payment is quick to explain."""

from dataclasses import dataclass, field
from typing import cast

import numpy as np
import polars as pl

from fraudlab.datasets import Table
from fraudlab.errors import FraudlabError
from fraudlab.features import row_features
from fraudlab.graphs import DynamicGraph
from fraudlab.models.network import Reader
from fraudlab.pipeline import Model
from fraudlab.pipeline.featurizer import side_by_side
from fraudlab.pipeline.scoring import features_and_reader, trusted, with_history

BLOCK = 500_000  # rows


@dataclass(frozen=True)
class CaseIndex:
    """`history` holds the model's payments and the scored table's, each once and in time order.

    `positions[row]` is the place there of the caller's row number `row`.
    """

    model: Model
    history: DynamicGraph
    positions: pl.Series
    own_features: pl.DataFrame
    latest_reader: dict[int, Reader] = field(default_factory=dict, repr=False)

    @property
    def table(self) -> Table:
        return self.history.table

    def locate(self, row: int | None = None, id: str | int | None = None) -> int:
        """A payment's position in `table`, from its row number or its id."""
        if (row is None) == (id is None):
            raise FraudlabError("Name one payment: give either row=17 or id='T17'.")
        if id is None:
            last = len(self.positions) - 1
            if not (isinstance(row, int | np.integer) and 0 <= row <= last):
                raise FraudlabError(f"There is no row {row!r}: rows run from 0 to {last:,}.")
            return self.positions[int(row)]
        if "id" not in self.table.rows:
            raise FraudlabError("The model's mapping has no id column: ask by row, as in row=17.")
        ids = self.table.rows["id"]
        if (position := ids.index_of(str(id))) is None:
            raise FraudlabError(
                f"No payment has the id {str(id)!r} in column '{self.table.mapping.id}', whose ids "
                f"look like {ids[-1]!r}: for a new payment, give its table to index_cases."
            )
        return position

    def name_of(self, position: int) -> str:
        """An earlier payment by its id or, with none, by its place in time order."""
        rows = self.table.rows
        return f"id {rows['id'][position]}" if "id" in rows else f"no. {position + 1:,}"

    def reader(self, position: int) -> Reader:
        """What the network reads. It is kept for the last block of rows that was asked about."""
        block = (len(self.table) - 1 - position) // BLOCK
        if block not in self.latest_reader:
            self.latest_reader.clear()
            last = len(self.table) - 1 - block * BLOCK
            ends = pl.Series([max(0, last - BLOCK + 1), last], dtype=pl.UInt32)
            reader = features_and_reader(self.model, self.table, ends)[1]
            self.latest_reader[block] = cast(Reader, reader)
        return self.latest_reader[block]

    def features(self, position: int) -> pl.DataFrame:
        """The one row of features that `pipeline.score` computes for this payment."""
        own, at = self.own_features[position], pl.Series([position], dtype=pl.UInt32)
        return side_by_side(*self.model.featurizer.groups_with(own, self.history, at).values())


def index_cases(model: Model, table: Table | None = None, force: bool = False) -> CaseIndex:
    """Prepare the model's history and, if given, a table as `pipeline.score` would take it.

    Row numbers then count the rows of `pipeline.score(model, table)` or, with no table, those of
    `model.history.rows`.
    """
    if table is None:
        return index_merged(model, model.history, pl.int_range(len(model.history), eager=True))
    merged = with_history(model, table, force)
    return index_merged(model, merged.table, merged.position)


def index_merged(model: Model, whole: Table, positions: pl.Series) -> CaseIndex:
    whole = trusted(model, whole)
    history = DynamicGraph.of(whole, model.featurizer.names)
    history.before(-np.inf)  # numbers the pairs now, so that the first case does not wait for it
    # A category's rates depend on every earlier row, so these few columns are kept for all rows.
    return CaseIndex(model, history, positions, row_features(whole))
