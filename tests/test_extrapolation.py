import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from tabcourse.extrapolation import DetrendedRegressor, domain_shift, out_of_range
from tabcourse.tables import TableEncoder


@pytest.mark.parametrize("seed", range(20))
def test_a_planted_shift_is_found_and_a_random_split_is_not(simulate, seed):
    X, _, random = simulate(seed, rows=[400, 1200][seed % 2])
    old, new = X[::2], X[1::2]
    calm = domain_shift(old, new)
    assert not calm.is_shifted and not calm.importance.any() and "no shift" in repr(calm)
    column, values = [("b", new["b"] + 1.5), ("shop", "new shop"), ("gappy", np.nan)][seed % 3]
    shift = domain_shift(old.assign(target=1), new.assign(**{column: values}).iloc[:, ::-1])
    assert (
        shift.is_shifted
        and shift.auc > 0.7
        and shift.importance.index[0] == column
        and set(shift.importance.index) == set(X)
    )


def test_out_of_range():
    train = pd.DataFrame(
        {"n": [1, 5, None], "level": ["a", "b", "b"], "sold": ["2020-01-01", "2020-06-01", None], "y": 0}
    )
    other = pd.DataFrame(
        {
            "sold": pd.to_datetime(["2021-01-01"] * 4),
            "level": pd.Categorical(["b", "z", None, "a"]),
            "n": [0, 1, 6, 7],
        }
    )
    table = out_of_range(train.assign(sold=pd.to_datetime(train["sold"])), other)
    assert table.T.to_dict("list") == {
        "sold": [0, 1, 0, 1],
        "n": [0.25, 0.5, 0, 0.75],
        "level": [0, 0, 0.25, 0.25],
    }
    assert out_of_range(train, other).equals(table)


def test_bad_tables():
    with pytest.raises(ValueError, match="share no column"):
        out_of_range(pd.DataFrame({"a": [1]}), pd.DataFrame({"A": [1]}))
    with pytest.raises(ValueError, match="'a' and the other 'A'"):
        out_of_range(pd.DataFrame({"a": [1], "b": 1}), pd.DataFrame({"A": [1], "b": 1}))
    with pytest.raises(ValueError, match="at least 20 rows"):
        domain_shift(pd.DataFrame({"a": range(99)}), pd.DataFrame({"a": [1]}))


@pytest.mark.parametrize(
    "spell, options",
    [
        (lambda d: d, {}),
        (lambda d: d.astype(str), {}),
        (lambda d: d.strftime("%y%m%d").astype(int), {"column": "t", "format": "%y%m%d"}),
        (lambda d: np.arange(len(d)), {"column": "t"}),
    ],
)
def test_the_trend_carries_on(random, spell, options):
    X = pd.DataFrame(
        {"t": spell(pd.date_range("2020-01-01", periods=900)), "kind": random.choice(["a", "b"], 900)}
    )
    y = 0.01 * np.arange(900) + (X["kind"] == "a")
    model = DetrendedRegressor(**options).fit(X[:600], y[:600], sample_weight=np.ones(600))
    assert (
        model.slope_ == pytest.approx(0.01, rel=0.03)
        and np.abs(model.predict(X[600:]) - y[600:]).max() < 0.15
    )


def test_integer_dates_need_their_format():
    with pytest.raises(ValueError, match="format='%Y%m%d'"):
        DetrendedRegressor(column="t").fit(pd.DataFrame({"t": range(20200101, 20200111)}), range(10))


def test_a_large_shift_in_few_rows_is_found(simulate):
    X = simulate(0)[0]
    assert domain_shift(X[:970], X[970:].assign(a=X["a"] + 2)).importance.index[0] == "a"


def test_time_column_must_be_clear():
    X, model = pd.DataFrame({"year": [1, 2], "kind": ["a", "b"]}), make_pipeline(TableEncoder(), Ridge())
    for column, message in [(None, "column="), ("Year", "Did you mean 'year'"), ("kind", "dates or numbers")]:
        with pytest.raises(ValueError, match=message):
            DetrendedRegressor(model, column).fit(X, [1, 2])


@pytest.mark.parametrize("name, groups", [("policy_id", None), ("holder", "holder")])
def test_new_customers_of_the_same_kind_are_no_shift(random, name, groups):
    customers = pd.DataFrame(random.normal(size=(1500, 5)), columns=list("abcde"))
    customers[name] = random.permutation(1500)
    train, other = (pd.concat([part] * 4, ignore_index=True) for part in (customers[:1000], customers[1000:]))
    assert not domain_shift(train, other, groups=groups).is_shifted
    assert domain_shift(train, other.assign(c=other["c"] + 1), groups=groups).importance.index[0] == "c"
