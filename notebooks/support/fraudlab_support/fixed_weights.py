"""Weights by which a check compares a learner's module with the solution."""

import torch
from torch import nn


def with_fixed_weights[M: nn.Module](model: M) -> M:
    """A weight's values follow from its shape, so a learner's names and order do not matter."""
    for weight in model.parameters():
        weight.data = torch.arange(weight.numel()).add(len(weight)).cos().view_as(weight)
    return model
