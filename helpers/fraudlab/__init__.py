"""The package behind the course *Fraud Detection with Graph Neural Networks*.

These names are all that most programs need. Each is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fraudlab.api import (
        assess_table,
        check_no_look_ahead,
        compare_models,
        explain_payment,
        live_scorer,
        score,
        to_hetero_data,
        to_temporal_data,
        train,
    )
    from fraudlab.datasets import Mapping, read_table
    from fraudlab.errors import FraudlabError
    from fraudlab.pipeline import load_model, save_model

__all__ = [
    "FraudlabError",
    "Mapping",
    "assess_table",
    "check_no_look_ahead",
    "compare_models",
    "explain_payment",
    "live_scorer",
    "load_model",
    "read_table",
    "save_model",
    "score",
    "to_hetero_data",
    "to_temporal_data",
    "train",
]
_WITHOUT_TORCH = {"FraudlabError": "errors", "Mapping": "datasets", "read_table": "datasets"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'fraudlab' has no attribute '{name}'")
    return getattr(import_module(f"fraudlab.{_WITHOUT_TORCH.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
