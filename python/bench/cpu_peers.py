"""NumPy, pandas, Polars and DuckDB. Each gets the data in its own format beforehand."""

import os
import platform
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl

from inputs import columns_of


class Machine:
    device = "cpu"
    xp = np
    sort = staticmethod(np.sort)

    def __init__(self):
        self.integers = np.random.default_rng(0).integers
        self.database = duckdb.connect()
        model = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if "name" in line]
        processor = model[0].partition(": ")[2] if model else platform.machine()
        self.hardware = f"{processor}, {len(os.sched_getaffinity(0))} cores"

    def cast(self, array, dtype):
        return array.astype(dtype)

    def wait(self):
        pass

    def peers(self, data):
        """For each work, the call of each peer."""
        peers = frame_peers(data, self.database)
        if not data.is_wide:
            for work, calls in column_peers(data).items():
                peers[work] = peers.get(work, {}) | calls
        sums = peers["group-by sum"]
        return peers | {"GroupAccumulator": sums, "insert_or_apply": sums}


def frame_peers(data, database):
    """Those that take keys of any number of columns."""

    def named(keys):
        return {f"key{i}": np.ascontiguousarray(each) for i, each in enumerate(columns_of(keys))}

    columns = named(data.keys)
    names, listed = list(columns), ", ".join(columns)
    frame = pd.DataFrame(columns | {"value": data.values}, copy=False)
    left = pl.DataFrame(columns | {"value": data.values}).with_row_index()
    right = pl.DataFrame(named(data.right)).with_row_index()
    database.register("a", left.to_arrow())
    database.register("b", right.to_arrow())

    def query(text):
        return lambda: database.sql(text).fetchnumpy()["answer"]

    def group_by(op):
        return {
            "pandas": lambda: frame.groupby(names, sort=False)["value"].agg(op),
            "Polars": lambda: left.group_by(names).agg(getattr(pl, op)("value"))["value"],
            "DuckDB": query(f"SELECT {op}(value)::BIGINT AS answer FROM a GROUP BY {listed}"),
        }

    def join(side):
        return query(f"SELECT {side} AS answer FROM a JOIN b USING ({listed})")

    return {
        "unique with inverse": {"pandas": lambda: frame.groupby(names).ngroup()},
        "unique with counts": {
            "Polars": lambda: left.group_by(names).len()["len"],
            "DuckDB": query(f"SELECT count(*) AS answer FROM a GROUP BY {listed}"),
        },
        "group-by sum": group_by("sum"),
        "group-by max": group_by("max"),
        "join": {
            "Polars": lambda: left.join(right, names)["index_right"],
            "DuckDB": join("b.index"),
        },
        "join, right repeats": {
            "Polars": lambda: left.join(right, names)["index"],
            "DuckDB": join("a.index"),
        },
        "MultiMap.retrieve": {"Polars": lambda: left.join(right, names)["value"]},
        "KeyIndex.encode": {"pandas": lambda: frame.groupby(names, sort=False).ngroup()},
        "argsort": {
            "NumPy": lambda: np.lexsort(list(columns.values())[::-1]),
            "Polars": lambda: left.select(pl.arg_sort_by(names, maintain_order=True)).to_series(),
        },
    }


def column_peers(data):
    """Those that take one column. In place of a map they have a `pandas.Index`."""
    keys, values = data.keys, data.values
    series, polar = pd.Series(keys, copy=False), pl.Series(keys)
    index, member_index = pd.Index(data.right), cache(lambda: pd.Index(data.members))
    polar_members = cache(lambda: pl.Series(data.members).implode())

    def run_starts():
        return np.flatnonzero(np.concatenate([[True], data.runs[1:] != data.runs[:-1]]))

    def scan_by_key():
        starts, sums = run_starts(), np.cumsum(values)
        return sums - np.repeat((sums - values)[starts], np.diff(starts, append=data.rows))

    def sort_by_key():
        order = np.argsort(keys, kind="stable")
        return keys[order], values[order]

    def sorted_distinct():
        ordered = np.sort(keys)
        return ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])]

    distinct = {"NumPy": sorted_distinct, "pandas": series.unique, "Polars": polar.unique}
    look_up = {"pandas": lambda: index.get_indexer(keys)}
    return {
        "unique": {
            "NumPy": sorted_distinct,
            "pandas": lambda: np.sort(pd.unique(keys)),
            "Polars": lambda: polar.unique().sort(),
        },
        "unique with inverse": {
            "NumPy": lambda: np.unique(keys, return_inverse=True)[1],
            "pandas": lambda: pd.factorize(keys, sort=True)[0],
        },
        "unique with counts": {
            "NumPy": lambda: np.unique(keys, return_counts=True)[1],
            "pandas": lambda: series.value_counts(sort=False),
        },
        "isin": {
            "NumPy": lambda: np.isin(keys, data.members),
            "pandas": lambda: series.isin(data.members),
            "Polars": lambda: polar.is_in(polar_members()),
        },
        "join": {"pandas": lambda: pd.Index(data.right, copy=False).get_indexer(keys)},
        "JoinIndex.join": look_up,
        "HashMap assign": {"pandas": lambda: values[~series.duplicated("last").to_numpy()]},
        "HashMap.get": {"pandas": lambda: data.right_rows[index.get_indexer(keys)]},
        "contains, misses": {"pandas": lambda: index.get_indexer(data.absent) >= 0},
        "HashSet.add": distinct,
        "HashSet add, erase": {
            "pandas": lambda: pd.Index(data.right).difference(data.members, sort=False)
        },
        "KeyIndex.encode": {"pandas": lambda: pd.factorize(keys)[0]},
        "KeyIndex.lookup": look_up,
        "KeyIndex.decode": {"NumPy": lambda: data.right.take(data.ids)},
        "reduce_by_key": {"NumPy": lambda: np.add.reduceat(values, run_starts())},
        "run_length_encode": {"NumPy": lambda: np.diff(run_starts(), append=data.rows)},
        "inclusive_scan": {"NumPy": lambda: np.cumsum(values)},
        "exclusive_scan": {"NumPy": lambda: np.cumulative_sum(values[:-1], include_initial=True)},
        "scan by key": {"NumPy": scan_by_key},
        "reduce": {"NumPy": values.sum},
        "segmented_reduce": {"NumPy": lambda: np.add.reduceat(values, data.offsets[:-1])},
        "sort": {"NumPy": lambda: np.sort(keys), "Polars": polar.sort},
        "argsort": {"NumPy": lambda: np.argsort(keys, kind="stable")},
        "sort_by_key": {"NumPy": lambda: sort_by_key()[1]},
        "searchsorted": {"NumPy": lambda: np.searchsorted(data.sorted_right, keys)},
        "BloomFilter.add": distinct,
        "BloomFilter.contains": {"pandas": lambda: member_index().get_indexer(keys) >= 0},
        "HyperLogLog.add": {"Polars": polar.approx_n_unique, "pandas": series.nunique},
    }
