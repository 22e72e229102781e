"""What composed writing says, and what the recogniser should make of it."""

import string
from collections.abc import Callable
from enum import Enum, auto
from random import Random
from typing import NamedTuple

from glassnet.reader.symbols import DIGITS, FRACTION, UNIT, UNKNOWN


class Role(Enum):
    PLAIN = auto()
    RAISED = auto()  # small and high, as cents or a numerator
    LOWERED = auto()
    LETTERS = auto()  # a font's own characters
    SPACE = auto()


class Part(NamedTuple):
    written: str
    label: str
    role: Role = Role.PLAIN


type Text = list[Part]
type Habit = Callable[[Random], Text]  # the numbers of one column

MIDDLE_DOT = "·"
CURRENCIES = "$$$€€£¥"
UNITS = "% % % % % % ° ° ° ° °C °F € € kg kg kg mg ml cm mm km min mV mA"
OTHER_SIGNS = "#&@*=~±\N{MULTIPLICATION SIGN}≤≥√"
LIKE_DIGITS = "OoQDlIijJSsZzgqbBGTy?"  # alone, these are digits as often as not
OTHER_DIGITS = ("٠١٢٣٤٥٦٧٨٩", "۰۱۲۳۴۵۶۷۸۹", "०१२३४५६७८९", "০১২৩৪৫৬৭৮৯", "๐๑๒๓๔๕๖๗๘๙")
OTHER_SCRIPTS = (
    "".join(map(chr, range(0x4E00, 0x9FA0, 29))) + "一二三四五六七八九十日月年表数量时间中大小",
    "бвгджзийклмнптфцчшщыьэюяаеоДЖИЛПФЯ",
    "αβγδεζηλμνξπρστφχψωΔΣΩ",
    "àâçéèêëîïñõöùûüßøåæaeinrstl",
    "ابتثجحخدذرزسشصضطظعغفقكلمنهوي",
)
PICTOGRAMS = "→←↑↓⇒★☆✓✔✗✘●■□▲△◆♦♠♣♥☎✉⚀⚁⚂⚃⚄⚅☐☑☒©®§"
_COMMON_LETTERS = "eeeeetttaaaooiiinnnssshhrrrddllcumwfgypb" + string.ascii_lowercase


def label_of(text: Text) -> str:
    return "".join(part.label for part in text)


def plain(written: str) -> Text:
    return [Part(written, written.replace(MIDDLE_DOT, "."))]


def digits(rng: Random, count: int) -> str:
    return "".join(rng.choices(DIGITS, k=count))


def whole(rng: Random, count: int) -> str:
    """With no leading zero, and with a first 1 about as often as real quantities have one."""
    return digits(rng, 1) if count <= 1 else rng.choice("1112" + DIGITS[1:]) + digits(rng, count - 1)


def amount(rng: Random) -> Text:
    """A whole number, as on a cheque or a drawing pad."""
    written = whole(rng, rng.choice((2, 2, 3, 3, 4, 4, 5, 5, 6)))
    written = written[: rng.choice((2, 3, 9, 9))].ljust(len(written), "0")
    return plain(f"{int(written):,}".replace(",", rng.choice(("", "", ".", ".", ","))))


def number(rng: Random) -> Text:
    return habit(rng)(rng)


def habit(rng: Random) -> Habit:
    """A kind of number: counts, measurements, sums of money, dates, times or codes, perhaps with signs."""
    bare, kind = _bare(rng), rng.random()
    if kind < 0.83:
        return lambda rng: plain(bare(rng))
    return _special(rng) if kind < 0.88 else _signed(rng)


def _bare(rng: Random) -> Callable[[Random], str]:
    kind, point = rng.random(), rng.choice(".....,,," + 2 * MIDDLE_DOT)
    if kind < 0.2:
        return lambda rng: rng.choice("1" + DIGITS)
    if kind < 0.52:
        count, write = rng.choice((2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 6, 7, 8, 10)), rng.choice((whole, digits))
        return lambda rng: write(rng, count - (rng.random() < 0.25))
    if kind < 0.56:  # doubled digits are easily read as one
        return lambda rng: "".join(
            digit * rng.choice((1, 2, 2, 2, 3)) for digit in rng.choices(DIGITS + "1110", k=rng.randint(1, 3))
        )[:7]
    if kind < 0.66:
        group = rng.choice(("", "", ".", ".", ","))
        return lambda rng: (
            whole(rng, rng.randint(1, 3)) + group + (digits(rng, rng.choice((0, 0, 1, 2, 3, 3))) + "000")[:3]
        )
    if kind < 0.92:
        most, places = rng.choice((1, 1, 2, 2, 3, 3, 4)), rng.choice((1, 1, 1, 2, 2, 2, 3))
        negative, bare_point = (
            rng.choice((0, 0, 0, 0.5, 0.9)),
            rng.choice((0, 0, 0.1, 0.6)) * (most < 3) * (point != ","),
        )
        return lambda rng: (
            "-" * (rng.random() < negative)
            + ("" if rng.random() < bare_point else whole(rng, most - (rng.random() < 0.3)))
            + point
            + digits(rng, places)
        )
    if kind < 0.95:
        return lambda rng: "-" * (rng.random() < 0.8) + whole(rng, rng.randint(1, 3))
    if kind < 0.97:
        pattern = rng.choice(("0,000.00", "0.000,00", "00/00/0000", "0000-00-00", "000-0000", "00.00.0000"))
        return lambda rng: "".join(rng.choice(DIGITS) if place == "0" else place for place in pattern)
    separator, count = rng.choice("///--::."), rng.randint(2, 3)
    return lambda rng: separator.join(digits(rng, rng.choice((1, 2, 2))) for _ in range(count))


def _special(rng: Random) -> Habit:
    """Numbers that do not stand in one plain row."""

    def cents(rng: Random) -> Text:
        after = digits(rng, 2)
        return [*plain(whole(rng, rng.randint(1, 3))), Part(after, "." + after, Role.RAISED)]

    def fraction(rng: Random) -> Text:
        below = rng.choice((2, 2, 3, 4, 4, 4, 5, 8, 8, 10, 16))
        above, start = str(rng.randrange(1, below)), plain(whole(rng, rng.choice((1, 1, 2))))
        if rng.random() < 0.4:
            return [*start, Part(" ", FRACTION, Role.SPACE), *plain(f"{above}/{below}")]
        start = start * (rng.random() < 0.8)
        return [
            *start,
            Part(above, FRACTION * bool(start) + above, Role.RAISED),
            Part("/", "/"),
            Part(str(below), str(below), Role.LOWERED),
        ]

    def grouped(rng: Random) -> Text:
        return [*plain(whole(rng, rng.randint(1, 3))), Part(" ", "", Role.SPACE), *plain(digits(rng, 3))]

    return rng.choice((cents, cents, fraction, fraction, fraction, grouped))


def _signed(rng: Random) -> Habit:
    kind, most, point = rng.random(), rng.randint(1, 3), rng.choice(("", "", ".", ".", ","))
    places = rng.choice((1, 2, 2)) * bool(point)
    before: Text = []
    after: Text = []
    if kind < 0.13:
        before = [Part(rng.choice(CURRENCIES), UNIT, Role.LETTERS)]
    elif kind < 0.5:
        unit = rng.choice(UNITS.split())
        space = [Part(" ", "", Role.SPACE)] * (unit.isalpha() and rng.random() < 0.25)
        after = [*space, Part(unit, UNIT, Role.LETTERS)]
    elif kind < 0.62:
        before, after = plain("("), plain(")")
    elif kind < 0.78:
        before = plain(rng.choice("<<>>+"))
    elif kind < 0.9:
        after, point, places = plain("-"), point or ".", rng.choice((2, 2, 2, 1))
    else:  # these change the value, in ways that the reader does not know
        sign = Part(rng.choice(OTHER_SIGNS + "kkKMxaemnwEHNRW"), UNKNOWN, Role.LETTERS)
        before, after = rng.choice((([sign], []), ([], [sign])))

    def write(rng: Random) -> Text:
        bare = plain(whole(rng, rng.randint(1, most)) + point + digits(rng, places))
        return [*before, *bare, *after] if rng.random() < 0.85 else bare

    return write


def word(rng: Random, longest: int = 11) -> str:
    """Letters that nobody would take for a number."""
    while True:
        length = min(rng.choice((1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8, 9, 11)), max(longest, 1))
        text = "".join(
            rng.choices(_COMMON_LETTERS if length > 1 else string.ascii_lowercase + "#&@?", k=length)
        )
        text = rng.choice((text, text, text.capitalize(), text.capitalize(), text.upper()))
        if sum(letter not in LIKE_DIGITS for letter in text) >= 0.4 * length:
            break
    if length > 1 and rng.random() < 0.2:
        return rng.choice(("{}:", "{}.", "{},", "({})", "{}/" + text[:1], "{}-" + text[-1:], "[{}]")).format(
            text
        )
    return text


def code(rng: Random) -> str:
    """A name with a digit in it, as T1 and V2(mV) are."""
    return (
        rng.choice("ABCEFHKMNPRTUVWXtxv")
        + whole(rng, rng.choice((1, 1, 2)))
        + rng.choice(("", "", "(ms)", "a"))
    )
