"""Embeddings gain nothing where there is nothing to gain, and much where there is."""

import numpy as np
import pytest

from fraudlab.datasets import simulate_bank
from fraudlab.evaluation import average_precision
from fraudlab.graphs import plan_schedule
from fraudlab.pipeline.featurizer import Featurizer, feature_sets, side_by_side
from fraudlab.pipeline.ladder import shuffled_embeddings
from fraudlab.pipeline.split import split_by_time
from tests.worlds import positive_control

SEEDS = [
    pytest.param(range(3), id="three seeds"),
    pytest.param(range(3, 10), id="seven more", marks=pytest.mark.slow),
]


def precisions(table, seed, shuffled=False):
    """Average precision on the last third, without embeddings and with them."""
    schedule = plan_schedule(table)
    validate_from, test_from = (table.clock[int(share * len(table))] for share in (0.55, 0.67))
    split = split_by_time(table, schedule.first_snapshot, validate_from, test_from, seed=seed)
    groups = Featurizer.fit(table, schedule, seed=seed).groups(table, split.at)
    if shuffled:
        groups["embeddings"] = shuffled_embeddings(table, schedule, split.at, seed=seed)
    history = feature_sets(groups)["history"]
    return [
        average_precision(split.labels[split.test], split.test_scores(features, seed))
        for features in (history, side_by_side(history, groups["embeddings"]))
    ]


def mean_gain(results, name):
    gains = [with_embeddings - without for without, with_embeddings in results]
    print(f"{name}: mean gain {np.mean(gains):+.4f} from {np.round(results, 3).tolist()}")
    return np.mean(gains)


@pytest.mark.parametrize("seeds", SEEDS)
def test_no_gain_in_the_null_world(seeds):
    results = [precisions(simulate_bank(seed=seed, null_world=True).table, seed) for seed in seeds]
    assert mean_gain(results, "null world") < 0.01


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("world", ["bank", "positive control"])
def test_no_gain_with_shuffled_edges(world, seeds):
    tables = (
        simulate_bank(seed=s).table if world == "bank" else positive_control(s) for s in seeds
    )
    results = [precisions(t, seed, shuffled=True) for t, seed in zip(tables, seeds, strict=True)]
    assert mean_gain(results, f"{world}, shuffled") < 0.01


@pytest.mark.parametrize("seeds", SEEDS)
def test_clear_gain_on_the_positive_control(seeds):
    results = [precisions(positive_control(seed), seed) for seed in seeds]
    assert mean_gain(results, "positive control") > 0.5
    assert all(with_embeddings > without + 0.3 for without, with_embeddings in results)
