"""One pool of threads for every call in the process.

Work is cut into pieces whose results do not depend on who runs them, so neither does the whole.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import cache
from math import ceil
from pathlib import Path
from typing import TypeVar

from eigenframe.contract import InvalidInput

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_STEP_SECONDS = 0.02

watcher: ContextVar[Callable[[], None] | None] = ContextVar("watcher", default=None)
"""Called between the pieces of this context's work, on any thread. It raises to stop the work."""


def checkpoint() -> None:
    if watch := watcher.get():
        watch()


@cache
def thread_count() -> int:
    """EIGENFRAME_THREADS, or else the cores that this process may run on and has quota for."""
    if setting := os.environ.get("EIGENFRAME_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InvalidInput(f"EIGENFRAME_THREADS must be a positive integer, got {setting!r}")
        return int(setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, cpu_quota() or cores or 1)


def cpu_quota(groups: Path = Path("/sys/fs/cgroup")) -> int | None:
    """The container's limit in whole cores, from cgroup version 2 or 1."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((groups / n).read_text() for n in names).split())
            return ceil(quota / period) if quota > 0 else None
    return None


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count() - 1, thread_name_prefix="eigenframe")


if hasattr(os, "register_at_fork"):  # Threads do not survive a fork.
    os.register_at_fork(after_in_child=_helpers.cache_clear)


def parallel_map(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """`work` on every piece, in order. The caller works too, so a busy pool never blocks it."""
    helper_count = min(thread_count(), len(pieces)) - 1

    def run(piece: Piece) -> Result:
        checkpoint()
        return work(piece)

    if helper_count < 1:
        return [run(piece) for piece in pieces]
    waiting = deque(enumerate(pieces))
    results: dict[int, Result] = {}

    def drain() -> None:
        while True:
            try:
                position, piece = waiting.popleft()
            except IndexError:
                return
            results[position] = run(piece)

    helpers = [_helpers().submit(copy_context().run, drain) for _ in range(helper_count)]
    try:
        drain()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[position] for position in range(len(pieces))]


def in_steps(work: Callable[[tuple[int, int]], object], unit: int, span: tuple[int, int]) -> None:
    """Work of unknown cost, in multiples of `unit` that are short enough to stop between."""
    (start, stop), step = span, 16 * unit
    while start < stop:
        checkpoint()
        began = time.perf_counter()
        work((start, min(start + step, stop)))
        start += step
        growth = min(_STEP_SECONDS / (time.perf_counter() - began + 1e-9), 8)
        step = max(int(step * growth) // unit, 1) * unit


def in_turn(work: Callable[..., object], total: int, size: int, *arguments: object) -> None:
    """work(start, stop, *arguments) on one span after another, with a chance to stop between."""
    for span in spans(total, size):
        checkpoint()
        work(*span, *arguments)


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Consecutive (start, stop) pairs of at most `size` that cover `total`."""
    return [(start, min(start + size, total)) for start in range(0, total, size)]
