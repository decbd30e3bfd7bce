"""Writes seeded random PyTorch and Brevitas models as ONNX, with their inputs and outputs.

Run random_torch.py FOLDER FIRST_SEED COUNT where torch, brevitas and onnxscript are installed. Seeds take
the exporters in turn, and odd ones are quantized. `random_models/` holds a few such files.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import torch
from brevitas import nn as Q
from brevitas import quant
from brevitas.export import export_onnx_qcdq, export_qonnx
from torch import nn
from torch.nn import functional as F

ROWS, SHAPE = 60, (4, 3)


class Step(nn.Module):
    """A function of a tensor and of some layers."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def assigned(x):
    y = x.clone()
    y[:, 0] = torch.log1p(x[:, 1].abs())
    return y


def float_steps(pick, count, width):
    """Each takes and gives rows × particles × features."""
    activations = [nn.ReLU(), nn.SiLU(), nn.GELU(), nn.CELU(0.7), nn.Softshrink(), nn.PReLU(), nn.Hardswish()]
    pooling = nn.AvgPool1d(2, padding=pick(0, 1), ceil_mode=True)
    return [
        nn.Sequential(nn.Linear(width, 3), nn.BatchNorm1d(count), pick(*activations)),
        nn.Conv1d(count, 3, 3, padding=1, padding_mode=pick("zeros", "circular", "replicate")),
        nn.Sequential(nn.ConvTranspose1d(count, 2, 3, 2, 1, pick(0, 1)), pooling),
        nn.Upsample(scale_factor=1.5),
        Step(lambda x, gate: x * gate(x).softmax(1), nn.Linear(width, 1)),
        Step(lambda x: x.masked_fill(x[..., :1] < 0, -3.0) - x.amax(1, keepdim=True)),
        Step(lambda x: torch.cat([x.cumsum(1).flip(1), x.norm(dim=2, keepdim=True), x[..., :1].sin()], 2)),
        Step(lambda x: x.abs() / (1 + x.abs().sum(1, keepdim=True)) + torch.ones(x.shape)),
        Step(lambda x, f: f(x.reshape(-1, width)).reshape(len(x), count, 2), nn.Linear(width, 2)),
        Step(lambda x: torch.einsum("bnc,bmc->bnm", x, x).tanh()),
        Step(assigned),
        Step(lambda x: F.pad(x.unsqueeze(1).mean(1).roll(1, 1), (1, 0), value=0.5)),
    ]


def quantized_steps(pick, count, width, is_fixed_point):
    kind = "FixedPoint" if is_fixed_point else "Float"
    weights = "Tensor" if is_fixed_point else pick("Tensor", "Channel")
    options = {
        "weight_quant": getattr(quant, f"Int8WeightPer{weights}{kind}"),
        "weight_bit_width": pick(3, 4, 8),
        "bias_quant": quant.Int32Bias,
    }
    signed, unsigned = (getattr(quant, f"{name}8ActPerTensor{kind}") for name in ("Int", "Uint"))
    first = Q.QuantIdentity(signed, bit_width=pick(5, 8), return_quant_tensor=True)
    last = Q.QuantReLU(unsigned, bit_width=pick(3, 6))
    layers = Q.QuantLinear(width, 3, **options), Q.QuantConv1d(count, 3, 2, padding=1, **options)
    return [nn.Sequential(first, layer, *[last] * pick(0, 1, 1)) for layer in layers]


def write(folder, seed):
    rng, is_quantized, path = np.random.default_rng(seed), seed % 2, folder / f"torch_{seed}.onnx"
    torch.manual_seed(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    inputs, model = (torch.randn(ROWS, *SHAPE) * 64).round() / 64, nn.Sequential()
    is_fixed_point = pick(True, False)
    for _ in range(3 if is_quantized else 5):
        shape = model(inputs).shape[1:]
        steps = quantized_steps(pick, *shape, is_fixed_point) if is_quantized else float_steps(pick, *shape)
        model.append(pick(*steps))
    model(inputs)
    model.eval()(inputs)
    with torch.no_grad():
        # Untrained scales are simple multiples of each other, so that single precision decides many ties.
        for parameter in model.parameters():
            parameter *= 1 + torch.rand(parameter.shape) / 10
        outputs = model(inputs)
    exporter, rows = seed // 2 % 3, pick(1, 5)
    if not is_quantized:
        torch.onnx.export(
            model, (inputs[:rows],), path, dynamo=exporter > 0, verbose=False, external_data=False
        )
    elif exporter == 2:
        export_onnx_qcdq(model, inputs[:rows], export_path=str(path), opset_version=13, dynamo=False)
    else:
        export_qonnx(model, inputs[:rows], export_path=str(path), dynamo=exporter > 0, verbose=False)
    # The exporters note where each node came from, with the paths of this computer.
    saved = onnx.load(path)
    for entry in (saved.graph, *saved.graph.node, *saved.graph.value_info):
        entry.ClearField("metadata_props")
        entry.ClearField("doc_string")
    onnx.save(saved, path)
    np.savez_compressed(
        path.with_suffix(".npz"),
        inputs=inputs.reshape(ROWS, -1),
        outputs=outputs.reshape(ROWS, -1),
        is_exact=bool(is_quantized and is_fixed_point),
    )


if __name__ == "__main__":
    first, count = map(int, sys.argv[2:])
    for seed in range(first, first + count):
        write(Path(sys.argv[1]), seed)
