"Drawings and explanations on the inputs that other tools stumble over."

import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager
from matplotlib.colors import same_color
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from tabcourse.importance import cluster_columns
from tabcourse.interpret import partial_dependence
from tabcourse.trees import draw_splits


@pytest.mark.parametrize("model", [DecisionTreeRegressor(), LinearRegression()])
def test_dependence_on_a_column_of_integers(model):
    X = pd.DataFrame({"code": np.int8([0, 1, 2] * 4)})
    model.fit(X, 10.0 * X["code"])
    assert partial_dependence(model, X, "code").average.to_dict() == pytest.approx({0: 0, 1: 10, 2: 20})
    assert partial_dependence(model, X, "code", [1.9]).average.iloc[0] > 18  # and not cut down to 1


def test_a_column_and_its_negative_are_joined_at_once_and_coloured(random):
    X = pd.DataFrame(random.normal(size=(100, 2)), columns=["a", "b"])
    ax = cluster_columns(X.assign(minus_a=-X["a"]))
    [redundant] = [links for links in ax.collections if same_color(links.get_color()[0], "C1")]
    assert [link[:, 0].max() for link in redundant.get_segments()] == pytest.approx([0], abs=1e-9)


def test_a_tree_is_drawn_with_only_the_fonts_that_matplotlib_brings(monkeypatch, caplog):
    "Matplotlib logs a missing font, which a filter on warnings does not see."
    bundled = [font for font in font_manager.fontManager.ttflist if font.name.startswith("DejaVu")]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", bundled)
    X = pd.DataFrame({"x": np.arange(20.0)})
    assert "<svg" in draw_splits(DecisionTreeRegressor().fit(X, X["x"]), X, X["x"], max_depth=1).svg
    assert caplog.messages == []
