"""A case file agrees with the pipeline's score, with a plain count, and with the past alone."""

import json
import re
from dataclasses import asdict, replace
from functools import cache, partial
from math import exp, factorial, log
from statistics import median

import numpy as np
import polars as pl
import pytest
import torch
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

from fraudlab import explain, pipeline, wording
from fraudlab.datasets import from_frame
from fraudlab.errors import FraudlabError
from fraudlab.explain import views
from fraudlab.explain.reasons import topic_of
from fraudlab.explain.tracing import embeddings_without_each, trace
from fraudlab.graphs import Edges, Graph
from fraudlab.models.xgboost import predict
from fraudlab.pipeline.preparation import Repairs
from tests.case_worlds import world
from tests.worlds import MAPPING, payments

each_world = pytest.mark.parametrize(
    "name", ["timestamps", "numbered", pytest.param("no delay", marks=pytest.mark.slow)]
)
SECONDS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


@cache
def cases(name):
    """Some at random, the very first payment, a victim's, and those with an empty entity."""
    made = world(name)
    payer, *others = made.table.entities
    rows = set(range(0, made.frame.height, 40))
    rows.add(made.table.rows["source_row"][0])
    rows.add(made.table.rows.filter(pl.col(payer) == "v0")["source_row"][-1])
    for empty in (pl.col(payer), pl.col(others[0]), pl.coalesce(payer, *others)):
        rows |= set(made.table.rows.filter(empty.is_null())["source_row"].tail(1))
    return {row: explain.case_file(made.index, row) for row in sorted(rows)}


class Count:
    """What was known at one payment, by loops over the input and none of the package's code."""

    def __init__(self, name, row):
        made = world(name)
        everything, self.mapping = made.payments, made.table.mapping
        self.this, self.payer = everything[row], made.table.entities[0]
        self.windows = list(made.model.featurizer.schedule.windows.values())
        self.now, self.reach = self.this["time"], 3 * self.windows[-1]
        self.past = [p for p in everything if p["time"] < self.now]
        self.linked = [p for p in self.past if p["time"] >= self.now - self.reach]
        self.confirmed = [p for p in self.past if self.is_confirmed_lately(p)]

    def label(self, payment, ago=0):
        then = self.now - ago
        known = payment["time"] < then and payment["time"] + self.mapping.delay <= then
        return payment["label"] if known else None

    def is_confirmed_lately(self, payment):
        return self.label(payment) == 1 and self.label(payment, self.windows[-1]) is None

    def of(self, kind, name):
        return [p for p in self.past if p[kind] == name]

    def neighbours(self, kind, name, to):
        return {p[to] for p in self.linked if p[kind] == name} - {None}

    def flagged(self, kind, names):
        return len(names & {p[kind] for p in self.confirmed})

    def sharing(self, kind, name):
        """Other payers, flagged ones, and the flagged expected by chance."""
        me = {self.this[self.payer], None}
        others = self.neighbours(kind, name, self.payer) - me
        active = {p[self.payer] for p in self.linked} - me
        rate = self.flagged(self.payer, active) / max(len(active), 1)
        return len(others), self.flagged(self.payer, others), rate * len(others)

    def luck(self, kind, name):
        _, flagged, chance = self.sharing(kind, name)
        return 1 - sum(exp(-chance) * chance**fewer / factorial(fewer) for fewer in range(flagged))

    def length(self, span):
        """As a figure and its unit."""
        if not self.mapping.has_timestamps:
            return span, "time unit"
        return next((span // size, unit) for unit, size in SECONDS.items() if span >= size)

    def window(self, span):
        figure, unit = self.length(span)
        return (unit,) if figure == 1 else (figure, unit)

    def sentences(self):
        """Each sentence's names, figures and units in order, with a phrase to know it by."""
        this, payer = self.this, self.payer
        own = self.of(payer, this[payer]) if this[payer] else []
        for kind in filter(this.get, self.mapping.entities):
            name, past = this[kind], self.of(kind, this[kind])
            if not past:
                yield "never been seen", name
                continue
            paces = [
                part
                for window in self.windows[:2]
                for part in (
                    sum(p["time"] >= self.now - window for p in past),
                    *self.window(window),
                )
            ]
            age = self.length(self.now - min(p["time"] for p in past))
            yield "first seen", name, *age, len(past), *paces
            labels = [self.label(p) for p in past]
            yield "confirmed fraud", name, labels.count(1), labels.count(None)
            if kind == payer:
                amounts = [p["amount"] for p in own if p["amount"] is not None]
                if amounts and this["amount"] is not None:
                    smaller = sum(amount < this["amount"] for amount in amounts)
                    middle = round(median(amounts), 2)
                    yield "is above", this["amount"], smaller, len(amounts), middle
                continue
            if met := [p["time"] for p in own if p[kind] == name]:
                yield "most recently", name, len(met), *self.length(self.now - max(met))
            elif own:
                yield "never used", name
            if others := self.sharing(kind, name)[0]:
                yield "shares", name, others, *self.window(self.reach), *self.tail(kind, name)
            else:
                yield "No other", name, *self.window(self.reach)
        for kind in list(self.mapping.entities)[1:] if this[payer] else []:
            used = self.neighbours(payer, this[payer], kind) - {this[kind]}
            name = min(used, key=partial(self.luck, kind), default=None)
            others, flagged, _ = self.sharing(kind, name)
            if name and flagged >= 2 and self.luck(kind, name) * len(used) < 0.05:
                reach = self.window(self.reach)
                yield "stands out", len(used), *reach, name, others, *self.tail(kind, name)

    def tail(self, kind, name):
        _, flagged, chance = self.sharing(kind, name)
        return flagged, *self.window(self.windows[-1]), *[round(chance, 1)] * (flagged > 0)


def figures(sentence, names):
    """Every name, number and unit of time in a sentence."""
    words = [*map(re.escape, names), *(rf"\b{unit}" for unit in [*SECONDS, "time unit"])]
    found = re.findall(rf"({'|'.join(words)})|(\d[\d,]*(?:\.\d+)?)", sentence)
    return [word or float(number.replace(",", "")) for word, number in found]


@each_world
def test_every_figure_in_every_sentence_matches_a_plain_count(name):
    met = set()
    for row, case in cases(name).items():
        counted = Count(name, row).sentences()
        for sentence, (phrase, *expected) in zip(explain.sentences(case), counted, strict=True):
            names = [part for part in expected if isinstance(part, str)]
            assert phrase in sentence
            near_enough = [x if x in names else pytest.approx(x, rel=1e-5) for x in expected]
            assert figures(sentence, names) == near_enough, sentence
            met.add(phrase)
    assert met >= {"never been seen", "most recently", "never used", "shares", "stands out"}
    assert ("is above" in met) == (name == "timestamps")


@each_world
def test_graph_and_timeline_match_a_plain_count(name):
    summarised = 0
    for row, case in cases(name).items():
        count, near = Count(name, row), case.neighbourhood
        for node in near.nodes:
            assert node.frauds == sum(p[node.kind] == node.name for p in count.confirmed)
        listed = {}
        for link in near.links:
            a, b = near.nodes[link.source], near.nodes[link.target]
            between = [p for p in count.linked if (p[a.kind], p[b.kind]) == (a.name, b.name)]
            assert link.payments == len(between) > 0
            assert link.frauds == sum(map(count.is_confirmed_lately, between))
            listed.setdefault((link.source, b.kind), set()).add(b.name)
        unlisted = {(rest.source, rest.kind): (rest.count, rest.flagged) for rest in near.unlisted}
        for (place, kind), names in listed.items():
            rest = count.neighbours(near.nodes[place].kind, near.nodes[place].name, kind) - names
            assert unlisted.get((place, kind), (0, 0)) == (len(rest), count.flagged(kind, rest))
        summarised += len(unlisted)
        for record in case.records:
            since = count.now - count.windows[-1]
            recent = [p for p in count.of(record.kind, record.name) if p["time"] >= since]
            assert record.in_window[-1] == len(recent)
            assert sorted(repr((e.time * 1.0, e.amount, e.label)) for e in record.events) == sorted(
                repr((p["time"] * 1.0, p["amount"], count.label(p))) for p in recent
            )
    assert summarised


@each_world
def test_score_is_the_pipelines_and_the_reasons_add_up_to_it(name):
    scores = pipeline.score(world(name).model, world(name).table)
    assert scores["score"].n_unique() > 100
    for row, case in cases(name).items():
        assert case.score == scores["score"][row]
        assert case.in_training_period == scores["in_training_period"][row]
        total = case.baseline + sum(reason.log_odds for reason in case.reasons)
        assert total == pytest.approx(log(case.score / (1 - case.score)), abs=1e-4)
        shown = case.baseline + sum(share for _, share, _ in views.main_reasons(case))
        assert shown == pytest.approx(total)


@each_world
def test_features_are_the_pipelines(name):
    index = world(name).index
    whole = index.model.featurizer.matrix(index.table)
    for position in range(5, len(index.table), 130):
        assert index.features(position).equals(whole[position])


@each_world
@settings(max_examples=5)
@given(st.integers(0, 699))
def test_nothing_unknown_at_the_time_shows(name, row):
    """Later and simultaneous rows are deleted, and labels still to come are flipped."""
    made, count = world(name), Count(name, row)
    every, label = made.payments, pl.col("fraud")
    known = pl.Series([count.label(p) is not None or p["label"] is None for p in every])
    kept = pl.Series([p["time"] < count.now or at == row for at, p in enumerate(every)])
    frame = made.frame.with_columns(fraud=pl.when(known).then(label).otherwise(1 - label))
    then = from_frame(frame.filter(kept), made.table.mapping)
    forgetful = replace(made.model, history=made.model.history.before(-np.inf))
    case = explain.case_file(explain.index_cases(forgetful, then), int(kept[:row].sum()))
    original = explain.case_file(made.index, row)
    assert replace(case, name=original.name) == original


def test_saved_model_gives_cases_from_its_history_and_from_a_new_table(tmp_path):
    made = world("timestamps")
    pipeline.save_model(made.model, tmp_path / "model")
    model = pipeline.load_model(tmp_path / "model")
    old, new = model.history.rows["id"][300], made.table.rows["id"][-1]
    alone = explain.index_cases(model)
    assert explain.case_file(alone, 300) == explain.case_file(made.index, id=old)
    with_table = explain.index_cases(model, made.table.since("2024-04-15"))
    for id in (old, new):
        assert explain.case_file(with_table, id=id) == explain.case_file(made.index, id=id)


@each_world
def test_every_case_is_plain_data_and_makes_a_page(name):
    for case in cases(name).values():
        json.dumps(asdict(case), allow_nan=False)
        page = explain.case_page(case)
        assert page.count("<script") == 1
        assert "<img" not in page
        assert not re.search(r"\b(None|nan)\b", page)


def test_a_hub_of_100_000_neighbours_is_summarised():
    size, rng = 100_001, np.random.default_rng(0)
    hours = 200 * 24 + np.arange(size) // 200
    hours[-1] += 100
    fraud = np.arange(size) % 1_000 == 1
    frame = payments(rng, 1_000 + np.arange(size), np.full(size, 999), fraud, hours)
    table = from_frame(frame.with_columns(ref="hub-" + pl.col("ref")), MAPPING)
    model = replace(
        world("timestamps").model, repairs=Repairs()
    )  # or so few frauds look unreported
    case = explain.case_file(explain.index_cases(model, table, force=True), size - 1)
    assert "with 100,000 other cards" in explain.sentences(case)[-1]
    (rest,) = case.neighbourhood.unlisted
    assert (rest.count, rest.flagged) == (100_000 - 6, 100 - 6)
    events = case.records[1].events
    assert (len(events), sum(event.label for event in events)) == (40 + 15, 15)
    page = explain.case_page(case)
    assert "+99,994" in page
    assert len(page) < 60_000


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("timestamps", {}, "Name one payment"),
        ("timestamps", {"row": 1, "id": "t1"}, "Name one payment"),
        ("timestamps", {"row": 718}, "rows run from 0 to 717"),
        ("timestamps", {"row": -1}, "rows run from 0 to 717"),
        ("timestamps", {"row": "t1"}, "no row 't1'"),
        ("timestamps", {"id": "nobody"}, "id 'nobody' in column 'ref'"),
        ("numbered", {"id": "t1"}, "ask by row"),
    ],
)
def test_a_payment_that_is_not_there_is_refused(name, arguments, advice):
    with pytest.raises(FraudlabError, match=advice):
        explain.case_file(world(name).index, **arguments)


def test_another_mappings_table_and_a_wrong_ending_are_refused(tmp_path):
    with pytest.raises(FraudlabError, match="the model's mapping"):
        explain.index_cases(world("timestamps").model, world("numbered").table)
    with pytest.raises(FraudlabError, match=r"\.html"):
        explain.save_case(cases("timestamps")[0], tmp_path / "payments.csv")
    assert not list(tmp_path.iterdir())


def test_topics_and_wording():
    topics = {
        "amount": "amount",
        "card.amounts_1h_over_usual": "amount",
        "card.spending_1d_over_usual": "amount",
        "time.hour": "hour and weekday",
        "Use_Chip.fraud_rate": "Use Chip",
        "card.since_good": "card's known labels",
        "card.payments_7d": "card's pace and age",
        "card.MCC.since_last": "card's past with this MCC",
        "card.merchant_two_hop_hit_max": "card's neighbours",
        "merchant.embedding_7": "merchant's embedding",
        "card.merchant.link_score": "link score of card and merchant",
    }
    assert {column: topic_of(column, ["card", "merchant"]) for column in topics} == topics
    nouns = [wording.count(2, noun) for noun in ("entity", "address", "key")]
    assert nouns == ["2 entities", "2 addresses", "2 keys"]
    assert [wording.money(x) for x in (-1234.5, 0, 0.00031)] == ["-1,234.50", "0.00", "0.00031"]


@pytest.mark.parametrize("name", ["timestamps", "numbered"])
def test_tracing_equals_deleting_each_edge_and_embedding_again(name):
    index = world(name).index
    kind, other = index.table.entities[:2]
    link = index.model.featurizer.matrix(index.table).select(f"{kind}.{other}.link_score")
    # Trees with a step wherever the link score moves, so that every deletion shows.
    rising = xgboost.DMatrix(link, link.to_series().rank() / (link.height + 1))
    trees = xgboost.train(
        {"objective": "binary:logistic", "min_child_weight": 0, "lambda": 0}, rising
    )
    index = replace(index, model=replace(index.model, trees=trees))
    position = int(np.flatnonzero(index.history.nodes[kind] >= 0)[-1])
    node, featurizer = int(index.history.nodes[kind][position]), index.model.featurizer
    ((cut, _),) = featurizer.schedule.by_snapshot(index.table.clock.to_numpy()[[position]])
    graph, embedder = index.history.before(cut), featurizer.embedder
    edges, whole = graph.edges[kind, other], embedder.network.embed(graph)
    features = index.features(position)
    nodes = {of: numbers[[position]] for of, numbers in index.history.nodes.items()}

    def log_odds(embeddings):
        (columns,) = embedder.look_up(embeddings, nodes)
        score = float(predict(index.model.trees, features.with_columns(columns))[0])
        return log(score / (1 - score))

    vectors, effects = [], {}
    for edge in (edges.source == node).nonzero()[:, 0]:
        kept = torch.arange(len(edges)) != edge
        fewer = Edges(edges.source[kept], edges.target[kept], edges.payments[kept])
        again = embedder.network.embed(Graph(graph.num_nodes, graph.edges | {(kind, other): fewer}))
        vectors.append(again[kind][node])
        neighbour = index.history.names[other][int(edges.target[edge])]
        effects[neighbour] = log_odds(whole) - log_odds(whole | {kind: again[kind]})
    quick = embeddings_without_each(embedder.network, graph, kind, node, other)
    torch.testing.assert_close(quick, torch.stack(vectors))
    traced = trace(index, index.table.rows["source_row"][position], kind, other)
    links = (whole[kind][node] - quick) @ whole[other][min(nodes[other][0], len(whole[other]) - 1)]
    assert sorted(traced["link_score"]) == pytest.approx(sorted(links.tolist()), abs=1e-5)
    assert any(effects.values())
    assert dict(traced.select("neighbour", "log_odds").rows()) == pytest.approx(effects, abs=1e-4)


def test_a_payment_before_the_first_cut_has_nothing_to_trace():
    made = world("timestamps")
    assert trace(made.index, made.table.rows["source_row"][3], "card", "merchant").is_empty()
    with pytest.raises(FraudlabError, match="name two of card, merchant"):
        trace(made.index, 3, "card", "device")
