"""Aggregates on a graph with no clock, and the ladder that uses them."""

from dataclasses import replace

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from fraudlab.datasets.amlsim import read_amlsim
from fraudlab.pipeline.split import split_of
from fraudlab_support.node_classification import NodeTask, amlsim_task, tolokers_task
from fraudlab_support.static_graph import adjacency_of, feature_aggregates, label_aggregates
from tests.conftest import public_file


def communities(seed=0, nodes=400):
    """Two communities, one of them mostly positive, and own features that are noise."""
    rng = np.random.default_rng(seed)
    side = np.arange(nodes) % 2
    source = rng.integers(0, nodes, 4 * nodes)
    target = 2 * rng.integers(0, nodes // 2, len(source)) + side[source]
    adjacencies = [adjacency_of(source, target, nodes), adjacency_of(target, source, nodes)]
    labels, part = (rng.random(nodes) < 0.1 + 0.8 * side) * 1, rng.integers(0, 3, nodes)
    split = split_of(
        pl.DataFrame({"label": labels}), *(np.flatnonzero(part == n) for n in range(3))
    )
    return NodeTask(rng.random((nodes, 2)), labels, adjacencies, [split])


def test_feature_aggregates_by_hand():
    # Node 0 hears from 1 (twice, and from itself) and from 2; node 3 hears from 2.
    adjacency = adjacency_of(np.array([1, 1, 0, 2, 2]), np.array([0, 0, 0, 0, 3]), 4)
    columns = feature_aggregates(adjacency, np.array([[1.0], [2], [8], [0]]))
    np.testing.assert_allclose(columns[0], [5, 0, 4, 3, -4, -3, 8, 2], rtol=1e-6)
    assert np.isnan(columns[[1, 2]]).all()


@given(st.integers(0, 1000), st.integers(0, 59))
def test_no_walk_brings_a_nodes_label_home(seed, node):
    task = communities(seed, nodes=60)
    labels = task.labels.astype(float)
    flipped = np.where(np.arange(60) == node, 1 - labels, labels)
    before, after = (label_aggregates(task.undirected, each) for each in (labels, flipped))
    assert np.array_equal(before[node], after[node])
    assert not np.array_equal(before, after)


def test_only_fitting_labels_are_inputs():
    task = communities()
    fitting = np.isin(np.arange(400), task.splits[0].at[task.splits[0].training])
    other = replace(task, labels=np.where(fitting, task.labels, 1 - task.labels))
    name = "+ neighbours' labels"
    assert np.array_equal(task.feature_sets(0)[name], other.feature_sets(0)[name], equal_nan=True)


def test_the_ladder_finds_signal_that_is_only_in_the_graph():
    own, *_, top = communities().results(0, roc_auc_score, learning_rate=0.3)["test"]
    assert own < 0.65
    assert top > 0.8


def test_tolokers_has_its_published_shape():
    task = tolokers_task(public_file("tolokers"))
    assert (len(task.labels), task.undirected.nnz, len(task.splits)) == (11_758, 2 * 519_000, 10)


def test_amlsim_splits_hold_every_account_once():
    task = amlsim_task(read_amlsim(public_file("amlsim")))
    for split in task.splits:
        assert sorted(split.at) == list(range(20_000)) and len(split.test_rows) == 8_000
