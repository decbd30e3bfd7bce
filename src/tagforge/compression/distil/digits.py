"""Weights of one or two signed digits, and the search for the best such weights of one sum."""

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil.prices import LUTS_PER_TERM_BIT
from tagforge.system.jit import jit

# A digit is (sign, place): the source shifted left by `place`, or right, which drops its low bits.
Digits = tuple[tuple[int, int], ...]


def _all_weights() -> dict[float, Digits]:
    singles = [(sign, place) for place in range(-10, 5) for sign in (1, -1)]
    pairs = [(top, (sign, top[1] - gap)) for gap in (4, 3, 2, 1) for top in singles for sign in (-1, 1)]
    spellings: list[Digits] = [*pairs, *((digit,) for digit in singles), ()]
    return {sum(sign * 2.0**place for sign, place in digits): digits for digits in spellings}


DIGITS = dict(sorted(_all_weights().items()))
VALUES = np.array(list(DIGITS))
_ZERO = int(np.searchsorted(VALUES, 0))
_PLACES = np.array(
    [[place for _, place in digits] + [np.nan] * (2 - len(digits)) for digits in DIGITS.values()]
)

COUNTS = np.array([len(digits) for digits in DIGITS.values()])

# The variance, in steps of the sum, that each value adds by dropping bits.
NOISE = np.nansum(1 - 4.0 ** np.minimum(_PLACES, 0), axis=1) / 12


def value_luts(source_bits: NDArray[np.intp]) -> NDArray[np.float64]:
    """Sources × values. A digit that would drop the whole source is ruled out."""
    bits = source_bits[:, None, None] + np.minimum(_PLACES, 0)
    return LUTS_PER_TERM_BIT * np.nansum(np.where(bits < 1, np.inf, bits), axis=2)


def nearest(values: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.abs(VALUES - values[..., None]).argmin(axis=-1)


@jit()
def _excess_change(current: int, value: int, spare: int) -> int:
    """How many more digits a move puts beyond the sum's limit, which has room for `spare` more."""
    return max(COUNTS[value] - COUNTS[current] - spare, 0) - max(-spare, 0)


@jit()
def _best_value(
    costs: NDArray[np.float64], current: int, slope: float, curvature: float, spare: int, excess_cost: float
) -> tuple[float, int]:
    """The change in the objective, and the value, of the best move of one weight."""
    centre = np.searchsorted(VALUES, VALUES[current] - slope / curvature)
    best_change, best = 0.0, current
    for near in range(max(centre - 5, 0) - 1, min(centre + 5, len(VALUES))):
        value = near if near >= max(centre - 5, 0) else _ZERO
        move = VALUES[value] - VALUES[current]
        change = move * (slope + 0.5 * curvature * move) + costs[value] - costs[current]
        change += excess_cost * _excess_change(current, value, spare)
        if change < best_change:
            best_change, best = change, value
    return best_change, best


@jit()
def anneal(
    curvature: NDArray[np.float64],
    right: NDArray[np.float64],
    costs: NDArray[np.float64],
    start: NDArray[np.intp],
    most_digits: int,
    excess_cost: float,
    kicks: int,
    seed: int,
) -> tuple[float, NDArray[np.intp]]:
    """Minimise x·curvature·x / 2 - right·x + costs, all in LUTs, with each x one of VALUES.

    The sources are correlated, so a lone change rarely pays: each kick is followed by the changes
    of other weights that best make up for it.
    """
    np.random.seed(seed)
    count = len(start)
    chosen = start.copy()
    slopes = -right
    total = excess_cost * max(COUNTS[chosen].sum() - most_digits, 0)
    for k in range(count):
        slopes = slopes + curvature[k] * VALUES[chosen[k]]
    for k in range(count):
        total += 0.5 * VALUES[chosen[k]] * (slopes[k] - right[k]) + costs[k, chosen[k]]
    best_total, best = total, chosen.copy()
    trial, trial_slopes = chosen.copy(), slopes.copy()
    for kick in range(kicks if count else 0):
        kicked = np.random.randint(count)
        if chosen[kicked] == _ZERO:
            size = np.random.randn() * 8 / np.sqrt(curvature[kicked, kicked])
            value = min(np.searchsorted(VALUES, size), len(VALUES) - 1)
        elif np.random.random() < 0.2:
            value = _ZERO
        else:
            value = min(max(chosen[kicked] + np.random.randint(-8, 9), 0), len(VALUES) - 1)
        if not np.isfinite(costs[kicked, value]):
            continue
        trial[:], trial_slopes[:] = chosen, slopes
        change, k, spare = 0.0, kicked, most_digits - COUNTS[trial].sum()
        for repairs in range(8):
            move = VALUES[value] - VALUES[trial[k]]
            change += (
                move * (trial_slopes[k] + 0.5 * curvature[k, k] * move) + costs[k, value] - costs[k, trial[k]]
            )
            change += excess_cost * _excess_change(trial[k], value, spare)
            spare -= COUNTS[value] - COUNTS[trial[k]]
            trial[k] = value
            for other in range(count):
                trial_slopes[other] += curvature[k, other] * move
            gain, k = -1e-9, -1
            for other in range(count):
                if other != kicked or repairs >= 3:
                    found = _best_value(
                        costs[other],
                        trial[other],
                        trial_slopes[other],
                        curvature[other, other],
                        spare,
                        excess_cost,
                    )
                    if found[0] < gain:
                        gain, value, k = found[0], found[1], other
            if k < 0:
                break
        if change < -3.0 * (1 - kick / kicks) * np.log(np.random.random() + 1e-300):
            chosen[:], slopes[:] = trial, trial_slopes
            total += change
            if total < best_total:
                best_total = total
                best[:] = chosen
    return best_total, best
