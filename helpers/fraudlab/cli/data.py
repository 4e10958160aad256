"""data list, get and simulate."""

from argparse import Namespace


def list_sets(options: Namespace) -> None:
    """Show the public data sets, their licences and whether they are here."""
    from fraudlab.datasets import public

    for name, entry in public.SETS.items():
        where = public.find(name) or f"not here yet (fraudlab data get {name})"
        print(f"{name}\n  {entry.about}\n  Licence: {entry.licence}\n  {where}")


def get(options: Namespace) -> None:
    """Fetch a public data set and verify its checksum. Safe to interrupt."""
    from fraudlab.datasets import public

    if entry := public.SETS.get(options.name):
        print(f"{entry.about}\nLicence: {entry.licence}", flush=True)
    print(public.get(options.name))


def simulate(options: Namespace) -> None:
    """Write the simulated bank's payments in TabFormer's format."""
    from fraudlab.datasets import simulate_bank
    from fraudlab.datasets.bank.export import is_simulated
    from fraudlab.files import check_replaceable, check_table_path, check_writable, write_table

    check_table_path(options.out)
    check_writable(options.out.parent, "the payments")
    check_replaceable(options.out, "a simulated bank", is_simulated)
    payments = simulate_bank(options.rows, options.seed, options.null_world).transactions
    write_table(payments, options.out)
    frauds = (payments["Is Fraud?"] == "Yes").sum()
    print(f"Wrote {payments.height:,} payments, {frauds:,} of them fraud, to {options.out}.")
