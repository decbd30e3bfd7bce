"""`tagforge synth` on the real generated Tcl. The tools, and so their figures, are stand-ins."""

import csv
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

import tagforge
from tagforge.backends.project import Project
from tagforge.backends.scripts import vendor_scripts
from tagforge.backends.top import Top
from tagforge.cli import main
from tagforge.errors import CheckError, InputError, ToolError
from tagforge.ir import storage
from tagforge.target import Target

STEP_CHECKS = ("hls_csynth", "cosim", "hls_export", "hls_route", "rtl_export", "rtl_route")


@pytest.fixture
def no_plots(monkeypatch):
    """The data sheet takes longer to draw than the stand-ins take to run."""
    monkeypatch.setattr("tagforge.reports.datasheet.data_sheet", lambda report: "")


def saved(build):
    return json.loads((build / "report.json").read_text())


def results(report):
    return {(entry["design"], entry["origin"]): entry for entry in report["results"]}


def have_ended(notes):
    def is_running(pid):
        state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
        return state.strip()[:1] not in ("", "Z")

    return not any(map(is_running, (notes / "hanging.txt").read_text().split()))


def test_both_designs_from_source_to_routed_ip(tools, build, capsys):
    assert saved(build)["checks"]["hls_budget"] == "not run"
    assert main(["synth", str(build), "--through", "route", "--ip-version", "2.3.4"]) == 0
    shown, report = capsys.readouterr(), saved(build)
    assert {report["checks"][name] for name in (*STEP_CHECKS, "hls_budget", "rtl_budget")} == {"passed"}
    found = results(report)
    assert [found["hls", "csynth"][key] for key in ("latency_cycles", "ii", "lut", "dsp")] == [7, 1, 900, 2]
    assert (found["hls", "cosim"]["latency_ns"], found["hls", "cosim"]["lut"]) == (19.444, None)
    for design in ("hls", "rtl"):
        assert (found[design, "routed"]["lut"], found[design, "routed"]["slowest_path_ns"]) == (300, 2.527)
    for name in ("forest", "forest_rtl"):
        archive = (build / "synth/ip" / f"{name}.zip").read_text()
        assert f"tagforge:tagger:{name}:2.3.4" in archive
        assert all(port["name"] in archive for port in report["inputs"] + report["outputs"])
    assert "Running: csynth_design" in shown.err and "300 LUTs, 450 FFs (routed)" in shown.out
    assert "PASSED: 0 of" in (build / "synth/cosim.log").read_text()
    read_by_vivado = set((tools.home / "verilog.txt").read_text().split())
    assert read_by_vivado == {"../netlist/forest.v", "hls/solution1/syn/verilog/forest.v"}
    cases = {case.get("name") for case in ElementTree.parse(build / "junit.xml").iter("testcase")}
    assert cases >= set(STEP_CHECKS)
    for text in ((build / name).read_text() for name in ("report.html", "summary.md")):
        assert "(routed)" in text and "Vivado has not run" not in text


@pytest.mark.parametrize("tool", ["vivado_hls", "vitis-run"])
def test_the_other_hls_tools_are_found(tool, tools, build, no_plots):
    tools.hide(*({"vivado_hls", "vitis_hls", "vitis-run", "vivado"} - {tool}))
    report = tagforge.synth(build)
    assert results(report)["hls", "csynth"]["tool"].endswith("2020.1" if tool == "vivado_hls" else "2025.1")
    assert (report["checks"]["hls_export"], report["checks"]["rtl_export"]) == ("passed", "not run")
    assert [main(["synth", str(build), "--require", name]) for name in ("cosim", "rtl_export")] == [0, 1]


def test_a_networks_sources_compile_apart_from_the_testbench(tools, network_build, tmp_path, no_plots):
    build = shutil.copytree(network_build, tmp_path / "network")
    assert tagforge.synth(build, through="cosim")["checks"]["cosim"] == "passed"


@pytest.mark.parametrize("status", ["", "status 0"])
@pytest.mark.parametrize(
    ("fault", "check", "cause"),
    [
        ("omit forest_csynth.xml", "hls_csynth", "did not write"),
        ("stale forest_csynth.xml", "hls_csynth", "is stale"),
        ("cut forest_csynth.xml", "hls_csynth", "report has no"),
        ("csynth_design error", "hls_csynth", "XFORM 203-504"),
        ("part xcvu9p-flga2577-2-e", "hls_csynth", "is for the part xcvu9p"),
        ("ii 2", "hls_csynth", "interval is 2"),
        ("latency undef", "hls_csynth", "undefined"),
        ("latency 37", "hls_budget", "37 cycles (cosim) exceeds 36"),
        ("cosim Fail", "cosim", "expected words"),
        ("cosim NA", "cosim", "expected words"),
        ("omit forest_cosim.rpt", "cosim", "did not write"),
        ("omit archive.zip", "hls_export", "no archive"),
        ("setup -0.001", "hls_route", "setup -0.001"),
        ("hold -0.02", "hls_route", "hold -0.020"),
        ("pulse -0.1", "hls_route", "pulse width -0.100"),
        ("setup NA hold NA pulse NA", "hls_route", "no path was timed"),
        ("cut timing.rpt", "hls_route", "timing.rpt"),
        ("routed_lut 1728001", "hls_budget", "LUTs (routed) exceeds"),
    ],
)
def test_faults_fail_whatever_the_exit_status(fault, check, cause, status, tools, build, no_plots):
    tools.behave(f"{fault} {status}")
    assert main(["synth", str(build), "--through", "route", "--design", "hls"]) == 1
    report = saved(build)
    assert report["checks"][check] == "failed" and cause in report["check_details"][check]
    if check in ("hls_csynth", "cosim"):
        assert report["checks"]["hls_export"] == "not run" and not (build / "synth/ip/forest.zip").exists()
    assert ElementTree.parse(build / "junit.xml").find(f".//testcase[@name='{check}']/failure") is not None


def test_routing_overrules_a_pessimistic_estimate(tools, build, no_plots):
    tools.behave("estimate 2.9 latency 36")
    with pytest.raises(CheckError, match=r"slowest path 2.9 ns \(csynth\)"):
        tagforge.synth(build, through="csynth")
    assert tagforge.synth(build, through="route", design="hls")["checks"]["hls_budget"] == "passed"


def test_a_longer_interval_passes_where_it_was_asked_for(tools, build, no_plots):
    report = saved(build)
    report["target"]["ii"] = 3
    (build / "report.json").write_text(json.dumps(report))
    Project(vendor_scripts(Top.of(storage.load(build / "model.json")), Target(ii=3))).write(build)
    tools.behave("ii 3")
    assert results(tagforge.synth(build, through="cosim"))["hls", "cosim"]["ii"] == 3
    assert (build / "synth/cosim.result").read_text() == "passed\n"
    tools.behave("ii 4")
    with pytest.raises(CheckError, match="interval is 4, above the 3"):
        tagforge.synth(build, through="csynth", fresh=True)


def test_a_wrong_word_fails_the_tools_own_simulation(tools, build, no_plots):
    vectors = build / "hls/vectors.txt"
    vectors.write_text(vectors.read_text().rstrip() + "77\n")
    report = tagforge.synth(build, check=False)
    detail = report["check_details"]["hls_csynth"]
    assert "C simulation did not pass" in detail and "differs" in detail and "expected:" in detail
    assert tools.long_commands() == ["archive_core"], "the twin goes on"
    assert report["edited_files"] == ["hls/vectors.txt"]


def test_a_script_edited_to_another_clock_fails(tools, build, no_plots):
    settings = build / "tcl/settings.tcl"
    settings.write_text(settings.read_text().replace("2.777", "5.000"))
    report = tagforge.synth(build, through="route", check=False)
    assert all("a clock of 5.0" in report["check_details"][name] for name in ("hls_csynth", "rtl_route"))
    assert report["checks"]["tcl"] == "failed", "edited files are verified first"
    assert not {("hls", "csynth"), ("rtl", "routed")} & results(report).keys()


@pytest.mark.parametrize(
    ("fault", "check", "state", "cause"),
    [
        ("cosim_design crash", "cosim", "failed", "signal 11"),
        ("cosim_design quit", "cosim", "failed", "status 0 before it finished"),
        ("cosim_design unlicensed", "cosim", "not run", "has no licence"),
        ("synth_design unlicensed status 0", "hls_route", "not run", "has no licence"),
    ],
)
def test_a_failing_tool_is_an_error_and_the_flow_resumes(fault, check, state, cause, tools, build, no_plots):
    tools.behave(fault)
    with pytest.raises(ToolError, match=cause):
        tagforge.synth(build, through="route")
    assert (saved(build)["checks"]["hls_csynth"], saved(build)["checks"][check]) == ("passed", state)
    tools.behave(""), tools.long_commands()
    assert tagforge.synth(build, through="route")["checks"][check] == "passed"
    assert "csynth" not in tools.long_commands()


def test_a_hang_ends_at_the_time_limit(tools, build, tmp_path, no_plots):
    tools.behave("synth_design hang")
    with pytest.raises(ToolError, match=r"time limit of 3 s. See synth/rtl_route.log"):
        tagforge.synth(build, tool="vivado", time_limit_min=0.05)
    assert have_ended(tmp_path) and "synth_design" in (build / "synth/rtl_route.log").read_text()


def test_ctrl_c_ends_the_tool_and_keeps_the_finished_steps(tools, build, tmp_path):
    tools.behave("cosim_design hang")
    command = [sys.executable, "-m", "tagforge", "synth", build]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        assert any("Running: cosim_design" in line for line in running.stderr), "progress is live"
        while not (tmp_path / "hanging.txt").exists():
            time.sleep(0.05)
        with pytest.raises(InputError, match="another synth"):
            tagforge.synth(build)
        running.send_signal(signal.SIGINT)
        assert "Traceback" not in running.stderr.read()
    assert running.returncode == 130 and have_ended(tmp_path)
    assert (saved(build)["checks"]["hls_csynth"], saved(build)["checks"]["cosim"]) == ("passed", "not run")


def test_only_what_has_changed_runs_again(tools, build, no_plots):
    def rerun(**options):
        tagforge.synth(build, **{"through": "route"} | options)
        return tools.long_commands()

    assert rerun(through="cosim") == ["csynth", "cosim"]
    assert rerun() == ["export", "route", "archive_core", "route"]
    assert rerun() == []
    assert rerun(ip_version="1.0.1") == ["export", "archive_core"] == rerun()
    timing = build / "synth/rtl_route/timing.rpt"
    timing.write_text(timing.read_text().replace("0.25", "0.95"))
    assert rerun() == ["route"]
    with (build / "rtl/forest.v").open("a") as source:
        source.write("// edited\n")
    assert rerun() == ["archive_core", "route"]
    assert rerun(through="csynth", tool="vivado_hls") == ["csynth"] == rerun(through="csynth", fresh=True)
    report = saved(build)
    assert [report["checks"][name] for name in STEP_CHECKS] == [
        "passed",
        *["not run"] * 3,
        "passed",
        "passed",
    ]
    assert not {("hls", "cosim"), ("hls", "routed")} & results(report).keys()


def test_an_earlier_success_hides_no_failure(tools, build, no_plots):
    tagforge.synth(build, design="hls")
    tools.behave("omit forest_csynth.xml status 0")
    report = tagforge.synth(build, design="hls", fresh=True, check=False)
    assert [report["checks"][name] for name in ("hls_csynth", "cosim", "hls_budget")] == [
        "failed",
        "not run",
        "not run",
    ]
    assert [origin for design, origin in results(report) if design == "hls"] == []


@pytest.mark.parametrize(
    ("options", "hidden", "cause"),
    [
        ([], ("vitis_hls", "vitis-run", "vivado_hls"), "--tool yosys"),
        (["--tool=vitis-run"], ("vitis-run",), "TAGFORGE_VITIS_RUN"),
        (["--through=route"], ("vivado",), "vivado was not found"),
        (["--design=both"], ("vivado",), "vivado was not found"),
        (["--tool=quartus"], (), "Choose from"),
        (["--tool=vivado", "--through=cosim"], (), "no step cosim"),
        (["--tool=vivado", "--design=hls"], (), "Vivado alone"),
        (["--tool=yosys", "--through=route"], (), "need a vendor tool"),
        (["--ip-version=1.0.0; exit"], (), "three numbers"),
        (["--time-limit-min=nan"], (), "--time-limit-min is"),
    ],
)
def test_nothing_starts_that_cannot_finish(options, hidden, cause, tools, build, capsys):
    tools.hide(*hidden)
    assert main(["synth", str(build), *options]) == 2
    assert cause in capsys.readouterr().err and not (build / "synth").exists()


def test_unusable_folders_are_refused(tools, build, forest_copy, no_plots):
    with pytest.raises(InputError, match="path with a space"):
        tagforge.synth(forest_copy)
    (build / "synth/ip").mkdir(parents=True)
    with pytest.raises(CheckError, match="synth/ip exists and tagforge did not write it"):
        tagforge.synth(build)
    (build / "tcl/steps.tcl").unlink()
    with pytest.raises(InputError, match=r"steps.tcl: is missing"):
        tagforge.synth(build)


def test_a_build_without_a_twin_takes_the_hls_core_alone(tools, build, no_plots):
    report = saved(build)
    shutil.rmtree(build / "rtl")
    report["files"] = {name: digest for name, digest in report["files"].items() if name[:4] != "rtl/"}
    report["sources"]["rtl"] = None
    (build / "report.json").write_text(json.dumps(report))
    for options in ({"tool": "yosys"}, {"tool": "vivado"}, {"design": "both"}):
        with pytest.raises(InputError, match="no Verilog twin"):
            tagforge.synth(build, **options)
    assert tagforge.synth(build, through="route")["checks"]["hls_route"] == "passed"
    assert tools.long_commands() == ["csynth", "cosim", "export", "route"]


def test_yosys_counts_the_portable_verilog_but_overrules_no_netlist(build, no_plots):
    report = tagforge.synth(build, tool="yosys")
    mapped, netlist = (results(report)["rtl", origin] for origin in ("yosys", "netlist"))
    assert mapped["lut"] > 0 and mapped["latency_ns"] == netlist["latency_ns"]
    assert "yosys" not in report["check_details"]["rtl_budget"]


def test_a_sweep_runs_the_vendor_flow(tools, forest_build, tmp_path):
    tagforge.sweep([forest_build], tmp_path / "sweep", clocks_mhz=[200], tool="vitis_hls", through="cosim")
    with Path(tmp_path, "sweep/sweep.csv").open() as table:
        [row] = (row for row in csv.DictReader(table) if row["origin"] == "cosim")
    assert (row["latency_ns"], row["bunch_crossings"], row["verdict"]) == ("35.0", "1.4", "passed")
