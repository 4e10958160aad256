"""Closed cases in, an expander out; core nodes in, a ranked case out.

See docs/investigations.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl
import xgboost

from fraudlab.cases.evaluation import Cutoff, best_cutoff
from fraudlab.cases.features import candidate_features
from fraudlab.cases.graphs import CANDIDATES, CaseGraphs, best_first, case_graphs
from fraudlab.datasets.investigation import CaseSplit, Investigation, split_cases
from fraudlab.errors import FraudlabError
from fraudlab.graphs.pagerank import Links, Walk, pagerank
from fraudlab.models.xgboost import Labelled, fit_xgboost, predict
from fraudlab.progress import track

MOST_TUNING_CASES = 300


def tune_walk(links: Links, validation: pl.DataFrame) -> Walk:
    """Try other values for one setting at a time, and keep each change that raises F1."""
    cases = validation["case"].unique(maintain_order=True).head(MOST_TUNING_CASES)
    validation = validation.filter(pl.col("case").is_in(cases.implode()))
    tried: dict[Walk, float] = {}

    def f1(walk: Walk) -> float:
        if walk not in tried:
            tried[walk] = best_cutoff(pagerank(links, validation, walk), validation)[1]
        return tried[walk]

    walk = Walk()
    for _ in track(range(3), "Tuning PageRank"):
        walk = max((replace(walk, hub_penalty=power) for power in (0, 0.25, 0.5, 0.75, 1)), key=f1)
        walk = max((replace(walk, restart=chance) for chance in (0.3, 0.5, 0.15, 0.05)), key=f1)
        for at, weight in enumerate(walk.weights):
            before, after = walk.weights[:at], walk.weights[at + 1 :]
            choices = ((*before, weight * factor, *after) for factor in (1, 2, 0.5))
            walk = max([replace(walk, weights=weights) for weights in choices], key=f1)
    return walk


@dataclass(frozen=True)
class Expander:
    investigation: Investigation
    links: Links
    walk: Walk
    candidates: int
    trees: xgboost.Booster
    cutoff: Cutoff

    def score(self, members: pl.DataFrame) -> pl.DataFrame:
        """`case`, `node` and `score` for every candidate. Reads only the core rows of `members`."""
        graphs = case_graphs(self.investigation, self.links, members, self.walk, self.candidates)
        features = candidate_features(self.investigation, self.links, graphs)
        return graphs.scored(predict(self.trees, features))

    def expand(self, core: Sequence[str | int] | str | int) -> pl.DataFrame:
        """One new case from the ids of its core: those nodes, then the candidates by `rank`.

        `chosen` marks the core and the candidates that pass the cutoff.
        """
        members = self.investigation.numbers_of(core).to_frame()
        members = members.select(case=pl.lit("new"), node="node", core=True)
        ranked = best_first(self.score(members), self.candidates)
        rows = pl.concat([members, ranked], how="diagonal_relaxed")
        passed = pl.col("node").is_in(self.cutoff.apply(ranked)["node"].implode())
        is_core = pl.col("core").fill_null(False)
        rows = rows.hstack(self.investigation.nodes[rows["node"]])
        return rows.select(
            "rank", "id", "kind", "name", "score", "node", core=is_core, chosen=is_core | passed
        )


def labelled_candidates(
    graphs: CaseGraphs, features: pl.DataFrame, members: pl.DataFrame
) -> Labelled:
    """The rows that a ranker learns from: every candidate, and no core node."""
    candidate = ~graphs.rows["core"]
    return features.filter(candidate), graphs.labels(members)[candidate.to_numpy()], None


def train_expander(
    investigation: Investigation,
    split: CaseSplit | None = None,
    walk: Walk | None = None,
    candidates: int = CANDIDATES,
    seed: int = 0,
    device: str = "auto",
) -> Expander:
    """Learn from `split`'s training and validation cases, or by default from all closed cases."""
    if candidates < 1:
        raise FraudlabError(f"A case needs 1 or more candidates, not {candidates}.")
    split = split or split_cases(investigation.members, test=0, seed=seed)
    links = Links.of(investigation)
    walk = walk or tune_walk(links, split.validation)
    parts = []
    for members in (split.training, split.validation):
        graphs = case_graphs(investigation, links, members, walk, candidates)
        features = candidate_features(investigation, links, graphs)
        parts.append(labelled_candidates(graphs, features, members))
    if not all(labels.any() for _, labels, _ in parts):
        raise FraudlabError(
            "No path leads from the closed cases' cores to their other nodes, so there is nothing "
            "to learn: check that the edges and the cases come from the same graph."
        )
    trees = fit_xgboost(parts[0], parts[1], seed=seed, device=device)
    cutoff, _ = best_cutoff(graphs.scored(predict(trees, features)), split.validation)
    return Expander(investigation, links, walk, candidates, trees, cutoff)
