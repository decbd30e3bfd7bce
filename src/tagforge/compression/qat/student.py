"""A network whose signals are whole words, and the integer model that equals it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.circuits.signals import Signal, aligned, exact_fracs
from tagforge.compression.job import CompressionJob
from tagforge.compression.qat.codes import Code
from tagforge.compression.training_set import TrainingSet
from tagforge.ir.builder import Builder
from tagforge.ir.model import Model
from tagforge.ir.ops import Words

Array = NDArray[np.floating]

# TensorFlow sums in single precision, which is exact up to this many bits.
EXACT_BITS = 24


@dataclass
class Layer:
    """`weights` has one row per input and then the biases. Training leaves alone those not `free`.

    A hidden neuron's sum is rounded to a word from 0 to 2**bits - 1. The last layer has no `bits`.
    """

    weights: Array
    free: NDArray[np.bool_]
    bits: NDArray[np.int64] | None

    @property
    def used(self) -> NDArray[np.bool_]:
        return self.weights[:-1] != 0

    def activate(self, sums: NDArray) -> NDArray:
        return sums if self.bits is None else np.clip(np.round(sums), 0, 2.0**self.bits - 1, dtype=sums.dtype)


@dataclass
class Student:
    """`columns` says which port each code reads."""

    columns: list[int]
    codes: list[Code]
    layers: list[Layer]

    def inputs(self, words: Words) -> NDArray[np.float32]:
        coded = [code.of(words[:, k]) for k, code in zip(self.columns, self.codes, strict=True)]
        return np.stack(coded, axis=1, dtype=np.float32)

    def margins(self, inputs: NDArray) -> Array:
        for layer in self.layers:
            inputs = layer.activate(inputs @ layer.weights[:-1] + layer.weights[-1])
        return inputs

    def input_bits(self, depth: int) -> NDArray[np.int64]:
        bits = self.layers[depth - 1].bits if depth else np.array([code.range.bits for code in self.codes])
        assert bits is not None
        return bits

    def finest_fracs(self, depth: int) -> NDArray[np.int64]:
        """Per neuron, the grid on which no sum can outgrow EXACT_BITS, even if its weights double."""
        largest = np.append(2.0 ** self.input_bits(depth), 1) @ np.abs(self.layers[depth].weights)
        return EXACT_BITS - 2 - np.maximum(np.frexp(largest)[1].astype(np.int64), 0)

    def sum_fracs(self, depth: int) -> NDArray[np.int64]:
        """Per neuron, the fractional bits that its weights need."""
        return np.maximum(exact_fracs(self.layers[depth].weights[:-1].astype(float)).max(axis=0), 0)

    def to_model(self, job: CompressionJob, rows: TrainingSet) -> Model:
        builder = Builder(job.ports)
        wires = []
        for k, code in zip(self.columns, self.codes, strict=True):
            with builder.part("logarithms" if code.is_logarithm else "input scaling"):
                wires.append(code.build(builder, builder.inputs[k]))
        for depth, layer in enumerate(self.layers):
            fracs, biases = self.sum_fracs(depth), layer.weights[-1]
            if layer.bits is None:
                fracs = np.maximum(fracs, exact_fracs(biases))
            # No hidden sum lies midway between two words, so adding a half turns the cut into rounding.
            biases = np.floor(np.ldexp(biases + (0 if layer.bits is None else 0.5), fracs))
            read = np.flatnonzero(layer.used.any(axis=1)) if layer.used.any() else [0]
            alive = self._alive(depth)
            with builder.part(f"layer {depth + 1}"):
                weights = np.ldexp(layer.weights[read], fracs).T
                sums = builder.dense([wires[k] for k in read], weights[alive], biases[alive])
                wires = [builder.constant(0)] * len(fracs)
                for k, wire in zip(alive, sums, strict=True):
                    wires[k] = wire
                    if layer.bits is not None:
                        wires[k] = builder.requantize(wire, fracs[k], False, layer.bits[k])
        with builder.part(f"layer {len(self.layers)}"):
            outputs = aligned(builder, list(map(Signal, wires, fracs.tolist())))
        return rows.to_model(job, builder, *outputs)

    def _alive(self, depth: int) -> list[int]:
        if depth + 1 == len(self.layers):
            return list(range(self.layers[depth].weights.shape[1]))
        return np.flatnonzero(self.layers[depth + 1].used.any(axis=1)).tolist() or [0]
