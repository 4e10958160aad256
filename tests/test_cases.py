"""Case expansion: the simulated graph, the walks, the measure and the expander."""

from dataclasses import replace

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.metrics import f1_score

from fraudlab import plots
from fraudlab.cases.evaluation import Cutoff, best_cutoff, compare_expansions
from fraudlab.cases.graphs import ROLES, case_graphs
from fraudlab.datasets.amlsim import Amlsim, read_amlsim
from fraudlab.datasets.bank.cases import simulate_cases
from fraudlab.datasets.investigation import RELATIONS, TRANSFERS, Investigation, split_cases
from fraudlab.errors import FraudlabError
from fraudlab.graphs.pagerank import Links, Walk, overlap, pagerank, within_two_hops
from fraudlab.pipeline.expansion import train_expander, tune_walk
from fraudlab.pipeline.revealed import rank_accounts, reveal
from fraudlab.plots.cases import draw_case
from tests.conftest import public_file

NODES = 9
node_numbers = st.integers(0, NODES - 1)
edge_sets = st.sets(
    st.tuples(node_numbers, node_numbers, st.sampled_from(RELATIONS)).filter(
        lambda e: e[0] != e[1]
    ),
    max_size=20,
)
cores = st.lists(st.sets(node_numbers, min_size=1, max_size=3), min_size=1, max_size=3)


def small(edges, core_sets):
    schema = {"source": pl.Int64, "target": pl.Int64, "relation": pl.Enum(RELATIONS)}
    core = [(str(case), node, True) for case, nodes in enumerate(core_sets) for node in nodes]
    graph = Investigation(
        pl.DataFrame({"id": range(NODES)}),
        pl.DataFrame(sorted(edges), schema, orient="row"),
        pl.DataFrame(core, ["case", "node", "core"], orient="row"),
    )
    return graph, Links.of(graph)


def as_networkx(edges, weights=Walk.weights):
    graph = nx.MultiGraph()
    graph.add_nodes_from(range(NODES))
    graph.add_weighted_edges_from((a, b, weights[RELATIONS.index(r)]) for a, b, r in edges)
    return graph


def scores_of(scored, case):
    return dict(scored.filter(case=str(case)).select("node", "score").rows())


@pytest.fixture(scope="module")
def graph():
    return simulate_cases(16_000, seed=5)


@pytest.fixture(scope="module")
def split(graph):
    return split_cases(graph.members)


@pytest.fixture(scope="module")
def expander(graph, split):
    return train_expander(graph, split, device="cpu")


def test_simulator_has_the_contests_proportions_and_repeats(graph):
    assert (graph.nodes.height, graph.edges.height) == (16_000, 46_184)
    core = pl.col("core")
    sizes = graph.members.group_by("case").agg(core.sum(), rest=(~core).sum())
    assert sizes.height == 200
    assert sizes["core"].min() >= 1 <= sizes["rest"].min()
    assert 2.3 < sizes["core"].mean() < 3.1
    assert 9 < sizes["rest"].mean() < 13
    again = simulate_cases(16_000, seed=5)
    for table in ("nodes", "edges", "members"):
        assert_frame_equal(getattr(again, table), getattr(graph, table))
    assert abs(graph.members["node"].mean() - 8_000) < 400  # a number gives nothing away


@pytest.mark.parametrize("arguments", [(10,), (10**9,), (4_000, -1)])
def test_simulator_refuses_what_it_cannot_make(arguments):
    with pytest.raises(FraudlabError):
        simulate_cases(*arguments)


def test_split_shares_out_every_closed_case_and_no_open_one(graph):
    opened = pl.DataFrame({"case": "open", "node": 3, "core": True})
    split = split_cases(pl.concat([graph.members, opened]))
    parts = [set(part["case"]) for part in (split.training, split.validation, split.test)]
    assert list(map(len, parts)) == [100, 40, 60]
    assert set.union(*parts) == set(graph.members["case"])
    with pytest.raises(FraudlabError, match="closed cases"):
        split_cases(graph.members.filter("core"))
    with pytest.raises(FraudlabError, match="leave no cases"):
        split_cases(graph.members, test=0.9)


@given(edge_sets, cores, st.sampled_from([0.15, 0.5]))
def test_pagerank_equals_networkx(edges, core_sets, restart):
    walk = Walk(restart, 0.5, tuple(np.arange(1.0, 9)))
    graph, links = small(edges, core_sets)
    scored, whole = pagerank(links, graph.members, walk, 1e-7), as_networkx(edges, walk.weights)
    for case, core in enumerate(core_sets):
        start = dict.fromkeys(core, 1)
        exact = nx.pagerank(whole, 1 - restart, start, max_iter=1_000, tol=1e-9)
        # NetworkX sends the walk at a node with no edges back to the start. Ours ends there.
        kept = 1 - (1 - restart) * np.mean([not whole.degree[node] for node in core])
        found = scores_of(scored, case)
        assert not found.keys() & core
        for node in set(whole) - core:
            expected = exact[node] * kept / max(1, whole.degree[node]) ** 0.5
            assert found.get(node, 0) == pytest.approx(expected, abs=1e-4)


@given(edge_sets, cores)
def test_two_hops_and_overlap_reach_exactly_two_hops(edges, core_sets):
    graph, links = small(edges, core_sets)
    for case, core in enumerate(core_sets):
        near = nx.multi_source_dijkstra_path_length(as_networkx(edges), core, 2).keys() - core
        for method in (within_two_hops, overlap):
            assert scores_of(method(links, graph.members), case).keys() == near


@given(edge_sets, cores)
def test_case_graphs_hold_each_edge_among_their_rows_both_ways(edges, core_sets):
    graph, links = small(edges, core_sets)
    graphs = case_graphs(graph, links, graph.members, Walk(), candidates=3)
    row = {key: at for at, key in enumerate(graphs.rows.select("case", "node").rows())}
    expected = [
        (
            row[case, source],
            row[case, target],
            f"{relation} {way}" if relation in TRANSFERS else relation,
        )
        for case in set(graph.members["case"])
        for a, b, relation in edges
        for source, target, way in ((a, b, "in"), (b, a, "out"))
        if (case, a) in row and (case, b) in row
    ]
    assert sorted((a, b, ROLES[role]) for a, b, role in graphs.edges.rows()) == sorted(expected)
    last = graph.members["case"].max()
    alone = case_graphs(graph, links, graph.members.filter(case=last), Walk(), candidates=3)
    part = graphs.between(last, last)
    assert part.rows.equals(alone.rows) and part.edges.equals(alone.edges)


def test_a_relation_of_no_weight_is_not_walked():
    graph, links = small({(0, 1, RELATIONS[0]), (1, 2, RELATIONS[1])}, [{0}, {2}])
    scored = pagerank(links, graph.members, Walk(weights=(1, 0, *Walk.weights[2:])))
    assert scored.select("case", "node").rows() == [("0", 1)]
    assert scored["score"][0] > 0


def test_a_walk_stays_local_but_leaves_a_core_that_is_a_hub():
    spokes = pl.select(
        source=0, target=pl.int_range(1, 20_000), relation=pl.lit(TRANSFERS[0], pl.Enum(RELATIONS))
    ).cast({"source": pl.Int64})
    members = pl.DataFrame({"case": ["hub", "spoke"], "node": [0, 1], "core": True})
    reached = pagerank(Links(spokes, 20_000), members, Walk())["case"].value_counts()
    assert dict(reached.rows()) == {"hub": 19_999, "spoke": 1}


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), min_size=1, max_size=4))
def test_best_cutoff_and_f1_agree_with_trying_every_threshold(candidates):
    score, wanted = map(np.array, zip(*candidates, strict=True))
    scored = pl.DataFrame({"case": "a", "node": range(len(score)), "score": score.astype(float)})
    # One more wanted node that is no candidate, and a core node that must not count.
    others = pl.DataFrame({"case": "a", "node": [98, 99], "core": [False, True]})
    members = pl.concat([scored.filter(wanted).select("case", "node", core=False), others])
    best = max(f1_score([*wanted, True], [*(score >= least), False]) for least in score)
    cutoff, f1 = best_cutoff(scored, members)
    chosen = pl.concat([cutoff.apply(scored), others.filter("core")], how="diagonal")
    assert f1 == pytest.approx(best)
    assert compare_expansions({"a": chosen}, members, draws=5)["a"].value == pytest.approx(best)


def test_cutoff_takes_the_best_few_of_each_case():
    scored = pl.DataFrame({"case": list("aaabb"), "node": range(5), "score": [3, 5, 4, 2, 1]})
    assert Cutoff(2, most=2).apply(scored)["node"].to_list() == [1, 2, 3]


def test_tuning_helps_and_the_ranker_beats_two_hops(expander, split):
    def f1(walk):
        return best_cutoff(pagerank(expander.links, split.validation, walk), split.validation)[1]

    assert f1(expander.walk) > f1(Walk()) + 0.02
    assert tune_walk(expander.links, split.validation) == expander.walk
    chosen = {
        "ranker": expander.cutoff.apply(expander.score(split.test)),
        "two hops": within_two_hops(expander.links, split.test),
    }
    assert compare_expansions(chosen, split.test, against="two hops")["ranker"].low > 0.1


def test_scores_depend_on_neither_the_answers_nor_the_other_cases(graph, expander, split):
    together = expander.score(split.test)
    blind = replace(graph, members=graph.members.clear())
    retrained = train_expander(blind, replace(split, test=None), expander.walk, device="cpu")
    assert_frame_equal(retrained.score(split.test.filter("core")), together)
    case = split.test["case"][-1]
    core = graph.nodes["id"].gather(split.test.filter("core", case=case)["node"]).to_list()
    alone = expander.expand(core + core[:1]).filter(~pl.col("core"))
    assert dict(alone.select("node", "score").rows()) == pytest.approx(scores_of(together, case))
    assert alone["score"].is_sorted(descending=True)


def test_any_core_can_be_expanded_and_drawn(graph, expander):
    degree = expander.links.degree
    for node, rows in ((degree.argmin(), 1), (degree.argmax(), 1 + expander.candidates)):
        case = expander.expand(graph.nodes["id"][int(node)])
        assert case.height == rows
        _, axes = plots.figure("A case")
        draw_case(axes, graph, case.head(10), truth=[node])
        assert [text.get_text() for text in axes.texts] == ["", *map(str, range(1, min(rows, 10)))]


@pytest.mark.parametrize(("core", "message"), [([], "at least one"), (["N1", "x"], "no node 'x'")])
def test_a_bad_core_is_refused(expander, core, message):
    with pytest.raises(FraudlabError, match=message):
        expander.expand(core)


def test_cases_that_no_edge_reaches_are_refused(graph):
    with pytest.raises(FraudlabError, match="nothing to learn"):
        train_expander(replace(graph, edges=graph.edges.clear()), device="cpu")


def test_amlsim_is_read_without_its_leak():
    data = read_amlsim(public_file("amlsim"))
    assert data.accounts.columns == ["account", "label", "balance"]
    assert data.accounts["account"].to_list() == list(range(20_000))
    assert data.transfers.height == 120_558


def test_another_file_is_not_taken_for_amlsim(tmp_path):
    (tmp_path / "other.tgz").write_text("no archive")
    with pytest.raises(FraudlabError, match="fraudlab data get amlsim"):
        read_amlsim(tmp_path / "other.tgz")


def test_ranking_accounts_finds_a_hidden_ring_without_reading_labels():
    rng, fraud = np.random.default_rng(0), np.arange(600) < 60
    ends = np.vstack([rng.integers(0, 600, (1_500, 2)), rng.integers(0, 60, (200, 2))])
    transfers = pl.DataFrame(ends, ["source", "target"]).with_columns(amount=1.0, step=1)
    unlabelled = Amlsim(pl.DataFrame({"account": range(600), "balance": 1.0}), transfers)
    revealed = reveal(pl.Series(fraud.astype(int)))
    assert revealed.sum() == (revealed & fraud).sum() == 18
    scores = rank_accounts(unlabelled, revealed, device="cpu")["tuned PageRank"][~revealed]
    assert fraud[~revealed][np.argsort(-scores)[:20]].mean() > 0.5
