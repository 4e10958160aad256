"""The SQLite database of every event and label. All that a scorer holds can be rebuilt from it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from fraudlab.errors import FraudlabError, first_line
from fraudlab.serving.live.events import EPOCH, MICROSECOND, Event, clock_of, microseconds

FORMAT_VERSION = 2
ROWS_AT_ONCE = 2_000  # few enough that a rebuild never keeps the interpreter for long
SCORE = "_score"


class Journal:
    """`events` has the columns of `schema` and each score given, and `model` the model in charge.

    A timestamp is kept as microseconds since 1970. The caller uses it from one thread at a time.
    """

    def __init__(self, path: Path, schema: dict[str, Any]) -> None:
        self.path, self.schema = path.absolute(), schema
        self.stored = {name: _stored_type(dtype) for name, dtype in schema.items()}
        self.dated = schema["time"].is_temporal()
        self.columns = ", ".join(map(_quoted, schema))
        marks = ", ".join("?" * (len(schema) + 1))
        self.insert = f"INSERT INTO events ({self.columns}, {SCORE}) VALUES ({marks})"
        # Two scorers on one database would each miss the other's payments.
        self.lock = FileLock(f"{path.resolve()}.lock", timeout=0, thread_local=False)
        with self._explained():
            self.lock.acquire()
            try:
                self.connection = sqlite3.connect(self.path, check_same_thread=False)
                self._set_up()
            except BaseException:
                self.lock.release()
                raise

    def close(self) -> None:
        self.connection.close()
        self.lock.release()

    def newest(self) -> float | None:
        """The clock of the latest event."""
        with self._explained():
            (time,) = self.connection.execute("SELECT max(time) FROM events").fetchone()
        return None if time is None else clock_of(self._time(time))

    def model(self) -> str | None:
        """The fingerprint of the model in charge. None until a scorer has recorded one."""
        with self._explained():
            return self.connection.execute("SELECT fingerprint FROM model").fetchone()[0]

    def set_model(self, fingerprint: str) -> None:
        with self._explained(), self.connection:
            self.connection.execute("UPDATE model SET fingerprint = ?", [fingerprint])

    def find(self, id: str) -> tuple[Event | None, float | None]:
        """An event and its score."""
        with self._explained():
            row = self.connection.execute(
                f"SELECT {self.columns}, {SCORE} FROM events WHERE id = ?", [id]
            ).fetchone()
        if row is None:
            return None, None
        event = dict(zip(self.schema, row[:-1], strict=True))
        return event | {"time": self._time(event["time"])}, row[-1]

    def write(self, event: Event, score: float | None) -> None:
        """Add an event, or change its label and score. It is on the disk when this returns."""
        row = event | {"time": microseconds(event["time"])} if self.dated else event
        change = f"label = excluded.label, {SCORE} = excluded.{SCORE}"
        with self._explained(), self.connection:
            self.connection.execute(
                f"{self.insert} ON CONFLICT (id) DO UPDATE SET {change}",
                [*(row[name] for name in self.schema), score],
            )

    def write_many(self, events: pl.DataFrame) -> None:
        """Add events unscored, all or none.

        A repeat may only bring a label, and withdraws no fraud.
        """
        facts = [_quoted(name) for name in self.schema if name != "label"]
        upsert = (
            f"{self.insert} ON CONFLICT (id) DO UPDATE "
            "SET label = CASE label WHEN 1 THEN 1 ELSE coalesce(excluded.label, label) END "
            f"WHERE {' AND '.join(f'{name} IS excluded.{name}' for name in facts)}"
        )
        with self._explained(), self.connection:
            for piece in events.select(list(self.schema)).iter_slices(50 * ROWS_AT_ONCE):
                typed = piece.cast(pl.Schema(self.schema)).cast(pl.Schema(self.stored))
                rows = typed.with_columns(pl.lit(None).alias(SCORE)).rows()
                if self.connection.executemany(upsert, rows).rowcount < len(rows):
                    clash = next(r for r in rows if not self.connection.execute(upsert, r).rowcount)
                    raise reused_id(clash[list(self.schema).index("id")])

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Cursor]:
        """The events as of this moment, whatever is written meanwhile."""
        with self._explained(), closing(sqlite3.connect(self.path)) as connection:
            yield connection.execute(f"SELECT {self.columns} FROM events ORDER BY time, rowid")

    def read(self, snapshot: sqlite3.Cursor) -> pl.DataFrame:
        """In time order, and at one instant in order of arrival."""
        pieces = [pl.DataFrame(schema=self.schema)]
        while rows := snapshot.fetchmany(ROWS_AT_ONCE):
            piece = pl.DataFrame(rows, self.stored, orient="row")
            pieces.append(piece.cast(pl.Schema(self.schema)))
        return pl.concat(pieces, rechunk=True)

    def _set_up(self) -> None:
        execute = self.connection.execute
        (version,) = execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise FraudlabError(f"{self.path} is in a newer format: update fraudlab.")
        kinds = {pl.String: "TEXT", pl.Float64: "REAL", pl.Int64: "INTEGER"}
        wanted = [(name, kinds[kind]) for name, kind in self.stored.items()] + [(SCORE, "REAL")]
        found = execute("SELECT name, type FROM pragma_table_info('events')").fetchall()
        # In format 1, the account GAT kept its columns in another order, and flags as integers.
        flags = {(name, "REAL") for name, kind in found if kind == "INTEGER" and name != "time"}
        fits = len(found) == len(wanted) and set(wanted) <= set(found) | flags
        if not fits and execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            raise FraudlabError(
                f"{self.path} does not hold events with this model's columns, {list(self.schema)}: "
                "name a new database."
            )
        execute("PRAGMA journal_mode = WAL")  # a rebuild reads while scoring writes
        execute("PRAGMA synchronous = FULL")  # a commit waits for the disk
        if not found:
            columns = ", ".join(f"{_quoted(name)} {kind}" for name, kind in wanted)
            present = "CHECK (id IS NOT NULL AND time IS NOT NULL)"
            self.connection.executescript(
                f"BEGIN; CREATE TABLE events ({columns}, UNIQUE (id), {present}); "
                "CREATE INDEX by_time ON events (time); PRAGMA user_version = 1; COMMIT;"
            )
        if not found or version < 2:  # a new database takes the same step as an old one
            self.connection.executescript(
                "BEGIN; CREATE TABLE model (fingerprint TEXT); INSERT INTO model VALUES (NULL); "
                f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )

    def _time(self, stored: Any) -> datetime | float:
        return EPOCH + stored * MICROSECOND if self.dated else stored

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Timeout:
            raise FraudlabError(
                f"Another scorer has {self.path} open: close it, or name another database."
            ) from None
        except (sqlite3.Error, OSError, pl.exceptions.PolarsError) as error:
            raise FraudlabError(
                f"The database {self.path} cannot be read or written ({first_line(error)}): check "
                "the file, the disk and what was being added."
            ) from None


def reused_id(id: str) -> FraudlabError:
    return FraudlabError(
        f"The id {id!r} already belongs to a different payment: a repeat may change only its label."
    )


def _stored_type(dtype: Any) -> Any:
    if dtype.is_float():
        return pl.Float64
    return (
        pl.Int64 if dtype.is_integer() or dtype.is_temporal() or dtype == pl.Boolean else pl.String
    )


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
