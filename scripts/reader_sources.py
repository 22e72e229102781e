"""The handwriting and fonts that the shipped reader's pages are composed from."""

import csv
import gzip
import io
import json
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageFont

from glassnet.data.workers import in_processes
from glassnet.reader.geometry import Grey, Rect
from glassnet.reader.symbols import DIGITS
from glassnet.reader.training import glyphs
from glassnet.reader.training.cursive import cursive_hand
from glassnet.reader.training.glyphs import Hand
from glassnet.reader.training.ink import Ink
from glassnet.reader.training.lines import Sources
from glassnet.reader.training.templates import template_hand
from glassnet.reader.training.typefaces import Typeface

FONT_PACKAGES = """3270 breip bwht cabin comic-neue crosextra-caladea crosextra-carlito dancingscript
dejavu-core dejavu-extra dkg-handwriting ebgaramond ecolier-court freefont-ttf humor-sans kaushanscript
kiloji klee kristi lato league-spartan leckerli-one liberation lobster manrope ocr-b oldstandard open-sans
roboto-unhinted rufscript seto sjfonts sora tomsontalks urw-base35 wqy-microhei yusei-magic"""
SCRIPT_FONTS = """BecauseWe* Breip ComicNeue-Regular ComicNeue-Italic DancingScript* Delphine dkg dkgIt
Ecolier-court Humor-Sans KaushanScript* kiloji KleeOne-Regular Kristi LeckerliOne* lobster Rufscript*
setofont SteveHand TomsonTalks YuseiMagic* Z003*"""
PRINT_FONTS = """3270-* C059* Cabin-[RB]*[rd] Caladea* Carlito* ComicNeue-Bold DejaVuS*[sfdot]
EBGaramond12-[RB]* FreeMono FreeMonoBold Lato-[RBL]*[rdkt] LeagueSpartan-[BLR]* Liberation* Manrope-[BLMR]*
Nimbus*[rd] OCRB OldStandard* OpenSans-[RBC]*[rdt] P052* Roboto-[BLMR]*[rdtmk] RobotoCondensed-[RB]*[rd]
Sora-[BLMR]* URWBookman* URWGothic*"""
WORLD_FONTS = (
    "DejaVuSans DejaVuSans-Bold FreeSerif FreeSans wqy-microhei KleeOne-Regular kiloji setofont YuseiMagic*"
)

WEB_FONTS = Path(__file__).with_name("reader_fonts.txt").read_text().split()  # as Fontsource names them

MNIST_HELD_OUT = 4000
PENS_HELD_OUT = 1000
FONTS_HELD_OUT = 8  # every eighth
REGISTER_HELD_OUT = "random-set-2/"
MOST_REPEATS = 40  # of one label among the registers' numbers


def sources(data: Path, work: Path, fonts: Path) -> tuple[Sources, Sources]:
    """Sources to learn from, and others, with other writers' digits, to check and calibrate by."""
    folder = data / "reader-training"
    images, labels = (
        np.frombuffer(gzip.decompress((data / f"mnist/train-{name}-ubyte.gz").read_bytes()), np.uint8)
        for name in ("images-idx3", "labels-idx1")
    )
    images, labels = images[16:].reshape(-1, 28, 28), labels[8:]
    pens, other_pens = pen_digits(folder / "pendigits.jsonl.gz")
    script_faces, web_faces = _faces(fonts, SCRIPT_FONTS), _web_faces(work)
    print_faces, world_faces = _faces(fonts, PRINT_FONTS), _faces(fonts, WORLD_FONTS)
    other_faces = web_faces[::FONTS_HELD_OUT]
    del web_faces[::FONTS_HELD_OUT]
    templates = template_hand(120, np.random.default_rng(0))
    real = list(register_numbers(folder, held_out=False))
    hands = [
        (_traced(images[:-MNIST_HELD_OUT], labels[:-MNIST_HELD_OUT]), 26),
        (pens, 12),
        (_cursive(pens, 4), 10),
        (templates, 8),
        (_cursive(templates, 3), 14),
        (_scans(folder / "kensanata"), 7),
        (_arrays(folder / "optdigits.npz"), 2),
        (_arrays(folder / "semeion.npz", width=0.75), 2),
        (_arrays(folder / "hwd-1000.npz", dark_ink=True), 2),
        (_digits_of(script_faces + web_faces), 12),
        (_separate_digits(real), 10),
    ]
    others = [
        _traced(images[-MNIST_HELD_OUT:], labels[-MNIST_HELD_OUT:]),
        other_pens,
        _digits_of(other_faces),
    ]
    seen: Counter[str] = Counter()
    varied = [(ink, label) for ink, label in real if seen.update([label]) or seen[label] <= MOST_REPEATS]
    return (
        Sources(*zip(*hands, strict=True), 3 * script_faces + web_faces, print_faces, world_faces, varied),
        Sources(others, [1, 1, 1], other_faces, print_faces, world_faces),
    )


def register_crops(folder: Path, held_out: bool) -> Iterator[tuple[Grey, str]]:
    with zipfile.ZipFile(folder / "lectaurep-numbers.zip") as archive:
        for row in csv.DictReader(io.StringIO(archive.read("labels.csv").decode())):
            if row["file"].startswith(REGISTER_HELD_OUT) == held_out:
                content = np.frombuffer(archive.read(row["file"]), np.uint8)
                yield cv2.imdecode(content, cv2.IMREAD_GRAYSCALE), row["label"]


def register_numbers(folder: Path, held_out: bool) -> Iterator[tuple[Ink, str]]:
    """The ink of each real number that can be lifted cleanly off its rules and neighbours."""
    for crop, label in register_crops(folder, held_out):
        grey = cv2.resize(crop, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
        paper = cv2.blur(cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((25, 25), np.uint8)), (9, 9))
        ink = cv2.subtract(paper, grey)
        for line in ((1, grey.shape[1] * 3 // 4), (grey.shape[0] * 7 // 8, 1)):
            rule = cv2.morphologyEx(cv2.dilate(ink, np.ones((3, 3))), cv2.MORPH_OPEN, np.ones(line, np.uint8))
            ink = cv2.subtract(ink, rule)
        peak = int(ink[12:-12, 12:-12].max(initial=0))
        _, parts, stats, _ = cv2.connectedComponentsWithStats((ink > 0.27 * peak).astype(np.uint8))
        left, top, width, height, area = stats.T
        is_inside = (
            (np.minimum(left, top) > 1)
            & (left + width < grey.shape[1] - 1)
            & (top + height < grey.shape[0] - 1)
        )
        kept, is_solid = is_inside & (area >= 12), area > 0.12 * area[1:].max(initial=0)
        if peak < 45 or not kept.any() or (is_solid & ~is_inside)[1:].any() or kept.sum() > len(label) + 1:
            continue
        x, y, columns, rows = cv2.boundingRect(kept[parts].astype(np.uint8))
        if rows < 20 or not 0.15 * len(label) < columns / rows < 0.4 + len(label):
            continue
        own = cv2.convertScaleAbs(
            ink * cv2.dilate(kept[parts].astype(np.uint8), np.ones((7, 7))), alpha=270 / peak
        )
        picture = np.pad(own, 8)[y : y + rows + 16, x : x + columns + 16]
        yield Ink(picture, Rect.between(8, 8, 8 + columns, 8 + rows)), label


def _separate_digits(numbers: list[tuple[Ink, str]]) -> Hand:
    """The digits of those numbers that have one patch of ink for each."""
    pictures, labels = [], []
    for ink, label in numbers:
        _, parts, stats, centres = cv2.connectedComponentsWithStats((ink.picture > 75).astype(np.uint8))
        order = 1 + np.argsort(centres[1:, 0])
        _, _, width, height, _ = stats[order].T
        if (
            label.isdigit()
            and len(order) == len(label)
            and (height > 0.45 * ink.box.height).all()
            and (width < 1.3 * height).all()
        ):
            masks = [cv2.dilate((parts == part).astype(np.uint8), np.ones((3, 3))) for part in order]
            pictures += [cv2.convertScaleAbs(ink.picture * mask, alpha=1.9) for mask in masks]
            labels += label
    return _traced(pictures, labels)


def _in_parts(work: Callable[[int], Hand], count: int) -> Hand:
    hand = defaultdict(list)
    for part in in_processes(work, range(count), "Tracing"):
        for digit, own in part.items():
            hand[digit] += own
    return dict(hand)


def _traced(pictures, labels) -> Hand:
    return _in_parts(lambda part: glyphs.hand_from_pictures(pictures[part::64], labels[part::64]), 64)


def _cursive(hand: Hand, copies: int) -> Hand:
    def part(index: int) -> Hand:
        return cursive_hand(
            {digit: own[index::64] for digit, own in hand.items()}, copies, np.random.default_rng(index)
        )

    return _in_parts(part, 64)


def _digits_of(faces: list[Typeface]) -> Hand:
    """Each at full height, since a font may have small, old-style figures."""
    return _traced([face.glyph(digit).picture for face in faces for digit in DIGITS], DIGITS * len(faces))


def _web_faces(work: Path) -> list[Typeface]:
    faces = []
    for name in WEB_FONTS:
        file = work / f"node_modules/@fontsource/{name}/files/{name}-latin-400-normal.woff2"
        if not (file.exists() or (file := file.with_stem(f"{name}-latin-400-italic")).exists()):
            packages = " ".join(f"@fontsource/{name}" for name in WEB_FONTS)
            raise SystemExit(f"No font {name} in {work}. Run: npm install --prefix {work} {packages}")
        faces.append(Typeface(ImageFont.truetype(file, 64)))
    return faces


def font_files(folder: Path, patterns: str) -> list[Path]:
    files = []
    for pattern in patterns.split():
        if not (found := sorted(folder.rglob(f"{pattern}.[ot]t[fc]"))):
            packages = " ".join(f"fonts-{name}" for name in FONT_PACKAGES.split())
            raise SystemExit(f"No font {pattern} in {folder}. On Debian: apt install {packages}")
        files += found
    return files


def _faces(folder: Path, patterns: str) -> list[Typeface]:
    return [Typeface(ImageFont.truetype(file, 64)) for file in font_files(folder, patterns)]


def pen_digits(path: Path) -> tuple[Hand, Hand]:
    """The file is in order of writer, so its last digits are by people who wrote none of the others."""
    records = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    hands: tuple[Hand, Hand] = defaultdict(list), defaultdict(list)
    for index, record in enumerate(records):
        glyph = glyphs.from_strokes([np.array(stroke, np.float32) for stroke in record["strokes"] if stroke])
        hands[index >= len(records) - PENS_HELD_OUT][record["label"]].append(glyph)
    return dict(hands[0]), dict(hands[1])


def _arrays(path: Path, width: float = 1.0, dark_ink: bool = False) -> Hand:
    arrays = np.load(path)
    images = 255 - arrays["images"] if dark_ink else arrays["images"]
    pictures = []
    for image, label in zip(images, arrays["labels"], strict=True):
        # Semeion stretched every digit to a square, its 1s too.
        narrow = 0.4 if width < 1 and label == 1 else width
        pictures.append(cv2.GaussianBlur(cv2.resize(image, None, fx=2 * narrow, fy=2), (0, 0), 0.8))
    return _traced(pictures, arrays["labels"])


def _scans(folder: Path) -> Hand:
    files = sorted(folder.glob("*/*.png"))
    inks = [
        cv2.GaussianBlur(255 - cv2.imread(str(file), cv2.IMREAD_GRAYSCALE), (0, 0), 1.2) for file in files
    ]
    stretched = [cv2.normalize(ink, ink, 0, 330, cv2.NORM_MINMAX) for ink in inks]
    return _traced(stretched, [int(file.parent.name) for file in files])
