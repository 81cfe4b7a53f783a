"""Progress on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

from eigenframe.cli.shared import note

Item = TypeVar("Item")

_LOG_SECONDS = 10


def show_stage(items: Iterable[Item], total: int, stage: str) -> Iterator[Item]:
    """For a long job: a bar on a terminal, or else a line now and then."""
    if total > 1 and sys.stderr.isatty():
        yield from with_progress(items, total, stage, "")
        return
    note(f"{stage}: 0 of {total}")
    last = time.monotonic()
    for done, item in enumerate(items, start=1):
        if done == total or time.monotonic() - last > _LOG_SECONDS:
            note(f"{stage}: {done} of {total}")
            last = time.monotonic()
        yield item


def with_progress(items: Iterable[Item], total: int, label: str, unit: str) -> Iterator[Item]:
    """Draws a bar if standard error is a terminal, and keeps printed lines above it."""
    with ExitStack() as drawing:
        with suppress(ImportError):  # The thin client goes without.
            if total > 1 and sys.stderr.isatty():
                items = _bar(items, total, label, unit, drawing)
        yield from items


def _bar(items: Iterable[Item], total: int, label: str, unit: str, drawing: ExitStack) -> Any:
    from contextlib import redirect_stderr, redirect_stdout

    from tqdm import tqdm
    from tqdm.contrib import DummyTqdmFile

    bar = drawing.enter_context(tqdm(items, label, total, file=sys.stderr, unit=unit))
    if sys.stdout.isatty():
        drawing.enter_context(redirect_stdout(DummyTqdmFile(sys.stdout)))
    drawing.enter_context(redirect_stderr(DummyTqdmFile(sys.stderr)))
    return bar
