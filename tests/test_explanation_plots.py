import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline

from tabcourse.forests import ForestClassifier, ForestRegressor
from tabcourse.interpret import (
    contributions,
    explore,
    plot_partial_dependence,
    plot_waterfall,
    waterfall_steps,
)
from tabcourse.tables import TableEncoder

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def models(houses):
    "The raw rows, a model of a target logged by hand, and the same model taking the log itself."
    X, y = houses
    pipeline = make_pipeline(TableEncoder(), ForestRegressor(5, random_state=0))
    return (
        X,
        pipeline.fit(X, y),
        TransformedTargetRegressor(pipeline, func=np.log, inverse_func=np.exp).fit(X, np.exp(y)),
    )


def test_steps_in_money_add_up_and_keep_their_sign(models):
    X, by_hand, by_itself = models
    for model, inverse in [(by_hand, np.exp), (by_itself, None)]:
        explained, row = contributions(model, X), X.index[7]
        steps, parts = waterfall_steps(explained, row, most=3, inverse=inverse), explained.by_column.loc[row]
        assert (
            steps["start"].iloc[0] == pytest.approx(np.exp(explained.bias))
            and steps.index[-1] == "5 other columns"
        )
        assert steps["start"].iloc[0] + steps["step"].sum() == pytest.approx(
            np.exp(explained.prediction[row])
        )
        assert np.allclose(steps["percent"], 100 * steps["step"] / steps["start"])
        top = parts.abs().idxmax()
        assert steps.index[0].startswith(f"{top} = ") and steps["percent"].iloc[0] == pytest.approx(
            100 * np.expm1(parts[top])
        )
        ax = plot_waterfall(explained, row, 3, inverse)
        assert np.allclose([bar.get_width() for bar in ax.patches], steps["step"])
    assert "percent" not in waterfall_steps(contributions(by_hand, X))
    with pytest.raises(ValueError, match="Leave out inverse"):
        plot_waterfall(explained, inverse=np.exp)
    with pytest.raises(ValueError, match="label of one row"):
        plot_waterfall(explained, -1)


def test_dependence_axes_show_money(models):
    X, by_hand, by_itself = models
    for ax in (
        plot_partial_dependence(by_hand, X, "depth", inverse=np.exp),
        plot_partial_dependence(by_itself, X, "depth"),
    ):
        lines = {line.get_label(): line for line in ax.lines}
        assert 50_000 < lines["Average"].get_ydata().mean() < 100_000 and "Average when missing" in lines


@pytest.mark.parametrize("column", ["$a_$", "when", "flag", "n", ["$a_$", "when"], ["n", "$a_$"]], ids=str)
def test_every_kind_of_column_draws_with_its_text_intact(column, random):
    X = pd.DataFrame(
        {
            "$a_$": ["$x_$", "y", None] * 20,
            "when": pd.date_range("2020", periods=60),
            "flag": [True, False] * 30,
            "n": pd.array([1, 2, None] * 20, "Int8"),
        }
    )
    model = make_pipeline(TableEncoder(), ForestClassifier(3)).fit(X, random.choice(["$p_$", "q", "r"], 60))
    ax = plt.subplots()[1]
    assert plot_partial_dependence(model, X, column, grid=6, label="$p_$", ax=ax) is ax
    ax.figure.canvas.draw()
    if column == "$a_$":
        assert [label.get_text() for label in ax.get_xticklabels()] == [r"\$x_\$", "y", "(missing)"]
    plot_waterfall(contributions(model, X, label="$p_$"), 2).figure.canvas.draw()


def test_explorer_redraws_when_a_slider_moves(models, monkeypatch):
    X, model, _ = models
    pictures = []

    class Handle:
        def __init__(self, picture, display_id):
            self.update(picture)

        def update(self, picture):
            pictures.append(picture.data)

    monkeypatch.setattr("IPython.display.display", Handle)
    area, wall, depth = explore(
        model, X, X.index[X["depth"].isna()][0], ["TLA", "wall", "depth"], inverse=np.exp
    ).children
    start = area.index
    assert depth.label == "missing"
    area.index = len(area.options) - 1
    area.index = start
    assert pictures[0].startswith(b"\x89PNG") and pictures[0] == pictures[2] != pictures[1]


@pytest.mark.parametrize("unknown", [-999, 9999])
def test_a_value_far_from_the_rest_gets_a_line_and_leaves_the_axis_to_them(random, unknown):
    X = pd.DataFrame({"days": np.where(random.random(500) < 0.3, unknown, random.integers(20, size=500))})
    model = ForestRegressor(5, random_state=0).fit(X, X["days"].replace(unknown, 50))
    ax = plot_partial_dependence(model, X, "days")
    [line] = [line for line in ax.lines if line.get_label() == f"Average at {unknown}"]
    assert list(line.get_ydata()) == [50, 50] and ax.get_ylim()[1] > 50
    assert -2 < ax.get_xlim()[0] < 0 and 19 < ax.get_xlim()[1] < 21
    assert len(plot_partial_dependence(model, X[X["days"] != unknown], "days", curves=0).lines) == 1
