"""Other features that a core could compute from constituents, judged on validation jets.

    python -m benchmarks.constituents.alternatives TRAIN.parquet

The same float networks learn from each set. Only the integer stages have a size.
"""

import sys
from dataclasses import asdict, replace
from itertools import combinations

import numpy as np

from benchmarks.constituents.data import auc, exact_features, fit_networks, record, split
from tagforge.compiler.cost import estimate
from tagforge.jets.slot_tables import read_slots
from tagforge.taggers.constituents import features_of, grades
from tagforge.taggers.recipes.recipe import ConstituentSettings

OTHER_SETTINGS = [ConstituentSettings(32, *shape) for shape in ((4, 16), (3, 8), (3, 32))]
METRICS = {
    "Euclidean": np.hypot,
    "Manhattan": lambda eta, phi: np.abs(eta) + np.abs(phi),
    "Chebyshev": lambda eta, phi: np.maximum(np.abs(eta), np.abs(phi)),
}


def float_features(table):
    """Yields (name, positive features)."""
    pt, eta, phi = (np.ascontiguousarray(table.values[:, k:-1:3].T) for k in range(3))
    jets, jet_pt, filled = np.arange(len(table)), table.values[:, -1], pt > 0
    kinematics = [jet_pt, (pt * (eta**2 + phi**2)).sum(axis=0)]
    momenta = [*kinematics, pt[0], pt[-1], pt[16:].sum(axis=0), np.maximum(jet_pt - pt.sum(axis=0), 0)]

    def distances(axis, metric=np.hypot):
        return metric(eta - eta[axis, jets], phi - phi[axis, jets]) * filled

    def separated(axes, metric=np.hypot, leading=32):
        nearest, axis = np.inf, 0
        for _ in range(axes):
            nearest = np.minimum(nearest, distances(axis, metric))
            axis = (pt * nearest)[:leading].argmax(axis=0)
            yield nearest

    def taus(rounds):
        return [(pt * nearest**beta).sum(axis=0) for nearest in rounds for beta in (0.5, 1, 2)]

    def sums(rounds):
        products = [((pt * nearest)[:16], np.sqrt(nearest)) for nearest in rounds]
        return [x for kt, roots in products for x in (kt.sum(axis=0), kt.max(axis=0), roots.sum(axis=0))]

    yield "18 τ on 6 separated axes, mass and pT", kinematics + taus(separated(6))
    yield "the same with the four sums of pT", momenta + taus(separated(6))
    yield "mass, pT and the four sums of pT alone", momenta
    for name, metric in METRICS.items():
        yield f"3 separated axes, {name}", momenta + sums(separated(3, metric, 16))
    pairs = np.array([distances(slot) for slot in range(len(pt))])
    yield "the 1, 2 and 4 hardest as axes", momenta + sums([pairs[:count].min(axis=0) for count in (1, 2, 4)])
    correlators = [
        sum(
            pt[list(group)].prod(axis=0)
            * np.prod([pairs[pair] for pair in combinations(group, 2)], 0) ** beta
            for group in combinations(range(8), size)
        )
        ** (1 / (size - 1))
        for size in (2, 3, 4)
        for beta in (0.5, 1)
    ]
    yield "energy correlators of 2, 3 and 4 of the 8 hardest", momenta + correlators
    neighbours = np.array([pairs[:slot, slot].min(axis=0) for slot in range(1, len(pt))])
    groups = [np.sqrt(group).sum(axis=0) for group in np.split(neighbours, (3, 7, 15))]
    splittings = np.sort(neighbours * pt[1:], axis=0)[-4:]
    yield "distances to the nearest harder constituent", [*momenta, *sums([pairs[0]]), *groups, *splittings]


def judged(table, signals):
    train, validation = split(replace(table, values=signals))
    return round(auc(fit_networks(train.values, train)(validation.values), validation), 4)


def main(path):
    table = read_slots(path, 32)
    aucs = {"exact τ of all constituents": judged(table, np.log(exact_features(path).values + 1e-6))}
    for name, features in float_features(table):
        aucs[name] = judged(table, np.log1p(np.column_stack(features)))
    stages = []
    usual = ConstituentSettings()
    trials = [(usual, grade) for grade in grades(usual)] + [
        (each, next(grades(each))) for each in OTHER_SETTINGS
    ]
    for settings, (stage, is_coarse, left_out) in trials:
        features, cost = features_of(stage, table), estimate(stage)
        is_code = [name.startswith(("split", "spread", "reach")) for name in features.features]
        power = judged(table, np.where(is_code, features.values, np.log1p(features.values)))
        shape = asdict(settings) | {"coarse": is_coarse, "left_out": " ".join(left_out)}
        stages.append(shape | {"auc": power, "estimated_lut": cost.lut, "cycles": cost.latency_cycles})
    record(
        "alternatives",
        {"validation_jets": len(split(table)[1]), "float_auc": aucs, "stages": stages},
        "validation jets, estimated LUTs",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
