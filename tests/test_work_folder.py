"""Progress, catching up, resetting and updating, none of which may lose a learner's work."""

import random
import re
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_markdown_cell, new_output

from fraudlab.cli import main
from fraudlab.course import check, lessons
from fraudlab.course.building import STUB

LESSON = """\
# %% [markdown]
# First words. See the [glossary](../docs/glossary.md).

# %% tags=["exercise"]
def count_customers(pairs, merchant):
    # HINT: A set.
    # BEGIN SOLUTION
    return len({card for card, paid in pairs if paid == merchant})
    # END SOLUTION


count_customers = check(count_customers)

# %% tags=["exercise"]
def suspect_share(pairs, merchant, suspects):
    # HINT: Two sets.
    # BEGIN SOLUTION
    customers = {card for card, paid in pairs if paid == merchant}
    return len(customers & set(suspects)) / max(len(customers), 1)
    # END SOLUTION


suspect_share = check(suspect_share)
"""
RIGHT = "return len(set(c for c, m in pairs if m == merchant))"
WORK = Path("my-lessons")
NOTEBOOK = WORK / "00_trial.ipynb"


@pytest.fixture
def source(folder, monkeypatch):
    (folder / "src").mkdir()
    (path := folder / "src" / "00_trial.py").write_text(LESSON)
    monkeypatch.setattr(lessons, "SOURCES", path.parent)
    assert main(["lab", "--copy-only"]) == 0
    return path


@pytest.fixture
def fraudlab(capsys):
    def run(command):
        capsys.readouterr()
        assert main(command.split()) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def answer(capsys):
    """Type a body into an exercise, run its cell and save, as a learner would."""

    def run(name, body=STUB, path=NOTEBOOK):
        notebook = nbformat.read(path, 4)
        (cell,) = [cell for cell in notebook.cells if cell.source.startswith(f"def {name}")]
        cell.source = cell.source.replace(STUB, body)
        capsys.readouterr()
        exec(cell.source, {"check": check})
        cell.outputs = [new_output("stream", name="stdout", text=capsys.readouterr().out)]
        nbformat.write(notebook, path)

    return run


def revise(source, words="Second"):
    source.write_text(LESSON.replace("First", words))


def test_progress_counts_only_what_the_learner_solved(source, fraudlab, answer, monkeypatch):
    answer("count_customers")
    assert "0 of 2 exercises" in fraudlab("progress")
    answer("count_customers", RIGHT)
    answer("suspect_share", "return 7")
    assert "1 of 2   tried: suspect_share" in fraudlab("progress")
    fraudlab("catch-up 0")
    answer("suspect_share")
    monkeypatch.chdir(WORK)  # as in JupyterLab's terminal
    assert "1 of 2   filled in: suspect_share" in fraudlab("progress")


def test_catching_up_keeps_right_answers_and_notes_and_saves_the_rest(source, fraudlab, answer):
    answer("count_customers", RIGHT)
    answer("suspect_share", "return 7")
    notebook = nbformat.read(NOTEBOOK, 4)
    notebook.cells.insert(0, new_markdown_cell("Ma note à moi"))
    nbformat.write(notebook, NOTEBOOK)
    before = NOTEBOOK.read_bytes()
    said = fraudlab("catch-up 00")
    (copy,) = (WORK / "saved").iterdir()
    assert copy.read_bytes() == before and str(copy) in said
    cells = nbformat.read(NOTEBOOK, 4).cells
    assert cells[:4] == notebook.cells[:4]
    assert "customers & set(suspects)" in cells[4].source
    assert "filled in nothing" in fraudlab("catch-up 00")


def test_a_damaged_notebook_is_named_and_can_be_reset(source, fraudlab, refusal):
    fresh = NOTEBOOK.read_bytes()
    NOTEBOOK.write_bytes(fresh[:-20])
    assert "fraudlab reset 00" in refusal("catch-up 00")
    assert "is damaged" in fraudlab("progress")
    fraudlab("reset 00")
    assert NOTEBOOK.read_bytes() == fresh
    assert [path.read_bytes() for path in (WORK / "saved").iterdir()] == [fresh[:-20]]


def test_update_replaces_a_lesson_that_was_only_run(source, fraudlab, answer):
    answer("count_customers")
    assert "up to date" in fraudlab("update")
    revise(source)
    assert "fraudlab update" in fraudlab("lab --copy-only")
    assert "First words" in NOTEBOOK.read_text()
    fraudlab("update")
    assert "Second words" in NOTEBOOK.read_text()
    assert "fraudlab update" not in fraudlab("lab --copy-only")


def test_update_leaves_an_edited_lesson_and_carries_its_answers(source, fraudlab, answer):
    answer("count_customers", RIGHT)
    for version, words in [(2, "Second"), (3, "Third")]:
        before = {path: path.read_bytes() for path in WORK.glob("*.ipynb")}
        revise(source, words)
        fraudlab("update")
        assert all(path.read_bytes() == content for path, content in before.items())
        text = (WORK / f"00_trial.v{version}.ipynb").read_text()
        assert words in text and RIGHT in text
        assert re.search(rf"00_trial.v{version} +1 of 2", fraudlab("progress"))
        assert "up to date" in fraudlab("update")


def test_a_work_folder_without_fingerprints_counts_as_edited(source, fraudlab, answer):
    """As version 0.2.0 and those before it wrote them."""
    answer("count_customers", RIGHT)
    notebook = nbformat.read(NOTEBOOK, 4)
    notebook.metadata["fraudlab_learner_copy"] = True
    nbformat.write(notebook, NOTEBOOK)
    assert "1 of 2" in fraudlab("progress")
    fraudlab("update")
    assert nbformat.read(NOTEBOOK, 4) == notebook
    assert RIGHT in (WORK / "00_trial.v2.ipynb").read_text()


@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_commands_loses_a_word(source, fraudlab, seed):
    choose, typed = random.Random(seed), []
    for step in range(12):
        path = choose.choice(sorted(WORK.glob("*.ipynb")))
        notebook = nbformat.read(path, 4)
        typed.append(f"# note {step}.")
        choose.choice(notebook.cells).source += f"\n{typed[-1]}"
        nbformat.write(notebook, path)
        revise(source, choose.choice(["First", "Second"]))
        fraudlab(choose.choice(["catch-up 0", "reset 0", "update", "lab --copy-only"]))
        kept = "".join(path.read_text() for path in WORK.rglob("*.ipynb"))
        assert all(words in kept for words in typed)


def test_commands_refuse_a_folder_that_is_not_a_learners(folder, refusal):
    (folder / "runs").mkdir()
    (folder / "runs" / "00_welcome.ipynb").write_text("{}")
    for command in ("progress", "update runs", "reset 0 --folder runs", "catch-up 0"):
        assert "fraudlab lab" in refusal(command)


def test_every_link_in_a_work_folder_leads_somewhere(folder):
    assert main(["lab", "--copy-only"]) == 0
    texts = {path: path.read_text(encoding="utf-8") for path in WORK.rglob("*.md")}
    for path in WORK.glob("*.ipynb"):
        cells = nbformat.read(path, 4).cells
        texts[path] = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    links = [
        path.parent / link
        for path, text in texts.items()
        for link in re.findall(r"\]\((?!https?:)([^)#\s]+)", re.sub(r"(?s)```.*?```", "", text))
    ]
    assert links
    assert not [link for link in links if not link.exists()]
