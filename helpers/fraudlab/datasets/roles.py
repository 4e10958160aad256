"""Guessing which column plays which part. Names are hints; values have the last word."""

from itertools import combinations, pairwise

import polars as pl

from fraudlab.datasets.mapping import Mapping
from fraudlab.datasets.profiles import TIME, Profile
from fraudlab.datasets.times import join_times
from fraudlab.datasets.values import join_ids
from fraudlab.errors import FraudlabError

LABEL = r"(is)?fraud\w*|labels?|class|laundering|sar|chargeback|betrug"
WEAK_LABEL = r"target|y|outcome|flag|bad"
OTHER_DATE = r"birth\w*|dob|expir\w*|open\w*|signup|registered|joined|since|updated"
AFTERWARDS = (
    r"\w*fraud\w*|chargebacks?|dispute[ds]?|investigat\w+|reported|confirmed|verdict|resolution"
    r"|refunded|recovered|labels?"
)
AMOUNT = r"amount|amt|value|price|total|sum|betrag|montant|importe"
ROW_ID = r"transaction(id)?|trans|txn?(id)?|payment|transfer|order|event|ref(erence)?|row|uuid"
ID = r"\w*id|key|number|num|no|hash|token"
SENDER = r"payer|sender|from|source|src|orig(in|inator)?|debtor"
RECEIVER = r"payee|receiver|recipient|beneficiary|to|target|dest(ination)?|dst|creditor"
PAYER = rf"{SENDER}|(customer|cust|user|card|client|account|acct|buyer)(id)?|cc|pan|kunde|karte"
PARTY = rf"{RECEIVER}|(merchant|terminal|device|seller|shop|store)(id)?|ip|email|phone|iban"
DESCRIPTION = (
    r"type|category|kind|city|state|country|region|zip|postcode|mcc|brand|os|channel|currency"
    r"|status|present|domain|model|method|gender"
)
MEASURE = r"age|\w*balance\w*|count|score|limit|days|lat|long?|rate|distance|amount|amt"
CODE = r"code|zip|postcode|mcc|bin|type|category"
BANK = r"bank(id)?|branch|routing|bic"
ACCOUNT = r"(account|acct)(id)?"
MOST_CATEGORIES = 1_000  # more values than this, and a column links rows better than it sorts them


def choose_label(columns: list[Profile], source: str) -> Profile:
    possible = [column for column in columns if column.unlabelled is not None]
    named = [column for column in possible if column.says(f"{LABEL}|{WEAK_LABEL}")]
    if named:
        return min(
            named,
            key=lambda c: (not c.says(r"(is)?fraud\w*"), not c.says(LABEL), len(c.words)),
        )
    for column in columns:
        if column.says(LABEL):
            examples = ", ".join(repr(value[:20]) for value in column.distinct.head(4))
            raise FraudlabError(
                f"{source} has no usable label: {column.name!r} holds {examples or 'nothing'}, "
                "where a label needs both 1 and 0 (or yes and no, or true and false)."
            )
    if len(possible) != 1:
        names = ", ".join(repr(column.name) for column in possible[:5])
        raise FraudlabError(
            f"{source} has no column that is clearly the label{f' (maybe {names})' * bool(names)}: "
            "export one called 'fraud' that holds 1 and 0, or write the mapping yourself."
        )
    return possible[0]


def choose_time(columns: list[Profile], source: str) -> Profile:
    full = [column for column in columns if column.is_full and len(column.distinct) > 1]
    dates = [c for c in full if c.timestamps and (c.says(TIME) or not c.numbers)]
    counters = [c for c in full if c.says(TIME) and c.numbers]
    possible = [c for c in dates + counters if not c.says(f"{OTHER_DATE}|{AFTERWARDS}")] or dates
    if not possible:
        for column in columns:
            if column.timestamps or (column.says(TIME) and len(column.distinct) > 1):
                return column  # reading it will name the cell at fault
        raise FraudlabError(
            f"{source} has no column of times: export one with cells like 2024-01-31 09:30:00, "
            "or a number called 'time' that orders the rows."
        )
    # The finest clock, roughly; among equals the first, as later ones tend to be later stages.
    return max(possible, key=lambda c: (c in dates, len(str(len(c.distinct)))))


def with_time_of_day(date: Profile, columns: list[Profile]) -> Profile:
    """Dates without hours are joined to the nearest column of times of day, if there is one."""
    clocks = [c for c in columns if c.is_time_of_day and not c.says(f"{OTHER_DATE}|{AFTERWARDS}")]
    days = date.timestamps.cells if date.timestamps else None
    if not clocks or days is None or (days != days.dt.truncate("1d")).any():
        return date
    clock = min(clocks, key=lambda c: abs(columns.index(c) - columns.index(date) - 0.5))
    return _joined(date, clock, join_times([date.cells, clock.cells], None))


def with_banks(columns: list[Profile]) -> list[Profile]:
    """An account number is unique only within its bank, so a bank beside one is joined to it."""
    columns = list(columns)
    for pair in list(pairwise(columns)):
        for bank, account in (pair, pair[::-1]):
            is_pair = bank.says(BANK) and account.says(ACCOUNT) and not bank.says(ACCOUNT)
            is_free = all(c in columns and c.is_full and not c.says(MEASURE) for c in pair)
            if is_pair and is_free and not any(c.says(DESCRIPTION) for c in pair):
                ids = join_ids([bank.text, account.text]).alias(account.cells.name)
                columns[columns.index(account)] = _joined(bank, account, ids)
                columns.remove(bank)
    return columns


def choose_id(columns: list[Profile]) -> Profile | None:
    def is_id(column: Profile) -> bool:
        if column.is_measurement or column.says(f"{AMOUNT}|{TIME}") or not column.is_full:
            return False
        named = column.words == ["id"] or (column.says(ROW_ID) and not _names_a_party(column))
        # A few repeats are rows exported twice, which the audit deals with.
        if named and len(column.distinct) > 0.8 * len(column.cells):
            return True
        return column.is_unique and column.says(ID) and not _names_a_party(column)

    return max(filter(is_id, columns), key=lambda column: column.says(ROW_ID), default=None)


def choose_amount(columns: list[Profile]) -> Profile | None:
    named = [c for c in columns if c.says(AMOUNT) and not c.says(AFTERWARDS)]
    named = [column for column in named if column.is_mostly_numbers]
    return min(
        named,
        key=lambda c: (not c.says("amount|amt"), len(c.words), not c.says("paid")),
        default=None,
    )


def rank_entities(columns: list[Profile], source: str) -> list[Profile]:
    """The likely entity columns, with the one that pays first."""
    possible = [
        column
        for column in columns
        if len(column.distinct) > 1
        and not column.says(MEASURE)
        and (column.says("ip") or not (column.is_measurement or _is_date(column)))
    ]
    repeating = [column for column in possible if len(column.distinct) <= column.text.count() / 2]
    chosen = [
        column
        for column in possible
        if not column.says(DESCRIPTION)
        and (
            (_names_a_party(column) and len(column.distinct) > min(10, len(column.cells) // 10))
            or (column in repeating and column.says(ID) and len(column.distinct) > 10)
            or (
                column in repeating
                and len(column.distinct) > MOST_CATEGORIES
                and not column.numbers
            )
        )
    ]
    spare = [column for column in repeating if column not in chosen and len(column.distinct) > 10]
    spare.sort(key=lambda column: (bool(column.numbers), -len(column.distinct)))
    chosen += spare[: max(0, 2 - len(chosen))]
    if len(chosen) < 2:
        found = f"only {chosen[0].name!r}" if chosen else "none"
        raise FraudlabError(
            f"A graph needs two columns of ids that recur, such as a card and a merchant, and "
            f"{source} seems to have {found}: export another, or write the mapping yourself."
        )
    return sorted(chosen, key=lambda c: (c.says(PARTY), not c.says(SENDER), not c.says(PAYER)))


def shared_accounts(entities: list[Profile]) -> tuple[Profile, Profile] | None:
    """Two entity columns that draw on one set of ids."""
    for first, second in combinations(entities, 2):
        both = first.distinct.is_in(second.distinct.implode()).sum()
        fewer, more = sorted((len(first.distinct), len(second.distinct)))
        if all(c.distinct.str.contains(r"^\d{1,7}$").all() for c in (first, second)):
            # Separate counters overlap too, so here the names must agree.
            shared = first.says(SENDER) and second.says(RECEIVER) and both > 0.5 * more
        else:
            shared = both >= max(3, 0.05 * fewer)
        if shared:
            return first, second
    return None


def sort_out(
    columns: list[Profile], mapping: Mapping
) -> tuple[dict[str, list[Profile]], dict[Profile, str]]:
    """The numeric and categorical columns, and why each other one is of no use."""
    kinds: dict[str, list[Profile]] = {"numeric": [], "categorical": []}
    unusable, taken = {}, set()
    for column in columns:
        is_code = column.says(f"{CODE}|{ID}") and not column.is_measurement
        if len(column.distinct) + (not column.is_full) < 2:
            unusable[column] = "it is the same in every row"
        elif mapping.name_of(column.name) in taken:
            unusable[column] = "its name is too like another column's"
        elif _is_clock(column):
            unusable[column] = "it is another time, which trees would read as a calendar"
        elif column.is_mostly_numbers and not is_code:
            kinds["numeric"].append(column)
        elif len(column.distinct) > max(20, column.text.count() / 2):
            unusable[column] = "its values hardly ever repeat"
        else:
            kinds["categorical"].append(column)
        if column not in unusable:
            taken.add(mapping.name_of(column.name))
    return kinds, unusable


def _is_clock(column: Profile) -> bool:
    if not column.numbers:
        return bool(column.timestamps) or column.is_time_of_day
    numbers = column.numbers.cells
    return (column.says(TIME) and bool(column.timestamps)) or (
        len(numbers) > 20 and numbers.is_sorted()
    )


def _joined(first: Profile, second: Profile, cells: pl.Series) -> Profile:
    return Profile(f"{first.name} + {second.name}", cells, (first.name, second.name))


def _names_a_party(column: Profile) -> bool:
    return column.says(f"{PAYER}|{PARTY}")


def _is_date(column: Profile) -> bool:
    return not column.numbers and bool(column.timestamps or column.says(TIME))
