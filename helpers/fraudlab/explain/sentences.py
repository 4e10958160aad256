"""A case file in plain sentences. They state facts from the data, whatever the model used."""

from fraudlab.explain.case import CaseFile, Spans
from fraudlab.explain.neighbourhood import Shared
from fraudlab.explain.records import Amounts, Record
from fraudlab.wording import capitalised, count, duration, money, the_last


def sentences(case: CaseFile) -> list[str]:
    """Plain text, not HTML: the payer first, then each other entity, then links further out."""
    payer = next((record for record in case.records if record.kind == case.payer), None)
    said = []
    for place, record in enumerate(case.records):
        said += _past(record, case.spans)
        if record is payer and payer.amounts and case.amount is not None:
            said.append(_amount(case.amount, payer.amounts, case.payer))
        if payer and payer.payments and record is not payer and record.payments:
            said.append(_pair(payer, record, case.spans))
        if record.payments:
            said += [_shared(case, s) for s in case.neighbourhood.shared if s.node == place]
    said += [_shared(case, shared) for shared in case.neighbourhood.shared if shared.among]
    return [capitalised(sentence) for sentence in said]


def _past(record: Record, spans: Spans) -> list[str]:
    name = f"{record.kind} {record.name}"
    if record.first_age is None:
        return [f"{name} has never been seen before."]
    age = duration(record.first_age, spans.timestamps)
    short, longer = (the_last(window, spans.timestamps) for window in spans.windows[:2])
    return [
        f"{name} was first seen {age} ago and has {count(record.payments, 'earlier payment')}, "
        f"with {record.in_window[0]:,} in {short} and {record.in_window[1]:,} in {longer}.",
        f"{name} has {count(record.frauds, 'confirmed fraud')} and "
        f"{count(record.unlabelled, 'payment')} with no label yet.",
    ]


def _amount(amount: float, earlier: Amounts, payer: str) -> str:
    return (
        f"the amount, {money(amount)}, is above {earlier.smaller:,} of the {payer}'s "
        f"{count(earlier.count, 'earlier amount')}, whose median is {money(earlier.median)}."
    )


def _pair(payer: Record, other: Record, spans: Spans) -> str:
    if other.with_payer_age is None:
        return f"the {payer.kind} has never used {other.kind} {other.name} before."
    return (
        f"the {payer.kind} has used {other.kind} {other.name} before: "
        f"{count(other.with_payer, 'time')}, most recently "
        f"{duration(other.with_payer_age, spans.timestamps)} ago."
    )


def _shared(case: CaseFile, shared: Shared) -> str:
    node, spans = case.neighbourhood.nodes[shared.node], case.spans
    name, period = f"{node.kind} {node.name}", the_last(spans.links, spans.timestamps)
    if not shared.payers:
        return f"no other {case.payer} used {name} in {period}."
    others = count(shared.payers, f"other {case.payer}")
    if shared.among is None:
        subject = case.payer if case.records[0].kind == case.payer else "payment"
        link = f"the {subject} shares {name} with {others} that used it in {period}"
    else:
        link = (
            f"the {case.payer} used {count(shared.among, f'other {node.kind}')} in {period}, and "
            f"{name} stands out most: {others} used it too"
        )
    # A supermarket always has some, so a count means nothing without its base rate.
    chance = f" (chance would give {shared.expected:,.1f})" if shared.flagged else ""
    lately = the_last(spans.recent, spans.timestamps)
    return f"{link}, of which {shared.flagged:,} had fraud confirmed in {lately}{chance}."
