"""A fitted forest as an integer model, with the leaf step that is worth its LUTs."""

import math

import numpy as np

from tagforge.compression.job import CompressionJob
from tagforge.compression.prune.fit import Fit
from tagforge.ir.builder import Builder, scores
from tagforge.ir.model import Model
from tagforge.taggers.as_is.forest import append_trees, integer_tree

_LUTS_PER_LEAF_BIT = 1.8
_FRACS = range(13)


def rounded_model(fit: Fit, lut_worth: float, job: CompressionJob) -> Model:
    # Halving the step costs each tree one bit, and spares it three quarters of its rounding noise.
    noise = float(fit.curvature.sum(axis=1).mean()) / 24 * 0.75
    balance = math.log2(max(noise, 1e-9) / (lut_worth * _LUTS_PER_LEAF_BIT)) / 2
    finest = min(max(math.ceil(balance), _FRACS[1]), _FRACS[-1])
    trials = {frac: _rounded(fit, frac) for frac in (finest - 1, finest)}
    frac = min(trials, key=lambda frac: trials[frac].loss() + lut_worth * _leaf_luts(trials[frac], frac))
    builder = Builder(job.ports)
    trees = [integer_tree(tree, np.ldexp(tree.value, frac)) for tree in trials[frac].trees]
    base = np.round(np.ldexp(trials[frac].base, frac)).astype(np.int64).tolist()
    sums = append_trees(builder, builder.inputs, trees, base)
    return builder.finish(job.name, scores(sums, frac), job.teacher.jet_definition)


def _rounded(fit: Fit, frac: int) -> Fit:
    fit = fit.copy()
    for _ in range(2):
        fit.refit(2.0**-frac)
    return fit


def _leaf_luts(fit: Fit, frac: int) -> float:
    return _LUTS_PER_LEAF_BIT * sum(int(np.ptp(tree.value) * 2**frac).bit_length() for tree in fit.trees)
