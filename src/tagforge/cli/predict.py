"""tagforge predict"""

import argparse
import sys
from pathlib import Path

from tagforge.cli.arguments import add_table_choice, chosen_table

HELP = "Give the core's outputs for each row of a table, bit for bit, as exact numbers in CSV."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("build", type=Path, metavar="DIR", help="a build folder, or its model.json")
    parser.add_argument("table", type=Path, metavar="TABLE", help="a Parquet, CSV, ROOT, HDF5 or NPZ file")
    parser.add_argument("-o", "--output", type=Path, metavar="OUT.csv", help="default: standard output")
    parser.add_argument("--threads", type=int, metavar="N", help="default: every core")
    parser.add_argument(
        "--any-conditions", action="store_true", help="accept another pile-up, detector or particle threshold"
    )
    add_table_choice(parser)


def run(args: argparse.Namespace) -> int:
    from tagforge.flow.predict import load_model, predict, write_csv
    from tagforge.jets.port_values import port_values

    def note(text: str) -> None:
        print(f"tagforge: note: {text}", file=sys.stderr)

    table = chosen_table(args, args.table)
    if args.output is None or str(args.output) == "-":
        model = load_model(args.build)
        write_csv(
            model, port_values(model, table, note, args.any_conditions), sys.stdout.buffer, args.threads
        )
    else:
        predict(args.build, table, args.output, args.threads, note, args.any_conditions)
    return 0
