"""What verbs.py runs: each verb's command, Python call and peer at three sizes, and their inputs."""

import shutil
import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow.parquet as pq
import xgboost

import tagforge
from benchmarks.jets.features import write_jets
from benchmarks.measuring import TAGFORGE, measure
from benchmarks.speed.predict import CORE, QUICKEST, script, write_rows
from tagforge.backends.hls.headers import hls4ml_templates
from tagforge.dataset import JET_FEATURES
from tagforge.flow.build import SAMPLE
from tagforge.ir import storage
from tagforge.ir.emulator import Emulator

SIZES = ("tiny", "usual", "tenfold")
TREES, BUILD_ROWS = (1, 10, 100), (200, 20_000, 200_000)
RECIPE = "format: 1\nforest: {rounds: 50, max_depth: 4}\n"

# The usual route to a checked HLS project. Its one type holds the words of all our ports.
CONIFER_BUILD = """
import os, sys
sys.modules['sklearn'] = None
import conifer, numpy as np, pyarrow.parquet as pq, xgboost
os.environ['XILINX_AP_INCLUDE'] = '{headers}'
booster = xgboost.Booster(model_file='{forest}')
config = conifer.backends.xilinxhls.auto_config()
config |= {{'OutputDir': 'out/core', 'Precision': 'ap_fixed<29,13>'}}
model = conifer.converters.convert_from_xgboost(booster, config)
model.compile()
values = pq.read_table('{table}', columns=booster.feature_names).to_pandas().to_numpy()
margins = booster.inplace_predict(values, predict_type='margin', validate_features=False)
assert np.corrcoef(model.decision_function(values).ravel(), margins)[0, 1] > 0.99
"""
IMPORTS = """
import conifer, hls4ml, pythia8mc, xgboost, tagforge
import tagforge.flow.build.steps, tagforge.reports.datasheet, tagforge.jets.simulation.shard
[getattr(tagforge, verb) for verb in dir(tagforge)]
"""
XGBOOST_TRAIN = """
import numpy as np, pyarrow.parquet as pq, xgboost
table = pq.read_table('{table}').to_pandas()
values, labels, weights = table.drop(columns=['label', 'weight']), table['label'] > 0, table['weight']
fit = len(table) * 4 // 5
rows = xgboost.QuantileDMatrix(values[:fit], labels[:fit], weight=weights[:fit])
booster = xgboost.train({{'objective': 'binary:logistic', 'max_depth': 4}}, rows, 50)
booster.inplace_predict(values[fit:]), booster.save_model('out/forest.json')
"""
PYTHIA = """
import pythia8mc
pythia = pythia8mc.Pythia('', False)
assert all(map(pythia.readString, {commands})) and pythia.init()
for _ in range({events}):
    pythia.next()
"""
YOSYS = """
from pyosys import libyosys
libyosys.run_pass('read_verilog {core}/rtl/{top}.v'), libyosys.run_pass('{synthesis} -top {top}')
"""


@dataclass(frozen=True)
class Case:
    """Paths are relative to the folder of inputs, whose `out` starts empty. `makes` keeps `out/core`."""

    input: str
    cli: str
    api: str | None
    peer_name: str | None = None
    peer: str | None = None
    makes: str | None = None


class Inputs:
    """Each is made when first asked for, from the bundled sample."""

    def __init__(self, folder):
        self.folder, self.current_cores = folder, set()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "recipe.yaml").write_text(RECIPE)

    def compile_code(self):
        """Python's and Numba's, which a user waits for only once."""
        measure([sys.executable, "-c", IMPORTS])
        model = storage.load(CORE)
        emulator, rows = Emulator(model), np.zeros((100, len(model.inputs)))
        emulator.predict(rows), emulator.predict(rows.astype(np.float32)), emulator.run(rows.astype(np.int64))
        tagforge.features(self.folder / self.jets(100), self.folder / "warm.parquet", workers=1)
        measure([*TAGFORGE, "simulate", "qcd", "--events=5", "-o", "warm_jets.parquet"], self.folder)

    @cached_property
    def sample(self):
        table = pq.read_table(SAMPLE, columns=[*JET_FEATURES, "label", "weight"])
        return table.take(np.random.default_rng(0).permutation(len(table)))

    def _file(self, name, write):
        if not (self.folder / name).exists():
            write(self.folder / f"new_{name}")
            (self.folder / f"new_{name}").rename(self.folder / name)
        return name

    def table(self, rows):
        return self._file(f"rows_{rows}.parquet", lambda path: write_rows(path, self.sample, rows))

    def jets(self, count):
        return self._file(f"jets_{count}.parquet", lambda path: write_jets(path, count, None))

    def forest(self, size):
        def write(path):
            table = self.sample.to_pandas()
            rows = xgboost.DMatrix(table[list(JET_FEATURES)], table["label"] > 0, weight=table["weight"])
            settings = {"objective": "binary:logistic", "max_depth": 3}
            xgboost.train(settings, rows, TREES[size]).save_model(path)

        return self._file(f"forest_{TREES[size]}.json", write)

    def build_words(self, size):
        return f"{self.forest(size)} --data {self.table(BUILD_ROWS[size])} --as-is"

    def build_arguments(self, size, output):
        table = self.table(BUILD_ROWS[size])
        return f"{self.forest(size)!r}, data={table!r}, output={output!r}, as_is=True"

    def core(self, size):
        name = f"core_{size}"
        if name not in self.current_cores:
            measure([*TAGFORGE, "build", *self.build_words(size).split(), "-o", name], self.folder)
            self.current_cores.add(name)
        return name

    def copies_of_a_core(self, count):
        def write(path):
            shutil.rmtree(path, ignore_errors=True)
            for k in range(count):
                shutil.copytree(self.folder / self.core(1), path / str(k))

        return self._file(f"copies_{count}", write)

    def on_a_board(self, jets):
        def write(path):
            shutil.rmtree(path, ignore_errors=True)
            tagforge.board(shutil.copytree(self.folder / self.core(1), path), jets_per_crossing=jets)
            shutil.copy(path / "board/expected.txt", path / "capture.txt")

        return self._file(f"board_{jets}", write)


def _trees(size):
    return f"{TREES[size]} tree{'s' * (size > 0)}"


def help_(inputs, size):
    return Case("", "--help", None)


def build(inputs, size, output="out/core"):
    cli, api = f"build {inputs.build_words(size)} -o {output}", inputs.build_arguments(size, output)
    forest, table = inputs.forest(size), inputs.table(BUILD_ROWS[size])
    peer = CONIFER_BUILD.format(forest=forest, table=table, headers=hls4ml_templates() / "ap_types")
    described = f"{_trees(size)}, {BUILD_ROWS[size]:,} rows"
    return Case(described, cli, f"build({api})", "conifer", peer, makes=f"core_{size}")


def rebuild(inputs, size):
    first = build(inputs, size, inputs.core(size))
    return Case(first.input, first.cli, first.api)


def predict(inputs, size, forest_size=1):
    rows, core = (100, 10**6, 10**7)[size], inputs.core(forest_size)
    table = inputs.table(rows)
    peer = script(QUICKEST, inputs.forest(forest_size), table)
    cli, api = f"predict {core} {table} -o out/scores.csv", f"predict({core!r}, {table!r}, 'out/scores.csv')"
    return Case(f"{_trees(forest_size)}, {rows:,} rows", cli, api, "XGBoost", peer)


def predict_larger(inputs, size):
    return predict(inputs, size, forest_size=2)


def verify(inputs, size):
    core = inputs.core(size)
    return Case(_trees(size), f"verify {core}", f"verify({core!r})")


def report(inputs, size):
    count = (1, 10, 100)[size]
    folder = inputs.copies_of_a_core(count)
    return Case(f"{count} build{'s' * (size > 0)}", f"report {folder}", f"report({folder!r})")


def synth(inputs, size):
    from tagforge.tools.yosys import SYNTHESIS

    core = inputs.core(size)
    cli, api = f"synth {core} --tool yosys", f"synth({core!r}, tool='yosys')"
    peer = YOSYS.format(core=core, top=f"forest_{TREES[size]}", synthesis=SYNTHESIS)
    return Case(_trees(size), cli, api, "Yosys", peer)


def board(inputs, size):
    core = inputs.core(size)
    return Case(_trees(size), f"board {core}", f"board({core!r})")


def verify_capture(inputs, size):
    jets = (1, 10, 100)[size]
    core = inputs.on_a_board(jets)
    cli, api = (
        f"verify {core} --captured {core}/capture.txt",
        f"verify_capture({core!r}, '{core}/capture.txt')",
    )
    return Case(f"{jets} jet{'s' * (size > 0)} a crossing", cli, api)


def sweep(inputs, size):
    clocks = list(range(360, 0, -5))[: (1, 2, 20)[size]]
    cli = f"sweep {inputs.build_words(0)} -o out --jobs 2 --clock-mhz {' '.join(map(str, clocks))}"
    api = f"sweep({inputs.build_arguments(0, 'out')}, clocks_mhz={clocks}, jobs=2)"
    return Case(f"{_trees(0)}, {len(clocks)} clock{'s' * (size > 0)}", cli, api)


def train(inputs, size):
    rows = (200, 40_000, 400_000)[size]
    table = inputs.table(rows)
    cli = f"train recipe.yaml --data {table} -o out/forest.json"
    api = f"train('recipe.yaml', {table!r}, 'out/forest.json')"
    return Case(f"50 trees, {rows:,} rows", cli, api, "XGBoost", XGBOOST_TRAIN.format(table=table))


def simulate(inputs, size):
    from benchmarks.jets.simulate import BARE_COMMANDS

    events = (10, 500, 5000)[size]
    cli = f"simulate qcd --events {events} --workers 1 -o out/jets.parquet"
    api = f"simulate('qcd', 'out/jets.parquet', events={events}, workers=1)"
    return Case(
        f"{events:,} events", cli, api, "Pythia", PYTHIA.format(commands=BARE_COMMANDS, events=events)
    )


def features(inputs, size):
    count = (100, 20_000, 200_000)[size]
    jets = inputs.jets(count)
    api = f"features({jets!r}, 'out/table.parquet', workers=1)"
    return Case(f"{count:,} jets", f"features {jets} -o out/table.parquet --workers 1", api)


def study(inputs, size):
    rows, core = (4000, 40_000, 400_000)[size], inputs.core(1)
    table = inputs.table(rows)
    api = f"study('sculpting', 'out/sculpting', cores={core!r}, test={table!r})"
    return Case(f"sculpting, {rows:,} rows", f"study sculpting --core {core} --test {table} -o out", api)


VERBS = {
    make.__name__.rstrip("_"): make
    for make in (
        *(help_, build, rebuild, predict, predict_larger, report, verify, synth, board),
        *(verify_capture, sweep, train, simulate, features, study),
    )
}
