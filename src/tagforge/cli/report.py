"""tagforge report"""

import argparse
import json
from pathlib import Path

from tagforge.cli.arguments import add_options, given_options
from tagforge.flow.report.options import ReportOptions

HELP = "Compare the latency, resources and checks of builds, HLS projects and vendor reports."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        type=Path,
        nargs="+",
        metavar="PATH",
        help="a build folder, an hls4ml, conifer or Vitis project, or one report or log",
    )
    parser.add_argument("--json", action="store_true", help="print one object with results and checks")
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="FILE",
        help="fail on a regression from this PATH or --json output, or on another interface or latency",
    )
    add_options(parser, ReportOptions)


def run(args: argparse.Namespace) -> int:
    from tagforge.flow.report.run import report
    from tagforge.flow.report.table import comparison_table

    document = report(*args.paths, baseline=args.baseline, **given_options(args, ReportOptions))
    print(json.dumps(document, indent=1) if args.json else comparison_table(document))
    return int("failed" in document["checks"].values())
