"""Collects the interpreter's instructions and hands out its registers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagforge.ir.emulator import opcodes

Register = int


class Assembler:
    def __init__(self, ports: int, word: type[np.signedinteger]) -> None:
        self.word = word
        self.limits = np.iinfo(word)
        self.registers = ports
        self.pool_size = 0
        self._free: list[Register] = []
        self._code: list[tuple[int, ...]] = []
        self._pool: list[NDArray] = [np.empty(0, word)]

    def emit(
        self, op: int, operands: Sequence[Register] = (), *constants: int, to: Register | None = None
    ) -> Register:
        """The result gets a register of its own: a loop that overwrites an operand is not vectorised."""
        if to is None and self._free:
            to = self._free.pop()
        elif to is None:
            to, self.registers = self.registers, self.registers + 1
        unused, zeros = (0,) * (opcodes.OPERANDS - len(operands)), (0,) * (opcodes.CONSTANTS - len(constants))
        self._code.append((op, to, *operands, *unused, *constants, *zeros))
        return to

    def release(self, *registers: Register) -> None:
        """The last one released is the first reused, while it is still in the cache."""
        self._free += registers

    def accumulate(self, total: Register, terms: Sequence[tuple[Register, int]]) -> None:
        """Add weighted registers. Sums may wrap on the way, since the result fits."""
        for start in range(0, len(terms), opcodes.OPERANDS):
            group = list(terms[start : start + opcodes.OPERANDS])
            operands, weights = zip(
                *group, *[(group[0][0], 0)] * (opcodes.OPERANDS - len(group)), strict=True
            )
            self.emit(opcodes.ACCUMULATE, operands, *weights, to=total)

    def look_up(self, index: Register, start: int, values: ArrayLike) -> Register:
        size = np.size(values)
        return self.emit(opcodes.TABLE, [index], self.store(values), start, start + size - 1)

    def store(self, values: ArrayLike) -> int:
        """Append to the pool of constants, and return where they start."""
        self._pool.append(np.asarray(values, np.int64).astype(self.word).ravel())
        self.pool_size += len(self._pool[-1])
        return self.pool_size - len(self._pool[-1])

    def finish(self) -> tuple[NDArray, NDArray]:
        code = np.array(self._code, np.int64).reshape(-1, 2 + opcodes.OPERANDS + opcodes.CONSTANTS)
        return code.astype(self.word), np.concatenate(self._pool)
