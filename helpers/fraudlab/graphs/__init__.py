"""Tables as graphs, graphs at cut times, and neighbour sampling."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fraudlab.graphs.blocks import Block, Neighbours
from fraudlab.graphs.graph import Edges, Graph, Relation
from fraudlab.graphs.sampler import Sampler

if TYPE_CHECKING:
    from fraudlab.graphs.cuts import Schedule, plan_schedule
    from fraudlab.graphs.history import GraphHistory, build_graph

# These need Polars, which a host that only trains networks may lack, so they load on first use.
_FROM_TABLES = {
    "GraphHistory": "history",
    "Schedule": "cuts",
    "build_graph": "history",
    "plan_schedule": "cuts",
}

__all__ = [
    "Block",
    "Edges",
    "Graph",
    "GraphHistory",
    "Neighbours",
    "Relation",
    "Sampler",
    "Schedule",
    "build_graph",
    "plan_schedule",
]


def __getattr__(name: str) -> Any:
    if name not in _FROM_TABLES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_FROM_TABLES[name]}"), name)
