"""A graph two hops deep around a few central nodes: to pan, hover and expand, or as a picture."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fraudlab.plots.pages import ASSETS, render
from fraudlab.plots.theme import FRAUD, LEGITIMATE, SERIES

# Matplotlib's marker and the same outline as an SVG path, so that colour never stands alone.
SHAPES = {
    "o": "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0",
    "s": "M-.9-.9h1.8v1.8h-1.8z",
    "D": "M0-1.2 1.2 0 0 1.2-1.2 0z",
    "^": "M0-1.2 1.1.9h-2.2z",
    "v": "M0 1.2 1.1-.9h-2.2z",
    "p": "M0-1.1 1.05-.35.65.9h-1.3L-1.05-.35z",
    "<": "M-1.2 0 .9 1.1v-2.2z",
    ">": "M1.2 0-.9 1.1v-2.2z",
}
CENTRE, RING, SPACING, ROW, PER_ROW = 58, 165, 46, 24, 3  # in pixels, but for the last
SIZES = (14, 9, 6)  # of a node, by its hops from the centre
LONGEST_LABELS = (11, 7)  # further out, only summaries have a label


@dataclass(frozen=True)
class Dot:
    """A node, or with `summary` a count of nodes left out. `note` appears on hover."""

    kind: str
    label: str
    note: str
    flagged: bool = False
    summary: bool = False


@dataclass(frozen=True)
class Line:
    """An edge between two places in `Drawing.dots`. It shows while its source is open."""

    source: int
    target: int
    note: str
    width: float = 1
    flagged: bool = False
    focus: bool = False


@dataclass(frozen=True)
class Drawing:
    """The first `central` dots are always open, and those in `opened` start so.

    Every other dot is within two lines of a central one, and lines are listed from the centre out.
    """

    dots: tuple[Dot, ...]
    lines: tuple[Line, ...]
    central: int = 1
    opened: tuple[int, ...] = ()
    flagged_means: str = "fraud"
    focus_means: str = ""

    @property
    def styles(self) -> dict[str, tuple[str, str]]:
        """A colour and marker per kind. The theme's last colour would vanish on a dark page."""
        kinds = dict.fromkeys(dot.kind for dot in self.dots)
        return dict(zip(kinds, zip(cycle(SERIES[:-1]), cycle(SHAPES)), strict=False))

    def at_first(self) -> tuple[set[int], list[Line]]:
        """The dots and lines that show before anything is clicked."""
        is_open = {*range(self.central), *self.opened}
        lines = [line for line in self.lines if line.source in is_open]
        return is_open | {line.target for line in lines}, lines


def lay_out(drawing: Drawing) -> tuple[np.ndarray, np.ndarray]:
    """Positions [dots, 2] and hops from the centre. Each dot gets a sector for what it opens."""
    children: dict[int, list[int]] = {place: [] for place in range(drawing.central)}
    for line in drawing.lines:
        if line.target not in children:
            children[line.source].append(line.target)
            children[line.target] = []
    slots = [max(3, len(children[place])) for place in range(drawing.central)]
    step, ring = 2 * np.pi / sum(slots), max(RING, sum(slots) * SPACING / (2 * np.pi))
    angle, radius = np.zeros((2, len(drawing.dots)))
    hops = np.zeros(len(drawing.dots), int)

    def fan(dots: list[int], around: float, gap: float, distance: float, hop: int) -> None:
        angle[dots] = around + gap * (np.arange(len(dots)) - (len(dots) - 1) / 2)
        radius[dots], hops[dots] = distance, hop

    for centre, end in enumerate(np.cumsum(slots)):
        middle = np.pi + step * (end - slots[centre] / 2 - slots[0] / 2)
        fan([centre], middle, 0, CENTRE * ring / RING * (drawing.central > 1), 0)
        fan(children[centre], middle, step, ring, 1)
        for parent in children[centre]:
            plain = [dot for dot in children[parent] if not drawing.dots[dot].summary]
            rows = [plain[at : at + PER_ROW] for at in range(0, len(plain), PER_ROW)]
            rows += [[dot] for dot in children[parent] if drawing.dots[dot].summary]
            for number, row in enumerate(rows):
                shift = step / 16 * (-1) ** number  # so that no line passes through a nearer dot
                fan(row, angle[parent] + shift, step / 3.3, ring + ROW * (3 + number), 2)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1).round(1), hops


def short_label(dot: Dot, hops: int) -> str:
    """Ids tend to differ at their ends, so a long one keeps its end."""
    if dot.summary or hops >= len(LONGEST_LABELS):
        return dot.label if dot.summary else ""
    room = LONGEST_LABELS[hops]
    return dot.label if len(dot.label) <= room else f"…{dot.label[1 - room :]}"


def viewer_html(drawing: Drawing) -> Markup:
    """The viewer, for `pages.html_page`. Without its script it still shows the first view."""
    points, hops = lay_out(drawing)
    shown, _ = drawing.at_first()
    # A dot whose only lines lead back the way it came has nothing to expand.
    inward = {(line.target, line.source) for line in drawing.lines if line.source < drawing.central}
    corner = points[list(shown)].min(0) - 40
    return render(
        ASSETS / "viewer.html",
        drawing=drawing,
        points=points.tolist(),
        sizes=[SIZES[hop] for hop in hops],
        labels=list(map(short_label, drawing.dots, hops, strict=True)),
        shown=shown,
        sources={line.source for line in drawing.lines if (line.source, line.target) not in inward},
        box=[*corner, *(points[list(shown)].max(0) + 40 - corner)],
        styles={kind: (colour, SHAPES[shape]) for kind, (colour, shape) in drawing.styles.items()},
    )


def draw_network(axes: Axes, drawing: Drawing, legend: bool = True) -> None:
    """The viewer's first view, on Matplotlib axes."""
    (points, hops), styles = lay_out(drawing), drawing.styles
    shown, lines = drawing.at_first()
    for line in lines:
        colour = "#333333" if line.focus else FRAUD if line.flagged else LEGITIMATE
        ends = points[[line.source, line.target]].T
        axes.plot(*ends, "--" if line.focus else "-", c=colour, lw=0.7 * line.width, zorder=1)
    for place in sorted(shown):
        dot, size, (x, y) = drawing.dots[place], SIZES[hops[place]], points[place]
        colour, shape = styles[dot.kind]
        rim, text = FRAUD if dot.flagged else colour, short_label(dot, hops[place])
        if dot.summary:
            box = {"boxstyle": "round", "facecolor": "white", "edgecolor": rim}
            axes.text(x, y, text, size=7, ha="center", va="center", bbox=box)
            continue
        axes.plot(x, y, shape, c=colour, ms=size, mec=rim, mew=2, zorder=2)
        axes.annotate(
            text, (x, y), (0, -size / 2 - 9), textcoords="offset points", size=7,
            ha="center", parse_math=False, bbox={"color": "white", "alpha": 0.7, "pad": 0},
        )  # fmt: skip
    keys = [Line2D([], [], c=c, marker=m, ls="", label=kind) for kind, (c, m) in styles.items()]
    ring = "o" if any(drawing.dots[place].flagged for place in shown) else ""
    if ring or any(line.flagged for line in lines):
        keys.append(Line2D([], [], c=FRAUD, marker=ring, mfc="w", label=drawing.flagged_means))
    if drawing.focus_means:
        keys.append(Line2D([], [], c="#333333", ls="--", label=drawing.focus_means))
    if legend:
        axes.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2)
    axes.set_aspect("equal", "datalim")
    axes.margins(0.08)
    axes.yaxis.set_inverted(True)  # as in SVG
    axes.set_axis_off()
