"""tagforge train"""

import argparse
from pathlib import Path

from tagforge.cli.arguments import add_table_choice, chosen_table

HELP = "Train a recipe's float tagger, and save it as a file that build takes."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recipe", metavar="RECIPE", help="a YAML file, or a built-in name such as xgent or gent"
    )
    parser.add_argument("--data", required=True, type=Path, metavar="TABLE", help="a labelled feature table")
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="FILE", help="the JSON file to write"
    )
    parser.add_argument(
        "--seed", type=int, metavar="N", help="the same seed gives the same tagger (default 0)"
    )
    add_table_choice(parser)


def run(args: argparse.Namespace) -> int:
    from tagforge.flow.train import train

    trained = train(args.recipe, chosen_table(args, args.data), args.output, args.seed)
    print(
        f"Trained on {trained.training_rows:,} rows. "
        f"Weighted AUC {trained.validation_auc:.4f} on {trained.validation_rows:,} validation rows.\n"
        f"Wrote {args.output}"
    )
    return 0
