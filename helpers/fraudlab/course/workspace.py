"""The learner's work folder. Nothing in it is replaced before a copy is safe in `saved/`."""

import hashlib
import json
import re
import time
from collections.abc import Sequence
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from fraudlab.course.answers import carry_answers, fill_in_solutions
from fraudlab.course.building import build_notebook
from fraudlab.course.lessons import MANUAL_FOLDER, find_lessons, manual_pages
from fraudlab.errors import FraudlabError
from fraudlab.files import written_whole

WORK_MARK = "fraudlab_learner_copy"  # in the metadata: the fingerprint of the lesson as handed out
DEFAULT_FOLDER, SAVED_FOLDER = Path("my-lessons"), "saved"


def find_work_folder(folder: Path | None) -> Path:
    """By default the current folder if it is one, as it is in JupyterLab's terminal."""
    return folder or (Path() if is_work_folder(Path()) else DEFAULT_FOLDER)


def is_work_folder(folder: Path) -> bool:
    return any(map(_is_learners, folder.glob("[0-9]*.ipynb")))


def check_no_work_in(folder: Path, sources: Sequence[Path]) -> None:
    """Executed lessons have the same names as a learner's, and must not replace them."""
    for path in (folder / f"{source.stem}.ipynb" for source in sources):
        if path.exists() and _is_learners(path):
            raise FraudlabError(f"{path} is a learner's copy: give --out another folder.")


def latest_copy(folder: Path, source: Path) -> Path:
    """NAME.ipynb, or the last of the NAME.v2.ipynb, NAME.v3.ipynb, ... that updates have added."""
    return max(
        [folder / f"{source.stem}.ipynb", *folder.glob(f"{source.stem}.v*.ipynb")], key=_version
    )


def read_copy(path: Path) -> NotebookNode:
    try:
        return nbformat.reads(path.read_text(encoding="utf-8"), as_version=4)
    except ValueError, AttributeError, nbformat.ValidationError:
        raise FraudlabError(
            f"{path} is damaged: `fraudlab reset {path.name.partition('_')[0]}` keeps a copy of "
            "it and starts that lesson again."
        ) from None


def copy_lessons(folder: Path) -> list[Path]:
    """Add the lessons and manual pages that `folder` lacks, and return the lessons."""
    added = []
    for source in find_lessons():
        if not (path := latest_copy(folder, source)).exists():
            _store(path, nbformat.writes(_fresh(source)), folder)
            added.append(path)
    for name, text in manual_pages().items():
        if not (page := folder / MANUAL_FOLDER / name).exists():
            _store(page, text, folder)
    return added


def is_outdated(folder: Path, source: Path) -> bool:
    """Whether the course has changed this lesson since the learner got it."""
    fingerprint = _fresh(source).metadata[WORK_MARK]
    return fingerprint.encode() not in latest_copy(folder, source).read_bytes()


def update_lesson(folder: Path, source: Path) -> Path:
    """Replace an unedited copy. Beside an edited one, add the new lesson with its answers."""
    path, new = latest_copy(folder, source), _fresh(source)
    old = read_copy(path)
    if _fingerprint(old) != old.metadata.get(WORK_MARK):
        carry_answers(old, new, source)
        path = folder / f"{source.stem}.v{_version(path) + 1}.ipynb"
    _store(path, nbformat.writes(new), folder)
    return path


def update_manual(folder: Path) -> None:
    for name, text in manual_pages().items():
        _store(folder / MANUAL_FOLDER / name, text, folder)


def reset_lesson(folder: Path, source: Path) -> Path | None:
    """Start the lesson again. Returns the copy of what was there, if that was any different."""
    return _store(latest_copy(folder, source), nbformat.writes(_fresh(source)), folder)


def catch_up_lesson(folder: Path, source: Path) -> tuple[list[str], Path | None]:
    """Fill in the unfinished exercises alone. Returns their names, and the copy from before."""
    path = latest_copy(folder, source)
    notebook = read_copy(path) if path.exists() else _fresh(source)
    filled = fill_in_solutions(notebook, source)
    return filled, _store(path, nbformat.writes(notebook), folder) if filled else None


def _fresh(source: Path) -> NotebookNode:
    notebook = build_notebook(source, learner=True)
    notebook.metadata[WORK_MARK] = _fingerprint(notebook)
    return notebook


def _fingerprint(notebook: NotebookNode) -> str:
    """Running a lesson is no edit, though it adds outputs and perhaps an empty cell."""
    sources = [cell.source for cell in notebook.cells if cell.source.strip()]
    return hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:16]


def _is_learners(path: Path) -> bool:
    return WORK_MARK.encode() in path.read_bytes()


def _version(path: Path) -> int:
    number = re.fullmatch(r"[^.]+(?:\.v(\d+))?", path.stem)
    return int(number[1] or 1) if number else 0


def _store(path: Path, text: str, folder: Path) -> Path | None:
    """Write `path`. Anything else that it held is first copied, and that copy is returned."""
    content, copy = text.encode(), None
    if path.exists():
        if (before := path.read_bytes()) == content:
            return None
        # With the digest in the name, two copies made in one second cannot replace each other.
        stamp = f"{time.strftime('%Y-%m-%d_%H%M%S')}_{hashlib.sha256(before).hexdigest()[:6]}"
        copy = folder / SAVED_FOLDER / f"{path.stem}_{stamp}{path.suffix}"
        with written_whole(copy) as draft:
            draft.write_bytes(before)
    with written_whole(path) as draft:
        draft.write_bytes(content)
    return copy
