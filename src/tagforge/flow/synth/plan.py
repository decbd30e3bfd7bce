"""From the options of `synth` to its steps and their tools, before anything runs."""

from tagforge.errors import InputError
from tagforge.flow.synth.options import SynthOptions
from tagforge.system import process
from tagforge.tools.vendor import STEPS, VIVADO, Step, Tool, first_hls_tool, require_tool

_ACTIONS = tuple(dict.fromkeys(step.action for step in STEPS))


def plan_steps(options: SynthOptions) -> dict[Step, Tool | None]:
    """A step has no tool if it belongs to a twin that nobody asked for, and Vivado is missing."""
    tool, through = options.tool, options.through
    if tool == "yosys":
        return {}
    design = "rtl" if tool == VIVADO else options.design
    actions = _ACTIONS[: _ACTIONS.index(through or ("route" if design == "rtl" else "export")) + 1]
    steps = [step for step in STEPS if step.action in actions and design in (None, "both", step.design)]
    if not steps:
        raise InputError(f"The Verilog twin has no step {through}. Give --through export or route.")
    hls = None if design == "rtl" else require_tool(tool) if tool else first_hls_tool()
    wants_vivado = any(step.needs_vivado for step in steps)
    can_do_without = design is None and "route" not in actions and not process.find_program(VIVADO)
    vivado = require_tool(VIVADO) if wants_vivado and not can_do_without else None
    return {step: vivado if step.needs_vivado else hls for step in steps}
