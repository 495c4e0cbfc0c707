"""PyTorch. In place of a map it has sorted keys."""

from functools import cache

import torch

from inputs import columns_of


class Machine:
    device = "cuda"

    def __init__(self):
        self.hardware = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
        self.wait = torch.cuda.synchronize
        self.xp = OnDevice(self.device)
        torch.manual_seed(0)

    def integers(self, low, high, count):
        return torch.randint(low, high, (count,), device=self.device)

    def cast(self, array, dtype):
        return array.to(getattr(torch, dtype))

    def sort(self, array):
        return array.sort().values

    def peers(self, data):
        """For each work, the call of each peer."""
        calls = group_peers(data) | ({} if data.is_wide else column_peers(data))
        return {work: {"PyTorch": call} for work, call in calls.items()}


class OnDevice:
    """What `inputs` needs of an array library. A default device would slow every call."""

    stack = staticmethod(torch.stack)

    def __init__(self, device):
        self.arange = lambda count: torch.arange(count, device=device)
        self.asarray = lambda array: torch.asarray(array, device=device)


def group_peers(data):
    """Those that take rows as keys too."""
    keys, values = data.keys, data.values
    if isinstance(keys, tuple):
        keys = torch.stack([column.long() for column in columns_of(keys)], 1)

    def unique(**options):
        return torch.unique(keys, dim=0 if data.is_wide else None, **options)

    def group_by(fold):
        groups, inverse = unique(return_inverse=True)
        return fold(values.new_zeros(len(groups)), inverse)

    def sums():
        return group_by(lambda totals, inverse: totals.index_add_(0, inverse, values))

    def inverse():
        return unique(return_inverse=True)[1]

    return {
        "unique with inverse": inverse,
        "unique with counts": lambda: unique(return_counts=True)[1],
        "group-by sum": sums,
        "group-by max": lambda: group_by(lambda top, at: top.scatter_reduce_(0, at, values, "max")),
        "GroupAccumulator": sums,
        "insert_or_apply": sums,
        "KeyIndex.encode": inverse,
        "HyperLogLog.add": unique,
    }


def column_peers(data):
    keys, values = data.keys, data.values
    sorted_right = cache(lambda: data.right.sort())
    sorted_members = cache(lambda: data.members.sort().values)

    def look_up(table):
        return table.indices[torch.searchsorted(table.values, keys)]

    def contains(ordered, queries):
        return ordered[torch.searchsorted(ordered, queries).clamp_(max=len(ordered) - 1)] == queries

    def matching_rows():
        ordered, rows = keys.sort(stable=True)
        starts = torch.searchsorted(ordered, data.right)
        counts = torch.searchsorted(ordered, data.right, side="right") - starts
        shifts = (starts - (counts.cumsum(0) - counts)).repeat_interleave(counts)
        return rows[shifts + torch.arange(len(shifts), device=keys.device)]

    def last_values():
        ordered, rows = keys.sort(stable=True)
        return values[rows[torch.unique_consecutive(ordered, return_counts=True)[1].cumsum(0) - 1]]

    def run_lengths():
        return torch.unique_consecutive(data.runs, return_counts=True)[1]

    def sums_up_to(ends):
        return values.cumsum(0)[ends - 1].diff(prepend=values.new_zeros(1))

    def scan_by_key():
        sums, lengths = values.cumsum(0), run_lengths()
        before = (sums - values)[lengths.cumsum(0) - lengths]
        return sums - before.repeat_interleave(lengths, output_size=data.rows)

    return {
        "unique": keys.unique,
        "isin": lambda: torch.isin(keys, data.members),
        "join": lambda: look_up(data.right.sort()),
        "join, right repeats": matching_rows,
        "JoinIndex.join": lambda: look_up(sorted_right()),
        "HashMap assign": last_values,
        "HashMap.get": lambda: look_up(sorted_right()),
        "contains, misses": lambda: contains(data.sorted_right, data.absent),
        "HashSet.add": keys.unique,
        "HashSet add, erase": lambda: data.right[~torch.isin(data.right, data.members)],
        "KeyIndex.lookup": lambda: look_up(sorted_right()),
        "KeyIndex.decode": lambda: data.right[data.ids],
        "MultiMap.retrieve": lambda: values[matching_rows()],
        "reduce_by_key": lambda: sums_up_to(run_lengths().cumsum(0)),
        "run_length_encode": run_lengths,
        "inclusive_scan": lambda: values.cumsum(0),
        "exclusive_scan": lambda: values.cumsum(0).sub_(values),
        "scan by key": scan_by_key,
        "reduce": values.sum,
        "segmented_reduce": lambda: sums_up_to(data.offsets[1:]),
        "sort": lambda: keys.sort().values,
        "argsort": lambda: keys.argsort(stable=True),
        "sort_by_key": lambda: values[keys.sort(stable=True).indices],
        "searchsorted": lambda: torch.searchsorted(data.sorted_right, keys),
        "BloomFilter.add": keys.unique,
        "BloomFilter.contains": lambda: contains(sorted_members(), keys),
    }
