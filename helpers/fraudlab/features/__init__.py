"""Features as of each row's own time.

A feature reads only strictly earlier rows, and only labels that were known by then. Each
function takes the whole table as history and `at`, the sorted positions of the rows to describe.
"""

from typing import TYPE_CHECKING, Any

from fraudlab.features.history import history_features, row_features

if TYPE_CHECKING:
    from fraudlab.features.aggregates import neighbour_features

__all__ = ["history_features", "neighbour_features", "row_features"]


def __getattr__(name: str) -> Any:
    """The aggregates need torch, which takes seconds to import and which tables do without."""
    if name != "neighbour_features":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from fraudlab.features.aggregates import neighbour_features

    return neighbour_features
