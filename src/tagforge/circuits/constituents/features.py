"""The feature extractor: a jet's mass, axes and τ-like sums from its constituents, as an integer model.

Each feature, and each circuit that features share, is a part of its own, so that it has a price in LUTs.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tagforge.circuits.constituents.arithmetic import Angularity, Arithmetic
from tagforge.circuits.constituents.lean import lean_extractor
from tagforge.circuits.constituents.scales import COARSE, FINE, REACH_BITS, Point
from tagforge.circuits.constituents.settings import ConstituentSettings
from tagforge.circuits.logarithm import logarithm
from tagforge.circuits.slots import ANGLE_STEP, ANGLE_TYPE, HALF_TURN, PT_TYPE
from tagforge.ir.builder import Builder
from tagforge.ir.model import Model, Output
from tagforge.ir.ops import Wire

# For the first, second and later axes.
_TAUS = (Angularity(1, 1, 70, 9), Angularity(1, 1, 35, 9), Angularity(1, 1, 17.5, 8))
_ROOTS = (Angularity(0.5, 1, 16, 7), Angularity(0.5, 1, 8, 7), Angularity(0.5, 1, 8, 7))
_WIDTH = Angularity(0, 2, 256, 8)
_MOMENT = Angularity(1, 2, 1500, 14)
_MASS_MANTISSA = 3
# Counting slots above a threshold costs about a LUT and a half each, a tenth of an angularity.
_PT_GEV = {"over_6gev": 5.7, "over_11gev": 11.3, "over_32gev": 32.0}
_DISTANCES = {"off": 0.04, "far": 0.11, "wide": 0.3}
_KT_GEV = {"soft_kt": 0.45, "mid_kt": 1.25, "hard_kt": 3.5}


def feature_extractor(settings: ConstituentSettings) -> Model:
    if settings.precision == "lean":
        return lean_extractor(settings)
    circuit = _Puppi(settings) if settings.slots.are_puppi else _Sorted(settings)
    outputs = [*circuit.momenta(), *circuit.around_jet(), *circuit.around_axes()]
    return circuit.builder.finish("features", outputs)


def axis_of(feature: str) -> int:
    """The last axis that a feature needs."""
    return int(feature[-1]) if feature[-1].isdigit() else 0


class _Circuit:
    """What both layouts of slots compute alike. A slot that does not count has a length of 0."""

    jet_pt: Wire
    points: list[Point]
    counts: list[Wire]
    radii: list[Wire]

    def __init__(self, settings: ConstituentSettings) -> None:
        self.builder = builder = Builder(settings.slots.ports)
        self.axes, self.scale = settings.axes, COARSE if settings.precision == "coarse" else FINE
        self.on = Arithmetic(builder, self.scale)
        stride = len(settings.slots.fields)
        end = settings.count * stride
        self.pts, etas, phis = (builder.inputs[field:end:stride] for field in range(3))
        self.angles, (self.jet_pt, *self.jet_axis) = list(zip(etas, phis, strict=True)), builder.inputs[end:]
        with builder.part("pT codes"):
            self.pt_codes = [self.scale.pt_code(builder, pt) for pt in self.pts]

    def feature(self, name: str, make: Callable[[], Wire], frac: int = 0) -> Output:
        with self.builder.part(name):
            return Output(name, make(), frac)

    def lengths(self, points: list[Point]) -> list[Wire]:
        builder = self.builder
        return [
            builder.select(counts, self.scale.length_code(builder, point), builder.constant(0))
            for counts, point in zip(self.counts, points, strict=True)
        ]

    def highest(self, codes: list[Wire]) -> Wire:
        return self.on.largest([(code,) for code in codes])[0]

    def soft_pt(self, total: Wire) -> Wire:
        missed = self.builder.subtract(self.jet_pt, total)
        return self.builder.requantize(missed, 0, False, PT_TYPE.bits - 2)

    def mass(self) -> Wire:
        """m² ≈ pT Σ pT ΔR² around the jet's axis."""
        builder = self.builder
        moment = self.on.angularity(_MOMENT, self.pt_codes, self.radii)
        logs = (
            logarithm(builder, x, _MASS_MANTISSA, 0, builder.ranges[x].bits) for x in (moment, self.jet_pt)
        )
        log_product = builder.add(*logs)
        # The codes of `logarithm` start this many octaves early, and lie a little below the true curve.
        offset = _MASS_MANTISSA - 1 + 0.12
        unit = self.on.unit(_MOMENT) * ANGLE_STEP**2 / PT_TYPE.step
        octaves = np.arange(builder.ranges[log_product].high + 1) / (1 << _MASS_MANTISSA) + 2 * offset
        words = np.minimum(np.rint(np.sqrt(unit * 2**octaves)), (1 << PT_TYPE.bits - 2) - 1)
        return builder.select(moment, builder.table(log_product, words), builder.constant(0))

    def shapes(self, hard: int) -> Iterator[Output]:
        """Around the jet's axis. They hint at the soft, wide radiation that found no slot."""
        on, radii = self.on, self.radii
        yield self.feature("girth", lambda: on.angularity(_TAUS[0], self.pt_codes[:hard], radii))
        yield self.feature("width", lambda: on.angularity(_WIDTH, self.pt_codes, radii))
        yield self.feature("reach", lambda: self.highest(radii))

    def from_axis(self, axis: Point, leading: int, largest: Callable) -> Iterator[Output]:
        """Each further axis is the leading slot with the most pT × distance from all before it."""
        builder, on, hard = self.builder, self.on, self.pt_codes[:leading]
        points = self.points
        nearest: list[Wire] = []
        for number in range(1, self.axes + 1):
            with builder.part(f"distances {number}"):
                # Each round starts from the last one's differences, so that no angle needs a long delay line.
                points = [on.seen_from(point, axis) for point in points]
                if nearest:
                    lengths = [self.scale.length_code(builder, point) for point in points]
                    nearest = [on.lesser(*pair) for pair in zip(nearest, lengths, strict=True)]
                else:
                    nearest = self.lengths(points)
            with builder.part(f"products {number}"):
                entries = [(on.product(pt, nearest[k]), *points[k]) for k, pt in enumerate(hard)]
            kind = min(number, len(_TAUS)) - 1
            yield self.feature(f"tau{number}", partial(on.angularity, _TAUS[kind], hard, nearest))
            products = [product for product, _, _ in entries]
            yield self.feature(f"split{number}", partial(self.highest, products))
            with builder.part(f"axis {number + 1}"):
                axis = largest(entries)[1:]
            yield self.feature(f"spread{number}", partial(on.total, nearest))
            yield self.feature(f"root{number}", partial(on.angularity, _ROOTS[kind], self.pt_codes, nearest))
            yield from self.counted(number, nearest, products)

    def counted(self, axis: int, lengths: list[Wire], products: list[Wire]) -> Iterator[Output]:
        """Counts of slots beyond a distance or a kT, which only PUPPI slots offer."""
        yield from ()


class _Sorted(_Circuit):
    """The slots come in falling pT, so slot 0 is the first axis."""

    def __init__(self, settings: ConstituentSettings) -> None:
        super().__init__(settings)
        self.leading, drop = settings.leading, self.scale.angle_drop
        with self.builder.part("radii"):
            self.counts = [self._counts(*pair) for pair in zip(self.pt_codes, self.angles, strict=True)]
            self.points = [
                (self.on.wrapped(eta, drop), self.on.wrapped(phi, drop)) for eta, phi in self.angles
            ]
            self.radii = self.lengths(self.points)

    def momenta(self) -> Iterator[Output]:
        half, total = len(self.pts) // 2, self.on.total
        for name, wire in {"jet_pt": self.jet_pt, "first_pt": self.pts[0], "last_pt": self.pts[-1]}.items():
            yield Output(name, wire, PT_TYPE.frac)
        tail = self.feature("tail_pt", lambda: total(self.pts[half:]), PT_TYPE.frac)
        yield tail
        yield self.feature(
            "soft_pt", lambda: self.soft_pt(self.builder.add(total(self.pts[:half]), tail.wire)), PT_TYPE.frac
        )
        yield self.feature("mass", self.mass, PT_TYPE.frac)

    def around_jet(self) -> Iterator[Output]:
        return self.shapes(self.leading // 2)

    def around_axes(self) -> Iterator[Output]:
        return self.from_axis(self.points[0], self.leading, self.on.largest)

    def _counts(self, pt_code: Wire, angles: Point) -> Wire:
        """Not if it has no pT, or lies further out than the shortened angles reach."""
        builder, spare = self.builder, ANGLE_TYPE.bits - REACH_BITS + 1
        tops = builder.concatenate([(builder.shift(angle, 1 - REACH_BITS), spare) for angle in angles])
        is_near = [top in (0, (1 << spare) - 1) for top in range(1 << spare)]
        inside = builder.table(tops, np.outer(is_near, is_near).ravel())
        return builder.select(pt_code, inside, builder.constant(0))


class _Puppi(_Circuit):
    """Every feature is a sum or a maximum over all slots, so their order cannot matter and none is sorted."""

    def __init__(self, settings: ConstituentSettings) -> None:
        super().__init__(settings)
        builder = self.builder
        with builder.part("pT codes"):
            self.counts = [builder.less(builder.constant(0), code) for code in self.pt_codes]
        with builder.part("centring"):
            self.points = [self._centred(eta, phi) for eta, phi in self.angles]
        with builder.part("radii"):
            self.radii = self.lengths(self.points)
        with builder.part("axis 1"):
            self.hardest = self._largest(
                [(pt, *at) for pt, at in zip(self.pt_codes, self.points, strict=True)]
            )

    def momenta(self) -> Iterator[Output]:
        total = self.on.total
        yield Output("jet_pt", self.jet_pt, PT_TYPE.frac)
        yield Output("hardest1", self.hardest[0], 0)
        yield self.feature("count", lambda: total(self.counts))
        for name, pt in _PT_GEV.items():
            yield self._count(name, self.pt_codes, pt / self.scale.pt_unit)
        yield self.feature("hardness", lambda: total(self.pt_codes))
        yield self.feature("soft_pt", lambda: self.soft_pt(total(self.pts)), PT_TYPE.frac)
        yield self.feature("mass", self.mass, PT_TYPE.frac)

    def around_jet(self) -> Iterator[Output]:
        yield from self.shapes(len(self.pts))
        yield self.feature("spread", lambda: self.on.total(self.radii))
        yield self.feature("root", lambda: self.on.angularity(_ROOTS[0], self.pt_codes, self.radii))
        with self.builder.part("products 0"):
            products = [self.on.product(*pair) for pair in zip(self.pt_codes, self.radii, strict=True)]
        yield self.feature("split0", lambda: self.highest(products))
        yield from self.counted(0, self.radii, products)

    def counted(self, axis: int, lengths: list[Wire], products: list[Wire]) -> Iterator[Output]:
        builder, scale = self.builder, self.scale
        for name, distance in _DISTANCES.items():
            yield self._count(f"{name}{axis}", lengths, distance / ANGLE_STEP / scale.length_unit)
        for name, kt in _KT_GEV.items():
            yield self._count(f"{name}{axis}", products, kt / ANGLE_STEP / scale.length_unit / scale.pt_unit)
        hard = self._reaching("over_11gev", self.pt_codes, _PT_GEV["over_11gev"] / scale.pt_unit)
        pairs = zip(hard, lengths, strict=True)
        yield self.feature(
            f"hard_spread{axis}",
            lambda: self.on.total([builder.select(*pair, builder.constant(0)) for pair in pairs]),
        )

    def _count(self, name: str, codes: list[Wire], least: float) -> Output:
        return self.feature(name, partial(self.on.total, self._reaching(name, codes, least)))

    def _reaching(self, part: str, codes: list[Wire], least: float) -> list[Wire]:
        below = self.builder.constant(round(self.scale.per_octave * math.log2(least)) - 1)
        with self.builder.part(f"{part} thresholds"):
            return [self.builder.less(below, code) for code in codes]

    def around_axes(self) -> Iterator[Output]:
        return self.from_axis((self.hardest[1], self.hardest[2]), len(self.pts), self._largest)

    def _centred(self, eta: Wire, phi: Wire) -> Point:
        """A jet near φ = ±π is seen a full turn away from the constituents on the other side."""
        builder, on, drop = self.builder, self.on, self.scale.angle_drop
        jet_eta, jet_phi = self.jet_axis
        half, turn = HALF_TURN // 2, builder.constant(2 * HALF_TURN)
        is_low, is_high = (
            builder.less(jet_phi, builder.constant(-half)),
            builder.less(builder.constant(half), jet_phi),
        )
        from_positive = on.wrapped(builder.select(is_low, builder.add(jet_phi, turn), jet_phi), drop)
        from_negative = on.wrapped(builder.select(is_high, builder.subtract(jet_phi, turn), jet_phi), drop)
        is_negative = builder.bit_field(phi, builder.ranges[phi].bits - 1, 1)
        origin = on.wrapped(jet_eta, drop), builder.select(is_negative, from_negative, from_positive)
        return on.seen_from((on.wrapped(eta, drop), on.wrapped(phi, drop)), origin)

    def _largest(self, entries: list[tuple[Wire, Wire, Wire]]) -> tuple[Wire, Wire, Wire]:
        """The angles settle a tie, so that the winner does not depend on the slots' order."""
        builder, bits = self.builder, self.scale.angle_bits
        code_bits = max(builder.ranges[code].bits for code, _, _ in entries)
        keys = [
            (builder.concatenate([(code, code_bits), (eta, bits), (phi, bits)]),)
            for code, eta, phi in entries
        ]
        (key,) = self.on.largest(keys)
        return builder.shift(key, -2 * bits), self.on.wrapped(key, bits), self.on.wrapped(key)
