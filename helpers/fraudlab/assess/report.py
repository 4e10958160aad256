"""An assessment as report.json and report.html. The page is drawn from the JSON's figures."""

import math
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from matplotlib.ticker import MaxNLocator

from fraudlab import explain
from fraudlab.assess.assessment import Assessment
from fraudlab.assess.climbing import FITS
from fraudlab.assess.verdict import RULE, WORTHWHILE
from fraudlab.evaluation.reviews import PAYMENTS_FOR_A_DAY
from fraudlab.explain.views import headline
from fraudlab.files import as_json, check_own_files, write_report
from fraudlab.pipeline.settings import kind_of
from fraudlab.plots.pages import html_page, render, report_style
from fraudlab.wording import moment

FORMAT_VERSION = 1
MARKS = {"report.html": b"<title>Does a graph help? ", "report.json": b'"fraudlab": '}
HERE = Path(__file__).parent


def report_figures(assessment: Assessment) -> dict[str, Any]:
    """What report.json holds. A figure that is undefined is None."""
    timestamps = assessment.mapping.has_timestamps

    def period(of: Any) -> dict[str, Any]:
        return asdict(of) | {
            "from": moment(of.first, timestamps),
            "to": moment(of.last, timestamps),
        }

    figures = {
        "format_version": FORMAT_VERSION,
        "fraudlab": version("fraudlab"),
        "verdict": asdict(assessment.verdict),
        "rule": RULE,
        "findings": list(map(asdict, assessment.findings)),
        "table": {"rows": assessment.rows, **period(assessment.whole)},
        "mapping": asdict(assessment.mapping),
        "settings": vars(assessment.settings) | {"model": kind_of(assessment.settings.model)},
        "folds": [{name: period(part) for name, part in fold.items()} for fold in assessment.folds],
        "ladder": asdict(assessment.ladder) if assessment.ladder else None,
        "alerts": [
            {
                "payment": headline(alert.case),
                "score": alert.case.score,
                "is_fraud": alert.is_fraud,
                "sentences": explain.sentences(alert.case),
            }
            for alert in assessment.alerts
        ],
    }
    return as_json(figures)


def report_page(assessment: Assessment) -> str:
    """A whole HTML document, which needs no other file and no network."""
    timestamps = assessment.mapping.has_timestamps
    body = render(
        HERE / "report.html",
        **report_figures(assessment),
        cases=[explain.case_section(alert.case) for alert in assessment.alerts],
        per="a day" if timestamps else f"per {PAYMENTS_FOR_A_DAY:,} labelled payments",
        style=report_style(),
        worthwhile=WORTHWHILE,
        fits=FITS,
        number=_number,
        ticks=_ticks,
    )
    return html_page(f"Does a graph help? {assessment.verdict.answer.capitalize()}", body)


def save_report(assessment: Assessment, folder: Path | str) -> None:
    """Write both files into `folder`, replacing earlier reports and touching nothing else."""
    paths = check_report_folder(Path(folder))
    write_report(paths, report_page(assessment), report_figures(assessment))


def check_report_folder(folder: Path) -> list[Path]:
    """The report's two paths, if they can be written. Call it before slow work."""
    return check_own_files(folder, MARKS, "report")


def _number(value: float | None, spec: str = ",") -> str:
    return "undefined" if value is None else format(value, spec)


def _ticks(values: list[float]) -> list[float]:
    """Round numbers that span `values`, for a chart's axis."""
    low, high = min(values), max(values)
    high += math.isclose(low, high, abs_tol=1e-6) * 0.01
    return [round(float(tick), 9) + 0 for tick in MaxNLocator(4).tick_values(low, high)]
