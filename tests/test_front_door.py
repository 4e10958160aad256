"""The names in `fraudlab` itself, on paths and on both kinds of frame."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas
import polars as pl
import pytest

import fraudlab
from fraudlab import FraudlabError, pipeline
from fraudlab.datasets import simulate_laundering
from fraudlab.models.training import TrainingSettings
from tests.assess_worlds import brief_networks
from tests.conftest import QUICK
from tests.temporal_worlds import BRIEF, MAPPINGS, frame_of, table_of, tainted_chains
from tests.worlds import MAPPING, on_days, random_frame


def test_names_load_on_first_use():
    code = (
        "import sys, fraudlab; print('polars' in sys.modules); fraudlab.read_table;"
        "print('torch' in sys.modules); [getattr(fraudlab, name) for name in dir(fraudlab)];"
        "print('torch_geometric' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False"] * 3


def test_a_path_and_both_frames_give_the_same_scores_in_the_given_order(folder):
    frame = random_frame().sample(fraction=1, shuffle=True, seed=0)
    past, later = frame.filter(on_days(0, 28)), frame.filter(~on_days(0, 28))
    past.write_csv("past.csv")
    later.write_csv("later.csv")
    fraudlab.train("past.csv", "columns.toml", "history", out="model")
    wanted = fraudlab.score("model", "later.csv")
    assert wanted["id"].equals(later["ref"])
    assert fraudlab.score(fraudlab.train(past, MAPPING, "history"), later).equals(wanted)
    indexed = later.to_pandas().set_axis(np.arange(len(later))[::-1])
    found = fraudlab.score(fraudlab.train(past.to_pandas(), MAPPING, "history"), indexed)
    assert isinstance(found, pandas.DataFrame) and found.index.equals(indexed.index)
    assert found["score"].tolist() == wanted["score"].to_list()
    case = fraudlab.explain_payment("model", indexed, row=3, out="case.html")
    assert case.score == wanted["score"][3] and case.name in (folder / "case.html").read_text()


def test_bad_requests_are_refused_before_any_work(folder):
    (folder / "mine").mkdir()
    (folder / "mine" / "notes.txt").write_text("keep")
    for call, advice in (
        (lambda: fraudlab.train(random_frame(), MAPPING, "gta"), "or a PyG module, not 'gta'"),
        (lambda: fraudlab.train("none.csv", MAPPING, out="mine"), "would delete 'notes.txt'"),
        (lambda: fraudlab.train([1, 2], MAPPING), "pass a Polars or pandas frame"),
        (lambda: fraudlab.score("mine", random_frame()), "not a model folder"),
        (lambda: fraudlab.assess_table("none.csv", model="history"), "temporal, gat, gtan"),
        (lambda: fraudlab.compare_models("none.csv", models=["gat", "gat"]), "each model once"),
    ):
        with pytest.raises(FraudlabError, match=advice):
            call()


def test_the_packages_mappings_go_by_name():
    transfers = simulate_laundering(5_000).transfers
    assert fraudlab.read_table(transfers, "laundering_world").mapping.same_accounts


@pytest.mark.parametrize("kind", ["history", "embeddings", "temporal"])
def test_every_kind_of_model_passes_the_no_look_ahead_test(kind):
    settings = replace(QUICK, model=kind, training=BRIEF)
    assert fraudlab.check_no_look_ahead(pipeline.train(table_of("devices"), settings)) == 0


@brief_networks
def test_assess_table_writes_the_report(folder):
    assessment = fraudlab.assess_table(random_frame().to_pandas(), MAPPING, "report", cases=0)
    assert assessment.verdict.answer in (folder / "report" / "report.json").read_text()


def test_compare_models_sets_each_beside_history():
    brief = TrainingSettings(100, batch_size=256, fanouts=(2, 2))
    result = fraudlab.compare_models(tainted_chains(), models=["aggregates", "gat"], training=brief)
    assert result["model"].to_list() == ["history", "aggregates", "gat", "gat alone"]
    levels = result["average_precision"]
    assert (levels - levels[0]).to_list() == pytest.approx(result["gain"].to_list())
    assert result["gain_low"][2] > 0.1


@pytest.mark.parametrize("shape", MAPPINGS)
def test_hetero_data_has_every_payment_and_link(shape):
    table = table_of(shape)
    data, rows = fraudlab.to_hetero_data(frame_of(shape), MAPPINGS[shape]), table.rows
    payments = data["payment"]
    assert data.validate() and payments.x.isfinite().all()
    assert payments.x.shape == (len(table), len(payments.feature_names))
    assert payments.y.tolist() == rows["label"].fill_null(-1).to_list()
    assert payments.labels_known.tolist() == [table.labels_known_at(t) for t in table.clock]
    assert (payments.time.diff() >= 0).all() and not payments.time.is_floating_point()
    assert len(data.node_types) == 1 + len(table.entities) - bool(table.mapping.same_accounts)
    for source, name, kind in data.edge_types:
        if source == "payment":
            (at, nodes), column = data[source, name, kind].edge_index, rows[name[4:]]
            assert at.tolist() == column.is_not_null().arg_true().to_list()
            assert [data[kind].names[n] for n in nodes] == column.drop_nulls().to_list()


@pytest.mark.parametrize("shape", ["cards", "transfers", "bare"])
def test_temporal_data_joins_two_events_only_by_a_shared_id(shape):
    table = table_of(shape)
    data, shared = fraudlab.to_temporal_data(table), table.mapping.same_accounts
    assert data.num_events == len(table) == len(data.msg) == len(data.y)
    ids = [
        (None if shared else kind, name or row)
        for kind in table.entities
        for row, name in enumerate(table.rows[kind])
    ]
    nodes = data.src.tolist() + data.dst.tolist()
    assert len(set(ids)) == len(set(nodes)) == len(set(zip(ids, nodes, strict=True)))
    assert sum(len(part) for part in data.train_val_test_split()) == len(table)


def test_no_exported_feature_reads_a_later_row_or_a_young_label():
    frame = frame_of("cards")
    young = pl.when(on_days(28, 99)).then(1 - pl.col("fraud")).otherwise("fraud")
    whole, changed = (
        fraudlab.to_hetero_data(each, MAPPING)["payment"].x
        for each in (frame, frame.with_columns(fraud=young).filter(on_days(0, 30)))
    )
    assert whole[: len(changed)].equal(changed)
