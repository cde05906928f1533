import itertools
import string

import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

from tabcourse.boosting import BoostedClassifier, BoostedRegressor
from tabcourse.features import ClusterDistances, CombinationEncoder, LexicalEncoder, rank_interactions
from tabcourse.forests import ForestClassifier, ForestRegressor
from tabcourse.interpret import contributions
from tabcourse.tables import TableEncoder
from tabcourse.validation import cross_predict

CELLS = st.tuples(
    st.sampled_from(["A", "B", "AA", "Z", None]), st.sampled_from(["x", "1", "x1"]), st.integers(0, 40)
)
TABLES = st.lists(CELLS, min_size=2, max_size=60).map(
    lambda rows: pd.DataFrame(rows, columns=["a", "b", "n"])
)


@pytest.fixture
def shops(random):
    X = pd.DataFrame({"shop": random.choice(list("abcdefgh"), 600), "day": random.integers(7, size=600)})
    return X.set_axis(range(1200, 600, -1)), pd.Series(random.normal(size=600), range(1200, 600, -1))


def test_lexical_codes_count_like_a_spreadsheet_with_nothing_to_learn():
    series = ["".join(p) for n in (1, 2, 3) for p in itertools.product(string.ascii_uppercase, repeat=n)]
    encoder = LexicalEncoder().fit(pd.DataFrame({"cat": ["B", "A"], "town": ["Ely", "Rye"]}))
    new = pd.DataFrame({"cat": [*series, None, "n/a"], "town": "Ely"})
    assert encoder.transform(new)["cat"].tolist() == [*range(1, len(series) + 1), 0, -1]
    assert encoder.transform(new)["town"].equals(new["town"]) and new["cat"][0] == "A"
    with pytest.raises(ValueError, match="already encoded"):
        encoder.transform(encoder.transform(new))
    with pytest.raises(ValueError, match="'town' has 'Ely'"):
        LexicalEncoder(["town"]).fit(new)


@given(TABLES, TABLES)
def test_codes_and_counts_agree_with_tuples(train, new):
    encoder = CombinationEncoder(["a", "b", "n"], (1, 2, 3), ("code", "count"))
    on_train, on_new = encoder.fit_transform(train), encoder.transform(new)
    assert on_train.equals(encoder.transform(train))
    for members in encoder.combinations_:
        old, fresh = (
            list(table[list(members)].fillna("gap").itertuples(index=False)) for table in (train, new)
        )
        name = "+".join(members)
        code_of = dict(zip(old, on_train[f"{name}_code"]))
        assert sorted(code_of.values()) == list(range(1, len(set(old)) + 1))
        codes = on_new[f"{name}_code"]
        assert codes.where(codes % 1 == 0, 0).tolist() == [code_of.get(key, 0) for key in fresh]
        assert on_new[f"{name}_count"].tolist() == [old.count(key) for key in fresh]


def test_pairs_are_in_lexical_order_and_rare_ones_pool():
    X = pd.DataFrame({"a": ["AA", "B", "B", "A", "A"], "b": ["A", "AB", "C", "Z", "Z"]})
    assert CombinationEncoder(sizes=2, encode="code").fit_transform(X)["a+b_code"].tolist() == [4, 3, 2, 1, 1]
    assert CombinationEncoder([("a", "b")], encode="code", min_count=2).fit_transform(X)[
        "a+b_code"
    ].tolist() == [0, 0, 0, 1, 1]


def test_an_unseen_pair_falls_between_its_neighbours():
    encoder = CombinationEncoder(sizes=2, encode="code").fit(
        pd.DataFrame({"a": list("AABB"), "b": list("XZXY")})
    )
    assert encoder.transform(pd.DataFrame({"a": list("ABB"), "b": list("YZY")}))["a+b_code"].tolist() == [
        1.5,
        4.5,
        4,
    ]


def test_wide_combinations_do_not_overflow(random):
    X = pd.DataFrame({name: random.permutation(30_000) for name in "abcde"})
    assert CombinationEncoder(list("abcde"), 5, "code").fit_transform(X).iloc[:, -1].is_unique


def test_target_means_equal_scikit_learns(shops):
    X, y = shops
    ours = CombinationEncoder(["shop"], 1, "target", smoothing=5, cv=KFold(4))
    theirs = TargetEncoder(target_type="continuous", smooth=5)
    for train, held in KFold(4).split(X):
        expected = theirs.fit(X[["shop"]].iloc[train], y.iloc[train]).transform(X[["shop"]].iloc[held])
        assert np.allclose(ours.fit_transform(X, y)["shop_target"].iloc[held], expected[:, 0], atol=1e-6)
    new = pd.DataFrame({"shop": ["a", "new"], "day": 0})
    assert np.allclose(
        ours.transform(new)["shop_target"],
        theirs.fit(X[["shop"]], y).transform(new[["shop"]])[:, 0],
        atol=1e-6,
    )


def test_no_row_sees_its_own_target_its_groups_or_the_future(shops):
    X, y = shops
    person, nudged = np.arange(600) // 6, y + 100 * (np.arange(600) == 500)

    def moved(encoder, **options):
        before, after = (encoder.fit_transform(X, target, **options)["shop_target"] for target in (y, nudged))
        return np.flatnonzero(before != after)

    assert 500 not in moved(CombinationEncoder()) and len(moved(CombinationEncoder())) > 300
    assert person[500] not in person[moved(CombinationEncoder(), groups=person)]
    assert all(moved(CombinationEncoder(cv=TimeSeriesSplit(9))) > 500)


def test_the_task_decides_what_whole_numbers_are(shops):
    X, y = shops
    grades = pd.qcut(y, 3, labels=False)
    assert "shop_target" in CombinationEncoder().fit_transform(X, grades)
    assert "shop_target_2" in CombinationEncoder().fit_transform(X, grades.astype(str))
    result = cross_predict(
        make_pipeline(CombinationEncoder(), TableEncoder(), ForestClassifier(3)), X, grades
    )
    assert "shop_target_2" in result.models[0][0].get_feature_names_out()
    huge = CombinationEncoder().fit(X, y + 1e9).transform(X)["shop_target"]
    assert huge.nunique() == 8


def test_new_columns_are_explained_under_their_sources(shops):
    X, y = shops
    steps = CombinationEncoder(["shop", "day"], encode="count"), ClusterDistances(2, ["day"])
    for last in ([TableEncoder(), ForestRegressor(3)], [BoostedRegressor()]):
        explained = contributions(make_pipeline(*steps, *last).fit(X, y), X)
        assert list(explained.by_column) == ["shop", "day", "shop+day_count"]


def test_cluster_nearness_ignores_units_and_takes_gaps(random):
    X = pd.DataFrame(random.normal(size=(300, 2)) + 8 * random.integers(2, size=(300, 1)), columns=["a", "b"])
    near = ClusterDistances(2).fit_transform(X.assign(name="text")).filter(like="cluster")
    assert np.allclose(near, ClusterDistances(2).fit_transform(X * [1, 1e6]).filter(like="cluster"))
    assert (near["cluster_0"] > near["cluster_1"]).groupby(X["a"] > 4).nunique().tolist() == [1, 1]
    assert (
        ClusterDistances(50)
        .fit(X[:5])
        .transform(X.assign(a=np.nan))
        .filter(like="cluster")
        .notna()
        .all(axis=None)
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "model",
    [
        BoostedRegressor(learning_rate=0.3),
        BoostedClassifier(learning_rate=0.3),
        make_pipeline(TableEncoder(), xgboost.XGBRegressor(max_depth=3, n_estimators=40)),
    ],
)
def test_a_planted_interaction_ranks_first(simulate, model, seed):
    X, _, random = simulate(seed, 3000)
    y = X["b"] * np.where(X["shop"] < "shop 4", 2, -1) + 0.3 * random.normal(size=3000)
    ranked = rank_interactions(
        model.set_params(**({"random_state": 0} if hasattr(model, "cv") else {})).fit(X, y > 0)
    )
    assert ranked.index[0] == ("b", "shop") and ranked.sum() == pytest.approx(1)
    assert "b+shop_code" in CombinationEncoder(ranked.index[:2], encode="code").fit_transform(X)


@pytest.mark.parametrize(
    "encoder, message",
    [
        (CombinationEncoder(["shpo"]), "Did you mean 'shop'"),
        (CombinationEncoder(encode=["mean"]), "'code', 'count', 'target'"),
        (CombinationEncoder(["shop"], sizes=(2,)), "nothing to combine"),
        (CombinationEncoder(sizes=(0,)), "each of sizes"),
        (ClusterDistances(columns=["shop"]), "need numbers, not 'shop'"),
    ],
)
def test_bad_input(shops, encoder, message):
    with pytest.raises(ValueError, match=message):
        encoder.fit(*shops)
