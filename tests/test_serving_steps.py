"""The three steps, the cuts that a service holds, and the repository. None needs Triton."""

import json
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.serving import crowd
from fraudlab import pipeline
from fraudlab.cli import main
from fraudlab.datasets import Table, from_frame
from fraudlab.errors import FraudlabError
from fraudlab.graphs import Schedule
from fraudlab.serving.triton import steps
from fraudlab.serving.triton.repository import write_repository
from fraudlab.serving.triton.service import build_service, request_for
from tests.conftest import sensitive_model
from tests.worlds import MAPPING, random_frame, random_table

HANDOVER = "2024-01-29"  # the `model` fixture's history ends here, and it cuts every midnight
LATER = random_table().since(HANDOVER)


def three_kinds():
    """Time as a number, a third entity that is often absent, and ids beyond ASCII."""
    frame, rng = random_frame(seed=1), np.random.default_rng(1)
    phones = [None if n < 5 else f'té"l {n}' for n in rng.integers(0, 12 + np.arange(600) // 20)]
    frame = frame.with_columns(when=pl.col("when").dt.epoch("s") / 7e3, phone=pl.Series(phones))
    entities = MAPPING.entities | {"téléphone no": "phone"}
    mapping = replace(MAPPING, label_delay=20, entities=entities)
    later = frame.tail(60).sample(fraction=1, shuffle=True, seed=0)
    later = pl.concat([later, later.head(2)])  # out of order, and with repeats
    return sensitive_model(from_frame(frame.head(540), mapping)), from_frame(later, mapping)


def offline(model, table):
    return pipeline.score(model, table)["score"].to_numpy()


@pytest.fixture(scope="module")
def service(model):
    return build_service(model, LATER, cuts=12)


@pytest.fixture(scope="module")
def request_(model):
    return request_for(model, LATER)


def test_scores_equal_offline_ones_for_newcomers_and_strangers_too(model, service, request_):
    np.testing.assert_allclose(service.score(request_), offline(model, LATER), rtol=0, atol=1e-6)
    looked_up = steps.look_up(service.tables, request_.time, request_.ids)
    for kind, name in enumerate(service.kinds):
        first = len(service.kinds) - 1 + 8 * kind
        stranger = service.tables.components[kind][-1, -1]
        assert np.isclose(looked_up[:, first : first + 8], stranger, atol=1e-5).all(1).any(), name
    assert np.unique(service.score(request_)).size > len(request_) / 2


@given(st.floats(-1e9, 2e9), st.floats(1e-3, 1e7), st.integers(0, 200), st.integers(-3, 3))
def test_a_time_at_a_cut_takes_the_cut_that_training_gives_it(first, every, number, nudges):
    time = np.array([first + (number + 1) * every])
    time += nudges * np.spacing(time)
    held = steps.HeldSnapshots(first, every, 0, 300, False)
    ((cut, _),) = Schedule(first, every, {}).by_snapshot(time)
    assert held.time_of(held.place_of(time)[0]) == cut


def test_a_tables_own_label_delay_cannot_bring_labels_forward(model, request_):
    hasty = Table(LATER.rows, replace(LATER.mapping, label_delay="1min"))
    np.testing.assert_array_equal(request_for(model, hasty).features, request_.features)


def test_without_later_payments_only_cuts_within_the_history_are_held(model, request_):
    service = build_service(model)
    assert str(service.tables.snapshots) == "from 2024-01-27 00:00:00 until 2024-01-29 00:00:00"
    with pytest.raises(FraudlabError, match="Row 0 has the time 2024-01-29"):
        service.score(request_)


def test_a_history_declared_complete_serves_the_day_to_come(model):
    service, day = build_service(model, complete_until=HANDOVER), LATER.before("2024-01-30")
    scores = service.score(request_for(model, day))
    np.testing.assert_allclose(scores, offline(model, day), rtol=0, atol=1e-6)


@pytest.mark.parametrize("time", [0, np.nan, np.inf, 1706500000e3, 1707523200, 1706486400 - 1e-6])
def test_a_time_outside_the_held_cuts_is_refused(service, request_, time):
    times = request_.time.copy()
    times[3] = time
    with pytest.raises(FraudlabError, match=r"Row 3 .* from 2024-01-29 00:00:00 until 2024-02-10"):
        service.score(replace(request_, time=times))


def test_in_process_refuses_what_triton_would(service, request_):
    for advice, bad in {
        "not 0": request_[:0],
        "not 4097": request_[np.zeros(4097, int)],
        "not float64": replace(request_, features=request_.features.astype(float)),
        "'time' must": replace(request_, time=request_.time[:, 0]),
        "must hold bytes": replace(request_, ids=request_.ids.astype(str).astype(object)),
        "infinity": replace(request_, features=np.full_like(request_.features, np.inf)),
    }.items():
        with pytest.raises(FraudlabError, match=advice):
            service.score(bad)


def test_a_forest_that_drops_its_one_column_as_fil_does_is_read_rightly(request_):
    flat = np.linspace(0, 1, len(request_))
    scores = steps.join(request_, lambda time, ids: time, lambda matrix: flat)
    assert np.array_equal(scores, flat[:, None])


def test_a_forest_that_gives_both_classes_is_read_rightly(request_):
    both = np.tile([0.9, 0.1], (len(request_), 1))
    assert (steps.join(request_, lambda time, ids: time, lambda matrix: both) == 0.1).all()


def test_the_benchmark_counts_lost_and_wrong_answers(service, request_):
    def count(scorer, expected):
        result = crowd(lambda _: nullcontext(scorer), request_, expected, clients=2, seconds=0)
        return result["requests"], result["lost"], result["wrong"]

    expected = service.score(request_)
    assert count(service, expected) == (2, 0, 0)
    assert count(service, expected + 1e-5) == (2, 0, 2)
    assert count(replace(service, features=[]), expected) == (2, 2, 0)


def test_export_differs_from_the_served_repository_only_in_the_forest(service, tmp_path):
    schema = pytest.importorskip("tritonclient.grpc.model_config_pb2")
    from google.protobuf import text_format

    files = {}
    for fil in (False, True):
        write_repository(service, root := tmp_path / str(fil), fil)
        paths = (path for path in root.rglob("*") if path.is_file())
        files[fil] = {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}
    changed = {name for name, content in files[True].items() if files[False][name] != content}
    assert changed == {"forest/config.pbtxt"}
    assert [name for name in files[True] if "forest/1" in name] == ["forest/1/xgboost.ubj"]

    config = text_format.Parse(files[True]["forest/config.pbtxt"], schema.ModelConfig())
    trees = xgboost.Booster(model_file=bytearray(files[True]["forest/1/xgboost.ubj"]))
    assert config.backend == "fil"
    assert [(each.name, each.data_type, each.dims) for each in (*config.input, *config.output)] == [
        ("input__0", schema.TYPE_FP32, [trees.num_features()]),
        ("output__0", schema.TYPE_FP32, [1]),
    ]
    assert {key: value.string_value for key, value in config.parameters.items()} == {
        "model_type": "xgboost_ubj",
        "is_classifier": "true",
        "predict_proba": "true",
        "threshold": "0.5",
    }
    config = text_format.Parse(files[True]["fraud/config.pbtxt"], schema.ModelConfig())
    assert json.loads(config.parameters["features"].string_value) == service.features


def test_export_command(model, folder, refusal, capsys):
    pipeline.save_model(model, "model")
    random_frame().tail(201).write_csv("later.csv")
    for options, advice in {
        "--complete-until 2024-03-01": "add the payments in between",
        "--complete-until 2023-01-01": "before the model's first snapshot",
        "--complete-until tomorrow": "such as 2019-01-07",
        "--payments missing.csv": "missing.csv",
    }.items():
        assert advice in refusal(f"serve model --export out {options}")
    assert "name a new or empty folder" in refusal("serve model --export model")
    assert "not a model folder" in refusal("serve nothing --export out")
    assert "either a model folder" in refusal("serve")

    assert main(["serve", "model", "--payments", "later.csv", "--export", "my repository"]) == 0
    assert "until 2024-02-10" in capsys.readouterr().out
    tables = steps.EmbeddingTables.load(folder / "my repository" / "embeddings" / "1")
    assert [len(vectors) for vectors in tables.vectors] == [2, 2]
