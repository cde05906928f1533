import dataclasses
import re
import urllib.error
import urllib.request
from pathlib import Path

import nbformat
import pytest

from tabcourse.classroom import folder
from tabcourse.classroom.cli import main
from tabcourse.classroom.editions import student_edition
from tabcourse.classroom.lessons import CourseError, lessons, read_lesson
from tabcourse.classroom.marking import mark, run_cell
from tabcourse.resources import shipped


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def edit(path, change):
    notebook = nbformat.read(path, 4)
    change(notebook)
    nbformat.write(notebook, path)


def add_a_cell(notebook):
    notebook.cells.append(nbformat.v4.new_code_cell("my_work = 1"))


@pytest.fixture
def course(tmp_path, capsys):
    main(["init", str(tmp_path)])
    capsys.readouterr()
    return tmp_path


@pytest.fixture
def release(monkeypatch):
    "Ship a new version of chapter 1."

    def ship(text):
        first, *rest = lessons()
        cell = {"cell_type": "markdown", "metadata": {}, "source": text}
        monkeypatch.setattr(
            folder, "lessons", lambda: [dataclasses.replace(first, cells=[*first.cells, cell]), *rest]
        )

    return ship


def test_init_makes_the_default_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main(["init"])
    assert set(contents(tmp_path / "my-course")) == {
        "00_contents.ipynb",
        *(f"{lesson.name}.ipynb" for lesson in lessons()),
    }


def test_second_run_adds_only_what_is_missing(course, capsys):
    edit(course / "01_tables.ipynb", add_a_cell)
    before = contents(course)
    (course / "03_trees.ipynb").unlink()
    main(["init", str(course)])
    assert contents(course) == before
    assert capsys.readouterr().out.splitlines()[:-1] == ["Added 03_trees.ipynb"]


def test_untouched_chapter_is_updated_in_place(course, release):
    edit(course / "01_tables.ipynb", lambda notebook: None)  # opened and saved
    release("second version")
    main(["init", str(course)])
    assert b"second version" in contents(course)["01_tables.ipynb"]
    assert "01_tables_updated.ipynb" not in contents(course)


@pytest.mark.parametrize(
    "work",
    [
        lambda path: edit(path, add_a_cell),
        lambda path: edit(path, lambda notebook: notebook.cells[2].update(execution_count=1)),
        lambda path: edit(path, lambda notebook: notebook.metadata.clear()),
        lambda path: path.write_bytes(b"\xff half a file"),
        lambda path: path.write_text("[]"),
    ],
    ids=["edited", "run", "metadata stripped", "broken", "not a notebook"],
)
def test_update_goes_beside_a_students_work(course, release, capsys, work):
    work(course / "01_tables.ipynb")
    before = contents(course)
    release("second version")
    main(["init", str(course)])
    after = contents(course)
    assert b"second version" in after["01_tables_updated.ipynb"] and before.items() < after.items()
    assert "beside it as 01_tables_updated.ipynb" in capsys.readouterr().out
    main(["init", str(course)])
    assert contents(course) == after


def test_work_in_an_updated_copy_is_kept_too(course, release):
    for version, name in enumerate(["01_tables.ipynb", "01_tables_updated.ipynb"]):
        edit(course / name, add_a_cell)
        before = contents(course)
        release(f"version {version}")
        main(["init", str(course)])
        assert before.items() < contents(course).items()
    assert b"version 1" in contents(course)["01_tables_updated_2.ipynb"]


def test_bad_folders_get_one_line(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(SystemExit, match="is a file"):
        main(["init", str(tmp_path / "notes")])
    with pytest.raises(SystemExit, match="course's own source"):
        main(["init", str(shipped("nbs/chapters"))])


def test_lab_opens_the_contents_on_loopback_with_a_token(lab_server):
    fetch = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    ).open
    url, token = lab_server["url"], lab_server["token"]
    assert lab_server["hostname"] == "127.0.0.1" and len(token) > 20
    with pytest.raises(urllib.error.HTTPError, match="403"):
        fetch(f"{url}api/contents")
    assert "/lab/tree/00_contents.ipynb" in fetch(f"{url}?token={token}").url
    assert b"03_trees.ipynb" in fetch(f"{url}api/contents?token={token}").read()


def write_lesson(path, text, **metadata):
    "A notebook from text in the contributor guide's form."
    parts = re.split(r"^--- (\w+) ?(.*)\n", text, flags=re.M)[1:]
    cells = [
        getattr(nbformat.v4, f"new_{kind}_cell")(source.strip(), metadata={"tags": tag.split()})
        for kind, tag, source in zip(parts[::3], parts[1::3], parts[2::3])
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), path)
    return path


@pytest.fixture
def smallest():
    guide = nbformat.read(Path(__file__).parents[1] / "nbs/guides/contributing.ipynb", 4)
    return re.search(r"```text\n(.*?)```", "".join(cell.source for cell in guide.cells), re.S)[1]


def test_the_guides_smallest_lesson_works(tmp_path, smallest):
    lesson = read_lesson(write_lesson(tmp_path / "18_spread.ipynb", smallest.replace('"iqr"', "'iqr'")))
    exercise, namespace = lesson.exercises["iqr"], run_cell(lesson.setup, {})
    assert mark(exercise, run_cell(exercise.solution, namespace)["iqr"]).status == "right"
    assert student_edition(lesson)["cells"][-1]["metadata"]["tags"] == ["verdict"]


def test_an_edition_keeps_the_exported_constants_and_imports_that_it_uses(tmp_path, smallest):
    added = """--- code
#| default_exp spread
--- code
# | export
import math, os
LIMIT, UNUSED = 3, 4
--- code
# | hide
secret = os.name
--- code
math.sqrt(LIMIT)"""
    cells = student_edition(read_lesson(write_lesson(tmp_path / "x.ipynb", smallest + added)))["cells"]
    assert [cell["source"] for cell in cells[-2:]] == [
        "import math\nfrom tabcourse.spread import LIMIT",
        "math.sqrt(LIMIT)",
    ]


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("# 18. ", "", "# Title"),
        ("def check_iqr", "def test_iqr", "check_iqr"),
        ("#| hide", "#| export", "default_exp"),
    ],
)
def test_a_slip_in_a_lesson_is_named(tmp_path, smallest, old, new, message):
    with pytest.raises(CourseError, match=message):
        read_lesson(write_lesson(tmp_path / "x.ipynb", smallest.replace(old, new)))


def test_refresh_uses_this_environment_whatever_kernel_the_editor_named(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/ours.py").write_text("print('found')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "elsewhere"))
    kernel = {"name": "conda-env-mine", "display_name": "Mine"}
    path = write_lesson(tmp_path / "x.ipynb", "--- code\nimport ours\n--- code\n", kernelspec=kernel)
    main(["refresh", str(path)])
    [cell] = nbformat.read(path, 4).cells
    assert cell.outputs[0].text == "found\n"


@pytest.mark.parametrize(
    "code, message",
    [
        ("1 / 0", "(?s)did not run.*ZeroDivisionError"),
        (
            'from tabcourse.exercises import check\ngini = len\n--- code\ncheck("gini", gini)',
            "own solution fails",
        ),
        ("open(PATH, 'a').write(' ')", "saved while it ran"),
    ],
)
def test_a_refresh_that_fails_says_why_and_changes_nothing(tmp_path, code, message):
    path = tmp_path / "x.ipynb"
    before = write_lesson(path, f"--- code\nPATH = {str(path)!r}\n{code}").read_text()
    with pytest.raises(SystemExit, match=message):
        main(["refresh", str(path)])
    assert path.read_text().strip() == before.strip()
