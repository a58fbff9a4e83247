"""Convert a model from safetensors to quantised ONNX: `to_onnx.py FOLDER`.

It knows BERT encoders, and DeBERTa v3 classifiers.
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
is_deberta = config["model_type"] == "deberta-v2"
weights = {name.removeprefix("deberta."): each for name, each in weights.items()}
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


def norm(x, name):
    scale, shift = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
    return op("LayerNormalization", x, scale, shift, epsilon=config["layer_norm_eps"])


def add_and_norm(x, y, name):
    return norm(op("Add", x, y), name)


def distances(sign):
    """Return DeBERTa's row of `rel_embeddings` for each pair of tokens. Far distances share rows."""
    span, places = config["position_buckets"], np.arange(config["max_position_embeddings"])
    apart, half = places[:, None] - places, span // 2
    far = np.ceil(np.log(np.maximum(abs(apart), half) / half) / np.log(places[-1] / half) * (half - 1)) + half
    rows = np.clip(span + sign * np.where(abs(apart) <= half, apart, np.sign(apart) * far), 0, 2 * span - 1)
    square = op("Slice", rows.astype(np.int64), [0, 0], op("Concat", length, length, axis=0))
    return op("Expand", square, [1, heads, 1, 1])


def attention(x, name):
    def by_head(part, order=(0, 2, 1, 3), of=x):
        projected = dense(of, f"{name}.{part}_proj" if is_deberta else f"{name}.{part}")
        return op("Transpose", op("Reshape", projected, [1, -1, heads, width // heads]), perm=order)

    def by_distance(content, part, rows):
        return op(
            "GatherElements", op("MatMul", content, by_head(part, (0, 2, 3, 1), relative)), rows, axis=3
        )

    query, key = by_head("query"), by_head("key")
    scores = [op("MatMul", query, op("Transpose", key, perm=[0, 1, 3, 2]))]
    if is_deberta:
        scores.append(by_distance(query, "key", ahead))
        scores.append(op("Transpose", by_distance(key, "query", behind), perm=[0, 1, 3, 2]))
    shares = op("Softmax", op("Mul", op("Sum", *scores), np.float32((len(scores) * width // heads) ** -0.5)))
    mixed = op("MatMul", shares, by_head("value"))
    return op("Reshape", op("Transpose", mixed, perm=[0, 2, 1, 3]), [1, -1, width])


length = op("Shape", "input_ids", start=1)
words = op("Gather", weights["embeddings.word_embeddings.weight"], "input_ids")
if is_deberta:
    x, relative = norm(words, "embeddings"), norm(weights["encoder.rel_embeddings.weight"], "encoder")
    ahead, behind = distances(1), distances(-1)
else:
    places = weights["embeddings.position_embeddings.weight"]
    places = places + weights["embeddings.token_type_embeddings.weight"][0]
    x = add_and_norm(words, op("Slice", places, [0], length), "embeddings")
for layer in (f"encoder.layer.{n}" for n in range(config["num_hidden_layers"])):
    attended = dense(attention(x, f"{layer}.attention.self"), f"{layer}.attention.output.dense")
    x = add_and_norm(x, attended, f"{layer}.attention.output")
    inner = op("Gelu", dense(x, f"{layer}.intermediate.dense"))
    x = add_and_norm(x, dense(inner, f"{layer}.output.dense"), f"{layer}.output")
if is_deberta:
    x = dense(op("Gelu", dense(op("Gather", x, 0, axis=1), "pooler.dense")), "classifier")

ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])
states = helper.make_tensor_value_info(x, TensorProto.FLOAT, [1, 3] if is_deberta else [1, "tokens", width])
graph = helper.make_graph(nodes, "bert", [ids], [states], constants)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
quantize_dynamic(model, folder / "model_quantized.onnx", per_channel=True, reduce_range=True)
