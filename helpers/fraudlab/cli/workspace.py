"""The commands on a learner's work folder: lab, progress, catch-up, reset and update."""

import sys
from argparse import Namespace
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from fraudlab.errors import FraudlabError

RELOAD = "If a changed lesson is open in JupyterLab, choose File > Reload Notebook from Disk."


def lab(options: Namespace) -> int:
    """Copy the learner notebooks to a work folder and open it. Never overwrites your work."""
    from fraudlab.course import dgl_wheel, workspace
    from fraudlab.course.lab import open_lab
    from fraudlab.course.lessons import find_lessons

    folder, sources = workspace.find_work_folder(options.folder), find_lessons()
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
    if options.copy_only:
        return 0
    return open_lab(workspace.latest_copy(folder, sources[0]), options.others)


def progress(options: Namespace) -> None:
    """Show which exercises have passed, as of each notebook's last save."""
    from fraudlab.course.answers import State, states_of
    from fraudlab.course.lessons import find_lessons
    from fraudlab.course.workspace import latest_copy, read_copy

    folder, total = _work_folder(options), Counter[State]()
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
        print(
            f"{path.stem:<32}{counts[State.PASSED]} of {len(states)}   {'; '.join(notes)}".strip()
        )
    print(f"{total[State.PASSED]} of {total.total()} exercises passed, as of the last save.")


def catch_up(options: Namespace) -> None:
    """Fill in the solutions of the exercises that you have not started. Your answers stay."""
    from fraudlab.course.lessons import find_lessons
    from fraudlab.course.workspace import catch_up_lesson

    folder = _work_folder(options)
    for source in find_lessons(options.lessons):
        filled, tried, copy = catch_up_lesson(folder, source)
        print(f"{source.stem}: filled in {', '.join(filled) or 'nothing'}.{_kept(copy)}")
        if tried:
            print(
                f"Left as you wrote them, though the saved notebook shows no pass: "
                f"{', '.join(tried)}. The solution is folded below each."
            )
    print(RELOAD)


def reset(options: Namespace) -> None:
    """Start a lesson again, keeping a copy of your work."""
    from fraudlab.course.lessons import find_lessons
    from fraudlab.course.workspace import reset_lesson

    folder = _work_folder(options)
    for source in find_lessons(options.lessons):
        print(f"{source.stem}: as new.{_kept(reset_lesson(folder, source))}")
    print(RELOAD)


def update(options: Namespace) -> int:
    """Bring a work folder up to the installed course, without touching your edits."""
    from fraudlab.course import workspace
    from fraudlab.course.lessons import find_lessons

    folder, failed = _work_folder(options), False
    for path in (written := workspace.copy_lessons(folder)):
        print(f"{path.name}: added.")
    outdated = [source for source in find_lessons() if workspace.is_outdated(folder, source)]
    for source in outdated:
        old = workspace.latest_copy(folder, source)
        try:
            new, clashes = workspace.update_lesson(folder, source)
        except FraudlabError as error:
            failed = True
            print(f"fraudlab: {error}", file=sys.stderr)
        else:
            written.append(new)
            beside = f"left as it is. The new version, with your work, is {new.name}"
            print(f"{old.name}: {'updated' if new == old else beside}.")
            if clashes:
                print(f"Cells that both you and the course changed: {clashes}. Yours come first.")
    relinked = workspace.update_links(folder, written)
    for old, new in relinked.items():
        if new != old:
            print(f"{old.name}: left as it is. Go on in {new.name}, whose links are up to date.")
    workspace.update_manual(folder)
    print(RELOAD if outdated or relinked else f"{folder.absolute()} is up to date.")
    return int(failed)


def _work_folder(options: Namespace) -> Path:
    from fraudlab.course.workspace import find_work_folder, is_work_folder

    if not is_work_folder(folder := find_work_folder(options.folder)):
        raise FraudlabError(
            f"There are no learner notebooks in {folder.absolute()}: name your work folder, or "
            "make one with `fraudlab lab`."
        )
    return folder


def _kept(copy: Path | None) -> str:
    return f" Your work is kept in {copy}." if copy else ""
