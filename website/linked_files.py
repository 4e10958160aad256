"""Files that pages link to and that are not pages: pictures, the licence, source code."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

LANGUAGES = {".py": "python", ".toml": "toml", ".yml": "yaml", ".json": "json"}


def add_linked_files(root: Path, stage: Path, pages: dict[str, str]) -> None:
    """Text gets a page, NAME.md, to which Sphinx resolves a link to NAME. The rest is copied."""
    for page, markdown in pages.items():
        for target in map(urlsplit, _targets(markdown)):
            name = Path(os.path.normpath(Path(page).parent / unquote(target.path)))
            is_ours = not (target.scheme or target.netloc or name.anchor or ".." in name.parts)
            if not is_ours or (stage / name).exists() or not (root / name).is_file():
                continue  # Sphinx reports a link that leads nowhere
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                listing = _listing(name, (root / name).read_text("utf-8"))
            except UnicodeDecodeError:
                shutil.copy(root / name, stage / name)
            else:
                (stage / f"{name}.md").write_text(listing, "utf-8")


def _targets(markdown: str) -> Iterator[str]:
    for block in MarkdownIt().enable("table").parse(markdown):
        for token in block.children or [block]:
            yield from (str(token.attrs[key]) for key in ("href", "src") if key in token.attrs)
            if token.type.startswith("html"):
                yield from re.findall(r'<img [^>]*?src="([^"]+)"', token.content)


def _listing(name: Path, text: str) -> str:
    code = fenced(LANGUAGES.get(name.suffix, ""), text)
    return f"---\norphan: true\nnosearch: true\n---\n# `{name.as_posix()}`\n\n{code}\n"


def fenced(opening: str, text: str) -> str:
    """A Markdown block whose fence is longer than any inside it."""
    fence = "```" + max(re.findall("`+", text), key=len, default="")
    return f"{fence}{opening}\n{text}\n{fence}"
