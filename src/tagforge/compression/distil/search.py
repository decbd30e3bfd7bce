"""Finds the cores that a job wants, near its budget, by the compiler's own count of LUTs and cycles."""

import math
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from tagforge.compression.distil.annealing import Annealer, Limits
from tagforge.compression.distil.descent import Checkpoint
from tagforge.compression.distil.pruning import Pruner
from tagforge.compression.distil.rounding import rounded
from tagforge.compression.distil.size import Size
from tagforge.compression.distil.timing import Timing
from tagforge.compression.job import CompressionJob
from tagforge.compression.training_set import TrainingSet
from tagforge.ir.model import Model
from tagforge.system.progress import progress

# Effort is counted in moves and compilations, so that a seed gives the same core on any machine.
_STARTS, _TRIAL_MOVES, _MOVES, _MOVES_PER_COMPILATION = 3, 200, 1500, 20
_COMPILED_LUTS, _MOST_COMPILATIONS, _SPARE_COMPILATIONS, _ATTEMPTS = 1200, 10, 6, 4
_INPUTS_FOR_FULL_EFFORT, _LEAST_EFFORT = 16, 0.1
_LUTS_FOR_FEWER_STARTS = 250
# A small smooth student has dropped inputs that annealing would make cheap, so a larger one is squeezed.
_SMALL_LUTS, _HEADROOM, _PRICE_POWER = 66, 1.45, 1.3
_MOVES_PER_PRICE, _PACE = 60, 0.06
# In LUTs.
_HOT, _WARM = 0.3, 0.1
_PROBES, _RETIMING = 2, 1.015
# A core that is a cycle late often needs little to be in time, so that counts as this share of its LUTs.
_LATE_SHARE = 0.04
# Of a smooth student's estimated LUTs, annealing leaves about this share.
_ANNEALED_SHARE = 0.82
# The estimate also charges each further score's first term, which no adder takes.
_LUTS_PER_CLASS = 4.5
_NEAREST, _LEAST_EXCESS, _LUTS_FOR_UNITS = 4, 0.7, 100
# Without units and with them. Annealing cannot refit their weights, so a student must not lose much.
_MOST_EXCESS, _STIFFNESS = (1.35, 1.15), (1, 3)
_DOUBTFUL_CYCLES = 0.6
# What a start is charged for a cycle too many, in its LUTs' worth: if its estimate is in time, and if not.
_LATE_START_SHARES = (0.5, 3.0)
_MOST_FITTING, _CLASSES_LEEWAY = 6, 8
_HASTES = (1.0, 4.0)
# The caller judges on labelled rows, where a student loses less if its teacher is overtrained.
_AIMED_SHORTFALL, _AMPLE_SHORTFALL = 0.8, 0.5
# Shares of the size that is aimed at, and of the effort.
_OFFERED = ((0.15, 0.02), (0.25, 0.02), (0.45, 0.03), (0.75, 0.1), (1.0, 0.1), (1.35, 0.05), (1.8, 0.02))
_OFFERED_STEP, _FEWEST_LUTS = 1.6, 25
_NEAR_SHORTFALLS, _MOST_NEAR, _NEAR_EFFORT = (0.15, 4.0), 7, 0.06
# Upstream circuits come out a little larger or smaller once they are joined to the core.
_SHARES_BESIDE_UPSTREAM = (0.985, 0.97)
# In nats. Rounding at a high price can throw a student so far off that its sums overflow.
_RUINOUS_LOSS = 1.0


@dataclass(frozen=True, eq=False)
class Compiled:
    annealer: Annealer
    model: Model
    luts: int
    cycles: int

    @property
    def loss(self) -> float:
        return self.annealer.state.loss

    def beats(self, other: "Compiled") -> bool:
        return self.luts <= other.luts and self.cycles <= other.cycles and self.loss < other.loss


def _resizing(excess: float) -> float:
    """The loss that a student gains as it shrinks to a size by that factor, in that size's worth."""
    return math.log(excess) * (1 if excess > 1 else 0.5 * excess) + 0.3 * math.log(excess) ** 2


class Search:
    def __init__(
        self, job: CompressionJob, rows: TrainingSet, pruner: Pruner, checkpoints: list[Checkpoint]
    ) -> None:
        self._job, self._rows, self._pruner, self._checkpoints = job, rows, pruner, checkpoints
        self._rng = np.random.default_rng([job.seed, 2])
        self._cores: list[Compiled] = []
        self._effort = float(np.clip((len(pruner.inputs) / _INPUTS_FOR_FULL_EFFORT) ** 2, _LEAST_EFFORT, 1))
        # What the compiled cores have shown: their LUTs beyond the estimate, and how much fits in a cycle.
        self._surplus, self._timing = 0.0, Timing.of(job.target)
        self._hurried: set[Checkpoint] = set()

    def run(self) -> list[Model]:
        if self._job.max_luts:
            self._fill(self._job.max_luts)
        elif self._rows.is_squared:
            self._follow_closely()
        else:
            self._surround_the_allowed_loss()
        kept = [core for core in self._cores if not any(other.beats(core) for other in self._cores)]
        if self._job.max_luts and (fitting := sorted(filter(self._fits, kept), key=lambda core: core.loss)):
            kept = fitting[:_MOST_FITTING]
        return list(dict.fromkeys(core.model for core in sorted(kept, key=lambda core: core.luts)))

    def _shortfall(self, checkpoint: Checkpoint) -> float:
        student, pruner = checkpoint.student, replace(self._pruner, rows=self._rows)
        student = replace(student, positions=pruner.positions(student.addresses))
        return self._rows.shortfall(student.forward().margins, self._job.max_auc_loss)

    def _frontier(self) -> list[Checkpoint]:
        frontier = [
            checkpoint
            for checkpoint in self._checkpoints
            if not any(
                other.luts <= checkpoint.luts and other.loss < checkpoint.loss for other in self._checkpoints
            )
        ]
        return sorted(frontier, key=lambda checkpoint: checkpoint.luts)

    def _follow_closely(self) -> None:
        frontier = self._frontier()
        shortfalls = [self._shortfall(checkpoint) for checkpoint in frontier]
        low, high = _NEAR_SHORTFALLS
        last = next((k for k, shortfall in enumerate(shortfalls) if shortfall < low), len(frontier) - 1)
        first = next((k for k, shortfall in enumerate(shortfalls) if shortfall <= high), last)
        for k in progress("Distilling", np.unique(np.linspace(first, last, _MOST_NEAR).round().astype(int))):
            if annealer := self._annealer(frontier[k], frontier[k].price):
                self._finished(annealer, None, _NEAR_EFFORT)

    def _surround_the_allowed_loss(self) -> None:
        frontier = self._frontier()
        shortfalls = np.array([self._shortfall(checkpoint) for checkpoint in frontier])
        sizes = np.array([checkpoint.luts for checkpoint in frontier])
        # No student follows the noise of an overtrained teacher, so what is left of it is not chased.
        aimed = sizes[shortfalls <= max(_AIMED_SHORTFALL, 1.1 * shortfalls.min())].min()
        offered = [(share * aimed, effort) for share, effort in _OFFERED]
        while shortfalls.min() > _AIMED_SHORTFALL and offered[0][0] > _FEWEST_LUTS:
            offered.insert(0, (offered[0][0] / _OFFERED_STEP, offered[0][1]))
        for luts, effort in progress("Distilling", [own for own in offered if own[0] < 1.3 * sizes.max()]):
            for annealer in self._starts(luts, 1):
                margins = self._finished(annealer, luts, effort).annealer.state.margins
                if (
                    luts >= aimed
                    and self._rows.shortfall(margins, self._job.max_auc_loss) <= _AMPLE_SHORTFALL
                ):
                    return

    def _fill(self, most: int) -> None:
        """An attempt fails where the tables that the units read leave no room or time for the others."""
        luts = min(most, max(checkpoint.luts + checkpoint.own_luts / 2 for checkpoint in self._checkpoints))
        for attempt in range(_ATTEMPTS):
            effort, start = 0.4 if attempt else 1, luts
            if len(self._rows.margins) == 1 and self._job.max_cycles > 2 and not attempt:
                start = max(luts, min(_HEADROOM * luts, _SMALL_LUTS))
            most_excess = _MOST_EXCESS[0], _MOST_EXCESS[1] * luts / start
            if not (rivals := self._starts(start, _STARTS - (luts > _LUTS_FOR_FEWER_STARTS), most_excess)):
                return
            for annealer in rivals:
                annealer.price *= (start / luts) ** _PRICE_POWER
            annealer = self._winner(rivals, (start * luts) ** 0.5, effort)
            for share in _SHARES_BESIDE_UPSTREAM if self._job.upstream else ():
                self._finished(copy(annealer), share * luts, 0.2)
            known = len(self._cores)
            self._finished(annealer, luts, effort)
            cores = self._polished(self._cores[known:], luts)
            if any(map(self._fits, cores)):
                return
            if all(core.luts > most for core in cores):
                luts -= 0.15 * (luts - annealer.upstream_luts)

    def _fits(self, core: Compiled) -> bool:
        return core.luts <= (self._job.max_luts or math.inf) and core.cycles <= self._job.max_cycles

    def _starts(
        self, luts: float, count: int, most_excess: tuple[float, float] = _MOST_EXCESS
    ) -> list[Annealer]:
        """From the students that promise most at this size. Of several, one has no units."""

        def excess(checkpoint: Checkpoint) -> float:
            own = max(checkpoint.own_luts - _LUTS_PER_CLASS * (len(self._rows.margins) - 1), 1)
            return _ANNEALED_SHARE * own / max(luts - checkpoint.upstream_luts, 1e-3)

        def lateness(checkpoint: Checkpoint) -> float:
            return max(checkpoint.cycles(self._timing) - self._job.max_cycles, 0)

        def promise(checkpoint: Checkpoint) -> float:
            late, room = lateness(checkpoint), max(luts - checkpoint.upstream_luts, 1)
            return checkpoint.loss + price * room * (_resizing(excess(checkpoint)) + late + 2 * late**2)

        # Where units pay, a student without them was pruned at a far lower price than its size deserves.
        telling = self._frontier() if luts > _LUTS_FOR_UNITS else self._checkpoints
        near = sorted(telling, key=lambda own: abs(math.log(excess(own))))[:_NEAREST]
        price = math.exp(np.median([math.log(own.price * min(excess(own), 4) ** 1.5) for own in near]))
        for checkpoint in near[: count + 1]:
            for haste in _HASTES if lateness(checkpoint) and checkpoint not in self._hurried else ():
                pruner = replace(self._pruner, price=checkpoint.price, haste=haste)
                self._checkpoints.append(Checkpoint.of(pruner.prune(checkpoint.student), pruner))
                self._hurried |= {checkpoint, self._checkpoints[-1]}
        able = [own for own in self._checkpoints if excess(own) <= most_excess[own.student.n_units > 0]]
        ranked = sorted(able or [min(self._checkpoints, key=excess)], key=promise)
        ranked = [own for k, own in enumerate(ranked) if not any(map(own.resembles, ranked[:k]))]
        plain = [own for own in ranked if not own.student.n_units and excess(own) > _LEAST_EXCESS][
            : count > 1
        ]
        chosen = list(dict.fromkeys(plain + ranked))[:count]
        return list(filter(None, (self._annealer(checkpoint, price) for checkpoint in chosen)))

    def _winner(self, rivals: list[Annealer], luts: float, effort: float) -> Annealer:
        """After a short trial, in which each finds its own size. Annealing seldom saves a cycle."""
        ranks = []
        for annealer in rivals:
            self._anneal(annealer, effort * _TRIAL_MOVES, None, _HOT)
            size, late = annealer.size, 0
            if size.cycles > self._job.max_cycles - _DOUBTFUL_CYCLES:
                late = max(self._finished(copy(annealer), None, 0).cycles - self._job.max_cycles, 0)
            own, room = (max(each - size.upstream_luts, 1) for each in (size.luts, luts))
            changes = _resizing(own / room) * _STIFFNESS[bool(annealer.is_smooth and own > room)]
            changes += late * _LATE_START_SHARES[bool(size.cycles > self._job.max_cycles)]
            ranks.append(annealer.state.loss + annealer.price * room * changes)
        return rivals[int(np.argmin(ranks))]

    def _annealer(self, checkpoint: Checkpoint, price: float) -> Annealer | None:
        rows, student = self._pruner.rows, checkpoint.student
        whole = rounded(student, rows, price, 1 / rows.gain(student.forward().margins))
        if not rows.loss(whole.student.forward().margins) < checkpoint.loss + _RUINOUS_LOSS:
            return None
        inputs = self._pruner.inputs
        return Annealer(
            self._job, whole, inputs, self._rows, price, checkpoint.haste, self._timing, self._rng
        )

    def _limits(self, luts: float | None, strictness: float) -> Limits:
        return Limits(luts and luts - self._surplus, self._job.max_cycles, strictness)

    def _anneal(
        self,
        annealer: Annealer,
        moves: float,
        luts: float | None,
        temperature: float,
        strictness: float = 1.0,
    ) -> None:
        """While it cools, the price follows the size. In haste it would drop inputs, and not refine them."""
        moves, limits = self._effort * moves, self._limits(luts, strictness)
        turns, annealer.timing = math.ceil(moves / _MOVES_PER_PRICE), self._timing
        pace = _PACE * (1 + strictness)
        for turn in range(turns):
            if limits.luts is not None:
                size = annealer.size
                excess = (size.luts - size.upstream_luts + 1) / max(limits.luts - size.upstream_luts + 1, 1)
                annealer.price *= float(np.clip(excess, 1 - pace, 1 + pace))
            annealer.anneal(math.ceil(moves / turns), limits, temperature * (1 - 0.8 * turn / turns))

    def _finished(self, annealer: Annealer, luts: float | None, effort: float) -> Compiled:
        """A long search stops now and then, to hear from the compiler how good its estimates are."""
        moves = effort * _MOVES * (0.7 if annealer.is_smooth else 1)
        for _ in range(probes := round(_PROBES * effort * self._effort)):
            self._anneal(annealer, 0.7 * moves / probes, luts, _HOT, 0.2)
            self._finished(copy(annealer), luts, 0)
        self._anneal(annealer, (0.3 if probes else 1) * moves, luts, _HOT, 0.6)
        if annealer.is_smooth:
            annealer.round_exactly()
            self._anneal(annealer, 0.15 * moves, luts, _WARM)
            annealer.settle_units()
            if probes:
                self._finished(copy(annealer), luts, 0)
            self._anneal(annealer, moves := 0.25 * moves, luts, _HOT)
        annealer.round_exactly()
        self._anneal(annealer, 0.1 * moves, luts, _WARM)
        return self._compiled(annealer)

    def _compiled(self, annealer: Annealer, nudge: float = 0.0) -> Compiled:
        annealer.timing = self._timing
        model, size = annealer.model(nudge), annealer.size
        cost = self._job.cost_of(model)
        core = Compiled(copy(annealer), model, cost.lut + math.ceil(size.upstream_luts), cost.latency_cycles)
        self._cores.append(core)
        if self._job.max_luts:
            self._surplus += (core.luts - size.luts - self._surplus) / min(len(self._cores), 2)
        is_late, seems_late = (cycles > self._job.max_cycles for cycles in (core.cycles, size.cycles))
        if is_late != seems_late:
            self._timing = replace(
                self._timing, stage=self._timing.stage * _RETIMING ** (seems_late - is_late)
            )
        return core

    def _polished(self, cores: list[Compiled], luts: float) -> list[Compiled]:
        """Compiles after every few moves, and goes on from the core that the true loss and count favour."""
        own, last = list(cores), cores[-1].annealer
        price, room = last.price, max(luts - last.upstream_luts, 0)
        turns = round(self._effort * min(_COMPILED_LUTS / (room + 20), _MOST_COMPILATIONS))

        # In steps of the score. Its constant costs LUTs, and one that all classes share changes nothing.
        leeway = 0 if self._rows.is_squared else 1 if len(self._rows.margins) == 1 else _CLASSES_LEEWAY

        def merit(core: Compiled) -> float:
            late = _LATE_SHARE * room * strictness * max(core.cycles - self._job.max_cycles, 0)
            return core.loss / price + Limits(luts, strictness=strictness).cost(Size(core.luts, 0)) + late

        for turn in progress("Polishing", range(turns + _SPARE_COMPILATIONS)):
            if (spare := max(turn + 1 - turns, 0)) and any(map(self._fits, own)):
                break
            strictness = 1 + 4 * turn / max(turns, 3)
            core = own[-1] if spare > 1 else min(own, key=merit)
            annealer = copy(core.annealer)
            annealer.timing = self._timing
            surplus = (core.luts - annealer.size.luts + self._surplus) / 2 + spare * 0.01 * room
            limits = Limits(luts - surplus, self._job.max_cycles, strictness)
            annealer.anneal(_MOVES_PER_COMPILATION * (3 if spare else 1), limits, _WARM)
            own.append(self._compiled(annealer, self._rng.uniform(-1, 1) * leeway))
        return own
