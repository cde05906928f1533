"An instructor edits an exercise, adds a chapter, and hands both out."

import json
import os
import subprocess
import sys
import types
import zipfile

import pytest

from tabcourse.classroom.cli import main
from tabcourse.classroom.lessons import lessons, source_of


@pytest.fixture(scope="module")
def handout(edited_course, tmp_path_factory):
    out = tmp_path_factory.mktemp("handout")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(edited_course)
        main(["assign", "3", "doubling", "--out", str(out), "--no-solutions"])
        with pytest.raises(SystemExit, match="Name a new folder"):
            main(["assign", "04", "--out", str(out)])
    return out


def test_the_wheel_has_the_edits_and_no_solutions(handout, tmp_path):
    [wheel] = handout.glob("*.whl")
    assert {path.name for path in handout.iterdir()} == {"03_trees.ipynb", "18_doubling.ipynb", wheel.name}
    assert "Our own wording" in (handout / "03_trees.ipynb").read_text() and wheel.stat().st_size < 20e6
    zipfile.ZipFile(wheel).extractall(tmp_path)
    shipped = {
        source_of(cell)
        for path in tmp_path.rglob("*.ipynb")
        for cell in json.loads(path.read_bytes())["cells"]
    }
    answers = {
        text
        for lesson in lessons()
        for e in lesson.exercises.values()
        for text in [e.solution, *e.right, *e.wrong]
    }
    assert len(shipped) > 500 and not shipped & answers
    script = "from tabcourse.doubling import twice; from tabcourse.exercises import *; check('double', twice); solution('double')"
    said = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, text=True, env=os.environ | {"PYTHONPATH": "."}
    )
    assert said.startswith("Right.") and "left the solutions out" in said


@pytest.mark.parametrize("on_colab", [True, False])
def test_the_first_cell_installs_the_wheel_on_colab_alone(handout, tmp_path, monkeypatch, on_colab):
    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(subprocess, "run", lambda command, check: calls.append(command[-1]))
    if on_colab:
        colab = types.ModuleType("google.colab")
        colab.files = types.SimpleNamespace(upload=lambda: calls.append("upload"))
        monkeypatch.setitem(sys.modules, "google", types.SimpleNamespace(colab=colab))
        monkeypatch.setitem(sys.modules, "google.colab", colab)
    exec(json.loads((handout / "03_trees.ipynb").read_bytes())["cells"][0]["source"], {})
    assert calls == (["upload", f"./{next(handout.glob('*.whl')).name}[colab]"] if on_colab else [])
