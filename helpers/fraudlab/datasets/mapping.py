"""Which column of a user's table means what. See docs/reading-files.md."""

import codecs
import re
import tomllib
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from fraudlab.errors import FraudlabError

SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
UNITS = {"s": "second", "m": "minute", "h": "hour", "d": "day", "w": "week"}
MOST_ENTITIES = 8  # relations grow with the square of this
RESERVED = ("time", "label", "amount", "id", "source_row")
MAYBE_MONTHS = 24  # a delay of up to "24m" is as likely to mean months as minutes
TWIN = "_duplicated_"  # as Polars marks a repeated name
# What word processors and web pages put in place of plain quotes and spaces.
TYPOGRAPHY = str.maketrans("\u201c\u201d\u201e\u2018\u2019\xa0\u202f", '"""\'\'  ', "\u200b")


@dataclass(frozen=True)
class Mapping:
    """The contents of a mapping file. The first of `entities` is the one that pays.

    The time or an entity may be given as a list of columns. It is then known by one name, such as
    "date + clock", and `parts_of` gives the list back.
    """

    time: str
    label: str
    label_delay: str | float
    entities: dict[str, str]
    amount: str | None = None
    id: str | None = None
    numeric: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    same_accounts: list[str] = field(default_factory=list)  # two entities with one set of ids
    unlabelled: list[str | float] = field(default_factory=list)
    vouched: list[str] = field(default_factory=list)  # columns that only look like a leak
    review_every: str | float | None = None  # payments are scored together at each period's end
    time_format: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    layout: str | None = None  # "tabformer" when the columns are put together from TabFormer's
    joined: dict[str, list[str]] = field(default_factory=dict)
    # The time_format and decimal that a file showed, where the user stated none.
    settled: dict[str, str] = field(default_factory=dict, compare=False)
    label_time: str | None = None  # the column that says when a row's label became known

    def __post_init__(self) -> None:
        self._check_types()
        self._name_lists()
        if not 2 <= len(self.entities) <= MOST_ENTITIES:
            raise FraudlabError(
                f"The mapping's [entities] must name 2 to {MOST_ENTITIES} columns, "
                f"not {len(self.entities)}."
            )
        names = [*RESERVED, *self.entities, *map(self.name_of, self.numeric + self.categorical)]
        if twice := [name for name in names if names.count(name) > 1]:
            raise FraudlabError(f"The mapping uses the name '{twice[0]}' twice: change one.")
        if self.same_accounts and not (
            len(self.same_accounts) == len(self.entities.keys() & set(self.same_accounts)) == 2
        ):
            raise FraudlabError(
                "The mapping's same_accounts must name two of its [entities] "
                f"({', '.join(self.entities)}), not {self.same_accounts}."
            )
        for key, column in {"label": self.label, "label_time": self.label_time}.items():
            if column and folded(column) in map(folded, self.inputs):
                raise FraudlabError(
                    f"The mapping gives the {key} column '{column}' to the model as an input "
                    "too, which would leak the answer: remove it there."
                )
        inputs = set(map(folded, [*self.inputs, *self.joined, self.label, self.id or self.label]))
        if strays := [name for name in self.vouched if folded(name) not in inputs]:
            raise FraudlabError(
                f"The mapping vouches for '{strays[0]}', which is neither its label nor an input "
                f"({', '.join(self.inputs)}): correct the name, or remove it from vouched."
            )
        if self.time in self.joined and not self.has_timestamps:
            raise FraudlabError('A time in several columns needs a label_delay like "7d".')
        if not 0 <= self.delay < float("inf"):
            raise FraudlabError(f"label_delay must be 0 or more, not {self.label_delay}.")
        if self.review_every is not None and not (
            isinstance(self.review_every, str) == self.has_timestamps
            and self._length("review_every") >= 1
            and self._length("review_every") % 1 == 0  # or rounding would move a period's ends
        ):
            example = (
                'a duration like "1d"'
                if self.has_timestamps
                else "a whole number, as time is a number"
            )
            raise FraudlabError(f"review_every must be above 0, and {example}.")

    @property
    def has_timestamps(self) -> bool:
        """False where time is a plain number, which a delay without a unit announces."""
        return isinstance(self.label_delay, str)

    @cached_property
    def delay(self) -> float:
        """The label delay in seconds, or in the table's own unit where time is a number."""
        return self._length("label_delay")

    @property
    def delay_in_words(self) -> str:
        """Such as "7 days", or "500 units of time" where time is a number."""
        return self._in_words("label_delay")

    @property
    def review_notice(self) -> str | None:
        """What must stand beside any figure from a review, which a live scorer cannot match."""
        if self.review_every is None:
            return None
        return (
            f"This is a review at the end of each period of {self._in_words('review_every')}: a "
            "score also sees the later payments of its own period."
        )

    def review_after(self, time: Any) -> Any:
        """The end of the period that `time` is in. Periods are counted from 1970, or from 0."""
        period = self._length("review_every")
        return (time // period + 1) * period

    def _length(self, key: str) -> float:
        if not self.has_timestamps:
            return getattr(self, key)
        count, unit = self._duration(key)
        return count * SECONDS[unit]

    def _in_words(self, key: str) -> str:
        if not self.has_timestamps:
            return f"{self._length(key):,.15g} unit{'s' * (self._length(key) != 1)} of time"
        count, unit = self._duration(key)
        return f"{count:,.15g} {UNITS[unit]}{'s' * (count != 1)}"

    def _duration(self, key: str) -> tuple[float, str]:
        written = getattr(self, key)
        if count := _minutes_or_months(written):
            raise FraudlabError(
                f'{key} = "{written}" is ambiguous, as it could be minutes or '
                f'months: write "{count}min" for minutes, or "{float(count) * 30:g}d" for months.'
            )
        spelt = re.fullmatch(
            r"(\d+(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?"
            r"|w(?:eeks?)?)",
            str(written).strip().lower(),
        )
        if not spelt:
            raise FraudlabError(
                f'{key} = "{written}" is not a duration: write it like "7d", '
                '"12h" or "30min" (months as days), or as a number without quotes if time is a '
                "number."
            )
        return float(spelt[1]), spelt[2][0]

    @property
    def inputs(self) -> list[str]:
        """The user's columns that a model reads."""
        named = [self.time, *self.entities.values(), self.amount, *self.numeric, *self.categorical]
        return [part for name in named if name for part in self.parts_of(name)]

    def parts_of(self, name: str) -> list[str]:
        """The user's columns behind the time or an entity."""
        return self.joined.get(name, [name])

    def states(self, key: str) -> bool:
        """Whether the user gave this time_format or decimal. If not, it is only a preference."""
        return getattr(self, key) not in (None, self.settled.get(key))

    def settling(self, key: str, value: Any) -> "Mapping":
        """With the time_format or decimal that a file showed, for later files that do not."""
        if value is None or self.states(key):
            return self
        return replace(self, **{key: value}, settled=self.settled | {key: value})

    def name_of(self, column: str) -> str:
        """What a numeric or categorical column is called in the canonical table."""
        name = _plain(column)
        return f"{name}_column" if name in (*RESERVED, *self.entities) else name

    def _name_lists(self) -> None:
        joined: dict[str, list[str]] = {}

        def named(columns: str | list[str]) -> str:
            parts = self.parts_of(columns) if isinstance(columns, str) else columns
            if len(parts) > 1:
                joined[" + ".join(parts)] = parts
            return " + ".join(parts)

        entities = {kind: named(columns) for kind, columns in self.entities.items()}
        vars(self).update(time=named(self.time), entities=entities, joined=joined)

    def _check_types(self) -> None:
        def texts(values: Any) -> bool:
            return isinstance(values, list) and all(isinstance(value, str) for value in values)

        def columns(value: Any) -> bool:
            return isinstance(value, str) or (texts(value) and bool(value))

        quoted = "a column name in quotes"
        expected = {
            "time": (columns(self.time), f'{quoted}, or a list like ["date", "time"]'),
            "label": (isinstance(self.label, str) and bool(self.label.strip()), quoted),
            "amount": (isinstance(self.amount, str | None), quoted),
            "label_time": (isinstance(self.label_time, str | None), quoted),
            "id": (isinstance(self.id, str | None), quoted),
            "label_delay": (type(self.label_delay) in (str, int, float), 'like "7d", or a number'),
            "review_every": (
                type(self.review_every) in (str, int, float, type(None)),
                'like "1d", or a number',
            ),
            "numeric": (texts(self.numeric), 'a list like ["a", "b"]'),
            "categorical": (texts(self.categorical), 'a list like ["a", "b"]'),
            "same_accounts": (texts(self.same_accounts), 'a list like ["payer", "payee"]'),
            "vouched": (texts(self.vouched), 'a list like ["days_since_sign_up"]'),
            "unlabelled": (isinstance(self.unlabelled, list), "a list like [2]"),
            "time_format": (isinstance(self.time_format, str | None), 'like "%d/%m/%Y %H:%M"'),
            "decimal": (self.decimal in (None, ".", ","), '"." or ","'),
            "encoding": (is_encoding(self.encoding), 'an encoding such as "cp1252" or "utf-16"'),
            "layout": (self.layout in (None, "tabformer"), "left out"),
            "entities": (
                isinstance(self.entities, dict)
                and all(map(columns, self.entities.values()))
                and all(re.fullmatch(r"[\w -]+", name) for name in self.entities),
                'a last section of lines like card = "CUSTOMER_ID"',
            ),
        }
        for key, (holds, shape) in expected.items():
            if not holds:
                raise FraudlabError(f"In the mapping, {key} must be {shape}.")


@lru_cache(maxsize=4_096)  # a live payment asks for each name several times
def _plain(column: str) -> str:
    return re.sub(r"\W+", "_", column).strip("_") or "column"


@lru_cache(maxsize=4_096)
def folded(name: str) -> str:
    """A column name as it is compared: without regard to case, spaces or underscores."""
    name = unicodedata.normalize("NFKC", numbered_twin(name))
    return re.sub(r"[\s_]+", " ", name).strip().casefold()


def numbered_twin(name: str) -> str:
    """The second column called Account is "Account.1" in a mapping, as it is in pandas."""
    return re.sub(rf"{TWIN}(\d{{1,4}})$", lambda twin: f".{int(twin[1]) + 1}", name)


def read_mapping(path: Path | str) -> Mapping:
    keys = [entry.name for entry in fields(Mapping) if entry.name not in ("joined", "settled")]
    offered = [key for key in keys if key != "layout"]
    settings: dict[str, Any] = {}
    for written, value in read_toml(Path(path)).items():
        key = re.sub("[ -]", "_", folded(written))
        if key not in keys:
            close = get_close_matches(key, keys, n=1)
            advice = f"did you mean '{close[0]}'?" if close else f"use {', '.join(offered)}."
            raise FraudlabError(f"The mapping {path} has an unknown key '{written}': {advice}")
        if key in settings:
            raise FraudlabError(f"The mapping {path} gives '{key}' twice: remove one.")
        settings[key] = value
    if not settings:
        raise FraudlabError(f"The mapping {path} is empty: `fraudlab assess` proposes one.")
    for key in ("time", "label", "label_delay", "entities"):
        if key not in settings:
            raise FraudlabError(
                f"The mapping {path} needs '{key}' (plain keys go above the [entities] section)."
            )
    for key in keys:
        if isinstance(settings["entities"], dict) and key in settings["entities"]:
            raise FraudlabError(f"The mapping {path} has '{key}' below [entities]: move it above.")
    return Mapping(**settings)


def stored_mapping(settings: dict[str, Any]) -> Mapping:
    """A mapping as a model folder of any release holds it."""
    if "settled" not in settings:  # 0.3.0 did not record which of these the user had stated
        spellings = {key: settings[key] for key in ("time_format", "decimal") if settings.get(key)}
        settings = settings | {"settled": spellings}
    if count := _minutes_or_months(settings["label_delay"]):  # 0.3.0 trained with minutes
        settings = settings | {"label_delay": f"{count}min"}
    return Mapping(**settings)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise FraudlabError(f"The mapping {path} is not UTF-8 text: save it as UTF-8.") from None
    with suppress(tomllib.TOMLDecodeError):  # as it is first, since a name may hold curly quotes
        return tomllib.loads(text)
    text = re.sub(r"(?m)^```\w* *$", "", text.translate(TYPOGRAPHY))
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.rstrip().split("\n")[int(number[1]) - 1 if number else -1 :][:1]
        raise FraudlabError(
            f"The mapping {path} is not valid UTF-8 TOML at {''.join(line)[:60]!r}: {error}. Give "
            'each key once, as in time = "when", and start any other line with #.'
        ) from None


def _minutes_or_months(delay: str | float) -> str | None:
    """The number in a delay such as "3M", which could be either."""
    spelt = re.fullmatch(r"(\d+(?:\.\d+)?) ?([mM])", str(delay).strip())
    if spelt and float(spelt[1]) and (spelt[2] == "M" or float(spelt[1]) <= MAYBE_MONTHS):
        return spelt[1]
    return None


def is_encoding(name: Any) -> bool:
    try:
        return bool(codecs.lookup(name))
    except (LookupError, TypeError):
        return False
