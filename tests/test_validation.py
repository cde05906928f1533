import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV
from sklearn.metrics import make_scorer, mean_absolute_error, root_mean_squared_error
from sklearn.model_selection import (
    KFold,
    RepeatedKFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tabcourse.tables import TableEncoder
from tabcourse.validation import cross_predict, leaderboard, split_by_time

DATES = pd.to_datetime(["2012-03-15", "2011-09-30", "2011-10-01", "2010-12-25"])


@pytest.mark.parametrize(
    "times, at, format",
    [
        (DATES, "2011-10-01", None),
        (DATES.tz_localize("Asia/Tokyo"), "2011-10-01", None),
        (DATES.tz_localize("Asia/Tokyo"), pd.Timestamp("2011-09-30 15:00Z"), None),
        (DATES.strftime("%m/%d/%Y"), "2011-10", None),
        (DATES.date, pd.Timestamp("2011-10-01").date(), None),
        (DATES.strftime("%y%m%d").astype(int), "2011-10-01", "%y%m%d"),
        (DATES.strftime("%y%m%d").astype(int), 111001, "%y%m%d"),
        ([9, 2, 3, 1], 3, None),
    ],
)
def test_training_ends_before_validation_starts(times, at, format):
    train, valid = split_by_time(pd.DataFrame({"t": times}), "t", at, format)
    assert (train.index.tolist(), valid.index.tolist()) == ([1, 3], [0, 2])


@pytest.mark.parametrize(
    "times, at, message",
    [
        (DATES, "2030-01-01", "runs from 2010-12-25"),
        (DATES, "01/02/2011", "year first"),
        ([*DATES, None], "2011-10-01", "missing in 1 rows"),
        ([960423, 970101], "1997-01-01", "Give the format"),
    ],
)
def test_bad_time_splits(times, at, message):
    with pytest.raises(ValueError, match=message):
        split_by_time(pd.DataFrame({"t": times}), "t", at)


@pytest.fixture
def table(random):
    X = pd.DataFrame(random.normal(size=(300, 3)), columns=list("abc"), index=np.arange(300)[::-1] * 2)
    return X, (X["a"] + random.normal(size=300)).rename("target")


@pytest.mark.parametrize(
    "metric, scorer",
    [
        ("rmse", "neg_root_mean_squared_error"),
        ("mae", "neg_mean_absolute_error"),
        ("r2", "r2"),
        (make_scorer(mean_absolute_error),) * 2,
    ],
)
def test_regression_agrees_with_scikit_learn(table, metric, scorer):
    X, y = table
    result = cross_predict(LinearRegression(), X, y, metric, KFold(4), X_test=X.iloc[:5, ::-1].assign(id=1))
    assert np.allclose(result.oof, cross_val_predict(LinearRegression(), X, y, cv=4))
    assert np.allclose(
        result.scores.abs(), abs(cross_val_score(LinearRegression(), X, y, cv=4, scoring=scorer))
    )
    assert np.allclose(result.test, np.mean([model.predict(X[:5]) for model in result.models], axis=0))
    assert (
        result.oof.index.equals(X.index)
        and result.test.index.equals(X.index[:5])
        and result.oof.name == "target"
    )


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], ["low", "mid", "high"]])
@pytest.mark.parametrize(
    "metric, scorer",
    [
        ("log_loss", "neg_log_loss"),
        ("roc_auc", "roc_auc_ovr"),
        ("accuracy", "accuracy"),
        ("f1_macro", "f1_macro"),
    ],
)
def test_classification_agrees_with_scikit_learn(table, labels, metric, scorer):
    X, y = table[0], np.array(labels)[pd.qcut(table[1], len(labels), labels=False)]
    result = cross_predict(LogisticRegression(), X, y, metric, StratifiedKFold(3))
    expected = cross_val_predict(LogisticRegression(), X, y, cv=3, method="predict_proba")
    assert np.allclose(result.oof, expected[:, 1] if len(labels) == 2 else expected)
    assert len(labels) == 2 or list(result.oof) == sorted(labels)
    assert np.allclose(
        result.scores.abs(), abs(cross_val_score(LogisticRegression(), X, y, cv=3, scoring=scorer))
    )
    assert leaderboard({"m": result}, y, metric).iloc[0, 0] == pytest.approx(result.scores.mean(), abs=0.03)


def test_a_class_absent_from_a_fold_gets_probability_zero(table):
    X, y = table[0], np.array(["a"] + ["b", "c", "c"] * 99 + ["b", "b"])
    oof = cross_predict(DecisionTreeClassifier(max_depth=1), X, y, cv=KFold(3)).oof
    assert oof["a"].iloc[0] == 0 and np.allclose(oof.sum(axis=1), 1)


def test_groups_stop_a_leak(random):
    person = np.arange(600) // 3
    X, y = pd.DataFrame({"person": person}), random.normal(size=200)[person]
    model = KNeighborsRegressor(1)
    assert cross_predict(model, X, y).scores.mean() < 0.6 * y.std()
    assert cross_predict(model, X, y, groups="person").scores.mean() > y.std()
    with pytest.raises(ValueError, match="one group on both sides"):
        cross_predict(model, X, y, cv=KFold(5, shuffle=True, random_state=0), groups=person)


def test_inner_folds_follow_the_outer_ones(table):
    X, y = table
    groups = np.arange(300) % 30
    model = TransformedTargetRegressor(make_pipeline(TableEncoder(), RidgeCV()))
    result = cross_predict(model, X, y, groups=groups)
    for fitted, (rows, _) in zip(result.models, result.folds):
        assert all(set(groups[rows][a]).isdisjoint(groups[rows][b]) for a, b in fitted.regressor_[-1].cv)
    for fitted in cross_predict(RidgeCV(), X, y, cv=TimeSeriesSplit(3)).models:
        assert all(a.max() < b.min() for a, b in fitted.cv)
    listed = cross_predict(RidgeCV(), X, y, cv=result.folds)
    assert all(
        set(groups[listed.folds[0][0]][a]).isdisjoint(groups[listed.folds[0][0]][b])
        for a, b in listed.models[0].cv
    )
    assert model.regressor[-1].cv is None and cross_predict(RidgeCV(cv=3), X, y).models[0].cv == 3


def test_time_folds_leave_early_rows_out_of_the_leaderboard(table):
    X, y = table
    results = {
        "mean": cross_predict(DummyRegressor(), X, y),
        "line": cross_predict(LinearRegression(), X, y, cv=TimeSeriesSplit(2)),
    }
    assert results["line"].oof.isna().tolist() == [True] * 100 + [False] * 200
    board = leaderboard(results, y, "rmse")
    assert board.index.tolist() == ["line", "mean"] and leaderboard(results, y, "r2").index[0] == "line"
    assert board["rmse"]["mean"] == pytest.approx(root_mean_squared_error(y[100:], results["mean"].oof[100:]))


def test_leaderboard_noise_is_the_paired_standard_error(table):
    X, y = table
    results = {"mean": cross_predict(DummyRegressor(), X, y), "line": cross_predict(LinearRegression(), X, y)}
    gaps = results["mean"].scores - results["line"].scores
    assert leaderboard(results, y)["noise"].tolist() == pytest.approx([0, gaps.std() / np.sqrt(5)])


def test_leaderboard_compares_like_with_like(table):
    X, y = table
    results = {
        "line": cross_predict(LinearRegression(), X, y, "mae"),
        "mean": cross_predict(DummyRegressor(), X, y, cv=3),
    }
    board = leaderboard(results, y)
    assert list(board) == ["mae", "gap", "noise"] and board["noise"].isna().tolist() == [False, True]
    with pytest.raises(ValueError, match="another target"):
        leaderboard(results, np.exp(y))


def test_rmsle_trains_on_the_log_exactly_once(table):
    X = table[0]
    y = np.expm1(np.abs(5 + X["a"]))
    own_log = TransformedTargetRegressor(LinearRegression(), func=np.log1p, inverse_func=np.expm1)
    for model in (LinearRegression(), own_log, make_pipeline(TableEncoder(), own_log)):
        assert cross_predict(model, X, y, "rmsle").scores.max() < 1e-9
    assert cross_predict(LinearRegression(), X, y, "rmsle", X_test=X[:1] * 0 - 99).test.tolist() == [0]


def test_raw_frames_arrays_repeats_and_workers(houses):
    X, y = houses
    model = make_pipeline(TableEncoder(), DecisionTreeRegressor(max_depth=4, random_state=0))
    alone = cross_predict(model, X, y, cv=RepeatedKFold(n_splits=2, n_repeats=2, random_state=0))
    assert (
        alone.oof.equals(cross_predict(model, X, y, cv=alone.folds, n_jobs=2).oof) and alone.oof.notna().all()
    )
    numbers = X[["TLA", "lat"]]
    assert np.array_equal(
        cross_predict(model, numbers.to_numpy(), list(y)).oof, cross_predict(model, numbers, y).oof
    )


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda X, y: {"y": y[:10]}, "300 rows but y has 10"),
        (lambda X, y: {"y": y.sort_index()}, "another order"),
        (lambda X, y: {"y": y.mask(y > 2)}, "y is missing"),
        (lambda X, y: {"y": y.astype(str) + " kg"}, "must hold numbers"),
        (lambda X, y: {"X": X[:0]}, "empty"),
        (lambda X, y: {"X_test": X[["a", "b"]]}, "X_test lacks the column 'c'"),
        (lambda X, y: {"y": "target"}, "not a column's name"),
        (lambda X, y: {"X": X.assign(target=y)}, "still holds the target"),
        (lambda X, y: {"X": X.assign(a="text")}, "TableEncoder"),
        (lambda X, y: {"y": (y * 1000).round(), "model": LogisticRegression()}, "too many for labels"),
        (
            lambda X, y: {"X": X.assign(d=pd.date_range("2020", periods=300)[::-1]), "cv": TimeSeriesSplit()},
            "not sorted by 'd'",
        ),
        (lambda X, y: {"groups": [1, 2]}, "groups has 2"),
        (lambda X, y: {"metric": "rsme"}, "'rmse', 'rmsle', 'mae'"),
        (lambda X, y: {"metric": mean_absolute_error}, "make_scorer"),
        (lambda X, y: {"metric": "rmsle"}, "log already"),
        (lambda X, y: {"metric": "roc_auc", "y": y > 0}, "the model is a regressor"),
        (
            lambda X, y: {"metric": "rmse", "y": y.round(), "model": LogisticRegression()},
            "the model is a classifier",
        ),
        (lambda X, y: {"model": LogisticRegression()}, "Use a regressor"),
        (lambda X, y: {"cv": [(np.arange(200), np.arange(100, 300))]}, "also trains on"),
    ],
)
def test_bad_input(table, change, message):
    with pytest.raises(ValueError, match=message):
        cross_predict(**{"model": LinearRegression(), "X": table[0], "y": table[1]} | change(*table))
