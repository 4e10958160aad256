"""Searching one column for a simple rule that picks out the fraud. See docs/assess.md.

No search can know when a cell was written. This one finds rules that are too good to be true.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

FEWEST_FRAUDS = 10  # that a rule must pick out
PURE = 0.95  # the share of fraud at which a rule is hardly ever wrong
DECISIVE, STRONG = 0.8, 0.5  # correlations between a rule and the label
PERIODS = 10
FEW_IDS = 10
VALUE, ROWS, FRAUDS = pl.col("value"), pl.col("rows"), pl.col("frauds")


@dataclass(frozen=True)
class Giveaway:
    """`rule` completes "the column ...". It holds in `rows` rows, `frauds` of them fraud."""

    rule: str
    rows: int
    frauds: int
    all_frauds: int
    correlation: float
    is_leak: bool  # otherwise it is strong enough to ask about, but thieves could be the cause

    def __str__(self) -> str:
        return (
            f"{self.rule} in {self.rows:,} labelled rows, and {self.frauds:,} of those are fraud "
            f"({self.frauds / self.all_frauds:.0%} of all the fraud)"
        )


@dataclass(frozen=True)
class _Rule:
    wording: str
    holds: pl.Expr  # over the column's distinct values
    pooled: bool = False  # many values, chosen by their labels, so its purity proves nothing
    odd: bool = False  # picks out cells that do not look like the column's others


def find_giveaway(
    cells: pl.Series, labels: pl.Series, parties: pl.DataFrame, role: str
) -> Giveaway | None:
    """The most telling rule on `cells`, which are in time order, like `labels` and `parties`.

    `parties` has the other entity columns. `role` is "category", "number", "id" (an entity's or
    a row's) or "fact": a time or amount, which no investigation is likely to have rewritten.
    """
    known = pl.DataFrame({"value": cells, "fraud": labels}).with_row_index("place")
    known = known.drop_nulls("fraud").with_columns(
        period=pl.int_range(pl.len()) * PERIODS // pl.len()
    )
    frauds = known.filter(pl.col("fraud") == 1)
    if not FEWEST_FRAUDS <= frauds.height < known.height:
        return None
    counts = known.group_by("value", maintain_order=True).agg(
        rows=pl.len().cast(pl.Float64), frauds=pl.col("fraud").sum().cast(pl.Float64)
    )
    found = []
    for rule in _rules(counts, role):
        picked = counts.filter(rule.holds)
        rows, caught = float(picked["rows"].sum()), float(picked["frauds"].sum())
        if caught < FEWEST_FRAUDS or rows == known.height:
            continue
        fit = pl.select(_correlation(pl.lit(rows), pl.lit(caught), known.height, frauds.height))
        # Where fraud is common, a few rows are all fraud by chance.
        pure = caught >= PURE * rows and (frauds.height / known.height) ** caught < 1e-12
        hits = frauds.join(picked, on="value", how="semi", nulls_equal=True)
        marks = pure and not rule.pooled and _is_widespread(hits, frauds, parties)
        if role == "id" and not rule.odd and (rule.pooled or picked.height < FEW_IDS):
            # Thieves do have devices and accounts that see nothing but fraud.
            is_leak = fit.item() >= DECISIVE and not rule.pooled
        else:
            is_leak = fit.item() >= DECISIVE or (marks and role != "fact")
        if is_leak or marks or fit.item() >= STRONG:
            counted = int(rows), int(caught), frauds.height
            found.append(Giveaway(rule.wording, *counted, fit.item(), is_leak))
    return max(found, key=lambda rule: (rule.is_leak, rule.correlation), default=None)


def _is_widespread(hits: pl.DataFrame, frauds: pl.DataFrame, parties: pl.DataFrame) -> bool:
    """An attack has its weeks and its targets. A clerk's mark turns up wherever fraud does."""
    if hits["period"].n_unique() <= frauds["period"].n_unique() / 2:
        return False
    return all(
        party[hits["place"]].n_unique() >= min(FEWEST_FRAUDS, party[frauds["place"]].n_unique()) / 2
        for party in parties
    )


def _rules(counts: pl.DataFrame, role: str) -> Iterator[_Rule]:
    yield _Rule("is empty", VALUE.is_null(), odd=True)
    yield _Rule("is filled in", VALUE.is_not_null(), odd=True)
    yield from _groups(counts, VALUE, "is")
    for usual in counts.drop_nulls().sort("rows", maintain_order=True)["value"].tail(1):
        yield _Rule(f"is anything but {_shown(usual)}", VALUE.ne(usual))
    if counts["value"].dtype.is_numeric():
        yield from _thresholds(counts, VALUE, "is")
        yield _Rule("is a whole number", VALUE.eq(VALUE.round()))
        yield _Rule("is not a whole number", VALUE.ne(VALUE.round()))
        return
    text = VALUE.cast(pl.String)
    if role == "id":
        yield _Rule("has a value that no other row has", ROWS.eq(1) & VALUE.is_not_null())
    views = {
        "has the form": text.str.replace_all("[0-9]+", "#"),
        "has a length of": text.str.len_chars(),
        "starts with": text.str.head(2),
        "ends with": text.str.tail(2),
    }
    for verb, view in views.items():
        rules = [rule for rule in _groups(counts, view, verb) if not rule.pooled]
        if rules:
            uniform = counts.select(view.unique_counts().max() > pl.len() / 2).item()
            yield from (replace(rule, odd=uniform) for rule in rules)
    number = text.str.extract(r"(-?[0-9]+(?:\.[0-9]+)?)").cast(pl.Float64, strict=False)
    yield from _thresholds(counts, number, "holds a number that is")


def _groups(counts: pl.DataFrame, view: pl.Expr, verb: str) -> Iterator[_Rule]:
    """Each of the largest groups that are rich in fraud, then the pure ones together."""
    groups = counts.group_by(view.alias("value"), maintain_order=True).agg(ROWS.sum(), FRAUDS.sum())
    groups = groups.drop_nulls().filter(FRAUDS >= FEWEST_FRAUDS / 2, FRAUDS >= ROWS / 4)
    groups = groups.sort("frauds", descending=True, maintain_order=True)
    pure = groups.filter(FRAUDS >= PURE * ROWS)["value"]
    for value in dict.fromkeys([*groups["value"].head(2), *pure.head(5)]):
        yield _Rule(f"{verb} {_shown(value)}", view == value)
    if len(pure) > 1:
        wording = f"{verb} one of {len(pure):,} values ({', '.join(map(_shown, pure.head(3)))}"
        wording += ", ...)" if len(pure) > 3 else ")"
        yield _Rule(wording, view.is_in(pure.implode()), pooled=True)


def _thresholds(counts: pl.DataFrame, view: pl.Expr, verb: str) -> Iterator[_Rule]:
    """From each end: the threshold that fits the label best, and the widest pure one."""
    totals = float(counts["rows"].sum()), float(counts["frauds"].sum())
    ordered = counts.with_columns(value=view).drop_nulls().sort("value")
    for side, values, test in (("most", ordered, view.le), ("least", ordered.reverse(), view.ge)):
        steps = values.with_columns(ROWS.cum_sum(), FRAUDS.cum_sum())
        steps = steps.filter(VALUE.ne_missing(VALUE.shift(-1)), ROWS.lt(totals[0]))
        steps = steps.filter(FRAUDS.gt(FRAUDS.shift(1, fill_value=0)))
        best = steps.sort(_correlation(ROWS, FRAUDS, *totals), maintain_order=True).tail(1)
        widest = steps.filter(FRAUDS >= PURE * ROWS).tail(1)
        for edge in {*best["value"], *widest["value"]}:
            yield _Rule(f"{verb} at {side} {_shown(edge)}", test(edge))


def _correlation(rows: pl.Expr, frauds: pl.Expr, all_rows: float, all_frauds: float) -> pl.Expr:
    """Pearson's, between "the rule holds" and "it is fraud" (Matthews' coefficient)."""
    spread = rows * (all_rows - rows) * all_frauds * (all_rows - all_frauds)
    return (frauds * all_rows - rows * all_frauds) / spread.sqrt()


def _shown(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, int | float) else repr(str(value)[:40])
