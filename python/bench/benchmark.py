"""Times bykey beside its peers, through Python, with default options and allocation included.

Keys are random 64-bit integers, drawn from a pool of `distinct`. Each peer gets the data in its own
format beforehand. Every answer is checked against bykey's. A time is the median of a few runs.

Half of the pool is among the members of `isin`. The right side of the join is the pool. Only the
join peers of pandas and PyTorch are told that it is distinct and that every left row has a match,
and they list the right rows alone.
"""

import argparse
import json
import os
import platform
import statistics
import time
import timeit
from pathlib import Path

import numpy as np

import bykey as bk

#: Seconds beyond which a first run is not repeated.
LONG_RUN = 5


class Cpu:
    """NumPy, pandas, Polars and DuckDB."""

    def __init__(self):
        self.random = np.random.default_rng(0)
        model = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if "name" in line]
        processor = model[0].partition(": ")[2] if model else platform.machine()
        self.hardware = f"{processor}, {len(os.sched_getaffinity(0))} cores"

    def draw(self, rows, distinct):
        pool = self.random.integers(-(2**63), 2**63, 2 * distinct)
        keys = pool[self.random.integers(0, distinct, rows)]
        return keys, self.random.integers(0, 100, rows), pool[:distinct], pool[::2].copy()

    def wait(self):
        pass

    def peers(self, keys, values, right, members):
        import duckdb
        import pandas as pd
        import polars as pl

        frame = pd.DataFrame({"key": keys, "value": values}, copy=False)
        polar = pl.DataFrame({"key": keys, "value": values})
        polar_members = pl.Series(members).implode()
        sides = [pl.DataFrame({"key": side}).with_row_index() for side in (keys, right)]
        database = duckdb.connect()
        database.register("rows", polar.to_arrow())
        for name, side in zip("ab", sides, strict=True):
            database.register(name, side.to_arrow())

        def query(text):
            return lambda: database.sql(text).fetchnumpy()["answer"]

        return {
            "unique": {
                "NumPy": lambda: np.unique(keys),
                "pandas": lambda: np.sort(pd.unique(keys)),
                "Polars": lambda: polar["key"].unique().sort(),
            },
            "unique with inverse": {
                "NumPy": lambda: np.unique(keys, return_inverse=True)[1],
                "pandas": lambda: pd.factorize(keys, sort=True)[0],
            },
            "isin": {
                "NumPy": lambda: np.isin(keys, members),
                "pandas": lambda: frame["key"].isin(members),
                "Polars": lambda: polar["key"].is_in(polar_members),
            },
            "group-by sum": {
                "pandas": lambda: frame.groupby("key", sort=False)["value"].sum(),
                "Polars": lambda: polar.group_by("key").sum()["value"],
                "DuckDB": query("SELECT key, sum(value)::BIGINT AS answer FROM rows GROUP BY key"),
            },
            "join": {
                "pandas": lambda: pd.Index(right).get_indexer(keys),
                "Polars": lambda: sides[0].join(sides[1], on="key")["index_right"],
                "DuckDB": query("SELECT a.index, b.index AS answer FROM a JOIN b USING (key)"),
            },
        }

    def digest(self, answer):
        answer = np.asarray(answer).astype("int64")
        return len(answer), int((answer * answer).sum())


class Gpu:
    """PyTorch."""

    def __init__(self):
        import torch

        self.torch = torch
        self.hardware = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
        self.wait = torch.cuda.synchronize
        torch.manual_seed(0)

    def draw(self, rows, distinct):
        def integers(low, high, count):
            return self.torch.randint(low, high, (count,), device="cuda")

        pool = integers(-(2**63), 2**63 - 1, 2 * distinct)
        keys = pool[integers(0, distinct, rows)]
        return keys, integers(0, 100, rows), pool[:distinct], pool[::2].contiguous()

    def peers(self, keys, values, right, members):
        torch = self.torch

        def group_by_sum():
            groups, inverse = torch.unique(keys, return_inverse=True)
            return torch.zeros_like(groups).index_add_(0, inverse, values)

        def join():
            ordered, rows = torch.sort(right)
            return rows[torch.searchsorted(ordered, keys)]

        calls = {
            "unique": lambda: torch.unique(keys),
            "unique with inverse": lambda: torch.unique(keys, return_inverse=True)[1],
            "isin": lambda: torch.isin(keys, members),
            "group-by sum": group_by_sum,
            "join": join,
        }
        return {work: {"PyTorch": call} for work, call in calls.items()}

    def digest(self, answer):
        return len(answer), int(answer.long().square().sum())


def ours(keys, values, right, members):
    return {
        "unique": lambda: bk.unique(keys),
        "unique with inverse": lambda: bk.unique(keys, return_inverse=True)[1],
        "isin": lambda: bk.isin(keys, members),
        "group-by sum": lambda: bk.group_by(keys, values, "sum")[1],
        "join": lambda: bk.join(keys, right)[1],
    }


def measure(machine, call, budget):
    """The median seconds and the answer's digest. The first run only warms up."""

    def run():
        machine.wait()
        start = time.perf_counter()
        answer = call()
        machine.wait()
        return time.perf_counter() - start, answer

    first, answer = run()
    digest = machine.digest(answer)
    del answer
    times = [first if first > LONG_RUN else run()[0]]
    while sum(times) < budget or (len(times) < 5 and sum(times) < 1):
        times.append(run()[0])
    return statistics.median(times), digest


def compare(machine, rows, distinct, options):
    data = machine.draw(rows, distinct)
    peers = machine.peers(*data)
    for work, call in ours(*data).items():
        if work not in options.work:
            continue
        seconds, expected = measure(machine, call, options.budget)
        times = {"bykey": seconds}
        for name, peer in peers[work].items():
            if name not in options.skip:
                times[name], digest = measure(machine, peer, options.budget)
                assert digest == expected, f"{name} and bykey disagree on {work}"
        ratio = min(times[name] for name in times if name != "bykey") / seconds
        figures = "  ".join(f"{name} {1e3 * each:.3f}" for name, each in times.items())
        print(f"{work:20}{rows:>10}{distinct:>10}{ratio:8.2f}x  {figures}", flush=True)
        yield {"work": work, "rows": rows, "distinct": distinct, "seconds": times}


def small_calls():
    keys = np.arange(10) * 7919 % 97
    table, index = bk.HashMap("int64", "int64"), bk.KeyIndex("int64")
    calls = {
        "m[keys] = values": lambda: table.__setitem__(keys, keys),
        "m[keys]": lambda: table[keys],
        "KeyIndex.encode": lambda: index.encode(keys),
        "sort": lambda: bk.sort(keys),
        "reduce_by_key": lambda: bk.reduce_by_key(keys, keys),
        **ours(keys, keys, keys, keys),
    }
    for name, call in calls.items():
        seconds = statistics.median(timeit.repeat(call, number=200, repeat=25)) / 200
        print(f"{name:20} on ten keys: {1e6 * seconds:.2f} us")


def main():
    def count(text):
        return int(float(text))

    works = list(ours(*[None] * 4))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rows", type=count, nargs="*", default=[10**n for n in range(3, 9)])
    parser.add_argument(
        "--distinct",
        type=count,
        nargs="+",
        default=[100, 10**5, 10**7],
        help="sizes of the pool; each is capped at the number of rows",
    )
    parser.add_argument("--work", nargs="+", choices=works, default=works)
    parser.add_argument("--skip", nargs="+", default=[], metavar="PEER", help="peers to leave out")
    parser.add_argument("--budget", type=float, default=0.1, help="seconds of runs for each time")
    parser.add_argument("--output", type=Path, help="a JSON file for chart.py")
    options = parser.parse_args()

    machine = Cpu() if options.device == "cpu" else Gpu()
    print(machine.hardware)
    if options.device == "cpu":
        small_calls()
    print(f"{'work':20}{'rows':>10}{'distinct':>10}{'speed-up':>9}  milliseconds")
    results = [
        result
        for rows in options.rows
        for distinct in sorted({min(each, rows) for each in options.distinct})
        for result in compare(machine, rows, distinct, options)
    ]
    if options.output:
        lines = ",\n".join(map(json.dumps, results))
        hardware = json.dumps(machine.hardware)
        options.output.write_text(f'{{"hardware": {hardware}, "results": [\n{lines}\n]}}\n')


if __name__ == "__main__":
    main()
