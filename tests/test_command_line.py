import dataclasses
import urllib.error
import urllib.request

import nbformat
import pytest

from tabcourse.classroom import folder
from tabcourse.classroom.cli import main
from tabcourse.classroom.lessons import lessons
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
