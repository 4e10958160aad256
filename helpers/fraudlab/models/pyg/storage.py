"""A PyG network from a model folder, which holds its weights and settings but no code."""

from functools import partial
from typing import Any

from torch import nn

from fraudlab.errors import FraudlabError
from fraudlab.models.pyg.network import BUILT_IN, Design, PygNetwork


def restored(saved: dict[str, Any], kind: str, design: Design | str | None) -> PygNetwork:
    """`saved` holds its `settings` and `weights`."""
    name, arguments = saved.pop("module")
    if kind in BUILT_IN:
        design = partial(BUILT_IN[kind], **arguments)
    elif not callable(design):
        raise FraudlabError(
            f"This model has a network of your own, whose code a model folder does not hold: open "
            f"it in Python, with `load_model(folder, network={name})`."
        )
    try:
        return PygNetwork(module=nn.Module(), **saved).built(design).with_weights(saved["weights"])
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:300].rstrip(". ")
        raise FraudlabError(
            f"The model's weights, of a {name}, do not fit this network ({cause})."
        ) from None
