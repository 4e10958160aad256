"""Entity graphs: their generator, their file format and their classifier."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fraudlab.datasets import entity_lines
from fraudlab.datasets.entity_layouts import (
    best_accuracy,
    fraud_chance,
    points_below_best,
    simulate_entities,
)
from fraudlab.datasets.entity_lines import read_entities, write_entities
from fraudlab.errors import FraudlabError
from fraudlab.models.entity_network import (
    ORIGINAL,
    REPAIRED,
    EntityNetwork,
    score_entities,
    train_as_published,
    train_classifier,
)

RECORDS = [{"id": name, "totalValue": 10 * name, "items": 1} for name in (7, 3, 5)]
EDGE = {"a": 3, "b": 7, "R1": 1, "R2": 0}
ENTITY = {"fraud": 1, "records": RECORDS, "edges": [EDGE]}
SOME = simulate_entities(30)


def same(one, other):
    labels = np.array_equal(one.fraud, other.fraud, equal_nan=True)
    return labels and one.records.equals(other.records) and one.edges.equals(other.edges)


@pytest.fixture
def read(tmp_path):
    def from_lines(*lines, newline="\n", encoding="utf-8"):
        text = newline.join(each if isinstance(each, str) else json.dumps(each) for each in lines)
        (tmp_path / "in.jsonl").write_bytes(text.encode(encoding))
        return read_entities(tmp_path / "in.jsonl")

    return from_lines


def test_the_derived_chances_and_ceiling_are_those_of_the_generator():
    entities = simulate_entities(100_000)
    chance = fraud_chance(entities)
    for likely in (chance < 0.1, (chance > 0.1) & (chance < 0.49), chance == 0.5, chance > 0.9):
        assert entities.fraud[likely].mean() == pytest.approx(chance[likely].mean(), abs=0.015)
    assert np.mean((chance > 0.5) == entities.fraud) == pytest.approx(best_accuracy(), abs=0.004)
    always = np.ones(len(entities), bool)
    assert points_below_best(entities, always) == pytest.approx(100 * best_accuracy() - 50, abs=0.5)


@given(st.lists(st.integers(0, 29), min_size=1, max_size=8))
def test_taking_entities_keeps_each_whole(numbers):
    taken = SOME.take(numbers)
    for at, number in enumerate(numbers):
        for part, whole in ((taken.records, SOME.records), (taken.edges, SOME.edges)):
            wanted = whole.filter(entity=number).drop("entity")
            assert part.filter(entity=at).drop("entity").equals(wanted)
    assert (taken.fraud == SOME.fraud[numbers]).all()


def test_entities_can_be_taken_by_a_mask_or_from_the_end():
    assert SOME.take(SOME.fraud == 1).sizes.tolist() == SOME.sizes[SOME.fraud == 1].tolist()
    assert SOME.take([-1]).records.equals(SOME.take([len(SOME) - 1]).records)


def test_writing_and_reading_changes_nothing(tmp_path):
    entities = replace(SOME, fraud=np.append(SOME.fraud[1:], np.nan))
    write_entities(entities, tmp_path / "out.jsonl")
    assert same(read_entities(tmp_path / "out.jsonl"), entities)


def test_ids_are_names_and_not_positions(read):
    entities = read(ENTITY, ENTITY)
    assert entities.edges.rows() == [(0, 1, 0, 1, 0), (1, 1, 0, 1, 0)]
    assert entities.records["totalValue"].to_list() == [70, 30, 50] * 2


@pytest.mark.parametrize(
    "variant",
    [
        {"fraud": True, "data": RECORDS, "edges": [EDGE], "note": "ignored"},
        ENTITY | {"records": [*RECORDS, RECORDS[0]]},
        ENTITY | {"edges": [EDGE, EDGE | {"R1": 0}, EDGE | {"b": 3}]},
        ENTITY | {"edges": [EDGE | {"a": "3", "b": 7.0, "R1": True}]},
    ],
)
def test_other_spellings_and_repeats_give_the_clean_result(read, variant):
    assert same(read("", variant, "  ", "", newline="\r\n", encoding="utf-8-sig"), read(ENTITY))


def test_a_repeated_id_with_other_values_is_reported(read):
    with pytest.warns(UserWarning, match="line 1 gives record"):
        entities = read(ENTITY | {"records": [*RECORDS, RECORDS[0] | {"items": 9}]})
    assert same(entities, read(ENTITY))


def test_entities_with_no_edges_or_label_are_read_and_scored(read):
    entities = read(ENTITY | {"edges": []}, ENTITY | {"edges": None}, {"records": RECORDS[:1]})
    assert entities.sizes.tolist() == [3, 3, 1] and entities.edges.is_empty()
    assert np.isnan(entities.fraud[2])
    assert np.isfinite(score_entities(EntityNetwork(REPAIRED), entities)).all()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (json.dumps(ENTITY)[:-9], "not one whole JSON object"),
        pytest.param("[" * 100_000, "not one whole JSON object", id="nested"),
        ([ENTITY], "not one whole JSON object"),
        (ENTITY | {"edges": [EDGE | {"b": 99}]}, 'edge to record "99"'),
        (ENTITY | {"edges": [{"a": 3, "b": 7}]}, "no 'R1'"),
        (ENTITY | {"edges": [[3, 7]]}, "list of objects"),
        (ENTITY | {"fraud": "yes"}, "use 1, 0 or null"),
        (ENTITY | {"data": RECORDS}, "just one of"),
        ({"fraud": 0, "records": []}, "just one of"),
        ({"records": [RECORDS[0] | {"items": "1,5"}]}, "\"1,5\" for 'items'"),
        ({"records": [RECORDS[0] | {"items": float("nan")}]}, "NaN for 'items'"),
        ({"records": [RECORDS[0] | {"id": None}]}, "null for 'id'"),
    ],
)
def test_a_bad_line_is_named(read, line, message):
    with pytest.raises(FraudlabError, match=rf"in\.jsonl, line 3 .*{message}"):
        read(ENTITY, "", line, ENTITY)


def test_unusable_files_are_refused(read, tmp_path, monkeypatch):
    with pytest.raises(FraudlabError, match="no file"):
        read_entities(tmp_path)
    with pytest.raises(FraudlabError, match="is empty"):
        read("", "")
    with pytest.raises(FraudlabError, match="not UTF-8"):
        read(ENTITY, encoding="utf-16")
    monkeypatch.setattr(entity_lines, "MOST_BYTES", 10)
    with pytest.raises(FraudlabError, match="over the limit"):
        read(ENTITY)


@pytest.mark.parametrize("repairs", [ORIGINAL, REPAIRED])
def test_a_score_does_not_depend_on_the_rest_of_the_batch(repairs):
    torch.manual_seed(0)
    network = EntityNetwork(repairs)
    alone = [score_entities(network, SOME.take([at]))[0] for at in range(len(SOME))]
    np.testing.assert_allclose(score_entities(network, SOME), alone, atol=1e-4)


def test_the_original_never_trains_its_edge_network():
    rules = torch.eye(2)
    before, after = (train_as_published(SOME, epochs).first for epochs in (0, 1))
    assert torch.equal(before.edge_func(rules), after.edge_func(rules))
    assert not torch.equal(before.bias, after.bias)
    before, after = (train_classifier(SOME, epochs=epochs).first for epochs in (1, 2))
    assert not torch.equal(before.edge_func.weight, after.edge_func.weight)


def test_the_repaired_network_nears_the_ceiling_and_skips_unknown_labels():
    entities, fresh = simulate_entities(900), simulate_entities(2_000, seed=1)
    entities.fraud[:100] = np.nan
    assert points_below_best(fresh, score_entities(train_classifier(entities), fresh) > 0.5) < 1.5


def test_training_needs_both_labels():
    with pytest.raises(FraudlabError, match="needs both kinds"):
        train_classifier(replace(SOME, fraud=np.zeros(len(SOME))))
