import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, QuantileRegressor, Ridge
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

from tabcourse.boosting import BoostedRegressor
from tabcourse.extrapolation import DetrendedRegressor
from tabcourse.features import CombinationEncoder
from tabcourse.forests import ForestRegressor
from tabcourse.stacking import MedianBlend, PowerCorrection, Stack, hill_climb
from tabcourse.tables import TableEncoder
from tabcourse.validation import cross_predict

FIRST = {"line": LinearRegression(), "near": KNeighborsRegressor(10)}
SECOND = {"ridge": Ridge(), "tree": DecisionTreeRegressor(max_depth=3, random_state=0)}


@pytest.fixture
def table(random):
    X = pd.DataFrame(random.normal(size=(900, 5)), columns=list("abcde"), index=range(1800, 900, -1))
    return X, (X.sum(axis=1) + 2 * X["a"].abs() + random.normal(0, 0.3, 900)).rename("y")


def test_two_levels_equal_the_same_steps_by_hand(table):
    X, y = table
    stack = Stack([FIRST, {"top": LinearRegression()}], cv=KFold(3)).fit(X[:600], y[:600])
    below = np.column_stack([cross_val_predict(model, X[:600], y[:600], cv=3) for model in FIRST.values()])
    assert np.allclose(stack.results_["top"].oof, cross_val_predict(LinearRegression(), below, y[:600], cv=3))
    on_new = np.column_stack(
        [cross_predict(m, X[:600], y[:600], cv=KFold(3), X_test=X[600:]).test for m in FIRST.values()]
    )
    tops = [
        LinearRegression().fit(below[rows], y.iloc[rows]).predict(on_new) for rows, _ in KFold(3).split(below)
    ]
    assert stack.level_ == 2 and np.allclose(stack.predict(X[600:][list("edcba")]), np.mean(tops, axis=0))
    assert np.allclose(pickle.loads(pickle.dumps(stack)).predict_models(X[600:])["line"], on_new[:, 0])
    assert stack.leaderboard_["level"].dropna().to_dict() == {"top": 2, "line": 1, "near": 1}


@pytest.mark.parametrize(
    "cv, grouped",
    [
        (None, False),
        (None, True),
        (KFold(4, shuffle=True), False),
        (GroupKFold(3), True),
        (GroupShuffleSplit(3), True),
        (ShuffleSplit(1, test_size=0.3), False),
        (RepeatedKFold(n_splits=2, n_repeats=2), False),
        (TimeSeriesSplit(5), False),
        (TimeSeriesSplit(2), False),
        ([(np.arange(400), np.arange(400, 600))], True),
    ],
)
def test_three_levels_with_any_splitter(table, cv, grouped):
    X, y = table
    groups = np.arange(600) // 4 if grouped else None
    stack = Stack([FIRST, SECOND, {"median": MedianBlend(n_bags=2)}], cv=cv).fit(
        X[:600], y[:600], groups=groups
    )
    unseen = np.sqrt(np.mean((stack.predict(X[600:]) - y[600:]) ** 2))
    assert len(stack.leaderboard_) == 6 and stack.score_ == pytest.approx(unseen, rel=0.35)
    assert (
        unseen
        < min(np.std(p - y[600:]) for name, p in stack.predict_models(X[600:]).items() if name in FIRST)
        * 1.03
    )
    for result in stack.results_.values() if grouped else []:
        assert all(set(groups[train]).isdisjoint(groups[valid]) for train, valid in result.folds)


def test_time_folds_never_train_on_the_future_and_predict_from_all_the_past(table):
    stack = Stack([FIRST, SECOND], cv=TimeSeriesSplit(5)).fit(*table)
    assert all(a.max() < b.min() for result in stack.results_.values() for a, b in result.folds)
    assert stack.oof_.isna().tolist() == [True] * 300 + [False] * 600
    assert [model.n_samples_fit_ for model in stack.models_[0]["near"]] == [900]


def test_an_overfitted_top_level_is_passed_over(table):
    stack = Stack([FIRST, {"memoriser": KNeighborsRegressor(1)}]).fit(*table)
    assert stack.level_ == 1 and stack.score_ < stack.leaderboard_["rmse"].drop("stack").min()


@pytest.mark.parametrize("classes, metric", [(2, "roc_auc"), (2, None), (3, "log_loss"), (3, "accuracy")])
def test_classifiers(table, classes, metric):
    X, y = table
    labels = pd.qcut(y, classes, ["low", "high", "top"][:classes]).astype(str)
    stack = Stack(
        [{"line": LogisticRegression(), "near": KNeighborsClassifier(15)}, {"line": LogisticRegression()}],
        metric,
    )
    stack.fit(X[:600], labels[:600])
    assert np.allclose(stack.predict_proba(X).sum(axis=1), 1) and stack.score(X[600:], labels[600:]) > 0.7
    assert "line (level 2)" in stack.leaderboard_.index and not hasattr(Stack([FIRST]), "predict_proba")


@pytest.mark.parametrize("own_metric", ["rmsle", None])
def test_rmsle_takes_one_log_even_when_nested(table, own_metric):
    X = table[0]
    y = np.expm1(6 + X["a"])
    stack = Stack(
        [{"line": LinearRegression(), "mean": DummyRegressor()}, {"top": LinearRegression()}], own_metric
    )
    assert cross_predict(stack, X, y, "rmsle", cv=3).scores.max() < 1e-9


def test_an_upper_model_with_its_own_log_gets_plain_predictions(table):
    X = table[0]
    logs = make_pipeline(FunctionTransformer(np.log1p), LinearRegression())
    top = {
        "own": TransformedTargetRegressor(logs, func=np.log1p, inverse_func=np.expm1),
        "plain": LinearRegression(),
    }
    stack = Stack([{"line": LinearRegression()}, top], "rmsle").fit(X, np.expm1(6 + X["a"]))
    assert stack.leaderboard_["rmsle"].max() < 1e-9


def test_a_nested_stack_takes_the_outer_metric_and_finishers_skip_unpredicted_rows(table):
    X, y = table
    assert "mae" in cross_predict(Stack([FIRST]), X, y, "mae", cv=3).models[0].leaderboard_
    oof = cross_predict(Ridge(), X, y + 20, cv=TimeSeriesSplit(2)).oof.to_frame("ridge")
    for model in (MedianBlend(), PowerCorrection()):
        assert np.allclose(model.fit(oof, y + 20).predict(oof[300:]), oof["ridge"][300:], atol=1)


def test_weights_reach_every_model(table):
    X, y = table
    logged = TransformedTargetRegressor(make_pipeline(TableEncoder(), DummyRegressor()))
    stack = Stack([{"mean": logged}, {"top": DummyRegressor()}]).fit(X, y, sample_weight=1.0 * (y > 3))
    assert all(np.allclose(p, y[y > 3].mean(), atol=0.05) for p in stack.predict_models(X).values())


def test_hill_climbing_finds_known_weights(table, random):
    X, y = table
    noisy = pd.DataFrame(
        {name: y + random.normal(0, sd, 900) for name, sd in {"good": 1, "fair": 2, "bad": 50}.items()}
    )

    class Column(DummyRegressor):
        def predict(self, X):
            return X.iloc[:, self.constant]

    results = {
        name: cross_predict(Column(constant=i), noisy, y, X_test=noisy[:5]) for i, name in enumerate(noisy)
    }
    found = hill_climb(results, y)
    assert found.weights.tolist() == pytest.approx([0.8, 0.2, 0], abs=0.04)
    assert np.allclose(found.oof, noisy @ found.weights) and np.allclose(found.test, found.oof[:5])
    assert np.sqrt(np.mean((found.oof - y) ** 2)) <= found.score < results["good"].scores.mean()


@pytest.mark.parametrize("scale", [1e-3, 1e6])
def test_median_blend_is_median_regression(table, random, scale):
    X = table[0] * scale
    y = 3 * scale + X["a"] + X["b"] + 0.5 * X["c"] + scale * random.standard_cauchy(900) / 5
    exact = QuantileRegressor(alpha=0).fit(X / scale, y / scale)
    assert np.allclose(MedianBlend(n_bags=1, subsample=1).fit(X, y).coef_, exact.coef_, atol=0.02)
    paired = MedianBlend({"ab": ["a", "b"]}).fit(X.assign(twin=X["c"]), y)
    assert paired.coef_[["ab", "c", "twin"]].tolist() == pytest.approx([2, 0.25, 0.25], abs=0.1)


def test_power_correction_recovers_a_power_and_keeps_the_median(random):
    guesses = pd.DataFrame({"guess": random.lognormal(7, 1, 2001)})
    middle = guesses["guess"].median()
    model = PowerCorrection().fit(guesses, middle * (guesses["guess"] / middle) ** 1.03)
    assert model.power_ == pytest.approx(1.03, abs=1e-3) and np.median(
        model.predict(guesses)
    ) == pytest.approx(middle)


def test_wrappers_hand_the_outer_groups_to_a_booster(table):
    X, y = table
    groups, booster = np.arange(900) // 9, BoostedRegressor(n_estimators=20, learning_rate=0.3)
    for model in (PowerCorrection(booster), DetrendedRegressor(booster, "a")):
        result = cross_predict(model, X, y + 20, cv=3, groups=groups)
        inside = groups[result.folds[0][0]]
        assert all(set(inside[a]).isdisjoint(inside[b]) for a, b in result.models[0].estimator_.cv)


def test_a_dask_cluster_gives_the_local_results(houses, tmp_path):
    from distributed import Client, LocalCluster

    X, y = houses
    models = {
        "forest": make_pipeline(TableEncoder(), ForestRegressor(10, random_state=0)),
        "boosted": make_pipeline(CombinationEncoder(), BoostedRegressor(learning_rate=0.3, random_state=0)),
    }
    local = Stack([models, {"ridge": Ridge()}]).fit(X, y)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, local_directory=tmp_path) as cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            remote = Stack([models, {"ridge": Ridge()}], cache=tmp_path / "folds").fit(X, y)
        tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(tasks) == 2 and min(tasks.values()) > 0 and sum(tasks.values()) == 15
    pd.testing.assert_frame_equal(remote.leaderboard_, local.leaderboard_)
    assert (
        np.allclose(remote.predict(X), local.predict(X), rtol=1e-12)
        and len(list(tmp_path.glob("folds/*"))) == 15
    )


@pytest.mark.parametrize(
    "levels, target, message",
    [
        (FIRST, lambda y: y, "list with a dict"),
        ([{"line": Ridge}], lambda y: y, "must be a model"),
        ([FIRST, {"top": LogisticRegression()}], lambda y: y, "'top' is a classifier"),
        (
            [{"logged": TransformedTargetRegressor(func=np.log, inverse_func=np.exp)}],
            lambda y: y,
            "'logged'.*log has no value.*'y'",
        ),
        (
            [{"line": LogisticRegression()}],
            lambda y: (y > 0).astype(str).mask(y == y.max(), "odd"),
            "'y' has too few rows of 'odd' for 5 folds",
        ),
    ],
)
def test_bad_input(table, levels, target, message):
    with pytest.raises(ValueError, match=message):
        Stack(levels).fit(table[0], target(table[1]))
