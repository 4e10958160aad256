"""expand."""

from pathlib import Path
from typing import Any

import click

from fraudlab.cli import options
from fraudlab.errors import FraudlabError
from fraudlab.files import check_own_files

MOST_SUSPECTS = 5_000


@click.command
@click.argument("path", type=Path, metavar="TABLE")
@click.option("--known", type=Path, required=True, metavar="FILE", help="a list of bad ids")
@options.folder_out
@options.columns()
@click.option(
    "--top",
    type=click.IntRange(1, MOST_SUSPECTS),
    default=100,
    metavar="N",
    help="the most suspects of an entity that get evidence and a ring",
)
@click.option("--entity", metavar="NAME", help="whose ids are listed, if that is ambiguous")
@click.option("--id-column", metavar="NAME", help="(default: the one that holds the table's ids)")
@click.option("--skip-unknown", is_flag=True, help="leave out ids that the table lacks")
@options.seed
def expand(path: Path, known: Path, out: Path, columns: Path | None, **how: Any) -> None:
    """Rank suspects and draw their rings, from known bad ids."""
    if not known.is_file() or not known.stat().st_size:
        raise FraudlabError(f"{known} is missing or empty: give --known a file of bad ids.")
    from fraudlab.cases import suspects
    from fraudlab.cases.contacts import only_contacts
    from fraudlab.cases.known import entity_of
    from fraudlab.datasets import read_mapping, read_table, tabformer
    from fraudlab.plots.rings import MARKS, expansion_summary, save_expansion

    page, *tables = check_own_files(out, MARKS, "expansion")
    if known.resolve() in map(Path.resolve, tables):
        raise FraudlabError(f"{known} would be replaced: move it, or give --out another path.")
    mapping = only_contacts(read_mapping(columns) if columns else tabformer.MAPPING)
    if how["entity"]:
        entity_of(how["entity"], mapping)
    print(f"Reading {path}", flush=True)
    expansion = suspects.expand(read_table(path, mapping), known, **how)
    save_expansion(expansion, out)
    print(expansion_summary(expansion))
    print(f"Wrote {tables[0]} and {tables[1].name}. Open {page}.")
