"""Where the project's files are, and writing results whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from fraudlab.errors import FraudlabError

if TYPE_CHECKING:
    import polars as pl

_ROOT = Path(__file__).resolve().parents[2]
CHECKOUT = _ROOT if (_ROOT / "notebooks" / "src").is_dir() else None  # None in an installed wheel


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a draft path for a file or folder, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is atomic only within one file system.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as scratch:
        draft = Path(scratch) / path.name
        yield draft
        previous = draft.with_name(f"{draft.name}.previous")
        if draft.is_dir() and path.is_dir():
            path.rename(previous)  # a rename cannot replace a folder that has files in it
        try:
            draft.replace(path)
        except BaseException:
            if previous.exists():
                previous.rename(path)
            raise


def check_writable(folder: Path, what: str) -> None:
    """Refuse a folder in which `what` could not be written. It need not exist yet."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        problem = f"{nearest} is not a folder"
    elif not os.access(nearest, os.W_OK | os.X_OK):
        problem = f"you may not write to {nearest}"
    else:
        return
    raise FraudlabError(f"Cannot write {what}, as {problem}: name another folder.")


def check_table_path(path: Path) -> None:
    """Refuse a path that `write_table` cannot use. Call it before slow work."""
    if path.suffix.lower() not in (".csv", ".parquet") or path.is_dir():
        raise FraudlabError(f"Cannot write a table to {path}: name a .csv or .parquet file.")


def write_table(frame: "pl.DataFrame", path: Path) -> None:
    """Write CSV or Parquet, by the path's ending."""
    check_table_path(path)
    with written_whole(path) as draft:
        if path.suffix.lower() == ".csv":
            frame.write_csv(draft)
        else:
            frame.write_parquet(draft)
