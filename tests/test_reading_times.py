"""A time is read as it was meant, or the reader asks. Batch and live agree."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl
import pytest

from fraudlab.datasets import from_frame
from fraudlab.errors import FraudlabError
from fraudlab.serving.live.events import read_payment
from tests.worlds import MAPPING

TIMES = pl.Series([datetime(2024, 1, 1, 1, 5) + timedelta(hours=37 * n) for n in range(40)])
REST = {"payer": "c", "payee": "m", "value": 1, "kind": "chip", "fraud": 0}


def payments(**columns):
    constants = {name: pl.lit(value) for name, value in REST.items() if name not in columns}
    return pl.DataFrame(columns).with_columns(ref=pl.int_range(pl.len()), **constants)


def times_of(frame, mapping=MAPPING):
    table = from_frame(frame, mapping)
    times = table.rows.sort("source_row")["time"].to_list()
    live = [read_payment(row, table.mapping)["time"] for row in frame.head(3).to_dicts()]
    assert live == times[:3]
    return times


@pytest.mark.parametrize("order", ["%y-%m-%d", "%y/%m/%d", "%d/%m/%y", "%m/%d/%y", "%d.%m.%y"])
@pytest.mark.parametrize("days", [slice(0, 40), slice(15, 16), slice(14, 18), slice(0, 5)])
def test_two_digit_years_are_right_or_a_question_with_the_right_answer(order, days):
    frame = payments(when=TIMES[days].dt.to_string(f"{order} %H:%M"))
    try:
        times = times_of(frame)
    except FraudlabError as error:
        answer = re.sub("[/.]", "-", order)
        assert f'time_format = "{answer}"' in str(error)
        times = times_of(frame, replace(MAPPING, time_format=answer))
    assert times == TIMES[days].to_list()


def test_two_digit_years_last_need_no_question_and_a_typo_does_not_turn_them():
    for order in ("%d/%m/%y", "%m/%d/%y", "%d-%b-%y"):
        assert times_of(payments(when=TIMES.dt.to_string(f"{order} %H:%M"))) == TIMES.to_list()
    for order, typo in (("%d-%m-%y", "31-02-24"), ("%y-%m-%d", "24-02-31")):
        with pytest.raises(FraudlabError, match="column 'when'"):
            times_of(payments(when=TIMES.dt.to_string(order).scatter(30, typo)))
    with pytest.raises(FraudlabError, match="day and year"):
        times_of(payments(when=TIMES.dt.to_string("%y-%b-%d")))


@pytest.mark.parametrize("when", ["03/25/2024 10:00", "2024-03-25 10:00:00", "1711360800"])
def test_a_stated_format_is_the_only_one_and_a_settled_one_a_preference(when):
    frame, stated = payments(when=[when]), replace(MAPPING, time_format="%d/%m/%Y %H:%M")
    day_first = payments(when=TIMES.dt.to_string("%d/%m/%Y %H:%M"))
    settled = from_frame(day_first, MAPPING).mapping
    assert times_of(frame, settled) == [datetime(2024, 3, 25, 10)]
    for mapping in (
        from_frame(day_first, stated).mapping,
        replace(settled, time_format="%d.%m.%Y"),
    ):
        with pytest.raises(FraudlabError, match=r"row 1: .* does not fit time_format"):
            from_frame(frame, mapping)
        with pytest.raises(FraudlabError, match="does not fit time_format"):
            read_payment(frame.row(0, named=True), mapping)


def test_a_stated_decimal_mark_is_not_overruled_by_one_cell():
    frame = payments(when=TIMES[:3], value=["1.250", "2.500", "12.5"])
    with pytest.raises(FraudlabError, match=r"row 3: .* does not fit decimal"):
        from_frame(frame, replace(MAPPING, decimal=","))
    settled = from_frame(frame.with_columns(value=pl.lit("0,5")), MAPPING).mapping
    assert from_frame(frame, settled).rows["amount"].to_list() == [1.25, 2.5, 12.5]


@pytest.mark.parametrize("time_format", [None, "%s"])
@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64, pl.String])
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_unix_time_in_any_unit(unit, dtype, time_format):
    frame = payments(when=TIMES.dt.epoch(unit).cast(dtype))
    assert times_of(frame, replace(MAPPING, time_format=time_format)) == TIMES.to_list()


def test_unix_time_keeps_its_fractions_and_small_counts_need_the_format():
    for when in ("1704067200.123456", 1704067200123456, "1704067200123456789"):
        assert times_of(payments(when=[when])) == [datetime(2024, 1, 1, 0, 0, 0, 123456)]
    stated = replace(MAPPING, time_format="%s")
    assert times_of(payments(when=[86_400]), stated) == [datetime(1970, 1, 2)]
    with pytest.raises(FraudlabError, match="label_delay as a plain number"):
        times_of(payments(when=[86_400]))


@pytest.mark.parametrize("time_format", [None, "%s"])
@pytest.mark.parametrize("wild", ["9" * 30, "-" + "9" * 18, "1704067200", "1.70407E+12", "inf"])
def test_a_wild_count_is_named(wild, time_format):
    frame = payments(when=TIMES.dt.epoch("ms").cast(pl.String).scatter(7, wild))
    with pytest.raises(FraudlabError, match="row 8: column 'when'"):
        from_frame(frame, replace(MAPPING, time_format=time_format))


def test_other_numbers_are_not_taken_for_unix_time():
    for packed in ("%Y%m%d%H", "%y%m%d%H%M"):
        hours = [time.replace(minute=0) for time in TIMES]
        frame = payments(when=[int(time.strftime(packed)) for time in hours])
        with pytest.raises(FraudlabError, match=f'reads two ways.*"{packed}"'):
            times_of(frame)
        assert times_of(frame, replace(MAPPING, time_format=packed)) == hours
    with pytest.raises(FraudlabError, match="spreadsheet's count of days"):
        times_of(payments(when=["45292.5"]))
    with pytest.raises(FraudlabError, match="outside the years"):
        times_of(payments(when=pl.Series([1704067200 * 10**9]).cast(pl.Datetime("us"))))


@pytest.mark.parametrize("time_format", ["dd/mm/yyyy", "%", "%M", "%H:%M", "%Q"])
def test_a_format_that_is_none_is_named(time_format):
    with pytest.raises(FraudlabError, match="does not fit time_format"):
        times_of(payments(when=["31/01/2024"]), replace(MAPPING, time_format=time_format))


@pytest.mark.parametrize(
    ("day", "clock", "time_format"),
    [
        (TIMES.dt.to_string("%Y-%m-%d"), TIMES.dt.to_string("%H:%M:%S"), None),
        (TIMES.dt.to_string("%d/%m/%Y"), TIMES.dt.to_string("%-I:%M %p"), None),
        (TIMES.dt.to_string("%Y-%m-%d 00:00:00"), TIMES.dt.to_string("%H:%M"), None),
        (TIMES.dt.date(), TIMES.dt.time(), None),
        (TIMES.dt.truncate("1d"), TIMES.dt.time(), "%d/%m/%Y %H:%M"),
        (TIMES.dt.to_string("%Y%m%d"), TIMES.dt.to_string("%H%M%S").cast(int), "%Y%m%d %H%M%S"),
    ],
)
def test_date_and_time_in_two_columns(day, clock, time_format):
    mapping = replace(MAPPING, time=["day", "clock"], time_format=time_format)
    assert times_of(payments(day=day, clock=clock), mapping) == TIMES.to_list()
    with pytest.raises(FraudlabError, match=r"row 3: column 'day \+ clock' has an empty cell"):
        times_of(payments(day=day, clock=clock.clone().scatter(2, None)), mapping)
