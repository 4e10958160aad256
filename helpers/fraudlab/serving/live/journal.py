"""The SQLite database of every event and label. All that a scorer holds can be rebuilt from it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from fraudlab.datasets.labels import BEFORE, DATING, LABEL_COLUMNS, NOT_FACTS, TIME, with_dating
from fraudlab.errors import FraudlabError, first_line
from fraudlab.serving.live.events import EPOCH, MICROSECOND, Event, clock_of, microseconds
from fraudlab.serving.live.start import Start, as_pieces, stored_rows

FORMAT_VERSION = 2
ROWS_AT_ONCE = 2_000  # few enough that a rebuild never keeps the interpreter for long
SCORE, STALE = "_score", "_stale"
ADDED_IN_2 = {TIME: "REAL", BEFORE: "INTEGER", STALE: "INTEGER"}


class ReusedId(FraudlabError):
    def __init__(self, id: str) -> None:
        super().__init__(
            f"The id {id!r} already belongs to a different payment: a repeat may change only its "
            "label."
        )


class UnknownId(FraudlabError):
    def __init__(self, id: str) -> None:
        super().__init__(f"No payment has the id {id!r}: send it before its label.")


class DatabaseFault(FraudlabError):
    """The fault is not in what was sent."""


@dataclass(frozen=True)
class Scored:
    """`repeat`: the id was known. `stale`: part of the graph was waiting for a rebuild."""

    score: float | None
    repeat: bool = False
    stale: bool = False


class Journal:
    """`events` has the columns of `schema` and each score given, and `model` the model in charge.

    `history` has the payments that the database started with. One that changes moves to `events`.
    A timestamp is kept as microseconds since 1970. The caller uses it from one thread at a time.
    Until `open` is called it can only take a `snapshot`, which disturbs no scorer.
    """

    def __init__(self, path: Path, schema: dict[str, Any]) -> None:
        self.path, self.schema = path.absolute(), (schema := schema | DATING)
        self.stored = {name: _stored_type(dtype) for name, dtype in schema.items()}
        self.start = Start(pl.DataFrame(schema=schema))
        self.dated = schema["time"].is_temporal()
        self.columns = ", ".join(map(_quoted, schema))
        marks = ", ".join("?" * (len(schema) + 2))
        self.insert = f"INSERT INTO events ({self.columns}, {SCORE}, {STALE}) VALUES ({marks})"
        change = _taking([*LABEL_COLUMNS, SCORE, STALE])
        self.upsert = f"{self.insert} ON CONFLICT (id) DO UPDATE SET {change}"

    def open(self) -> None:
        # Two scorers on one database would each miss the other's payments.
        self.lock = FileLock(f"{self.path.resolve()}.lock", timeout=0, thread_local=False)
        with self._explained():
            self.lock.acquire()
            try:
                self.connection = sqlite3.connect(self.path, check_same_thread=False)
                self._set_up()
                self.start = Start(stored_rows(self.connection, pl.Schema(self.schema)))
            except BaseException:
                self.lock.release()
                raise

    def close(self) -> None:
        self.connection.close()
        self.lock.release()

    def start_with(self, history: pl.DataFrame) -> None:
        """For a database that holds no payment yet."""
        with self._explained(), self.connection:
            rows = with_dating(history).select(list(self.schema)).cast(pl.Schema(self.schema))
            self.connection.executemany("INSERT INTO history VALUES (?)", as_pieces(rows))
        self.start = Start(rows)

    def newest(self) -> float | None:
        """The clock of the latest event."""
        with self._explained():
            (time,) = self.connection.execute("SELECT max(time) FROM events").fetchone()
        times: list[Any] = [
            time if time is None else self._time(time),
            self.start.rows["time"].max(),
        ]
        return max((clock_of(each) for each in times if each is not None), default=None)

    def model(self) -> str | None:
        """The fingerprint of the model in charge. None until a scorer has recorded one."""
        with self._explained():
            return self.connection.execute("SELECT fingerprint FROM model").fetchone()[0]

    def set_model(self, fingerprint: str) -> None:
        with self._explained(), self.connection:
            self.connection.execute("UPDATE model SET fingerprint = ?", [fingerprint])

    def find(self, id: str) -> tuple[Event | None, Scored]:
        """An event and the answer that it got."""
        with self._explained():
            row = self.connection.execute(
                f"SELECT {self.columns}, {SCORE}, {STALE} FROM events WHERE id = ?", [id]
            ).fetchone()
        if row is None:
            event = self.start.find(id)
            return event, Scored(None, repeat=bool(event))
        event = dict(zip(self.schema, row[:-2], strict=True))
        return event | {"time": self._time(event["time"])}, Scored(row[-2], True, bool(row[-1]))

    def write(self, event: Event, answer: Scored) -> None:
        """Add an event, or change its label and score. Outside a `transaction`, this commits."""
        row = event | {"time": microseconds(event["time"])} if self.dated else event
        with (
            self._explained(),
            nullcontext() if self.connection.in_transaction else self.connection,
        ):
            self.connection.execute(
                self.upsert,
                [*map(row.get, self.schema), answer.score, answer.stale],
            )

    def write_answers(self, answers: dict[str, Scored]) -> None:
        """By id, in the `transaction` that added their events."""
        self.connection.executemany(
            f"UPDATE events SET {SCORE} = ?, {STALE} = ? WHERE id = ?",
            [(answer.score, answer.stale, id) for id, answer in answers.items()],
        )

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What is written inside reaches the disk together, or not at all."""
        with self._explained(), self.connection:
            self.connection.execute("BEGIN")
            yield

    def write_many(self, events: pl.DataFrame) -> None:
        """Add events unscored, all or none.

        A repeat may only bring a label, which prevails as it would in `pipeline.repeats`.
        """
        facts = [_quoted(name) for name in self.schema if name not in NOT_FACTS]
        merits = f"""({{0}}.label IS 0 AND {{0}}."{BEFORE}" IS 1, coalesce({{0}}.label, -1),
            -coalesce({{0}}."{TIME}", 9e999))"""
        prevails = f"{merits.format('excluded')} > {merits.format('events')}"
        change = ", ".join(
            f"{name} = iif({prevails}, excluded.{name}, {name})"
            for name in map(_quoted, LABEL_COLUMNS)
        )
        upsert = (
            f"{self.insert} ON CONFLICT (id) DO UPDATE SET {change} "
            f"WHERE {' AND '.join(f'{name} IS excluded.{name}' for name in facts)}"
        )
        with self._explained(), self.connection:
            for rows in self._as_stored(self.start.rows.join(events.select("id"), "id", "semi")):
                self.connection.executemany(f"{self.insert} ON CONFLICT (id) DO NOTHING", rows)
            for rows in self._as_stored(with_dating(events).select(list(self.schema))):
                if self.connection.executemany(upsert, rows).rowcount < len(rows):
                    clash = next(r for r in rows if not self.connection.execute(upsert, r).rowcount)
                    raise ReusedId(clash[list(self.schema).index("id")])

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Cursor]:
        """The events as of this moment, whatever is written meanwhile."""
        with self._explained(), closing(sqlite3.connect(self.path)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            # With no table's name before it, SQLite would take an unknown column for a text.
            columns = ", ".join(
                "NULL" if version < 2 and name in DATING else f"events.{_quoted(name)}"
                for name in self.schema
            )
            yield connection.execute(f"SELECT {columns} FROM events")

    def read(self, snapshot: sqlite3.Cursor) -> pl.DataFrame:
        """All payments, in no order."""
        schema, first, connection = pl.Schema(self.schema), self.start.rows, snapshot.connection
        if first.is_empty() and connection.execute("PRAGMA user_version").fetchone()[0] > 1:
            first = stored_rows(connection, schema)
        pieces = [pl.DataFrame(schema=schema)]
        while rows := snapshot.fetchmany(ROWS_AT_ONCE):
            piece = pl.DataFrame(rows, self.stored, orient="row")
            pieces.append(piece.cast(schema))
        events = pl.concat(pieces, rechunk=True)
        unchanged = first.filter(~pl.col("id").is_in(events["id"].implode()))
        return pl.concat([unchanged, events], rechunk=True)

    def _as_stored(self, events: pl.DataFrame) -> Iterator[list[tuple]]:
        unscored = [pl.lit(None).alias(name) for name in (SCORE, STALE)]
        for piece in events.iter_slices(50 * ROWS_AT_ONCE):
            typed = piece.cast(pl.Schema(self.schema)).cast(pl.Schema(self.stored))
            yield typed.with_columns(unscored).rows()

    def _set_up(self) -> None:
        execute = self.connection.execute
        (version,) = execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise FraudlabError(f"{self.path} is in a newer format: update fraudlab.")
        kinds = {pl.String: "TEXT", pl.Float64: "REAL", pl.Int64: "INTEGER"}
        wanted = [(name, kinds[kind]) for name, kind in self.stored.items()] + [(SCORE, "REAL")]
        found = execute("SELECT name, type FROM pragma_table_info('events')").fetchall()
        wanted, found = ([c for c in each if c[0] not in ADDED_IN_2] for each in (wanted, found))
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
        # A checkpoint stalls its commit. By default, one commit in a hundred would make one.
        execute("PRAGMA wal_autocheckpoint = 10000")
        if not found:
            columns = ", ".join(f"{_quoted(name)} {kind}" for name, kind in wanted)
            present = "CHECK (id IS NOT NULL AND time IS NOT NULL)"
            self.connection.executescript(
                f"BEGIN; CREATE TABLE events ({columns}, UNIQUE (id), {present}); "
                "CREATE INDEX by_time ON events (time); PRAGMA user_version = 1; COMMIT;"
            )
        if not found or version < 2:  # a new database takes the same step as an old one
            added = (
                f"ALTER TABLE events ADD {_quoted(n)} {kind};" for n, kind in ADDED_IN_2.items()
            )
            self.connection.executescript(
                "BEGIN; CREATE TABLE model (fingerprint TEXT); INSERT INTO model VALUES (NULL); "
                f"CREATE TABLE history (parquet BLOB); {' '.join(added)} "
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
            raise DatabaseFault(
                f"The database {self.path} cannot be read or written ({first_line(error)}): check "
                "the file, the disk and what was being added."
            ) from None


def _taking(names: list[str]) -> str:
    return ", ".join(f"{name} = excluded.{name}" for name in map(_quoted, names))


def _stored_type(dtype: Any) -> Any:
    if dtype.is_float():
        return pl.Float64
    return (
        pl.Int64 if dtype.is_integer() or dtype.is_temporal() or dtype == pl.Boolean else pl.String
    )


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
