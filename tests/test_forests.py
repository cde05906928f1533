import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor, plot_tree

from tabcourse.forests import (
    ForestClassifier,
    ForestRegressor,
    error_by_trees,
    plot_error_by_trees,
    tree_predictions,
)
from tabcourse.tables import TableEncoder


@pytest.fixture
def numbers(houses):
    X, y = houses
    return TableEncoder(fill=None).fit_transform(X), y


@pytest.fixture
def bands(houses):
    return pd.qcut(houses[1], 3, labels=["low", "mid", "high"]).astype(str)


def test_error_matches_scikit_learn(numbers, bands):
    X, y = numbers
    ours, theirs = (
        kind(150, max_features=0.5, random_state=0).fit(X[:2000], y[:2000])
        for kind in (ForestRegressor, RandomForestRegressor)
    )
    assert isinstance(ours, RandomForestRegressor) and type(ours[0]) is DecisionTreeRegressor
    assert ours.score(X[2000:], y[2000:]) == pytest.approx(theirs.score(X[2000:], y[2000:]), abs=0.01)
    ours, theirs = (
        kind(150, min_samples_leaf=5, random_state=0).fit(X[:2000], bands[:2000])
        for kind in (ForestClassifier, RandomForestClassifier)
    )
    assert np.abs(ours.predict_proba(X[2000:]) - theirs.predict_proba(X[2000:])).mean() < 0.02


def test_scikit_learns_own_prediction_code_agrees(numbers, bands):
    X, y = numbers
    forest, classifier = ForestRegressor(5).fit(X, y), ForestClassifier(5).fit(X, bands)
    assert np.allclose(forest.predict(X), RandomForestRegressor.predict(forest, X))
    assert np.allclose(classifier.predict_proba(X), RandomForestClassifier.predict_proba(classifier, X))
    assert forest.apply(X).shape == (3000, 5) and forest.decision_path(X)[0].shape[0] == 3000
    assert forest.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.filterwarnings("ignore")  # the other libraries' own
def test_other_libraries_take_our_forests(numbers, bands):
    import dtreeviz
    import shap
    from treeinterpreter import treeinterpreter

    X, y = numbers[0].fillna(0), numbers[1]
    forest, classifier = (
        ForestRegressor(4, max_depth=3).fit(X, y),
        ForestClassifier(4, max_depth=3).fit(X, bands),
    )
    explainer = shap.TreeExplainer(forest)
    assert np.allclose(
        explainer.shap_values(X[:20]).sum(axis=1) + explainer.expected_value, forest.predict(X[:20])
    )
    _, bias, parts = treeinterpreter.predict(classifier, X[:20].to_numpy())
    assert np.allclose(bias + parts.sum(axis=1), classifier.predict_proba(X[:20]))
    assert len(plot_tree(forest[0])) >= forest[0].tree_.node_count
    assert (
        "digraph"
        in dtreeviz.model(forest[0], X.to_numpy(), y.to_numpy(), feature_names=list(X))
        .view(fancy=False, fontname="DejaVu Sans")
        .dot
    )


@pytest.mark.parametrize("kind", [ForestRegressor, ForestClassifier])
def test_seed_gives_the_same_forest_at_any_thread_count(numbers, kind):
    X, y = numbers[0], numbers[1].round()
    forests = [kind(9, max_features=3, oob_score=True, n_jobs=n, random_state=1).fit(X, y) for n in (1, 2, 5)]
    forests.append(pickle.loads(pickle.dumps(forests[0])))
    forests.append(
        kind(4, max_features=3, oob_score=True, warm_start=True, random_state=1)
        .fit(X, y)
        .set_params(n_estimators=9)
        .fit(X, y)
    )
    for forest in forests:
        assert (
            np.array_equal(forest.apply(X), forests[0].apply(X))
            and forest.oob_score_ == forests[0].oob_score_
        )
        assert np.array_equal(forest.predict(X), forests[0].predict(X))
    assert not np.array_equal(
        kind(9, max_features=3, random_state=2).fit(X, y).predict(X), forests[0].predict(X)
    )


def test_out_of_bag_uses_only_trees_that_missed_the_row(numbers, bands):
    X, y = numbers
    forest = ForestRegressor(4, oob_score=True, random_state=0).fit(X, y)
    drawn = np.array([np.isin(np.arange(len(X)), rows) for rows in forest.estimators_samples_]).T
    expected = tree_predictions(forest, X).mask(drawn).mean(axis=1)
    assert expected.isna().any() and np.allclose(forest.oob_prediction_, expected, equal_nan=True)
    assert forest.oob_score_ == pytest.approx(r2_score(y[expected.notna()], expected.dropna()))
    forest.set_params(oob_score=root_mean_squared_error).fit(X, y)
    assert forest.oob_score_ == pytest.approx(np.sqrt(((expected - y) ** 2).mean()))
    classifier = ForestClassifier(40, oob_score=True, random_state=0).fit(X, bands)
    assert (
        classifier.oob_score_
        == np.mean(classifier.classes_[classifier.oob_decision_function_.argmax(axis=1)] == bands)
        < 0.9
    )


@pytest.mark.parametrize(
    "max_samples, draws", [(None, 3000), (200_000, 3000), (100, 100), (0.5, 1500), (1e-9, 1)]
)
def test_rows_per_tree(numbers, max_samples, draws):
    forest = ForestRegressor(1, max_samples=max_samples).fit(*numbers)
    assert len(forest.estimators_samples_[0]) == forest[0].tree_.weighted_n_node_samples[0] == draws


def test_zero_weight_is_the_same_as_leaving_a_row_out(random):
    X, y, kept = random.integers(50, size=(300, 3)), random.normal(size=300), random.random(300) < 0.5
    forest = ForestRegressor(5, random_state=0)
    assert np.array_equal(forest.fit(X, y, kept * 1.0).predict(X), forest.fit(X[kept], y[kept]).predict(X))


@pytest.mark.parametrize(
    "class_weight, share",
    [("balanced", 0.5), ("balanced_subsample", 0.5), ({"rare": 27, "usual": 1}, 0.75), (None, 0.1)],
)
def test_class_weights(class_weight, share):
    forest = ForestClassifier(50, class_weight=class_weight, random_state=0).fit(
        np.zeros((1000, 1)), ["rare"] * 100 + ["usual"] * 900
    )
    assert forest.predict_proba([[0]])[0, 0] == pytest.approx(share, abs=0.02)


def test_one_class_and_one_row():
    assert ForestClassifier(2).fit([[1], [2]], ["only"] * 2).predict_proba([[1]]).tolist() == [[1]]
    assert ForestRegressor(2).fit([[np.nan]], [7]).predict([[1]]).tolist() == [7]


def test_containers_make_no_difference(numbers):
    X, y = numbers[0].round(), numbers[1]
    forest = ForestRegressor(3, random_state=0)
    expected = forest.fit(X, y).predict(X)
    assert np.array_equal(forest.predict(X.iloc[:, ::-1].assign(note="text")), expected)
    read_only = np.asfortranarray(X, np.float32)
    read_only.flags.writeable = False
    for same in [
        X.convert_dtypes(),
        X.convert_dtypes(dtype_backend="pyarrow"),
        X.astype(object),
        read_only,
        sparse.csr_matrix(X),
    ]:
        assert np.array_equal(forest.fit(same, y.convert_dtypes()).predict(same), expected)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"criterion": "absolute_error"}, "does not support criterion"),
        ({"ccp_alpha": 0.1}, "does not support ccp_alpha"),
        ({"monotonic_cst": [1]}, "does not support monotonic_cst"),
        ({"min_samples_leaf": 0}, "min_samples_leaf"),
        ({"n_estimators": 0}, "n_estimators"),
        ({"max_samples": 1.5}, "max_samples"),
        ({"bootstrap": False, "oob_score": True}, "bootstrap=True"),
    ],
)
def test_parameters_not_honoured_are_errors(options, message):
    with pytest.raises(ValueError, match=message):
        ForestRegressor(**options).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda X, y: (X[:0], y[:0]), "empty"),
        (lambda X, y: (X, y[1:]), "3,000 rows but y has 2,999"),
        (lambda X, y: (X[["TLA", "TLA"]], y), "more than one column named 'TLA'"),
        (lambda X, y: (X, y.mask(y > 12)), "y is missing"),
        (lambda X, y: (X, y.astype(object).mask(y > 12, "dear")), "it has 'dear'"),
        (lambda X, y: (X, y.mask(y > 12, np.inf)), "y has infinity"),
        (lambda X, y: (X, X), "one column"),
        (lambda X, y: (X.assign(TLA=-np.inf), y), "infinity.*'TLA'"),
        (lambda X, y: (X.assign(TLA=1e300), y), "too large for float32"),
        (lambda X, y: (X.assign(wall="wood"), y), "'wall'.*TableEncoder"),
        (lambda X, y: (X.assign(wall=X["wall"].astype("category")), y), "'wall'.*TableEncoder"),
        (lambda X, y: (X.assign(sold=pd.Timestamp("2020-01-01")), y), "'sold'.*TableEncoder"),
        (lambda X, y: (X.assign(TLA=1e11 + X["TLA"]), y), "'TLA' are too large and too close"),
        (lambda X, y: (X, y, -y), "must not be negative"),
    ],
)
def test_bad_input_is_named_and_leaves_the_fitted_forest_whole(numbers, spoil, message):
    forest = ForestRegressor(2).fit(*numbers)
    before = forest.predict(numbers[0])
    with pytest.raises(ValueError, match=message):
        forest.fit(*spoil(*numbers))
    assert np.array_equal(forest.predict(numbers[0]), before)


def test_bad_input_to_predict(numbers):
    X, y = numbers
    for method in (ForestRegressor().predict, ForestClassifier().predict, ForestClassifier().predict_proba):
        with pytest.raises(NotFittedError, match="fit"):
            method(X)
    forest = ForestRegressor(2).fit(X, y)
    with pytest.raises(ValueError, match="It has 'LotSize': rename"):
        forest.predict(X.rename(columns={"lotsize": "LotSize"}))
    with pytest.raises(ValueError, match="expecting 8 features"):
        forest.predict(X.to_numpy()[:, :3])
    with pytest.raises(ValueError, match="Use a regressor"):
        ForestClassifier().fit(X, y)


@pytest.mark.parametrize("kind", [ForestRegressor, RandomForestRegressor, ExtraTreesRegressor])
def test_tree_by_tree_through_a_pipeline_and_a_log(houses, kind):
    X, price = houses[0], np.exp(houses[1])
    model = TransformedTargetRegressor(
        make_pipeline(TableEncoder(), kind(6)), func=np.log, inverse_func=np.exp
    ).fit(X, price)
    by_tree = tree_predictions(model, X.iloc[:, ::-1])
    assert by_tree.index.equals(X.index) and np.allclose(
        np.exp(np.log(by_tree).mean(axis=1)), model.predict(X)
    )
    ax = plt.subplots()[1]
    assert plot_error_by_trees(model, X, price, name="$x_$", ax=ax) is ax
    ax.figure.canvas.draw()
    expected = [root_mean_squared_error(price, guess) for guess in (by_tree[0], model.predict(X))]
    assert np.allclose(ax.lines[0].get_xydata()[[0, -1]], np.c_[[1, 6], expected])


def test_tree_by_tree_for_classes(numbers, bands):
    X = numbers[0]
    forest = ForestClassifier(5, min_samples_leaf=20).fit(X, bands)
    assert np.allclose(tree_predictions(forest, X, label="low").mean(axis=1), forest.predict_proba(X)[:, 1])
    some = bands != "high"
    assert error_by_trees(forest, X[some], bands[some], "accuracy")[5] == pytest.approx(
        forest.score(X[some], bands[some])
    )
    with pytest.raises(ValueError, match="label=.*'high', 'low', 'mid'"):
        tree_predictions(forest, X)
