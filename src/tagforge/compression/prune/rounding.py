"""A fitted forest as an integer model, with the leaf step that is worth its LUTs."""

import math

import numpy as np

from tagforge.compression.job import CompressionJob
from tagforge.compression.prune.fit import Fit
from tagforge.ir.builder import Builder
from tagforge.ir.model import Model
from tagforge.taggers.as_is.forest import append_trees, integer_tree

_LUTS_PER_LEAF_BIT = 1.8
_FRACS = range(13)


def rounded_model(fit: Fit, price: float, job: CompressionJob) -> Model:
    # Halving the step costs each tree one bit, and spares it three quarters of its rounding noise.
    noise = float(fit.curvature.sum(axis=1).mean()) / 24 * 0.75
    balance = math.log2(max(noise, 1e-9) / (price * _LUTS_PER_LEAF_BIT)) / 2
    finest = min(max(math.ceil(balance), _FRACS[1]), _FRACS[-1])
    gain = fit.rows.gain(fit.margins)
    trials = {frac: _rounded(fit, 2.0**-frac / gain) for frac in (finest - 1, finest)}
    frac = min(trials, key=lambda frac: trials[frac].loss() + price * _leaf_luts(trials[frac], frac))
    fit, builder = trials[frac], Builder(job.ports)
    trees = [integer_tree(tree, np.round(np.ldexp(gain * tree.value, frac))) for tree in fit.trees]
    base = np.round(np.ldexp(gain * fit.base + fit.rows.offsets(gain * fit.margins), frac))
    sums = append_trees(builder, builder.inputs, trees, base.astype(np.int64).tolist())
    return fit.rows.to_model(job, builder, sums, frac)


def _rounded(fit: Fit, step: float) -> Fit:
    fit = fit.copy()
    for _ in range(2):
        fit.refit(step)
    return fit


def _leaf_luts(fit: Fit, frac: int) -> float:
    return _LUTS_PER_LEAF_BIT * sum(int(np.ptp(tree.value) * 2**frac).bit_length() for tree in fit.trees)
