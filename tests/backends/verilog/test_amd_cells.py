"""The netlist is legal in a slice, counted as written, and right with Yosys's models of the cells."""

import re
import shutil
from collections import defaultdict
from graphlib import TopologicalSorter

import numpy as np
import pytest
from random_cores import forest_core, lane_core, network_core, table_core
from random_models import random_graph, random_words, side_by_side

from tagforge.backends.names import interface
from tagforge.backends.verilog import verilog_project
from tagforge.checks.twin import compiled_twin, measure_twin
from tagforge.compiler.cost import core_cost
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.ir.storage import model_hash
from tagforge.system import process
from tagforge.target import Target
from tagforge.tools.yosys import run_yosys

COMMON = {"LUT2", "LUT3", "LUT4", "LUT5", "LUT6", "LUT6_2", "MUXF7", "MUXF8", "FDRE"}
OUTPUTS = ("O", "O5", "O6", "CO", "Q")


def wide_table():
    builder = Builder([Port("x", FixedType(False, 9, 0))])
    return builder.finish("wide", scores([builder.table(0, np.random.default_rng(0).integers(0, 4, 512))], 0))


MIXED = side_by_side([wide_table(), network_core(0, 4), forest_core(0, 6), table_core(0, 2), random_graph(3)])
CASES = {
    "UltraScale+": (MIXED, Target(latency_cycles=20), COMMON | {"CARRY8", "MUXF9", "SRL16E"}),
    "7 series": (MIXED, Target("xc7k325tffg900-2", 200, latency_cycles=30), COMMON | {"CARRY4", "SRLC32E"}),
    "folded": (lane_core(4, 2, bits=5), Target("xcku040-ffva1156-2-e", 240, ii=2), {"CARRY8", "LUT6_2"}),
}


@pytest.fixture(scope="module", params=CASES)
def built(request, tmp_path_factory):
    model, target, kinds = CASES[request.param]
    folder = tmp_path_factory.mktemp("netlist")
    verilog_project(model, target).write(folder)
    return model, target, kinds, folder / "netlist" / f"{interface(model).top}.v"


def instances(text):
    """Each cell's type, and the nets on each of its pins, lowest first."""

    def nets(expression):
        if span := re.fullmatch(r"(\w+)\[(\d+):(\d+)\]", expression):
            return [f"{span[1]}[{k}]" for k in range(int(span[3]), int(span[2]) + 1)]
        return re.findall(r"[^{},\s]+", expression)[::-1]

    found = re.findall(r"^ +([A-Z][A-Z\d_]+) (?:#\S+ )?\w+_cell \((.*?)\);", text, re.M | re.S)
    return [
        (kind, {pin: nets(e) for pin, e in re.findall(r"\.(\w+)\((.*?)\)", pins, re.S)})
        for kind, pins in found
    ]


def slice_faults(text):
    cells, faults = instances(text), []
    drivers, readers = {}, defaultdict(list)
    for number, (kind, pins) in enumerate(cells):
        for pin, own in pins.items():
            for place, net in enumerate(own):
                if pin in OUTPUTS:
                    drivers[net] = kind, pin, place, number
                else:
                    readers[net].append((kind, pin))
    for kind, pins in cells:
        if kind == "LUT6_2" and pins["I5"] != ["1'b1"]:
            faults.append("two outputs need I5 high")
        for (net,) in (pins["I0"], pins["I1"]) if kind.startswith("MUXF") else ():
            below = r"LUT\d" if kind == "MUXF7" else f"MUXF{int(kind[-1]) - 1}"
            if not re.fullmatch(below, drivers[net][0]) or len(readers[net]) > 1:
                faults.append("a multiplexer needs cells of its own below it")
        for (net,) in (pins[pin] for pin in ("CI", "CYINIT") if pin in pins):
            # A carry from the fabric would need the bypass pin that the first DI may use.
            if net in drivers and (
                drivers[net][:3] != (kind, "CO", int(kind[-1]) - 1) or len(readers[net]) > 1
            ):
                faults.append("a carry comes from the top of the cell below")
    for net, (kind, pin, *_) in drivers.items():
        if pin == "CO" and any(reader != (kind, "CI") for reader in readers[net]):
            faults.append("a sum and its carry cannot both leave a site")
        if kind == "FDRE" and len(readers[net]) > 16:
            faults.append("a register has too many readers")
    logic = {n: pins for n, (kind, pins) in enumerate(cells) if not kind.startswith(("FD", "SRL"))}
    reads = {
        n: [net for pin, own in pins.items() if pin not in OUTPUTS for net in own]
        for n, pins in logic.items()
    }
    TopologicalSorter(
        {n: [drivers[net][3] for net in own if net in drivers] for n, own in reads.items()}
    ).prepare()
    return faults


def test_the_cells_are_the_familys_and_legal_in_a_slice(built):
    _, _, kinds, source = built
    found = {kind for kind, _ in instances(source.read_text())}
    assert kinds <= found
    assert found.isdisjoint({"CARRY4"} if "CARRY8" in kinds else {"CARRY8", "MUXF9"})
    assert slice_faults(source.read_text()) == []


def test_an_illegal_netlist_is_noticed():
    model, target, _ = CASES["UltraScale+"]
    text = verilog_project(model, target).files["netlist/batch.v"]
    register = re.search(r"stage0__\d+", text)[0]
    for pattern in (r"(\.I5\()1'b1", r"(MUXF7 \w+ \(\.I0\()\w+", r"(\.CI\()1'b0"):
        assert slice_faults(re.sub(pattern, rf"\g<1>{register}", text, count=1))


def test_the_figures_are_those_of_the_file(built):
    model, target, _, source = built
    compiled, measured = compiled_twin(model, target), measure_twin(source.parents[1], model, target)
    for figure in ("origin", "lut", "lut_sites", "ff", "slowest_path_ns"):
        assert getattr(compiled, figure) == getattr(measured, figure)
    assert compiled.slowest_path_ns <= target.usable_ns


def test_both_files_state_the_hash_and_the_latency(built):
    model, target, _, source = built
    for text in (source.read_text(), (source.parents[1] / "rtl" / source.name).read_text()):
        assert f"LATENCY_CYCLES = {target.latency_cycles or core_cost(model, target).latency_cycles};" in text
        assert f"MODEL_HASH = 256'h{model_hash(model)};" in text and "`timescale" in text


def test_an_unknown_part_gets_no_netlist_and_no_timing():
    model, target = table_core(0, 2), Target("xcvc1902-vsva2197-2MP-e-S")
    assert not any(name.startswith("netlist/") for name in verilog_project(model, target).files)
    assert (compiled_twin(model, target).origin, compiled_twin(model, target).slowest_path_ns) == (
        "estimate",
        None,
    )


@pytest.mark.skipif(not shutil.which("iverilog"), reason="Icarus Verilog is not installed")
def test_the_core_gives_the_models_words_through_stalls(built, tmp_path):
    model, target, _, source = built
    names, words, rng = interface(model), random_words(model, 60), np.random.default_rng(0)
    inputs = [
        f"reg [{port.type.bits - 1}:0] {name};" for name, port in zip(names.inputs, model.inputs, strict=True)
    ]
    types = map(model.output_type, model.outputs)
    outputs = [
        f"wire {'signed' * t.signed} [{t.bits - 1}:0] {n};" for n, t in zip(names.outputs, types, strict=True)
    ]
    steps = []
    for row in [row for jet in words for row in (jet, *[None] * (target.ii - 1))] + [None] * 40:
        for enable in [0] * rng.integers(0, 2) + [1]:
            given = row if enable and row is not None else random_words(model, 1, len(steps))[0]
            settings = " ".join(f"{name} = {word};" for name, word in zip(names.inputs, given, strict=True))
            steps.append(
                f"{settings} clock__enable = {enable}; in_valid = {int(row is not None)}; tick__once;"
            )
    ports = ("clk", "clock__enable", "in_valid", "out_valid", *names.inputs, *names.outputs)
    (tmp_path / "bench.v").write_text(f"""
        module bench__top; reg clk = 0, clock__enable, in_valid; wire out_valid; {" ".join(inputs + outputs)}
        {names.top}__core core ({", ".join(f".{port}({port})" for port in ports)});
        task tick__once; begin
            #1 if (out_valid && clock__enable) $display({', " ", '.join(names.outputs)});
            clk = 1; #1 clk = 0;
        end endtask
        initial begin {" ".join(steps)} end
        endmodule""")
    (tmp_path / "empty.v").write_text("module empty; endmodule")
    copy = ["write_file cells.v +/xilinx/cells_sim.v"]
    (tmp_path / "cells.v").write_text(run_yosys([tmp_path / "empty.v"], "empty", copy, "cells.v"))
    compiling = ["iverilog", "-s", "bench__top", "-o", "bench", "bench.v", "cells.v", source]
    process.run(compiling, cwd=tmp_path, timeout_s=600).check("compiling")
    seen = process.run(["vvp", "bench"], cwd=tmp_path, timeout_s=600).output
    np.testing.assert_array_equal(
        [list(map(int, line.split())) for line in seen.splitlines()], model.evaluate(words)
    )
