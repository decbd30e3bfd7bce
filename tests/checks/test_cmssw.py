import re

import pytest

from tagforge.checks.cmssw import cmssw_check
from tagforge.ir import storage
from tagforge.results import State


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        (r"AP_TRN(,AP_SAT> x2)", r"AP_RND\1", "the word of mass = "),
        (r"AP_SAT(> x0)", r"AP_WRAP\1", "the word of tau1_b1 = "),
        (r"T\(y0\)", "T(-y0)", "the value of score_0"),
        (r"(typedef [^;]*)AP_TRN([^;]*input_t)", r"\1AP_RND\2", "does not compile or run"),
    ],
)
def test_an_edit_to_the_emulator_is_caught(old, new, fault, forest_copy):
    path = forest_copy / "cmssw/forest_emulator.cpp"
    text, count = re.subn(old, new, path.read_text())
    path.write_text(text)
    check = cmssw_check(forest_copy, storage.load(forest_copy / "model.json"))
    assert count and check.state is State.FAILED and fault in check.detail
