import itertools
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from tabcourse import compete
from tabcourse.boosting import BoostedRegressor
from tabcourse.compete import solve
from tabcourse.embeddings import NeuralRegressor
from tabcourse.engine import deadlines
from tabcourse.forests import ForestRegressor
from tabcourse.importance import permutation_importance
from tabcourse.interpret import contributions
from tabcourse.tables import TableEncoder
from tabcourse.validation import cross_predict

ALL_RECIPES = compete.recipes


@pytest.fixture(autouse=True)
def two_models(monkeypatch):
    "Most tests are about the table, and need only the quick recipes."
    monkeypatch.setattr(compete, "recipes", lambda *given: dict(list(ALL_RECIPES(*given).items())[:2]))


@pytest.fixture
def table(simulate):
    X, y, _ = simulate(0, 700)
    return X.assign(y=y).set_axis(range(5000, 4300, -1))


@pytest.mark.parametrize("installed", ["core", "extras"])
@pytest.mark.parametrize("metric", ["rmsle", "mae", "roc_auc", "accuracy"])
def test_every_recipe_predicts_raw_rows_in_the_targets_units(table, monkeypatch, installed, metric):
    monkeypatch.setattr(compete, "recipes", ALL_RECIPES)
    if installed == "core":
        for name in ("xgboost", "fastai", "fastai.tabular.model"):
            monkeypatch.setitem(sys.modules, name, None)
    targets = {
        "roc_auc": np.where(table["y"] > 0, "yes", "no"),
        "accuracy": pd.cut(table["y"], [-99, -1, 1, 99], labels=["low", "mid", "top"]),
    }
    table["y"] = targets.get(metric, 1000 * np.exp(table["y"] / 4))
    train, test, before = table[:400], table[400:], table.copy()
    solver = pickle.loads(pickle.dumps(solve(train, "y", metric, time_limit=600, cv=2)))
    predicted = solver.predict(test.drop(columns="y").iloc[:, ::-1])
    if metric in targets:
        assert (predicted == test["y"]).mean() > 0.6 and solver.predict_proba(test).shape[1] == table[
            "y"
        ].nunique()
    else:
        assert np.log(predicted / test["y"]).abs().mean() < 0.25 and not hasattr(solver, "predict_proba")
    assert {"blend", "boosting", "linear", "forest"} <= set(solver.leaderboard_.index)
    assert solver.weights_.sum() == pytest.approx(1) and is_classifier(solver) == (metric in targets)
    pd.testing.assert_frame_equal(table, before)


def test_the_leaderboard_finds_nothing_in_noise(table, random):
    noise = table.assign(
        y=random.integers(2, size=len(table)), tag=random.integers(300, size=len(table)).astype(str)
    )
    solver = solve(noise, "y", "roc_auc", 600)
    assert solver.leaderboard_["roc_auc"].max() < 0.57
    assert solver.score_ == pytest.approx(roc_auc_score(noise["y"], solver.oof_))


@pytest.mark.parametrize("by_name", [True, False])
def test_groups_stay_whole(table, by_name):
    copies = pd.concat([table[:150].assign(y=table["noise"][150:300].to_numpy())] * 4)
    solver = solve(copies, "y", "rmse", 600, groups="id" if by_name else copies["id"].to_numpy())
    assert solver.leaderboard_["rmse"].min() > 0.9 * copies["y"].std()
    assert solve(copies, "y", "rmse", 600).score_ < 0.7 * copies["y"].std()


def test_under_time_folds_the_latest_rows_are_learned_but_never_leak(table):
    table = table.sort_values("sold")
    table["y"] += 20 * (np.arange(len(table)) > 600)
    solver = solve(table, "y", "rmse", 600, cv=TimeSeriesSplit(3))
    assert solver.oof_[:100].isna().all() and solver.oof_[-50:].mean() < 5
    assert solver.predict_models(table[-50:])["boosting"].mean() > 10


def test_what_was_done_to_the_table_is_said(table, capsys, random):
    label = pd.Series(np.where(random.random(len(table)) < 0.5, "happy", "cross"), table.index)
    review = [
        f"stay {i} was quite {'lovely' if mood == 'happy' else 'awful'} on the whole"
        for i, mood in enumerate(label)
    ]
    label.iloc[:3], label.iloc[3] = [None, " ", np.nan], "puzzled"
    solver = solve(
        table.assign(y=label, review=review, fax=np.nan, row=range(len(table))), "y", "accuracy", 600
    )
    said = capsys.readouterr().out
    for line in [
        "3 rows with no 'y'",
        "an id: 'id'",
        "empty: 'fax'",
        "'review' as free text",
        "single row.*'puzzled'",
    ]:
        assert pd.Series(said.splitlines()).str.contains(line).any(), line
    assert list(solver.classes_) == ["cross", "happy", "puzzled"] and solver.score_ > 0.95
    new = (
        table[:3]
        .assign(
            review=["our stay was quite lovely on the whole", "this stay was quite awful on the whole", None],
            row=0,
        )
        .drop(columns="id")
    )
    assert list(solver.predict(new)[:2]) == ["happy", "cross"]


@pytest.mark.parametrize(
    "metric, target, classes",
    [
        (None, lambda y: y, False),
        (None, lambda y: (y > 0).astype(int), True),
        ("r2", lambda y: y.round(), False),
        ("f1_macro", lambda y: y.round().clip(-1, 1), True),
        (make_scorer(lambda y, guess: np.mean(y == guess)), lambda y: (y > 0).map(str), True),
    ],
)
def test_the_metric_or_the_target_names_the_task(table, metric, target, classes):
    assert is_classifier(solve(table.assign(y=target(table["y"])), "y", metric, 600, cv=2)) == classes


def test_infinity_is_a_gap_and_columns_may_be_numbered(table, capsys):
    table = table.assign(noise=table["noise"].mask(table["a"] > 2, np.inf)).set_axis(range(8), axis=1)
    solver = solve(table, 7, time_limit=600, cv=2, groups=4)
    assert "infinity as missing in 2" in capsys.readouterr().out and "the groups: 4." in solver.notes_[0]
    table[1] = -np.inf
    assert np.isfinite(solver.predict(table)).all()


def test_the_result_is_an_ordinary_estimator(table):
    solver, X = solve(table, "y", time_limit=600, cv=2), table.drop(columns="y")
    assert permutation_importance(solver, X, table["y"], 1).index[0] == "a"
    assert cross_predict(clone(solver), X, table["y"], cv=2).scores.mean() < 1.2


@pytest.mark.parametrize(
    "change, options, message",
    [
        ({}, {"metric": "rsme"}, "'rmse', 'rmsle', 'mae', 'log_loss', 'roc_auc', 'accuracy'"),
        ({}, {"target": "Y"}, "lacks the column 'Y'.*Did you mean 'y'"),
        ({}, {"target": ["y"]}, "name of a column"),
        ({"y": 3}, {}, "3 in every row"),
        ({"y": np.nan}, {}, "is empty"),
        ({}, {"time_limit": 0.001}, "too short for any model.*Allow about"),
        ({}, {"time_limit": "1 minute"}, "time_limit must be a number"),
        ({}, {"time_limit": None}, "time_limit must be a number"),
        ({}, {"metric": "roc_auc"}, "continuous"),
        ({}, {"metric": "rmsle"}, "negative"),
        ({"y": [1] + [0] * 699}, {}, "1 has only one"),
        ({"y": [0, 1, 2, 3] * 175}, {}, "classes or amounts"),
        ({}, {"groups": "shops"}, "Did you mean 'shop'"),
    ],
)
def test_bad_input_is_named(table, change, options, message):
    with pytest.raises(ValueError, match=message):
        solve(table.assign(**change), **{"target": "y", **options})


@pytest.fixture
def racing_clock(monkeypatch):
    "Each look at the clock takes a second, so that no test depends on the machine's speed."
    ticks = itertools.count()
    for module in ("deadlines", "histogram_boosting"):
        monkeypatch.setattr(f"tabcourse.engine.{module}.time", lambda: next(ticks))
    return ticks


@pytest.mark.parametrize(
    "model, size",
    [
        (BoostedRegressor(early_stopping_rounds=None), lambda model: model.boosters_[0].num_boosted_rounds()),
        (BoostedRegressor(early_stopping_rounds=3000), lambda model: len(model.history_)),
        (
            make_pipeline(TableEncoder(), ForestRegressor(3000, n_jobs=1)),
            lambda model: len(model[-1].estimators_),
        ),
        (NeuralRegressor(epochs=3000, n_seeds=1, early_stopping=False), lambda model: len(model.history_)),
    ],
)
def test_models_share_a_time_limit_among_folds(table, racing_clock, model, size):
    if isinstance(model, NeuralRegressor):
        pytest.importorskip("fastai")
    result = cross_predict(model, table.drop(columns="y"), table["y"], cv=3, time_limit=300)
    sizes = [size(fitted) for fitted in result.models]
    assert 1 <= min(sizes) and max(sizes) < 150 and max(sizes) <= 2 * min(sizes)
    assert deadlines.seconds_left() == np.inf and result.oof.notna().all()


def test_leaks_and_repeated_ids_are_pointed_out(random):
    table = pd.DataFrame(random.normal(size=(600, 4)), columns=list("abcd")).assign(
        policy_id=np.arange(600) // 2
    )
    table["total"] = table["a"] + table["b"] + table["c"]
    notes = " ".join(solve(table, "total", time_limit=3).notes_)
    assert "leak: 'a', 'b', 'c'" in notes and "groups='policy_id'" in notes
    notes = " ".join(solve(table.drop(columns="a"), "total", time_limit=3, groups="policy_id").notes_)
    assert "leak" not in notes and "groups=" not in notes


def test_time_orders_the_folds_and_the_result_is_explained(random):
    days = (
        pd.Series(pd.date_range("2020-01-01", periods=800))
        .sample(frac=1, random_state=0)
        .dt.strftime("%Y-%m-%d")
    )
    table = pd.DataFrame({"sold": days, "size": random.normal(size=800), "noise": random.normal(size=800)})
    table["price"] = np.exp(3 + table["size"] / 2 + random.normal(size=800) / 3)
    model = solve(table, "price", "mae", time_limit=4, time="sold")
    sold = table["sold"][model.oof_.index].to_numpy()
    assert all(sold[train].max() < sold[valid].min() for train, valid in model.results_["boosting"].folds)

    rows = table.nlargest(2, "size")
    explained = contributions(model, rows, background=table)
    assert np.allclose(explained.prediction, model.predict(rows))
    assert (explained.by_column.idxmax(axis=1) == "size").all()
    assert "mae" in permutation_importance(model, table, table["price"], 1).attrs["measure"]
    with pytest.raises(ValueError, match="time= needs dates or numbers in every row"):
        solve(table.assign(sold=table["sold"].mask(table["size"] > 2)), "price", time="sold")
