"""Size, latency and tagging power of the cores that take constituents, beside XGenT as published.

    python -m benchmarks.constituents.cores TRAIN.parquet TEST.parquet [NAME ...]

Each core is a whole `tagforge build`, kept in benchmarks/work/constituents/. It takes some minutes.
The name `pileup` is for tables with pile-up, and is built only if it is given.
"""

import argparse
from dataclasses import replace

import tagforge
from benchmarks.constituents.data import FOLDER, exact_features, power, record, split
from benchmarks.measuring import cpu_seconds
from tagforge.checks.budget import best_figure
from tagforge.circuits.slots import slots_of
from tagforge.flow.build.task import output_words
from tagforge.ir import storage
from tagforge.jets.slot_tables import read_slots
from tagforge.reports.report import Report
from tagforge.taggers.recipes import ForestSettings, load_recipe
from tagforge.training import train

# A built-in recipe or an earlier core, and the options of its build.
CORES = {
    "xgent_l1": ("xgent_l1", {}),
    "folded": (FOLDER / "xgent_l1", {"ii": 4}),
    "xgent_l1_16": ("xgent_l1_16", {}),
    "xgent_l1_64": ("xgent_l1_64", {}),
    **{f"within_{luts}": ("xgent_l1", {"max_luts": luts}) for luts in (3100, 4300, 5250, 6400)},
    "pileup": ("xgent_l1", {}),
}
PUBLISHED = ForestSettings(rounds=500, max_depth=7, learning_rate=0.15)


def xgent(paths, section):
    """Its test scores, after training on the same jets with the same weights."""
    (rows, validation), test = split(exact_features(paths[0])), exact_features(paths[1])
    scores = {}
    for name, patience in (("as_published", 0), ("stopped_early", 30)):
        recipe = replace(load_recipe("xgent"), model=replace(PUBLISHED, patience=patience))
        scores[name] = train(recipe, rows, validation, 0).margins(test.values)[:, 0]
    jets = {"train": len(rows), "validation": len(validation), "test": len(test)}
    record(section, {"jets": jets} | {name: power(margins, test) for name, margins in scores.items()})
    return scores["as_published"]


def built(name, paths):
    recipe, options = CORES[name]
    start = cpu_seconds()
    report = tagforge.build(recipe, paths[0], FOLDER / name, test_data=paths[1], **options)
    results = Report.model_validate(report).results
    names = ("lut", "ff", "dsp", "latency_cycles", "slowest_path_ns")
    figures = {figure: best_figure(results, "rtl", figure)[0] for figure in names}
    figures |= {"origin": best_figure(results, "rtl", "lut")[1], "build_cpu_s": round(cpu_seconds() - start)}
    figures |= {key: report[key] for key in ("lut_by_part", "checks")}
    figures["vectors"] = report["vectors"]["count"]
    return storage.load(FOLDER / name / "model.json"), figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs=2, metavar="JETS")
    parser.add_argument("names", nargs="*", default=list(CORES)[:-1], metavar="NAME", help=", ".join(CORES))
    arguments = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    reference = xgent(arguments.paths, "xgent_pileup" if "pileup" in arguments.names else "xgent")
    for name in arguments.names:
        model, figures = built(name, arguments.paths)
        test = read_slots(arguments.paths[1], slots_of(model.inputs))
        origin = figures.pop("origin")
        record(name, figures | power(output_words(model, test)[:, 0], test, reference), origin)


if __name__ == "__main__":
    main()
