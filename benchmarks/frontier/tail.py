"""What the default core keeps of its float tagger on fresh jets: in the tail, and on each kind of signal.

python -m benchmarks.frontier.tail TABLE SIGNALS...

It reads the folder that `benchmarks.frontier.builds` left. The README here says how to make the files.
Errors in the tail come from resampling the jets.
"""

import argparse
import csv
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.folders import WORK
from benchmarks.measuring import TAGFORGE
from benchmarks.results import store
from tagforge.ir import storage
from tagforge.metrics import TAIL_RATES, effective_rows, roc
from tagforge.reports.float_file import load_float_tagger
from tagforge.tables import read_table

FOLDER = WORK / "frontier/default-forest"
RESAMPLINGS = 100


def shares_kept(core, teacher, is_signal, weights):
    own, whole = (roc(scores, is_signal, weights) for scores in (core, teacher))
    return [own.signal_at(rate) / whole.signal_at(rate) for rate in TAIL_RATES]


def tail(table):
    model = storage.loads((FOLDER / "model.json").read_text())
    jets, rng = read_table(table, model.features), np.random.default_rng(0)
    scores = model.predict(jets.values)[:, 0], load_float_tagger(FOLDER).margins(jets.values)[:, 0]
    draws = (jets.weights * rng.poisson(1, len(jets)) for _ in range(RESAMPLINGS))
    errors = np.std([shares_kept(*scores, jets.labels > 0, weights) for weights in draws], axis=0)
    shares = shares_kept(*scores, jets.labels > 0, jets.weights)
    return {"effective_qcd_jets": round(effective_rows(jets.background().weights))} | {
        f"signal_at_{rate:g}": {"kept": round(kept, 3), "error": round(float(error), 3)}
        for rate, kept, error in zip(TAIL_RATES, shares, errors, strict=True)
    }


def genericity(tables):
    with tempfile.TemporaryDirectory() as scratch:
        command = [*TAGFORGE, "study", "genericity", "--core", FOLDER, "-o", scratch, "--test", *tables]
        holds = subprocess.run(command).returncode == 0
        with open(Path(scratch, "genericity/signals.csv"), encoding="utf-8") as file:
            rows = [row for row in csv.DictReader(file) if row["kept"]]
    signals = {
        row["signal"]: {
            "kept": float(row["kept"]),
            "error": float(row["kept_error"]),
            "target": row["target"],
        }
        for row in rows
    }
    return {"holds": holds, "signals": signals}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="features of jets like the benchmark's, but many more")
    parser.add_argument("signals", type=Path, nargs="+", help="jets of the named signals")
    args = parser.parse_args()
    store("frontier/tail", "default-forest", tail(args.table), "fresh simulated jets")
    store("frontier/tail", "genericity", genericity([args.table, *args.signals]), "tagforge study genericity")


if __name__ == "__main__":
    main()
