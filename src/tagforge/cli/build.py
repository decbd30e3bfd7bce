"""tagforge build"""

import argparse
from pathlib import Path
from typing import Any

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
    add_options(parser, Options)


def add_tables(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", type=Path, metavar="TABLE", help="features (for a recipe: the bundled sample)"
    )
    parser.add_argument(
        "--test-data", type=Path, metavar="TABLE", help="rows to report on (default: a fifth of --data)"
    )
    parser.add_argument("--rate-data", type=Path, metavar="TABLE", help="background events for --rate-khz")
    add_table_choice(parser)


def given_tables(args: argparse.Namespace) -> dict[str, Any]:
    return {name: chosen_table(args, getattr(args, name)) for name in ("data", "test_data", "rate_data")}


def run(args: argparse.Namespace) -> int:
    from tagforge.flow.build import build

    options = given_tables(args) | given_options(args, Options)
    report = build(args.tagger, output=args.output, check=False, **options)
    return conclude(report, Path(report["folder"]), args.require)
