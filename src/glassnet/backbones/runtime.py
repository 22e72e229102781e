"""Running an ONNX graph."""

import os
from pathlib import Path
from typing import Any

from glassnet.errors import loading


def onnx_runtime() -> Any:
    """The library, told to send nothing anywhere."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read at import
    with loading("ONNX Runtime"):
        import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def open_session(model: bytes | Path) -> Any:
    """An ONNX Runtime session that works in the thread that calls it; pictures are shared among threads."""
    onnxruntime = onnx_runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    cuda = {"CUDAExecutionProvider"} & set(onnxruntime.get_available_providers())  # in onnxruntime-gpu
    return onnxruntime.InferenceSession(model, options, [*cuda, "CPUExecutionProvider"])
