"""Towns and merchants, and how a shopper with given tastes picks one."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from fraudlab.datasets.bank.scale import END, Scale

# Trade: share of merchants, median dollars, share online, appeal to thieves, category codes.
TRADES = {
    "groceries": (0.17, 24, 0.01, 0.5, "5411 5499 5300 5921 5422 5441 5451 5462"),
    "fuel": (0.10, 35, 0.00, 0.6, "5541 5542 5533 7538 7542 7531 7549"),
    "dining": (0.18, 21, 0.02, 0.3, "5812 5814 5813 5811"),
    "health": (0.10, 38, 0.02, 0.4, "5912 8011 8021 8041 8043 8049 8062 8099 7230 5977"),
    "transport": (0.06, 28, 0.15, 0.6, "4121 4784 4111 4112 4131 4214 7523 7512"),
    "general": (0.08, 45, 0.08, 3.0, "5311 5310 5331 5399 5651 5655 5661 5621 5691 5699"),
    "home": (0.07, 55, 0.04, 1.5, "5211 5251 5261 5712 5719 5722 1711 7349 7210 5193"),
    "bills": (0.04, 85, 0.25, 0.8, "4900 4814 4899 6300 9402 8111 8931 7276 7393"),
    "leisure": (0.08, 30, 0.08, 0.8, "7832 7922 7996 7995 7801 7802 5941 5942 5947 5970 5192"),
    "digital": (0.02, 9, 0.80, 1.5, "5815 5816 5817 5818 4816"),
    "valuables": (0.03, 130, 0.15, 5.0, "5732 5045 5094 5944 5733 5932 5946 5734"),
    "money": (0.02, 80, 0.20, 3.0, "4829 6051 6540"),
    "travel": (
        0.05, 160, 0.20, 1.5,
        "7011 4722 4511 4411 3000 3001 3005 3058 3066 3132 3389 3390 3405 3504 3509 3640",
    ),
}  # fmt: skip
LIFESTYLES = 6
THIEF = LIFESTYLES  # thieves shop too, with a taste for what can be resold
ANYONE = THIEF + 1  # no taste at all, so mostly small merchants
_STATES = "CA TX FL NY OH IL PA NC MI GA NJ IN WA TN VA WI MO AZ MA CO OR MN AL LA KY"
_COUNTRIES = "Mexico,Canada,Italy,France,Germany,Japan,Spain,India"
_NAME_PARTS = (
    ",North ,South ,East ,West ,New ,Old ,Port ,Fort ,Lake ",
    "Ash,Birch,Cedar,Elm,Fair,Glen,Hazel,Iron,Maple,Oak,Pine,Red,Stone,Thorn,Willow,Wolf",
    "ford,ton,field,wood,dale,ville,bury,haven,ridge,brook,mont,wick,view,side",
)


@dataclass(frozen=True)
class Market:
    """`towns` has city, state, zip, abroad and size; `merchants` has one row per merchant.

    An area is a town's number, or `chains` (one merchant id in every town), or `online`.
    Merchants are sorted by area and opening time, so those open in an area are a run of rows.
    """

    towns: pl.DataFrame
    merchants: pl.DataFrame
    appeal: np.ndarray  # running total of appeal: one run of all merchants per lifestyle

    @property
    def chains(self) -> int:
        return self.towns.height

    @property
    def online(self) -> int:
        return self.towns.height + 1

    def choose(
        self, area: np.ndarray, lifestyle: np.ndarray | int, time: np.ndarray, luck: np.ndarray
    ) -> np.ndarray:
        """A merchant open at `time`, by appeal. The same `luck`, in [0, 1), gives the same one."""
        area = area.astype(np.int64)
        areas, opens = self.merchants["area"].to_numpy(), self.merchants["opens"].to_numpy()
        first = np.searchsorted(areas, np.arange(self.online + 1))[area]
        last = np.searchsorted(areas * END + opens, area * END + np.clip(time, 0, END - 1), "right")
        run = lifestyle * self.merchants.height
        low, high = self.appeal[run + first], self.appeal[run + last]
        chosen = np.searchsorted(self.appeal, low + luck * (high - low), "right") - 1 - run
        return np.minimum(chosen, last - 1)

    def pick_towns(self, rng: np.random.Generator, shape: tuple, crowding: float) -> np.ndarray:
        """Towns at home, by size to the power `crowding`."""
        weight = self.towns["size"].to_numpy() ** crowding * ~self.towns["abroad"].to_numpy()
        return rng.choice(self.towns.height, shape, p=weight / weight.sum())


def build_market(scale: Scale, rng: np.random.Generator) -> Market:
    towns = _towns(scale.towns, rng)
    count, chains, online = scale.merchants, scale.towns, scale.towns + 1
    share, price, online_share, resale, codes = zip(*TRADES.values(), strict=True)
    trade = rng.choice(len(TRADES), count, p=share)
    size = towns["size"].to_numpy()
    area = rng.choice(scale.towns, count, p=size / size.sum())
    area[rng.random(count) < 3 * count**-0.6] = chains
    area[rng.random(count) < np.array(online_share)[trade]] = online
    opens = np.where(rng.random(count) < 0.15, rng.integers(scale.start, END, count), 0)
    area[: online + 1], opens[: online + 1] = np.arange(online + 1), 0  # no area is ever empty

    trade_codes = [np.array(text.split(), dtype=np.int16) for text in codes]
    lengths = np.array([len(own) for own in trade_codes])
    within_trade = (rng.random(count) ** 2 * lengths[trade]).astype(int)
    mcc = np.concatenate(trade_codes)[(np.cumsum(lengths) - lengths)[trade] + within_trade]
    popularity = rng.lognormal(0, np.where(area >= chains, 1.8, 1.2))
    taste = rng.lognormal(0, 0.6, (LIFESTYLES, len(TRADES)))[:, trade]
    taste *= rng.lognormal(0, 0.8, (LIFESTYLES, count))  # two cafes draw different crowds
    everyday = np.minimum(1, 40 / np.array(price))[trade]  # dear things are bought less often
    to_thieves = popularity * np.array(resale)[trade]
    appeal = np.vstack([popularity * taste * everyday, to_thieves, np.ones(count)])

    order = np.lexsort((opens, area))
    merchants = pl.DataFrame(
        {
            "name": rng.integers(-(2**63), 2**63 - 1, count),
            "area": area,
            "opens": opens,
            "trade": np.array(list(TRADES))[trade],
            "mcc": mcc,
            "price": np.array(price)[trade] * rng.lognormal(0, 0.35, count),
            "reads_chips": rng.random(count) < 0.85,
        }
    )[order]
    return Market(towns, merchants, np.append(0, appeal[:, order].cumsum()))


def town_names() -> list[str]:
    return ["".join(parts) for parts in product(*(part.split(",") for part in _NAME_PARTS))]


def _towns(count: int, rng: np.random.Generator) -> pl.DataFrame:
    abroad = np.arange(count) % 10 == 9
    state = np.where(
        abroad, rng.choice(_COUNTRIES.split(","), count), rng.choice(_STATES.split(), count)
    )
    return pl.DataFrame(
        {
            "city": rng.choice(town_names(), count, replace=False),
            "state": state,
            "zip": 10_000 + 10.0 * rng.choice(8_900, count, replace=False),
            "abroad": abroad,
            "size": (np.arange(count) + 3.0) ** -0.7,
        }
    )
