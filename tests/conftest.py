import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from tabcourse import datasets
from tabcourse.classroom.checkout import exported_copy, write_json
from tabcourse.classroom.editions import new_cell, new_notebook

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def houses():
    "A raw frame with text, gaps and an index of its own, and its log prices."
    table = datasets.load("houses").sample(3000, random_state=0)
    X = table[["TLA", "yrbuilt", "wall", "garage", "depth", "lotsize", "long", "lat"]]
    return X.assign(depth=X["depth"].where(X["depth"] > 0)), np.log(table["price"])


@pytest.fixture
def lab_server(tmp_path):
    "`tabcourse lab` on a free port, under a configuration that asks for another address."
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    home = tmp_path / "jupyter"
    home.mkdir()
    (home / "jupyter_server_config.json").write_text('{"ServerApp": {"ip": "127.0.0.2"}}')
    folders = {
        f"JUPYTER{name}_DIR": str(home) for name in ("_CONFIG", "_RUNTIME", "LAB_WORKSPACES", "LAB_SETTINGS")
    }
    command = [sys.executable, "-c", "from tabcourse.classroom.cli import main; main()"]
    arguments = ["lab", "--no-browser", "--port", str(port), "my course"]
    server = subprocess.Popen([*command, *arguments], cwd=tmp_path, env=os.environ | folders)
    try:
        for _ in range(600):
            time.sleep(0.1)
            assert server.poll() is None
            with socket.socket() as probe:  # Jupyter writes its files before it listens
                if list(home.glob("jpserver-*.html")) and probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
        yield json.loads(next(home.glob("jpserver-*.json")).read_text())
    finally:
        server.terminate()
        server.wait(30)


@pytest.fixture
def simulate():
    "A raw table with an honest signal, and no leak, twin or shift."

    def table(seed, rows=1000):
        random = np.random.default_rng(seed)
        X = pd.DataFrame(random.normal(size=(rows, 4)), columns=["a", "b", "noise", "gappy"])
        X["gappy"] = X["gappy"].mask(random.random(rows) < 0.3)
        X["shop"] = random.choice([f"shop {i}" for i in range(12)], rows)
        X["id"] = [f"row {i}" for i in random.permutation(rows)]
        X["sold"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=rows), "D")
        return X, (1.5 * X["a"] + X["b"] + random.normal(size=rows)).rename("y"), random

    return table


@pytest.fixture(scope="session")
def edited_course(tmp_path_factory):
    "A checkout in which an instructor has reworded chapter 3, and added a chapter that exports a function."
    pytest.importorskip("nbdev")
    with exported_copy(Path(__file__).parents[1]) as copy:
        root = Path(shutil.copytree(copy, tmp_path_factory.mktemp("clone") / "my course"))
    trees = root / "nbs/chapters/03_trees.ipynb"
    trees.write_text(trees.read_text("utf-8").replace("## Recap", "Our own wording.\\n\\n## Recap"), "utf-8")
    cells = [
        new_cell("markdown", "# 18. Doubling\n\n> A chapter of our own."),
        new_cell("code", "#| default_exp doubling"),
        new_cell("code", "from tabcourse.exercises import check", ["setup"]),
        new_cell("markdown", "## Twice\n\nTo **double** is to add a thing to itself."),
        new_cell("code", '#| exports\ndef twice(x):\n    "Two of it."\n    return x + x'),
        new_cell("code", "def double(x):\n    return ...", ["starter:double"]),
        new_cell("code", "def double(x):\n    return 2 * x  # xylophone", ["solution:double"]),
        new_cell("code", "#| hide\ndef check_double(answer):\n    assert answer(4) == 8", ["check:double"]),
        new_cell("code", 'check("double", double)'),
    ]
    write_json(root / "nbs/chapters/18_doubling.ipynb", new_notebook("", cells))
    return root
