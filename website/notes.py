"""docs/lesson-notes.md, from the lessons' openings and teaching cells. Run by `make notebooks`."""

from pathlib import Path

from fraudlab.course.lessons import ROOT, find_lessons
from fraudlab.files import written_whole
from website.outline import read_outline

PAGE = ROOT / "docs" / "lesson-notes.md"
OPENING = """\
<!-- Built from the teaching cells in notebooks/src by `python -m website.notes`. Edit those. -->

# Notes on each lesson

For the instructor; [the guide](teaching.md) has the schedules. Minutes include a section's
exercises but not the stretch. They are estimates, and have not been timed with a class.
"""


def lesson_notes() -> str:
    return "\n".join([OPENING, *map(_notes_on, find_lessons())])


def _notes_on(source: Path) -> str:
    outline = read_outline(source)
    needs = outline.needs.replace("](../docs/", "](")
    for lesson in find_lessons():
        needs = needs.replace(f"]({lesson.stem}.", f"](../notebooks/{lesson.stem}.")
    plan = [
        f"| {p.minutes} | {p.heading} | {p.point.replace('|', '&#124;')} |" for p in outline.plan
    ]
    blocks = [
        f"## {outline.title}",
        f"[The lesson](../notebooks/{source.stem}.ipynb) takes {outline.minutes} minutes. "
        f"Before it: {needs}",
        _listed("Goals", outline.goals),
        "\n".join(["| Minutes | Section | The point |", "|---|---|---|", *plan]),
        _listed("Misconceptions to expect", outline.misconceptions),
        _listed("Discussion", outline.discussion),
        _listed("What to cut", outline.cuts),
    ]
    return "\n\n".join(blocks) + "\n"


def _listed(heading: str, items: list[str]) -> str:
    return "\n".join([f"**{heading}**\n", *(f"- {item}" for item in items)])


if __name__ == "__main__":
    with written_whole(PAGE) as draft:
        draft.write_text(lesson_notes(), encoding="utf-8")
