"""Who is near a case's core, for many cases at once and without touching the rest of the graph.

A batch of cases is a sparse matrix with a row per case and a column per node.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from fraudlab.datasets.investigation import RELATIONS, Investigation

TOLERANCE = 4e-4


@dataclass(frozen=True)
class Walk:
    """The settings of personalised PageRank. A score is divided by degree ** `hub_penalty`."""

    restart: float = 0.15
    hub_penalty: float = 0.0
    weights: tuple[float, ...] = (1.0,) * len(RELATIONS)


class Links:
    """An investigation's edges, taken both ways, laid out so that any weighting is quick."""

    def __init__(self, edges: pl.DataFrame, num_nodes: int) -> None:
        back = edges.with_columns(source="target", target="source")
        both = pl.concat([edges, back]).sort("source", maintain_order=True)
        self.neighbour = both["target"].to_numpy()
        self.relation = both["relation"].to_physical().to_numpy()
        self.degree = np.bincount(both["source"], minlength=num_nodes)
        self.offsets = np.append(0, self.degree.cumsum())

    @classmethod
    def of(cls, investigation: Investigation) -> "Links":
        return cls(investigation.edges, investigation.nodes.height)

    @cached_property
    def degree_by_relation(self) -> np.ndarray:
        """[nodes, relations]. Kept, or each batch of cases would read the whole graph again."""
        source = np.repeat(np.arange(len(self.degree)), self.degree)
        size = len(self.degree) * len(RELATIONS)
        counts = np.bincount(source * len(RELATIONS) + self.relation, minlength=size)
        return counts.reshape(-1, len(RELATIONS))

    def matrix(self, weights: tuple[float, ...] = Walk.weights) -> sparse.csr_array:
        values = np.array(weights, np.float32)[self.relation]
        return sparse.csr_array((values, self.neighbour, self.offsets), (len(self.degree),) * 2)


def push(
    start: sparse.csr_array, steps: sparse.csr_array, restart: float, least: np.ndarray
) -> sparse.csr_array:
    """Personalised PageRank, by Andersen, Chung and Lang's pushes.

    `steps[a, b]` is the chance of a step from a to b. Node a passes on what is waiting there
    only if that is at least `least[a]`, so the walk never spreads over the whole graph.
    """
    waiting, passed = start.copy(), start * 0
    while (ready := waiting.data >= least[waiting.indices]).any():
        moving = waiting.copy()
        moving.data *= ready
        moving.eliminate_zeros()
        passed = passed + moving
        waiting = waiting - moving + (1 - restart) * moving @ steps
    return restart * (passed + waiting)


def pagerank(
    links: Links, members: pl.DataFrame, walk: Walk, tolerance: float = TOLERANCE
) -> pl.DataFrame:
    """`case`, `node` and `score` for the nodes that a walk from each case's core reaches.

    Past its core's own edges, a case visits at most 1 / (tolerance * restart) in any graph.
    """
    cases, core = core_matrix(links, members)
    steps = links.matrix(walk.weights)
    steps.data /= np.repeat(steps.sum(1).clip(1e-30), links.degree)  # all may weigh 0
    start = sparse.csr_array(core / core.sum(1)[:, None])
    degree = links.degree.clip(1)
    # A core node always passes its share on, or a case opened on a hub would have no candidates.
    first_step = (1 - walk.restart) * start @ steps
    scores = push(first_step, steps, walk.restart, tolerance * degree) + walk.restart * start
    scores.data /= degree[scores.indices] ** walk.hub_penalty
    return _beyond_core(scores, core, cases)


def within_two_hops(links: Links, members: pl.DataFrame) -> pl.DataFrame:
    """Every node within two hops of a case's core, with a score of 1."""
    cases, core = core_matrix(links, members)
    adjacency = links.matrix()
    one_hop = core @ adjacency
    return _beyond_core((one_hop + one_hop @ adjacency).sign(), core, cases)


def overlap(links: Links, members: pl.DataFrame) -> pl.DataFrame:
    """Neighbours shared with the core, each worth 1 / its degree, and edges to it worth 1."""
    cases, core = core_matrix(links, members)
    adjacency = links.matrix()
    one_hop = core @ adjacency
    shared = sparse.csr_array(one_hop / links.degree.clip(1)) @ adjacency
    return _beyond_core(one_hop + shared, core, cases)


def core_matrix(links: Links, members: pl.DataFrame) -> tuple[pl.Series, sparse.csr_array]:
    """The cases in order, and a row for each with 1 at its core nodes."""
    core = members.filter("core")
    cases = core["case"].unique().sort()
    places = (core["case"].rank("dense") - 1).to_numpy(), core["node"].to_numpy()
    ones = np.ones(core.height, np.float32)
    return cases, sparse.csr_array((ones, places), (len(cases), len(links.degree)))


def _beyond_core(
    scores: sparse.csr_array, core: sparse.csr_array, cases: pl.Series
) -> pl.DataFrame:
    kept = (scores - scores * core).tocoo()
    columns = {"case": cases.gather(kept.row), "node": kept.col.astype(np.int64)}
    return pl.DataFrame(columns | {"score": kept.data})
