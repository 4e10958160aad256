"""Files of records in, three tables out: the entities, their links, and the changes of id."""

import logging
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from fraudlab.datasets.sources import is_filler, opened
from fraudlab.entities.records import NAME, NAMES
from fraudlab.entities.sources import PLACE, normalise_sources, read_sources
from fraudlab.entities.stable_ids import CHANGES, carry_ids, run_of, same_records
from fraudlab.errors import FraudlabError
from fraudlab.files import (
    MARKED_FORMULA,
    check_replaceable,
    check_table_path,
    check_writable,
    for_spreadsheets,
    write_table,
)
from fraudlab.pipeline.resolution import MOST_RECORDS, cluster, find_links
from fraudlab.wording import count

log = logging.getLogger(__name__)
ENTITIES = ["entity", *PLACE, "run"]
LINKS = ["entity", *(f"{name}_{end}" for end in "ab" for name in PLACE), "weight"]
EVIDENCE = [name + end for name in (*NAMES, "address") for end in ("", "_bits")]
# For each table, the columns that it starts with, and those that may follow.
LAYOUTS = {
    "entities": (ENTITIES, list(NAMES)),
    "links": (LINKS, EVIDENCE),
    "changes": (CHANGES.names(), []),
}


@dataclass(frozen=True)
class Resolved:
    """`entities` has a row for each record, in the files' order. `changes` spans all runs."""

    entities: pl.DataFrame
    links: pl.DataFrame
    changes: pl.DataFrame


def resolve_files(
    paths: Sequence[Path | str],
    columns: Path | str | None = None,
    previous: Path | str | None = None,
    threshold: float = 0.0,
    households: bool = True,
    force: bool = False,
) -> Resolved:
    """Group the files' records by person. Ids carry over from the `previous` table of entities."""
    earlier = _read_previous(Path(previous)) if previous else None
    records = read_sources(list(map(Path, paths)), Path(columns) if columns else None, MOST_RECORDS)
    records, details = _in_order(records)
    link = partial(find_links, threshold=threshold, households=households)
    old_ids, changes, run = pl.Series(dtype=pl.String), CHANGES.to_frame(), 1
    pairs = pl.DataFrame(schema={"old": pl.UInt32, "new": pl.UInt32})
    if earlier:
        old, changes = earlier
        old_ids, pairs = _recognise(old, records, details, link, force)
        run = old["run"][0] + 1
    log.info("Learning the weights and comparing %s", count(len(records), "record"))
    links = link(details)
    ids, changed = carry_ids(pl.Series(cluster(links, len(records))), old_ids, pairs, run)
    records = records.with_columns(entity=ids, run=run)
    return Resolved(
        records.sort("position").select(*ENTITIES, pl.exclude(*ENTITIES, "position")),
        _evidence(links, records),
        pl.concat([changes, changed]),
    )


def table_paths(out: Path) -> dict[str, Path]:
    """The entities come last, so that a run which is cut short leaves the ids as they were."""
    beside = {name: out.with_stem(f"{out.stem}.{name}") for name in ("links", "changes")}
    return beside | {"entities": out}


def check_table_paths(out: Path) -> None:
    """Refuse to replace anything but earlier output. Call it before slow work."""

    def is_own(table: str, rows: pl.DataFrame) -> bool:
        first, rest = LAYOUTS[table]
        return rows.columns[: len(first)] == first and set(rows.columns) <= {*first, *rest}

    check_table_path(out)
    check_writable(out.parent, "the entities")
    for table, path in table_paths(out).items():
        check_table_path(path)
        check_replaceable(path, f"a table of {table}", partial(is_own, table))


def save_resolved(resolved: Resolved, out: Path | str) -> None:
    """Write the entities to `out`, and the other two tables beside it."""
    check_table_paths(Path(out))
    for table, path in table_paths(Path(out)).items():
        write_table(for_spreadsheets(getattr(resolved, table), path), path)


def _in_order(records: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The records and their normalised details, in an order that owes nothing to the files'."""
    typed = [name for name in NAMES if name in records.columns]
    records = records.with_row_index("position").sort("source", "id", *typed, maintain_order=True)
    details = normalise_sources(records)
    details = details.select(name for name in NAMES if name in details.columns)
    order = details.select(pl.arg_sort_by(details.columns, maintain_order=True)).to_series()
    return records[order], details[order]


def _recognise(
    old: pl.DataFrame,
    new: pl.DataFrame,
    details: pl.DataFrame,
    link: Callable[[pl.DataFrame], pl.DataFrame],
    force: bool,
) -> tuple[pl.Series, pl.DataFrame]:
    """The old records' entity ids, and which `new` record each `old` one is."""
    with warnings.catch_warnings(action="ignore"):  # they were given when the records were new
        old, old_details = _in_order(old)
    shared = pl.col(name for name in details.columns if name in old_details.columns)
    key = pl.concat_str(shared.fill_null(""), separator="|").alias("details")
    pairs = same_records(old.hstack(old_details.select(key)), new.hstack(details.select(key)))
    # An id column that is numbered afresh at each export pairs strangers.
    before, after = old_details[pairs["old"]], details[pairs["new"]]
    known = pl.select(pl.any_horizontal(before[n].eq_missing(after[n]) for n in NAME).sum()).item()
    if known < len(old) / 2 and not force:
        raise FraudlabError(
            f"Only {known:,} of the {len(old):,} previous records are in these files: name the old "
            'files as well as the new, or map id = "" if the ids are numbered afresh. If the rest '
            "are really gone, add --force."
        )
    # An entity none of whose records is recognised may only have been edited.
    gone = (~old["entity"].is_in(old["entity"].gather(pairs["old"]).implode())).arg_true()
    if len(gone) and len(pairs) < len(new):
        log.info("Looking for %s among the new ones", count(len(gone), "missing record"))
        with warnings.catch_warnings(action="ignore"):
            links = link(pl.concat([details, old_details[gone]], how="diagonal"))
        edits = (
            links.filter(pl.col("a") >= len(new), pl.col("b") < len(new))
            .filter(~pl.col("b").is_in(pairs["new"].implode()))
            .sort(-pl.col("weight"), "a", "b")
            .filter(pl.col("a").is_first_distinct())
            .filter(pl.col("b").is_first_distinct())
        )
        found = pl.DataFrame({"old": gone.gather(edits["a"] - len(new)), "new": edits["b"]})
        pairs = pl.concat([pairs, found.cast(pairs.schema)])
    return old["entity"], pairs


def _evidence(links: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """Each link's records and weight, and each detail's level and part in that weight."""
    places = records.select("entity", *PLACE)
    ends = (places[links[end]].select(pl.col(PLACE).name.suffix(f"_{end}")) for end in "ab")
    columns = [pl.col("weight").round(2)]
    for name in (name for name in EVIDENCE if name in links.columns):
        bits = pl.col(name).cast(pl.Float64).round(2)
        columns += [pl.col(f"level_{name}").cast(pl.String).alias(name), bits.alias(f"{name}_bits")]
    parts = [places[links["a"]].select("entity"), *ends, links.select(columns)]
    return pl.concat(parts, how="horizontal").sort("entity", "weight", maintain_order=True)


def _read_previous(path: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The entities, and the changes up to their run."""
    old = _read_table(path, "entities")
    number = pl.max_horizontal(pl.col("run").cast(pl.Int64, strict=False), run_of("entity"))
    if old.is_empty() or old.select(run_of("entity"), "source").null_count().row(0) != (0, 0):
        raise FraudlabError(f"{path} has lost ids or sources: use the file as resolve wrote it.")
    old, changes = old.with_columns(run=number.max()), CHANGES.to_frame()
    if (beside := table_paths(path)["changes"]).is_file():
        changes = _read_table(beside, "changes").cast(CHANGES, strict=False)
    return old, changes.filter(pl.col("run") <= old["run"][0])


def _read_table(path: Path, table: str) -> pl.DataFrame:
    """As text, without the marks of `for_spreadsheets`."""
    first, rest = LAYOUTS[table]
    with opened(path, "utf-8", first, encoding_advice="") as (frame, _):
        names = frame.collect_schema().names()
        rows = frame.filter(~is_filler(names)).collect()
    if missing := [name for name in first if name not in names]:
        raise FraudlabError(
            f"{path} has no column '{missing[0]}', so it is not a table of {table}: give "
            "--previous the --out of an earlier run."
        )
    text = pl.col(name for name in first + rest if name in names).cast(pl.String)
    if path.suffix.lower() == ".csv":
        text = text.str.replace(MARKED_FORMULA, "$1")
    return rows.select(text)
