"""One pool of threads for every call in the process.

Work is cut into pieces whose results do not depend on who runs them, so neither does the whole.
"""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from eigenframe.contract import InvalidInput

Piece = TypeVar("Piece")
Result = TypeVar("Result")


@cache
def thread_count() -> int:
    """EIGENFRAME_THREADS, or else the cores that this process may run on."""
    if setting := os.environ.get("EIGENFRAME_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InvalidInput(f"EIGENFRAME_THREADS must be a positive integer, got {setting!r}")
        return int(setting)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count() - 1, thread_name_prefix="eigenframe")


if hasattr(os, "register_at_fork"):  # Threads do not survive a fork.
    os.register_at_fork(after_in_child=_helpers.cache_clear)


def parallel_map(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """`work` on every piece, in order. The caller works too, so a busy pool never blocks it."""
    helper_count = min(thread_count(), len(pieces)) - 1
    if helper_count < 1:
        return [work(piece) for piece in pieces]
    waiting = deque(enumerate(pieces))
    results: dict[int, Result] = {}

    def drain() -> None:
        while True:
            try:
                position, piece = waiting.popleft()
            except IndexError:
                return
            results[position] = work(piece)

    helpers = [_helpers().submit(drain) for _ in range(helper_count)]
    try:
        drain()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[position] for position in range(len(pieces))]


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Consecutive (start, stop) pairs of at most `size` that cover `total`."""
    return [(start, min(start + size, total)) for start in range(0, total, size)]
