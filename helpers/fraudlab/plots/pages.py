"""Self-contained HTML pages, in a file or a notebook. Templates escape all that they are given."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2
from IPython.display import display
from markupsafe import Markup
from matplotlib.figure import Figure

from fraudlab.plots import theme

ASSETS = Path(__file__).with_name("assets")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FunctionLoader(lambda path: Path(path).read_text("utf-8")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: Path, **values: Any) -> Markup:
    return Markup(_TEMPLATES.get_template(str(template)).render(values))


def report_style() -> Markup:
    """For a section of the class `report`: a page to read, with tables and charts."""
    return render(ASSETS / "report.css", theme=theme)


def html_page(title: str, *sections: Markup) -> str:
    """A document with the style and script that viewers and timelines need.

    The script holds no data, and the page's policy lets nothing else run and nothing be fetched.
    """
    style, script = ((ASSETS / name).read_text("utf-8") for name in ("page.css", "page.js"))
    page = render(
        ASSETS / "page.html",
        title=title,
        sections=sections,
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        theme=theme,
    )
    return str(page)  # as Markup it would go into a frame's attribute unescaped


def show_page(page: str, picture: Figure, alt: str, height: int) -> None:
    """Display a page in a sandboxed frame, and then a picture that the frame's style hides.

    Git hosts, and JupyterLab in a notebook that it does not trust, strip both frame and style.
    """
    frame = render(
        ASSETS / "frame.html", page=page, height=height, alt=alt, spoken=theme.spoken(alt)
    )
    display({"text/html": str(frame), "text/plain": "An interactive page"}, raw=True)
    theme.show_picture(picture, alt)
