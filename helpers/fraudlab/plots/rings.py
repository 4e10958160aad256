"""An expansion as a folder: its suspects and rings as tables, and a page that draws the rings."""

from pathlib import Path

import networkx as nx
import polars as pl

from fraudlab.cases.suspects import Expansion
from fraudlab.files import check_own_files, for_spreadsheets, write_table, written_whole
from fraudlab.plots.pages import ASSETS, html_page, render, report_style
from fraudlab.plots.theme import CARD, FRAUD, LEGITIMATE
from fraudlab.plots.viewer import Dot, Drawing, Line, viewer_html
from fraudlab.wording import count

TITLE = "Suspects and their rings"
MARKS = {
    "rings.html": f"<title>{TITLE}".encode(),
    "suspects.csv": b"rank,entity,id,score,ring,evidence,stands_out,",
    "rings.csv": b"ring,entity,id,status,rank,score",
}
MOST_RINGS, MOST_CENTRES, MOST_AROUND, MOST_NAMED = 20, 4, 24, 30


class RingDrawing(Drawing):
    @property
    def styles(self) -> dict[str, tuple[str, str]]:
        """The same in every ring, whichever kind comes first."""
        return {"suspect": (CARD, "o"), "shared": (LEGITIMATE, "s"), "known": (FRAUD, "D")}


def ring_drawing(nodes: pl.DataFrame, graph: nx.Graph) -> Drawing:
    """`nodes` are one ring's, with their `row` in `graph`. The best connected go in the middle."""
    about = {node["row"]: node for node in nodes.iter_rows(named=True)}
    centres: list[int] = []
    left = graph.subgraph(about).copy()
    while left.number_of_edges() and len(centres) < MOST_CENTRES:
        centres.append(max(sorted(left), key=left.degree))
        left.remove_node(centres[-1])
    centre_of = {row: centre for centre in centres for row in graph[centre] if row not in centres}
    around = nodes.filter(pl.col("row").is_in(list(centre_of))).sort("rank", "row")
    # Each centre and status takes a turn, so that a large ring's picture has some of each.
    turn = pl.int_range(pl.len()).over("status", pl.col("row").replace(centre_of))
    in_turn = around.sort(turn, maintain_order=True)
    drawn = [*centres, *in_turn["row"].head(MOST_AROUND)]
    names = [f"{about[row]['entity']} {about[row]['id']}" for row in drawn]
    dots = (
        Dot(node["status"], node["id"], f"{name}\n{node['status']}")
        for name, node in zip(names, map(about.__getitem__, drawn), strict=True)
    )
    lines = (
        Line(a, b, f"{names[a]}\n{names[b]}")
        for a in range(len(drawn))
        for b in range(a + 1, len(drawn))
        if graph.has_edge(drawn[a], drawn[b])
    )
    return RingDrawing(tuple(dots), tuple(lines), len(centres), tuple(range(len(drawn))))


def expansion_summary(expansion: Expansion) -> str:
    known = " and ".join(count(n, f"known {kind}") for kind, n in expansion.known.items())
    suspects = expansion.suspects
    return (
        f"Ranked {count(len(suspects), 'id')} from {known}. Found "
        f"{count(suspects['evidence'].count(), 'suspect')}, {suspects['ring'].count():,} of them "
        f"in {count(expansion.rings['ring'].n_unique(), 'ring')}."
    )


def rings_page(expansion: Expansion) -> str:
    """A whole HTML document, which needs no other file and no network."""
    graph, suspects = nx.Graph(expansion.links.rows()), expansion.suspects.drop_nulls("evidence")
    nodes = expansion.rings.with_row_index("row").filter(pl.col("ring") <= MOST_RINGS)
    rings = []
    for (number,), own in nodes.group_by("ring", maintain_order=True):
        drawing = ring_drawing(own, graph)
        rings.append(
            {
                "nodes": own.to_dicts(),
                "drawn": len(drawing.dots),
                "viewer": viewer_html(drawing),
                "suspects": suspects.filter(ring=number).to_dicts(),
            }
        )
    body = render(
        ASSETS / "rings.html",
        title=TITLE,
        summary=expansion_summary(expansion),
        rings=rings,
        others=suspects.filter(pl.col("ring").is_null() | (pl.col("ring") > MOST_RINGS)).to_dicts(),
        most_named=MOST_NAMED,
        count=count,
        style=report_style(),
    )
    return html_page(TITLE, body)


def save_expansion(expansion: Expansion, folder: Path | str) -> None:
    """Write the page and both tables into `folder`, replacing earlier ones and nothing else."""
    page, *tables = check_own_files(Path(folder), MARKS, "expansion")
    with written_whole(page) as draft:
        draft.write_text(rings_page(expansion), encoding="utf-8")
        for frame, path in zip((expansion.suspects, expansion.rings), tables, strict=True):
            write_table(for_spreadsheets(frame, path), path)
