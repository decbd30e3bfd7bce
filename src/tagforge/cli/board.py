"""tagforge board"""

import argparse
from pathlib import Path

from tagforge.backends.board.traffic import Traffic
from tagforge.cli.arguments import add_options, given_options

HELP = "Lay a build's core out on 64-bit links: links needed, latency, wrappers and EMP pattern files."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder that tagforge build wrote")
    add_options(parser, Traffic)


def run(args: argparse.Namespace) -> int:
    from tagforge.flow.board import board

    report = board(args.folder, **given_options(args, Traffic))
    plan = report["board"]
    latency = "{cycles} cycles = {ns:.1f} ns = {crossings:.2f} crossings"
    lines = {
        "Cores": "{cores}",
        "Links": "{input_links} in, {output_links} out",
        "Bits per jet": "{jet_bits} in, {result_bits} out",
        "Frames": "{frames_per_jet} per jet, {packet_frames} of the {period_frames} in a period",
    }
    lines = {title: text.format(**plan) for title, text in lines.items()} | {
        "Link to link": latency.format(**plan["jet_latency"]) + ", first frame in to first frame out",
        "Whole crossing": latency.format(**plan["crossing_latency"]) + ", first frame in to last frame out",
        "Patterns": f"{plan['pattern_jets']:,} jets in {args.folder / 'board'}: input.txt, expected.txt",
        "Wrappers": f"for links, AXI4-Stream and EMP in {args.folder / 'board/firmware'}",
    }
    print(f"{report['top']}: the Verilog twin at {report['target']['clock_mhz']:g} MHz, without transceivers")
    print("\n".join(f"  {title:<14} {text}" for title, text in lines.items()))
    return 0
