"""The lessons' drawings: boxes and arrows for a mechanism, and a ring of payments."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.text import Text

from fraudlab import plots


def box(
    axes: Axes,
    at: tuple[float, float],
    text: str,
    colour: str = plots.LEGITIMATE,
    sources: Sequence[Text] = (),
) -> Text:
    """A labelled box, with an arrow from each of the `sources` boxes."""
    frame = {"boxstyle": "round,pad=0.45", "fc": "white", "ec": colour, "lw": 1.8}
    drawn = axes.text(*at, text, ha="center", va="center", size=9, bbox=frame)
    for source in sources:
        ends = {"patchA": source.get_bbox_patch(), "patchB": drawn.get_bbox_patch()}
        axes.annotate("", at, source.get_position(), arrowprops={"arrowstyle": "->", **ends})
    axes.set_axis_off()
    return drawn


def draw_ring(axes: Axes, ring: pl.DataFrame, payer: str, payee: str, caught: str) -> None:
    """Payees on a circle in order of time, with their payers around them, and a line a payment."""
    shop = _numbered(ring[payee])
    by_first_shop = shop[_first(ring[payer])].argsort(stable=True)
    card = _numbered(ring[payer][by_first_shop])[by_first_shop.argsort()]
    cards, shops = _on_circle(card, 1), _on_circle(shop, 0.58)
    for name, chosen, colour, width in [
        ("missed", ~ring[caught], plots.MUTED, 0.8),
        ("caught", ring[caught], plots.FRAUD, 1.9),
    ]:
        lines = list(np.stack([cards, shops], 1)[chosen])
        axes.add_collection(LineCollection(lines, colors=colour, lw=width, label=name, zorder=1))
    axes.scatter(cards[:, 0], cards[:, 1], s=26, c=plots.CARD, label=payer)
    axes.scatter(shops[:, 0], shops[:, 1], s=70, c=plots.MERCHANT, marker="s", label=payee)
    axes.set(xlim=(-1.06, 1.06), ylim=(-1.06, 1.06), aspect="equal")
    axes.set_axis_off()


def _first(ids: pl.Series) -> pl.Series:
    """The position at which each value first appears."""
    return ids.to_frame("id").with_row_index().select(pl.min("index").over("id")).to_series()


def _numbered(ids: pl.Series) -> np.ndarray:
    return _first(ids).rank("dense").to_numpy() - 1


def _on_circle(numbers: np.ndarray, radius: float) -> np.ndarray:
    angle = 2 * np.pi * (numbers + 0.5) / (numbers.max() + 1)
    return radius * np.column_stack([np.sin(angle), np.cos(angle)])
