"""The build: lay the pages out as the repository has them, run Sphinx, and check the result.

Keeping the repository's layout is what lets one relative link work here and on a Git host.
"""

import io
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import nbformat
from sphinx.application import Sphinx
from sphinx.util.console import strip_escape_sequences
from sphinx.util.docutils import docutils_namespace, patch_docutils

from fraudlab.errors import FraudlabError
from fraudlab.files import written_whole
from website.checks import find_faults, find_local_paths
from website.contents import navigation, slides_page
from website.lessons import lesson_page
from website.linked_files import add_linked_files
from website.reference import reference_pages

MARK = ".fraudlab-site"
PAGES = ("README.md", "CHANGELOG.md", "data/README.md", "docs/**/*.md")


def build_site(root: Path, out: Path, write_slides: Callable[[Path], None]) -> None:
    """Build the site of the checkout at `root` into the folder `out`, whole or not at all."""
    out = out.resolve()
    if out.exists() and not (out / MARK).exists() and (out.is_file() or any(out.iterdir())):
        raise FraudlabError(f"{out} is not a built site, so it was kept: give --out a new folder.")
    with written_whole(out) as draft, tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary).resolve()
        draft.mkdir()
        write_slides(draft / "slides")
        _lay_out(root, scratch / "pages", draft)
        faults = _run_sphinx(scratch / "pages", draft)
        _copy_mathjax(draft / "_static" / "mathjax")
        shutil.copy(draft / "README.html", draft / "index.html")
        faults += find_faults(draft)
        faults += find_local_paths(draft, [root, scratch, draft, Path(sys.prefix)])
        if faults:
            raise FraudlabError("\n".join(["The site was not written, because of:", *faults]))
        (draft / MARK).touch()


def _lay_out(root: Path, stage: Path, site: Path) -> None:
    pages = {
        path.relative_to(root).as_posix(): path.read_text("utf-8")
        for pattern in PAGES
        for path in sorted(root.glob(pattern))
    }
    lessons = {
        f"notebooks/{path.name}": lesson_page(path, site / "notebooks")
        for path in sorted(root.glob("notebooks/[0-9]*.ipynb"))
        if not path.name.endswith(".failed.ipynb")
    }
    sources = [path.read_text("utf-8") for path in root.glob("notebooks/src/*.py")]
    pages |= reference_pages(root, [*sources, *pages.values()])
    pages["slides/index.md"] = slides_page(lessons)
    pages["README.md"] += navigation([*lessons, *pages], pages["README.md"])
    for name, text in (pages | {k: nbformat.writes(v) for k, v in lessons.items()}).items():
        (stage / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).write_text(text, "utf-8")
    for name, lesson in lessons.items():
        pages[name] = "\n\n".join(c.source for c in lesson.cells if c.cell_type == "markdown")
    add_linked_files(root, stage, pages)


def _copy_mathjax(folder: Path) -> None:
    """One renderer and the TeX extensions. All of MathJax would double the size of the site."""
    whole = Path(str(files("sphinx-mathjax-offline"))) / "static" / "mathjax"
    shutil.copytree(whole / "input" / "tex", folder / "input" / "tex")
    shutil.copy(whole / "tex-svg.js", folder)


def _run_sphinx(stage: Path, site: Path) -> list[str]:
    """Returns its warnings, with each page named as in the repository."""
    settings, warnings = Path(__file__).parent, io.StringIO()
    with patch_docutils(settings), docutils_namespace():
        trees = stage.with_name("doctrees")
        Sphinx(stage, settings, site, trees, "html", status=None, warning=warnings).build()
    return strip_escape_sequences(warnings.getvalue()).replace(f"{stage}{os.sep}", "").splitlines()
