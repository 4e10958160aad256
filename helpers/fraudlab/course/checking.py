"""`check`: try a learner's function or class, and name the likely mistake."""

import copy
import inspect
import os
import runpy
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from traceback import extract_tb
from types import FunctionType
from typing import Any

import numpy as np

from fraudlab.course.definitions import version_of
from fraudlab.course.excerpts import excerpt
from fraudlab.course.lessons import CHECKS, find_lessons
from fraudlab.course.outcomes import needed_form, pattern_of, same
from fraudlab.errors import FraudlabError, first_line

Function = Callable[..., Any]
STRICT = "FRAUDLAB_STRICT"
PASSED = "Correct: {} passes"  # `fraudlab progress` looks for this in saved notebooks
VERSION = " (version {} of your answer)"


@dataclass(frozen=True)
class Exercise:
    """`cases` are argument tuples, smallest first. `mistakes` maps advice to a wrong answer.

    `use(answer, *case)` gives what is compared, such as the output of a module with fixed weights.
    """

    cases: Sequence[tuple[Any, ...]]
    mistakes: Mapping[str, Function]
    use: Function = call

    def outcomes(self, answer: Function) -> list[Any]:
        outcomes = []
        for case in self.cases:
            try:
                with np.errstate(all="ignore"):
                    outcomes.append(self.use(answer, *copy.deepcopy(case)))
            except Exception as error:  # whatever a learner's code raises is an outcome to report
                outcomes.append(error)
        return outcomes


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
    given, expected = exercise.outcomes(answer), exercise.outcomes(solution)
    if any(isinstance(outcome, NotImplementedError) for outcome in given):
        return "Not done yet: replace the `raise NotImplementedError` line with your code."
    for case, got, wanted in zip(exercise.cases, given, expected, strict=True):
        if isinstance(wanted, Exception):
            raise wanted
        if not same(got, wanted):
            advice = _known_mistake(given, exercise) or pattern_of(given, expected) or ""
            inputs = _inputs(case, solution, exercise)
            example = f"Given\n{inputs}\nthe answer is\n{_indented(wanted)}\nand yours "
            return f"Not yet. {advice}".strip() + f"\n{example}{_yours(got, answer)}"
    for got, wanted in zip(given, expected, strict=True):
        if needed := needed_form(got, wanted):
            return f"Nearly. The values are right, but the cells below need {needed}."
    return None


def _known_mistake(given: list[Any], exercise: Exercise) -> str | None:
    for advice, mistake in exercise.mistakes.items():
        if all(map(same, given, exercise.outcomes(mistake), strict=True)):
            return advice
    return None


def _inputs(case: tuple[Any, ...], solution: Function, exercise: Exercise) -> str:
    called = solution if exercise.use is call else partial(exercise.use, solution)
    named = inspect.signature(called).bind(*case).arguments.items()
    shown = ((name, repr(value) if isinstance(value, str) else str(value)) for name, value in named)
    return "\n".join(
        _indented(f"{name} =\n{_indented(text)}" if "\n" in text else f"{name} = {text}")
        for name, text in shown
    )


def _yours(got: Any, answer: Function) -> str:
    if not isinstance(got, Exception):
        return f"is\n{_indented(got)}"
    files = {each.__code__.co_filename for each in _functions(answer)}
    lines = [frame.line for frame in extract_tb(got.__traceback__) if frame.filename in files]
    place = f", at\n{_indented(lines[-1])}" if lines and lines[-1] else "."
    return f"raised {type(got).__name__}: {first_line(got)}{place}"


def _functions(answer: Function) -> list[FunctionType]:
    """The answer itself, or its methods if it is a class."""
    parts = vars(answer).values() if inspect.isclass(answer) else [answer]
    return [each for each in parts if inspect.isfunction(each)]


def _version(answer: Function) -> str:
    """Ties a pass to the code that earned it. A strict run has no learner, and needs none."""
    try:
        # Python finds the cell that defined a function, but not one that defined a class.
        cell = "".join(inspect.findsource(_functions(answer)[0])[0])
    except OSError, IndexError:  # outside a notebook, Python may not have kept the source
        return ""
    version = version_of(cell, answer.__name__)
    return VERSION.format(version) if version and not os.environ.get(STRICT) else ""


def _indented(value: Any) -> str:
    return textwrap.indent(str(value), "    ")
