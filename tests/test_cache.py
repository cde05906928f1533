import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from tabcourse.boosting import BoostedRegressor
from tabcourse.engine import fitting
from tabcourse.engine.caching import fingerprint
from tabcourse.stacking import Stack
from tabcourse.tables import TableEncoder
from tabcourse.validation import cross_predict


@pytest.fixture
def fits(monkeypatch):
    "The kind of each model that is really fitted. Put an exception at the front, to have the third fit raise it."
    record, real = [], fitting.fit_fold

    def counted(model, *arguments):
        if len(record) == 3 and isinstance(record[0], BaseException):
            raise record.pop(0)
        record.append(type(model).__name__)
        return real(model, *arguments)

    monkeypatch.setattr(fitting, "fit_fold", counted)
    return record


@pytest.fixture
def table(random):
    X = pd.DataFrame(random.normal(size=(100, 2)), columns=["a", "b"])
    return X, X["a"] + random.normal(size=100)


def test_adding_a_model_refits_only_it_and_the_levels_above(table, fits, tmp_path):
    first = Stack([{"line": Ridge()}, {"top": Ridge()}], cache=tmp_path).fit(*table)
    assert np.array_equal(
        Stack(first.levels, cache=tmp_path).fit(*table).predict(table[0]), first.predict(table[0])
    )
    assert len(fits) == 10
    Stack(
        [{"renamed": Ridge(), "tree": DecisionTreeRegressor()}, {"top": Ridge()}], "mae", cache=tmp_path
    ).fit(*table)
    assert fits[10:] == ["DecisionTreeRegressor"] * 5 + ["Ridge"] * 5


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), ArithmeticError("bad luck")])
def test_an_interrupted_or_failed_run_resumes(table, fits, tmp_path, stop):
    fits.append(stop)
    with pytest.raises((KeyboardInterrupt, ValueError)) as caught:
        Stack([{"line": Ridge()}], cache=tmp_path).fit(*table)
    if isinstance(stop, Exception):
        assert caught.match("'line' at level 1 failed.*bad luck.*fold 3 of 5.*kept in the cache")
    assert len(fits) == 2
    resumed = Stack([{"line": Ridge()}], cache=tmp_path).fit(*table)
    assert len(fits) == 5 and resumed.score_ == Stack([{"line": Ridge()}]).fit(*table).score_


@pytest.mark.parametrize("spoil", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:-9] + bytes(9)])
def test_a_half_written_entry_is_recomputed(table, fits, tmp_path, spoil):
    expected = cross_predict(Ridge(), *table, cache=tmp_path).oof
    entry = next(tmp_path.iterdir())
    entry.write_bytes(spoil(entry.read_bytes()))
    assert cross_predict(Ridge(), *table, cache=tmp_path).oof.equals(expected) and len(fits) == 6


@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: {"model": Ridge(2)},
        lambda X, y: {"X": X.mask(X == X["b"].max(), 0)},
        lambda X, y: {"X": X.set_axis(["b", "a"], axis=1)},
        lambda X, y: {"y": y + 1e-9},
        lambda X, y: {"cv": KFold(5)},
        lambda X, y: {"random_state": 1},
        lambda X, y: {"sample_weight": np.arange(100)},
        lambda X, y: {"metric": "rmsle"},
    ],
)
def test_a_changed_job_is_refitted(table, fits, tmp_path, change):
    X, y = table[0], table[1].abs()
    job = {"model": Ridge(), "X": X, "y": y, "cache": tmp_path}
    cross_predict(**job)
    cross_predict(**job | change(X, y))
    assert len(fits) == 10


@pytest.mark.parametrize("library", [sklearn, np, xgboost])
def test_a_new_library_version_is_refitted(monkeypatch, library):
    model = make_pipeline(TableEncoder(), BoostedRegressor())
    before = fingerprint(model)
    monkeypatch.setattr(library, "__version__", "99")
    assert fingerprint(model) != before


USER_CODE = """
import functools
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
SHIFT, TABLE = 200, np.arange(3)
def helper(x, power=2):
    return np.abs(x) ** power + SHIFT + TABLE[0] if x.ndim else helper(x[None])
@functools.cache
def remembered():
    return 11
def scaled_by(factor):
    return lambda x: [factor * helper(x) for _ in "a"][0] + remembered()
class Base(Ridge):
    limit = 5
    @property
    def extra(self):
        return 7
    def predict(self, X):
        return super().predict(X) * 1.5 + self.limit + self.extra
class Mine(Base):
    @functools.cached_property
    def lazy(self):
        return 13
    def query(self, X):
        return X.query("a > @LEAST")
LEAST, helper.floor = 17, 19
model = make_pipeline(FunctionTransformer(scaled_by(3)), Mine())
"""


@pytest.mark.parametrize(
    "old, new",
    [
        ("200", "100"),
        ("arange(3)", "ones(3)"),
        ("power=2", "power=3"),
        ("np.abs", "np.exp"),
        ("by(3)", "by(4)"),
        ("factor *", "factor +"),
        ("1.5", "2.5"),
        ("limit = 5", "limit = 6"),
        ("return 7", "return 8"),
        ("return 11", "return 12"),
        ("return 13", "return 14"),
        ("17, 19", "18, 19"),
        ("17, 19", "17, 20"),
    ],
)
def test_edited_code_changes_the_fingerprint(old, new):
    def of(source):
        namespace = {"__name__": "__main__"}
        exec(source, namespace)
        return fingerprint(namespace["model"])

    assert of(USER_CODE) == of("# a comment\n" + USER_CODE) != of(USER_CODE.replace(old, new))


def test_a_new_process_reuses_folds_until_an_imported_file_changes(tmp_path):
    script = """
import mine, pandas
from tabcourse import datasets
from tabcourse.tables import TableEncoder
from tabcourse.validation import cross_predict
houses = datasets.load("houses")[:200].astype({"wall": "category"})
own = mine.FunctionTransformer(lambda x: mine.helper(x) * ("a" in {"a", "b", "c"}))
model = mine.make_pipeline(TableEncoder(), own, mine.Mine(1e9))
print(cross_predict(model, houses[["beds", "wall", "garage"]], houses["price"], cache="folds").oof.sum())
"""

    def run(source, seed):
        (tmp_path / "mine.py").write_text(source)
        total = subprocess.check_output(
            [sys.executable, "-B", "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        return total, len(list(tmp_path.glob("folds/*")))

    first, again, edited = run(USER_CODE, "1"), run(USER_CODE, "2"), run(USER_CODE.replace("1.5", "2.5"), "1")
    assert first == again and again[1] == 5 and edited[1] == 10 and edited[0] != first[0]


def test_a_file_that_the_model_names_is_watched(tmp_path):
    (path := tmp_path / "rates.csv").write_text("1")
    before = fingerprint(lambda: path.read_text())
    path.write_text("22")
    assert fingerprint(lambda: path.read_text()) != before


@pytest.mark.parametrize("option", ["cache='folds'", "n_jobs=2"])
def test_returned_models_use_the_live_code(tmp_path, option):
    script = f"""
import pickle, numpy
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from tabcourse.validation import cross_predict
POWER, X = 1, numpy.linspace(-3, 3, 50)[:, None]
def same(X):
    return X
class Raised(FunctionTransformer):
    def transform(self, X):
        return X**POWER
def run():
    return cross_predict(make_pipeline(FunctionTransformer(same), Raised(), Ridge(0)), X, X[:, 0] ** 2, {option})
run()
pickle.dumps(run().models)
POWER = 2
assert Raised().transform(3) == 9 and run().scores.max() < 1e-9
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
