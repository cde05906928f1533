"A helper changes neither what it is given nor the process that it runs in, and it does not warn."

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from tabcourse import extrapolation, features, importance, interpret
from tabcourse.boosting import BoostedRegressor
from tabcourse.embeddings import NeuralRegressor
from tabcourse.forests import ForestRegressor, tree_predictions
from tabcourse.stacking import Stack
from tabcourse.tables import TableEncoder, add_date_parts, describe
from tabcourse.validation import cross_predict, split_by_time


def forest():
    return make_pipeline(TableEncoder(), ForestRegressor(8, random_state=0))


def network():
    pytest.importorskip("fastai")
    return NeuralRegressor((4,), epochs=1, n_seeds=1, random_state=0)


HELPERS = {
    "describe": lambda X, y: describe(X),
    "add_date_parts": lambda X, y: add_date_parts(X, "sold"),
    "TableEncoder": lambda X, y: TableEncoder(missing_values={"a": [X["a"][0]]}).fit_transform(X),
    "split_by_time": lambda X, y: split_by_time(X, "sold", "2021-01-01")[0],
    "cross_predict": lambda X, y: cross_predict(forest(), X, y, "rmsle", 2, "shop", X_test=X).test,
    "ForestRegressor": lambda X, y: tree_predictions(forest().fit(X, y), X),
    "permutation": lambda X, y: importance.permutation_importance(forest().fit(X, y), X, y, 1),
    "drop_column_scores": lambda X, y: importance.drop_column_scores(forest(), X, y, ["a"], cv=2),
    "rank_correlations": lambda X, y: importance.rank_correlations(X),
    "find_leaks": lambda X, y: importance.find_leaks(X, y),
    "dependence": lambda X, y: interpret.partial_dependence(forest().fit(X, y), X, "shop").average,
    "local effects": lambda X, y: interpret.accumulated_local_effects(forest().fit(X, y), X, "a"),
    "contributions": lambda X, y: interpret.contributions(forest().fit(X, y), X).by_column,
    "out_of_range": lambda X, y: extrapolation.out_of_range(X, X),
    "domain_shift": lambda X, y: extrapolation.domain_shift(X, X).importance,
    "DetrendedRegressor": lambda X, y: extrapolation.DetrendedRegressor(forest()).fit(X, y).predict(X),
    "NeuralRegressor": lambda X, y: network().fit(X, y).predict(X),
    "BoostedRegressor": lambda X, y: BoostedRegressor(n_estimators=5, random_state=0).fit(X, y).predict(X),
    "LexicalEncoder": lambda X, y: features.LexicalEncoder().fit_transform(X)["grade"],
    "CombinationEncoder": lambda X, y: features.CombinationEncoder().fit_transform(X, y)["shop_target"],
    "ClusterDistances": lambda X, y: features.ClusterDistances(2).fit_transform(X)["cluster_0"],
    "Stack": lambda X, y: Stack([{"forest": forest()}, {"line": Ridge()}], cv=2).fit(X, y).predict(X),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", HELPERS)
def test_a_cell_can_be_run_twice(simulate, name):
    X, y, random = simulate(0, 120)
    X, y = X.assign(grade=random.choice(["A", "B", "AA"], 120)), np.exp(y)
    X_before, y_before = X.copy(), y.copy()
    first = pd.DataFrame(HELPERS[name](X, y)).copy()
    assert_frame_equal(X, X_before)
    assert_series_equal(y, y_before)
    assert not X.attrs and pd.DataFrame(HELPERS[name](X, y)).equals(first)


def test_no_pandas_option_changes_even_when_fastai_is_used():
    script = f"""
import numpy, pandas

before = pandas.describe_option(_print_desc=False)
from tabcourse import compete, embeddings, extrapolation, files, histories, interpret, trees, tuning

if {bool(find_spec("fastai"))}:
    embeddings.NeuralRegressor((2,), epochs=1, n_seeds=1).fit(numpy.eye(4), range(4))
assert pandas.describe_option(_print_desc=False) == before
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")
