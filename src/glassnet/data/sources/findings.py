"""What the sources find out as they read, for the line that says what was understood."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Findings:
    labels_from: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    may_be_transposed: bool = False


_current: ContextVar[Findings | None] = ContextVar("findings", default=None)


@contextmanager
def collecting() -> Iterator[Findings]:
    findings = Findings()
    with _current.set(findings):
        yield findings


def labels_from(where: str) -> None:
    if (findings := _current.get()) and where not in findings.labels_from:
        findings.labels_from.append(where)


def doubt_orientation() -> None:
    if findings := _current.get():
        findings.may_be_transposed = True


def pass_over(what: str, why: str) -> None:
    note = f"{what} ({why})"
    if (findings := _current.get()) is None:
        logging.getLogger("glassnet").warning("Passed over %s.", note)
    elif note not in findings.passed_over:
        findings.passed_over.append(note)
