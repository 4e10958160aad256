"""What gives a placeholder away: how it is written, or who holds it."""

from collections.abc import Sequence

import polars as pl

from fraudlab.entities.records import NAME

STRANGERS = 8  # more dates of birth than a household has, typing errors included
# No name or address starts with one of these.
_OPENINGS = (
    "redact|unknown|withheld|anonym|deleted|removed|missing|undisclosed|unspecified|unavailable|"
    "undefined|confidential|placeholder|refused|declined|suppressed|masked|erased|gdpr|"
    "not(?:available|applicable|provided|given|known|stated|specified|supplied|disclosed|set)|"
    "no(?:name|email|mail|phone|address|data|reply|fixedabode)"
)
_WORDS = (
    "na|nan|nil|null|none|tba|tbc|tbd|unk|anon|test|dummy|blank|empty|default|private|hidden|"
    "user|customer|walkin|fnu|lnu|x{2,}|z{3,}|asdf|qwerty"
)
_DIGITS = "|".join([*(f"{digit}{{6,}}" for digit in range(10)), "0?123456(?:78?9?0?)?", "0{4,}"])
_DATES = (
    r"19000101|1899123[01]|18000101|17530101|(?:00|99)\d{6}"  # what databases and forms fill in
)


def is_malformed(text: pl.Expr, name: str) -> pl.Expr:
    """Whether a value, as it was typed, is masked, a tag, or not of its column's kind."""
    malformed = text.str.contains(r"\*\*|••|x{3}[- ]x|x{4}|^\[.*\]$|^<[^@]*>$|^\(\D*\)$|^#\D*[!?]$")
    if sign := {"email": "@", "national_id": r"\d", "postcode": r"\d"}.get(name):
        shown = text.str.contains(sign)  # a column of hashed emails has no @ anywhere
        malformed |= ~shown & (shown.any() if name == "email" else shown.mean() > 0.1)
    return malformed


def reads_as_missing(name: str) -> pl.Expr:
    """Whether a normalised value says that there is none, or is a run of digits."""
    pattern = rf"^(?:{_OPENINGS})|^(?:{_WORDS})(?:user|customer)?\d*$"
    if name == "date_of_birth":
        pattern = rf"^(?:{_DATES})$"
    elif name == "email":
        pattern += "|^(?:none|null|na|test|no)(?:example|none|null|na|test|email|mail)(?:com|org)$"
    elif name not in NAME:
        pattern += rf"|^(?:{_DIGITS})$"
    return pl.col(name).str.contains(pattern)


def is_stock_name(details: pl.DataFrame) -> pl.Expr:
    """Whether strangers share a name whose halves are seldom seen apart, in whatever language.

    Many people are called James Smith too, but most Jameses are not Smiths.
    """
    halves = pl.max_horizontal(pl.len().over(name) for name in NAME)
    inseparable = pl.all_horizontal(pl.col(NAME).is_not_null()) & (pl.len().over(NAME) > halves / 2)
    doubled = pl.col("given_name") == pl.col("surname")
    return inseparable & (doubled | held_by_strangers(details, NAME)) & ~_one_generation(NAME)


def held_by_strangers(details: pl.DataFrame, columns: Sequence[str]) -> pl.Expr:
    """People are told apart by date of birth, or failing that by the next best detail."""
    backups = ("national_id", "phone", "email", "street")
    others = [name for name in backups if name in details.columns and name not in columns]
    undated = _birthday().is_null().mean() > 0.5
    person = pl.when(undated).then(pl.coalesce(_birthday(), *others)).otherwise(_birthday())
    return person.drop_nulls().n_unique().over(columns) >= STRANGERS


def is_owner(columns: Sequence[str]) -> pl.Expr:
    """Whether a record is of the one person who has nearly all the records with this value."""
    named = pl.all_horizontal(pl.col(NAME).is_not_null())
    usual_name = pl.any_horizontal(_nearly_all(pl.col(name), columns) for name in NAME)
    return named & usual_name & (_one_generation(columns) | _birthday().is_null())


def _birthday() -> pl.Expr:
    """The first of January often stands for a date that is not known."""
    return pl.when(~pl.col("date_of_birth").str.ends_with("0101")).then("date_of_birth")


def _one_generation(columns: Sequence[str]) -> pl.Expr:
    """Slips and disguises change a date of birth, but seldom its decade."""
    return _nearly_all(_birthday().str.head(3), columns)


def _nearly_all(value: pl.Expr, columns: Sequence[str]) -> pl.Expr:
    alike = pl.len().over(*columns, value.alias("value"))
    return value.is_not_null() & (alike > 0.75 * value.count().over(columns))
