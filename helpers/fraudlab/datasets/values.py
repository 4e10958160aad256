"""Cells as people write them, turned into numbers, labels and ids.

Every parser accounts for every cell: one that it cannot read is an error, never a null.
"""

from collections.abc import Callable, Sequence
from typing import cast

import polars as pl

from fraudlab.errors import FraudlabError

LABELS = dict.fromkeys(("1", "yes", "y", "true", "t", "fraud", "fraudulent"), 1) | dict.fromkeys(
    ("0", "no", "n", "false", "f", "legitimate", "legit", "genuine"), 0
)
MISSING = ["na", "n/a", "#n/a", "nan", "null", "none", "-"]
FEW_CELLS = 1_000
LARGEST_NUMBER = 1e30  # trees work in 32-bit floats
_PLAIN_NUMBER = r"^-?[0-9]+(\.[0-9]{1,2})?$"  # which reads only one way
_CURRENCIES = r"usd|eur|gbp|chf|aud|cad|nzd|jpy|cny|inr|brl|mxn|zar|pln|sek|dkk|nok|kr\.?|zł"


class BadCell(FraudlabError):
    """A cell that cannot be read. The reader, which knows the file, words the message."""

    def __init__(self, column: str, row: int, value: object, problem: str) -> None:
        shown = "an empty cell" if value is None else repr(str(value)[:60])
        super().__init__(f"column '{column}' has {shown}, {problem}")
        self.row = row


class Ambiguous(BadCell):
    """A cell that reads two ways. Either of the mapping's `lines` would settle it."""

    def __init__(self, cells: pl.Series, row: int, doubt: str, lines: list[str]) -> None:
        problem = f"{doubt}: add {' or '.join(lines)} to the mapping"
        super().__init__(cells.name, row, cells[row], problem)
        self.lines = lines


def refuse_first(cells: pl.Series, bad: pl.Series, problem: str) -> None:
    if bad.any():
        row = bad.arg_true()[0]
        raise BadCell(cells.name, row, cells[row], problem)


def parse_ids(cells: pl.Series, fold_case: bool = False, repeats: bool = True) -> pl.Series:
    """Ids and categories stay text, so leading zeros and 19 digits survive."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
        exact_below = 2**53 if cells.dtype == pl.Float64 else 2**24
        problem = "an id that has been rounded to fit a float: load the column as text"
        refuse_first(cells, (cells.abs() >= exact_below) & (not fold_case), problem)
    distinct = distinct_cells(cells)
    text = as_text(distinct)
    rounded = distinct.filter(text.str.contains(r"^-?\d([.,]\d+)?[eE]\+\d+$"))
    if not fold_case and len(rounded):
        refuse_first(
            cells,
            cells.is_in(rounded.implode()),
            "an id that has been rounded, as spreadsheets do: export it again with ids as text",
        )
    text = text.str.replace(r"^(-?\d+)[.,]0$", "$1")  # ids that passed through a float column
    grouped = text.str.contains(r"^-?\d{1,3}(,\d{3})+$").fill_null(False)  # or a number format
    text = text.str.replace_all(",", "", literal=True).zip_with(grouped, text)
    text = text.str.normalize("NFKC").str.to_lowercase() if fold_case else text
    return spread(cells, distinct, text.cast(pl.Categorical) if repeats else text)


def join_ids(parts: list[pl.Series]) -> pl.Series:
    """One id from several, such as a bank and an account number. It is empty if any part is."""
    # Escaped, so that "a/b" with "c" is not "a" with "b/c".
    escaped = pl.all().cast(pl.String).str.replace_all(r"[\\/]", r"\$0")
    ids = pl.LazyFrame({str(n): parse_ids(cells) for n, cells in enumerate(parts)})
    joined = ids.select(pl.concat_str(escaped, separator="/").cast(pl.Categorical))
    return joined.collect(engine="streaming").to_series()


def parse_labels(cells: pl.Series, unlabelled: Sequence[str | float] = ()) -> pl.Series:
    """1 for fraud, 0 for legitimate, null for not known."""
    text = parse_ids(cells, fold_case=True)
    unknown = [str(value).strip().lower().removesuffix(".0") for value in unlabelled]
    meanings = LABELS | dict.fromkeys([*MISSING, *unknown])
    refuse_first(
        cells,
        per_distinct(text, lambda words: ~words.is_in(list(meanings))),
        "which is not 1/0, yes/no or true/false: if it means not known, list it in the "
        "mapping's unlabelled = [...]",
    )
    return per_distinct(text, lambda words: words.replace_strict(meanings, return_dtype=pl.Int8))


def parse_numbers(
    cells: pl.Series, decimal: str | None = None, money: bool = False, stated: bool = False
) -> tuple[pl.Series, str | None]:
    """The numbers, and the decimal mark if the cells show which it is.

    The cells may overrule `decimal`. If it is `stated`, they cannot change a number that it reads.
    """
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64).fill_nan(None), None
    if cells.dtype == pl.String and cells.str.contains(_PLAIN_NUMBER).all():
        return cells.cast(pl.Float64), "." if cells.str.contains(".", literal=True).any() else None
    distinct = distinct_cells(cells)
    text = as_text(distinct).str.to_lowercase().replace(dict.fromkeys(MISSING))
    wide = text.str.contains("[\uff01-\uff5e]").fill_null(False)  # as typed in Japan and China
    text = text.str.normalize("NFKC").zip_with(wide, text) if wide.any() else text
    text = (
        text.str.replace_all(r"\b(us|au?|ca?|nz|hk|r)\$|[\p{Sc}\s'\u2019]", "")
        .str.replace(rf"^([-(]?)(?:{_CURRENCIES})|(?:{_CURRENCIES})(\)?)$", "$1$2")
        .str.replace("\u2212", "-")
        .str.replace(r"^\((.*)\)$", "-$1")
        .str.replace(r"^(.+)-$", "-$1")
    )
    readings = {mark: _with_decimal_mark(text, mark) for mark in ".,"}
    fewest = min(reading.null_count() for reading in readings.values())
    best = [mark for mark, reading in readings.items() if reading.null_count() == fewest]
    mark = decimal if decimal in best else best[0]
    problem = "which is not a number written like the others: fix or empty it"
    if stated and decimal and (readings[decimal] != readings[mark]).any():
        mark, problem = decimal, f'which does not fit decimal = "{decimal}": correct one of them'
    if len(best) == 2 and decimal is None:
        # 1.234 is taken as written, unless the points look like thousands: money seldom has
        # three decimals, and no number format writes both 1.250 and 500.
        mixed = text.str.contains(r"\.\d\d0$").any() and text.str.contains(r"^-?[1-9]\d*$").any()
        doubtful = text.str.contains(",") | (mixed or (money and len(text) > 2))
        unsure = (readings["."] != readings[","]) & doubtful
        for row in spread(cells, distinct, unsure).arg_true().head(1):
            raise Ambiguous(cells, row, "which reads two ways", ['decimal = ","', 'decimal = "."'])
    unread = spread(cells, distinct, readings[mark].is_null() & text.is_not_null())
    refuse_first(cells, unread, problem)
    return spread(cells, distinct, readings[mark]), mark if len(best) == 1 else None


def _with_decimal_mark(text: pl.Series, mark: str) -> pl.Series:
    group = "," if mark == "." else "."
    grouped = rf"[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}}"
    shape = rf"^[-+]?(\d*|{grouped})([{mark}]\d*)?(e[-+]?\d+)?$"
    plain = text.str.replace_all(group, "", literal=True).str.replace(mark, ".", literal=True)
    return plain.cast(pl.Float64, strict=False).set(~text.str.contains(shape).fill_null(True), None)


def as_text(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String)
    if text.str.starts_with(" ").any():  # a space hides CSV's quotes
        text = text.str.replace(r'^ +"(.*)" *$', "$1")
    return text.str.strip_chars().replace("", None)


def distinct_cells(cells: pl.Series) -> pl.Series:
    """Or all of them, if so few repeat that finding those would cost more than it saves."""
    many = len(cells) > FEW_CELLS and cells.dtype == pl.String and not cells.has_nulls()
    if many and cast(int, cells.approx_n_unique()) > len(cells) / 2:
        return cells
    return cells.unique(maintain_order=True).drop_nulls()


def per_distinct(cells: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
    distinct = distinct_cells(cells)
    return spread(cells, distinct, parse(as_text(distinct)))


def spread(cells: pl.Series, distinct: pl.Series, parsed: pl.Series) -> pl.Series:
    """Columns repeat their values, so each value is parsed once and copied to its cells."""
    if distinct is cells:
        return parsed.alias(cells.name)
    if cells.dtype == pl.Categorical and cells.count() > FEW_CELLS:  # its codes save the join
        codes = distinct.to_physical()
        places = pl.repeat(0, int(codes.to_numpy().max()) + 1, dtype=pl.UInt32, eager=True)
        places.scatter(codes, pl.int_range(len(codes), dtype=pl.UInt32, eager=True))
        return parsed.gather(places.gather(cells.to_physical())).alias(cells.name)
    lookup = pl.DataFrame({"cell": distinct, "parsed": parsed})
    joined = cells.to_frame("cell").join(lookup, on="cell", how="left", maintain_order="left")
    return joined["parsed"].alias(cells.name)
