"""tagforge simulate"""

import argparse
from pathlib import Path

from tagforge.cli.arguments import add_options, given_options
from tagforge.jets.options import SimulateOptions, WorkerOptions

HELP = "Simulate the papers' samples, or take a Les Houches or HepMC file, and write a jet table."


class _List(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from tagforge.jets.simulation.settings import catalogue

        print(catalogue())
        parser.exit()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "samples", nargs="+", metavar="SAMPLE", help="one preset, one event file, or several processes"
    )
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="FILE",
        help="a .parquet jet table, or .lhe for the events before their shower",
    )
    parser.add_argument("--list", action=_List, nargs=0, help="name the presets and processes, and exit")
    add_options(parser, SimulateOptions)
    add_options(parser, WorkerOptions)


def run(args: argparse.Namespace) -> int:
    from tagforge.jets.simulation.run import simulate

    options = given_options(args, SimulateOptions) | given_options(args, WorkerOptions)
    count = simulate(args.samples, args.output, **options)
    print(f"Wrote {count:,} {'events' if args.output.suffix.lower() == '.lhe' else 'jets'} to {args.output}")
    if not count:
        print("No jet passed the cuts. Raise --events, or widen --pt, --mass or --max-eta.")
    return 0
