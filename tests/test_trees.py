import inspect
import re
import xml.etree.ElementTree as ET

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tabcourse.forests import ForestClassifier, ForestRegressor, tree_predictions
from tabcourse.tables import TableEncoder
from tabcourse.trees import best_split, draw_splits, draw_tree

AWKWARD = 'a$\\frac$ <b>"&'


def texts(ax):
    ax.figure.canvas.draw()
    return "|".join(text.get_text() for text in ax.texts)


def svg_text(drawing):
    return "".join(ET.fromstring(drawing.svg).itertext())


@given(st.integers(0, 10**6), st.integers(2, 60), st.integers(1, 5))
def test_best_split_gains_what_scikit_learn_gains(seed, rows, leaf):
    random = np.random.default_rng(seed)
    X, y = random.integers(6, size=(rows, 3)), random.normal(size=rows)
    split = best_split(X, y + 1e8, leaf)
    tree = DecisionTreeRegressor(max_depth=1, min_samples_leaf=leaf).fit(X, y).tree_
    assert (split is None) == (tree.node_count == 1)
    if split:
        assert split.gain == pytest.approx(tree.impurity * tree.n_node_samples @ [1, -1, -1], abs=1e-5)


def test_best_split_does_not_overflow_small_integers():
    assert best_split(pd.DataFrame({"x": np.int8([100, 120])}), np.int8([100, 127])).threshold == 110


@pytest.mark.parametrize(
    "values, message",
    [([1, None], "missing values .* in 'x'"), (["a", "b"], "TableEncoder"), ([1, np.inf], "infinity")],
)
def test_best_split_refuses(values, message):
    with pytest.raises(ValueError, match=message):
        best_split(pd.DataFrame({"x": values}), [1, 2])


def test_drawing_speaks_in_raw_terms():
    X = pd.DataFrame({"id": 10**9 + np.arange(4), "wall": ["wood", "brick", "brick", "wood"]})
    logged = TransformedTargetRegressor(DecisionTreeRegressor(), func=np.log, inverse_func=np.exp)
    ax = plt.subplots()[1]
    assert draw_tree(make_pipeline(TableEncoder(), logged).fit(X, [100, 50_000, 90_000, 100]), ax=ax) is ax
    assert all(part in texts(ax) for part in ["wall is\nbrick?", "id ≤ 1,000,000,001.5?", "90,000\n1 row"])


def test_drawing_says_where_gaps_go():
    X = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, np.nan]})
    assert "x ≤ 2.5\nor missing?" in texts(draw_tree(DecisionTreeRegressor().fit(X, [0, 0, 9, 9, 9, 9, 0])))
    assert "is known?" in texts(draw_tree(DecisionTreeRegressor().fit(X, [0] * 6 + [9])))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", [DecisionTreeClassifier(), ForestClassifier(2, random_state=0)])
def test_many_classes_and_awkward_names_draw_quietly_with_no_graphviz(model, monkeypatch, capfd):
    monkeypatch.setenv("PATH", "")
    X, y = (
        pd.DataFrame({AWKWARD: np.arange(360.0)}),
        pd.Series([f"${i // 30}$ <i>" for i in range(360)], name="$_$"),
    )
    model.fit(X, y)
    assert AWKWARD in texts(draw_tree(model))
    shown = svg_text(draw_splits(model, X, y, max_depth=1, title=AWKWARD + "\\"))
    assert AWKWARD + "\\" in shown and "$11$ <i>" in shown
    assert capfd.readouterr().err == ""


def test_draw_splits_takes_a_deep_forest_on_raw_rows_with_gaps(houses, tmp_path):
    X, y = houses
    model = make_pipeline(TableEncoder(fill=None), ForestRegressor(3, random_state=0)).fit(X, y)
    drawing = draw_splits(model, X, y, rows=50, tree=2)
    assert model[-1].feature_names_in_[model[-1][2].tree_.feature[0]] in svg_text(drawing)
    assert re.search(r"Plots \d\d of 3,000 rows", svg_text(drawing))
    walls = make_pipeline(TableEncoder(), DecisionTreeRegressor()).fit(X[["wall"]], y)
    assert "wall is in codes: 1 brick" in svg_text(draw_splits(walls, X, y))
    drawing.save(tmp_path / "tree.svg")
    assert "<image" not in (tmp_path / "tree.svg").read_text(encoding="utf-8")


def test_bad_models(houses):
    X, y = houses[0][["TLA"]], houses[1]
    with pytest.raises(NotFittedError):
        draw_tree(make_pipeline(TableEncoder(), DecisionTreeRegressor()))
    with pytest.raises(TypeError, match="given a Ridge"):
        draw_tree(Ridge().fit(X, y))
    with pytest.raises(ValueError, match="Lower max_depth"):
        draw_tree(DecisionTreeRegressor().fit(X, y), max_depth=None)
    with pytest.raises(ValueError, match="no split"):
        draw_splits(DecisionTreeRegressor().fit(X, y * 0), X, y)


@pytest.mark.skipif(
    "categorical_features" not in inspect.signature(DecisionTreeRegressor).parameters,
    reason="needs scikit-learn 1.10",
)
def test_splits_on_categories_are_never_misread():
    X, y = pd.DataFrame({"x": [0, 1, 2, 3] * 5}), [0, 9, 0, 9] * 5
    tree = DecisionTreeRegressor(max_depth=1, categorical_features=["x"]).fit(X, y)
    assert tree_predictions(tree, X)[0].tolist() == y
    with pytest.raises(ValueError, match="categorical_features"):
        draw_tree(tree)


def test_fifty_classes_are_drawn_with_the_rarest_pooled():
    X = pd.DataFrame({"size": np.arange(1000.0)})
    y = X["size"].astype(int) // 20
    assert "31 others" in svg_text(draw_splits(DecisionTreeClassifier().fit(X, y), X, y, max_depth=1))
