"""tagforge sweep"""

import argparse
from pathlib import Path

from tagforge.cli.arguments import add_options, given_options
from tagforge.cli.build import add_tables, given_tables
from tagforge.flow.sweep.options import AXES, SweepOptions
from tagforge.options import Options

HELP = "Build taggers for several clocks, parts and budgets, and tabulate and plot their latencies."
_SHOWN = (
    *("tagger", "part", "clock_mhz", "budget_ns", "max_luts", "design", "origin"),
    *("latency_cycles", "latency_ns", "bunch_crossings", "lut", "verdict"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("taggers", nargs="*", metavar="TAGGER", help="as for build (default: xgent)")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("build/sweep"), metavar="DIR", help="default: build/sweep"
    )
    add_options(parser, SweepOptions)
    add_tables(parser)
    add_options(parser, Options, without=("name", *AXES))


def run(args: argparse.Namespace) -> int:
    from tagforge.flow.sweep.run import sweep
    from tagforge.reports.cells import aligned

    options = given_options(args, SweepOptions) | given_options(args, Options)
    rows = sweep(args.taggers, args.output, **given_tables(args), **options)
    cells = [_SHOWN, *(tuple(_cell(row[column]) for column in _SHOWN) for row in rows)]
    print("\n".join(aligned(cells)))
    for folder, message in {row["folder"]: row["message"] for row in rows if row["status"]}.items():
        print(f"FAILED {folder}: {message}")
    print(f"Wrote {args.output / 'sweep.csv'} and its plots.")
    return max(row["status"] for row in rows)


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
