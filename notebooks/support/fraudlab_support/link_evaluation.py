"""Judging link prediction on later payments, with new and repeated pairs apart."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor

from fraudlab.graphs import Graph, Relation

PairScorer = Callable[[Tensor, Tensor], Tensor]  # (sources, targets) -> one score per pair


@dataclass(frozen=True)
class HeldOutPairs:
    """Real pairs, a uniform negative sample for each target, and whether the pair is a repeat."""

    relation: Relation
    source: Tensor
    target: Tensor
    random: Tensor
    repeated: Tensor

    @classmethod
    def of(cls, known: Graph, later: Graph, most: int = 200_000, seed: int = 0) -> "HeldOutPairs":
        """Up to `most` of the distinct pairs in `later` that join nodes which `known` has."""
        relation, edges = next(iter(later.edges.items()))
        sources, targets = (known.num_nodes[kind] for kind in relation)
        generator = torch.Generator().manual_seed(seed)
        usable = ((edges.source < sources) & (edges.target < targets)).nonzero().squeeze(1)
        chosen = usable[torch.randperm(len(usable), generator=generator)[:most]]
        source, target, old = edges.source[chosen], edges.target[chosen], known.edges[relation]
        repeated = torch.isin(source * targets + target, old.source * targets + old.target)
        random = torch.randint(targets, source.shape, generator=generator)
        return cls(relation, source, target, random, repeated)

    def auc(self, score: PairScorer) -> dict[str, float]:
        """The chance that a real pair outscores a random one, for "new" and "repeated" pairs."""
        both = torch.stack([score(self.source, self.target), score(self.source, self.random)]).cpu()
        results = {}
        for name, chosen in {"new": ~self.repeated, "repeated": self.repeated}.items():
            count = int(chosen.sum())
            real = torch.arange(2 * count) < count
            scores = both[:, chosen].flatten().double()
            results[name] = float(roc_auc_score(real, scores)) if count else float("nan")
        return results

    def embedding_auc(self, embeddings: dict[str, Tensor]) -> dict[str, float]:
        """`auc` of the cosine between the two ends' embeddings."""
        sources, targets = (embeddings[kind].detach().cpu() for kind in self.relation)
        return self.auc(lambda a, b: torch.cosine_similarity(sources[a], targets[b]))
