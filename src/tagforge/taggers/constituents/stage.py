"""The feature stage: a jet's mass, axes and τ-like sums from its constituents, as an integer model."""

from collections.abc import Iterator

import numpy as np

from tagforge.circuits.logarithm import logarithm
from tagforge.circuits.slots import ANGLE_STEP, ANGLE_TYPE, PT_TYPE, slot_ports
from tagforge.ir.builder import Builder
from tagforge.ir.model import Model, Output
from tagforge.ir.ops import Wire
from tagforge.taggers.constituents.arithmetic import Angularity, Arithmetic
from tagforge.taggers.constituents.scales import FINE, REACH_BITS, Point, Scale
from tagforge.taggers.recipes.recipe import ConstituentSettings

# For the first, second and later axes.
_TAUS = (Angularity(1, 1, 70, 9), Angularity(1, 1, 35, 9), Angularity(1, 1, 17.5, 8))
_ROOTS = (Angularity(0.5, 1, 16, 7), Angularity(0.5, 1, 8, 7), Angularity(0.5, 1, 8, 7))
_WIDTH = Angularity(0, 2, 256, 8)
_MOMENT = Angularity(1, 2, 1500, 14)
_MASS_MANTISSA = 3


def feature_stage(settings: ConstituentSettings, scale: Scale = FINE) -> Model:
    """The slots come in falling pT."""
    stage = _Stage(settings, scale)
    return stage.builder.finish("features", [*stage.momenta(), *stage.shapes(), *stage.around_axes()])


class _Stage:
    def __init__(self, settings: ConstituentSettings, scale: Scale) -> None:
        self.builder = builder = Builder(slot_ports(settings.count))
        self.axes, self.leading, self.scale = settings.axes, settings.leading, scale
        self.on = on = Arithmetic(builder, scale)
        *slots, self.jet_pt = builder.inputs
        self.pts, angles = slots[::3], list(zip(slots[1::3], slots[2::3], strict=True))
        with builder.part("constituents"):
            self.pt_codes = [scale.pt_code(builder, pt) for pt in self.pts]
            self.counts = [self._counts(*pair) for pair in zip(self.pt_codes, angles, strict=True)]
            drop = scale.angle_drop
            self.points = [(on.wrapped(eta, drop), on.wrapped(phi, drop)) for eta, phi in angles]
        with builder.part("mass"):
            self.radii = self._lengths(self.points)

    def momenta(self) -> Iterator[Output]:
        builder, half = self.builder, len(self.pts) // 2
        with builder.part("soft pT"):
            head_pt, tail_pt = self.on.total(self.pts[:half]), self.on.total(self.pts[half:])
            missed = builder.subtract(self.jet_pt, builder.add(head_pt, tail_pt))
            soft_pt = builder.requantize(missed, 0, False, PT_TYPE.bits - 2)
        with builder.part("mass"):
            mass = self._mass()
        wires = {"jet_pt": self.jet_pt, "first_pt": self.pts[0], "last_pt": self.pts[-1]}
        for name, wire in (wires | {"tail_pt": tail_pt, "soft_pt": soft_pt, "mass": mass}).items():
            yield Output(name, wire, PT_TYPE.frac)

    def shapes(self) -> list[Output]:
        """Around the jet's axis. They hint at the soft, wide radiation that found no slot."""
        with self.builder.part("sums"):
            girth = self.on.angularity(_TAUS[0], self.pt_codes[: self.leading // 2], self.radii)
            width = self.on.angularity(_WIDTH, self.pt_codes, self.radii)
            (reach,) = self.on.largest([(radius,) for radius in self.radii])
        return [Output("girth", girth, 0), Output("width", width, 0), Output("reach", reach, 0)]

    def around_axes(self) -> Iterator[Output]:
        """Slot 0 is the first axis. Each next one has the most pT × distance from them all."""
        builder, on, hard = self.builder, self.on, self.pt_codes[: self.leading]
        points, axis = self.points, self.points[0]
        nearest: list[Wire] = []
        for number in range(1, self.axes + 1):
            with builder.part("distances"):
                # Each round starts from the last one's differences, so that no angle needs a long delay line.
                points = [on.seen_from(point, axis) for point in points]
                if nearest:
                    lengths = [self.scale.length_code(builder, point) for point in points]
                    nearest = [on.lesser(*pair) for pair in zip(nearest, lengths, strict=True)]
                else:
                    nearest = self._lengths(points)
            with builder.part("axes"):
                entries = [(on.product(pt, nearest[k]), *points[k]) for k, pt in enumerate(hard)]
                split, eta, phi = on.largest(entries)
                axis = eta, phi
            with builder.part("sums"):
                kind = min(number, len(_TAUS)) - 1
                wires = {"tau": on.angularity(_TAUS[kind], hard, nearest), "split": split}
                wires["spread"] = on.total(nearest)
                wires["root"] = on.angularity(_ROOTS[kind], self.pt_codes, nearest)
            for name, wire in wires.items():
                yield Output(f"{name}{number}", wire, 0)

    def _counts(self, pt_code: Wire, angles: Point) -> Wire:
        """Not if it has no pT, or lies further out than the shortened angles reach."""
        builder, spare = self.builder, ANGLE_TYPE.bits - REACH_BITS + 1
        tops = builder.concatenate([(builder.shift(angle, 1 - REACH_BITS), spare) for angle in angles])
        is_near = [top in (0, (1 << spare) - 1) for top in range(1 << spare)]
        inside = builder.table(tops, np.outer(is_near, is_near).ravel())
        return builder.select(pt_code, inside, builder.constant(0))

    def _lengths(self, points: list[Point]) -> list[Wire]:
        builder = self.builder
        return [
            builder.select(counts, self.scale.length_code(builder, point), builder.constant(0))
            for counts, point in zip(self.counts, points, strict=True)
        ]

    def _mass(self) -> Wire:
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
