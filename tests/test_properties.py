"What must hold of the encoders, the tree engine and submissions, on drawn inputs."

import string

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sklearn.model_selection import KFold

from tabcourse.engine.binning import MISSING_BIN, bin_columns
from tabcourse.features import CombinationEncoder, LexicalEncoder
from tabcourse.files import read_table, write_submission
from tabcourse.forests import ForestRegressor
from tabcourse.tables import TableEncoder

SEEDS = st.integers(0, 10**6)
TEXT_DTYPES = st.sampled_from([object, "string", "string[pyarrow]", "category"])
CAPITALS = st.text(string.ascii_uppercase, min_size=1, max_size=5)
WORDS = st.sampled_from(["a", "B", "P2", "P10", "é", "NA", "<b>", "x y"])


def column(values, dtype=object):
    return pd.DataFrame({"x": pd.Series(values, dtype=dtype)})


def with_gaps(values):
    "Lists with at least one value that is not a gap."
    return st.tuples(values, st.lists(st.none() | values, max_size=15)).map(lambda pair: [pair[0], *pair[1]])


# TableEncoder


@given(with_gaps(WORDS), with_gaps(WORDS), TEXT_DTYPES, TEXT_DTYPES)
def test_each_level_has_one_code_and_all_unseen_ones_share_another(train, new, train_dtype, new_dtype):
    encoder = TableEncoder()
    code_of = dict(zip(train, encoder.fit_transform(column(train, train_dtype))["x"])) | {None: 0}
    [unseen] = encoder.transform(column(["never met"]))["x"]
    assert len({*code_of.values(), unseen}) == len(code_of) + 1
    assert encoder.transform(column(new, new_dtype))["x"].tolist() == [code_of.get(v, unseen) for v in new]


@given(with_gaps(st.tuples(WORDS, st.floats(-1e9, 1e9), st.integers(0, 20_000))), st.randoms())
def test_the_order_of_the_training_rows_changes_nothing(rows, shuffler):
    X = pd.DataFrame([row or (None, np.nan, np.nan) for row in rows], columns=["word", "amount", "day"])
    X["day"] = pd.to_datetime(X["day"], unit="D")
    shuffled = X.take(shuffler.sample(range(len(X)), len(X)))
    assert_frame_equal(TableEncoder().fit(shuffled).transform(X), TableEncoder().fit_transform(X))


@given(st.integers(-(10**15), 10**15), st.lists(st.integers(0, 10**5), min_size=2, max_size=20, unique=True))
def test_whole_numbers_keep_their_order_and_stay_apart_in_float32(start, steps):
    encoded = TableEncoder().fit_transform(column(start + np.sort(steps), "int64"))["x"]
    assert np.all(np.diff(encoded.to_numpy(np.float32)) > 0)


@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=12, unique=True))
def test_numbered_levels_are_coded_in_the_order_of_their_numbers(numbers):
    codes = TableEncoder().fit_transform(column([f"P{number}" for number in numbers]))["x"]
    assert np.array_equal(np.argsort(codes), np.argsort(numbers))


# LexicalEncoder


@given(with_gaps(CAPITALS), with_gaps(CAPITALS), TEXT_DTYPES)
@example(["INF"], ["A", None], object)
def test_a_lexical_code_spells_its_level_whatever_was_fitted(train, new, dtype):
    def spelled(code):
        return spelled((code - 1) // 26) + string.ascii_uppercase[(code - 1) % 26] if code else ""

    X = column(new, dtype).assign(other=1.5).set_axis(range(len(new), 0, -1))
    encoded = LexicalEncoder().fit(column(train).assign(other=0)).transform(X)
    assert [spelled(int(code)) or None for code in encoded["x"].astype(np.float32)] == new
    assert encoded["other"].equals(X["other"])


# CombinationEncoder


@st.composite
def labelled_tables(draw):
    random, rows = np.random.default_rng(draw(SEEDS)), draw(st.integers(6, 40))
    X = pd.DataFrame({"a": random.choice(["p", "q", "r", None], rows), "b": random.integers(3, size=rows)})
    return X.set_axis(random.permutation(rows)), random.normal(size=rows), draw(st.sampled_from([0, 1, 10]))


@given(labelled_tables())
def test_target_means_are_those_of_the_other_folds(table):
    X, y, smoothing = table
    pairs = np.array([f"{a} {b}" for a, b in X.itertuples(index=False)])

    def mean_for(pair, rows):
        own, prior = y[rows][pairs[rows] == pair], y[rows].mean()
        return (own.sum() + smoothing * prior) / (len(own) + smoothing) if len(own) else prior

    encoder = CombinationEncoder([("a", "b")], encode="target", smoothing=smoothing, cv=KFold(3))
    cross_fitted = [mean_for(pair, train) for train, held in KFold(3).split(X) for pair in pairs[held]]
    assert np.allclose(encoder.fit_transform(X, y)["a+b_target"], cross_fitted, atol=1e-5)
    assert np.allclose(encoder.transform(X)["a+b_target"], [mean_for(p, ...) for p in pairs], atol=1e-5)


@given(labelled_tables(), SEEDS)
def test_no_row_sees_a_target_of_its_own_group(table, seed):
    X, y, smoothing = table
    groups = np.random.default_rng(seed).permutation(len(X)) // 2
    is_changed = groups == groups[0]
    encoder = CombinationEncoder(["a", "b"], encode="target", smoothing=smoothing)
    before, after = (
        encoder.fit_transform(X, target, groups).iloc[:, 2:] for target in (y, y + 9 * is_changed)
    )
    assert before[is_changed].equals(after[is_changed]) and not before.equals(after)


# The tree engine

FLOATS = st.floats(width=32, allow_infinity=False, allow_nan=False) | st.sampled_from(
    [np.nan, 0.0, -0.0, 1.0]
)


@given(st.lists(FLOATS, min_size=1, max_size=40))
def test_a_bin_is_a_values_rank(values):
    X = np.array(values, np.float32)[:, None]
    binned, known = bin_columns(X), ~np.isnan(X[:, 0])
    distinct, ranks = np.unique(X[known, 0], return_inverse=True)
    assert np.array_equal(binned.bins[known, 0], ranks) and np.all(binned.bins[~known] == MISSING_BIN)
    assert np.array_equal(binned.lowest, distinct) and np.array_equal(binned.highest, distinct)


@given(st.lists(FLOATS, min_size=1, max_size=20), SEEDS)
def test_a_full_tree_tells_apart_even_neighbouring_floats(values, seed):
    values = np.array(values, np.float32)
    X = np.unique(np.r_[values, np.nextafter(values, np.float32(0)), np.float32(0)])[:, None]
    y = np.random.default_rng(seed).normal(size=len(X))
    forest = ForestRegressor(1, bootstrap=False, random_state=0).fit(X, y)
    assert np.allclose(forest.predict(X), y) and np.allclose(forest[0].tree_.predict(X)[:, 0], y)


@settings(max_examples=30)
@given(SEEDS, st.sampled_from([5, 60, 700]), st.sampled_from([1, 0.5, None]))
def test_only_the_order_of_a_columns_values_shapes_a_tree(seed, rows, max_features):
    random = np.random.default_rng(seed)
    X = np.where(random.random((rows, 3)) < 0.1, np.nan, random.integers(-200, 200, size=(rows, 3)))
    y, forest = random.normal(size=rows), ForestRegressor(2, max_features=max_features, random_state=seed)
    plain, stretched = (forest.fit(table, y).estimators_ for table in (X, X**3))
    for one, other in zip(plain, stretched):
        assert np.array_equal(one.tree_.feature, other.tree_.feature)
        assert np.array_equal(one.tree_.value, other.tree_.value)


# Submissions

IDS = st.lists(st.integers(100, 10**9), min_size=5, max_size=20, unique=True)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("submissions") / "submission.csv"


@given(IDS, SEEDS)
def test_codes_keep_their_leading_zeros_and_the_file_has_only_the_samples_columns(path, ids, seed):
    random = np.random.default_rng(seed)
    plans = pd.Series([f"{plan:07}" for plan in random.integers(10**5, size=len(ids))], ids, name="guess")
    write_submission(
        plans.sample(frac=1, random_state=seed), pd.DataFrame({"id": ids, "plan": "0" * 7}), path
    )
    assert path.read_text().splitlines() == ["id,plan", *(f"{key},{plan}" for key, plan in plans.items())]


@given(IDS, st.permutations(["cat", "dog", "emu"]), SEEDS)
def test_probabilities_are_matched_by_id_and_by_class(path, ids, classes, seed):
    chances = pd.DataFrame(np.random.default_rng(seed).dirichlet([1, 1, 1], len(ids)), ids, sorted(classes))
    sample = pd.DataFrame({"id": ids} | dict.fromkeys(chances, 1 / 3))
    write_submission(chances.sample(frac=1, random_state=seed)[classes], sample, path)
    assert_frame_equal(read_table(path), chances.reset_index(names="id"), check_exact=True)


SLIPS = {
    "no prediction": lambda table: table.drop(index=0),
    "more than once": lambda table: pd.concat([table, table.loc[[1]].set_axis([-1])]),
    "not in the sample": lambda table: pd.concat([table, table.loc[[2]].assign(id=7).set_axis([-2])]),
    "missing or infinite": lambda table: table.assign(p=table["p"].mask(table.index == 3)),
    "has labels": lambda table: table.assign(p=table["p"].round()),
    "the sample wants": lambda table: table.assign(**{"Unnamed: 0": table.index}),
}


@given(IDS, st.sets(st.sampled_from(list(SLIPS)), min_size=1))
def test_any_mix_of_slips_is_reported_in_full_and_nothing_is_written(path, ids, slips):
    table = pd.DataFrame({"id": ids, "p": np.linspace(0.1, 0.9, len(ids))})
    for slip in sorted(slips):
        table = SLIPS[slip](table)
    path.write_text("yesterday")
    with pytest.raises(ValueError, match="Nothing was written") as error:
        write_submission(table, pd.DataFrame({"id": ids, "p": 0.5}), path)
    assert {slip for slip in SLIPS if slip in str(error.value)} == slips and path.read_text() == "yesterday"
