"""The history features' window counts, means and delayed fraud rates, in other libraries.

Each rival takes a frame in time order with `time` in whole units, the entities, `amount` and
`label`, none of them empty. It finds the same totals in its own way, and they share the last step.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pandas
import polars as pl

ALL_TIME = 2**31  # seconds, which is 68 years
Totals = dict[str, Any]  # by name: Series, arrays or SQL


class Window(NamedTuple):
    """The totals of `measures` over the `length` before a payment, without or with its far end."""

    name: str
    length: int
    closed: str
    measures: tuple[str, ...]


def windows_of(lengths: dict[str, int], delay: int) -> list[Window]:
    """A delayed window is a longer one, less the delay's own."""
    shortest, *longer = lengths
    spent = dict.fromkeys(longer[:2], ("cents",))
    return [
        Window("ever", ALL_TIME, "left", ("n", "size", "cents", "label")),
        *(
            Window(name, lengths[name], "left", ("n", "size", *spent.get(name, ())))
            for name in (shortest, *longer)
        ),
        Window("young", delay, "none", ("n", "label")),
        *(Window(f"late_{name}", lengths[name] + delay, "none", ("n", "label")) for name in longer),
    ]


def features(totals: Totals, kind: str, lengths: dict[str, int]) -> Iterator[tuple[str, Any]]:
    def mean(measure: str, window: str) -> Any:
        return totals[f"{measure}_{window}"] / totals[f"n_{window}"]

    usual, names = mean("size", "ever"), list(lengths)
    yield f"{kind}.usual_amount", usual / 1000
    for name in names:
        yield f"{kind}.payments_{name}", totals[f"n_{name}"]
        yield f"{kind}.amounts_{name}_over_usual", (mean("size", name) - usual) / 1000
    for name in names[1:3]:
        yield f"{kind}.spending_{name}_over_usual", mean("cents", name) / mean("cents", "ever")
    for suffix, window in {"": "ever", **{f"_{n}": f"late_{n}" for n in names[1:]}}.items():
        frauds = totals[f"label_{window}"] - totals["label_young"]
        yield f"{kind}.frauds{suffix}", frauds
        yield f"{kind}.fraud_rate{suffix}", frauds / (totals[f"n_{window}"] - totals["n_young"])


def measures(frame: pl.DataFrame) -> pl.DataFrame:
    amount = pl.col("amount").abs()
    return frame.with_columns(
        pl.col("label").cast(pl.Int32),
        n=pl.lit(1, pl.Int32),
        size=(amount.log1p() * 1000).round().cast(pl.Int64),
        cents=(amount * 100).round().cast(pl.Int64),
    )


def _polars(totals_of: Callable[[pl.DataFrame, list[Window]], pl.DataFrame]) -> Callable[..., Any]:
    def rival(frame: pl.DataFrame, kinds: list[str], lengths: dict[str, int], delay: int) -> Any:
        rows, windows, parts = measures(frame).with_row_index(), windows_of(lengths, delay), []
        for kind in kinds:
            by_key = rows.with_columns(key=pl.col(kind).to_physical()).sort(
                "key", maintain_order=True
            )
            totals = totals_of(by_key, windows)
            found = features({name: pl.col(name) for name in totals.columns}, kind, lengths)
            found = totals.lazy().select(**dict(found)).cast(pl.Float32).collect()
            parts.extend(found[by_key["index"].arg_sort()])
        return pl.DataFrame(parts)

    return rival


def _grouped(rows: pl.DataFrame, windows: list[Window]) -> pl.DataFrame:
    queries = [
        rows.lazy()
        .rolling("time", period=f"{length}i", closed=closed, group_by="key")
        .agg(pl.sum(*measures).name.suffix(f"_{name}"))
        .drop("time", "key")
        for name, length, closed, measures in windows
    ]
    return pl.DataFrame([column for part in pl.collect_all(queries) for column in part])


def _on_one_axis(rows: pl.DataFrame, windows: list[Window]) -> pl.DataFrame:
    """With the keys far apart on one time axis, nothing needs grouping."""
    axis = rows["key"].cast(pl.Int64) * 4 * ALL_TIME + rows["time"]
    sums = {
        f"{measure}_{name}": pl.col(measure).rolling_sum_by("axis", f"{length}i", closed=closed)
        for name, length, closed, measures in windows
        for measure in measures
    }
    return rows.with_columns(axis=axis.set_sorted()).select(**sums).fill_null(0)


def in_duckdb(frame: pl.DataFrame, kinds: list[str], lengths: dict[str, int], delay: int) -> Any:
    rows, parts = measures(frame).with_row_index(), []
    for kind in kinds:
        keyed = rows.select(
            "index", "time", "n", "size", "cents", "label", key=pl.col(kind).to_physical()
        )
        sums = [
            f"coalesce(sum({measure}) OVER (PARTITION BY key ORDER BY time RANGE BETWEEN "
            f"{'UNBOUNDED' if length == ALL_TIME else length - (closed == 'none')} PRECEDING AND "
            f"1 PRECEDING), 0)::BIGINT AS {measure}_{name}"
            for name, length, closed, measures in windows_of(lengths, delay)
            for measure in measures
        ]
        totals = duckdb.from_arrow(keyed.to_arrow()).query(
            "keyed", f"SELECT index, {', '.join(sums)} FROM keyed"
        )
        columns = features(
            {name: duckdb.ColumnExpression(name) for name in totals.columns}, kind, lengths
        )
        found = totals.select(
            "index", *(each.cast("FLOAT").alias(name) for name, each in columns)
        ).pl()
        parts.extend(found.drop("index")[found["index"].arg_sort()])
    return pl.DataFrame(parts)


def in_pandas(frame: pl.DataFrame, kinds: list[str], lengths: dict[str, int], delay: int) -> Any:
    rows, columns = measures(frame).with_columns(pl.col(kinds).to_physical()).to_pandas(), {}
    for kind in kinds:
        by_key, totals = rows.sort_values(kind, kind="stable"), {}
        axis = by_key[kind].to_numpy(np.int64) * 4 * ALL_TIME + by_key["time"].to_numpy()
        # pandas would let a payment see those before it at its own instant, so merge each instant.
        instants = by_key[["n", "size", "cents", "label"]].groupby(axis, sort=False).sum()
        place = np.empty(len(rows), int)
        place[by_key.index] = np.cumsum(np.diff(axis, prepend=axis[0]) > 0)
        instants.index = pandas.to_datetime(instants.index)  # which counts them as nanoseconds
        for name, length, closed, some in windows_of(lengths, delay):
            rolling = instants[list(some)].rolling(
                f"{length}ns", closed=closed.replace("none", "neither")
            )
            totals |= {
                f"{m}_{name}": each.to_numpy() for m, each in rolling.sum().fillna(0).items()
            }
        with np.errstate(all="ignore"):
            columns |= {
                n: each.astype(np.float32)[place] for n, each in features(totals, kind, lengths)
            }
    return pl.DataFrame(columns)


RIVALS = {
    "Polars, rolling": _polars(_grouped),
    "Polars, rolling_sum_by": _polars(_on_one_axis),
    "DuckDB": in_duckdb,
    "pandas": in_pandas,
}
