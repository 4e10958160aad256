"""Import this before PyTorch Geometric (PyG). It mends what PyG 2.8 gets wrong on new Pythons."""

import warnings
from types import SimpleNamespace
from typing import Any, get_type_hints

with warnings.catch_warnings():
    # PyG scripts a few classes as it loads. The course uses none of them.
    warnings.filterwarnings("ignore", "`torch.jit.script` is ")
    from torch_geometric import inspector


def _eval_type(value: Any, namespace: dict[str, Any]) -> Any:
    return get_type_hints(SimpleNamespace(__annotations__={"value": value}), namespace)["value"]


# PyG's own calls a private function of `typing` that 3.15 changed, so no layer could be built.
inspector.eval_type = _eval_type
