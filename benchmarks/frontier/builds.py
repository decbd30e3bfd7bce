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


def cases():
    """Each one's name, table, tagger and options."""
    yield "default-forest", "jets", "xgent", {}
    yield "default-network", "jets", "gent", {}
    jets = [(47, 5.6), (55, 8.4), (80, 8.4), (94, 8.4), (112, 8.4), (131, 8.4), (161, 11.2), (198, 11.2)]
    jets += [(262, 11.2), (372, 11.2), (450, 13.9), (600, 20)]
    landsat = [(40, 5.6), (60, 8.4), (83, 8.4), (130, 8.4), (260, 11.2), (406, 13.9), (700, 16.7)]
    letters = [(17, 5.6), (28, 5.6), (39, 5.6), (69, 8.4), (102, 8.4), (160, 8.4)]
    for table, budgets in (("jets", jets), ("landsat", landsat), ("letters", letters)):
        tagger = "xgent" if table == "jets" else BENCHMARKS / f"frontier/{table}.yaml"
        for luts, ns in budgets:
            yield (
                f"{table}-{luts}-{ns}ns-seed0",
                table,
                tagger,
                {"max-luts": luts, "budget-ns": ns, "seed": 0},
            )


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
