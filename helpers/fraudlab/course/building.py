"""One source, three notebooks: with solutions, with CI's claims too, and the learner's.

docs/teaching.md describes the cell tags.
"""

import re
from pathlib import Path

import jupytext
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from fraudlab.course.excerpts import package_excerpt
from fraudlab.course.lessons import MANUAL_FOLDER
from fraudlab.course.quiz import folded, quiz_markdown

SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n(.*?)^ *# END SOLUTION\n", re.MULTILINE | re.DOTALL)
HINT = re.compile(r"^ *# HINT: (.*)\n", re.MULTILINE)
STUB = "raise NotImplementedError  # your code goes here"
METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}


def build_notebook(source: Path, learner: bool = False, claims: bool = False) -> NotebookNode:
    cells = []
    for cell in jupytext.read(source, fmt="py:percent").cells:
        tags = cell.metadata.get("tags", [])
        text = cell.source
        if "teaching" in tags or ("claims" in tags and not claims):
            continue
        if cell.cell_type == "markdown":
            text = text.replace("](../docs/", f"]({MANUAL_FOLDER}/") if learner else text
            text = quiz_markdown(text) if "quiz" in tags else text
            cells.append(new_markdown_cell(text, metadata={"tags": tags} if "bank" in tags else {}))
            continue
        if "from-package" in tags:
            text = package_excerpt(text)
        help_cells = []
        if "exercise" in tags:
            hint, text = " ".join(HINT.findall(text)), HINT.sub("", text)
            solved = SOLUTION.sub(r"\2", text)
            stub = SOLUTION.sub(rf"\1{STUB}\n", text)
            text = stub if learner else solved
            help_cells = [new_markdown_cell(_help(hint, solved))] if learner else []
        cells += [new_code_cell(text, metadata={"tags": tags} if tags else {}), *help_cells]
    return with_stable_ids(new_notebook(cells=cells, metadata=METADATA))


def with_stable_ids(notebook: NotebookNode) -> NotebookNode:
    """nbformat's random ids would make every build a change."""
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number:02}"
    return notebook


def _help(hint: str, solved: str) -> str:
    function = re.sub(r"\n+\w+ = check\(.*", "", solved, flags=re.DOTALL)
    return folded("Hint", hint) + "\n\n" + folded("Solution", f"```python\n{function}\n```")
