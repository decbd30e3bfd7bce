"""tagforge study"""

import argparse
from pathlib import Path

from tagforge.cli.arguments import add_options, add_table_choice, chosen_table, given_options
from tagforge.errors import InputError
from tagforge.studies.catalogue import HERWIG, LEVEL_1_SAMPLES, SAMPLES, STUDIES, how_to_make
from tagforge.studies.options import StudyOptions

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
    add_options(parser, StudyOptions)
    add_table_choice(parser)


def run(args: argparse.Namespace) -> int:
    if args.list:
        print(*(f"{name:<15} {description}" for name, (_, description) in STUDIES.items()), "", sep="\n")
        print(
            *(how_to_make(name, f"samples/{name}.parquet") for name in (*SAMPLES, *LEVEL_1_SAMPLES, HERWIG)),
            sep="\n",
        )
        return 0
    if not args.names:
        raise InputError(f"Name a study, or all. Choose from: {', '.join(STUDIES)}.")

    from tagforge.studies.output.text import study_text
    from tagforge.studies.run import run_studies, study_name

    names = [study_name(name) for name in args.names if name.lower() != "all"]
    if len(names) < len(args.names):
        # These two need samples of their own, whose lack should hold up no other study.
        names = sorted(STUDIES, key=lambda name: name in ("seed", "showers"))
    options = {name: getattr(args, name) for name in ("samples", "taggers", "cores")}
    options |= {
        name: [chosen_table(args, path) for path in getattr(args, name) or ()] for name in ("train", "test")
    }
    options |= given_options(args, StudyOptions)
    status = 0
    for document in run_studies({name: args.output / name for name in names}, **options):
        print(study_text(document), end="\n\n", flush=True)
        status = 1 if document["missed"] else status
    return status
