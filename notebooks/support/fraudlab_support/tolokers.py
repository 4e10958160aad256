"""Tolokers in PyG's form."""

import warnings
from pathlib import Path

import numpy as np
import torch

import fraudlab.pyg  # noqa: F401

# isort: split
from torch_geometric.data import Data
from torch_geometric.utils import to_torch_csr_tensor

from fraudlab_support.node_classification import tolokers_task


def tolokers_graph(path: Path) -> Data:
    """With standardised features, and the masks of the first official split."""
    task = tolokers_task(path)
    x, split = (task.own - task.own.mean(0)) / task.own.std(0), task.splits[0]
    parts = {"train_mask": split.training, "val_mask": split.validation, "test_mask": split.test}
    masks = {name: np.isin(np.arange(len(x)), split.at[part]) for name, part in parts.items()}
    return Data(
        torch.tensor(x).float(),
        torch.tensor(np.stack(task.undirected.nonzero())).long(),
        y=torch.tensor(task.labels).float(),
        **{name: torch.tensor(mask) for name, mask in masks.items()},
    )


def sparse_edges(graph: Data) -> torch.Tensor:
    """A row for each target, as PyG's layers take it."""
    with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
        return to_torch_csr_tensor(graph.edge_index.flip(0), size=graph.num_nodes)
