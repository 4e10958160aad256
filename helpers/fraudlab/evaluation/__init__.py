"""Metrics that suit rare fraud, with intervals."""

from fraudlab.evaluation.intervals import Estimate, bootstrap, compare
from fraudlab.evaluation.metrics import (
    average_precision,
    money_saved,
    precision_at_capacity,
    reviewed,
)

__all__ = [
    "Estimate",
    "average_precision",
    "bootstrap",
    "compare",
    "money_saved",
    "precision_at_capacity",
    "reviewed",
]
