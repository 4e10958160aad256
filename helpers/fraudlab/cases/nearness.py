"""What is known of a node in a contact graph: how it behaves, and how near it is to known ids.

No node's nearness counts the node itself, so known and unlabelled nodes can be compared.
"""

import numpy as np
import polars as pl

from fraudlab.cases.contacts import Role

# How far to either side of a first contact to look, as a share of the table's rows.
WINDOWS = {"at any time": 1, "in the same period": 2**-5, "close in time": 2**-9, "at once": 2**-13}
LIFETIME = pl.col("last") - pl.col("first")
DOUBT = 2  # unlabelled nodes added to every count, so that one of one is no certainty


def behaviour(roles: list[Role], count: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """For each of `count` nodes: its totals over all roles, and features that read no known id."""
    own, theirs = _totals(roles, "node", count), _totals(roles, "partner", count)
    features = own.select("partners", "payments", "first", "last", lifetime=LIFETIME)
    size, lifetime = theirs["partners"].to_numpy(), theirs.select(LIFETIME).to_series().to_numpy()
    for role in roles:
        node, partner = _ends(role.contacts)
        about_partners = {
            "partners' size": size,
            "partners' usual size": np.log1p(size),
            "partners' lifetime": np.log1p(lifetime),
            "partners' share in this role": np.bincount(partner, minlength=count) / size.clip(0.5),
        }
        sums = {name: np.bincount(node, x[partner], count) for name, x in about_partners.items()}
        partners = pl.col("partners") / role.weight
        summaries = {
            "share of partners": partners / own["partners"],
            "payments per partner": pl.col("payments") / partners,
            "mean amount": pl.col("amount") / pl.col("payments"),
            "time active": LIFETIME,
        }
        found = _totals([role], "node", count).with_columns(**sums)
        means = pl.col(list(sums)[1:]) / partners
        found = found.select("partners", "amount", "partners' size", means, **summaries)
        features = features.hstack(_named(found, role))
    return own, features.cast(pl.Float32).fill_nan(0).fill_null(0)


def nearness(roles: list[Role], known: np.ndarray) -> tuple[np.ndarray, pl.DataFrame]:
    """For each node: one measure of its nearness to the known ids, and the features behind it."""
    count = len(known)
    size, known_there = np.zeros((2, count))
    for role in roles:
        node, partner = _ends(role.contacts)
        size += role.weight * np.bincount(partner, minlength=count)
        known_there += role.weight * np.bincount(partner[known[node]], minlength=count)
    overall, partners, features = np.zeros(count), np.zeros(count), []
    for role in roles:
        node, partner = _ends(role.contacts)
        degree = np.bincount(node, minlength=count)
        shared = (known_there[partner] - known[node]) / (size[partner] + DOUBT)
        sums = {
            "known partners": np.bincount(node[known[partner]], minlength=count),
            "partners of known ids": np.bincount(node, shared, count),
        }
        near = company(role, known, 0.5)  # by the root, 10 of 20 counts for more than 1 of 2
        for window in WINDOWS:
            name = f"met the same partners as known ids, {window}"
            sums[name] = np.bincount(near["node"], near[window], count)
        total = sum(sums.values(), np.zeros(count))
        overall += role.weight * total
        partners += role.weight * degree
        shares = {f"{name}, per partner": each / (degree + 1) for name, each in sums.items()}
        columns = pl.DataFrame(sums | shares | {"nearness to known ids": total})
        features += _named(columns, role).get_columns()
    return overall / np.sqrt(partners + 1), pl.DataFrame(features)


def company(role: Role, marked: np.ndarray, power: float = 1) -> pl.DataFrame:
    """The contacts at partners of `marked` nodes, with a column for each of the `WINDOWS`.

    Of the others who first met that partner in the window, it holds the number that are marked,
    over the number of all to this `power`.
    """
    node, partner = _ends(role.contacts)
    is_met = np.bincount(partner[marked[node]], minlength=len(marked)) > 0
    contacts = role.contacts.filter(is_met[partner])
    node, partner = _ends(contacts)
    key = 4.0 * partner + contacts["place"].to_numpy()  # no window reaches the next partner
    so_far = np.append(0, marked[node].cumsum())
    shares = {}
    for window, reach in WINDOWS.items():
        start, stop = np.searchsorted(key, key - reach), np.searchsorted(key, key + reach, "right")
        others = stop - start - 1 + DOUBT
        shares[window] = (so_far[stop] - so_far[start] - marked[node]) / others**power
    return contacts.with_columns(**shares)


def _totals(roles: list[Role], end: str, count: int) -> pl.DataFrame:
    """In NumPy, which adds by node several times as fast as a `group_by`."""
    partners, payments, amount = np.zeros((3, count))
    first, last = np.full((2, count), np.nan)
    for role in roles:
        at = role.contacts[end].to_numpy()
        partners += role.weight * np.bincount(at, minlength=count)
        payments += np.bincount(at, role.contacts["payments"], count)
        amount += np.bincount(at, role.contacts["amount"], count)
        np.fmin.at(first, at, role.contacts["first"].to_numpy())
        np.fmax.at(last, at, role.contacts["last"].to_numpy())
    sums = {"partners": partners, "payments": payments, "amount": amount}
    return pl.DataFrame(sums | {"first": first, "last": last}, nan_to_null=True)


def _named(features: pl.DataFrame, role: Role) -> pl.DataFrame:
    return features.select(pl.all().cast(pl.Float32).name.suffix(f" ({role.name})"))


def _ends(contacts: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return contacts["node"].to_numpy(), contacts["partner"].to_numpy()
