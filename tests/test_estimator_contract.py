"scikit-learn's own checks, on the estimators of chapters 8 to 12."

from importlib.util import find_spec

import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from tabcourse.boosting import BoostedClassifier, BoostedRegressor
from tabcourse.embeddings import EmbeddingEncoder, NeuralClassifier, NeuralRegressor
from tabcourse.features import ClusterDistances, CombinationEncoder, LexicalEncoder
from tabcourse.stacking import MedianBlend, PowerCorrection, Stack

SMALL = {"layers": (16,), "epochs": 12, "n_seeds": 1, "learning_rate": 0.03}
NETWORKS = [
    NeuralRegressor(**SMALL),
    NeuralClassifier(**SMALL),
    EmbeddingEncoder(NeuralRegressor((4,), epochs=1, n_seeds=1, random_state=0)),
]
ESTIMATORS = [
    BoostedRegressor(n_estimators=30, learning_rate=0.3),
    BoostedClassifier(n_estimators=30, learning_rate=0.3),
    LexicalEncoder(),
    CombinationEncoder([0], encode=("code", "count")),
    CombinationEncoder([0]),
    ClusterDistances(3),
    MedianBlend(n_bags=2),
    PowerCorrection(Ridge(), power=1.0),
    Stack(
        [{"line": Ridge(), "tree": DecisionTreeRegressor(max_depth=2, random_state=0)}, {"top": Ridge()}],
        cv=2,
    ),
    Stack(
        [{"line": LogisticRegression(), "tree": DecisionTreeClassifier(max_depth=2, random_state=0)}], cv=2
    ),
    *(NETWORKS if find_spec("fastai") else []),
]


def expected_failures(estimator):
    drawn = "Rows are drawn at random, so repeating one is not the same as weighting it."
    reasons = {f"check_sample_weight_equivalence_on_{kind}_data": drawn for kind in ("dense", "sparse")}
    if "target" in getattr(estimator, "encode", ()):
        cross_fitted = "fit_transform is cross-fitted, so it differs from transform on purpose."
        reasons |= dict.fromkeys(
            ["check_transformer_general", "check_transformer_data_not_an_array"], cross_fitted
        )
    return reasons


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
