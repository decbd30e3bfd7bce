import pytest

from tagforge.checks.scripts import tcl_check
from tagforge.results import State
from tagforge.target import Target


@pytest.mark.parametrize(
    ("script", "old", "new", "fault"),
    [
        ("settings.tcl", "27%", "12%", None),
        ("settings.tcl", "2.777", "2.7770 ;# was: set period_ns 5\r", None),
        ("hls.tcl", "set_part $part", "set_part ${part}\n# create_clock -period 5", None),
        ("settings.tcl", "2.777", "5", "gives period_ns as 5, not 2.777"),
        ("settings.tcl", "variable period_ns", "# variable period_ns", "does not set period_ns"),
        ("settings.tcl", "xcvu13p", "xcvu9p", "gives part as xcvu9p"),
        ("settings.tcl", "ii 1", "ii 2", "gives ii as 2"),
        ("settings.tcl", "budget_cycles 36", "budget_cycles 360", "gives budget_cycles as 360"),
        ("hls.tcl", "-period $period_ns", "-period 10", "hls.tcl gives period_ns as 10"),
        ("hls.tcl", "create_clock", "# create_clock", "creates no clock"),
        ("hls.tcl", "set_part $part", "set period_ns 4; set_part $part", "gives period_ns as 4"),
        ("forest_ooc.xdc", "2.777", "4", "forest_ooc.xdc gives period_ns as 4"),
        ("vivado.tcl", "-part $part", "-part xc7z020", "vivado.tcl gives part as xc7z020"),
    ],
)
def test_the_scripts_must_keep_the_report_s_target(script, old, new, fault, forest_copy):
    path = forest_copy / "tcl" / script
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    check = tcl_check(forest_copy, "forest", Target())
    assert check.state is (State.FAILED if fault else State.PASSED) and (fault or "") in check.detail
