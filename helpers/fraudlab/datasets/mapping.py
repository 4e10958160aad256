"""Which column of a user's table means what. See docs/your-table.md."""

import codecs
import re
import tomllib
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from fraudlab.errors import FraudlabError

SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
UNITS = {"s": "second", "m": "minute", "h": "hour", "d": "day", "w": "week"}
MOST_ENTITIES = 8  # relations grow with the square of this
RESERVED = ("time", "label", "amount", "id", "source_row")


@dataclass(frozen=True)
class Mapping:
    """The contents of a mapping file. The first of `entities` is the one that pays."""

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
    time_format: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    layout: str | None = None  # "tabformer" when the columns are put together from TabFormer's

    def __post_init__(self) -> None:
        self._check_types()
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
        if folded(self.label) in map(folded, self.inputs):
            raise FraudlabError(
                f"The mapping gives the label column '{self.label}' to the model as an input "
                "too, which would leak the answer: remove it there."
            )
        if not 0 <= self.delay < float("inf"):
            raise FraudlabError(f"label_delay must be 0 or more, not {self.label_delay}.")

    @property
    def has_timestamps(self) -> bool:
        """False where time is a plain number, which a delay without a unit announces."""
        return isinstance(self.label_delay, str)

    @property
    def delay(self) -> float:
        """The label delay in seconds, or in the table's own unit where time is a number."""
        if not isinstance(self.label_delay, str):
            return self.label_delay
        count, unit = self._duration
        return count * SECONDS[unit]

    @property
    def delay_in_words(self) -> str:
        """Such as "7 days", or "500 units of time" where time is a number."""
        if not self.has_timestamps:
            return f"{self.delay:,.15g} unit{'s' * (self.delay != 1)} of time"
        count, unit = self._duration
        return f"{count:,.15g} {UNITS[unit]}{'s' * (count != 1)}"

    @property
    def _duration(self) -> tuple[float, str]:
        spelt = re.fullmatch(
            r"(\d+(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?"
            r"|w(?:eeks?)?)",
            str(self.label_delay).strip().lower(),
        )
        if not spelt:
            raise FraudlabError(
                f'label_delay = "{self.label_delay}" is not a duration: write it like "7d", '
                '"12h" or "30m", or as a number without quotes if time is a number.'
            )
        return float(spelt[1]), spelt[2][0]

    @property
    def inputs(self) -> list[str]:
        """The user's columns that a model reads."""
        named = [self.time, *self.entities.values(), self.amount, *self.numeric, *self.categorical]
        return [name for name in named if name]

    def name_of(self, column: str) -> str:
        """What a numeric or categorical column is called in the canonical table."""
        name = re.sub(r"\W+", "_", column).strip("_") or "column"
        return f"{name}_column" if name in (*RESERVED, *self.entities) else name

    def _check_types(self) -> None:
        def texts(values: Any) -> bool:
            return isinstance(values, list) and all(isinstance(value, str) for value in values)

        quoted = "a column name in quotes"
        expected = {
            "time": (isinstance(self.time, str), quoted),
            "label": (isinstance(self.label, str), quoted),
            "amount": (isinstance(self.amount, str | None), quoted),
            "id": (isinstance(self.id, str | None), quoted),
            "label_delay": (type(self.label_delay) in (str, int, float), 'like "7d", or a number'),
            "numeric": (texts(self.numeric), 'a list like ["a", "b"]'),
            "categorical": (texts(self.categorical), 'a list like ["a", "b"]'),
            "same_accounts": (texts(self.same_accounts), 'a list like ["payer", "payee"]'),
            "vouched": (texts(self.vouched), 'a list like ["days_since_sign_up"]'),
            "unlabelled": (isinstance(self.unlabelled, list), "a list like [2]"),
            "time_format": (isinstance(self.time_format, str | None), 'like "%d/%m/%Y %H:%M"'),
            "decimal": (self.decimal in (None, ".", ","), '"." or ","'),
            "encoding": (_is_encoding(self.encoding), 'an encoding such as "cp1252" or "utf-16"'),
            "layout": (self.layout in (None, "tabformer"), "left out"),
            "entities": (
                isinstance(self.entities, dict)
                and texts(list(self.entities.values()))
                and all(re.fullmatch(r"[\w -]+", name) for name in self.entities),
                'a last section of lines like card = "CUSTOMER_ID"',
            ),
        }
        for key, (holds, shape) in expected.items():
            if not holds:
                raise FraudlabError(f"In the mapping, {key} must be {shape}.")


def folded(name: str) -> str:
    """A column name as it is compared: without regard to case, spaces or underscores."""
    return re.sub(r"[\s_]+", " ", name).strip().casefold()


def read_mapping(path: Path | str) -> Mapping:
    try:
        settings = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise FraudlabError(f"The mapping {path} is not valid UTF-8 TOML: {error}.") from None
    keys = [entry.name for entry in fields(Mapping)]
    for key in sorted(settings.keys() - set(keys)):
        close = get_close_matches(key.lower(), keys, n=1)
        advice = f"did you mean '{close[0]}'?" if close else f"the keys are {', '.join(keys[:-1])}."
        raise FraudlabError(f"The mapping {path} has an unknown key '{key}': {advice}")
    for key in ("time", "label", "label_delay", "entities"):
        if key not in settings:
            raise FraudlabError(
                f"The mapping {path} needs '{key}' (plain keys go above the [entities] section)."
            )
    return Mapping(**settings)


def stored_mapping(settings: dict[str, Any]) -> Mapping:
    """A mapping as a model folder of any release holds it."""
    return Mapping(**settings)


def _is_encoding(name: Any) -> bool:
    try:
        return bool(codecs.lookup(name))
    except (LookupError, TypeError):
        return False
