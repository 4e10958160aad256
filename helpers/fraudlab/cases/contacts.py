"""A table as a graph of contacts: who dealt with whom, in which role, and from when."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import polars as pl

from fraudlab.datasets import Mapping, Table

ACCOUNT = "account"  # what the two entities of `same_accounts` are called together


@dataclass(frozen=True)
class Role:
    """One way in which the nodes of an entity deal with others.

    `contacts` has a row for each `node` and `partner`, with their `payments` and `amount`, the
    clock at the `first` and `last`, and the first's `place` in time, from 0 to 1. It is sorted by
    partner and place. Two accounts that pay each other are in two roles, with half the `weight`.
    """

    name: str
    contacts: pl.DataFrame
    weight: float = 1


def only_contacts(mapping: Mapping) -> Mapping:
    """A mapping that reads the time, entities and amount. Labels are not even parsed."""
    return replace(
        mapping, label="no label", label_time=None, id=None, numeric=[], categorical=[], vouched=[]
    )


def entity_kinds(mapping: Mapping) -> dict[str, str]:
    """The kind of node in each entity's column."""
    taken = ACCOUNT in mapping.entities.keys() - mapping.same_accounts
    shared = " or ".join(mapping.same_accounts) if taken else ACCOUNT
    return {name: shared if name in mapping.same_accounts else name for name in mapping.entities}


class ContactGraph:
    """`nodes` has each node's `entity` and `id`, sorted by id so that no file's order matters."""

    def __init__(self, table: Table) -> None:
        self.mapping, self.kinds = table.mapping, entity_kinds(table.mapping)
        self.ends: dict[str, pl.Series] = {}
        self.nodes = pl.DataFrame(schema={"entity": pl.String, "id": pl.String})
        for kind in dict.fromkeys(self.kinds.values()):
            columns = [table.rows[name] for name, each in self.kinds.items() if each == kind]
            ids = pl.concat([cells.unique() for cells in columns]).drop_nulls().unique()
            ids = ids.gather(ids.cast(pl.String).arg_sort())
            numbers = len(self.nodes) + pl.int_range(len(ids), dtype=pl.Int32, eager=True)
            for cells in columns:
                self.ends[cells.name] = cells.to_physical().replace_strict(
                    ids.to_physical(), numbers, default=None, return_dtype=pl.Int32
                )
            named = ids.cast(pl.String).to_frame("id").select(entity=pl.lit(kind), id="id")
            self.nodes = pl.concat([self.nodes, named], rechunk=True)
        clock = table.clock.to_numpy()
        self.payments = pl.DataFrame(
            {
                "clock": clock.astype(float),
                # By rank, so that one wrong date cannot stretch every window.
                "place": np.searchsorted(clock, clock) / len(clock),
                "amount": table.rows["amount"] if self.mapping.amount else np.zeros(len(clock)),
            }
        )

    def roles(self, kind: str) -> Iterator[Role]:
        """Between accounts, a contact that is returned has a role apart from one that is not."""
        names = [name for name, each in self.kinds.items() if each == kind]
        for own, other in product(names, [name for name in self.kinds if name not in names]):
            title = other if len(names) == 1 else f"{other}, as {own}"
            yield Role(title, _by_partner(self._contacts(own, other)))
        if len(names) == 2:
            sent = self._contacts(*names)
            returned = _pair("node", "partner").is_in(_pair("partner", "node").implode())
            sent = sent.with_columns(returned=returned)
            received = sent.with_columns(node="partner", partner="node")
            for own, contacts in zip(names, map(_by_partner, (sent, received)), strict=True):
                yield Role(f"as {own}, one way", contacts.filter(~pl.col("returned")))
                yield Role(f"as {own}, both ways", contacts.filter("returned"), 0.5)

    def _contacts(self, own: str, other: str) -> pl.DataFrame:
        """In the order of their first payments."""
        rows = self.payments.with_columns(node=self.ends[own], partner=self.ends[other])
        return (
            rows.filter(pl.col("node") != pl.col("partner"))  # which also drops empty cells
            .group_by("node", "partner", maintain_order=True)
            .agg(
                pl.col("place").min(),
                pl.col("amount").sum(),
                payments=pl.len(),
                first=pl.col("clock").min(),
                last=pl.col("clock").max(),
            )
        )


def _pair(first: str, second: str) -> pl.Expr:
    return pl.col(first).cast(pl.Int64) * 2**32 + pl.col(second)


def _by_partner(contacts: pl.DataFrame) -> pl.DataFrame:
    return contacts.sort("partner", maintain_order=True)
