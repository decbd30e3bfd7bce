"""Whether the CMSSW emulator turns values into the model's port words, and output words into its values.

`hls_csim` answers for the core between the two, so here a stub in its place shows what passes the ports.
"""

import shutil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tagforge.backends.cmssw import holding_type
from tagforge.backends.project import Project
from tagforge.backends.top import Top, TopPort
from tagforge.errors import CheckError
from tagforge.ir.model import Model
from tagforge.results import Check
from tagforge.system import process
from tagforge.system.files import scratch_folder
from tagforge.tools.csim import TIME_LIMIT_S, first_errors, require_compiler

_RANDOM_ROWS = 24
# What hls4mlEmulatorExtras declares.
_INTERFACE = """#include <any>
namespace hls4mlEmulator {
struct Model {
    virtual void prepare_input(std::any) = 0;
    virtual void predict() = 0;
    virtual void read_result(std::any) = 0;
    virtual ~Model() = default;
};
}
"""
# For each row of values and output words, it prints the values as passed, their words and the results.
_HOST = """#include <cstdio>
namespace tagforge__host { long long words[%(inputs)d], outputs[%(outputs)d]; }
#include "cmssw/%(top)s_emulator.cpp"
namespace tagforge__host {
double values[%(inputs)d];
template <class In, class Out> void score(hls4mlEmulator::Model *model) {
    static In given[%(inputs)d];
    static Out results[%(outputs)d];
    for (int k = 0; k < %(inputs)d; k++) std::printf("%%.17g ", double(given[k] = values[k]));
    model->prepare_input(&given[0]);
    model->predict();
    model->read_result(&results[0]);
    for (long long word : words) std::printf("%%lld ", word);
    for (Out result : results) std::printf("%%.17g ", double(result));
}
int run(hls4mlEmulator::Model *model, std::FILE *rows) {
    for (;;) {
        for (double &value : values) if (std::fscanf(rows, "%%lf", &value) != 1) return 0;
        for (long long &word : outputs) std::fscanf(rows, "%%lld", &word);
        score<double, double>(model);
        score<float, double>(model);
        score<%(input_t)s, %(result_t)s>(model);
    }
}
}
int main() {
    std::freopen("seen.txt", "w", stdout);
    return tagforge__host::run(create_model(), std::fopen("rows.txt", "r"));
}
"""
_WORD = "template <class W, class T> long long tagforge__word(T &x) { return W(x.range()).to_int64(); }"
_CALLS_PER_ROW = 3


def cmssw_check(folder: Path, model: Model) -> Check:
    top, rng = Top.of(model), np.random.default_rng(0)
    values = np.column_stack([_awkward_values(port, rng) for port in top.inputs])
    words = np.column_stack(
        [rng.integers(*port.type.range, len(values), endpoint=True) for port in top.outputs]
    )
    source = f"cmssw/{top.name}_emulator.cpp"
    if not (folder / source).is_file():
        return Check.of("cmssw", False, f"{source} is missing")
    rows = "".join(
        " ".join(map(str, a + b)) + "\n" for a, b in zip(values.tolist(), words.tolist(), strict=True)
    )
    try:
        printed = _run(folder, source, top, rows)
    except CheckError as error:
        return Check.of("cmssw", False, f"{source} does not compile or run\n{error}")
    count, calls = len(top.inputs), _CALLS_PER_ROW * len(values)
    if len(printed) != calls * (2 * count + len(top.outputs)):
        return Check.of("cmssw", False, f"{source} does not answer every call")
    passed, seen = np.hsplit(np.array(printed, dtype=np.float64).reshape(calls, -1), [count])
    results = np.repeat(words, _CALLS_PER_ROW, axis=0) * [2.0**-port.type.frac for port in top.outputs]
    expected = np.hstack([model.to_words(passed), results])
    for row, column in np.argwhere(seen != expected)[:1]:
        name = (top.inputs + top.outputs)[column].name
        what = f"the word of {name} = {passed[row, column]}" if column < count else f"the value of {name}"
        return Check.of(
            "cmssw",
            False,
            f"in {source}, {what} is {seen[row, column]:.16g}, not {expected[row, column]:.16g}",
        )
    return Check.of("cmssw", True, f"its ports round and overflow as the model's do, in {calls} calls")


def _awkward_values(port: TopPort, rng: np.random.Generator) -> NDArray[np.float64]:
    """Beyond both ends, on ties of either sign and parity, and between words."""
    low, high = port.type.range
    ends = [low - 1.5, low - 0.5, low, high, high + 0.5, high + 1, 3 * high + 2, -3 * high - 2]
    between = rng.integers(low, high + 1, _RANDOM_ROWS) + rng.integers(4, size=_RANDOM_ROWS) / 4
    steps = rng.permutation([*ends, -2.5, -1.5, -0.75, -0.25, 0.25, 0.75, 1.5, 2.5, *between])
    return steps * 2.0**-port.type.frac


def _run(folder: Path, source: str, top: Top, rows: str) -> list[str]:
    """The numbers that the host prints."""
    host = _HOST % {
        "top": top.name,
        "inputs": len(top.inputs),
        "outputs": len(top.outputs),
        "input_t": holding_type(top.inputs),
        "result_t": holding_type(top.outputs),
    }
    files = {"emulator.h": _INTERFACE, "host.cpp": host, f"hls/{top.name}.cpp": _stub(top), "rows.txt": rows}
    hls = folder.resolve() / "hls"
    flags = ["-std=c++17", "-w", "-fmax-errors=3", "-I.", f"-iquote{hls}", f"-I{hls / 'ap_types'}"]
    with scratch_folder() as scratch:
        Project(files | {source: ""}).write(scratch)
        shutil.copyfile(folder / source, scratch / source)
        for command in ([require_compiler(), *flags, "host.cpp"], [str(scratch / "a.out")]):
            finished = process.run(command, cwd=scratch, timeout_s=TIME_LIMIT_S, env={"TMPDIR": str(scratch)})
            if finished.status != 0:
                raise CheckError(
                    first_errors(finished.output or f"it ended with status {finished.status}", 3)
                )
        return (scratch / "seen.txt").read_text().split()


def _stub(top: Top) -> str:
    inputs, outputs = list(enumerate(top.inputs)), list(enumerate(top.outputs))
    ports = [f"{port.type} x{k}" for k, port in inputs] + [f"{port.type} &y{k}" for k, port in outputs]
    lines = [f"tagforge__host::words[{k}] = tagforge__word<{port.word_type}>(x{k});" for k, port in inputs]
    lines += [f"y{k}.range() = {port.word_type}(tagforge__host::outputs[{k}]);" for k, port in outputs]
    head = [f'#include "{top.name}.h"', _WORD, f"void {top.name}({', '.join(ports)}) {{"]
    return "\n".join([*head, *lines, "}\n"])
