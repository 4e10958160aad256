"""What a ranker knows about a candidate: itself, and how it is tied to one case's core."""

import numpy as np
import polars as pl

from fraudlab.cases.graphs import ROLES, CaseGraphs
from fraudlab.datasets.investigation import KINDS, RELATIONS, Investigation
from fraudlab.graphs.pagerank import Links


def own_features(investigation: Investigation, graphs: CaseGraphs) -> pl.DataFrame:
    """What the records say, with no edge read: kind, size, and names shared with the core."""
    rows = graphs.rows.hstack(investigation.nodes[graphs.rows["node"]])
    name = pl.col("name").str.to_lowercase()
    # A firm's own word comes first, and a person's surname last.
    word = pl.when("organisation").then(name.str.extract(r"^(\S+)"))
    rows = rows.with_columns(name=name, word=word.otherwise(name.str.extract(r"(\S+)$")))
    is_party = pl.col("organisation").is_not_null()
    return rows.select(
        *((pl.col("kind") == kind).alias(f"is {kind}") for kind in KINDS),
        pl.col("organisation", "size").fill_null(0),
        *(
            (is_party & pl.col(part).is_not_null() & pl.col("core").any().over("case", part)).alias(
                f"core has its {part}"
            )
            for part in ("name", "word")
        ),
        pl.col("core").sum().over("case").log1p().alias("core size"),
    ).cast(pl.Float32)


def degree_features(links: Links, graphs: CaseGraphs) -> pl.DataFrame:
    """The logarithm of one more than a node's edges in the whole graph, by relation."""
    counts = links.degree_by_relation[graphs.rows["node"].to_numpy()]
    columns = np.log1p(np.column_stack([counts, counts.sum(1)]), dtype=np.float32)
    return pl.DataFrame(columns, [f"degree: {name}" for name in (*RELATIONS, "all")], orient="row")


def arriving(values: np.ndarray, graphs: CaseGraphs) -> np.ndarray:
    """[rows, roles]: the sum of `values` over each row's neighbours, role by role."""
    source, target, role = graphs.edges.to_numpy().T
    sums = np.bincount(target * len(ROLES) + role, values[source], len(values) * len(ROLES))
    return sums.reshape(-1, len(ROLES))


def path_features(links: Links, graphs: CaseGraphs) -> pl.DataFrame:
    """How the core reaches a candidate: by which last edge, and in how many steps."""
    core = graphs.rows["core"].to_numpy().astype(float)
    degree = links.degree[graphs.rows["node"]].clip(1)
    walked = graphs.rows.select(
        "pagerank",
        rank=pl.int_range(pl.len()).over("case") - pl.col("core").sum().over("case"),
        share_of_best=(pl.col("pagerank") / pl.col("pagerank").max().over("case")).fill_null(1),
    )
    one_step = arriving(core, graphs)
    two_steps = arriving(one_step.sum(1) / degree, graphs)  # a hub passes little to each neighbour
    groups = {
        "one step": one_step,
        "two steps": two_steps,
        "three steps": arriving(two_steps.sum(1) * (1 - core) / degree, graphs),
        "neighbours' pagerank": arriving(walked["share_of_best"].to_numpy(), graphs),
    }
    columns = {
        f"{group}: {role}": column
        for group, sums in groups.items()
        for role, column in zip((*ROLES, "all"), (*sums.T, sums.sum(1)), strict=True)
    }
    inside = arriving(np.ones(len(core)), graphs).sum(1) / degree
    return walked.with_columns(**columns, share_of_edges_inside=inside).cast(pl.Float32)


def candidate_features(
    investigation: Investigation, links: Links, graphs: CaseGraphs
) -> pl.DataFrame:
    """All three groups, for every row of `graphs`."""
    own = own_features(investigation, graphs)
    return own.hstack(degree_features(links, graphs)).hstack(path_features(links, graphs))
