"""The audit's checks on entities: ids that stand for nobody, hubs, and newcomers."""

from collections.abc import Iterator

import polars as pl

from fraudlab.audit.findings import Finding, Severity
from fraudlab.datasets.table import Table

WORDS = (
    r"(?i)^[\W_]*(n/?a|nan|nil|null|none|unknown|unk|undefined|missing|blank|empty|default|dummy"
    r"|anonymous|guest|not[ _-]?(set|known|available|applicable|provided)|x{3,}"
    r"|0\.0\.0\.0|127\.0\.0\.1|::1|0{2,}([:-]0+)+)?[\W_]*$"
)
CODES = r"^(0+|-1|-?9{3,})$"  # these may equally be somebody's real number
HUB_SHARE = 0.2  # of the partners
RECENT = 0.25  # share of the rows


def placeholders(table: Table) -> tuple[dict[str, list[str]], list[Finding]]:
    """Per entity, the ids such as "unknown" that would join unrelated payments in the graph."""
    found, findings = {}, []
    for entity, column in table.mapping.entities.items():
        ids = _placeholders(table.rows[entity])
        found[entity] = ids.cast(pl.String).to_list()
        if ids.is_empty():
            continue
        rows = table.rows[entity].is_in(ids.implode()).sum()
        examples = [value[:40] for value in ids.head(5)]
        message = (
            f"In {rows:,} rows ({rows / len(table):.1%}), '{column}' holds a "
            f"placeholder such as {examples[0]!r}, which would link payments that have nothing in "
            "common. Those cells are treated as empty. If it is a real id, rename it in the export."
        )
        figures = {"values": examples, "rows": rows}
        findings.append(Finding("placeholder", "warning", column, message, figures))
    return found, findings


def _placeholders(cells: pl.Series) -> pl.Series:
    counts = cells.drop_nulls().rename("id").value_counts(name="rows")
    text, rows = pl.col("id").cast(pl.String), pl.col("rows")
    word, code = text.str.contains(WORDS), text.str.contains(CODES)
    others = rows.filter(~word & ~code)
    # Among ids that count 0, 1, 2, a real 0 can be the busiest; elsewhere it is out of place.
    in_sequence = (text.cast(pl.Int64, strict=False) == 1).any() & ~text.str.starts_with("-")
    bar = pl.when(in_sequence).then(3 * others.max()).otherwise(10 * others.median())
    found = counts.filter(word | (code & (rows > bar)))
    return found.sort("rows", text, descending=True)["id"]


def hubs(table: Table) -> Iterator[Finding]:
    first, second = table.entities[:2]
    for entity, column in table.mapping.entities.items():
        partner = second if entity == first else first
        pairs = table.rows.select(id=entity, partner=partner).drop_nulls().unique()
        counts, everyone = pairs["id"].value_counts(name="partners"), pairs["partner"].n_unique()
        partners = pl.col("partners")
        large = counts.filter(partners >= HUB_SHARE * everyone, partners >= 10 * partners.median())
        if large.is_empty():
            continue
        name, most = large.sort(partners, pl.col("id").cast(pl.String), descending=True).row(0)
        rows = table.rows[entity].is_in(large["id"].implode()).sum()
        message = (
            f"'{column}' has {large.height:,} very busy id{'s' if large.height > 1 else ''}, in "
            f"{rows / len(table):.0%} of the rows. The busiest, {name[:40]!r}, is linked to "
            f"{most / everyone:.0%} of all '{table.mapping.entities[partner]}' ids, so sharing it "
            "says little. They are kept: empty any that is a default value in the export."
        )
        figures = {"hubs": large.height, "rows": rows, "busiest": name[:40], "partners": most}
        yield Finding("hub", "note", column, message, figures)


def is_unseen(table: Table, kind: str, start: int, ids: pl.Series) -> pl.Series:
    """Whether each id is new to the first `start` rows, in either role of `same_accounts`."""
    shared = table.mapping.same_accounts
    seen = pl.concat([table.rows[role][:start] for role in (shared if kind in shared else [kind])])
    return ~ids.is_in(seen.unique().drop_nulls().implode()).fill_null(True)


def unseen_entities(table: Table) -> Iterator[Finding]:
    """How often a recent payment involves an entity that the earlier rows never showed."""
    start = table.rows_before(table.clock[int(len(table) * (1 - RECENT))])
    for entity, column in table.mapping.entities.items():
        named = table.rows.slice(start).drop_nulls(entity)
        if named.is_empty():
            message = (
                f"'{column}' is empty throughout the latest quarter of the rows, so it links "
                "nothing there: fill it in the export, or remove it from the mapping."
            )
            yield Finding("unseen_entities", "warning", column, message, {"rows": 0})
            continue
        unseen = is_unseen(table, entity, start, named[entity])
        share, in_fraud = unseen.sum() / len(unseen), unseen.filter(named["label"] == 1)
        fraud_share = in_fraud.sum() / len(in_fraud) if len(in_fraud) else None
        message = (
            f"In the latest quarter of the rows, {share:.1%} of payments"
            + ("" if fraud_share is None else f" and {fraud_share:.1%} of frauds")
            + f" have a '{column}' that the earlier rows never show."
        )
        if share > 0.5:
            message += (
                " A graph knows little about newcomers: export a longer period, or map a column "
                "whose ids last longer."
            )
        figures = {"rows": len(unseen), "share": share, "share_of_fraud": fraud_share}
        severity: Severity = "warning" if share > 0.5 else "note"
        yield Finding("unseen_entities", severity, column, message, figures)
