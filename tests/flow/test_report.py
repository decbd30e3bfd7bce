import json
import shutil

import pytest
from shared_data import SHARED_DATA, needs_shared_data

import tagforge
from tagforge.cli import main
from tagforge.errors import CheckError, InputError

REPORTS = SHARED_DATA / "reports"
HLS4ML = REPORTS / "hls4ml-vivado-hls-2020.1"


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main(["report", *map(str, arguments)])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run


def csynth(folder, latency=10, clock="5.00", lut=2532):
    text = (HLS4ML / "myproject_csynth.xml").read_text().replace("4.049", "2.001")
    for old, new in (("caseLatency>10", latency), ("ClockPeriod>5.00", clock), ("<LUT>2532", lut)):
        text = text.replace(old, f"{old.partition('>')[0]}>{new}")
    folder.mkdir()
    (folder / "myproject_csynth.xml").write_text(text)
    return folder


@needs_shared_data
def test_json_has_the_results_and_checks_of_the_contract(run):
    status, text = run(HLS4ML, "--json")
    document = json.loads(text)
    names = ("design", "origin", "latency_cycles", "ii", "clock_ns", "latency_ns", "latency_bx", "lut", "dsp")
    assert [tuple(entry[name] for name in names) for entry in document["results"]] == [
        ("hls", "csynth", 10, 8, 5.0, 50.0, 2.0, 2532, 73),
        ("hls", "synth", None, None, None, None, None, 1526, 66),
    ]
    assert (status, document["checks"]) == (0, {"timing": "passed"})


@needs_shared_data
def test_several_paths_give_one_table_and_the_worst_state(run):
    paths = [HLS4ML, *REPORTS.glob("snn*"), *REPORTS.glob("autobridge*"), *REPORTS.glob("*-fail")]
    status, text = run(*paths)
    rows = [" ".join(line.split()) for line in text.split("\n\n")[0].splitlines()]
    assert status == 1 and len(rows) == 7
    assert rows[1].startswith("hls4ml-vivado-hls-2020.1 hls csynth 10 50.0 2.00 8 5.000 4.049 2,532")
    assert "30 to 4590401072" in rows[3] and "undef - - undef" in rows[4] and "cosim NA - - NA" in rows[6]
    assert tagforge.report(*paths)["checks"] == {"timing": "failed", "cosim": "failed"}
    with pytest.raises(CheckError, match="Verilog: Fail"):
        tagforge.report(*paths, check=True)


@needs_shared_data
@pytest.mark.parametrize(
    ("latency", "clock", "budget", "state"),
    [
        (10, "5.00", 50, "passed"),
        (10, "5.00", 49.99, "failed"),
        (36, "2.78", 100, "passed"),
        (37, "2.78", 100, "failed"),
        (36, "2.79", 100, "failed"),
        (24, "4.17", 100, "passed"),
        (10, "2.00", 100, "failed"),
        ("undef", "5.00", 100, "failed"),
    ],
)
def test_the_budget_counts_whole_cycles_of_a_clock_that_is_met(run, tmp_path, latency, clock, budget, state):
    status, text = run(csynth(tmp_path / "p", latency, clock), "--budget-ns", budget, "--json")
    assert (json.loads(text)["checks"]["hls_budget"], status) == (state, int(state == "failed"))


@needs_shared_data
def test_a_budget_that_nothing_was_measured_against_fails(run):
    assert run(HLS4ML / "vivado_synth.rpt")[0] == 0
    status, text = run(HLS4ML / "vivado_synth.rpt", "--budget-ns", 100)
    assert status == 1 and "no design has been measured against --budget-ns" in text


@needs_shared_data
@pytest.mark.parametrize(
    ("change", "options", "fault"),
    [
        ({}, [], None),
        ({"lut": 2582}, [], None),
        ({"latency": 9}, [], "latency in cycles fell from 10 to 9"),
        ({"latency": 9}, ["--allow-change", "latency"], None),
        ({"latency": 9}, ["--allow-change", "ports"], "--allow-change latency accepts that"),
        ({"lut": 2583}, [], "LUTs rose from 2,532 to 2,583"),
        ({"lut": 2583}, ["--resource-tolerance", 3], None),
        ({"latency": 11}, [], "latency in ns rose from 50.0 to 55.0"),
        ({"latency": 11}, ["--latency-tolerance", 10], None),
        ({"latency": 12, "clock": "4.00"}, [], "latency in cycles rose"),
        ({"latency": "undef"}, [], "to unknown"),
    ],
)
def test_a_regression_from_the_baseline_fails(run, tmp_path, change, options, fault):
    saved = tmp_path / "baseline.json"
    saved.write_text(run(csynth(tmp_path / "old"), "--json")[1])
    new = csynth(tmp_path / "new", **change)
    for baseline in (saved, tmp_path / "old"):
        status, text = run(new, "--baseline", baseline, *options)
        assert status == bool(fault) and (fault or "no regression in hls csynth") in text


@needs_shared_data
def test_figures_of_different_origins_are_never_compared(run):
    status, text = run(HLS4ML / "vivado_synth.rpt", "--baseline", HLS4ML / "myproject_csynth.xml")
    assert status == 1 and "none of the baseline's figures (hls csynth)" in text


def test_a_build_is_reported_with_its_budget_and_auc(run, forest_build, tmp_path):
    stored = json.loads((forest_build / "report.json").read_text())
    document = tagforge.report(forest_build)
    assert document["checks"] == stored["checks"]
    for entry, original in zip(document["results"], stored["results"], strict=True):
        assert original.items() <= entry.items()
    assert tagforge.report(forest_build, budget_ns=3)["checks"]["rtl_budget"] == "failed"

    stored["accuracy"]["auc"] += 0.002
    (tmp_path / "better.json").write_text(json.dumps(stored))
    status, text = run(forest_build, "--baseline", tmp_path / "better.json")
    assert status == 1 and "the AUC fell" in text
    assert run(forest_build, "--baseline", tmp_path / "better.json", "--auc-tolerance", 0.002)[0] == 0


@pytest.mark.parametrize(
    ("kind", "change", "said"),
    [
        ("top", lambda old: old.update(top="other"), "the top was other"),
        ("ports", lambda old: old["inputs"].pop(), "the input mass is new"),
        ("ports", lambda old: old["inputs"].reverse(), "the inputs are in another order"),
        ("ports", lambda old: old["inputs"][0].update(type="ap_ufixed<16,0,AP_RND,AP_SAT>"), "went from"),
        ("ports", lambda old: old["outputs"][0].update(bits=3), "the output score_0 went from"),
        ("ports", lambda old: old["outputs"][0].update(name="trigger"), "the output trigger is gone"),
        ("latency", lambda old: old["results"][0].update(latency_cycles=30), "fell from 30"),
        ("latency", lambda old: old["results"][0].update(latency_cycles=1), "rose from 1"),
    ],
)
def test_another_interface_fails_the_baseline_unless_allowed(run, forest_build, tmp_path, kind, change, said):
    stored, saved = json.loads((forest_build / "report.json").read_text()), tmp_path / "baseline.json"
    change(stored)
    saved.write_text(json.dumps(stored))
    (tmp_path / "printed.json").write_text(run(saved, "--json")[1])
    for baseline in (saved, tmp_path / "printed.json"):
        status, text = run(forest_build, "--baseline", baseline)
        assert status == 1 and said in text
        assert run(forest_build, "--baseline", baseline, "--allow-change", kind)[0] == 0


@pytest.mark.parametrize(
    "name",
    [
        "model.json",
        "rtl/forest.v",
        "netlist/forest.v",
        "hls/forest.h",
        "cmssw/forest_emulator.cpp",
        "tcl/settings.tcl",
        "Makefile",
    ],
)
@pytest.mark.parametrize("content", ["garbage", None], ids=["edited", "deleted"])
def test_a_changed_design_file_fails_its_build_by_any_path(run, forest_copy, forest_build, name, content):
    shutil.copytree(forest_copy, forest_copy.with_name("unedited"))
    (forest_copy / name).write_text(content) if content else (forest_copy / name).unlink()
    for path in (forest_copy, forest_copy / "report.json"):
        status, text = run(path, "--baseline", forest_build)
        assert status == 1 and f"files: {name} changed" in text
    designs = tagforge.report(forest_copy.parent)["designs"]
    assert [design["checks"]["files"] for design in designs] == ["failed", "passed"]
    assert designs[0]["checks"]["rtl_sim"] == ("not run" if name.endswith(".v") else "passed")


@pytest.mark.parametrize(
    ("old", "fault"),
    [
        ({"lut": 10**4, "ff": 1, "dsp": None}, None),
        ({"lut": 9}, "LUTs rose"),
        ({"latency_cycles": 30}, "fell"),
    ],
)
def test_a_baseline_from_yosys_limits_the_netlist_s_latency_and_luts(run, forest_build, tmp_path, old, fault):
    stored = json.loads((forest_build / "report.json").read_text())
    twin = stored["results"][0] | old | {"origin": "yosys"}
    stored["results"] = [twin, twin | {"design": "hls", "origin": "estimate"}]
    (tmp_path / "old.json").write_text(json.dumps(stored))
    status, text = run(forest_build, "--baseline", tmp_path / "old.json")
    assert status == bool(fault) and "rtl yosys (now netlist)" in text and (fault or "") in text


def test_only_files_that_the_tools_read_count(run, forest_copy):
    for name in ("summary.md", "notes.txt", "rtl/notes.txt", "float/tagger.json"):
        (forest_copy / name).write_text("mine")
    assert run(forest_copy)[0] == 0
    (forest_copy / "rtl/second.v").write_text("module forest; endmodule")
    assert run(forest_copy)[0] == 1


def test_a_required_check_must_have_passed(run, forest_build):
    assert run(forest_build, "--require", "rtl_sim", "--require", "hls_csim")[0] == 0
    for name, cause in (("cosim", "cosim has not run"), ("cosmi", "there is no check cosmi")):
        status, text = run(forest_build, "--require", "rtl_sim", "--require", name)
        assert status == 1 and cause in text


def test_a_looser_latency_clears_no_failure_on_size(run, forest_build, tmp_path):
    stored = json.loads((forest_build / "report.json").read_text())
    stored["target"]["max_luts"] = 1
    (tmp_path / "large.json").write_text(json.dumps(stored))
    (tmp_path / "printed.json").write_text(run(tmp_path / "large.json", "--json")[1])
    assert [run(tmp_path / name, "--budget-ns", 500)[0] for name in ("large.json", "printed.json")] == [1, 1]


@pytest.mark.parametrize(
    "content",
    [
        "",
        "[]",
        "[" * 100_000,
        '{"format": 2}',
        '{"format": 1, "checks": {"cosim": "fine"}, "results": []}',
        '{"format": 1, "checks": {}, "results": [{"design": "hls", "origin": "csynth", "lut": "few"}]}',
        '{"format": 1, "checks": {}, "results": [], "accuracy": {"auc": NaN}}',
        '{"format": 1, "checks": {}, "results": [], "designs": []}',
    ],
    ids=lambda text: text[-30:],
)
def test_a_damaged_saved_report_is_refused(tmp_path, content):
    (tmp_path / "saved.json").write_text(content)
    with pytest.raises(InputError, match=r"saved\.json: "):
        tagforge.report(tmp_path / "saved.json")


def test_bad_paths_and_options_exit_2(run, tmp_path):
    for arguments, cause in [
        ([tmp_path], "holds no tagforge build"),
        ([tmp_path / "absent"], "cannot be read"),
        ([tmp_path, "--budget-ns", "nan"], "--budget-ns is"),
        ([tmp_path, "--auc-tolerance", "-1"], "--auc-tolerance is"),
    ]:
        status, text = run(*arguments)
        assert status == 2 and cause in text
