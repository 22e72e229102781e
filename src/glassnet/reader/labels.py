"""Reads a table's headings and names, with PP-OCR's recogniser. Reading numbers alone never loads it."""

import threading
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from glassnet.backbones.runtime import onnx_runtime
from glassnet.reader.export.crops import upright_crop
from glassnet.reader.results import Cell, Page

_SURE = 0.95  # the mean probability of a line's characters
_lock = threading.Lock()


def with_labels(image: Image.Image, page: Page) -> Page:
    """The page with `text` and `sure` on each of its labels. `image` is the one that it was read from."""

    def read(cell: Cell) -> Cell:
        if cell.text or not cell.lines:
            return cell
        crops = [
            np.asarray(upright_crop(image, box, page.turns)[0].convert("RGB"))[..., ::-1]
            for box in cell.lines
        ]
        with _lock:
            engine = _engine()
        found = engine.recognize_txt(crops)
        text = " ".join(" ".join(found.txts).split())
        return replace(cell, text=text, sure=bool(text and min(found.scores) >= _SURE))

    return replace(
        page, tables=tuple(replace(table, unread=tuple(map(read, table.unread))) for table in page.tables)
    )


@cache
def _engine() -> Any:
    onnx_runtime()
    from rapidocr import RapidOCR

    return RapidOCR(
        params={
            "Global.log_level": "error",
            "Rec.rec_img_shape": [3, 48, 96],  # it pads each line to this width, and most labels are short
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,  # each core has its own page
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
        }
    )
