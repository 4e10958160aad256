"""Checks for lesson 16, your own data."""

from functools import partial

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import MLP, SAGEConv

import fraudlab.pyg  # noqa: F401
from fraudlab.course.checking import Exercise, Function
from fraudlab_support.fixed_weights import with_fixed_weights

ORDERS = pl.DataFrame(
    {"card": ["a", "a", "a", "b", "b", "c", "d"], "status": ["x", "y", "y", "x", "x", "y", "x"]}
)
CARD, AMOUNT = np.array([0, 0, 1, 2]), np.array([10.0, 20.0, 40.0, 80.0])
FRAUD = np.array([1, 1, 1, 0])
OLD, NEW = np.array([True, False, True, False]), np.array([False, True, False, True])


def _changes(frame: pl.DataFrame, entity: str, column: str) -> pl.Series:
    return frame.group_by(entity).agg(pl.col(column).n_unique())[column] > 1


class _Network(nn.Module):
    def __init__(self, example: Data, slip: str) -> None:
        super().__init__()
        self.slip, own = slip, 0 if slip == "no features" else example.features.shape[1]
        self.first, self.second = SAGEConv(example.x.shape[1], 32), SAGEConv(32, 32)
        self.head = MLP([32 + own, 64, 1], norm="batch_norm" if slip == "norm" else None)

    def forward(self, batch: Data) -> Tensor:
        slip, count = self.slip, batch.batch_size
        h = self.first(batch.x, batch.edge_index)
        h = h if slip == "no relu" else h.relu()
        if slip != "one layer":
            h = self.second(h, batch.edge_index)
            h = h if slip in ("no relu", "one relu") else h.relu()
        h = {"all rows": h, "last rows": h[-count:]}.get(slip, h[:count])
        if slip != "no features":
            h = torch.cat([h, batch.features], dim=1)
        return self.head(h).sigmoid() if slip == "sigmoid" else self.head(h)


def _logits(design: Function, scored: int, edge_index: Tensor) -> list[float]:
    x = torch.arange(3.0 * (int(edge_index.max()) + 1)).sin().view(-1, 3)
    features = torch.arange(5.0 * scored).cos().view(-1, 5)
    batch = Data(x, edge_index, features=features, batch_size=scored)
    model = with_fixed_weights(design(batch).eval())
    for weight in model.parameters():
        if weight.shape == (64, 32 + 5):  # so that the order of joining does not matter
            weight.data = weight.data[:, :1].expand_as(weight) / 8
    return model(batch).flatten().tolist()


EXERCISES = {
    "share_that_ever_changes": Exercise(
        cases=[(ORDERS.head(5), "card", "status"), (ORDERS, "card", "status")],
        mistakes={
            "That is how many change. Take the mean, for their share.": (
                lambda frame, entity, column: _changes(frame, entity, column).sum()
            ),
            "That is a share of rows. Count each entity once, with `group_by`.": (
                lambda frame, entity, column: frame.select(
                    (pl.col(column).n_unique().over(entity) > 1).mean()
                ).item()
            ),
            "That counts rows. Count the different values, with `n_unique`.": (
                lambda frame, entity, column: (frame.group_by(entity).len()["len"] > 1).mean()
            ),
            "That is the share that never changes.": (
                lambda frame, entity, column: (~_changes(frame, entity, column)).mean()
            ),
        },
    ),
    "answer_for_gain": Exercise(
        cases=[
            (0.05, 0.01, 0.09, 0.02),
            (0.0, -0.01, 0.01, 0.02),
            (0.03, -0.02, 0.08, 0.02),
            (0.01, 0.005, 0.015, 0.02),
            (0.015, 0.001, 0.03, 0.02),
            (0.02, 0.01, 0.03, 0.02),
        ],
        mistakes={
            'A wide interval is not a "no": it may hold a worthwhile gain.': (
                lambda gain, low, high, least: "yes" if gain >= least and low > 0 else "no"
            ),
            'A gain can be real and still too small. "yes" needs `gain >= worthwhile` too.': (
                lambda gain, low, high, least: (
                    "yes" if low > 0 else "no" if high < least else "cannot tell"
                )
            ),
            'A gain of exactly `worthwhile` is enough for "yes": use `>=`.': (
                lambda gain, low, high, least: (
                    "yes" if gain > least and low > 0 else "no" if high < least else "cannot tell"
                )
            ),
            '"no" needs the whole interval below `worthwhile`: compare `high`, not `gain`.': (
                lambda gain, low, high, least: (
                    "yes" if gain >= least and low > 0 else "no" if gain < least else "cannot tell"
                )
            ),
            'A large gain may be luck. "yes" needs `low > 0` too.': (
                lambda gain, low, high, least: (
                    "yes" if gain >= least else "no" if high < least else "cannot tell"
                )
            ),
        },
    ),
    "YourGNN": Exercise(
        cases=[
            (2, torch.tensor([[2, 3, 4], [0, 1, 2]])),
            (3, torch.tensor([[3, 4, 5, 6, 7], [0, 0, 2, 3, 5]])),
        ],
        mistakes={
            advice: partial(_Network, slip=slip)
            for slip, advice in {
                "all rows": "Keep only `h[: batch.batch_size]`, and join with `dim=1`.",
                "last rows": "The scored payments are the first nodes, and not the last.",
                "no features": "The head must also read `batch.features`, as XGBoost does.",
                "no relu": "Put a `relu` after each of the two layers.",
                "one relu": "The second layer needs its `relu` too.",
                "one layer": "Only one layer runs, so the network reaches one hop. Call both.",
                "norm": "PyG's `MLP` adds batch norm unless you give it `norm=None`.",
                "sigmoid": "Those are probabilities. Return logits: the loss applies the sigmoid.",
            }.items()
        },
        use=_logits,
    ),
    "extra_saving_per_card": Exercise(
        cases=[(CARD, AMOUNT, FRAUD, OLD, NEW, 3), (CARD, AMOUNT, FRAUD, NEW, OLD, 5)],
        mistakes={
            "Stopping a legitimate payment saves nothing: multiply by `fraud`.": (
                lambda card, amount, fraud, old, new, cards: np.bincount(
                    card, amount * (1 * new - old), cards
                )
            ),
            "Subtract the frauds that `old` stopped and `new` lets through.": (
                lambda card, amount, fraud, old, new, cards: np.bincount(
                    card, amount * fraud * (new & ~old), cards
                )
            ),
            "The last cards are missing: pass `minlength`.": (
                lambda card, amount, fraud, old, new, cards: np.bincount(
                    card, amount * fraud * (1 * new - old)
                )
            ),
        },
    ),
}
