"""The lesson build, the runner, the work folder and the doctor."""

import nbformat
import numpy as np
import pytest
import torch

from fraudlab.cli import main
from fraudlab.course import doctor, lessons
from fraudlab.course.checking import Exercise, diagnose
from fraudlab.course.excerpts import package_excerpt

LESSON = """\
# %% tags=["parameters"]
seed = 0

# %% tags=["from-package"]
from fraudlab.evaluation.metrics import precision_at_capacity

# %%
print(seed, precision_at_capacity([1, 0], [0.9, 0.1], [1, 1], 1))

# %% tags=["claims"]
assert seed == 0
"""


@pytest.fixture
def one_lesson(folder, monkeypatch):
    (folder / "src").mkdir()
    (folder / "src" / "07_trial.py").write_text(LESSON)
    monkeypatch.setattr(lessons, "SOURCES", folder / "src")


def test_a_changed_parameter_meets_a_claim_only_when_strict(one_lesson, folder, capsys):
    assert main(["run", "7", "-p", "seed", "5"]) == 0
    cells = nbformat.read(folder / "runs" / "07_trial.ipynb", 4).cells
    assert cells[-1].outputs[0].text == "5 1.0\n"
    assert "def precision_at_capacity" in cells[-2].source
    assert main(["run", "7", "-p", "seed", "5", "--strict"]) == 1
    assert "assert seed == 0" in capsys.readouterr().err
    assert nbformat.read(folder / "runs" / "07_trial.ipynb", 4).cells == cells


def test_unknown_lessons_and_parameters_are_named(one_lesson, refusal):
    assert "choose from 07" in refusal("run 99")
    assert "no parameter 'sede'" in refusal("run -p sede 1")


def test_a_learners_work_is_never_overwritten(one_lesson, folder, refusal):
    assert main(["lab", "work", "--copy-only"]) == 0
    notebook = folder / "work" / "07_trial.ipynb"
    edited = notebook.read_text().replace("seed = 0", "seed = 42")
    notebook.write_text(edited)
    (folder / "src" / "08_later.py").write_text(LESSON)
    assert main(["lab", "work", "--copy-only"]) == 0
    assert (folder / "work" / "08_later.ipynb").exists()
    assert "learner's copy" in refusal("run --out work")
    assert notebook.read_text() == edited


def test_an_excerpt_runs_on_its_own():
    namespace = {}
    exec(package_excerpt("from fraudlab.evaluation.metrics import money_saved"), namespace)
    assert namespace["money_saved"]([1], [0.5], [1], [25], 1) == 20


def mean(values):
    return values.mean()


def spoil(values):
    values[:] = 0
    return 0.0


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda values: sum(values.tolist()), "You have the sum"),
        (lambda values: None, "needs a `return`"),
        (lambda values: values[9], "raised IndexError"),
        (lambda values: values, "the answer is\n    2.0"),
        (lambda values: 2, "the answer is\n    5.0"),
        (spoil, "the answer is\n    2.0"),
    ],
)
def test_check_explains_any_kind_of_wrong_answer(answer, message):
    cases = [(np.array([1.0, 3.0]),), (np.array([4.0, 5.0, 6.0]),)]
    exercise = Exercise(cases, {"You have the sum.": np.sum})
    assert message in diagnose(answer, mean, exercise)
    assert diagnose(lambda values: sum(values) / len(values), mean, exercise) is None


def shares(amounts, payee):
    return amounts / max(amounts.sum(), 1)


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (lambda x, _: shares(x, _)[:, None], "Yours is of shape [3, 1], where the answer is of"),
        (lambda x, _: shares(x, _).sum(), "Yours is a single number, where"),
        (lambda x, _: x / x.sum(), "Is something divided by zero?"),
        (lambda x, _: np.sort(shares(x, _)), "in another order"),
        (lambda x, _: -shares(x, _), "The sign is wrong"),
        (lambda x, _: 1 - shares(x, _), "1 minus the answer"),
        (lambda x, _: shares(x, _) - 1, "too low by 1."),
        (lambda x, _: 100 * shares(x, _), "is 100 times"),
        (lambda x, _: shares(x, _) ** 2, "Not yet.\nGiven"),
        (lambda x, _: 0 * x, "Not yet.\nGiven"),
    ],
)
@np.errstate(all="ignore")
def test_check_names_the_slips_that_any_exercise_allows_and_shows_the_case(answer, advice):
    cases = [(np.array([5.0, 1.0, 4.0]), "cafe"), (np.zeros(2), "cafe")]
    problem = diagnose(answer, shares, Exercise(cases, {}))
    assert advice in problem
    failed = next(case for case in cases if str(answer(*case)) != str(shares(*case)))
    assert (
        f"amounts = {failed[0]}\n    payee = 'cafe'\nthe answer is\n    {shares(*failed)}"
        in problem
    )


def test_an_error_gets_a_mistakes_advice_only_if_it_is_that_error():
    exercise = Exercise([(np.ones(2), "cafe")], {"Wrong length.": lambda x, _: x + np.ones(3)})
    answers = lambda x, _: x * np.ones(5), lambda _, payee: float(payee)
    said = [diagnose(answer, shares, exercise).splitlines()[0] for answer in answers]
    assert said == ["Not yet. Wrong length.", "Not yet."]


def test_check_quotes_the_learners_line_that_raised():
    def answer(amounts, payee):
        total = np.concatenate([amounts, payee])
        return amounts / total

    problem = diagnose(answer, shares, Exercise([(np.ones(2), "cafe")], {}))
    assert problem.endswith("at\n    total = np.concatenate([amounts, payee])")


@pytest.mark.parametrize(
    ("solution", "answer", "needed"),
    [
        (lambda x: x.mean(), lambda x: x.mean().item(), "a `torch.Tensor`"),
        (lambda x: x > 1, lambda x: (x > 1).long(), "the type `torch.bool`"),
        (lambda x: (x, x.long()), lambda x: (x, x), "the type `torch.int64`"),
        (lambda x: x.numpy(), lambda x: x.tolist(), "a `numpy.ndarray`"),
        (lambda x: x.sum().item(), lambda x: x.sum(), None),
        (lambda x: x.long(), lambda x: x.int(), None),
    ],
)
def test_check_wants_a_form_that_later_cells_can_use(solution, answer, needed):
    problem = diagnose(answer, solution, Exercise([(torch.tensor([1.0, 3.0]),)], {}))
    assert needed in problem if needed else problem is None


def test_doctor_tries_every_part_and_says_what_to_do(capsys, monkeypatch, tmp_path):
    def broken():
        raise ImportError("No module named 'dgl'")

    monkeypatch.setenv("FRAUDLAB_DATA", str(tmp_path))
    monkeypatch.setattr(doctor, "_dgl", broken)
    assert main(["doctor"]) == 1
    failed, verdict = [line for line in capsys.readouterr().out.splitlines() if line[:2] != "ok"]
    assert verdict.startswith("NOT READY")
    assert "No module named 'dgl'" in failed and "fraudlab install-dgl" in failed
