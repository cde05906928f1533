"Contributions, dependence and importance, against independent calculations."

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import inspection
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tabcourse.boosting import BoostedRegressor
from tabcourse.engine.what_if import WhatIf
from tabcourse.forests import ForestClassifier, ForestRegressor
from tabcourse.importance import permutation_importance, split_importance
from tabcourse.interpret import accumulated_local_effects, contributions, partial_dependence
from tabcourse.tables import TableEncoder

REGRESSORS = [DecisionTreeRegressor(), RandomForestRegressor(4), ExtraTreesRegressor(4), ForestRegressor(4)]
CLASSIFIERS = [
    DecisionTreeClassifier(),
    RandomForestClassifier(4),
    ExtraTreesClassifier(4),
    ForestClassifier(4),
]
NUMBERS = ["Coupler_System", "size", "noise"]
STEPS = {
    "ours": lambda: TableEncoder(),
    "ours, gaps left": lambda: TableEncoder(fill=None),
    "one-hot": lambda: make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", min_frequency=30, drop="if_binary"), ["Coupler"]),
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), NUMBERS),
    ),
    "then selected": lambda: make_pipeline(TableEncoder(), VarianceThreshold()),
    "mixed": lambda: make_column_transformer((PCA(1), [1, 3]), (TableEncoder(), ["Coupler", "size"])),
    "products": lambda: make_column_transformer(
        (PolynomialFeatures(include_bias=False), ["noise", "Coupler_System"]), ("passthrough", ["size"])
    ),
    "a column added": lambda: make_pipeline(
        FunctionTransformer(lambda X: X.assign(extra=X["size"] * X["noise"])), TableEncoder()
    ),
    "unknown": lambda: FunctionTransformer(lambda X: np.c_[X["size"] * X["noise"], X["Coupler_System"]]),
}
each_step = pytest.mark.parametrize("step", STEPS)


@pytest.fixture
def table(random):
    X = pd.DataFrame(
        {
            "Coupler": random.choice(
                ["System", "None", "Manual", "rare", "rarer"], 400, p=[0.4, 0.3, 0.24, 0.03, 0.03]
            ),
            "Coupler_System": random.integers(9, size=400).astype(float),
            "size": np.where(random.random(400) < 0.1, np.nan, random.normal(size=400)),
            "noise": random.normal(size=400),
            "sold": (
                pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=400), "D")
            ).astype(str),
        },
        index=random.permutation(400) + 1000,
    )
    return X, (
        3 * (X["Coupler"] == "System")
        + 2 * X["size"].fillna(1)
        + X["Coupler_System"] / 4
        + random.normal(size=400)
    ).rename("y")


def fitted(step, last, X, y):
    return (
        make_pipeline(STEPS[step](), last)
        .set_params(**{f"{type(last).__name__.lower()}__random_state": 0})
        .fit(X, y)
    )


def classes(y, count):
    return pd.qcut(y, count, labels=["a", "b", "c"][:count]).astype(str)


@each_step
@pytest.mark.parametrize("last", REGRESSORS, ids=repr)
def test_contributions_add_up(table, step, last):
    X, y = table
    model = fitted(step, last, X[:300], y[:300])
    explained = contributions(model, X.iloc[:, ::-1])
    assert np.abs(explained.bias + explained.by_column.sum(axis=1) - model.predict(X)).max() < 1e-9
    assert np.allclose(explained.prediction, model.predict(X)) and explained.by_column.index.equals(X.index)
    assert list(explained.by_column) == list(X) or step in ("mixed", "products", "a column added", "unknown")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("last", CLASSIFIERS, ids=repr)
def test_contributions_are_treeinterpreters_summed_by_raw_column(table, last, count):
    from treeinterpreter import treeinterpreter

    X, y = table
    model = fitted("ours", last, X, classes(y, count))
    _, bias, theirs = treeinterpreter.predict(model[-1], model[0].transform(X[:30]).to_numpy())
    for place, label in enumerate(model.classes_):
        ours = contributions(model, X[:30], label=label)
        by_source = pd.DataFrame(theirs[:, :, place].T).groupby(list(model[0].sources_.values())).sum().T
        assert np.allclose(ours.by_column, by_source[list(X)], atol=1e-12) and ours.bias == pytest.approx(
            bias[0, place]
        )
        assert (
            np.abs(ours.prediction - model.predict_proba(X[:30])[:, place]).max() < 1e-9
            and ours.scale == "probability"
        )


@pytest.mark.filterwarnings("ignore")
def test_regression_contributions_are_shaps_approximate_ones(table):
    import shap

    X, y = table[0][NUMBERS].fillna(0), table[1]
    forest = RandomForestRegressor(5, random_state=0).fit(X, y)
    assert np.allclose(
        contributions(forest, X).by_column, shap.TreeExplainer(forest).shap_values(X, approximate=True)
    )


def test_features_are_traced_by_structure_and_not_by_name(table):
    X = table[0]
    for column, y in [
        ("Coupler", X["Coupler"] == "System"),
        ("Coupler_System", X["Coupler_System"]),
        ("size", X["size"].isna()),
    ]:
        model = fitted("one-hot", DecisionTreeRegressor(), X, y * 1.0)
        assert split_importance(model)["importance"][column] == pytest.approx(1)
        assert contributions(model, X).by_column.drop(columns=column).abs().max(axis=None) < 1e-12
    added = fitted("a column added", DecisionTreeRegressor(), X, table[1])
    assert list(contributions(added, X).by_column) == [*X, "extra"]
    mixed = fitted("products", DecisionTreeRegressor(), X, table[1])
    assert set(split_importance(mixed).index) == {*X, "polynomialfeatures__noise Coupler_System"}


@each_step
@pytest.mark.parametrize("column", ["Coupler", "size", "sold", ["noise", "Coupler_System"]], ids=str)
def test_dependence_is_what_setting_the_column_gives(table, step, column):
    X, y = table
    model = fitted(step, ForestRegressor(3), X, y)
    result = partial_dependence(model, X.iloc[:50, ::-1], column, grid=9 if isinstance(column, list) else 5)
    for point in result.grid:
        values = dict(zip(column, point)) if isinstance(column, list) else {column: point}
        assert np.allclose(result.individual[point], model.predict(X[:50].assign(**values)))
    assert np.allclose(result.average, result.individual.mean()) and result.individual.index.equals(
        X.index[:50]
    )


@pytest.mark.parametrize(
    "model",
    [*REGRESSORS, *CLASSIFIERS, HistGradientBoostingRegressor(max_iter=5), LogisticRegression()],
    ids=repr,
)
def test_dependence_is_scikit_learns_brute_method(table, model):
    X, is_classes = table[0][NUMBERS].fillna(0), hasattr(model, "predict_proba")
    model.fit(X, classes(table[1], 3) if is_classes else table[1])
    theirs = inspection.partial_dependence(
        model, X, ["size"], method="brute", kind="both", grid_resolution=70
    )
    ours = partial_dependence(
        model, X, "size", grid=theirs["grid_values"][0], label="c" if is_classes else None
    )
    assert np.allclose(ours.individual, theirs["individual"][-1], atol=1e-9) and np.allclose(
        ours.average, theirs["average"][-1]
    )


def test_dependence_is_in_the_targets_units_and_takes_arrays(table):
    X, y = table[0][NUMBERS].to_numpy(), np.exp(table[1] / 4)
    model = TransformedTargetRegressor(RandomForestRegressor(3), func=np.log, inverse_func=np.exp).fit(X, y)
    curve = partial_dependence(model, X, "x0", grid=[2, np.nan]).individual
    assert np.allclose(
        curve.T, [model.predict(np.c_[np.full(400, value), X[:, 1:]]) for value in (2, np.nan)]
    )
    explained = contributions(model, X)
    assert explained.scale == "log" and np.allclose(np.exp(explained.prediction), model.predict(X))


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_dependence_names_levels_and_labels_the_missing(dtype):
    X = pd.DataFrame({"size": pd.Series(["large", "small", None, "medium"] * 5, dtype=dtype)})
    model = make_pipeline(
        TableEncoder(order={"size": ["small", "medium", "large"]}), DecisionTreeRegressor()
    ).fit(X, [3, 1, 9, 2] * 5)
    assert list(partial_dependence(model, X, "size").average.items()) == [
        ("small", 1),
        ("medium", 2),
        ("large", 3),
        ("(missing)", 9),
    ]
    assert partial_dependence(model, X, "size", ["large", None]).average.to_dict() == {
        "large": 3,
        "(missing)": 9,
    }


def test_grids_of_levels():
    X = pd.DataFrame({"size": ["large", "small", None, "large"]})
    model = make_pipeline(TableEncoder(), DecisionTreeRegressor()).fit(X, [3, 1, 9, 3])
    first = partial_dependence(model, X, "size")
    assert partial_dependence(model, X, 0, first.grid).average.equals(first.average)
    assert partial_dependence(model, X[:1], "size").average.to_dict() == {"large": 3, "small": 1}
    with pytest.raises(ValueError, match="Did you mean 'small'"):
        partial_dependence(model, X, "size", ["Small"])


def test_local_effects_recover_a_slope_despite_a_twin(random):
    X = pd.DataFrame({"a": (a := random.normal(size=2000)), "b": a + random.normal(0, 0.1, 2000)})
    effect = accumulated_local_effects(LinearRegression().fit(X, 3 * X["a"] - X["b"]), X, "a")
    assert np.allclose(np.diff(effect) / np.diff(effect.index), 3) and abs(effect.iloc[10]) < 0.2


class Opaque:
    "Hides a model's trees, which forces the plain route."

    def __init__(self, model):
        self.model = model

    def __sklearn_is_fitted__(self):
        return True

    def __getattr__(self, name):
        return getattr(self.model, name)


@each_step
@pytest.mark.parametrize("count", [0, 2, 3])
def test_fast_permutation_is_the_plain_one(table, step, count):
    X, y = table[0], classes(table[1], count) if count else table[1]
    model = fitted(
        step, (ForestClassifier if count else ExtraTreesRegressor)(4, min_samples_leaf=8), X[:200], y[:200]
    )
    options = {
        "columns": [*X, ["size", "noise"], ["noise", "Coupler_System"]],
        "n_repeats": 2,
    }
    fast, plain = (
        permutation_importance(model, X.iloc[:, ::-1], y, **options),
        permutation_importance(Opaque(model), X, y, **options),
    )
    assert np.allclose(fast, plain.loc[fast.index], atol=1e-9) and fast["importance"].is_monotonic_decreasing


@given(st.integers(0, 10**6), st.sampled_from([1, 40, 700]), st.sampled_from([1, 2, 30]))
def test_fast_routes_on_random_trees(seed, rows, levels):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        np.where(random.random((rows, 3)) < 0.2, np.nan, random.integers(levels, size=(rows, 3)) / 7),
        columns=list("abc"),
    )
    y, grid = random.normal(size=rows), [*random.permutation(70) / 14, np.nan]
    forest = ForestRegressor(3, random_state=seed).fit(X, y)
    assert np.allclose(contributions(forest, X).prediction, forest.predict(X))
    assert np.allclose(
        partial_dependence(forest, X[:20], "b", grid).individual.T,
        [forest.predict(X[:20].assign(b=value)) for value in grid],
    )
    fast, plain = (permutation_importance(model, X, y, 1).sort_index() for model in (forest, Opaque(forest)))
    assert np.allclose(fast, plain)


@pytest.mark.parametrize("metric, scorer", [("rmse", "neg_root_mean_squared_error"), ("roc_auc", "roc_auc")])
def test_permutation_agrees_with_scikit_learn_within_its_noise(table, metric, scorer):
    X, y = table[0], table[1] if metric == "rmse" else classes(table[1], 2)
    model = fitted(
        "ours", ForestRegressor(10) if metric == "rmse" else ForestClassifier(10), X[:200], y[:200]
    )
    theirs = inspection.permutation_importance(
        model, X[200:], y[200:], scoring=scorer, n_repeats=15, random_state=1
    )
    ours = permutation_importance(model, X[200:], y[200:], 15, metric).loc[list(X)]
    assert np.all(
        np.abs(ours["importance"] - theirs.importances_mean) < 4 * theirs.importances_std * np.sqrt(2 / 15)
    )


HELPERS = {
    "contributions": lambda model, X, y: contributions(model, X),
    "partial_dependence": lambda model, X, y: partial_dependence(model, X, "size"),
    "permutation_importance": permutation_importance,
}


@pytest.mark.parametrize("helper", HELPERS.values(), ids=HELPERS)
def test_bad_models_and_frames(table, helper):
    X, y = table
    with pytest.raises(NotFittedError, match="fit"):
        helper(make_pipeline(TableEncoder(), ForestRegressor()), X, y)
    with pytest.raises(ValueError, match="lacks the column 'noise'.*'Noise': rename"):
        helper(fitted("one-hot", DecisionTreeRegressor(), X, y), X.rename(columns={"noise": "Noise"}), y)
    with pytest.raises(ValueError, match="TableEncoder"):
        helper(DecisionTreeRegressor().fit(X[NUMBERS], y), X.assign(noise="text"), y)


def test_bad_requests(table):
    X, y = table
    model = fitted("ours", ForestClassifier(2), X, classes(y, 3))
    with pytest.raises(ValueError, match="Did you mean 'size'"):
        partial_dependence(model, X, "Sise", label="a")
    with pytest.raises(ValueError, match="Did you mean 'size'"):
        permutation_importance(model, X, classes(y, 3), columns=["Sise"])
    with pytest.raises(ValueError, match="label=.*'a', 'b', 'c'"):
        contributions(model, X)
    with pytest.raises(
        TypeError, match="random forest or extra trees.*given a HistGradientBoostingRegressor"
    ):
        split_importance(HistGradientBoostingRegressor(max_iter=2).fit(X[NUMBERS], y))


@pytest.mark.parametrize("last", ["booster", "linear", "histogram", "scaled in place"])
def test_changing_features_in_place_agrees_with_changing_raw_rows(houses, last):
    X, y = houses[0].assign(sold=pd.date_range("2020-01-01", periods=3000)), houses[1]
    steps = {
        "booster": [BoostedRegressor(n_estimators=20)],
        "linear": [TableEncoder(), StandardScaler(), LinearRegression()],
        "histogram": [TableEncoder(), HistGradientBoostingRegressor(max_iter=10)],
        "scaled in place": [TableEncoder(), StandardScaler(copy=False), LinearRegression(copy_X=False)],
    }
    model = TransformedTargetRegressor(make_pipeline(*steps[last]), func=np.log, inverse_func=np.exp).fit(
        X, y
    )
    what_if, order, sets = WhatIf(model, X), np.arange(3000)[::-1], [["depth"], ["wall", "sold"], ["TLA"]]
    assert what_if._features is not None
    for position, predictions in what_if.shuffled(sets, order):
        changed = X.assign(**{name: X[name].array[order] for name in sets[position]})
        assert np.allclose(predictions[:, 0], model.predict(changed))
    curves = partial_dependence(model, X, "depth", [np.nan, 120]).individual.to_numpy()
    assert np.allclose(curves.T, [model.predict(X.assign(depth=depth)) for depth in (np.nan, 120)])


@pytest.mark.parametrize("forest", [ForestRegressor, RandomForestRegressor])
@pytest.mark.parametrize("leaves", [None, 40])
def test_many_rows_get_the_same_contributions_as_few(houses, forest, leaves):
    X, y = houses
    model = make_pipeline(TableEncoder(fill=None), forest(3, max_leaf_nodes=leaves)).fit(X, y)
    many = contributions(model, pd.concat([X] * 4), n_jobs=1)
    assert np.allclose(many.by_column[:5], contributions(model, X[:5]).by_column)
    assert np.allclose(
        many.prediction[:3000], np.mean([t.predict(model[0].transform(X).to_numpy()) for t in model[1]], 0)
    )


@pytest.mark.parametrize("last", [HistGradientBoostingRegressor(max_iter=10), LogisticRegression()])
def test_any_model_gets_shares_that_add_up(houses, last):
    X, y = houses[0].assign(unused=1), houses[1] > 11 if hasattr(last, "C") else houses[1]
    model = make_pipeline(TableEncoder(), StandardScaler(), last).fit(X, y)
    explained = contributions(model, X[:3], background=X)
    expected = model.predict_proba(X[:3])[:, 1] if hasattr(last, "C") else model.predict(X[:3])
    assert np.allclose(explained.prediction, expected) and np.allclose(explained.by_column["unused"], 0)
    assert np.allclose(contributions(model, X[2:3], background=X).by_column, explained.by_column[2:])
    with pytest.raises(ValueError, match="training rows as background="):
        contributions(model, X[:3])
