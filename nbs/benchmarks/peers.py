"""Small jobs that pandas, scikit-learn or XGBoost can do too, as a pair of calls: ours, and the peer's."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from every_call import simulated
from sklearn import inspection
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeRegressor
from skrub import DatetimeEncoder

from tabcourse.boosting import BoostedRegressor
from tabcourse.features import ClusterDistances, CombinationEncoder
from tabcourse.files import read_table, write_submission
from tabcourse.importance import permutation_importance, rank_correlations
from tabcourse.interpret import partial_dependence
from tabcourse.tables import TableEncoder, add_date_parts, describe
from tabcourse.trees import best_split
from tabcourse.validation import cross_predict


def pairs(rows: int, folder: Path) -> dict[tuple[str, str], tuple[Callable[[], Any], Callable[[], Any]]]:
    "By our name and the peer's."
    dated, y = simulated(rows, 10, 50, 0)
    X, path = dated.drop(columns="sold"), folder / "train.csv"
    dated.to_csv(path, index=False)
    text, numbers = list(X.select_dtypes(exclude="number")), list(X.select_dtypes("number"))
    encoded, sample = TableEncoder().fit_transform(X), pd.DataFrame({"id": X.index, "y": 0})
    encoder = make_column_transformer(
        (OrdinalEncoder(), text), (SimpleImputer(strategy="median", add_indicator=True), numbers)
    )
    clusters = make_pipeline(SimpleImputer(), StandardScaler(), KMeans(25, random_state=0))
    shared = {"n_estimators": 50, "learning_rate": 0.2, "subsample": 0.8, "colsample_bytree": 0.6}
    booster = BoostedRegressor(early_stopping_rounds=None, **shared).fit(X, y)
    as_categories = dict.fromkeys(text, "category")
    plain = xgboost.XGBRegressor(enable_categorical=True, **shared).fit(X.astype(as_categories), y)
    few, grid, folds = X[:20_000], np.linspace(0.2, 4, 30), KFold(5, shuffle=True, random_state=0)
    return {
        ("read_table", "read_csv"): (lambda: read_table(path), lambda: pd.read_csv(path)),
        ("write_submission", "to_csv"): (
            lambda: write_submission(y, sample, folder / "ours.csv", X.index),
            lambda: sample.assign(y=y).to_csv(folder / "theirs.csv", index=False),
        ),
        ("describe", "DataFrame.describe"): (lambda: describe(dated), lambda: dated.describe(include="all")),
        ("add_date_parts", "skrub"): (
            lambda: add_date_parts(dated, "sold"),
            lambda: DatetimeEncoder(add_weekday=True, add_day_of_year=True).fit_transform(
                pd.to_datetime(dated["sold"])
            ),
        ),
        ("TableEncoder", "ColumnTransformer"): (
            lambda: TableEncoder().fit_transform(X),
            lambda: encoder.fit_transform(X),
        ),
        ("cross_predict", "cross_val_predict"): (
            lambda: cross_predict(Ridge(), encoded, y, cv=folds),
            lambda: cross_val_predict(Ridge(), encoded, y, cv=folds),
        ),
        ("best_split", "a stump"): (
            lambda: best_split(encoded, y),
            lambda: DecisionTreeRegressor(max_depth=1).fit(encoded, y),
        ),
        ("rank_correlations", "DataFrame.corr"): (
            lambda: rank_correlations(few[numbers]),
            lambda: few[numbers].corr("spearman"),
        ),
        ("CombinationEncoder", "TargetEncoder"): (
            lambda: CombinationEncoder(text, 1, "target").fit_transform(X, y),
            lambda: TargetEncoder(target_type="continuous").fit_transform(X[text], y),
        ),
        ("ClusterDistances", "KMeans"): (
            lambda: ClusterDistances().fit_transform(X),
            lambda: clusters.fit_transform(X[numbers]),
        ),
        ("booster, fit", "XGBRegressor"): (
            lambda: booster.fit(X, y),
            lambda: plain.fit(X.astype(as_categories), y),
        ),
        ("booster, predict", "XGBRegressor"): (
            lambda: booster.predict(X),
            lambda: plain.predict(X.astype(as_categories)),
        ),
        ("booster, permutation_importance", "scikit-learn"): (
            lambda: permutation_importance(booster, few, y[: len(few)], 2),
            lambda: inspection.permutation_importance(booster, few, y[: len(few)], n_repeats=2),
        ),
        ("booster, partial_dependence", "scikit-learn"): (
            lambda: partial_dependence(booster, few, "c0", grid),
            lambda: inspection.partial_dependence(
                booster, few, ["c0"], custom_values={"c0": grid}, kind="both"
            ),
        ),
    }
