"""What the node says of its frames, which come too often for a line each."""

import logging
import threading

from eigenframe.contract import EigenframeError

_log = logging.getLogger(__name__)


class Health:
    """Says when frames start and stop failing, and when 1, 10, 100... have been dropped."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._failures = 0
        self._causes: set[tuple[str, type]] = set()
        self._drops = 0
        self._milestone = 1

    def dropped(self) -> None:
        with self._lock:
            self._drops += 1
            if self._drops == self._milestone:
                _log.info("Frames dropped so far, to keep up with the sensor: %d", self._drops)
                self._milestone *= 10

    def failed(self, step: str, error: EigenframeError) -> None:
        """Each kind of error at each `step` is told once, until a frame is answered."""
        with self._lock:
            self._failures += 1
            if (step, type(error)) not in self._causes:
                self._causes.add((step, type(error)))
                _log.warning("Frames are failing: %s", error)

    def answered(self) -> None:
        with self._lock:
            if self._failures:
                _log.info("Answering again; %d frames failed", self._failures)
            self._failures = 0
            self._causes.clear()
