"""What a lesson runs on: the simulated bank, or the learner's own table."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudlab.assess.folds import plan_folds
from fraudlab.datasets import Table, load_bank, read_table, simulate_laundering
from fraudlab.datasets.bank import Bank
from fraudlab.datasets.laundering import LaunderingWorld
from fraudlab.errors import FraudlabError
from fraudlab.evaluation.sampling import sample_legitimate
from fraudlab.graphs import Schedule, plan_schedule
from fraudlab.pipeline.split import Split, split_by_time
from fraudlab.pipeline.training import fit_to_train_on

SIMULATED = ("simulated", "null-world")
LEGITIMATE_ROWS = 60_000


@dataclass(frozen=True)
class Payments:
    """`validate_from` and `test_from` are on the table's clock.

    `truth` is what only a simulator knows, for each of the table's rows.
    """

    table: Table
    schedule: Schedule
    validate_from: float
    test_from: float
    is_the_bank: bool
    truth: pl.DataFrame | None = None

    @classmethod
    def of_fold(
        cls, table: Table, schedule: Schedule, fold: Split, is_the_bank: bool
    ) -> "Payments":
        starts = (table.clock[fold.at[part][0]] for part in (fold.validation, fold.test))
        return cls(table, schedule, next(starts), next(starts), is_the_bank)

    def split(self, seed: int) -> Split:
        """Lesson 02's training, validation and test sets."""
        start, periods = self.schedule.first_snapshot, (self.validate_from, self.test_from)
        return split_by_time(self.table, start, *periods, LEGITIMATE_ROWS, seed)

    def title(self, finding: str, subject: str) -> str:
        """A figure's title states a finding only for the data that it was checked on."""
        return finding if self.is_the_bank else subject


def load_payments(
    data: str, columns: str | None, rows: int, seed: int, slow_rings: float = 0
) -> Payments:
    """With a mapping in `columns`, `data` is a file, and gets the audit and repairs of `train`."""
    if not columns:
        bank = load_bank(data, rows, seed, slow_rings=slow_rings)
        return _known_world(data, bank, ("2018-09-01", "2019-01-01"))
    if data in SIMULATED:
        raise FraudlabError("`columns` describes a file of your own: set `data` to its path too.")
    prepared = fit_to_train_on(read_table(data, columns))
    table, schedule = prepared.table, plan_schedule(prepared.table)
    if not (folds := plan_folds(table, schedule.first_snapshot, seed)):
        raise FraudlabError(
            f"{data} has too little fraud to train, validate and test on, with a label delay "
            f"({table.mapping.delay_in_words}) between them: export a longer period."
        )
    say_whose_table(data)
    for finding in prepared.findings:
        if finding.severity != "note":
            print(finding.message)
    return Payments.of_fold(table, schedule, folds[-1], is_the_bank=False)


def say_whose_table(data: str) -> None:
    print(
        f'This run is on {data}. What the text says of "the simulated bank" need not hold for it.'
    )


def load_transfers(data: str, columns: str | None, rows: int, seed: int) -> Payments:
    """As `load_payments`, but what is simulated is the laundering world."""
    if columns or data not in SIMULATED:
        return load_payments(data, columns, rows, seed)
    world = simulate_laundering(rows, seed, null_world=data == "null-world")
    return _known_world(data, world, ("2019-04-20", "2019-05-15"))


def _known_world(data: str, world: Bank | LaunderingWorld, dates: tuple[str, str]) -> Payments:
    table, is_the_bank = world.table, data == "simulated"
    validate_from, test_from = map(table.clock_at, dates)
    truth = world.table_truth if is_the_bank else None
    return Payments(table, plan_schedule(table), validate_from, test_from, is_the_bank, truth)


def dealt_at_random(split: Split, seed: int) -> Split:
    """The rows of the same period, in sets of about the same sizes, whatever their time."""
    labels, tested = split.rows["label"].to_numpy(), len(split.at[split.test])
    dealt = split.at[0] + np.random.default_rng(seed).permutation(len(labels) - split.at[0])
    held_out, rest = np.split(dealt[~np.isnan(labels[dealt])], [tested])
    kept, weights = sample_legitimate(labels[rest], 1 / split.weights.max(), seed)
    trained = len(kept) * split.training.stop // split.validation.stop
    return Split(
        split.rows,
        pl.Series(np.append(rest[kept], held_out)),
        np.append(weights, np.ones(tested)),
        slice(0, trained),
        slice(trained, len(kept)),
        slice(len(kept), None),
    )
