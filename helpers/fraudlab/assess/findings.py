"""What the audit reports."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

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
