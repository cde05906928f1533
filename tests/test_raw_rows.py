"Awkward rows and dtypes, followed past the encoder and through each model or helper that takes a raw frame."

import io

import numpy as np
import pandas as pd
import pytest
import xgboost
from pandas.testing import assert_frame_equal
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import make_pipeline

from tabcourse.boosting import BoostedRegressor
from tabcourse.embeddings import NeuralRegressor
from tabcourse.engine.histogram_boosting import HistogramRegressor
from tabcourse.extrapolation import DetrendedRegressor
from tabcourse.features import CombinationEncoder
from tabcourse.forests import ForestRegressor
from tabcourse.interpret import contributions
from tabcourse.tables import TableEncoder, add_date_parts, describe
from tabcourse.validation import cross_predict, split_by_time


@pytest.fixture(params=["forest", "booster", "histogram booster", "network"])
def model(request):
    if request.param == "network":
        pytest.importorskip("fastai")
        return NeuralRegressor((16,), epochs=12, n_seeds=1, random_state=0)
    return {
        "forest": make_pipeline(TableEncoder(), ForestRegressor(10, random_state=0)),
        "booster": BoostedRegressor(n_estimators=30, learning_rate=0.3, random_state=0),
        "histogram booster": HistogramRegressor(TableEncoder(fill=None), {"learning_rate": 0.5}),
    }[request.param]


@pytest.fixture
def shops(random):
    X = pd.DataFrame({"shop": random.choice(list("abcde"), 600), "size": random.integers(100, size=600)})
    return X, X["shop"].map(dict(zip("abcde", [0, 1, 2, 1, 0]))) + X["size"] / 100 + random.normal(
        0, 0.1, 600
    )


def test_encoded_rows_are_refused(model, shops):
    X, y = shops
    with pytest.raises(ValueError, match="already encoded"):
        model.fit(X, y).predict(TableEncoder().fit_transform(X))


@pytest.mark.parametrize("gap_target", [-20, 20])
def test_a_new_level_is_not_taken_for_a_gap(model, shops, gap_target):
    X, y = shops
    is_gap = X.index < 70
    model.fit(X.assign(shop=X["shop"].mask(is_gap)), y.mask(is_gap, gap_target))
    new, gap = model.predict(pd.DataFrame({"shop": ["new", None], "size": 50}))
    assert abs(gap - gap_target) < 5 and abs(new - y.mean()) < abs(new - gap)


def test_a_first_gap_gets_an_ordinary_prediction(model, shops):
    X, y = shops
    guesses = model.fit(X, y).predict(pd.DataFrame({"shop": ["b", None], "size": [np.nan, 50]}))
    assert np.all((y.min() < guesses) & (guesses < y.max()))


def test_dtypes_and_the_levels_of_a_category_change_no_prediction(model, shops):
    X, y = shops
    expected = model.fit(X, y).predict(X)
    for dtypes in [
        {"shop": "string[pyarrow]", "size": "int8"},
        {"shop": pd.CategoricalDtype(list("zedcba")), "size": "Int32"},
    ]:
        assert np.array_equal(model.predict(X.astype(dtypes)), expected)
    assert np.array_equal(model.fit(X.convert_dtypes(dtype_backend="pyarrow"), y).predict(X), expected)


def test_ids_near_twenty_million_and_a_target_near_a_hundred_million(model, shops):
    X, y = pd.DataFrame({"id": 20_000_000 + shops[0]["size"] % 2}), 1e8 + shops[0]["size"] % 2
    assert model.fit(X, y).score(X, y) > 0.9


def test_a_table_of_eight_rows_trains(model, shops):
    X, y = shops
    guesses = model.fit(X[:8], y[:8]).predict(X)
    assert np.all(np.abs(guesses - y[:8].mean()) < np.ptp(y))


@pytest.mark.parametrize("form", ["whole", "stopped early", "Booster"])
def test_plain_xgboost_is_explained_by_its_own_levels(shops, form):
    X, y = shops[0].astype({"shop": "category"}), shops[1]
    model = xgboost.XGBRegressor(
        n_estimators=20, enable_categorical=True, early_stopping_rounds=3 if form == "stopped early" else None
    )
    model.fit(X[:400], y[:400], eval_set=[(X[400:], y[400:])], verbose=False)
    later = shops[0].query("shop > 'b'").astype({"shop": "category"})
    explained = contributions(model.get_booster() if form == "Booster" else model, later)
    assert np.allclose(explained.prediction, model.predict(X.loc[later.index]), atol=1e-4)


@pytest.mark.parametrize("dtype", ["int8", "int32", "Int64", "int64[pyarrow]"])
def test_equal_values_get_equal_roles(shops, dtype):
    X, y = shops
    other, encoder = X.astype({"size": dtype}), CombinationEncoder(["shop", "size"])
    assert_frame_equal(describe(other), describe(X))
    assert_frame_equal(encoder.fit_transform(other, y).iloc[:, 2:], encoder.fit_transform(X, y).iloc[:, 2:])


def test_an_ordinal_keeps_its_order_when_read_as_arrow():
    sizes = ["small", "medium", "large"]
    X = pd.DataFrame({"size": pd.Categorical(sizes, sizes, ordered=True)})
    read = pd.read_parquet(io.BytesIO(X.to_parquet()), dtype_backend="pyarrow")
    assert TableEncoder().fit(read).levels_ == TableEncoder().fit(X).levels_


def test_a_sentinel_is_found_in_float32():
    X, encoder = pd.DataFrame({"depth": [1, -999.9, 2]}), TableEncoder(missing_values={"depth": [-999.9]})
    assert_frame_equal(encoder.fit_transform(X.astype("float32")), encoder.fit_transform(X))


def test_small_integers_do_not_overflow_in_a_score():
    X, y = pd.DataFrame({"x": range(4)}), np.int8([100, -100] * 2)
    guess = DummyRegressor(strategy="constant", constant=np.int8(-100))
    assert cross_predict(guess, X, y, "mae", [([0, 1], [2, 3])]).scores.tolist() == [100]


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_time_is_in_days_whatever_its_unit(unit, zone):
    days = pd.date_range("1970-01-11", periods=8, tz=zone and "UTC", unit=unit)
    X = pd.DataFrame({"sold": days.tz_convert(zone) if zone else days})
    assert add_date_parts(X, "sold")["sold_elapsed"].tolist() == list(range(10, 18))
    assert DetrendedRegressor(DummyRegressor()).fit(X, 3.0 * np.arange(8)).slope_ == pytest.approx(3)
    assert len(split_by_time(X, "sold", "1970-01-14")[0]) == 3
