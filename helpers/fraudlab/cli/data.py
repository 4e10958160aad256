"""data list, get and simulate."""

import shlex
from argparse import Namespace
from pathlib import Path

from fraudlab.errors import FraudlabError
from fraudlab.files import (
    check_replaceable,
    check_table_path,
    check_writable,
    write_table,
    written_whole,
)


def list_sets(options: Namespace) -> None:
    """Show the public data sets, their licences and whether they are here."""
    from fraudlab.datasets import public

    for name, entry in public.SETS.items():
        where = public.find(name) or f"not here yet (fraudlab data get {name})"
        print(f"{name}\n  {entry.about}\n  Licence: {entry.licence}\n  {where}")


def get(options: Namespace) -> None:
    """Fetch a public data set and verify its checksum. Safe to interrupt."""
    from fraudlab.datasets import bitcoin_otc, public

    if entry := public.SETS.get(options.name):
        print(f"{entry.about}\nLicence: {entry.licence}", flush=True)
    print(path := public.get(options.name))
    if options.name == "bitcoin_otc":  # the publisher's file has no header, label or id
        if not (table := path.with_name("ratings.csv")).exists():
            write_table(bitcoin_otc.read_ratings(path), table)
        _add_mapping(table, bitcoin_otc.MAPPING_FILE)


def simulate(options: Namespace) -> None:
    """Write the bank's payments in TabFormer's format, or the laundering world's transfers."""
    check_table_path(options.out)
    check_writable(options.out.parent, "the payments")
    if options.world == "laundering":
        _write_laundering(options)
    else:
        _write_bank(options)


def _write_bank(options: Namespace) -> None:
    from fraudlab.datasets.bank import LAPTOP_ROWS, simulate_bank
    from fraudlab.datasets.bank.export import is_simulated

    check_replaceable(options.out, "a simulated bank", is_simulated)
    rows = LAPTOP_ROWS if options.rows is None else options.rows
    bank = simulate_bank(rows, options.seed, options.null_world, slow_rings=options.slow_rings)
    payments = bank.transactions
    write_table(payments, options.out)
    frauds = (payments["Is Fraud?"] == "Yes").sum()
    print(f"Wrote {payments.height:,} payments, {frauds:,} of them fraud, to {options.out}.")


def _write_laundering(options: Namespace) -> None:
    from fraudlab.datasets import laundering

    if options.slow_rings:
        raise FraudlabError("--slow-rings is for the bank: leave it out with --world laundering.")
    check_replaceable(options.out, "a laundering world", laundering.is_simulated)
    mapping = options.out.with_suffix(".toml")
    if mapping.exists() and mapping.read_bytes() != laundering.MAPPING_FILE.read_bytes():
        raise FraudlabError(
            f"{mapping} exists, and is not this world's mapping as fraudlab wrote it: give --out "
            "another path, or delete that file."
        )
    rows = laundering.LESSON_ROWS if options.rows is None else options.rows
    transfers = laundering.simulate_laundering(rows, options.seed, options.null_world).transfers
    write_table(transfers, options.out)
    dirty = transfers["is_laundering"].sum()
    print(f"Wrote {rows:,} transfers, {dirty:,} of them laundering, to {options.out}.")
    _add_mapping(options.out, laundering.MAPPING_FILE)


def _add_mapping(table: Path, shipped: Path) -> None:
    """Put a copy beside the table, where the user can edit it, and say how to train."""
    if not (mapping := table.with_suffix(".toml")).exists():
        with written_whole(mapping) as draft:
            draft.write_bytes(shipped.read_bytes())
    command = ["fraudlab", "train", str(table), "--columns", str(mapping), "--out", "model"]
    print(f"To train on it: {shlex.join(command)}")
