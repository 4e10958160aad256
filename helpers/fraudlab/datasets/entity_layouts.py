"""Stars and tangles: simulated entities whose label shows only in the layout of their edges.

The scheme is Stefan Berkner's, from his description. That gives no sizes, so those are ours.
"""

import numpy as np
import polars as pl
from scipy.special import factorial

from fraudlab.datasets.entity_graphs import EDGES, RECORDS, Entities

MOST_RECORDS = 15  # the smaller the entities, the less there is to see
FLIPPED = 0.05


def simulate_entities(count: int = 1_000, seed: int = 0) -> Entities:
    """Half are honest and half evasive. Every feature is noise, and 5% of labels are flipped."""
    rng = np.random.default_rng(seed)
    evasive = rng.random(count) < 0.5
    sizes = rng.integers(1, MOST_RECORDS + 1, count)
    entity = np.repeat(np.arange(count), sizes)
    value, items = rng.integers(1, 101, len(entity)), rng.integers(1, 11, len(entity))

    # Each record after the first matches one earlier record: the first, or any if evasive.
    place = np.arange(len(entity)) - np.searchsorted(entity, entity)
    owner, a = entity[place > 0], place[place > 0]
    b = np.where(evasive[owner], rng.integers(0, a), 0)
    r1, r2 = rng.integers(0, 2, (2, len(a)))
    return Entities(
        fraud=(evasive ^ (rng.random(count) < FLIPPED)).astype(float),
        records=pl.DataFrame([entity, value, items], RECORDS, orient="col"),
        edges=pl.DataFrame([owner, a, b, r1, r2], EDGES, orient="col"),
    )


def fraud_chance(entities: Entities) -> np.ndarray:
    """Each simulated entity's exact chance of a fraud label, given all that a model can see."""
    strays = entities.edges.filter(pl.col("b") != 0)["entity"].to_numpy()
    is_star = np.bincount(strays, minlength=len(entities)) == 0
    # An evasive entity of n records picks record 0 every time with chance 1/1 * 1/2 ... 1/(n-1).
    star_by_luck = 1 / factorial(entities.sizes - 1)
    evasive = np.where(is_star, star_by_luck / (1 + star_by_luck), 1)
    return evasive * (1 - FLIPPED) + (1 - evasive) * FLIPPED


def best_accuracy() -> float:
    """What no classifier can beat in the long run: call stars legitimate, and the rest fraud."""
    mistaken = 0.5 * np.mean(1 / factorial(np.arange(MOST_RECORDS)))  # evasive, yet a star
    return float((1 - mistaken) * (1 - FLIPPED) + mistaken * FLIPPED)


def points_below_best(entities: Entities, called_fraud: np.ndarray) -> float:
    """Accuracy lost to the best possible calls on these entities, in percentage points.

    Calls are scored against each label's chance, so the luck of the flips plays no part.
    """
    chance = fraud_chance(entities)
    right = np.where(called_fraud, chance, 1 - chance)
    return float(100 * np.mean(np.maximum(chance, 1 - chance) - right))
