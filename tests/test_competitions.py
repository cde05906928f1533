"The simulators, the files as Kaggle hands them out, and the cases run on those."

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from tabcourse.classroom.authoring import run_notebook
from tabcourse.classroom.lessons import lessons
from tabcourse.datasets import load_competition, simulate_competition
from tabcourse.engine.competitions import RULES
from tabcourse.files import read_table
from tabcourse.histories import all_right, cut_histories, exact_match
from tabcourse.resources import shipped

each_competition = pytest.mark.parametrize("name", list(RULES))
COLUMNS = {
    "bulldozers": (
        53,
        "SalesID SalePrice MachineID ModelID datasource auctioneerID YearMade",
        "Steering_Controls",
    ),
    "premiums": (21, "id Age Gender", "Premium Amount"),
    "claims": (132, "id cat1 cat2", "loss"),
    "quotes": (25, "customer_ID shopping_pt record_type day time state location group_size", "cost"),
}


def download(data, folder, packing="plain", **changed):
    "Write a competition as Kaggle does. Quotes has NA for a missing number, and Windows line ends."
    rules = RULES[data.name]
    tables = {
        rules.train: changed.get("train", data.train),
        rules.test: changed.get("test", data.test),
        rules.sample: data.sample_submission,
    }
    folder.mkdir(exist_ok=True)
    for file, table in tables.items():
        if file and data.name == "quotes":
            table = table.assign(
                **{
                    c: table[c].astype("Int64").astype("string").fillna("NA")
                    for c in table.select_dtypes(float)
                }
            )
        if file:
            zipped = file.replace(".csv", ".zip") if data.name == "bulldozers" else f"{file}.zip"
            options = {"compression": {"method": "zip", "archive_name": file}} if packing != "plain" else {}
            table.to_csv(
                folder / (zipped if options else file),
                index=False,
                lineterminator="\r\n" if data.name == "quotes" else "\n",
                **options,
            )
    if packing == "one zip":
        files = list(folder.iterdir())
        with zipfile.ZipFile(folder / f"{rules.slug}.zip", "w") as archive:
            for file in files:
                archive.write(file, file.name)
                file.unlink()
    return folder


@each_competition
@pytest.mark.parametrize("rows", [100, 101, 3333])
def test_a_simulation_has_the_competitions_shape(name, rows):
    data, (width, first, last) = simulate_competition(name, rows), COLUMNS[name]
    assert data.train.shape == (rows, width) and data.train.columns[-1] == last
    assert list(data.train.columns[: len(first.split())]) == first.split()
    assert list(data.test) == [column for column in data.train if column != RULES[name].target]
    assert (
        list(data.sample_submission.iloc[:, 0]) == list(data.answers.index) and data.answers.index.is_unique
    )
    assert set(data.answers.index).isdisjoint(data.train.iloc[:, 0]) and "SIMULATED" in repr(data)
    assert data.train.equals(simulate_competition(name, rows).train)
    assert not data.train.equals(simulate_competition(name, rows, random_state=1).train)


@each_competition
@pytest.mark.parametrize("packing", ["plain", "zipped", "one zip"])
def test_kaggles_files_load_as_the_simulation_was(tmp_path, name, packing):
    data = simulate_competition(name, 1500)
    loaded = load_competition(name, download(data, tmp_path, packing))
    for table in ("train", "test", "sample_submission"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(data, table))
    assert not loaded.is_simulated


def test_what_is_missing_is_named_with_where_to_get_it(tmp_path):
    data = simulate_competition("premiums", 200)
    for column in ("Age", "Gender"):
        with pytest.raises(ValueError, match=f"(?s)train.csv.*lacks the column '{column}'.*kaggle.com"):
            load_competition("premiums", download(data, tmp_path, train=data.train.drop(columns=column)))
    (download(data, tmp_path) / "test.csv").unlink()
    with pytest.raises(FileNotFoundError, match="lacks test.csv.*playground-series-s4e12"):
        load_competition("premiums", tmp_path)
    with pytest.raises(ValueError, match="'bulldozers', 'premiums', 'claims', 'quotes'"):
        load_competition("titanic", tmp_path)
    with pytest.raises(ValueError, match="from 100 to 188318"):
        simulate_competition("claims", 10**9)


@pytest.mark.notebook
@pytest.mark.slow
@each_competition
def test_a_case_runs_on_an_excerpt_of_kaggles_files(tmp_path, name):
    data, rules = simulate_competition(name, 6000, random_state=5), RULES[name]
    empty = {
        "bulldozers": [
            "ProductSize",
            "UsageBand",
            "Blade_Width",
            "fiModelSeries",
            "MachineHoursCurrentMeter",
        ],
        "premiums": ["Occupation", "Previous Claims"],
        "claims": ["cat5", "cont3"],
        "quotes": ["risk_factor", "car_value"],
    }[name]
    train, test = data.train[:2500].assign(**dict.fromkeys(empty, np.nan)), data.test[:150]
    folder = download(data, tmp_path / "kaggle", "one zip", train=train, test=test)
    [lesson] = [lesson for lesson in lessons() if lesson.name.endswith(name)]
    notebook = json.loads(shipped(f"nbs/cases/{lesson.name}.ipynb").read_bytes())
    first = next(cell for cell in notebook["cells"] if cell["cell_type"] == "code")
    assert "".join(first["source"]).startswith("KAGGLE_FOLDER = None")
    first["source"] = f"KAGGLE_FOLDER = {str(folder)!r}\nimport os\nos.chdir({str(tmp_path)!r})"
    (tmp_path / "case.ipynb").write_text(json.dumps(notebook), encoding="utf-8")

    outputs = [
        output for cell in run_notebook(tmp_path / "case.ipynb").cells for output in cell.get("outputs", [])
    ]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    written = read_table(tmp_path / f"submission_{name}.csv")
    assert list(written) == [rules.id_column, rules.target] and set(written.iloc[:, 0]) == set(
        test.iloc[:, 0]
    )
    assert "SIMULATED" not in str(outputs) and written[rules.target].nunique() > 10


def histories(lengths):
    return pd.DataFrame(
        {
            "who": np.repeat([f"p{i}" for i in range(len(lengths))], lengths),
            "step": np.concatenate([np.arange(n) for n in lengths]),
        }
    )


def test_cut_histories_are_beginnings_with_the_lengths_of_the_test_set(random):
    full = histories(random.integers(1, 9, 20_000)).sort_values("step", kind="stable")
    like = histories(np.minimum(random.integers(1, 9, 20_000), random.geometric(0.3, 20_000)))
    cut = cut_histories(full, "who", like)
    shares = [table.groupby("who").size().value_counts(normalize=True) for table in (cut, like)]
    assert (shares[0] - shares[1]).abs().max() < 0.015 and set(cut["who"]) == set(full["who"])
    assert cut.groupby("who").cumcount().equals(cut["step"].rename(None)) and cut.equals(full.loc[cut.index])
    assert cut_histories(like, "who", full).equals(like)
    with pytest.raises(ValueError, match="like lacks the column 'who'"):
        cut_histories(full, "who", like.rename(columns={"who": "Who"}))


def test_outputs_are_scored_together_and_matched_by_label():
    truth = pd.DataFrame({"a": [1, 2, 3], "b": list("xyz")}, index=[7, 8, 9])
    guess = pd.DataFrame({"b": list("zqx"), "a": [3.0, 2.0, 1.0]}, index=[9, 8, 7])
    assert all_right(truth, guess).to_dict() == {7: True, 8: False, 9: True}
    assert exact_match([[1, 2], [3, 4]], np.array([[1, 2], [3, 5]])) == 0.5
    assert exact_match(pd.Series([1, 2]), pd.Series([1, None], dtype="Int64")) == 0.5
    for other, message in [
        (guess[:2], "shape"),
        (guess.reset_index(drop=True), "row labels"),
        (guess.astype(str), "text where"),
    ]:
        with pytest.raises(ValueError, match=message):
            exact_match(truth, other)
