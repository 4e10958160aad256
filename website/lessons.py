"""A stored notebook as the site shows it: its outputs, with the learner's exercises."""

import base64
import re
from collections.abc import Iterator
from html import escape
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_output
from PIL import Image

from fraudlab.course.building import build_notebook, with_stable_ids
from fraudlab.course.checking import PASSED
from fraudlab.errors import FraudlabError
from website.exercises import exercise_name, unsolved_exercises


def lesson_page(stored: Path, folder: Path) -> NotebookNode:
    """`folder` is where the built page will be. The figures are written below it."""
    notebook = nbformat.read(stored, 4)
    learner = build_notebook(stored.parent / "src" / f"{stored.stem}.py", learner=True)
    unsolved = unsolved_exercises(learner)
    cells = []
    for number, cell in enumerate(notebook.cells):
        cells.append(cell)
        if name := exercise_name(cell):
            if name not in unsolved:
                raise FraudlabError(
                    f"{stored.name} has an exercise, {name}, that its source lacks: "
                    "run `make notebooks`."
                )
            stub, folded_help = unsolved[name]
            cell.source, cell.outputs = stub.source, list(_without_verdict(cell.outputs, name))
            cells.append(folded_help)
        if cell.cell_type == "code":
            prefix = f"figures/{stored.stem}-{number}"
            cell.outputs = [
                _figure(output, folder, f"{prefix}-{at}.png") if _picture(output) else output
                for at, output in enumerate(_without_stand_ins(cell.outputs))
            ]
    slides = f'<p><a href="../slides/{stored.stem}.html">Slides for this lesson</a></p>'
    notebook.cells = [cells[0], new_markdown_cell(slides), *cells[1:]]
    return with_stable_ids(notebook)


def _without_verdict(outputs: list[NotebookNode], name: str) -> Iterator[NotebookNode]:
    """The solution was found correct, which would be untrue of the stub that replaces it."""
    for output in outputs:
        if "text" in output:
            output.text = re.sub(rf"{re.escape(PASSED.format(name))}.*\n", "", output.text)
        if output.get("text") != "":
            yield output


def _without_stand_ins(outputs: list[NotebookNode]) -> Iterator[NotebookNode]:
    """What `plots` adds for viewers that cannot show a frame, or that drop alt text."""
    for before, output in zip([NotebookNode(), *outputs], outputs, strict=False):
        is_still = "<iframe" in _html(before) and _picture(output)
        if not is_still and not _html(output).startswith('<img class="fraudlab-alt"'):
            yield output


def _html(output: NotebookNode) -> str:
    return output.get("data", {}).get("text/html", "")


def _picture(output: NotebookNode) -> str:
    return output.get("data", {}).get("image/png", "")


def _figure(output: NotebookNode, folder: Path, name: str) -> NotebookNode:
    """As HTML, because myst-nb takes alt text from the cell, which may have several figures."""
    path, details = folder / name, output.metadata.get("image/png", {})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(base64.b64decode(_picture(output)))
    with Image.open(path) as image:
        width = details.get("width", image.width)
        height = round(width * image.height / image.width)
    alt = escape(details.get("alt", ""))
    tag = f'<img src="{name}" alt="{alt}" width="{width}" height="{height}">'
    return new_output("display_data", {"text/html": f'<a href="{name}">{tag}</a>'})
