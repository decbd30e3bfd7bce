"""ONNX's constants, and its operators that only move values."""

import math
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.onnx.operation import ONE_ROW, Operation, operator
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, as_tensor, is_tensor, require_size, scaled


@operator("Identity", moves=True)
@operator("ai.onnx.ml.ZipMap", "classlabels_int64s classlabels_strings")
@operator("Dropout", "ratio seed is_test", moves=True)
def _identity(op: Operation, x: Any, ratio: Any = None, is_training: Any = None) -> Any:
    if is_training:
        raise InputError("it is exported for training. Call model.eval() first.")
    return x


@operator("Constant", "value value_float value_floats value_int value_ints")
def _constant(op: Operation) -> Any:
    return np.asarray(*op.settings.values())


@operator("ConstantOfShape", "value")
def _constant_of_shape(op: Operation, shape: Any) -> Any:
    require_size(*op.given(shape, "shape"))
    return np.broadcast_to(op.get("value", np.zeros(1, np.float32)).ravel()[0], shape)


@operator("Range")
def _range(op: Operation, *operands: Any) -> Any:
    start, limit, step = (op.given(operand, "range") for operand in operands)
    require_size(int((limit - start) / step))
    return np.arange(start, limit, step, dtype=operands[0].dtype)


operator("EyeLike", "dtype k")(lambda op, x: op.by_reference(np.zeros(x.shape, np.float32)))
operator("Size")(lambda op, x: np.int64(x.size))


@operator("Shape", "start end")
def _shape(op: Operation, x: Any) -> Any:
    return np.array(x.shape[op.get("start") : op.get("end")], np.int64)


@operator("Reshape", "allowzero", moves=True)
def _reshape(op: Operation, x: Any, shape: Any) -> Any:
    sizes = [x.shape[k] if size == 0 else size for k, size in enumerate(op.given(shape, "shape"))]
    if is_tensor(x) and op.batch.is_fixed:
        # The file's shape is that of all rows. A −1 in it stands for the batch only if it comes first.
        is_of_batch = sizes[0] % op.batch.size == 0 and op.batch.is_first_axis
        if is_of_batch and (math.prod(sizes) != x.size or -1 in sizes):
            sizes[0] //= op.batch.size
        elif (
            sizes[0] != -1
            and math.prod(sizes) != x.size
            and not (op.batch.is_first_axis and sizes[0] == len(x))
        ):
            raise InputError(f"it moves the batch from the first axis. {ONE_ROW}")
    return x.reshape(sizes)


operator("Flatten", "axis", moves=True)(lambda op, x: x.reshape(math.prod(x.shape[: op.get("axis", 1)]), -1))


@operator("Transpose", "perm", moves=True)
def _transpose(op: Operation, x: Any) -> Any:
    op.batch.is_first_axis &= not is_tensor(x) or op.get("perm", [x.ndim - 1])[0] == 0
    return x.transpose(op.get("perm"))


@operator("Unsqueeze", "axes", moves=True)
def _unsqueeze(op: Operation, x: Any, axes: Any = None) -> Any:
    result = np.expand_dims(x, axes := op.given(axes, "axes"))
    op.batch.is_first_axis &= not is_tensor(x) or 0 not in np.ravel(axes) % result.ndim
    return result


@operator("Squeeze", "axes", moves=True)
def _squeeze(op: Operation, x: Any, axes: Any = None) -> Any:
    if (chosen := op.given(axes, "axes")) is not None:
        return x.squeeze(tuple(np.ravel(chosen)))
    return x.squeeze()[None] if is_tensor(x) and op.batch.size != 1 else x.squeeze()


@operator("Concat", "axis")
def _concatenate(op: Operation, *operands: Any) -> Any:
    if not any(map(is_tensor, operands)):
        return np.concatenate(operands, op.get("axis"))
    return np.concatenate(list(map(as_tensor, op.batch.one_row([*operands]))), op.get("axis"))


@operator("Split", "axis split num_outputs", moves=True)
def _split(op: Operation, x: Any, sizes: Any = None) -> list[Any]:
    axis, count = op.get("axis", 0), len(op.node.output)
    sizes = op.given(sizes, "split") or [-(-x.shape[axis] // count)] * count
    return np.split(x, np.cumsum(sizes)[:-1], axis)


@operator("Slice", "starts ends axes", moves=True)
def _slice(
    op: Operation, x: Any, starts: Any = None, ends: Any = None, axes: Any = None, steps: Any = None
) -> Any:
    starts, key = op.given(starts, "starts"), [slice(None)] * x.ndim
    parts = starts, op.given(ends, "ends"), op.given(steps, "steps", [1] * len(starts))
    for axis, part in zip(op.given(axes, "axes", range(len(starts))), map(slice, *parts), strict=True):
        key[axis] = part
    return x[tuple(key)]


@operator("Gather", "axis", moves=True)
def _gather(op: Operation, x: Any, indices: Any) -> Any:
    if not is_tensor(indices):
        require_size(indices.size, x.size // x.shape[op.get("axis", 0)])
        return x.take(indices, op.get("axis", 0))
    if is_tensor(x) or op.get("axis", 0):
        raise InputError("its indices are computed from the inputs. Only an embedding may do that.")
    return layers.embedding(op.graph, indices, x.reshape(len(x), -1)).reshape(*indices.shape, *x.shape[1:])


@operator("Expand", moves=True)
def _expand(op: Operation, x: Any, shape: Any) -> Any:
    require_size(*(whole := np.broadcast_shapes(x.shape, op.given(shape, "shape"))))
    return np.broadcast_to(x, op.batch.one_row([x, np.broadcast_to(0, whole)])[1].shape)


@operator("Tile", moves=True)
def _tile(op: Operation, x: Any, repeats: Any) -> Any:
    require_size(x.size, *op.given(repeats, "repeats"))
    return np.tile(x, repeats)


@operator("Pad", "mode pads value")
def _pad(op: Operation, x: Any, pads: Any = None, value: Any = None, axes: Any = None) -> Tensor:
    pairs, fill = np.zeros((x.ndim, 2), int), np.asarray(op.given(value, "value", 0.0))
    pairs[op.given(axes, "axes", slice(None))] = np.reshape(op.given(pads, "pads"), (2, -1)).T
    return scaled(
        layers.padded(scaled(as_tensor(x), 1.0, -fill), pairs.tolist(), op.get("mode", "constant")), 1.0, fill
    )


def _rearranged(op: Operation, operands: list[Any], moved: tuple[int, ...] = (0,)) -> Any:
    """ONNX's own evaluator moves the numbers of the values in the `moved` operands."""
    if not any(map(is_tensor, operands)):
        return op.by_reference(*operands)
    if any(is_tensor(x) for k, x in enumerate(operands) if k not in moved):
        raise InputError("its indices are computed from the inputs. Only an embedding may do that.")
    values = as_tensor(np.zeros(1))
    for k in moved:
        x = as_tensor(operands[k])
        operands[k], values = (
            len(values) + np.arange(x.size, dtype=float).reshape(x.shape),
            np.append(values, x),
        )
    return values[op.by_reference(*operands).astype(np.int64)]


@operator("DepthToSpace SpaceToDepth", "blocksize mode", moves=True)
@operator("Trilu", "upper")
def _permuted(op: Operation, *operands: Any) -> Any:
    return _rearranged(op, [*operands])


@operator("GatherElements", "axis", moves=True)
@operator("GatherND", "batch_dims", moves=True)
def _gathered(op: Operation, x: Any, indices: Any) -> Any:
    if op.kind == "GatherND":
        require_size(*indices.shape[:-1], *x.shape[op.get("batch_dims", 0) + indices.shape[-1] :])
        return _rearranged(op, [x, indices])
    return _rearranged(op, op.batch.one_row([x, indices]))


@operator("ScatterElements", "axis reduction")
@operator("ScatterND", "reduction")
def _scattered(op: Operation, *operands: Any) -> Any:
    """As when a part of a tensor is assigned to."""
    if op.get("reduction", "none") != "none":
        raise InputError("a reduction is not supported. Multiply by a matrix of zeros and ones instead.")
    x, indices, updates = operands
    if op.batch.is_fixed and is_tensor(updates) and len(indices) == op.batch.size * len(updates):
        x, indices = op.batch.one_row([x, updates])[0], indices[: len(updates)]
    return _rearranged(op, [x, indices, updates], (0, 2))


@operator(
    "Resize",
    "mode coordinate_transformation_mode nearest_mode cubic_coeff_a exclude_outside extrapolation_value "
    "antialias keep_aspect_ratio_policy",
)
@operator("Upsample", "mode scales")
def _resize(op: Operation, x: Tensor, *operands: Any) -> Tensor:
    if op.get("mode", "nearest") != "nearest" or "crop" in op.get("coordinate_transformation_mode", ""):
        raise InputError("only the nearest pixel is supported. Use mode='nearest'.")
    given = [array for array in operands if array is not None and array.size] or [np.array(op.get("scales"))]
    wanted, are_sizes = np.array(op.given(given[-1], "scales")), given[-1].dtype.kind == "i"
    require_size(math.prod((wanted if are_sizes else wanted * x.shape).tolist()))
    if op.opset < 11:
        for axis, factor in enumerate(wanted):
            x = x.take((np.arange(int(x.shape[axis] * factor)) / factor).astype(int), axis)
        return x
    return _rearranged(op, [x, None, *((None, np.r_[len(x), wanted[1:]]) if are_sizes else (given[-1],))])
