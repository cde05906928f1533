import dataclasses
import html
import json
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from tabcourse.classroom.authoring import run_notebook
from tabcourse.classroom.editions import student_edition
from tabcourse.classroom.lessons import alt_text_of, lessons, source_of
from tabcourse.classroom.marking import mark, run_cell
from tabcourse.exercises import check, hint, solution

LESSONS = lessons()
EXERCISES = [(lesson, exercise) for lesson in LESSONS for exercise in lesson.exercises.values()]
each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)
each_exercise = pytest.mark.parametrize("lesson, exercise", EXERCISES, ids=[e.name for _, e in EXERCISES])


def marked(lesson, exercise, source):
    "An answer has only the setup cell and its own."
    if "NeuralRegressor" in source:
        pytest.importorskip("fastai")
    return mark(exercise, run_cell(source, run_cell(lesson.setup, {}))[exercise.name])


@pytest.fixture(autouse=True)
def restore_style():
    import matplotlib

    with matplotlib.rc_context():
        yield


@each_exercise
def test_solutions_pass(lesson, exercise):
    for source in [exercise.solution, *exercise.right]:
        verdict = marked(lesson, exercise, source)
        assert verdict.status == "right", verdict.message


@each_exercise
def test_starter_is_not_tried(lesson, exercise):
    assert marked(lesson, exercise, exercise.starter).status == "not tried"
    assert marked(lesson, exercise, f"# my notes\n\n{exercise.starter}").status == "not tried"


@each_exercise
def test_mistakes_are_told_what_went_wrong(lesson, exercise):
    assert exercise.wrong
    for source in exercise.wrong:
        verdict = marked(lesson, exercise, source)
        assert verdict.status == "wrong"
        assert re.match(r"# Told: (.+)", source)[1] in verdict.message


@each_lesson
def test_lesson_has_exercises_with_hints_and_a_quiz_that_explains_every_option(lesson):
    *exercises, quiz = lesson.exercises.values()
    assert len(exercises) >= (3 if "Case:" in lesson.title else 5) and all(
        exercise.hints for exercise in exercises
    )
    questions = run_cell(quiz.check, {})[f"check_{quiz.name}"].questions.values()
    prose = next(text for cell in lesson.cells if "## Quiz" in (text := source_of(cell))).partition(
        "## Quiz"
    )[2]
    offered = [re.findall(r"(?<!\w)\(([a-e])\) ", question) for question in re.split(r"\n\d\. ", prose)[1:]]
    assert len(offered) == 5 and offered == [list(options) for options in questions]
    assert all(list(options.values()).count(None) == 1 for options in questions)


def test_names_are_unique_and_stable():
    "Students' folders hold answers under these names. Add to the list; never rename or remove."
    released = (Path(__file__).parent / "exercise_names.txt").read_text().split()
    assert sorted(exercise.name for _, exercise in EXERCISES) == sorted(set(released))


@each_lesson
def test_edition_gives_nothing_away(lesson):
    edition = student_edition(lesson)
    nbformat.validate(edition)
    sources = [cell["source"] for cell in edition["cells"]]
    assert not re.search(r"^#\||^def check_|^check_|# Told", "\n".join(sources), re.MULTILINE)
    for exercise in lesson.exercises.values():
        assert exercise.starter in sources
        assert not {exercise.solution, *exercise.hints} & set(sources)
    assert not any(cell.get("outputs") for cell in edition["cells"])


@pytest.mark.notebook
def test_pipeline_saved_by_a_student_loads_in_a_new_process(tmp_path):
    edition = student_edition(LESSONS[0])
    saves = next(i for i, cell in enumerate(edition["cells"]) if "joblib.dump" in cell["source"])
    del edition["cells"][saves + 1 :]
    edition["cells"][saves]["source"] += (
        f"\nimport shutil\nshutil.copy('house_prices.joblib', {str(tmp_path)!r})"
    )
    (tmp_path / "lesson.ipynb").write_text(json.dumps(edition), encoding="utf-8")
    run_notebook(tmp_path / "lesson.ipynb")
    script = (
        "import joblib; from tabcourse import datasets;"
        "print(joblib.load('house_prices.joblib').predict(datasets.load('houses')).mean())"
    )
    assert 60_000 < float(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)) < 90_000


def test_check_tells_the_four_outcomes_apart(capsys):
    def crashes(labels):
        return labels.value_count()

    assert check("gini", ...).status == "not tried"
    assert check("gini", crashes).status == "crashed"
    assert "return labels.value_count()" in capsys.readouterr().out
    assert "End it with `return`" in check("gini", lambda labels: None).message
    assert "Pass the function itself" in check("gini", 0.5).message
    assert check("gini", lambda labels: "mixed").status == "wrong"
    assert check("gini", lambda labels: 1 - (labels.value_counts(normalize=True) ** 2).sum())


def test_an_assertion_in_the_answer_is_a_crash():
    def answer(labels):
        assert len(labels) < 0

    assert check("gini", answer).status == "crashed"


def test_a_students_text_stays_text_in_the_notebook(monkeypatch):
    shown = []
    monkeypatch.setattr("tabcourse.exercises._show", lambda text, rich: shown.append(rich["text/html"]))
    check("gini", lambda labels: int("<script>"))
    assert "&lt;script&gt;" in shown[0] and "<script>" not in shown[0]


def test_hints_and_solutions(capsys):
    hint("gini", 2)
    solution("gini")
    assert re.search(r"value_counts.*def gini", capsys.readouterr().out, re.DOTALL)
    with pytest.raises(ValueError, match="closest is 'gini'"):
        hint("ginny")


@pytest.mark.parametrize("starter", ["gini = None", "gini = None  # your answer"])
def test_a_starter_of_none_is_not_tried_and_a_bare_assert_still_says_something(starter):
    check = "def check_gini(answer):\n    assert answer == 1"
    exercise = dataclasses.replace(LESSONS[2].exercises["gini"], starter=starter, check=check)
    assert mark(exercise, None).status == "not tried" and "not the result" in mark(exercise, 2).message


@each_lesson
def test_edition_describes_each_figure(lesson):
    prose = [
        html.unescape(cell["source"])
        for cell in student_edition(lesson)["cells"]
        if cell["cell_type"] == "markdown"
    ]
    described = [alt for cell in lesson.cells if (alt := alt_text_of(cell))]
    assert described and all(any(alt in text for text in prose) for alt in described)
