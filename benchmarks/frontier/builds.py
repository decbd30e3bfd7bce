"""Builds through the command line: the default cores, and the best within budgets.

python -m benchmarks.frontier.builds [--only TEXT] [--again]

The builds of one tagger share a cache, which is empty for the first. Each is added to
results/builds.json as it ends, and one that is already there is skipped.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from benchmarks.folders import BENCHMARKS, TABLES, WORK
from benchmarks.measuring import TAGFORGE, measure
from benchmarks.results import store, stored

# Each table's budgets, in LUTs and ns. 5.6 ns are two cycles, and each further one takes 2.8 ns.
BUDGETS = {
    "jets": (
        *((luts, 5.6) for luts in (46, 50, 55)),
        *((luts, 8.4) for luts in (65, 74, 83, 94, 112, 131, 149, 161)),
        *((luts, 11.2) for luts in (198, 262, 320, 360)),
        (450, 13.9),
        (600, 20),
    ),
    "landsat": (
        *((luts, 5.6) for luts in (30, 35, 40, 50, 60, 70)),
        *((luts, 8.4) for luts in (60, 70, 83, 130)),
        (260, 11.2),
        (390, 13.9),
        (520, 13.9),
        (700, 16.7),
    ),
    "letters": (
        *((luts, 5.6) for luts in (12, 15, 18, 23, 28, 34)),
        *((luts, 8.4) for luts in (51, 69, 83, 102)),
    ),
    # A build asked for 12 LUTs finds no core under 20.
    "segments": (
        *((luts, 5.6) for luts in (20, 22, 25, 29, 35)),
        *((luts, 8.4) for luts in (40, 59, 83)),
    ),
}


def cases():
    """Each one's name, table, tagger and options."""
    yield "default-network", "jets", "gent", {}
    for table, budgets in BUDGETS.items():
        tagger = "xgent" if table == "jets" else BENCHMARKS / f"frontier/{table}.yaml"
        yield "default-forest" if table == "jets" else f"default-{table}", table, tagger, {}
        for luts, ns in budgets:
            options = {"max-luts": luts, "budget-ns": ns, "seed": 0}
            yield f"{table}-{luts}-{ns}ns-seed0", table, tagger, options


def build(name, table, tagger, options, cache):
    folder = WORK / "frontier" / name
    shutil.rmtree(folder, ignore_errors=True)
    tables = {"data": TABLES[table] / "train.parquet", "test-data": TABLES[table] / "test.parquet"}
    flags = [f"--{key}={value}" for key, value in (tables | options | {"name": "core"}).items()]
    is_first = not cache.exists()
    effort = measure([*TAGFORGE, "build", tagger, "-o", folder, *flags], TAGFORGE_CACHE=str(cache))
    report = json.loads((folder / "report.json").read_text())
    twin = next(result for result in report["results"] if result["design"] == "rtl")
    chosen = next(candidate for candidate in report["search"]["frontier"] if candidate["chosen"])
    accuracy = report["accuracy"]
    return {
        "table": table,
        "options": options,
        "method": report["method"],
        "test_auc": accuracy["auc"],
        "validation_auc": chosen["validation_auc"],
        "rejection_at_50": accuracy["rejection_at_50"],
        "float_test_auc": accuracy["float_on_unquantized_inputs"]["auc"],
        **{
            key: twin[key]
            for key in ("origin", "lut", "ff", "latency_cycles", "latency_ns", "slowest_path_ns")
        },
        "cache": "empty" if is_first else "of earlier budgets",
        "checks": report["checks"],
        **effort,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the builds whose names hold this text")
    parser.add_argument("--again", action="store_true", help="repeat builds that have a result")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as caches:
        for name, table, tagger, options in cases():
            if args.only in name and (args.again or name not in stored("frontier/builds")):
                result = build(name, table, tagger, options, Path(caches, Path(tagger).stem))
                store("frontier/builds", name, result, result.pop("origin"))


if __name__ == "__main__":
    main()
