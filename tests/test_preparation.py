"""`train` on exports with everyday flaws, and the repairs that scoring then applies."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from fraudlab import pipeline
from fraudlab.assess import Settings, assess
from fraudlab.assess.audit import audit
from fraudlab.cli import main
from fraudlab.datasets import from_frame, simulate_bank
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import average_precision
from fraudlab.explain import case_file, index_cases
from fraudlab.pipeline.preparation import prepare
from fraudlab.serving.live.core import CorePipeline
from fraudlab.serving.live.scorer import LiveScorer
from fraudlab.serving.triton.service import build_service, request_for
from tests.assess_worlds import brief_networks
from tests.conftest import QUICK
from tests.worlds import MAPPING, MAPPING_TOML, breaches, on_days, relabelled

WEEKLY = replace(MAPPING, label_delay="7d")
FRAME = breaches()
PAST, NEW = FRAME.filter(on_days(0, 60)), FRAME.filter(on_days(60, 80))
ROW, FRAUD = pl.int_range(pl.len()), pl.col("fraud")
TRAIN = "train table.csv --columns columns.toml --out model"


def train(frame, mapping=MAPPING, model="history"):
    return pipeline.train(from_frame(frame, mapping), replace(QUICK, model=model))


def score(model, frame):
    return pipeline.score(model, from_frame(frame, MAPPING))["score"].to_numpy()


def live(model, frame, database):
    with LiveScorer(CorePipeline(model), database, wait=True) as scorer:
        return np.array([scorer.score(payment).score for payment in frame.to_dicts()])


def with_attack(frame, day):
    """150 payments of 0.77 over three days."""
    attack = frame.filter(on_days(day, day + 3)).gather_every(3).head(150)
    attack = attack.with_columns(ref="x" + pl.col("ref"), value=0.77, fraud=FRAUD * 0 + 1)
    return pl.concat([frame, attack])


@pytest.fixture(scope="module")
def clean():
    return train(PAST)


@pytest.mark.parametrize("day", [3, 56], ids=["before any label", "younger than the delay"])
def test_an_attack_is_learnt_wherever_it_lies(clean, day):
    again, model = with_attack(NEW, 70), train(with_attack(PAST, day), WEEKLY)
    for each, learnt in ((clean, False), (model, True)):
        scores = score(each, again)
        nearly_all = np.quantile(scores[again["fraud"] == 0], 0.99)
        assert (scores[-150:].mean() > 0.2, scores[-150:].min() > nearly_all) == (learnt, learnt)


@brief_networks
def test_assess_fits_from_the_first_row_too():
    folds = assess(PAST, MAPPING, Settings(cases=0, device="cpu")).folds
    assert {fold["fitting"].first for fold in folds} == {from_frame(PAST, MAPPING).clock[0]}


def test_young_zeros_are_stored_and_not_fitted():
    young = (FRAUD == 0) & (pl.col("when") > PAST["when"].max() - timedelta(7))
    zeros, empty = train(PAST, WEEKLY), train(relabelled(PAST, young, None), WEEKLY)
    assert zeros.trees.save_raw() == empty.trees.save_raw()
    assert zeros.history.rows["label"].null_count() == 0


def test_young_frauds_do_not_make_the_latest_days_look_like_fraud():
    """`day` is a calendar, such as an account's age can be."""
    dated = FRAME.with_columns(day=pl.col("when").dt.ordinal_day())
    mapping = replace(WEEKLY, numeric=["day"])
    model = train(dated.filter(on_days(0, 60)), mapping)
    scores = pipeline.score(model, from_frame(dated.filter(on_days(60, 80)), mapping))["score"]
    assert scores.sum() == pytest.approx(NEW["fraud"].sum(), rel=0.3)


@pytest.mark.parametrize("days", [(53, 60), (20, 45)], ids=["a fresh export", "lost weeks"])
def test_unreported_frauds_are_named_and_as_good_as_empty_labels(days, caplog):
    where = on_days(*days)
    zeros = train(relabelled(PAST, where, 0), WEEKLY)
    assert "evidently unreported" in caplog.text
    assert zeros.history.rows["label"].null_count() == 0
    unknown = prepare(from_frame(relabelled(PAST, where, 0), WEEKLY)).table.rows
    masked = unknown.filter(pl.col("label").is_null())["id"]
    assert set(PAST.filter(where)["ref"]) <= set(masked)
    assert len(masked) < 1.05 * len(PAST.filter(where))
    empty = train(relabelled(PAST, pl.col("ref").is_in(masked.implode()), None), WEEKLY)
    assert np.array_equal(score(zeros, NEW), score(empty, NEW))


def test_a_partly_reported_last_week_is_as_good_as_empty_until_its_frauds_arrive(caplog):
    young = pl.col("when") > PAST["when"].max() - timedelta(7)
    fresh = relabelled(PAST, young & (FRAUD.cum_sum() % 5 > 0), 0)
    model, empty = (
        train(fresh, WEEKLY),
        train(relabelled(fresh, young & (FRAUD == 0), None), WEEKLY),
    )
    assert "evidently unreported" in caplog.text
    assert np.array_equal(score(model, NEW), score(empty, NEW))
    informed = pipeline.updated(model, from_frame(PAST.filter(young, fraud=1), MAPPING))
    assert model.repairs.unreported(model.history)
    assert not model.repairs.unreported(informed.history)


def test_a_table_to_score_whose_labels_all_read_zero_is_as_one_without(clean, caplog, tmp_path):
    zeros, without = relabelled(NEW, True, 0), score(clean, NEW.drop("fraud"))
    assert "unreported" not in caplog.text
    assert np.array_equal(score(clean, zeros), without)
    assert "evidently unreported" in caplog.text
    fed = pipeline.updated(clean, from_frame(zeros.head(-50), MAPPING))
    assert np.allclose(live(fed, zeros.tail(50), tmp_path / "db"), without[-50:], atol=1e-6)


def test_the_zeros_count_again_once_the_frauds_arrive(clean):
    first, rest = NEW.filter(on_days(60, 75)), NEW.filter(on_days(75, 80))
    fed = pipeline.updated(clean, from_frame(relabelled(first, True, 0), MAPPING))
    reported = pipeline.updated(fed, from_frame(first.filter(fraud=1), MAPPING))
    assert np.array_equal(score(reported, rest), score(clean, NEW)[len(first) :])


def test_a_live_label_in_an_unreported_period_equals_the_batch(clean, tmp_path):
    zeros = relabelled(NEW, True, 0)
    fed = pipeline.updated(clean, from_frame(zeros.head(-20), MAPPING))
    payment = NEW.filter(on_days(72, 73), payee=NEW["payee"][-1]).head(1).with_columns(fraud=1)
    with LiveScorer(CorePipeline(fed), tmp_path / "db") as scorer:
        scorer.label(payment["ref"][0], 1)
        scores = [scorer.score(each).score for each in zeros.tail(20).to_dicts()]
    told = pipeline.updated(fed, from_frame(payment, MAPPING))
    assert np.allclose(scores, score(told, zeros.tail(20)), atol=1e-6)
    assert not np.allclose(scores, score(fed, zeros.tail(20)), atol=1e-6)


def test_complete_labels_lose_none():
    tables = [from_frame(breaches(seed), WEEKLY) for seed in range(10)]
    for table in tables + [simulate_bank(30_000, seed).table for seed in range(3)]:
        assert prepare(table).table.rows["label"].equals(table.rows["label"])


def test_a_real_lull_can_be_vouched_for():
    quiet = from_frame(relabelled(PAST, on_days(20, 45), 0), replace(MAPPING, vouched=["Fraud"]))
    assert prepare(quiet).table.rows["label"].null_count() == 0


def test_a_leak_stops_train_until_the_mapping_vouches_for_it(folder, refusal):
    PAST.with_columns(kind=FRAUD.replace_strict({0: "paid", 1: "undone"})).write_csv("table.csv")
    said = refusal(TRAIN)
    assert "'kind' gives the label away" in said and 'vouched = ["kind"]' in said
    (folder / "columns.toml").write_text('vouched = ["kind"]\n' + MAPPING_TOML)
    assert main([*TRAIN.split(), "--model=history"]) == 0


def test_unreported_weeks_do_not_hide_a_leak():
    leaky = PAST.with_columns(kind=FRAUD.replace_strict({0: "paid", 1: "undone"}))
    with pytest.raises(FraudlabError, match="gives the label away"):
        train(relabelled(leaky, on_days(15, 45), 0))


@pytest.mark.parametrize("offset", ["18y", "1y", "2mo", "-1y", "-54y"])
def test_a_wild_date_stops_train_by_its_row(offset):
    typo = pl.when(ROW == 4_000).then(pl.col("when").dt.offset_by(offset)).otherwise("when")
    frame = PAST.with_columns(when=typo)
    with pytest.raises(FraudlabError, match=r"Row 4,001 of the table \(id 't4000'\) is dated"):
        train(frame)
    assert not audit(from_frame(frame, replace(MAPPING, vouched=["when"]))).blockers


def test_a_table_no_longer_than_its_delay_is_refused():
    with pytest.raises(FraudlabError, match=r"older than the label delay \(7 days\)"):
        train(PAST.filter(on_days(0, 5)), WEEKLY)


def test_a_repeated_row_is_fraud_if_any_copy_says_so():
    copies = PAST.filter(fraud=1).with_columns(fraud=FRAUD * 0)
    for frame in (pl.concat([PAST, copies]), pl.concat([copies, PAST])):
        history = prepare(from_frame(frame, MAPPING)).history.rows
        assert (len(history), history["label"].sum()) == (len(PAST), len(copies))


def test_every_road_blanks_the_same_placeholders(tmp_path):
    def marked(frame, *names):
        for number, name in enumerate(names):
            payee = pl.when(number == ROW % 4).then(pl.lit(name, pl.String)).otherwise("payee")
            frame = frame.with_columns(payee=payee)
        return frame

    past, day = marked(PAST, "NULL", "-1"), NEW.head(120)
    pipeline.save_model(train(past), tmp_path / "model")
    model = pipeline.load_model(tmp_path / "model")
    assert model.history.rows["merchant"].equals(
        audit(from_frame(past, MAPPING)).table.rows["merchant"]
    )
    expected = score(train(marked(PAST, None, None)), marked(day, None, None))
    new = marked(day, "Unknown", "-1")  # a word that training never saw, and a code that it did
    assert np.array_equal(score(model, new), expected)
    assert np.allclose(live(model, new, tmp_path / "db"), expected, atol=1e-6)


@pytest.fixture(scope="module")
def with_embeddings():
    return train(PAST, model="embeddings")


@pytest.mark.parametrize("column", ["value", "payer", "payee", "kind"])
def test_an_empty_cell_that_training_never_saw_is_no_sign_of_fraud(
    with_embeddings, column, tmp_path
):
    day = NEW.head(150)
    blank = day.select((ROW % 5 == 0) & (FRAUD == 0)).to_series()
    frame = day.with_columns(pl.when(~blank).then(column))
    pipeline.save_model(with_embeddings, tmp_path / "model")
    model, table = pipeline.load_model(tmp_path / "model"), from_frame(frame, MAPPING)
    scores = score(model, frame)
    assert scores[blank].mean() < score(model, day)[blank].mean() + 0.005
    assert np.allclose(live(model, frame, tmp_path / "db"), scores, atol=1e-6)
    served = build_service(model, table).score(request_for(model, table))
    assert np.allclose(served, scores, atol=1e-6)
    case = case_file(index_cases(model, table), blank.arg_max())
    assert case.score == scores[blank][0]
    if column == "value":
        assert all(reason.value is None for reason in case.reasons if reason.column == "amount")


def test_an_empty_cell_that_training_did_see_keeps_its_meaning():
    rng = np.random.default_rng(0)
    missing = pl.Series(rng.random(len(FRAME)) < 0.02 + 0.4 * FRAME["fraud"].to_numpy())
    frame = FRAME.with_columns(pl.when(~missing).then("value"))
    new = frame.filter(on_days(60, 80), fraud=0)
    scores = score(train(frame.filter(on_days(0, 60))), frame.filter(on_days(60, 80)))
    scores = scores[(NEW["fraud"] == 0).to_numpy()]
    assert scores[new["value"].is_null()].mean() > 3 * scores[new["value"].is_not_null()].mean()


def test_the_clean_model_is_worth_testing(clean):
    assert average_precision(NEW["fraud"], score(clean, NEW)) > 0.6
