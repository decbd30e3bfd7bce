"""A VHDL design instantiates the Verilog core through its package."""

import hashlib

from mixed_language import bus, harness_from_vhdl, needs_ghdl, play, run
from random_models import random_words

from tagforge.backends.top import Top, fields
from tagforge.backends.verilog import verilog_project
from tagforge.backends.vhdl import vhdl_project
from tagforge.circuits.output_types import with_output_types
from tagforge.compiler.cost import core_cost
from tagforge.ir import storage
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.target import Target

NAMES = ["signal", "Range", "abs", "std_logic", "CLK", "work", "pt", "pt_t", "latency"]
HARNESS = """
library ieee;
use ieee.std_logic_1164.all;
use work.x_entity_pkg.all;
entity harness is
    port (clk : in std_logic := '0'; given : in std_logic_vector({given} downto 0) := (others => '0');
          seen : out std_logic_vector({seen} downto 0));
end;
architecture rtl of harness is
    constant pt : x_entity_pt_t := "1111111";
begin
    assert x_entity_model_hash = x"{digest}" and x_entity_latency_cycles = {latency} severity failure;
    assert x_entity_pt_frac = 2 and x_entity_x_Range_signed and not x_entity_pt_signed severity failure;
    core : x_entity port map (clk => clk, in_valid => given({given}), out_valid => seen({seen}), {ports});
end;
"""


@needs_ghdl
def test_the_component_gives_the_models_words_after_the_stated_latency(tmp_path):
    builder = Builder([Port(name, FixedType(k % 2 == 1, 1 + k, 2)) for k, name in enumerate(NAMES)])
    sums = builder.dense(builder.inputs, [range(1, 10), [-1] * 9], [5, 0])
    model = with_output_types(builder.finish("entity", scores([*sums, 2], 2)), ["ap_fixed<20,16>"])
    top, latency = Top.of(model), core_cost(model, Target()).latency_cycles
    verilog_project(model, Target()).write(tmp_path)
    vhdl_project(model, Target(), latency).write(tmp_path)
    inputs, outputs = ([port.type.bits for port in ports] for ports in (top.inputs, top.outputs))
    ports = [
        f"{port.name} => {name}({high} downto {low})"
        for name, ports in (("given", top.inputs), ("seen", top.outputs))
        for port, high, low in fields(ports)
    ]
    digest = hashlib.sha256(storage.dumps(model).encode()).hexdigest()
    values = {"given": sum(inputs), "seen": sum(outputs), "digest": digest, "latency": latency}
    (tmp_path / "harness.vhd").write_text(HARNESS.format(ports=", ".join(ports), **values))
    sources = ["vhdl/x_entity_pkg.vhd", "harness.vhd"]
    run(["ghdl", "-c", "--std=08", *sources, "-r", "harness"], tmp_path)

    words = random_words(model, 50)
    stimulus = [bus([*row, 1], [*inputs, 1]) for row in words] + [0] * latency
    design = [harness_from_vhdl(sources, [top.name], tmp_path), tmp_path / "rtl/x_entity.v"]
    seen = play(design, stimulus, sum(inputs) + 1, sum(outputs) + 1, tmp_path)
    assert seen[latency:] == [bus([*row, 1], [*outputs, 1]) for row in model.evaluate(words)]
