"""ONNX's products, convolutions, pooling and normalisation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.onnx.operation import BY_REFERENCE, Operation, operator
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, as_tensor, is_tensor, scaled
from tagforge.taggers.graph.layers import Kernel, Window

_WINDOW = "auto_pad dilations kernel_shape pads strides"


def _on_images(op: Operation, x: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
    x = as_tensor(x)
    return compute(x) if op.has_channels_last else np.moveaxis(compute(np.moveaxis(x, 1, -1)), -1, 1)


def _window(op: Operation, image: Tensor, size: list[int]) -> Window:
    rank = len(size)
    window = Window(size, op.get("strides", [1] * rank), op.get("dilations", [1] * rank))
    if (mode := op.get("auto_pad", "NOTSET")).startswith("SAME"):
        pads = window.same(image).pads
        return window._replace(pads=pads if mode == "SAME_UPPER" else [pad[::-1] for pad in pads])
    before, after = np.reshape(op.get("pads", [0] * 2 * rank), (2, rank))
    return window._replace(pads=list(zip(before.tolist(), after.tolist(), strict=True)))


def _kernel(x: Any) -> Any:
    return x if is_tensor(x) or isinstance(x, Kernel) else Kernel(x)


def _moved(x: Any, move: Callable[[np.ndarray], np.ndarray]) -> Any:
    return (
        Kernel(*(move(np.broadcast_to(part, x.levels.shape)) for part in x))
        if isinstance(x, Kernel)
        else move(x)
    )


@operator("MatMul", on_constants=np.matmul)
def _matmul(op: Operation, a: Any, b: Any) -> Tensor:
    a, b = _kernel(a), _kernel(b)
    if is_tensor(b) and b.ndim == 2:
        op.batch.require_within_row(b, 0)
    rows, columns = (
        label if (x if is_tensor(x) else x.levels).ndim > 1 else "" for x, label in ((a, "i"), (b, "k"))
    )
    if is_tensor(a):
        return layers.einsum(op.graph, f"...{rows}j,...j{columns}->...{rows}{columns}", a, b)
    return layers.einsum(op.graph, f"...j{columns},...{rows}j->...{rows}{columns}", b, a)


@operator("Gemm", "alpha beta transA transB broadcast")
def _gemm(op: Operation, a: Any, b: Any, c: Any = None) -> Tensor:
    a, b = (_moved(x, np.transpose) if op.get(key) else x for x, key in ((a, "transA"), (b, "transB")))
    bias = np.zeros(()) if c is None else c.weights if isinstance(c, Kernel) else c
    sums, bias = map(as_tensor, op.batch.one_row([_matmul(op, a, b), bias]))
    return layers.add(op.graph, scaled(sums, op.get("alpha", 1.0)), scaled(bias, op.get("beta", 1.0)))


@operator("Einsum", "equation", BY_REFERENCE)
def _einsum(op: Operation, *operands: Any) -> Tensor:
    return layers.contraction(op.graph, op.get("equation"), list(map(_kernel, operands)))


@operator("Conv", f"{_WINDOW} group")
def _convolution(op: Operation, x: Tensor, weights: Any, bias: Any = None) -> Tensor:
    if is_tensor(weights) or is_tensor(bias):
        raise InputError("its weights are computed from the inputs. Export them as constants.")
    # From filters × channels × cells, or filters × cells × channels.
    kernel = _moved(
        _kernel(weights), lambda w: np.moveaxis(w if op.has_channels_last else np.moveaxis(w, 1, -1), 0, -1)
    )
    offsets = 0.0 if bias is None else _kernel(bias).weights

    def compute(image: Tensor) -> Tensor:
        window = _window(op, image, list(kernel.levels.shape[:-2]))
        return scaled(layers.convolve(op.graph, image, kernel, window), 1.0, offsets)

    return _on_images(op, x, compute)


@operator("ConvTranspose", f"{_WINDOW} group output_padding")
def _transposed_convolution(op: Operation, x: Tensor, weights: Any, bias: Any = None) -> Tensor:
    if is_tensor(weights) or is_tensor(bias) or op.get("auto_pad", "NOTSET").startswith("SAME"):
        raise InputError("only constant weights and stated pads are supported. Export it so.")

    def arranged(w: np.ndarray) -> np.ndarray:
        """From channels × filters of a group × cells."""
        grouped = np.moveaxis(w.reshape(op.get("group", 1), -1, *w.shape[1:]), (1, 0, 2), (-3, -2, -1))
        return grouped.reshape(*grouped.shape[:-2], -1)

    kernel, offsets = _moved(_kernel(weights), arranged), 0.0 if bias is None else _kernel(bias).weights

    def compute(image: Tensor) -> Tensor:
        window = _window(op, image, list(kernel.levels.shape[:-2]))
        cuts = np.array(window.pads) - np.outer(op.get("output_padding", 0), [0, 1])
        sums = layers.convolve_transposed(op.graph, image, kernel, window._replace(pads=cuts.tolist()))
        return scaled(sums, 1.0, offsets)

    return _on_images(op, x, compute)


@operator("MaxPool", f"{_WINDOW} ceil_mode storage_order")
@operator("AveragePool", f"{_WINDOW} ceil_mode count_include_pad")
def _pooling(op: Operation, x: Tensor) -> Tensor:
    def compute(image: Tensor) -> Tensor:
        window = _window(op, image, op.get("kernel_shape"))
        before, after = np.transpose(window.pads)
        # With ceil_mode one more window fits, if it starts within the image.
        extra = -(image.shape[1:-1] + before + after - window.reach) % window.strides
        extra *= (after + extra < window.reach) * op.get("ceil_mode", 0)
        if op.get("count_include_pad"):
            image, before, after = layers.padded(image, [(0, 0), *window.pads, (0, 0)]), 0 * before, 0 * after
        window = window._replace(pads=list(zip(before.tolist(), (after + extra).tolist(), strict=True)))
        return (layers.max_pool if op.kind == "MaxPool" else layers.average_pool)(op.graph, image, window)

    return _on_images(op, x, compute)


@operator("GlobalAveragePool GlobalMaxPool")
def _global_pooling(op: Operation, x: Tensor) -> Tensor:
    return (layers.largest if "Max" in op.kind else layers.mean)(op.graph, x, range(2, x.ndim), True)


@operator("BatchNormalization", "epsilon momentum spatial is_test training_mode")
def _batch_normalization(op: Operation, x: Tensor, gamma: Any, beta: Any, mean: Any, variance: Any) -> Tensor:
    if op.get("training_mode") or not op.get("spatial", 1):
        raise InputError("it is exported for training. Call model.eval() first.")
    gains = gamma / np.sqrt(variance.astype(np.float64) + op.get("epsilon", 1e-5))
    return _on_images(op, x, lambda image: scaled(image, gains, beta - mean * gains))


@operator("ai.onnx.ml.Scaler", "offset scale")
def _scaler(op: Operation, x: Tensor) -> Tensor:
    return scaled(scaled(x, 1.0, -np.array(op.get("offset", 0.0))), np.array(op.get("scale", 1.0)))
