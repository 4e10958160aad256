"""The manual's programs run as they are printed, and so do those of release 0.3.0."""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack, nullcontext
from pathlib import Path

import polars as pl
import pytest

from fraudlab import pipeline
from fraudlab.cli import main
from fraudlab.datasets import simulate_bank
from fraudlab.datasets.bank.records import customer_records
from fraudlab.datasets.entity_layouts import simulate_entities
from fraudlab.datasets.entity_lines import write_entities
from fraudlab.models import training
from fraudlab.serving.triton import client
from fraudlab.serving.triton.service import build_service
from tests.assess_worlds import brief_networks
from tests.temporal_worlds import BRIEF
from tests.test_live_server import serving
from tests.worlds import breaches, on_days, random_frame

ROOT = Path(__file__).parents[1]
NAMES = {
    "when": "TX_DATETIME",
    "fraud": "TX_FRAUD",
    "value": "TX_AMOUNT",
    "ref": "TRANSACTION_ID",
    "payer": "CUSTOMER_ID",
    "payee": "TERMINAL_ID",
}


def programs(page, heading):
    section = page.read_text(encoding="utf-8").partition(f"## {heading}\n")[2].partition("\n## ")[0]
    found = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    assert found
    return "\n".join(found)


@pytest.fixture
def past(tmp_path, monkeypatch):
    """The files that the manual names, under its own mapping. The table ends on 1 August 2018."""
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "reading-files.md").read_text(encoding="utf-8")
    Path("columns.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    frame = random_frame(rows=2_400, days=100).with_columns(
        early=on_days(0, 95),  # within the live scorer's slack of the manual's payment
        ref=pl.col("ref").str.to_uppercase(),
        when=pl.col("when") - pl.col("when").max() + pl.datetime(2018, 8, 1),
    )
    for name, early in {"past.csv": True, "new.csv": False}.items():
        frame.filter(early=early).select(list(NAMES)).rename(NAMES).write_csv(name)
    return pl.read_csv("past.csv")


def test_your_own_network(past, monkeypatch):
    real = training.train_weights
    monkeypatch.setattr(training, "train_weights", lambda objective, _: real(objective, BRIEF))
    program, names = programs(ROOT / "docs" / "networks.md", "Your own network"), {}
    exec(program, names)
    assert len(program.splitlines()) < 25
    assert names["model"].featurizer.kind == "custom"
    assert names["scores"]["score"].n_unique() == len(pl.read_csv("new.csv"))


@brief_networks
@pytest.mark.skipif(not shutil.which("curl"), reason="there is no curl on PATH")
def test_the_commands_of_a_week_in_their_order(past, capsys):
    frame = breaches(rows=8_000).with_columns(pl.col("ref").str.to_uppercase())
    early, later = (frame.filter(on_days(*days)) for days in ((0, 40), (40, 80)))
    early.rename(NAMES).write_csv("past.csv")
    later.rename(NAMES).drop("TX_FRAUD").write_csv("new.csv")
    later.filter(fraud=1).select("ref", reported=pl.col("when").dt.date()).write_csv(
        "chargebacks.csv"
    )
    early.filter(fraud=1).select("payee").unique(maintain_order=True).head(3).write_csv("bad.csv")
    later.tail(1).with_columns(ref=pl.lit("live")).rename(NAMES).write_ndjson("payment.json")
    records = customer_records(simulate_bank(20_000), 2_000).records
    records.head(1_500).write_csv("customers.csv")
    records.slice(1_500).write_csv("signups.csv")

    page, answers = (ROOT / "docs" / "your-week.md").read_text(encoding="utf-8"), []
    with ExitStack() as running:
        for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
            program, *words = shlex.split(line)
            if words[-1] == "&":
                assert words == ["serve", "model", "--live", "&"]
                _, address = running.enter_context(serving("model"))  # on a port that is free
            elif program == "curl":
                words = [word.replace("http://127.0.0.1:8000", address) for word in words]
                answers.append(json.loads(subprocess.check_output([program, *words])))
            else:
                assert main(words) == 0, line
    assert 0 < answers[0]["score"] < 1 and answers[1] == {"id": "T17", "fraud": True}
    assert "review" in pl.read_csv("scores.csv")["decision"]
    assert len(list(Path("alerts").iterdir())) == 1 + 5
    watched = json.loads(Path("report/monitor.json").read_text(encoding="utf-8"))
    assert sum(each["frauds"] for each in watched["periods"]) == later["fraud"].sum()
    assert re.search("Keep the (old|new) model", capsys.readouterr().out)
    assert len(pl.read_csv("entities.csv")) == 2_000 and Path("suspects/rings.html").is_file()


@pytest.mark.slow
@brief_networks
def test_the_programs_of_release_0_3_0(past, monkeypatch):
    """All but those of the account GAT and GTAN, for which the changelog gives the steps."""
    records = customer_records(simulate_bank(20_000), 2_000).records
    old_names = {"given_name": "first", "surname": "last", "date_of_birth": "dob"}
    records.rename(old_names).write_csv("customers.csv")
    for name in ("labelled.jsonl", "new.jsonl"):
        write_entities(simulate_entities(200), name)
    # The real server has tests of its own.
    monkeypatch.setattr(
        client,
        "Client",
        lambda _: nullcontext(
            build_service(pipeline.load_model("model"), later=names["table"], cuts=200)
        ),
    )
    page, names = ROOT / "tests" / "stored" / "0.3.0" / "programs.md", {"frame": past}
    for heading in re.findall(r"^## (.*)", page.read_text(encoding="utf-8"), re.MULTILINE):
        exec(programs(page, heading), names)
    for written in (
        "report/report.html",
        "alert.html",
        "resolved.csv",
        "case.png",
        "submission.csv",
    ):
        assert Path(written).stat().st_size
    assert 0 < names["answer"].score < 1 and len(names["scores"]) == 100
