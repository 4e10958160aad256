"""Made-up names for people, companies and streets. As in life, a few are very common.

Each function takes a generator and a count, and gives a Polars series of that many strings.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

# Pools start with their commonest entries, and end in a long tail composed from parts.
_GIVEN = (
    "James Mary Robert Jennifer John Patricia Michael Elizabeth David Maria William Susan Daniel "
    "Sarah Joseph Karen Thomas Jessica Christopher Margaret Richard Linda Matthew Emily Anthony "
    "Rebecca Andrew Katherine Jose Laura Steven Michelle Charles Anna Kevin Deborah Edward Nicole "
    "Brian Samantha Luis Rachel Benjamin Victoria Samuel Olivia Nicholas Hannah Carlos Sofia "
    "Alexander Grace Peter Julia Mohammed Fatima Wei Mei Omar Aisha Raj Priya Ivan Elena Minh "
    "Linh Kwame Amara Diego Lucia Kenji Yuki Tariq Leila Marek Ingrid Sean Chloe Andre Naomi"
)
_GIVEN_PARTS = "Al Bren Cor Dar El Fen Hal Jan Kal Lor Mar Nor Ros Sel Tam Ver", "a en ia is ina on"
_FAMILY = (
    "Smith Johnson Williams Brown Garcia Jones Miller Davis Rodriguez Martinez Wilson Lopez Lee "
    "Anderson Taylor Nguyen Moore Hernandez Jackson Martin White Thompson Harris Clark Patel "
    "Lewis Walker Young Kim Allen King Wright Scott Chen Torres Hill Green Adams Baker Nelson "
    "Rivera Campbell Khan Singh O'Brien Murphy Cohen Kowalski Okafor Rossi Schmidt Silva Tanaka"
)
_FAMILY_PARTS = (
    "Ab Ald Bar Beck Bram Cal Crom Dal Dun Eck Fal Fitz Gar Gold Hal Hart Ing Jar Kel Kirk Lam "
    "Lind Mar Mont Nor Os Pem Quin Rad Ros Sal Stan Tal Thur Ul Van Wal Wex Yar Zel",
    " a e i o en er in al es",
    "by ford ham ley low man more ner rick sen shaw ski son stein ton vic well win wood worth",
)
_PLACE_PARTS = (
    "Oak Park Mill Lake Church Spring River Hill Maple Meadow Cedar Bridge Orchard Sun King "
    "Willow Market Fox Rose Stone Green Harbor Birch Clover Heron Amber Copper Laurel Summer Wind",
    " side view wood field gate crest dale bank land way brook",
)
_STREET_KINDS = "Street Avenue Road Drive Lane Court Place"
_TRADES = (
    "Trading Consulting Logistics Holdings Construction Foods Properties Motors Services Textiles "
    "Imports Media Engineering Supplies Software Catering Freight Dental Travel Energy"
)
_LEGAL_FORMS = "LLC Inc Ltd Corp Group Partners"


def given_names(rng: np.random.Generator, count: int) -> pl.Series:
    return _draw([*_GIVEN.split(), *_composed(_GIVEN_PARTS)], rng, count, flatness=12)


def surnames(rng: np.random.Generator, count: int) -> pl.Series:
    return _draw([*_FAMILY.split(), *_composed(_FAMILY_PARTS)], rng, count, flatness=8)


def company_names(rng: np.random.Generator, count: int) -> pl.Series:
    """Such as "Oakfield Logistics LLC", or "Patel Foods Inc" after a founder."""
    places = _draw(_composed(_PLACE_PARTS), rng, count, flatness=30)
    first = places.zip_with(pl.Series(rng.random(count) < 0.5), surnames(rng, count))
    trade, form = (_draw(pool.split(), rng, count, flatness=4) for pool in (_TRADES, _LEGAL_FORMS))
    return first + " " + trade + " " + form


def streets(rng: np.random.Generator, count: int) -> pl.Series:
    """Such as "Millside Avenue", with no house number."""
    kind = _draw(_STREET_KINDS.split(), rng, count, flatness=2)
    return _draw(_composed(_PLACE_PARTS), rng, count, flatness=30) + " " + kind


def gibberish(rng: np.random.Generator, count: int) -> pl.Series:
    """Two words of random letters, such as "Xkqtv Bwjrzpa"."""

    def word() -> pl.Series:
        letters = rng.integers(ord("a"), ord("z") + 1, (count, 9), dtype=np.uint32)
        letters[:, 0] -= ord("a") - ord("A")
        letters[np.arange(9) >= rng.integers(4, 10, (count, 1))] = 0  # NumPy's end of text
        return pl.Series(letters.view("U9")[:, 0], dtype=pl.String)

    return word() + " " + word()


def _composed(parts: Sequence[str]) -> list[str]:
    """Every way to take one piece from each part. A part that starts with a space is optional."""
    words = ["".join(pieces) for pieces in product(*(part.split(" ") for part in parts))]
    # In a fixed shuffled order, or the common ones would all start alike.
    return [words[at] for at in np.random.default_rng(0).permutation(len(words))]


def _draw(pool: list[str], rng: np.random.Generator, count: int, flatness: float) -> pl.Series:
    """Zipf's law: entry `k` is drawn in proportion to 1 / (k + flatness)."""
    weight = 1 / (np.arange(len(pool)) + flatness)
    return pl.Series(pool).gather(rng.choice(len(pool), count, p=weight / weight.sum()))
