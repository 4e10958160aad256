"""One raw payment is read exactly as the batch reader reads it, or refused."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fraudlab.datasets import from_frame, simulate_bank, tabformer
from fraudlab.datasets.values import BadCell, parse_ids, parse_numbers
from fraudlab.errors import FraudlabError
from fraudlab.serving.live.events import Cells, clock_of, read_payment
from tests.worlds import MAPPING, random_frame

PAYMENT = random_frame().row(0, named=True)


def outcome(read):
    try:
        return read()
    except BadCell, FraudlabError:
        return "refused"


@settings(max_examples=150)
@given(st.text("019-+.,eE$ aÉ\t", max_size=6))
@example("1,000")
@example("-7.0")
@example("3.5E+18")
@example("$-292.00")
def test_the_short_cuts_agree_with_the_batch_reader(text):
    cells, column = Cells({"x": text}), pl.Series("x", [text])
    for fold in (False, True):
        assert outcome(lambda: cells.name("x", fold)) == outcome(lambda: parse_ids(column, fold)[0])  # noqa: B023
    if "e" not in text.lower():  # a power of ten may be refused as too large
        assert outcome(lambda: cells.number("x")) == outcome(lambda: parse_numbers(column)[0][0])


@given(st.floats() | st.integers(-5, 10**16).map(float))
def test_a_float_is_named_as_the_batch_reader_names_it(number):
    cells, column = Cells({"x": number}), pl.Series("x", [number])
    for fold in (False, True):
        assert outcome(lambda: cells.name("x", fold)) == outcome(lambda: parse_ids(column, fold)[0])  # noqa: B023


@pytest.mark.parametrize(
    "change",
    [
        {"when": "2024-01-05T10:11:12.5", "value": "$-12.30", "payer": 7, "fraud": "Yes"},
        {"when": "5 Jan 2024 10:11", "value": "(1.234,50)", "payer": " 007 ", "kind": "CHIP"},
        {"when": datetime(2024, 1, 5, tzinfo=UTC), "payee": 12.0, "fraud": True, "ref": 5},
        {"when": date(2024, 1, 5), "value": float("nan"), "payee": None, "kind": "", "fraud": None},
        {"when": "2024-01-05T10:11:12+02:00", "value": Decimal("1.10"), "payer": np.int64(3)},
    ],
)
def test_a_payment_is_the_batch_readers_row(change):
    table = from_frame(pl.DataFrame([PAYMENT | change]), MAPPING)
    event = read_payment(PAYMENT | change, MAPPING)
    assert list(event.items()) == list(table.rows.drop("source_row").row(0, named=True).items())
    assert clock_of(event["time"]) == table.clock[0]


def test_tabformer_rows_as_text_and_names_in_another_case():
    frame = simulate_bank(1_000).transactions.head(30)
    wanted = from_frame(frame).rows.sort("source_row").drop("source_row").to_dicts()
    raw = frame.cast(pl.String).rename(str.upper).with_columns(id=1).to_dicts()
    assert [read_payment(row, tabformer.MAPPING) for row in raw] == [
        w | {"id": "1"} for w in wanted
    ]
    evening = [read_payment(raw[0] | {"TIME": t}, tabformer.MAPPING) for t in ("21:05", "9:05 PM")]
    assert evening[0] == evening[1]
    for change in ({"MONTH": "13"}, {"DAY": "1.5"}, {"YEAR": None}):
        with pytest.raises(FraudlabError, match="not a date"):
            read_payment(raw[0] | change, tabformer.MAPPING)


@pytest.mark.parametrize(
    ("raw", "advice"),
    [
        ([1, 2], "must be a dict"),
        ({k: v for k, v in PAYMENT.items() if k != "payee"}, "has no 'payee'"),
        (PAYMENT | {"ref": " "}, "needs an id"),
        (PAYMENT | {"when": None}, "needs a time"),
        (PAYMENT | {"when": "2024-13-45 10:00:00"}, "not a time"),
        (PAYMENT | {"value": 1e31}, "too large"),
        (PAYMENT | {"value": [3]}, "is a list"),
        (PAYMENT | {"payer": "x" * 1001}, "limit of 1,000"),
        (PAYMENT | {"payer": "\ud800"}, "cannot be read"),
        (PAYMENT | {"payer": "3.52721E+18"}, "rounded"),
        (PAYMENT | {"fraud": 2}, "not 1/0"),
    ],
)
def test_a_bad_payment_is_explained(raw, advice):
    with pytest.raises(FraudlabError, match=advice):
        read_payment(raw, MAPPING)
