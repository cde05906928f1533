"Places where XGBoost, scikit-learn, pandas or Numba behave in ways that a plain reading would miss."

import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

from tabcourse.boosting import BoostedRegressor
from tabcourse.engine import compiling, paths
from tabcourse.features import ClusterDistances, CombinationEncoder
from tabcourse.importance import drop_column_scores
from tabcourse.interpret import contributions, partial_dependence
from tabcourse.tables import TableEncoder


@pytest.fixture
def table(random):
    X = pd.DataFrame(random.normal(size=(600, 3)), columns=list("abc"))
    return X, np.exp(X["a"] / 2)


def test_one_split_can_part_many_levels(random):
    level = random.integers(12, size=3000)
    X = pd.DataFrame({"shop": level.astype(str)}).astype("category")
    stump = BoostedRegressor(n_estimators=1, max_depth=1, learning_rate=1, early_stopping_rounds=None)
    assert stump.fit(X, level % 2).score(X, level % 2) > 0.95


@pytest.mark.parametrize("as_booster", [False, True])
def test_xgboost_is_explained_by_level_and_not_by_code(table, random, as_booster):
    X = table[0].assign(shop=pd.Categorical(random.choice(list("pqrstu"), 600)))
    y = table[1] + 3 * (X["shop"].cat.codes % 2)
    model = xgboost.XGBRegressor(n_estimators=20, enable_categorical=True, early_stopping_rounds=3)
    model.fit(X, y, eval_set=[(X, y)], verbose=False)
    new = X[X["shop"].isin(list("stu"))].astype({"shop": str}).astype({"shop": "category"})
    explained = contributions(model.get_booster() if as_booster else model, new)
    assert np.allclose(explained.prediction, model.predict(new), atol=1e-3)
    assert partial_dependence(model, new, "shop", ["p", "q"]).average.diff().iloc[1] > 2


@pytest.mark.filterwarnings("ignore:.*(dart|deprecated)")
@pytest.mark.parametrize("options", [{"booster": "dart", "rate_drop": 0.3}, {"objective": "survival:cox"}])
def test_unusual_boosters_add_up(table, options):
    model = xgboost.XGBRegressor(n_estimators=8, **options).fit(*table)
    explained = contributions(model.get_booster(), table[0])
    assert np.allclose(explained.to_target(explained.prediction), model.predict(table[0]), rtol=1e-3)


def test_a_logistic_link_inside_a_target_transform(table):
    inner = xgboost.XGBRegressor(n_estimators=5, objective="reg:logistic")
    model = TransformedTargetRegressor(inner, func=lambda y: y / 10, inverse_func=lambda y: y * 10).fit(
        *table
    )
    explained = contributions(model, table[0])
    assert np.allclose(
        explained.to_target(explained.prediction.to_numpy()), model.predict(table[0]), atol=1e-4
    )


def test_xgboost_on_numbered_columns(table):
    X = pd.DataFrame(table[0].to_numpy())
    model = xgboost.XGBRegressor(n_estimators=5).fit(X, table[1])
    assert np.allclose(contributions(model, X).prediction, model.predict(X), atol=1e-4)


@pytest.mark.parametrize("signs", [{"a": -1}, (0, -1, 0, 0)])
def test_monotone_constraints_follow_raw_columns(table, signs):
    X = table[0].assign(sold=pd.date_range("2020-01-01", periods=600))[["sold", "a", "b", "c"]]
    model = BoostedRegressor(n_estimators=30, options={"monotone_constraints": signs}).fit(X, table[1])
    assert partial_dependence(model, X, "a").average.diff().max() <= 1e-9


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_booster_options_win_or_are_refused(table):
    for name in ("lambda", "reg_lambda"):
        assert BoostedRegressor(n_estimators=30, options={name: 1e6}).fit(*table).score(*table) < 0.1
    with pytest.raises(ValueError, match="cannot set 'objective'.*loss="):
        BoostedRegressor(options={"objective": "count:poisson"}).fit(*table)
    with pytest.raises(ValueError, match="too large for float32, in 'b'"):
        BoostedRegressor().fit(table[0].assign(b=table[0]["b"] * 1e300), table[1])


def test_rows_that_were_never_out_of_bag_are_not_scored(table):
    scores = drop_column_scores(ExtraTreesRegressor(4, bootstrap=True), table[0], table[1] + 100, ["c"])
    assert scores["rmse"].max() < 1


def test_options_by_position_survive_a_dropped_column(table):
    forest = RandomForestRegressor(10, monotonic_cst=[1, 0, 0], random_state=0)
    change = drop_column_scores(forest, *table, ["a", "b"])["change"]
    assert change["a"] > 0.3 > abs(change["b"])


def test_a_step_that_loses_columns_is_caught_before_compiled_code():
    X = pd.DataFrame({"shop": list("pqrs")})
    dummies = FunctionTransformer(lambda frame: pd.get_dummies(frame).to_numpy(float))
    model = make_pipeline(dummies, DecisionTreeRegressor()).fit(X, [0, 1, 5, 20])
    with pytest.raises(ValueError, match="take 4 features, but these rows give 2"):
        contributions(model, X[2:])


def test_clusters_when_scikit_learn_is_set_to_give_frames(table):
    plain = ClusterDistances(3).fit_transform(table[0])
    with sklearn.config_context(transform_output="pandas"):
        assert np.allclose(ClusterDistances(3).fit_transform(table[0]), plain)


@pytest.mark.parametrize(
    "fitted, given", [("float32", "float64"), ("float64", "float32"), ("Float32", "float64")]
)
def test_short_floats_keep_their_sentinels_and_levels(fitted, given):
    X = pd.DataFrame({"x": [0.1, -999.9, 0.2]})
    encoders = TableEncoder(missing_values={"x": [-999.9]}), TableEncoder(categorical=["x"])
    for encoder in (*encoders, CombinationEncoder(["x"], 1, "code")):
        expected = encoder.fit_transform(X)
        assert np.allclose(encoder.fit(X.astype(fitted)).transform(X.astype(given)).astype(float), expected)


def test_huge_ids_and_booleans_as_levels():
    ids = pd.DataFrame({"x": 2**60 + np.arange(4)})
    assert CombinationEncoder(["x"], 1, "code").fit_transform(ids)["x_code"].is_unique
    flags = pd.DataFrame({"x": [True, False, True]})
    counter = CombinationEncoder(["x"], 1, "count").fit(flags)
    assert counter.transform(flags.astype(int))["x_count"].tolist() == [2, 1, 2]


def test_compiled_code_is_cached_under_the_digest_of_its_shared_steps():
    assert f"{compiling._SHARED_DIGEST:08x}" in paths._add_steps._cache._impl.filename_base
