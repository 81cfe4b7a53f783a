"""The process's real memory, where the C library is glibc: keeping it small, and watching it.

Admission cannot count a message that has come only in part, nor memory that is freed but not yet
returned to the system. This sees both.
"""

import ctypes
import logging
import mmap
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from eigenframe.contract import EigenframeError, Overloaded
from eigenframe.core import recycling
from eigenframe.server.admission import Admission
from eigenframe.server.limits import MIB

_log = logging.getLogger(__name__)
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_FASTEST_GROWTH = 4 << 30
"""Bytes a second. The next look comes before memory that grows so fast could reach the ceiling."""
_SHORTEST_PAUSE = 0.004
_LONGEST_PAUSE = 0.5
_RELEASE_SECONDS = 0.05
_QUIET_SECONDS = 1.0
_WORTH_RETURNING = 32 * MIB
_NO_MEMORY = (
    "messages on their way in filled the server's memory (--max-memory-mib), so every call that "
    "was waiting for one was ended; try again"
)


def tune_allocator() -> None:
    libc = ctypes.CDLL(None)
    # Keep scan-sized buffers mapped, or every call faults them in again.
    libc.mallopt(_M_MMAP_THRESHOLD, 32 * MIB)
    libc.mallopt(_M_TRIM_THRESHOLD, 128 * MIB)
    recycling.left_to_allocator.set()
    # Keep them in one arena, or each of hundreds of threads hoards its own.
    libc.mallopt(_M_ARENA_MAX, 1)


class MemoryGuard:
    """`remedies` end the calls that may hold uncounted bytes. Each is tried if the last fails."""

    def __init__(
        self, admission: Admission, remedies: Sequence[Callable[[EigenframeError], None]]
    ) -> None:
        self._admission = admission
        self._remedies = remedies
        self._return_freed = ctypes.CDLL(None).malloc_trim
        self._idle = self._settled = self._after_returning()
        self._usual_ceiling = self._ceiling = self._idle + admission.budget.resident

    def run(self) -> None:
        while True:
            pause = self.look() / _FASTEST_GROWTH
            time.sleep(min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE))

    def look(self) -> int:
        """Returns how many bytes are left under the ceiling."""
        resident = _resident()
        if resident > self._ceiling:
            resident = self._relieve()
        elif resident - self._idle > max(self._admission.budget.untrimmed, self._admission.held):
            resident = self._after_returning()
        elif self._is_quiet() and resident > self._settled + _WORTH_RETURNING:
            resident = self._settled = self._after_returning()
        self._settled = min(self._settled, resident)
        self._ceiling = min(self._ceiling, self._ceiling_over(resident))
        return self._ceiling - resident

    def _relieve(self) -> int:
        resident = self._after_returning()
        for remedy in self._remedies:
            if resident <= self._ceiling:
                return resident
            _log.warning(
                "memory is past its limit: ending calls that wait for a message",
                extra={"fields": {"resident_bytes": resident, "held_bytes": self._admission.held}},
            )
            remedy(Overloaded(_NO_MEMORY))
            time.sleep(_RELEASE_SECONDS)
            resident = self._after_returning()
        # What is left belongs to no such call, so ending more of them would not help.
        self._ceiling = self._ceiling_over(resident)
        return resident

    def _ceiling_over(self, resident: int) -> int:
        """The usual one, unless the process is past that for reasons that have no remedy."""
        if resident <= self._usual_ceiling:
            return self._usual_ceiling
        return resident + self._admission.budget.arriving

    def _is_quiet(self) -> bool:
        computing = any(lane.running for lane in self._admission.lanes)
        return not computing and time.monotonic() - self._admission.last_turn_at > _QUIET_SECONDS

    def _after_returning(self) -> int:
        self._return_freed(0)
        return _resident()


def _resident() -> int:
    return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
