"""data list, get and simulate."""

import shlex
from pathlib import Path

import click

from fraudlab.cli import options
from fraudlab.errors import FraudlabError
from fraudlab.files import (
    check_replaceable,
    check_table_path,
    check_writable,
    write_table,
    written_whole,
)


@click.group(cls=options.Commands)
def data() -> None:
    """Public data sets and the simulated worlds."""


@data.command("list")
def list_sets() -> None:
    """Show the public data sets, their licences and whether they are here."""
    from fraudlab.datasets import public

    for name, entry in public.SETS.items():
        where = public.find(name) or f"not here yet (fraudlab data get {name})"
        print(f"{name}\n  {entry.about}\n  Licence: {entry.licence}\n  {where}")


@data.command
@click.argument("name")
@click.option("--file", type=Path, help="the publisher's file, if you have downloaded it yourself")
def get(name: str, file: Path | None) -> None:
    """Fetch a public data set and verify its checksum. Safe to interrupt."""
    from fraudlab.datasets import bitcoin_otc, public

    if entry := public.SETS.get(name):
        print(f"{entry.about}\nLicence: {entry.licence}", flush=True)
    print(path := public.get(name, file))
    if name == "bitcoin_otc":  # the publisher's file has no header, label or id
        if not (table := path.with_name("ratings.csv")).exists():
            write_table(bitcoin_otc.read_ratings(path), table)
        _add_mapping(table, bitcoin_otc.MAPPING_FILE)


@data.command
@click.option("--world", type=click.Choice(["bank", "laundering"]), default="bank")
@click.option("--rows", type=int, metavar="N", help="default: 300000, or 60000 for laundering")
@click.option(
    "--slow-rings",
    default=0.0,
    metavar="SHARE",
    help="of the bank's fraud, from 0 (all bursts) to 1",
)
@options.seed
@click.option("--null-world", is_flag=True, help="remove every relational signal")
@options.table_out
def simulate(
    world: str, rows: int | None, slow_rings: float, seed: int, null_world: bool, out: Path
) -> None:
    """Write the bank's payments in TabFormer's format, or the laundering world's transfers."""
    check_table_path(out)
    check_writable(out.parent, "the payments")
    if world == "bank":
        _write_bank(out, rows, seed, null_world, slow_rings)
    elif slow_rings:
        raise FraudlabError("--slow-rings is for the bank: leave it out with --world laundering.")
    else:
        _write_laundering(out, rows, seed, null_world)


def _write_bank(
    out: Path, rows: int | None, seed: int, null_world: bool, slow_rings: float
) -> None:
    from fraudlab.datasets.bank import LAPTOP_ROWS, simulate_bank
    from fraudlab.datasets.bank.export import is_simulated

    check_replaceable(out, "a simulated bank", is_simulated)
    rows = LAPTOP_ROWS if rows is None else rows
    payments = simulate_bank(rows, seed, null_world, slow_rings=slow_rings).transactions
    write_table(payments, out)
    frauds = (payments["Is Fraud?"] == "Yes").sum()
    print(f"Wrote {payments.height:,} payments, {frauds:,} of them fraud, to {out}.")


def _write_laundering(out: Path, rows: int | None, seed: int, null_world: bool) -> None:
    from fraudlab.datasets import laundering

    check_replaceable(out, "a laundering world", laundering.is_simulated)
    mapping = out.with_suffix(".toml")
    if mapping.exists() and mapping.read_bytes() != laundering.MAPPING_FILE.read_bytes():
        raise FraudlabError(
            f"{mapping} exists, and is not this world's mapping as fraudlab wrote it: give --out "
            "another path, or delete that file."
        )
    rows = laundering.LESSON_ROWS if rows is None else rows
    transfers = laundering.simulate_laundering(rows, seed, null_world).transfers
    write_table(transfers, out)
    dirty = transfers["is_laundering"].sum()
    print(f"Wrote {rows:,} transfers, {dirty:,} of them laundering, to {out}.")
    _add_mapping(out, laundering.MAPPING_FILE)


def _add_mapping(table: Path, shipped: Path) -> None:
    """Put a copy beside the table, where the user can edit it, and say how to train."""
    if not (mapping := table.with_suffix(".toml")).exists():
        with written_whole(mapping) as draft:
            draft.write_bytes(shipped.read_bytes())
    command = ["fraudlab", "train", str(table), "--columns", str(mapping), "--out", "model"]
    print(f"To train on it: {shlex.join(command)}")
