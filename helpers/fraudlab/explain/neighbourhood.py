"""Two hops around a payment, with all but a few neighbours of each node counted, not listed.

Links join the payer's kind of entity to each other kind. A node is *flagged* if any payment of its
own was confirmed as fraud lately.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import pdtrc

from fraudlab.graphs import DynamicGraph

# Neighbours listed for the payer, for each other entity of the payment, and one hop further out.
AROUND_PAYER, AROUND_OTHERS, FURTHER_OUT = 12, 6, 6
FEWEST_LISTED = 2  # of each kind, however many kinds share those places
SIGNIFICANCE = 0.05
Key = tuple[str, int]  # a kind of entity and a node's number


@dataclass(frozen=True)
class Node:
    kind: str
    name: str
    frauds: int  # confirmed lately


@dataclass(frozen=True)
class Link:
    """One of `source`'s listed neighbours. Both ends are places in `Neighbourhood.nodes`."""

    source: int
    target: int
    payments: int
    frauds: int  # confirmed lately


@dataclass(frozen=True)
class Unlisted:
    """The rest of `source`'s neighbours of one kind."""

    source: int
    kind: str
    count: int
    flagged: int


@dataclass(frozen=True)
class Shared:
    """The other payers at one node, how many are flagged, and how many would be by chance.

    `among` is None for a node of the payment itself. Otherwise the node stood out most among that
    many others of its kind that the payer used.
    """

    node: int
    payers: int
    flagged: int
    expected: float
    among: int | None


@dataclass(frozen=True)
class Neighbourhood:
    nodes: tuple[Node, ...]  # the payment's own come first
    links: tuple[Link, ...]
    unlisted: tuple[Unlisted, ...]
    shared: tuple[Shared, ...]


class Recent:
    """The links made in the `reach` before a payment, and the fraud confirmed in the `lately`."""

    def __init__(self, history: DynamicGraph, position: int, lately: float, reach: float) -> None:
        table, now = history.table, history.table.clock[position]
        start, stop = table.rows_before(now - reach), table.rows_before(now)
        confirmed = table.frauds_reported(now - lately, now)
        self.payer, self.others = table.entities[0], table.entities[1:]
        self.own = {kind: int(nodes[position]) for kind, nodes in history.nodes.items()}
        self.nodes = {kind: nodes[start:stop] for kind, nodes in history.nodes.items()}
        self.fraud = np.isin(np.arange(start, stop), confirmed)
        self.frauds = {}
        for kind, nodes in history.nodes.items():
            hit = nodes[confirmed]
            self.frauds[kind] = np.bincount(hit[hit >= 0], minlength=len(history.names[kind]))

    def links(self, kind: str, nodes: list[int] | np.ndarray, to: str) -> pl.DataFrame:
        """One row for each pair of one of `nodes` and a neighbour of kind `to`."""
        rows = np.flatnonzero(np.isin(self.nodes[kind], nodes) & (self.nodes[to] >= 0))
        ends = {"node": self.nodes[kind][rows], "neighbour": self.nodes[to][rows]}
        pairs = pl.DataFrame({**ends, "row": rows, "frauds": self.fraud[rows]}).group_by(*ends)
        links = pairs.agg(pl.col("frauds").sum(), payments=pl.len(), latest=pl.col("row").max())
        return links.with_columns(flagged=self.frauds[to][links["neighbour"].to_numpy()] > 0)

    def shared(self, kind: str) -> pl.DataFrame:
        """For the payment's node of this kind and each that its payer used: the other payers.

        `luck` is the Poisson probability of so many flagged payers, and the lowest comes first. A
        share would favour shops with one customer, and a count the supermarket.
        """
        payer, payers = self.own[self.payer], self.nodes[self.payer]
        used = np.append(self.nodes[kind][(payers == payer) & (payers >= 0)], [self.own[kind]])
        used = np.unique(used[used >= 0])
        active = np.flatnonzero(np.bincount(payers[(payers >= 0) & (payers != payer)]))
        rate = (self.frauds[self.payer][active] > 0).sum() / max(len(active), 1)
        others = self.links(kind, used, self.payer).filter(pl.col("neighbour") != payer)
        counts = others.group_by("node").agg(payers=pl.len(), flagged=pl.col("flagged").sum())
        nodes = pl.DataFrame({"node": used}, {"node": counts["node"].dtype})
        counts = nodes.join(counts, "node", "left").fill_null(0)
        flagged, expected = counts["flagged"].to_numpy(), counts["payers"].to_numpy() * rate
        luck = np.where(flagged > 0, pdtrc(flagged - 1.0, expected), 1)
        return counts.with_columns(expected=expected, luck=luck).sort("luck", "node")


def neighbourhood(
    history: DynamicGraph, position: int, lately: float, reach: float
) -> Neighbourhood:
    recent = Recent(history, position, lately, reach)
    own = [(kind, node) for kind, node in recent.own.items() if node >= 0]
    place = {key: number for number, key in enumerate(own)}
    shared = {kind: recent.shared(kind) for kind in recent.others}
    links: list[Link] = []
    unlisted: list[Unlisted] = []

    def expand(keys: list[Key], around_payer: int, around_others: int) -> None:
        for kind in recent.own:
            nodes = [node for of_kind, node in keys if of_kind == kind]
            kinds = recent.others if kind == recent.payer else [recent.payer]
            room = (around_payer if kind == recent.payer else around_others) // len(kinds)
            for to in kinds if nodes else []:
                found = recent.links(kind, nodes, to)
                listed, rest = _split(found, recent.own[to], shared.get(to), room)
                for node, neighbour, payments, frauds in listed.iter_rows():
                    target = place.setdefault((to, neighbour), len(place))
                    links.append(Link(place[kind, node], target, payments, frauds))
                unlisted.extend(Unlisted(place[kind, n], to, *rest) for n, *rest in rest.rows())

    expand(own, AROUND_PAYER, AROUND_OTHERS)
    expand(list(place)[len(own) :], FURTHER_OUT, FURTHER_OUT)
    nodes = [Node(k, history.names[k][n], int(recent.frauds[k][n])) for k, n in place]
    noted = [
        Shared(place[kind, node], payers, flagged, expected, among)
        for kind, counts in shared.items()
        for node, payers, flagged, expected, among in _worth_noting(counts, recent.own[kind])
    ]
    return Neighbourhood(tuple(nodes), tuple(links), tuple(unlisted), tuple(noted))


def _split(
    links: pl.DataFrame, own: int, shared: pl.DataFrame | None, room: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The links to list, and each node's count of the rest. What touches fraud is listed first."""
    neighbour = pl.col("neighbour")
    best = None if shared is None else shared.filter(pl.col("node") != own)["node"].first()
    order = neighbour == own, neighbour.eq_missing(best), "frauds", "flagged", "latest"
    links = links.sort("node", *order, descending=[False] + [True] * len(order))
    listed = pl.int_range(pl.len()).over("node") < max(room, FEWEST_LISTED)
    rest = links.filter(~listed).group_by("node", maintain_order=True)
    return (
        links.filter(listed).select("node", "neighbour", "payments", "frauds"),
        rest.agg(pl.len(), pl.col("flagged").sum()),
    )


def _worth_noting(shared: pl.DataFrame, own: int) -> list[tuple[int, int, int, float, int | None]]:
    """The payment's own node, and the best of the others if being the best does not explain it."""
    elsewhere = shared.filter(pl.col("node") != own)
    unlikely = pl.col("luck") * elsewhere.height < SIGNIFICANCE
    best = elsewhere.head(1).filter(unlikely, pl.col("flagged") >= 2)
    columns = "node", "payers", "flagged", "expected"
    return [
        *shared.filter(node=own).select(*columns, among=None).rows(),
        *best.select(*columns, among=elsewhere.height).rows(),
    ]
