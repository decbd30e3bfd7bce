import pytest

from tagforge.compiler.device import DEFAULT_DEVICE, device_for
from tagforge.target import Target


@pytest.mark.parametrize(
    ("part", "family", "grade"),
    [
        ("xcvu9p-flgb2104-2L-e", "UltraScale+", "-2"),
        ("XCKU15P-FFVA1760-1LV-I", "UltraScale+", "-1LV"),
        ("xczu9eg-ffvb1156-2-e", "UltraScale+", "-2"),
        ("xcu250-figd2104-2L-e", "UltraScale+", "-2"),
        ("xcku115-flvb2104-3-e", "UltraScale", "-3"),
        ("xc7vx690tffg1927-2", "Kintex-7", "-2"),
        ("xc7z045ffg900-2", "Kintex-7", "-2"),
        ("xc7z020clg400-1", "Artix-7", "-1"),
        ("xc7a35ticsg324-1L", "Artix-7", "-1"),
    ],
)
def test_a_part_names_its_family_and_speed_grade(part, family, grade):
    assert (device_for(part).family, device_for(part).speed_grade) == (family, grade)


@pytest.mark.parametrize(
    "part",
    ["xcvu13p", "xcvc1902-vsva2197-2MP-e-S", "xc6vlx240t-1ff1156", "AGFB014R24B2E2V", "xc7k325tlffg900-2L"],
)
def test_other_parts_have_no_device(part):
    assert device_for(part) is None


def test_the_default_part_has_the_default_device():
    assert device_for(Target().part) == DEFAULT_DEVICE
