"""The stored notebooks, learner copies and exercise checks agree with the lesson sources."""

import json
import re
from itertools import pairwise

import nbformat
import pytest

from fraudlab.course import check
from fraudlab.course.answers import exercise_names
from fraudlab.course.building import build_notebook
from fraudlab.course.checking import STRICT, diagnose, find_exercise
from fraudlab.course.lessons import find_lessons
from fraudlab.course.running import parameter_names
from website import notes, slides
from website.outline import read_outline

LESSONS = find_lessons()
EXERCISES = [
    pytest.param(name, id=f"{source.stem}-{name}")
    for source in LESSONS
    for name in exercise_names(source)
]
CLOSING = ["The answer", "When not to use this", "Check yourself", "Further reading"]
each_lesson = pytest.mark.parametrize("source", LESSONS, ids=lambda path: path.stem)


def stored_path(source):
    return source.parents[1] / f"{source.stem}.ipynb"


def contents(notebook):
    return [(c.id, c.cell_type, c.source, c.metadata.get("tags")) for c in notebook.cells]


def test_every_stored_notebook_has_a_source():
    assert sorted(LESSONS[0].parents[1].glob("*.ipynb")) == [stored_path(s) for s in LESSONS]


def test_exercise_names_are_unique():
    names = [exercise.values[0] for exercise in EXERCISES]
    assert len(set(names)) == len(names)


@each_lesson
def test_stored_notebook_is_in_step_with_its_source(source):
    stored = nbformat.read(stored_path(source), 4)
    assert contents(stored) == contents(build_notebook(source)), "run `make notebooks`"
    assert all(cell.execution_count for cell in stored.cells if cell.cell_type == "code")


@each_lesson
def test_stored_outputs_are_clean(source):
    assert stored_path(source).stat().st_size < 600_000
    cells = nbformat.read(stored_path(source), 4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    figures = [output for output in outputs if "image/png" in output.get("data", {})]
    assert figures
    assert all(figure.metadata["image/png"]["alt"] for figure in figures)
    for output in outputs:
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        text = output.get("text") or json.dumps(output.data.get("text/plain", ""))
        assert not re.search(r"\r|Warning|(?<![\w.])/(home|root|work|tmp|Users)/|[A-Z]:\\\\", text)


@each_lesson
def test_learner_copy_has_stubs_with_help_folded_below(source):
    cells = build_notebook(source, learner=True).cells
    stubs = [at for at, cell in enumerate(cells) if "exercise" in cell.metadata.get("tags", [])]
    assert stubs
    for at in stubs:
        assert "raise NotImplementedError" in cells[at].source
        assert re.search(r"Hint</summary>\s+[^<\s].*Solution", cells[at + 1].source, re.DOTALL)
    assert not any("SOLUTION" in cell.source for cell in cells)
    assert not any(re.search(r"^\s*assert ", cell.source, re.MULTILINE) for cell in cells)


@each_lesson
def test_lesson_has_parameters_and_claims(source):
    assert {"data", "rows", "seed", "device"} <= parameter_names(source)
    assert len(build_notebook(source, claims=True).cells) > len(build_notebook(source).cells)


@each_lesson
def test_teaching_plan_follows_the_sections_and_leaves_time_for_the_exercises(source):
    outline = read_outline(source)
    prose = "\n".join(c.source for c in build_notebook(source).cells if c.cell_type == "markdown")
    pieces = re.split(r"^## (.+)$", prose, flags=re.MULTILINE)
    headings, bodies = pieces[1::2], pieces[2::2]
    assert headings[-4:] == CLOSING
    assert [part.heading for part in outline.plan] == headings[:-3]
    assert sum(part.minutes for part in outline.plan) == outline.minutes
    for part, body in zip(outline.plan, bodies, strict=False):
        exercises = re.findall(r"^### Exercise: .*\((\d+) minutes\)$", body, re.MULTILINE)
        assert sum(map(int, exercises)) < part.minutes, part.heading
    assert outline.misconceptions and outline.discussion and outline.cuts
    assert "Misconceptions" not in prose


@each_lesson
def test_quiz_is_short_and_its_answers_move_about(source):
    quiz = read_outline(source).quiz
    assert 3 <= len(quiz) <= 4
    assert len({question.right.letter for question in quiz}) > 1
    assert not all(q.right == max(q.options, key=lambda o: len(o.text)) for q in quiz)


@pytest.mark.parametrize("name", EXERCISES)
def test_check_accepts_the_solution_and_names_each_mistake(name):
    exercise, solution = find_exercise(name)
    assert diagnose(solution, solution, exercise) is None
    assert exercise.mistakes
    for advice, mistake in exercise.mistakes.items():
        assert advice in (diagnose(mistake, solution, exercise) or "accepted")


@pytest.mark.parametrize("name", EXERCISES)
def test_undone_exercise_falls_back_unless_strict(name, capsys, monkeypatch):
    def undone(*arguments):
        raise NotImplementedError

    undone.__name__ = name
    monkeypatch.delenv(STRICT, raising=False)
    exercise, solution = find_exercise(name)
    assert diagnose(check(undone), solution, exercise) is None
    assert "Not done yet" in capsys.readouterr().out
    monkeypatch.setenv(STRICT, "1")
    with pytest.raises(AssertionError):
        check(undone)


def test_the_instructors_notes_are_in_step_with_the_lessons():
    assert notes.PAGE.read_text(encoding="utf-8") == notes.lesson_notes(), "run `make notebooks`"


def test_schedules_add_up_and_name_real_sections_that_fit_their_slots():
    guide = notes.PAGE.with_name("teaching.md").read_text(encoding="utf-8")
    tables = guide.split("| Start | Minutes | Lesson | Take |")[1:]
    assert len(tables) == 5
    for table in tables:
        rows = re.findall(r"^\| (\d+):(\d\d) \| (\d+) \| ?(\w*) \| (.+) \|$", table, re.MULTILINE)
        starts = [60 * int(hour) + int(minute) for hour, minute, *_ in rows]
        assert [b - a for a, b in pairwise(starts)] == [int(row[2]) for row in rows[:-1]]
        for *_, minutes, lesson, take in (row for row in rows if row[3]):
            outline = read_outline(*find_lessons([lesson]))
            plan = {part.heading: part.minutes for part in outline.plan}
            needed = sum(plan[heading] for heading in re.findall(r"\*(.+?)\*", take))
            if take.startswith("All"):
                needed = outline.minutes
            elif take.startswith("With its cuts"):
                saved = [int(re.findall(r"(\d+) minutes?", cut)[-1]) for cut in outline.cuts]
                needed = outline.minutes - sum(saved)
            assert needed <= int(minutes) or take.startswith("From the slides"), (lesson, take)


@each_lesson
def test_slides_hold_every_figure_exercise_and_question(source):
    outline, stored = read_outline(source), nbformat.read(stored_path(source), 4)
    deck = list(slides.deck(outline, stored, build_notebook(source, learner=True)))
    outputs = [output for cell in stored.cells for output in cell.get("outputs", [])]
    figures = [output for output in outputs if "image/png" in output.get("data", {})]
    assert len([slide for slide in deck if slide.png and slide.alt]) == len(figures)
    tasks = re.findall(r"### (Exercise: .+)", source.read_text(encoding="utf-8"))
    assert [slide.heading for slide in deck if slide.heading.startswith("Exercise")] == tasks
    assert [slide.hidden for slide in deck if slide.kind == "quiz"] == [
        f"**{question.right.letter}.** {question.right.why}" for question in outline.quiz
    ]
