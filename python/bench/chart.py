"""Draws bykey's speed-up over the fastest peer, with one panel for each output of benchmark.py."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

from inputs import PLAIN_KINDS

SHADES = ["#9ecae1", "#4292c6", "#08306b"]


def power(count):
    """100000 as "10⁵", and 50000000 as "5·10⁷"."""
    mantissa, exponent = f"{count:.0e}".split("e")
    raised = str(int(exponent)).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"10{raised}" if mantissa == "1" else f"{mantissa}·10{raised}"


def draw(axes, report):
    results = [result for result in report["results"] if result["keys"] in PLAIN_KINDS]
    rows = max(result["rows"] for result in results)
    results = [result for result in results if result["rows"] == rows]
    works = list(dict.fromkeys(result["work"] for result in results))
    pools = sorted({result["distinct"] for result in results})
    height = 0.8 / len(pools)
    peers, speed_ups = {}, []
    for result in results:
        times = dict(result["seconds"])
        seconds = times.pop("bykey")
        peers.update(times)
        pool, work = pools.index(result["distinct"]), works.index(result["work"])
        speed_up = min(times.values()) / seconds
        speed_ups.append(speed_up)
        middle = work - 0.4 + (pool + 0.5) * height
        axes.barh(
            middle,
            speed_up - 1,
            height,
            left=1,
            color=SHADES[pool % len(SHADES)],
            label=f"{power(result['distinct'])} distinct keys" if work == 0 else None,
        )
        text = f" {speed_up:.1f}x ({1e3 * seconds:,.1f} ms)"
        axes.text(max(speed_up, 1), middle, text, verticalalignment="center", fontsize=8)

    rivals = ", ".join(peers) if len(peers) == 1 else f"the fastest of {', '.join(peers)}"
    axes.set_title(f"{report['hardware']}\n{power(rows)} int64 keys", loc="left", fontsize=10)
    axes.set_xlabel(f"Speed-up over {rivals}", fontsize=9)
    axes.set_yticks(range(len(works)), works)
    axes.set_ylim(len(works) - 0.5, -0.5)
    axes.set_xscale("log")
    axes.set_xlim(0.8 * min(1, *speed_ups), 5 * max(speed_ups))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.xaxis.set_minor_formatter("")
    axes.axvline(1, color="gray", linewidth=0.8, zorder=0)
    axes.spines[["top", "right"]].set_visible(False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=Path, nargs="+", help="files of benchmark.py --headline")
    parser.add_argument("--output", type=Path, required=True, help="an .svg or .png file")
    options = parser.parse_args()

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bykey"})
    count = len(options.reports)
    figure, panels = plt.subplots(
        ncols=count, figsize=(5.5 * count, 4), layout="constrained", squeeze=False
    )
    for axes, path in zip(panels[0], options.reports, strict=True):
        draw(axes, json.loads(path.read_text()))
    handles, labels = panels[0][0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    figure.savefig(options.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
