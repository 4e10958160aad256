"""Progress, catching up, resetting and updating, none of which may lose a learner's work."""

import io
import linecache
import random
import re
import shutil
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from fraudlab.cli import main
from fraudlab.course import check, checking, lessons, workspace
from fraudlab.course.answers import State, states_of, take_back_solution
from fraudlab.course.building import STUB
from fraudlab.course.removals import KEPT
from fraudlab.course.workspace import latest_copy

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
RELEASED = Path(__file__).parent / "stored" / "0.3.0" / "my-lessons"
SECOND = WORK / "00_trial.v2.ipynb"
HEAD, CHECK = "def count_customers(pairs, merchant):", "count_customers = check(count_customers)"
HELPER = "def cards(pairs, merchant):\n    return {c for c, m in pairs if m == merchant}"
USES_HELPER = f"{HEAD}\n    return len(cards(pairs, merchant))"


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


@contextmanager
def editing(path=NOTEBOOK):
    """The cells, to change and save: the opening, then an exercise and its fold, twice."""
    notebook = nbformat.read(path, 4)
    yield notebook.cells
    nbformat.write(notebook, path)


def run_all(path=NOTEBOOK):
    """As a fresh kernel does, which keeps each cell's source. Returns all that was printed."""
    namespace, said = {"check": check}, ""
    with editing(path) as cells:
        for cell in (cell for cell in cells if cell.cell_type == "code"):
            name = f"<{cell.id}>"
            linecache.cache[name] = (0, None, cell.source.splitlines(keepends=True), name)
            with redirect_stdout(io.StringIO()) as printed:
                exec(compile(cell.source, name, "exec"), namespace)
            cell.outputs = [new_output("stream", name="stdout", text=printed.getvalue())]
            said += printed.getvalue()
    return said


def texts(path=NOTEBOOK):
    return [cell.source for cell in nbformat.read(path, 4).cells]


def test_progress_counts_only_what_the_learner_solved(source, fraudlab, answer, monkeypatch):
    answer("count_customers")
    assert "0 of 2 exercises" in fraudlab("progress")
    answer("count_customers", RIGHT)
    assert "1 of 2   not started: suspect_share" in fraudlab("progress")
    fraudlab("catch-up 0")
    answer("suspect_share")
    monkeypatch.chdir(WORK)  # as in JupyterLab's terminal
    assert "1 of 2   filled in: suspect_share" in fraudlab("progress")


def test_catching_up_fills_in_a_stub_and_keeps_all_else(source, fraudlab, answer):
    answer("count_customers", RIGHT)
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


@pytest.mark.parametrize(
    "written",
    [
        f"{HEAD}\n    {RIGHT}\n    {STUB}\n{CHECK}",
        f"{HEAD}\n    {STUB}\n    {RIGHT}\n{CHECK}",
        f"{HEAD}\n    {RIGHT}\n    # {STUB}\n{CHECK}",
        f"{HEAD}\n    {RIGHT}\n{CHECK}",
        f"%%time\n{HEAD}\n    return 7\n{CHECK}",
        f"{HEAD}\n    seen = set(\n    {STUB}\n{CHECK}",
        f"{HEAD}\n    raise NotImplementedError('a set, I think')\n{CHECK}",
        f"def count_customers(rows, shop):\n    {STUB}\n{CHECK}",
        f"def mine(pairs, merchant):\n    {RIGHT}\ncount_customers = check(mine)",
    ],
)
def test_a_written_answer_with_no_outputs_outlives_catch_up_and_update(source, fraudlab, written):
    with editing() as cells:
        cells[1].source = written
    assert "0 of 2   tried: count_customers" in fraudlab("progress")
    assert "shows no pass: count_customers" in fraudlab("catch-up 0")
    revise(source)
    fraudlab("update")
    assert texts(SECOND)[1:] == texts()[1:] and texts()[1] == written
    assert "0 of 2" in fraudlab("progress")


def test_an_answer_above_the_stubs_raise_passes(source, fraudlab, answer):
    answer("count_customers", f"{RIGHT}\n    {STUB}")
    assert "1 of 2" in fraudlab("progress")


def test_catching_up_keeps_what_is_written_around_a_stub(source, fraudlab):
    with editing() as cells:
        cells[1].source = f"{HELPER}\n{HEAD}\n    # a set?\n    {STUB}\n{CHECK}\nprint('mine')"
        del cells[3]
    assert "filled in count_customers, suspect_share" in fraudlab("catch-up 0")
    assert all(words in texts()[1] for words in (HELPER, "# a set?", "print('mine')"))
    assert run_all().count("Correct") == 2
    assert "0 of 2" in fraudlab("progress")


@pytest.mark.parametrize("in_a_new_cell", [False, True])
def test_an_exercise_solved_after_catching_up_counts_once_run(source, fraudlab, in_a_new_cell):
    fraudlab("catch-up 0")
    run_all()
    with editing() as cells:
        solved = re.sub("return .*", RIGHT, cells[1].source)
        if in_a_new_cell:
            cells.insert(2, new_code_cell(solved))
        else:
            cells[1].source = solved
    assert "0 of 2   tried: count_customers" in fraudlab("progress")
    run_all()
    assert "1 of 2   filled in: suspect_share" in fraudlab("progress")


def test_a_pass_outlives_a_comment_but_not_a_change(source, fraudlab):
    with editing() as cells:
        cells[1].source = cells[1].source.replace(STUB, RIGHT)
    run_all()
    for addition, passed in [("  # neat", "1 of 2"), (" + 1", "0 of 2")]:
        with editing() as cells:
            cells[1].source = cells[1].source.replace(RIGHT, RIGHT + addition)
        assert passed in fraudlab("progress")


def helper_above(cells):
    cells[1].source = f"{USES_HELPER}\n{CHECK}"
    cells[1:1] = [new_markdown_cell("My plan"), new_code_cell(HELPER)]


def split_in_three(cells):
    cells[1:2] = map(new_code_cell, [HELPER, USES_HELPER, CHECK])


def answered_below_the_fold(cells):
    cells[3:3] = map(new_code_cell, [HELPER, f"{USES_HELPER}\n{CHECK}"])


def duplicated(cells):
    cells[1].source = f"{HEAD}\n    return 7\n{CHECK}"
    cells[2:2] = map(new_code_cell, [HELPER, f"{USES_HELPER}\n{CHECK}"])


def notes_in_the_fold(cells):
    helper_above(cells)
    cells[4].source += "\n\nI did not need this."
    cells.append(new_markdown_cell("Done"))


@pytest.mark.parametrize(
    "work", [helper_above, split_in_three, answered_below_the_fold, duplicated, notes_in_the_fold]
)
def test_update_keeps_the_learners_cells_in_their_places(source, fraudlab, work):
    with editing() as cells:
        work(cells)
    run_all()
    for version, words in [(2, "Second"), (3, "Third")]:
        revise(source, words)
        fraudlab("update")
        path = WORK / f"00_trial.v{version}.ipynb"
        assert texts(path) == [texts()[0].replace("First", words), *texts()[1:]]
        assert "1 of 2" in fraudlab("progress")
        assert "Correct: count_customers" in run_all(path)
        nbformat.validate(nbformat.read(path, 4))


def test_an_answer_that_was_moved_keeps_its_helper(source, fraudlab):
    with editing() as cells:
        helper_above(cells)
        cells[1:] = cells[4:] + cells[1:4]
    revise(source)
    fraudlab("update")
    assert sorted(texts(SECOND)[1:]) == sorted(texts()[1:])
    assert "Correct: count_customers" in run_all(SECOND)


def test_update_keeps_edits_to_the_lessons_own_cells(source, fraudlab):
    lesson = "# %%\nseed = 0\n\n# %%\nrows = 10\n\n# %%\nx = 1\ny = 2\n\n" + LESSON
    source.write_text(lesson)
    fraudlab("update")
    with editing() as cells:
        cells[0].source, cells[1].source = "seed = 42", "rows = 10\nimport math"
        cells[2:3] = map(new_code_cell, ["x = 1", "y = 2"])
    source.write_text(lesson.replace("rows = 10", "rows = 20"))
    assert "the course changed: 1." in fraudlab("update")
    assert texts(SECOND) == [*texts()[:2], "rows = 20", *texts()[2:]]


def test_a_changed_exercise_must_pass_again_and_is_filled_in_anew(source, fraudlab, answer):
    answer("count_customers", RIGHT)
    fraudlab("catch-up 0")
    source.write_text(LESSON.replace("paid == merchant", "merchant == paid"))
    fraudlab("update")
    assert "0 of 2   tried: count_customers; filled in: suspect_share" in fraudlab("progress")
    assert RIGHT in texts(SECOND)[1] and "merchant == paid" in texts(SECOND)[3]


def test_an_answer_that_uses_what_the_lesson_dropped_must_pass_again(source, fraudlab):
    source.write_text(f"# %%\n{HELPER}\n\n{LESSON}")
    fraudlab("update")
    with editing() as cells:
        cells[2].source = f"{USES_HELPER}\n{CHECK}"
    run_all()
    assert "1 of 2" in fraudlab("progress")
    source.write_text(LESSON)
    fraudlab("update")
    assert "0 of 2   tried: count_customers" in fraudlab("progress")


FIRST_EXERCISE = LESSON[LESSON.index("# %% tags") : LESSON.rindex("# %% tags")]
WITHOUT_FIRST = LESSON.replace(FIRST_EXERCISE, "")
# The exercise has become code to read, which the lesson goes on to use.
FIRST_SHOWN = (
    LESSON.replace(FIRST_EXERCISE, f"# %%\n{HEAD}\n    return 'shown'\n\n")
    + "\n# %%\nprint(count_customers([], 0))\n"
)
NOTE = KEPT.format("count_customers")


@pytest.mark.parametrize("lesson", [WITHOUT_FIRST, FIRST_SHOWN], ids=["gone", "shown"])
@pytest.mark.parametrize(
    "written",
    [
        f"{HEAD}\n    {RIGHT}\n{CHECK}",
        f"{HEAD}\n    return 1 / 0\n{CHECK}\ncount_customers([], 0)",
        f"%%time\n{HEAD}\n    seen = set(\n{CHECK}",
        f"{HEAD}\n    return 7",
        f"def mine(pairs, merchant):\n    {RIGHT}\ncount_customers = check(mine)",
    ],
    ids=["right", "wrong", "unfinished", "unchecked", "renamed"],
)
def test_an_answer_to_a_removed_exercise_is_kept_and_named(source, fraudlab, lesson, written):
    with editing() as cells:
        cells[1].source = written
        cells.append(new_code_cell("print('The end')"))
    for version, words in [(2, "Second"), (3, "Third")]:
        source.write_text(lesson.replace("First", words))
        if version == 2:
            assert "0 of 1   no longer in the lesson: count_customers" in fraudlab("progress")
        assert ("answers are kept: count_customers." in fraudlab("update")) == (version == 2)
        path = WORK / f"00_trial.v{version}.ipynb"
        kept = texts(path)[texts(path).index(NOTE) + 1]
        assert all(kept.count(line) == 1 for line in written.splitlines())
        assert texts(path).count(NOTE) == 1 and "# # " not in kept
        said = run_all(path)
        assert "The end" in said and ("shown" in said) == (lesson == FIRST_SHOWN)
        nbformat.validate(nbformat.read(path, 4))


@pytest.mark.parametrize(
    "work", [helper_above, split_in_three, answered_below_the_fold, duplicated]
)
def test_a_passed_answer_to_a_removed_exercise_still_serves_others(source, fraudlab, work):
    share = (
        "return count_customers([p for p in pairs if p[0] in suspects], merchant) / max(total, 1)"
    )
    with editing() as cells:
        total = "total = count_customers(pairs, merchant)"
        cells[3].source = cells[3].source.replace(STUB, f"{total}\n    {share}")
        work(cells)
    run_all()
    source.write_text(WITHOUT_FIRST)
    assert "answers are kept: count_customers." in fraudlab("update")
    assert "1 of 1 exercises" in fraudlab("progress")
    assert "Correct: suspect_share" in run_all(SECOND)
    assert STUB not in "".join(texts(SECOND))


def test_a_passed_answer_does_not_hide_the_lessons_own_function(source, fraudlab):
    with editing() as cells:
        cells.insert(3, new_code_cell(f"{HEAD}\n    {RIGHT}\n{CHECK}"))
    run_all()
    source.write_text(FIRST_SHOWN)
    fraudlab("update")
    assert "shown" in run_all(SECOND) and RIGHT in "".join(texts(SECOND))


def test_only_the_code_that_needs_what_is_gone_is_commented_out(source, fraudlab):
    source.write_text(f"# %%\ntiny = [(0, 0)]\n\n{LESSON}")
    fraudlab("update")
    mine = [
        "def twice(pairs):\n    return 2 * count_customers(pairs, 0)",
        "import math\nfound = twice(\n    []\n)\nprint(found)",
        "%timeit len(tiny)",
        "print([tiny for tiny in [math.pi]])  # no count_customers here",
    ]
    with editing() as cells:
        cells[2].source = f"{HELPER}\n{cells[2].source}"
        cells[4].source += "\ncount_customers([], 0)"
        cells += map(new_code_cell, [*mine, "print(cards([(5, 0)], 0))"])
    source.write_text(WITHOUT_FIRST)
    said = fraudlab("update")
    assert "commented out: 4." in said and "answers are kept" not in said
    function, caller, timed, unrelated, _ = texts(SECOND)[-5:]
    assert [function, unrelated] == [mine[0], mine[3]]
    assert caller.endswith("\nimport math\n# found = twice(\n#     []\n# )\n# print(found)")
    assert "needs tiny" in timed and timed.endswith("\n# %timeit len(tiny)")
    assert run_all(SECOND).endswith("[3.141592653589793]\n{5}\n")


@pytest.mark.parametrize("fingerprints", [True, False])
@pytest.mark.parametrize("caught_up", [False, True])
def test_a_removed_stub_or_solution_is_not_the_learners(source, fraudlab, caught_up, fingerprints):
    notebook = nbformat.read(NOTEBOOK, 4)
    notebook.cells[3].source = notebook.cells[3].source.replace(STUB, "return 0.5")
    if not fingerprints:
        notebook.metadata = {"fraudlab_learner_copy": True}
    nbformat.write(notebook, NOTEBOOK)
    if caught_up:
        fraudlab("catch-up 0")
    source.write_text(WITHOUT_FIRST)
    assert "count_customers" not in fraudlab("progress") + fraudlab("update")
    assert texts(SECOND) == [texts()[0], *texts()[3:]]


def test_a_changed_solution_is_the_learners_even_with_no_fingerprints(source, fraudlab):
    fraudlab("catch-up 0")
    notebook = nbformat.read(NOTEBOOK, 4)
    notebook.cells[1].source = notebook.cells[1].source.replace("merchant})", "merchant}) + 1")
    notebook.metadata = {"fraudlab_learner_copy": True}
    nbformat.write(notebook, NOTEBOOK)
    source.write_text(WITHOUT_FIRST)
    assert "answers are kept: count_customers." in fraudlab("update")
    assert "paid == merchant}) + 1" in texts(SECOND)[texts(SECOND).index(NOTE) + 1]


def test_a_lesson_that_left_the_course_stays_and_is_named(source, fraudlab, answer):
    answer("count_customers", RIGHT)
    revise(source)
    fraudlab("update")
    shutil.copy(SECOND, WORK / "00_trial-Copy1.ipynb")
    (WORK / "05_damaged.ipynb").write_bytes(SECOND.read_bytes()[:-20])
    before = {path: path.read_bytes() for path in WORK.glob("*.ipynb")}
    source.unlink()
    source.with_name("01_next.py").write_text("# %%\nx = 1\n")
    for said in (fraudlab("update"), fraudlab("progress")):
        named, damaged = [line for line in said.splitlines() if "no such lesson" in line]
        assert named.startswith(SECOND.name) and named.endswith("answers to count_customers.")
        assert damaged.startswith("05_damaged.ipynb")
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_folder_from_0_3_0_outlives_the_removal_of_its_exercises(folder, fraudlab, monkeypatch):
    shutil.copytree(RELEASED, WORK)
    before = {path: path.read_bytes() for path in WORK.glob("*.ipynb")}
    (folder / "src").mkdir()
    monkeypatch.setattr(lessons, "SOURCES", folder / "src")
    for name in ("00_welcome", "01_preprocessing"):
        (folder / "src" / f"{name}.py").write_text("# %%\nx = 1\n\n# %%\nprint('The end')\n")
    assert "no longer in the lesson: count_customers, suspect_share" in fraudlab("progress")
    said = fraudlab("update")
    assert said.count("answers are kept") == 1 and "count_customers, suspect_share." in said
    assert "02_baseline.ipynb: the course has no such lesson" in said
    assert all(path.read_bytes() == content for path, content in before.items())
    welcome = "\n".join(texts(WORK / "00_welcome.v2.ipynb"))
    assert all(words in welcome for words in (NOTE, RIGHT, "a guess", "My note"))
    assert "The end" in run_all(WORK / "00_welcome.v2.ipynb")
    assert texts(WORK / "01_preprocessing.v2.ipynb") == ["x = 1", "print('The end')"]


def test_links_open_the_current_copy(source, fraudlab, answer):
    source.with_name("00_trial.py").rename(source := source.with_name("00_welcome.py"))
    source.with_name("01_next.py").write_text("# %% [markdown]\n# [Back](00_welcome.ipynb#top)\n")
    fraudlab("update")
    answer("count_customers", RIGHT, WORK / "00_welcome.ipynb")
    revise(source)
    fraudlab("update")
    assert texts(WORK / "01_next.ipynb") == ["[Back](00_welcome.v2.ipynb#top)"]
    manual = "".join(path.read_text(encoding="utf-8") for path in WORK.glob("*manual/*.md"))
    assert "](../00_welcome.v2.ipynb" in manual and "](../00_welcome.ipynb" not in manual
    assert "up to date" in fraudlab("update")
    source.with_name("01_next.py").write_text("# %% [markdown]\n# [Up](00_welcome.ipynb)\n")
    assert "01_next.ipynb: updated" in fraudlab("update")  # a new link is not the learner's edit
    assert texts(WORK / "01_next.ipynb") == ["[Up](00_welcome.v2.ipynb)"]


def test_edited_lessons_that_link_to_each_other_get_one_new_copy_each(source, fraudlab):
    source.write_text(LESSON.replace("First", "[Next](01_next.ipynb)"))
    source.with_name("01_next.py").write_text("# %% [markdown]\n# [Back](00_trial.ipynb)\n")
    fraudlab("update")
    for path in WORK.glob("*.ipynb"):
        with editing(path) as cells:
            cells.append(new_markdown_cell("Mine"))
    before = {path: path.read_bytes() for path in WORK.glob("*.ipynb")}
    source.write_text(LESSON.replace("First", "[Onward](01_next.ipynb)"))
    assert "Go on in 01_next.v2.ipynb" in fraudlab("update")
    assert all(path.read_bytes() == content for path, content in before.items())
    assert texts(WORK / "01_next.v2.ipynb") == ["[Back](00_trial.v2.ipynb)", "Mine"]
    assert "[Onward](01_next.v2.ipynb)" in texts(SECOND)[0]
    assert "up to date" in fraudlab("update") and len(list(WORK.glob("*.ipynb"))) == 4


def test_edits_in_a_folder_from_0_3_0_are_told_from_the_courses_changes(folder, fraudlab):
    shutil.copytree(RELEASED, WORK)
    with editing(WORK / "00_welcome.ipynb") as cells:
        cells[1].source = cells[1].source.replace("seed = 0", "seed = 42")
    fraudlab("update")
    carried = texts(WORK / "00_welcome.v2.ipynb")
    fraudlab("reset 0")
    own = [text for text in carried if text not in texts(WORK / "00_welcome.v2.ipynb")]
    expected = ["seed = 42", RIGHT, "a guess", "My note"]
    assert all(words in text for words, text in zip(expected, own, strict=True))


@pytest.mark.parametrize("seed", range(10))
def test_the_current_copy_keeps_every_word_until_it_is_reset(source, fraudlab, seed):
    choose, typed = random.Random(seed), []
    for step in range(8):
        typed.append(f"# note {step}.")
        with editing(latest_copy(WORK, source)) as cells:
            at = choose.randrange(len(cells))
            if choose.random() < 0.5:
                cells[at].source += f"\n{typed[-1]}"
            else:
                cells.insert(at, choose.choice([new_code_cell, new_markdown_cell])(typed[-1]))
            cells.insert(choose.randrange(len(cells)), cells.pop(at))
        revise(source, choose.choice(["First", "Second", "Third"]))
        fraudlab(choose.choice(["catch-up 0", "update"]))
        kept = "\n".join(texts(latest_copy(WORK, source)))
        assert [kept.count(words) for words in typed] == [1] * len(typed)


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


def test_a_page_that_left_the_manual_moves_to_saved(tmp_path):
    workspace.copy_lessons(tmp_path)
    (tmp_path / "fraudlab-manual" / "accounts.md").write_text("With a note of mine")
    workspace.update_manual(tmp_path)
    assert not (tmp_path / "fraudlab-manual" / "accounts.md").exists()
    assert [each.read_text() for each in tmp_path.glob("saved/*")] == ["With a note of mine"]


MODULE = """
# %% tags=["exercise"]
class Doubler:
    def __init__(self, times):
        # HINT: Keep it.
        # BEGIN SOLUTION
        self.times = times
        # END SOLUTION

    def forward(self, x):
        # BEGIN SOLUTION
        more = self.times * x
        return more
        # END SOLUTION


Doubler = check(Doubler)
"""
MODULE_CHECKS = """
from fraudlab.course.checking import Exercise
from tests.test_work_folder import REAL_CHECKS
import runpy

EXERCISES = runpy.run_path(REAL_CHECKS)["EXERCISES"]
EXERCISES["Doubler"] = Exercise([(2, 5)], {}, lambda module, times, x: module(times).forward(x))
"""
REAL_CHECKS = str(lessons.CHECKS / "lesson_00.py")


def test_an_exercise_may_be_a_class(source, fraudlab, monkeypatch):
    def state():
        return states_of(nbformat.read(latest_copy(WORK, source), 4), source)["Doubler"]

    source.write_text(LESSON + MODULE)
    (source.parent / "lesson_00.py").write_text(MODULE_CHECKS)
    monkeypatch.setattr(checking, "CHECKS", source.parent)
    fraudlab("reset 00")
    stub = nbformat.read(NOTEBOOK, 4).cells[-2].source
    assert "its own Doubler" in run_all() and state() == State.UNDONE
    fraudlab("catch-up 00")
    assert "Correct: Doubler" in run_all() and state() == State.GIVEN
    with editing() as cells:
        take_back_solution(SimpleNamespace(cells=cells), "Doubler")
    assert nbformat.read(NOTEBOOK, 4).cells[-2].source == stub

    with editing() as cells:
        cells[-2].source = stub.replace(STUB, "self.n = times", 1)
    fraudlab("catch-up 00")
    assert "Not done yet" in run_all() and state() == State.TRIED
    with editing() as cells:
        cells[-2].source = cells[-2].source.replace(STUB, "return x + self.n")
    assert "times = 2\n    x = 5\nthe answer is\n    10" in run_all()
    with editing() as cells:
        cells[-2].source = cells[-2].source.replace("x + self.n", "x * self.n")
    run_all()
    source.write_text(LESSON.replace("First", "Second") + MODULE)
    fraudlab("update")
    assert latest_copy(WORK, source) == SECOND and state() == State.PASSED
    with editing(SECOND) as cells:
        cells[-2].source = cells[-2].source.replace("x * self.n", "x")
    assert state() == State.TRIED
