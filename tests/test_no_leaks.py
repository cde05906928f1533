"On a target of pure noise, nothing may report a score that beats a constant guess. Leaky twins show that the test bites."

from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from tabcourse.boosting import BoostedRegressor
from tabcourse.embeddings import EmbeddingEncoder, NeuralRegressor
from tabcourse.features import ClusterDistances, CombinationEncoder
from tabcourse.forests import ForestRegressor
from tabcourse.stacking import Stack, hill_climb
from tabcourse.tables import TableEncoder
from tabcourse.tuning import tune
from tabcourse.validation import cross_predict

SEEDS, PEOPLE = range(6), 120


def noise(seed):
    "Each person has five rows with nearly the same target, and no column says anything about a new person."
    random, person = np.random.default_rng(seed), np.arange(5 * PEOPLE) // 5
    X = pd.DataFrame({"person": [f"p{i}" for i in person], "height": random.normal(size=PEOPLE)[person]})
    X["shop"], X["ticket"] = ([f"s{i}" for i in random.integers(count, size=len(X))] for count in (150, 5000))
    return X, pd.Series(random.normal(size=PEOPLE)[person] + random.normal(0, 0.3, len(X)))


def beats_chance(reported):
    "Whether the mean gain over the best constant is more than three standard errors above nothing."
    gains = [1 - reported(*noise(seed)) / noise(seed)[1].std(ddof=0) for seed in SEEDS]
    return np.mean(gains) > 3 * np.std(gains, ddof=1) / np.sqrt(len(gains))


def forest():
    return make_pipeline(TableEncoder(), ForestRegressor(10, min_samples_leaf=5, random_state=0))


def scored(model, X, y, groups="person"):
    return np.sqrt(np.mean((cross_predict(model, X, y, cv=3, groups=groups).oof - y) ** 2))


class Guesser(Ridge):
    "Guesses at random, by a rule that `random_state` fixes. Picking the best of many is pure luck."

    def fit(self, X, y):
        return self

    def predict(self, X):
        return 0.15 * np.sin(X["height"].to_numpy() * 1000 * self.alpha)


def tuned(X, y):
    return tune(Guesser(), {"alpha": (1.0, 100.0)}, X, y, cv=3, groups="person", trials=40)


def guesses(X, y):
    return {str(i): cross_predict(Guesser(i), X, y, cv=3, groups="person") for i in range(1, 30)}


def stack():
    first = {
        "encoded": make_pipeline(CombinationEncoder(), forest()),
        "boosted": BoostedRegressor(learning_rate=0.3, random_state=0),
    }
    second = {
        "near": KNeighborsRegressor(),
        "tree": DecisionTreeRegressor(max_depth=4, random_state=0),
        "line": Ridge(),
    }
    return Stack([first, second, {"top": Ridge()}], cv=3)


def second_level_on_its_own_rows(X, y):
    below = cross_predict(forest(), X, y, cv=3, groups="person").oof.to_frame()
    return np.std(KNeighborsRegressor().fit(below, y).predict(below) - y)


NETWORK = NeuralRegressor((16,), epochs=3, n_seeds=1, random_state=0)
HONEST = {
    "target encoding": lambda X, y: scored(make_pipeline(CombinationEncoder(), forest()), X, y),
    "encoded first, by group": lambda X, y: scored(
        forest(), CombinationEncoder().fit_transform(X, y, groups="person"), y
    ),
    "clusters": lambda X, y: scored(make_pipeline(ClusterDistances(), forest()), X, y),
    "tuned": lambda X, y: tuned(X, y).score,
    "hill climbing": lambda X, y: hill_climb(guesses(X, y), y).score,
    "every row of a stack's leaderboard": lambda X, y: (
        stack().fit(X, y, groups="person").leaderboard_["rmse"].min()
    ),
    "a stack of an id's target mean": lambda X, y: (
        stack().fit(X[::5], y[::5]).score_ * y.std() / y[::5].std()
    ),
    "embeddings": lambda X, y: scored(make_pipeline(EmbeddingEncoder(NETWORK), forest()), X, y),
}
LEAKY = {
    "encoded with its own target": lambda X, y: scored(
        forest(), CombinationEncoder().fit(X, y).transform(X), y
    ),
    "groups ignored": lambda X, y: scored(make_pipeline(CombinationEncoder(), forest()), X, y, groups=None),
    "the best trial's own score": lambda X, y: tuned(X, y).trials["rmse"].min(),
    "a second level on its own rows": second_level_on_its_own_rows,
}


@pytest.mark.parametrize("name", HONEST)
def test_no_gain_is_reported_on_noise(name):
    if name == "embeddings" and not find_spec("fastai"):
        pytest.skip("needs fastai")
    assert not beats_chance(HONEST[name])


@pytest.mark.parametrize("name", LEAKY)
def test_the_same_test_catches_a_leak(name):
    assert beats_chance(LEAKY[name])
