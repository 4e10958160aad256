"""Finding the lesson sources and the manual, in a checkout or in an installed wheel."""

from collections.abc import Sequence
from pathlib import Path

from fraudlab.errors import FraudlabError
from fraudlab.files import CHECKOUT

ROOT = CHECKOUT or Path(__file__).parents[1] / "bundled"  # a wheel keeps the checkout's layout
SOURCES, CHECKS = ROOT / "notebooks" / "src", ROOT / "notebooks" / "checks"
MANUAL_FOLDER = "fraudlab-manual"
LESSON_DATA = ("tabformer-excerpt", "febrl", "tolokers", "amlsim", "sffsd", "bitcoin_otc")


def find_lessons(wanted: Sequence[str] = ()) -> list[Path]:
    """The sources of the lessons numbered `wanted`, such as "4" or "04"; of all, by default."""
    sources = {path.stem.partition("_")[0]: path for path in sorted(SOURCES.glob("[0-9]*.py"))}
    numbers = [Path(name).stem.partition("_")[0].zfill(2) for name in wanted]
    for name, number in zip(wanted, numbers, strict=True):
        if number not in sources:
            raise FraudlabError(f"There is no lesson '{name}': choose from {', '.join(sources)}.")
    return [sources[number] for number in numbers or sources]


def manual_pages() -> dict[str, str]:
    """The manual's text by file name, with its links leading from a work folder's copy."""
    paths = {path.name: path for path in sorted((ROOT / "docs").glob("*.md"))}
    paths["data.md"] = ROOT / "data" / "README.md"
    return {
        name: path.read_text(encoding="utf-8")
        .replace("](../notebooks/", "](../")
        .replace("](../docs/", "](")
        .replace("](../data/README.md", "](data.md")
        for name, path in paths.items()
    }
