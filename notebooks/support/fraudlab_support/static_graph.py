"""Graph aggregates for a graph with no clock, where some of the nodes have labels.

`adjacency[i, j]` is 1 if node i hears from node j.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

FOLDS = 10


def adjacency_of(source: np.ndarray, target: np.ndarray, nodes: int) -> sparse.csr_array:
    """One entry per distinct pair. A node is never its own neighbour."""
    apart = source != target
    ones = np.ones(apart.sum(), np.float32)
    return sparse.csr_array((ones, (target[apart], source[apart])), shape=(nodes, nodes)).sign()


def averaging(adjacency: sparse.csr_array, against_hubs: bool = False) -> sparse.csr_array:
    """Rows that sum to 1. `against_hubs` weights a neighbour by one over its own degree."""
    if against_hubs:
        adjacency = adjacency @ sparse.diags_array(1 / adjacency.sum(0).clip(1))
    return sparse.diags_array(1 / adjacency.sum(1).clip(1e-12)) @ adjacency


def feature_aggregates(adjacency: sparse.csr_array, features: np.ndarray) -> np.ndarray:
    """Means at one and two hops, and the spread, extremes and contrast of the neighbours."""
    mean, weighted = averaging(adjacency), averaging(adjacency, against_hubs=True)
    near, close = mean @ features, weighted @ features
    spread = np.sqrt((mean @ features**2 - near**2).clip(0))
    columns = [near, mean @ near, close, spread, features - near, features - close]
    heard = np.diff(adjacency.indptr) > 0
    starts = adjacency.indptr[:-1][heard]
    highest, lowest = np.zeros_like(features), np.zeros_like(features)
    for at, own in enumerate(features.T):  # one at a time, as each is copied for every edge
        each_neighbour = own[adjacency.indices]
        highest[heard, at] = np.maximum.reduceat(each_neighbour, starts)
        lowest[heard, at] = np.minimum.reduceat(each_neighbour, starts)
    return np.where(heard[:, None], np.hstack([*columns, highest, lowest]), np.nan)


def diffused_labels(
    mean: sparse.csr_array, labels: np.ndarray, fold: np.ndarray, hops: int
) -> np.ndarray:
    """The share of fraud among the known labels 1, 2, ... `hops` steps away: [nodes, hops].

    `labels` is NaN where it is not known. A node sees no label from its own fold, because a walk
    of two steps comes back to where it began.
    """
    visible = ~np.isnan(labels)[:, None] & (fold[:, None] != np.arange(fold.max() + 1))
    frauds = visible & (labels == 1)[:, None]  # both are [nodes, folds]
    usual = (frauds.sum(0) / visible.sum(0).clip(1))[fold]
    doubt = 0.5 / np.diff(mean.indptr).clip(1)  # half a neighbour's worth of the usual share
    node, columns = np.arange(len(labels)), []
    for _ in range(hops):
        frauds, visible = mean @ frauds, mean @ visible
        columns.append((frauds[node, fold] + doubt * usual) / (visible[node, fold] + doubt))
        doubt = 0.01
    return np.stack(columns, axis=1)


def label_aggregates(adjacency: sparse.csr_array, labels: np.ndarray, seed: int = 0) -> np.ndarray:
    """Every node gets a fold, labelled or not, so training and test rows see as many labels."""
    fold = np.random.default_rng(seed).permutation(len(labels)) % FOLDS
    means = averaging(adjacency), averaging(adjacency, against_hubs=True)
    return np.hstack([diffused_labels(mean, labels, fold, hops=3) for mean in means])


def spectral_positions(adjacency: sparse.csr_array, width: int = 32) -> np.ndarray:
    """The patterns that diffusion smooths away most slowly: coordinates for a node's community.

    They are the top eigenvectors of the normalised adjacency, which must be symmetric.
    """
    scale = sparse.diags_array(adjacency.sum(1).clip(1) ** -0.5)
    start = np.random.default_rng(0).random(adjacency.shape[0])
    _, vectors = eigsh(scale @ adjacency @ scale, width, which="LA", tol=1e-3, v0=start)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
