"""What learns from a table gives the CPU's results on a GPU. They need the whole package."""

import sys

import numpy as np
import pytest
import torch

if sys.version_info < (3, 14):  # noqa: UP036, as GPU hosts run this file on older Pythons
    pytest.skip("the pipeline needs Python 3.14", allow_module_level=True)
pytest.importorskip("polars")
pytest.importorskip("xgboost")


from fraudlab import pipeline
from fraudlab.hardware import xgboost_device
from fraudlab.models import xgboost
from tests.worlds import random_table

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
DEVICES = ("cpu", "cuda")


def test_xgboost_learns_on_cuda_as_on_the_cpu():
    import polars as pl

    if xgboost_device() == "cpu":
        pytest.skip("this XGBoost has no CUDA")
    rng = np.random.default_rng(0)
    features = pl.DataFrame(rng.random((30_000, 4)))
    chance = np.where(features.to_series().to_numpy() > 0.8, 0.5, 0.02)
    labels = (rng.random(len(chance)) < chance) * 1.0
    parts = [(features[rows], labels[rows], None) for rows in (slice(20_000), slice(20_000, None))]
    for device in DEVICES:
        scores = xgboost.predict(xgboost.fit_xgboost(*parts, device=device), features)
        assert np.abs(scores - chance).mean() < 0.015


def test_a_model_trained_on_cuda_saves_and_scores_on_the_cpu(tmp_path):
    table, settings = random_table(), pipeline.Settings(device="cuda", model="embeddings")
    model = pipeline.train(table.before("2024-01-29"), settings)
    assert model.featurizer.embedder.network.shared.is_cuda
    pipeline.save_model(model, tmp_path / "model")
    loaded, later = pipeline.load_model(tmp_path / "model", "cpu"), table.since("2024-01-29")
    assert loaded.featurizer.embedder.network.shared.is_cpu
    gaps = (pipeline.score(loaded, later)["score"] - pipeline.score(model, later)["score"]).abs()
    assert gaps.null_count() == 0
    assert (gaps < 1e-4).mean() > 0.9  # rounding can carry a feature across a tree's threshold
