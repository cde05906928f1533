import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline

from tabcourse import datasets
from tabcourse.engine import layouts
from tabcourse.files import read_table, write_submission
from tabcourse.forests import ForestRegressor
from tabcourse.tables import TableEncoder


@pytest.fixture
def read(tmp_path):
    def written(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return written


@pytest.fixture
def stays():
    table = datasets.load("hotel_rates").sample(400, random_state=0).reset_index(drop=True)
    table = table[["avg_price_per_room", "arrival_date", "meal", "lead_time"]].astype(
        {"meal": str, "lead_time": float}
    )
    return table.assign(
        lead_time=table["lead_time"].mask(table.index % 7 == 0) * 100,
        note='café, "quiet"; two\nlines',
        paid=table.index % 2 == 0,
    )


def respelled(table, format):
    return table.assign(arrival_date=pd.to_datetime(table["arrival_date"]).dt.strftime(format))


SAVES = {
    "semicolons.csv": lambda t, p: t.to_csv(
        p, index=False, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "quoted commas.csv": lambda t, p: t.to_csv(p, index=False, decimal=","),
    "tabs.tsv.gz": lambda t, p: t.to_csv(p, index=False, sep="\t", na_rep="NA"),
    "zipped.csv.zip": lambda t, p: t.to_csv(p, index=False),
    "packed.CSV.bz2": lambda t, p: t.to_csv(p, index=False),
    "title.csv": lambda t, p: p.write_text(
        "Stays, 2017\nExported,today,,,,\n\n" + t.to_csv(index=False) + ",,,,,\n\n", "utf-8"
    ),
    "empty rows.csv": lambda t, p: (
        t.reindex([0, -1, *t.index[1:]]).assign(**{"": None}).to_csv(p, index=False)
    ),
    "day first.csv": lambda t, p: respelled(t, "%d.%m.%Y").to_csv(p, index=False, sep=";"),
    "month names.csv": lambda t, p: respelled(t, "%d-%b-%y").to_csv(p, index=False),
    "money.csv": lambda t, p: t.assign(
        lead_time=t["lead_time"].map("${:,.2f}".format, na_action="ignore")
    ).to_csv(p, index=False),
    "book.xlsx": lambda t, p: t.assign(arrival_date=pd.to_datetime(t["arrival_date"])).to_excel(
        p, index=False, startrow=2, startcol=1
    ),
    "columns.parquet": lambda t, p: t.to_parquet(p),
    "columns.parquet.gz": lambda t, p: p.write_bytes(gzip.compress(t.to_parquet())),
}


@pytest.mark.parametrize("name", SAVES)
def test_a_resaved_file_gives_the_same_model(stays, tmp_path, name):
    def predictions(table):
        X, y = table.drop(columns="avg_price_per_room"), table["avg_price_per_room"]
        return make_pipeline(TableEncoder(), ForestRegressor(3, random_state=0)).fit(X, y).predict(X)

    SAVES[name](stays, tmp_path / name)
    again = read_table(tmp_path / name)
    assert list(again) == list(stays) and np.allclose(predictions(again), predictions(stays))
    assert np.allclose(again["lead_time"], stays["lead_time"], equal_nan=True) and again["paid"].dtype == bool


@pytest.mark.parametrize(
    "content, expected",
    [
        ("a,b\n007,NA\n120,None\n", {"a": ["007", "120"], "b": ["NA", "None"]}),
        ("a,b\n12345678901234567890,0x1F\n", {"a": ["12345678901234567890"], "b": ["0x1F"]}),
        ("a,b\n1.234,5%\n", {"a": [1.234], "b": [0.05]}),
        ("a;b\n1.234;0,5\n", {"a": [1234], "b": [0.5]}),
        ("a;b\n1.234;0.5\n", {"a": [1.234], "b": [0.5]}),
        ('a,b\n"1,4",0.5\n', {"a": ["1,4"], "b": [0.5]}),
        ("sep=;\n a ;b\n1\u00a0200;\u22123\n", {"a": [1200], "b": [-3]}),
        (",a\n0,x\n1,y\n", {"Unnamed: 0": [0, 1], "a": ["x", "y"]}),
        ("shop,2019,2020\nEly,1,2\n", {"shop": ["Ely"], "2019": [1], "2020": [2]}),
        ("name\nEly\nRye", {"name": ["Ely", "Rye"]}),
    ],
)
def test_values(read, content, expected):
    assert read(content).to_dict("list") == expected


@pytest.mark.parametrize(
    "content, message, fix",
    [
        ("a;b\n1.234;x\n", "could be a decimal", {"decimal": ","}),
        ('a,b\n"1,234",x\n', "could be a decimal", {"decimal": "."}),
        ("shop,n\nEly,1\nRye,2\nTotal,3\n", "total or a note", {"footer_rows": 1}),
        ("shop,n,m\nEly,1,1\nRye,2,1\nSource: the till,,\n", "total or a note", {"footer_rows": 1}),
        ("1.5,2,Ely\n2.5,3,Rye\n", "looks like data", {"header_row": 1}),
        ("sale_date,n\n45123,1\n", "stores 2023-07-16", {"serial_dates": True}),
        ("shop,n\nCafé,1\n".encode("cp1252"), "not utf-8 text", {"encoding": "cp1252"}),
        ("shop\tn\nEly\t1\n".encode("utf-16"), "not utf-8 text", {"encoding": "utf-16"}),
        ("a,b\nm,kg\n1,2\n3,4\n5,6\n", "units or a second header", {"header_row": 2}),
        ("id,a,b\n,-,$\n1,2,3\n2,4,5\n3,6,7\n", "units or a second header", None),
        ("a,b\n1,2\na,b\n3,4\n", "header appears again", None),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "a row has 2: '7,8'", None),
        ("a,b\n1,2\n3,4\n5,6,7\n", "a row has 3", None),
        ("a,a\n1,2\n", "More than one column is named 'a'", None),
        ("a,b\n", "no rows", None),
        ("", "empty", None),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(read, content, message, fix):
    with pytest.raises(ValueError, match=f"'table.csv'.*{message}"):
        read(content)
    assert fix is None or len(read(content, **fix)) > 0


def test_archives_and_workbooks(read, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        for name in ("train.csv", "test.csv", "__MACOSX/._train.csv"):
            archive.writestr(name, "a\n1\n")
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name, table in {
            "notes": {"read me": ["hello"]},
            "may": {"a": [1], "b": ["1,5"]},
            "june": {"a": [2], "b": [2]},
        }.items():
            pd.DataFrame(table).to_excel(book, sheet_name=name, index=False)
    assert read_table(tmp_path / "book.xlsx", sheet="may").to_dict("list") == {"a": [1], "b": [1.5]}
    for name, message in {
        "both.zip": "2 files",
        "book.xlsx": "sheet= one of 'may', 'june'",
        "boook.xlsx": "Did you mean 'book.xlsx'",
    }.items():
        with pytest.raises((ValueError, FileNotFoundError), match=message):
            read_table(tmp_path / name)
    with pytest.raises(ValueError, match="damaged"):
        read(gzip.compress(b"a,b\n1,2\n")[:-9], "cut.csv.gz")
    monkeypatch.setattr(layouts, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="limit"):
        read(gzip.compress(bytes(100_000)), "bomb.csv.gz")


@given(
    st.lists(
        st.tuples(st.integers(0, 10**12), st.floats(-1e12, 1e12)),
        min_size=1,
        max_size=30,
        unique_by=lambda pair: pair[0],
    ),
    st.randoms(),
)
def test_a_submission_is_aligned_by_id_and_reads_back_exactly(tmp_path_factory, rows, shuffler):
    path = tmp_path_factory.getbasetemp() / "submission.csv"
    sample = pd.DataFrame({"id": [key for key, _ in rows], "loss": 1000.5})
    ids, values = zip(*shuffler.sample(rows, len(rows)))
    for predictions, given_ids in [
        (values, ids),
        (pd.Series(values, map(str, ids)), None),
        (pd.DataFrame({"guess": values, "id": ids}), None),
    ]:
        write_submission(predictions, sample, path, given_ids)
        assert list(read_table(path).itertuples(index=False)) == rows


def test_codes_classes_and_rows_in_another_order(tmp_path):
    (tmp_path / "sample.csv").write_text("customer_ID,plan\n01,0000000\n02,0000000\n")
    write_submission(
        ["0011002", "2143114"], tmp_path / "sample.csv", tmp_path / "new/out.csv.zip", ids=[2, 1]
    )
    assert read_table(tmp_path / "new/out.csv.zip").to_dict("list") == {
        "customer_ID": ["01", "02"],
        "plan": ["2143114", "0011002"],
    }
    with pytest.raises(ValueError, match="the sample itself"):
        write_submission(["0011002"] * 2, tmp_path / "sample.csv", tmp_path / "sample.csv", ids=[1, 2])
    test = pd.DataFrame({"id": [10, 20]}, [5, 6])
    chances = pd.DataFrame({2: [0.3, 0.9], 1: [0.7, 0.1]}, [6, 5])
    written = write_submission(
        chances, test.assign(**{"1": 0.5, "2": 0.5}), tmp_path / "out.csv", ids=test["id"]
    )
    assert written.to_dict("list") == {"id": [10, 20], "1": [0.1, 0.7], "2": [0.9, 0.3]}
    write_submission([1.0, 0.0], test.assign(survived=0), tmp_path / "out.csv", ids=test["id"])
    assert (tmp_path / "out.csv").read_text() == "id,survived\n10,1\n20,0\n"


@pytest.mark.parametrize(
    "example, predictions, message",
    [
        (
            0.5,
            pd.Series([1, 0, np.nan, 1], [11, 11, 12, 99]),
            "more than once.*no prediction: 13.*not in the sample: 99.*missing.*has labels",
        ),
        (0.5, pd.Series([0.1, 0.2, 0.3]), "row numbers"),
        (0.5, np.full(3, 0.5), "Pass ids="),
        (0.5, pd.Series([0.1, 7, np.inf], [11, 12, 13]), "infinite.*runs from"),
        (0.5, pd.DataFrame(0.5, [11, 12, 13], ["no", "yes"]), "positive one"),
        ("0000000", pd.Series([11002, 1, 2143114], [11, 12, 13]), "leading zeros"),
        ("cat", pd.Series([0.1, 0.2, 0.3], [11, 12, 13]), "wants labels"),
        (False, pd.Series([0, 1, 1], [11, 12, 13]), "True or False"),
        (100, pd.Series(["a", "b", "c"], [11, 12, 13]), "wants numbers"),
    ],
)
def test_every_problem_is_reported_and_the_old_file_is_kept(tmp_path, example, predictions, message):
    (tmp_path / "out.csv").write_text("yesterday")
    with pytest.raises(ValueError, match=f"(?s){message}"):
        write_submission(predictions, pd.DataFrame({"id": [11, 12, 13], "y": example}), tmp_path / "out.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["yesterday"]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(table, path, **options):
        path.write_text("id,")
        raise OSError("No space left")

    (tmp_path / "out.csv").write_text("yesterday")
    monkeypatch.setattr(pd.DataFrame, "to_csv", full_disk)
    with pytest.raises(OSError):
        write_submission([2.0], pd.DataFrame({"id": [1], "y": 3}), tmp_path / "out.csv", ids=[1])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["yesterday"]


def test_nothing_is_matched_by_position(tmp_path):
    path, chances = tmp_path / "submission.csv", np.array([[0.1, 0.2, 0.7], [0.6, 0.3, 0.1]])
    unsorted = pd.DataFrame({"id": [0, 1], "rye": 0.3, "oat": 0.3, "wheat": 0.4})
    with pytest.raises(ValueError, match="columns=model.classes_"):
        write_submission(chances, unsorted, path, ids=[0, 1])
    with pytest.raises(ValueError, match="row numbers, which need not be ids"):
        write_submission(pd.Series([0.1, 0.2]), unsorted[["id", "rye"]], path)
    with pytest.raises(ValueError, match=r"Pass ids=test\['id'\]"):
        write_submission(pd.Series([0.1, 0.2]), unsorted[["id", "rye"]], path, ids="id")
    assert not path.exists()
    in_order = unsorted[["id", "oat", "rye", "wheat"]]
    assert write_submission(chances, in_order, path, ids=[1, 0])["oat"].tolist() == [0.6, 0.1]
    assert write_submission(10 * chances, unsorted, path, [0, 1], probabilities=False)["rye"].tolist() == [
        1,
        6,
    ]
