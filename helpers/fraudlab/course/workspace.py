"""The learner's work folder. Nothing in it is replaced before a copy is safe in `saved/`."""

import hashlib
import json
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from fraudlab.course.answers import (
    State,
    exercise_names,
    fill_in_solutions,
    removed_answers,
    removed_states,
    states_of,
)
from fraudlab.course.building import build_notebook
from fraudlab.course.lessons import MANUAL_FOLDER, find_lessons, manual_pages
from fraudlab.course.merging import CELLS_MARK, WORK_MARK, carry_work, digest, text_of
from fraudlab.course.removals import disable_broken_code, mark_removed_answers
from fraudlab.errors import FraudlabError
from fraudlab.files import written_whole

DEFAULT_FOLDER, SAVED_FOLDER = Path("my-lessons"), "saved"
LINK = re.compile(rb"(\]\((?:\.\./)?)(\d\w+)(?:\.v\d+)?\.ipynb")


@dataclass(frozen=True)
class Update:
    """What became of one lesson."""

    copy: Path  # the current one
    clashes: int = 0  # cells that both the learner and the course had changed
    removed: Sequence[str] = ()  # exercises that the learner answered, and that are gone
    disabled: int = 0  # cells in which code was commented out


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


def retired_copies(folder: Path) -> list[Path]:
    """The latest copy of each lesson that the course no longer has."""
    paths = filter(_is_learners, folder.glob("[0-9]*.ipynb"))
    stems = {path.name.partition(".")[0] for path in paths} - {each.stem for each in find_lessons()}
    # A name such as JupyterLab's "00_welcome-Copy1" never was a lesson's.
    return [latest_copy(folder, Path(stem)) for stem in sorted(stems) if re.fullmatch(r"\w+", stem)]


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


def update_lesson(folder: Path, source: Path) -> Update:
    """Replace an unedited copy. Beside an edited one, add a new one with the learner's work."""
    path, new = latest_copy(folder, source), _fresh(source)
    old, update = read_copy(path), Update(path)
    if _is_edited(old):
        exercises = exercise_names(source)
        removed, answered = removed_states(old, exercises), removed_answers(old, exercises)
        mark_removed_answers(old, removed)
        clashes = carry_work(old, new, source)
        disabled = disable_broken_code(old, new, exercises, removed)
        update = Update(_next_copy(path), clashes, answered, disabled)
    _store(update.copy, nbformat.writes(new), folder)
    return update


def update_links(folder: Path, written: Sequence[Path]) -> dict[Path, Path]:
    """Point the lessons at each other's latest copies. Returns each one changed, and its new path.

    An edited copy is left as it is, unless this update has just `written` it, and gets a next
    version. That can outdate links to it in turn.
    """
    changed: dict[Path, Path] = {}
    while True:
        paths = (latest_copy(folder, source) for source in find_lessons())
        stale = [path for path in paths if _has_old_links(path, folder)]
        if not stale:
            return changed
        for path in stale:
            target = path
            if path not in (*written, *changed.values()):
                target = changed[path] = _next_copy(path) if _is_edited(read_copy(path)) else path
            with written_whole(target) as draft:  # no word changes, so there is nothing to save
                draft.write_bytes(_linked(path.read_bytes(), folder))


def update_manual(folder: Path) -> None:
    """A page that the manual no longer has would mislead, so it moves to `saved/`."""
    for name, text in (pages := manual_pages()).items():
        _store(folder / MANUAL_FOLDER / name, text, folder)
    for page in (folder / MANUAL_FOLDER).glob("*.md"):
        if page.name not in pages:
            _store(page, "", folder)
            page.unlink()


def reset_lesson(folder: Path, source: Path) -> Path | None:
    """Start the lesson again. Returns the copy of what was there, if that was any different."""
    return _store(latest_copy(folder, source), nbformat.writes(_fresh(source)), folder)


def catch_up_lesson(folder: Path, source: Path) -> tuple[list[str], list[str], Path | None]:
    """Returns the exercises filled in, the answers left though not passed, and the earlier copy."""
    path = latest_copy(folder, source)
    notebook = read_copy(path) if path.exists() else _fresh(source)
    filled = fill_in_solutions(notebook, source)
    tried = [name for name, state in states_of(notebook, source).items() if state == State.TRIED]
    return filled, tried, _store(path, nbformat.writes(notebook), folder) if filled else None


def _fresh(source: Path) -> NotebookNode:
    notebook = build_notebook(source, learner=True)
    notebook.metadata[WORK_MARK] = _fingerprint(notebook)
    notebook.metadata[CELLS_MARK] = " ".join(map(digest, notebook.cells))
    return notebook


def _fingerprint(notebook: NotebookNode) -> str:
    """Running a lesson is no edit, though it adds outputs and perhaps an empty cell."""
    sources = [text_of(cell) for cell in notebook.cells if cell.source.strip()]
    return hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:16]


def _is_edited(notebook: NotebookNode) -> bool:
    return _fingerprint(notebook) != notebook.metadata.get(WORK_MARK)


def _next_copy(path: Path) -> Path:
    return path.with_name(f"{path.name.partition('.')[0]}.v{_version(path) + 1}.ipynb")


def _is_learners(path: Path) -> bool:
    return WORK_MARK.encode() in path.read_bytes()


def _version(path: Path) -> int:
    number = re.fullmatch(r"[^.]+(?:\.v(\d+))?", path.stem)
    return int(number[1] or 1) if number else 0


def _has_old_links(path: Path, folder: Path) -> bool:
    if (content := path.read_bytes()) == _linked(content, folder):
        return False
    with suppress(FraudlabError):  # a damaged copy waits for `fraudlab reset`
        return bool(read_copy(path))
    return False


def _linked(content: bytes, folder: Path) -> bytes:
    """With each link to a lesson leading to its latest copy."""
    return LINK.sub(
        lambda link: link[1] + latest_copy(folder, Path(link[2].decode())).name.encode(), content
    )


def _store(path: Path, text: str, folder: Path) -> Path | None:
    """Write `path`. Anything else that it held is first copied, and that copy is returned."""
    content, copy = _linked(text.encode(), folder), None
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
