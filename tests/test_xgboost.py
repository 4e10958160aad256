"""The short cuts in fitting and scoring trees change no result."""

import numpy as np
import polars as pl
import xgboost

from fraudlab.models import xgboost as fitter
from fraudlab.models.xgboost import PARAMETERS, fit_xgboost, fit_xgboost_by_seed, predict


def labelled(seed, spread=1):
    """A gap in the first column is a sign of fraud, so that trees split gaps from all values."""
    rng = np.random.default_rng(seed)
    values, fraud = spread * rng.normal(size=(1_000, 4)), rng.random(1_000) < 0.2
    values[rng.random(1_000) < 0.1 + 0.5 * fraud, 0] = np.nan
    return pl.DataFrame(values.astype(np.float32)), fraud, None


def test_validation_rows_beyond_the_bins_score_as_binned_ones():
    (features, labels, _), (later, truth, _) = labelled(0), labelled(1, spread=5)
    fitted = xgboost.QuantileDMatrix(features.to_numpy(), labels, max_bin=PARAMETERS["max_bin"])
    binned = xgboost.QuantileDMatrix(later.to_numpy(), ref=fitted, max_bin=PARAMETERS["max_bin"])
    forest = xgboost.train(PARAMETERS, fitted, 20)
    wanted = forest.predict(binned)
    np.testing.assert_array_equal(
        forest.predict(fitter._held_out(fitted, later.to_numpy(), truth)), wanted
    )
    assert (forest.inplace_predict(later.to_numpy()) != wanted).any()


def test_forests_on_shared_bins_equal_separate_fits():
    rows = labelled(0), labelled(1)
    together = [each.save_raw() for each in fit_xgboost_by_seed(*rows, None, [0, 1], "cpu")]
    assert together == [fit_xgboost(*rows, None, seed, "cpu").save_raw() for seed in (0, 1)]
    assert together[0] != together[1]


def test_predicting_in_pieces_changes_nothing(monkeypatch):
    rows = labelled(0)
    forest = fit_xgboost(rows, rounds=10, device="cpu")
    whole = predict(forest, rows[0])
    monkeypatch.setattr(fitter, "ROWS_AT_ONCE", 300)
    np.testing.assert_array_equal(predict(forest, rows[0]), whole)
    assert predict(forest, rows[0].clear()).shape == (0,)
