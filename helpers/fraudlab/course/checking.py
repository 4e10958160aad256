"""`check`: try a learner's function, and name the likely mistake."""

import copy
import inspect
import os
import runpy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fraudlab.course.definitions import version_of
from fraudlab.course.excerpts import excerpt
from fraudlab.course.lessons import CHECKS, find_lessons
from fraudlab.errors import FraudlabError, first_line

Function = Callable[..., Any]
STRICT = "FRAUDLAB_STRICT"
CONTAINERS = (
    "torch.Tensor",
    "numpy.ndarray",
    *(f"{library}.{kind}" for library in ("pandas", "polars") for kind in ("Series", "DataFrame")),
)
PASSED = "Correct: {} passes"  # `fraudlab progress` looks for this in saved notebooks
VERSION = " (version {} of your answer)"


@dataclass(frozen=True)
class Exercise:
    """`cases` are argument tuples, smallest first. `mistakes` maps advice to a wrong answer."""

    cases: Sequence[tuple[Any, ...]]
    mistakes: Mapping[str, Function]


def check(answer: Function) -> Function:
    """Say whether `answer` is right. If not, hand back the solution so that the lesson goes on."""
    exercise, solution = find_exercise(answer.__name__)
    problem = diagnose(answer, solution, exercise)
    if problem is None:
        print(
            f"{PASSED.format(answer.__name__)} all {len(exercise.cases)} cases{_version(answer)}."
        )
        return answer
    if os.environ.get(STRICT):
        raise AssertionError(f"{answer.__name__}: {problem}")
    print(f"{problem}\nThe lesson will use its own {answer.__name__} until yours passes.")
    return solution


def find_exercise(name: str) -> tuple[Exercise, Function]:
    """An exercise and its solution, which is written once: in the lesson's source."""
    for lesson in find_lessons():
        source = lesson.read_text(encoding="utf-8")
        if f"= check({name})" in source:
            checks = runpy.run_path(str(CHECKS / f"lesson_{lesson.stem.split('_')[0]}.py"))
            namespace: dict[str, Any] = {}
            exec(excerpt(source, [name]), namespace)
            return checks["EXERCISES"][name], namespace[name]
    raise FraudlabError(f"No exercise is called '{name}': keep the name that the cell gave it.")


def diagnose(answer: Function, solution: Function, exercise: Exercise) -> str | None:
    """What is wrong with `answer`, or None."""
    given, expected = _outcomes(answer, exercise), _outcomes(solution, exercise)
    if any(isinstance(outcome, NotImplementedError) for outcome in given):
        return "Not done yet: replace the `raise NotImplementedError` line with your code."
    for case, got, wanted in zip(exercise.cases, given, expected, strict=True):
        if isinstance(wanted, Exception):
            raise wanted
        if _same(got, wanted):
            continue
        example = f"Given\n{_indented(*case)}\nthe answer is\n{_indented(wanted)}\nand yours "
        if isinstance(got, Exception):
            example += f"raised {type(got).__name__}: {first_line(got)}."
        else:
            example += f"is\n{_indented(got)}"
        for advice, mistake in exercise.mistakes.items():
            if all(map(_same, given, _outcomes(mistake, exercise), strict=True)):
                return f"Not yet. {advice}\n{example}"
        if all(outcome is None for outcome in given):
            return "Not yet. Your function gives None: it needs a `return`."
        return f"Not yet. {example}"
    for got, wanted in zip(given, expected, strict=True):
        if needed := _needed_form(got, wanted):
            return f"Nearly. The values are right, but the cells below need {needed}."
    return None


def _version(answer: Function) -> str:
    """Ties a pass to the code that earned it. A strict run has no learner, and needs none."""
    try:
        version = version_of(inspect.getsource(answer), answer.__name__)
    except OSError:  # outside a notebook, Python may not have kept the source
        return ""
    return VERSION.format(version) if version and not os.environ.get(STRICT) else ""


def _needed_form(got: Any, wanted: Any) -> str | None:
    """Equal values can still break a lesson: a float has no gradient, and 0/1 is no mask."""
    if isinstance(wanted, tuple) and isinstance(got, tuple | list):
        return next(filter(None, map(_needed_form, got, wanted, strict=True)), None)
    form = f"{type(wanted).__module__.partition('.')[0]}.{type(wanted).__name__}"
    if form not in CONTAINERS:
        return None
    if not isinstance(got, type(wanted)):
        return f"a `{form}`, and yours gives a `{type(got).__name__}`"
    ours, theirs = (str(getattr(value, "dtype", "")).lower() for value in (wanted, got))
    if any(kind in ours and kind not in theirs for kind in ("bool", "int")):
        return f"the type `{wanted.dtype}`, and yours gives `{got.dtype}`"
    return None


def _outcomes(function: Function, exercise: Exercise) -> list[Any]:
    outcomes = []
    for case in exercise.cases:
        try:
            with np.errstate(all="ignore"):
                outcomes.append(function(*copy.deepcopy(case)))
        except Exception as error:  # whatever a learner's code raises is an outcome to report
            outcomes.append(error)
    return outcomes


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, Exception) or isinstance(b, Exception):
        return type(a) is type(b)
    a, b = _plain(a), _plain(b)
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b, strict=True))
    if (isinstance(a, int | float) and isinstance(b, float)) or (
        isinstance(a, float) and isinstance(b, int)
    ):
        return bool(np.isclose(a, b, rtol=1e-4, atol=1e-6, equal_nan=True))
    return bool(a == b)


def _plain(value: Any) -> Any:
    """Frames, series, arrays and tensors as dicts, lists and numbers."""
    if hasattr(value, "columns"):
        return {name: value[name] for name in value.columns}
    for method in ("tolist", "to_list"):
        if hasattr(value, method):
            return getattr(value, method)()
    return value


def _indented(*values: Any) -> str:
    return "\n".join(f"    {line}" for value in values for line in str(value).splitlines()[:14])
