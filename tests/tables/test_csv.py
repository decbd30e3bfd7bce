import numpy as np
import pytest
from damage import capped, damaged

from tagforge.errors import InputError
from tagforge.tables import csv_file, read_table

CLEAN = "mass,pt,label\n80.25,1250.5,0\n172.5,400,3\n"
SAVED = {
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": "  mass      pt  label\n 80.25  1250.5      0\n 172.5     400      3\n",
    "decimal commas": "mass;pt;label\n80,25;1250,5;0\n172,5;400;3\n",
    "decimal commas and thousands": "mass;pt;label\n80,25;1.250,5;0\n172,5;400;3\n",
    "quoted thousands": 'mass,pt,label\n80.25,"1,250.5",0\n172.5,400,3\n',
    "spaces and capitals": ' MASS , Pt , Label\n 80.25 , "1250.5", 0\n+172.5 , 4E2 , 3.0\n',
    "title": "Jets of run 7, made on Monday\n\n" + CLEAN,
    "padded title": "Jets,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# simulated\n" + CLEAN.replace("0\n172", "0\n# signal\n172"),
    "a commented-out row": ',mass,pt,label\n0,80.25,1250.5,0\n#1,99,99,0\n # 5" wide\n2,172.5,400,3\n',
    "one that begins with text": "id,mass,pt,label\n#a,9,9,0\nb,80.25,1250.5,0\nc,172.5,400,3\n",
    "# in a quoted cell": 'id,mass,pt,label\n"#a\n#b",80.25,1250.5,0\nc#,172.5,400,3\n',
    "a separator after each row": CLEAN.replace("0\n", "0,\n").replace("3\n", "3,\n"),
    "a separator after the header": CLEAN.replace("label", "label,"),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "index": ",mass,pt,label\n0,80.25,1250.5,0\n1,172.5,400,3\n",
    "reordered with text": 'label,note,pt,mass\n0,"a,\nb",1250.5,80.25\n3,,400,172.5\n',
}


def read(tmp_path, content):
    path = tmp_path / "jets.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, ["mass", "pt"])


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it(tmp_path, form):
    table = read(tmp_path, SAVED[form])
    assert (table.values.tolist(), table.labels.tolist()) == ([[80.25, 1250.5], [172.5, 400]], [0, 3])
    assert read_table(tmp_path / "jets.csv").features in (("mass", "pt"), ("pt", "mass"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no table"),
        ("80.25,1250.5\n172.5,400\n", "has no header"),
        (CLEAN.encode("utf-16"), "save as CSV UTF-8"),
        (CLEAN.replace("400", ""), "row 2, column 'pt': the value is missing"),
        (CLEAN.replace("400", "4OO"), "row 2, column 'pt': '4OO' is not a number"),
        (CLEAN.replace("1250.5", '"1,250"'), "row 1, column 'pt': '1,250' may have a decimal comma"),
        ("mass;pt\n80,25;1.250\n", "row 1, column 'pt': '1.250' may have a decimal point"),
        (CLEAN.replace("1250.5", "1250,5"), "row 1 .* has 4 cells and the header 3"),
        (CLEAN + "1.5\n", "row 3 .* has 1 cells"),
        (CLEAN.replace("172.5", "#N/A"), "row 2, column 'mass': '#N/A' is not a number"),
        ("id,mass,pt\n#1,80,400\n#2,90,500\n", "every row begins with #"),
        (CLEAN + CLEAN, "row 3, column 'mass': 'mass' is not a number"),
        (CLEAN + "1" * (csv_file.MAX_LINE + 1), "has a line of over"),
    ],
    ids=lambda text: repr(text[-25:]),
)
def test_an_ambiguous_or_faulty_file_gets_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


def test_no_block_ends_inside_quotes(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_file, "_BLOCK", 50)
    table = read(tmp_path, "mass,note,pt\n" + "".join(f'{k},"x\n1,y,2\nz",7\n' for k in range(200)))
    assert table.values.tolist() == [[k, 7] for k in range(200)]


def test_a_damaged_file_gives_finite_numbers_or_one_clear_error(tmp_path):
    rng = np.random.default_rng(0)
    for content in list(SAVED.values()) * 10:
        with capped(megabytes=4000):
            try:
                assert np.isfinite(read(tmp_path, damaged(content.encode(), rng)).values).all()
            except InputError as error:
                assert "SystemError" not in repr(error.__cause__) and len(str(error)) < 1000
