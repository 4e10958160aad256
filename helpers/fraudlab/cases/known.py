"""Finding a list of known bad ids among a graph's nodes."""

import logging
import os
from typing import Any

import numpy as np
import polars as pl

from fraudlab.cases.contacts import ContactGraph, entity_kinds
from fraudlab.datasets.id_lists import read_id_list
from fraudlab.datasets.mapping import Mapping, folded
from fraudlab.errors import FraudlabError
from fraudlab.wording import count

log = logging.getLogger(__name__)


def entity_titles(mapping: Mapping) -> dict[str, str]:
    """The kind of node that each name stands for: a column's, an entity's, or the kind's own."""
    kinds = entity_kinds(mapping)
    columns = {column: kinds[name] for name, column in mapping.entities.items()}
    titles = columns | kinds | {kind: kind for kind in kinds.values()}
    return {folded(title): kind for title, kind in titles.items()}


def entity_of(title: str, mapping: Mapping) -> str:
    if kind := entity_titles(mapping).get(folded(title)):
        return kind
    names = ", ".join(mapping.entities)
    raise FraudlabError(f"The table has no entity '{title}': choose from {names}.")


def find_known(
    graph: ContactGraph, ids: Any, entity: str | None, column: str | None, skip_unknown: bool
) -> np.ndarray:
    """Whether each node is in `ids`, which is a file, a frame or a sequence.

    An id's entity is `entity`, or its row's `entity`, or its header, or the only one that has it.
    """
    kinds = entity_titles(graph.mapping)
    if not (isinstance(ids, str | os.PathLike) or hasattr(ids, "columns")):
        ids = pl.DataFrame({"id": [str(each) for each in ids]}, {"id": pl.String})
    stated = entity_of(entity, graph.mapping) if entity else None
    nodes = graph.nodes.with_row_index("node").filter(
        pl.col("entity") == stated if stated else True
    )
    headers = [title for title, kind in kinds.items() if stated in (kind, None)]
    listed = read_id_list(ids, nodes["id"], [*headers, "id"], column)
    rows = pl.DataFrame({"id": listed.ids, "line": listed.lines})
    rows = rows.with_columns(said=pl.lit(stated or kinds.get(folded(listed.ids.name)), pl.String))
    for cells in listed.others:
        if folded(cells.name) == "entity" and not stated:
            said = [entity_of(str(title), graph.mapping) if title else None for title in cells]
            rows = rows.with_columns(said=pl.Series(said, dtype=pl.String))
    fits = pl.col("said").is_null() | (pl.col("said") == pl.col("entity"))
    found = rows.join(nodes, "id", maintain_order="left_right").filter(fits)

    if len(twice := found.filter(pl.col("line").is_duplicated())):
        first, second = twice.head(2).to_dicts()
        raise FraudlabError(
            f"{listed.source}, row {first['line']}: {first['id']!r} is ambiguous, as the entities "
            f"'{first['entity']}' and '{second['entity']}' both have it: name one with --entity, "
            "or give the list a column called entity."
        )
    if len(missing := rows.join(found, "line", "anti", maintain_order="left")):
        some = [f"{name[:60]!r} in row {line}" for name, line, _ in missing.head(5).rows()]
        lacks = (
            f"{listed.source} has {count(len(missing), missing['said'][0] or 'id')} that the table "
            f"lacks ({', '.join(some)}{', ...' * (len(missing) > len(some))})"
        )
        if found.is_empty():
            raise FraudlabError(f"{lacks}, and no other: check that it belongs to this table.")
        if not skip_unknown:
            raise FraudlabError(f"{lacks}: correct the list, or add --skip-unknown.")
        log.warning("Left out: %s.", lacks)
    return np.isin(np.arange(len(graph.nodes)), found["node"])
