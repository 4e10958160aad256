"""Finding a stored exercise's counterpart in the learner's copy, for the pages and the slides."""

from itertools import pairwise

from nbformat import NotebookNode

from fraudlab.course.answers import CHECKED


def exercise_name(cell: NotebookNode) -> str | None:
    is_exercise = "exercise" in cell.metadata.get("tags", [])
    return CHECKED.findall(cell.source)[0] if is_exercise else None


def unsolved_exercises(learner: NotebookNode) -> dict[str, tuple[NotebookNode, NotebookNode]]:
    """By name: the stub, and the cell below it with the hint and solution folded."""
    pairs = pairwise(learner.cells)
    return {name: (stub, below) for stub, below in pairs if (name := exercise_name(stub))}
