"""Boxes and arrows, for the lessons' drawings of a mechanism."""

from collections.abc import Sequence

from matplotlib.axes import Axes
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
