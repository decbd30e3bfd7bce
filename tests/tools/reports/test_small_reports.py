"""The report readers on small reports of our own, so that a bare clone tests them too."""

from pathlib import Path

import pytest
import small_reports as small

from tagforge.backends.project import Project
from tagforge.errors import InputError
from tagforge.tools.reports import read_designs, read_report


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "report").write_text(text)
        return read_report(tmp_path / "report")

    return read_text


def states(holder):
    return {check.name: check.state.value for check in holder.checks}


def used(found):
    return found.lut, found.ff, found.dsp, found.bram18


@pytest.mark.parametrize(
    "text", [small.CSYNTH_XML, small.CSYNTH, small.SUMMARY], ids=["xml", "text", "summary"]
)
def test_c_synthesis(text, read):
    found = read(text)
    assert (found.origin, found.top, found.part) == ("csynth", "Tagger", "xcvu13p-flga2577-2-e")
    assert (found.latency.text, found.interval.text, found.clock_ns) == ("9", "1", 4)
    assert (used(found), states(found)) == ((900, 400, 3, 2), {"timing": "passed"})
    assert states(read(text.replace("2.75", "4.25").replace(" 0.17", "-0.17"))) == {"timing": "failed"}


@pytest.mark.parametrize(
    "text", [small.EXPORT_XML, small.EXPORT, small.SHORT_EXPORT], ids=["xml", "text", "short"]
)
def test_export(text, read):
    found = read(text)
    assert (found.origin, found.clock_ns, found.slowest_path_ns) == ("routed", 4, 3.5)
    assert (used(found), states(found)) == ((300, 350, 3, 2), {"timing": "passed"})
    assert states(read(text.replace("3.500", "4.001"))) == {"timing": "failed"}


@pytest.mark.parametrize(("status", "state"), [("Pass", "passed"), ("Fail", "failed"), ("NA", "not run")])
def test_cosimulation(status, state, read):
    assert states(read(small.COSIM.replace("Pass", status))) == {"cosim": state}


def test_vivados_reports(read):
    assert used(read(small.UTILIZATION)) == (300, 350, 3, 2)
    assert read(small.UTILIZATION.replace("Routed", "Synthesized")).origin == "synth"
    found = read(small.TIMING)
    assert (found.origin, found.slowest_path_ns, states(found)) == ("routed", 3.5, {"timing": "passed"})
    for slack in ("0.500", "0.040", "1.200"):
        assert states(read(small.TIMING.replace(slack, f"-{slack}"))) == {"timing": "failed"}


def test_only_the_errors_that_hls4ml_catches_are_harmless(read):
    assert states(read(small.LOG)) == {"log": "passed"}
    assert states(read(small.LOG.replace("config_array_partition", "config_compile"))) == {"log": "failed"}
    assert states(read(small.LOG.rpartition("INFO")[0])) == {"log": "not run"}


def test_colours_hide_no_error(read):
    coloured = (
        small.LOG.replace("INFO:", "\x1b[0;32mINFO:\x1b(B\x1b[m")
        + "\x1b[1;31mERROR:\x1b[0m [XFORM 203-504] No.\n"
    )
    assert read(coloured).checks[0].detail == "ERROR: [XFORM 203-504] No."


@pytest.mark.parametrize(
    "rename",
    [
        lambda path: path,
        lambda path: path.with_suffix(path.suffix.upper()),
        lambda path: path.with_name(path.name.upper()),
    ],
    ids=["as written", "upper-case suffix", "upper-case name"],
)
@pytest.mark.parametrize("left_out", [".none", ".xml"])
def test_a_project_is_one_design_with_a_row_for_each_origin(rename, left_out, tmp_path):
    kept = {str(rename(Path(name))): text for name, text in small.PROJECT.items() if left_out not in name}
    Project(kept).write(tmp_path)
    (design,) = read_designs(tmp_path)
    assert [(row.origin, row.lut) for row in design.figures] == [
        ("csynth", 900),
        ("cosim", None),
        ("routed", 300),
    ]
    assert (design.kind, design.figures[2].whs_ns) == ("hls", 0.04)
    assert states(design) == {"timing": "passed", "cosim": "passed", "log": "passed"}


@pytest.mark.parametrize("name", small.PROJECT)
def test_a_cut_report_gives_no_wrong_figure(name, read):
    text = small.PROJECT[name]
    whole = vars(read(text))
    for length in range(0, len(text), 5):
        try:
            part = vars(read(text[:length]))
        except InputError:
            continue
        wrong = [key for key, value in part.items() if value not in (None, whole[key])]
        assert set(wrong) <= {"checks", "tool"}, length
