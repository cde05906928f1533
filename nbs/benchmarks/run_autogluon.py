"""Run by AutoGluon's own Python, with a folder, a target and a metric. Writes the test predictions there."""

import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor

folder, target, metric = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
train, test = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test"))
if metric == "rmsle":  # it has no such metric, so it gets the equivalent
    train[target] = np.log1p(train[target])
has_classes = metric in ("log_loss", "roc_auc")
predictor = TabularPredictor(
    target,
    problem_type=None if has_classes else "regression",
    eval_metric={"rmsle": "rmse"}.get(metric, metric),
    path=str(folder / "models"),
    verbosity=0,
)
started = perf_counter()
predictor.fit(train, time_limit=60)
seconds = perf_counter() - started
if has_classes:
    predictions = predictor.predict_proba(test).sort_index(axis=1)
else:
    predictions = np.expm1(predictor.predict(test)) if metric == "rmsle" else predictor.predict(test)
np.savez(folder / "result.npz", predictions=predictions, seconds=seconds)
