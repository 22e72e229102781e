"""The handwriting and fonts that the shipped reader's lines are composed from."""

import gzip
import json
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageFont

from glassnet.reader.strip import DIGITS
from glassnet.reader.synth import glyphs
from glassnet.reader.synth.glyphs import Hand
from glassnet.reader.synth.haste import hasty_hand
from glassnet.reader.synth.paper import Paper
from glassnet.reader.synth.scribe import Scribe
from glassnet.reader.synth.templates import template_hand

FONT_FOLDER = Path("/usr/share/fonts")
FONT_PACKAGES = """breip bwht comic-neue dancingscript dejavu-core dkg-handwriting ecolier-court humor-sans
kaushanscript kiloji klee kristi leckerli-one liberation lobster rufscript seto sjfonts tomsontalks urw-base35
yusei-magic cabin league-spartan manrope open-sans roboto-unhinted sora"""
SCRIPT_FONTS = """BecauseWe* Breip ComicNeue-Regular ComicNeue-Italic DancingScript* Delphine dkg dkgIt
Ecolier-court Humor-Sans KaushanScript* kiloji KleeOne-Regular Kristi LeckerliOne* lobster Rufscript* setofont
SteveHand TomsonTalks YuseiMagic* Z003*"""
PRINT_FONTS = """C059* Cabin-Regular ComicNeue-Bold DejaVu* LeagueSpartan-[LR]* Liberation* Manrope-[LMR]*
Nimbus* OpenSans-Regular P052* Roboto-[LMR]* Sora-[BLMR]* URWBookman* URWGothic*"""

WEB_FONTS = Path(__file__).with_name("reader_fonts.txt").read_text().split()  # as Fontsource names them

MNIST_HELD_OUT = 4000
FONTS_HELD_OUT = 8  # every eighth


def scribes(data: Path, work: Path) -> tuple[Scribe, Scribe]:
    """One scribe to learn from, and one with other writers' digits, to check and calibrate by."""
    rng, folder = np.random.default_rng(0), data / "reader-training"
    images = np.frombuffer(
        gzip.decompress((data / "mnist/train-images-idx3-ubyte.gz").read_bytes()), np.uint8
    )
    labels = np.frombuffer(
        gzip.decompress((data / "mnist/train-labels-idx1-ubyte.gz").read_bytes()), np.uint8
    )
    images, labels = images[16:].reshape(-1, 28, 28), labels[8:]
    mnist = glyphs.hand_from_pictures(images[:-MNIST_HELD_OUT], labels[:-MNIST_HELD_OUT])
    other_mnist = glyphs.hand_from_pictures(images[-MNIST_HELD_OUT:], labels[-MNIST_HELD_OUT:])
    pens, other_pens = pen_digits(folder / "pendigits.jsonl.gz")
    script_fonts, print_fonts = _fonts(SCRIPT_FONTS), _fonts(PRINT_FONTS)
    sturdy = [font for font in script_fonts if font["8"][0].pen > 0.06]  # hairlines are lost in tracing
    web_fonts = _web_fonts(work)
    other_fonts = web_fonts[::FONTS_HELD_OUT]
    del web_fonts[::FONTS_HELD_OUT]
    templates = template_hand(200, rng)
    hands = [
        (mnist, 26),
        (pens, 12),
        (hasty_hand(pens, 4, rng), 10),
        (templates, 8),
        (hasty_hand(templates, 2, rng), 15),
        (_scans(folder / "kensanata"), 7),
        (_arrays(folder / "optdigits.npz"), 2),
        (_arrays(folder / "semeion.npz", width=0.75), 2),
        (_arrays(folder / "hwd-1000.npz", dark_ink=True), 2),
        (_digits_of(sturdy + web_fonts), 16),
    ]
    word_fonts = 3 * script_fonts + web_fonts
    others = [other_mnist, other_pens, _digits_of(other_fonts)]
    return (
        Scribe(
            [hand for hand, _ in hands], [share for _, share in hands], word_fonts, print_fonts, Paper(rng)
        ),
        Scribe(others, [1, 1, 1], other_fonts, print_fonts, Paper(rng, 60)),
    )


def _digits_of(fonts: list[Hand]) -> Hand:
    """Each at full height, since a font may have small, old-style figures."""
    return {digit: [glyphs.from_picture(font[digit][0].picture) for font in fonts] for digit in DIGITS}


def _web_fonts(work: Path) -> list[Hand]:
    hands = []
    for name in WEB_FONTS:
        file = work / f"node_modules/@fontsource/{name}/files/{name}-latin-400-normal.woff2"
        if not (file.exists() or (file := file.with_stem(f"{name}-latin-400-italic")).exists()):
            packages = " ".join(f"@fontsource/{name}" for name in WEB_FONTS)
            raise SystemExit(f"No font {name} in {work}. Run: npm install --prefix {work} {packages}")
        _, top, _, bottom = ImageFont.truetype(file, 64).getbbox("8")
        font = ImageFont.truetype(file, round(64 * 50 / (bottom - top)))
        hands.append(glyphs.hand_from_font(font, bolder=1.5))  # or hairlines would be lost in tracing
    return hands


def _fonts(patterns: str) -> list[Hand]:
    files = []
    for pattern in patterns.split():
        if not (found := sorted(FONT_FOLDER.rglob(f"{pattern}.[ot]tf"))):
            packages = " ".join(f"fonts-{name}" for name in FONT_PACKAGES.split())
            raise SystemExit(f"No font {pattern} in {FONT_FOLDER}. On Debian: apt install {packages}")
        files += found
    return [glyphs.hand_from_font(ImageFont.truetype(file, 64)) for file in files]


def pen_digits(path: Path) -> tuple[Hand, Hand]:
    """The file is in order of writer, so its last digits are by people who wrote none of the others."""
    records = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    hands: tuple[Hand, Hand] = defaultdict(list), defaultdict(list)
    for index, record in enumerate(records):
        glyph = glyphs.from_strokes([np.array(stroke, np.float32) for stroke in record["strokes"] if stroke])
        hands[index >= len(records) - 1000][record["label"]].append(glyph)
    return dict(hands[0]), dict(hands[1])


def _arrays(path: Path, width: float = 1.0, dark_ink: bool = False) -> Hand:
    arrays = np.load(path)
    images = 255 - arrays["images"] if dark_ink else arrays["images"]
    pictures = []
    for image, label in zip(images, arrays["labels"], strict=True):
        # Semeion stretched every digit to a square, its 1s too.
        narrow = 0.4 if width < 1 and label == 1 else width
        pictures.append(cv2.GaussianBlur(cv2.resize(image, None, fx=2 * narrow, fy=2), (0, 0), 0.8))
    return glyphs.hand_from_pictures(pictures, arrays["labels"])


def _scans(folder: Path) -> Hand:
    files = sorted(folder.glob("*/*.png"))
    inks = [
        cv2.GaussianBlur(255 - cv2.imread(str(file), cv2.IMREAD_GRAYSCALE), (0, 0), 1.2) for file in files
    ]
    stretched = [cv2.normalize(ink, ink, 0, 330, cv2.NORM_MINMAX) for ink in inks]
    return glyphs.hand_from_pictures(stretched, [int(file.parent.name) for file in files])
