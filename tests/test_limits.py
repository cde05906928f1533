"Requests that would exhaust a machine are refused, and Ctrl-C leaves nothing running."

import gc
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config

from tabcourse.boosting import BoostedRegressor
from tabcourse.compete import Solver
from tabcourse.engine.threads import in_threads
from tabcourse.forests import ForestRegressor
from tabcourse.tuning import tune
from tabcourse.validation import cross_predict

SETUP = """
import resource
import numpy as np, pandas as pd
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tabcourse.boosting import BoostedClassifier
from tabcourse.compete import solve
from tabcourse.features import ClusterDistances, CombinationEncoder
from tabcourse.forests import ForestClassifier, ForestRegressor, tree_predictions
from tabcourse.importance import cluster_columns
from tabcourse.interpret import partial_dependence
from tabcourse.trees import draw_splits, draw_tree
from tabcourse.validation import cross_predict

resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (120,) * 2)
random = np.random.default_rng(0)
long = pd.DataFrame(random.normal(size=(1_000_000, 2)), columns=["a", "b"])
X, y = long[:160_000], random.normal(size=160_000)
wide = pd.DataFrame(random.integers(3, size=(50, 30_000)))
tree = ForestRegressor(1).fit(X, y)
assert tree[0].get_n_leaves() > 100_000
"""
REQUESTS = {
    "CombinationEncoder(list(wide)[:3000]).fit(wide, y[:50])": "limit of .* Use fewer columns",
    "cluster_columns(wide)": "limit is .* Pass ",
    "make_pipeline(OneHotEncoder(), ForestRegressor()).fit(X[['a']][:30_000], y[:30_000])": "limit is .* TableEncoder",
    "draw_tree(tree, None)": "limit of .* Lower max_depth",
    "draw_splits(tree, X, y, 50)": "limit of .* Lower max_depth",
    "ForestClassifier().fit(X, y)": "continuous.* Use a regressor",
    "ForestClassifier().fit(X, (y * 1000).round())": "limit is .* use a regressor",
    "ForestClassifier().fit(X[:900], np.arange(900))": "too many for labels. Use a regressor",
    "BoostedClassifier().fit(long, np.arange(len(long)) % 1000)": "limit is .* Pool the rare classes",
    "solve(X.assign(y=y), 'y', 'accuracy')": "continuous.* Use a regressor",
    "ForestRegressor(5000).fit(X, y)": "limit is .* Raise min_samples_leaf",
    "cross_predict(tree, X, y, cv=LeaveOneOut())": "limit is .* Use 5 or 10 folds",
    "partial_dependence(tree, long, ['a', 'b'])": "limit .* X.sample",
    "tree_predictions(ForestRegressor(2000).fit(X[:9], y[:9]), long)": "limit is .* rows",
    "ClusterDistances(5000).fit_transform(long)": "limit is .* fewer clusters",
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_huge_requests_are_refused_under_a_cap_on_memory_and_time():
    attempts = (f"with expect_error({message!r}):\n    {call}\n" for call, message in REQUESTS.items())
    script = f"{SETUP}from tabcourse.lesson import expect_error\n{''.join(attempts)}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]


ENDLESS = BoostedRegressor(n_estimators=10**7, early_stopping_rounds=None, n_jobs=1)


def folds_in_threads(X, y):
    with parallel_config(backend="threading"):
        cross_predict(ENDLESS, X, y, n_jobs=2)


def network(X, y):
    from tabcourse.embeddings import NeuralRegressor

    NeuralRegressor(epochs=10**6, early_stopping=False).fit(X, y)


LONG_FITS = {
    "forest": lambda X, y: ForestRegressor(10**5, max_depth=3).fit(X, y),
    "booster": ENDLESS.fit,
    "network": network,
    "folds in threads": folds_in_threads,
    "tune": lambda X, y: tune(ENDLESS, {"max_depth": (2, 5)}, X, y),
    "solve": Solver(time_limit=3000).fit,
}


@pytest.fixture
def no_garbage_collection():
    "Hypothesis runs a callback at each collection, and Python drops a KeyboardInterrupt that lands in it."
    gc.disable()
    yield
    gc.enable()


@pytest.mark.skipif(sys.platform == "win32", reason="it signals a thread")
@pytest.mark.parametrize("name", LONG_FITS)
def test_ctrl_c_stops_a_long_fit_and_leaves_nothing_running(name, random, no_garbage_collection):
    X = pd.DataFrame(random.normal(size=(60_000, 8)))
    y = np.sin(X).prod(axis=1) + X[0] * X[1]
    if name == "network":  # so that Ctrl-C does not land in the import
        pytest.importorskip("tabcourse.engine.training", exc_type=ImportError)
    before, handler = set(threading.enumerate()), signal.signal(signal.SIGINT, signal.default_int_handler)
    ctrl_c = threading.Timer(1.5, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        ctrl_c.start()
        LONG_FITS[name](X, y)
    signal.signal(signal.SIGINT, handler)

    started = [thread for thread in set(threading.enumerate()) - before if "Monitor" not in repr(thread)]
    give_up = time.time() + 120
    for thread in started:
        thread.join(max(give_up - time.time(), 0))
    assert not any(thread.is_alive() for thread in started)
    assert cross_predict(ForestRegressor(3), X[:500], X[0][:500].rename("y"), cv=2).scores.max() < 0.3


def test_ctrl_c_while_work_is_being_queued_drops_the_queue():
    class Interrupted(list):
        def __iter__(self):
            yield from self[:]
            raise KeyboardInterrupt

    done = []
    with pytest.raises(KeyboardInterrupt):
        list(in_threads(lambda item: done.append(time.sleep(0.1)), Interrupted(range(200)), 2))
    assert len(done) < 200
