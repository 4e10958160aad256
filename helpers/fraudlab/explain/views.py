"""A case file as things to draw. The page and the still picture both start from these."""

from collections import Counter

from fraudlab.explain.case import CaseFile
from fraudlab.explain.neighbourhood import Link
from fraudlab.explain.records import Event
from fraudlab.plots.timeline import STATES, Lane, Mark, Timeline
from fraudlab.plots.viewer import Dot, Drawing, Line
from fraudlab.wording import count, duration, moment, money, the_last

MOST_REASONS = 6
NETWORK_NOTE = "From the payment's features and the messages of earlier payments"


def headline(case: CaseFile) -> str:
    amount = "" if case.amount is None else f" of {money(case.amount)}"
    return f"Payment{amount} at {moment(case.time, case.spans.timestamps)} ({case.name})"


def main_reasons(case: CaseFile) -> list[tuple[str, float, str]]:
    """(topic, log-odds, note). The last gathers the rest, so they still add up to the score."""
    rows = []
    for reason in case.reasons[:MOST_REASONS]:
        value = "unknown" if reason.value is None else f"{reason.value:,.4g}"
        note = f"Led by {reason.column} = {value}" if reason.column else NETWORK_NOTE
        rows.append((reason.topic, reason.log_odds, note))
    if rest := case.reasons[MOST_REASONS:]:
        note = ", ".join(reason.topic for reason in rest)
        rows.append((count(len(rest), "other topic"), sum(r.log_odds for r in rest), note))
    return rows


def drawing(case: CaseFile) -> Drawing:
    near, spans, own = case.neighbourhood, case.spans, len(case.records)
    period, lately = (the_last(span, spans.timestamps) for span in (spans.links, spans.recent))
    neighbours: dict[int, Counter[str]] = {}
    for link in near.links:
        neighbours.setdefault(link.source, Counter())[near.nodes[link.target].kind] += 1
    for rest in near.unlisted:
        neighbours[rest.source][rest.kind] += rest.count

    def dot(place: int) -> Dot:
        node = near.nodes[place]
        notes = [f"{node.kind} {node.name}", f"{count(node.frauds, 'fraud')} confirmed in {lately}"]
        notes += [f"{count(n, kind)} in {period}" for kind, n in neighbours.get(place, {}).items()]
        return Dot(node.kind, node.name, "\n".join(notes), flagged=node.frauds > 0)

    def line(link: Link) -> Line:
        note = f"{count(link.payments, 'payment')} in {period}"
        note += f"\n{link.frauds:,} confirmed as fraud in {lately}" if link.frauds else ""
        width = min(4, link.payments**0.4)
        return Line(link.source, link.target, note, width, flagged=link.frauds > 0)

    dots, lines = [*map(dot, range(len(near.nodes)))], [*map(line, near.links)]
    for rest in near.unlisted:
        note = f"{count(rest.count, f'more {rest.kind}')}\n"
        note += f"{rest.flagged:,} with fraud confirmed in {lately}"
        lines.append(Line(rest.source, len(dots), note))
        dots.append(Dot(rest.kind, f"+{rest.count:,}", note, rest.flagged > 0, summary=True))
    lines += [Line(0, other, "This payment", 2.5, focus=True) for other in range(1, own)]
    opened = tuple(shared.node for shared in near.shared if shared.among)
    return Drawing(tuple(dots), tuple(lines), own, opened, "fraud confirmed lately", "this payment")


def timeline(case: CaseFile) -> Timeline:
    timestamps = case.spans.timestamps

    def mark(event: Event) -> Mark:
        notes = [moment(event.time, timestamps)]
        notes += [f"{kind} {name}" for kind, name in event.entities.items() if name is not None]
        notes += [] if event.amount is None else [f"amount {money(event.amount)}"]
        note = "\n".join([*notes, STATES[event.label]])
        return Mark(case.time - event.time, event.label, event.amount, note)

    lanes = []
    for record in case.records:
        shown, made = len(record.events), record.in_window[-1]
        some = f"{shown:,} of " if shown < made else ""
        title = f"{record.kind}: {some}{count(made, 'payment')}"
        lanes.append(Lane(title, tuple(map(mark, record.events))))
    ticks = {duration(window, timestamps): window for window in case.spans.windows}
    return Timeline(tuple(lanes), {name.replace("time ", ""): age for name, age in ticks.items()})
