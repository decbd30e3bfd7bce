"""Runs the studies behind docs/papers.md, and keeps their tables in results/studies.json.

    python -m benchmarks.papers.studies SAMPLES [STUDY...] [--retrainings N]

SAMPLES is the folder of `tagforge study --list`. Run cores.py first, whose builds are the cores here.
Trainings are cached, so an interrupted run resumes. Studies that are not named keep their earlier results.
"""

import argparse
from pathlib import Path

import tagforge
from benchmarks.folders import WORK
from benchmarks.results import store
from tagforge.studies.catalogue import STUDIES
from tagforge.studies.output.text import study_text
from tagforge.studies.run import run_studies
from tagforge.studies.signals import every_test_sample

CORES = {
    "genericity": ("xgent", "bundled"),
    "sculpting": ("xgent_flat", "std1000_flat"),
    "rate": ("xgent",),
    "roc": ("std500", "std1000", "std1500"),
    "dedicated": ("std1000_W", "std1500_WW"),
    "mass-spectrum": ("PCA1000_80", "PCA1000_200", "PCA500_80"),
    "xgent-roc": ("XGenT_paper", "GenT_paper"),
    "xgent-np": ("XGenT_2P", "XGenT_3P", "XGenT_4P"),
    "prongness": ("prongness",),
    "timing": ("XGenT_paper", "GenT_paper"),
}
Z_JET = ("pca500_80", "pca1000_80", "std1500")


def test_samples(name):
    """QCD in the narrow windows is scarce, so a study also takes samples that its taggers never saw."""
    if name == "sculpting":
        return ["xgent_test", "qcd_500", "qcd_1000", "qcd_1500"]
    if name == "genericity":
        return [*every_test_sample(), *Z_JET]
    return (
        [*every_test_sample(), "xgent"]
        if STUDIES[name][0] in ("papers.first_paper", "papers.mass_spectrum")
        else []
    )


def options_of(name, args):
    if "bundled" in CORES.get(name, ()):
        tagforge.build(output=WORK / "cores/bundled")
    return {
        "samples": args.samples,
        "retrainings": args.retrainings,
        "test": [args.samples / f"{sample}.parquet" for sample in test_samples(name)],
        "cores": [WORK / "cores" / core for core in CORES.get(name, ())],
    }


def keep(document):
    tables = {name: table["rows"] for name, table in document["tables"].items() if name != "scan"}
    for used in document["used"].values():
        used.pop("tau", None)
    if "bins" in tables:
        tables["bins"] = [row for row in tables["bins"] if row["cut"].endswith("trigger")]
    head = {key: document[key] for key in ("settings", "used", "notes", "missed")}
    store("papers/studies", document["study"], head | tables, "Delphes jets")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("samples", type=Path)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--retrainings", type=int, default=100)
    args = parser.parse_args()
    groups = {}
    for name in args.studies:
        options = options_of(name, args)
        groups.setdefault(repr(options), (options, {}))[1][name] = WORK / "studies" / name
    for options, folders in groups.values():
        for document in run_studies(folders, **options):
            print(study_text(document), flush=True)
            keep(document)


if __name__ == "__main__":
    main()
