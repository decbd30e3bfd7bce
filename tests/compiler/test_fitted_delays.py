from dataclasses import asdict

import pytest

from benchmarks.results import stored
from tagforge.compiler.device import device_for

PARTS = {
    "UltraScale+": "xcvu13p-flga2577{}-e",
    "UltraScale": "xcku115-flvb2104{}-e",
    "Kintex-7": "xc7vx690tffg1927{}",
    "Artix-7": "xc7z020clg400{}",
}


@pytest.mark.parametrize("grade", ["-1", "-2", "-3"])
@pytest.mark.parametrize("family", PARTS)
def test_the_delays_are_those_of_the_stored_fit(family, grade):
    device = device_for(PARTS[family].format(grade))
    assert asdict(device.delays) == stored("delays/fit")[f"{family} {grade}"]["delays_ps"]
