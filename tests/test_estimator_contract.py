"scikit-learn's own checks, on every estimator in the package."

import pkgutil
from importlib import import_module
from importlib.util import find_spec

import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import tabcourse
from tabcourse import compete
from tabcourse.boosting import BoostedClassifier, BoostedRegressor
from tabcourse.compete import Solver
from tabcourse.embeddings import EmbeddingEncoder, NeuralClassifier, NeuralRegressor
from tabcourse.engine.histogram_boosting import HistogramClassifier, HistogramRegressor
from tabcourse.extrapolation import DetrendedRegressor
from tabcourse.features import ClusterDistances, CombinationEncoder, LexicalEncoder
from tabcourse.forests import ForestClassifier, ForestRegressor
from tabcourse.stacking import MedianBlend, PowerCorrection, Stack
from tabcourse.tables import TableEncoder

SMALL = {"layers": (16,), "epochs": 12, "n_seeds": 1, "learning_rate": 0.03}
STUMPS = {"learning_rate": 0.7, "min_samples_leaf": 2, "max_leaf_nodes": 2}
NETWORKS = [
    NeuralRegressor(**SMALL),
    NeuralClassifier(**SMALL),
    EmbeddingEncoder(NeuralRegressor((4,), epochs=1, n_seeds=1, random_state=0)),
]
OTHERS = [
    TableEncoder(),
    ForestRegressor(5),
    ForestClassifier(5),
    DetrendedRegressor(ForestRegressor(5, random_state=0), column=0),
    BoostedRegressor(n_estimators=30, learning_rate=0.3),
    BoostedClassifier(n_estimators=30, learning_rate=0.3),
    HistogramRegressor(TableEncoder(fill=None), STUMPS),
    HistogramClassifier(TableEncoder(fill=None), STUMPS),
    LexicalEncoder(),
    CombinationEncoder([0], encode=("code", "count")),
    CombinationEncoder([0]),
    ClusterDistances(3),
    MedianBlend(n_bags=2),
    PowerCorrection(Ridge(), power=1.05),
    Stack(
        [{"line": Ridge(), "tree": DecisionTreeRegressor(max_depth=2, random_state=0)}, {"top": Ridge()}],
        cv=2,
    ),
    Stack(
        [{"line": LogisticRegression(), "tree": DecisionTreeClassifier(max_depth=2, random_state=0)}], cv=2
    ),
    Solver("rmse", classes=False, time_limit=10**6, cv=2),
    Solver("log_loss", classes=True, time_limit=10**6, cv=2),
]


def weights_are_not_repeats(reason, kinds=("dense", "sparse")):
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in kinds}


EXPECTED_FAILURES = {
    (ForestRegressor, ForestClassifier, DetrendedRegressor): weights_are_not_repeats(
        "Repeating a row changes what the forest's bootstrap draws."
    ),
    (BoostedRegressor, BoostedClassifier): weights_are_not_repeats(
        "Each tree samples rows, and weights are scaled to average 1, so the penalties follow the number of rows."
    ),
    (NeuralRegressor, NeuralClassifier): weights_are_not_repeats(
        "Batches, their order and the scaling of the columns all follow the rows, and not their weights."
    ),
    Stack: weights_are_not_repeats("Weights reach every model, but the blend is chosen with all rows alike."),
    Solver: {"check_supervised_y_2d": "It takes a column for y, but silences all warnings while it fits."},
}


def expected_failures(estimator):
    reasons = next((dict(why) for kind, why in EXPECTED_FAILURES.items() if isinstance(estimator, kind)), {})
    if "target" in getattr(estimator, "encode", ()):
        cross_fitted = "fit_transform is cross-fitted, so it differs from transform on purpose."
        reasons |= dict.fromkeys(
            ["check_transformer_general", "check_transformer_data_not_an_array"], cross_fitted
        )
    if isinstance(estimator, Solver) and not estimator.classes:
        reasons["check_fit2d_1sample"] = (
            "One row is refused for its constant columns, not in the check's words."
        )
    return reasons


@pytest.fixture(autouse=True)
def one_recipe(monkeypatch):
    "A Solver blends only its quickest model here. The others are checked by themselves."
    recipes = compete.recipes
    monkeypatch.setattr(compete, "recipes", lambda *given: {"linear": recipes(*given)["linear"]})


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    OTHERS + (NETWORKS if find_spec("fastai") else []), expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def descendants(kind):
    return {found for child in kind.__subclasses__() for found in (child, *descendants(child))}


def test_every_estimator_is_checked():
    "The engine's shared bases are checked through the classes that are built on them."
    needs_fastai = set() if find_spec("fastai") else {"tabcourse.engine.layers", "tabcourse.engine.training"}
    for name in {
        info.name for info in pkgutil.walk_packages(tabcourse.__path__, "tabcourse.")
    } - needs_fastai:
        import_module(name)
    ours = {kind for kind in descendants(BaseEstimator) if kind.__module__.startswith("tabcourse.")}
    bases = {kind for kind in ours if ".engine." in kind.__module__ and descendants(kind) & ours}
    assert {kind for kind in ours - bases if hasattr(kind, "fit")} == set(map(type, OTHERS + NETWORKS))
