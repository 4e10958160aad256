"""A table and known bad ids in; ranked suspects and their rings out. See docs/expand.md."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import xgboost

from fraudlab.cases.contacts import ContactGraph, Role
from fraudlab.cases.known import find_known
from fraudlab.cases.nearness import behaviour, nearness
from fraudlab.cases.rings import evidence, find_rings, member_contacts
from fraudlab.datasets import Table
from fraudlab.errors import FraudlabError
from fraudlab.models.xgboost import fit_xgboost, predict
from fraudlab.progress import track
from fraudlab.wording import count, plural

log = logging.getLogger(__name__)
BAGS, ROUNDS, MOST_UNLABELLED = 6, 60, 10_000
# For a few dozen positives: small leaves, and few columns to choose from at each split.
TREES = {
    "colsample_bytree": 1,
    "colsample_bynode": 0.15,
    "subsample": 0.6,
    "min_child_weight": 0.3,
    "reg_lambda": 10,
}
SHARE_OF_BEST = 0.3  # a suspect's score is this far along from its entity's median to its best


@dataclass(frozen=True)
class Expansion:
    """`suspects` ranks every id that is not known, and `known` counts the others by entity.

    `rings` has each ring's nodes, and `links` its edges, as row numbers in `rings`.
    """

    suspects: pl.DataFrame
    rings: pl.DataFrame
    links: pl.DataFrame
    known: dict[str, int]


def expand(
    table: Table,
    known: Any,
    top: int = 100,
    entity: str | None = None,
    id_column: str | None = None,
    skip_unknown: bool = False,
    seed: int = 0,
) -> Expansion:
    """Rank the payers, and each entity that has `known` ids: a file, a frame or a sequence.

    The `top` of each, at most, get their evidence and may join a ring.
    """
    graph = ContactGraph(table)
    is_known = find_known(graph, known, entity, id_column, skip_unknown)
    counts = graph.nodes.filter(is_known).group_by("entity").len()
    counts_by_kind = dict(counts.sort("len", "entity", descending=[True, False]).rows())
    payer = graph.kinds[table.entities[0]]
    roles, ranked = [], []
    for kind in counts_by_kind | {payer: 0}:
        log.info("Ranking %s, from %s", plural(kind), count(int(is_known.sum()), "known id"))
        roles += (own := list(graph.roles(kind)))
        ranked.append(_rank(graph, kind, own, is_known, top, seed))
    suspects = pl.concat(ranked)
    if suspects.is_empty():
        raise FraudlabError("Every id is known already: list only the bad ones.")

    log.info("Finding rings")
    scores = dict(suspects.filter("chosen")["node", "score"].rows())
    members = is_known | np.isin(np.arange(len(is_known)), list(scores))
    contacts = member_contacts(roles, members)
    found = find_rings(contacts, is_known, scores)
    rings = pl.DataFrame(
        list(found.nodes(data="ring")), {"node": pl.Int32, "ring": pl.Int32}, orient="row"
    )
    row_of = {node: row for row, node in enumerate(found)}
    links = sorted(sorted((row_of[a], row_of[b])) for a, b in found.edges)
    findings = evidence(graph, contacts, is_known).join(rings, "node", "left")
    suspects = suspects.join(findings, "node", "left", maintain_order="left")
    status = np.select([is_known, members], [0, 1], 2)[rings["node"]]
    rings = rings.hstack(graph.nodes[rings["node"]]).with_columns(
        status=pl.Series(["known", "suspect", "shared"]).gather(status)
    )
    rings = rings.join(suspects["node", "rank", "score"], "node", "left", maintain_order="left")
    front = ["rank", "entity", "id", "score", "ring", "evidence", "stands_out"]
    return Expansion(
        suspects.select(*front, pl.exclude(*front, "node", "chosen")),
        rings.drop("node"),
        pl.DataFrame(links, {"source": pl.Int32, "target": pl.Int32}, orient="row"),
        counts_by_kind,
    )


def _rank(
    graph: ContactGraph, kind: str, roles: list[Role], known: np.ndarray, top: int, seed: int
) -> pl.DataFrame:
    """The nodes of one kind that are not known, best first."""
    totals, habits = behaviour(roles, len(known))
    overall, near = nearness(roles, known)
    rows = graph.nodes.with_columns(node=pl.int_range(pl.len(), dtype=pl.Int32)).hstack(totals)
    (nodes,) = np.nonzero(rows["entity"] == kind)
    own = slice(nodes[0], nodes[-1] + 1) if len(nodes) else slice(0)
    rows, features, positive = rows[own], habits.hstack(near)[own], known[own]

    score, forests = (overall[own] + 0.01) / (overall[own] + 1), []
    if positive.any() and not positive.all():
        forests = _bagged_trees(features, positive, near.columns, seed)
        learnt = np.mean([predict(trees, features) for trees in track(forests, "Scoring")], axis=0)
        # Trees learn little from a few known ids, so nearness then counts for more.
        trust = 1 - (1 + positive.sum()) ** -0.5
        score = learnt**trust * score ** (1 - trust)
    rows = rows.with_columns(score=score, row=pl.int_range(pl.len())).filter(~positive)
    rows = rows.sort("score", descending=True, maintain_order=True).with_row_index("rank", 1)
    lead = pl.col("score") - pl.col("score").quantile(0.5, "lower")
    rows = rows.with_columns(chosen=(pl.col("rank") <= top) & (lead > SHARE_OF_BEST * lead.max()))
    reasons = _chief_features(forests, features[rows.filter("chosen")["row"]])
    times = pl.col("first", "last")
    if graph.mapping.has_timestamps:
        times = (times * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return rows.with_columns(
        times,
        pl.col("partners", "payments").round().cast(pl.Int64),
        pl.col("amount").round(8),
        stands_out=reasons.extend_constant(None, len(rows) - len(reasons)),
    ).drop("row", *["amount"] * (not graph.mapping.amount))


def _bagged_trees(
    features: pl.DataFrame, known: np.ndarray, rising: list[str], seed: int
) -> list[xgboost.Booster]:
    """Each forest tells the known nodes from its own sample of the rest (Mordelet and Vert).

    A known node's nearness leaves itself out, and so is a little under its neighbours'. Trees
    would learn that backwards, so the `rising` features may only raise a score.
    """
    rng = np.random.default_rng(seed)
    positive, unlabelled = np.flatnonzero(known), np.flatnonzero(~known)
    size = min(max(len(unlabelled) // 5, 5 * len(positive), 200), len(unlabelled), MOST_UNLABELLED)
    signs = tuple(int(name in rising) for name in features.columns)
    settings: dict[str, Any] = TREES | {"monotone_constraints": signs}
    forests = []
    for _ in track(range(BAGS), "Fitting trees"):
        rows = np.append(positive, rng.choice(unlabelled, size, replace=False))
        training = features[rows], known[rows], None
        own_seed = int(rng.integers(2**31))
        forests.append(fit_xgboost(training, None, ROUNDS, own_seed, "cpu", **settings))
    return forests


def _chief_features(forests: list[xgboost.Booster], features: pl.DataFrame) -> pl.Series:
    """The name of each row's largest SHAP value, if that is above 0."""
    if not forests or features.is_empty():
        return pl.Series(dtype=pl.String)
    rows = xgboost.DMatrix(features.to_numpy(), feature_names=features.columns)
    shap = np.sum([trees.predict(rows, pred_contribs=True) for trees in forests], axis=0)[:, :-1]
    names = pl.Series(features.columns).gather(shap.argmax(1))
    return names.set(pl.Series(shap.max(1) <= 0), None)
