"""No column that a network reads is empty, constant or non-finite. The R-GCN reads none."""

import polars as pl
import pytest

from fraudlab.cases.features import degree_features, own_features
from fraudlab.cases.graphs import case_graphs
from fraudlab.datasets.bank.cases import simulate_cases
from fraudlab.datasets.entity_layouts import simulate_entities
from fraudlab.graphs.pagerank import Links, Walk
from fraudlab.models.entity_network import ORIGINAL, REPAIRED, as_dgl


def is_usable(columns):
    return bool(columns.isfinite().all() and (columns.std(0) > 0).all())


@pytest.mark.parametrize("repairs", [ORIGINAL, REPAIRED])
def test_the_entity_network(repairs):
    graph = as_dgl(simulate_entities(30), repairs)
    assert is_usable(graph.ndata["x"][:, -2:]) and is_usable(graph.edata["x"])  # less a constant 1


def test_the_case_networks():
    graph = simulate_cases(5_000)
    links = Links.of(graph)
    graphs = case_graphs(graph, links, graph.members, Walk())
    inputs = own_features(graph, graphs).hstack(degree_features(links, graphs))
    assert is_usable(inputs.cast(pl.Float32).to_torch())
