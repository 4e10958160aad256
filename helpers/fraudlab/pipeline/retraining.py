"""A new model from an old one's history, and which of the two to keep."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from fraudlab.audit.labels import mature_rows
from fraudlab.datasets import Table
from fraudlab.datasets.labels import TIME, with_dating
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import Estimate, compare
from fraudlab.pipeline.labelling import thinly_labelled
from fraudlab.pipeline.model import Model
from fraudlab.pipeline.networks import WANTED_FRAUDS
from fraudlab.pipeline.scoring import scores_in, trusted
from fraudlab.pipeline.settings import Choice, Settings
from fraudlab.pipeline.training import train
from fraudlab.pipeline.training_set import FEWEST_FRAUDS
from fraudlab.wording import count, moment

log = logging.getLogger(__name__)
FRAUDS_TO_PROMOTE = 50


@dataclass(frozen=True)
class Retrained:
    """`new` has the whole history. The figures are of the `payments` from `first` to `last`."""

    new: Model
    first: float
    last: float
    payments: int
    frauds: int
    average_precision: dict[str, Estimate]  # of "old" and "new"
    gain: Estimate

    @property
    def keep_new(self) -> bool:
        """Lesson 14b's rule. A tie goes to the model that is already trusted."""
        return self.frauds >= FRAUDS_TO_PROMOTE and self.gain.low > 0


def retrain(old: Model, settings: Settings | None = None) -> Retrained:
    """Hold back the latest mature rows, train on what was known before, and test both there."""
    history = trusted(old, old.history)
    at = _held_back(old, history)
    first, last = history.clock[at[0]], history.clock[at[-1]]
    new = train(_known_at(first, old), settings or Settings(model=design_of(old)))
    # The history has lost the old placeholders, so training could not find them again.
    lost, found = old.repairs.placeholders, new.repairs.placeholders
    placeholders = {kind: [*lost.get(kind, []), *found.get(kind, [])] for kind in lost | found}
    repairs = replace(new.repairs, placeholders=placeholders)
    rows = old.history.rows.with_columns(source_row=pl.int_range(pl.len(), dtype=pl.UInt32))
    numbered = old.history.with_rows(rows)
    new = replace(new, history=repairs.without_placeholders(numbered), repairs=repairs)

    log.info("Scoring the rows that were held back")
    scores = {"old": scores_in(old, history, at)}
    # Losing a placeholder can move a row among those of its instant.
    place = new.history.rows["source_row"].arg_sort().gather(at)
    in_order = scores_in(new, trusted(new, new.history), place.sort())
    scores["new"] = in_order[place.rank("ordinal") - 1]
    labels, payers = (history.rows[name].gather(at) for name in ("label", history.entities[0]))
    levels, gain = compare(labels, scores, payers), compare(labels, scores, payers, "old")["new"]
    return Retrained(new, first, last, len(at), int(labels.sum()), levels, gain)


def design_of(model: Model) -> Choice:
    """What trains another of its kind."""
    module: Any = getattr(model.network, "module", None)
    if module is None:
        return model.featurizer.kind
    return partial(module.__class__, **getattr(module, "settings", {}))


def _held_back(old: Model, history: Table) -> pl.Series:
    """The later half of the mature rows since training, or less if that holds ample fraud."""
    start, stop = history.clock.search_sorted(old.trained_until, "right"), mature_rows(history)
    mapping, labels = history.mapping, history.rows["label"]
    thin = thinly_labelled(old.history, start)
    if (alone := labels[start:stop].filter(thin[: max(0, stop - start)]).sum()) > labels[
        start:stop
    ].sum() / 20:
        raise FraudlabError(
            f"{count(int(alone), 'fraud')} since training fall on days whose other payments have "
            "no label, so a model would learn that those days were all fraud: give `fraudlab "
            "label` the list of all fraud reported so far."
        )
    frauds = start + (labels[start : max(start, stop)] == 1).arg_true()
    middle = max([(start + stop) // 2, *frauds.reverse()[WANTED_FRAUDS - 1 :].head(1)])
    middle = max(start, history.rows_before(history.clock[min(middle, len(history) - 1)]))
    at = middle + labels[middle : max(middle, stop)].is_not_null().arg_true()
    at = at.filter(~thin.gather(at - start))
    if (found := int(labels.gather(at).sum())) < FEWEST_FRAUDS:
        trained = moment(old.trained_until, mapping.has_timestamps)
        raise FraudlabError(
            f"It is too early to compare two models. Since {trained}, "
            f"the history has {count(max(0, stop - start), 'payment')} older than the label delay "
            f"({mapping.delay_in_words}), and their later half has {count(found, 'fraud')}, where "
            f"{FEWEST_FRAUDS} is the least: add payments with `fraudlab score --update`, and "
            "labels with `fraudlab label`."
        )
    return at


def _known_at(clock: float, old: Model) -> Table:
    """The rows before `clock`, with the labels known by then and any that the old model had."""
    table = old.history.before(clock).as_of(clock)
    settled = max(
        table.labels_known_at(clock), table.clock.search_sorted(old.trained_until, "right")
    )
    dated = with_dating(table.rows)[TIME].is_not_null()
    label = pl.when((pl.int_range(pl.len()) < settled) | dated).then("label")
    return table.with_rows(table.rows.with_columns(label=label))
