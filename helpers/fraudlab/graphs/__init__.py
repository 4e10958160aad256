"""Tables as graphs, graphs at snapshot times, and neighbour sampling."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fraudlab.graphs.blocks import Block, Neighbours
from fraudlab.graphs.graph import Edges, Graph, Relation
from fraudlab.graphs.sampler import Sampler

if TYPE_CHECKING:
    from fraudlab.graphs.dynamic import DynamicGraph, build_graph
    from fraudlab.graphs.snapshots import Schedule, plan_schedule

# These need Polars, which a host that only trains networks may lack, so they load on first use.
_FROM_TABLES = {
    "DynamicGraph": "dynamic",
    "Schedule": "snapshots",
    "build_graph": "dynamic",
    "plan_schedule": "snapshots",
}

__all__ = [
    "Block",
    "DynamicGraph",
    "Edges",
    "Graph",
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
