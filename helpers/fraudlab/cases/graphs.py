"""One small graph per case: its core, its candidates and the edges among them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudlab.datasets.investigation import RELATIONS, TRANSFERS, Investigation
from fraudlab.graphs.pagerank import Links, Walk, pagerank

CANDIDATES = 80
# How an edge looks from one end. Only a transfer's direction is not told by the kinds of its ends.
ROLES = (*RELATIONS[: -len(TRANSFERS)], *(f"{t} {way}" for way in ("in", "out") for t in TRANSFERS))


@dataclass(frozen=True)
class CaseGraphs:
    """A node has one row for each case that it is near.

    `rows`: `case`, `node`, `core` and `pagerank` (null for the core), by case, best first.
    `edges`: `source` and `target` rows, and the edge's `role` at its target. Each runs both ways.
    """

    rows: pl.DataFrame
    edges: pl.DataFrame

    def scored(self, scores: np.ndarray | pl.Series) -> pl.DataFrame:
        """`case`, `node` and `score` of the candidates, from one score per row."""
        rows = self.rows.with_columns(score=pl.Series(scores))
        return rows.filter(~pl.col("core")).select("case", "node", "score")

    def labels(self, members: pl.DataFrame) -> np.ndarray:
        """Whether each row's node is in that row's case."""
        found = self.rows.join(members, ["case", "node"], "left", maintain_order="left")
        return found["core_right"].is_not_null().to_numpy()

    def between(self, first: str, last: str) -> CaseGraphs:
        """The graphs of the cases from `first` to `last`, without reading the whole bank again."""
        cases = self.rows["case"]
        start, stop = cases.search_sorted(first, "left"), cases.search_sorted(last, "right")
        edges = self.edges[
            slice(*self.edges["target"].search_sorted(pl.Series([start, stop]), "left"))
        ]
        return CaseGraphs(
            self.rows[start:stop], edges.with_columns(pl.col("source", "target") - start)
        )


def best_first(scored: pl.DataFrame, most: int) -> pl.DataFrame:
    """Each case's `most` highest scores, with their `rank` from 1. Ties go by node number."""
    ranked = scored.sort("case", "score", "node", descending=[False, True, False])
    ranked = ranked.with_columns(rank=pl.int_range(1, pl.len() + 1).over("case"))
    return ranked.filter(pl.col("rank") <= most)


def case_graphs(
    investigation: Investigation,
    links: Links,
    members: pl.DataFrame,
    walk: Walk,
    candidates: int = CANDIDATES,
) -> CaseGraphs:
    """Reads only the core rows of `members`."""
    near = best_first(pagerank(links, members, walk), candidates)
    near = near.select("case", "node", core=False, pagerank="score")
    rows = pl.concat([members.filter("core").sort("node"), near], how="diagonal_relaxed")
    rows = rows.select(near.columns).sort("case", maintain_order=True)
    numbered = rows.select("case", "node", row=pl.int_range(pl.len()))

    # Each edge is looked up from its quieter end, so no case pays for a hub's thousands of edges.
    edges = investigation.edges
    forward = pl.Series(links.degree[edges["source"]] <= links.degree[edges["target"]])
    edges = edges.select(
        "relation",
        forward=forward,
        node=pl.when(forward).then("source").otherwise("target"),
        other=pl.when(forward).then("target").otherwise("source"),
    )
    inside = numbered.join(edges, "node").join(
        numbered.rename({"node": "other", "row": "other_row"}), ["case", "other"]
    )
    relation = pl.col("relation").to_physical().cast(pl.Int64)
    is_transfer = relation >= RELATIONS.index(TRANSFERS[0])

    def seen_from(target: str, source: str, outgoing: pl.Expr) -> pl.DataFrame:
        role = relation + len(TRANSFERS) * (is_transfer & outgoing)
        return inside.select(source=source, target=target, role=role)

    both = [
        seen_from("row", "other_row", pl.col("forward")),
        seen_from("other_row", "row", ~pl.col("forward")),
    ]
    return CaseGraphs(rows, pl.concat(both).sort("target", "source", "role"))
