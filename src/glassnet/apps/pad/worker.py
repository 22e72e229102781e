"""The pad's model, in a process of its own.

That keeps the pen smooth, and keeps OpenCV away from Pygame: on macOS each brings its own copy of SDL.
"""

import multiprocessing
import signal
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from glassnet.errors import GlassnetError
from glassnet.reader.preview import Preview, preview

if TYPE_CHECKING:
    from glassnet.model import Model


class Worker:
    def __init__(self, model_file: Path | None, corrections: Path) -> None:
        self._model_file, self.corrections = model_file, corrections
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(1, context, signal.signal, (signal.SIGINT, signal.SIG_IGN))

    def preview(self, pixels: NDArray[np.uint8]) -> Future[Preview]:
        return self._pool.submit(_preview, self._model_file, pixels)

    def save(self, pixels: NDArray[np.uint8], label: str) -> Path:
        return self._pool.submit(_save, self.corrections, pixels, label).result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


@cache
def _model(file: Path | None) -> Model:
    from glassnet.model import Classes, load_model
    from glassnet.reader.recogniser import reader_model

    if file is None:
        return reader_model()
    model = load_model(file)
    if len(model.preparation.shape) != 3:
        raise GlassnetError(f"{file} learned from rows of numbers, not pictures. Choose another model.")
    return model if isinstance(model.decoder, Classes) else reader_model(model)


def _preview(file: Path | None, pixels: NDArray[np.uint8]) -> Preview:
    return preview(_model(file), pixels)


def _save(folder: Path, pixels: NDArray[np.uint8], label: str) -> Path:
    from glassnet.reader.corrections import save_correction

    return save_correction(folder, pixels, label)
