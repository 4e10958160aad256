"""Lessons run on a learner's mapped table, and do not give the bank's findings as its own."""

import re
from pathlib import Path

import nbformat
import pytest

from fraudlab.cli import main
from fraudlab.course.building import build_notebook
from fraudlab.course.lessons import find_lessons
from fraudlab.course.running import parameter_names
from fraudlab.errors import FraudlabError
from fraudlab_support.payments import load_payments
from tests.temporal_worlds import frame_of

ABLE = [source for source in find_lessons() if "columns" in parameter_names(source)]
TRANSFERS = """\
time = "when"
label = "fraud"
label_delay = "2d"
amount = "value"
same_accounts = ["sender", "receiver"]
[entities]
sender = "payer"
receiver = "payee"
"""
BARE = """\
time = "hour"
label = "fraud"
label_delay = 0
[entities]
user = "payer"
shop = "payee"
device = "device"
"""
each_lesson = pytest.mark.parametrize("source", ABLE, ids=lambda path: path.stem)


def write_table(mapping, rows=4_000):
    frame_of("transfers", rows=rows, days=100).write_csv("mine é.csv")
    Path("mine.toml").write_text(mapping)


@each_lesson
@pytest.mark.parametrize(
    "mapping", [TRANSFERS, pytest.param(BARE, marks=pytest.mark.slow)], ids=["transfers", "bare"]
)
def test_it_runs_without_the_banks_findings(source, mapping, folder):
    write_table(mapping)
    number = source.stem.partition("_")[0]
    assert main(["run", number, "--strict", "--data", "mine é.csv", "--columns", "mine.toml"]) == 0
    cells = nbformat.read(folder / "runs" / f"{source.stem}.ipynb", 4).cells
    assert not any("On the simulated bank" in cell.source for cell in cells)
    said = str([cell.get("outputs") for cell in cells])
    assert "This run is on mine é.csv" in said
    titles = re.findall(r'payments\.title\(\s*"(.+?)",\s*"(.+?)"', source.read_text("utf-8"))
    assert titles and all(subject in said and finding not in said for finding, subject in titles)


@each_lesson
def test_a_finding_says_whose_it_is(source):
    """In JupyterLab the text stays as it is, whatever the parameters."""
    findings = [c for c in build_notebook(source).cells if "bank" in c.metadata.get("tags", [])]
    assert findings and all(c.source.startswith("**On the simulated bank**") for c in findings)


@pytest.mark.parametrize(
    ("command", "status", "named"),
    [
        ("run 02 --columns mine.toml", 2, "add --data"),
        ("run 13 --data mine.csv --columns mine.toml", 1, "These can: "),
    ],
)
def test_the_command_says_what_is_missing(folder, capsys, command, status, named):
    assert main(command.split()) == status
    assert named in capsys.readouterr().err and not Path("runs").exists()


def test_a_table_that_cannot_serve_is_refused_by_name(folder):
    write_table(TRANSFERS, rows=150)
    with pytest.raises(FraudlabError, match="too little fraud to train, validate and test"):
        load_payments("mine é.csv", "mine.toml", 0, 0)
    with pytest.raises(FraudlabError, match="set `data` to its path"):
        load_payments("simulated", "mine.toml", 0, 0)
