"""A payer and a payee drawn from one set of accounts."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from fraudlab import explain, pipeline
from fraudlab.datasets import from_frame
from fraudlab.errors import FraudlabError
from fraudlab.features import history_features
from fraudlab.graphs import DynamicGraph
from fraudlab.serving.live.core import CorePipeline
from fraudlab.serving.live.scorer import LiveScorer
from tests.conftest import sensitive_model
from tests.worlds import MAPPING, random_frame

DAY = 86_400
TRANSFERS = replace(
    MAPPING, entities={"payer": "payer", "payee": "payee"}, same_accounts=["payer", "payee"]
)


def transfers(seed=0, rows=600):
    return random_frame(seed, rows).with_columns(pl.col("payee").str.replace("m", "c"))


@pytest.mark.parametrize("seed", range(2))
def test_an_account_brings_its_history_from_its_other_role(seed):
    table = from_frame(transfers(seed, 200), TRANSFERS)
    rows = table.rows.with_columns(time=table.clock).to_dicts()
    features = history_features(table, {"1h": 3_600, "3d": 3 * DAY})
    for row, found in zip(rows, features.to_dicts(), strict=True):
        now = row["time"]
        received = [o for o in rows if o["payee"] == row["payer"] and o["time"] < now]
        sent = [o for o in rows if o["payer"] == row["payee"] and o["time"] <= now - 2 * DAY]
        assert found["payer.as_payee.payments_3d"] == sum(
            other["time"] >= now - 3 * DAY for other in received
        )
        assert found["payee.as_payer.frauds"] == sum(other["label"] for other in sent)


def test_the_graph_follows_money_through_an_account():
    chain = transfers(rows=3).with_columns(
        payer=pl.Series(["a", "b", "c"]),
        payee=pl.Series(["b", "c", "b"]),
        when=pl.datetime(2024, 1, pl.Series([1, 2, 3])),
    )
    history = DynamicGraph.of(from_frame(chain, TRANSFERS))
    assert history.names["payer"].to_list() == history.names["payee"].to_list() == ["a", "b", "c"]
    assert history.before("2024-01-02").num_nodes == {"payer": 2, "payee": 2}
    edges = history.before(np.inf).edges["payer", "payee"]
    found = zip(edges.source.tolist(), edges.target.tolist(), edges.payments.tolist(), strict=True)
    assert set(found) == {(0, 1, 1), (1, 0, 1), (1, 2, 2), (2, 1, 2)}


def test_saved_and_live_scores_are_the_batchs_and_ignore_the_future(tmp_path):
    past, later = (part for _, part in transfers().group_by(
        pl.col("when") >= pl.datetime(2024, 1, 29), maintain_order=True
    ))  # fmt: skip
    pipeline.save_model(sensitive_model(from_frame(past, TRANSFERS)), tmp_path / "model")
    model = pipeline.load_model(tmp_path / "model", "cpu")
    batch = pipeline.score(model, from_frame(later, TRANSFERS))["score"].head(60).to_list()
    assert pipeline.score(model, from_frame(later.head(60), TRANSFERS))["score"].to_list() == batch
    with LiveScorer(CorePipeline(model), tmp_path / "live.db", wait=True) as scorer:
        assert [scorer.score(row).score for row in later.head(60).to_dicts()] == batch


def test_a_case_file_has_the_batchs_features_and_score():
    model = sensitive_model(from_frame(transfers(), TRANSFERS))
    index, at = explain.index_cases(model), pl.Series([590], dtype=pl.UInt32)
    assert index.features(590).equals(model.featurizer.matrix(model.history, at))
    scores = pipeline.score(model, from_frame(transfers(), TRANSFERS))
    assert explain.case_file(index, id="t590").score == scores["score"][590]


@pytest.mark.parametrize("named", [["payer"], ["payer", "payer"], ["payer", "shop"]])
def test_same_accounts_must_name_two_entities(named):
    with pytest.raises(FraudlabError, match="same_accounts must name two"):
        replace(TRANSFERS, same_accounts=named)
