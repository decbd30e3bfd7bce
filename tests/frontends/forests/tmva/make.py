"""Trains the stored TMVA BDTs and records TMVA's own responses. Run it here, with a Python that has ROOT."""

import gzip
import os
import re
import tempfile
from array import array
from pathlib import Path

import numpy as np
import ROOT

NAMES = ("a", "b", "c")
METHODS = {
    "ada": ("Classification", "BoostType=AdaBoost"),
    "ada_purity": ("Classification", "BoostType=AdaBoost:!UseYesNoLeaf"),
    "real_ada": ("Classification", "BoostType=RealAdaBoost"),
    "bagging": ("Classification", "BoostType=Bagging"),
    "grad": ("Classification", "BoostType=Grad"),
    "grad_normalised": ("Classification", "BoostType=Grad:VarTransform=N"),
    "multiclass": ("Multiclass", "BoostType=Grad"),
    "regression": ("Regression", "BoostType=Grad"),
    "refused_decorrelated": ("Classification", "VarTransform=D:UseFisherCuts"),
    "refused_median": ("Regression", "BoostType=AdaBoostR2"),
}


def train(name, task, options, rng):
    factory = ROOT.TMVA.Factory("f", f"Silent:!DrawProgressBar:AnalysisType={task}")
    loader = ROOT.TMVA.DataLoader("d")
    for variable in NAMES:
        loader.AddVariable(variable, "F")
    if task == "Regression":
        loader.AddTarget("y")
    for k, row in enumerate(rng.normal(size=(600, 3)) * [1, 2, 30]):
        row[1] += row[0]
        y = row[0] - row[1] / 3 + np.sin(row[2] / 20) + rng.normal(0, 0.5)
        classes = {"Multiclass": "ABC"[np.digitize(y, [-0.5, 0.5])], "Regression": "Regression"}
        kind = ROOT.TMVA.Types.kTesting if k % 6 == 0 else ROOT.TMVA.Types.kTraining
        values = ROOT.std.vector["double"]([*row, y + 3][: 3 + (task == "Regression")])
        loader.AddEvent(classes.get(task, "Signal" if y > 0 else "Background"), kind, values, 1.0)
    loader.PrepareTrainingAndTestTree("", "NormMode=None")
    factory.BookMethod(loader, ROOT.TMVA.Types.kBDT, name, f"NTrees=3:MaxDepth=2:{options}")
    factory.TrainAllMethods()
    text = Path(f"d/weights/f_{name}.weights.xml").read_text()
    return re.sub(r'(name="(Creator|Host|Dir|Date)" value=")[^"]*', r"\1", text)


def responses(name, task, text, rng):
    cuts = [(int(k), float(cut)) for k, cut in re.findall(r'IVar="(\d)" Cut="([^"]*)', text)]
    rows = (rng.normal(size=(60 + 3 * len(cuts), 3)) * [1, 2, 30]).astype(np.float32)
    for n, (k, cut) in enumerate(cuts):
        rows[3 * n : 3 * n + 3, k] = np.nextafter(np.float32(cut), np.float32([-np.inf, cut, np.inf]))
    reader, slots = ROOT.TMVA.Reader("Silent"), [array("f", [0]) for _ in NAMES]
    for variable, slot in zip(NAMES, slots, strict=True):
        reader.AddVariable(variable, slot)
    reader.BookMVA(name, f"d/weights/f_{name}.weights.xml")
    several = {"Multiclass": reader.EvaluateMulticlass, "Regression": reader.EvaluateRegression}
    table = []
    for row in rows:
        for slot, value in zip(slots, row, strict=True):
            slot[0] = value
        table.append([*row, *(several[task](name) if task in several else [reader.EvaluateMVA(name)])])
    return np.array(table, np.float32)


if __name__ == "__main__":
    here, rng, stored = Path.cwd(), np.random.default_rng(0), {}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name, (task, options) in METHODS.items():
            text = train(name, task, options, rng)
            (here / f"{name}.xml.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
            if not name.startswith("refused"):
                stored[name] = responses(name, task, text, rng)
    np.savez_compressed(here / "responses.npz", **stored)
