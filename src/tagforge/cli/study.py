"""tagforge study"""

import argparse
from pathlib import Path

from tagforge.errors import InputError

HELP = "Run physics studies of a tagger and its core, and write their plots and tables."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="studies to run, or all")
    add("--list", action="store_true", help="list the studies, and the commands that make their samples")
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("studies"),
        metavar="DIR",
        help="gets a folder per study (studies)",
    )
    add(
        "--quick",
        action="store_true",
        help="short trainings, on a small bundled sample unless tables are given",
    )
    add("--samples", type=Path, metavar="DIR", help="the folder of the simulated samples (samples)")
    tables = {"type": Path, "nargs": "+", "action": "extend", "metavar": "TABLE"}
    add("--test", **tables, help="your own jet or feature tables, in place of the test samples")  # type: ignore[arg-type]
    add("--train", **tables, help="the same, in place of the training samples")  # type: ignore[arg-type]
    add(
        "--core",
        dest="cores",
        action="append",
        type=Path,
        metavar="DIR",
        help="a build folder, shown beside its float tagger; may be repeated",
    )
    add(
        "--tagger",
        dest="taggers",
        action="append",
        metavar="TAGGER",
        help="a model file, a recipe or a built-in name; may be repeated",
    )
    add("--compress", action="store_true", help="also show the core of each tagger that the study trains")
    add("--plots", default="png", metavar="FORMAT", help="png (default), svg, pdf or none")
    add("--seed", type=int, metavar="N", help="of the trainings (default 0)")
    add("--retrainings", type=int, metavar="N", help="of the bootstrap (default 100)")
    add(
        "--efficiency",
        type=float,
        metavar="E",
        help="QCD efficiency of the cut in sculpting and rate (default 0.05)",
    )
    add("--luminosity", type=float, metavar="L", help="for rate, in cm^-2 s^-1 (default 7.5e34)")
    add(
        "--pt-threshold",
        type=float,
        metavar="GEV",
        help="the plain cut whose rate the taggers may spend (default 500)",
    )
    add("--p-min", type=float, metavar="P", help="for prongness (default 0.4)")


def run(args: argparse.Namespace) -> int:
    from tagforge.studies.catalogue import STUDIES

    if args.list:
        from tagforge.studies.samples import HERWIG, SAMPLES, how_to_make

        print(*(f"{name:<15} {description}" for name, (_, description) in STUDIES.items()), "", sep="\n")
        print(*(how_to_make(name, f"samples/{name}.parquet") for name in (*SAMPLES, HERWIG)), sep="\n")
        return 0
    if not args.names:
        raise InputError(f"Name a study, or all. Choose from: {', '.join(STUDIES)}.")

    from tagforge.flow.study import run_studies, study_name
    from tagforge.flow.study.text import study_text

    names = [study_name(name) for name in args.names if name.lower() != "all"]
    if len(names) < len(args.names):
        # The sample of `showers` needs Herwig, and its lack should hold up no other study.
        names = sorted(STUDIES, key=lambda name: name == "showers")
    options = {
        name: value
        for name, value in vars(args).items()
        if name not in ("names", "list", "output", "run", "version")
    }
    status = 0
    for document in run_studies({name: args.output / name for name in names}, **options):
        print(study_text(document), end="\n\n", flush=True)
        status = 1 if document["missed"] else status
    return status
