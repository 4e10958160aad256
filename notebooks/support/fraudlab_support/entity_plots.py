"""Drawing one entity's graph."""

import networkx as nx
from matplotlib.axes import Axes

from fraudlab.datasets.entity_graphs import Entities
from fraudlab.plots.theme import FRAUD, LEGITIMATE


def draw_entity(axes: Axes, entity: Entities) -> None:
    """Draw a set of one entity: its records in the colour of its label, and its edges as arrows."""
    graph = nx.empty_graph(len(entity.records), nx.DiGraph)
    graph.add_edges_from(entity.edges["a", "b"].rows())
    places = nx.kamada_kawai_layout(graph.to_undirected())
    color = FRAUD if entity.fraud[0] == 1 else LEGITIMATE
    nx.draw_networkx_edges(graph, places, ax=axes, node_size=170, edge_color="#555555", arrowsize=8)
    nx.draw_networkx_nodes(graph, places, ax=axes, node_size=150, node_color=color)
    nx.draw_networkx_labels(graph, places, ax=axes, font_size=7, font_color="white")
    axes.margins(0.12)
    axes.set_axis_off()
