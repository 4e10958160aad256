"""A text file, packed or not, copied to plain UTF-8, which is what Polars can scan."""

import gzip
import io
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from fraudlab.datasets import limits
from fraudlab.errors import FraudlabError

FORECAST_AFTER = 2**24  # characters


@contextmanager
def as_utf8(path: Path, encoding: str, total: limits.Total) -> Iterator[Path]:
    """The copy has one kind of line end. A file past a limit is refused as soon as that shows."""
    with ExitStack() as stack:
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "table.csv"
        packed = stack.enter_context(path.open("rb"))
        stream: IO[bytes] | gzip.GzipFile = packed
        size = path.stat().st_size
        if path.suffix.lower() == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(packed))
            member = _only_table(archive, path)
            limits.check_size(str(path), size=member.file_size)
            stream = stack.enter_context(archive.open(member))
            size = member.file_size
        elif path.suffix.lower() == ".gz":
            stream = stack.enter_context(gzip.GzipFile(fileobj=packed))
        gauge = packed if isinstance(stream, gzip.GzipFile) else stream
        text = stack.enter_context(io.TextIOWrapper(stream, encoding))
        characters = lines = 0
        with copy.open("w", encoding="utf-8", newline="\n") as target:
            while chunk := text.read(limits.MOST_LINE_CHARACTERS):
                if len(chunk) == limits.MOST_LINE_CHARACTERS and "\n" not in chunk:
                    raise FraudlabError(
                        f"{path} has a line over the limit of {len(chunk):,} characters, so it "
                        "is not a table: export it as CSV, with a line for each payment."
                    )
                characters, lines = characters + len(chunk), lines + chunk.count("\n")
                forecast = size / gauge.tell() / limits.FORECAST_MARGIN
                scale = max(1, forecast) if characters >= FORECAST_AFTER else 1
                limits.check_size(str(path), size=characters * scale, rows=(lines - 1) * scale)
                target.write(chunk.replace("\ufeff", ""))  # files put end to end each bring one
        total.add(characters, lines - 1)
        yield copy


def _only_table(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    files = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
    tables = [member for member in files if member.filename.lower().endswith((".csv", ".tsv"))]
    if len(tables) != 1:
        raise FraudlabError(
            f"{path} holds {len(tables)} CSV files, not one: unpack it and name the file."
        )
    if tables[0].flag_bits & 1:
        raise FraudlabError(f"{path} needs a password: unpack it and name the file.")
    return tables[0]
