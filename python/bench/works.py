"""Every public call, as the benchmark runs it.

A work takes `Inputs`, prepares what is not timed, and returns the call to time. That gives an
answer, or a function that gives one.
"""

import bykey as bk
from inputs import take

#: The works in the chart.
HEADLINE = ["unique", "unique with inverse", "isin", "group-by sum", "join"]
#: Works whose speed does not depend on the keys, or only on how they repeat.
ONLY_PLAIN_KEYS = ["inclusive_scan", "exclusive_scan", "reduce", "segmented_reduce", "scan by key"]
#: Works that a peer does in another way, so that the answers differ.
UNCHECKED = ["KeyIndex.encode", "BloomFilter.add", "BloomFilter.contains", "HyperLogLog.add"]


def new(container, data, *arguments, **options):
    return container(data.key_dtype, *arguments, **options, device=data.machine.device)


def filled_map(data):
    table = new(bk.HashMap, data, "int64")
    table[data.right] = data.right_rows
    return table


def filled_index(data):
    index = new(bk.KeyIndex, data)
    index.encode(data.right)
    return index


def assign(data):
    table = new(bk.HashMap, data, "int64")
    table[data.keys] = data.values
    return table.values


def insert_or_apply(data):
    table = new(bk.HashMap, data, "int64")
    table.insert_or_apply(data.keys, data.values)
    return table.values


def add(data):
    table = new(bk.HashSet, data)
    table.add(data.keys)
    return table.keys


def add_and_erase(data):
    table = new(bk.HashSet, data)
    table.add(data.right)
    table.erase(data.members)
    return table.keys


def retrieve(data):
    table = new(bk.MultiMap, data, "int64")
    table.insert(data.keys, data.values)
    return table.retrieve(data.right)[1]


def accumulate(data):
    totals = bk.GroupAccumulator(device=data.machine.device)
    for part in range(4):
        rows = slice(part * data.rows // 4, (part + 1) * data.rows // 4)
        totals.add(take(data.keys, rows), data.values[rows], "sum")
    return totals.result()[1]


def filled_filter(data, keys):
    seen = new(bk.BloomFilter, data, items=data.distinct)
    seen.add(keys)
    return seen


def estimate(data):
    sketch = new(bk.HyperLogLog, data)
    sketch.add(data.keys)
    return sketch.estimate()


def unique(data, **options):
    return bk.unique(data.keys, axis=0 if data.is_wide else None, **options)


def timed(call):
    """A work that prepares nothing."""
    return lambda data: lambda: call(data)


def prepared(prepare, call):
    def work(data):
        state = prepare(data)
        return lambda: call(state, data)

    return work


WORKS = {
    "unique": timed(unique),
    "unique with inverse": timed(lambda d: unique(d, return_inverse=True)[1]),
    "unique with counts": timed(lambda d: unique(d, return_counts=True, sorted=False)[1]),
    "isin": timed(lambda d: bk.isin(d.keys, d.members)),
    "group-by sum": timed(lambda d: bk.group_by(d.keys, d.values, "sum")[1]),
    "group-by max": timed(lambda d: bk.group_by(d.keys, d.values, "max")[1]),
    "GroupAccumulator": timed(accumulate),
    "join": timed(lambda d: bk.join(d.keys, d.right)[1]),
    "join, right repeats": timed(lambda d: bk.join(d.right, d.keys)[1]),
    "JoinIndex.join": prepared(lambda d: bk.JoinIndex(d.right), lambda x, d: x.join(d.keys)[1]),
    "HashMap assign": timed(assign),
    "insert_or_apply": timed(insert_or_apply),
    "HashMap.get": prepared(filled_map, lambda x, d: x.get(d.keys)),
    "contains, misses": prepared(filled_map, lambda x, d: x.contains(d.absent)),
    "HashSet.add": timed(add),
    "HashSet add, erase": timed(add_and_erase),
    "KeyIndex.encode": timed(lambda d: new(bk.KeyIndex, d).encode(d.keys)),
    "KeyIndex.lookup": prepared(filled_index, lambda x, d: x.lookup(d.keys)),
    "KeyIndex.decode": prepared(filled_index, lambda x, d: x.decode(d.ids)),
    "MultiMap.retrieve": timed(retrieve),
    "reduce_by_key": timed(lambda d: bk.reduce_by_key(d.runs, d.values)[1]),
    "run_length_encode": timed(lambda d: bk.run_length_encode(d.runs)[1]),
    "inclusive_scan": timed(lambda d: bk.inclusive_scan(d.values)),
    "exclusive_scan": timed(lambda d: bk.exclusive_scan(d.values)),
    "scan by key": timed(lambda d: bk.inclusive_scan(d.values, by=d.runs)),
    "reduce": timed(lambda d: bk.reduce(d.values)),
    "segmented_reduce": timed(lambda d: bk.segmented_reduce(d.values, d.offsets)),
    "sort": timed(lambda d: bk.sort(d.keys)),
    "argsort": timed(lambda d: bk.argsort(d.keys)),
    "sort_by_key": timed(lambda d: bk.sort_by_key(d.keys, d.values)[1]),
    "searchsorted": timed(lambda d: bk.searchsorted(d.sorted_right, d.keys)),
    "BloomFilter.add": timed(lambda d: filled_filter(d, d.keys)),
    "BloomFilter.contains": prepared(
        lambda d: filled_filter(d, d.members), lambda x, d: x.contains(d.keys)
    ),
    "HyperLogLog.add": timed(estimate),
}
