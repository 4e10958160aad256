"""S-FFSD, Xiang et al.'s simulated payments, most of which have no label."""

from pathlib import Path

from fraudlab.datasets.mapping import Mapping
from fraudlab.datasets.table import Table, read_table

MAPPING = Mapping(
    time="Time",  # a row counter, so delays and windows are numbers of payments
    label="Labels",
    label_delay=0,  # the file does not say when a label arrived
    amount="Amount",
    entities={"payer": "Source", "payee": "Target"},
    categorical=["Location", "Type"],
    unlabelled=[2],
)
WINDOWS = {"10": 10.0, "100": 100.0, "1000": 1_000.0, "10000": 10_000.0}
# GTAN on a random split of this file, from the README of its authors' AI4Risk/antifraud.
PUBLISHED = {"AUC": 0.829, "macro F1": 0.734, "average precision": 0.659}


def read_sffsd(path: Path | str) -> Table:
    """Read the publisher's zip archive, or the CSV file from inside it."""
    return read_table(path, MAPPING)
