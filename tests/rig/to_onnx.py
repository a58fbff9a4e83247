"""Convert a BERT encoder from safetensors to quantised ONNX: `to_onnx.py FOLDER`.

The usual exporter needs PyTorch, which is gigabytes. This graph takes one text with no padding.
"""

import json
import sys
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from safetensors.numpy import load_file

folder = Path(sys.argv[1])
config, weights = json.loads((folder / "config.json").read_text()), load_file(folder / "model.safetensors")
heads, width = config["num_attention_heads"], config["hidden_size"]
nodes, constants = [], []


def op(kind, *inputs, **attributes):
    """Add a node and return its output's name. An input is a name or a constant."""
    names = []
    for each in inputs:
        if not isinstance(each, str):
            constants.append(numpy_helper.from_array(np.asarray(each), f"c{len(constants)}"))
        names.append(each if isinstance(each, str) else constants[-1].name)
    nodes.append(helper.make_node(kind, names, [f"n{len(nodes)}"], **attributes))
    return nodes[-1].output[0]


def dense(x, name):
    return op("Add", op("MatMul", x, weights[f"{name}.weight"].T), weights[f"{name}.bias"])


def add_and_norm(x, y, name):
    scale, shift = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
    return op("LayerNormalization", op("Add", x, y), scale, shift, epsilon=config["layer_norm_eps"])


def attention(x, name):
    def by_head(part, order):
        return op(
            "Transpose", op("Reshape", dense(x, f"{name}.{part}"), [1, -1, heads, width // heads]), perm=order
        )

    scores = op("MatMul", by_head("query", [0, 2, 1, 3]), by_head("key", [0, 2, 3, 1]))
    shares = op("Softmax", op("Mul", scores, np.float32((width // heads) ** -0.5)))
    mixed = op("MatMul", shares, by_head("value", [0, 2, 1, 3]))
    return op("Reshape", op("Transpose", mixed, perm=[0, 2, 1, 3]), [1, -1, width])


places = (
    weights["embeddings.position_embeddings.weight"] + weights["embeddings.token_type_embeddings.weight"][0]
)
words = op("Gather", weights["embeddings.word_embeddings.weight"], "input_ids")
x = add_and_norm(words, op("Slice", places, [0], op("Shape", "input_ids", start=1)), "embeddings")
for layer in (f"encoder.layer.{n}" for n in range(config["num_hidden_layers"])):
    attended = dense(attention(x, f"{layer}.attention.self"), f"{layer}.attention.output.dense")
    x = add_and_norm(x, attended, f"{layer}.attention.output")
    inner = op("Gelu", dense(x, f"{layer}.intermediate.dense"))
    x = add_and_norm(x, dense(inner, f"{layer}.output.dense"), f"{layer}.output")

ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])
states = helper.make_tensor_value_info(x, TensorProto.FLOAT, [1, "tokens", width])
graph = helper.make_graph(nodes, "bert", [ids], [states], constants)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
quantize_dynamic(model, folder / "model_quantized.onnx", per_channel=True, reduce_range=True)
