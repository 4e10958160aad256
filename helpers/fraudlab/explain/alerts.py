"""The case files of a table's top alerts, as a folder of pages with an index."""

from pathlib import Path

import polars as pl

from fraudlab.explain.case import case_file
from fraudlab.explain.index import CaseIndex
from fraudlab.explain.page import case_section
from fraudlab.explain.views import headline
from fraudlab.files import check_own_files, written_whole
from fraudlab.plots.pages import html_page, render, report_style
from fraudlab.progress import track
from fraudlab.wording import moment, money

HERE, INDEX, CASES = Path(__file__).parent, "index.html", "alert-[0-9][0-9][0-9][0-9].html"


def check_alerts_folder(folder: Path) -> list[Path]:
    """The case files that an earlier run left there. Call it before slow work."""
    marks = {path.name: b"<title>Alert " for path in folder.glob(CASES)}
    return check_own_files(folder, {INDEX: b"<title>Top alerts"} | marks, "list of alerts")[1:]


def top_alerts(scores: pl.DataFrame, top: int) -> pl.DataFrame:
    """Of `pipeline.score`'s rows, with `row` numbers. Under a policy, only those for review."""
    rows = scores.with_row_index("row")
    rows = rows.unique("id", keep="first", maintain_order=True) if "id" in rows else rows
    rows = rows.filter(decision="review") if "decision" in rows else rows
    merit = "expected_loss" if "expected_loss" in rows else "score"
    return rows.sort(merit, descending=True, maintain_order=True).head(top)


def save_alerts(index: CaseIndex, alerts: pl.DataFrame, folder: Path | str) -> None:
    """`alerts` are from `top_alerts`. They replace an earlier run's pages, and nothing else."""
    earlier = check_alerts_folder(folder := Path(folder))
    rows = alerts.with_columns(
        file=pl.format("alert-{}.html", (pl.int_range(pl.len()) + 1).cast(pl.String).str.zfill(4))
    ).to_dicts()
    # In time order, so that a network's inputs are prepared once for each block of rows.
    for alert in track(sorted(rows, key=lambda each: index.locate(each["row"])), "Case files"):
        alert["case"] = case_file(index, alert["row"])
    pages = {
        alert["file"]: html_page(
            f"Alert {rank}: {headline(alert['case'])}",
            render(HERE / "alert_links.html", rank=rank, alerts=rows),
            case_section(alert["case"]),
        )
        for rank, alert in enumerate(rows, 1)
    }
    mapping = index.table.mapping
    body = render(
        HERE / "alerts.html",
        alerts=rows,
        by_loss="expected_loss" in alerts,
        payments=len(index.positions),
        mapping=mapping,
        style=report_style(),
        money=money,
        moment=lambda clock: moment(clock, mapping.has_timestamps),
    )
    for name, page in (pages | {INDEX: html_page("Top alerts", body)}).items():
        with written_whole(folder / name) as draft:
            draft.write_text(page, encoding="utf-8")
    for path in earlier:
        if path.name not in pages:
            path.unlink()
