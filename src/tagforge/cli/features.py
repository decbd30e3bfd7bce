"""tagforge features"""

import argparse
from pathlib import Path

from tagforge.cli.arguments import add_options, add_table_choice, chosen_table, given_options
from tagforge.jets.options import FeatureOptions

HELP = "Compute the 17 τ, mass and pT of jets with constituents, and write a feature table."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "jets",
        nargs="+",
        type=Path,
        metavar="JETS",
        help="jet tables, or NanoAOD, PFNano, Delphes, HepMC, or the files of public data sets",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="TABLE", help="a Parquet file")
    add_options(parser, FeatureOptions)
    add_table_choice(parser)


def run(args: argparse.Namespace) -> int:
    from tagforge.jets.feature_table import features

    written = features(
        [chosen_table(args, path) for path in args.jets], args.output, **given_options(args, FeatureOptions)
    )
    print(f"Wrote {written.rows} jets to {args.output}. Grooming: {written.jet_definition['grooming']}.")
    if written.empty_rows:
        print(f"{written.empty_rows} have no constituents with pT, so all their features are 0.")
    if written.balanced:
        print(
            "The column balance_weight balances signal and QCD in mass and pT. "
            f"{written.unweighted_rows} jets lie in no bin with both and have 0 there."
        )
    return 0
