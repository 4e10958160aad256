"""Hand-made two-hop counts, and what they add to XGBoost in the worlds built to hold them.

`python -m tests.two_hops` prints the figures of docs/simulated-data.md and laundering-world.md.
"""

import numpy as np
import polars as pl

from fraudlab.datasets import simulate_bank, simulate_laundering
from fraudlab.evaluation import average_precision
from fraudlab.features import history_features, row_features
from fraudlab.models.xgboost import fit_xgboost

DAY = 86_400
WINDOWS = {"1h": 3_600, "1d": DAY, "7d": 7 * DAY, "30d": 30 * DAY}


def recent(table, values, left_with, read_by, days, delay=0):
    """For each row, the sum of `values` over recent rows whose `left_with` is its `read_by`."""
    clock = (table.clock - table.clock[0]).to_numpy().astype(np.int64)
    # One axis, on which each id's rows lie together and in time order.
    left, read = (
        table.rows[name].to_physical().to_numpy().astype(np.int64) * 2**32 + clock
        for name in (left_with, read_by)
    )
    order = np.argsort(left)
    total = np.append(0, np.cumsum(np.asarray(values, float)[order]))
    first, last = (np.searchsorted(left[order], read - ago * DAY) for ago in (days, delay))
    return total[last] - total[first]


def first_meetings(table):
    return table.rows.select(pl.struct(table.entities).is_first_distinct()).to_series().to_numpy()


def ring_counts(table):
    """How many of the merchant's newest customers had a known fraud of their own."""
    known = recent(table, table.rows["label"], "card", "card", days=70, delay=7) > 0
    new = first_meetings(table)
    customers = recent(table, new, "merchant", "merchant", days=7)
    suspects = recent(table, new & known, "merchant", "merchant", days=7)
    return {
        "one hop": pl.DataFrame({"known": known, "customers": customers}),
        "two hops": pl.DataFrame({"suspects": suspects, "share": suspects / customers.clip(1)}),
    }


def laundering_counts(table):
    """Money that has just reached the payer from a new counterparty, who had just got it so."""
    new, amount = first_meetings(table), table.rows["amount"].to_numpy()

    def around(values, hop):
        return pl.DataFrame(
            {
                f"{hop}.{left}.{read}": recent(table, values, left, read, days=4)
                for left in table.entities
                for read in table.entities
            }
        )

    fed = recent(table, new * amount, "payee", "payer", days=4)
    passed_on = new & (fed >= amount)
    return {
        "one hop": around(new, "one").with_columns(fed=fed / amount),
        "two hops": around(passed_on, "two"),
    }


def ladder(table, counts, test_from):
    """Test average precision as each set of columns is added, beginning with none."""
    labels, test = table.rows["label"].to_numpy(), table.rows_before(test_from)
    known = table.labels_known_at(test_from)
    sets = {"row": row_features(table), "history": history_features(table, WINDOWS)} | counts
    found, columns = {"chance": labels[test:].mean()}, []
    for name, added in sets.items():
        columns += added.cast(pl.Float32).get_columns()
        matrix = pl.DataFrame(columns)
        trees = fit_xgboost((matrix[:known], labels[:known], None), device="cpu")
        scores = trees.inplace_predict(matrix[test:].to_numpy(), validate_features=False)
        found[name] = average_precision(labels[test:], scores)
    return found


def ring_ladder(bank):
    return ladder(bank.table, ring_counts(bank.table), "2019-01-01")


def laundering_ladder(world):
    return ladder(world.table, laundering_counts(world.table), "2019-05-15")


if __name__ == "__main__":
    for name, measure in {
        "laundering": lambda seed: laundering_ladder(simulate_laundering(seed=seed)),
        "its null world": lambda seed: laundering_ladder(simulate_laundering(60_000, seed, True)),
        "slow_rings=0": lambda seed: ring_ladder(simulate_bank(seed=seed)),
        "slow_rings=0.5": lambda seed: ring_ladder(simulate_bank(seed=seed, slow_rings=0.5)),
        "slow_rings=1": lambda seed: ring_ladder(simulate_bank(seed=seed, slow_rings=1)),
        "its null": lambda seed: ring_ladder(simulate_bank(300_000, seed, True, slow_rings=1)),
    }.items():
        means = pl.DataFrame([measure(seed) for seed in range(3)]).mean().row(0, named=True)
        print(name, {key: round(value, 3) for key, value in means.items()}, flush=True)
