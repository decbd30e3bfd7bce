"""tagforge sweep"""

import argparse
from pathlib import Path

from tagforge.cli.arguments import add_options, given_options
from tagforge.cli.build import add_tables
from tagforge.options import Options

HELP = "Build taggers for several clocks, parts and budgets, and tabulate and plot their latencies."
_SHOWN = (
    *("tagger", "part", "clock_mhz", "budget_ns", "max_luts", "design", "origin"),
    *("latency_cycles", "latency_ns", "bunch_crossings", "lut", "verdict"),
)
_AXES = ("clocks_mhz", "parts", "budgets_ns", "lut_limits")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("taggers", nargs="*", metavar="TAGGER", help="as for build (default: xgent)")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("build/sweep"), metavar="DIR", help="default: build/sweep"
    )
    parser.add_argument(
        "-j", "--jobs", type=int, metavar="N", help="points at once (default: half the cores)"
    )
    parser.add_argument("--tool", default="yosys", help="yosys (default), or a vendor tool as for synth")
    parser.add_argument("--through", metavar="STEP", help="the vendor flow's last step, as for synth")
    axes = parser.add_argument_group("axes, each with one or more values")
    several: dict = {"nargs": "+", "action": "extend"}
    axes.add_argument(
        "--clock-mhz",
        dest="clocks_mhz",
        type=float,
        metavar="F",
        help="default: 200 240 320 360 480",
        **several,
    )
    axes.add_argument("--part", dest="parts", metavar="PART", help="default: as for build", **several)
    axes.add_argument(
        "--budget-ns", dest="budgets_ns", type=float, metavar="T", help="default: 100", **several
    )
    axes.add_argument(
        "--max-luts", dest="lut_limits", type=int, metavar="N", help="default: no limit", **several
    )
    add_tables(parser)
    add_options(parser, Options, without=("name", "clock_mhz", "part", "budget_ns", "max_luts"))


def run(args: argparse.Namespace) -> int:
    from tagforge.flow.sweep import sweep
    from tagforge.reports.cells import aligned

    given = {name: getattr(args, name) for name in (*_AXES, "tool", "through", "jobs", "data", "test_data")}
    given |= given_options(args, Options)
    rows = sweep(
        args.taggers, args.output, **{name: value for name, value in given.items() if value is not None}
    )
    cells = [_SHOWN, *(tuple(_cell(row[column]) for column in _SHOWN) for row in rows)]
    print("\n".join(aligned(cells)))
    for folder, message in {row["folder"]: row["message"] for row in rows if row["status"]}.items():
        print(f"FAILED {folder}: {message}")
    print(f"Wrote {args.output / 'sweep.csv'} and its plots.")
    return max(row["status"] for row in rows)


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
