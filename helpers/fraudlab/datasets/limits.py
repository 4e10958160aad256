"""How large a table may be. Each limit is checked before the table is parsed."""

from dataclasses import dataclass

from fraudlab.errors import FraudlabError

MOST_BYTES = 20 * 2**30  # on disk, and once unpacked
MOST_ROWS = 100_000_000
MOST_COLUMNS = 2_000
MOST_LINE_CHARACTERS = 2**20
MOST_WORKBOOK_BYTES = 2**30  # unpacked, as a sheet is held in memory whole
MOST_WORKBOOK_CELLS = 50_000_000
FORECAST_MARGIN = 1.5  # the start of a table is only roughly like the rest


@dataclass
class Total:
    """The files read so far, since the limits hold for a folder as a whole."""

    source: str
    size: float = 0
    rows: float = 0

    def add(self, size: float, rows: float) -> None:
        self.size, self.rows = self.size + size, self.rows + rows
        check_size(self.source, self.size, self.rows)


def check_size(source: str, size: float = 0, rows: float = 0, columns: int = 0) -> None:
    if size > MOST_BYTES:
        raise FraudlabError(
            f"{source} is over the limit of {MOST_BYTES >> 30} GB unpacked: use fewer months."
        )
    if rows > MOST_ROWS:
        raise FraudlabError(f"{source} is over the limit of {MOST_ROWS:,} rows: use fewer months.")
    if columns > MOST_COLUMNS:
        raise FraudlabError(
            f"{source} has {columns:,} columns, over the limit of {MOST_COLUMNS:,}: export fewer."
        )
