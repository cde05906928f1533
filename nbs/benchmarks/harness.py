"""The benchmarks' tables, and how time and memory are measured."""

from __future__ import annotations

import multiprocessing
import os
import platform
import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from tabcourse import datasets
from tabcourse.tables import TableEncoder

THREADS = 2
Table = tuple[pd.DataFrame, pd.Series]


def _houses() -> Table:
    houses = datasets.load("houses")
    return houses.drop(columns=["price", "avalue"]), np.log(houses["price"])


def _flights() -> Table:
    flights = datasets.load("flights").dropna(subset="arr_delay")
    known_in_advance = "month day sched_dep_time sched_arr_time carrier flight tailnum origin dest distance"
    return flights[known_in_advance.split()], flights["arr_delay"] > 15


def _diamonds() -> Table:
    diamonds = datasets.load("diamonds")
    return diamonds.drop(columns="cut"), diamonds["cut"]


def _levels() -> Table:
    "A column of 5,281 levels, some far commoner than others, each with an effect of its own."
    random, rows, levels = np.random.default_rng(0), 200_000, 5281
    share = random.permutation(np.arange(1, levels + 1) ** -0.8)
    level = random.choice(levels, rows, p=share / share.sum())
    X = pd.DataFrame(np.c_[level, random.normal(size=(rows, 5)), random.integers(8, size=(rows, 6))])
    signal = 0.6 * random.normal(size=levels)[level] + 0.3 * (X[1] + np.sin(X[2]) + (X[6] == 3))
    return X, signal + random.normal(scale=0.25, size=rows)


def _numbers(rows: int, columns: int, classes: int = 0) -> Table:
    "Half of the columns are continuous, and half have about twenty values."
    random, half = np.random.default_rng(0), columns // 2
    values = random.normal(size=(rows, columns))
    values[:, half:] = np.floor(2 * values[:, half:])
    X = pd.DataFrame(values)
    y = X[0] * X[1] + np.sin(2 * X[2]) + X[3].abs() + 0.2 * X.iloc[:, half : half + 5].sum(axis=1)
    y += random.normal(size=rows)
    return X, pd.qcut(y, classes, labels=False) if classes else y


TABLES: dict[str, Callable[[], Table]] = {
    "houses": _houses,
    "flights": _flights,
    "diamonds": _diamonds,
    "5,281 levels": _levels,
    "500,000 by 40": lambda: _numbers(625_000, 40),
    "1,000,000 by 10": lambda: _numbers(1_250_000, 10),
    "1,000 by 10": lambda: _numbers(1250, 10),
    "4,000 by 1,000": lambda: _numbers(5000, 1000),
    "50 classes": lambda: _numbers(50_000, 20, classes=50),
}


def prepared(name: str) -> list[Any]:
    "A table encoded and split at random: training X, validation X, training y and validation y."
    X, y = TABLES[name]()
    return train_test_split(TableEncoder().fit_transform(X), y, test_size=0.2, random_state=0)


def course_tables(most_rows: int | None = None) -> Iterator[tuple[str, bool, list[Any]]]:
    "Each raw table's name, whether it has classes, and its training X, y and groups, then its test X and y."
    hotel, medical, diamonds = map(datasets.load, ("hotel_rates", "medical_costs", "diamonds"))
    person = "plan site coins year black income xage female educdec num mhi disea physlm ghindx idp".split()
    tables = {
        "houses": _houses(),
        "hotel_rates": (hotel.drop(columns="avg_price_per_room"), hotel["avg_price_per_room"]),
        "medical_costs": (medical[person], np.log1p(medical["meddol"])),
        "diamonds, price": (diamonds.drop(columns="price"), np.log(diamonds["price"])),
        "diamonds, cut": _diamonds(),
        "flights": _flights(),
    }
    for name, (X, y) in tables.items():
        groups = medical["zper"].to_numpy() if name == "medical_costs" else None
        units = np.arange(len(X)) if groups is None else groups
        train, test = next(GroupShuffleSplit(1, test_size=0.25, random_state=1).split(X, y, units))
        train = np.random.default_rng(0).permutation(train)[:most_rows]
        parts = [
            X.iloc[train],
            y.iloc[train],
            None if groups is None else groups[train],
            X.iloc[test],
            y.iloc[test],
        ]
        yield name, y.dtype.kind != "f", parts


def row_losses(predictions: Any, y: pd.Series) -> Any:
    "Each row's squared error; or its log loss, given a column of probabilities for each sorted label."
    if np.ndim(predictions) == 1:
        return (np.asarray(predictions) - y.to_numpy()) ** 2
    places = np.unique(y.to_numpy(), return_inverse=True)[1]
    return -np.log(np.maximum(np.asarray(predictions)[np.arange(len(y)), places], 1e-15))


def error_of(model: Any, X: pd.DataFrame, y: pd.Series) -> float:
    "RMSE, or log loss for a classifier."
    if is_classifier(model):
        return float(row_losses(model.predict_proba(X), y).mean())
    return float(row_losses(model.predict(X), y).mean() ** 0.5)


def race(runners: Mapping[str, Callable[[], Any]], rounds: int = 3) -> tuple[pd.Series, dict[str, Any]]:
    "Each runner's best time in seconds, and its last result. They take turns, so noise falls on all alike."
    seconds, results = dict.fromkeys(runners, np.inf), {}
    for _ in range(rounds):
        for name, run in runners.items():
            results.pop(name, None)
            started = perf_counter()
            results[name] = run()
            seconds[name] = min(seconds[name], perf_counter() - started)
    return pd.Series(seconds), results


def added_memory(run: Callable[[], Any]) -> float:
    "The most memory that `run` adds to this process, in MB. Linux only."

    def megabytes(field: str) -> float:
        return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024

    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = megabytes("VmRSS")
    run()
    return megabytes("VmHWM") - before


def fit_memory(model: Any, name: str) -> float:
    "The memory that fitting adds, once the table is loaded and the code is warm."
    X, _, y, _ = prepared(name)
    type(model)(n_estimators=2).fit(X[:200], y[:200])
    return added_memory(lambda: model.fit(X, y))


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def machine(*packages: str) -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1] or [
        platform.machine()
    ]
    versions = ", ".join(f"{name} {version(name)}" for name in ("numba", "pandas", "scikit-learn", *packages))
    return f"{processor[0]}, {os.cpu_count()} cores, Python {platform.python_version()}, {versions}"
