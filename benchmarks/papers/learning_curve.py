"""XGenT's AUC against the number of its training jets, and under other readings of arXiv:2305.04957.

    tagforge simulate xgent --detector cms --seed 101 --events 96000 --shard-events 6000 -o jets.parquet
    python -m benchmarks.papers.learning_curve jets.parquet

Each quarter of the events tests the forests that were trained on the other three, or on a part of those.
"""

import argparse
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import curve_fit

from benchmarks.results import store
from tagforge import training
from tagforge.dataset import JET_FEATURES, Dataset
from tagforge.jets.balance import BINS, balancing_weights
from tagforge.jets.feature_set import FeatureSet
from tagforge.jets.readers import read_jets
from tagforge.jets.simulation.decays import GLUON
from tagforge.jets.simulation.settings import choose_settings
from tagforge.jets.simulation.shard import hard_shard
from tagforge.jets.substructure import parse_groomer
from tagforge.jets.table import provenance_of
from tagforge.metrics import roc
from tagforge.tables.reading import read_columns
from tagforge.taggers.recipes import load_recipe

PAPERS_JETS = 5_594_624
FOLDS, HALVINGS, RESAMPLINGS = 4, 5, 100
# The other readings are tried on this share of the training events.
TRIED_ON = 1 / 4
RECIPE = load_recipe("XGenT_paper")
_BINS = BINS["2305.04957"]
# The paper drops the bins of high mass and low pT. Its limit of pT R / 2 on the signal's mass leaves 156,
# which at 36,000 jets each make its training set to 0.4%.
_IS_KEPT = np.append(np.less.outer(_BINS.mass[:-1], 0.4 * np.array(_BINS.pt[:-1])).ravel(), False)


@dataclass(frozen=True)
class Jets:
    """`draw` is a number between 0 and 1 for each event."""

    values: np.ndarray
    labels: np.ndarray
    event: np.ndarray
    draw: np.ndarray

    def __getitem__(self, rows):
        return Jets(*(column[rows] for column in vars(self).values()))

    def table(self):
        return RECIPE.select(Dataset(JET_FEATURES, self.values, self.labels, np.ones(len(self.labels))))

    def weights(self, even=False):
        """Those that the recipe trains with or, if `even`, the same total in each of the paper's bins."""
        mass, pt = self.values[:, -2:].T
        weights, bins = balancing_weights(mass, pt, self.labels, _BINS), _BINS.index(mass, pt)
        return weights * _IS_KEPT[bins] / np.maximum(np.bincount(bins, weights), 1)[bins] if even else weights


def features(path, grooming="rsd", **options):
    chosen = FeatureSet(groomer=parse_groomer(grooming, 0.8), **options)
    chunks = [chosen.compute(jets.constituents) for jets in read_jets(path)]
    values = np.column_stack([np.concatenate([chunk[name] for chunk in chunks]) for name in JET_FEATURES])
    truth = read_columns(path, ("label", "event"))
    draws = np.random.default_rng(0).random(truth["event"].max() + 1)
    return Jets(np.float32(values), np.int64(truth["label"]), truth["event"], draws[truth["event"]])


def made_by_gluons(path):
    """For each event, from its hard process, which is drawn again."""
    made = provenance_of(path)["settings"]
    settings = choose_settings(["xgent"], **{name: made[name] for name in ("seed", "events", "shard_events")})
    by_gluons = np.zeros(settings.events, bool)
    for shard in range(settings.shards):
        first = re.findall(r"<event>\n.*\n(\S+)", hard_shard(settings, shard))
        by_gluons[shard * settings.shard_events :][: len(first)] = np.equal(first, str(GLUON))
    return by_gluons


def cross_scores(jets, share, recipe=RECIPE):
    """Each jet's score from a tagger that has not seen its event, and the jets that one trains on."""
    fold, within = np.divmod(jets.draw * FOLDS, 1)
    scores, sizes = np.empty(len(fold)), []
    for k in range(FOLDS):
        # Each fold trains on another part of the events.
        rows = jets[(fold != k) & ((within + k / FOLDS) % 1 < share)].table()
        if recipe.ensemble:
            margins = training.train(recipe, *rows.split(0.1, 0), 0).margins
        else:
            margins = training.train_in_xgboost(recipe, rows, rows, 0)
        scores[fold == k] = margins(jets.values[fold == k])[:, 0]
        sizes.append(len(rows))
    return scores, round(np.mean(sizes))


def aucs(scores, jets, weights):
    """The AUC, then its replicas. An event is resampled alike in every figure, so differences are paired."""
    order = np.argsort(scores)
    scores, jets, weights = scores[order], jets[order], weights[order]
    counts = (
        np.random.default_rng(k).poisson(1, jets.event.max() + 1)[jets.event] for k in range(RESAMPLINGS)
    )
    return np.array([roc(scores, jets.labels > 0, weights * each).auc for each in (1, *counts)])


def with_error(name, replicas):
    return {name: round(float(replicas[0]), 4), f"{name}_error": round(float(replicas[1:].std()), 4)}


def power_law(sizes, replicas, at):
    """Each replica's AUC on `at` jets, if it nears its limit as a power of their number."""

    def law(size, last, gap, power):
        return last + gap * (1 - (size / sizes[-1]) ** -power) / power

    bounds = (0, 0, 1e-3), (1, 1, 2)
    fits = (curve_fit(law, sizes, curve, (curve[-1], 0.01, 0.2), bounds=bounds)[0] for curve in replicas.T)
    return np.array([law(at, *fit) for fit in fits])


def learning_curve(jets):
    trained = [cross_scores(jets, 2.0**-k) for k in range(HALVINGS, -1, -1)]
    sizes, weights = np.array([size for _, size in trained]), jets.weights()
    replicas = np.array([aucs(scores, jets, weights) for scores, _ in trained])
    blend, _ = cross_scores(jets, 1, replace(RECIPE, ensemble=4))
    return {
        "test_jets": int(np.count_nonzero(weights)),
        "points": [
            {"jets": int(n)} | with_error("auc", each) for n, each in zip(sizes, replicas, strict=True)
        ],
        "extrapolated": {"jets": PAPERS_JETS} | with_error("auc", power_law(sizes, replicas, PAPERS_JETS)),
        "last_point_foretold": with_error("auc", power_law(sizes[:-2], replicas[:-2], sizes[-1])),
        "with_networks": with_error("auc", aucs(blend, jets, weights)),
    }


def readings(path, jets):
    def tried(jets):
        return aucs(cross_scores(jets, TRIED_ON)[0], jets, jets.weights())

    scores, size = cross_scores(jets, TRIED_ON)
    ours = aucs(scores, jets, jets.weights())
    by_quarks = (jets.labels == 0) | ~made_by_gluons(path)[jets.event]
    # As many jets of the usual signal, at the same pT, are the control of those that quarks made.
    pt_bins = np.digitize(jets.values[:, -1], _BINS.pt)
    shares = np.bincount(pt_bins, by_quarks * (jets.labels > 0)) / np.bincount(pt_bins, jets.labels > 0).clip(
        1
    )
    as_many = (jets.labels == 0) | (np.random.default_rng(1).random(len(pt_bins)) < shares[pt_bins])
    changes = {
        "Equal weight in each of the paper's bins": aucs(scores, jets, jets.weights(even=True)) - ours,
        "Signal from quarks alone, as in pp → ZS": tried(jets[by_quarks]) - tried(jets[as_many]),
        "Mass and pT before grooming": tried(features(path, "none")) - ours,
        "Recursive Soft Drop without a limit N": tried(features(path, "rsd:-1,0.05,1")) - ours,
        "τ after grooming": tried(features(path, groom_tau=True)) - ours,
    }
    rows = [{"reading": name} | with_error("change", change) for name, change in changes.items()]
    return {"jets": size, **with_error("auc", ours), "readings": rows}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path, metavar="JETS")
    path = parser.parse_args().path
    jets, made = features(path), provenance_of(path)
    origin = f"{made['settings']['events']:,} events through Delphes"
    store("papers/learning_curve", "curve", learning_curve(jets), origin)
    store("papers/learning_curve", "readings", readings(path, jets), origin)


if __name__ == "__main__":
    main()
