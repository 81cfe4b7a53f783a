"""How --max-memory-mib is shared out, so that real memory stays within a quarter above it."""

from typing import NamedTuple

_KIB = 1 << 10
_MIB = 1 << 20
ALWAYS_FITS = _MIB
"""What any call may hold, however full the server is."""
NEGLIGIBLE = 64 * _KIB
"""No call is ended for the sake of so little."""


class Budget(NamedTuple):
    memory: int
    """Bytes, as are all the shares."""

    @property
    def scan_work(self) -> int:
        """Calls up to this size share this much more, so that large ones cannot shut them out."""
        return self.memory // 8

    @property
    def scan_request(self) -> int:
        """Requests up to this size are let in even while larger ones wait."""
        return self.memory // 64

    @property
    def arriving(self) -> int:
        """Messages that have been asked for and have not come."""
        return self.memory // 8

    @property
    def regions(self) -> int:
        """Of shared memory, for callers on this machine."""
        return self.memory // 32

    @property
    def backlog(self) -> int:
        """Frames that queue for a turn, beyond which their sources are held back."""
        return self.memory // 4

    @property
    def resident(self) -> int:
        """The growth of the process at which uncounted bytes are thrown out."""
        return self.memory + self.scan_work

    @property
    def untrimmed(self) -> int:
        """The growth of the process beyond which freed memory is no longer kept for reuse."""
        return self.memory * 3 // 4

    def window(self, calls: int) -> int:
        """What gRPC takes in for each of that many calls before it is asked to."""
        return min(max(self.memory // 8 // calls, 64 * _KIB), 4 * _MIB)

    def reserve_for(self, size: int) -> int:
        return self.scan_work if size <= self.scan_work else 0

    def left_for_others(self, size: int, regions: int) -> int:
        """What all other calls may hold beside one of this size, and the regions that are in use.

        It is never nothing, or an idle stream's last pose would keep the largest calls out.
        """
        return max(self.memory + self.reserve_for(size) - size - regions, self.scan_request)
