"""A learner's answers, as far as their saved notebook shows them. None of their code is run."""

import ast
import re
from collections.abc import Collection
from enum import StrEnum
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from fraudlab.course.building import STUB, build_notebook
from fraudlab.course.checking import PASSED, VERSION
from fraudlab.course.definitions import definition, functions_of, version_of

CHECKED = re.compile(r"= check\((\w+)\)")
DEFINES = "(?:def|class) "
GIVEN = "  # filled in by `fraudlab catch-up`"
SOLUTION_FOLD = "<summary>Solution"


class State(StrEnum):
    PASSED = "passed"
    TRIED = "tried"
    GIVEN = "filled in"
    UNDONE = "not started"


ANSWERED = (State.PASSED, State.TRIED)


def exercise_names(source: Path) -> list[str]:
    return CHECKED.findall(source.read_text(encoding="utf-8"))


def states_of(notebook: NotebookNode, source: Path) -> dict[str, State]:
    return {name: _state(notebook, name, code) for name, code in _solutions(source).items()}


def removed_states(notebook: NotebookNode, current: Collection[str]) -> dict[str, State]:
    """Of the exercises that a copy was handed out with, and that are not among the `current`."""
    folds = "\n".join(cell.source for cell in notebook.cells if SOLUTION_FOLD in cell.source)
    code = "\n".join(cell.source for cell in _code_cells(notebook, "check"))
    # The learner may have deleted either the fold or the line that calls `check`.
    names = re.findall(rf"```python\n{DEFINES}(\w+)", folds) + re.findall(
        r"(?m)^(\w+) = check\(", code
    )
    return {
        name: _state(notebook, name, _folded_solution(notebook, name))
        for name in names
        if name not in current
    }


def removed_answers(notebook: NotebookNode, current: Collection[str] = ()) -> list[str]:
    return [name for name, state in removed_states(notebook, current).items() if state in ANSWERED]


def fill_in_solutions(notebook: NotebookNode, source: Path) -> list[str]:
    """Solve the exercises that are not started, and return their names. Only a stub is replaced."""
    filled = []
    for name, solution in _solutions(source).items():
        if _state(notebook, name, solution) != State.UNDONE:
            continue
        if not (cells := cells_defining(notebook, name)):  # deleted, or renamed throughout
            if not (fold := _fold(notebook, name)):
                continue
            cells = [new_code_cell(_marked(solution, name))]
            notebook.cells.insert(notebook.cells.index(fold), cells[0])
        for cell in cells:
            if _is_stub(cell.source, name, solution):
                lines = _marked(cell.source, name).split("\n")
                for stub, body in zip(
                    functions_of(cell.source, name), _bodies(solution, name), strict=True
                ):
                    lines[stub.body[-1].lineno - 1] = body
                cell.source, cell.outputs, cell.execution_count = "\n".join(lines), [], None
        filled.append(name)
    return filled


def take_back_solution(notebook: NotebookNode, name: str) -> None:
    """Undo the filling in of an exercise, unless the learner has changed the function since."""
    solution = _folded_solution(notebook, name)
    for cell in _still_filled_in(notebook, name, solution):
        cell.source = cell.source.replace(GIVEN, "")
        for node, body in zip(functions_of(solution, name), _bodies(solution, name), strict=True):
            cell.source = cell.source.replace(body, _stub_line(node))


def follow_changed_exercises(notebook: NotebookNode, source: Path) -> None:
    """Where the course has a new solution, withdraw the old pass and renew a filled-in one."""
    for name, solution in _solutions(source).items():
        old = _folded_solution(notebook, name)
        if version_of(old, name) in (None, version_of(solution, name)):
            continue
        for cell in notebook.cells:
            if PASSED.format(name) in _printed(cell):
                cell.outputs = []
        for cell in _still_filled_in(notebook, name, old):
            unmarked = cell.source.replace(GIVEN, "")
            renewed = unmarked.replace(_function(old, name), _function(solution, name))
            cell.source = _marked(renewed, name)


def cells_defining(notebook: NotebookNode, name: str) -> list[NotebookNode]:
    return _code_cells(notebook, rf"^\s*{DEFINES}{name}\b")


def cells_assigning(notebook: NotebookNode, name: str) -> list[NotebookNode]:
    """Those that give the exercise's name to a function called something else."""
    return _code_cells(notebook, rf"^{name} *=(?! *check\({name}\))|^{DEFINES}[\s\S]*^{name} *=")


def answer_cells(notebook: NotebookNode, name: str) -> list[NotebookNode]:
    """Those that hold more than the stub."""
    cells = cells_defining(notebook, name) or cells_assigning(notebook, name)
    solution = _folded_solution(notebook, name)
    return [cell for cell in cells if not _is_stub(cell.source, name, solution)]


def _state(notebook: NotebookNode, name: str, solution: str) -> State:
    cells = cells_defining(notebook, name)
    if not cells:  # an answer under another name is still an answer
        return State.TRIED if cells_assigning(notebook, name) else State.UNDONE
    ours = {version_of(code, name) for code in (solution, _folded_solution(notebook, name))}
    given = [c for c in cells if GIVEN in c.source and version_of(c.source, name) in ours - {None}]
    unwritten = given + [cell for cell in cells if _is_stub(cell.source, name, solution)]
    if not (written := [cell for cell in cells if cell not in unwritten]):
        return State.GIVEN if given else State.UNDONE
    printed = "".join(_printed(cell) for cell in notebook.cells if cell not in unwritten)
    # An output outlives an edit, so a pass counts only for the version that it names, if any.
    versions = [VERSION.format(version_of(cell.source, name)) for cell in written]
    for rest in re.findall(rf"{PASSED.format(name)} all \d+ cases(.*)\.", printed):
        if not rest or rest in versions:
            return State.PASSED
    return State.TRIED


def _is_stub(code: str, name: str, solution: str) -> bool:
    """Whether each function takes what the solution's takes, and only raises as a stub does."""
    nodes, solved = functions_of(code, name), functions_of(solution, name)
    ours, theirs = ([ast.unparse(node.args) for node in each] for each in (solved, nodes))
    if not nodes or (solved and ours != theirs):
        return False
    return all(
        len(node.body) == 1 + bool(ast.get_docstring(node))
        and _stub_line(node).startswith(code.split("\n")[node.body[-1].lineno - 1].rstrip())
        for node in nodes
    )


def _stub_line(node: ast.FunctionDef) -> str:
    return " " * (node.col_offset + 4) + STUB


def _still_filled_in(notebook: NotebookNode, name: str, solution: str) -> list[NotebookNode]:
    """The cells whose function is `solution`'s to the letter, as catching up left it."""
    ours = _function(solution, name)
    cells = (cell for cell in cells_defining(notebook, name) if ours and GIVEN in cell.source)
    return [cell for cell in cells if _function(cell.source.replace(GIVEN, ""), name) == ours]


def _solutions(source: Path) -> dict[str, str]:
    """Each exercise's cell, solved."""
    solved = build_notebook(source)
    return {name: cells_defining(solved, name)[0].source for name in exercise_names(source)}


def _fold(notebook: NotebookNode, name: str) -> NotebookNode | None:
    """The cell with the hint and the solution, as they were when the lesson was handed out."""
    folds = (cell for cell in notebook.cells if SOLUTION_FOLD in cell.source)
    return next((cell for cell in folds if re.search(rf"{DEFINES}{name}\b", cell.source)), None)


def _folded_solution(notebook: NotebookNode, name: str) -> str:
    fold = _fold(notebook, name)
    return fold.source.rpartition("```python\n")[2].partition("```")[0] if fold else ""


def _function(code: str, name: str) -> str:
    node = definition(code, name)
    return _text(code, node) if node else ""


def _bodies(code: str, name: str) -> list[str]:
    return [_text(code, node).partition(":\n")[2] for node in functions_of(code, name)]


def _text(code: str, node: ast.stmt) -> str:
    return "\n".join(code.split("\n")[node.lineno - 1 : node.end_lineno])


def _marked(code: str, name: str) -> str:
    return re.sub(rf"^{DEFINES}{name}\b.*", rf"\g<0>{GIVEN}", code, flags=re.MULTILINE)


def _code_cells(notebook: NotebookNode, pattern: str) -> list[NotebookNode]:
    code = (cell for cell in notebook.cells if cell.cell_type == "code")
    return [cell for cell in code if re.search(pattern, cell.source, re.MULTILINE)]


def _printed(cell: NotebookNode) -> str:
    return "".join(output.get("text", "") for output in cell.get("outputs", []))
