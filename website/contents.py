"""Where each page goes in the sidebar, and the list of slides."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from nbformat import NotebookNode

# Any other lesson is on the core path, which comes first.
CORE = "The core path"
TRACKS = {
    "Electives: networks": ("06b", "09", "09b", "09c", "10", "10b", "12b"),
    "Electives: investigation": ("11", "11b"),
    "Electives: production": ("13", "14", "14b", "15", "15b"),
}
# Any other page goes in the manual, which comes between these.
BEFORE_MANUAL = {
    "Beside the lessons": ["docs/installing.md", "docs/glossary.md"],
    "Teaching": ["docs/teaching.md", "docs/lesson-notes.md", "slides/index.md"],
}
AFTER_MANUAL = {"Reference": ["api/index.md", "CHANGELOG.md"]}


def navigation(pages: list[str], readme: str) -> str:
    """Hidden tables of contents for the home page. The manual keeps the README's order."""
    lessons = [page for page in pages if page.endswith(".ipynb")]
    placed = {page for group in (BEFORE_MANUAL | AFTER_MANUAL).values() for page in group}
    manual = [page for page in pages if page.startswith(("docs/", "data/")) and page not in placed]
    # The last mention, because the README's table of pages is at its end.
    manual.sort(key=lambda page: (page not in readme, readme.rfind(page)))
    parts = _parts(lessons)
    trees = []
    for caption, group in (parts | BEFORE_MANUAL | {"Manual": manual} | AFTER_MANUAL).items():
        if entries := "\n".join(page for page in group if page in pages):
            trees.append(f"\n\n```{{toctree}}\n:hidden:\n:caption: '{caption}'\n\n{entries}\n```\n")
    return "".join(trees)


def slides_page(lessons: dict[str, NotebookNode]) -> str:
    lines = ["# Slides", "", "A deck for each lesson, made from its figures, exercises and quiz."]
    for part, group in _parts(lessons).items():
        lines += ["", f"## {part}", ""]
        for page in group:
            title = lessons[page].cells[0].source.splitlines()[0].removeprefix("# ")
            # HTML, because Sphinx resolves a Markdown link only to a page of its own.
            lines.append(f'- <a href="{PurePosixPath(page).stem}.html">{title}</a>')
    return "\n".join(lines)


def _parts(lessons: Iterable[str]) -> dict[str, list[str]]:
    track_of = {number: track for track, numbers in TRACKS.items() for number in numbers}
    parts: dict[str, list[str]] = {part: [] for part in (CORE, *TRACKS)}
    for page in lessons:
        parts[track_of.get(PurePosixPath(page).name.partition("_")[0], CORE)].append(page)
    return {part: pages for part, pages in parts.items() if pages}
