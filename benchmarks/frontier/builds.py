"""Builds through the command line, with an empty cache: the default cores, and the best within budgets.

python -m benchmarks.frontier.builds [--only TEXT] [--again]

Each build is added to results/builds.json as it ends, and one that is already there is skipped.
"""

import argparse
import json
import shutil
import tempfile

from benchmarks.folders import BENCHMARKS, TABLES, WORK
from benchmarks.measuring import TAGFORGE, measure
from benchmarks.results import store, stored


def cases():
    """Each one's name, table, tagger and options."""
    yield "default-forest", "jets", "xgent", {}
    yield "default-network", "jets", "gent", {}
    budgets = [("jets", 0, luts, 20) for luts in (320, 600, 1200)] + [("jets", 1, 600, 20)]
    budgets += [
        ("jets", seed, *budget) for seed in (0, 1) for budget in ((200, 8.4), (280, 11.2), (900, 13.9))
    ]
    budgets += [("landsat", 0, *budget) for budget in ((75, 8.4), (130, 11.2), (260, 13.9), (700, 16.7))]
    for table, seed, luts, ns in budgets:
        tagger = "xgent" if table == "jets" else BENCHMARKS / "frontier/landsat.yaml"
        yield (
            f"{table}-{luts}-{ns}ns-seed{seed}",
            table,
            tagger,
            {"max-luts": luts, "budget-ns": ns, "seed": seed},
        )


def build(name, table, tagger, options):
    folder = WORK / "frontier" / name
    shutil.rmtree(folder, ignore_errors=True)
    tables = {"data": TABLES[table] / "train.parquet", "test-data": TABLES[table] / "test.parquet"}
    flags = [f"--{key}={value}" for key, value in (tables | options | {"name": "core"}).items()]
    with tempfile.TemporaryDirectory() as cache:
        effort = measure([*TAGFORGE, "build", tagger, "-o", folder, *flags], TAGFORGE_CACHE=cache)
    report = json.loads((folder / "report.json").read_text())
    twin = next(result for result in report["results"] if result["design"] == "rtl")
    accuracy = report["accuracy"]
    return {
        "table": table,
        "options": options,
        "method": report["method"],
        "test_auc": accuracy["auc"],
        "rejection_at_50": accuracy["rejection_at_50"],
        "float_test_auc": accuracy["float_on_unquantized_inputs"]["auc"],
        **{
            key: twin[key]
            for key in ("origin", "lut", "ff", "latency_cycles", "latency_ns", "slowest_path_ns")
        },
        "checks": report["checks"],
        **effort,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the builds whose names hold this text")
    parser.add_argument("--again", action="store_true", help="repeat builds that have a result")
    args = parser.parse_args()
    for name, *case in cases():
        if args.only in name and (args.again or name not in stored("frontier/builds")):
            result = build(name, *case)
            store("frontier/builds", name, result, result.pop("origin"))


if __name__ == "__main__":
    main()
