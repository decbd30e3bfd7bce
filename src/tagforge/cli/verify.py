"""tagforge verify"""

import argparse
from pathlib import Path

from tagforge.cli.arguments import add_options
from tagforge.cli.verdict import conclude
from tagforge.options import VerifyOptions

HELP = "Run the checks again on a build folder's files as they are now."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder that tagforge build wrote")
    parser.add_argument(
        "--captured",
        type=Path,
        metavar="FILE",
        help="instead, compare a board's EMP output file with the patterns of tagforge board",
    )
    add_options(parser, VerifyOptions)


def run(args: argparse.Namespace) -> int:
    if args.captured:
        from tagforge.flow.board import verify_capture

        report = verify_capture(args.folder, args.captured)
        print(f"{args.captured}: {report['check_details']['board_capture']}")
        return conclude(report, args.folder, args.require) if args.require else 0

    from tagforge.flow.verify import verify

    report = verify(args.folder, check=False)
    return conclude(report, args.folder, args.require)
