"""Graphs at a cut, and the validity of sampled neighbourhoods."""

from collections import Counter
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from fraudlab.datasets import from_frame
from fraudlab.errors import FraudlabError
from fraudlab.graphs import DynamicGraph, Edges, Graph, Sampler, Schedule, build_graph
from fraudlab.graphs.adjacency import Adjacency
from fraudlab.graphs.export import to_dgl, to_networkx
from fraudlab.graphs.sampler import distinct_with_tensors
from fraudlab.graphs.sampler_kernels import distinct
from tests.worlds import MAPPING, random_frame, random_table

RELATION = ("card", "merchant")


def pairs(edges):
    return list(zip(edges.source.tolist(), edges.target.tolist(), strict=True))


@given(st.integers(0, 1000), st.integers(0, 599))
def test_a_graph_holds_exactly_the_pairs_before_its_cut(seed, row):
    table = random_table(seed)
    history, cut = DynamicGraph.of(table), table.clock[row]
    edges = history.before(cut).edges[RELATION]
    named = [(history.names["card"][a], history.names["merchant"][b]) for a, b in pairs(edges)]
    expected = Counter(table.rows.filter(table.clock < cut).select(RELATION).rows())
    assert dict(zip(named, edges.payments.tolist(), strict=True)) == expected


@given(st.lists(st.floats(0, 1000), min_size=1), st.floats(0.1, 50))
def test_a_row_uses_its_latest_cut(times, every):
    clock = np.sort(times)
    runs = list(Schedule(100.1, every, {}).by_snapshot(clock))
    assert sum(len(clock[run]) for _, run in runs) == len(clock)
    for cut, run in runs:
        assert (clock[run] >= cut).all()
        assert (clock[run] < max(cut + every, 100.1) + 1e-9).all()


def test_shuffled_edges_keep_every_nodes_payments_at_each_cut():
    table = random_table()
    history, cuts = DynamicGraph.of(table), [table.clock[200], table.clock[400]]
    shuffled = history.with_shuffled_edges(cuts)
    for cut in cuts:
        real, control = (h.before(cut).edges[RELATION] for h in (history, shuffled))
        assert pairs(real) != pairs(control)
        for end in ("source", "target"):
            totals = [getattr(edges, end).bincount(edges.payments) for edges in (real, control)]
            assert torch.equal(*totals)


def test_exports_hold_the_same_edges():
    graph = build_graph(random_table())
    edges = graph.edges[RELATION]
    merchant, card = to_dgl(graph).edges(etype="merchant_to_card")
    assert pairs(Edges(card, merchant, edges.payments)) == pairs(edges)
    assert to_networkx(graph).size("payments") == 600


@given(st.integers(0, 1000), st.booleans(), st.lists(st.integers(1, 6), min_size=1, max_size=3))
def test_samples_are_real_visible_edges_without_repeats(seed, deduplicate, fanouts):
    graph = build_graph(random_table(seed, rows=120))
    graph = Graph({kind: count + 1 for kind, count in graph.num_nodes.items()}, graph.edges)
    everything, hidden = pairs(graph.edges[RELATION]), torch.tensor([0, 3, 3, 7])
    visible = set(everything) - {everything[number] for number in hidden}
    seeds = {
        "card": torch.tensor([0, 1, 1, graph.num_nodes["card"] - 1]),
        "merchant": torch.arange(5),
    }
    sampler = Sampler(graph, fanouts, deduplicate=deduplicate, seed=seed)
    inputs, blocks = sampler.sample(seeds, {RELATION: hidden})

    assert len(blocks) == len(fanouts)
    for kind, nodes in seeds.items():
        assert torch.equal(inputs[kind][: blocks[-1].num_targets[kind]], nodes)
    readable = {kind: len(nodes) for kind, nodes in inputs.items()}
    for block in blocks:
        for (a, b), neighbours in block.neighbours.items():
            assert neighbours.num_targets == block.num_targets[b]
            assert neighbours.index.max() < readable[a]
            for at, target in enumerate(inputs[b][: block.num_targets[b]].tolist()):
                run = slice(*neighbours.offsets[at : at + 2])
                weight = neighbours.weight[run]
                drawn = inputs[a][neighbours.index[run][weight > 0]].tolist()
                real = {
                    pair[a == "merchant"] for pair in visible if pair[b == "merchant"] == target
                }
                degree = sum(pair[b == "merchant"] == target for pair in everything)
                assert len(set(drawn)) == len(drawn) and set(drawn) <= real
                assert degree > len(weight) or set(drawn) == real
                assert weight.sum() == pytest.approx(float(bool(drawn)))
        readable = block.num_targets
    assert all((side.weight > 0).all() for side in sampler.adjacency.values())


class Interrupt(TorchDispatchMode):
    """Ctrl-C, held down from one tensor operation for some more."""

    def __init__(self, first, repeats):
        super().__init__()
        self.count, self.when = 0, range(first, first + repeats)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.count += 1
        if self.count in self.when:
            raise KeyboardInterrupt
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize("repeats", [1, 2])
def test_an_interrupt_anywhere_in_a_sample_leaves_later_ones_right(repeats):
    edges = Edges(torch.zeros(4, dtype=torch.long), torch.arange(4), torch.ones(4))
    sampler = Sampler(Graph({"card": 1, "merchant": 4}, {RELATION: edges}), [4])

    def heard(*hidden):
        hide = {RELATION: torch.tensor(hidden)}
        inputs, (block,) = sampler.sample({"card": torch.tensor([0])}, hide)
        neighbours = block.neighbours[RELATION[::-1]]
        return inputs["merchant"][neighbours.index[neighbours.weight > 0]].tolist()

    with Interrupt(0, 0) as whole:
        heard(0, 1)
    for first in range(1, whole.count):
        with pytest.raises(KeyboardInterrupt), Interrupt(first, repeats):
            heard(0, 1)
        assert heard(1, 2) == [0, 3]
        assert all((side.weight > 0).all() for side in sampler.adjacency.values())


def test_every_neighbour_is_equally_likely():
    edges = Edges(torch.zeros(7, dtype=torch.long), torch.arange(7), torch.ones(7))
    sampler = Sampler(Graph({"card": 1, "merchant": 7}, {RELATION: edges}), [3], deduplicate=False)
    inputs, _ = sampler.sample({"card": torch.zeros(7_000, dtype=torch.long)})
    assert inputs["merchant"].bincount().tolist() == pytest.approx([3_000] * 7, rel=0.05)


def test_a_graph_at_a_payments_own_time_leaves_it_out_to_the_millisecond():
    later = pl.duration(milliseconds=pl.int_range(pl.len()))
    table = from_frame(random_frame().with_columns(pl.col("when") + later), MAPPING)
    history = DynamicGraph.of(table)
    for row, time in enumerate(table.rows["time"]):
        assert history.before(time).edges[RELATION].payments.sum() == row


def test_a_cut_is_the_same_however_its_date_is_written():
    table, day = random_table(), "2024-01-05"
    spellings = date(2024, 1, 5), np.datetime64(day), np.datetime64(day, "ns")
    assert 0 < table.rows_before(day) < len(table)
    assert {table.rows_before(moment) for moment in spellings} == {table.rows_before(day)}
    counted = random_frame().with_columns(when=pl.int_range(pl.len()))
    with pytest.raises(FraudlabError, match="plain number"):
        from_frame(counted, replace(MAPPING, label_delay=0)).before(day)


def test_times_out_of_order_are_refused_rather_than_given_a_later_cut():
    with pytest.raises(FraudlabError, match="not in time order"):
        list(Schedule(10, 10, {}).by_snapshot(np.array([35.0, 15.0, 25.0])))


def test_distinct_nodes_owe_nothing_to_an_earlier_call():
    sampler = Sampler(build_graph(random_table()))
    sampler.distinct("card", [torch.tensor([3, 5, 4])])
    nodes, (first, second) = sampler.distinct("card", [torch.tensor([4, 4]), torch.tensor([3, 4])])
    assert (nodes.tolist(), first.tolist(), second.tolist()) == ([4, 3], [0, 0], [1, 0])


@pytest.mark.parametrize("seed", range(5))
def test_the_cpus_sampler_draws_what_a_gpus_would(seed):
    torch.manual_seed(seed)
    ends = torch.stack([torch.randint(40, (150,)), torch.randint(1, 30, (150,))]).unique(dim=1)
    adjacency = Adjacency(Edges(*ends, torch.randint(1, 9, ends[0].shape)), 31, "cpu", "device")
    adjacency.set_hidden(torch.arange(0, ends.shape[1], 3), True)
    asked = torch.randint(31, (80,)), 1 + seed, torch.rand(80)
    torch.testing.assert_close(adjacency.draw(*asked), adjacency.draw_with_tensors(*asked))
    nodes, kept, scratch = asked[0], 10 * seed, torch.randint(-9, 99, (31,))
    compiled = distinct(nodes.numpy(), kept, scratch.numpy().copy())
    for found, expected in zip(compiled, distinct_with_tensors(nodes, kept, scratch), strict=True):
        assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("deduplicate", [False, True])
def test_a_seed_that_the_graph_lacks_is_refused(deduplicate):
    edges = Edges(torch.tensor([0]), torch.tensor([1]), torch.tensor([1]))
    sampler = Sampler(Graph({"a": 2, "b": 2}, {("a", "b"): edges}), deduplicate=deduplicate)
    with pytest.raises(IndexError):
        sampler.sample({"a": torch.tensor([10**9])})
