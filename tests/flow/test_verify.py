"""`verify` and `report` on build folders that have been edited."""

import re
import shutil
from xml.etree import ElementTree

import pytest

import tagforge
from tagforge.cli import main
from tagforge.compiler.cost import core_cost
from tagforge.ir import storage
from tagforge.reports.build_folder import save_report
from tagforge.reports.report import load_report
from tagforge.results import Check, Result
from tagforge.target import Target


@pytest.fixture(autouse=True)
def no_plots(monkeypatch, forest_build):
    monkeypatch.setattr("tagforge.reports.datasheet.data_sheet", lambda report: "")


def edit(path, pattern, replacement, count=1):
    text, found = re.subn(pattern, replacement, path.read_text(), count=count)
    assert found
    path.write_text(text)


def comment(path):
    path.write_text(path.read_text() + "// mine\n")


def add_to_report(folder, results, checks):
    report = load_report(folder)
    report.record(results, checks)
    save_report(folder, report)


def failed(document):
    return {name for name, state in document["checks"].items() if state == "failed"}


def test_verify_shows_a_changed_weight_in_either_design_until_it_is_undone(forest_copy, forest_build, capsys):
    leaves = r"(\{(?:0,)+)(-?[1-9]\d*)"
    edit(forest_copy / "hls/conifer/forest_0/parameters.h", leaves, lambda m: f"{m[1]}{int(m[2]) ^ 1}")
    edit(forest_copy / "rtl/forest.v", r"(<= )mass\[", r"\1~mass[")
    assert main(["verify", str(forest_copy)]) == 1
    assert capsys.readouterr().out.count("first differing vector") == 2
    cases = ElementTree.parse(forest_copy / "junit.xml").findall(".//testcase[failure]")
    assert {"hls_csim", "rtl_sim"} <= {case.get("name") for case in cases}
    assert "| rtl_sim | FAILED |" in (forest_copy / "summary.md").read_text()

    for design in ("hls", "rtl"):
        shutil.copytree(forest_build / design, forest_copy / design, dirs_exist_ok=True)
    assert main(["report", str(forest_copy)]) == 1
    report, built = tagforge.verify(forest_copy), load_report(forest_build).to_json()
    assert (report["checks"], report["results"]) == (built["checks"], built["results"])


def test_verify_fails_on_a_changed_model_and_on_files_that_are_broken_or_gone(forest_copy):
    edit(forest_copy / "model.json", "AP_TRN", "AP_RND")
    (forest_copy / "hls/forest.cpp").unlink()
    edit(forest_copy / "rtl/forest.v", "endmodule", "")
    faults = r"(?s)emulator: model.json is not.*hls_csim.*rtl_sim.*files: missing: hls/forest.cpp"
    with pytest.raises(tagforge.CheckError, match=faults):
        tagforge.verify(forest_copy)
    assert load_report(forest_copy).checks["rtl_budget"] == "not run"


def test_verify_fails_on_edits_that_no_vector_shows(forest_copy):
    for name in ("hls/forest.h", "hls/forest.cpp"):
        edit(forest_copy / name, "<14,12,AP_TRN,AP_SAT>", "<14,12,AP_TRN,AP_WRAP>", count=0)
    edit(forest_copy / "cmssw/forest_emulator.cpp", r"= values\[0\]", "= values[1]")
    edit(forest_copy / "tcl/settings.tcl", "2.777", "5.0")
    edit(forest_copy / "netlist/forest.v", r"(\.INIT\(\d\d'h)(\w+)", lambda m: m[1] + "0" * len(m[2]))
    edit(forest_copy / "vhdl/forest_pkg.vhd", r":= \d+", ":= 99")
    report = tagforge.verify(forest_copy, check=False)
    assert (
        failed(report)
        == failed(tagforge.report(forest_copy))
        == {"hls_csim", "cmssw", "tcl", "proof", "files"}
    )
    assert report["results"] == [], "a netlist that is not proved has no figures"
    assert "no check can judge the edits to vhdl/forest_pkg.vhd" in report["check_details"]["files"]
    assert "the ports do not have the types of model.json" in report["check_details"]["hls_csim"]


def test_a_harmless_edit_passes_once_verified_and_clears_no_failure(forest_copy, forest_build, capsys):
    too_slow = Result("hls", "csynth", 99, 1, 2.778, lut=900)
    add_to_report(
        forest_copy, [too_slow], [Check.of("cosim", False, "it differs"), Check.of("hls_csynth", True)]
    )
    for name in ("hls/forest.cpp", "rtl/forest.v", "netlist/forest.v", "cmssw/forest_emulator.cpp"):
        comment(forest_copy / name)
    package = forest_copy / "vhdl/forest_pkg.vhd"
    package.write_bytes(package.read_bytes().replace(b"\n", b"\r\n"))
    assert failed(tagforge.report(forest_copy)) == {"files", "cosim", "hls_budget"}
    assert main(["verify", str(forest_copy), "--require", "hls_csynth"]) == 1
    assert "require: hls_csynth has not run" in capsys.readouterr().out
    document = tagforge.report(forest_copy, budget_ns=1000)
    assert failed(document) == {"cosim", "hls_budget"} and document["checks"]["rtl_budget"] == "passed"
    assert load_report(forest_copy).results == load_report(forest_build).results, "as counted in the file"

    add_to_report(forest_copy, [Result("hls", "csynth", 9, 1, 2.778, lut=900)], [Check.of("cosim", True)])
    assert main(["report", str(forest_copy)]) == 0


def test_a_part_without_timing_is_said_and_confirms_no_budget(forest_build, tmp_path):
    report = tagforge.build(forest_build, output=tmp_path, part="xcvc1902-vsva2197-2MP-e-S", hls="flat")
    assert report["checks"]["rtl_budget"] == "not run" and "no timing for xcvc1902" in report["notes"][0]
    assert [(entry["origin"], entry["slowest_path_ns"]) for entry in report["results"]] == [
        ("estimate", None),
        ("simulation", None),
    ]
    assert failed(tagforge.report(tmp_path, budget_ns=100)) == {"rtl_budget"}


def test_a_slow_part_fails_the_clock_and_the_nearest_budget_holds(forest_build, tmp_path):
    options = {"output": tmp_path, "part": "xc7z020clg400-1", "hls": "flat", "budget_ns": 10}
    report = tagforge.build(forest_build, check=False, **options)
    assert "slowest path" in report["check_details"]["rtl_budget"] and failed(report) == {"rtl_budget"}
    nearest = Target(options["part"], **report["nearest_budget"])
    cost = core_cost(storage.load(tmp_path / "model.json"), nearest)
    assert cost.latency_cycles == nearest.budget_cycles and cost.slowest_path_ns <= nearest.usable_ns


def test_a_rebuild_gives_the_same_core_and_keeps_edits_extras_and_measurements(
    forest_copy, forest_build, small
):
    add_to_report(forest_copy, [Result("hls", "csynth", 9, 1, 2.778, lut=900)], [Check.of("cosim", True)])
    (forest_copy / "hls/notes.txt").write_text("mine")
    comment(forest_copy / "rtl/forest.v")
    with pytest.raises(tagforge.CheckError, match=r"failed 1 of.*\nrequire: there is no check rtl_route"):
        required = ["cosim", "hls_budget", "rtl_route"]
        tagforge.build(
            small / "forest.json", small / "jets.parquet", forest_copy, as_is=True, require=required
        )
    assert load_report(forest_copy).files == load_report(forest_build).files
    assert (forest_copy / "hls/notes.txt").read_text() == "mine"
    assert "// mine" in (forest_copy / "rtl/forest.v.edited").read_text()
    assert "// mine" not in (forest_copy / "rtl/forest.v").read_text()
    assert main(["report", str(forest_copy)]) == 0, "what one command required binds no other"
