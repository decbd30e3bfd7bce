"""Size, latency and tagging power of the seed `xgent_l1`, beside XGenT on the exact τ of the same jets.

    python -m benchmarks.constituents.cores TRAIN.parquet TEST.parquet [NAME ...]

Each core is a whole `tagforge build` and `tagforge board`, kept in benchmarks/work/constituents/.
`bundled` learns from the bundled sample, which is the first half of TRAIN.
"""

import argparse
from dataclasses import replace

import tagforge
from benchmarks.constituents.data import FOLDER, exact_features, power, record, split
from benchmarks.measuring import cpu_seconds
from tagforge.circuits.slots import slots_of
from tagforge.flow.build.task import output_words
from tagforge.ir import storage
from tagforge.jets.slot_tables import read_slots
from tagforge.taggers.recipes import ForestSettings, load_recipe
from tagforge.training import train

CORES = {"seed": {"flat_efficiency": 0.05}, "bundled": {}}
# Finding the hardest constituent is all that the seed needs of a sorter.
IN_PLACE_OF_A_SORTER = ("axis 1",)
PUBLISHED = ForestSettings(rounds=500, max_depth=7, learning_rate=0.15)


def xgent(paths):
    (rows, validation), test = split(exact_features(paths[0])), exact_features(paths[1])
    recipe = replace(load_recipe("xgent"), model=PUBLISHED, ensemble=0)
    scores = train(recipe, rows, validation, 0).margins(test.values)[:, 0]
    jets = {"train": len(rows), "validation": len(validation), "test": len(test)}
    record("xgent_level1", {"jets": jets, "as_published": power(scores, test)})


def core(name, paths):
    start = cpu_seconds()
    data = None if name == "bundled" else paths[0]
    report = tagforge.build("xgent_l1", data, FOLDER / name, test_data=paths[1], check=False, **CORES[name])
    (netlist,) = (result for result in report["results"] if result["origin"] == "netlist")
    figures = {key: netlist[key] for key in ("lut", "ff", "latency_cycles", "slowest_path_ns")}
    figures |= {
        "options": CORES[name],
        "build_cpu_s": round(cpu_seconds() - start),
        "lut_in_place_of_a_sorter": sum(report["lut_by_part"].get(part, 0) for part in IN_PLACE_OF_A_SORTER),
        "failed": [check for check, state in report["checks"].items() if state == "failed"],
        "float_auc": round(report["accuracy"]["float_on_unquantized_inputs"]["auc"], 4),
    }
    board = tagforge.board(FOLDER / name)["board"]
    figures |= {"input_links": board["input_links"], "first_frame_to_result_ns": board["jet_latency"]["ns"]}
    model = storage.load(FOLDER / name / "model.json")
    test = read_slots(paths[1], slots_of(model.inputs))
    record(name, figures | power(output_words(model, test)[:, 0], test), "netlist")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs=2, metavar="JETS")
    parser.add_argument("names", nargs="*", default=["xgent", *CORES], metavar="NAME")
    arguments = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        xgent(arguments.paths) if name == "xgent" else core(name, arguments.paths)


if __name__ == "__main__":
    main()
