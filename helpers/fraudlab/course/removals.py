"""A learner's work on the exercises and names that a lesson's next version no longer has.

All of it is kept. Code that would now stop Run All is commented out, and nothing else is changed.
"""

import re
from collections.abc import Collection, Mapping

from nbformat import NotebookNode
from nbformat.corpus.words import generate_corpus_id
from nbformat.v4 import new_markdown_cell

from fraudlab.course.answers import ANSWERED, State, answer_cells, take_back_solution
from fraudlab.course.definitions import defined_names, statements, used_names

KEPT = "**This lesson no longer has the exercise `{}`.** Your answer is kept below."
DISABLED = "# Code that needs {} no longer runs here, so `fraudlab update` commented it out."


def mark_removed_answers(old: NotebookNode, removed: Mapping[str, State]) -> None:
    """Before a merge, leave the learner's answers, each under a note, as cells of their own."""
    for name, state in removed.items():
        take_back_solution(old, name)  # as a stub again, the merge knows it for the course's
        cells, note = answer_cells(old, name), KEPT.format(name)
        if state not in ANSWERED or not cells:
            continue
        for cell in cells:
            cell.id = generate_corpus_id()
        if all(cell.source != note for cell in old.cells):
            old.cells.insert(old.cells.index(cells[0]), new_markdown_cell(note))


def disable_broken_code(
    old: NotebookNode, new: NotebookNode, exercises: Collection[str], removed: Mapping[str, State]
) -> int:
    """After a merge, comment out what cannot run in the cells that came from `old`.

    Returns how many cells that changed. `exercises` are those that the lesson has now.
    """
    # Cells are dicts, which compare by value, so the ones that were carried are known by `id`.
    above: dict[int, set[str]] = {}
    old_names: set[str] = set()
    for cell in _code(old):
        above[id(cell)] = set(old_names)
        old_names |= defined_names(cell.source)
    carried = [cell for cell in _code(new) if id(cell) in above]
    lessons_own = (defined_names(cell.source) for cell in _code(new) if id(cell) not in above)
    taken = set[str]().union(*lessons_own)
    # With no `check` to stand in for it, an answer may run only if it is right and hides nothing.
    unsafe = {name for name, state in removed.items() if state != State.PASSED or name in taken}

    working, broken, changed = set[str](), set[str](), 0
    for cell in _code(new):
        if id(cell) not in above:
            working |= defined_names(cell.source)
            continue
        lines, causes = cell.source.split("\n"), set[str]()
        for span, is_function in statements(cell.source):
            code = "\n".join(lines[span])
            defined = defined_names(code)
            missing = (used_names(code) & (above[id(cell)] | broken)) - defined - working
            gone = (defined & unsafe) | _checked(code, removed)
            if defined & set(exercises) or not (gone or missing):  # `check` catches any error
                working |= defined
                continue
            broken |= defined
            if gone or not is_function:  # a function fails only where it is called
                lines[span] = [f"# {line}".rstrip() for line in lines[span]]
                causes |= gone or missing
        if causes:
            cell.source = "\n".join([DISABLED.format(", ".join(sorted(causes))), *lines])
            changed += 1

    # A pass must be earned again if the learner's code needs a name that is no longer there.
    if any(used_names(cell.source) & (old_names - working) for cell in carried):
        for cell in carried:
            cell.outputs, cell.execution_count = [], None
    return changed


def _checked(code: str, names: Collection[str]) -> set[str]:
    return {name for name in names if re.search(rf"\b{name} *= *check\(|\bcheck\({name}\)", code)}


def _code(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]
