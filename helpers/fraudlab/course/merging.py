"""Carrying all that a learner wrote in a lesson into the lesson's next version."""

import hashlib
import json
import re
from collections import defaultdict
from difflib import get_close_matches
from itertools import groupby
from pathlib import Path

from nbformat import NotebookNode
from nbformat.corpus.words import generate_corpus_id

from fraudlab.course.answers import (
    cells_assigning,
    cells_defining,
    exercise_names,
    follow_changed_exercises,
)

WORK_MARK = "fraudlab_learner_copy"  # in the metadata: the fingerprint of the lesson as handed out
CELLS_MARK = "fraudlab_cells"  # and the digest of each of its cells
# Release 0.3.0 stored no digests, so they are listed here, by fingerprint.
RELEASED_CELLS = Path(__file__).with_name("cells-0.3.0.json")
LESSON_ID = re.compile(r"cell-(\d+)")


def text_of(cell: NotebookNode) -> str:
    """A cell's source as the course wrote it, before any link was pointed at a later copy."""
    return re.sub(r"\.v\d+\.ipynb", ".ipynb", cell.source)


def digest(cell: NotebookNode) -> str:
    return hashlib.sha256(text_of(cell).strip().encode()).hexdigest()[:8]


def carry_work(old: NotebookNode, new: NotebookNode, source: Path) -> int:
    """Put the learner's cells into `new`. Returns how many cells both sides had changed.

    An answer takes its stub's place, with the learner's cells on either side of it. So does an
    edit of a cell that the course left alone. Any other cell follows the one that it followed.
    """
    lesson, names = list(new.cells), exercise_names(source)
    handed = _handed_out(old, names)
    follow_changed_exercises(old, source)
    places = {digest(cell): at for at, cell in enumerate(lesson)}
    stubs = {
        id(answer): lesson.index(cells_defining(new, name)[0])
        for name in names
        if (answer := _in_stubs_place(old, name))
    }

    def untouched(cell: NotebookNode) -> bool:
        return digest(cell) in handed or digest(cell) in places

    def is_own(cell: NotebookNode) -> bool:
        return not untouched(cell) and (id(cell) in stubs or _number(cell) is None)

    after: defaultdict[int, list[NotebookNode]] = defaultdict(list)
    replaced, place, clashes = set(), -1, 0
    for own, run in groupby((cell for cell in old.cells if cell.source.strip()), is_own):
        cells = list(run)
        if own:
            answered = [stubs[id(cell)] for cell in cells if id(cell) in stubs]
            place = min(answered, default=place)
            replaced.update(answered)
            for cell in cells:
                after[place].append(_with_id(cell, None))
            continue
        for cell in cells:
            original = digest(cell) if untouched(cell) else _original(cell, handed)
            place = places[original] if original in places else _revision(cell, lesson, place)
            if untouched(cell):
                continue
            if original in places:
                replaced.add(place)
                after[place].append(_with_id(cell, lesson[place].id))
            else:  # the course's version runs last, since the cells below were written for it
                after[place - 1].append(_with_id(cell, None))
                clashes += 1

    carried = [cell for at in sorted(after) for cell in after[at]]
    # A cell that the learner split, or merged with another, is there already.
    intact, written = set(map(digest, old.cells)), _lines(carried)
    replaced |= {
        at
        for at, cell in enumerate(lesson)
        if digest(cell) in set(handed) - intact and _lines([cell]) in written
    }
    new.cells = list(after[-1])
    for at, cell in enumerate(lesson):
        new.cells += after[at] if at in replaced else [cell, *after[at]]
    return clashes


def _handed_out(old: NotebookNode, names: list[str]) -> list[str]:
    """The digest of each cell as the learner got it, by the number in its id."""
    released = json.loads(RELEASED_CELLS.read_text(encoding="utf-8"))
    if known := old.metadata.get(CELLS_MARK) or released.get(str(old.metadata.get(WORK_MARK))):
        return known.split()
    # With no record, an edit to the lesson's own text cannot be told from the course's.
    answers = [cell for name in names for cell in cells_defining(old, name)]
    return [digest(cell) for cell in old.cells if _number(cell) is not None and cell not in answers]


def _in_stubs_place(old: NotebookNode, name: str) -> NotebookNode | None:
    """Of the cells that define `name`: the one handed out, or else a piece or copy of it."""
    cells = cells_defining(old, name) or cells_assigning(old, name)
    return min(
        cells, key=lambda cell: (_number(cell) is None, not cell.metadata.get("tags")), default=None
    )


def _number(cell: NotebookNode) -> int | None:
    """Where the cell stood in the lesson. Jupyter gives the learner's own cells random ids."""
    found = LESSON_ID.fullmatch(cell.get("id", ""))
    return int(found[1]) if found else None


def _original(cell: NotebookNode, handed: list[str]) -> str | None:
    return dict(enumerate(handed)).get(_number(cell) or 0)


def _revision(cell: NotebookNode, lesson: list[NotebookNode], place: int) -> int:
    """Where the new version of `cell` is: the cell most like it after `place`, or else the next."""
    following = [other.source.split() for other in lesson[place + 1 :]]
    alike = get_close_matches(cell.source.split(), following, n=1)
    return place + 1 + following.index(alike[0]) if alike else min(place + 1, len(lesson) - 1)


def _with_id(cell: NotebookNode, lesson_id: str | None) -> NotebookNode:
    cell.id = lesson_id or generate_corpus_id()
    return cell


def _lines(cells: list[NotebookNode]) -> str:
    lines = (line.strip() for cell in cells for line in text_of(cell).splitlines())
    return "\n".join(["", *filter(None, lines), ""])
