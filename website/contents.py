"""Where each page goes in the sidebar, and the list of slides."""

from itertools import groupby
from pathlib import PurePosixPath

from nbformat import NotebookNode

# By the number of each part's first lesson.
PARTS = {
    "00": "Part 1: from a table to a better model",
    "07": "Part 2: people behind the accounts",
    "09": "Part 3: richer graphs",
    "13": "Part 4: production",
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
    parts = {part: list(group) for part, group in groupby(lessons, _part)}
    trees = []
    for caption, group in (parts | BEFORE_MANUAL | {"Manual": manual} | AFTER_MANUAL).items():
        if entries := "\n".join(page for page in group if page in pages):
            trees.append(f"\n\n```{{toctree}}\n:hidden:\n:caption: '{caption}'\n\n{entries}\n```\n")
    return "".join(trees)


def slides_page(lessons: dict[str, NotebookNode]) -> str:
    lines = ["# Slides", "", "A deck for each lesson, made from its figures, exercises and quiz."]
    for part, group in groupby(lessons, _part):
        lines += ["", f"## {part}", ""]
        for page in group:
            title = lessons[page].cells[0].source.splitlines()[0].removeprefix("# ")
            # HTML, because Sphinx resolves a Markdown link only to a page of its own.
            lines.append(f'- <a href="{PurePosixPath(page).stem}.html">{title}</a>')
    return "\n".join(lines)


def _part(lesson: str) -> str:
    return PARTS[max(first for first in PARTS if first <= PurePosixPath(lesson).name)]
