"""Times as people and programs write them. A cell that cannot be read is an error."""

import re
from datetime import datetime

import polars as pl

from fraudlab.datasets.values import (
    Ambiguous,
    BadCell,
    as_text,
    distinct_cells,
    per_distinct,
    refuse_first,
    spread,
)

UNIX = "unix"  # the format of counts since 1970 that fall within UNIX_SECONDS
UNIX_SECONDS = (631_152_000, 4_102_444_800)  # 1990 to 2100, so that a count's size shows its unit
TICKS_A_SECOND = (1, 10**3, 10**6, 10**9)
NO_TIME = "not a time: fill it in, or delete a row that is no payment, such as units or totals"
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_PLAIN_DATES = ("%Y-%m-%d", "%Y%m%d", "%d-%b-%Y", "%b-%d-%Y")
_LOCAL_DATES = ("%d-%b-%y", "%d-%m-%y", "%m-%d-%y", "%d-%m-%Y", "%m-%d-%Y")
_TEN_DIGITS = ("%Y%m%d%H", "%y%m%d%H%M")  # as long as a count of seconds


def parse_timestamps(
    cells: pl.Series, time_format: str | None, stated: bool = False
) -> tuple[pl.Series, str | None]:
    """Times in UTC (or as written, without a zone), and their format if it could be mistaken.

    A later file may hold too few days to show their order, so a model remembers that format and
    tries it first. One that is `stated` is the only one tried.
    """
    if cells.dtype == pl.Date or isinstance(cells.dtype, pl.Datetime):
        times = _naive(cells)
        wild = cells.is_not_null() & ~times.dt.year().is_between(1, 9999).fill_null(False)
        refuse_first(cells.to_physical(), wild, "which is a time outside the years 1 to 9999")
        return times, time_format
    distinct = distinct_cells(cells)
    text = as_text(distinct)
    if cells.dtype == pl.Float32:
        raise BadCell(cells.name, 0, cells[0], "a time rounded to fit a float: load it as text")
    if cells.dtype == pl.Float64 and (distinct > 1e15).all():  # or they would get an exponent
        text = as_text(distinct.cast(pl.Int64, strict=False)).fill_null(text)
    given = _read_format(text, time_format) if time_format else None
    misfit = f'which does not fit time_format = "{time_format}": correct the cell or the mapping'
    if given is not None and (stated or given.count() == text.count()):
        if given.has_nulls():
            unread = given.is_null() & text.is_not_null()
            refuse_first(cells, spread(cells, distinct, unread), misfit)
        return spread(cells, distinct, given), time_format

    readings = _best_readings(text)
    (best, times), *others = readings.items()
    if times.has_nulls():
        row = spread(cells, distinct, times.is_null()).arg_true()[0]
        raise BadCell(cells.name, row, cells[row], _why_not_a_time(str(cells[row] or "")))
    for other, reading in others:
        for row in spread(cells, distinct, times.ne_missing(reading)).arg_true().head(1):
            lines = [f'time_format = "{date}"' for date in readings]
            parts = "day and year" if other.startswith("%y-") else "day and month"
            doubt = f"where {parts} could be either way round"
            raise Ambiguous(cells, row, "which reads two ways" if best == UNIX else doubt, lines)
    if best in _LOCAL_DATES and given is not None and given.count():
        refuse_first(cells, spread(cells, distinct, given.is_null()), misfit)
    settles = best not in _PLAIN_DATES and not others
    return spread(cells, distinct, times), best if settles else time_format


def seconds(times: pl.Series) -> pl.Series:
    """Polars and Python round this division differently, so every time goes through Polars."""
    return times.dt.epoch("us") / 1e6


def join_times(parts: list[pl.Series], time_format: str | None) -> pl.Series:
    """A date and a time of day as one text, which `time_format` describes as a whole."""
    date_format = re.split("[ T]?%[HIRT]", time_format or "%Y-%m-%d")[0]
    first, *rest = parts
    if first.dtype == pl.Datetime and (first.dt.truncate("1d") == first).all():
        first = first.dt.date()
    if first.dtype == pl.Date:
        first = first.dt.to_string(date_format)
    texts = [as_text(first).str.replace(r"[ T]0?0:00(:00(\.0+)?)?$", "")]
    texts += [as_text(part.dt.to_string() if part.dtype == pl.Time else part) for part in rest]
    if packed := re.search(r"%H%M(%S)?$", time_format or ""):
        texts[-1] = texts[-1].str.zfill(len(packed[0]))  # as a number, 01:05:00 is 10500
    columns = pl.DataFrame({str(n): text for n, text in enumerate(texts)})
    joined = columns.select(pl.concat_str(pl.all(), separator=" ")).to_series()
    return joined.alias(" + ".join(part.name for part in parts))


def parse_time_of_day(cells: pl.Series) -> pl.Series:
    """The time since midnight."""

    def read(text: pl.Series) -> pl.Series:
        return _read_spelling("1970-01-01 " + text, "%Y-%m-%d").cast(pl.Int64)

    since_midnight = per_distinct(cells, read)
    refuse_first(cells, since_midnight.is_null(), "which is not a time of day like 06:21")
    return since_midnight.cast(pl.Duration("us"))


def _best_readings(text: pl.Series) -> dict[str, pl.Series]:
    """The format that reads most cells, then any that could be meant just as well."""
    readings = {}
    for date in _PLAIN_DATES + _LOCAL_DATES:
        readings[date] = _read_spelling(text, date)
        if date in _PLAIN_DATES and not readings[date].has_nulls():
            break
    if all(reading.has_nulls() for reading in readings.values()):
        readings[UNIX] = _read_unix(text, UNIX_SECONDS[0])
    most = max(reading.count() for reading in readings.values())
    readings = {date: times for date, times in readings.items() if times.count() == most}
    best, times = next(iter(readings.items()))
    if best in _PLAIN_DATES:
        return {best: times}
    if best == UNIX:
        rivals = {date: _read_times(text, date) for date in _TEN_DIGITS}
        readings |= {date: rival for date, rival in rivals.items() if rival.count() == most}
    elif best.endswith("%y"):
        year_first = "%y-%b-%d" if "%b" in best else "%y-%m-%d"
        rival = _read_spelling(text, year_first)
        # Taken for years, the days of a month scatter a table over decades.
        scatter = times.dt.year().n_unique() - rival.dt.year().n_unique()
        as_likely = scatter >= -1 and rival.count() == most and "%b" not in best
        if as_likely or (scatter > 1 and rival.count() > most / 2):
            readings[year_first] = rival
    return readings


def _why_not_a_time(cell: str) -> str:
    if re.fullmatch(r"[34]\d{4}([.,]\d+)?", cell):
        return (
            "which may be a spreadsheet's count of days: format the column as dates and save it "
            "again, or give label_delay as a plain number if time is one"
        )
    if re.fullmatch(r"\d[.,]\d+E\+\d+", cell):
        return "a time that has been rounded, as spreadsheets do: export it again as text"
    if not re.search(r"\d", cell):
        return NO_TIME
    return (
        'which is not a time like the others: add a line like time_format = "%d/%m/%Y %H:%M" to '
        "the mapping, or give label_delay as a plain number if time is one"
    )


def _read_format(text: pl.Series, time_format: str) -> pl.Series:
    if time_format in ("%s", UNIX):
        return _read_unix(text, UNIX_SECONDS[0] if time_format == UNIX else -UNIX_SECONDS[1])
    times = _read_times(text, time_format)
    return times.fill_null(_read_spelling(text, time_format)) if times.has_nulls() else times


def _read_unix(text: pl.Series, earliest: int) -> pl.Series:
    """Seconds, milli-, micro- or nanoseconds since 1970: whichever unit most cells fit."""
    # A short number with an exponent has been rounded to hours or days.
    exact = text.str.contains(r"^-?\d+(\.\d+)?$|^\d\.\d{8,}e\+?\d+$").fill_null(False)
    counts = text.cast(pl.Float64, strict=False).set(~exact, None)
    fits = {
        ticks: (counts / ticks).is_between(
            earliest if ticks == 1 else UNIX_SECONDS[0], UNIX_SECONDS[1]
        )
        for ticks in TICKS_A_SECOND
    }
    ticks = max(fits, key=lambda ticks: fits[ticks].sum())
    microseconds = (counts * (10**6 / ticks)).round().cast(pl.Int64, strict=False)
    if ticks > 10**6:  # more digits than a float holds
        microseconds = (text.cast(pl.Int64, strict=False) // 1_000).fill_null(microseconds)
    return microseconds.set(~fits[ticks].fill_null(False), None).cast(pl.Datetime("us"))


def _read_spelling(text: pl.Series, date: str) -> pl.Series:
    """Read times whose date has the parts of `date`, whatever their separators and clock."""
    date = date.split(" ")[0].replace("/", "-").replace(".", "-")
    if len(text) > 200 and _read_spelling(text.head(200), date).is_null().all():
        return pl.repeat(None, len(text), dtype=pl.Datetime("us"), eager=True)
    times = _read_times(text, f"{date} %H:%M:%S")
    if not times.has_nulls():
        return times
    text = (
        text.str.to_uppercase()
        .str.replace(r"^(\w+)[-/. ]+(\w+)[-/., ]+(\d+)[T, ]*", "$1-$2-$3 ")
        .str.replace(r"\b(JAN|FEB|MAR|APR|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]+", "$1")
        .str.replace(r" ?(?:UTC|GMT)([-+]\d\d(:?\d\d)?)$", "$1")
        .str.replace(r" ?(Z|UTC|GMT)$", "+0000")
        .str.strip_chars()
    )
    for clock in (*_CLOCKS, "%H:%M:%S%.f%#z", "%H:%M:%S%.f %#z", "%H:%M%#z", ""):
        if times.has_nulls():
            times = times.fill_null(_read_times(text, f"{date} {clock}".strip()))
    return times


def _read_times(text: pl.Series, time_format: str) -> pl.Series:
    if time_format.endswith("%H"):  # Polars wants minutes with hours
        text, time_format = text + ":00", time_format + ":%M"
    try:
        times = text.str.to_datetime(time_format, time_unit="us", strict=False, cache=False)
    except pl.exceptions.ComputeError:  # a format that Polars rejects fits no cell
        return pl.repeat(None, len(text), dtype=pl.Datetime("us"), eager=True)
    times = _naive(times)
    # %Y takes "18" for the year 18, which would hide the reading with %y.
    wild = ~times.is_between(datetime(1000, 1, 1), datetime.max).fill_null(True)
    return times.set(wild, None) if wild.any() else times


def _naive(times: pl.Series) -> pl.Series:
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        times = times.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return times.cast(pl.Datetime("us"), strict=False)
