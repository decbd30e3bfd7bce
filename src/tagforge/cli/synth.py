"""tagforge synth"""

import argparse
import sys
from pathlib import Path

from tagforge.cli.verdict import add_require, conclude

HELP = (
    "Synthesise, co-simulate, export as IP and route a build with the vendor's tools, or map it with Yosys."
)
_OPTIONS = ("tool", "through", "design", "ip_version", "time_limit_min", "fresh", "verbose")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder that tagforge build wrote")
    parser.add_argument(
        "--tool",
        help="vitis_hls, vitis-run or vivado_hls (default: the first found); "
        "vivado or yosys for the Verilog twin alone",
    )
    parser.add_argument(
        "--through",
        metavar="STEP",
        help="the last step: csynth, cosim, export or route (default: export, or route for the twin alone)",
    )
    parser.add_argument("--design", help="hls, rtl or both (default: both, or hls if vivado is not found)")
    parser.add_argument("--ip-version", metavar="X.Y.Z", help="of the exported cores (default: 1.0.0)")
    parser.add_argument("--time-limit-min", type=float, metavar="T", help="for each step (default: 240)")
    parser.add_argument("--fresh", action="store_true", help="also run the steps that are up to date")
    parser.add_argument("-v", "--verbose", action="store_true", help="show all that the tools print")
    add_require(parser)


def run(args: argparse.Namespace) -> int:
    from tagforge.flow.synth import synth

    report = synth(
        args.folder,
        **{name: getattr(args, name) for name in _OPTIONS},
        on_progress=lambda line: print(line, file=sys.stderr, flush=True),
        check=False,
    )
    return conclude(report, args.folder, args.require)
