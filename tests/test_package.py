import ast
import os
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tabcourse
from tabcourse.classroom.lessons import directives_of, lessons

PACKAGE = Path(tabcourse.__file__).parent
NEED_FASTAI = {"tabcourse.engine.layers", "tabcourse.engine.training"}  # loaded when a network is first used
MODULES = sorted(
    {module.name for module in pkgutil.walk_packages([str(PACKAGE)], "tabcourse.")} - NEED_FASTAI
)


def test_importing_has_no_side_effects():
    script = f"""
import importlib, sys, warnings
import matplotlib, numpy, pandas, sklearn

def state():
    options = [pandas.get_option("display." + name) for name in ("max_rows", "max_columns", "width")]
    return options, dict.copy(matplotlib.rcParams), sklearn.get_config(), numpy.geterr(), numpy.random.get_state()[1].sum()

before = state()
for name in {MODULES}:
    importlib.import_module(name)
assert state() == before
extras = "torch fastai xgboost optuna statsmodels dask nbdev dtreeviz pygraphviz jupyterlab nbformat"
assert not set(extras.split()) & set(sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")


def test_imports_point_one_way():
    chapters = [
        directives_of(c)["default_exp"]
        for lesson in lessons()
        for c in lesson.cells
        if "default_exp" in directives_of(c)
    ]
    for path in PACKAGE.rglob("*.py"):
        name = ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
        later = chapters[chapters.index(name) :] if name in chapters else chapters
        imports = [
            node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)
        ]
        from_the_top = {node.module for node in imports if node.level == name.count(".") + 1}
        in_full = {node.module.removeprefix("tabcourse.") for node in imports if node.level == 0}
        assert not (from_the_top | in_full) & set(later), name


@pytest.mark.parametrize("has_user_cache", [True, False])
def test_forest_compiles_where_the_package_is_read_only(tmp_path, has_user_cache):
    "A file in the place of each cache folder stops even the root user from writing there."
    shutil.copytree(PACKAGE, tmp_path / "tabcourse", ignore=shutil.ignore_patterns("__pycache__", "shipped"))
    (tmp_path / "tabcourse/engine/__pycache__").touch()
    home = tmp_path / "home"
    home.mkdir() if has_user_cache else home.touch()
    script = """
from tabcourse.engine.growing import _grow
from tabcourse.forests import ForestRegressor

assert ForestRegressor(1, bootstrap=False).fit([[0], [1]], [3, 5]).predict([[1]]) == 5
print(len(_grow.stats.cache_hits))
"""
    environment = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}

    def cache_hits():
        return int(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment))

    assert cache_hits() == 0
    if has_user_cache:
        assert cache_hits() == 1


@pytest.mark.parametrize(
    "package, call",
    [
        ("fastai", "embeddings.NeuralRegressor().fit(X, y)"),
        ("xgboost", "boosting.BoostedRegressor().fit(X, y)"),
        ("optuna", "tuning.tune(Ridge(), {'alpha': [1]}, X, y)"),
        ("statsmodels", "stacking.Stack([{'line': Ridge()}, {'median': stacking.MedianBlend()}]).fit(X, y)"),
    ],
)
def test_a_missing_extra_gives_its_install_command(package, call):
    script = f"""
import sys
sys.modules["{package}"] = None
import numpy
from sklearn.linear_model import Ridge
from tabcourse import boosting, embeddings, stacking, tuning
X, y = numpy.eye(20), numpy.arange(20.0)
{call}
"""
    assert (
        f"Run: pip install {package}"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
