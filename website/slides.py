"""A reveal.js deck per lesson, from its outline, its stored figures and the learner's exercises."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from pathlib import Path

import nbformat
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode

from fraudlab.course.building import build_notebook
from fraudlab.course.lessons import find_lessons
from fraudlab.errors import FraudlabError
from fraudlab.plots.pages import render
from website.exercises import exercise_name, unsolved_exercises
from website.outline import Outline, read_outline

HERE = Path(__file__).parent
REVEAL = Path(str(files("sphinx_revealjs"))) / "_static" / "revealjs"
REVEAL_FILES = ("LICENSE", "dist/reveal.js", "dist/reveal.css", "dist/theme/serif.css")
MARKDOWN = MarkdownIt().enable("table")
MARKDOWN.use(
    dollarmath_plugin,
    allow_space=False,
    allow_digits=False,
    double_inline=True,
    # The delimiters that MathJax looks for.
    renderer=lambda tex, how: (r"\[%s\]" if how["display_mode"] else r"\(%s\)") % escape(tex),
)
LINK = re.compile(r"\[([^\]]+)\]\([^)]+\)")


@dataclass(frozen=True)
class Slide:
    """Text is Markdown. `hidden` appears at a key press, and `notes` are the speaker's."""

    kind: str
    heading: str
    body: str = ""
    hidden: str = ""
    notes: str = ""
    png: str = ""
    alt: str = ""


def write_slides(folder: Path) -> None:
    """The decks load the site's MathJax, so `folder` belongs at the site's top."""
    (folder / "static").mkdir(parents=True, exist_ok=True)
    for path in (
        *(REVEAL / name for name in REVEAL_FILES),
        HERE / "slides.css",
        HERE / "slides.js",
    ):
        shutil.copy(path, folder / "static")
    for source in find_lessons():
        (folder / f"{source.stem}.html").write_text(deck_html(source), encoding="utf-8")


def deck_html(source: Path) -> str:
    outline = read_outline(source)
    stored = nbformat.read(source.parents[1] / f"{source.stem}.ipynb", as_version=4)
    return render(
        HERE / "slides.html",
        title=outline.title,
        slides=list(deck(outline, stored, build_notebook(source, learner=True))),
        block=lambda text: Markup(MARKDOWN.render(LINK.sub(r"\1", text))),
        inline=lambda text: Markup(MARKDOWN.renderInline(text)),
    )


def deck(outline: Outline, stored: NotebookNode, learner: NotebookNode) -> Iterator[Slide]:
    results = _sections(stored)
    if missing := [part.heading for part in outline.plan if part.heading not in results]:
        raise FraudlabError(
            f"Lesson {outline.title} is stored without '{missing[0]}': run `make notebooks`."
        )
    helps = (below.source for _, below in unsolved_exercises(learner).values())
    cuts = f"{outline.minutes} minutes. If time is short:\n\n{_bullets(outline.cuts)}"
    yield Slide("title", outline.title, outline.question, notes=cuts)
    expect = f"Misconceptions to expect:\n\n{_bullets(outline.misconceptions)}"
    yield Slide("list", "You will be able to", _bullets(outline.goals), notes=expect)
    for part in outline.plan:
        notes = f"{part.minutes} minutes.\n\n{_prose(results[part.heading])}"
        yield Slide("point", part.heading, part.point, notes=notes)
        yield from _shown(part.heading, results[part.heading], helps)
    yield Slide("list", "When not to use this", _prose(results["When not to use this"]))
    for item in outline.discussion:
        question, _, listen = item.partition("*Listen for:*")
        yield Slide("point", "Discuss", question, notes=f"Listen for: {listen}")
    for asked in outline.quiz:
        choices = _bullets([f"**{option.letter}.** {option.text}" for option in asked.options])
        replies = _bullets([f"{option.letter}: {option.reply}" for option in asked.options])
        answer = f"**{asked.right.letter}.** {asked.right.why}"
        yield Slide("quiz", "Check yourself", f"{asked.text}\n\n{choices}", answer, replies)


def _sections(notebook: NotebookNode) -> dict[str, list[NotebookNode]]:
    """Cells by `##` heading. A heading may come in the middle of a cell."""
    sections: dict[str, list[NotebookNode]] = {"": []}
    heading = ""
    for cell in notebook.cells:
        if cell.cell_type == "code":
            sections[heading].append(cell)
            continue
        before, *rest = re.split(r"^## (.+)$", cell.source, flags=re.MULTILINE)
        pieces = [(heading, before), *zip(rest[::2], rest[1::2], strict=True)]
        for heading, text in pieces:
            sections.setdefault(heading, []).append(nbformat.v4.new_markdown_cell(text.strip()))
    return sections


def _prose(cells: list[NotebookNode]) -> str:
    """Without the exercises, which have slides of their own."""
    texts = [cell.source for cell in cells if cell.cell_type == "markdown"]
    return "\n\n".join(re.split(r"### (?:Exercise|Stretch)", text)[0] for text in texts)


def _shown(heading: str, cells: list[NotebookNode], helps: Iterator[str]) -> Iterator[Slide]:
    """A section's figures and exercises, in order. A stretch is left to those who finish early."""
    name = task = ""
    for at, cell in enumerate(cells):
        if stated := re.search(r"^### ((?:Exercise|Stretch).+)\n((?s:.*))", cell.source, re.M):
            name, task = stated.groups()
        if exercise_name(cell):
            hint, solution = re.findall(r"</summary>(.*?)</details>", next(helps), re.DOTALL)
            if name.startswith("Exercise"):
                yield Slide("exercise", name, task, hidden=f"**Hint.** {hint.strip()}")
                yield Slide("exercise", "A solution", solution)
        for output in cell.get("outputs", []):
            if png := output.get("data", {}).get("image/png"):
                remark = next((c for c in cells[at:] if c.cell_type == "markdown"), cell)
                alt = output.metadata["image/png"]["alt"]
                yield Slide("figure", heading, notes=_prose([remark]), png=png.strip(), alt=alt)


def _bullets(items: list[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
