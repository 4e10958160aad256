"""How large the bank is, given the rows asked for."""

from dataclasses import dataclass

import numpy as np

from fraudlab.errors import FraudlabError

FULL_ROWS = 24_386_900
LAPTOP_ROWS = 300_000
FEWEST_ROWS, MOST_ROWS = 1_000, 50_000_000
DAY = 24 * 60  # the simulator's clock counts minutes since 1970
YEAR = 365 * DAY
MICROSECONDS_A_MINUTE = 60_000_000
END = int(np.datetime64("2020-01-01", "m").astype(int))
TEST_YEARS_START = END - 2 * YEAR
CHIP_ROLLOUT = END - 5 * YEAR


@dataclass(frozen=True)
class Scale:
    """TabFormer's proportions at `FULL_ROWS`.

    A smaller bank keeps enough people to form a graph by having fewer years and fewer payments
    per person, and keeps a few hundred frauds a year by having a higher fraud rate.
    """

    rows: int
    users: int
    cards: int
    merchants: int
    towns: int
    start: int
    fraud_rate: float

    @classmethod
    def of(cls, rows: int) -> "Scale":
        if not FEWEST_ROWS <= rows <= MOST_ROWS:
            raise FraudlabError(
                f"The bank can have {FEWEST_ROWS:,} to {MOST_ROWS:,} rows, not {rows:,}."
            )
        size = rows / FULL_ROWS
        return cls(
            rows=rows,
            users=round(2_000 * size**0.27),
            cards=round(6_139 * size**0.27),
            merchants=round(116_500 * size**0.66),  # some never get a customer
            towns=max(12, round(1_200 * size**0.62)),
            start=END - round(np.clip(29 * size**0.7, 3, 29)) * YEAR,
            fraud_rate=float(np.clip(0.00122 * size**-0.36, 0.00122, 0.02)),
        )
