"""N-subjettiness about exclusive kT axes, divided by the jet's pT."""

import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import TAU_FEATURES
from tagforge.errors import InputError
from tagforge.jets.events import Particles
from tagforge.jets.substructure.batches import in_batches
from tagforge.jets.substructure.tree import (
    PT,
    WHOLE_JET,
    Tree,
    compiled,
    grow,
    plant,
    separation_squared,
)
from tagforge.system.jit import jit

TAU_DEFINITION = "exclusive kT axes, E-scheme, divided by the jet's pT"
MAX_AXES = 100
MAX_BETA = 10


def tau_name(axes: int, beta: float) -> str:
    """tau2_b05 for β = 0.5, tau2_b1 for 1, tau2_b1p5 for 1.5."""
    if not (1 <= axes <= MAX_AXES and 0.01 <= beta <= MAX_BETA):
        raise InputError(
            f"τ with N = {axes} and β = {beta:g}: give N from 1 to {MAX_AXES} and β from 0.01 to {MAX_BETA}."
        )
    return f"tau{axes}_b{f'{beta:.12g}'.replace('.', '' if beta < 1 else 'p')}"


def parse_tau(text: str) -> tuple[int, float]:
    """N and β from a column name, or from N:β."""
    if found := re.fullmatch(r"tau(\d{1,9})_b(0\d+|\d+(?:p\d+)?)", text.strip().lower()):
        axes, beta = int(found[1]), float(re.sub("^0|p", ".", found[2] + ("0" if found[2] == "0" else "")))
    elif found := re.fullmatch(r"(\d{1,9})\s*:\s*(\d+\.?\d*|\.\d+)", text.strip()):
        axes, beta = int(found[1]), float(found[2])
    else:
        raise InputError(
            f"{text!r} names no τ. Write N:β, such as 7:1.5, or a column name, such as tau7_b1p5."
        )
    tau_name(axes, beta)
    return axes, beta


def subjettiness(
    jets: Particles, names: Sequence[str] = TAU_FEATURES, threads: int = 1
) -> NDArray[np.float32]:
    """One row for each jet and one column for each name. With at most N constituents, τ_N is 0."""
    wanted = [parse_tau(name) for name in names]
    axes, betas = np.array([n for n, _ in wanted], np.int64), np.array([beta for _, beta in wanted], float)
    taus = np.zeros((len(jets), len(wanted)), np.float32)
    momenta = np.ascontiguousarray(jets.momenta, np.float64)

    def work(tree: Tree, first: int, stop: int) -> None:
        _fill(tree, momenta, jets.offsets[first : stop + 1], axes, betas, taus[first:stop])

    if wanted:
        in_batches(jets, work, threads)
    return taus


@compiled
def _fill(
    tree: Tree, momenta: NDArray, offsets: NDArray, axes: NDArray, betas: NDArray, taus: NDArray
) -> None:
    nodes, children = tree.nodes, tree.children
    most_axes = axes.max()
    subjets = np.empty(most_axes + 1, np.int64)
    nearest = np.empty(len(tree.rows))
    for jet in range(len(taus)):
        count = plant(tree, momenta, offsets[jet], offsets[jet + 1])
        if count < 2:
            continue
        top = grow(tree, count, True, WHOLE_JET) - 1
        if nodes[PT, top] == 0:
            continue
        subjets[0] = top
        for n in range(1, min(most_axes, count - 1) + 1):
            sums = _common_sums(nodes, count, subjets, n, nearest)
            for column in range(len(axes)):
                if axes[column] == n:
                    beta = betas[column]
                    if beta == 0.5 or beta == 1 or beta == 2:
                        total = sums[int(beta)]
                    else:
                        total = 0.0
                        for particle in range(count):
                            total += nodes[PT, particle] * nearest[particle] ** (beta / 2)
                    taus[jet, column] = total / nodes[PT, top]
            newest = top + 1 - n
            for place in range(n):
                if subjets[place] == newest:
                    subjets[place], subjets[n] = children[newest, 0], children[newest, 1]


@jit(error_model="numpy", fastmath={"reassoc", "nnan", "nsz"})
def _common_sums(
    nodes: NDArray, count: int, subjets: NDArray, n: int, nearest: NDArray
) -> tuple[float, float, float]:
    """The sums for β = 0.5, 1 and 2. Leaves each particle's least ΔR² in `nearest`."""
    for particle in range(count):
        nearest[particle] = 1e30
    for place in range(n):
        axis = subjets[place]
        for particle in range(count):
            nearest[particle] = min(nearest[particle], separation_squared(nodes, particle, axis))
    half = one = two = 0.0
    for particle in range(count):
        angle = math.sqrt(nearest[particle])
        half += nodes[PT, particle] * math.sqrt(angle)
        one += nodes[PT, particle] * angle
        two += nodes[PT, particle] * nearest[particle]
    return half, one, two
