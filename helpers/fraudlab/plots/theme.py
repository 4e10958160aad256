"""Colours, type, and showing a figure with its alt text."""

import io
import textwrap
from typing import Any

import matplotlib as mpl
from cycler import cycler
from IPython.display import display
from markupsafe import Markup
from matplotlib.figure import Figure
from PIL import Image

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
FRAUD, LEGITIMATE, CARD, MERCHANT, MUTED = "#D55E00", "#8C96A0", "#0072B2", "#009E73", "#C9CED4"
SERIES = (CARD, MERCHANT, "#CC79A7", "#56B4E9", "#E69F00", "#333333")  # never fraud's colour
DPI = 130
BLANK = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=SERIES),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.axisbelow": True,
    "font.size": 10,
    "grid.color": "#E6E8EB",
    "legend.frameon": False,
    "legend.fontsize": 9,
}


def figure(
    title: str, columns: int = 1, height: float = 3.4, rows: int = 1, **subplots: Any
) -> tuple[Figure, Any]:
    """A figure as wide as a notebook cell, and its axes. The title should state the finding."""
    mpl.rcParams.update(STYLE)
    canvas = Figure(figsize=(7.6, height), layout="constrained")
    canvas.suptitle(textwrap.fill(title, 78), x=0.01, ha="left", fontsize=11, fontweight="bold")
    return canvas, canvas.subplots(rows, columns, **subplots)


def show(canvas: Figure, alt: str) -> None:
    """Display the figure. `alt` says what it shows to someone who cannot see it."""
    show_picture(canvas, alt)
    display({"text/html": str(spoken(alt))}, raw=True)


def spoken(alt: str) -> Markup:
    """An invisible image that says `alt` to a screen reader.

    JupyterLab ignores a picture's `alt` metadata, and the picture as HTML would be stored twice.
    """
    tag = '<img class="fraudlab-alt" alt="{}" src="{}" width="1" height="1" style="display: block">'
    return Markup(tag).format(alt, BLANK)


def show_picture(canvas: Figure, alt: str) -> None:
    """Display the figure alone, with `alt` for the viewers that read it from the metadata."""
    full, small = io.BytesIO(), io.BytesIO()
    canvas.savefig(full, format="png", dpi=DPI)
    # A palette image is a third of the size, and executed notebooks are kept in Git.
    image = Image.open(full).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE)
    image.save(small, "png", optimize=True)
    metadata = {"image/png": {"alt": alt, "width": round(100 * canvas.get_figwidth())}}
    display({"image/png": small.getvalue(), "text/plain": alt}, metadata=metadata, raw=True)
