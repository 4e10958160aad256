"""A raw payment under a mapping, as the OpenAPI document describes it."""

from typing import Any

from fraudlab.datasets import Mapping, tabformer
from fraudlab.datasets.times import UNIX
from fraudlab.serving.live.core import CorePipeline
from fraudlab.serving.live.events import LONGEST_CELL


def _columns(mapping: Mapping) -> dict[str, str]:
    """What each column that a payment must have is."""
    joined = {mapping.time: "time", **{name: kind for kind, name in mapping.entities.items()}}
    columns = {mapping.id or "id": "id"}
    columns |= {part: role for name, role in joined.items() for part in mapping.parts_of(name)}
    if mapping.layout:
        columns |= dict.fromkeys(tabformer.PARTS, "time") | {"User": "card"}
    columns |= dict.fromkeys(mapping.numeric, "number") | dict.fromkeys(
        mapping.categorical, "category"
    )
    return columns | ({mapping.amount: "amount"} if mapping.amount else {})


def payment_schema(mapping: Mapping) -> dict[str, Any]:
    required = _columns(mapping)
    optional = {mapping.label: "label", mapping.label_time: "label's time"}
    properties = {
        name: {
            "description": f"The {role}, spelt as in a file",
            "type": ["string", "number"] + ["boolean", "null"] * (role not in ("id", "time")),
            "maxLength": LONGEST_CELL,
        }
        for name, role in (required | optional).items()
        if name
    }
    return {"type": "object", "properties": properties, "required": list(required)}


def example_payment(engine: CorePipeline) -> dict[str, Any]:
    """One that would be accepted: its time is the history's last, and the rest is made up."""
    mapping, last = engine.mapping, engine.model.history.rows["time"][-1]
    made_up = {"id": "new-1", "amount": 19.99, "number": 1}
    example = {name: made_up.get(role, f"some {role}") for name, role in _columns(mapping).items()}
    if mapping.layout:
        return example | {
            "Year": last.year,
            "Month": last.month,
            "Day": last.day,
            "Time": f"{last:%H:%M}",
        }
    if not mapping.has_timestamps:
        return example | {mapping.time: last}
    if mapping.time_format in (UNIX, "%s"):
        return example | {mapping.time: int(engine.model.history.clock[-1])}
    spelling = mapping.time_format or "%Y-%m-%d"
    spelling += "" if mapping.states("time_format") else " %H:%M:%S"
    parts = mapping.parts_of(mapping.time)
    written = (
        engine.model.history.rows["time"]
        .tail(1)
        .dt.replace_time_zone("UTC")
        .dt.to_string(spelling)[0]
    )
    return example | dict(zip(parts, written.split(" ", len(parts) - 1), strict=False))
