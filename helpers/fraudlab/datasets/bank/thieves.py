"""Fraud, as the methods of the people who commit it.

An episode is one misuse of one card. Organised methods are run by crews, which work for a few
months from one town and keep returning to the merchants where their payments go through.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudlab.datasets.bank.market import ANYONE, THIEF, Market
from fraudlab.datasets.bank.people import People
from fraudlab.datasets.bank.scale import DAY, END, YEAR
from fraudlab.datasets.bank.spending import ring_up, times_of_day

# Method: rough share of fraudulent payments, and drift (the log of its growth over a decade).
METHODS = {
    "stolen_card": (0.22, 1.2),
    "card_testing": (0.16, 0.4),
    "compromised_merchant": (0.25, -0.4),
    "account_takeover": (0.15, 0.8),
    "mule_ring": (0.13, 0.3),
    "synthetic_identity": (0.07, 0.4),
    "first_party": (0.05, 0.0),
}
EPISODES_PER_CREW = 9
OUTLETS_PER_CREW = 6
MEAN_BURST = 4.4


@dataclass(frozen=True)
class Episodes:
    """One entry per episode. `cause` is the breached merchant, where there is one."""

    card: np.ndarray
    start: np.ndarray
    crew: np.ndarray
    cause: np.ndarray | None = None


@dataclass(frozen=True)
class Underworld:
    market: Market
    people: People
    honest: pl.DataFrame
    rng: np.random.Generator

    def commit(self, frauds: int) -> pl.DataFrame:
        """About `frauds` payments, with `fraud_type`, `episode`, `crew` and `cause`.

        `replaces` is the honest row that a first-party fraud disputes.
        """
        made = [
            getattr(self, method)(max(1, round(frauds * share)), drift).with_columns(
                fraud_type=pl.lit(method)
            )
            for method, (share, drift) in METHODS.items()
        ]
        numbered = [
            pl.when(pl.col(name).is_not_null())
            .then(pl.struct("fraud_type", name).rank("dense"))
            .alias(name)
            for name in ("episode", "crew")
        ]
        return pl.concat(made, how="diagonal").filter(pl.col("time") < END).with_columns(numbered)

    def stolen_card(self, frauds: int, drift: float) -> pl.DataFrame:
        """A lone thief takes the card where its holder is, and shops there until it is blocked."""
        victims = self.honest[self._moments(int(frauds / MEAN_BURST) + 1, drift)]
        episodes = Episodes(
            victims["card"].to_numpy(), victims["time"].to_numpy(), np.arange(victims.height)
        )
        paid = self._cash_out(episodes, victims["town"].to_numpy(), 0, splurge=1.5, fumbles=4)
        return paid.drop("crew")

    def card_testing(self, frauds: int, drift: float) -> pl.DataFrame:
        """A script tries bought card numbers with tiny payments, then spends on those that work."""
        episodes = self._bought_cards(frauds, drift, days=10)
        paid = self._cash_out(episodes, self._bases(episodes), 1, 1.5, fumbles=12, gap=6)
        probe = pl.int_range(pl.len()).over("episode") < 2
        return paid.with_columns(
            cents=pl.when(probe).then(pl.col("cents") % 400 + 50).otherwise("cents")
        )

    def compromised_merchant(self, frauds: int, drift: float) -> pl.DataFrame:
        """Card details leak from one merchant for two months, and are used in the weeks after."""
        customers = self.honest.group_by("merchant").agg(pl.col("card").n_unique()).sort("merchant")
        modest = customers.filter(pl.col("card") <= len(self.people.owner) // 10)["merchant"]
        wanted = int(frauds / MEAN_BURST) + 1
        breaches = (
            self.honest[self._moments(4 * wanted + 20, drift)]
            .filter(pl.col("merchant").is_in(modest.implode()))
            .select("merchant", ends="time")
            .unique("merchant", keep="first", maintain_order=True)
            .with_row_index("crew")
        )
        exposed = (
            self.honest.select("card", "merchant", "time")
            .join(breaches, on="merchant")
            .filter((pl.col("ends") - pl.col("time")).is_between(0, 60 * DAY))
            .select("crew", "card", "merchant", "ends")
            .unique()
            .sort("crew", "card")
        )
        victims = exposed.filter(self.rng.random(exposed.height) < 0.6)
        victims = victims.filter(
            pl.int_range(pl.len()).shuffle(int(self.rng.integers(2**31))).over("crew") < 20
        ).head(wanted)
        start = victims["ends"].to_numpy() + self.rng.integers(DAY, 60 * DAY, victims.height)
        episodes = Episodes(
            victims["card"].to_numpy(),
            start,
            victims["crew"].to_numpy(),
            victims["merchant"].to_numpy(),
        )
        return self._cash_out(episodes, self._bases(episodes), 0.6, 1.3, fumbles=2, cloned=True)

    def account_takeover(self, frauds: int, drift: float) -> pl.DataFrame:
        """A phished login brings the right card details, so orders are large and clean."""
        episodes = self._bought_cards(frauds, drift, days=120)
        return self._cash_out(episodes, self._bases(episodes), 1, splurge=2.0, gap=240)

    def mule_ring(self, frauds: int, drift: float) -> pl.DataFrame:
        """Recruited cardholders pass ordinary-looking sums through the same few small merchants."""
        episodes = self._bought_cards(frauds, drift, days=30)
        return self._cash_out(episodes, self._bases(episodes), 1, 1.0, gap=2 * DAY, fronts=True)

    def synthetic_identity(self, frauds: int, drift: float) -> pl.DataFrame:
        """Accounts opened under made-up names behave for a while, then max out together."""
        count = min(int(frauds / MEAN_BURST) + 1, len(self.people.joined) // 8)
        # Accounts that were there on day one have no opening date to be young from.
        weight = (self.people.joined - self.people.start + 1.0) ** drift
        users = self.rng.choice(len(weight), count, replace=False, p=weight / weight.sum())
        users = users[np.argsort(self.people.joined[users], kind="stable")]
        crew = np.arange(count) // 4
        youngest = self.people.joined[users][np.minimum(4 * crew + 3, count - 1)]
        patience = self.rng.integers(60 * DAY, 300 * DAY, count)[crew]
        start = youngest + patience + self.rng.integers(0, 20 * DAY, count)
        episodes = Episodes(self.people.first_card[users], start, crew)
        return self._cash_out(episodes, self._bases(episodes), 0.5, 3.0, gap=300, fronts=True)

    def first_party(self, frauds: int, drift: float) -> pl.DataFrame:
        """Cardholders dispute a purchase of their own. No graph can see this."""
        offered = self._moments(3 * frauds, drift).reshape(frauds, 3)
        dearest = self.honest["cents"].to_numpy()[offered].argmax(axis=1)
        rows = np.unique(offered[np.arange(frauds), dearest])
        return self.honest[rows].with_columns(episode=np.arange(len(rows)), replaces=rows)

    def _moments(self, count: int, drift: float) -> np.ndarray:
        """Rows of honest payments: thieves strike where and when cards are in use."""
        rows = self.rng.integers(0, self.honest.height, 8 * count)
        elapsed = self.honest["time"].to_numpy()[rows] - self.people.start
        weight = np.exp(drift * elapsed / (10 * YEAR))
        return self.rng.choice(rows, count, replace=False, p=weight / weight.sum())

    def _bought_cards(self, frauds: int, drift: float, days: int) -> Episodes:
        """Crews that each get hold of unrelated cards, and use them within `days`."""
        count = int(frauds / MEAN_BURST) + 1
        crew = np.arange(count) // EPISODES_PER_CREW
        begins = self.honest["time"].to_numpy()[self._moments(int(crew[-1]) + 1, drift)]
        start = begins[crew] + self.rng.integers(0, days * DAY, count)
        oldest_first = np.argsort(self.people.issued, kind="stable")
        in_use = np.searchsorted(self.people.issued[oldest_first], start, "right")
        return Episodes(oldest_first[self.rng.integers(0, in_use)], start, crew)

    def _bases(self, episodes: Episodes) -> np.ndarray:
        crews = episodes.crew.max(initial=0) + 1
        return self.rng.integers(0, self.market.towns.height, crews)[episodes.crew]

    def _cash_out(
        self,
        episodes: Episodes,
        town: np.ndarray,
        online_share: float,
        splurge: float,
        fumbles: float = 1.0,
        gap: float = 45,
        cloned: bool = False,
        fronts: bool = False,
    ) -> pl.DataFrame:
        """A burst of payments per episode, `gap` minutes apart on average.

        `fronts` are small merchants in on the fraud, which have honest customers too.
        """
        rng, market = self.rng, self.market
        length = rng.geometric(1 / MEAN_BURST, len(episodes.card))
        episode = np.repeat(np.arange(len(length)), length)
        count, crew, town = len(episode), episodes.crew[episode], town[episode]
        elapsed = np.cumsum(rng.exponential(gap, count).astype(int) + 1)
        elapsed -= elapsed[np.searchsorted(episode, episode)]
        begins = times_of_day(episodes.start + DAY, rng.normal(14, 4, len(length)), rng)
        time = begins[episode] + elapsed

        crews = episodes.crew.max(initial=0) + 1
        formed = np.full(crews, END)
        np.minimum.at(formed, episodes.crew, begins)
        outlet = rng.integers(0, 3 if fronts else OUTLETS_PER_CREW, count)
        luck = rng.random((crews, OUTLETS_PER_CREW))[crew, outlet]
        online = (rng.random(crews) < online_share)[crew]
        area = np.where(online, market.online, town)
        if fronts:
            merchant = market.choose(area, ANYONE, formed[crew], luck)
        else:
            chain = ~online & (outlet < 2) & ~market.towns["abroad"].to_numpy()[town]
            luck = np.where(rng.random(count) < 0.3, rng.random(count), luck)
            merchant = market.choose(
                np.where(chain, market.chains, area), THIEF, formed[crew], luck
            )
        card = episodes.card[episode]
        paid = ring_up(market, rng, card, merchant, town, time, splurge, fumbles, cloned)
        cause = None if episodes.cause is None else pl.Series(episodes.cause[episode])
        return paid.with_columns(
            episode=episode, crew=crew.astype(np.int64), cause=pl.lit(cause, dtype=pl.Int32)
        )
