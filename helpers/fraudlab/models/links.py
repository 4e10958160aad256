"""Training the R-GCN without labels, by telling real pairs from random ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fraudlab.errors import FraudlabError
from fraudlab.graphs import Block, Graph, Relation, Sampler
from fraudlab.graphs.adjacency import place, read
from fraudlab.hardware import explain_out_of_memory, half_type, pick_device
from fraudlab.models.gradient import margins_in_one_pass
from fraudlab.models.replay import replayed
from fraudlab.models.rgcn import RGCN
from fraudlab.models.seeding import seeded
from fraudlab.models.warm_start import warm_start
from fraudlab.progress import track

# One input node in this many trains without its row, as new nodes will have to cope without one.
FORGET_EVERY = 11
# float16 would round a large batch's gradients to zero. Adam and Adagrad ignore a constant factor.
FLOAT16_LOSS_SCALE = 256


@dataclass(frozen=True)
class LinkSettings:
    """`steps` of 0 means about two passes over the distinct pairs, between 200 and 1,000."""

    width: int = 64
    fanouts: tuple[int, ...] = (5, 5)
    batch_size: int = 8192
    steps: int = 0
    warm_start: bool = True
    layer_rate: float = 0.003
    table_rate: float = 0.3
    sharpness: float = 10.0  # a cosine lies in [-1, 1], too narrow a range for a logit
    # These change how a step is computed, not what it computes. See lesson 05.
    graph_memory: str = "device"
    half_precision: bool = False
    compiled: bool = False
    cuda_graph: bool = False


@dataclass(frozen=True)
class Batch:
    """A relation's `ends` are positions among the seeds, as `margins` takes them."""

    inputs: dict[str, Tensor]
    blocks: list[Block]
    ends: dict[Relation, Tensor]


@margins_in_one_pass
def margins(anchors: Tensor, partners: Tensor, ends: Tensor) -> Tensor:
    """An anchor's cosine with a random node, less that with its real partner.

    `ends` [3, triples] are rows of `anchors`, then of `partners`: the real ones, and the random.
    """
    vectors = torch.cat([read(anchors, ends[0]), read(partners, ends[1:].flatten())])
    unit = vectors * ((vectors * vectors).sum(1, keepdim=True) + 1e-12).rsqrt()
    anchor, real, random = unit.chunk(3)
    return (anchor * (random - real)).sum(1)


def link_loss(sharpness: float, anchors: Tensor, partners: Tensor, ends: Tensor) -> Tensor:
    return F.softplus(sharpness * margins(anchors, partners, ends)).mean()


class LinkTrainer:
    """Holds the two optimizers: Adam for the layers, row-wise Adagrad for the tables.

    `step` is `sample`, `gradients` and `update` in turn.
    """

    def __init__(self, model: RGCN, graph: Graph, sampler: Sampler, settings: LinkSettings) -> None:
        self.model, self.sampler, self.settings = model, sampler, settings
        self.network: nn.Module = model  # what a step calls, which a wrapper such as DDP replaces
        self.pairs = {
            relation: [
                place(end.contiguous(), sampler.device, settings.graph_memory)
                for end in (edges.source, edges.target)
            ]
            for relation, edges in graph.edges.items()
            if len(edges)
        }
        if not self.pairs:
            raise FraudlabError(
                "No row of the initial window names two entities, so there is no graph to learn "
                "from: check the mapping's [entities]."
            )
        # A batch's pairs are hidden from it, so it must leave most of a small graph in sight.
        self.sizes = {
            relation: max(1, min(settings.batch_size // len(self.pairs), len(source) // 8))
            for relation, (source, _) in self.pairs.items()
        }
        self.half_type = half_type(sampler.device) if settings.half_precision else None
        layers = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.Adam(
            layers, settings.layer_rate, fused=True, capturable=settings.cuda_graph
        )
        self.squares = {kind: torch.zeros_like(model.table(kind)[:, 0]) for kind in model.kinds}
        self.loss = torch.compile(self._loss) if settings.compiled else self._loss
        self.step: Callable[[], Tensor] = self._step
        if settings.cuda_graph:
            self.step = replayed(self.step, sampler.generator)

    def sample(self) -> Batch:
        """Real pairs, a negative sample for each, and their neighbourhoods less those pairs."""
        hidden: dict[Relation, Tensor] = {}
        wanted: dict[str, list[Tensor]] = {}
        for (a, b), (source, target) in self.pairs.items():
            size = self.sizes[a, b]
            hidden[a, b] = chosen = self._choose(len(source), size)
            random = self._choose(self.sampler.num_nodes[b], size)
            for kind, nodes in (a, read(source, chosen)), (b, read(target, chosen)), (b, random):
                wanted.setdefault(kind, []).append(nodes)
        seeds, runs = {}, {}
        for kind, parts in wanted.items():
            seeds[kind], positions = self.sampler.distinct(kind, parts)
            runs[kind] = iter(positions)
        ends = {(a, b): torch.stack([next(runs[kind]) for kind in (a, b, b)]) for a, b in hidden}
        return Batch(*self.sampler.sample(seeds, hide=hidden), ends)

    def gradients(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss, and its gradient for each input node's row. The layers keep theirs."""
        rows = {kind: read(self.model.table(kind), nodes) for kind, nodes in batch.inputs.items()}
        for own in rows.values():
            own[FORGET_EVERY - 1 :: FORGET_EVERY] = 0  # inputs come in random order
            own.requires_grad_()
        self.optimizer.zero_grad()
        loss = self.loss(batch, rows)
        (loss * FLOAT16_LOSS_SCALE if self.half_type == torch.float16 else loss).backward()
        gradients = {kind: own.grad for kind, own in rows.items() if own.grad is not None}
        for gradient in gradients.values():
            gradient[FORGET_EVERY - 1 :: FORGET_EVERY] = 0
        return loss.detach(), gradients

    def update(self, nodes: dict[str, Tensor], gradients: dict[str, Tensor]) -> None:
        """Adagrad keeps one number per row, so a step never touches the whole table."""
        self.optimizer.step()
        for kind, gradient in gradients.items():
            mean_square = gradient.norm(dim=1).square() / gradient.shape[1]
            squares = self.squares[kind].index_add_(0, nodes[kind], mean_square)
            rate = self.settings.table_rate / (read(squares, nodes[kind]).sqrt() + 1e-10)
            self.model.table(kind).index_add_(0, nodes[kind], gradient.mul_(-rate[:, None]))

    def _step(self) -> Tensor:
        """One update on a fresh batch. Returns its loss."""
        batch = self.sample()
        loss, gradients = self.gradients(batch)
        self.update(batch.inputs, gradients)
        return loss

    def _loss(self, batch: Batch, rows: dict[str, Tensor]) -> Tensor:
        device_type = self.model.shared.device.type
        # A CUDA graph cannot replay autocast's cache of cast weights.
        with torch.autocast(device_type, self.half_type, self.settings.half_precision, False):
            outputs = self.network(batch.blocks, rows)
        losses = [
            link_loss(self.settings.sharpness, outputs[a].float(), outputs[b].float(), ends)
            for (a, b), ends in batch.ends.items()
        ]
        return torch.stack(losses).mean()

    def _choose(self, high: int, size: int) -> Tensor:
        sampler = self.sampler
        return torch.randint(high, (size,), device=sampler.device, generator=sampler.generator)


def start_training(
    graph: Graph,
    settings: LinkSettings | None = None,
    seed: int = 0,
    device: str = "auto",
    deduplicate: bool | None = None,
) -> LinkTrainer:
    """A new model with its sampler and optimizers, ready to `step`."""
    settings, device = settings or LinkSettings(), pick_device(device)
    if settings.cuda_graph and (device == "cpu" or deduplicate or settings.graph_memory == "host"):
        raise FraudlabError("A CUDA graph needs a GPU, fixed shapes, and a graph that it can read.")
    batches = sum(map(len, graph.edges.values())) // settings.batch_size
    settings = replace(settings, steps=settings.steps or min(max(2 * batches, 200), 1000))
    with seeded(seed):
        model = RGCN(graph.num_nodes, settings.width, len(settings.fanouts))
    if settings.warm_start:
        warm_start(model, graph)  # on the CPU, as the graph may not fit on the device
    sampler = Sampler(graph, settings.fanouts, device, deduplicate, seed, settings.graph_memory)
    return LinkTrainer(model.to(device), graph, sampler, settings)


def train_rgcn(
    graph: Graph, settings: LinkSettings | None = None, seed: int = 0, device: str = "auto"
) -> RGCN:
    with explain_out_of_memory("lower --batch-size, or set --graph-memory pinned"):
        trainer = start_training(graph, settings, seed, device)
        for _ in track(range(trainer.settings.steps), "R-GCN"):
            loss = trainer.step()
        loss.item()  # waits for a GPU, which may still be reading the trainer's pinned memory
    return trainer.model
