"""The recipe of `recipe_pandas` as Polars queries, with the same output.

The file is parsed a block at a time, and its text is kept only as small whole numbers. Whatever
needs the whole file is worked out on small tables. Each block then looks its rows up in those and
replaces itself, so memory never holds much more than the result.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import polars as pl

from fraudlab_support.recipe_pandas import (
    CARDS_PER_USER,
    CHANNEL_FLAGS,
    ERROR_FLAGS,
    FEATURES,
    FOLDS,
    RATES,
    SMOOTHING,
    VALIDATION_YEAR,
    require_room_for,
)

BLOCK_BYTES = 2**24
BLOCKS_AT_ONCE = 2  # so that the cores stay busy between one query and the next
LATER = FOLDS  # the years after the training years make up one more fold
COLUMN_TYPES = {
    "User": pl.Int32,
    "Card": pl.Int16,
    "Year": pl.Int16,
    "Merchant Name": pl.Int64,
    "Merchant City": pl.Categorical,
    "Merchant State": pl.Categorical,
    "Zip": pl.Categorical,
    "MCC": pl.UInt16,
    "Errors?": pl.Categorical,
}


def preprocess(path: Path | str) -> pl.DataFrame:
    """One row per payment, in the file's order, with no nulls.

    The columns are `card`, `merchant`, `year`, `label`, `unseen` and the `FEATURES`.
    """
    blocks = read_blocks(Path(path))
    finish = finisher(pl.concat(blocks))

    def replace_block(at: int) -> None:
        blocks[at] = finish(blocks[at].lazy()).collect(engine="streaming").rechunk()

    with ThreadPoolExecutor(BLOCKS_AT_ONCE) as pool:
        list(pool.map(replace_block, range(len(blocks))))
    return pl.concat(blocks)


def read_blocks(path: Path) -> list[pl.DataFrame]:
    """Read blocks of whole lines. Given the path, Polars would map the whole file into memory."""
    size = path.stat().st_size
    with path.open("rb") as file:
        names = pl.read_csv(file.readline()).columns
        starts = [file.tell()]
        while starts[-1] < size:
            file.seek(starts[-1] + BLOCK_BYTES)
            starts.append(file.tell() + len(file.readline()))
    schema = {name: COLUMN_TYPES.get(name, pl.String) for name in names}

    def parse_block(span: tuple[int, int]) -> pl.DataFrame:
        with path.open("rb") as file:
            file.seek(span[0])
            block = file.read(span[1] - span[0])
        raw = pl.scan_csv(block, has_header=False, schema=schema)
        return parse(raw).collect(engine="streaming").rechunk()

    with ThreadPoolExecutor(BLOCKS_AT_ONCE) as pool:
        return list(pool.map(parse_block, pairwise(starts)))


def parse(raw: pl.LazyFrame) -> pl.LazyFrame:
    """The steps that need no other row. A rate starts as its cell: its category and fold in one."""
    user, card, year = pl.col("User"), pl.col("Card"), pl.col("Year")
    fold = pl.when(year < VALIDATION_YEAR).then((user + card) % FOLDS).otherwise(LATER)
    return raw.with_columns(fold=fold.cast(pl.UInt8)).select(
        "Card",
        "fold",
        card=user * CARDS_PER_USER + card,
        merchant="Merchant Name",
        year=year,
        label=(pl.col("Is Fraud?") == "Yes").cast(pl.Int8),
        amount=pl.col("Amount").str.strip_prefix("$").cast(pl.Float32),
        errors="Errors?",
        **{name: pl.col("Use Chip") == channel for name, channel in CHANNEL_FLAGS.items()},
        **{name: code(of) * (FOLDS + 1) + pl.col("fold") for name, of in RATES.items()},
    )


def code(category: str) -> pl.Expr:
    """One more than the number that Polars stores for a category. A missing value gets 0."""
    return (pl.col(category).to_physical().cast(pl.UInt32) + 1).fill_null(0)


def finisher(rows: pl.DataFrame) -> Callable[[pl.LazyFrame], pl.LazyFrame]:
    """Work out the small tables from all the parsed rows. Returns the query that applies them."""
    require_room_for(rows["Card"].max())
    cards, merchants = (
        rows.lazy()
        .group_by(kind)
        .agg(new=pl.min("fold") == LATER)
        .sort(kind)
        .collect(engine="streaming")
        for kind in ("card", "merchant")
    )
    codes = pl.int_range(len(merchants), dtype=pl.Int32, eager=True)
    merchant = pl.col("merchant").replace_strict(merchants["merchant"], codes)
    new_card = pl.col("card").is_in(cards.filter("new")["card"].implode())
    unseen = new_card | pl.lit(merchants["new"]).gather("merchant")
    columns = error_flags(rows["errors"])
    for name in RATES:
        rates = fraud_rates(rows.lazy().select("label", cell=name)).collect(engine="streaming")
        columns[name] = look_up(name, rates["cell"], rates["rate"])
    return lambda block: (
        block.with_columns(merchant, **columns)
        .with_columns(unseen=unseen)
        .select("card", "merchant", "year", "label", "unseen", *FEATURES)
    )


def look_up(column: str, keys: pl.Series, values: pl.Series) -> pl.Expr:
    """A join on small whole numbers, done by position."""
    table = values.clear(int(keys.to_numpy().max()) + 1).scatter(keys, values)
    return pl.lit(table).gather(column)


def error_flags(errors: pl.Series) -> dict[str, pl.Expr]:
    """Search each distinct list of errors once, rather than each row."""
    lists = errors.drop_nulls().unique()
    text, codes = lists.cast(pl.String), lists.to_physical()
    flags = {}
    for name, error in ERROR_FLAGS.items():
        naming_it = codes.filter(text.str.contains(error, literal=True))
        matches = [pl.col("errors").to_physical().eq_missing(number) for number in naming_it]
        flags[name] = pl.any_horizontal(False, *matches)
    return flags


def fraud_rates(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Per cell, the smoothed fraud rate of its category in the other training folds.

    `rows` has `label` and `cell`, one number for the row's category and fold.
    """
    category, fold = pl.col("cell") // (FOLDS + 1), pl.col("cell") % (FOLDS + 1)
    cells = rows.group_by("cell").agg(frauds=pl.sum("label"), labels=pl.len())
    counts = [pl.col(name) * (fold != LATER) for name in ("frauds", "labels")]
    frauds, labels = (count.sum().over(category) - count for count in counts)
    all_frauds, all_labels = (count.sum() - count.sum().over(fold) for count in counts)
    overall = all_frauds / all_labels.clip(1)
    rate = (frauds + SMOOTHING * overall) / (labels + SMOOTHING)
    return cells.select("cell", rate=rate.cast(pl.Float32))
