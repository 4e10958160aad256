"""Review policies, `explain`, `monitor` and retraining."""

import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.colors import to_rgb

import fraudlab
from fraudlab import pipeline
from fraudlab.cli import main
from fraudlab.datasets import from_frame
from fraudlab.errors import FraudlabError
from fraudlab.monitoring import monitor, monitoring_page
from fraudlab.monitoring.drift import drift
from fraudlab.pipeline.policy import Policy
from fraudlab.pipeline.retraining import retrain
from fraudlab.plots.theme import CARD, FRAUD
from tests.case_worlds import IMAGE, SCRIPT
from tests.test_assess_page import fill_colours
from tests.test_case_pages import CHROMIUM, browser, visit  # noqa: F401
from tests.worlds import MAPPING, breaches, on_days, relabelled

FRAME = breaches()
LATER = FRAME.filter(on_days(40, 80))
in_a_browser = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")


@cache
def trained():
    return fraudlab.train(FRAME.filter(on_days(0, 40)), MAPPING, "history", device="cpu")


def after(frame):
    return pipeline.updated(trained(), from_frame(frame, MAPPING), force=True)


def test_a_policy_reviews_the_largest_expected_losses_of_each_day():
    frame = LATER.sample(fraction=1, shuffle=True, seed=0)

    def decided(**policy):
        rows = frame.hstack(fraudlab.score(trained(), frame, **policy))
        return rows.with_columns(review=pl.col("decision") == "review")

    rows = decided(capacity=5)
    assert rows["expected_loss"].to_numpy() == pytest.approx(rows["score"] * rows["value"])
    place = pl.col("expected_loss").rank(descending=True).over(pl.col("when").dt.date())
    assert rows["review"].equals(rows.select(place <= 5).to_series())
    costly = decided(review_cost=20, miss_cost=15)
    assert costly["review"].equals(costly["score"] * (costly["value"] + 15) > 20)
    both = decided(capacity=5, review_cost=20)
    assert both["review"].equals(rows["review"] & (rows["expected_loss"] > 20))
    assert 0 < both["review"].sum() < rows["review"].sum()


def test_a_policys_options_keep_a_review_that_costs_nothing():
    assert Policy(review_cost=0).options == "--review-cost 0"
    assert Policy(3, miss_cost=0).options == "--capacity 3"


def test_a_policy_needs_sensible_costs(model):
    for policy in {"capacity": 0}, {"review_cost": -1}, {"miss_cost": float("nan")}:
        with pytest.raises(FraudlabError, match=next(iter(policy))):
            Policy(**policy)
    with pytest.raises(FraudlabError, match="--miss-cost"):
        Policy(review_cost=5).check(from_frame(LATER, replace(MAPPING, amount=None)))


def test_the_monitors_figures_are_those_of_scores_decisions():
    figures = monitor(after(LATER), Policy(capacity=6, review_cost=3))
    rows = LATER.hstack(fraudlab.score(trained(), LATER, capacity=6, review_cost=3))
    queue = rows.filter(decision="review")
    assert sum(each["alerts"] for each in figures["periods"]) == len(queue)
    assert sum(each["caught"] for each in figures["periods"]) == queue["fraud"].sum()
    assert [each["labels"] for each in figures["periods"]] == ["mature"] * 5 + ["maturing"]
    mature = queue.filter(
        pl.col("when") <= LATER["when"].max() - pl.duration(days=2).cast(pl.Duration("us"))
    )
    saved = {each["options"]: each["saved"]["value"] for each in figures["savings"]["policies"]}
    by_hand = (mature["fraud"] * mature["value"] - 3).sum()
    assert saved["--capacity 6 --review-cost 3"] == pytest.approx(by_hand)
    assert "--review-cost 3" not in saved  # the team has said that it cannot review more
    assert not any(
        each["drifted"] for each in [figures["drift"]["score"], *figures["drift"]["inputs"]]
    )


def test_a_broken_feed_is_named_and_chance_is_not():
    broken = LATER.with_columns(
        value=pl.when(on_days(76, 80)).then(100 * pl.col("value")).otherwise("value")
    )
    assert [
        each["column"] for each in monitor(after(broken))["drift"]["inputs"] if each["drifted"]
    ] == ["value"]
    assert monitor(after(broken))["drift"]["score"]["drifted"]
    rng = np.random.default_rng(0)
    assert not any(
        drift("x", *(pl.Series(rng.normal(size=n)) for n in (300, 30))).drifted for _ in range(50)
    )


def test_frauds_alone_are_no_labels_to_judge_or_retrain_by():
    only_frauds = after(relabelled(LATER, pl.col("fraud") == 0, None))
    figures = monitor(only_frauds)
    assert figures["savings"] is None and figures["periods"][0]["labels"] == "missing"
    with pytest.raises(FraudlabError, match="all fraud"):
        retrain(only_frauds)


def test_retraining_keeps_the_new_model_only_if_there_was_something_to_learn():
    calm = retrain(after(LATER))
    assert calm.frauds >= 50 and not calm.keep_new
    new_method = relabelled(LATER, (pl.col("kind") == "online") & (pl.col("value") < 7), 1)
    changed = retrain(after(new_method))
    assert changed.keep_new and changed.gain.value > 0.2
    assert trained().trained_until < changed.new.trained_until < changed.first
    assert len(changed.new.history) == len(FRAME)


def test_the_new_model_owes_nothing_to_labels_that_came_after_the_comparison_began():
    first = retrain(after(LATER))
    unknown_then = pl.col("when").dt.epoch("s") > first.first - MAPPING.delay
    shuffled = pl.when(unknown_then & ~on_days(70, 80)).then(pl.col("fraud").reverse())
    young = unknown_then & (pl.col("when").dt.epoch("s") < first.first)
    second = retrain(after(relabelled(LATER, young, shuffled)))
    assert second.first == first.first
    assert second.new.trees.get_dump() == first.new.trees.get_dump()


def test_the_commands_refuse_what_would_lose_work(folder, refusal):
    pipeline.save_model(trained(), "model")
    LATER.head(500).write_csv("new.csv")
    assert "too early" in refusal("train model --out new")
    assert "model's folder" in refusal("train model --out model")
    assert "no payment since" in refusal("monitor model --out report")
    Path("site").mkdir()
    for name in "index.html", "monitor.json":
        Path("site", name).write_text("mine")
    assert "index.html exists" in refusal("explain model new.csv --out site")
    assert "monitor.json exists" in refusal("monitor model new.csv --out site")
    assert "model's folder" in refusal("explain model new.csv --out model/alerts")


def test_alerts_are_explained_with_the_payments_that_the_server_has_seen(folder):
    pipeline.save_model(trained(), "model")
    served, new = LATER.head(3_000), LATER.slice(3_000, 300)
    missed = from_frame(served, MAPPING).rows
    fraudlab.live_scorer(trained(), "model.db", missed=missed).close()
    new.write_csv("new.csv")
    assert main(["explain", "model", "new.csv", "--out", "alerts", "--top", "3"]) == 0
    shown = re.findall(r">([01]\.\d{3})<", Path("alerts/index.html").read_text(encoding="utf-8"))

    def top_scores(model):
        scores = fraudlab.score(model, new, force=True)["score"].sort(descending=True)
        return [f"{score:.3f}" for score in scores.head(3)]

    assert shown == top_scores(after(served)) != top_scores(trained())


def hostile(frame):
    return frame.with_columns(
        ref=IMAGE + pl.col("ref"), payer=SCRIPT + pl.col("payer"), kind=pl.lit(IMAGE)
    )


@in_a_browser
def test_the_index_leads_to_each_alert_and_keeps_text_as_text(folder, browser):  # noqa: F811
    pipeline.save_model(trained(), "model")
    (frame := hostile(LATER.head(400))).write_csv("new.csv")
    for top in 4, 3:
        assert (
            main(f"explain model new.csv --out alerts --top {top} --force --capacity 2".split())
            == 0
        )
    assert len(list(Path("alerts").iterdir())) == 1 + 3
    scores = fraudlab.score(trained(), frame, force=True, capacity=2).filter(decision="review")
    wanted = scores.sort("expected_loss", descending=True)["id"].head(3)
    page, trouble = browser.new_page(offline=True), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda asked: asked.url.startswith("file:") or trouble.append(asked.url))
    page.goto(Path("alerts/index.html").absolute().as_uri())
    assert page.locator("tbody a").all_inner_texts() == [f"id {id}" for id in wanted]
    assert page.title() == "Top alerts" and not page.locator("img").count()
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) == 1
    page.locator("tbody a").nth(1).click()
    page.get_by_text("Next", exact=True).click()
    assert wanted[2] in page.locator("h1").inner_text() and not trouble
    page.close()


@in_a_browser
@pytest.mark.parametrize("width", [400, 1100])
def test_the_monitors_page_keeps_text_as_text_and_prints(folder, visit, width):  # noqa: F811
    pipeline.save_model(trained(), "model")
    LATER.with_columns(kind=pl.lit(IMAGE)).write_csv("new.csv")
    assert main(["monitor", "model", "new.csv", "--out", "report", "--force"]) == 0
    figures = json.loads(Path("report/monitor.json").read_text(encoding="utf-8"))
    figures["drift"]["inputs"][0] |= {"column": SCRIPT, "bin": IMAGE}
    page = visit(monitoring_page(figures), width)
    assert (
        SCRIPT in page.locator(".verdict").inner_text()
        and IMAGE in page.locator("#drift").inner_text()
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    fills = fill_colours(page.pdf(print_background=False))
    assert all(
        np.isclose(fills, to_rgb(colour), atol=0.002).all(1).any() for colour in (CARD, FRAUD)
    )
