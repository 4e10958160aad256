"""Simulate worlds, download public sets, and read any table into one canonical schema."""

from fraudlab.datasets.bank import Bank, load_bank, simulate_bank
from fraudlab.datasets.laundering import LaunderingWorld, simulate_laundering
from fraudlab.datasets.mapping import Mapping, read_mapping
from fraudlab.datasets.table import Table, from_frame, read_table

__all__ = [
    "Bank",
    "LaunderingWorld",
    "Mapping",
    "Table",
    "from_frame",
    "load_bank",
    "read_mapping",
    "read_table",
    "simulate_bank",
    "simulate_laundering",
]
