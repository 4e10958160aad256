"""The commands on a learner's work folder: lab, progress, catch-up, reset and update."""

import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fraudlab.errors import FraudlabError

if TYPE_CHECKING:
    from fraudlab.course.workspace import Update

RELOAD = "If a changed lesson is open in JupyterLab, choose File > Reload Notebook from Disk."
WHERE = "By default DIR is this folder if it is a work folder, or else my-lessons."


@click.command(
    context_settings={"ignore_unknown_options": True},
    epilog=f"{WHERE} Other options, such as --port=9999 or --no-browser, go to JupyterLab.",
)
@click.argument("words", nargs=-1, metavar="[DIR]")
@click.option("--copy-only", is_flag=True, help="do not start JupyterLab")
def lab(words: Sequence[str], copy_only: bool) -> int:
    """Copy the learner notebooks to a work folder and open it. Never overwrites your work."""
    from fraudlab.course import dgl_wheel, workspace
    from fraudlab.course.lab import open_lab
    from fraudlab.course.lessons import find_lessons

    others = list(words)  # click leaves the options that it does not know among the arguments
    if named := next((word for word in words if not word.startswith("-")), None):
        others.remove(named)
    folder, sources = workspace.find_work_folder(Path(named) if named else None), find_lessons()
    added = workspace.copy_lessons(folder)
    print(f"Your lessons are in {folder.absolute()} ({len(added)} added).", flush=True)
    kept = [source for source in sources if workspace.latest_copy(folder, source) not in added]
    if any(workspace.is_outdated(folder, source) for source in kept):
        print("Some have newer versions: `fraudlab update` gets them and keeps your edits.")
    if find_spec("dgl") is None:
        try:
            dgl_wheel.install()
        except FraudlabError as error:
            print(f"{error} Until then, lessons skip the cells that need it.", flush=True)
    if copy_only:
        return 0
    return open_lab(workspace.latest_copy(folder, sources[0]), others)


@click.command(epilog=WHERE)
@click.argument("folder", type=Path, required=False, metavar="[DIR]")
def progress(folder: Path | None) -> None:
    """Show which exercises have passed, as of each notebook's last save."""
    from fraudlab.course.answers import State, removed_answers, states_of
    from fraudlab.course.lessons import find_lessons
    from fraudlab.course.workspace import latest_copy, read_copy

    folder, total = _work_folder(folder), Counter[State]()
    for source in find_lessons():
        if not (path := latest_copy(folder, source)).exists():
            continue
        try:
            notebook = read_copy(path)
        except FraudlabError as error:
            print(error)
            continue
        states = states_of(notebook, source)
        counts = Counter(states.values())
        total += counts
        notes = [
            f"{state}: {', '.join(name for name in states if states[name] == state)}"
            for state in (State.TRIED, State.GIVEN, State.UNDONE)
            if counts[state] and counts[State.UNDONE] < len(states)
        ]
        if removed := removed_answers(notebook, states):
            notes.append(f"no longer in the lesson: {', '.join(removed)}")
        print(
            f"{path.stem:<32}{counts[State.PASSED]} of {len(states)}   {'; '.join(notes)}".strip()
        )
    _name_retired(folder)
    print(f"{total[State.PASSED]} of {total.total()} exercises passed, as of the last save.")


@click.command(epilog=WHERE)
@click.argument("lessons", nargs=-1, required=True, metavar="NN...")
@click.option("--folder", type=Path, metavar="DIR", help="the work folder")
def catch_up(lessons: Sequence[str], folder: Path | None) -> None:
    """Fill in the solutions of the exercises that you have not started. Your answers stay."""
    from fraudlab.course.lessons import find_lessons
    from fraudlab.course.workspace import catch_up_lesson

    folder = _work_folder(folder)
    for source in find_lessons(lessons):
        filled, tried, copy = catch_up_lesson(folder, source)
        print(f"{source.stem}: filled in {', '.join(filled) or 'nothing'}.{_kept(copy)}")
        if tried:
            print(
                f"Left as you wrote them, though the saved notebook shows no pass: "
                f"{', '.join(tried)}. The solution is folded below each."
            )
    print(RELOAD)


@click.command(epilog=WHERE)
@click.argument("lessons", nargs=-1, required=True, metavar="NN...")
@click.option("--folder", type=Path, metavar="DIR", help="the work folder")
def reset(lessons: Sequence[str], folder: Path | None) -> None:
    """Start a lesson again, keeping a copy of your work."""
    from fraudlab.course.lessons import find_lessons
    from fraudlab.course.workspace import reset_lesson

    folder = _work_folder(folder)
    for source in find_lessons(lessons):
        print(f"{source.stem}: as new.{_kept(reset_lesson(folder, source))}")
    print(RELOAD)


@click.command(epilog=WHERE)
@click.argument("folder", type=Path, required=False, metavar="[DIR]")
def update(folder: Path | None) -> int:
    """Bring a work folder up to the installed course, without touching your edits."""
    from fraudlab.course import workspace
    from fraudlab.course.lessons import find_lessons

    folder, failed = _work_folder(folder), False
    for path in (written := workspace.copy_lessons(folder)):
        print(f"{path.name}: added.")
    outdated = [source for source in find_lessons() if workspace.is_outdated(folder, source)]
    for source in outdated:
        old = workspace.latest_copy(folder, source)
        try:
            done = workspace.update_lesson(folder, source)
        except FraudlabError as error:
            failed = True
            print(f"fraudlab: {error}", file=sys.stderr)
        else:
            written.append(done.copy)
            _describe(old, done)
    relinked = workspace.update_links(folder, written)
    for old, new in relinked.items():
        if new != old:
            print(f"{old.name}: left as it is. Go on in {new.name}, whose links are up to date.")
    workspace.update_manual(folder)
    _name_retired(folder)
    print(RELOAD if outdated or relinked else f"{folder.absolute()} is up to date.")
    return int(failed)


def _describe(old: Path, done: Update) -> None:
    beside = f"left as it is. The new version, with your work, is {done.copy.name}"
    print(f"{old.name}: {'updated' if done.copy == old else beside}.")
    if done.clashes:
        print(f"Cells that both you and the course changed: {done.clashes}. Yours come first.")
    if done.removed:
        print(f"No longer exercises, but your answers are kept: {', '.join(done.removed)}.")
    if done.disabled:
        print(f"Cells where code that can no longer run is commented out: {done.disabled}.")


def _name_retired(folder: Path) -> None:
    from fraudlab.course.answers import removed_answers
    from fraudlab.course.workspace import read_copy, retired_copies

    for path in retired_copies(folder):
        answers: list[str] = []
        with suppress(FraudlabError):  # if it is damaged, there is no lesson to reset it to
            answers = removed_answers(read_copy(path))
        yours = f", with your answers to {', '.join(answers)}" if answers else ""
        print(f"{path.name}: the course has no such lesson now. Your copy stays{yours}.")


def _work_folder(folder: Path | None) -> Path:
    from fraudlab.course.workspace import find_work_folder, is_work_folder

    if not is_work_folder(folder := find_work_folder(folder)):
        raise FraudlabError(
            f"There are no learner notebooks in {folder.absolute()}: name your work folder, or "
            "make one with `fraudlab lab`."
        )
    return folder


def _kept(copy: Path | None) -> str:
    return f" Your work is kept in {copy}." if copy else ""
