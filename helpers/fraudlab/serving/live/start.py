"""The payments that a database starts with. As rows of SQL, a million would take ten seconds."""

import io
import sqlite3
from collections.abc import Iterator

import numpy as np
import polars as pl

from fraudlab.serving.live.events import Event

ROWS_A_PIECE = 500_000  # well within SQLite's largest value


def as_pieces(rows: pl.DataFrame) -> Iterator[tuple[bytes]]:
    for piece in rows.iter_slices(ROWS_A_PIECE):
        piece.write_parquet(packed := io.BytesIO(), compression="lz4", statistics=False)
        yield (packed.getvalue(),)


def stored_rows(connection: sqlite3.Connection, schema: pl.Schema) -> pl.DataFrame:
    pieces = connection.execute("SELECT parquet FROM history ORDER BY rowid")
    read = (pl.read_parquet(piece).select(list(schema)).cast(schema) for (piece,) in pieces)
    return pl.concat([pl.DataFrame(schema=schema), *read], rechunk=True)


class Start:
    """`rows` by id, in 16 bytes each. A dict would take ten times that."""

    def __init__(self, rows: pl.DataFrame) -> None:
        ids = (id for piece in rows.select("id").iter_slices() for id in piece["id"].to_list())
        hashes = np.fromiter(map(hash, ids), np.int64, len(rows))
        self.rows, self.order = rows, hashes.argsort()
        self.hashes = hashes[self.order]

    def find(self, id: str) -> Event | None:
        place = self.hashes.searchsorted(wanted := hash(id))
        while place < len(self.hashes) and self.hashes[place] == wanted:
            if (event := self.rows.row(self.order[place], named=True))["id"] == id:
                return event
            place += 1
        return None
