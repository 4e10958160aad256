"""`train`, `score` and `data simulate`: they work, or say why in one sentence and write nothing."""

import gzip
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import torch

from benchmarks import handbook
from fraudlab import pipeline
from fraudlab.cli import COMMANDS, main
from fraudlab.course import lab, running
from fraudlab.files import written_whole
from fraudlab_support.dask_cluster import local_cluster
from tests.conftest import public_file
from tests.worlds import random_frame

FRAME = random_frame()
TRAIN = "train table.csv --columns columns.toml --out model"


def run(command):
    assert main(command.split()) == 0


def test_simulate_train_and_score(folder, capsys):
    run("data simulate --rows 30000 --seed 3 --out bank.csv")
    run("train bank.csv --out model")
    run("score model bank.csv --out scores.csv")
    assert "Kept " in capsys.readouterr().out
    scores, fraud = pl.read_csv("scores.csv"), pl.read_csv("bank.csv")["Is Fraud?"] == "Yes"
    assert scores.columns == ["score", "in_training_period"]
    assert scores.filter(fraud)["score"].mean() > 10 * scores.filter(~fraud)["score"].mean()


def test_the_real_excerpt_trains_and_scores_as_it_is(capsys, tmp_path):
    excerpt, model, out = public_file("tabformer-excerpt"), tmp_path / "m", tmp_path / "s.csv"
    assert main(["train", str(excerpt), "--out", str(model)]) == 0
    assert "Average precision is undefined" in capsys.readouterr().out
    assert main(["score", str(model), str(excerpt), "--out", str(out)]) == 0
    assert pl.read_csv(out)["score"].is_between(0, 1).sum() == 19_963


@pytest.mark.parametrize("model", ["history", pytest.param("auto", marks=pytest.mark.slow)])
def test_the_handbook_beats_the_best_published_result(model):
    public_file("handbook")
    result = handbook.one_run(0, 0, model)
    assert (result["test_rows"], result["test_frauds"]) == (58_264, 385)
    assert result["value"] > handbook.BEST_PUBLISHED


@pytest.mark.slow  # XGBoost's workers listen on every interface
def test_train_reaches_a_cluster_by_its_address(folder, capsys):
    FRAME.write_csv("table.csv")
    with local_cluster(device="cpu") as address:
        run(f"{TRAIN} --scheduler {address} --device cpu")
    assert "The cluster has 2 workers" in capsys.readouterr().err
    assert pipeline.load_model("model").trees.num_boosted_rounds() > 0


def test_only_update_changes_the_model(folder, model):
    pipeline.save_model(model, "model")
    FRAME.write_csv("table.csv")
    run("score model table.csv --out scores.parquet")
    assert len(pipeline.load_model("model").history) == len(model.history) < len(FRAME)
    run("score model table.csv --out again.parquet --update")
    assert len(pipeline.load_model("model").history) == len(FRAME)
    assert pl.read_parquet("again.parquet").equals(pl.read_parquet("scores.parquet"))


def test_ids_stay_text_in_a_spreadsheet(folder, model):
    pipeline.save_model(model, "model")
    FRAME.tail(4).with_columns(ref=pl.Series(["=1+1", "@a", "-12", "007"])).write_csv("table.csv")
    run("score model table.csv --out scores.csv")
    assert pl.read_csv("scores.csv")["ref"].to_list() == ["'=1+1", "'@a", "-12", "007"]


CSV = FRAME.write_csv().encode()
BAD_TABLES = {
    "missing column": (FRAME.drop("payee").write_csv().encode(), "no column 'payee'"),
    "missing label": (FRAME.drop("fraud").write_csv().encode(), "'fraud' is missing or empty"),
    "empty": (b"", "is empty"),
    "blank": (b"\n \n", "is empty"),
    "header only": (CSV.splitlines()[0], "no rows"),
    "truncated": (CSV[:-20], "cut short"),
    "no fraud": (FRAME.with_columns(fraud=0).write_csv().encode(), "no fraud"),
    "not text": (bytes(range(256)), "not utf-8 text"),
}


@pytest.mark.parametrize(("contents", "cause"), BAD_TABLES.values(), ids=BAD_TABLES)
def test_a_bad_table_is_refused(folder, refusal, contents, cause):
    (folder / "table.csv").write_bytes(contents)
    assert cause in refusal(TRAIN)


def test_truncated_parquet_and_gzip_are_refused(folder, refusal):
    FRAME.write_parquet("table.parquet")
    whole = {
        "table.parquet": (folder / "table.parquet").read_bytes(),
        "table.gz": gzip.compress(CSV),
    }
    for name, contents in whole.items():
        (folder / name).write_bytes(contents[:-100])
        assert "cut short" in refusal(TRAIN.replace("table.csv", name))


def test_missing_files_and_mappings_are_named(folder, refusal):
    assert "no file table.csv" in refusal(TRAIN)
    (folder / "table.csv").write_bytes(CSV)
    assert "--columns" in refusal("train table.csv --out model")
    assert "other.toml" in refusal("train table.csv --columns other.toml --out model")
    assert "not a model folder" in refusal("score model table.csv --out scores.csv")


def test_a_missing_gpu_is_named(folder, refusal):
    (folder / "table.csv").write_bytes(CSV)
    assert "no such NVIDIA GPU" in refusal(f"{TRAIN} --device cuda:{torch.cuda.device_count()}")


def test_nothing_of_the_users_is_overwritten(folder, refusal, model):
    (folder / "table.csv").write_bytes(CSV)
    assert "would delete" in refusal(TRAIN.replace("--out model", "--out ."))
    assert "would delete" in refusal(TRAIN.replace("--out model", "--out table.csv"))
    pipeline.save_model(model, "model")
    for out in ("table.csv", "model/history.parquet"):
        assert "another path" in refusal(f"score model table.csv --out {out}")


def test_a_result_with_nowhere_to_go_is_refused_before_the_work(folder, refusal, model):
    (folder / "table.csv").write_bytes(CSV)
    pipeline.save_model(model, "saved")
    for command in (
        TRAIN.replace("--out model", "--out table.csv/model"),
        "score saved table.csv --out table.csv/scores.csv",
        "serve saved --export table.csv/repository",
    ):
        assert "table.csv is not a folder" in refusal(command)


@pytest.mark.parametrize("command", [TRAIN, "score model table.csv --out scores.txt"])
def test_a_wrong_file_name_is_refused_without_loading_torch(folder, command):
    code = "import sys, fraudlab.cli as c; print(c.main(sys.argv[1:]), 'torch' in sys.modules)"
    said = subprocess.check_output([sys.executable, "-c", code, *command.split()], text=True)
    assert said.split() == ["1", "False"]


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    target = tmp_path / "scores.csv"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), written_whole(target) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_help_imports_no_heavy_library():
    code = "import sys, fraudlab.cli as c; c.main(['--help']); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"torch", "polars", "numpy"} & set(loaded.stdout.split())


@pytest.mark.parametrize("command", ["", *COMMANDS.commands, "data simulate"])
def test_every_command_has_help(command, capsys):
    run(f"{command} -h")
    assert capsys.readouterr().out.startswith(f"Usage: fraudlab {command}")


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("", "Commands"),
        ("trian", "trian"),
        ("train table.csv", "--out"),
        ("progress --port=9999", "--port"),
        ("reset", "NN"),
        ("run -p seed", "-p"),
        ("run --learner --strict", "not both"),
        ("serve --set-up --export repository", "not both"),
        ("serve model --cuts 0", "--cuts"),
        ("assess table.csv --out report --model history", "--model"),
        *((f"{TRAIN} --seed {seed}", "--seed") for seed in (-1, 2**31, 0.5)),
        *((f"{TRAIN} --legitimate-share {share}", "-share") for share in (0, 1.1, "nan", "half")),
    ],
)
def test_a_usage_error_has_status_2(folder, capsys, command, named):
    assert main(command.split()) == 2
    said = capsys.readouterr()
    assert named in said.err and not said.out


@pytest.mark.parametrize("command", ["train", "assess"])
@pytest.mark.parametrize("network", ["temporal", "gat", "gtan"])
def test_each_network_can_be_asked_for(command, network):
    words = ["table.csv", "--out", "out", "--model", network]
    assert COMMANDS.commands[command].make_context(command, words).params["model"] == network


@pytest.mark.parametrize(
    ("words", "work", "passed"),
    [
        ("--port=9999 -y", "my-lessons", ["--port=9999", "-y"]),
        ("--no-browser work", "work", ["--no-browser"]),
        ("work --port 9999", "work", ["--port", "9999"]),
    ],
)
def test_lab_hands_other_options_to_jupyterlab(folder, monkeypatch, words, work, passed):
    opened = []
    monkeypatch.setattr(lab, "open_lab", lambda *given: opened.extend(given) or 3)
    assert main(["lab", *words.split()]) == 3
    assert opened == [Path(work, "00_welcome.ipynb"), passed]


def test_a_parameter_may_be_negative(folder, monkeypatch):
    given = []
    monkeypatch.setattr(running, "run_lesson", lambda source, out, values, *_: given.append(values))
    run("run -p seed -1 0 -p rows -2e3 --parameter data null-world")
    assert given == [{"seed": -1, "rows": -2000, "data": "null-world"}]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_command_with_one_sentence(folder, monkeypatch, capsys, stop):
    if signal.getsignal(stop) is signal.SIG_IGN:
        pytest.skip("a shell's background job ignores Ctrl-C")
    monkeypatch.setattr(running, "run_lesson", lambda *_: signal.raise_signal(stop))
    assert main(["run", "0"]) == 130
    assert capsys.readouterr().err == "fraudlab: Interrupted, and nothing half-written was kept.\n"
