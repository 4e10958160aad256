"""The classic preprocessing recipe for a TabFormer CSV, in the part of pandas that cuDF shares.

Lesson 01 teaches it, and it is the reference for `recipe_polars`. It expects the file exactly as
IBM spells it: `datasets.read_table` is the reader that checks and explains. Its fraud rates use
every label of the training years, whatever the label delay, so the pipeline does not use them.
"""

from pathlib import Path
from typing import Any

from fraudlab.datasets.bank.spending import CHANNELS, ERRORS
from fraudlab.errors import FraudlabError
from fraudlab.hardware import table_backend

Frame = Any  # a DataFrame, of pandas or of cuDF
Column = Any  # and a Series

VALIDATION_YEAR = 2018  # earlier years are for training, and later ones for testing
CARDS_PER_USER = 100
FOLDS = 5
SMOOTHING = 50  # a category needs about this many labels to outweigh the overall fraud rate
CHANNEL_FLAGS = {channel.split()[0].lower(): channel for channel in CHANNELS}
ERROR_FLAGS = {error.lower().replace(" ", "_"): error for error in ERRORS}
RATES = {
    "city_rate": "Merchant City",
    "state_rate": "Merchant State",
    "zip_rate": "Zip",
    "mcc_rate": "MCC",
}
FEATURES = ["amount", *CHANNEL_FLAGS, *ERROR_FLAGS, *RATES]
COLUMN_TYPES = {
    "User": "int32",
    "Card": "int16",
    "Year": "int16",
    "Amount": "str",
    "Use Chip": "category",
    "Merchant Name": "int64",
    "Merchant City": "category",
    "Merchant State": "category",
    "Zip": "float32",
    "MCC": "int16",
    "Errors?": "category",
    "Is Fraud?": "category",
}


def preprocess(path: Path | str, device: str = "auto") -> Frame:
    """One row per payment, in the file's order, with no nulls.

    The columns are `card`, `merchant`, `year`, `label`, `unseen` and the `FEATURES`.
    """
    raw = read_payments(path, device)
    card, merchant = card_ids(raw["User"], raw["Card"]), merchant_codes(raw["Merchant Name"])
    label, training = (raw["Is Fraud?"] == "Yes").astype("int8"), raw["Year"] < VALIDATION_YEAR
    fold = (raw["User"] + raw["Card"]) % FOLDS  # a card's burst of fraud stays in one fold
    return card.to_frame("card").assign(
        merchant=merchant,
        year=raw["Year"],
        label=label,
        unseen=unseen(card, training) | unseen(merchant, training),
        amount=dollars(raw["Amount"]),
        **one_hot(raw["Use Chip"], raw["Errors?"]),
        **{name: target_encode(raw[of], label, fold, training) for name, of in RATES.items()},
    )


def read_payments(path: Path | str, device: str = "auto") -> Frame:
    """The columns that the recipe uses, each in a small type."""
    pandas = table_backend(device).pandas
    if pandas.__name__ == "pandas":  # whose pyarrow reader uses every core
        return pandas.read_csv(path, usecols=[*COLUMN_TYPES], dtype=COLUMN_TYPES, engine="pyarrow")
    # cuDF raises where a category is compared with a text that the file happens to lack.
    types = {name: kind.replace("category", "str") for name, kind in COLUMN_TYPES.items()}
    return pandas.read_csv(path, usecols=[*types], dtype=types)


def card_ids(user: Column, card: Column) -> Column:
    """User 1's card 11 is 111, and user 11's card 1 is 1101."""
    require_room_for(card.max())
    return user.astype("int32") * CARDS_PER_USER + card


def require_room_for(highest_card: Any) -> None:
    if highest_card >= CARDS_PER_USER:
        raise FraudlabError(
            f"Column 'Card' holds {highest_card}, which would give two cards one id: number each "
            f"user's cards from 0 to {CARDS_PER_USER - 1}, or read the file with `read_table`."
        )


def merchant_codes(merchant_name: Column) -> Column:
    """Number the merchants from 0, in the order of their 64-bit names."""
    return merchant_name.astype("category").cat.codes.astype("int32")


def dollars(amount: Column) -> Column:
    """A refund, written "$-292.00", keeps its sign."""
    return amount.str.replace("$", "", regex=False).astype("float32")


def one_hot(channel: Column, errors: Column) -> dict[str, Column]:
    """A true-or-false column per channel and per kind of error. A payment can have two errors."""
    flags = {name: channel == value for name, value in CHANNEL_FLAGS.items()}
    listed = errors.dropna().astype("str")
    for name, error in ERROR_FLAGS.items():
        found = listed.str.contains(error, regex=False)
        flags[name] = found.reindex(errors.index, fill_value=False)
    return flags


def unseen(ids: Column, training: Column) -> Column:
    """Whether each id is absent from the training rows."""
    return ~ids.isin(ids[training].unique())


def target_encode(category: Column, label: Column, fold: Column, training: Column) -> Column:
    """The smoothed fraud rate of each row's category, among training rows of the other folds.

    Folds count from 0. Rows outside `training` learn from every fold, and their own labels are
    not used. A missing value is a category too.
    """
    rows = (label * training).to_frame("frauds").assign(labels=training)
    rows["category"] = category.factorize()[0]
    rows["fold"] = (fold + 1) * training  # later rows make up a fold 0, which has no labels
    rows["cell"] = rows["category"] * (int(rows["fold"].max()) + 1) + rows["fold"]
    totals = {"frauds": "sum", "labels": "sum", "category": "first", "fold": "first"}
    cells = rows.groupby("cell").agg(totals).astype("int64")

    def outside_fold(count: str) -> tuple[Column, Column]:
        in_category = cells.groupby("category")[count].transform("sum") - cells[count]
        return in_category, cells[count].sum() - cells.groupby("fold")[count].transform("sum")

    (frauds, all_frauds), (labels, all_labels) = outside_fold("frauds"), outside_fold("labels")
    overall = all_frauds / all_labels.clip(lower=1)
    rate = (frauds + SMOOTHING * overall) / (labels + SMOOTHING)
    return rows["cell"].map(rate.astype("float32"))
