import numpy as np
import pytest

from tagforge.tables import csv_file, read_table
from tagforge.tables.csv_layout import CsvLayout
from tagforge.tables.csv_numbers import plain_numbers

LAYOUT = CsvLayout(",", 1, ("a", "b", "c"), (True, False, True), frozenset())


@pytest.mark.parametrize("form", ["{!r}", "{:.9g}", "{:.3f}", "{:.17E}", "{:.0f}.", "{:.18g}"])
def test_each_number_is_the_double_that_python_reads(form):
    rng = np.random.default_rng(0)
    numbers = rng.choice([-1, 1], 20_000) * 10 ** rng.uniform(-4, 8, 20_000)
    cells = [form.format(number) for number in numbers.tolist()]
    last, first = plain_numbers("".join(f"{cell},τ,7\r\n\n" for cell in cells).encode(), LAYOUT, [2, 0])
    assert first.tolist() == list(map(float, cells)) and set(last) == {7}


@pytest.mark.parametrize(
    "row",
    [
        *(
            f"{cell},x,1"
            for cell in ("", "-", ".", "1e", "1e+", "1e23", "1.2.3", "nan", " 1", "1 ", "0x1", "1_0")
        ),
        *(f"{cell},x,1" for cell in ("9007199254740993", "18446744073709551617", "1e18446744073709551617")),
        *("1,x", "1,x,1,", "1,x,1,2", '1,"x,1', "1,#,1", "1;x;1"),
    ],
)
def test_it_gives_up_on_anything_else(row):
    assert plain_numbers(f"1,x,2\n{row}\n".encode(), LAYOUT, [0, 2]) is None


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_long_file_with_some_other_rows_is_read_as_a_short_one(end, tmp_path, monkeypatch):
    rows = ["title", "", "a,note,b", *(f"{k / 8},x,-{k}e-2" for k in range(400))]
    rows[90:90], rows[200], rows[300] = ["# a comment", ",,"], f'1,"two{end}lines",2', " 1e-30,x,3"
    (tmp_path / "t.csv").write_bytes(end.join(rows).encode())
    expected = read_table(tmp_path / "t.csv", ["b", "a"]).values
    monkeypatch.setattr(csv_file, "_LONG_FILE", 0)
    for size in (7, 64, 999):
        monkeypatch.setattr(csv_file, "_BLOCK", size)
        assert np.array_equal(read_table(tmp_path / "t.csv", ["b", "a"]).values, expected)
    assert expected.shape == (400, 2) and expected[-1].tolist() == [-3.99, 399 / 8]
