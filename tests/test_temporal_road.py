"""The temporal network from `train` to the model folder, the live scorer and the case file."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import logit

from fraudlab import explain, pipeline
from fraudlab.cli import main
from fraudlab.datasets import from_frame
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import average_precision
from fraudlab.models.temporal import training
from fraudlab.models.temporal.network import GRID
from fraudlab.models.training import TrainingSettings
from fraudlab.pipeline import networks, scoring
from fraudlab.pipeline.ladder import Ladder
from fraudlab.pipeline.training_set import training_set
from fraudlab.serving.live.core import CorePipeline
from fraudlab.serving.live.scorer import LiveScorer
from fraudlab.serving.triton.service import build_service, request_for
from tests.conftest import QUICK
from tests.temporal_worlds import BRIEF, MAPPINGS, frame_of, tainted_chains
from tests.worlds import MAPPING_TOML, on_days

SETTINGS = replace(QUICK, model="temporal", training=BRIEF)
LIVE = [shape for shape in MAPPINGS if shape != "review"]


@cache
def trained(shape, days=40, rows=600):
    """A model of the first 28 days, and the rest of its table as a frame."""
    frame = frame_of(shape, days=days, rows=rows)
    past = from_frame(frame.filter(on_days(0, 28)), MAPPINGS[shape])
    return pipeline.train(past, SETTINGS), frame.filter(~on_days(0, 28))


def scores_of(model, frame):
    table = from_frame(frame, model.history.mapping)
    return pipeline.score(model, table, force=True)["score"].to_numpy()


@cache
def on_chains():
    table = tainted_chains()
    settings = replace(QUICK, model="auto", training=TrainingSettings(120, learning_rate=0.02))
    return pipeline.train(table.before("2024-02-15"), settings), table.since("2024-02-15")


def test_training_validates_the_scores_that_scoring_gives():
    model, _ = trained("cards", rows=3_000)
    rows = training_set(model.history, SETTINGS)
    ladder = Ladder(rows.table, rows.split, rows.features, rows.span, lambda *_: [model.trees])
    ladder.features["history"] = ladder.features["history"][: rows.mature]
    validated, at = ladder.fit("temporal"), rows.at[rows.split.validation]
    scores = scoring.scores_at(replace(model, network=validated.network), model.history, at)
    assert np.array_equal(scores, validated.validation)


def test_auto_keeps_the_network_where_only_two_hops_tell():
    model, later = on_chains()
    assert list(model.validation.candidates) == ["history", "aggregates", "embeddings", "temporal"]
    assert model.featurizer.kind == "temporal"
    plain = pipeline.train(model.history, replace(QUICK, model="history"))
    scores, graph_free = (pipeline.score(each, later)["score"] for each in (model, plain))
    labels = later.rows.sort("source_row")["label"]
    assert average_precision(labels, scores) > average_precision(labels, graph_free) + 0.3
    assert scores.sum() == pytest.approx(labels.sum(), rel=0.25)


@pytest.mark.parametrize("shape", MAPPINGS)
def test_later_rows_and_labels_not_yet_known_move_no_score(shape):
    model, later = trained(shape)
    whole, kept = scores_of(model, later), later.select(on_days(0, 34)).to_series()
    assert np.array_equal(scores_of(model, later.filter(kept)), whole[kept])
    for day in 32.25, 33.5, 34.75:  # the label delay is two days
        flipped = pl.when(on_days(day, 99)).then(1 - pl.col("fraud")).otherwise("fraud")
        moved = scores_of(model, later.with_columns(fraud=flipped)) != whole
        assert not moved[later.select(on_days(0, day + 2)).to_series()].any()
        assert moved.any()


def test_in_a_review_longer_than_the_label_delay_no_score_reads_its_own_label():
    mapping = replace(MAPPINGS["review"], label_delay="1h", review_every="7d")
    frame = frame_of("review")
    model = pipeline.train(from_frame(frame.filter(on_days(0, 28)), mapping), SETTINGS)
    later = frame.filter(~on_days(0, 28))
    whole = scores_of(model, later)
    for row in range(0, 100, 20):
        flipped = later.with_columns(
            later["fraud"].clone().scatter(row, 1 - (later["fraud"][row] or 0))
        )
        assert scores_of(model, flipped)[row] == whole[row]


@pytest.mark.parametrize("shape", ["transfers", "review"])
def test_only_a_review_sees_the_rest_of_its_day(shape):
    model, later = trained(shape)
    morning = later.select(on_days(0, 33.5)).to_series()
    moved = scores_of(model, later.filter(morning)) != scores_of(model, later)[morning]
    assert moved.any() == (shape == "review")
    assert not moved[later.filter(morning).select(on_days(0, 33)).to_series()].any()


@pytest.mark.parametrize("shape", ["devices", "review"])
def test_scoring_in_pieces_beyond_the_networks_reach_changes_nothing(shape, monkeypatch):
    model, later = trained(shape, 400, 4_000)
    assert model.network.reach < 100 * 86_400
    whole = scores_of(model, later)
    monkeypatch.setattr(scoring, "ROWS_AT_ONCE", 777)
    assert np.array_equal(scores_of(model, later), whole)


@pytest.mark.parametrize("shape", MAPPINGS)
def test_a_saved_and_updated_model_scores_the_same(shape, tmp_path):
    model, later = trained(shape)
    first = later.select(on_days(0, 34)).to_series()
    model_then = pipeline.updated(model, from_frame(later.filter(first), MAPPINGS[shape]))
    for _ in range(2):  # the second time over the first
        pipeline.save_model(model_then, tmp_path / "model")
    again = scores_of(pipeline.load_model(tmp_path / "model"), later.filter(~first))
    assert np.array_equal(again, scores_of(model, later)[~first])


def test_damaged_weights_are_named(tmp_path):
    pipeline.save_model(trained("cards")[0], tmp_path / "model")
    weights = tmp_path / "model" / "supervised.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    with pytest.raises(FraudlabError, match=r"supervised\.safetensors is not as it was saved"):
        pipeline.load_model(tmp_path / "model")


def test_the_network_learns_from_the_latest_rows_of_a_long_table(monkeypatch):
    monkeypatch.setattr(networks, "USUAL_ROWS", 100)
    monkeypatch.setattr(networks, "MOST_ROWS", 150)
    model, later = trained.__wrapped__("cards")
    assert np.isfinite(scores_of(model, later)).all()
    assert not np.array_equal(
        model.network.weights["mean"], trained("cards")[0].network.weights["mean"]
    )


def test_the_last_training_ends_with_the_newest_rows(monkeypatch):
    read, real = [], training._Batches._read

    def spy(batches, layers, number, *rest):
        read.append(batches.stretches[number].rows.max())
        return real(batches, layers, number, *rest)

    monkeypatch.setattr(training._Batches, "_read", spy)
    table = from_frame(frame_of("cards"), MAPPINGS["cards"])
    pipeline.train(table, replace(SETTINGS, training=replace(BRIEF, rows=50)))
    assert len(table) - 1 in read[-2:]


def test_with_too_little_fraud_to_validate_it_still_trains():
    frame = frame_of("cards").with_columns(fraud=(pl.int_range(pl.len()) % 50 == 7).cast(int))
    model = pipeline.train(from_frame(frame, MAPPINGS["cards"]), SETTINGS)
    assert model.validation is None
    assert scores_of(model, frame).sum() == pytest.approx(12, rel=0.2)


def test_the_commands_label_a_review(folder, capsys):
    (folder / "columns.toml").write_text('review_every = "1d"\n' + MAPPING_TOML)
    frame_of("cards").write_csv("all.csv")
    for command in (
        "train all.csv --columns columns.toml --out model --model temporal",
        "score model all.csv --out scores.csv",
    ):
        assert main(command.split()) == 0
        assert "also sees the later payments of its own period" in capsys.readouterr().out
    assert json.loads((folder / "model" / "manifest.json").read_text())["model"] == "temporal"
    with pytest.raises(FraudlabError, match="train without review_every"):
        CorePipeline(pipeline.load_model("model"))


@pytest.mark.parametrize("every", ["0d", 1, "soon", True])
def test_a_review_period_must_be_a_length_of_the_tables_time(every):
    with pytest.raises(FraudlabError, match="review_every"):
        replace(MAPPINGS["cards"], review_every=every)
    with pytest.raises(FraudlabError, match="a whole number"):
        replace(MAPPINGS["bare"], review_every=0.1)


@pytest.mark.parametrize("shape", LIVE)
def test_live_scores_equal_batch_scores_across_a_restart(shape, tmp_path):
    model, later = trained(shape)
    stream, answers = later.sample(fraction=1, shuffle=True, seed=0).sort("when"), []
    for part in stream.head(90), stream.slice(90):
        with LiveScorer(CorePipeline(model), tmp_path / "live.db") as scorer:
            answers += map(scorer.score, part.iter_rows(named=True))
    assert not any(answer.stale for answer in answers)
    assert [a.score for a in answers] == pytest.approx(scores_of(model, stream), abs=1e-7)


@pytest.mark.parametrize("shape", LIVE)
def test_payments_scored_together_read_each_other(shape, tmp_path):
    model, later = trained(shape)
    stream = later.sort("when")
    with LiveScorer(CorePipeline(model), tmp_path / "live.db") as scorer:
        answers = [a for part in stream.iter_slices(16) for a in scorer.score_many(part.to_dicts())]
    assert [a.score for a in answers] == pytest.approx(scores_of(model, stream), abs=1e-7)


def test_a_year_of_running_totals_does_not_drift():
    model, later = trained("transfers", 400, 4_000)
    engine, live = CorePipeline(model), []
    state = engine.build(engine.history().select(list(engine.schema)), model.trained_until)
    for event in map(engine.read, later.iter_rows(named=True)):
        live.append(state.score(event))
        state.add(event)
    assert live == pytest.approx(scores_of(model, later), abs=1e-7)
    totals = max(state.reader.open.values(), key=lambda inbox: inbox.size).running * GRID
    assert np.array_equal(totals, totals.round())


@pytest.mark.parametrize("wait", [False, True])
def test_after_a_late_payment_or_label_a_score_is_right_or_marked_stale(wait, tmp_path):
    model, later = trained("transfers")
    rows = later.filter(on_days(0, 36)).to_dicts()
    held_back = rows.pop(40)
    relabelled = next(row for row in rows if row["fraud"] == 0)
    with LiveScorer(CorePipeline(model), tmp_path / "live.db", wait=wait) as scorer:
        scorer.engine.day = np.inf  # no daily rebuild, which would mend it unasked
        for row in rows[:80]:
            scorer.score(row)
        scorer.rebuild().result()
        scorer.score(held_back)
        second = [scorer.score(row) for row in rows[80:90]]
        scorer.rebuild().result()
        expected = scores_of(model, pl.DataFrame([*rows, held_back], later.schema))[80:90]
        scorer.label(relabelled["ref"], 1)
        relabelled["fraud"] = 1
        third = [scorer.score(row) for row in rows[90:]]
    finally_expected = scores_of(model, pl.DataFrame([*rows, held_back], later.schema))[90:-1]
    for answers, batch in (second, expected), (third, finally_expected):
        assert {answer.stale for answer in answers} == {not wait}
        assert np.allclose([answer.score for answer in answers], batch, 0, 1e-7) == wait


def test_another_network_is_another_model():
    model = trained("cards")[0]
    weights = model.network.weights | {"embed.0.bias": np.ones(32, np.float32)}
    other = replace(model, network=replace(model.network, weights=weights))
    assert CorePipeline(model).fingerprint != CorePipeline(other).fingerprint


@pytest.mark.parametrize("shape", MAPPINGS)
def test_the_servers_steps_give_the_batch_scores(shape):
    model, later = trained(shape)
    later = later.reverse()
    request = request_for(model, from_frame(later, MAPPINGS[shape]))
    assert build_service(model).score(request) == pytest.approx(scores_of(model, later), abs=1e-6)


def test_bad_neighbours_are_refused():
    model, later = trained("cards")
    service, request = (
        build_service(model),
        request_for(model, from_frame(later, MAPPINGS["cards"])),
    )
    with pytest.raises(FraudlabError, match="needs 'neighbours'"):
        service.score(replace(request, neighbours=None))
    request.neighbours[3, 0] = -5
    with pytest.raises(FraudlabError, match="Row 3 has a negative"):
        service.score(request)


def test_a_case_file_names_the_chain_behind_an_alert():
    model, later = on_chains()
    index, scores = explain.index_cases(model, later), pipeline.score(model, later)
    frauds = scores.filter(later.rows.sort("source_row")["label"] == 1).top_k(10, by="score")
    chains, found = 3_000, 0
    for name, score in frauds.select("id", "score").rows():
        case, number = explain.case_file(index, id=name), int(name[1:])
        assert case.score == pytest.approx(score, abs=1e-7)
        total = case.baseline + sum(reason.log_odds for reason in case.reasons)
        assert total == pytest.approx(logit(score), abs=1e-3)
        assert all(each.payment.time < case.time for each in case.influences)
        indirect = [each for each in case.influences if each.through]
        found += (case.influences[0].name, indirect[0].name, indirect[0].through) == (
            f"id t{number - chains}",
            f"id t{number - 2 * chains}",
            f"id t{number - chains}",
        )
        assert case.influences[0].name in explain.case_page(case)
    assert found >= 8


def test_an_influence_is_what_silencing_the_payment_does():
    model, later = trained("cards")
    index = explain.index_cases(model, from_frame(later, MAPPINGS["cards"]))
    case, position = explain.case_file(index, 100), index.locate(100)
    messages, features = index.reader(position), index.features(position)
    strongest = case.influences[0]
    row = index.locate(id=strongest.name.removeprefix("id ")) - messages.first
    entries, each, times = messages.graph.row, messages.each.copy(), messages.times.copy()
    each[row], times[entries == row] = 0, np.nan
    running = np.cumulative_sum(each[entries], axis=0, dtype=float, include_initial=True)
    real, silenced = (
        of.log_odds(pl.Series([position]), features)[0]
        for of in (messages, replace(messages, running=running, times=times))
    )
    assert strongest.log_odds == pytest.approx(model.network.share * (real - silenced), abs=1e-6)
