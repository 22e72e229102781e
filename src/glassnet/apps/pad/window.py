"""What the pad does when it is drawn on, clicked and typed at."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path

import pygame
from pygame import Vector2

from glassnet.apps.pad import view
from glassnet.apps.pad.canvas import Canvas
from glassnet.apps.pad.worker import Worker
from glassnet.errors import GlassnetError
from glassnet.reader.preview import Preview

_HINT = "Wrong answer? Type the right one and press Enter, to keep it for glassnet teach."


class Pad:
    def __init__(self, worker: Worker, submit: Callable[[Preview], None]) -> None:
        self.canvas = Canvas(view.CANVAS.size)
        self.seen: Preview | None = None
        self.typed, self.note, self.submitted = "", _HINT, False
        self._worker, self._submit, self._pen_is_down = worker, submit, False
        self._pending: Future[Preview] | None = None
        self._previewed_edits = self.canvas.edits

    def handle(self, event: pygame.Event) -> None:
        if event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            self._press(event.pos)
        elif event.type == pygame.MOUSEMOTION and self._pen_is_down:
            self.canvas.extend(Vector2(event.pos) - view.CANVAS.topleft)
        elif event.type == pygame.MOUSEBUTTONUP and event.button == pygame.BUTTON_LEFT and self._pen_is_down:
            self._pen_is_down = False
            self.canvas.finish()
        elif (
            event.type == pygame.TEXTINPUT
            and self.canvas.strokes
            and not event.text.strip("0123456789.,-/: |")
        ):
            self.typed = (self.typed + event.text).lstrip()
        elif event.type == pygame.KEYDOWN:
            self._key(event.key, event.mod)

    def follow(self) -> bool:
        """Takes up a finished reading (and then returns True), and asks for another if it is out of date."""
        news = self._pending is not None and self._pending.done()
        if self._pending and news:
            self.seen, self._pending = self._pending.result() if self.canvas.strokes else None, None
        if self._pending is None and self._previewed_edits != self.canvas.edits:
            self._pending, self._previewed_edits = (
                self._worker.preview(self.canvas.pixels()),
                self.canvas.edits,
            )
        return news

    def paint(self, screen: pygame.Surface) -> None:
        view.paint(screen, self.canvas.surface(), self.seen, self.submitted, self.typed, self.note)

    def _press(self, point: tuple[int, int]) -> None:
        if view.CANVAS.collidepoint(point):
            if self.submitted:
                self._edit(self.canvas.clear)
            self.canvas.start(Vector2(point) - view.CANVAS.topleft)
            self._pen_is_down = True
        elif view.SUBMIT.collidepoint(point):
            self._enter()
        elif view.CLEAR.collidepoint(point):
            self._edit(self.canvas.clear)
        elif view.UNDO.collidepoint(point):
            self._edit(self.canvas.undo)

    def _key(self, key: int, modifiers: int) -> None:
        if key in (pygame.K_RETURN, pygame.K_KP_ENTER):
            self._enter()
        elif key in (pygame.K_ESCAPE, pygame.K_BACKSPACE) and self.typed:
            self.typed = self.typed[:-1] if key == pygame.K_BACKSPACE else ""
        elif key == pygame.K_ESCAPE:
            self._edit(self.canvas.clear)
        elif key == pygame.K_z and modifiers & (pygame.KMOD_CTRL | pygame.KMOD_GUI):
            self._edit(self.canvas.undo)

    def _edit(self, change: Callable[[], None]) -> None:
        change()
        self.typed, self.note, self.submitted, self._pen_is_down = "", _HINT, False, False

    def _enter(self) -> None:
        if self.typed:
            try:
                self._worker.save(self.canvas.pixels(), self.typed)
            except (GlassnetError, OSError) as error:
                self.note = str(error)
                return
            label, folder = self.typed, self._worker.corrections
            self._edit(self.canvas.clear)
            self.note = (
                f"Saved as {label}. When you have a few: glassnet teach {folder} --out mine.safetensors"
            )
        elif self.canvas.strokes and not self.submitted:
            self.seen = self._worker.preview(self.canvas.pixels()).result()
            if self.seen.text:
                self.submitted = True
                self._submit(self.seen)


def open_pad(model_file: Path | None, corrections: Path, submit: Callable[[Preview], None]) -> None:
    """Shows the window until it is closed. `submit` is given each answer that the user submits."""
    with closing(Worker(model_file, corrections)) as worker:
        pad = Pad(worker, submit)
        worker.preview(pad.canvas.pixels()).result()  # a bad model is refused before a window opens
        try:
            _show(pad, _window())
        finally:
            pygame.quit()


def _window() -> pygame.Surface:
    problem = "there is no display"
    try:
        pygame.display.init()
        pygame.font.init()
        if pygame.display.get_driver() != "offscreen":  # where SDL ends up when it finds none
            pygame.display.set_caption("glassnet")
            return pygame.display.set_mode(view.SIZE)
    except pygame.error as error:
        problem = str(error)
    raise GlassnetError(
        f"The pad cannot open a window: {problem}. Run it on a desktop, or use `glassnet read`."
    )


def _show(pad: Pad, screen: pygame.Surface) -> None:
    clock, events = pygame.Clock(), [pygame.Event(pygame.WINDOWEXPOSED)]
    while not any(event.type == pygame.QUIT for event in events):
        for event in events:
            pad.handle(event)
        if pad.follow() or events:
            pad.paint(screen)
            pygame.display.flip()
        clock.tick(60)
        events = pygame.event.get()
