"""Keeping BLAS on one thread while our own pool shares out the work."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

_lock = threading.Lock()
_limits: list[Any] = []


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Also makes results independent of BLAS's thread count. The last caller out restores it."""
    with _lock:
        _limits.append(None if _limits else _libraries().limit(limits=1))
        # The last caller out may be another thread, and only a controlling thread is heeded.
        OpenBLASController.clear_controlling_thread()
    try:
        yield
    finally:
        with _lock:
            if limit := _limits.pop():
                limit.restore_original_limits()
                OpenBLASController.clear_controlling_thread()
