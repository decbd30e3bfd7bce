"""Rewrites the examples' generated files and expected results from their stored integer models."""

import argparse
import re
from pathlib import Path

import numpy as np

import tagforge
from tagforge.backends.hls import hls_project
from tagforge.backends.project import Project
from tagforge.flow.build import SAMPLE
from tagforge.ir import storage
from tagforge.reports.report import load_report
from tagforge.reports.summary import headlines
from tagforge.target import Target

EXAMPLES = ("forest", "mlp")
_VECTORS = 300


def reviewed_files(example: Path, vectors: Path) -> dict[str, str]:
    """The top function, the testbench and the Tcl, with the inputs of `vectors` and the model's outputs."""
    model = storage.load(example / "model.json")
    words = np.loadtxt(vectors, dtype=np.int64, skiprows=1)[:, : len(model.inputs)]
    words = words[np.linspace(0, len(words) - 1, _VECTORS).round().astype(int)]
    files = hls_project(model, Target(), words, model.evaluate(words)).files
    return {name: text for name, text in files.items() if re.fullmatch(r"(hls|tcl)/[^/]+", name)}


def measure(example: Path) -> None:
    tagforge.build(example / "model.json", SAMPLE, example / "build")
    report = load_report(example / "build")
    results = "".join(f"{title:<14} {text}\n" for title, text in headlines(report).items())
    readme = example / "README.md"
    readme.write_text(re.sub(r"(?s)(?<=```text\n).*?(?=```)", results, readme.read_text("utf-8")), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources-only", action="store_true", help="keep the vectors and the results")
    sources_only = parser.parse_args().sources_only
    for name in EXAMPLES:
        example = Path(__file__).resolve().with_name(name)
        if not sources_only:
            measure(example)
        vectors = example / ("hls" if sources_only else "build/hls") / "vectors.txt"
        Project(reviewed_files(example, vectors)).write(example)


if __name__ == "__main__":
    main()
