"""Writing an ONNX graph one operation at a time."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 20
BOOL, UINT8, FLOAT = onnx.TensorProto.BOOL, onnx.TensorProto.UINT8, onnx.TensorProto.FLOAT

type Signature = Mapping[str, tuple[int, Sequence[int | str]]]
"""Each value's element type and its shape for one example."""


class Graph:
    """Values are known by their names. An input that is not a name becomes a constant."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._texts: list[onnx.ValueInfoProto] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.op_with_outputs(1, kind, *inputs, **attributes)[0]

    def op_with_outputs(self, count: int, kind: str, *inputs: Any, **attributes: Any) -> list[str]:
        outputs = [f"{self._prefix}{kind}_{len(self._nodes)}_{index}" for index in range(count)]
        self._nodes.append(helper.make_node(kind, [self._named(x) for x in inputs], outputs, **attributes))
        return outputs

    def name(self, value: str, name: str) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))

    def give_texts(self, name: str, texts: Sequence[str]) -> None:
        """One more output, after those of `to_bytes`, which is the same for every input."""
        self.name(self._named(np.array(texts, object)), name)
        self._texts.append(helper.make_tensor_value_info(name, onnx.TensorProto.STRING, [len(texts)]))

    def one_by_one(self, batch: str, kind: int, build: Callable[[Graph, str], str]) -> str:
        """The floats that `build` makes of each member of `batch`, as a batch of one, stacked again."""
        body = Graph(f"{self._prefix}each_{len(self._nodes)}_")
        member = f"{body._prefix}member"
        result = body.op("Squeeze", build(body, body.op("Unsqueeze", member, [0])), [0])
        inputs = [helper.make_tensor_value_info(member, kind, None)]
        outputs = [helper.make_tensor_value_info(result, FLOAT, None)]
        graph = helper.make_graph(body._nodes, "one", inputs, outputs, body._constants)
        return self.op("Scan", batch, body=graph, num_scan_inputs=1)

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        self._constants.append(
            numpy_helper.from_array(array, f"{self._prefix}constant_{len(self._constants)}")
        )
        return self._constants[-1].name

    def to_bytes(self, inputs: Signature, outputs: Signature, metadata: Mapping[str, str] = {}) -> bytes:
        def declared(values: Signature) -> list[onnx.ValueInfoProto]:
            return [
                helper.make_tensor_value_info(name, kind, ["n", *shape])
                for name, (kind, shape) in values.items()
            ]

        graph = helper.make_graph(
            self._nodes, "glassnet", declared(inputs), declared(outputs) + self._texts, self._constants
        )
        model = helper.make_model_gen_version(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], producer_name="glassnet"
        )
        helper.set_model_props(model, dict(metadata))
        return bytes(model.SerializeToString())
