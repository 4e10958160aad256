"""resolve."""

import logging
import warnings
from pathlib import Path
from typing import Any

import click

from fraudlab.cli import options
from fraudlab.errors import FraudlabError
from fraudlab.wording import count

log = logging.getLogger(__name__)


@click.command
@click.argument("paths", type=Path, nargs=-1, required=True, metavar="RECORDS [RECORDS ...]")
@options.table_out
@click.option("--columns", type=Path, metavar="FILE", help="the mapping, for unusual column names")
@click.option(
    "--previous", type=Path, metavar="FILE", help="an earlier --out, whose ids carry over"
)
@click.option("--afresh", is_flag=True, help="start the ids anew, although --out exists")
@click.option(
    "--threshold",
    type=click.IntRange(-20, 60),
    default=0,
    metavar="BITS",
    help="the least weight of a link; 0 means more likely than not",
)
@click.option(
    "--households/--no-households", default=True, help="whether some of the people live together"
)
@click.option("--force", is_flag=True, help="go on although most previous records are gone")
def resolve(
    paths: tuple[Path, ...], out: Path, previous: Path | None, afresh: bool, **how: Any
) -> None:
    """Group the records that describe one person, with the evidence for each link."""
    if out.resolve() in map(Path.resolve, paths):
        raise FraudlabError(f"{out} is a file of records: give --out another path.")
    if previous and afresh:
        raise FraudlabError("Give --previous or --afresh, not both.")
    from fraudlab.pipeline import record_files

    record_files.check_table_paths(out)
    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = lambda message, *_, **__: log.warning("%s", message)
        if out.exists() and out.stat().st_size and not (previous or afresh):
            log.info("Carrying over the ids in %s. To start anew, add --afresh.", previous := out)
        resolved = record_files.resolve_files(paths, previous=previous, **how)
    record_files.save_resolved(resolved, out)
    entities, sizes = resolved.entities, resolved.entities["entity"].unique_counts()
    print(
        f"{count(len(entities), 'record')} make {count(len(sizes), 'entity')}. "
        f"The largest has {count(sizes.sort()[-1], 'record')}."
    )
    if previous:
        changes = resolved.changes.filter(run=entities["run"][0])["change"]
        merges, splits, removed = (
            int(changes.str.contains(word).sum()) for word in ("merge", "split", "removed")
        )
        print(
            f"Ids carried over, but for {count(merges, 'merge')}, {count(splits, 'split')} and "
            f"{count(removed, 'entity')} with no record left."
        )
    links, changed, _ = record_files.table_paths(out).values()
    print(f"Wrote {out}, {links.name} and {changed.name}.")
