"""PP-OCRv6 through rapidocr, with every help that we know of, printing JSON Lines as `glassnet read` does.

    python benchmarks/reading_peer.py FOLDER [--one-line]

It needs `pip install rapidocr onnxruntime`, and nothing of glassnet. The help: decoding is held to digits,
transparency is flattened, ink is made dark on light, and pictures that are known to hold one line, or in
which the detector finds none, go straight to the recogniser, cropped to their ink.
"""

import argparse
import json
import os
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
from PIL import Image, ImageOps
from rapidocr import RapidOCR


def digit_reader(least_width: int) -> RapidOCR:
    engine = RapidOCR(
        params={
            "Global.use_cls": False,
            "Global.text_score": 0.0,
            "Global.log_level": "error",
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
            "EngineConfig.onnxruntime.intra_op_num_threads": len(os.sched_getaffinity(0)),
            "Rec.rec_img_shape": [3, 48, least_width],
        }
    )
    recogniser = engine._load_rec_model()
    session, characters = recogniser.session, recogniser.postprocess_op.character
    allowed = np.array([0, *map(characters.index, "0123456789")])

    def digits_only(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = session(batch)[..., allowed]
        return allowed[probabilities.argmax(axis=2)], probabilities.max(axis=2)

    session.infer_argmax = digits_only
    return engine


def dark_on_light(path: Path) -> np.ndarray:
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    pixels = np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB"))
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    is_inverted = np.mean(border < 60) > 0.5 and (np.mean(border > 128) < 0.05 or len(pixels) <= 32)
    return np.ascontiguousarray((255 - pixels if is_inverted else pixels)[..., ::-1])


def ink_crop(pixels: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    x, y, width, height = cv2.boundingRect(
        cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    )
    paper, margin = int(np.percentile(grey, 70)), round(0.2 * height) + 1
    framed = cv2.copyMakeBorder(pixels, *[margin] * 4, cv2.BORDER_CONSTANT, value=(paper,) * 3)
    return framed[y : y + height + 2 * margin, x : x + width + 2 * margin]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--one-line", action="store_true", help="every picture is one line on plain paper")
    parser.add_argument("--least-width", type=int, default=320, help="what the recogniser pads its lines to")
    arguments = parser.parse_args()
    engine = digit_reader(arguments.least_width)
    for path in sorted(path for path in arguments.folder.rglob("*") if path.suffix in (".png", ".jpg")):
        pixels = dark_on_light(path)
        texts = () if arguments.one_line else getattr(engine(pixels, use_det=True), "txts", None)
        texts = texts or engine.recognize_txt([ink_crop(pixels)]).txts
        print(json.dumps({"file": str(path), "text": "\n".join(texts)}))


if __name__ == "__main__":
    main()
