"""Trees and attention networks on the same payments of the bank, for lessons 09 and 09b."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fraudlab.datasets.bank.activity import Activity
from fraudlab.features import history_features, row_features
from fraudlab.features.accounts import AccountHistory
from fraudlab.features.neighbourhood_aggregates import neighbourhood_aggregates
from fraudlab.features.neighbourhoods import FANOUTS, Neighbourhoods
from fraudlab.graphs import plan_schedule
from fraudlab.models.attention import AttentionSettings
from fraudlab.models.focal import Batch, balanced_batches, fit_network, in_batches, logits_of
from fraudlab.models.xgboost import sample_legitimate
from fraudlab.pipeline.featurizer import side_by_side
from fraudlab.pipeline.ladder import Split, split_by_time

VALIDATE_FROM, TEST_FROM = "2018-07-01", "2019-01-01"


@dataclass(frozen=True)
class AccountStudy:
    """Every period, the test year too, is all its fraud and a weighted sample of the rest."""

    activity: Activity
    history: AccountHistory
    split: Split
    seed: int
    device: str

    @classmethod
    def of(
        cls,
        activity: Activity,
        history: AccountHistory,
        seed: int = 0,
        device: str = "auto",
        past_rows: int = 20_000,
        test_rows: int = 15_000,
    ) -> AccountStudy:
        table = activity.table
        split = split_by_time(table, table.clock[0], VALIDATE_FROM, TEST_FROM, past_rows, seed)
        labels, first = split.labels[split.test], split.test.start
        at, weights = sample_legitimate(labels, min(1, test_rows / len(labels)), seed)
        split = replace(
            split,
            at=split.at[np.append(np.arange(first), first + at)],
            weights=np.append(split.weights[:first], weights),
        )
        return cls(activity, history, split, seed, device)

    def events(self, part: slice) -> np.ndarray:
        return self.history.payments[self.split.at[part].to_numpy()]

    def trees(self, part: slice, fanouts: tuple[int, ...] = FANOUTS) -> Iterable[Neighbourhoods]:
        """A period's neighbourhoods in batches. Those that many models will read are kept."""
        if fanouts == FANOUTS and part != self.split.fitting:
            return self._kept[part == self.split.test]
        return in_batches(self.history, self.events(part), fanouts)

    @cached_property
    def _kept(self) -> list[list[Neighbourhoods]]:
        parts = self.split.validation, self.split.test
        return [list(in_batches(self.history, self.events(part), FANOUTS)) for part in parts]

    @cached_property
    def history_columns(self) -> pl.DataFrame:
        """Lesson 02's features, with devices and addresses as further entities."""
        table, at = self.activity.table, self.split.at
        windows = plan_schedule(table).windows
        return side_by_side(row_features(table, at), history_features(table, windows, at))

    @cached_property
    def aggregate_columns(self) -> pl.DataFrame:
        parts = self.split.fitting, self.split.validation, self.split.test
        return pl.concat(neighbourhood_aggregates(t) for part in parts for t in self.trees(part))

    def batches(self, settings: AttentionSettings) -> list[Batch]:
        return balanced_batches(self.history, self.events(self.split.fitting), settings, self.seed)

    @cached_property
    def _usual_batches(self) -> list[Batch]:
        return self.batches(AttentionSettings())

    def tree_scores(self, *columns: pl.DataFrame) -> np.ndarray:
        return self.split.test_scores(side_by_side(*columns), self.seed, self.device)

    def network_scores(
        self, settings: AttentionSettings, without: Collection[int] = (), refit: int = 0
    ) -> np.ndarray:
        """Test logits of a network that never has the relations `without`. They only rank.

        Each `refit` starts from other random weights.
        """
        usual = replace(settings, layer="gat") == AttentionSettings()
        batches = self._usual_batches if usual else self.batches(settings)
        batches = [(trees.without(without), labels) for trees, labels in batches]
        network = fit_network(batches, settings, self.seed + 100 * refit, self.device)
        tested = self.trees(self.split.test, settings.fanouts)
        return logits_of(network, (trees.without(without) for trees in tested))

    def caught(self, scores: np.ndarray, alerts: float) -> np.ndarray:
        """Whether each test row is among the year's `alerts` highest, counting rows by weight."""
        order = np.argsort(-scores, kind="stable")
        return (self.split.weights[self.split.test][order].cumsum() <= alerts)[order.argsort()]
