import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from tabcourse.boosting import BoostedClassifier, BoostedRegressor, fair_objective
from tabcourse.forests import ForestRegressor
from tabcourse.importance import permutation_importance, split_importance
from tabcourse.interpret import contributions, plot_waterfall, waterfall_steps
from tabcourse.tables import TableEncoder
from tabcourse.validation import cross_predict

QUICK = {"learning_rate": 0.3, "random_state": 0}


@pytest.mark.parametrize("c", [0.1, 1, 700])
def test_fair_derivatives_match_finite_differences(random, c):
    y, predicted, step = random.normal(0, 3 * c, 200), random.normal(0, 3 * c, 200), 1e-4 * c

    def loss(guess):
        size = np.abs(guess - y) / c
        return c**2 * (size - np.log1p(size))

    gradient, curvature = fair_objective(y, predicted, c)
    assert np.allclose(
        gradient, (loss(predicted + step) - loss(predicted - step)) / (2 * step), atol=1e-6 * c
    )
    assert np.allclose(
        curvature,
        (loss(predicted + step) - 2 * loss(predicted) + loss(predicted - step)) / step**2,
        atol=1e-4,
    )


def test_fair_objective_drives_plain_xgboost(random):
    X = random.normal(size=(500, 1))
    model = xgboost.XGBRegressor(objective=fair_objective).fit(X, X[:, 0], sample_weight=np.ones(500))
    assert pickle.loads(pickle.dumps(model)).score(X, X[:, 0]) > 0.95


@pytest.mark.parametrize("scale", [1e-4, 1, 1e7])
@pytest.mark.parametrize("loss", ["absolute_error", "fair", "custom"])
def test_robust_losses_shrug_off_outliers_at_any_scale(random, loss, scale):
    X = random.normal(size=(3000, 1))
    y = scale * (2 * X[:, 0] + random.normal(0, 0.2, 3000) + 30 * (random.random(3000) < 0.05))
    loss = partial(fair_objective, c=scale) if loss == "custom" else loss
    robust, plain = (
        BoostedRegressor(name, **QUICK).fit(X, y).predict(X) / scale for name in (loss, "squared_error")
    )
    assert np.abs(robust - 2 * X[:, 0]).mean() < 0.3 * np.abs(plain - 2 * X[:, 0]).mean()


def test_a_custom_loss_with_almost_no_curvature_still_learns(houses):
    X, price = houses[0], np.exp(houses[1])
    assert (
        BoostedRegressor(fair_objective, **QUICK).fit(X[:2000], price[:2000]).score(X[2000:], price[2000:])
        > 0.7
    )


@pytest.mark.parametrize("levels", [30, 400])
def test_categories_are_split_natively_and_matched_by_value(random, levels):
    place, effect = random.integers(levels, size=30 * levels), random.normal(size=levels)
    X, y = pd.DataFrame({"shop": [f"s{i}" for i in place]}), 1e9 + effect[place]
    model = BoostedRegressor(**QUICK).fit(X, y)
    assert model.boosters_[0].feature_types == ["c"] and model.score(X, y) > 0.97
    assert np.array_equal(model.predict(X[:20].astype("category")), model.predict(X)[:20])
    strangers = model.predict(pd.DataFrame({"shop": ["new", None]}))
    assert np.all((y.min() < strangers) & (strangers < y.max()))


def test_early_stopping_follows_groups(random):
    person = np.arange(3000) // 10
    X, y = random.normal(size=(300, 4))[person], random.normal(size=300)[person]
    fooled = BoostedRegressor(**QUICK).fit(X, y)
    for options in ({}, {"cv": GroupKFold()}):
        assert (
            BoostedRegressor(**QUICK, **options).fit(X, y, groups=person).n_rounds_
            < 10
            < 30
            < fooled.n_rounds_
        )
    assert max(m.n_rounds_ for m in cross_predict(BoostedRegressor(**QUICK), X, y, groups=person).models) < 10


def test_early_stopping_follows_time_and_the_latest_rows_are_then_learned(random):
    X = pd.DataFrame({"day": np.arange(2000), "x": random.normal(size=2000)})
    y = np.where(X["day"] < 1700, X["x"], -X["x"])
    assert BoostedRegressor(cv=TimeSeriesSplit(5), **QUICK).fit(X, y).n_rounds_ == 1
    stepped = 3 * X["x"] + (X["day"] > 1800)
    refitted, not_refitted = (
        BoostedRegressor(cv=TimeSeriesSplit(5), refit=refit, **QUICK).fit(X, stepped)
        for refit in (True, False)
    )
    assert (
        np.mean(stepped[-100:] - refitted.predict(X[-100:]))
        < 0.3
        < 0.8
        < np.mean(stepped[-100:] - not_refitted.predict(X[-100:]))
    )


def test_seeds_are_averaged_and_threads_change_nothing(houses):
    X, y = houses
    one, five = (BoostedRegressor(n_seeds=n, **QUICK).fit(X[:2000], y[:2000]) for n in (1, 5))
    assert len(five.boosters_) == 5 and five.score(X[2000:], y[2000:]) > one.score(X[2000:], y[2000:])
    alone = BoostedRegressor(n_jobs=1, **QUICK).fit(X[:2000], y[:2000])
    assert np.allclose(pickle.loads(pickle.dumps(alone)).predict(X), one.predict(X))


def test_quantiles_hold_on_new_rows_and_never_cross(random):
    X = random.random((12_000, 3))
    y = 10 * X[:, 0] + (0.2 + 2 * X[:, 1]) * random.normal(size=12_000)
    bands = BoostedRegressor(quantile=[0.1, 0.5, 0.9], **QUICK).fit(X[:8000], y[:8000]).predict(X[8000:])
    assert (y[8000:, None] < bands).mean(axis=0) == pytest.approx([0.1, 0.5, 0.9], abs=0.04)
    assert np.all(np.diff(bands) >= 0) and np.corrcoef(np.ptp(bands, axis=1), X[8000:, 1])[0, 1] > 0.8
    assert BoostedRegressor(quantile=0.9, **QUICK).fit(X[:200], y[:200]).predict(X).shape == (12_000,)


def test_weights_and_a_class_of_one_row(houses):
    X, y = houses
    labels = np.where(y > y.median(), "dear", "cheap").astype(object)
    labels[0] = "unique"
    model = BoostedClassifier(**QUICK).fit(X, labels, sample_weight=np.where(labels == "dear", 20, 1))
    assert model.predict_proba(X).shape == (3000, 3) and (model.predict(X) == "dear").mean() > 0.55
    assert permutation_importance(model, X, labels, n_repeats=1).index[-1] not in ("TLA", "yrbuilt")


def plain(kind=xgboost.XGBRegressor, **options):
    return make_pipeline(TableEncoder(), kind(n_estimators=30, **options))


@pytest.mark.parametrize("use_shap", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        BoostedRegressor(n_seeds=2, **QUICK),
        BoostedRegressor("fair", **QUICK),
        BoostedRegressor(quantile=0.8, **QUICK),
        make_pipeline(TableEncoder(), BoostedRegressor(**QUICK)),
        TransformedTargetRegressor(BoostedRegressor(**QUICK), func=np.log, inverse_func=np.exp),
        plain(),
        plain(objective="reg:gamma"),
    ],
)
def test_contributions_add_up_under_raw_names(houses, model, use_shap):
    X, y = houses
    X = X.assign(sold=pd.Timestamp("2020") + pd.to_timedelta(np.arange(3000), "D"))
    explained = contributions(model.fit(X, y), X[:200][X.columns[::-1]], shap=use_shap)
    assert list(explained.by_column) == list(X)
    total = explained.to_target(explained.bias + explained.by_column.sum(axis=1).to_numpy())
    assert np.allclose(total, model.predict(X[:200]), rtol=0, atol=1e-4)
    assert plot_waterfall(explained).get_yticklabels()[-1].get_text() == "Prediction"


@pytest.mark.parametrize("model", [BoostedClassifier(**QUICK), plain(xgboost.XGBClassifier)])
def test_contributions_of_classifiers(houses, model):
    X, y = houses
    chances = model.fit(X, (y > 11).astype(int)).predict_proba(X[:50])
    for label in (0, 1):
        explained = contributions(model, X[:50], label)
        assert explained.scale == "log-odds" and np.allclose(
            explained.to_target(explained.prediction), chances[:, label], atol=1e-4
        )
        assert waterfall_steps(explained)["end"].iloc[-1] == pytest.approx(chances[0, label], abs=1e-4)
    model = clone(model)
    chances = model.fit(X, pd.qcut(y, 3, labels=False)).predict_proba(X[:50])
    odds = np.exp(np.column_stack([contributions(model, X[:50], label).prediction for label in range(3)]))
    assert np.allclose(odds / odds.sum(axis=1, keepdims=True), chances, atol=1e-4)


def test_plain_xgboost_with_categories_early_stopping_or_no_wrapper(houses):
    X, y = houses
    X = X.astype({"wall": "category", "garage": "category"})
    model = xgboost.XGBRegressor(enable_categorical=True, early_stopping_rounds=5)
    model.fit(X[:2000], y[:2000], eval_set=[(X[2000:], y[2000:])], verbose=False)
    assert np.allclose(contributions(model, X).prediction, model.predict(X), atol=1e-4)
    booster = model.get_booster()
    assert np.allclose(contributions(booster, X).prediction, booster.inplace_predict(X), atol=1e-4)


def test_shap_values_are_the_shap_librarys(houses):
    X, y = houses[0].select_dtypes("number"), houses[1]
    model = xgboost.XGBRegressor(n_estimators=20).fit(X, y)
    expected = shap.TreeExplainer(model).shap_values(X[:50])
    assert np.allclose(contributions(model, X[:50], shap=True).by_column, expected, atol=1e-5)
    assert not np.allclose(contributions(model, X[:50]).by_column, expected, atol=1e-3)
    forest, ordinary = ForestRegressor(5, max_depth=4, random_state=0).fit(X, y), X[:64]
    exact = shap.TreeExplainer(forest, ordinary).shap_values(X[:20], check_additivity=False)
    sampled = contributions(forest, X[:20], shap=True, background=ordinary).by_column.to_numpy()
    assert np.abs(sampled - exact).mean() < 0.1 * np.abs(exact).mean()


def test_split_importance_of_a_booster_is_its_share_of_the_gain(houses):
    X, y = houses[0].select_dtypes("number"), houses[1]
    model = xgboost.XGBRegressor(n_estimators=10).fit(X, y)
    gains = pd.Series(model.get_booster().get_score(importance_type="total_gain"))
    assert np.allclose(split_importance(model)["importance"][gains.index], gains / gains.sum(), atol=1e-5)
    ours = split_importance(BoostedRegressor(n_estimators=20, **QUICK).fit(*houses))["importance"]
    assert set(ours.index) == set(houses[0]) and np.isclose(ours.sum(), 1)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"loss": "mae"}, "'absolute_error', 'fair'"),
        ({"quantile": 90}, "between 0 and 1"),
        ({"quantile": [0.9, 0.1]}, "rise"),
        ({"subsample": 80}, "subsample must be"),
        ({"n_seeds": 0}, "n_seeds must be"),
    ],
)
def test_bad_options(houses, options, message):
    with pytest.raises(ValueError, match=message):
        BoostedRegressor(**options).fit(*houses)
