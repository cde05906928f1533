"What a target is taken for, the scale that it is scored on, and the folds that keep it out of its own features."

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import root_mean_squared_log_error
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tabcourse.features import CombinationEncoder
from tabcourse.tables import TableEncoder
from tabcourse.validation import cross_predict, leaderboard


def test_the_estimator_says_what_zeros_and_ones_are(random):
    X, y = random.normal(size=(60, 1)), np.arange(60) % 2
    assert cross_predict(DecisionTreeClassifier(), X, y).scores.name == "log_loss"
    assert cross_predict(DecisionTreeRegressor(), X, y).scores.name == "rmse"


def test_whole_number_prices_are_not_classes_to_scikit_learns_encoder(random):
    X, prices = pd.DataFrame({"shop": random.choice(list("abc"), 200)}), 100 * random.integers(1, 5, 200)
    result = cross_predict(make_pipeline(TargetEncoder(), Ridge()), X, prices, cv=2)
    assert [model[-1].n_features_in_ for model in result.models] == [1, 1]


def test_negative_predictions_are_scored_as_zero_under_rmsle():
    X, y = pd.DataFrame({"x": np.arange(40.0)}), np.maximum(np.arange(40.0) - 25, 0)
    result = cross_predict(LinearRegression(), X, y)
    assert result.oof.min() < -1
    assert leaderboard({"line": result}, y, "rmsle")["rmsle"]["line"] == pytest.approx(
        root_mean_squared_log_error(y, result.oof.clip(lower=0))
    )


class Recorder(DummyRegressor):
    def fit(self, X, y):
        self.seen_ = X
        return super().fit(X, y)


@pytest.mark.parametrize("by", ["person", "time"])
def test_target_means_follow_the_outer_folds(by):
    "Each person has their own target, so a mean that has seen their other rows gives it away."
    person = np.arange(240) // 6
    X, y = pd.DataFrame({"person": [f"p{i}" for i in person]}), pd.Series(person % 2.0)
    model = make_pipeline(CombinationEncoder(encode="target", smoothing=0), TableEncoder(), Recorder())

    def share_given_away(**options):
        seen = cross_predict(model, X, y, **options).models[-1][-1].seen_["person_target"]
        return np.isclose(seen, y[seen.index], atol=1e-4).mean()

    options = {"groups": "person"} if by == "person" else {"cv": TimeSeriesSplit(3)}
    assert share_given_away(**options) < 0.1 < 0.9 < share_given_away()
