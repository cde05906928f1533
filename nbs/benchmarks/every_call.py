"""Every public function that takes a table, ready to call on a simulated one of any shape."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from harness import added_memory
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tabcourse import (
    boosting,
    compete,
    embeddings,
    extrapolation,
    features,
    files,
    forests,
    histories,
    importance,
    interpret,
    stacking,
    tables,
    trees,
    tuning,
    validation,
)

SHAPES = {  # rows, columns, levels of the largest category, and classes
    "1,000": (1000, 10, 50, 0),
    "100,000": (100_000, 10, 50, 0),
    "1,000,000": (1_000_000, 10, 50, 0),
    "100 columns": (5000, 100, 50, 0),
    "1,000 columns": (5000, 1000, 50, 0),
    "100,000 levels": (300_000, 10, 100_000, 0),
    "50 classes": (100_000, 10, 50, 50),
}


def simulated(rows: int, columns: int, levels: int, classes: int) -> tuple[pd.DataFrame, pd.Series]:
    "A date as text, a large category, and then numbers with gaps and small categories, three to one."
    random = np.random.default_rng(7)
    day, shop = np.sort(random.integers(2000, size=rows)), random.permutation(np.arange(rows) % levels)
    table = {
        "sold": pd.date_range("2015-01-01", periods=2000).strftime("%Y-%m-%d").to_numpy()[day],
        "shop": np.char.add("shop ", shop.astype(str)),
    }
    for i in range(columns - 2):
        numbers = np.where(random.random(rows) < 0.05, np.nan, random.lognormal(size=rows).round(3))
        table[f"c{i}"] = random.choice(list("ABCDEF"), rows) if i % 4 == 3 else numbers
    X = pd.DataFrame(table)
    logs = np.log(X[["c0", "c1", "c2"]].fillna(1) + 0.01)
    y = (
        logs["c0"] * logs["c1"]
        + logs["c2"]
        + (X["c3"] == "B")
        + day / 1000
        + random.normal(size=levels)[shop]
    )
    y += 20 + random.normal(size=rows)
    return X, pd.qcut(y, classes, labels=False) if classes else y


def _drawn(plot: Callable[..., Any], *arguments: Any, **options: Any) -> None:
    figure = plot(*arguments, **options).figure
    figure.canvas.draw()
    plt.close(figure)


def calls(shape: tuple[int, int, int, int], folder: Path) -> dict[str, Callable[[], Any]]:
    "Call these in order: the later ones use the models that the earlier ones fit."
    (X, y), classes = simulated(*shape), shape[3] > 0
    encoder, label = tables.TableEncoder().fit(X), {"label": 0} if classes else {}
    encoded, (early, late) = encoder.transform(X), validation.split_by_time(X, "sold", "2019-01-01")
    array, pair, some = encoded.to_numpy(), ["shop", "c3"], ["c0", "shop"]
    forest = (forests.ForestClassifier if classes else forests.ForestRegressor)(
        6, min_samples_leaf=20, max_features=0.3, random_state=0
    )
    model, on_array = make_pipeline(tables.TableEncoder(), clone(forest)), clone(forest)
    line = LogisticRegression(max_iter=5, tol=1) if classes else Ridge()
    linear = make_pipeline(tables.TableEncoder(), StandardScaler(), line)
    booster = (boosting.BoostedClassifier if classes else boosting.BoostedRegressor)(
        n_estimators=10, random_state=0
    )
    small = {"layers": (32,), "epochs": 1, "n_seeds": 1, "random_state": 0}
    network = (embeddings.NeuralClassifier if classes else embeddings.NeuralRegressor)(**small)
    guesses = pd.DataFrame({i: y + np.random.default_rng(i).random(len(y)) for i in range(3)})
    sample, results = pd.DataFrame({"id": X.index, "y": 0}), {}
    X.to_csv(folder / "train.csv", index=False)

    def cross_predict() -> None:
        results["forest"] = validation.cross_predict(model, X, y, cv=2)
        results["linear"] = validation.cross_predict(linear, X, y, cv=2)

    return {
        "read_table": lambda: files.read_table(folder / "train.csv"),
        "write_submission": lambda: files.write_submission(y, sample, folder / "submission.csv", X.index),
        "describe": lambda: tables.describe(X),
        "add_date_parts": lambda: tables.add_date_parts(X, "sold"),
        "TableEncoder.fit_transform": lambda: tables.TableEncoder().fit_transform(X),
        "TableEncoder.transform": lambda: encoder.transform(X),
        "split_by_time": lambda: validation.split_by_time(X, "sold", "2019-01-01"),
        "best_split": lambda: trees.best_split(encoded, y),
        "forest, fit on raw rows": lambda: model.fit(X, y),
        "forest, fit on an array": lambda: on_array.fit(array, y),
        "forest, predict raw rows": lambda: model.predict(X),
        "forest, predict an array": lambda: on_array.predict(array),
        "cross_predict": cross_predict,
        "leaderboard": lambda: validation.leaderboard(results, y),
        "hill_climb": lambda: stacking.hill_climb(results, y),
        "draw_tree": lambda: _drawn(trees.draw_tree, model),
        "draw_splits": lambda: trees.draw_splits(model, X, y),
        "tree_predictions": lambda: forests.tree_predictions(model, X, **label),
        "plot_error_by_trees": lambda: _drawn(forests.plot_error_by_trees, model, X, y),
        "split_importance": lambda: importance.split_importance(model),
        "plot_importance": lambda: _drawn(importance.plot_importance, importance.split_importance(model)),
        "permutation_importance": lambda: importance.permutation_importance(model, X, y, 1),
        "drop_column_scores": lambda: importance.drop_column_scores(model, X, y, ["c0"]),
        "redundant_columns": lambda: importance.redundant_columns(X),
        "cluster_columns": lambda: _drawn(importance.cluster_columns, X),
        "find_leaks": lambda: importance.find_leaks(X, y),
        "contributions": lambda: interpret.contributions(model, X, **label),
        "plot_waterfall": lambda: _drawn(interpret.plot_waterfall, interpret.contributions(model, X[:1], **label)),
        "partial_dependence": lambda: interpret.partial_dependence(model, X, "shop", **label),
        "plot_partial_dependence": lambda: _drawn(interpret.plot_partial_dependence, model, X, some, **label),
        "accumulated_local_effects": lambda: interpret.accumulated_local_effects(model, X, "c0", **label),
        "out_of_range": lambda: extrapolation.out_of_range(early, late),
        "domain_shift": lambda: extrapolation.domain_shift(early, late),
        "DetrendedRegressor": lambda: extrapolation.DetrendedRegressor(make_pipeline(encoder, Ridge())).fit(X, y).predict(X),
        "booster, fit": lambda: booster.fit(X, y),
        "booster, predict": lambda: booster.predict(X),
        "booster, contributions": lambda: interpret.contributions(booster, X, **label),
        "booster, permutation_importance": lambda: importance.permutation_importance(booster, X, y, 1),
        "booster, plot_partial_dependence": lambda: _drawn(interpret.plot_partial_dependence, booster, X, "c0", **label),
        "rank_interactions": lambda: features.rank_interactions(booster),
        "network, fit": lambda: network.fit(X, y),
        "network, predict": lambda: network.predict(X),
        "network, contributions of a row": lambda: interpret.contributions(network, X[:1], background=X, **label),
        "plot_embedding": lambda: _drawn(embeddings.plot_embedding, network, "shop"),
        "EmbeddingEncoder": lambda: embeddings.EmbeddingEncoder(network).fit_transform(X, y),
        "LexicalEncoder": lambda: features.LexicalEncoder().fit_transform(X),
        "CombinationEncoder": lambda: features.CombinationEncoder(pair, target_type="multiclass" if classes else "auto").fit(X, y).transform(X),
        "ClusterDistances": lambda: features.ClusterDistances().fit_transform(X),
        "tune": lambda: tuning.tune(linear, {"C" if classes else "alpha": (0.1, 10.0)}, X, y, cv=2, trials=2),
        "Stack": lambda: stacking.Stack([{"forest": model, "linear": linear}, {"top": line}], cv=2).fit(X, y),
        "MedianBlend": lambda: stacking.MedianBlend().fit(guesses, y).predict(guesses),
        "PowerCorrection": lambda: stacking.PowerCorrection().fit(guesses, y).predict(guesses),
        "solve, given 10 s, or 30 for classes": lambda: compete.solve(X.assign(y=y), "y", "log_loss" if classes else "rmse", 30 if classes else 10),
        "exact_match": lambda: histories.exact_match(X[pair], X[pair]),
        "cut_histories": lambda: histories.cut_histories(X, "shop", early),
    }  # fmt: skip


def measured(name: str) -> pd.DataFrame:
    "The seconds and the added megabytes of each call on one of the `SHAPES`, once all code is loaded and compiled."
    rows = {}
    with TemporaryDirectory() as folder, redirect_stdout(StringIO()):
        for job, call in calls((3000, 10, 20, min(SHAPES[name][3], 3)), Path(folder)).items():
            if "solve" not in job:
                call()
        for job, call in calls(SHAPES[name], Path(folder)).items():
            started, megabytes = perf_counter(), added_memory(call)
            rows[job] = {"seconds": perf_counter() - started, "MB": max(megabytes, 0)}
    return pd.DataFrame(rows).T
