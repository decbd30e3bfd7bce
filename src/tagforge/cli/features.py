"""tagforge features"""

import argparse
from pathlib import Path

HELP = "Compute the 17 τ, mass and pT of jets with constituents, and write a feature table."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "jets",
        nargs="+",
        type=Path,
        metavar="JETS",
        help="jet tables, or NanoAOD, PFNano, Delphes, HepMC, JetClass or top-tagging files",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="TABLE", help="a Parquet file")

    kind = parser.add_argument_group("features")
    kind.add_argument(
        "--paper", metavar="ARXIV", help="groom and balance as 1709.01087 (neither) or 2305.04957 (both) does"
    )
    kind.add_argument(
        "--groom",
        metavar="GROOMER",
        help="for mass and pT: none (default), trim, trim:R_SUB,F_CUT, rsd or rsd:N,Z_CUT,BETA",
    )
    kind.add_argument("--groom-tau", action="store_true", help="take τ from the groomed jet too")
    kind.add_argument("--tau", nargs="+", action="extend", metavar="N:BETA", help="further τ, such as 7:1.5")

    rows = parser.add_argument_group("rows and columns")
    window: dict = {"nargs": 2, "type": float, "metavar": ("LOW", "HIGH")}
    rows.add_argument("--mass", help="keep only jets in this range, in GeV", **window)
    rows.add_argument("--pt", help="keep only jets in this range, in GeV", **window)
    rows.add_argument(
        "--balance",
        metavar="BINS",
        help="weigh signal and QCD equally in bins of mass and pT: fine, 2305.04957 or none "
        "(default: fine, if the jets have both and no weights)",
    )
    rows.add_argument("--label", type=int, metavar="N", help="for jets without one: 0 for QCD, or the prongs")
    rows.add_argument(
        "--keep",
        nargs="*",
        action="extend",
        metavar="COLUMN",
        help="pass on only these columns (* is a wildcard), besides label and weight (default: all)",
    )

    events = parser.add_argument_group("anti-kT jets in Delphes and HepMC events")
    events.add_argument("--radius", type=float, metavar="R", help="default: 0.8; for other files, states it")
    events.add_argument("--min-pt", type=float, metavar="GEV", help="default: 20")
    events.add_argument("--max-eta", type=float, metavar="ETA", help="default: 2")

    work = parser.add_argument_group("where it runs")
    work.add_argument("--workers", type=int, metavar="N", help="cores to use (default: all)")
    work.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster whose workers can read JETS")


def run(args: argparse.Namespace) -> int:
    from tagforge.jets.feature_table import features

    written = features(
        **{name: value for name, value in vars(args).items() if name != "run" and value is not None}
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
