"""tagforge synth"""

import argparse
import sys
from pathlib import Path

from tagforge.cli.arguments import add_options, given_options
from tagforge.cli.verdict import conclude
from tagforge.flow.synth.options import SynthOptions

HELP = (
    "Synthesise, co-simulate, export as IP and route a build with the vendor's tools, or map it with Yosys."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder that tagforge build wrote")
    add_options(parser, SynthOptions)


def run(args: argparse.Namespace) -> int:
    from tagforge.flow.synth.run import synth

    report = synth(
        args.folder,
        **given_options(args, SynthOptions),
        on_progress=lambda line: print(line, file=sys.stderr, flush=True),
        check=False,
    )
    return conclude(report, args.folder, args.require)
