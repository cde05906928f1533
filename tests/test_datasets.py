import pytest

from tabcourse import datasets
from tabcourse.resources import shipped

ROWS = {
    "houses": 25_357,
    "medical_costs": 20_190,
    "hotel_rates": 15_402,
    "diamonds": 53_940,
    "flights": 336_776,
}


@pytest.mark.parametrize("name", ROWS)
def test_table_is_whole_explained_and_credited(name):
    table, about = datasets.load(name), datasets.about(name)
    assert len(table) == ROWS[name] and list(table) == list(about.columns) and about.target in table
    readme = shipped("data/README.md").read_text(encoding="utf-8")
    assert about.credit in readme and about.licence in readme


def test_tables_are_small():
    assert sum(path.stat().st_size for path in shipped("data").glob("*.parquet")) < 12e6


@pytest.mark.parametrize("name", ["titanic", "../houses", None])
def test_unknown_name_lists_the_known_ones(name):
    with pytest.raises(ValueError, match=".*".join(ROWS)):
        datasets.load(name)
