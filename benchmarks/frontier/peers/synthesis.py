"""Counts an alkaid design by the rules that hold for our cores."""

import re
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from alkaid.codegen import RTLModel
from alkaid.trace.passes import add_surrogate, dead_code_elimin, fuse_ternary_adders
from alkaid.trace.pipeline import to_pipeline
from alkaid.types import CombLogic

from benchmarks.frontier.peers import front_end
from benchmarks.frontier.peers.pipelining import Placer, Plan, stage_count
from benchmarks.frontier.peers.problem import Problem
from tagforge.backends.names import interface
from tagforge.backends.project import Project
from tagforge.checks.closure import ClosedTwin, close_timing, map_project
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import Overflow
from tagforge.ir.model import Model, Output
from tagforge.target import Target
from tagforge.tools.rtl_sim import simulate_rtl
from tagforge.tools.yosys import Mapped

CLOCK_NS = Target().clock_ns
_TOP = "peer"
# The time that each attempt plans with, in clock periods. The plan's delays can err either way.
_ATTEMPTS = (1.08, *[1.0] * 7, 0.9, 0.9, 0.8, 0.8, 0.7, 0.6, 0.5)
_BOLDER_ATTEMPTS = (1.15, 1.25, 1.35, 1.5, 1.7, 2.0)
_ROOMY_ATTEMPTS = 3
_SIMULATED_ROWS = 4000
_FEW_SHIFT_REGISTERS = 3
_NO_SHIFT_REGISTER = '(* shreg_extract = "no" *)'


def used_bits(logic: CombLogic) -> list[tuple[int, int]]:
    """The lowest bit and the width that the design reads of each input."""
    return [(-int(q.kif.fractional), int(sum(q.kif))) for q in logic.inp_qint]


def with_three_input_adders(logic: CombLogic) -> CombLogic:
    return add_surrogate(dead_code_elimin(fuse_ternary_adders(logic)), _skip_op8_cost=True)


def _restated(verilog: str) -> str:
    """The same function, without the two forms that Yosys can map too deep for one cycle.

    Those are tables that merge with their neighbours, and subtractions with a borrow as a third operand.
    """
    upper = "[BW_ADD-1:ABS_SHIFT]"
    difference = f"wire [BW_ADD-1:0] whole = in0_ext - in1_ext; assign accum{upper} = whole{upper};"
    verilog = re.sub(r"assign accum.* - borrow;", difference, verilog)
    return verilog.replace("\nmodule table_", "\n(* keep_hierarchy *) module table_")


@dataclass
class Core:
    """alkaid's Verilog behind our ports and, with `log_bits`, our logarithms."""

    logic: CombLogic
    problem: Problem
    log_bits: int
    restated: bool = False

    @cached_property
    def shell(self) -> Model:
        """A model with the core's ports and nothing else, for the simulator to go by."""
        builder = Builder(self.problem.ports)
        wide = builder.shift(builder.subtract(builder.inputs[0], builder.inputs[1]), 32)
        wide = builder.add(wide, builder.inputs[0])
        outputs = []
        for k, (signed, whole, frac) in enumerate(q.kif for q in self.logic.out_qint):
            bits = max(1, signed + whole + frac)
            wire = builder.requantize(wide, 0, bool(signed), bits, overflow=Overflow.WRAP)
            outputs.append(Output(f"score_{k}", wire, frac))
        return builder.finish(_TOP, outputs)

    @cached_property
    def logarithms(self) -> tuple[Model, ClosedTwin]:
        shapes = front_end.shapes(self.problem.words["train"], self.log_bits)
        model = front_end.model(self.problem.ports, shapes, used_bits(self.logic))
        return model, close_timing(model, Target())

    def project(self, plan: Plan, shift_registers: bool) -> Project:
        stages = stage_count(plan)
        # The logarithms' output registers serve as the peer's input registers.
        pipeline = to_pipeline(
            Placer(self.logic).staged(plan), stages, verbose=False, reg_inp=not self.log_bits
        )
        with tempfile.TemporaryDirectory() as folder:
            RTLModel(pipeline, folder, "core", ternary_fuse=False).write(no_shreg=not shift_registers)
            paths = sorted(Path(folder, "src").rglob("*.v"))
            texts = [path.read_text() for path in paths if path.stem != "core_wrapper"]
        if self.log_bits:
            texts += self.logarithms[1].project.files.values()
        text = "\n".join([*texts, self._top_module(stages)])
        # Yosys ignores Vivado's attribute, and is told the same as for our delay lines.
        text = text.replace(f"output {_NO_SHIFT_REGISTER}", "output").replace(
            _NO_SHIFT_REGISTER, "(* keep *)"
        )
        return Project({"rtl/peer.v": _restated(text) if self.restated else text})

    def _top_module(self, stages: int) -> str:
        """Wires our ports to alkaid's packed ones, and adds the valid chain that it lacks."""
        names = interface(self.shell)
        inputs = zip(names.inputs, self.shell.inputs, strict=True)
        declared = [f"input [{port.type.bits - 1}:0] {name}" for name, port in inputs]
        for name, output in zip(names.outputs, self.shell.outputs, strict=True):
            declared.append(f"output [{self.shell.output_type(output).bits - 1}:0] {name}")
        results = [name for name, q in zip(names.outputs, self.logic.out_qint, strict=True) if sum(q.kif)]
        read = [(k, lowest, width) for k, (lowest, width) in enumerate(used_bits(self.logic)) if width]
        packed = [f"{names.inputs[k]}[{lowest + width - 1}:{lowest}]" for k, lowest, width in read]
        cycles, lines = stages + 1, []
        if self.log_bits:
            model, twin = self.logarithms
            cycles, packed = stages + twin.cost.latency_cycles, []
            for (_, _, width), output in zip(read, model.outputs, strict=True):
                lines.append(f"wire [{model.output_type(output).bits - 1}:0] {output.name};")
                lines.append(f"wire [{width - 1}:0] {output.name}_padded = {output.name};")
                packed.append(f"{output.name}_padded")
            pins = ", ".join(f".{name}({name})" for name in ("clk", *names.inputs, *interface(model).outputs))
            lines.append(f"{interface(model).top} logarithms (.in_valid(1'b0), .out_valid(), {pins});")
        words_in, words_out = (", ".join(fields[::-1]) for fields in (packed, results))
        lines = [
            f"module {_TOP} (input clk, input in_valid, output out_valid, {', '.join(declared)});",
            *lines,
            f"(* keep *) reg [{cycles - 1}:0] valid = 0;",
            f"always @(posedge clk) valid <= {{valid[{cycles - 2}:0], in_valid}};",
            f"assign out_valid = valid[{cycles - 1}];",
            f"core logic_ (.clk(clk), .model_inp({{{words_in}}}), .model_out({{{words_out}}}));",
            "endmodule\n",
        ]
        return "\n".join(lines)

    def measure(self) -> dict:
        """The shortest pipeline, with or without shift registers, whichever takes fewer LUTs."""
        plan, mapped = self._shortest_pipeline()
        shift_registers = True
        if _shift_registers(mapped) > _FEW_SHIFT_REGISTERS:
            other = map_project(self.project(plan, shift_registers=False), _TOP)
            if other.lut < mapped.lut and other.slowest_path_ns <= CLOCK_NS:
                mapped, shift_registers = other, False
        return self._simulated(plan, shift_registers, mapped)

    def measure_roomy(self) -> dict:
        """For designs too large to map often: all the cycles of the budget, and no shift registers."""
        placer = Placer(self.logic, cautious=True)
        for _ in range(_ROOMY_ATTEMPTS):
            plan = placer.deepest(Target().budget_cycles - 1, 1000 * CLOCK_NS)
            mapped = self._attempt(placer, plan, shift_registers=False)
            if mapped.slowest_path_ns <= CLOCK_NS:
                break
        return self._simulated(plan, False, mapped)

    def _simulated(self, plan: Plan, shift_registers: bool, mapped: Mapped) -> dict:
        words = self.problem.words["test"][:_SIMULATED_ROWS]
        expected = self.logic.predict(self.problem.signals(words, self.log_bits).astype(float), n_threads=1)
        figures = _figures(self.project(plan, shift_registers), mapped, self.shell, words, expected)
        return figures | {"logarithm_lut": self.logarithms[1].mapped.lut if self.log_bits else 0}

    def _attempt(self, placer: Placer, plan: Plan, shift_registers: bool) -> Mapped:
        mapped = map_project(self.project(plan, shift_registers), _TOP)
        print(f"    {stage_count(plan)} stages: {mapped.lut} LUTs, {mapped.slowest_path_ns} ns", flush=True)
        placer.learn(plan, {name: ns for name, ns in mapped.path_ns_by_register.items() if ns > CLOCK_NS})
        return mapped

    def _shortest_pipeline(self) -> tuple[Plan, Mapped]:
        """Ends with a pipeline that meets the clock, where none with fewer stages was found to."""
        placer, tried = Placer(self.logic), dict[Plan, Mapped]()

        def meets_clock(plan: Plan) -> bool:
            if plan not in tried:
                tried[plan] = self._attempt(placer, plan, shift_registers=True)
            return tried[plan].slowest_path_ns <= CLOCK_NS

        plans = (placer.balanced(1000 * CLOCK_NS * periods) for periods in _ATTEMPTS)
        if (best := next(filter(meets_clock, plans), None)) is None:
            raise RuntimeError("No pipeline meets the clock.")
        for periods in _BOLDER_ATTEMPTS:
            plan = placer.balanced(1000 * CLOCK_NS * periods)
            if (
                stage_count(plan) < min(map(stage_count, tried))
                and stage_count(plan) == stage_count(best) - 1
            ):
                best = plan if meets_clock(plan) else best
        return best, tried[best]


def measure_model(model: Model, problem: Problem) -> dict:
    """An integer model through our own Verilog back end."""
    twin = close_timing(model, Target())
    words = problem.words["test"][:_SIMULATED_ROWS]
    return _figures(twin.project, twin.mapped, model, words, model.to_values(model.evaluate(words)))


def _shift_registers(mapped: Mapped) -> int:
    return sum(count for cell, count in mapped.cells.items() if cell.startswith("SRL"))


def _figures(project: Project, mapped: Mapped, model: Model, words: np.ndarray, expected: np.ndarray) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        project.write(Path(folder))
        run = simulate_rtl(Path(folder), model, words)
    if not np.array_equal(model.to_values(run.words), expected):
        raise RuntimeError("The Verilog differs from its emulator.")
    return {
        "lut": mapped.lut,
        "of_which_srl": _shift_registers(mapped),
        "ff": mapped.ff,
        "latency_cycles": run.latency_cycles,
        "latency_ns": round(run.latency_cycles * CLOCK_NS, 2),
        "slowest_path_ns": mapped.slowest_path_ns,
        "meets_clock": mapped.slowest_path_ns <= CLOCK_NS,
    }
