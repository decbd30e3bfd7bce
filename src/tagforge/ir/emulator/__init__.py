"""The bit-accurate emulator: one compiled interpreter for all models, vectorised over jets."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagforge.errors import InputError
from tagforge.ir.emulator import opcodes
from tagforge.ir.emulator.interpreter import Interpreter
from tagforge.ir.emulator.program import Program, port_table, translate
from tagforge.ir.model import Model, word_limits
from tagforge.ir.ops import Words
from tagforge.system.process import usable_cores

_MANY_JETS = 16
# In instructions times jets: a task takes some milliseconds, so threads pay and Ctrl-C is heard.
_TASK_SIZE = 1 << 25
_WORDS, _SINGLE, _DOUBLE = np.dtype(np.int64), np.dtype(np.float32), np.dtype(np.float64)
_GIVEN = {_WORDS: opcodes.GIVEN_WORDS, _SINGLE: opcodes.GIVEN_SINGLE, _DOUBLE: opcodes.GIVEN_DOUBLE}


class Emulator:
    """Gives what `Model.evaluate` gives. Without `threads`, it uses every core that the process may."""

    def __init__(self, model: Model, threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"--threads is {threads}. Give a positive number.")
        self.model = model
        self.threads = threads or usable_cores()
        self._programs: dict[bool, Program] = {}
        self._runs: dict[tuple[bool, np.dtype], tuple[Interpreter, int]] = {}

    def run(self, words: Words) -> Words:
        """Output words (rows × outputs) of port words (rows × inputs)."""
        return self._apply(np.asarray(words).astype(_WORDS, casting="same_kind", copy=False), _WORDS)

    def predict(self, values: ArrayLike) -> NDArray[np.float64]:
        """The exact real outputs (rows × outputs) of physical values (rows × inputs)."""
        rows = np.asarray(values)
        return self._apply(rows if rows.dtype == _SINGLE else rows.astype(_DOUBLE, copy=False), _DOUBLE)

    def _apply(self, rows: NDArray, result: np.dtype) -> NDArray:
        if rows.ndim != 2 or rows.shape[1] != len(self.model.inputs):
            raise InputError(
                f"An array of shape {rows.shape} does not fit {len(self.model.inputs)} ports. "
                "Give one row per jet and one column per port."
            )
        key = (len(rows) >= _MANY_JETS, rows.dtype)
        run, task_rows = self._runs.get(key) or self._runs.setdefault(key, self._prepare(*key))
        if len(rows) == 1 and (out := run.on_one_row(rows, result)) is not None:
            return out
        if not rows.flags.aligned or min(rows.strides) < 0:
            rows = rows.copy()
        out = np.empty((len(rows), len(self.model.outputs)), result)
        if not (run(rows, out) if len(rows) <= task_rows else self._in_tasks(run, rows, out, task_rows)):
            raise self._refusal(rows)
        return out

    def _in_tasks(self, run: Interpreter, rows: NDArray, out: NDArray, task_rows: int) -> bool:
        def task(start: int) -> bool:
            return run(rows[start : start + task_rows], out[start : start + task_rows])

        starts = range(0, len(rows), task_rows)
        if self.threads == 1:
            return all(map(task, starts))
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(self.threads)
        try:
            return all(pool.map(task, starts))
        finally:
            pool.shutdown(cancel_futures=True)

    def _prepare(self, many_jets: bool, given: np.dtype) -> tuple[Interpreter, int]:
        if many_jets not in self._programs:
            self._programs[many_jets] = translate(self.model, many_jets)
        program, takes_words = self._programs[many_jets], given == _WORDS
        steps = [1.0 if takes_words else 2.0**-output.frac for output in self.model.outputs]
        outputs, ports = np.column_stack([program.outputs, steps]), port_table(self.model, takes_words)
        run = Interpreter(program, ports, outputs, _GIVEN[given])
        # A port costs about as much as eight instructions, and a walk as much as a thousand.
        walks = np.count_nonzero(program.code[:, 0] == opcodes.WALK)
        cost = len(program.code) + 8 * len(self.model.inputs) + 1000 * walks
        return run, opcodes.BLOCK * max(1, _TASK_SIZE // int(cost) // opcodes.BLOCK)

    def _refusal(self, rows: NDArray) -> InputError:
        if rows.dtype == _WORDS:
            low, high = word_limits(self.model.inputs)
            bad, fault = (rows < low) | (rows > high), "the word does not fit the port. Use Model.to_words"
        else:
            bad, fault = np.isnan(rows), "the value is NaN. Fill in a number or remove the row"
        row, column = divmod(int(bad.argmax()), rows.shape[1])
        return InputError(f"Row {row + 1}, column {self.model.features[column]!r}: {fault}.")
