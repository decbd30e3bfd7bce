"""What the default core keeps of its float tagger on the test jets: in the tail, and on each kind of signal.

python -m benchmarks.frontier.tail

It reads the folder that `benchmarks.frontier.builds` left. Errors come from resampling the jets.
"""

import numpy as np

from benchmarks.folders import TABLES, WORK
from benchmarks.results import store
from tagforge.ir import storage
from tagforge.metrics import roc
from tagforge.reports.float_file import load_float_tagger
from tagforge.tables import read_table

FOLDER = WORK / "frontier/default-forest"
RESAMPLINGS = 200


def shares_kept(core, teacher, labels, weights):
    own, whole = (roc(scores, labels > 0, weights) for scores in (core, teacher))
    kept = {f"signal_at_{rate:g}": own.signal_at(rate) / whole.signal_at(rate) for rate in (0.01, 0.001)}
    for label in np.unique(labels)[1:]:
        chosen = weights * np.isin(labels, (0, label))
        own, whole = (roc(scores, labels > 0, chosen).background_at(0.5) for scores in (core, teacher))
        kept[f"significance_of_{label}_prongs"] = (whole / own) ** 0.5
    return kept


def main():
    model = storage.loads((FOLDER / "model.json").read_text())
    test = read_table(TABLES["jets"] / "test.parquet", model.features)
    scores = model.predict(test.values)[:, 0], load_float_tagger(FOLDER).margins(test.values)[:, 0]
    draws = np.random.default_rng(0).poisson(1, (RESAMPLINGS, len(test)))
    resampled = [shares_kept(*scores, test.labels, test.weights * counts) for counts in draws]
    figures = {
        name: {"kept": round(kept, 3), "error": round(float(np.std([each[name] for each in resampled])), 3)}
        for name, kept in shares_kept(*scores, test.labels, test.weights).items()
    }
    print(figures)
    store("frontier/tail", "default-forest", figures, "test jets")


if __name__ == "__main__":
    main()
