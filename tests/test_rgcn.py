"""The fast R-GCN computes what DGL's layer does, and learns."""

from dataclasses import astuple

import pytest
import torch

from benchmarks.drawn_graphs import RELATION, draw_graph
from benchmarks.link_rival import Rival
from fraudlab.errors import FraudlabError
from fraudlab.graphs import Block, DynamicGraph, Edges, Graph, Sampler, build_graph
from fraudlab.graphs.export import import_dgl
from fraudlab.models import links
from fraudlab.models.links import LinkSettings, link_loss, margins, train_rgcn
from fraudlab.models.rgcn import RGCN, RGCNLayer
from fraudlab_support.link_evaluation import HeldOutPairs
from tests.worlds import positive_control, random_table

WIDTH = 8


def random_graph():
    """Three node types of different sizes, each with a last node that has no edges."""
    sizes = {"card": 9, "merchant": 20, "device": 5}
    edges = {}
    for a, b in [("card", "merchant"), ("card", "device"), ("merchant", "device")]:
        ends = torch.stack([torch.randint(sizes[kind] - 1, (30,)) for kind in (a, b)]).unique(dim=1)
        edges[a, b] = Edges(ends[0], ends[1], torch.randint(1, 9, (ends.shape[1],)))
    return Graph(sizes, edges)


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_outputs_and_gradients_equal_dgls_relgraphconv(seed, sampled):
    torch.manual_seed(seed)
    dgl, graph = import_dgl(), random_graph()
    ours = RGCNLayer(graph.relations, WIDTH)
    theirs = dgl.nn.RelGraphConv(WIDTH, WIDTH, len(graph.relations))
    twins = [(theirs.linear_r.W, ours.weight), (theirs.h_bias, ours.own.bias)]
    with torch.no_grad():
        theirs.loop_weight.copy_(ours.own.weight.T)
        for their_copy, original in twins:
            their_copy.copy_(original)

    # DGL numbers all nodes together, and takes each edge's share of the mean as `norm`.
    sizes = list(graph.num_nodes.values())
    first = {kind: sum(sizes[:at]) for at, kind in enumerate(graph.num_nodes)}
    columns = []
    for number, ((a, b), edges) in enumerate(graph.relations.items()):
        norm = edges.weight / edges.target.bincount(edges.weight)[edges.target]
        kind = torch.full_like(edges.source, number)
        columns.append((edges.source + first[a], edges.target + first[b], kind, norm.float()))
    source, target, relation, norm = map(torch.cat, zip(*columns, strict=True))
    features, pull = torch.randn(sum(sizes), WIDTH), torch.randn(sum(sizes), WIDTH)
    for_dgl, for_us = features.clone().requires_grad_(), features.clone().requires_grad_()
    expected = theirs(
        dgl.graph((source, target), num_nodes=sum(sizes)), for_dgl, relation, norm[:, None]
    )

    block = Block.whole(graph)
    if sampled:  # a fanout above every degree draws the whole graph
        everyone = {kind: torch.arange(count) for kind, count in graph.num_nodes.items()}
        _, (block,) = Sampler(graph, [30]).sample(everyone)
    vectors = dict(zip(graph.num_nodes, for_us.split(sizes), strict=True))
    found = torch.cat(list(ours(block, vectors).values()))

    torch.testing.assert_close(found, expected)
    for output in (found, expected):
        (output * pull).sum().backward()
    torch.testing.assert_close(ours.own.weight.grad.T, theirs.loop_weight.grad)
    for their_copy, original in [*twins, (for_dgl, for_us)]:
        torch.testing.assert_close(original.grad, their_copy.grad)


@pytest.mark.parametrize("deduplicate", [False, True])
def test_layer_wise_inference_equals_sampling_every_neighbour(deduplicate):
    torch.manual_seed(0)
    graph = random_graph()
    model, seeds = RGCN(graph.num_nodes, WIDTH), torch.tensor([4, 0, 8])
    inputs, blocks = Sampler(graph, [30, 30], deduplicate=deduplicate).sample({"card": seeds})
    sampled = model(blocks, {kind: model.table(kind)[nodes] for kind, nodes in inputs.items()})
    unit = torch.nn.functional.normalize(sampled["card"])
    torch.testing.assert_close(unit, model.embed(graph)["card"][seeds])


def test_new_nodes_start_from_one_vector_and_are_told_apart_by_their_edges():
    model = RGCN({"card": 1, "merchant": 2}, WIDTH)
    edges = Edges(torch.tensor([1, 2, 3]), torch.tensor([0, 0, 1]), torch.ones(3))
    cards = model.embed(Graph({"card": 5, "merchant": 2}, {("card", "merchant"): edges}))["card"]
    torch.testing.assert_close(cards[1], cards[2])
    torch.testing.assert_close(cards[4], cards[-1])
    assert not torch.allclose(cards[1], cards[3], atol=1e-3)


@pytest.mark.parametrize("warm_start", [False, True])
def test_training_predicts_pairs_that_it_never_saw(warm_start):
    history = DynamicGraph.of(positive_control(0, rows=12_000, cards=400, merchants=400))
    known = history.before("2024-05-01")
    held_out = HeldOutPairs.of(known, history.before("2025-01-01", since="2024-05-01"))
    untrained = RGCN(known.num_nodes)
    trained = train_rgcn(known, LinkSettings(steps=100, warm_start=warm_start), device="cpu")
    before, after = (held_out.embedding_auc(m.embed(known))["new"] for m in (untrained, trained))
    assert before < 0.7 < 0.9 < after


def test_a_warm_start_finds_communities_before_any_step():
    history = DynamicGraph.of(positive_control(0, rows=12_000, cards=400, merchants=400))
    known = history.before("2024-05-01")
    held_out = HeldOutPairs.of(known, history.before("2025-01-01", since="2024-05-01"))
    model = links.start_training(known, device="cpu").model
    assert held_out.embedding_auc(model.embed(known))["new"] > 0.85


@pytest.mark.parametrize("cards", [1, 2, 9])
def test_a_warm_start_copes_with_fewer_nodes_than_columns(cards):
    edges = Edges(torch.arange(cards), torch.arange(cards) % 2, torch.ones(cards))
    graph = Graph({"card": cards, "merchant": 3}, {("card", "merchant"): edges})
    embeddings = train_rgcn(graph, LinkSettings(steps=3), device="cpu").embed(graph)
    assert all(vectors.isfinite().all() for vectors in embeddings.values())


def test_a_seed_fixes_the_model():
    graph, settings = build_graph(random_table()), LinkSettings(steps=5)
    a, again, b = (train_rgcn(graph, settings, seed, "cpu").embed(graph) for seed in (0, 0, 1))
    assert torch.equal(a["card"], again["card"])
    assert not torch.equal(a["card"], b["card"])


def test_a_full_gpu_names_the_setting_that_helps(monkeypatch):
    def fill(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(links.LinkTrainer, "sample", fill)
    with pytest.raises(FraudlabError, match=r"--batch-size.*--graph-memory pinned"):
        train_rgcn(build_graph(random_table()), device="cpu")


def test_the_benchmarks_rivals_descend_the_packages_loss():
    vectors = torch.randn(3, 5, 4, generator=torch.Generator().manual_seed(0), requires_grad=True)
    rival = Rival({"card": 1}, torch.nn.Linear(1, 1), settings := LinkSettings(), "cpu")
    ends = torch.stack([torch.arange(5), torch.arange(5), torch.arange(5, 10)])
    ours = link_loss(settings.sharpness, vectors[0], vectors[1:].flatten(0, 1), ends)
    torch.testing.assert_close(rival.descend(*torch.nn.functional.normalize(vectors, dim=2)), ours)


@pytest.mark.parametrize("seed", range(3))
def test_the_cpus_margins_and_their_gradients_equal_a_gpus(seed):
    torch.manual_seed(seed)
    tables = [(torch.randn(rows, 20) * torch.rand(rows, 1)).requires_grad_() for rows in (7, 9)]
    ends, pull = torch.randint(7, (3, 40)), torch.randn(40)
    results = []
    for function in (margins, margins.__wrapped__):
        found = function(*tables, ends)
        results.append([found, *torch.autograd.grad(found, tables, pull)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_the_gpu_benchmarks_auc_is_the_packages():
    graph, later = draw_graph(cards=30, merchants=40, pairs=200, districts=2)
    embeddings = RGCN(graph.num_nodes, WIDTH).embed(graph)
    expected = HeldOutPairs(RELATION, *astuple(later)).embedding_auc(embeddings)
    assert later.embedding_auc(embeddings) == pytest.approx(expected)
