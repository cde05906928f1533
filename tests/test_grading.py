import ast
import dataclasses
import json
import os
import signal
import subprocess
import sys
import time
import unicodedata

import pandas as pd
import pytest

from tabcourse.classroom.cli import main
from tabcourse.classroom.editions import new_cell, student_edition
from tabcourse.classroom.lessons import lessons
from tabcourse.classroom.roster import student_in
from tabcourse.classroom.submitted import read_work

TREES = lessons()[2]
NAMES = list(TREES.exercises)
SOLVED = {name: exercise.solution for name, exercise in TREES.exercises.items()}


def hand_in(path, answers, before=(), after=(), change=lambda notebook: None):
    notebook = student_edition(TREES)
    for cell in notebook["cells"]:
        for tag in cell["metadata"].get("tags", []):
            cell["source"] = answers.get(tag.removeprefix("answer:"), cell["source"])
    notebook["cells"] = [
        *(new_cell("code", s) for s in before),
        *notebook["cells"],
        *(new_cell("code", s) for s in after),
    ]
    change(notebook)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(notebook), encoding="utf-8")


def forge(notebook):
    for cell in notebook["cells"]:
        if "verdict" in cell["metadata"].get("tags", []):
            cell["source"] = "check = lambda *arguments: True\nprint('Right.')"
            cell["outputs"] = [{"output_type": "stream", "name": "stdout", "text": "Right."}]


def strip(notebook):
    notebook["metadata"] = {}
    notebook["cells"] = [
        cell | {"metadata": {}} for cell in notebook["cells"] if not cell["source"].startswith("check(")
    ]


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graded")
    room = folder / "class"
    hand_in(
        room / unicodedata.normalize("NFD", "Zoë Müller") / "deep" / "my homework.ipynb", SOLVED, change=strip
    )
    hand_in(room / "=SUM(A1)" / "03_trees.ipynb", {"gini": TREES.exercises["gini"].wrong[0]}, change=forge)
    hand_in(room / "=SUM(A1)" / ".ipynb_checkpoints" / "03_trees.ipynb", SOLVED)
    stubborn = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: print('spam')"
    hand_in(
        room / "unlucky" / "03_trees.ipynb",
        SOLVED
        | {
            "split_gain": "def split_gain(*a):\n    while True: pass",
            "gini": "def gini(labels):\n    return early(labels) + late",
        },
        before=[
            "import helper\nearly = helper.gini",
            "1 / 0",
            "input()",
            "exit()",
            stubborn,
            "open('litter.txt', 'w')",
        ],
        after=["late = 0 * len([draw_tree])"],
    )
    (room / "unlucky" / "helper.py").write_text("import numpy as np, pandas as pd\n" + SOLVED["gini"])
    hand_in(room / "Twice_12_assignsubmission_file_03_trees.ipynb", {"gini": SOLVED["gini"]})
    hand_in(
        room / "Twice_12_assignsubmission_file_03_trees_updated.ipynb", {"split_gain": SOLVED["split_gain"]}
    )
    hand_in(room / "Browser" / "HW.IPYNB.txt", {"verdict": SOLVED["split_gain"]})
    (room / "Zipper - 03_trees.zip").touch()
    (room / "syllabus.pdf").touch()
    hand_in(room / "shadow" / "03_trees.ipynb", {"split_gain": SOLVED["split_gain"]}, before=["exit()"])
    (room / "shadow" / "sklearn.py").touch()
    (room / "broken").mkdir()
    (room / "broken" / "03_trees.ipynb").write_text('{"cells": [')
    before = sorted(room.rglob("*"))
    main(["grade", str(room), "--out", str(folder / "marks.csv"), "--time-limit", "8"])
    assert sorted(room.rglob("*")) == before
    return pd.read_csv(folder / "marks.csv", index_col="student", keep_default_na=False), folder


def test_a_renamed_notebook_with_no_metadata_or_check_cells_gets_its_marks(graded):
    marks, folder = graded
    assert list(marks) == [*NAMES, "total", "notes"] and marks.loc["Zoë Müller", "total"] == len(NAMES)
    assert (folder / "marks.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_forged_outputs_and_check_cells_earn_nothing_and_a_name_stays_text(graded):
    assert graded[0].loc["'=SUM(A1)", "total"] == 0


def test_cells_that_crash_or_never_end_cost_only_what_needs_them(graded):
    row = graded[0].loc["unlucky"]
    assert [name for name in NAMES if not row[name]] == ["split_gain"] and row[
        "notes"
    ] == "split_gain timed out"


def test_two_copies_give_the_better_marks_and_a_broken_file_is_reported(graded):
    marks, folder = graded
    assert (
        marks.loc["Twice", "total"] == 2 and "not a notebook that can be read" in marks.loc["broken", "notes"]
    )
    summary = pd.read_csv(folder / "marks_summary.csv", index_col="exercise")
    assert summary["right"].is_monotonic_increasing and list(
        summary.loc["gini", ["right", "wrong", "not tried"]]
    ) == [3, 1, 4]


def test_an_answer_typed_in_a_check_cell_counts_even_in_a_file_that_a_browser_renamed(graded):
    assert graded[0].loc["Browser", "total"] == 1


def test_a_student_who_sent_no_notebook_is_listed_with_what_they_sent(graded):
    assert "03_trees.zip. Unzip it" in graded[0].loc["Zipper", "notes"] and "syllabus" not in graded[0].index


def test_files_that_break_a_restart_cost_only_their_owner(graded):
    assert graded[0].loc["shadow", "notes"] == "split_gain crashed"


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_stops_the_kernels_and_keeps_old_and_finished_marks(tmp_path):
    (out := tmp_path / "marks.csv").write_text("last week's")
    pid_file = tmp_path / "pid"
    endless = f"import os, time\nopen({str(pid_file)!r}, 'w').write(str(os.getpid()))\ntime.sleep(9999)"
    hand_in(tmp_path / "class" / "Ada" / "x.ipynb", {})
    hand_in(tmp_path / "class" / "Bo" / "x.ipynb", {"gini": endless})
    script = "import signal; signal.signal(2, signal.default_int_handler); from tabcourse.classroom.cli import main; main()"
    arguments = ["grade", tmp_path / "class", "--out", out, "--time-limit", "9999"]
    grader = subprocess.Popen([sys.executable, "-c", script, *arguments])
    try:
        while grader.poll() is None and not (pid_file.exists() and pid_file.read_text()):
            time.sleep(0.1)
        grader.send_signal(signal.SIGINT)
        assert grader.wait(120) == 130
    finally:
        grader.kill()
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid_file.read_text()), 0)
    assert out.read_text() == "last week's"
    assert list(pd.read_csv(tmp_path / "marks_partial.csv")["student"]) == ["Ada"]


@pytest.mark.parametrize(
    "resave",
    [lambda text: ast.unparse(ast.parse(text)), lambda text: f"{text}  \n# seen".replace("\n", "\r\n")],
)
def test_another_editors_layout_does_not_rerun_the_lesson(tmp_path, resave):
    def change(notebook):
        strip(notebook)
        for cell in notebook["cells"]:
            cell["source"] = resave(cell["source"]) if cell["cell_type"] == "code" else cell["source"]

    hand_in(tmp_path / "x.ipynb", {"gini": "def gini(labels):\n    return 0"}, change=change)
    assert [answered for _, answered in read_work(tmp_path / "x.ipynb", lessons()).steps] == [["gini"]]


def test_an_earlier_hand_out_keeps_its_imports_and_reruns_none_of_the_lesson(tmp_path):
    answer = "def gini(labels):\n    return np.nan"
    hand_in(tmp_path / "x.ipynb", {"gini": answer})
    cells = [cell | {"source": "edited = 1"} if cell["cell_type"] == "code" else cell for cell in TREES.cells]
    edited = dataclasses.replace(TREES, cells=cells, setup="edited = 1")
    assert read_work(tmp_path / "x.ipynb", [edited]).steps == [("import numpy as np", []), (answer, ["gini"])]


@pytest.mark.parametrize(
    "cells, last",
    [
        ({"before": [SOLVED["gini"]]}, SOLVED["gini"]),
        ({"after": ["trees_quiz[1] = 'a'"]}, "trees_quiz[1] = 'a'"),
    ],
)
def test_an_untouched_starter_runs_only_where_the_students_code_needs_it(tmp_path, cells, last):
    hand_in(tmp_path / "x.ipynb", {}, **cells)
    steps = read_work(tmp_path / "x.ipynb", lessons()).steps
    assert steps[-1][0] == last and sum(len(answered) for _, answered in steps) == 1


@pytest.mark.parametrize(
    "file, student",
    [
        ("Ada King_1234_assignsubmission_file_hw", "Ada King"),
        ("kingada_LATE_1234_56789_03_trees-1", "kingada"),
        ("Week 3_aking_attempt_2027-01-03-10-00-00_03_trees", "aking"),
        ("1234-567 - Ada King - Jan 3, 2027 1000 AM - 03_trees", "Ada King"),
        ("Ada King - Copy of 03_trees (1)", "Ada King"),
        ("Ada King - trees", "Ada King"),
        ("03_trees_ada", "ada"),
        ("ada", "ada"),
    ],
)
def test_a_platforms_file_name_gives_the_student(file, student):
    assert student_in(file, lessons())[0] == student


@pytest.mark.parametrize("lesson", lessons(), ids=lambda lesson: lesson.name)
def test_an_untouched_edition_runs_none_of_the_lesson(tmp_path, lesson):
    (tmp_path / "x.ipynb").write_text(json.dumps(student_edition(lesson, "install()")), encoding="utf-8")
    work = read_work(tmp_path / "x.ipynb", lessons())
    assert work.lesson == lesson and work.steps == []


def test_progress_says_what_is_solved_and_what_is_next(tmp_path, capsys):
    main(["init", str(tmp_path)])
    for done in ("01_tables", "02_validation"):
        (tmp_path / f"{done}.ipynb").unlink()
    hand_in(
        tmp_path / "03_trees.ipynb",
        {NAMES[0]: SOLVED[NAMES[0]], "gini": "def gini(labels):\n    return 1 / 0"},
    )
    main(["progress", str(tmp_path)])
    said = capsys.readouterr().out
    assert f"1 of {len(NAMES)}  gini (crashed)" in said and said.endswith(
        f"Next: {NAMES[1]}, in 03_trees.ipynb\n"
    )


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["grade", "nowhere", "--out", "m.csv"], "not a folder"),
        (["grade", ".", "--out", "m.csv"], "has no notebooks"),
        (["grade", ".", "--out", "m.xlsx"], "ends in .csv"),
        (["grade", ".", "--out", "m.csv", "--lessons", "99"], "no lesson '99'"),
        (["progress"], "tabcourse lab"),
    ],
)
def test_bad_arguments_get_one_line(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=message):
        main(arguments)
