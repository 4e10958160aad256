"""A trained model, with the history that its features continue from."""

from dataclasses import dataclass, field

import xgboost

from fraudlab.datasets import Table
from fraudlab.evaluation import Estimate
from fraudlab.models.network import Network
from fraudlab.pipeline.featurizer import Featurizer
from fraudlab.pipeline.preparation import Repairs


@dataclass(frozen=True)
class Candidate:
    """One kind of model on the validation rows. Its `gain` is over the simpler kind `against`."""

    average_precision: Estimate
    against: str | None = None
    gain: Estimate | None = None


@dataclass(frozen=True)
class Validation:
    """The latest mature rows, scored by trees that were fitted to earlier ones.

    `expected_frauds` is the sum of the kept model's scores there. Older folders lack it.
    """

    frauds: int
    candidates: dict[str, Candidate]
    expected_frauds: float | None = None


@dataclass(frozen=True)
class Model:
    featurizer: Featurizer
    trees: xgboost.Booster
    history: Table
    trained_until: float  # on the table's clock
    validation: Validation | None  # None where there was too little fraud to measure
    repairs: Repairs = field(default_factory=Repairs)
    network: Network | None = None  # whose log-odds are blended with those of `trees`
