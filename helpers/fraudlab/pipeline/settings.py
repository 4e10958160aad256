"""The kinds of model, and the settings of training."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import nn

from fraudlab.errors import FraudlabError
from fraudlab.graphs import Schedule
from fraudlab.graphs.snapshots import INITIAL_SHARE
from fraudlab.models.links import LinkSettings
from fraudlab.models.training import TrainingSettings

AUTO = "history", "aggregates", "embeddings", "temporal"  # the candidates, simplest first
KINDS = *AUTO, "gat", "gtan"
NETWORK_NAMES = {
    "temporal": "temporal network",
    "gat": "GAT",
    "gtan": "GTAN",
    "custom": "your network",
}
Choice = str | nn.Module | Callable[..., nn.Module]  # a kind, a PyG module, or its class


@dataclass(frozen=True)
class Settings:
    """`schedule` and `legitimate_share` are worked out from the table's size unless given."""

    initial_share: float = INITIAL_SHARE
    schedule: Schedule | None = None
    legitimate_share: float | None = None
    links: LinkSettings = field(default_factory=LinkSettings)
    seed: int = 0
    device: str = "auto"
    scheduler: str | None = None  # a Dask scheduler's address, for history features and XGBoost
    model: Choice = "auto"
    training: TrainingSettings = field(default_factory=TrainingSettings)

    def __post_init__(self) -> None:
        kind_of(self.model)


def kind_of(model: Choice) -> str:
    """One of `KINDS` or "auto", or "custom" for a module of the user's own."""
    if not callable(model):
        if model not in ("auto", *KINDS):
            raise FraudlabError(
                f"The model is auto, {', '.join(KINDS)} or a PyG module, not {model!r}."
            )
        return model
    made_by = type(model) if isinstance(model, nn.Module) else getattr(model, "func", model)
    home = getattr(made_by, "__module__", "")
    return {"fraudlab.models.gat": "gat", "fraudlab.models.gtan": "gtan"}.get(home, "custom")
