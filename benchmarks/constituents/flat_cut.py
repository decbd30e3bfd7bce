"""How flat a built core's `--flat-efficiency` is on QCD jets that its build never saw.

    python -m benchmarks.constituents.flat_cut RECIPE DATA FRESH [FRESH ...]

The first FRESH table is also the build's test table, so it needs signal.
The bits come from `tagforge predict`, and are counted here, without weights. The bins are as many as can each
be measured to 5%, and then to 2.5%. Even a perfect cut misses some of the first by chance.
"""

import argparse
import math

import numpy as np
import pandas as pd
from scipy.stats import chi2

import tagforge
from benchmarks.constituents.data import FOLDER
from benchmarks.results import store

EFFICIENCIES, PRECISIONS, TOLERANCE = (0.05, 0.2), (0.05, 0.025), 0.1


def fresh_jets(folder, path):
    """A seed's bit is flat in its own `mass`, while `true_mass` has every constituent."""
    outputs = pd.DataFrame(tagforge.predict(folder, path))
    if "mass" in outputs:
        jets = pd.read_parquet(path, columns=["label", "jet_pt", "jet_mass"])
        jets = jets.rename(columns={"jet_pt": "pt", "jet_mass": "true_mass"}).assign(mass=outputs.mass)
    else:
        jets = pd.read_parquet(path, columns=["label", "pt", "mass"])
    return jets.assign(fires=outputs.trigger > 0).query("label == 0")


def in_bins(jets, mass, efficiency, precision):
    """Slices in pT, each cut into equally filled bins of mass."""
    count = int(len(jets) * efficiency / (1 - efficiency) * precision**2 / 1.02)
    if count < 4:
        return None
    slices = math.isqrt(count)
    by_pt = pd.qcut(jets.pt, slices, labels=False)
    # A core's masses are few different words, so equal ones are ranked by their order.
    ranks = jets[mass].groupby(by_pt).rank(method="first", pct=True)
    bins = jets.fires.groupby([by_pt, np.ceil(ranks * (count // slices))]).agg(["mean", "size"])
    deviations = (bins["mean"] / efficiency - 1).to_numpy()
    errors = np.sqrt((1 - efficiency) / efficiency / bins["size"].to_numpy())
    worst, squares = np.abs(deviations).argmax(), float(np.sum((deviations / errors) ** 2))
    return {
        "pt_by_mass_bins": [slices, count // slices],
        "beyond_tolerance": int((np.abs(deviations) > TOLERANCE).sum()),
        "beyond_by_chance": round(sum(math.erfc(TOLERANCE / error / math.sqrt(2)) for error in errors), 2),
        "worst_deviation": round(deviations[worst], 3),
        "error": round(errors.max(), 3),
        "chance_of_no_flatter": round(chi2.sf(squares, len(bins)), 3),
    }


def measure(recipe, data, fresh, efficiency):
    folder = FOLDER / f"{recipe}_flat_{efficiency:g}"
    report = tagforge.build(recipe, data, folder, test_data=fresh[0], flat_efficiency=efficiency, check=False)
    jets = pd.concat([fresh_jets(folder, path) for path in fresh], ignore_index=True)
    figures = {
        "asked": efficiency,
        "fresh_jets": len(jets),
        "efficiency": round(jets.fires.mean(), 4),
        "failed": [check for check, state in report["checks"].items() if state == "failed"],
    }
    for mass in jets.columns.intersection(["mass", "true_mass"]):
        for precision in PRECISIONS:
            if found := in_bins(jets, mass, efficiency, precision):
                figures[f"{mass}_to_{precision:g}"] = found
    store("constituents/flat_cut", folder.name, figures, "fresh jets")
    print(folder.name, figures, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("data")
    parser.add_argument("fresh", nargs="+")
    parser.add_argument("--efficiencies", type=float, nargs="+", default=EFFICIENCIES)
    arguments = parser.parse_args()
    for efficiency in arguments.efficiencies:
        measure(arguments.recipe, arguments.data, arguments.fresh, efficiency)


if __name__ == "__main__":
    main()
