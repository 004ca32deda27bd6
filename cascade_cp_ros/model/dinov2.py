"""Writes the encoder as an ONNX graph, straight from the backbone's weights.

Writing the graph directly needs no torch, folds every constant scale into a weight, and lets
each precision use the operators that suit it.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from cascade_cp_ros.arrays import Pixels
from cascade_cp_ros.model.backbone import COLUMNS, HEADS, IMAGE_SIZE, PATCH, ROWS, WIDTH, Weights
from cascade_cp_ros.model.quantisation import Quantised, quantise

PIXEL_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
PIXEL_STD = np.array([0.229, 0.224, 0.225], np.float32)

_CONTRIB = "com.microsoft"
"""ONNX Runtime's own operators."""


class _Graph:
    """A list of nodes that names its own tensors and takes arrays as operands."""

    def __init__(self, precision: str, samples: Iterable[NDArray[Any]] = ()) -> None:
        """`samples` are typical inputs of each `linear` in turn."""
        self.precision, self._samples = precision, iter(samples)
        self.linear_inputs: list[str] = []
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *operands: Any, name: str = "", **options: Any) -> str:
        inputs = [x if isinstance(x, str) else self._constant(np.asarray(x)) for x in operands]
        name = name or f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **options))
        return name

    def _constant(self, value: NDArray[Any]) -> str:
        value = value.astype(np.float32) if value.dtype == np.float64 else value
        self.constants.append(numpy_helper.from_array(value, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def normalise(self, x: str, *affine: NDArray[Any]) -> str:
        return self.op("LayerNormalization", x, *(affine or [np.ones(WIDTH)]), axis=-1, epsilon=1e-6)

    def unit_length(self, x: str, name: str) -> str:
        return self.op("Div", x, self.op("ReduceL2", x, axes=[-1]), name=name)

    def exact_linear(self, x: str, weight: NDArray[Any], bias: NDArray[Any]) -> str:
        return self.op("Add", self.op("MatMul", x, weight.T.astype(np.float32)), bias.astype(np.float32))

    def linear(self, x: str, weight: NDArray[Any], bias: NDArray[Any], *, normalised: bool = False) -> str:
        """Add a linear layer. Only these run in low precision: sums, norms and softmax stay in 32 bits."""
        if self.precision == "int8":
            x, layer = self._quantise(x, weight, bias, normalised=normalised)
            return self.op("DynamicQuantizeMatMul", x, layer.levels, layer.scale, "", layer.bias, domain=_CONTRIB)
        x = self.normalise(x) if normalised else x
        self.linear_inputs.append(x)
        if self.precision == "fp16":
            half = self.op("MatMul", self.op("Cast", x, to=TensorProto.FLOAT16), weight.T.astype(np.float16))
            return self.op("Add", self.op("Cast", half, to=TensorProto.FLOAT), bias)
        return self.exact_linear(x, weight, bias)

    def _quantise(self, x: str, weight: NDArray[Any], bias: NDArray[Any], *, normalised: bool) -> tuple[str, Quantised]:
        """A norm can centre and scale each channel for nothing, on the way to 8 bits."""
        samples = next(self._samples)
        if not normalised:
            layer = quantise(weight, bias, samples)
            return self.op("Mul", x, layer.gain), layer
        centre = (samples.max(axis=0) + samples.min(axis=0)) / 2
        layer = quantise(weight, bias + weight @ centre, samples - centre)
        return self.normalise(x, layer.gain, -centre * layer.gain), layer

    def attend(self, x: str, weight: NDArray[Any], bias: NDArray[Any]) -> str:
        """Add self-attention. The weights turn the normalised tokens into queries, keys and values."""
        if self.precision == "int8":
            x, layer = self._quantise(x, weight, bias, normalised=True)
            levels, scale, zero = parts = [f"{x}_{part}" for part in ("levels", "scale", "zero")]
            self.nodes.append(helper.make_node("DynamicQuantizeLinear", [x], parts))
            operands = levels, layer.levels, layer.bias, scale, layer.scale, "", zero
            return self.op("QAttention", *operands, num_heads=HEADS, scale=1.0, domain=_CONTRIB)
        packed = self.linear(x, weight, bias, normalised=True)
        query, key, value = (self.op("Slice", packed, [i * WIDTH], [(i + 1) * WIDTH], [2]) for i in range(3))
        query, key, value = (
            self.op("Transpose", self.op("Reshape", x, [1, -1, HEADS, WIDTH // HEADS]), perm=order)
            for x, order in ((query, [0, 2, 1, 3]), (key, [0, 2, 3, 1]), (value, [0, 2, 1, 3]))
        )
        mixed = self.op("MatMul", self.op("Softmax", self.op("MatMul", query, key), axis=-1), value)
        return self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), [1, -1, WIDTH])

    def gelu(self, x: str) -> str:
        gate = self.op("Add", self.op("Erf", self.op("Div", x, np.sqrt(2))), 1.0)
        return self.op("Mul", self.op("Mul", x, gate), 0.5)


def _embed(graph: _Graph, weights: Weights) -> str:
    """Pixels to tokens, with the colour normalisation folded into the patch weights."""
    kernel = weights["embeddings.patch_embeddings.projection.weight"].transpose(0, 2, 3, 1) / PIXEL_STD
    bias = weights["embeddings.patch_embeddings.projection.bias"] - (kernel * PIXEL_MEAN).sum(axis=(1, 2, 3))

    patches = graph.op("Reshape", graph.op("Cast", "image", to=TensorProto.FLOAT), [ROWS, PATCH, COLUMNS, 3 * PATCH])
    patches = graph.op("Reshape", graph.op("Transpose", patches, perm=[0, 2, 1, 3]), [1, ROWS * COLUMNS, -1])
    tokens = graph.exact_linear(patches, kernel.reshape(WIDTH, -1) / 255, bias + weights["positions"])
    return graph.op("Concat", weights["class_token"], tokens, axis=1)


def _block(graph: _Graph, weights: Weights, index: int, x: str) -> str:
    def weight(name: str) -> NDArray[Any]:
        return weights[f"encoder.layer.{index}.{name}"]

    def layer(*names: str, gain: Any = 1.0, norm: str = "") -> tuple[NDArray[Any], NDArray[Any]]:
        """One matrix and bias, with the scale and shift of the `norm` before it folded in."""
        gain = np.atleast_1d(gain).astype(np.float32)
        matrix, bias = (np.concatenate([weight(f"{name}.{part}") for name in names]) for part in ("weight", "bias"))
        if norm:
            matrix, bias = matrix * weight(f"{norm}.weight"), bias + matrix @ weight(f"{norm}.bias")
        return matrix * gain[:, None], bias * gain

    parts = (f"attention.attention.{part}" for part in ("query", "key", "value"))
    mixed = graph.attend(x, *layer(*parts, gain=np.repeat([(WIDTH // HEADS) ** -0.5, 1, 1], WIDTH), norm="norm1"))
    x = graph.op("Add", x, graph.linear(mixed, *layer("attention.output.dense", gain=weight("layer_scale1.lambda1"))))
    hidden = graph.gelu(graph.linear(x, *layer("mlp.fc1", norm="norm2"), normalised=True))
    return graph.op("Add", x, graph.linear(hidden, *layer("mlp.fc2", gain=weight("layer_scale2.lambda1"))))


def _tokens(graph: _Graph, backbone: Weights) -> str:
    x, taps = _embed(graph, backbone), []
    for index in range(max(backbone["taps"])):
        x = _block(graph, backbone, index, x)
        if index + 1 in backbone["taps"]:
            taps.append(graph.normalise(x))
    return graph.op("Slice", graph.op("Concat", *taps, axis=2), [1], [1 + ROWS * COLUMNS], [1], name="tokens")


def _linear_inputs(backbone: Weights, images: Sequence[Pixels]) -> list[NDArray[Any]]:
    graph = _Graph("fp32")
    _tokens(graph, backbone)
    session = onnxruntime.InferenceSession(_serialise(graph, dict.fromkeys(graph.linear_inputs)))
    runs = [session.run(None, {"image": image[None]}) for image in images]
    return [np.concatenate(layer, axis=1)[0] for layer in zip(*runs, strict=True)]


def build_encoder(backbone: Weights, neck: Weights | None, precision: str, images: Sequence[Pixels] = ()) -> bytes:
    """Give the encoder's ONNX file. Without a neck, its output is the raw `tokens` that a neck is trained on.

    INT8 needs typical `images`, to round its weights by.
    """
    graph = _Graph(precision, _linear_inputs(backbone, images) if images else ())
    tokens = _tokens(graph, backbone)
    outputs = {tokens: [1, ROWS * COLUMNS, WIDTH * len(backbone["taps"])]}
    if neck is not None:

        def linear(x: str, name: str) -> str:
            return graph.exact_linear(x, neck[f"{name}.weight"], neck[f"{name}.bias"])

        features = graph.unit_length(linear(tokens, "project"), "features")
        words = graph.op("ReduceMean", graph.op("Relu", linear(features, "words")), axes=[1], keepdims=0)
        descriptor = graph.unit_length(linear(graph.op("Sqrt", graph.op("Add", words, 1e-3)), "summary"), "descriptor")
        outputs = {features: [1, ROWS * COLUMNS, len(neck["project.bias"])], descriptor: [1, len(neck["summary.bias"])]}
    return _serialise(graph, outputs)


def has_neck(encoder: Path, neck: Weights) -> bool:
    """Say whether `build_encoder` made this full-precision graph from this neck. It needs no backbone to tell."""
    graph, projection = onnx.load(encoder, format="protobuf").graph, neck["project.weight"].T.astype(np.float32)
    return graph.name == "encoder" and any(
        np.array_equal(numpy_helper.to_array(constant), projection) for constant in graph.initializer
    )


def _serialise(graph: _Graph, outputs: Mapping[str, list[int] | None]) -> bytes:
    body = helper.make_graph(
        graph.nodes,
        "encoder",
        [helper.make_tensor_value_info("image", TensorProto.UINT8, [1, *IMAGE_SIZE[::-1], 3])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in outputs.items()],
        graph.constants,
    )
    operators = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)]
    return helper.make_model(body, opset_imports=operators, ir_version=8).SerializeToString()
