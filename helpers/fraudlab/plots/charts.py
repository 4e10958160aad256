"""Bars, intervals and node-link drawings, on axes from `figure`."""

from collections.abc import Collection, Mapping
from itertools import cycle
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes

from fraudlab.evaluation import Estimate
from fraudlab.plots.theme import CARD, FRAUD, LEGITIMATE, MERCHANT, MUTED, SERIES


def bars(
    axes: Axes, values: Mapping[str, float], label: str, spec: str = ".3f", color: Any = CARD
) -> None:
    """Horizontal bars from the top down, each with its value formatted by `spec`."""
    drawn = axes.barh(list(values), list(values.values()), height=0.62, color=color)
    axes.bar_label(drawn, [format(value, spec) for value in values.values()], padding=4, size=9)
    axes.yaxis.set_inverted(True)
    axes.margins(x=0.14)
    axes.set_xlabel(label)


def intervals(
    axes: Axes, estimates: Mapping[str, Estimate], label: str, gains: bool = False
) -> None:
    """A dot and its 95% interval per name. `gains` adds a line at zero and signs the values."""
    for place, estimate in enumerate(estimates.values()):
        if np.isnan(estimate.value):
            axes.text(0.5, place, str(estimate), transform=axes.get_yaxis_transform(), ha="center")
            continue
        axes.plot([estimate.low, estimate.high], [place, place], color=CARD, linewidth=2)
        axes.plot(estimate.value, place, "o", color=CARD)
        text = format(estimate.value, "+.3f" if gains else ".3f")
        point = estimate.value, place
        clear = {"color": "white", "pad": 0}  # of the line at zero
        axes.annotate(
            text, point, (0, 6), textcoords="offset points", ha="center", size=9, bbox=clear
        )
    if gains:
        axes.axvline(0, color=LEGITIMATE, linewidth=1, zorder=1)
    axes.set_yticks(range(len(estimates)), list(estimates))
    axes.set_ylim(len(estimates) - 0.5, -0.7)
    axes.set_xlabel(label)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x")


def draw_graph(
    axes: Axes,
    graph: nx.Graph,
    fraud_edges: Collection[tuple[Any, Any]] = (),
    labels: Mapping[Any, str] | None = None,
    positions: Mapping[Any, Any] | None = None,
    node_size: float = 60,
) -> Mapping[Any, Any]:
    """Draw nodes named like ("card", 3), a shape and colour per type. Returns their positions."""
    positions = positions or nx.spring_layout(graph, seed=0, weight=None, iterations=200)
    nx.draw_networkx_edges(graph, positions, ax=axes, edge_color=MUTED, width=0.9)
    if fraud_edges:
        nx.draw_networkx_edges(
            graph, positions, list(fraud_edges), ax=axes, edge_color=FRAUD, width=1.8, label="fraud"
        )
    styles = {"card": (CARD, "o"), "merchant": (MERCHANT, "s")}
    spare = zip(cycle(SERIES[2:]), cycle("^Dvp<>h"))
    for kind in sorted({node[0] for node in graph}):
        color, shape = styles.get(kind) or next(spare)
        points = np.array([positions[node] for node in graph if node[0] == kind])
        axes.scatter(
            points[:, 0], points[:, 1], node_size, color, marker=shape, label=kind, zorder=2,
            edgecolors="white", linewidths=0.5,
        )  # fmt: skip
    offset = 0, node_size**0.5 / 2 + 3
    for node, text in (labels or {}).items():
        axes.annotate(
            text, positions[node], offset, textcoords="offset points", ha="center", size=9
        )
    scale = min(1, (60 / node_size) ** 0.5)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, markerscale=scale)
    axes.set_axis_off()
    return positions
