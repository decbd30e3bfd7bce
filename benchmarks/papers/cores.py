"""Builds every recipe of the papers on its own sample, and keeps the figures in results/cores.json.

    python -m benchmarks.papers.cores SAMPLES [CORE...]

SAMPLES is the folder of `tagforge study --list`. The builds stay in work/cores, for studies.py.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import tagforge
from benchmarks.folders import WORK
from benchmarks.measuring import TAGFORGE
from benchmarks.results import store
from tagforge import training
from tagforge.metrics import class_indices
from tagforge.reports.float_file import load_float_tagger
from tagforge.tables import read_table
from tagforge.taggers.recipes import load_recipe
from tagforge.training.examples import probabilities

CORES = WORK / "cores"
FIRST, SECOND, DEFAULT = (
    {"paper": "1709.01087"},
    {"paper": "2305.04957"},
    {"mass": (10, 500), "pt": (200, 2200)},
)
Z_JET = "zq zg"
# The options of `features`, then each sample with the processes taken from it, if not all.
TABLES = {
    "std500": (FIRST, {"pca500_80": ""}),
    "std1000": (FIRST, {"pca1000_80": ""}),
    "std1500": (FIRST, {"std1500": ""}),
    "std1000_W": (FIRST, {"dedicated_w": "w", "pca1000_80": Z_JET}),
    "std1500_WW": (FIRST, {"dedicated_1500": "h400_ww", "std1500": Z_JET}),
    "PCA1000_80": (FIRST, {"pca1000_80": ""}),
    "PCA1000_200": (FIRST, {"mi1000_200": "", "pca1000_80": Z_JET}),
    "PCA500_80": (FIRST, {"pca500_80": "", "pca1000_80": Z_JET}),
    **dict.fromkeys(
        ("XGenT_paper", "XGenT_2P", "XGenT_3P", "XGenT_4P", "GenT_paper", "prongness"),
        (SECOND, {"xgent": ""}),
    ),
    "xgent": (DEFAULT, {"xgent": ""}),
}
# A recipe and an earlier build that gain a table of thresholds, fitted on the QCD jets of `xgent`.
FLAT = {"xgent_flat": "xgent", "std1000_flat": CORES / "std1000"}


def feature_table(samples, options, parts):
    tables = []
    for sample, processes in parts.items():
        path = CORES / f"{sample}-{options.get('paper', 'default')}.parquet"
        if not path.exists():
            tagforge.features(samples / f"{sample}.parquet", path, keep=["process"], workers=1, **options)
        table = pq.read_table(path)
        tables.append(table.filter(pc.field("process").isin(processes.split())) if processes else table)
    if len(tables) > 1:
        path = CORES / f"{'+'.join(parts)}.parquet"
        pq.write_table(pa.concat_tables(tables), path)
    return path


def build(name, samples):
    options, parts = TABLES["xgent" if name in FLAT else name]
    data = feature_table(samples, options, parts)
    arguments = [FLAT[name], "--flat-efficiency", "0.05"] if name in FLAT else [name]
    arguments += ["--data", data, "-o", CORES / name]
    test = feature_table(samples, options, {"xgent_test": ""}) if "xgent" in parts else None
    arguments += ["--test-data", test] if test else []
    status = subprocess.run([*TAGFORGE, "build", *arguments], check=False).returncode
    report = json.loads((CORES / name / "report.json").read_text(encoding="utf-8"))
    twin = next(result for result in report["results"] if result["design"] == "rtl")
    accuracy = report["accuracy"]
    return {
        "exit_status": status,
        **{key: twin[key] for key in ("origin", "lut", "ff", "latency_cycles", "slowest_path_ns")},
        "estimated_lut_by_part": report["lut_by_part"],
        "test_rows": accuracy["rows"],
        "auc": accuracy["auc"],
        "auc_error": accuracy["auc_error"],
        "float_auc": (accuracy.get("float_on_unquantized_inputs") or {}).get("auc"),
        "float_agreement": report["check_details"].get("float_agreement"),
        **{key: report[key] for key in ("checks", "notes")},
        **({"agreement": agreement(CORES / name, data, test)} if name == "prongness" else {}),
    }


def agreement(folder, data, test):
    """How the likeliest class differs from the forest's: the core's, and a second forest's."""
    recipe = load_recipe("prongness")
    rows, jets = (
        recipe.select(read_table(path, recipe.columns(pq.read_schema(path).names))) for path in (data, test)
    )
    forest = load_float_tagger(folder).margins(jets.values)
    predicted = tagforge.predict(folder, pd.DataFrame(jets.values, columns=jets.features))
    others = {
        "core": np.column_stack([predicted[f"score_{k}"] for k in range(4)]),
        "forest on another split": training.train(recipe, *rows.split(0.2, 1), 1).margins(jets.values),
    }
    truth, chances, likeliest = class_indices(jets.labels, 4), probabilities(forest), forest.argmax(axis=1)

    def compared(chosen):
        differs, weights = chosen != likeliest, jets.weights / jets.weights.sum()
        gap = chances.max(axis=1) - chances[np.arange(len(jets)), chosen]
        gain = 1.0 * (chosen == truth) - (likeliest == truth)
        return {
            "differs": weights @ differs,
            "median_probability_gap": np.median(gap[differs]),
            "differs_by_over_a_quarter": weights @ (gap > 0.25),
            "accuracy": weights @ (chosen == truth),
            "gain_in_accuracy": weights @ gain,
            "gain_error": np.linalg.norm(weights * gain),
        }

    return {
        name: {key: round(float(value), 4) for key, value in compared(margins.argmax(axis=1)).items()}
        for name, margins in others.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("samples", type=Path)
    parser.add_argument("cores", nargs="*", default=[*TABLES, *FLAT])
    args = parser.parse_args()
    CORES.mkdir(parents=True, exist_ok=True)
    for name in args.cores:
        figures = build(name, args.samples)
        store("papers/cores", name, figures, figures.pop("origin"))


if __name__ == "__main__":
    main()
