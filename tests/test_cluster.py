"""With a Dask cluster, the table, its features and the scores are one machine's."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import fraudlab
from fraudlab import pipeline
from fraudlab.cli import main
from fraudlab.datasets import from_frame, read_table, simulate_bank
from fraudlab.errors import FraudlabError
from fraudlab.features import history_features, row_features
from fraudlab.pipeline import cluster
from fraudlab_support.dask_cluster import local_cluster
from tests.temporal_worlds import MAPPINGS, frame_of
from tests.worlds import MAPPING, random_frame

WINDOWS = {"1h": 3_600, "3d": 3 * 86_400}
PEAK = """
import sys
from fraudlab.cli import main
assert main(sys.argv[1:]) == 0
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.fixture(scope="module")
def scheduler():
    with local_cluster(workers=2, device="cpu") as address:
        yield address


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr(cluster, "ROWS_A_TASK", 130)


def with_gaps_and_label_times():
    gaps = np.random.default_rng(0).random((4, 600)) < 0.1
    frame = random_frame().with_columns(
        pl.when(~pl.Series(gap)).then(name)
        for gap, name in zip(gaps, ["fraud", "payee", "value", "kind"], strict=True)
    )
    known = pl.when(fraud=1).then(pl.col("when") + pl.duration(days=pl.int_range(600) % 9))
    return from_frame(frame.with_columns(known=known), replace(MAPPING, label_time="known"))


@pytest.mark.parametrize("shape", [*MAPPINGS, "dated"])
def test_the_features_are_one_machines(scheduler, shape):
    table = (
        with_gaps_and_label_times()
        if shape == "dated"
        else from_frame(frame_of(shape), MAPPINGS[shape])
    )
    at = pl.int_range(1, len(table), 3, dtype=pl.UInt32, eager=True)
    own, history = cluster.features_on_cluster(scheduler, table, WINDOWS, at)
    assert own.equals(row_features(table, at))
    assert history.equals(history_features(table, WINDOWS, at))


def test_the_workers_read_the_table_that_one_machine_reads(scheduler, tmp_path, monkeypatch):
    frame = random_frame().sample(fraction=1, shuffle=True, seed=0)
    for number, part in enumerate(frame.iter_slices(250)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    expected = read_table(tmp_path, MAPPING)
    monkeypatch.delattr(cluster, "read_table")
    found = cluster.read_on_cluster(scheduler, tmp_path, MAPPING)
    assert found.mapping == expected.mapping and found.rows.equals(expected.rows)


def test_what_one_piece_cannot_tell_is_read_whole(scheduler, tmp_path):
    frame, path = random_frame().sort("when"), tmp_path / "table.parquet"
    frame.with_columns(pl.col("when").dt.strftime("%d/%m/%Y %H:%M")).write_parquet(path)
    found = cluster.read_on_cluster(scheduler, path, MAPPING)
    assert found.rows.equals(read_table(path, MAPPING).rows)
    frame.with_columns(frame["value"].cast(pl.String).scatter(499, "lots")).write_parquet(path)
    with pytest.raises(FraudlabError, match=r"row 500: .*'lots'"):
        cluster.read_on_cluster(scheduler, path, MAPPING)


@pytest.mark.slow  # each command loads the package anew
def test_scores_and_refusals_come_back_from_the_worker(scheduler, model, folder, capsys):
    pipeline.save_model(model, "model")
    later = random_frame().filter(pl.col("when") > model.history.rows["time"][-1])
    later.write_parquet("later.parquet")
    later.drop("payee").write_parquet("bad.parquet")
    options = ["--out", "scores.csv", "--scheduler", scheduler]
    assert main(["score", "model", "later.parquet", *options]) == 0
    assert f"Wrote {len(later)} scores" in capsys.readouterr().out
    expected = fraudlab.score(model, later)
    assert pl.read_csv("scores.csv")["score"].to_list() == pytest.approx(
        expected["score"].to_list()
    )
    assert fraudlab.score(model, later, scheduler=scheduler).equals(expected)
    assert main(["score", "model", "bad.parquet", *options]) == 1
    assert "has no column 'payee'" in capsys.readouterr().err
    assert not list(folder.glob(".*"))


@pytest.mark.slow  # XGBoost's workers also listen on every interface
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_clients_memory_stays_level_at_ten_times_the_rows(scheduler, folder):
    peaks = []
    for rows in (100_000, 1_000_000):
        simulate_bank(rows).transactions.write_parquet("bank.parquet")
        for command in (
            "train bank.parquet --model history --out model",
            f"score model bank.parquet --out {rows}.parquet",
        ):
            words = [sys.executable, "-c", PEAK, *command.split(), "--scheduler", scheduler]
            peaks.append(int(subprocess.check_output(words).split()[-1]))
        assert len(pl.read_parquet(f"{rows}.parquet")) == rows
    assert max(peaks) < 1.05 * min(peaks)
