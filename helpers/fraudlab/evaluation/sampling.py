"""Keeping all the fraud and a sample of the rest, with weights that undo the sampling."""

import numpy as np


def sample_legitimate(
    labels: np.ndarray, keep: float, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Positions of every fraud and a share `keep` of legitimate rows, with weights that undo it.

    Unknown labels (NaN) are left out. A row's draw depends on its position alone.
    """
    drawn = np.random.default_rng(seed).random(len(labels)) < keep
    at = np.flatnonzero((labels == 1) | ((labels == 0) & drawn))
    return at, np.where(labels[at] == 1, 1, 1 / keep).astype(np.float32)
