"""Records in, entities out: normalise, block, compare, score and cluster."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from fraudlab.datasets.entity_graphs import EDGES, RECORD_FEATURES, RECORDS, Entities
from fraudlab.entities.identity import normalise, without_placeholders
from fraudlab.entities.linkage import fit_linker, score_pairs
from fraudlab.entities.records import read_records
from fraudlab.errors import FraudlabError

MOST_RECORDS = 1_000_000  # half a million take about 3 GB
PERSONAL = ("given_name", "date_of_birth", "national_id")


@dataclass(frozen=True)
class Resolution:
    """`entity` numbers each record's entity from 0. `links` are the scored pairs that were kept."""

    entity: np.ndarray
    links: pl.DataFrame


def resolve(
    records: Any, threshold: float = 0.0, households: bool = True, seed: int = 0
) -> Resolution:
    """Group records by person. `threshold` is in bits, and 0 means more likely than not.

    `records` is a Polars or pandas frame, or a path, whose rows are those of `read_records`.
    Set `households` to False only if no two of the people live together.
    """
    records = read_records(records, most=MOST_RECORDS)
    links = find_links(normalise(records), threshold, households, seed)
    return Resolution(cluster(links, len(records)), links)


def find_links(
    details: pl.DataFrame, threshold: float, households: bool, seed: int = 0
) -> pl.DataFrame:
    """The pairs of normalised records that are one person."""
    links = score_pairs(fit_linker(without_placeholders(details), seed), at_least=threshold)
    return links.filter(personal_weight(links) >= 0) if households else links


def personal_weight(pairs: pl.DataFrame) -> pl.Series:
    """The evidence from details that housemates do not share. Below 0, it speaks of two people."""
    return pairs.select(name for name in PERSONAL if name in pairs.columns).sum_horizontal()


def cluster(links: pl.DataFrame, count: int) -> np.ndarray:
    """An entity number for each of `count` records: the connected components of the links."""
    matrix = coo_array((np.ones(len(links)), (links["a"], links["b"])), (count, count))
    return connected_components(matrix, directed=False)[1]


def entity_graphs(records: Any, resolution: Resolution, fraud: ArrayLike | None = None) -> Entities:
    """One tree per entity, made of its strongest links. `records` come oldest first.

    R1 marks a link with the same names and address, and R2 one with the same email. `fraud` is a
    label per record, and an entity takes the highest that is known.
    """
    records = read_records(records)
    if missing := [name for name in RECORD_FEATURES if name not in records.columns]:
        raise FraudlabError(f"The records have no column '{missing[0]}': add it, if only as 0.")
    # Ties go to the oldest record, so that identical records make a star around the first.
    links = resolution.links.sort(-pl.col("weight").round(6), "b", "a")
    ranks = coo_array((np.arange(len(links)) + 1, (links["a"], links["b"])), (len(records),) * 2)
    tree = links[minimum_spanning_tree(ranks).data.astype(int) - 1]

    def same(name: str) -> pl.Series:
        return tree.get_column(f"same_{name}", default=pl.repeat(False, len(tree), eager=True))

    nodes = records.select(pl.Series("entity", resolution.entity), *RECORD_FEATURES).with_columns(
        place=pl.int_range(pl.len()).over("entity")
    )
    edges = tree.select(
        entity=nodes["entity"].gather(tree["a"]),
        a=nodes["place"].gather(tree["a"]),
        b=nodes["place"].gather(tree["b"]),
        R1=same("given_name") & same("surname") & same("address"),
        R2=same("email"),
    )
    labels = np.full(resolution.entity.max() + 1, np.nan)
    if fraud is not None:
        np.fmax.at(labels, resolution.entity, np.asarray(fraud, dtype=float))
    return Entities(
        labels,
        nodes.drop("place").cast(RECORDS).sort("entity", maintain_order=True),
        edges.cast(EDGES).sort("entity", "a", "b"),
    )
