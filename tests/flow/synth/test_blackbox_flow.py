"""A build with `--hls blackbox`, from the model to routing under the stand-ins."""

import tagforge
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port


def test_the_tools_get_the_netlist_and_an_edited_copy_fails(tools, tmp_path):
    builder = Builder([Port(name, FixedType(True, 6, 2)) for name in "ab"])
    model = builder.finish("box", scores(builder.dense(builder.inputs, [[3, -5]], [1]), 2))
    build = tmp_path / "build"
    tagforge.build(model, output=build, hls="blackbox", latency_cycles=7)
    checks = tagforge.synth(build, design="hls", through="route")["checks"]
    assert {checks[name] for name in ("hls_blackbox", "hls_csim", "cmssw", "cosim", "hls_route")} == {
        "passed"
    }
    assert {"sources/box_blackbox.v", "sources/box__core.v"} < set(
        (tools.home / "verilog.txt").read_text().split()
    )

    tools.behave("latency 6")
    tagforge.synth(build, design="hls", through="csynth", fresh=True, check=False)
    assert "is 6, not the 7 asked for" in (build / "synth/csynth.result").read_text()
    copy = build / "hls/box__core.v"
    copy.write_text(copy.read_text().replace(".I0(", ".I0(~", 1))
    assert tagforge.verify(build, check=False)["checks"]["hls_blackbox"] == "failed"
