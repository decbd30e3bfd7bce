"""How a cut's efficiency on the background depends on mass and pT."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.metrics import effective_rows, jensen_shannon

# So many passing jets measure an efficiency to a tenth of itself.
_PASSING_PER_BIN = 100
_MOST_BINS = 12
_SPECTRUM_BINS = 25
_SHUFFLES = 20


def sculpting(
    passes: NDArray[np.bool_], mass: NDArray, pt: NDArray, weights: NDArray, efficiency: float
) -> dict[str, Any]:
    """On background jets, in bins of equal weight. `efficiency` is the one asked for."""
    count = effective_rows(weights) * min(efficiency, 1 - efficiency) / _PASSING_PER_BIN
    axes = {"mass": mass, "pt": pt}

    def table(**counts: float) -> list[dict[str, Any]]:
        bins: list[tuple[dict[str, Any], NDArray[np.intp]]] = [({}, np.flatnonzero(weights))]
        for name, wanted in counts.items():
            bins = [
                (ends | {name: own}, rows[inside])
                for ends, rows in bins
                for own, inside in _slices(axes[name][rows], weights[rows], wanted)
            ]
        return [ends | _measured(passes[rows], weights[rows], efficiency) for ends, rows in bins]

    across = max(math.isqrt(int(count / 1.5)), 1 + (count >= 4))
    tables = {
        "by_mass": table(mass=count),
        "by_pt": table(pt=count),
        "by_bin": table(pt=across, mass=count / min(across, _MOST_BINS)),
    }
    entries = [entry for bins in tables.values() for entry in bins]
    worst = max(entries, key=lambda entry: abs(entry["efficiency"] - efficiency))
    rng = np.random.default_rng(0)
    by_chance = [mass_divergence(rng.permutation(passes), mass, weights) for _ in range(_SHUFFLES)]
    measured = [value for value in by_chance if value is not None]
    return {
        **tables,
        "worst_deviation": worst["efficiency"] / efficiency - 1,
        "worst_deviation_error": worst["error"] / efficiency,
        "jensen_shannon": mass_divergence(passes, mass, weights),
        "jensen_shannon_by_chance": float(np.mean(measured)) if measured else None,
    }


def mass_divergence(passes: NDArray[np.bool_], mass: NDArray, weights: NDArray) -> float | None:
    """Between the mass spectra of the passing and the failing jets. None if there is only one kind."""
    edges = np.histogram_bin_edges(mass[weights != 0], _SPECTRUM_BINS)
    spectra = [
        np.histogram(mass[rows], edges, weights=weights[rows])[0].clip(0) for rows in (passes, ~passes)
    ]
    return jensen_shannon(*spectra) if all(spectrum.any() for spectrum in spectra) else None


def _slices(values: NDArray, weights: NDArray, count: float) -> list[tuple[list[float], NDArray[np.bool_]]]:
    shares = np.linspace(0, 1, int(np.clip(count, 1, _MOST_BINS)) + 1)[:-1]
    starts = np.unique(np.quantile(values, shares, weights=np.abs(weights), method="inverted_cdf")).tolist()
    return [
        ([low, min(high, float(values.max()))], (low <= values) & (values < high))
        for low, high in pairwise([*starts, math.inf])
    ]


def _measured(passes: NDArray[np.bool_], weights: NDArray, efficiency: float) -> dict[str, float]:
    """The error is that of a bin with the efficiency asked for."""
    error = math.sqrt(efficiency * (1 - efficiency) * (weights @ weights)) / weights.sum()
    return {
        "jets": len(passes),
        "efficiency": float(np.average(passes, weights=weights)),
        "error": float(error),
    }
