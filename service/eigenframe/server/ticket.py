"""One open call's claim on the server, and how long its caller has kept the server waiting."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from math import inf
from typing import TYPE_CHECKING, Any

from eigenframe.contract import EigenframeError, Overloaded
from eigenframe.core.costs import Cost
from eigenframe.server.budget import NEGLIGIBLE
from eigenframe.server.grpc_private import cut_short
from eigenframe.server.limits import MIB
from eigenframe.server.shared_call import SharedCall
from eigenframe.wire.parcels import Parcel

if TYPE_CHECKING:
    from eigenframe.server.admission import Admission, Lane

Reply = Callable[[Parcel], None]
"""Sends one, and waits until it has left."""

STALLED_AFTER = 2.0
"""Seconds of waiting for a caller, after which its call may be ended to make room for another."""
_SLOWEST_BYTES_A_SECOND = MIB
"""A caller that holds memory and moves less than this falls behind, and in time has stalled."""
_LARGE_AFTER = 2.0
"""Seconds after which work that looked smaller is moved to the large lane."""


class Gone(Exception):
    """The caller has cancelled, its deadline has passed, or the server has ended the call."""


class Ticket:
    def __init__(self, admission: Admission, context: Any) -> None:
        self.admission = admission
        self.limits = admission.limits
        self._context = context
        self.on_drain: Callable[[], None] = lambda: None
        self.takes_attachments = isinstance(context, SharedCall) and context.takes_attachments
        self.points = 0
        self.gone = False
        self.cut_short_by: EigenframeError | None = None

        # Admission keeps these, under its lock.
        self.users = 2
        """The handler and the call itself, which may end in either order."""
        self.working_bytes = 0
        self.message_bytes = 0
        self.lane: Lane | None = None
        self.needs = 0
        """The working bytes of the turn that it waits for."""
        self.patient = False
        self.queued_at = inf
        self.woken: threading.Event | None = None

        self.receiving = False
        self._sending = False
        self._own_move = False
        """It computes or waits to, so that the caller owes nothing."""
        self._silent_since = self._turn_began = time.monotonic()
        self._behind = 0.0

    @property
    def held(self) -> int:
        return self.working_bytes + self.message_bytes

    @property
    def stalled(self) -> bool:
        return not self._own_move and self._behind + self.silent_seconds >= STALLED_AFTER

    @property
    def silent_seconds(self) -> float:
        return 0.0 if self._own_move else time.monotonic() - self._silent_since

    def hold(self, size: int) -> None:
        """Claim this many working bytes in all, or raise Overloaded."""
        self.admission.claim(self, working=size)

    def hold_patiently(self, size: int) -> None:
        """As `hold`, but wait for as long as other calls compute, since they will free memory."""
        self._own_move = True
        try:
            while True:
                try:
                    return self.hold(size)
                except Overloaded:
                    if not self.admission.await_release():
                        raise
                self.check_wanted()
        finally:
            self.rest()

    def hold_at_most(self, size: int) -> None:
        self.hold(min(size, self.working_bytes))

    def carry(self, change: int) -> None:
        """Claim this many more bytes for messages, or raise Overloaded. Less than 0 gives back."""
        self.admission.claim(self, more_messages=change)

    def receive(
        self, requests: Iterator[Parcel], last_size: int | None = None, *, feed: bool = False
    ) -> Parcel | None:
        """The next message, which must be carried at once, or None at the end.

        A first message may be as large as any, and a later one is expected to be like the last.
        A `feed` is held back while others' frames queue, where a single call would be refused.
        """
        expected = self.limits.values["max_message_mib"] * MIB if last_size is None else last_size

        def held_back() -> bool:
            is_large = expected > self.admission.budget.scan_request
            return feed and is_large and self.admission.has_backlog(self, expected)

        with self.admission.intake.expecting(expected, held_back, self.check_wanted):
            self.receiving = True
            try:
                message = next(requests, None)
            finally:
                self.receiving = False
        self.check_wanted()  # A caller that has gone must not look like one that has finished.
        # A message is no progress while the call waits for its turn, or for its reader.
        if message is not None and not (self._sending or self._own_move):
            self._moved(len(message))
        return message

    def work(self, cost: Cost, *, patient: bool = False) -> None:
        """Wait for a turn. A `patient` call, begun or not to be lost, is the last turned away."""
        self.rest()
        self._own_move = True
        self.patient = patient
        self.admission.wait_for_turn(self, cost)
        self._turn_began = time.monotonic()

    def rest(self) -> None:
        """Give up the turn, before waiting for the caller."""
        if self.lane:
            self.admission.end_turn(self)
        self._silent_since = time.monotonic()
        self._own_move = False

    def ready_to_send(self, reply: Parcel) -> Parcel:
        """Joined if it must be, so that its arrays are freed before the caller is waited for."""
        return reply if self.takes_attachments else Parcel(reply.joined())

    def send(self, send: Reply, reply: Parcel) -> None:
        self.rest()
        self._sending = True
        send(reply)
        self._sending = False
        self._moved(len(reply))
        if not self._context.is_active():
            raise Gone

    def check_wanted(self) -> None:
        if self.gone:
            raise Gone

    def watch(self) -> None:
        """Called between pieces of the work."""
        self.check_wanted()
        seconds = time.monotonic() - self._turn_began
        if self.lane and seconds > min(_LARGE_AFTER, self.limits.values["max_seconds"]):
            remedy = "Use a smaller radius or k, give both, or send less"
            self.limits.check("max_seconds", seconds, "computing has taken over {} s", remedy)
            self.admission.treat_as_large(self)

    def cut_short(self, error: EigenframeError) -> None:
        self.cut_short_by = error
        self.gone = True
        if isinstance(self._context, SharedCall):
            self._context.cut_short(error)
        else:
            cut_short(self._context, error)

    def on_call_end(self) -> None:
        self.gone = True
        if self.woken:
            self.woken.set()
        self.admission.let_go(self)

    def on_handler_end(self) -> None:
        self.on_drain = lambda: None  # It may refer to this ticket, and keep the call's buffers.
        self.rest()
        self.admission.let_go(self)

    def _moved(self, size: int) -> None:
        now = time.monotonic()
        behind = self._behind + now - self._silent_since - size / _SLOWEST_BYTES_A_SECOND
        self._behind = min(max(behind, 0.0), STALLED_AFTER) if self.held > NEGLIGIBLE else 0.0
        self._silent_since = now
