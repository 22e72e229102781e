"""DINOv2-small (Oquab and others, 2023): a vision transformer of 12 blocks over 14 x 14 patches.

A tap is a block's number and a part of its output, after the final layer norm: `12.token` is the class
token, `12.mean` the mean of the patches, `12.peak` each feature's largest value anywhere, and `7.grid`
the patches averaged down to 4 x 4.
"""

import logging
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet.backbones.backbone import Tensors
from glassnet.backbones.graph import FLOAT, Graph
from glassnet.errors import GlassnetError

SIZE = 224
TAPS = ("12.token", "12.mean", "12.peak", "12.grid", "9.token", "9.peak", "7.mean", "7.grid")
REPOSITORY, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"

_BLOCKS, _WIDTH, _HEADS, _PATCH, _TRAINED_SIDE, _GRID = 12, 384, 6, 14, 37, 4
# Seven bits, not eight: without VNNI, x86 adds pairs of 8-bit products in 16 bits, which would overflow.
_LARGEST_WEIGHT = 63


def published() -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(kept := try_to_load_from_cache(REPOSITORY, "model.safetensors", revision=REVISION), str):
        return Path(kept)
    import httpx2

    from glassnet.data.downloading import why_it_failed

    logging.getLogger("glassnet").info("Downloading %s (88 MB, once) from huggingface.co", REPOSITORY)
    try:
        return Path(hf_hub_download(REPOSITORY, "model.safetensors", revision=REVISION))
    except (httpx2.HTTPError, OSError, RuntimeError, ValueError) as error:  # the last two: Xet, a bad proxy
        if isinstance(error, OSError) and error.errno:  # a full disk, say, and not the network
            raise
        raise GlassnetError(
            f"{REPOSITORY} could not be downloaded: {why_it_failed('huggingface.co', error)}. Check the "
            "network, or fetch its model.safetensors elsewhere and give it with --weights. "
            "`--recipe mlp` needs no download."
        ) from error


def convert(weights: Tensors) -> dict[str, NDArray[Any]]:
    """Matrices become whole numbers with a scale for each output: a quarter of the size, and far quicker."""
    position = weights["embeddings.position_embeddings"].reshape(1 + _TRAINED_SIDE**2, _WIDTH)
    tensors = {
        "patch.W": weights["embeddings.patch_embeddings.projection.weight"],
        "patch.b": weights["embeddings.patch_embeddings.projection.bias"],
        "token": weights["embeddings.cls_token"][0] + position[:1],
        "position": position[1:],
        "norm.gain": weights["layernorm.weight"],
        "norm.b": weights["layernorm.bias"],
    }
    for block in range(_BLOCKS):
        prefix = f"encoder.layer.{block}."
        own = {name.removeprefix(prefix): each for name, each in weights.items() if name.startswith(prefix)}
        attending = [f"attention.attention.{part}" for part in ("query", "key", "value")]
        for name, sources, gain in (
            ("qkv", attending, 1),
            ("mix", ["attention.output.dense"], own["layer_scale1.lambda1"]),
            ("widen", ["mlp.fc1"], 1),
            ("narrow", ["mlp.fc2"], own["layer_scale2.lambda1"]),
        ):
            matrix, bias = (
                np.concatenate([own[f"{s}.{part}"] for s in sources]) for part in ("weight", "bias")
            )
            scale = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / _LARGEST_WEIGHT
            tensors[f"{block}.{name}.W"] = np.ascontiguousarray(
                np.rint(matrix / scale[:, None]).astype("i1").T
            )
            tensors[f"{block}.{name}.scale"], tensors[f"{block}.{name}.b"] = scale * gain, bias * gain
        for norm in ("norm1", "norm2"):
            tensors[f"{block}.{norm}.gain"] = own[f"{norm}.weight"]
            tensors[f"{block}.{norm}.b"] = own[f"{norm}.bias"]
    return tensors


def width(tap: str, size: int) -> int:
    return _WIDTH * {"token": 1, "mean": 1, "peak": 1, "grid": _GRID**2}[tap.partition(".")[2]]


def build(graph: Graph, x: str, tensors: Tensors, size: int, taps: tuple[str, ...]) -> list[str]:
    op, side = graph.op, size // _PATCH

    def norm(x: str, name: str) -> str:
        return op("LayerNormalization", x, tensors[f"{name}.gain"], tensors[f"{name}.b"], epsilon=1e-6)

    def dense(x: str, name: str) -> str:
        whole, scale, zero = graph.op_with_outputs(3, "DynamicQuantizeLinear", x)
        product = op("Cast", op("MatMulInteger", whole, tensors[f"{name}.W"], zero), to=FLOAT)
        return op("Add", op("Mul", product, op("Mul", scale, tensors[f"{name}.scale"])), tensors[f"{name}.b"])

    def attend(qkv: str) -> str:
        parts = graph.op_with_outputs(3, "Split", qkv, axis=2, num_outputs=3)
        query, key, value = (
            op("Transpose", op("Reshape", part, [0, 0, _HEADS, -1]), perm=order)
            for part, order in zip(parts, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True)
        )
        attention = op("Softmax", op("Mul", op("MatMul", query, key), (_WIDTH / _HEADS) ** -0.5))
        return op(
            "Reshape", op("Transpose", op("MatMul", attention, value), perm=[0, 2, 1, 3]), [0, 0, _WIDTH]
        )

    # The positions were trained on a larger grid. ONNX Runtime resizes them once, as it opens the graph.
    position = tensors["position"].T.reshape(1, _WIDTH, _TRAINED_SIDE, _TRAINED_SIDE)
    x = op("Conv", x, tensors["patch.W"], tensors["patch.b"], strides=[_PATCH] * 2)
    x = op("Add", x, op("Resize", position, "", "", [1, _WIDTH, side, side], mode="cubic"))
    x = op("Transpose", op("Reshape", x, [0, _WIDTH, -1]), perm=[0, 2, 1])
    x = op("Add", op("Pad", x, [0, 1, 0, 0, 0, 0]), np.pad(tensors["token"], ((0, side * side), (0, 0))))
    outputs = {}
    for block in range(max(int(tap.partition(".")[0]) for tap in taps)):
        x = op("Add", x, dense(attend(dense(norm(x, f"{block}.norm1"), f"{block}.qkv")), f"{block}.mix"))
        x = op(
            "Add", x, dense(op("Gelu", dense(norm(x, f"{block}.norm2"), f"{block}.widen")), f"{block}.narrow")
        )
        outputs[str(block + 1)] = x
    parts = [tap.split(".") for tap in taps]
    normed = {block: norm(outputs[block], "norm") for block, _ in parts}
    return [
        op("ReduceMax", normed[block], [1])
        if part == "peak"
        else op("MatMul", _pooling(part, side), normed[block])
        for block, part in parts
    ]


def _pooling(part: str, side: int) -> NDArray[Any]:
    """The matrix that takes a part out of the class token and side x side patches."""
    if part == "token":
        return np.eye(1, 1 + side * side)
    cells = _GRID if part == "grid" else 1
    shares = np.repeat(np.eye(cells), side, axis=1).reshape(cells, side, cells).sum(axis=2) / side
    return np.pad(np.kron(shares, shares), ((0, 0), (1, 0)))
