"""What the R-GCNs in DGL and PyG share: the package's loss, and torch's fastest stock optimizers.

DGL's runs on Python 3.11, so this imports nothing from the package.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

TABLE_RATE = 0.03  # DGL's validation AUC is level from here to 0.1, and lower below
# Dense fused Adam beats SparseAdam until a step touches only a small share of the table.
DENSE_UP_TO = 300_000


class Rival(nn.Module):
    """The embedding tables and the two optimizers. `settings` has `LinkSettings`'s fields."""

    def __init__(
        self, num_nodes: dict[str, int], layers: nn.Module, settings: Any, device: str
    ) -> None:
        super().__init__()
        sparse = device == "cpu" and sum(num_nodes.values()) > DENSE_UP_TO
        self.layers, self.sharpness = layers.to(device), settings.sharpness
        self.tables = nn.ModuleDict(
            {
                kind: nn.Embedding.from_pretrained(
                    0.1 * torch.randn(count, settings.width), freeze=False, sparse=sparse
                )
                for kind, count in num_nodes.items()
            }
        ).to(device)
        rows = list(self.tables.parameters())
        self.optimizers = [
            torch.optim.Adam(self.layers.parameters(), settings.layer_rate, fused=True),
            torch.optim.SparseAdam(rows, TABLE_RATE)
            if sparse
            else torch.optim.Adam(rows, TABLE_RATE, fused=True),
        ]

    def descend(self, anchor: Tensor, real: Tensor, random: Tensor) -> Tensor:
        loss = F.softplus(self.sharpness * (anchor * (random - real)).sum(1)).mean()
        self.zero_grad()
        loss.backward()
        for optimizer in self.optimizers:
            optimizer.step()
        return loss.detach()
