"""tagforge build"""

import argparse
from pathlib import Path

from tagforge.cli.arguments import add_options, add_table_choice, chosen_table, given_options
from tagforge.cli.verdict import conclude
from tagforge.options import Options

HELP = "Train or import a tagger, compress it, and write verified HLS C++ and Verilog."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tagger",
        nargs="?",
        metavar="TAGGER",
        help="a model file, a recipe (YAML) or a built-in name such as gent (default: xgent)",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="build folder (default: build/NAME)")
    add_tables(parser)
    parser.add_argument("--rate-data", type=Path, metavar="TABLE", help="background events for --rate-khz")
    add_table_choice(parser)
    add_options(parser, Options)


def add_tables(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", type=Path, metavar="TABLE", help="features (for a recipe: the bundled sample)"
    )
    parser.add_argument(
        "--test-data", type=Path, metavar="TABLE", help="rows to report on (default: a fifth of --data)"
    )


def run(args: argparse.Namespace) -> int:
    from tagforge.flow.build import build

    report = build(
        args.tagger,
        chosen_table(args, args.data),
        args.output,
        test_data=chosen_table(args, args.test_data),
        rate_data=chosen_table(args, args.rate_data),
        check=False,
        **given_options(args, Options),
    )
    return conclude(report, Path(report["folder"]), args.require)
