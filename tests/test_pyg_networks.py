"""The GAT, GTAN and a user's module, from `train` to the live scorer and the case file."""

import json
from dataclasses import replace
from functools import cache, partial

import numpy as np
import polars as pl
import pytest
import torch
from scipy.special import logit
from torch import nn

import fraudlab
from fraudlab import explain, pipeline
from fraudlab.cli import main
from fraudlab.datasets import from_frame
from fraudlab.errors import FraudlabError
from fraudlab.features.temporal_graph import UNKNOWN
from fraudlab.models.gat import GAT
from fraudlab.models.pyg.neighbourhoods import message_inputs_of_one
from fraudlab.models.pyg.network import PaymentGraph
from fraudlab.models.training import TrainingSettings
from fraudlab.pipeline.ladder import Ladder
from fraudlab.pipeline.split import split_at_random
from fraudlab.serving.live.core import CorePipeline
from fraudlab.serving.triton.service import build_service
from tests.assess_worlds import brief_networks
from tests.temporal_worlds import MAPPINGS, frame_of, table_of, tainted_chains
from tests.test_live_replay import replay, untidy
from tests.test_temporal_road import scores_of
from tests.worlds import on_days

BRIEF = TrainingSettings(most_steps=12, check_every=6, batch_size=64, fanouts=(3, 2))


class Mean(nn.Module):
    """As a user might write it: with lazy sizes, batch norm and dropout."""

    def __init__(self):
        super().__init__()
        from torch_geometric.nn import MLP, SAGEConv

        self.layer, self.head = SAGEConv(-1, 8), MLP([-1, 8, 1], dropout=0.1)

    def forward(self, batch):
        x = torch.cat([batch.x, nn.functional.one_hot(batch.label, 3)], 1)
        heard = self.layer(x, batch.edge_index)[: batch.batch_size]
        return self.head(torch.cat([batch.features, heard], 1))


DESIGNS = {"gat": "gat", "gtan": "gtan", "hgt": partial(GAT, layer="hgt"), "own": Mean()}
CASES = [
    *(("gat", shape) for shape in MAPPINGS),
    *((name, "devices") for name in list(DESIGNS)[1:]),
]


@cache
def trained(name, shape, seed=0):
    """A model of the first 28 days, and the rest of its table as a frame."""
    frame = frame_of(shape)
    settings = {"training": BRIEF, "device": "cpu", "seed": seed}
    model = fraudlab.train(frame.filter(on_days(0, 28)), MAPPINGS[shape], DESIGNS[name], **settings)
    return model, frame.filter(~on_days(0, 28))


@pytest.mark.parametrize("shape", [shape for shape in MAPPINGS if shape != "review"])
def test_a_neighbourhood_is_what_a_plain_search_finds(shape):
    model, later = trained("gat", shape)
    index = explain.index_cases(model, from_frame(later, MAPPINGS[shape]))
    table, network, at = index.table, model.network, np.arange(0, 600, 23)
    rows, clock = table.rows.to_dicts(), table.clock.to_numpy()

    def read_by(row, fanout, came_by=None):
        for number, (kind, role) in enumerate(network.relations):
            if rows[row][kind] is not None and not (number == came_by and kind == role):
                recent = (clock[row] - network.windows[0] <= clock) & (clock < clock[row])
                same = [n for n in np.flatnonzero(recent) if rows[n][role] == rows[row][kind]]
                yield from ((n, number) for n in same[::-1][:fanout])

    batch = index.reader(0).batch(at, np.zeros((len(at), len(network.columns))))
    for number, row in enumerate(at):
        near = list(read_by(row, 3))
        wanted = near + [far for n, relation in near for far in read_by(n, 2, relation)]
        mine = batch.batch[len(at) :] == number
        found = batch.n_id[len(at) :][mine].tolist(), batch.edge_type[mine].tolist()
        assert list(zip(*found, strict=True)) == wanted
        labels = [
            rows[n]["label"] if n < table.labels_known_at(clock[row]) else None
            for n in [row, *found[0]]
        ]
        seen = batch.label[batch.batch == number].tolist()
        assert seen == [UNKNOWN if label is None else label for label in labels]
    assert batch.x.isfinite().all() and len(set(batch.label.tolist())) == 3


@pytest.mark.parametrize("shape", MAPPINGS)
@pytest.mark.parametrize(("fanouts", "heads"), [((3, 2), 4), ((2,), 1), ((3, 1, 2), 3)])
def test_the_gats_kernel_gives_the_modules_log_odds(shape, fanouts, heads):
    model, _ = trained("gat", shape)
    graph, at = explain.index_cases(model).reader(0), np.arange(0, 350, 7)
    network = replace(model.network, fanouts=fanouts).built(partial(GAT, width=12, heads=heads))
    for weights in network.module.parameters():
        nn.init.normal_(weights, std=0.3, generator=torch.Generator().manual_seed(0))
    graph = replace(graph, network=network)
    asked = at, np.random.default_rng(0).normal(size=(len(at), len(network.columns))), at - 3
    expected = network.run(graph.batch(*asked))
    assert network.kernel and expected.std() > 0.01
    assert graph.scored(*asked) == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_compiled_inputs_are_numpys_and_bad_requests_are_refused():
    model, _ = trained("gat", "devices")
    graph, network = explain.index_cases(model).reader(0), model.network
    rng = np.random.default_rng(0)
    shape = 40, len(network.columns)
    odd = rng.choice([1, 1, 1e4, 0, np.nan, np.inf], shape)
    features = (30 * rng.normal(size=shape) * odd).astype(np.float32)
    found = graph.batch(np.arange(40), features).features.numpy()
    assert found == pytest.approx(network.inputs(features), rel=1e-5, abs=1e-6)
    spoken = features[:, network.message_columns].copy()
    for row, expected in zip(spoken, network.message_inputs(spoken), strict=True):
        found = np.empty_like(expected)
        message_inputs_of_one(row, network.message_scaling, network.weights["knots"], found)
        assert found == pytest.approx(expected, rel=1e-5, abs=1e-6)
    with pytest.raises(IndexError):
        graph.batch([len(graph.clock)], features[:1])
    with pytest.raises(FraudlabError, match="network's columns"):
        graph.batch([0], features[:1, 1:])


@pytest.mark.parametrize(("name", "shape"), CASES)
def test_it_gets_xgboosts_inputs_and_never_looks_ahead(name, shape):
    model, later = trained(name, shape)
    assert model.network.columns == model.trees.feature_names
    assert fraudlab.check_no_look_ahead(model, later) < 1e-6
    alone = replace(model, network=replace(model.network, share=0))
    assert abs(scores_of(model, later) - scores_of(alone, later)).max() > 1e-3


@pytest.mark.parametrize("fault", ["early labels", "pooling"])
def test_the_no_look_ahead_test_finds_a_planted_fault(fault, monkeypatch):
    model, later = trained("gtan", "devices")
    real = PaymentGraph.batch

    def batch(graph, *arguments):
        if fault == "early labels":
            return real(replace(graph, delay=0), *arguments)
        made = real(graph, *arguments)
        made.features -= made.features.mean(0)
        return made

    monkeypatch.setattr(PaymentGraph, "batch", batch)
    with pytest.raises(FraudlabError, match="looks ahead"):
        fraudlab.check_no_look_ahead(model, later)


@pytest.mark.parametrize(
    ("forward", "advice"),
    [
        (lambda head, batch: head(batch.features - batch.features.mean(0)), "alone and"),
        (lambda head, batch: head(batch.features).repeat(1, 2), "one log-odds for each"),
    ],
)
def test_a_module_that_pools_or_has_the_wrong_shape_is_refused(forward, advice):
    class Faulty(nn.Module):
        def __init__(self, example):
            super().__init__()
            self.head = nn.Linear(example.features.shape[1], 1)

        def forward(self, batch):
            return forward(self.head, batch)

    with pytest.raises(FraudlabError, match=advice):
        fraudlab.train(table_of("cards"), model=Faulty, training=BRIEF)


def test_a_seed_repeats_and_the_users_module_is_left_as_it_was():
    first, again, other = (
        scores_of(*train("gat", "cards", seed))
        for train, seed in ((trained, 0), (trained.__wrapped__, 0), (trained, 1))
    )
    assert np.array_equal(first, again) and not np.allclose(first, other, atol=1e-3)
    trained("own", "devices")
    assert isinstance(DESIGNS["own"].layer.lin_l.weight, nn.UninitializedParameter)


@pytest.mark.parametrize("name", DESIGNS)
def test_a_saved_model_scores_the_same(name, tmp_path):
    model, later = trained(name, "devices")
    fraudlab.save_model(model, tmp_path / "model")
    again = fraudlab.load_model(tmp_path / "model", network=Mean if name == "own" else None)
    assert np.array_equal(scores_of(again, later), scores_of(model, later))
    assert CorePipeline(again).fingerprint == CorePipeline(model).fingerprint


def test_a_folder_asks_for_the_users_module(tmp_path):
    fraudlab.save_model(trained("own", "devices")[0], tmp_path / "model")
    with pytest.raises(FraudlabError, match=r"load_model\(folder, network=Mean"):
        fraudlab.load_model(tmp_path / "model")
    with pytest.raises(FraudlabError, match="of a Mean, do not fit"):
        fraudlab.load_model(tmp_path / "model", network=GAT)


@pytest.mark.parametrize(("name", "shape"), [case for case in CASES if case[1] != "review"])
def test_live_scores_equal_batch_scores_across_a_restart(name, shape, tmp_path):
    model, later = trained(name, shape)
    stream, answers = later.sample(fraction=1, shuffle=True, seed=0).sort("when"), []
    for part in stream.head(90), stream.slice(90):
        with fraudlab.live_scorer(model, tmp_path / "live.db") as scorer:
            answers += map(scorer.score, part.iter_rows(named=True))
    assert not any(answer.stale for answer in answers)
    assert [a.score for a in answers] == pytest.approx(scores_of(model, stream), abs=1e-6)


def test_labels_that_come_in_time_are_read_with_no_rebuild():
    model, later = trained("gtan", "devices")
    engine, live, waiting = CorePipeline(model), [], []
    state = engine.build(engine.history().select(list(engine.schema)), model.trained_until)
    for event in map(engine.read, later.iter_rows(named=True)):
        while waiting and (event["time"] - waiting[0]["time"]).days >= 1:
            due = waiting.pop(0)
            state.relabel(due | {"label": None}, due["label"])
        live.append(state.score(event))
        assert not state.is_stale(event)
        state.add(event | {"label": None})
        waiting += [event] * (event["label"] is not None)
    assert live == pytest.approx(scores_of(model, later), abs=1e-6)


@pytest.mark.parametrize("wait", [False, True])
def test_an_untidy_stream_is_right_or_marked_stale(wait, tmp_path):
    model, later = trained("gat", "transfers")
    rng, exact = np.random.default_rng(0), 0
    arrivals = untidy(later.drop_nulls("fraud").head(50).to_dicts(), rng, "fraud")
    with fraudlab.live_scorer(model, tmp_path / "live.db", wait=wait) as scorer:
        for answer, rows in replay(scorer, arrivals, "ref", "fraud", rng, 0.4):
            scorer.rebuild().result()
            if not answer.stale:
                batch = scores_of(model, pl.DataFrame(rows, later.schema))
                assert answer.score == pytest.approx(batch[-1], abs=1e-6)
                exact += 1
    assert exact >= (10 if wait else 3)


@pytest.mark.parametrize("name", ["gat", "gtan"])
def test_it_learns_a_chain_that_history_misses_and_its_case_file_names_it(name):
    table, chains = tainted_chains(), 3_000
    steps = {"gat": 120, "gtan": 240}[name]  # GTAN can stay on a plateau for over 120
    training = TrainingSettings(steps, patience=12, batch_size=256, fanouts=(2, 2))
    past, later = table.before("2024-02-15"), table.since("2024-02-15")
    model = fraudlab.train(past, model=name, training=training, device="cpu")
    assert model.validation.candidates[name].gain.value > 0.3
    index, scores = explain.index_cases(model, later), pipeline.score(model, later)
    frauds = scores.filter(later.rows.sort("source_row")["label"] == 1).top_k(10, by="score")
    found = 0
    for id, score in frauds.select("id", "score").rows():
        case, number = explain.case_file(index, id=id), int(id[1:])
        assert case.score == pytest.approx(score, abs=1e-6)
        total = case.baseline + sum(reason.log_odds for reason in case.reasons)
        assert total == pytest.approx(logit(score), abs=1e-3)
        indirect = [(each.name, each.through) for each in case.influences if each.through]
        found += indirect[:1] == [(f"id t{number - 2 * chains}", f"id t{number - chains}")]
        assert name.upper() in explain.case_page(case)
    assert found >= 8


def test_a_payment_with_no_neighbour_gets_a_score_and_a_case_file():
    model, later = trained("hgt", "devices")
    lone = later.head(1).with_columns(payer=pl.lit("new"), payee=None, device=None)
    case = explain.case_file(
        explain.index_cases(model, from_frame(lone, MAPPINGS["devices"]), True), 0
    )
    assert 0 < case.score < 1 and case.influences == ()


def test_a_random_split_shows_no_test_label_to_any_model():
    table = table_of("cards")
    split = split_at_random(table.rows, 0.6, 0.2)
    labels = table.rows["label"].clone()
    labels.scatter(split.at[split.test], 1 - labels.gather(split.at[split.test]))
    flipped = table.with_rows(table.rows.with_columns(labels))
    settings = pipeline.Settings(model="history", training=BRIEF, device="cpu")
    a, b = (
        Ladder.of(each, replace(split, rows=each.rows), settings).fit("gtan").test
        for each in (table, flipped)
    )
    assert np.array_equal(a, b) and split.at.n_unique() == len(split.at) == labels.count()


@brief_networks
@pytest.mark.parametrize("kind", ["gat", "gtan"])
def test_the_commands_take_it(kind, folder, capsys, monkeypatch):
    monkeypatch.setattr(pipeline, "Settings", partial(pipeline.Settings, training=BRIEF))
    frame_of("cards", rows=1_500).write_csv("all.csv")
    for command in (
        f"train all.csv --columns columns.toml --out model --model {kind}",
        "score model all.csv --out scores.csv",
        f"assess all.csv --columns columns.toml --out report --model {kind} --cases 1",
    ):
        assert main(command.split()) == 0
    assert f"Kept {kind}, as asked. The network has" in capsys.readouterr().out
    report = json.loads((folder / "report" / "report.json").read_text())
    assert list(report["ladder"]["rungs"])[-2:] == [kind.upper(), "shuffled network"]
    with pytest.raises(FraudlabError, match="use the live scorer"):
        build_service(pipeline.load_model("model"))


def test_hgt_is_a_setting_of_the_gat(folder, capsys, monkeypatch):
    frame_of("cards", rows=1_500).write_csv("all.csv")
    monkeypatch.setattr(pipeline, "Settings", partial(pipeline.Settings, training=BRIEF))
    command = "train all.csv --columns columns.toml --out model --layer hgt --model"
    assert main([*command.split(), "gtan"]) == 1
    assert "add --model gat" in capsys.readouterr().err
    assert main([*command.split(), "gat"]) == 0
    layers = pipeline.load_model("model").network.module.layers
    assert {type(layer).__name__ for layer in layers} == {"HGTConv"}
