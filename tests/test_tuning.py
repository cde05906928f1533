import numpy as np
import optuna
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from tabcourse.tables import TableEncoder
from tabcourse.tuning import tune
from tabcourse.validation import cross_predict, leaderboard


def tree():
    return make_pipeline(TableEncoder(), DecisionTreeRegressor(random_state=0))


@pytest.fixture
def numbers(random):
    X = random.normal(size=(200, 3))
    return X, X @ [1, 2, 3] + random.normal(size=200)


def test_tuning_finds_a_better_leaf_size_quietly(houses, capfd):
    X, y = houses
    model, level = tree(), optuna.logging.get_verbosity()
    tuned = tune(model, {"min_samples_leaf": (1, 1000, "log")}, X, y, cv=3, trials=12)
    assert 5 < tuned.best_params["min_samples_leaf"] < 80 and model[-1].min_samples_leaf == 1
    assert (
        tuned.trials["min_samples_leaf"][0] == 1
        and len(tuned.trials) == 12
        and tuned.model[-1].tree_.n_node_samples[0] == 3000
    )
    again = leaderboard({"best": cross_predict(tuned.model, X, y, cv=3)}, y)["rmse"].item()
    assert (
        again == pytest.approx(tuned.trials["rmse"].min())
        and again <= tuned.score + 1e-12 < 0.9 * tuned.trials["rmse"][0]
    )
    assert capfd.readouterr() == ("", "") and optuna.logging.get_verbosity() == level


@pytest.mark.parametrize("search", ["bayesian", "random"])
def test_a_seed_repeats_a_search(numbers, search):
    space = {
        "alpha": (1e-3, 1e3, "log"),
        "fit_intercept": [True, False],
        "tol": optuna.distributions.FloatDistribution(0.01, 0.1),
    }
    first, again = (
        tune(Ridge(), space, *numbers, cv=KFold(shuffle=True), trials=8, search=search).trials
        for _ in range(2)
    )
    assert (
        first.drop(columns="seconds").equals(again.drop(columns="seconds")) and first["alpha"].nunique() == 8
    )


def test_a_grid_tries_each_point_once_and_choices_may_be_anything(numbers):
    scalers = [StandardScaler(), MinMaxScaler(), "passthrough"]
    model = make_pipeline(StandardScaler(), Ridge(1e4))
    tuned = tune(model, {"standardscaler": scalers, "alpha": [1, 100]}, *numbers, search="grid")
    assert len(tuned.trials) == 7 and tuned.trials["rmse"].nunique() == 7 and tuned.best_params["alpha"] == 1
    assert not hasattr(scalers[0], "mean_")


@pytest.mark.parametrize("cv", [TimeSeriesSplit(3), ShuffleSplit(3), [(np.arange(100), np.arange(100, 200))]])
def test_any_splitter_and_a_metric_where_higher_is_better(numbers, cv):
    X, y = numbers
    tuned = tune(LogisticRegression(C=1e-9), {"C": [1e-8, 1.0]}, X, y > 1, "accuracy", cv)
    assert tuned.best_params == {"C": 1.0} and tuned.score > 0.7


def test_a_share_is_not_a_whole_number_and_points_are_not_repeated(numbers):
    assert tune(Ridge(), {"alpha": (0, 1)}, *numbers, trials=6).trials["alpha"].nunique() == 6
    depths = tune(DecisionTreeRegressor(), {"max_depth": list(range(1, 10))}, *numbers, trials=7).trials[
        "max_depth"
    ]
    assert depths.nunique() == 6
    exhausted = tune(DecisionTreeRegressor(), {"max_depth": (1, 2)}, *numbers, trials=5).trials
    assert set(exhausted["max_depth"].dropna()) == {1, 2}


def test_failed_trials_are_recorded_and_time_is_kept(numbers):
    tuned = tune(Ridge(), {"alpha": [0.1, -1, 5]}, *numbers)
    assert tuned.trials["error"].notna().tolist() == [False, False, True, False]
    assert len(tune(Ridge(), {"alpha": (0.0, 1.0)}, *numbers, time_limit=0).trials) == 1


@pytest.mark.parametrize(
    "space, options, message",
    [
        ({"alhpa": [1]}, {}, "Did you mean 'alpha'"),
        ({"alpha": (1, 2, 3)}, {}, "list of choices"),
        ({"alpha": (0, 1.0, "log")}, {}, "above 0"),
        ({"alpha": (-2.0, -1.0)}, {}, "'alpha' parameter"),
        ({"alpha": (0.0, 1.0)}, {"search": "grid"}, "grid needs a list"),
        ({"alpha": range(50)}, {"search": "grid"}, "trials=51"),
        ({}, {}, "space must look like"),
    ],
)
def test_bad_input(numbers, space, options, message):
    with pytest.raises(ValueError, match=message):
        tune(Ridge(), space, *numbers, **options)
