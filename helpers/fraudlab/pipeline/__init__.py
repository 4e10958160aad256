"""Table in, saved model out; saved model and table in, scores out."""

from fraudlab.pipeline.model import Model
from fraudlab.pipeline.scoring import score, updated
from fraudlab.pipeline.settings import Settings
from fraudlab.pipeline.storage import load_model, save_model, undo_update
from fraudlab.pipeline.training import train

__all__ = [
    "Model",
    "Settings",
    "load_model",
    "save_model",
    "score",
    "train",
    "undo_update",
    "updated",
]
