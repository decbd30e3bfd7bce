"""The seed's features, with precision only where it tells: fine from the hardest constituent, octaves beyond.

Nothing is measured from the jet's own axis, so no slot is centred. Every feature is a sum or a maximum over
all slots, so their order cannot matter and none is sorted. Lengths are in steps of angle.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from tagforge.circuits.constituents.arithmetic import largest, total
from tagforge.circuits.constituents.scales import REACH_BITS, Point
from tagforge.circuits.constituents.settings import ConstituentSettings
from tagforge.circuits.logarithm import choose, logarithm
from tagforge.circuits.slots import ANGLE_STEP, HALF_TURN, PT_TYPE
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import Overflow
from tagforge.ir.model import Model, Output
from tagforge.ir.ops import Wire

# A pT code p stands for _PT_UNIT × 2**(p / 2) GeV, and a length code d for _LENGTH_UNIT × 2**(d / 4).
_PT_UNIT, _LENGTH_UNIT = 3.46, 1.54
# The pT in GeV at which each code from 1 begins. Four bits keep the products within five.
_PT_EDGES = (1, 5, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
# Later axes see differences modulo 1.1, in steps of two. A far slot only rarely seems near.
_NEAR_BITS = 7
_OCTAVE_BITS = 3

# The four leading bits of a size become three, and two such give a length.
_SIZE_EDGES = np.array([0, 1, 2, 4, 6, 8, 10, 13, 16])
_SIZE_CODES = np.digitize(np.arange(16), _SIZE_EDGES) - 1
_SIZES = (_SIZE_EDGES[1:] + _SIZE_EDGES[:-1]) / 2
_HYPOTENUSES = np.clip(np.floor(4 * np.log2(np.hypot.outer(_SIZES, _SIZES))) - 2, 0, 15).ravel()

# Σ pT ΔR² counts in units of this code of pT × length², about 0.03 GeV. Roundings raise it by a tenth.
_LEAST_MOMENT, _MOMENT_EXCESS = 15, 1.1
_MASS_MANTISSA = 3
# Of the moment about the hardest constituent, this share is left where all of it seems to be the offset.
_LEAST_MASS_SHARE = 0.1
# The pT that found no slot is computed modulo this many GeV, of which the last quarter counts as none.
_SOFT_PT_BITS = 10

_COUNTED_PTS = (8, 48)
_FINE_DISTANCES = {"n_dr013": 0.013, "n_dr04": 0.04, "n_dr11": 0.11, "n_dr60": 0.6}
_OCTAVE_DISTANCES = {"n_dr02": 2, "n_dr04": 3, "n_dr08": 4, "n_dr16": 5}


def lean_extractor(settings: ConstituentSettings) -> Model:
    circuit = _Circuit(settings)
    return circuit.builder.finish(
        "features", [*circuit.momenta(), *circuit.first_axis(), *circuit.later_axes()]
    )


class _Circuit:
    """An empty slot has the codes 0."""

    def __init__(self, settings: ConstituentSettings) -> None:
        self.builder = builder = Builder(settings.slots.ports)
        self.axes, stride = settings.axes, len(settings.slots.fields)
        self.pts, etas, phis = (
            builder.inputs[field : settings.count * stride : stride] for field in range(3)
        )
        self.jet_pt, jet_eta, jet_phi = builder.inputs[settings.count * stride :]
        with builder.part("pT codes"):
            self.pt_codes = [self._pt_code(pt) for pt in self.pts]
            self.filled = [builder.less(builder.constant(0), code) for code in self.pt_codes]
        with builder.part("azimuths"):
            is_at_seam = self._table([(builder.shift(jet_phi, -8), 3)], [0, 0, 1, 1, 1, 1, 0, 0])
            points = [self._point(eta, phi, is_at_seam) for eta, phi in zip(etas, phis, strict=True)]
        with builder.part("axis 1"):
            self.lead_pt, axis = self._axis(self.pt_codes, points, REACH_BITS)
        with builder.part("distances 1"):
            self.points = [self._seen_from(point, axis, REACH_BITS) for point in points]
            self.lengths = [self._length(*pair) for pair in zip(self.points, self.filled, strict=True)]
        with builder.part("offset"):
            jet = self._seen_from(self._point(jet_eta, jet_phi, is_at_seam), axis, REACH_BITS)
            self.offset = self._logarithm(builder.add(*(builder.multiply(angle, angle) for angle in jet)))
        with builder.part("products 1"):
            pairs = zip(self.pt_codes, self.lengths, strict=True)
            self.kts = [builder.add(pt, builder.shift(length, -1)) for pt, length in pairs]

    def momenta(self) -> Iterator[Output]:
        yield Output("jet_pt", self.jet_pt, PT_TYPE.frac)
        soft_pt = self._feature("soft_pt", self._soft_pt)
        wide = self._count("n_dr30_1", self.lengths, _length_code(0.3))
        yield self._feature(
            "mass", lambda: self._mass(self._missed_moment(soft_pt.wire, wide.wire)), PT_TYPE.frac
        )
        yield from (soft_pt, wide)
        yield Output("lead_pt", self.lead_pt, 0)
        yield Output("offset", self.builder.shift(self.offset, -2), 0)
        yield self._sum("count", self.filled)
        for pt in _COUNTED_PTS:
            yield self._count(f"n_over_{pt}gev", self.pt_codes, 1 + _PT_EDGES.index(pt))
        yield self._sum("log_pt_sum", self.pt_codes)
        yield self._sum("root_pt_sum", self.pt_codes, _powers(4, 0, 4))

    def first_axis(self) -> Iterator[Output]:
        builder, lengths = self.builder, self.lengths
        for name, distance in _FINE_DISTANCES.items():
            yield self._count(f"{name}_1", lengths, _length_code(distance))
        yield self._sum("log_dr_sum_1", [builder.shift(length, -1) for length in lengths])
        yield self._sum("dr_sum_1", lengths, _powers(4, 14, 4))
        yield self._highest("dr_max_1", [builder.shift(length, -2) for length in lengths])
        yield self._count("n_kt_1", self.kts, 11)
        yield self._sum("root_kt_sum_1", self.kts, _powers(4, 7, 5))
        yield self._sum("kt_sum_1", self.kts, _powers(2, 9, 8))
        if self.axes == 1:
            yield self._highest("kt_max_1", self.kts)

    def later_axes(self) -> Iterator[Output]:
        """Each is the slot with the most pT × distance from all axes before it."""
        builder, kts = self.builder, self.kts
        points = [self._wrapped(point, 1, _NEAR_BITS) for point in self.points]
        nearest = [builder.shift(length, -2) for length in self.lengths]
        octaves = np.arange(1 << _OCTAVE_BITS)
        pts = [builder.shift(code, -1) for code in self.pt_codes]
        for number in range(2, self.axes + 1):
            with builder.part(f"axis {number}"):
                kt, axis = self._axis(kts, points, _NEAR_BITS)
            if number == 2:
                yield Output("kt_max_1", kt, 0)
            with builder.part(f"distances {number}"):
                # Each round starts from the last one's differences, so that no angle needs a long delay line.
                points = [self._seen_from(point, axis, _NEAR_BITS) for point in points]
                nearest = [
                    self._octave_table(near, self._octave(point), np.minimum.outer(octaves, octaves))
                    for near, point in zip(nearest, points, strict=True)
                ]
            for name, least in _OCTAVE_DISTANCES.items():
                yield self._count(f"{name}_{number}", nearest, least)
            yield self._sum(f"log_dr_sum_{number}", nearest)
            yield self._highest(f"dr_max_{number}", nearest)
            products = np.add.outer(octaves, octaves) * (octaves > 0)
            for name, values in {
                "n_kt": products >= 6,
                "root_kt_sum": _powers(2, 3, 4)[products],
                "kt_sum": _powers(1, 3, 7)[products],
            }.items():
                with builder.part(f"{name}_{number}"):
                    terms = [self._octave_table(*pair, values) for pair in zip(pts, nearest, strict=True)]
                yield self._sum(f"{name}_{number}", terms)
            with builder.part(f"products {number}"):
                kts = [self._octave_table(*pair, products) for pair in zip(pts, nearest, strict=True)]
            yield self._highest(f"kt_max_{number}", kts)

    def _feature(self, name: str, make: Callable[[], Wire], frac: int = 0) -> Output:
        with self.builder.part(name):
            return Output(name, make(), frac)

    def _sum(self, name: str, codes: Sequence[Wire], values: NDArray | None = None) -> Output:
        with self.builder.part(name):
            terms = codes if values is None else [self.builder.table(code, values) for code in codes]
            return Output(name, total(self.builder, terms), 0)

    def _count(self, name: str, codes: Sequence[Wire], least: int) -> Output:
        return self._sum(name, codes, np.arange(least + 1) == least)

    def _highest(self, name: str, codes: Sequence[Wire]) -> Output:
        return self._feature(name, lambda: largest(self.builder, [(code,) for code in codes])[0])

    def _table(self, fields: Sequence[tuple[Wire, int]], values: Iterable[int]) -> Wire:
        return self.builder.table(self.builder.concatenate(fields), values)

    def _octave_table(self, row: Wire, column: Wire, values: NDArray) -> Wire:
        return self._table([(row, _OCTAVE_BITS), (column, _OCTAVE_BITS)], values.ravel())

    def _pt_code(self, pt: Wire) -> Wire:
        builder, gev = self.builder, self.builder.shift(pt, -PT_TYPE.frac)
        is_high, is_top = (builder.less(builder.constant(0), builder.shift(gev, -bits)) for bits in (6, 9))
        low = self._table([(gev, 6)], np.digitize(np.arange(64), _PT_EDGES))
        steps = np.arange(32).clip(2) * 32
        high = self._table([(is_top, 1), (builder.shift(gev, -5), 4)], np.digitize(steps, _PT_EDGES))
        return builder.select(is_high, high, low)

    def _point(self, eta: Wire, phi: Wire, is_at_seam: Wire) -> Point:
        """In a jet near φ = ±π, constituents at negative φ gain a full turn, which keeps their low bits."""
        builder, turn = self.builder, 2 * HALF_TURN
        low = (turn & -turn).bit_length() - 1
        high = np.arange(1 << REACH_BITS - low)
        is_turned = builder.select(is_at_seam, builder.less(phi, builder.constant(0)), builder.constant(0))
        fields = [(is_turned, 1), (builder.shift(phi, -low), REACH_BITS - low)]
        turned = self._table(fields, [*high, *(high + (turn >> low)) % len(high)])
        return builder.bit_field(eta, 0, REACH_BITS), builder.concatenate(
            [(turned, REACH_BITS - low), (phi, low)]
        )

    def _wrapped(self, point: Iterable[Wire], drop: int, bits: int) -> Point:
        eta, phi = (
            self.builder.requantize(angle, drop, True, bits, overflow=Overflow.WRAP) for angle in point
        )
        return eta, phi

    def _seen_from(self, point: Point, origin: Point, bits: int) -> Point:
        return self._wrapped(map(self.builder.subtract, point, origin), 0, bits)

    def _axis(self, codes: Sequence[Wire], points: Sequence[Point], bits: int) -> tuple[Wire, Point]:
        """The highest code, and its slot's place. The angles settle a tie, so the order of slots cannot.

        Their lowest bit is left out and then set, which also centres the sizes that inverted bits give.
        """
        builder, kept = self.builder, bits - 1
        code_bits = max(builder.ranges[code].bits for code in codes)
        keys = [
            (
                builder.concatenate(
                    [(code, code_bits), *((builder.shift(angle, -1), kept) for angle in point)]
                ),
            )
            for code, point in zip(codes, points, strict=True)
        ]
        (key,) = largest(builder, keys)
        eta, phi = (
            builder.concatenate([(builder.shift(key, -place), kept), (builder.constant(1), 1)])
            for place in (kept, 0)
        )
        return builder.shift(key, -2 * kept), (eta, phi)

    def _either_has(self, point: Point, lowest: int, width: int) -> Wire:
        """Whether one of two sizes has any of these bits. A negative angle's size is its inverted bits."""
        builder = self.builder
        has = np.r_[np.arange(1 << width) > 0, np.arange(1 << width)[::-1] > 0]
        fields = [
            field
            for angle in point
            for field in ((self._sign(angle), 1), (builder.shift(angle, -lowest), width))
        ]
        return self._table(fields, np.logical_or.outer(has, has).ravel())

    def _sign(self, angle: Wire) -> Wire:
        return self.builder.bit_field(angle, self.builder.ranges[angle].bits - 1, 1)

    def _length(self, point: Point, counts: Wire) -> Wire:
        """Within 7%, from a window of four bits that moves in steps of two."""
        builder = self.builder
        is_far, is_middle = (self._either_has(point, lowest, 2) for lowest in (6, 4))
        sizes = []
        for angle in point:
            near, middle, far = (builder.bit_field(angle, lowest, 4) for lowest in (0, 2, 4))
            window = builder.select(is_far, far, builder.select(is_middle, middle, near))
            size = builder.select(self._sign(angle), builder.table(window, range(15, -1, -1)), window)
            sizes.append((self._table([(counts, 1), (size, 4)], np.outer([0, 1], _SIZE_CODES).ravel()), 3))
        code = self._table(sizes, _HYPOTENUSES)
        fields = [(counts, 1), (is_far, 1), (is_middle, 1), (builder.shift(code, -3), 1)]
        top = self._table(fields, [0] * 8 + [0, 1, 1, 2, 2, 3, 2, 3])
        return builder.concatenate([(top, 2), (code, 3)])

    def _octave(self, point: Point) -> Wire:
        """The number of bits in the larger size, where one bit counts as none."""
        places = range(_NEAR_BITS - 2, 0, -1)
        bits = [(self._either_has(point, place, 1), 1) for place in places]
        return self._table(bits, [(2 * size).bit_length() for size in range(1 << len(places))])

    def _soft_pt(self) -> Wire:
        builder = self.builder
        jet, *slots = (builder.bit_field(pt, PT_TYPE.frac, _SOFT_PT_BITS) for pt in (self.jet_pt, *self.pts))
        missed = builder.bit_field(builder.subtract(jet, total(builder, slots)), 0, _SOFT_PT_BITS)
        is_plausible = builder.less(missed, builder.constant(3 << _SOFT_PT_BITS - 2))
        return builder.select(is_plausible, missed, builder.constant(0))

    def _missed_moment(self, soft_pt: Wire, wide: Wire) -> Wire:
        """What found no slot lies at a ΔR² of 0.03 to 0.11, as the jet has few or many `wide` constituents.

        Without it the mass of gluon jets is too low, and a cut that is flat in it sculpts the true mass.
        """
        builder = self.builder
        # Each slot's pT was truncated, by half a GeV on average.
        missed = builder.subtract(soft_pt, builder.constant(len(self.pts) // 2))
        missed = builder.requantize(missed, 0, False, _SOFT_PT_BITS)
        doublings = builder.table(wide, [0, 1, 1, 2])
        return choose(builder, doublings, [builder.shift(missed, places) for places in range(3)])

    def _mass(self, missed: Wire) -> Wire:
        """m² ≈ pT (Σ pTᵢ ΔRᵢ² − pT offset²) around the first axis, in logarithms."""
        builder, per_octave = self.builder, 1 << _MASS_MANTISSA
        moment = total(builder, [*map(self._moment, self.pt_codes, self.lengths), missed])
        log_moment, log_pt = self._logarithm(moment), self._logarithm(self.jet_pt)
        # The codes of `logarithm` start this many octaves early, and lie a little below the true curve.
        start = _MASS_MANTISSA - 1 + 0.12
        unit = _PT_UNIT * _LENGTH_UNIT**2 * 2 ** (_LEAST_MOMENT / 2) / _MOMENT_EXCESS
        # The offset's share of the moment, which is whole at the code `one`.
        ratio = builder.subtract(builder.add(log_pt, self.offset), log_moment)
        one = round(per_octave * (math.log2(unit / PT_TYPE.step) - start))
        codes = np.arange(one - 4 * per_octave, one + per_octave)
        left = (1 - 2.0 ** ((codes - one) / per_octave)) / 2
        losses = -np.rint(per_octave * np.log2(left + np.hypot(left, _LEAST_MASS_SHARE))).clip(-31, 0)
        squared = builder.subtract(builder.add(log_moment, log_pt), builder.table(ratio, losses, codes[0]))
        octaves = np.arange(builder.ranges[squared].high + 1) / per_octave + 2 * start
        words = np.rint(np.sqrt(unit * ANGLE_STEP**2 / PT_TYPE.step * 2**octaves))
        mass = builder.table(squared, np.minimum(words, (1 << PT_TYPE.bits - 2) - 1))
        return builder.select(moment, mass, builder.constant(0))

    def _logarithm(self, wire: Wire) -> Wire:
        return logarithm(self.builder, wire, _MASS_MANTISSA, 0, self.builder.ranges[wire].high.bit_length())

    def _moment(self, pt: Wire, length: Wire) -> Wire:
        """pT × length², with 1.5 for √2. Its codes in groups of four give an index of five bits."""
        builder, first = self.builder, _LEAST_MOMENT // 4
        # The lowest code's pT is nearer to what 0 stands for.
        is_odd = builder.table(pt, [code % 2 * (code > 1) for code in range(16)])
        code = builder.add(builder.concatenate([(builder.shift(pt, -1), 3), (is_odd, 1)]), length)
        group = builder.table(builder.shift(code, -2), range(8), first)
        steps = np.arange(32) + 4 * first - _LEAST_MOMENT
        return self._table([(group, 3), (code, 2)], np.floor((1 + steps % 2 / 2) * 2.0 ** (steps // 2)))


def _length_code(distance: float) -> int:
    """The code that begins nearest to it."""
    return math.ceil(4 * math.log2(distance / ANGLE_STEP / _LENGTH_UNIT))


def _powers(per_octave: int, least: float, bits: int) -> NDArray:
    """Rounded values that double every so many codes, are 1 at the code `least`, and are 0 at the code 0."""
    codes = np.arange(64)
    return np.minimum(np.rint(2.0 ** ((codes - least) / per_octave)), (1 << bits) - 1) * (codes > 0)
