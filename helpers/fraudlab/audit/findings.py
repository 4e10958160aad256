"""What the audit reports."""

import json
from dataclasses import dataclass
from typing import Any, Literal, get_args

from fraudlab.datasets.mapping import Mapping, folded

Severity = Literal["blocker", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    """`column` is the user's name for it. `message` is plain text, and may quote cells."""

    kind: str
    severity: Severity
    column: str | None
    message: str
    figures: dict[str, Any]


def gravest_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity))


def is_vouched(mapping: Mapping, column: str) -> bool:
    return folded(column) in map(folded, mapping.vouched)


def how_to_vouch(column: str) -> str:
    return f"add vouched = {json.dumps([column], ensure_ascii=False)} at the top of the mapping"
