import yaml


def test_the_core_file_names_files_that_the_build_holds(forest_build):
    preamble, _, text = (forest_build / "forest.core").read_text().partition("\n")
    core = yaml.safe_load(text)
    assert (preamble, core["name"]) == ("CAPI=2:", "tagforge:tagger:forest:1.0.0")
    files = {name: fileset["files"] for name, fileset in core["filesets"].items()}
    assert all((forest_build / path).is_file() for paths in files.values() for path in paths)
    synthesised = [path for name in core["targets"]["synth"]["filesets"] for path in files[name]]
    assert synthesised == ["netlist/forest.v", "tcl/forest_ooc.xdc"]
    assert "-period 2.777 " in (forest_build / synthesised[1]).read_text()
