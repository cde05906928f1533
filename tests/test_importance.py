import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline

from tabcourse.forests import ForestRegressor
from tabcourse.importance import (
    cluster_columns,
    drop_column_scores,
    find_leaks,
    plot_importance,
    redundant_columns,
    split_importance,
)
from tabcourse.tables import TableEncoder

many_seeds = pytest.mark.parametrize("seed", range(20))


@many_seeds
def test_a_clean_table_raises_no_alarm(simulate, seed):
    X, y, _ = simulate(seed, rows=[60, 300, 2000][seed % 3])
    for target in (y, np.exp(y), y > y.quantile(0.8), pd.qcut(y, 3, labels=list("abc"))):
        assert find_leaks(X, target).empty
    assert redundant_columns(X) == []


@many_seeds
def test_planted_leaks_are_found(simulate, seed):
    X, y, random = simulate(seed)
    copy = np.exp(y + random.normal(0, 0.1 * y.std(), len(y)))
    assert find_leaks(X.assign(leak=-copy), y).index.tolist() == ["leak"]
    is_high = y > y.quantile(0.8)
    assert find_leaks(X.assign(leak=np.where(is_high, "closed", "open")), is_high).index.tolist() == ["leak"]
    assert find_leaks(X.assign(leak=X["noise"].where(is_high)), is_high)["reason"].to_dict() == {
        "leak": "its gaps give the target away"
    }
    parts = pd.DataFrame(random.gamma(2, 50, size=(len(X), 10))).add_prefix("part")
    total = parts.sum(axis=1).round(2)
    assert (
        set(find_leaks(X.join(parts), total).index)
        == set(find_leaks(X.join(parts), np.log(total)).index)
        == set(parts)
    )


@many_seeds
def test_a_planted_redundant_pair_is_found(simulate, seed):
    X, _, random = simulate(seed)
    assert redundant_columns(X.assign(twin=-np.exp(X["a"] + random.normal(0, 0.1, len(X))))) == [
        ["a", "twin"]
    ]


def test_small_tables_and_gaps_hide_nothing(simulate):
    X, y, _ = simulate(0)
    assert all("copy" in find_leaks(X.assign(copy=y)[:rows], y[:rows]).index for rows in (25, 40))
    assert redundant_columns(X.assign(twin=X["a"].where(X["noise"] > 0))) == [["a", "twin"]]


def test_dendrogram_joins_a_negative_and_notes_a_constant(simulate):
    X = simulate(0)[0]
    ax = cluster_columns(X.assign(**{"$-a$": -X["a"], "same": 1, "empty": None}))
    ax.figure.canvas.draw()
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert abs(names.index("a") - names.index(r"\$-a\$")) == 1 and len(names) == X.shape[1] + 1
    assert "Left out as constant: 'same', 'empty'" in ax.get_xlabel()


def test_split_importance_is_scikit_learns(simulate):
    X, y, _ = simulate(0)
    forest = RandomForestRegressor(5).fit(X[["a", "b", "gappy"]], y)
    table = split_importance(forest)
    assert np.allclose(table["importance"][["a", "b", "gappy"]], forest.feature_importances_)
    ax = plot_importance(table, most=2)
    assert [bar.get_width() for bar in ax.patches] == table["importance"][
        :2
    ].tolist() and "top 2 of 3" in ax.get_xlabel()


@pytest.mark.parametrize(
    "last, options",
    [
        (ForestRegressor(30), {}),
        (RandomForestRegressor(30), {}),
        (RandomForestRegressor(30, ccp_alpha=1e-4), {}),
        (RandomForestClassifier(40, min_samples_leaf=10), {}),
        (ForestRegressor(30), {"metric": "rmsle"}),
        (ExtraTreesRegressor(10, random_state=0), {}),
        (Ridge(), {"groups": "shop"}),
    ],
    ids=str,
)
def test_twins_are_missed_only_together(simulate, last, options):
    X, y, _ = simulate(1, rows=600)
    y = y > 0 if hasattr(last, "predict_proba") else np.exp(y / 4 + 3)
    model = make_pipeline(TableEncoder(order={"shop": sorted(set(X["shop"]))}), last)
    change = drop_column_scores(
        model, X.assign(twin=-X["a"]), y, ["a", "twin", "shop", ["a", "twin"]], **options
    )["change"]
    assert change.index.tolist() == ["(nothing)", "a", "twin", "shop", "a + twin"]
    assert change["a + twin"] > 3 * change[["a", "twin"]].abs().max() and not hasattr(last, "n_features_in_")


def test_drop_column_scores_are_real_refits(simulate):
    X, y, _ = simulate(2)
    X, forest = X[["a", "b", "noise"]], ForestRegressor(60, oob_score=True, random_state=0)
    scores = drop_column_scores(forest, X, y)["rmse"]
    for column in X:
        assert scores[column] == pytest.approx(
            root_mean_squared_error(y, clone(forest).fit(X.drop(columns=column), y).oob_prediction_), rel=0.02
        )
    with pytest.raises(ValueError, match="no features left"):
        drop_column_scores(forest, X, y, [list(X)])


def test_categories_with_the_same_gaps_are_redundant(random):
    from tabcourse.importance import redundant_columns

    X = pd.DataFrame(random.choice(["no", "yes"], (500, 3)), columns=["coupler", "tracks", "cab"])
    X.loc[50:, ["coupler", "tracks"]] = None
    assert redundant_columns(X) == [["coupler", "tracks"]]
