"""Entities in JSON Lines, one to a line. The format is in docs/investigations.md."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fraudlab.datasets.entity_graphs import EDGES, MATCH_RULES, RECORD_FEATURES, RECORDS, Entities
from fraudlab.errors import FraudlabError
from fraudlab.files import written_whole

MOST_BYTES = 2**28
LARGEST_NUMBER = 1e15


def read_entities(path: str | Path) -> Entities:
    """Read a file, or raise an error that names the first line at fault."""
    path = Path(path)
    if not path.is_file():
        raise FraudlabError(f"There is no file {path}.")
    if path.stat().st_size > MOST_BYTES:
        raise FraudlabError(f"{path} is over the limit of {MOST_BYTES >> 20} MB: split it.")
    labels: list[float] = []
    records: list[tuple] = []
    edges: list[tuple] = []
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    label, own_records, own_edges = _entity(line, f"{path}, line {number}")
                    records += [(len(labels), *record) for record in own_records]
                    edges += [(len(labels), *edge) for edge in own_edges]
                    labels.append(label)
    except UnicodeError:
        raise FraudlabError(f"{path} is not UTF-8 text: unpack it, or save it as UTF-8.") from None
    if not labels:
        raise FraudlabError(f"{path} is empty.")
    return Entities(
        np.array(labels),
        pl.DataFrame(records, RECORDS, orient="row"),
        pl.DataFrame(edges, EDGES, orient="row"),
    )


def write_entities(entities: Entities, path: str | Path) -> None:
    """Write what `read_entities` reads. A record's id is its place in its entity."""
    numbered = entities.records.with_columns(id=pl.int_range(pl.len()).over("entity"))
    records = numbered.group_by("entity").agg(records=pl.struct("id", *RECORD_FEATURES))
    edges = entities.edges.group_by("entity").agg(edges=pl.struct("a", "b", *MATCH_RULES))
    lines = (
        pl.DataFrame({"entity": np.arange(len(entities)), "fraud": entities.fraud})
        .join(records, on="entity", maintain_order="left")
        .join(edges, on="entity", how="left", maintain_order="left")
        .select(
            pl.col("fraud").fill_nan(None).cast(pl.Int8), "records", pl.col("edges").fill_null([])
        )
    )
    with written_whole(Path(path)) as draft:
        lines.write_ndjson(draft)


def _entity(line: str, where: str) -> tuple[float, list[tuple], list[tuple]]:
    try:
        entity = json.loads(line)
    except (ValueError, RecursionError):
        entity = None
    if not isinstance(entity, dict):
        raise FraudlabError(
            f"{where} is not one whole JSON object ({line.strip()[:40]!r}): "
            "write each entity on a single line."
        )
    label = entity.get("fraud")
    if label not in (0, 1, None):
        raise FraudlabError(f"{where} has {_shown(label)} for 'fraud': use 1, 0 or null.")
    listed = [found for key in ("records", "data") if (found := _objects(entity, key, where))]
    if len(listed) != 1:
        raise FraudlabError(
            f"{where} must list its records under just one of 'records' and 'data'."
        )

    records: dict[str, tuple] = {}
    for record in listed[0]:
        name = _id(record, "id", where)
        values = tuple(_number(record, key, where) for key in RECORD_FEATURES)
        if records.setdefault(name, values) != values:
            message = f"{where} gives record {_shown(name)} two sets of values: the first is kept."
            warnings.warn(message, stacklevel=3)
    place = {name: at for at, name in enumerate(records)}

    rules: dict[tuple[int, int], list[int]] = {}
    for edge in _objects(entity, "edges", where):
        a, b = _id(edge, "a", where), _id(edge, "b", where)
        if missing := [end for end in (a, b) if end not in place]:
            raise FraudlabError(
                f"{where} has an edge to record {_shown(missing[0])}, which is not among that "
                "line's records: add the record or remove the edge."
            )
        matched = [_flag(edge, key, where) for key in MATCH_RULES]
        if a != b:
            before = rules.get((place[a], place[b]), matched)
            rules[place[a], place[b]] = list(map(max, before, matched))
    edges = [(*ends, *matched) for ends, matched in rules.items()]
    return np.nan if label is None else float(label), list(records.values()), edges


def _objects(entity: dict, key: str, where: str) -> list[dict]:
    found = [] if entity.get(key) is None else entity[key]
    if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
        raise FraudlabError(f"{where} has {_shown(found)} for '{key}': use a list of objects.")
    return found


def _id(item: dict, key: str, where: str) -> str:
    name = item.get(key)
    if isinstance(name, float) and name.is_integer() and abs(name) < LARGEST_NUMBER:
        name = int(name)  # a data frame with a gap in it writes 3 as 3.0
    if type(name) not in (int, str):
        raise _refusal(item, key, where, "a whole number or a string")
    return str(name)


def _number(item: dict, key: str, where: str) -> float:
    if type(item.get(key)) not in (int, float) or not abs(item[key]) < LARGEST_NUMBER:
        raise _refusal(item, key, where, "a plain number, such as 12.5")
    return float(item[key])


def _flag(item: dict, key: str, where: str) -> int:
    if item.get(key) not in (0, 1):
        raise _refusal(item, key, where, "1 or 0")
    return int(item[key])


def _refusal(item: dict, key: str, where: str, wanted: str) -> FraudlabError:
    found = f"{_shown(item[key])} for '{key}'" if key in item else f"no '{key}' in {_shown(item)}"
    return FraudlabError(f"{where} has {found}: give {wanted}.")


def _shown(value: Any) -> str:
    return json.dumps(value)[:60]
