"""Finds the cores that a job wants, near its budget, by the compiler's own count of LUTs and cycles."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tagforge.compression.distil.circuit import Circuit, Plan
from tagforge.compression.distil.descent import Checkpoint, perturbed, trimmed
from tagforge.compression.distil.fitting import fit
from tagforge.compression.distil.pruning import Pruner
from tagforge.compression.distil.rounding import rounded
from tagforge.compression.job import CompressionJob
from tagforge.compression.training_set import TrainingSet
from tagforge.ir.model import Model
from tagforge.system.progress import progress

# Effort is counted in steps, so that a seed gives the same core under any load. A step's time grows with
# the core's LUTs, so these are divided by them.
_PERTURBING, _FINISHING, _POLISHING = 14_000, 1800, 6000
_INPUTS_FOR_FULL_EFFORT = 16
_SPARE_STEPS, _TRIMMED_SOURCES = 8, 3
_LATE_TURNS = 7
_REPRICINGS, _NEAR_SIZE = 2, 1.13
# The searched rows hold too little of the tail, so a student is fitted again to all of them.
_STEPS_ON_ALL_ROWS = 2
_SHARE_PER_PRESSURE, _SHARE_IF_LATE, _PRICE_SCATTER = 1.5, 0.5, 0.7
_HASTES, _MORE_HASTE = (0.0, 0.0, 1.0, 3.0), (3, 20)
# The caller judges on labelled rows, where a student loses less if its teacher is overtrained.
_AIMED_SHORTFALL = 0.8
_OFFERED_SIZES = (0.15, 0.25, 0.45, 0.75, 1.3, 1.8)
_OFFERED_STEP, _FEWEST_LUTS = 1.3, 25
_NEAR_SHORTFALLS, _MOST_NEAR = (0.15, 4.0), 7
# In nats. Rounding at a high price can throw a student so far off that its sums overflow.
_RUINOUS_LOSS = 1.0


@dataclass(frozen=True, eq=False)
class Compiled:
    """Its `plan` keeps all its tables."""

    plan: Plan
    model: Model
    luts: int
    cycles: int
    loss: float

    def beats(self, other: "Compiled") -> bool:
        return self.luts <= other.luts and self.cycles <= other.cycles and self.loss < other.loss


@dataclass
class _Depths:
    """The `limit` is bisected between the deepest core that was in time and the shallowest that was late."""

    quick: float = 0.0
    limit: float = math.inf
    slow: float = math.inf

    @property
    def binds(self) -> bool:
        return self.limit < math.inf

    def record(self, depth: float, share_of_cycles: float) -> None:
        if share_of_cycles <= 1:
            self.quick = max(self.quick, depth)
        else:
            self.slow = min(self.slow, depth)
            self.limit = min(self.limit, depth * min(1.35 / share_of_cycles, 0.92))
        if self.quick:
            # Depth is only an estimate, so a core a little deeper than any in time is always worth a try.
            self.limit = max((self.quick + self.slow) / 2, 1.03 * self.quick)


class Search:
    def __init__(
        self, job: CompressionJob, rows: TrainingSet, pruner: Pruner, checkpoints: list[Checkpoint]
    ) -> None:
        self._job, self._rows, self._pruner, self._checkpoints = job, rows, pruner, checkpoints
        self._rng = np.random.default_rng([job.seed, 2])
        self._cores: list[Compiled] = []
        self._trimmed: set[Checkpoint] = set()
        self._effort = min(len(pruner.inputs) / _INPUTS_FOR_FULL_EFFORT, 1) ** 2 / len(rows.margins) ** 0.25
        # What the compiled cores have shown: their LUTs per estimated one, and how deep they may be.
        self._luts_per_estimate = 1.0
        self._depths = _Depths()

    def run(self) -> list[Model]:
        if self._job.max_luts:
            luts = min(self._job.max_luts, 1.5 * max(checkpoint.luts for checkpoint in self._checkpoints))
            self._approach(luts, 1.0)
            self._polish(luts)
        elif self._rows.is_squared:
            self._follow_closely()
        else:
            self._surround_the_allowed_loss()
        kept = [core for core in self._cores if not any(other.beats(core) for other in self._cores)]
        return list(dict.fromkeys(core.model for core in sorted(kept, key=lambda core: core.luts)))

    def _shortfall(self, checkpoint: Checkpoint) -> float:
        rows = self._pruner.rows
        return rows.shortfall(checkpoint.student.forward().margins, self._job.max_auc_loss)

    def _follow_closely(self) -> None:
        frontier = [
            checkpoint
            for checkpoint in self._checkpoints
            if not any(
                other.luts <= checkpoint.luts and other.loss < checkpoint.loss for other in self._checkpoints
            )
        ]
        frontier.sort(key=lambda checkpoint: checkpoint.luts)
        shortfalls = [self._shortfall(checkpoint) for checkpoint in frontier]
        low, high = _NEAR_SHORTFALLS
        last = next((k for k, shortfall in enumerate(shortfalls) if shortfall < low), len(frontier) - 1)
        first = next((k for k, shortfall in enumerate(shortfalls) if shortfall <= high), last)
        for k in progress("Distilling", np.unique(np.linspace(first, last, _MOST_NEAR).round().astype(int))):
            self._finish(frontier[k])

    def _surround_the_allowed_loss(self) -> None:
        shortfalls = np.array([self._shortfall(checkpoint) for checkpoint in self._checkpoints])
        sizes = np.array([checkpoint.luts for checkpoint in self._checkpoints])
        # No student follows the noise of an overtrained teacher, so what is left of it is not chased.
        aimed = sizes[shortfalls <= max(_AIMED_SHORTFALL, 1.1 * shortfalls.min())].min()
        self._approach(aimed, 0.3)
        offered = [share * aimed for share in _OFFERED_SIZES]
        while shortfalls.min() > _AIMED_SHORTFALL and offered[0] > _FEWEST_LUTS:
            offered.insert(0, offered[0] / _OFFERED_STEP)
        for luts in offered:
            if luts < 1.3 * sizes.max():
                self._finish(self._resized(self._ranked(luts)[0], luts))

    def _approach(self, luts: float, effort: float) -> None:
        """Takes turns at perturbing the most promising students and compiling the best that is new."""
        effort *= self._effort
        turns = int(np.clip(effort * _FINISHING / (luts + 20), 2, 10))
        perturbations = round(effort * _PERTURBING / (luts + 130) / turns)
        tried, in_time = list[Checkpoint](), list[Checkpoint]()
        for turn in progress("Distilling", range(turns + _LATE_TURNS)):
            # Cores that are late have only shown how deep a student may be.
            if turn >= turns and not self._depths.binds:
                break
            for _ in range(perturbations if turn < turns or turn % 2 else 0):
                self._perturb(luts)
            ranked = self._ranked(luts)
            new = [checkpoint for checkpoint in ranked if not any(map(checkpoint.resembles, tried))]
            if self._depths.binds and in_time:
                reachable = partial(self._reachable, luts=luts, price=self._price_at(luts))
                best = min(map(reachable, in_time))
                new = [checkpoint for checkpoint in new if reachable(checkpoint) < best]
            if not new:
                continue
            tried.append(new[0])
            checkpoint = self._resized(new[0], luts)
            if core := self._finish(checkpoint):
                self._learn_from(core, checkpoint)
                in_time += [new[0]] * (core.cycles <= self._job.max_cycles)
                if self._job.max_luts:
                    self._reprice(core, checkpoint, luts)

    def _reprice(self, core: Compiled, checkpoint: Checkpoint, luts: float) -> None:
        """Rounding drops terms that polishing cannot bring back, so a core far from the limit is redone."""
        for _ in range(_REPRICINGS):
            excess = core.luts / luts
            if core.cycles > self._job.max_cycles or 1 / _NEAR_SIZE < excess < _NEAR_SIZE:
                return
            checkpoint = replace(checkpoint, price=checkpoint.price * np.clip(excess**2, 0.3, 2))
            core = self._finish(checkpoint) or core

    def _learn_from(self, core: Compiled, checkpoint: Checkpoint) -> None:
        ratio = np.clip((core.luts + 10) / (checkpoint.luts + 10), 0.7, 1.5)
        known = self._luts_per_estimate if len(self._cores) > 1 else ratio
        self._luts_per_estimate = float(known * ratio) ** 0.5
        self._depths.record(checkpoint.depth, core.cycles / self._job.max_cycles)
        for factor in _MORE_HASTE if core.cycles > self._job.max_cycles else ():
            pruner = replace(self._pruner, price=checkpoint.price, haste=factor * (checkpoint.haste or 1))
            student = pruner.choose_weights(pruner.choose_addresses(checkpoint.student))
            self._checkpoints.append(Checkpoint.of(student, pruner))

    def _price_at(self, luts: float) -> float:
        """The price at which students of about this size arise."""
        distances = np.log(
            [checkpoint.luts * self._luts_per_estimate / luts for checkpoint in self._checkpoints]
        )
        prices = np.log([checkpoint.price for checkpoint in self._checkpoints]) + 1.5 * distances
        return float(np.exp(np.average(prices, weights=np.exp(-6 * np.abs(distances)))))

    def _ranked(self, luts: float) -> list[Checkpoint]:
        price, limit = self._price_at(luts), self._depths.limit
        return sorted(
            self._checkpoints,
            key=lambda each: (max(each.depth - limit, 0), self._reachable(each, luts, price)),
        )

    def _reachable(self, checkpoint: Checkpoint, luts: float, price: float) -> float:
        """The loss that a student could reach at this size. It can shrink, but hardly grow."""
        excess = checkpoint.luts * self._luts_per_estimate / luts - 1
        return checkpoint.loss + price * luts * (excess + 2.5 * excess**2 if excess > -0.2 else -0.1)

    def _perturb(self, luts: float) -> None:
        ranked, rng = self._ranked(luts), self._rng
        checkpoint, haste = ranked[min(rng.geometric(0.6), len(ranked)) - 1], 0.0
        if self._depths.binds:
            haste = rng.choice(_HASTES)
        excess = checkpoint.luts * self._luts_per_estimate / luts
        price = self._price_at(luts) * np.clip(excess**2, 0.4, 2.5) * rng.lognormal(0, 0.3)
        pruner = replace(self._pruner, price=price, haste=haste)
        if (
            (excess > 0.95 or checkpoint.depth > 0.9 * self._depths.limit)
            and checkpoint not in self._trimmed
            and rng.random() < 0.5
        ):
            self._trimmed.add(checkpoint)
            students = list(trimmed(checkpoint.student, pruner, _TRIMMED_SOURCES))
        else:
            students = [
                perturbed(
                    checkpoint.student, pruner, checkpoint.student.n_units > 0 or rng.random() < 0.6, rng
                )
            ]
        self._checkpoints += [self._resized(Checkpoint.of(student, pruner), luts, 1) for student in students]

    def _resized(self, checkpoint: Checkpoint, luts: float, steps: int = 3) -> Checkpoint:
        """With the same sums, and the addresses and entries of the price that gives this size."""
        usual = self._price_at(luts)
        for _ in range(steps):
            excess = checkpoint.luts * self._luts_per_estimate / luts
            # A slow core must not grow, and a lean one gains nothing from ever finer tables.
            least = (
                checkpoint.price
                if checkpoint.depth > 0.95 * self._depths.limit
                else min(usual / 3, checkpoint.price)
            )
            price = max(
                checkpoint.price * np.clip(excess**3, 0.5, 2 * max(usual / checkpoint.price, 1)), least
            )
            pruner = replace(self._pruner, price=price, haste=checkpoint.haste)
            student = (pruner.prune if excess > 1.2 else pruner.choose_addresses)(checkpoint.student)
            checkpoint = Checkpoint.of(fit(student, pruner.rows, 1), pruner)
        return checkpoint

    def _finish(self, checkpoint: Checkpoint) -> Compiled | None:
        rows, student = self._pruner.rows, checkpoint.student
        if self._rows.weighs_tail:
            rows = self._rows
            positions = replace(self._pruner, rows=rows).positions(student.addresses)
            student = fit(replace(student, positions=positions), rows, _STEPS_ON_ALL_ROWS)
        whole = rounded(student, rows, checkpoint.price, 1 / rows.gain(student.forward().margins))
        if not rows.loss(whole.student.forward().margins) < checkpoint.loss + _RUINOUS_LOSS:
            return None
        prices = np.full(len(student.knots), checkpoint.price)
        return self._compiled(Plan(whole, prices, prices, checkpoint.haste, {}))

    def _compiled(self, plan: Plan) -> Compiled:
        circuit = Circuit(plan, self._pruner.inputs, self._rows)
        model, loss = circuit.to_model(self._job)
        cost = self._job.cost_of(model)
        luts = cost.lut + math.ceil(self._pruner.upstream_luts(plan.rounded.student.is_read))
        self._cores.append(
            Compiled(replace(plan, kept=circuit.tables), model, luts, cost.latency_cycles, loss)
        )
        return self._cores[-1]

    def _polish(self, luts: float) -> None:
        """Chooses a few tables again at other prices, and keeps what the true loss and true count favour."""
        price, steps = self._price_at(luts), max(round(self._effort * _POLISHING / (luts + 20)), 2)

        def merit(core: Compiled, strictness: float, grace: int) -> tuple[int, float]:
            excess = core.luts - luts
            spent = strictness * excess if excess > 0 else 0.5 * max(excess, -0.1 * luts)
            return max(core.cycles, self._job.max_cycles + grace), core.loss + price * spent

        for step in progress("Polishing", range(steps + _SPARE_STEPS if self._cores else 0)):
            # A core that is over the limit or a cycle late is a good start, but must fit by the end.
            strictness, grace = 1.2 + 6 * min(step / steps, 1), int(step % 2 == 1 and step < 0.7 * steps)
            core = min(self._cores, key=partial(merit, strictness=strictness, grace=grace))
            if step >= steps and core.luts <= (self._job.max_luts or math.inf):
                break
            pressure = ((core.luts + 0.5) / luts) ** 3 * 1.3 ** max(step + 1 - steps, 0)
            self._compiled(self._varied(core, pressure))

    def _varied(self, core: Compiled, pressure: float) -> Plan:
        """The further `pressure` is from 1, the more tables are chosen again, to change the core's size."""
        plan, rng = core.plan, self._rng
        is_late = core.cycles > self._job.max_cycles
        share = min(abs(np.log(pressure)) * _SHARE_PER_PRESSURE + is_late * _SHARE_IF_LATE, 1)
        count = min(max(rng.binomial(len(plan.kept), share), rng.integers(1, 3)), len(plan.kept))
        changed = rng.choice(list(plan.kept), count, replace=False)
        scatter = _PRICE_SCATTER * min(2 / count, 1) ** 0.5
        factors = np.ones((2, len(plan.prices)))
        factors[:, changed] = np.clip(pressure, 0.5, 2) * rng.lognormal(0, scatter, (2, count))
        prices = plan.prices * factors[0]
        kept = {k: table for k, table in plan.kept.items() if k not in changed}
        haste = rng.choice(_HASTES) if is_late else plan.haste
        return Plan(plan.rounded, prices, prices * factors[1], haste, kept)
