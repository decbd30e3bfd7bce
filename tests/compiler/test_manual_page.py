import re

from shared_data import ROOT


def test_the_listing_of_the_page_is_what_its_model_compiles_to():
    blocks = dict(re.findall(r"```(python|verilog)\n(.*?)```", (ROOT / "docs/compiler.md").read_text(), re.S))
    exec(blocks["python"], names := {})
    printed = " ".join(" ".join(names["files"].values()).split())
    statements = [" ".join(text.split()) for text in blocks["verilog"].split(";")[:-1]]
    assert statements and all(statement in printed for statement in statements)
