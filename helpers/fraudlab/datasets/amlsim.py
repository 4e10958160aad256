"""IBM's AMLSim sample: simulated accounts and transfers, with laundering among them."""

import tarfile
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fraudlab.errors import FraudlabError, first_line

FOLDER = "20K_fanin200cycle200"
# `fraudStep` is never read: it is set for fraudulent accounts only, so it gives the label away.
ACCOUNTS = {"nodeid": "account", "isFraud": "label", "init_balance": "balance"}
TRANSFERS = {"sourceNodeId": "source", "targetNodeId": "target", "value": "amount", "time": "step"}


@dataclass(frozen=True)
class Amlsim:
    """`accounts` has `account` (its row number), `label` (1 or 0) and the opening `balance`.

    `transfers` has the `source` and `target` accounts, `amount` and the simulator's time `step`.
    """

    accounts: pl.DataFrame
    transfers: pl.DataFrame


def read_amlsim(path: Path | str) -> Amlsim:
    """Read the packed archive, which `public.find("amlsim")` locates."""
    try:
        with tarfile.open(path) as archive:
            accounts = _table(archive, "nodes.csv", ACCOUNTS)
            transfers = _table(archive, "transactions.csv", TRANSFERS)
    except (OSError, EOFError, KeyError, tarfile.TarError, pl.exceptions.PolarsError) as error:
        raise FraudlabError(
            f"{path} is not AMLSim's {FOLDER}.tgz ({first_line(error)}): "
            "run `fraudlab data get amlsim` to fetch it."
        ) from None
    return Amlsim(accounts.sort("account"), transfers.sort("step", maintain_order=True))


def account_summaries(data: Amlsim) -> pl.DataFrame:
    """What each account's own statement shows, a row each. With no transfers, a summary is 0."""
    amount, step = pl.col("amount"), pl.col("step")
    rows = data.accounts.select("account", "balance")
    for end, other in (("source", "target"), ("target", "source")):
        summary = data.transfers.group_by(account=end).agg(
            count=pl.len(),
            partners=pl.col(other).n_unique(),
            repeats=pl.len() - pl.col(other).n_unique(),
            total=amount.sum().round(2),
            least=amount.min(),
            median=amount.median(),
            most=amount.max(),
            first=step.min(),
            last=step.max(),
            span=step.max() - step.min(),
        )
        rows = rows.join(summary, on="account", how="left", suffix="_in", maintain_order="left")
    return rows.drop("account").fill_null(0).cast(pl.Float32)


def _table(archive: tarfile.TarFile, name: str, columns: dict[str, str]) -> pl.DataFrame:
    file = archive.extractfile(f"{FOLDER}/{name}")
    return pl.read_csv(file.read() if file else b"", columns=list(columns)).rename(columns)
