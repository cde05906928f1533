"The compiled search against scikit-learn's, and against the trees' own definition."

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tabcourse.forests import ForestClassifier, ForestRegressor


@st.composite
def problems(draw, levels):
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    rows, columns = draw(st.sampled_from([2, 9, 25, 70, 600])), draw(st.sampled_from([1, 3, 8, 11]))
    X = random.integers(draw(st.sampled_from(levels)), size=(rows, columns)).astype(np.float32) / 4 - 3
    X[random.random(X.shape) < draw(st.sampled_from([0, 0.2, 0.9]))] = np.nan
    classes = draw(st.sampled_from([0, 0, 2, 3, 12]))
    y = random.integers(classes, size=rows) if classes else random.normal(size=rows)
    options = {
        "min_samples_leaf": draw(st.sampled_from([1, 1, 4])),
        "min_weight_fraction_leaf": draw(st.sampled_from([0, 0, 0.1])),
    }
    options["criterion"] = draw(st.sampled_from(["gini", "entropy"])) if classes else "squared_error"
    return X, y, random.uniform(0.1, 3, size=rows), options


def impurity(y, weight, criterion):
    if criterion == "squared_error":
        return np.average((y - np.average(y, weights=weight)) ** 2, weights=weight)
    shares = np.bincount(y, weight) / weight.sum()
    return 1 - shares @ shares if criterion == "gini" else -shares[shares > 0] @ np.log2(shares[shares > 0])


def our_forest(options, **more):
    return (ForestRegressor if options["criterion"] == "squared_error" else ForestClassifier)(
        1, random_state=0, **options, **more
    )


@settings(max_examples=300)
@given(problems(levels=[1, 2, 7, 255]))
def test_best_split_is_the_best_of_all(problem):
    X, y, weight, options = problem

    def error_after(left):
        sides = [left, ~left]
        if any(
            s.sum() < options["min_samples_leaf"]
            or weight[s].sum() < options["min_weight_fraction_leaf"] * weight.sum()
            for s in sides
        ):
            return np.inf
        return sum(weight[s].sum() * impurity(y[s], weight[s], options["criterion"]) for s in sides)

    X = X[:, :3] if len(X) > 100 else X
    cuts = [
        (x <= t) | (np.isnan(x) & gaps_left)
        for x in X.T
        for t in np.unique(x[~np.isnan(x)])
        for gaps_left in {False, np.isnan(x).any()}
    ]
    best = min(map(error_after, cuts), default=np.inf)
    tree = our_forest(options, max_features=None, max_depth=1, bootstrap=False).fit(X, y, weight)[0]
    if tree.tree_.node_count == 1:
        assert best == np.inf or len(set(y)) == 1
    else:
        assert error_after(tree.apply(X) == 1) == pytest.approx(best, abs=1e-9)


@settings(max_examples=200)
@given(problems(levels=[2, 40, 100_000]), st.sampled_from([1, 0.5, None]), st.sampled_from([None, 6]))
def test_every_node_describes_the_rows_that_reach_it(problem, max_features, max_leaf_nodes):
    X, y, weight, options = problem
    forest = our_forest(options, max_features=max_features, max_leaf_nodes=max_leaf_nodes).fit(X, y, weight)
    weight = weight * np.bincount(forest.estimators_samples_[0], minlength=len(X))
    X, y, weight, tree = X[weight > 0], y[weight > 0], weight[weight > 0], forest[0].tree_
    reaches = np.arange(tree.node_count)[:, None] == forest[0].apply(
        X
    )  # decision_path ignores gaps in scikit-learn 1.6
    for node in np.flatnonzero(tree.children_left >= 0)[::-1]:
        reaches[node] = reaches[tree.children_left[node]] | reaches[tree.children_right[node]]
    assert np.array_equal(tree.n_node_samples, reaches.sum(axis=1)) and np.allclose(
        tree.weighted_n_node_samples, reaches @ weight
    )
    assert np.allclose(tree.impurity, [impurity(y[r], weight[r], options["criterion"]) for r in reaches])
    targets = y[:, None] == forest.classes_ if hasattr(forest, "classes_") else y[:, None]
    assert np.allclose(tree.value[:, 0], (reaches * weight) @ targets / (reaches @ weight)[:, None])
    assert tree.max_depth == reaches.sum(axis=0).max() - 1 and tree.n_leaves <= (max_leaf_nodes or len(X))
    assert tree.n_node_samples.min() >= min(options["min_samples_leaf"], len(X))


@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy"])
@pytest.mark.parametrize(
    "options",
    [
        {"max_depth": 4},
        {"max_leaf_nodes": 30},
        {"min_impurity_decrease": 0.002},
        {"min_samples_split": 0.05},
        {"min_samples_leaf": 0.01},
    ],
    ids=str,
)
def test_whole_tree_is_scikit_learns(random, criterion, options):
    X, weight = random.integers(200, size=(3000, 10)), random.uniform(0.5, 2, 3000)
    y = np.sin(X[:, 0] / 30) + X[:, 1] / 100 + random.normal(size=3000)
    y, kind = (
        (y, DecisionTreeRegressor)
        if criterion == "squared_error"
        else (np.digitize(y, [0, 1, 2]), DecisionTreeClassifier)
    )
    options = {"criterion": criterion, "min_samples_leaf": 20} | options
    ours, theirs = (
        our_forest(options, max_features=None, bootstrap=False).fit(X, y, weight),
        kind(**options).fit(X, y, weight),
    )
    assert np.array_equal(np.sort(ours[0].tree_.threshold), np.sort(theirs.tree_.threshold))
    assert np.allclose(ours.feature_importances_, theirs.feature_importances_)
    new = np.where(random.random((500, 10)) < 0.1, np.nan, random.uniform(-5, 205, size=(500, 10)))
    assert np.allclose(ours.predict(new), theirs.predict(new))


def test_thousands_of_levels_are_told_apart(random):
    level = np.arange(5281).repeat(2)[:, None]
    y = random.normal(size=5281)[level[:, 0]]
    assert np.allclose(ForestRegressor(1, bootstrap=False).fit(level, y).predict(level), y)


def test_column_with_more_values_than_bins(random):
    X = random.normal(size=(150_000, 1))
    forest = ForestRegressor(1, bootstrap=False).fit(X, X[:, 0] > 0.3)
    assert np.mean(np.abs(forest.predict(X) - (X[:, 0] > 0.3)) > 0.01) < 1e-4


@pytest.mark.parametrize("scale, offset", [(1, 1e8), (1e-12, 0), (1e12, 0)])
def test_scale_of_the_target_makes_no_difference(random, scale, offset):
    X, y = random.normal(size=(500, 3)), random.normal(size=500)
    forest = ForestRegressor(3, min_samples_leaf=5, random_state=0)
    assert np.allclose(
        (forest.fit(X, y * scale + offset).predict(X) - offset) / scale,
        forest.fit(X, y).predict(X),
        atol=1e-6,
    )
