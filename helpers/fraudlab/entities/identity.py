"""Getting personal details ready to compare: one spelling, no placeholders, and blocking keys."""

import warnings
from collections.abc import Sequence
from datetime import date
from itertools import combinations, product
from typing import Any

import polars as pl

from fraudlab.datasets.values import parse_ids
from fraudlab.entities import placeholders
from fraudlab.entities.records import NAME, NAMES, detail_columns, read_records
from fraudlab.errors import FraudlabError

REQUIRED = (*NAME, "date_of_birth")  # normalised details have these columns, if only empty
ADDRESS = ("street_number", "street", "building", "town", "postcode")
# Details that only a handful of people should share. The three of an address count together.
IDENTIFIERS = (
    ("date_of_birth",),
    ("national_id",),
    ("email",),
    ("phone",),
    ("street_number", "street", "postcode"),
)
# Any one identifier, or any two other details unless both have few values.
_MANY_VALUES = ("surname", "date_of_birth", "street", "building")
_FEW_VALUES = ("given_name", "street_number", "town", "postcode")
BLOCKING_RULES = (
    *combinations(("national_id", "email", "phone"), 1),
    *combinations(_MANY_VALUES, 2),
    *product(_MANY_VALUES, _FEW_VALUES),
)
LARGEST_BLOCK = 50
# A table with few details meets few of those rules, so there any one agreement is worth a look.
FEW_DETAILS = 6
LOOSE_PAIRS = 500_000  # the most that one such rule may propose
# Once placeholders are gone, a block of one of these is too large only if one person fills it.
PERSONAL_RULES = (
    *combinations(("national_id", "email", "phone"), 1),
    *product(NAME, ["date_of_birth"]),
)
SAMPLE, WINDOW = 11, 6  # records: 11 make 55 pairs, the fewest that a model is fitted on
_DIGITS = ("date_of_birth", "national_id", "phone", "street_number", "postcode")
_TITLES = "mr|mrs|ms|miss|mx|dr|prof"
_PARTICLES = "van|von|de|der|den|del|da|dos|di|du|la|le|al|el|bin|st"
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_STREET_KINDS = {"street": "st", "avenue": "ave", "road": "rd", "drive": "dr", "lane": "ln"}


def normalise(records: Any) -> pl.DataFrame:
    """The details of a frame or file, as lower-case letters and digits. An empty value is null."""
    return normalise_details(detail_columns(read_records(records)))


def normalise_details(typed: pl.DataFrame) -> pl.DataFrame:
    """Likewise, of columns that already have the details' own names."""
    typed = typed.with_columns(
        parse_ids(cells, repeats=False) for cells in typed if cells.name in _DIGITS
    )
    text = typed.select(pl.all().cast(pl.String).str.to_lowercase().str.strip_chars())
    text = text.select(
        pl.when(~placeholders.is_malformed(pl.col(name), name)).then(name) for name in text.columns
    )
    absent = [name for name in REQUIRED if name not in text.columns]
    text = text.with_columns(pl.repeat(None, pl.len(), dtype=pl.String).alias(n) for n in absent)
    if "full_name" in text.columns:
        halves = _name_halves(text["full_name"])
        text = text.with_columns(pl.col(name).fill_null(halves[name]) for name in NAME)
    present = [name for name in NAMES if name in text.columns and name != "full_name"]
    spelt = {
        "date_of_birth": pl.lit(_birthdays(text["date_of_birth"])),
        "email": pl.col("email").str.replace(r"\+[^@]*@", "@"),
        "phone": pl.col("phone").str.replace_all(r"\D", "").str.tail(10),  # no country code
        "street": pl.col("street").str.replace_many(_STREET_KINDS),
    }
    plain = [
        # Decomposing a letter sets its accent apart, to be dropped with the punctuation.
        spelt.get(name, pl.col(name)).str.normalize("NFKD").str.replace_all(r"[^\p{L}\p{N}]", "")
        for name in present
    ]
    details = text.select(column.replace("", None) for column in plain)
    written = text["date_of_birth"].str.contains(r"\d").fill_null(False)
    unread = written & details["date_of_birth"].is_null()
    if unread.any():
        problem = (
            f"Column 'date_of_birth' has values such as '{text['date_of_birth'].filter(unread)[0]}'"
        )
        advice = "write dates like 1985-03-14, 19850314, 03/14/1985 or 14 March 1985."
        if unread.sum() > written.sum() / 10:
            raise FraudlabError(f"{problem}: {advice}")
        warnings.warn(f"{problem}, and {unread.sum():,} count as missing: {advice}", stacklevel=3)
    return details


def without_placeholders(details: pl.DataFrame) -> pl.DataFrame:
    """Blank a value that reads like N/A, or has far more holders than is usual for its kind."""
    details = details.select(
        pl.when(~placeholders.reads_as_missing(name)).then(name) for name in details.columns
    )
    stock = placeholders.is_stock_name(details)
    details = details.with_columns(pl.when(~stock).then(pl.col(NAME)))
    names = pl.struct(NAME).n_unique()
    for columns in (group for group in IDENTIFIERS if set(group) <= set(details.columns)):
        crowded = pl.lit(False)
        if columns in PERSONAL_RULES:
            crowded = placeholders.held_by_strangers(details, columns)
        for holders, allowed in ((names, 20), (pl.len(), 200)):
            per_value = details.drop_nulls(columns).group_by(columns).agg(holders=holders)
            usual = per_value.select(pl.col("holders").median().fill_null(0)).item()
            crowded |= holders.over(columns) > max(allowed, 10 * usual)
        complete = pl.all_horizontal(pl.col(columns).is_not_null())
        blank = complete & crowded & ~placeholders.is_owner(columns)
        details = details.with_columns(pl.when(~blank).then(pl.col(columns)))
    return details


def block_numbers(
    details: pl.DataFrame, rule: Sequence[str], largest: int = LARGEST_BLOCK
) -> pl.Series:
    """A number shared by the records that agree on all of `rule`, or null.

    A block over `largest` is given up, which keeps the pairs to compare linear in the records.
    """
    usable = pl.all_horizontal(pl.col(rule).is_not_null()) & (pl.len().over(rule) <= largest)
    first_row = pl.col("row").first().over(rule)
    return details.with_row_index("row").select(pl.when(usable).then(first_row)).to_series()


def blocks_to_compare(details: pl.DataFrame) -> list[pl.Series]:
    """Block numbers for each rule that the details allow."""
    rules = [rule for rule in BLOCKING_RULES if set(rule) <= set(details.columns)]
    blocks = [block_numbers(details, rule) for rule in rules]
    if sum(details.count().row(0)) > FEW_DETAILS * len(details):
        return blocks
    keys = details.select(REQUIRED)
    if "email" in details.columns:  # a slip spares one end of it
        keys = keys.with_columns(
            start=details["email"].str.head(8), end=details["email"].str.tail(12)
        )
    largest = min(LARGEST_BLOCK, 1 + 2 * LOOSE_PAIRS // len(details))
    blocks += [block_numbers(keys, [name], largest) for name in keys.columns]
    either_way = details.select(first=pl.min_horizontal(NAME), last=pl.max_horizontal(NAME))
    return [*blocks, block_numbers(either_way, either_way.columns, largest)]


def surplus_records(details: pl.DataFrame) -> pl.Series:
    """Marks all but a sample of the records of anyone who has more than a block can hold."""

    def surplus(rule: Sequence[str]) -> pl.Expr:
        return ((pl.len() > LARGEST_BLOCK) & (pl.int_range(pl.len()) >= SAMPLE)).over(rule)

    known = pl.all_horizontal(pl.col(REQUIRED).is_not_null())
    return details.select(known & surplus(REQUIRED) | surplus(details.columns)).to_series()


def window_numbers(details: pl.DataFrame) -> list[pl.Series]:
    """Block numbers that cut one person's oversized blocks into overlapping windows.

    Sorting puts like records side by side, and the overlap chains the windows together, so each
    record is compared with a few others and all can still end in one entity.
    """
    rules = [rule for rule in PERSONAL_RULES if set(rule) <= set(details.columns)]
    numbered, windows = details.with_row_index("row"), []
    for rule in [*rules, details.columns]:  # the last finds exact copies, if they have a name
        usable = numbered.drop_nulls(rule if rule in rules else NAME)
        crowd = usable.filter(pl.len().over(rule) > LARGEST_BLOCK).sort(*details.columns, "row")
        for shift in (0, WINDOW // 2) if len(crowd) else ():
            placed = crowd.with_columns(
                window=(pl.int_range(pl.len()).over(rule) + shift) // WINDOW
            )
            first_row = placed.select(pl.col("row").first().over(*rule, "window")).to_series()
            empty = pl.repeat(None, len(details), dtype=pl.UInt32, eager=True)
            windows.append(empty.scatter(crowd["row"], first_row))
    return windows


def _name_halves(full: pl.Series) -> pl.DataFrame:
    """Of "dr ann m. van lee" or "van lee, ann". A single word is the surname."""
    bare = full.str.replace_all(r"\W", "").to_frame()
    full = full.set(bare.select(placeholders.reads_as_missing(full.name)).to_series(), None)
    full = full.str.replace_all(rf"(?:^|\s)(?:{_TITLES})\.?\s", " ").str.strip_chars()
    full = full.str.replace(r",?\s+(?:jr|sr|ii|iii|md|phd)\.?(,|$)", "$1")
    full = full.str.replace(r"^([^,]+),\s*(\S+).*$", "$2 $1")
    return full.str.extract_groups(
        rf"(?s)^(?:(?<given_name>\S+)\s+(?:.*?\s)??)?(?<surname>(?:(?:{_PARTICLES})\s+)*\S+)$"
    ).struct.unnest()


def _birthdays(text: pl.Series) -> pl.Series:
    """The year, then day and month in order of size, so that nobody need guess which came first."""
    serial = text.str.extract(r"^(\d{5})$").cast(pl.Int32) - 25_569  # spreadsheets count days
    text = serial.cast(pl.Date).cast(pl.String).fill_null(text)
    text = text.str.replace(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+", "")
    text = text.str.replace(r"(\d)(?:st|nd|rd|th)\b(?: of)?", "$1")
    for number, month in enumerate(_MONTHS.split(), 1):
        text = text.str.replace(rf"\W*{month}[a-z]*", f"-{number}-")
    # Where a value reads both ways, the rest of the column shows which end has the year.
    packed = r"^(\d{4})(\d\d)(\d\d)$"
    if text.str.contains(r"^\d{4}19\d\d$").sum() > text.str.contains(r"^19\d{6}$").sum():
        packed = r"^(\d\d)(\d\d)(\d{4})$"
    three = r"^-?(\d{4}|\d\d?)\W+(\d\d?)\W+(\d{4}|\d\d?)(?:\D|$)"
    parts = text.str.replace(packed, "$1-$2-$3").str.extract_groups(three).struct.unnest()
    first, middle, last = (pl.nth(at).cast(pl.Int32) for at in range(3))
    short_first = first.is_between(32, 99).sum() > last.is_between(32, 99).sum()
    year_first = (first > 31) | (last <= 31) & (short_first | (pl.nth(0).str.len_chars() == 4))
    year = pl.when(year_first).then(first).otherwise(last)
    other = pl.when(year_first).then(last).otherwise(first)
    now = date.today().year
    short = pl.max_horizontal(pl.all().str.len_chars()) < 4
    year = pl.when(short).then(now - (now - year) % 100).otherwise(year)
    digits = (
        year * 10_000 + pl.min_horizontal(middle, other) * 100 + pl.max_horizontal(middle, other)
    )
    return parts.select(date_of_birth=digits.cast(pl.String).str.zfill(8)).to_series()
