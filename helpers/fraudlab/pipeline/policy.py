"""Which payments go to the analysts. A score alone would send them many frauds of little value."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudlab.datasets import Table
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import reviewed
from fraudlab.evaluation.reviews import review_days


@dataclass(frozen=True)
class Policy:
    """Review the `capacity` largest expected losses of each day, or all above the `review_cost`,
    or those that meet both. A missed fraud costs its amount and `miss_cost`.
    """

    capacity: int | None = None
    review_cost: float | None = None
    miss_cost: float = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (name == "capacity") <= value < np.inf:
                raise FraudlabError(f"A policy's {name} cannot be {value}.")

    @property
    def decides(self) -> bool:
        return self.capacity is not None or self.review_cost is not None

    @property
    def options(self) -> str:
        """As the commands take it."""
        given = {name: value for name, value in vars(self).items() if value != vars(Policy())[name]}
        return " ".join(f"--{name.replace('_', '-')} {value:.10g}" for name, value in given.items())

    def check(self, table: Table) -> None:
        if self.review_cost and not (table.mapping.amount or self.miss_cost):
            raise FraudlabError(
                "The mapping has no amount to set against the cost of a review: say what a missed "
                "fraud costs with --miss-cost."
            )

    def losses(self, table: Table, at: pl.Series) -> np.ndarray:
        """What each of the rows `at` costs if it is a missed fraud. A refund costs nothing."""
        if not table.mapping.amount:
            return np.full(len(at), self.miss_cost or 1.0)
        amounts = table.rows["amount"]
        own = amounts.gather(at)
        own = own.fill_null(amounts.head(at[0]).median() or 0) if own.has_nulls() else own
        return own.clip(0).to_numpy() + self.miss_cost

    def reviews(self, expected_loss: np.ndarray, day: np.ndarray) -> np.ndarray:
        worthwhile = expected_loss > (self.review_cost or 0)
        if self.capacity is None:
            return worthwhile
        return worthwhile & reviewed(expected_loss, day, self.capacity)

    def decisions(self, table: Table, at: pl.Series, scores: np.ndarray) -> pl.DataFrame:
        """For the rows `at`, which are in time order."""
        expected = scores * self.losses(table, at)
        columns = {"expected_loss": expected}
        if self.decides:
            reviews = self.reviews(expected, review_days(table, at))
            columns["decision"] = np.where(reviews, "review", "pass")
        return pl.DataFrame(columns)
