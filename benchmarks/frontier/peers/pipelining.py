"""Places an alkaid design's registers by the compiler's delays.

alkaid's own delay model follows Vivado, where adding a constant and a ReLU take no time. Judged by
ours, its stages would be uneven, and the peer would lose cycles to our rules and not to our method.
"""

import re
from math import log2

from alkaid.trace.passes.order import canon_sort_map
from alkaid.types import CombLogic, Op

from tagforge.compiler.device import device_for
from tagforge.target import Target

# Per operation: its stage, counted from 1, and the picoseconds into that stage at which it ends.
Plan = tuple[tuple[int, int], ...]

DELAYS = device_for(Target().part).delays
_OVERHEAD_PS = DELAYS.clock_to_q + DELAYS.setup + DELAYS.detour
STAGE_PS = 1000 * Target().usable_ns - _OVERHEAD_PS
_LUT = DELAYS.net + DELAYS.net_per_doubling + DELAYS.lut
_ADDER = _LUT + DELAYS.dedicated_net + DELAYS.carry_from_data
_SUMS = {0: _ADDER, 1: _ADDER, 4: _ADDER - DELAYS.lut, 11: _ADDER + _LUT}
# By opcode: negation, ReLU, multiplexer, and the bitwise ones. Several of those fit a LUT.
_OTHERS = {-2: _ADDER, 2: _LUT, 6: _LUT // 2, 9: _LUT // 2, 10: _LUT // 2}
_CONSTANT = 5
_REGISTER = re.compile(r"(?:INTERNAL_logic([1-9]\d*)_inp|model_out)\[(\d+)\]")


def _delay(op: Op, ops: list[Op]) -> int:
    if op.opcode in (0, 1) and op.cost == 0:  # The operands do not overlap.
        return 0
    if op.opcode == 8:  # Each bit of a table's address goes to all its bits.
        return DELAYS.net + round(DELAYS.net_per_doubling * log2(max(op.cost, 1))) + DELAYS.lut
    if op.opcode not in _SUMS:
        return _OTHERS.get(op.opcode, 0)
    # The carries of chained adders ripple side by side, so only half of each chain counts.
    delay = _SUMS[op.opcode] + (sum(op.qint.kif) - 1) // 8 * DELAYS.carry_from_carry // 2
    if op.opcode == 1:
        minuend, subtrahend = (ops[k].qint.step for k in op.input_ids)
        delay += _LUT * (subtrahend * 2.0 ** op.data[0] < minuend)  # The lowest bits form a borrow.
    return delay


def _cautious_delay(op: Op, ops: list[Op]) -> int:
    """Signs make adders of operands that do not overlap, and a wide table may take two LUTs in a row."""
    if op.opcode == 8 and sum(ops[op.input_ids[0]].qint.kif) > 6:
        return 2 * _LUT
    if op.opcode == 1 or (op.opcode == 0 and any(ops[k].qint.min < 0 for k in op.input_ids)):
        op = op._replace(cost=1)
    return _delay(op, ops)


class Placer:
    """Plans stages, and learns from each mapped netlist which operations end later than planned."""

    def __init__(self, logic: CombLogic, cautious: bool = False) -> None:
        self.logic = logic
        self._delays = [(_cautious_delay if cautious else _delay)(op, logic.ops) for op in logic.ops]
        self._lateness = [0] * len(logic.ops)

    def earliest(self, stage_ps: float) -> Plan:
        """Each operation goes into the earliest stage that has time for it."""
        plan: list[tuple[int, int]] = []
        for op, delay, lateness in zip(self.logic.ops, self._delays, self._lateness, strict=True):
            stage, start = max((plan[k] for k in op.input_ids), default=(1, 0))
            fits = not start or not delay or start + delay + lateness <= stage_ps
            plan.append((stage, start + delay) if fits else (stage + 1, delay))
        return tuple(plan)

    def balanced(self, stage_ps: float) -> Plan:
        """As few stages as `earliest` needs, each as short as can be."""
        plan = self.earliest(stage_ps)
        while stage_ps > _ADDER and stage_count(tighter := self.earliest(stage_ps - 25)) == stage_count(plan):
            plan, stage_ps = tighter, stage_ps - 25
        return plan

    def deepest(self, stages: int, stage_ps: float) -> Plan:
        """The shortest stages of which `stages` suffice or, if none do, those of `stage_ps`."""
        plans = map(self.earliest, range(_ADDER, round(stage_ps), 25))
        return next((plan for plan in plans if stage_count(plan) <= stages), self.earliest(stage_ps))

    def staged(self, plan: Plan) -> CombLogic:
        """Restates the latencies so that alkaid cuts where the plan does."""
        ops = [op._replace(latency=float(stage)) for op, (stage, _) in zip(self.logic.ops, plan, strict=True)]
        return self.logic._replace(ops=ops)

    def learn(self, plan: Plan, late_ns: dict[str, float]) -> None:
        """`late_ns` has the paths into the register bits that missed the clock."""
        layouts = self._register_layouts(plan)
        for name, ns in late_ns.items():
            if not (found := _REGISTER.fullmatch(name)):
                continue
            k = layouts[int(found[1] or 0) - 1][int(found[2])]
            while not self._delays[k] and self.logic.ops[k].input_ids:
                k = max(self.logic.ops[k].input_ids, key=plan.__getitem__)
            self._lateness[k] = max(self._lateness[k], round(1000 * ns) - _OVERHEAD_PS - plan[k][1])

    def _register_layouts(self, plan: Plan) -> list[list[int]]:
        """After each stage, the operation behind every bit of alkaid's one packed register."""
        ops, outputs = self.logic.ops, self.logic.out_idxs
        last_read = [stage for stage, _ in plan]
        for op, (stage, _) in zip(ops, plan, strict=True):
            for k in op.input_ids:
                last_read[k] = max(last_read[k], stage)
        for k in outputs:
            last_read[k] = stage_count(plan)
        order = [k for k in canon_sort_map(self.staged(plan)) if ops[k].opcode != _CONSTANT]
        layouts = [
            [k for k in order if plan[k][0] <= stage < last_read[k] for _ in range(sum(ops[k].qint.kif))]
            for stage in range(1, stage_count(plan))
        ]
        results = zip(outputs, self.logic.out_qint, strict=True)
        return [*layouts, [k for k, qint in results for _ in range(sum(qint.kif))]]


def stage_count(plan: Plan) -> int:
    return max(plan)[0]


def likely_stages(logic: CombLogic) -> int:
    return stage_count(Placer(logic).earliest(STAGE_PS))
