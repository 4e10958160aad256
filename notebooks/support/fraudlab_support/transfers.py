"""Where each transfer's windows lie among its accounts' transfers, for lesson 06c."""

import torch
from torch import Tensor

from fraudlab.datasets import Table
from fraudlab_support.payment_gnn import graph_as_paid


def windows_of(table: Table, back: float, ahead: float = 0) -> tuple[Tensor, Tensor]:
    """The rows listed by account and time, and each row's places in that list [rows, windows, 2].

    Each relation has a window of the time `back` before the row. With `ahead`, it also has one of
    that long from the row on.
    """
    graph = graph_as_paid(table, [back, 0, -ahead])
    places = torch.from_numpy(graph.bounds[..., : 3 if ahead else 2]).long()
    return torch.from_numpy(graph.row.astype(int)), places.unfold(2, 2, 1).flatten(1, 2)
