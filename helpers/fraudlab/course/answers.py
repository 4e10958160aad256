"""A learner's answers, as far as their saved notebook shows them. None of their code is run."""

import re
from enum import StrEnum
from pathlib import Path

from nbformat import NotebookNode

from fraudlab.course.building import STUB, build_notebook
from fraudlab.course.checking import PASSED

CHECKED = re.compile(r"= check\((\w+)\)")
GIVEN = "  # filled in by `fraudlab catch-up`"


class State(StrEnum):
    PASSED = "passed"
    TRIED = "tried"
    GIVEN = "filled in"
    UNDONE = "not started"


def exercise_names(source: Path) -> list[str]:
    return CHECKED.findall(source.read_text(encoding="utf-8"))


def state_of(notebook: NotebookNode, name: str) -> State:
    cell = _cell_of(notebook, name)
    if cell is None or STUB in cell.source:
        return State.UNDONE
    if GIVEN in cell.source:
        return State.GIVEN
    printed = (out.get("text", "") for other in notebook.cells for out in other.get("outputs", []))
    return State.PASSED if any(PASSED.format(name) in text for text in printed) else State.TRIED


def fill_in_solutions(notebook: NotebookNode, source: Path) -> list[str]:
    """Solve the exercises that have not passed, and return their names."""
    solved, filled = build_notebook(source), []
    for name in exercise_names(source):
        cell, solution = _cell_of(notebook, name), _cell_of(solved, name)
        if cell and solution and state_of(notebook, name) in (State.UNDONE, State.TRIED):
            cell.source = solution.source.replace(f"= check({name})", f"= check({name}){GIVEN}")
            cell.outputs, cell.execution_count = [], None
            filled.append(name)
    return filled


def carry_answers(old: NotebookNode, new: NotebookNode, source: Path) -> None:
    """Copy each attempted exercise into `new`, with what `check` said about it."""
    for name in exercise_names(source):
        answer, cell = _cell_of(old, name), _cell_of(new, name)
        if answer and cell and state_of(old, name) != State.UNDONE:
            cell.source, cell.outputs = answer.source, answer.outputs


def _cell_of(notebook: NotebookNode, name: str) -> NotebookNode | None:
    """The last definition, which is the one that counts after Run All."""
    defines = re.compile(rf"^(def|class) {name}\b", re.MULTILINE)
    cells = [c for c in notebook.cells if c.cell_type == "code" and defines.search(c.source)]
    return cells[-1] if cells else None
