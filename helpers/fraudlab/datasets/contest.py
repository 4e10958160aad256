"""The files of the 2020 graph contest of Oracle Labs and NECSTLab. See docs/investigations.md."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from fraudlab.datasets.investigation import (
    KINDS,
    MATCHES,
    RELATIONS,
    TRANSFERS,
    Investigation,
    tidy_members,
)
from fraudlab.datasets.mapping import TWIN
from fraudlab.datasets.sources import LINE, is_filler, opened
from fraudlab.datasets.values import MISSING, BadCell, as_text, parse_ids, refuse_first
from fraudlab.errors import FraudlabError

VERTICES, EDGES = "polimi.case.graphs.vertices.csv", "polimi.case.graphs.edges.csv"
MOST_BYTES = 2**30
# The vertex file's own case columns are never read: they give the answers away, and its
# publishers say that they disagree with the lists.
DETAILS = ("Name", "Address", "Person or Organisation", "Income Size Flag", "Revenue Size Flag")
ID_NAMES = ("node_id", "NodeID", "case_id", "CoreCaseGraphID", "ExtendedCaseGraphID")
SIZES = {"low": 0.0, "mid_low": 0.25, "medium": 0.5, "mid_high": 0.75, "high": 1.0}
GRADED = {
    "is similar": ("Similarity Strength", MATCHES),
    "money transfer": ("Amount Flag", TRANSFERS),
}


def read_contest(folder: Path | str) -> Investigation:
    """Read the vertices, the edges, and the training and (if present) testing lists."""
    folder = Path(folder)
    nodes = _read_nodes(folder / VERTICES)
    edges = _read_edges(folder / EDGES, nodes["id"])
    lists = [
        _read_list(path, nodes["id"]).with_columns(core=pl.lit(role == "core"))
        for part in ("training", "testing")
        for role in ("core", "extended")
        if (path := folder / f"{part}.{role}.vertices.csv").exists() or part == "training"
    ]
    listed = pl.concat(lists)
    if (coreless := listed.filter(~pl.col("core").any().over("case"))).height:
        case, file, row = coreless.select("case", "file", LINE).row(0)
        raise FraudlabError(
            f"{file}, row {row}: case '{case[:60]}' has no core node, so add one to the "
            "core list or remove the case."
        )
    return Investigation(nodes, edges, tidy_members(listed))


def _read_nodes(path: Path) -> pl.DataFrame:
    with _table(path, ("node_id", "Label"), DETAILS) as rows:
        party = {"person": False, "organisation": True}
        income, revenue = (_meaning(rows[name], SIZES, pl.Float64) for name in DETAILS[3:])
        nodes = pl.select(
            id=_ids(rows["node_id"]),
            kind=_meaning(rows["Label"], {kind: kind for kind in KINDS}, pl.Enum(KINDS), True),
            name=rows["Name"].fill_null(rows["Address"]),
            organisation=_meaning(rows["Person or Organisation"], party, pl.Boolean),
            size=income.fill_null(revenue),
        )
    if nodes.is_empty():
        raise FraudlabError(f"{path} has a header but no nodes.")
    first = nodes["id"].is_first_distinct()
    differs = ~first & nodes.to_struct().is_first_distinct()
    if differs.any():
        at = differs.arg_true()[0]
        warnings.warn(
            f"{path}, row {rows[LINE][at]}: node '{nodes['id'][at][:60]}' is repeated with other "
            f"details ({differs.sum():,} such rows in all), and its first row is the one used.",
            stacklevel=3,
        )
    return nodes.filter(first)


def _read_edges(path: Path, ids: pl.Series) -> pl.DataFrame:
    flags = tuple(flag for flag, _ in GRADED.values())
    with _table(path, ("from_id", "to_id", "Label"), flags) as rows:
        labels = {label: label for label in (*RELATIONS[:2], *GRADED)}
        relation = label = _meaning(rows["Label"], labels, pl.String, True)
        for name, (flag, relations) in GRADED.items():
            grades = {each.split()[0]: each for each in relations}
            graded = _meaning(rows[flag], grades, pl.String, label == name)
            relation = graded.zip_with(label == name, relation)
        source, target = (_numbers(rows[end], ids) for end in ("from_id", "to_id"))
    edges = pl.select(source=source, target=target, relation=relation.cast(pl.Enum(RELATIONS)))
    return edges.filter(pl.col("source") != pl.col("target")).unique().sort(pl.all())


def _read_list(path: Path, ids: pl.Series) -> pl.DataFrame:
    with _table(path, ("CaseID", "NodeID"), ()) as rows:
        case, node = _ids(rows["CaseID"]), _numbers(rows["NodeID"], ids)
    return rows.select(LINE, case=case, node=node, file=pl.lit(str(path)))


def _ids(cells: pl.Series) -> pl.Series:
    ids = parse_ids(cells, repeats=False)
    refuse_first(cells, ids.is_null(), "but every row needs an id there")
    return ids


def _numbers(cells: pl.Series, ids: pl.Series) -> pl.Series:
    lookup = ids.to_frame("id").with_columns(number=pl.int_range(pl.len()))
    numbers = _ids(cells).to_frame("id").join(lookup, "id", "left", maintain_order="left")["number"]
    refuse_first(cells, numbers.is_null(), f"which is not in {VERTICES}: add it or remove the row")
    return numbers


def _meaning(
    cells: pl.Series, meanings: Mapping[str, Any], dtype: Any, needed: bool | pl.Series = False
) -> pl.Series:
    """Look each cell up, however it is spelt. It may be empty unless `needed`."""
    spelt = {_key(word): meaning for word, meaning in meanings.items()}
    distinct = cells.unique().drop_nulls()
    found = pl.Series([spelt.get(_key(word)) for word in distinct], dtype=dtype)
    result = cells.replace_strict(distinct, found, default=None, return_dtype=dtype)
    filled = ~cells.str.to_lowercase().is_in(MISSING).fill_null(True)
    advice = f"but should be one of {', '.join(meanings)}"
    refuse_first(cells, result.is_null() & (filled | needed), advice)
    return result


def _key(word: str) -> str:
    """The files and their description write `node_id` and `NodeID`, `Has Account` and so on."""
    key = re.sub(r"[\s_-]", "", word.casefold()).replace("organiz", "organis")
    return re.sub(r"^(core|extended)casegraphid$", "caseid", key)


@contextmanager
def _table(
    path: Path, needed: tuple[str, ...], optional: tuple[str, ...]
) -> Iterator[pl.DataFrame]:
    """The named columns as text, beside `LINE`. A bad cell found meanwhile is given its row."""
    if not path.is_file():
        raise FraudlabError(f"There is no file {path}: name the folder of the contest's files.")
    if path.stat().st_size > MOST_BYTES:
        raise FraudlabError(f"{path} is over the limit of {MOST_BYTES >> 30} GB: use part of it.")
    wanted = [*needed, *optional]
    with opened(path, "utf-8", [*wanted, *ID_NAMES], encoding_advice="") as (frame, first):
        cells = frame.collect(engine="streaming")
    names = cells.columns
    keys = [_key(name.split(TWIN)[0]) for name in names]
    if not set(map(_key, needed)) <= set(keys):
        raise FraudlabError(f"{path} has no header that names {', '.join(needed)}: add one.")
    if twice := [name for name in wanted if keys.count(_key(name)) > 1]:
        raise FraudlabError(f"{path}, row {first - 1}: two columns mean '{twice[0]}': remove one.")
    cells = cells.with_columns(pl.int_range(pl.len()).alias(LINE) + first).filter(~is_filler(names))
    found = dict(zip(keys, cells[:, : len(keys)], strict=True))
    absent = pl.repeat(None, len(cells), eager=True)
    texts = {name: as_text(found.get(_key(name), absent)).str.normalize("NFKC") for name in wanted}
    rows = cells.select(LINE, **texts)
    try:
        yield rows
    except BadCell as error:
        raise FraudlabError(f"{path}, row {rows[LINE][error.row]}: {error}.") from None
