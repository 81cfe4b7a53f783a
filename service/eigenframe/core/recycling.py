"""Memory that is used again by the next call, instead of going back to the system.

The C allocator maps a large block afresh each time, and faulting its pages in can take longer than
the work that is done in it.
"""

import threading
import weakref

import numpy as np

from eigenframe.contract import Array

MOST_KEPT_BYTES = 32 << 20
_MOST_BLOCKS = 24
_SMALLEST = 64 << 10
"""The C allocator reuses smaller blocks by itself."""
_LARGEST = MOST_KEPT_BYTES // 4
_HEADROOM = 1.125
"""A new block is this many times the size, as a sensor's next scan may be a little larger."""
_LOOSEST = 1.5
"""A result may live long, so it never holds a block over this many times its size."""

left_to_allocator = threading.Event()
"""The server sets this. It owns its process, so it tunes the allocator, which it can also trim."""
_idle: dict[int, Array] = {}
"""By id, oldest first. There is no lock, because a finalizer may run in the middle of any code."""


def recycled_bytes(size: int) -> Array:
    """Like np.empty(size, np.uint8). The memory is used again once no view of it is left."""
    if not _SMALLEST <= size <= _LARGEST or left_to_allocator.is_set():
        return np.empty(size, np.uint8)
    block = _take(size)
    # NumPy makes views refer to the last array before a memoryview, so the loan outlives them all.
    loan = np.frombuffer(block.data, np.uint8, size)
    weakref.finalize(loan, _give_back, block).atexit = False
    return loan


def _take(size: int) -> Array:
    for key, block in reversed(_idle.copy().items()):
        if size <= len(block) <= _LOOSEST * size and _idle.pop(key, None) is block:
            return block
    return np.empty(int(_HEADROOM * size), np.uint8)


def _give_back(block: Array) -> None:
    _idle[id(block)] = block
    kept = _idle.copy()
    while len(kept) > _MOST_BLOCKS or sum(map(len, kept.values())) > MOST_KEPT_BYTES:
        oldest = next(iter(kept))
        del kept[oldest]
        _idle.pop(oldest, None)
