"""The graph that investigators work on, and their cases. See docs/investigations.md."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudlab.errors import FraudlabError

KINDS = ("customer", "account", "address", "derived entity", "external entity")
MATCHES = ("weak match", "medium match", "strong match")
TRANSFERS = ("small transfer", "medium transfer", "large transfer")
RELATIONS = ("has account", "has address", *MATCHES, *TRANSFERS)
FEWEST_CLOSED_CASES = 20


@dataclass(frozen=True)
class Investigation:
    """A node's number is its row in `nodes`.

    `nodes`: `id` (text), `kind`, `name`, `organisation` (true or false) and `size` (0 to 1, of
    income or revenue). The last three are null where a node has none.
    `edges`: `source`, `target` and `relation`, with no row twice.
    `members`: `case` (text), `node` and `core`. A case with only core nodes is still open.
    """

    nodes: pl.DataFrame
    edges: pl.DataFrame
    members: pl.DataFrame

    def numbers_of(self, ids: Sequence[str | int] | str | int) -> pl.Series:
        """The distinct node numbers of one id or several."""
        listed = [ids] if isinstance(ids, str | int) else ids
        wanted = pl.Series([str(each).strip() for each in listed], dtype=pl.String)
        known = self.nodes["id"]
        example = f"give ids from the nodes' `id` column, such as '{known[0]}'"
        if wanted.is_empty():
            raise FraudlabError(f"A case needs at least one core node: {example}.")
        if len(unknown := wanted.filter(~wanted.is_in(known.implode()))):
            raise FraudlabError(f"The graph has no node '{unknown[0][:60]}': {example}.")
        return known.is_in(wanted.implode()).arg_true().cast(pl.Int64).alias("node")


@dataclass(frozen=True)
class CaseSplit:
    """Rows of `Investigation.members`. No case is in two parts."""

    training: pl.DataFrame
    validation: pl.DataFrame
    test: pl.DataFrame


def split_cases(
    members: pl.DataFrame, validation: float = 0.2, test: float = 0.3, seed: int = 0
) -> CaseSplit:
    """Deal the closed cases out at random, in these shares. The rest are for training."""
    closed = members.filter(~pl.col("core"))["case"].unique().sort()
    if len(closed) < FEWEST_CLOSED_CASES:
        raise FraudlabError(
            f"Only {len(closed)} cases have nodes beyond their core: "
            f"supply at least {FEWEST_CLOSED_CASES} closed cases to learn from."
        )
    tested, validated = round(test * len(closed)), round(validation * len(closed))
    if tested < 0 or validated < 1 or tested + validated >= len(closed):
        raise FraudlabError(
            f"Shares of {validation} and {test} leave no cases to fit or to validate on: "
            "try validation=0.2 and test=0.3."
        )
    order = np.random.default_rng(seed).permutation(len(closed))
    parts = np.split(order, [tested, tested + validated])[::-1]
    return CaseSplit(*(members.filter(pl.col("case").is_in(closed[at].implode())) for at in parts))


def tidy_members(members: pl.DataFrame) -> pl.DataFrame:
    """One row per case and node. A node listed both ways is core."""
    return members.group_by("case", "node").agg(pl.col("core").any()).sort("case", "node")
