"""With default settings, the verdict is right where the truth is known."""

import json

import numpy as np
import polars as pl
import pytest

from benchmarks.assess import inputs
from fraudlab.assess import assess, report_page
from fraudlab.cli import main
from fraudlab.datasets import Mapping, simulate_bank
from tests.assess_worlds import LEAKS, brief_networks, with_leak
from tests.conftest import public_file
from tests.temporal_worlds import tainted_chains
from tests.worlds import positive_control

slow = pytest.mark.slow


def told(name, assessment):
    gains = {rung: format(gain, "+.3f") for rung, gain in assessment.ladder.evidence.gains.items()}
    print(f"{name}: {assessment.verdict.answer}, {assessment.ladder.tested_frauds} frauds, {gains}")
    return assessment


@brief_networks
def test_not_yes_in_one_null_world():
    test_never_yes_in_the_null_world(0)


@slow
@pytest.mark.parametrize("seed", range(10))
def test_never_yes_in_the_null_world(seed):
    bank = simulate_bank(25_000, seed, null_world=True)
    assessment = told(f"null world {seed}", assess(bank.transactions))
    assert assessment.verdict.answer != "yes"
    # A blocker, such as too little fraud, would have ruled "yes" out, whatever the models did.
    assert not [finding for finding in assessment.findings if finding.severity == "blocker"]


@slow
def test_yes_on_the_positive_control():
    tables = (positive_control(seed, 16_000, 400, 400) for seed in range(10))
    verdicts = [told("positive control", assess(table)).verdict for table in tables]
    assert sum(verdict.rung == "embeddings" for verdict in verdicts) >= 9


@slow
def test_yes_for_the_temporal_network_where_only_two_hops_tell():
    assessment = told("tainted chains", assess(tainted_chains()))
    assert assessment.verdict.rung == "temporal network"
    assert "--model temporal" in assessment.verdict.next_step
    assert assessment.ladder.evidence.gains["shuffled network"].value < 0.01
    best = assessment.climb.fits["temporal network"][0, assessment.climb.fold == 2].max()
    assert assessment.alerts[0].case.score == pytest.approx(best, abs=1e-5)
    assert "The payments that moved the network most" in report_page(assessment)


@slow
@pytest.mark.parametrize("seed", range(10))
def test_a_planted_leak_is_named(seed):
    leak = list(LEAKS)[seed % len(LEAKS)]
    frame, mapping = with_leak(positive_control(seed, 8_000, 200, 200), leak, seed)
    verdict = told(f"leak in {leak}", assess(frame, mapping)).verdict
    assert verdict.answer == "cannot tell"
    assert f"'{leak}'" in verdict.reason


@slow
def test_sffsd_runs_from_a_mapping_alone(tmp_path):
    public_file("sffsd")
    assert main(["assess", *inputs("sffsd", tmp_path), "--out", str(tmp_path)]) == 0
    report = json.loads((tmp_path / "report.json").read_text(encoding="utf-8"))
    ladder = report["ladder"]
    print(json.dumps({key: report[key] for key in ("verdict", "findings", "folds", "ladder")}))
    assert (report["table"]["rows"], len(report["folds"])) == (77_881, 3)
    guessing = ladder["tested_frauds"] / ladder["tested_rows"]
    assert ladder["rungs"]["history"]["average_precision"]["low"] > guessing


@slow
def test_three_entities_with_empty_cells_and_numbered_time():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({name: rng.integers(1, 80, 3_000) for name in ("user", "device", "ip")})
    frame = frame.with_columns(
        ip=pl.when(pl.col("ip") % 3 > 0).then("ip"),
        step=pl.int_range(pl.len()),
        bad=rng.random(3_000) < 0.1,
    )
    entities = {name: name for name in ("user", "device", "ip")}
    assessment = assess(frame.to_pandas(), Mapping("step", "bad", 50, entities))
    assert assessment.verdict.answer != "yes"
    assert assessment.ladder.review_capacity == 20
    assert assessment.ladder.rungs["history"].money_saved is None
    assert "per 1,000 labelled payments" in report_page(assessment)
