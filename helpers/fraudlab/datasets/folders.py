"""Which files of a folder make up its table."""

import re
from pathlib import Path

from fraudlab.errors import FraudlabError

# The last two cannot be read, but passing over them would lose their rows.
TABLES = (".csv", ".tsv", ".gz", ".zip", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
HIDDEN = (".", "~$", "_")  # with Excel's lock files, and Spark's and macOS's bookkeeping


def is_parquet(path: Path) -> bool:
    """A Parquet file, or a folder whose tables all are."""
    return all(file.suffix.lower() in PARQUET and file.is_file() for file in table_files(path))


def table_files(path: Path) -> list[Path]:
    """The file itself, or the tables in a folder and below it, with day 2 before day 10."""
    if not path.is_dir():
        return [path]
    files = _visible_files(path)
    tables = {file for file in files if file.suffix.lower() in TABLES}
    tables = tables or {file for file in files if file.suffix.lower() == ".txt"}
    if not tables:
        raise FraudlabError(f"The folder {path} holds no CSV, Parquet or Excel file.")
    # Beside day1.csv, day2.txt is another day, whereas day1.csv.md5 and notes.txt are not.
    stems = set(map(_stem, tables))
    series = {re.sub(r"\d+", "0", stem) for stem in stems}
    for file in files:
        if _stem(file) not in stems and re.sub(r"\d+", "0", _stem(file)) in series:
            tables.add(file)
    return sorted(
        tables, key=lambda file: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)), file)
    )


def _visible_files(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    if folder.resolve() in above:  # a link that leads back up
        return []
    files = []
    for entry in folder.iterdir():
        if not entry.name.startswith(HIDDEN):
            files += (
                _visible_files(entry, (*above, folder.resolve())) if entry.is_dir() else [entry]
            )
    return files


def _stem(file: Path) -> str:
    return re.sub(r"(\.[^\W\d]\w*)+$", "", file.name)
