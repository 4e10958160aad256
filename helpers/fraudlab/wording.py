"""Counts, times and amounts as messages and case files spell them."""

import re
from datetime import datetime, timedelta

UNITS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


def plural(noun: str) -> str:
    if re.search(r"[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return f"{noun}es" if re.search(r"(s|x|ch|sh)$", noun) else f"{noun}s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else plural(noun)}"


def duration(length: float, timestamps: bool) -> str:
    """In whole units of the largest size that fits, rounded down."""
    if not timestamps:
        return f"{length:,.6g} time {'unit' if length == 1 else 'units'}"
    for unit, seconds in UNITS.items():
        if length >= seconds:
            return count(int(length // seconds), unit)
    return "less than a second"


def the_last(length: float, timestamps: bool) -> str:
    return f"the last {duration(length, timestamps).removeprefix('1 ')}"


def moment(clock: float, timestamps: bool) -> str:
    if not timestamps:
        return f"time {clock:,.15g}"
    return f"{datetime(1970, 1, 1) + timedelta(seconds=clock):%Y-%m-%d %H:%M:%S}".removesuffix(
        ":00"
    )


def money(amount: float) -> str:
    """The table names no currency. A tiny amount keeps its digits."""
    return f"{amount:.2g}" if 0 < abs(amount) < 0.01 else f"{amount:,.2f}"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the rest alone: it holds ids."""
    return text[:1].upper() + text[1:]
