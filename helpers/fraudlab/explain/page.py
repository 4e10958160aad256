"""A case file as HTML: a section to embed, a page of its own, or a notebook's output."""

from pathlib import Path

from markupsafe import Markup
from matplotlib.figure import Figure

from fraudlab import plots
from fraudlab.errors import FraudlabError
from fraudlab.explain import views
from fraudlab.explain.case import CaseFile
from fraudlab.explain.sentences import sentences
from fraudlab.files import written_whole
from fraudlab.plots.pages import html_page, render, show_page
from fraudlab.plots.timeline import STATES, draw_timeline, timeline_html
from fraudlab.plots.viewer import draw_network, viewer_html
from fraudlab.wording import moment, money

TEMPLATE = Path(__file__).with_name("case.html")
FRAME_HEIGHT = 860  # pixels


def case_section(case: CaseFile) -> Markup:
    """One case's HTML, for `plots.pages.html_page`. A page may hold any number of them."""
    return render(
        TEMPLATE,
        case=case,
        headline=views.headline(case),
        sentences=sentences(case),
        reasons=views.main_reasons(case),
        graph=viewer_html(views.drawing(case)) if case.records else None,
        timeline=timeline_html(views.timeline(case)),
        states=STATES,
        money=money,
        moment=lambda clock: moment(clock, case.spans.timestamps),
    )


def case_page(case: CaseFile) -> str:
    """A whole HTML document, which needs no other file and no network."""
    return html_page(views.headline(case), case_section(case))


def save_case(case: CaseFile, path: Path | str) -> None:
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise FraudlabError(f"Cannot write a case file to {path}: name an .html file.")
    with written_whole(path) as draft:
        draft.write_text(case_page(case), encoding="utf-8")


def show_case(case: CaseFile) -> None:
    """Display the page in a notebook, with a still picture for readers who cannot run it."""
    alt = " ".join([f"{views.headline(case)}, scored {case.score:.3f}.", *sentences(case)])
    show_page(case_page(case), _picture(case), alt, FRAME_HEIGHT)


def _picture(case: CaseFile) -> Figure:
    title = f"{views.headline(case)}: score {case.score:.3f}".replace("$", r"\$")
    canvas, unused = plots.figure(title, height=6 + 0.4 * len(case.records))
    unused.remove()
    grid = canvas.add_gridspec(2, height_ratios=[10, 1 + len(case.records)])
    above, below = map(canvas.add_subfigure, (grid[0], grid[1]))
    graph, reasons = above.subplots(1, 2, width_ratios=[4, 1])
    if case.records:
        draw_network(graph, views.drawing(case))
    draw_timeline(below.subplots(), views.timeline(case))
    shares = {topic: log_odds for topic, log_odds, _ in views.main_reasons(case)}
    colours = [plots.FRAUD if share > 0 else plots.LEGITIMATE for share in shares.values()]
    plots.bars(reasons, shares, "log-odds", "+.1f", colours)
    reasons.tick_params(labelsize=7)
    reasons.margins(x=0.45)
    return canvas
