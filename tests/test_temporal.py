"""The supervised networks alone. A GPU host with Polars can run this file on Python 3.12."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
import torch
import torch.nn.functional as F

from fraudlab.evaluation import average_precision
from fraudlab.features import history_features, row_features
from fraudlab.features.temporal_graph import (
    TemporalGraph,
    plan_windows,
    relations,
    with_shuffled_edges,
)
from fraudlab.graphs import plan_schedule
from fraudlab.models.gat import GAT
from fraudlab.models.pyg.training import untrained_pyg
from fraudlab.models.temporal.layers import LATEST, Layers
from fraudlab.models.temporal.messages import Messages
from fraudlab.models.temporal.stretches import RunningTotals, Windows, cut_into_stretches
from fraudlab.models.temporal.untrained import untrained_temporal
from fraudlab.models.training import (
    Examples,
    Objective,
    as_arrays,
    checkpoints,
    fit_network,
    train_weights,
)
from tests.temporal_worlds import BRIEF, MAPPINGS, table_of

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


def start(table):
    history = plan_schedule(table).windows
    windows = plan_windows(table, history)
    features = row_features(table).hstack(history_features(table, history))
    labels = table.rows["label"].cast(pl.Float32).to_numpy()
    examples = Examples(TemporalGraph.of(table, windows), features, labels)
    return untrained_temporal(features, labels, table.mapping, windows), examples


def log_odds(network, examples):
    reader = network.read(examples.graph, examples.features)
    return reader.log_odds(pl.int_range(len(examples.labels), eager=True), examples.features)


@pytest.mark.parametrize("shape", MAPPINGS)
def test_a_payment_reads_what_a_plain_search_finds(shape):
    table = table_of(shape, rows=200, days=70)
    network, examples = start(table)
    messages, clock = (
        Messages.of(network, examples.graph, examples.features),
        table.clock.to_numpy(),
    )
    totals, latest = network.parts(messages.neighbours(np.arange(len(table))))
    for row in range(0, len(table), 7):
        until = (clock[row] // 86_400 + 1) * 86_400 if shape == "review" else clock[row]
        ends = [*(clock[row] - np.array(network.windows)), until]
        for number, (kind, role) in enumerate(relations(table.mapping)):
            shares = (
                (table.rows[role] == table.rows[kind][row : row + 1]).fill_null(False).to_numpy()
            )
            for window in range(len(network.windows)):
                inside = shares & (ends[window] <= clock) & (clock < ends[window + 1])
                expected = messages.each[inside].sum(0, dtype=float)
                assert np.array_equal(totals[row, number, window], expected)
            last = np.flatnonzero(shares & (ends[0] <= clock) & (clock < until))[-LATEST:]
            present = latest[row, number][~np.isnan(latest[row, number, :, -1])]
            assert np.array_equal(present[:, :-1], messages.each[last, -1])
            assert np.array_equal(present[:, -1], abs(clock[row] - clock[last]))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", MAPPINGS)
def test_training_in_stretches_computes_what_scoring_does(shape, device):
    network, examples = start(table_of(shape))
    objective = network.objective(examples, examples, BRIEF, 0, device)
    *_, (step, weights) = checkpoints(objective, BRIEF)
    trained, level = network.with_weights(as_arrays(weights)), objective.validate(weights)
    known = ~np.isnan(examples.labels)
    before, after = (
        average_precision(examples.labels[known], log_odds(each, examples)[known])
        for each in (network, trained)
    )
    assert step >= BRIEF.most_steps
    assert after == pytest.approx(level, abs=2e-3)
    assert after > before


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", ["transfers", "devices", "review"])
def test_window_totals_have_the_gradient_of_a_plain_cumulative_sum(shape, device):
    """But for the rows of earlier stretches, which get none."""
    graph = start(table_of(shape))[1].graph
    rng = torch.Generator().manual_seed(0)
    messages = torch.rand(len(graph.clock), 8, generator=rng).to(device).requires_grad_()
    running = F.pad(messages.double()[graph.row.astype(int)].cumsum(0), (0, 0, 1, 0))
    plain = running[graph.bounds].diff(dim=2)
    wanted = torch.randn(plain.shape, generator=rng).to(device)
    layer, stretches = RunningTotals(len(graph.row), device), cut_into_stretches(graph, 150, device)
    assert len(stretches) == 4
    for stretch in stretches:
        rows = stretch.rows
        totals = layer.totals(Windows(stretch, stretch.bounds), layer.post(stretch, messages[rows]))
        assert torch.allclose(totals, plain[rows].float(), atol=1e-4)
        found, expected = (
            torch.autograd.grad((each * wanted[rows]).sum(), messages, retain_graph=True)[0]
            for each in (totals, plain[rows])
        )
        assert torch.allclose(found[rows], expected[rows], atol=1e-3)


def test_the_layers_give_the_same_in_numpy_and_torch():
    network, examples = start(table_of("devices"))
    weights = {name: torch.tensor(each).double() for name, each in network.weights.items()}
    rng = np.random.default_rng(0)
    shapes = (5, 32), (5, 2 * examples.features.width), (5, 24 * len(network.windows))
    given = [
        *map(rng.random, shapes),
        rng.random((5, 3, LATEST, 9)),
        rng.random((5, 3, LATEST)) < 0.7,
    ]
    results = []
    for layers, convert in (network.layers, np.asarray), (Layers(weights, F), torch.tensor):
        state, inputs, totals, *latest = map(convert, given)
        state = layers.update(0, state, totals)
        outputs = layers.outputs(layers.readout(state, inputs, totals, *latest))
        results.append(np.hstack([np.asarray(outputs), np.asarray(layers.message(1, state))]))
    assert np.allclose(*results, atol=1e-12)


@pytest.mark.parametrize("device", DEVICES)
def test_a_seed_repeats_and_another_differs(device):
    network, examples = start(table_of("cards"))
    a, b, c = (
        log_odds(fit_network(network, examples, None, BRIEF, seed, device)[0], examples)
        for seed in (0, 0, 1)
    )
    assert np.allclose(a, b, atol=0 if device == "cpu" else 1e-3, rtol=0)
    assert not np.allclose(a, c, atol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("design", ["gat", "gtan", partial(GAT, layer="hgt")])
def test_a_pyg_network_learns_on_a_device_and_scores_on_the_cpu(design, device):
    temporal, examples = start(table := table_of("devices"))
    network = untrained_pyg(design, examples.features, table.mapping, temporal.windows, (3, 2))
    trained, _ = fit_network(
        network, examples, examples, replace(BRIEF, most_steps=24, batch_size=128), device=device
    )
    known = ~np.isnan(examples.labels)
    before, after = (
        average_precision(examples.labels[known], log_odds(each, examples)[known])
        for each in (network, trained)
    )
    assert after > before + 0.03


@pytest.mark.parametrize("shape", MAPPINGS)
def test_the_order_in_which_polars_met_the_ids_changes_no_weight(shape):
    table = table_of(shape)
    renamed = table.rows.select(pl.col(table.entities).cast(pl.String) + " again")
    met_first = renamed.unpivot()["value"].reverse().cast(pl.Categorical)
    again = table.with_rows(table.rows.with_columns(renamed.cast(met_first.dtype)))
    a, b = (fit_network(*start(each), None, BRIEF, 0, "cpu")[0] for each in (table, again))
    assert all(np.array_equal(a.weights[name], b.weights[name]) for name in a.weights)


def test_training_stops_early_and_keeps_its_best():
    levels, asked = [0.1, 0.3, 0.2, 0.29, 0.1, 0.9], []

    def validate(weights):
        asked.append(levels[len(asked)])
        seen.append(weights["w"].item())
        return asked[-1]

    weight, seen = torch.zeros(1, requires_grad=True), []
    objective = Objective({"w": weight}, iter(weight.sum, None), validate)
    kept, steps = train_weights(
        objective, replace(BRIEF, most_steps=60, check_every=10, patience=3)
    )
    assert (kept["w"].item(), steps) == (seen[1], 20) and len(set(seen)) == 5
    assert asked == levels[:5]


def test_the_work_at_a_hub_grows_with_the_rows_and_not_their_square():
    work = []
    for rows in 500, 5_000:
        table = table_of("cards", rows=rows)
        hub = table.with_rows(table.rows.with_columns(pl.first("card", "merchant")))
        (stretch,) = cut_into_stretches(start(hub)[1].graph, 10_000, "cpu")
        work.append(len(Windows(stretch, stretch.bounds).ends))
    assert work[1] < 15 * work[0]


def test_a_busy_table_gets_windows_that_its_latest_rows_can_fill(monkeypatch):
    table = table_of("cards", rows=4_000, days=400)
    history = plan_schedule(table).windows
    assert [each / 86_400 for each in plan_windows(table, history)] == [360, 30, 7, 1]
    monkeypatch.setattr("fraudlab.features.temporal_graph.MOST_IN_WINDOW", 50)
    longest, *shorter = plan_windows(table, history)
    assert 50 <= len(table.since(table.clock[-1] - longest)) < 55
    assert shorter == [86_400, 3_600]


def test_the_control_keeps_each_entitys_payments_between_cuts_and_nothing_else():
    table = table_of("devices")
    cut = table.clock[300]
    shuffled = with_shuffled_edges(table, [cut], 0)
    assert shuffled.rows.drop(table.entities).equals(table.rows.drop(table.entities))
    for kind in table.entities:
        real, dealt = (each.before(cut).rows[kind] for each in (table, shuffled))
        assert dealt.sort().equals(real.sort())
        assert (dealt == real).mean() < 0.2
