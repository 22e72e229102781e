"""How the pad looks."""

from functools import cache

import numpy as np
import pygame
from pygame import Rect, Surface

from glassnet.reader.preview import Preview

SIZE = (1000, 560)
CANVAS = Rect(20, 20, 620, 420)
SUBMIT, CLEAR, UNDO = Rect(20, 456, 240, 48), Rect(274, 456, 200, 48), Rect(488, 456, 152, 48)
_ANSWER, _BARS, _SEEN = Rect(660, 20, 320, 132), Rect(660, 164, 320, 204), Rect(660, 380, 320, 124)

type Colour = tuple[int, int, int]
GREEN, RED, AMBER, SLATE = (22, 133, 72), (200, 45, 45), (184, 98, 0), (96, 106, 124)
BLUE = (52, 104, 214)
_BACK, _CARD, _TEXT, _TRACK = (236, 239, 244), (255, 255, 255), (24, 28, 40), (236, 239, 244)


def paint(
    screen: Surface, drawing: Surface, seen: Preview | None, submitted: bool, typed: str, note: str
) -> None:
    screen.fill(_BACK)
    screen.blit(drawing, CANVAS)
    pygame.draw.rect(screen, (200, 206, 216), CANVAS, 1)
    if seen is None:
        _write(screen, "Draw a number here", 30, (190, 196, 206), CANVAS)
    for place, colour, words in (
        (SUBMIT, GREEN, "Submit (Enter)"),
        (CLEAR, RED, "Clear (Esc)"),
        (UNDO, SLATE, "Undo (Ctrl+Z)"),
    ):
        pygame.draw.rect(screen, colour, place, border_radius=8)
        _write(screen, "Save (Enter)" if typed and place is SUBMIT else words, 26, _CARD, place)
    for card in (_ANSWER, _BARS, _SEEN):
        pygame.draw.rect(screen, _CARD, card, border_radius=8)
    _paint_answer(screen, seen, submitted, typed)
    _paint_bars(screen, seen)
    _paint_seen(screen, seen)
    _write(screen, note, 22, SLATE, Rect(20, 514, SIZE[0] - 40, 36))


def _paint_answer(screen: Surface, seen: Preview | None, submitted: bool, typed: str) -> None:
    answer, caption, colour = "", "", SLATE
    if typed:
        answer, caption, colour = typed, "Your correction", _TEXT
    elif seen and seen.text:
        answer, colour = seen.text.replace("\n", " | "), GREEN if seen.sure else AMBER
        caption = f"{'Sure' if seen.sure else 'Unsure'}, {seen.confidence:.0%}" + ", submitted" * submitted
    elif seen:
        caption = "No number yet"
    _write(screen, answer, 112, colour, Rect(_ANSWER.x + 10, _ANSWER.y + 10, _ANSWER.w - 20, 86))
    _write(screen, caption, 24, colour, Rect(_ANSWER.x, _ANSWER.bottom - 36, _ANSWER.w, 28))


def _paint_bars(screen: Surface, seen: Preview | None) -> None:
    chances = seen.chances if seen else dict.fromkeys("0123456789", 0.0)
    likeliest = sorted(chances, key=lambda name: -chances[name])[:10]
    names = [name for name in chances if name in likeliest]
    is_long = seen is not None and len(seen.text) > 1 and seen.text not in chances
    _write(screen, "Probability of the last digit" if is_long else "Probability", 22, SLATE, _heading(_BARS))
    pitch = (_BARS.w - 20) // len(names)
    for index, name in enumerate(names):
        track = Rect(_BARS.x + 13 + index * pitch, _BARS.y + 36, pitch - 6, 136)
        height = round(chances[name] * track.h)
        pygame.draw.rect(screen, _TRACK, track)
        pygame.draw.rect(screen, BLUE, Rect(track.x, track.bottom - height, track.w, height))
        _write(screen, name, 24, _TEXT, Rect(track.x - 2, track.bottom + 4, track.w + 4, 24))


def _paint_seen(screen: Surface, seen: Preview | None) -> None:
    _write(screen, "What the network saw", 22, SLATE, _heading(_SEEN))
    if seen and seen.seen is not None:
        picture = pygame.surfarray.make_surface(
            np.broadcast_to(seen.seen, (*seen.seen.shape[:2], 3)).swapaxes(0, 1)
        )
        place = picture.get_rect().fit(Rect(_SEEN.x + 10, _SEEN.y + 34, _SEEN.w - 20, 80))
        screen.blit(pygame.transform.scale(picture, place.size), place)


def _heading(card: Rect) -> Rect:
    return Rect(card.x, card.y + 6, card.w, 26)


@cache
def _font(size: int) -> pygame.font.Font:
    pygame.register_quit(_font.cache_clear)  # A font does not outlive its window.
    return pygame.font.Font(None, size)


def _write(screen: Surface, words: str, size: int, colour: Colour, place: Rect) -> None:
    """Centred in `place`, and smaller if need be."""
    while size > 10 and _font(size).size(words)[0] > place.w:
        size -= 2
    text = _font(size).render(words, True, colour)
    screen.blit(text, text.get_rect(center=place.center))
