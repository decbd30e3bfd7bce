"""tagforge build"""

import argparse
from dataclasses import fields
from pathlib import Path

from tagforge.flow.options import DEFAULT_AUC_LOSS, HLS_FORMS, METHODS, Options

HELP = "Train or import a tagger, compress it, and write verified HLS C++ and Verilog."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tagger",
        nargs="?",
        metavar="TAGGER",
        help="a model file, a recipe (YAML) or a built-in name such as gent (default: xgent)",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="build folder (default: build/NAME)")
    parser.add_argument("--name", help="the core's name (default: the tagger's)")

    budget = parser.add_argument_group("budget")
    budget.add_argument(
        "--budget-ns", type=float, metavar="T", help=f"latency (default: {Options.budget_ns:g})"
    )
    budget.add_argument(
        "--clock-mhz", type=float, metavar="F", help=f"clock (default: {Options.clock_mhz:g})"
    )
    budget.add_argument("--part", help=f"FPGA (default: {Options.part})")
    budget.add_argument("--max-luts", type=int, metavar="N", help="build the best tagger within N LUTs")
    add_model_arguments(parser)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    tables = parser.add_argument_group("tables")
    tables.add_argument(
        "--data", type=Path, metavar="TABLE", help="features (for a recipe: the bundled sample)"
    )
    tables.add_argument(
        "--test-data", type=Path, metavar="TABLE", help="rows to report on (default: a fifth of --data)"
    )
    core = parser.add_argument_group("core")
    core.add_argument(
        "--max-auc-loss",
        type=float,
        metavar="L",
        help=f"build the smallest tagger within L of the float model's AUC (default: {DEFAULT_AUC_LOSS})",
    )
    core.add_argument("--as-is", action="store_true", default=None, help="keep the model's structure")
    core.add_argument(
        "--method", dest="methods", action="append", choices=METHODS, help="compress only so; may be repeated"
    )
    core.add_argument(
        "--input-type",
        dest="input_types",
        action="append",
        metavar="[NAME=]TYPE",
        help="the type of one port or of all, such as 'ap_ufixed<16,2>'; may be repeated",
    )
    core.add_argument(
        "--hls",
        choices=HLS_FORMS,
        help="C++ through hls4ml and conifer (default), or the whole lowered graph",
    )
    core.add_argument(
        "--trigger-efficiency",
        type=float,
        metavar="E",
        help="add an output `trigger` that passes at most this fraction of QCD jets",
    )
    core.add_argument(
        "--flat-efficiency",
        type=float,
        metavar="E",
        help="add an output `trigger` that passes this fraction of QCD jets at every mass and pT",
    )
    core.add_argument(
        "--p-min",
        type=float,
        metavar="P",
        help="four classes: the output `prongs` is undefined below this probability (prongness: 0.4)",
    )
    core.add_argument(
        "--ii",
        type=int,
        metavar="N",
        help="jets come at least N cycles apart, so that equal lanes can share a circuit (default: 1)",
    )
    core.add_argument("--seed", type=int, help="of the split and the training (default: 0)")


def given_options(args: argparse.Namespace) -> dict[str, object]:
    return {field.name: getattr(args, field.name) for field in fields(Options) if field.name in args}


def run(args: argparse.Namespace) -> int:
    from tagforge.flow.build import build
    from tagforge.reports.report import exit_status
    from tagforge.reports.summary import terminal_summary

    report = build(
        args.tagger, args.data, args.output, test_data=args.test_data, check=False, **given_options(args)
    )
    print(terminal_summary(report, Path(report["folder"])))
    return exit_status(report)
