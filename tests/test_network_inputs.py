"""No column that a network reads is empty, constant or non-finite. The R-GCN reads none."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from fraudlab.cases.features import degree_features, own_features
from fraudlab.cases.graphs import case_graphs
from fraudlab.datasets import from_frame
from fraudlab.datasets.bank.cases import simulate_cases
from fraudlab.datasets.entity_layouts import simulate_entities
from fraudlab.datasets.reviews import ReviewGraph
from fraudlab.features.accounts import AccountHistory
from fraudlab.features.attributes import payment_graph, review_graph, window_statistics
from fraudlab.graphs.accounts import DAY
from fraudlab.graphs.pagerank import Links, Walk
from fraudlab.models.entity_network import ORIGINAL, REPAIRED, as_dgl
from tests.test_accounts import random_events
from tests.worlds import MAPPING, random_frame

LINKS, WINDOWS = ["card", "merchant", "kind"], {"1d": 1.0 * DAY, "7d": 7.0 * DAY}


def is_usable(columns):
    return bool(columns.isfinite().all() and (columns.std(0) > 0).all())


def with_gaps(frame, *names):
    return frame.with_columns(pl.when(pl.int_range(pl.len()) % 5 > 0).then(name) for name in names)


@pytest.mark.parametrize("delay", ["0d", "2d"])
def test_gtan_on_payments(delay):
    frame = with_gaps(random_frame(), "value", "payee")
    table = from_frame(frame, replace(MAPPING, label_delay=delay))
    columns = window_statistics(table, LINKS, WINDOWS)
    assert [column.name for column in columns if not column.is_finite().any()] == []
    assert is_usable(payment_graph(table, LINKS, WINDOWS, "2024-01-20").numbers)


def test_gtan_reads_what_the_data_leave_empty_as_zero():
    free = from_frame(random_frame().with_columns(value=0.0), MAPPING)
    assert payment_graph(free, LINKS, WINDOWS, "2024-01-20").numbers.isfinite().all()
    features = np.array([[1, np.nan, 4], [2, np.nan, 4], [np.nan, np.nan, 4]], np.float32)
    relations = {"same": sparse.csr_array(np.ones((3, 3)))}
    graph = review_graph(ReviewGraph(features=features, labels=np.ones(3), relations=relations))
    np.testing.assert_allclose(graph.numbers, [[-1, 0, 0], [1, 0, 0], [0, 0, 0]], atol=1e-3)


@pytest.mark.parametrize("delay", [0, 7 * DAY])
def test_the_account_networks(delay):
    events = with_gaps(random_events(count=600, days=90), "amount", "town")
    minutes = pl.duration(minutes=pl.int_range(pl.len()))  # so that some share an hour
    history = AccountHistory.of(events.with_columns(pl.col("time") + minutes), delay)
    trees = history.neighbourhoods(history.payments)
    assert is_usable(trees.x) and is_usable(trees.payment) and is_usable(trees.edge_attr)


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
