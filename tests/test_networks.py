import importlib
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from tabcourse.embeddings import (
    EmbeddingEncoder,
    NeuralClassifier,
    NeuralRegressor,
    embedding_table,
    plot_embedding,
)
from tabcourse.forests import ForestRegressor
from tabcourse.interpret import contributions
from tabcourse.tables import TableEncoder
from tabcourse.validation import cross_predict

pytest.importorskip("fastai")
QUICK = {"layers": (32,), "epochs": 12, "n_seeds": 1, "random_state": 0}


def quick(**changes):
    return NeuralRegressor(**QUICK | changes)


@pytest.fixture
def shops(random):
    X = pd.DataFrame({"shop": random.choice(list("abcdef"), 1200), "size": random.normal(size=1200)})
    return X, X["shop"].map(dict(zip("abcdef", [0, 5, 1, 4, 2, 3]))) + X["size"] + random.normal(0, 0.1, 1200)


def test_defaults_learn_a_small_raw_table(houses):
    X, y = houses
    model = NeuralRegressor(random_state=0).fit(X[:500], y[:500])
    assert np.std(model.predict(X[500:]) - y[500:]) < 0.6 * y.std()
    assert any(kind.__module__ == "fastai.learner" for kind in type(model.learner_).__mro__)
    assert len(model.learners_) == 4 and list(model.history_) == ["training", "held out"]


def test_the_learner_predicts_and_exports_as_fastai_does(shops, tmp_path):
    X, y = shops
    model = quick().fit(X, y + 100)
    outputs, _ = model.learner_.get_preds(dl=model.learner_.dls.test_dl(X))
    assert np.allclose(outputs[:, 0], model.predict(X), atol=1e-3)
    model.learner_.export(tmp_path / "learner.pkl")
    with pytest.warns(UserWarning, match="pickle"):
        loaded = importlib.import_module("fastai.learner").load_learner(tmp_path / "learner.pkl")
    assert np.allclose(loaded.get_preds(dl=loaded.dls.test_dl(X))[0], outputs)
    for call in (model.learner_.get_preds, model.learner_.lr_find, model.learner_.validate):
        with pytest.raises(ValueError, match="does not keep its training rows"):
            call()


def test_a_seed_repeats_and_leaves_torch_alone(shops):
    import torch

    before = torch.get_rng_state()
    first, again, other = (quick(random_state=seed).fit(*shops).predict(shops[0]) for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert torch.equal(before, torch.get_rng_state())


def test_levels_are_matched_by_value_and_strangers_get_a_middling_guess(shops):
    X, y = shops
    model = quick().fit(X.astype({"shop": "category"}), y)
    reordered = X.assign(shop=pd.Categorical(X["shop"], list("zfedcba")))[["size", "shop"]]
    assert np.array_equal(model.predict(reordered), model.predict(X))
    odd = model.predict(pd.DataFrame({"shop": ["new", None, "b"], "size": [0, 0, np.nan]}))
    assert np.all((1 < odd[:2]) & (odd[:2] < 4)) and abs(odd[2] - 5) < 0.5


@pytest.mark.parametrize("architecture", ["perceptron", "factorisation"])
@pytest.mark.parametrize("columns", [["shop"], ["size"], ["shop", "size", "flat", "empty", "wild"]])
def test_awkward_columns_train(shops, columns, architecture):
    X, y = shops
    X = X.assign(flat=np.where(X["size"] > 0, 1, np.nan), empty=np.nan, wild=np.r_[1e30, X["size"][1:]])[
        columns
    ]
    assert quick(architecture=architecture).fit(X, y).score(X, y) > (0.95 if len(columns) > 1 else 0.15)


def test_a_huge_target_keeps_its_detail(shops):
    X, y = shops
    assert quick().fit(X, y + 1e9).score(X, y + 1e9) > 0.95


def test_absolute_error_aims_at_the_median_and_weights_count(shops, random):
    X, skewed = shops[0], random.lognormal(0, 1.2, 1200)
    assert np.mean(quick(loss="absolute_error").fit(X, skewed).predict(X)) == pytest.approx(1, abs=0.2)
    assert np.mean(quick().fit(X, skewed).predict(X)) > 1.6
    is_low = skewed < 1
    assert np.mean(quick().fit(X, skewed, sample_weight=1.0 * is_low).predict(X)) < 0.7


def test_bounded_output(shops):
    X, y = shops
    model = quick(y_range=(-4, 9)).fit(X, y)
    far = model.predict(pd.DataFrame({"shop": ["a", "b"], "size": [-1e9, 1e9]}))
    assert -4.001 <= far[0] < far[1] <= 9.001 and model.score(X, y) > 0.95


def test_a_factorisation_machine_finds_a_product(random):
    X = pd.DataFrame(random.integers(20, size=(3000, 2)), columns=["user", "film"])
    y = random.normal(size=20)[X["user"]] * random.normal(size=20)[X["film"]]
    model = quick(architecture="factorisation", encoder=TableEncoder(categorical=["user", "film"]))
    assert model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.9


@pytest.mark.parametrize("classes", [2, 4])
def test_classifier_in_cross_predict(shops, classes):
    X, y = shops
    labels = pd.qcut(y, classes, list("wxyz")[:classes]).astype(str)
    assert cross_predict(NeuralClassifier(**QUICK), X, labels, "accuracy", cv=2).scores.min() > 0.85


def test_the_latest_rows_are_learned_after_they_have_judged(random):
    X = pd.DataFrame({"day": np.arange(1500.0), "kind": ["old"] * 1300 + ["new"] * 200})
    y = 3.0 * (X["kind"] == "new") + random.normal(0, 1, 1500)
    assert quick(cv=TimeSeriesSplit(5), epochs=30).fit(X, y).predict(X[-100:]).mean() > 1


def test_a_pickle_holds_no_rows_and_loads_without_a_gpu_or_side_effects(shops, tmp_path):
    X, y = shops
    model = quick().fit(X, y)
    bigger = quick(epochs=1, bins=17).fit(pd.concat([X] * 20), np.tile(y, 20))
    assert len(pickle.dumps(bigger)) < 1.1 * len(pickle.dumps(model))
    assert {tensor.device.type for tensor in model.learner_.model.state_dict().values()} == {"cpu"}
    (tmp_path / "saved").write_bytes(pickle.dumps((model, X, model.predict(X))))
    script = """
import os, pickle, numpy, pandas
os.environ["CUDA_VISIBLE_DEVICES"] = ""
model, X, expected = pickle.load(open("saved", "rb"))
assert numpy.allclose(model.predict(X), expected) and pandas.get_option("display.max_colwidth") == 50
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")


def test_embeddings_reach_a_forest_and_its_explanations(shops):
    X, y = shops
    model = make_pipeline(EmbeddingEncoder(), ForestRegressor(10, random_state=0)).fit(X, y)
    encoded, table = model[0].transform(X), embedding_table(model[0], "shop")
    assert np.array_equal(encoded.filter(like="shop_"), table.loc[X["shop"]])
    assert list(contributions(model, X[:3]).by_column) == ["shop", "size"] and model.score(X, y) > 0.98
    assert {text.get_text() for text in plot_embedding(model, "shop").texts} == set("abcdef")
    with pytest.raises(ValueError, match=r"categorical=\['size'\]"):
        embedding_table(model[0], "size")
    with pytest.raises(TypeError, match="not a Ridge"):
        embedding_table(Ridge().fit(X[["size"]], y), "size")


@pytest.mark.parametrize(
    "options, message",
    [
        ({"y_range": (0, 1)}, "outside y_range"),
        ({"y_range": 5}, "two finite numbers"),
        ({"loss": "mse"}, "'squared_error', 'absolute_error'"),
        ({"layers": 100}, "list of widths"),
        ({"dropout": 1.5}, "dropout must be"),
        ({"epochs": 0}, "epochs must be"),
        ({"encoder": TableEncoder(fill=None)}, "needs a fill"),
        ({"encoder": Ridge()}, "must be a TableEncoder"),
        ({"learning_rate": 1e12}, "Lower learning_rate"),
    ],
)
def test_bad_options(shops, options, message):
    with pytest.raises(ValueError, match=message):
        quick(**options).fit(*shops)
