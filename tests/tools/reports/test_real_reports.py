"""The report readers on reports that the vendor's tools wrote for other projects."""

import shutil

import numpy as np
import pytest
from damage import capped, damaged
from shared_data import SHARED_DATA, needs_shared_data

from tagforge.errors import InputError
from tagforge.tools.reports import read_designs, read_log, read_report, reading

pytestmark = needs_shared_data
REPORTS = SHARED_DATA / "reports"
U280 = "xcu280-fsvh2892-2L-e"


def files(pattern):
    found = sorted(REPORTS.glob(pattern))
    assert found, pattern
    return found


def states(holder):
    return {check.name: check.state.value for check in holder.checks}


def resources(findings):
    return findings.lut, findings.ff, findings.dsp, findings.bram18


def edited(tmp_path, pattern, *changes):
    source = files(pattern)[0]
    text = source.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (tmp_path / source.name).write_text(text)
    return tmp_path / source.name


@pytest.mark.parametrize(
    ("pattern", "part", "cycles", "periods", "used"),
    [
        ("hls4ml-*/*csynth.*", "xc7z020-clg400-1", ("10", "8"), (5, 4.049), (2532, 7969, 73, 0)),
        ("nrp-*/**/*csynth.*", "xcu250-figd2104-2L-e", ("15", "1"), (5, 3.636), (116694, 24233, 2557, 8)),
        ("*-pass/**/*csynth.*", U280, ("3817045", "3612687"), (3.33, 2.697), (4704, 3290, 12, 997)),
        ("*-fail/**/*csynth.*", U280, ("222975", "170053"), (3.33, 2.487), (191270, 225974, 467, 1125)),
        (
            "snn-*/**/*csynth.*",
            "xc7z020-clg400-1",
            ("30 to 4590401072", "31 to 4590401073"),
            (10, 7.241),
            (40537, 25793, 48, 108),
        ),
        ("autob*/*/EdgeMem_csynth.xml", U280, ("undef", "undef"), (4, 2.786), (126, 1544, 0, 0)),
        ("autob*/*/EdgeMem_csynth.rpt", U280, ("?", "?"), (4, 2.786), (126, 1544, 0, 0)),
        ("autob*/*/csynth.xml", U280, ("undef", "undef"), (4, 4.976), (4845, 4358, 0, 0)),
        ("allo-*/**/*csynth.*", U280, ("4912", "4913"), (2.5, 2.231), (42717, 56087, 243, 2)),
    ],
)
def test_c_synthesis(pattern, part, cycles, periods, used):
    for path in files(pattern):
        found = read_report(path)
        assert (found.origin, found.part, resources(found), found.uram) == ("csynth", part, used, 0)
        assert (found.latency.text, found.interval.text) == cycles
        if path.name == "csynth.rpt":
            assert (found.clock_ns, found.slowest_path_ns, found.wns_ns) == (periods[0], None, 0.01)
        else:
            assert (found.clock_ns, found.slowest_path_ns) == periods
        assert states(found) == {"timing": "passed" if periods[1] <= periods[0] else "failed"}
        worst = cycles[0].split()[-1]
        assert found.result().latency_cycles == (int(worst) if worst.isdigit() else None)


def test_the_text_of_2018_has_no_units_and_no_absolute_latency(tmp_path):
    text = files("hls4ml-*/*csynth.rpt")[0].read_text()
    start, end = text.index("+ Timing:"), text.index("    + Detail:")
    older = """+ Timing (ns):
    +--------+-------+----------+------------+
    |  Clock | Target| Estimated| Uncertainty|
    +--------+-------+----------+------------+
    |ap_clk  |   5.00|     4.292|        0.62|
    +--------+-------+----------+------------+

+ Latency (clock cycles):
    +-----+-----+-----+-----+----------+
    |  Latency  |  Interval | Pipeline |
    | min | max | min | max |   Type   |
    +-----+-----+-----+-----+----------+
    |    9|   12|    1|    2| function |
    +-----+-----+-----+-----+----------+

"""
    found = read_report(edited(tmp_path, "hls4ml-*/*csynth.rpt", (text[start:end], older)))
    assert (found.latency.text, found.interval.text, found.slowest_path_ns) == ("9 to 12", "1 to 2", 4.292)


def test_cosimulation(tmp_path):
    passed = read_report(*files("*-pass/**/*cosim.rpt"))
    assert (states(passed), passed.latency.text, passed.interval.text) == (
        {"cosim": "passed"},
        "6626899",
        "NA",
    )
    assert passed.result().ii is None
    for failed in map(read_report, files("*-fail/**/*cosim.rpt")):
        assert (states(failed), failed.latency.text) == ({"cosim": "failed"}, "NA")
    assert states(read_report(edited(tmp_path, "*-fail/**/_cosim.rpt", ("Fail", "NA")))) == {
        "cosim": "not run"
    }


@pytest.mark.parametrize(
    ("pattern", "origin", "achieved", "wns", "used"),
    [
        ("export_impl.*", "routed", 2.432, 0.068, (36839, 43909, 243, 2)),
        ("*_export.rpt", "routed", 2.432, None, (36839, 43909, 243, 2)),
        ("export_syn.*", "synth", 1.569, 0.937, (40390, 44548, 243, 2)),
    ],
)
def test_export(tmp_path, pattern, origin, achieved, wns, used):
    for path in files(f"allo-*/**/{pattern}"):
        found = read_report(path)
        assert (found.origin, found.clock_ns, found.slowest_path_ns) == (origin, 2.5, achieved)
        assert (resources(found), found.wns_ns) == (used, wns if path.suffix == ".xml" else None)
        assert states(found) == {"timing": "passed"}
        late = edited(tmp_path, f"allo-*/**/{path.name}", (str(achieved), "2.501"))
        assert states(read_report(late)) == {"timing": "failed"}


@pytest.mark.parametrize(
    ("pattern", "stage", "used"),
    [
        ("hls4ml-*/vivado_synth.rpt", "Synthesized", (1526, 2428, 66, 0)),
        ("allo-*/**/*utilization_synth.rpt", "Synthesized", (40390, 44548, 243, 2)),
        ("allo-*/**/*utilization_routed.rpt", "Routed", (36839, 43909, 243, 2)),
        ("edalize-*/*artix7/*/*utilization*", "Fully Placed", (1009, 920, 0, 0)),
        ("edalize-*/*kintex*/*/*utilization*", "Fully Placed", (999, 920, 0, 0)),
        ("prometheus-*/*/full_util*", "Routed", (371368, 454636, 1941, 1271)),
    ],
)
def test_utilization(pattern, stage, used):
    found = read_report(*files(pattern))
    assert (found.design_state, resources(found)) == (stage, used)
    assert found.origin == ("routed" if stage == "Routed" else "synth")


@pytest.mark.parametrize(
    ("pattern", "figures", "state"),
    [
        ("allo-*/**/*timing*", (2.5, 0.068, 0, 0, 90769, 0.034), "passed"),
        ("edalize-*/*kintex*/*/*timing*", (5, 0.184, 0, 0, 2374, 0.033), "passed"),
        ("edalize-*/*artix7/*/*timing*", (5, -3.463, -4.14, 10, 2371, 0.097), "failed"),
        ("prometheus-*/*/*timing*", (None, -0.081, -353.193, 6486, 1241090, 0.004), "failed"),
    ],
)
def test_timing(pattern, figures, state):
    found = read_report(*files(pattern))
    names = ("clock_ns", "wns_ns", "tns_ns", "failing_endpoints", "endpoints", "whs_ns")
    assert tuple(getattr(found, name) for name in names) == figures
    assert (found.origin, states(found)) == ("routed", {"timing": state})


@pytest.mark.parametrize(
    ("old", "new", "state"),
    [("0.034", "-0.034", "failed"), ("0.708", "-0.000", "failed"), ("0.068", "NA", "not run")],
)
def test_hold_and_pulse_width_count_and_no_constraint_is_no_pass(tmp_path, old, new, state):
    assert states(read_report(edited(tmp_path, "allo-*/**/*timing*", (old, new)))) == {"timing": state}


def test_logs(tmp_path):
    unlicensed, finished = read_log(*files("conifer-*/*.log")), read_log(*files("nrp-*/*.log"))
    assert unlicensed.licence_missing and "[HLS 200-70]" in unlicensed.check.detail
    assert (unlicensed.check.state, unlicensed.tool) == ("failed", "Vivado HLS 2018.2")
    assert (finished.check.state, finished.fmax_mhz, len(finished.errors)) == ("passed", 275.05, 1)
    assert not finished.licence_missing
    (tmp_path / "killed.log").write_text(files("nrp-*/*.log")[0].read_text()[:9000])
    assert states(read_report(tmp_path / "killed.log")) == {"log": "not run"}


def test_a_project_gives_one_row_per_origin():
    (design,) = read_designs(*files("allo-*"))
    assert [(f.origin, f.lut) for f in design.figures] == [
        ("csynth", 42717),
        ("synth", 40390),
        ("routed", 36839),
    ]
    assert (design.kind, design.figures[-1].whs_ns) == ("hls", 0.034)
    (design,) = read_designs(*files("nrp-*"))
    assert states(design) == {"timing": "passed", "log": "passed"}
    assert [states(run)["timing"] for run in read_designs(*files("edalize-*"))] == ["failed", "passed"]


def test_the_tops_own_reports_are_chosen(tmp_path, monkeypatch):
    project = shutil.copytree(*files("*-pass"), tmp_path / "a project", copy_function=shutil.copyfile)
    shutil.copyfile(*files("*-fail/**/_cosim.rpt"), project / "solution1/sim/report/_cosim.rpt")
    folder = project / "solution1/syn/report"
    (folder / "csynth.xml").unlink()
    part = (folder / "forward_csynth.rpt").read_text().split("Instance:")[1].splitlines()[5].split("|")[2]
    shutil.copyfile(*files("hls4ml-*/*.xml"), folder / f"{part.strip()}_csynth.xml")
    monkeypatch.chdir(project)
    (design,) = read_designs(project.relative_to(project))
    assert (design.figures[0].top, states(design)["cosim"]) == ("forward", "passed")
    assert design.figures[1].result().latency_ns == pytest.approx(6626899 * 3.33)
    shutil.copytree(project / "solution1", project / "solution2")
    assert [design.path.name for design in read_designs(project)] == ["solution1", "solution2"]


SAMPLES = ["hls4ml-*/*csynth.*", "*/vivado_synth.rpt", "*-pass/**/*cosim.rpt", "*/**/*_export.rpt"]
SAMPLES += ["allo-*/**/*timing*", "*/**/export_syn.rpt", "nrp-*/**/csynth.rpt", "conifer-*/*.log"]


def figures_of(findings):
    return {name: value for name, value in vars(findings).items() if name not in ("path", "checks")}


@pytest.mark.parametrize("pattern", SAMPLES)
def test_windows_line_ends_change_nothing_and_a_cut_gives_no_wrong_figure(tmp_path, pattern):
    for source in files(pattern):
        content, path, whole = source.read_bytes(), tmp_path / source.name, figures_of(read_report(source))
        path.write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
        assert figures_of(read_report(path)) == whole
        for length in range(0, min(len(content), 8000), 37):
            path.write_bytes(content[:length])
            try:
                part = figures_of(read_report(path))
            except InputError:
                continue
            assert all(value in (None, whole[name]) for name, value in part.items()), length


@pytest.mark.parametrize("pattern", [*SAMPLES, "*/**/export_impl.xml"])
def test_a_damaged_report_gives_figures_or_one_clear_error(tmp_path, pattern):
    rng, refused = np.random.default_rng(0), 0
    for source in files(pattern):
        content, path = source.read_bytes(), tmp_path / source.name
        for _ in range(100):
            path.write_bytes(damaged(content[:5000], rng) + content[5000:200_000] * int(rng.integers(2)))
            with capped():
                try:
                    read_report(path)
                except InputError as error:
                    refused += 1
                    assert str(error).startswith(str(path)) and len(str(error)) < 500
    assert refused or "log" in pattern


def test_other_files_are_refused(tmp_path):
    entity = edited(tmp_path, "hls4ml-*/*.xml", ("<profile>", '<!DOCTYPE p [<!ENTITY a "aa">]><profile>'))
    for path, cause in [
        (entity, "document type"),
        (*files("nrp-*/*.keras"), "not a report"),
        (tmp_path / "absent.rpt", "cannot be read"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_report(path)
    with entity.open("ab") as file:
        file.truncate(reading.MAX_BYTES + 1)
    with pytest.raises(InputError, match="above the limit"):
        read_report(entity)


@needs_shared_data
def test_spaces_at_the_ends_of_lines_keep_the_clock(tmp_path):
    (report,) = (SHARED_DATA / "reports").glob("edalize-*/*kintex*/*/*timing*")
    (tmp_path / "timing.rpt").write_text(report.read_text().replace("\n", "  \n"))
    assert read_report(tmp_path / "timing.rpt").clock_ns == 5
