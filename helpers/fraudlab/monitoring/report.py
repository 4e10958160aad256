"""monitor.json, and monitor.html, which is drawn from it."""

from pathlib import Path
from typing import Any

from fraudlab.files import check_own_files, write_report
from fraudlab.plots.pages import html_page, render, report_style
from fraudlab.wording import count

TITLE = "How is the model doing?"
MARKS = {"monitor.html": f"<title>{TITLE}".encode(), "monitor.json": b'"fraudlab": '}


def summary(figures: dict[str, Any]) -> list[str]:
    """A sentence each on drift, precision and policy."""
    drift, savings = figures["drift"], figures["savings"]
    moved = [f"'{each['column']}'" for each in drift["inputs"] if each["drifted"]]
    moved += ["the scores"] * drift["score"]["drifted"]
    lines = [
        f"Drift shows in {', '.join(moved)}."
        if moved
        else "No drift shows in the inputs or the scores."
    ]
    mature = [each for each in figures["periods"] if each["labels"] == "mature"]
    if alerts := sum(each["alerts"] for each in mature):
        caught, frauds = (sum(each[name] for each in mature) for name in ("caught", "frauds"))
        lines.append(
            f"Where labels are mature, {caught / alerts:.0%} of {count(alerts, 'alert')} were "
            f"fraud, which is {caught:,} of {count(frauds, 'fraud')}."
        )
    if missing := sum(each["labels"] == "missing" for each in figures["periods"]):
        lines.append(
            f"Labels are missing for {count(missing, 'period')}: record them with `fraudlab label`."
        )
    if not savings:
        return [*lines, "There is too little fraud with a mature label to choose a review policy."]
    best = next(each for each in savings["policies"] if each["name"] == savings["best"])
    if not best["reviews"]:
        return [*lines, "At these costs, no review policy would have saved money."]
    how = f": score with {best['options']}" if best["options"] else ""
    return [
        *lines,
        f"The policy that saves most ({best['saved']['value']:,.0f}) reviews {best['name']}{how}.",
    ]


def monitoring_page(figures: dict[str, Any]) -> str:
    """A whole HTML document, which needs no other file and no network."""
    body = render(
        Path(__file__).with_name("report.html"),
        **figures,
        title=TITLE,
        summary=summary(figures),
        style=report_style(),
    )
    return html_page(TITLE, body)


def save_monitoring(figures: dict[str, Any], folder: Path | str) -> None:
    """Write both files into `folder`, replacing earlier ones and touching nothing else."""
    write_report(check_own_files(Path(folder), MARKS, "report"), monitoring_page(figures), figures)
