"The Kaggle starter notebook, on a folder laid out as Kaggle's inputs are."

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tabcourse import datasets
from tabcourse.classroom.authoring import run_notebook

STARTER = Path(__file__).parents[1] / "examples/kaggle_starter.ipynb"


@pytest.mark.slow
@pytest.mark.parametrize("target, metric", [("price", "rmsle"), ("is_ideal", "roc_auc"), ("cut", "log_loss")])
def test_the_starter_writes_a_good_submission(tmp_path, target, metric):
    table = datasets.load("diamonds").sample(900, random_state=0).rename_axis("id").reset_index()
    if target == "is_ideal":
        table[target] = (table.pop("cut") == "Ideal").astype(int)
    (folder := tmp_path / "input" / "gems").mkdir(parents=True)
    if wheel := os.environ.get("TABCOURSE_WHEEL"):
        shutil.copy(wheel, folder.parent)
    truth = table[600:].set_index("id")[target].sort_index()
    columns = sorted(truth.unique(), reverse=True) if target == "cut" else [target]
    table[:600].to_csv(folder / "train.csv", index=False)
    table[600:].drop(columns=target).to_csv(folder / "test.csv", index=False)
    pd.DataFrame(1000 if target == "price" else 0.2, truth.index, columns).to_csv(
        folder / ("sampleSubmission.csv.zip" if target == "cut" else "sample_submission.csv")
    )
    text = STARTER.read_text(encoding="utf-8")
    for old, new in {
        "/kaggle/input": folder.parent,
        "target": target,
        "rmse": metric,
        "submission.csv": tmp_path / "submission.csv",
    }.items():
        text = text.replace(json.dumps(f'"{old}"')[1:-1], json.dumps(repr(str(new)))[1:-1])
    (tmp_path / "starter.ipynb").write_text(text.replace("time_limit=600", "time_limit=8"), encoding="utf-8")
    run_notebook(tmp_path / "starter.ipynb")

    written = pd.read_csv(tmp_path / "submission.csv", index_col="id")
    assert list(written) == columns and written.index.equals(truth.index)
    if target == "cut":
        assert (written.idxmax(axis=1) == truth).mean() > 0.6
    else:
        assert np.corrcoef(written[target], truth)[0, 1] > 0.6
