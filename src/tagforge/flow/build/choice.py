"""Chooses the core among the candidates, on the validation set."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from tagforge.checks.agreement import CHANCE_SIGMAS, imitation_faults
from tagforge.checks.budget import budget_flags, nearest_budget
from tagforge.compiler.cost import Cost, core_cost
from tagforge.compiler.device import device_for
from tagforge.errors import InputError
from tagforge.fidelity import FEWEST_JUDGED_ROWS, Reference
from tagforge.flow.build.candidates import ROUNDED, Candidate, compressed, rounded, uncompressed
from tagforge.flow.build.constituents import whole_core
from tagforge.flow.build.outputs import with_decisions
from tagforge.flow.build.size import is_far_too_large, suits_a_twin
from tagforge.flow.build.tail import shares_kept
from tagforge.flow.build.task import Goal, Task, core_margins
from tagforge.flow.build.trigger import TriggerSetting
from tagforge.ir.model import Model
from tagforge.metrics import KEPT_TAIL_EFFICIENCY, Power
from tagforge.reports import physics
from tagforge.system.progress import progress
from tagforge.taggers.floats import FloatEnsemble, FloatModel
from tagforge.target import Target

# The smallest of many candidates is the luckiest too, so each must pass by this many standard errors.
_SAFETY_SIGMAS = 1
# A method's candidates rise in size, and those beyond its first faithful ones need no price.
_PRICED_PER_METHOD = 2
# A second try at a limit on LUTs aims this share lower than the first one suggests.
_SPARE_SHARE = 0.02


@dataclass(frozen=True)
class Core:
    """A candidate with its decisions and its cost, which is None if it is too large for the compiler.

    `faults` say why it misses the goal. One that `only_gains` misses it by having too high an AUC, and in
    nothing else. The other figures are from the validation set.
    """

    candidate: Candidate
    model: Model
    cost: Cost | None
    faults: tuple[str, ...] = ()
    relative_error: float = 0.0
    auc: float | None = None
    auc_loss: float | None = None
    auc_loss_error: float | None = None
    signal_efficiency_kept: float | None = None
    only_gains: bool = False
    trigger: TriggerSetting | None = None

    @property
    def is_compressed(self) -> bool:
        return self.candidate.tolerance is None

    @property
    def lut(self) -> float:
        return self.cost.lut if self.cost else math.inf

    def share_of_budget(self, target: Target) -> float:
        if self.cost is None:
            return math.inf
        cycles = self.cost.latency_cycles / max(target.latency_cycles or target.budget_cycles, 1)
        return max(self.cost.lut / (target.max_luts or math.inf), cycles)


def make_cores(task: Task) -> list[Core]:
    if task.goal is Goal.KEEP:
        return [_priced(uncompressed(task), task)]
    validation = _Validation(task)
    if task.goal is Goal.FAITHFUL:
        cores = [validation.judged(_priced(each, task)) for each in _faithful_candidates(task, validation)]
    else:
        cores, limit = _lossy_cores(task, task.options.max_luts, validation), task.options.max_luts
        # Compression can only guess what a flat cut will take, and features that wait for each other.
        is_guessed = task.extractor or task.options.flat_efficiency
        if (
            limit
            and cores
            and is_guessed
            and 0 < (excess := min(core.lut for core in cores) - limit) < limit / 2
        ):
            cores += _lossy_cores(task, max(int(limit - excess - _SPARE_SHARE * limit), 1), validation)
    return cores + [validation.judged(core) for core in _uncompressed_rival(task, cores)]


def _lossy_cores(task: Task, aimed_luts: int | None, validation: "_Validation") -> list[Core]:
    candidates = compressed(replace(task, options=replace(task.options, max_luts=aimed_luts)))
    priced = (_priced(each, task) for each in progress("Pricing candidates", candidates))
    cores = [core for core in map(validation.judged, priced) if core.cost]
    working = [core for core in cores if core.relative_error < 1]
    # A large model as it is would miss such a budget too, after minutes of compiling.
    return working or (cores if task.goal is Goal.BEST_WITHIN_LUTS else [])


def choose_core(cores: Sequence[Core], task: Task, notes: list[str]) -> Core:
    """Where a loss was accepted, the budget goes before the power. Faithfulness is never given up."""
    target, wanted = task.options.target, [core for core in cores if not core.faults]
    chosen = _first(wanted or cores, task, best=not wanted or target.max_luts is not None)
    fits = chosen.share_of_budget(target) <= 1
    stronger = [core for core in cores if core.only_gains and core.share_of_budget(target) <= 1]
    if stronger and (chosen.faults or not fits):
        chosen = min(stronger, key=lambda core: core.relative_error)
        notes.append(
            "The core is stronger than its float model, which is probably overtrained. "
            "It is the closest to that model of those that lose no power."
        )
    elif task.goal is Goal.FAITHFUL and not fits:
        notes.append(
            "No core that is faithful to the model is known to fit. "
            "--max-auc-loss, or --max-luts alone, accepts one that is not."
        )
    elif chosen.faults:
        notes.append(
            f"The model is too large to build as it is. Of the best smaller core, {chosen.faults[0]}."
        )
    elif not fits and (weaker := _first(cores, task, best=True)).share_of_budget(target) <= 1:
        notes.append(_power_given_up(weaker, chosen, target))
        chosen = weaker
    elif task.goal is not Goal.KEEP and not any(core.is_compressed for core in wanted):
        notes.append(_why_uncompressed(cores, task))
    notes += chosen.candidate.notes
    return chosen


def confirmed(core: Core, cores: Sequence[Core], task: Task, notes: list[str]) -> tuple[Core, list[Core]]:
    """The test set may veto a core that seemed faithful. It chooses no other: the model is kept as it is."""
    if task.goal is not Goal.FAITHFUL or not core.is_compressed or not task.rows.test:
        return core, list(cores)
    agreement = task.test_reference.agreement(partial(core_margins, core.model))
    if not agreement.faults(CHANCE_SIGMAS):
        return core, list(cores)
    kept = [each for each in cores if not each.is_compressed] or [
        _Validation(task).judged(_priced(uncompressed(task), task))
    ]
    return choose_core(kept, task, notes), kept


def describe_search(cores: Sequence[Core], chosen: Core, task: Task) -> physics.Search:
    if task.goal is Goal.KEEP:
        return physics.Search()
    figures = ("relative_error", "auc_loss", "auc_loss_error", "signal_efficiency_kept")
    frontier = [
        physics.FrontierPoint(
            method=core.candidate.method,
            origin="netlist" if device_for(task.options.part) else "estimate",
            lut=core.cost.lut,
            latency_cycles=core.cost.latency_cycles,
            validation_auc=core.auc,
            chosen=core is chosen,
            **{name: getattr(core, name) for name in figures},
        )
        for core in cores
        if core.cost
    ]
    best = "best" if task.is_trained else "closest"
    smallest = "faithful" if task.goal is Goal.FAITHFUL else "smallest"
    return physics.Search(
        rows=len(task.rows.validation or ()),
        float_validation_auc=chosen.auc and chosen.auc + (chosen.auc_loss or 0.0),
        rule=best if chosen.faults or task.options.max_luts else smallest,
        frontier=frontier,
    )


class _Validation:
    def __init__(self, task: Task) -> None:
        rows = task.rows
        assert rows.training and rows.validation and not isinstance(task.tagger, Model)
        reference = partial(Reference, task.margins, is_classifier=task.tagger.is_classifier)
        self._task = task
        self._seen: Reference | None = None
        if task.goal is Goal.FAITHFUL:
            self._reference = reference(rows.validation)
            # The training set is no fair test, but reaches further into the tail.
            self._seen = reference(rows.training)
        else:
            # The test set may be larger, and would then judge thresholds that few of these rows pass.
            self._reference = reference(
                rows.validation, into_the_tail=False, resolving_rows=FEWEST_JUDGED_ROWS
            )
        self._power = Power(self._reference.margins, self._reference.rows)

    def is_faithful(self, candidate: Candidate) -> bool:
        assert self._seen is not None
        scorer = partial(core_margins, candidate.model)
        return not any(
            each.agreement(scorer).faults(-_SAFETY_SIGMAS) for each in (self._reference, self._seen)
        ) and self._seen.holds_near_thresholds(scorer)

    def judged(self, core: Core) -> Core:
        rows, task = self._reference.rows, self._task
        margins = core_margins(core.model, rows)
        agreement = self._reference.agreement(
            lambda own: margins if own is rows else core_margins(core.model, own)
        )
        core = replace(core, relative_error=agreement.relative_error)
        faults = imitation_faults(task.binding(agreement), 0, judged_by_auc=task.goal is Goal.WITHIN_AUC_LOSS)
        if rows.labels is not None:
            power = Power(margins, rows)
            (loss, error), shares = power.loss_from(self._power), shares_kept(power, self._power)
            rate, kept = min(shares.items(), key=lambda item: item[1])
            core = replace(
                core,
                auc=power.auc,
                auc_loss=loss,
                auc_loss_error=error,
                signal_efficiency_kept=shares[max(shares)],
            )
            allowed = task.options.allowed_loss - _SAFETY_SIGMAS * error
            keeps_power = loss <= allowed and kept >= KEPT_TAIL_EFFICIENCY
            if task.goal is Goal.WITHIN_AUC_LOSS and not (keeps_power and -loss <= allowed):
                core = replace(core, only_gains=keeps_power and core.is_compressed and not faults)
                faults.insert(
                    0,
                    f"the validation AUC changes by {-loss:+.4f} ± {error:.4f} and {kept:.0%} of the signal "
                    f"at {100 * rate:g}% QCD efficiency is kept",
                )
        is_exempt = task.goal is Goal.FAITHFUL or not core.is_compressed
        return core if is_exempt else replace(core, faults=tuple(faults))


def _faithful_candidates(task: Task, validation: _Validation) -> list[Candidate]:
    found: list[Candidate] = []
    counts: Counter[str] = Counter()
    for candidate in progress("Judging candidates", compressed(task)):
        if counts[candidate.method] < _PRICED_PER_METHOD and validation.is_faithful(candidate):
            counts[candidate.method] += 1
            found.append(candidate)
    if isinstance(task.tagger, FloatModel) and not (task.options.methods or is_far_too_large(task.tagger)):
        found += list(rounded(task, validation.is_faithful))[-1:]
    return found


def _uncompressed_rival(task: Task, cores: list[Core]) -> list[Core]:
    """It may be missing only where a compressed core can be built."""
    if any(core.cost and core.candidate.method == ROUNDED for core in cores):
        # That is the same structure with shorter words.
        return []
    sizes = [core.lut for core in cores if not core.faults and core.cost]
    is_far = is_far_too_large(task.tagger) or (task.is_trained and isinstance(task.tagger, FloatEnsemble))
    if is_far and (sizes or (cores and task.goal is not Goal.FAITHFUL)):
        return []
    if not sizes:
        return [_priced(uncompressed(task), task)]
    with suppress(InputError):
        # A core has about a LUT or more per term, so a far larger rival is not worth its price.
        rival = _priced(uncompressed(task), task, 4 * (task.options.max_luts or min(sizes)))
        return [rival] if rival.cost else []
    return []


def _priced(candidate: Candidate, task: Task, most_luts: float = math.inf) -> Core:
    model, trigger = with_decisions(candidate.model, task)
    cost = cost_of(whole_core(model, task), task.options.target, most_luts)
    return Core(candidate, model, cost, trigger=trigger)


def cost_of(model: Model, target: Target, most_luts: float = math.inf) -> Cost | None:
    return core_cost(model, target) if suits_a_twin(model, target, most_luts) else None


def _first(cores: Sequence[Core], task: Task, best: bool) -> Core:
    """Of those that fit, the `best` or else the smallest. If none fits, the nearest.

    A user's model holds choices that labels do not show, so its best core is the closest to it.
    """

    def rank(core: Core) -> tuple[float, ...]:
        weakness = -core.auc if task.is_trained and core.auc else core.relative_error
        merit = (weakness, core.lut) if best else (core.lut, weakness)
        return max(core.share_of_budget(task.options.target), 1.0), *merit

    return min(cores, key=rank)


def _power_given_up(built: Core, keeping: Core, target: Target) -> str:
    note = (
        f"No core within the budget keeps the float model's power. Of the best that fits, {built.faults[0]}."
    )
    if keeping.cost is None:
        return note
    needed = budget_flags(nearest_budget(keeping.cost.latency_cycles, keeping.cost.lut, None, target))
    return f"{note} The nearest budget that keeps the power is {needed}."


def _why_uncompressed(cores: Sequence[Core], task: Task) -> str:
    if task.goal is Goal.FAITHFUL:
        return (
            "No smaller core is shown to be faithful to the model, so it is kept as it is. "
            "--max-auc-loss or --max-luts accepts a loss."
        )
    smaller = [core for core in cores if core.is_compressed]
    if not smaller:
        return "Compression gave no working tagger, so the model is kept as it is."
    closest = min(smaller, key=lambda core: core.relative_error)
    return (
        "No compressed core keeps the float model's power, so the model is kept as it is. "
        f"Of the closest, with {closest.lut:,} LUTs, {closest.faults[0]}: --max-luts builds such a core."
    )
