"""A first draft of a table's mapping, for its owner to confirm. See docs/reading-files.md."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from fraudlab.datasets import roles, tabformer
from fraudlab.datasets.folders import table_files
from fraudlab.datasets.giveaways import find_giveaway
from fraudlab.datasets.mapping import MOST_ENTITIES, RESERVED, Mapping, folded, numbered_twin
from fraudlab.datasets.profiles import Profile, Reading
from fraudlab.datasets.sources import PLAIN, as_polars, is_filler, opened, stacked
from fraudlab.datasets.values import parse_labels
from fraudlab.errors import FraudlabError

MOST_CELLS = 10_000_000  # of a larger table, evenly spaced rows are looked at
OPENING = "# A guess from the table's names and values. Check every line before you use it."


def needs_mapping(source: Path | str | Any, encoding: str = "utf-8") -> bool:
    """False for a table in TabFormer's layout."""
    if not isinstance(source, Path | str):
        return not _is_tabformer(as_polars(source).columns)
    with opened(table_files(Path(source))[0], encoding, []) as (frame, _):
        return not _is_tabformer(frame.collect_schema().names())


def propose_mapping(source: Path | str | Any, encoding: str = "utf-8") -> str:
    """Commented TOML for a file, a folder or a frame. `label_delay` is left to choose."""
    name = str(source) if isinstance(source, Path | str) else "The frame"
    sample = _sample(source, encoding)
    lines = [OPENING, *[f"encoding = {_quoted(encoding)}"] * (encoding != "utf-8")]
    if _is_tabformer(sample.columns):
        return "\n".join([*lines, *_tabformer_lines(), ""])
    columns = [Profile(numbered_twin(c.name), c.alias(str(n))) for n, c in enumerate(sample)]
    label = roles.choose_label(columns, name)
    time = roles.choose_time([column for column in columns if column is not label], name)
    time = roles.with_time_of_day(time, columns)
    rest = [c for c in columns if c not in (label, time) and c.name not in time.parts]
    rest = roles.with_banks(rest)
    row_id = roles.choose_id(rest)
    amount = roles.choose_amount([column for column in rest if column is not row_id])
    entities = roles.rank_entities([c for c in rest if c not in (row_id, amount)], name)

    reasons = _leaks(rest, label, time, entities, row_id, amount)
    for column in rest:
        if not column.name or folded(column.name) == folded(label.name):
            reasons[column] = "it needs a name of its own"
    # A graph needs two entities, so a suspect one stays if it must, and the audit names it.
    entities = [c for c in entities if c not in reasons] + [c for c in entities if c in reasons]
    entities = entities[: min(MOST_ENTITIES, max(2, len(set(entities) - set(reasons))))]
    keys = _entity_keys(entities)
    core = {"amount": amount, "id": row_id}
    reasons |= {
        c: "it links too few rows" for c in rest if c.parts and c not in (*entities, *reasons)
    }
    spare = [c for c in rest if c not in (*entities, *core.values(), *reasons)]
    kinds, unusable = roles.sort_out(spare, _bare_mapping(keys))

    lines += [f"time = {_named(time)}", f"label = {_quoted(label.name)}"]
    if label.unlabelled:
        lines += [f"unlabelled = {_listed(label.unlabelled)}  # taken to mean not known"]
    lines += [f"{key} = {_quoted(c.name)}" for key, c in core.items() if c and c not in reasons]
    lines += ["", "# Keep only columns whose values were known at the time of the payment."]
    lines += [f"{kind} = {_listed([c.name for c in found])}" for kind, found in kinds.items()]
    for column, reason in (reasons | unusable).items():
        fate = "Suspect, but needed:" if column in entities else "Left out"
        lines += [f"# {fate} {_quoted(column.name)}: {_printable(reason)}."]
    measured = [column.numbers for column in (amount, *kinds["numeric"]) if column]
    lines += _choices(time, measured)
    if pair := roles.shared_accounts(entities):
        lines += ["", "# These two share ids, so they are taken to be one set of accounts."]
        lines += [f"same_accounts = {_listed([keys[column] for column in pair])}"]
    lines += ["", "[entities]  # the one that pays comes first"]
    lines += [f"{key} = {_named(column)}" for column, key in keys.items()]
    return "\n".join([*lines, ""])


def _sample(source: Path | str | Any, encoding: str) -> pl.DataFrame:
    def thinned(frame: pl.LazyFrame, files: int = 1) -> pl.DataFrame:
        schema = frame.collect_schema()
        rows = frame.select(pl.len()).collect(engine="streaming").item()
        step = 1 + files * rows * len(schema) // MOST_CELLS
        plain = PLAIN - pl.selectors.binary()
        return frame.select(plain).gather_every(step).collect(engine="streaming")

    if isinstance(source, Path | str):
        files, samples = table_files(Path(source)), []
        spelling: dict[str, str] = {}  # the first file's
        for file in files:
            with opened(file, encoding, []) as (frame, _):
                samples.append(thinned(frame, len(files)))
            own = {folded(name): name for name in samples[-1].columns}
            spelling = own | spelling
            samples[-1] = samples[-1].rename({name: spelling[key] for key, name in own.items()})
        sample = stacked(samples)
    else:
        sample, source = thinned(as_polars(source).lazy()), "The frame"
    sample = sample.filter(~is_filler(sample.columns))
    if sample.is_empty():
        raise FraudlabError(f"{source} has a header but no rows.")
    return sample


def _leaks(
    columns: list[Profile],
    label: Profile,
    time: Profile,
    entities: list[Profile],
    row_id: Profile | None,
    amount: Profile | None,
) -> dict[Profile, str]:
    clock = time.is_full and (time.timestamps or time.numbers)
    order = clock.cells.arg_sort() if clock else pl.int_range(len(time.cells), eager=True)
    labels = parse_labels(label.cells, label.unlabelled or [])[order]
    reasons = {}
    for column in columns:
        cells, role = column.text, "id" if column in (*entities, row_id) else "category"
        if role != "id" and column.numbers:
            cells, role = column.numbers.cells, "fact" if column is amount else "number"
        parties = pl.DataFrame([other.text[order] for other in entities if other is not column])
        found = find_giveaway(cells[order], labels, parties, role)
        if found and found.is_leak:
            reasons[column] = f"it gives the label away, as it {found}"
        elif column.says(roles.AFTERWARDS):
            reasons[column] = "its name suggests that it is written once fraud is known"
    return reasons


def _choices(time: Profile, measured: list[Reading | None]) -> Iterator[str]:
    """What the file cannot settle. Until the user does, reading stops and says so."""
    doubts = [
        reading.lines for reading in (time.timestamps, *measured) if reading and reading.lines
    ]
    for lines in dict.fromkeys(doubts):
        if len(lines) == 1:
            yield from ("", *lines)
        else:
            yield from ("", "# CHOOSE ONE: the values read either way.")
            yield from (f"# {line}" for line in lines)
    yield from _delay_lines(bool(time.timestamps) or not time.numbers)


def _delay_lines(has_timestamps: bool) -> Iterator[str]:
    yield ""
    yield "# CHOOSE: how long after a payment is its label known? No file can tell, and too short"
    yield "# a delay flatters every model. Remove the # below and put in your own figure."
    yield (
        '# label_delay = "30d"' if has_timestamps else "# label_delay = 1000  # in time's own unit"
    )


def _is_tabformer(names: list[str]) -> bool:
    needed = [*tabformer.PARTS, *tabformer.MAPPING.inputs]
    return set(map(folded, needed)) <= set(map(folded, names))


def _tabformer_lines() -> Iterator[str]:
    known = tabformer.MAPPING
    for key in ("layout", "time", "label", "amount"):
        yield f"{key} = {_quoted(getattr(known, key))}"
    yield f"categorical = {_listed(known.categorical)}"
    yield from (*_delay_lines(True), "", "[entities]")
    yield from (f"{key} = {_quoted(column)}" for key, column in known.entities.items())


def _entity_keys(entities: list[Profile]) -> dict[Profile, str]:
    keys: dict[Profile, str] = {}
    for place, column in enumerate(entities, 1):
        key = "_".join(word for word in column.words if word not in ("id", "name"))
        usable = re.fullmatch("[a-z_]{1,30}", key) and key not in (*RESERVED, *keys.values())
        keys[column] = key if usable else f"entity_{place}"
    return keys


def _bare_mapping(keys: dict[Profile, str]) -> Mapping:
    return Mapping("time", "label", 0, {key: key for key in keys.values()})


def _printable(text: str) -> str:
    """So that no name or cell can end a comment, or send a control code to a terminal."""
    return "".join(mark if mark.isprintable() else f"\\U{ord(mark):08X}" for mark in text)


def _quoted(text: str) -> str:
    return '"' + _printable(re.sub(r'(["\\])', r"\\\1", text)) + '"'


def _named(column: Profile) -> str:
    return _listed(list(column.parts)) if column.parts else _quoted(column.name)


def _listed(texts: list[str]) -> str:
    return f"[{', '.join(map(_quoted, texts))}]"
