"Run every notebook. For one: pytest tests/test_notebooks.py -k 03_trees"

import ast
import json
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

from tabcourse.classroom.authoring import run_notebook
from tabcourse.classroom.editions import student_edition
from tabcourse.classroom.lessons import directives_of, lessons, source_of

NBS = Path(__file__).parents[1] / "nbs"
ALL = sorted(path for path in NBS.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)


NEED_FASTAI = {"08_embeddings", "11_tuning", "12_stacking", "layers", "networks", "training"}


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.relative_to(NBS).as_posix())


def code_cells(path):
    return [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]


def complaints(cells):
    "Errors and warnings in the outputs. Without fastai, the cells that show it are allowed to fail."
    allowed = [] if find_spec("fastai") else ["raises-exception"]
    return [
        output.get("evalue") or "".join(output["text"])
        for cell in cells
        for output in cell.get("outputs", [])
        if output.get("name") == "stderr" or output["output_type"] == "error"
        if not set(allowed) & set(cell["metadata"].get("tags", []))
    ]


def verdicts(notebook):
    checks = [
        cell for cell in notebook.cells if cell.cell_type == "code" and cell.source.startswith("check(")
    ]
    return [cell.outputs[-1].data["text/plain"].partition(".")[0] for cell in checks]


@pytest.mark.notebook
@each([path for path in ALL if path.parent.name != "benchmarks"])
def test_notebook_runs(path):
    if path.stem in NEED_FASTAI:
        pytest.importorskip("fastai")
    notebook = run_notebook(path)
    assert complaints(notebook.cells) == []
    assert set(verdicts(notebook)) <= {"Right"}


@pytest.mark.notebook
@pytest.mark.slow
@pytest.mark.parametrize("lesson", lessons(), ids=lambda lesson: lesson.name)
def test_student_edition_runs_with_nothing_solved(lesson, tmp_path):
    if lesson.name == "08_embeddings":  # the others do without
        pytest.importorskip("fastai")
    path = tmp_path / "lesson.ipynb"
    path.write_text(json.dumps(student_edition(lesson)), encoding="utf-8")
    notebook = run_notebook(path)
    assert complaints(notebook.cells) == []
    assert verdicts(notebook) == ["Not tried"] * len(lesson.exercises)


@each(ALL)
def test_stored_outputs_come_from_one_clean_run(path):
    cells = code_cells(path)
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1)), (
        "Run: tabcourse refresh"
    )
    assert complaints(cells) == []
    texts = [
        output.get("text") or output["data"].get("text/plain") for cell in cells for output in cell["outputs"]
    ]
    assert not re.search(r"(?<![\w.])/(root|home|tmp|work|Users)/", json.dumps(texts))


@each([path for path in ALL if path.parent.name in ("chapters", "cases")])
def test_figures_have_alt_text(path):
    figures = [
        c for c in code_cells(path) if any("image/" in "".join(o.get("data", {})) for o in c["outputs"])
    ]
    assert len(figures) >= 5
    assert [source_of(cell)[:60] for cell in figures if "fig-alt" not in directives_of(cell)] == []


@pytest.mark.parametrize("lesson", lessons(), ids=lambda lesson: lesson.name)
def test_dollar_signs_do_not_start_mathematics(lesson):
    prose = "\n".join(source_of(cell) for cell in lesson.cells if cell["cell_type"] == "markdown")
    assert re.findall(r"(?<!<span>)\\\$.{8}", prose) == []


@each(ALL)
def test_links_lead_somewhere(path):
    prose = "\n".join(
        source_of(c) for c in json.loads(path.read_bytes())["cells"] if c["cell_type"] == "markdown"
    )
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", prose)
    assert [target for target in targets if not (path.parent / target).exists()] == []


def test_each_module_has_one_notebook_that_uses_its_public_names():
    modules = [
        (directives_of(c)["default_exp"], p)
        for p in ALL
        for c in code_cells(p)
        if "default_exp" in directives_of(c)
    ]
    assert len(dict(modules)) == len(modules)
    exported = {
        p.relative_to(NBS.parent / "tabcourse").with_suffix("").parts
        for p in (NBS.parent / "tabcourse").rglob("[!_]*.py")
    }
    assert exported == {tuple(module.split(".")) for module, _ in modules}
    unused = {}
    for module, path in modules:
        if path.stem in NEED_FASTAI and not find_spec("fastai"):
            continue
        shown = "\n".join(
            source_of(c) for c in code_cells(path) if not {"export", "exports"} & directives_of(c).keys()
        )
        used = {node.id for node in ast.walk(ast.parse(shown)) if isinstance(node, ast.Name)}
        unused[module] = [
            name
            for name in import_module(f"tabcourse.{module}").__all__
            if name not in used and name not in ("Cell", "Notebook", "Fold", "Predictions")
        ]
    assert {module: names for module, names in unused.items() if names} == {}
