"""From a node's embedding back to the neighbours that made it."""

from typing import cast

import numpy as np
import polars as pl
import torch
import torch.nn.functional as F
from torch import Tensor

from fraudlab.errors import FraudlabError
from fraudlab.explain.index import CaseIndex
from fraudlab.graphs import Block, Graph
from fraudlab.models.rgcn import RGCN, RGCNLayer
from fraudlab.models.xgboost import predict


def trace(index: CaseIndex, row: int, kind: str, neighbours: str) -> pl.DataFrame:
    """What each neighbour of the payment's `kind` adds to the score, through its embedding.

    One row per neighbour of kind `neighbours` in the payment's snapshot, largest first: how much
    the two kinds' `link_score` and the model's `log_odds` fall when that edge is deleted. The
    payment's other embeddings, and all its other columns, are held as they are.
    """
    history, featurizer, position = index.history, index.model.featurizer, index.locate(row)
    if not (embedder := featurizer.embedder):
        raise FraudlabError(
            f"This model ({featurizer.kind}) has no embeddings to trace: train it with "
            "--model embeddings."
        )
    if kind == neighbours or not {kind, neighbours} <= set(history.nodes):
        raise FraudlabError(
            f"Cannot trace '{kind}' to '{neighbours}': name two of {', '.join(history.nodes)}."
        )
    ((snapshot, _),) = featurizer.schedule.by_snapshot(np.array([index.table.clock[position]]))
    graph = history.before(snapshot)
    node = int(history.nodes[kind][position])
    edges = graph.relations[neighbours, kind]
    mine = edges.target == node
    without = embeddings_without_each(embedder.network, graph, kind, node, neighbours)

    # The node's own vector goes last, so that the last score is the payment's real one.
    embeddings = embedder.network.embed(graph)
    embeddings[kind] = torch.cat([without, embeddings[kind][[min(node, graph.num_nodes[kind])]]])
    nodes = {of: np.full(len(without) + 1, n[position]) for of, n in history.nodes.items()}
    columns = pl.concat(embedder.look_up(embeddings, nodes | {kind: np.arange(len(without) + 1)}))
    features = index.features(position)[np.zeros(columns.height, int)].with_columns(columns)
    scores = torch.tensor(predict(index.model.trees, features)).double().logit().numpy()
    pair = ".".join(each for each in history.nodes if each in (kind, neighbours))
    links = columns[f"{pair}.link_score"].to_numpy()
    effects = {
        "neighbour": history.names[neighbours].gather(edges.source[mine].numpy()),
        "payments": edges.payments[mine].numpy(),
        "link_score": links[-1] - links[:-1],
        "log_odds": scores[-1] - scores[:-1],
    }
    return pl.DataFrame(effects).sort(pl.col("log_odds", "link_score").abs(), descending=True)


@torch.no_grad()
def embeddings_without_each(
    network: RGCN, graph: Graph, kind: str, node: int, neighbours: str
) -> Tensor:
    """The node's embedding [its edges to `neighbours`, width], with each edge deleted in turn.

    In two layers a deleted edge cannot reach the node by way of another neighbour, so one pass
    over the graph serves for every deletion, exactly. With more layers this is an approximation.
    """
    device = network.shared.device
    block, vectors = Block.whole(graph, device), {}
    for shared, (of, count) in zip(network.shared, graph.num_nodes.items(), strict=True):
        trained = network.table(of)[:count]
        vectors[of] = F.pad(trained, (0, 0, 0, count - len(trained))) + shared
    deletions = int((graph.relations[neighbours, kind].target == node).sum())
    if not deletions:
        return torch.empty(0, network.width, device=device)
    own = vectors[kind][node].expand(deletions, -1)
    for depth, layer in enumerate(cast(list[RGCNLayer], network.layers)):
        if depth:
            own, vectors = own.relu(), {of: vector.relu() for of, vector in vectors.items()}
        own = layer.own(own)
        for (source, target), matrix in zip(layer.relations, layer.weight, strict=True):
            if target == kind:
                edges = graph.relations[source, target]
                mine = edges.target == node
                weight = edges.weight[mine].to(device)[:, None]
                messages = weight * vectors[source][edges.source[mine]]
                total, divisor = messages.sum(0), weight.sum(0)
                if source == neighbours:
                    total, divisor = total - messages, divisor - weight
                own = own + total / divisor.clamp(min=1) @ matrix  # no edge weighs less than 1
        vectors = layer(block, vectors)
    return F.normalize(own, dim=1)
