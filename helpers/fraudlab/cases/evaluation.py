"""F1 for case expansion, pooled over cases as the contest's was. Core nodes never count."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudlab.cases.graphs import best_first
from fraudlab.evaluation import Estimate, bootstrap

MOST_ADDED = 200  # to one case. The contest's largest training case has 79 beyond its core.


@dataclass(frozen=True)
class Cutoff:
    """Take a case's `most` best candidates, if their scores reach `least_score`."""

    least_score: float
    most: int

    def apply(self, scored: pl.DataFrame) -> pl.DataFrame:
        return best_first(scored.filter(pl.col("score") >= self.least_score), self.most)


def best_cutoff(scored: pl.DataFrame, members: pl.DataFrame) -> tuple[Cutoff, float]:
    """The cutoff with the best F1 on these cases, and that F1. Give it validation cases."""
    wanted = members.filter(~pl.col("core"))
    ranked = best_first(scored, MOST_ADDED).join(wanted, ["case", "node"], "left")
    ranked = ranked.sort("score", descending=True)
    score, rank = ranked["score"].to_numpy(), ranked["rank"].to_numpy()
    hit = ranked["core"].is_not_null().to_numpy()
    ends = np.flatnonzero(np.diff(score, append=-np.inf))  # no threshold can part equal scores
    best = Cutoff(np.inf, MOST_ADDED), 0.0
    for most in (MOST_ADDED, 50, 30, 20, 15, 12, 10, 8, 6, 4) if len(ends) else ():
        taken = rank <= most
        f1 = 2 * np.cumsum(hit & taken)[ends] / (np.cumsum(taken)[ends] + wanted.height)
        if f1.max() > best[1]:
            best = Cutoff(float(score[ends[f1.argmax()]]), most), float(f1.max())
    return best


def tally(chosen: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    """For each case of `members`, how many nodes were `chosen`, `wanted`, and both (`right`)."""
    chosen = chosen.select("case", "node", chosen=True).join(members, "case", "semi")
    rows = members.join(chosen, ["case", "node"], "full", coalesce=True)
    wanted, taken = ~pl.col("core"), pl.col("chosen") & ~pl.col("core").fill_null(False)
    counts = {"chosen": taken.sum(), "wanted": wanted.sum(), "right": (wanted & taken).sum()}
    return rows.group_by("case").agg(**counts).sort("case")


def compare_expansions(
    chosen: Mapping[str, pl.DataFrame],
    members: pl.DataFrame,
    against: str | None = None,
    draws: int = 1_000,
    seed: int = 0,
) -> dict[str, Estimate]:
    """Each method's F1 or, with `against`, its gain. All meet the same resampled cases."""
    counts = {name: tally(nodes, members).drop("case").to_numpy() for name, nodes in chosen.items()}

    def f1(taken: int, wanted: int, right: int) -> float:
        return 2 * right / max(1, taken + wanted)

    def measure(times_drawn: np.ndarray) -> dict[str, float]:
        return {name: f1(*(times_drawn @ per_case)) for name, per_case in counts.items()}

    return bootstrap(measure, members["case"].n_unique(), against, draws, seed)
