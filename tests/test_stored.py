"""What users stored with an earlier release opens whole.

Never regenerate the files in `stored/`: they stand for what users have saved. Release 0.3.0 wrote
`stored/0.3.0` from invented payments:

- `model`: `train past.csv --columns columns.toml`, and then `score --update` on two more days;
- `scores.csv`: `score model new.csv`;
- `live.db`: a scorer on that model, given the first 100 rows of `new.csv` and then their labels;
- `accounts.db`: a scorer of the account GAT, given 500 events of a simulated bank;
- `report.json`: `assess past.csv --columns columns.toml --cases 2`;
- `programs.md`: the programs in its manual, which `test_manual.py` runs;
- `my-lessons`: lesson 00 with a right answer, a wrong one and a note; 01 caught up; 02 untouched.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from operator import itemgetter
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from fraudlab import api, pipeline
from fraudlab.cli import main
from fraudlab.datasets import Mapping, from_frame, read_table
from fraudlab.models.training import TrainingSettings
from fraudlab.pipeline.preparation import Repairs
from fraudlab.serving.live.core import CorePipeline
from fraudlab.serving.live.scorer import LiveScorer, Scored
from tests.assess_worlds import brief_networks

STORED = Path(__file__).parent / "stored"
SCORES = pl.read_csv(STORED / "0.3.0" / "scores.csv")
ANSWERS = ["return len(set(c for c, m in pairs if m == merchant))", "return 0.5  # a guess"]


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """A copy to work in, since opening may migrate."""
    monkeypatch.chdir(shutil.copytree(STORED / "0.3.0", tmp_path / "saved"))


def as_text(name):
    return pl.read_csv(name, separator=";", encoding="cp1252", infer_schema=False)


@pytest.mark.parametrize("version", [1, 2])
def test_each_model_format_gives_its_scores(version):
    model = pipeline.load_model(STORED / f"model-format-{version}", "cpu")
    rows = pl.read_parquet(STORED / f"model-format-{version}-scores.parquet")
    scores = pipeline.score(model, from_frame(rows, model.history.mapping))
    assert np.allclose(scores["score"], rows["score"], atol=1e-6)


def test_an_updated_model_gives_its_scores_and_takes_another_update(saved):
    before = len(pipeline.load_model("model").history)
    assert main(["score", "model", "new.csv", "--out", "again.csv", "--update"]) == 0
    again = pl.read_csv("again.csv")
    assert SCORES["score"].n_unique() > 50
    assert again["ref"].equals(SCORES["ref"])
    assert np.allclose(again["score"], SCORES["score"], rtol=0, atol=1e-6)
    assert len(pipeline.load_model("model").history) == before + len(SCORES)


def test_an_old_model_keeps_its_validation_gets_no_repairs_and_saves_anew(saved):
    model, old = pipeline.load_model("model"), json.loads(Path("model/manifest.json").read_bytes())
    assert model.repairs == Repairs() and not model.featurizer.stand_ins
    gain = model.validation.candidates["embeddings"].gain
    assert (model.validation.frauds, vars(gain)) == itemgetter("frauds", "gain")(old["validation"])
    pipeline.save_model(model, "model")
    again = pipeline.load_model("model")
    scores = pipeline.score(again, read_table("new.csv", again.history.mapping))
    assert np.allclose(scores["score"], SCORES["score"], rtol=0, atol=1e-6)
    assert again.validation == model.validation


def test_the_mapping_reads_the_table_that_it_read(saved):
    table, history = read_table("past.csv", "columns.toml"), pipeline.load_model("model").history
    assert table.mapping == history.mapping and len(table) == len(as_text("past.csv"))
    stored = history.rows.drop("source_row").head(len(table))
    assert table.rows.select(stored.columns).rows() == stored.rows()


def test_the_live_database_keeps_its_payments_and_goes_on_scoring(saved):
    def events():
        with closing(sqlite3.connect("live.db")) as database:
            return set(database.execute("SELECT id, time, amount, label, _score FROM events"))

    before, new = events(), as_text("new.csv")
    with LiveScorer(CorePipeline(pipeline.load_model("model")), "live.db", wait=True) as scorer:
        later = [scorer.score(event) for event in new[100:].to_dicts()]
        repeats = [scorer.score(event) for event in new[:100].drop("fraud").to_dicts()]
    assert [answer.repeat for answer in repeats + later] == [at < 100 for at in range(len(new))]
    assert np.allclose([answer.score for answer in later], SCORES["score"][100:], atol=1e-6)
    first_scores = {id: score for id, *_, score in before}
    assert [answer.score for answer in repeats] == [first_scores[id] for id in new["ref"][:100]]
    assert before < events()


def test_the_work_folder_keeps_its_progress_through_an_update(saved, capsys):
    def progress():
        capsys.readouterr()
        assert main(["progress"]) == 0
        return {line[:2]: line for line in capsys.readouterr().out.splitlines()}

    work = Path("my-lessons")
    own = {path: path.read_bytes() for path in [*work.glob("0[01]*"), *work.glob("saved/*")]}
    before = progress()
    assert main(["update"]) == 0
    for lines in (before, progress()):
        assert " 1 of " in lines["00"] and "tried: suspect_share" in lines["00"]
        assert "filled in: parse_dollars" in lines["01"]
    assert len(own) == 3 and all(path.read_bytes() == text for path, text in own.items())
    for copy in work.glob("00_*.ipynb"):
        assert all(answer in copy.read_text(encoding="utf-8") for answer in ANSWERS)


@brief_networks
def test_a_program_that_read_the_report_finds_each_figure_in_a_new_one(saved):
    def fields(value, path=()):
        if isinstance(value, dict):
            return {field for key in value for field in fields(value[key], (*path, key))}
        if isinstance(value, list):
            return {field for item in value for field in fields(item, (*path, "[]"))}
        return {(*path, "text" if isinstance(value, str) else "figure")}

    assert main(["assess", "past.csv", "--columns=columns.toml", "--cases=2", "--out=new"]) == 0
    old, new = (json.loads(Path(at, "report.json").read_bytes()) for at in (".", "new"))
    assert Mapping(**old["mapping"]) == Mapping(**new["mapping"])
    assert old["table"] == new["table"]
    assert len(fields(old)) > 100 and fields(old) <= fields(new)


def test_a_database_of_the_account_gat_opens_by_the_changelogs_step(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(Path(__file__).parent / "stored" / "0.3.0" / "accounts.db", "events.db")

    def events():
        with closing(sqlite3.connect("events.db")) as connection:
            return connection.execute("SELECT * FROM events").fetchall()

    before, names = events(), {}
    brief = TrainingSettings(most_steps=4, check_every=2, batch_size=64)
    monkeypatch.setattr(api, "Settings", partial(pipeline.Settings, training=brief))
    changelog = (Path(__file__).parents[1] / "CHANGELOG.md").read_text(encoding="utf-8")
    exec(changelog.split("```python\n")[1].partition("```")[0], names)
    with names["scorer"] as scorer:
        assert events() == [(*row, None, None, None) for row in before]  # format 2's columns
        assert scorer.state.index.size == len(before)
        last = names["events"].drop_nulls("merchant").row(-1, named=True)
        assert scorer.score(last) == Scored(last["_score"], repeat=True)
        flags = {"online": True, "swiped": False, "error": False}
        assert (
            0 < scorer.score(last | flags | {"id": "new", "time": "2019-12-31 23:00:00"}).score < 1
        )
    assert [row[:-3] for row in events()[:-1]] == before
