"""Who computes now, who waits, who gives way, and who is turned away.

Work is sorted into three lanes by its size, each with its own turns and queue, so that no size
starves another. A stream holds a turn only while it computes. Every call's bytes are counted
against one limit, and those of a stalled caller are taken back when another call needs them.
"""

import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from eigenframe.contract import EigenframeError, Overloaded, Unavailable
from eigenframe.core.costs import Cost
from eigenframe.server.budget import ALWAYS_FITS, NEGLIGIBLE, Budget
from eigenframe.server.intake import Intake
from eigenframe.server.limits import MIB, Limits
from eigenframe.server.ticket import STALLED_AFTER, Gone, Ticket

SHUTTING_DOWN = "the server is shutting down"
_LONGEST_WAIT = 5.0
_LOOK_AGAIN = 0.25
"""Seconds between a waiting call's looks for callers that have stalled since."""
_RELEASE_SECONDS = 1.0
"""How long a call that has been ended may take to let go of its memory."""
_NO_MEMORY = "other calls hold the memory (--max-memory-mib); try again"


@dataclass(eq=False)
class Lane:
    name: str
    up_to_seconds: float
    turns: int
    running: int = 0
    waiting: deque[Ticket] = field(default_factory=deque)


class Admission:
    def __init__(self, limits: Limits, threads: int) -> None:
        self.limits = limits
        self.lanes = (
            Lane("small", 0.004, 2 * threads + 2),
            Lane("usual", 0.5, threads + 1),
            Lane("large", float("inf"), 1),
        )
        self.budget = Budget(limits.values["max_memory_mib"] * MIB)
        self.intake = Intake(self.budget.arriving)
        self.tickets: set[Ticket] = set()
        self.held = 0
        """Bytes that the open calls hold or are about to."""
        self.shared = 0
        """Bytes in the regions of shared memory that callers have."""
        self.last_turn_at = 0.0
        """When the last turn ended."""
        self._lock = threading.Lock()
        self._released = threading.Condition(self._lock)
        self._started = self._stopping = False

    def start(self) -> None:
        """Until now, calls have waited for the kernels."""
        with self._lock:
            self._started = True
            self._grant()

    def drain(self, seconds: float) -> None:
        """Take no more calls, wait for the open ones, and end those that outlast the wait."""
        with self._lock:
            self._stopping = True
            tickets = list(self.tickets)
        for ticket in tickets:
            ticket.on_drain()
        with self._lock:
            self._released.wait_for(lambda: not self.tickets, seconds)
            for ticket in self.tickets:
                ticket.cut_short(Unavailable(f"{SHUTTING_DOWN}, and --grace-seconds have passed"))

    def check_open(self) -> None:
        if self._stopping:
            raise Unavailable(SHUTTING_DOWN)

    def open(self, context: Any) -> Ticket:
        ticket = Ticket(self, context)
        with self._lock:
            self.check_open()
            if len(self.tickets) >= self.limits.values["max_calls"]:
                self._end_longest_silent()
            self.tickets.add(ticket)
        if not context.add_callback(ticket.on_call_end):
            ticket.on_call_end()
        return ticket

    def claim(self, ticket: Ticket, *, working: int | None = None, more_messages: int = 0) -> None:
        """Change what a call holds. It waits for no memory but that of calls that are ending."""

        def size() -> int:
            own = ticket.working_bytes if working is None else working
            return own + ticket.message_bytes + more_messages

        def has_room() -> bool:
            return size() <= ticket.held or self._fits(
                ticket, size(), self._promised(ticket, size())
            )

        with self._lock:
            if not has_room() and self._end_stalled(ticket, size(), self._promised(ticket, size())):
                self._released.wait_for(has_room, _RELEASE_SECONDS)
            if not ticket.users:
                raise Gone
            if not has_room():
                raise Overloaded(_NO_MEMORY)
            messages = ticket.message_bytes + more_messages
            self._account(ticket, size() - messages, messages)
            self._grant()

    def count_region(self, change: int) -> None:
        with self._lock:
            self.shared += change
            self._released.notify_all()
            self._grant()

    def wait_for_turn(self, ticket: Ticket, cost: Cost) -> None:
        lane = next(lane for lane in self.lanes if cost.seconds <= lane.up_to_seconds)
        with self._lock:
            ticket.needs = cost.memory
            if not lane.waiting and self._may_run(lane, ticket):
                self._run(lane, ticket)
                return
            if len(lane.waiting) >= self.limits.values["max_queue"] and not ticket.patient:
                raise Overloaded(f"the queue of {lane.name} calls is full (--max-queue); try again")
            ticket.woken = woken = threading.Event()
            ticket.queued_at = time.monotonic()
            lane.waiting.append(ticket)
            self._make_room()
        while not (ticket.gone or woken.wait(_LOOK_AGAIN) or self._has_waited_out(lane, ticket)):
            with self._lock:
                self._make_room()
        with self._lock:
            if ticket.lane is not None:
                return
            if ticket not in lane.waiting:
                raise Overloaded(_NO_MEMORY)
            lane.waiting.remove(ticket)
            self._grant()
        ticket.check_wanted()
        raise Overloaded(f"no turn within {_LONGEST_WAIT:.0f} s; try again")

    def end_turn(self, ticket: Ticket) -> None:
        with self._lock:
            if ticket.lane:
                ticket.lane.running -= 1
            ticket.lane = None
            self.last_turn_at = time.monotonic()
            self._grant()
            self._make_room()

    def treat_as_large(self, ticket: Ticket) -> None:
        large = self.lanes[-1]
        with self._lock:
            if ticket.lane is None or ticket.lane is large:
                return
            if large.running > large.turns:
                raise Overloaded("this call has proved large, and others are running; try again")
            ticket.lane.running -= 1
            large.running += 1
            ticket.lane = large
            self._grant()

    def let_go(self, ticket: Ticket) -> None:
        """Called when its handler ends and when its call does: the reply is held until both."""
        with self._lock:
            ticket.users -= 1
            if ticket.users == 0:
                self.tickets.discard(ticket)
                self._account(ticket, 0, 0)
                self._grant()

    def has_backlog(self, ticket: Ticket, arriving: int) -> bool:
        """Whether a frame should be left unread for now.

        It should if the calls that will wait as long as it takes hold their share already, or
        if there is no room for it until some work ends.
        """
        with self._lock:
            size = ticket.held + arriving
            has_room = self._fits(ticket, size, self._promised(ticket, size))
            queued = sum(other.held for other in self._queued() if other.patient)
            return queued > self.budget.backlog or (self._is_computing() and not has_room)

    def await_release(self) -> bool:
        """Wait a moment for memory to be freed. False if no call computes, so that none will be."""
        with self._lock:
            if is_computing := self._is_computing():
                self._released.wait(_LOOK_AGAIN)
            return is_computing

    def end_receiving(self, error: EigenframeError) -> None:
        """End every call that may hold part of a message, which nothing has counted."""
        with self._lock:
            for ticket in self.tickets:
                if ticket.receiving:
                    ticket.cut_short(error)

    def _is_computing(self) -> bool:
        return any(lane.running for lane in self.lanes)

    def _has_waited_out(self, lane: Lane, ticket: Ticket) -> bool:
        """A patient call waits for as long as its lane is at work, since that frees a turn."""
        if not self._started or (ticket.patient and lane.running):
            return False
        return time.monotonic() - ticket.queued_at > _LONGEST_WAIT

    def _fits(self, ticket: Ticket, size: int, promised: int = 0) -> bool:
        return self._shortfall(ticket, size, promised) <= 0

    def _shortfall(self, ticket: Ticket, size: int, promised: int) -> int:
        if size <= ALWAYS_FITS:
            return 0
        return self.held - ticket.held + promised - self.budget.left_for_others(size, self.shared)

    def _promised(self, ticket: Ticket, size: int) -> int:
        """Bytes that a large request must leave for scans, and for calls that wait for memory."""
        if size <= self.budget.scan_request:
            return 0
        heads = [] if ticket.patient else self._short_of_memory()
        return self.budget.reserve_for(size) + sum(h.needs - h.working_bytes for h in heads)

    def _short_of_memory(self) -> list[Ticket]:
        free = (lane for lane in self.lanes if lane.waiting and lane.running < lane.turns)
        return [lane.waiting[0] for lane in free] if self._started else []

    def _queued(self) -> list[Ticket]:
        return [ticket for lane in self.lanes for ticket in lane.waiting]

    def _make_room(self) -> None:
        for head in self._short_of_memory():
            size = head.needs + head.message_bytes
            if head in self._queued() and not self._end_stalled(head, size, 0):
                self._turn_away_behind(head, size)

    def _end_stalled(self, ticket: Ticket, size: int, promised: int) -> bool:
        """End as few stalled calls as make room, or none. True if the room is on its way."""
        others = [t for t in self.tickets if t is not ticket and t.held > NEGLIGIBLE]
        shortfall = self._shortfall(ticket, size, promised) - sum(t.held for t in others if t.gone)
        stalled = [other for other in others if other.stalled and not other.gone]
        if sum(other.held for other in stalled) < shortfall:
            return False
        for other in sorted(stalled, key=lambda other: other.held, reverse=True):
            if shortfall <= 0:
                break
            shortfall -= other.held
            other.cut_short(
                Overloaded(
                    f"this call held {other.held // MIB} MiB while its caller stalled, and gave "
                    "way to others that needed them (--max-memory-mib); send and read without "
                    "pausing, or try again"
                )
            )
        return True

    def _turn_away_behind(self, head: Ticket, size: int) -> None:
        """Calls that queue with their requests in hand must not keep the first from running."""
        behind = [t for t in self._queued() if t.queued_at > head.queued_at]
        excess = sum(ticket.held for ticket in behind) - self.budget.left_for_others(
            size, self.shared
        )
        for ticket in sorted(behind, key=lambda ticket: (ticket.patient, -ticket.queued_at)):
            if excess > 0 and ticket.held > NEGLIGIBLE and ticket.woken:
                excess -= ticket.held
                next(lane for lane in self.lanes if ticket in lane.waiting).waiting.remove(ticket)
                ticket.woken.set()

    def _end_longest_silent(self) -> None:
        silent = max(self.tickets, key=lambda ticket: ticket.silent_seconds)
        if silent.silent_seconds < STALLED_AFTER:
            raise Overloaded(f"{len(self.tickets)} calls are open (--max-calls); try again")
        self.tickets.remove(silent)
        silent.cut_short(
            Overloaded("this call was the longest silent, and gave way to another (--max-calls)")
        )

    def _may_run(self, lane: Lane, ticket: Ticket) -> bool:
        has_turn = self._started and lane.running < lane.turns
        return has_turn and self._fits(ticket, ticket.needs + ticket.message_bytes)

    def _run(self, lane: Lane, ticket: Ticket) -> None:
        lane.running += 1
        ticket.lane = lane
        self._account(ticket, ticket.needs, ticket.message_bytes)

    def _account(self, ticket: Ticket, working: int, messages: int) -> None:
        self.held += working + messages - ticket.held
        ticket.working_bytes = working
        ticket.message_bytes = messages
        self._released.notify_all()

    def _grant(self) -> None:
        for lane in self.lanes:
            while lane.waiting and self._may_run(lane, lane.waiting[0]):
                self._run(lane, ticket := lane.waiting.popleft())
                if ticket.woken:
                    ticket.woken.set()
