"""The scripts of examples/ci, run as a runner would run them, without their install steps."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import vendor_stand_ins
import yaml
from shared_data import ROOT

EXAMPLES = ROOT / "examples/ci"


def github_jobs():
    workflow = yaml.safe_load((EXAMPLES / "github-actions.yml").read_text())
    return workflow["env"], {
        name: "\n".join(step["run"] for step in job["steps"] if "run" in step and step["name"] != "Install")
        for name, job in workflow["jobs"].items()
    }


def gitlab_jobs():
    pipeline = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())
    return pipeline["variables"], {
        name: "\n".join(job["script"]) for name, job in pipeline.items() if "script" in job
    }


@pytest.mark.skipif(not all(map(shutil.which, vendor_stand_ins.NEEDED)), reason="needs tclsh, g++ and make")
@pytest.mark.parametrize("jobs", [github_jobs, gitlab_jobs])
def test_both_jobs_pass_and_can_fail(jobs, forest_build, small, tmp_path, made_once):
    variables, scripts = jobs()
    core = shutil.copytree(forest_build, tmp_path / "build/core")
    tools = made_once("ci-tools", vendor_stand_ins.install) / "bin"
    (tmp_path / "settings.sh").write_text(f"export PATH={shlex.quote(str(tools))}:$PATH\n")
    own = {
        "TAGGER": small / "forest.json",
        "DATA": small / "jets.parquet",
        "BUILD_OPTIONS": variables["BUILD_OPTIONS"] + " --as-is",
        "BASELINE": shutil.copy(core / "report.json", tmp_path / "baseline.json"),
        "VITIS_SETTINGS": tmp_path / "settings.sh",
    }
    assert own.keys() == variables.keys()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | own | {"PATH": path, "GITHUB_STEP_SUMMARY": tmp_path / "summary"}

    def status(job, **more):
        return subprocess.run(["bash", "-ec", scripts[job]], cwd=tmp_path, env=environment | more).returncode

    def cosim_outcome():
        return ElementTree.parse(core / "junit.xml").find(".//testcase[@name='cosim']/*").tag

    assert (status("licence-free"), cosim_outcome()) == (0, "skipped")
    smaller = json.loads(own["BASELINE"].read_text())
    smaller["results"][0]["lut"] //= 2
    own["BASELINE"].write_text(json.dumps(smaller))
    assert status("licence-free") == 1
    assert (status("vitis", STAND_IN="cosim Fail"), cosim_outcome()) == (1, "failure")
    shutil.rmtree(core / "synth")
    assert (status("vitis"), cosim_outcome()) == (0, "system-out")


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflow_is_valid():
    assert subprocess.run(["actionlint", EXAMPLES / "github-actions.yml"]).returncode == 0
