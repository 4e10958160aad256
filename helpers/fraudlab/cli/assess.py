"""assess."""

import os
import shlex
import textwrap
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fraudlab.cli import options
from fraudlab.errors import FraudlabError
from fraudlab.files import written_whole

if TYPE_CHECKING:
    from fraudlab.assess import Assessment

PROPOSAL = "columns.toml"


@click.command(epilog=f"With no --columns, a mapping is proposed in DIR/{PROPOSAL}.")
@click.argument("table", type=Path)
@options.columns()
@click.option("--out", type=Path, required=True, metavar="DIR")
@click.option("--encoding", metavar="NAME", help="of a file with no mapping yet, such as cp1252")
@click.option(
    "--model",
    type=click.Choice(["temporal", "gat", "gtan"]),
    default="temporal",
    help="the supervised network to assess",
)
@click.option(
    "--review-capacity",
    type=int,
    metavar="N",
    help="alerts a day, or per 1,000 payments if time is a number (default: 2% of payments)",
)
@click.option("--review-cost", default=5.0, metavar="COST", help="of one alert")
@click.option("--cases", default=5, metavar="N", help="case files in the report")
@options.initial_share
@options.seed
@options.device
def assess(
    table: Path, columns: Path | None, out: Path, encoding: str | None, **chosen: Any
) -> None:
    """Find out whether a graph helps on a table, and write report.html and report.json."""
    started = time.perf_counter()
    from fraudlab import assess as assessing
    from fraudlab.assess.report import check_report_folder

    settings = assessing.Settings(**chosen)
    page, figures = check_report_folder(out)
    inputs = {path.resolve() for path in (table, columns) if path}
    if inputs & {page.resolve(), figures.resolve()}:
        raise FraudlabError("The report would replace the table or mapping: change --out.")
    if columns is None:
        _propose_if_needed(table, encoding, out / PROPOSAL)
    elif encoding:
        raise FraudlabError("--encoding is for a proposal: with --columns, put it in the mapping.")
    assessment = assessing.assess(table, columns, settings)
    assessing.save_report(assessment, out)
    print(_summary(assessment))
    print(f"Wrote {page} and {figures.name} after {time.perf_counter() - started:.0f} s.")


def _propose_if_needed(table: Path, encoding: str | None, path: Path) -> None:
    """Stops the command, so that no script can take an unconfirmed mapping for a report."""
    from fraudlab.assess.inputs import check_length
    from fraudlab.datasets.proposal import needs_mapping, propose_mapping

    check_length(table)
    try:
        # TabFormer's built-in mapping says UTF-8, so any other encoding needs one written out.
        if not needs_mapping(table, encoding or "utf-8") and not encoding:
            return
    except LookupError:
        raise FraudlabError(f"There is no text encoding '{encoding}': try cp1252.") from None
    except FraudlabError as error:
        if not isinstance(error.__context__, UnicodeError):
            raise
        raise FraudlabError(
            f"{table} is not {encoding or 'UTF-8'} text: save it as UTF-8, or name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16."
        ) from None
    again = f"run the command again with --columns {shlex.quote(str(path))}."
    if os.path.lexists(path):
        raise FraudlabError(
            f"{table} needs a mapping, and {path} exists already, so it was left alone: delete it "
            f"for a new proposal, or {again}"
        )
    proposal = propose_mapping(table, encoding or "utf-8")
    with written_whole(path) as draft:
        draft.write_text(proposal, encoding="utf-8")
    print(proposal)
    raise FraudlabError(
        f"{table} needs a mapping, so one is proposed in {path}: check each line, set "
        f"label_delay, and {again}"
    )


def _summary(assessment: Assessment) -> str:
    verdict, ladder = assessment.verdict, assessment.ladder
    grave = [finding for finding in assessment.findings if finding.severity != "note"]
    lines = [f"{finding.severity.capitalize()}: {finding.message}" for finding in grave]
    lines = [textwrap.fill(line, 100, subsequent_indent="  ") for line in lines]
    if ladder and not any(finding.severity == "blocker" for finding in grave):
        lines.append(f"{'':<18}{'average precision':<26}gain over {ladder.evidence.baseline}")
        for name, rung in ladder.rungs.items():
            gain = (
                format(ladder.evidence.gains[name], "+.3f") if name in ladder.evidence.gains else ""
            )
            lines.append(f"{name:<18}{rung.average_precision!s:<26}{gain}".rstrip())
    earned = f", with {verdict.rung}" if verdict.rung else ""
    lines.append(f"Does a graph help? {verdict.answer.capitalize()}{earned}.")
    return "\n".join([*lines, textwrap.fill(verdict.next_step, 100)])
