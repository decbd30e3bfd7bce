"""tagforge report"""

import argparse
import json
from pathlib import Path

HELP = "Compare the latency, resources and checks of builds, HLS projects and vendor reports."
_TOLERANCES = {
    "latency": ("PERCENT", "rise in latency or interval (default: 0)"),
    "resource": ("PERCENT", "rise in LUTs, flip-flops, DSPs or RAM (default: 2)"),
    "auc": ("AUC", "fall in AUC (default: 0.001)"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        type=Path,
        nargs="+",
        metavar="PATH",
        help="a build folder, an hls4ml, conifer or Vitis project, or one report or log",
    )
    parser.add_argument("--json", action="store_true", help="print one object with results and checks")
    parser.add_argument("--budget-ns", type=float, metavar="NS", help="fail on a longer latency")
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="FILE",
        help="fail on a regression from this: a saved --json output, a report.json or any PATH",
    )
    for name, (unit, meaning) in _TOLERANCES.items():
        parser.add_argument(f"--{name}-tolerance", type=float, metavar=unit, help=f"the allowed {meaning}")


def run(args: argparse.Namespace) -> int:
    from tagforge.flow.report import report
    from tagforge.flow.report.table import comparison_table

    given = {name: value for name, value in vars(args).items() if "tolerance" in name and value is not None}
    document = report(*args.paths, budget_ns=args.budget_ns, baseline=args.baseline, **given)
    print(json.dumps(document, indent=1) if args.json else comparison_table(document))
    return int("failed" in document["checks"].values())
