"""Where the project's files are, and writing results whole or not at all."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fraudlab.errors import FraudlabError, first_line

if TYPE_CHECKING:
    import polars as pl

_ROOT = Path(__file__).resolve().parents[2]
CHECKOUT = _ROOT if (_ROOT / "notebooks" / "src").is_dir() else None  # None in an installed wheel
MAPPINGS = Path(__file__).parent / "datasets" / "mappings"
FORMULA = r"[=+\-@\t\r]"  # how one starts, to a spreadsheet
MARKED_FORMULA = f"^'({FORMULA})"  # as `for_spreadsheets` leaves it


def find_mapping(text: str) -> Path:
    """The user's file, or failing that the package's mapping of that name."""
    shipped = {path.stem: path for path in MAPPINGS.glob("*.toml")}
    return Path(text) if Path(text).is_file() else shipped.get(text, Path(text))


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a draft path for a file or folder, which replaces `path` if the block succeeds.

    What it replaces hands on its permissions.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is atomic only within one file system.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as scratch:
        draft = Path(scratch) / path.name
        yield draft
        inside = [each.relative_to(draft) for each in draft.rglob("*")]
        for name in [*inside, Path()]:
            if (path / name).exists() and (path / name).is_dir() == (draft / name).is_dir():
                shutil.copymode(path / name, draft / name)
        previous = draft.with_name(f"{draft.name}.previous")
        if draft.is_dir() and path.is_dir():
            path.rename(previous)  # a rename cannot replace a folder that has files in it
        try:
            draft.replace(path)
        except BaseException:
            if previous.exists():
                previous.rename(path)
            raise


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))


def check_writable(folder: Path, what: str) -> None:
    """Refuse a folder in which `what` could not be written. It need not exist yet."""
    nearest = nearest_existing(folder)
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


def check_replaceable(path: Path, what: str, is_own: "Callable[[pl.DataFrame], bool]") -> None:
    """Refuse to replace a table unless `is_own` knows its first rows for an earlier `what`."""
    if not path.is_file() or not path.stat().st_size:
        return
    import polars as pl

    scan = partial(pl.scan_csv, infer_schema=False) if _is_csv(path) else pl.scan_parquet
    with suppress(pl.exceptions.PolarsError):
        if is_own(scan(path, glob=False).head(1_000).collect()):
            return
    raise FraudlabError(
        f"{path} exists, and is not {what} as fraudlab wrote it: give --out another path, or "
        "delete that file."
    )


def check_own_files(folder: Path, marks: dict[str, bytes], what: str) -> list[Path]:
    """The paths of the files named in `marks`, if they can be written. Call it before slow work.

    One that exists may be replaced only if its mark, near its start, shows an earlier `what`.
    """
    check_writable(folder, f"the {what}")
    paths = [folder / name for name in marks]
    if taken := [path for path in paths if path.is_dir()]:
        raise FraudlabError(f"Cannot write the {what}, as {taken[0]} is a folder: change --out.")
    for path, mark in zip(paths, marks.values(), strict=True):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(2_000)
            if start and mark not in start:
                raise FraudlabError(f"{path} exists, and is no {what} of fraudlab's: change --out.")
    return paths


def as_json(figures: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN. Reading the text back turns each into None, at any depth."""
    return json.loads(json.dumps(figures), parse_constant=lambda _: None)


def write_report(paths: list[Path], page: str, figures: dict[str, Any]) -> None:
    """A page and its figures as JSON. Neither draft takes its place until both are written."""
    with written_whole(paths[0]) as page_draft, written_whole(paths[1]) as figures_draft:
        page_draft.write_text(page, encoding="utf-8")
        text = json.dumps(figures, indent=2, ensure_ascii=False)
        figures_draft.write_text(text + "\n", encoding="utf-8")


def for_spreadsheets(frame: "pl.DataFrame", path: Path) -> "pl.DataFrame":
    """In a CSV file, text that a spreadsheet would run as a formula gets a leading `'`."""
    import polars as pl

    def inert(cells: pl.Series) -> pl.Series:
        if cells.dtype not in (pl.String, pl.Categorical):
            return cells
        cells = cells.cast(pl.String)
        formula = cells.str.contains(f"^{FORMULA}") & ~cells.str.contains(r"^[-+]?\d+$")
        return ("'" + cells).zip_with(formula.fill_null(False), cells)

    if not _is_csv(path):
        return frame
    names = inert(pl.Series(frame.columns))
    return pl.DataFrame(
        [inert(cells).alias(name) for name, cells in zip(names, frame, strict=True)]
    )


def write_table(frame: "pl.DataFrame", path: Path) -> None:
    """Write CSV or Parquet, by the path's ending."""
    import polars as pl

    check_table_path(path)
    try:
        with written_whole(path) as draft:
            frame.write_csv(draft) if _is_csv(path) else frame.write_parquet(draft)
    except (OSError, pl.exceptions.PolarsError) as error:  # Polars wraps a full disk in its own
        raise FraudlabError(
            f"Cannot write {path.name} ({first_line(error)}): free some disk space, or name "
            "another folder."
        ) from None


def _is_csv(path: Path) -> bool:
    return path.suffix.lower() == ".csv"
