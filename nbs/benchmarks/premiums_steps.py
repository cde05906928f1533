"""The Premiums case at full size, once with tabcourse and once with its peers."""

from __future__ import annotations

import resource
import warnings
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline

from tabcourse.datasets import simulate_competition

FOREST = {
    "n_estimators": 40,
    "max_samples": 200_000,
    "max_features": 0.5,
    "min_samples_leaf": 5,
    "n_jobs": 2,
    "random_state": 0,
}
DROPPED, VARIED, SPLIT = ["id", "Health Score"], ["Annual Income", "Credit Score", "Health Score"], 960_000


class Stopwatch:
    def __init__(self) -> None:
        self.last, self.seconds = perf_counter(), dict[str, float]()

    def lap(self, step: str) -> None:
        self.seconds[f"{step} (s)"], self.last = perf_counter() - self.last, perf_counter()

    def report(self, error: float) -> dict[str, float]:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        return self.seconds | {"total (s)": sum(self.seconds.values()), "peak (GB)": peak, "RMSLE": error}


def _table() -> tuple[pd.DataFrame, pd.Series]:
    X = simulate_competition("premiums", 1_200_000).train
    return X, np.log1p(X.pop("Premium Amount"))


def ours() -> dict[str, float]:
    from tabcourse.forests import ForestRegressor
    from tabcourse.importance import drop_column_scores, split_importance
    from tabcourse.interpret import contributions, partial_dependence
    from tabcourse.tables import TableEncoder

    (X, y), watch = _table(), Stopwatch()
    encoder = TableEncoder()
    train, valid = encoder.fit_transform(X[:SPLIT]), encoder.transform(X[SPLIT:])
    watch.lap("prepare")
    forest = ForestRegressor(**FOREST).fit(train, y[:SPLIT])
    error, model = root_mean_squared_error(y[SPLIT:], forest.predict(valid)), make_pipeline(encoder, forest)
    watch.lap("forest")
    split_importance(model)
    watch.lap("importance")
    drop_column_scores(forest, train, y[:SPLIT], DROPPED)
    watch.lap("drop columns")
    for column in VARIED:
        partial_dependence(model, X[-2000:], column, grid=20)
    watch.lap("dependence")
    contributions(model, X[-1000:])
    watch.lap("explanations")
    return watch.report(error)


def theirs() -> dict[str, float]:
    warnings.simplefilter("ignore")
    from fastai.tabular.core import Categorify, FillMissing, TabularPandas, add_datepart, cont_cat_split
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.inspection import partial_dependence
    from treeinterpreter import treeinterpreter

    (X, y), watch = _table(), Stopwatch()
    X = add_datepart(X, "Policy Start Date")
    numbers, categories = cont_cat_split(X, 1)
    splits = list(range(SPLIT)), list(range(SPLIT, len(X)))
    table = TabularPandas(X, [Categorify, FillMissing], categories, numbers, splits=splits)
    train, valid = table.train.xs, table.valid.xs
    watch.lap("prepare")
    forest = RandomForestRegressor(**FOREST).fit(train, y[:SPLIT])
    error = root_mean_squared_error(y[SPLIT:], forest.predict(valid))
    watch.lap("forest")
    pd.Series(forest.feature_importances_, train.columns).sort_values()
    watch.lap("importance")
    for columns in [[], *DROPPED]:
        RandomForestRegressor(**FOREST, oob_score=True).fit(train.drop(columns=columns), y[:SPLIT])
    watch.lap("drop columns")
    for column in VARIED:
        partial_dependence(forest, valid[-2000:].astype(float), [column], grid_resolution=20, kind="both")
    watch.lap("dependence")
    treeinterpreter.predict(forest, valid[-1000:].to_numpy(), joint_contribution=True)
    watch.lap("explanations")
    return watch.report(error)
