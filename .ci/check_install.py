"""Run by the Python of a fresh core install, to check it from outside the checkout."""

import importlib
import pkgutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import tabcourse

assert not {"numpy", "pandas"} & sys.modules.keys(), "import tabcourse should load nothing"
assert Path(tabcourse.__file__).is_relative_to(sys.prefix)
heavy = [name for name in ("torch", "jupyterlab", "jupyter_client", "nbdev", "xgboost") if find_spec(name)]
assert not heavy, f"The core brought {heavy}"

modules = {
    found.name: importlib.import_module(f"tabcourse.{found.name}")
    for found in pkgutil.iter_modules(tabcourse.__path__)
}
tables = {name: modules["datasets"].load(name) for name in modules["datasets"].names()}
assert len(tables) == 5 and all(len(table) > 10_000 for table in tables.values())
assert modules["compete"].solve(tables["diamonds"][::100], "price", "rmsle", time_limit=5, cv=2).score_ < 0.4

with tempfile.TemporaryDirectory() as folder:
    subprocess.run(
        [Path(sys.executable).with_name("tabcourse"), "init", "."],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    source = Path(__file__).parents[1] / "nbs"
    lessons = {path.name for part in ("chapters", "cases") for path in (source / part).glob("*.ipynb")}
    assert {path.name for path in Path(folder).iterdir()} == {"00_contents.ipynb", *lessons}
