"""Times every call beside its peers, through Python, with default options and allocation included.

Each cell is one work on one kind of keys and one number of rows. Its ratio is the time of the
fastest peer over bykey's, and the worst ten come first. A time is the median of a few runs. Answers
are checked against the peers', except those of sketches and the ids of KeyIndex.encode.

Half of the members of "isin" occur in the keys. The right side of "join" has each key once. Its
peers from pandas and PyTorch are told so, and that every left row has a match, and they list the
right rows alone.
"""

import argparse
import contextlib
import importlib
import json
import statistics
import sys
import time
import timeit
from pathlib import Path

import numpy as np

from inputs import KINDS, PLAIN_KINDS, Inputs
from works import HEADLINE, ONLY_PLAIN_KEYS, UNCHECKED, WORKS

QUICK_ROWS = [100, 3_001, 200_003]
#: Seconds beyond which a peer's first run is not repeated.
LONG_RUN = 3
#: A peer that takes this many times as long as another, on many rows, is left out on more.
FAR_BEHIND = 3
MANY_ROWS = 10**7


def digest(machine, answer):
    """The same for answers that differ only in their order."""
    answer = answer() if callable(answer) else answer
    if machine.device == "cpu":
        answer = np.asarray(answer)
    numbers = machine.cast(answer.reshape(-1), "int64")
    return len(numbers), int((numbers * numbers).sum())


def measure(machine, call, budget, *, checks, may_be_cold):
    """The median seconds, and the answer's digest."""

    def run():
        machine.wait()
        start = time.perf_counter()
        answer = call()
        machine.wait()
        return time.perf_counter() - start, answer

    first, answer = run()
    checksum = digest(machine, answer) if checks else None
    del answer
    times = [first if may_be_cold and first > LONG_RUN else run()[0]]
    while sum(times) < budget or (len(times) < 5 and sum(times) < 10 * budget):
        times.append(run()[0])
    return statistics.median(times), checksum


def compare(machine, kind, rows, options, dropped):
    """The cells of one input. `dropped` has the peers that are far behind on this kind."""
    data = Inputs(machine, KINDS[kind], rows)
    peers = machine.peers(data)
    for work in options.work:
        if work not in peers or (work in ONLY_PLAIN_KEYS and kind not in PLAIN_KINDS):
            continue
        names = [name for name in peers[work] if (work, name) not in dropped]
        checks = work not in UNCHECKED
        ours = WORKS[work](data)
        seconds, expected = measure(machine, ours, options.budget, checks=checks, may_be_cold=False)
        times = {}
        for name in names:
            times[name], checksum = measure(
                machine, peers[work][name], options.budget, checks=checks, may_be_cold=True
            )
            assert checksum == expected, f"{name} and bykey disagree on {work}, {kind}, {rows} rows"
        if rows >= MANY_ROWS:
            limit = FAR_BEHIND * min(times.values())
            dropped.update((work, name) for name in names if times[name] > limit)
        cell = {"work": work, "keys": kind, "rows": rows, "distinct": data.distinct}
        yield cell | {"seconds": {"bykey": seconds} | times}


def sweep(machine, options):
    seen = set()
    for kind in options.keys:
        dropped = set()
        for rows in sorted(options.rows):
            # Pools that are larger than the rows give the same input.
            identity = (min(KINDS[kind].distinct, rows) if kind in PLAIN_KINDS else kind, rows)
            if identity not in seen:
                seen.add(identity)
                print(f"{kind} keys, {rows} rows", file=sys.stderr, flush=True)
                yield from compare(machine, kind, rows, options, dropped)


def ratio(cell):
    times = dict(cell["seconds"])
    ours = times.pop("bykey")
    return min(times.values()) / ours


def print_cells(title, cells):
    print(f"\n{title}\n{'work':22}{'keys':>12}{'rows':>11}{'ratio':>9}  microseconds")
    for cell in cells:
        times = "  ".join(f"{name} {1e6 * each:.1f}" for name, each in cell["seconds"].items())
        print(f"{cell['work']:22}{cell['keys']:>12}{cell['rows']:>11}{ratio(cell):8.2f}x  {times}")


def print_small_calls(machine, works):
    print("\nMicroseconds for a call on ten keys")
    data = Inputs(machine, KINDS["100"], 10)
    for work in works:
        seconds = statistics.median(timeit.repeat(WORKS[work](data), number=50, repeat=15)) / 50
        print(f"{work:22}{1e6 * seconds:8.2f}")


def parse_options():
    def count(text):
        return int(float(text))

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rows", type=count, nargs="*", help=f"by default {QUICK_ROWS}")
    parser.add_argument("--keys", nargs="+", choices=list(KINDS), help="by default all")
    parser.add_argument("--work", nargs="+", choices=list(WORKS), help="by default all")
    parser.add_argument(
        "--headline",
        action="store_true",
        help="by default, only the works of the chart, on random keys, from 10^3 to 10^8 rows",
    )
    parser.add_argument("--budget", type=float, default=0.002, help="seconds of runs for each time")
    parser.add_argument("--output", type=Path, help="a JSON file, which chart.py can draw")
    if parser.parse_args().headline:
        parser.set_defaults(rows=[10**n for n in range(3, 9)], keys=PLAIN_KINDS, work=HEADLINE)
        parser.set_defaults(budget=0.02)
    else:
        parser.set_defaults(rows=QUICK_ROWS, keys=list(KINDS), work=list(WORKS))
    return parser.parse_args()


def main():
    options = parse_options()
    machine = importlib.import_module(
        "cpu_peers" if options.device == "cpu" else "gpu_peers"
    ).Machine()
    cells = []
    with contextlib.suppress(KeyboardInterrupt):  # Ctrl-C ends the sweep, and reports it so far.
        cells += sweep(machine, options)
    print(machine.hardware)
    print_cells("The worst ten", sorted(cells, key=ratio)[:10])
    print_cells("All cells", sorted(cells, key=lambda cell: list(WORKS).index(cell["work"])))
    print_small_calls(machine, options.work)
    if options.output:
        lines = ",\n".join(map(json.dumps, cells))
        hardware = json.dumps(machine.hardware)
        options.output.write_text(f'{{"hardware": {hardware}, "results": [\n{lines}\n]}}\n')


if __name__ == "__main__":
    main()
