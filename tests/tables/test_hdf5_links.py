import h5py
import numpy as np
import pytest

from tagforge.errors import InputError
from tagforge.system.files import file_hash
from tagforge.tables import read_table, table_hash

MASS = np.arange(10.0, 16.0)


def write_part(path, mass=MASS):
    with h5py.File(path, "w") as file:
        file["mass"] = mass


def virtual(file, source="part.h5", rows=6):
    layout = h5py.VirtualLayout((rows,), float)
    layout[:6] = h5py.VirtualSource(source, "mass", (6,))
    file.create_virtual_dataset("mass", layout)


def nested(file):
    with h5py.File(file.filename.replace("all.h5", "middle.h5"), "w") as middle:
        virtual(middle)
    virtual(file, "middle.h5")


def linked(file):
    file["mass"] = h5py.ExternalLink("part.h5", "mass")


def external(file):
    part = file.filename.replace("all.h5", "part.h5")
    with h5py.File(part) as source:
        offset = source["mass"].id.get_offset()
    file.create_dataset("mass", (6,), float, external=[(part, offset, 48)])


@pytest.mark.parametrize("make", [virtual, nested, linked, external])
def test_values_in_another_file_are_read_hashed_and_missed(tmp_path, make):
    whole, part = tmp_path / "all.h5", tmp_path / "part.h5"
    write_part(part)
    with h5py.File(whole, "w") as file:
        make(file)
    assert read_table(whole).values[:, 0].tolist() == MASS.tolist()
    before = table_hash(whole)
    write_part(part, MASS + 1)
    assert read_table(whole).values[0, 0] == 11 and table_hash(whole) != before
    assert table_hash(part) == file_hash(part)
    part.unlink()
    for use in (read_table, table_hash):
        with pytest.raises(InputError, match=r"all\.h5: .*part\.h5"):
            use(whole)


@pytest.mark.parametrize(("rows", "kept", "cause"), [(8, 6, "only 6 of its 8"), (6, 4, "no longer has")])
def test_fill_values_are_never_read(tmp_path, rows, kept, cause):
    write_part(tmp_path / "part.h5", MASS[:kept])
    with h5py.File(tmp_path / "all.h5", "w") as file:
        virtual(file, rows=rows)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "all.h5")
