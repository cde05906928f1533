import datetime as dt
import io
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from tabcourse import datasets
from tabcourse.tables import TableEncoder, add_date_parts, describe


def frame(values, dtype=None):
    return pd.DataFrame({"x": pd.Series(values, dtype=dtype)})


def encoded(values, dtype=None, **options):
    return TableEncoder(**options).fit_transform(frame(values, dtype))


ROWS = st.lists(
    st.tuples(
        st.none() | st.floats(-1e6, 1e6),
        st.none() | st.sampled_from(["a", "B", "P2", "P10", "é", "<b>", "7"]),
        st.none() | st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2100, 1, 1)),
        st.none() | st.booleans(),
    ),
    min_size=1,
    max_size=12,
).map(lambda rows: pd.DataFrame([(1.0, "a", dt.datetime(2000, 1, 1), True), *rows], columns=list("ntdb")))


@given(ROWS, ROWS)
def test_a_row_is_encoded_the_same_whatever_arrives_with_it(train, new):
    untouched = new.copy()
    encoder = TableEncoder()
    fitted = encoder.fit_transform(train)
    together = pickle.loads(pickle.dumps(encoder)).transform(new)
    assert_frame_equal(fitted, encoder.transform(train))
    assert list(together) == list(fitted) == list(encoder.get_feature_names_out()) and np.isfinite(
        together
    ).all(axis=None)
    assert_frame_equal(encoder.transform(new.iloc[-1:, ::-1]), together.iloc[-1:])
    assert_frame_equal(new, untouched)


@pytest.mark.parametrize("name", datasets.names())
def test_every_shipped_table_encodes(name):
    table = datasets.load(name).sample(2000, random_state=0)
    encoder = TableEncoder().fit(table[:1000])
    result = encoder.transform(table[1000:])
    assert result.index.equals(table.index[1000:]) and np.isfinite(result).all(axis=None)
    assert set(encoder.sources_.values()) == set(table) == set(describe(table).index)


# Levels


@pytest.mark.parametrize(
    "new", [frame(["c", "b"]), frame(pd.Categorical(["c", "b"], ["c", "z", "b"])), frame([" c", "b "])]
)
def test_codes_come_from_training_by_value(new):
    encoder = TableEncoder().fit(frame(["a", "b", "c"], "category"))
    assert encoder.transform(new)["x"].tolist() == [encoder.levels_["x"][level] for level in "cb"]


def test_unseen_level_has_its_own_slot_and_a_typical_prediction():
    train = frame(["a", "m", "m", "m", "z", None])
    model = make_pipeline(TableEncoder(), DecisionTreeRegressor()).fit(train, [0, 5, 5, 5, 100, -100])
    assert model[0].transform(frame(["a", "m", "z", None, "new"]))["x"].is_unique
    assert model.predict(frame(["new", "0", None])).tolist() == [5, 5, -100]


def test_levels_are_in_natural_or_given_order():
    assert encoded(["P1", "P2", "P10"])["x"].is_monotonic_increasing
    sizes = ["small", "medium", "large"]
    assert encoded(sizes, order={"x": ["tiny", *sizes]})["x"].is_monotonic_increasing
    assert encoded(pd.Categorical(sizes, sizes, ordered=True))["x"].is_monotonic_increasing


def test_accents_match_however_they_are_stored():
    assert encoded(["caf\u00e9", "cafe\u0301", "cafe"])["x"].nunique() == 2


def test_levels_survive_a_file_reader_taking_them_for_numbers():
    encoder = TableEncoder().fit(frame(["01234", "7", "K1A"]))
    assert_frame_equal(
        encoder.transform(frame([1234.0, 7.0, np.nan])), encoder.transform(frame(["01234", "7", None]))
    )


# Numbers and gaps


@pytest.mark.parametrize("fill, expected", [("median", 2), ("mean", 4), (-999, -999)])
def test_fills(fill, expected):
    assert encoded([1, 2, 9, None], fill=fill).iloc[3].tolist() == [expected, 1]


def test_gaps_can_be_left():
    assert encoded([1, None], fill=None)["x"].isna().tolist() == [False, True]


def test_sentinels_are_gaps_in_every_kind_of_column():
    assert_frame_equal(encoded([1, 3, 999], missing_values={"x": [999]}), encoded([1, 3, None]))
    assert_frame_equal(encoded(["1", "3", "?"], missing_values={"x": "?"}), encoded([1, 3, None]))
    assert_frame_equal(encoded(["a", "?"], missing_values={"x": ["?"]}), encoded(["a", None]))
    assert_frame_equal(encoded([1, np.inf], missing_values={"x": [np.inf]}), encoded([1, None]))
    assert_frame_equal(
        encoded([20200102, 0], dates={"x": "%Y%m%d"}, missing_values={"x": [0]}),
        encoded(["2020-01-02", None]),
    )


@pytest.mark.parametrize("train", [[1, 2, 6], ["a", "b", "b"], ["2020-01-01", "2020-01-05", "2020-03-01"]])
@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT, ""])
def test_new_gaps_are_filled_without_new_columns(train, gap):
    encoder = TableEncoder().fit(frame(train))
    result = encoder.transform(frame([gap]))
    assert list(result) == list(encoder.transform(frame(train))) and result.notna().all(axis=None)


def test_empty_and_constant_columns():
    assert TableEncoder().fit(frame([np.nan, np.nan])).transform(frame(["text", None]))["x"].tolist() == [
        0,
        0,
    ]
    assert encoded([5, None, 5]).to_numpy().tolist() == [[5, 0], [5, 1], [5, 0]]


@pytest.mark.parametrize(
    "values, dtypes",
    [
        ([100, 120, 3], ["int8", "int32", "uint64", "float32", "Int64", "int64[pyarrow]", object, "string"]),
        ([1, None, 4], ["Int8", "Float64", "double[pyarrow]", object]),
        ([True, None, False], ["boolean", "bool[pyarrow]"]),
        (
            ["b", None, "a"],
            [
                object,
                "string",
                "string[pyarrow]",
                pd.ArrowDtype(pa.string()),
                "category",
                pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())),
            ],
        ),
        (
            [pd.Timestamp("2020-03-04"), None],
            [
                *(f"datetime64[{unit}]" for unit in ("s", "ms", "us", "ns")),
                "timestamp[ms][pyarrow]",
                "date32[pyarrow]",
                "period[D]",
                object,
            ],
        ),
        ([pd.Timedelta(hours=1), None], ["timedelta64[s]", "duration[ms][pyarrow]"]),
    ],
)
def test_dtypes_make_no_difference(values, dtypes):
    encoder = TableEncoder().fit(frame(values))
    for dtype in dtypes:
        assert_frame_equal(encoded(values, dtype), encoded(values), obj=str(dtype))
        assert_frame_equal(encoder.transform(frame(values, dtype)), encoded(values), obj=str(dtype))


def test_numbers_held_as_objects_or_text():
    assert_frame_equal(encoded([Decimal("1.5"), None, Decimal(2)]), encoded([1.5, None, 2]))
    assert_frame_equal(encoded(["1.5", " ", "2"]), encoded([1.5, None, 2]))


@pytest.mark.parametrize("start", [20_000_000, 1_700_000_000, -(10**12)])
def test_large_numbers_stay_apart_in_float32(start):
    assert encoded(start + np.arange(1000))["x"].astype("float32").is_unique


def test_timestamps_a_second_apart_stay_apart_in_float32():
    assert (
        encoded(pd.date_range("2024-01-01", periods=1000, freq="s"))["x_elapsed"].astype("float32").is_unique
    )


def test_ordinary_numbers_are_left_alone(random):
    values = random.normal(500_000, 9000, size=20_000)
    assert np.array_equal(encoded(values)["x"], values)


# Dates


def test_date_parts():
    table = pd.DataFrame({"d": ["2020-02-29 18:30", None, "2021-01-01 00:00"], "other": 1}, index=[5, 5, 2])
    parts = add_date_parts(table, "d", holidays=["2021-01-01"], time=True)
    assert parts.index.equals(table.index) and "d" in table and parts.iloc[1].drop("other").isna().all()
    leap_day = {
        "year": 2020,
        "month": 2,
        "week": 9,
        "day": 29,
        "weekday": 5,
        "day_of_year": 60,
        "is_weekend": 1,
        "is_month_end": 1,
        "hour": 18.5,
        "elapsed": 18321 + 18.5 / 24,
    }
    assert {name[2:]: value for name, value in parts.iloc[0].drop("other").items() if value} == pytest.approx(
        leap_day
    )
    assert parts.iloc[2][["d_is_holiday", "d_is_year_start", "d_is_quarter_start", "d_week"]].tolist() == [
        1,
        1,
        1,
        53,
    ]


@pytest.mark.parametrize(
    "format",
    [
        "%m/%d/%Y",
        "%d/%m/%Y",
        "%d.%m.%Y",
        "%Y/%m/%d",
        "%d/%m/%y",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%m/%d/%Y %H:%M",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S.%f",
    ],
)
def test_spelling_makes_no_difference(format):
    dates = pd.to_datetime(["2020-01-02", "2020-05-25", "2021-11-03"])
    encoder = TableEncoder().fit(frame(dates.strftime(format)))
    assert_frame_equal(encoder.transform(frame(dates[:1].strftime(format))), encoded(dates)[:1])


@pytest.mark.parametrize("gap", [None, " "])
@pytest.mark.parametrize("dtype", [object, "string", "string[pyarrow]"])
def test_timestamps_as_text(gap, dtype):
    texts = ["2020-01-02 09:30:00.25", "2021-03-04 00:00:00.00", "2020-01-02 09:30:00.25"]
    assert_frame_equal(encoded([*texts, gap], dtype), encoded(pd.to_datetime([*texts, None])))


def test_integer_dates_are_read_by_the_given_format():
    assert add_date_parts(frame([960423, 50423, None]), "x", "%y%m%d")["x_year"].tolist()[:2] == [1996, 2005]
    with pytest.raises(ValueError, match="Give the format"):
        add_date_parts(frame([20200102]), "x")


def test_time_zones():
    local = pd.date_range("2021-03-13 23:30", periods=5, freq="12h", tz="America/New_York")
    encoder = TableEncoder().fit(frame(local))
    assert_frame_equal(encoder.transform(frame(local.tz_convert("Asia/Tokyo"))), encoded(local))
    assert_frame_equal(encoder.transform(frame(local.astype(str))), encoded(local))
    here, there = (add_date_parts(frame(times), "x") for times in (local, local.tz_convert("Asia/Tokyo")))
    assert here["x_elapsed"].equals(there["x_elapsed"]) and (here["x_day"][0], there["x_day"][0]) == (13, 14)
    assert np.allclose(encoded(local)["x_elapsed"], here["x_elapsed"], rtol=0, atol=1e-6)


def test_text_with_offsets_keeps_its_own_clock():
    table = frame(["2020-07-01 00:30+02:00", "2020-01-01T00:30:00.5+01:00"])
    for parts in (add_date_parts(table, "x", time=True), TableEncoder().fit_transform(table)):
        assert parts["x_day"].tolist() == [1, 1] and parts["x_elapsed"][0] == 18443 + 22.5 / 24


def test_a_stray_text_does_not_turn_amounts_into_levels():
    amounts = [str(i * 1.5) for i in range(30)]
    assert_frame_equal(encoded([*amounts, "?"]), encoded([*amounts, None]))
    assert describe(frame([*amounts, "$1,096"]))["note"]["x"] == "numbers mixed with text"
    with pytest.raises(ValueError, match="'1,096'.*categorical="):
        encoded([*amounts, "1,096"])
    assert list(TableEncoder().fit(frame(["0", "1", "2", "3+"])).levels_["x"]) == ["0", "1", "2", "3+"]


def test_names_that_clash_stay_distinct():
    table = pd.DataFrame({"x": [1, None], "x_missing": [7, 8], 3: [0, 1]})
    encoder = TableEncoder().fit(table)
    assert encoder.sources_ == {"x": "x", "x_missing_": "x", "x_missing": "x_missing", "3": 3}
    assert encoder.transform(table)["x_missing"].tolist() == [7, 8]


# Errors


@pytest.mark.parametrize(
    "values",
    [["a", "b"], [1, None], ["2020-01-01", "2020-01-02"], [10**9, 10**9 + 1], pd.Categorical([7, 9])],
)
def test_encoding_twice_is_an_error(values):
    encoder = TableEncoder()
    with pytest.raises(ValueError, match="already encoded"):
        encoder.transform(encoder.fit_transform(frame(values)))


def test_encoding_twice_is_caught_after_a_trip_through_a_file(houses):
    encoder = TableEncoder()
    saved = encoder.fit_transform(houses[0].drop(columns="depth")).to_csv(index=False)
    with pytest.raises(ValueError, match="already encoded"):
        encoder.transform(pd.read_csv(io.StringIO(saved)))


@pytest.mark.parametrize(
    "table, options, message",
    [
        (frame([]), {}, "empty"),
        (frame([1])[["x", "x"]], {}, "more than one column named 'x'"),
        (frame([1])["x"], {}, "double brackets"),
        (frame([1, np.inf]), {}, "'x' has infinity.*missing_values"),
        (frame(["01/02/2020", "03/04/2020"]), {}, "more than one way.*dates="),
        (frame(["2020-01-01", "2020-01-02", "soon"]), {}, "'soon'"),
        (frame(["a", "b"]), {"order": {"x": ["a"]}}, "leaves out 'b'"),
        (frame(["a"]), {"order": {"X": ["a"]}}, "Did you mean 'x'"),
        (frame(["a"]), {"order": ["a"]}, "order must look like"),
        (frame([1]), {"fill": "mode"}, "'median', 'mean'"),
    ],
)
def test_bad_input_to_fit(table, options, message):
    with pytest.raises(ValueError, match=message):
        TableEncoder(**options).fit(table)


def test_bad_input_to_transform():
    with pytest.raises(NotFittedError, match="fit"):
        TableEncoder().transform(frame([1]))
    encoder = TableEncoder().fit(pd.DataFrame({"lotsize": [1, 2]}))
    with pytest.raises(ValueError, match="lacks the column 'lotsize'.*It has 'LotSize': rename"):
        encoder.transform(pd.DataFrame({"LotSize": [1]}))
    with pytest.raises(ValueError, match="'lotsize' should hold numbers, but it has '1,200'"):
        encoder.transform(pd.DataFrame({"lotsize": ["1,200"]}))


def test_describe():
    summary = describe(datasets.load("medical_costs"))
    assert summary.index[summary["note"].str.contains("repeated id")].tolist() == ["zper"]
    odd = pd.DataFrame(
        {
            "blank": [" ", None],
            "when": ["01/02/2020", "03/04/2020"],
            "huge": [1, np.inf],
            "wall": ["wood", ""],
        }
    )
    assert describe(odd).to_dict("list") == {
        "kind": ["empty", "date", "number", "category"],
        "missing": [1, 0, 0, 0.5],
        "distinct": [0, 2, 2, 1],
        "values": ["", "01/02/2020, 03/04/2020", "1 to inf", "wood"],
        "note": ["", "the date format is unclear", "has infinity", ""],
    }
