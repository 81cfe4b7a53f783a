"""A sensor feed in, its results out, with reading, transfer and computing overlapped."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from dataclasses import replace
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Protocol

from eigenframe.contract import Array, Cloud, Frame, InvalidInput, as_cloud
from eigenframe.contract.analyses import Analyses
from eigenframe.contract.cloud import header_of
from eigenframe.wire.ahead import ReadAhead

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


class Feed(Protocol):
    """A back end's side of a stream. Each method has a thread of its own."""

    analyses: Analyses
    """For the next frame that is sent."""

    def prepare(self, source: Any) -> Any:
        """A copy that is ready to send, since a driver may fill the same buffer again."""

    def send(self, prepared: Any) -> None: ...

    def receive(self) -> Frame:
        """What became of the oldest frame that is not answered yet."""

    def close(self) -> None: ...


def needed_fields(cloud: Cloud, analyses: Analyses) -> dict[str, Array]:
    needed = (options.fields_of(cloud) for options in analyses.values())
    return {name: values.copy() for fields in needed for name, values in fields.items()}


class Stream(Iterator[Frame]):
    """A `Frame` for each one passed in, with `for` or `async for`. It starts at the first step."""

    def __init__(self, frames: Any, feed: Feed, *, live: bool, in_flight: int) -> None:
        self._frames = frames
        self._pipeline = _Pipeline(feed, live, in_flight)
        self.close = weakref.finalize(self, self._pipeline.close)
        """Stop reading frames, and give up those in flight. Any thread may call it."""

    def __next__(self) -> Frame:
        if not isinstance(self._frames, Iterable):
            raise InvalidInput("these frames are asynchronous, so use `async for` on the stream")
        if (frame := self._pipeline.next(self._frames)) is None:
            raise StopIteration
        return frame

    async def __aiter__(self) -> AsyncIterator[Frame]:
        import asyncio

        from eigenframe.core.workers import Workers

        loop = asyncio.get_running_loop()
        frames = self._frames
        frames = _from_loop(frames, loop) if isinstance(frames, AsyncIterable) else frames
        # Idle streams must not use up the loop's own threads.
        waiter = Workers(1, "eigenframe-waiter")
        try:
            while frame := await loop.run_in_executor(waiter, self._pipeline.next, frames):
                yield frame
        finally:
            self.close()
            waiter.shutdown(wait=False)

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Pipeline:
    """One thread reads the frames, one sends them, and the caller's collects the answers."""

    def __init__(self, feed: Feed, live: bool, in_flight: int) -> None:
        self._feed = feed
        self._keep_withheld = next(iter(feed.analyses.values())).keep_withheld
        self._z_scale: float | None = None
        """Of the first frame, to which the options' positions are scaled."""
        self._live = live
        self._room = threading.Semaphore(in_flight)
        self._order: SimpleQueue[Frame | BaseException | None] = SimpleQueue()
        self._ahead: ReadAhead[tuple[Frame, Any], Frame] | None = None
        self._closed = False
        self._process: int | None = None
        """The one that has started the threads, which a fork does not copy."""

    def next(self, frames: Iterable[Any]) -> Frame | None:
        if self._closed:
            return None
        if self._is_inherited():
            raise InvalidInput("this stream was started before a fork; open a new one in the child")
        if self._ahead is None:
            self._process = os.getpid()
            self._ahead = ReadAhead(self._prepared(frames), _as_dropped if self._live else None)
            threading.Thread(target=self._send_all, args=(self._ahead,), daemon=True).start()
        try:
            frame = self._order.get()
            if isinstance(frame, BaseException):
                raise frame
            if frame is None:
                self.close()
                return None
            return frame if frame.dropped else self._answered(frame)
        except BaseException:
            if self._closed:
                return None
            self.close()
            raise

    def close(self) -> None:
        self._closed = True
        if self._is_inherited():  # Its locks may be held by threads that are not here.
            return
        if self._ahead:
            self._ahead.close()
        self._feed.close()
        self._room.release()
        self._order.put(None)

    def _is_inherited(self) -> bool:
        return self._process not in (None, os.getpid())

    def _prepared(self, frames: Iterable[Any]) -> Iterator[tuple[Frame, Any]]:
        for index, source in enumerate(frames):
            frame = Frame(index=index, source=source, **header_of(source)._asdict())
            prepared = None
            try:
                prepared = self._feed.prepare(self._for_analysis(source))
            except InvalidInput as error:
                frame.error = error
            yield frame, prepared

    def _for_analysis(self, source: Any) -> Any:
        """A PointCloud2 is left whole, so that its buffer can be forwarded untouched."""
        if hasattr(source, "point_step") and not _has_withheld(source):
            self._match_units(1.0)
            return source
        cloud = as_cloud(source)
        self._match_units(cloud.z_scale)
        if self._keep_withheld is not None:
            cloud = replace(cloud, keep_withheld=self._keep_withheld)
        return cloud.for_analysis()

    def _match_units(self, z_scale: float) -> None:
        analyses = self._feed.analyses
        if self._z_scale is None:
            self._z_scale = z_scale
            self._feed.analyses = {name: o.with_z_scaled(z_scale) for name, o in analyses.items()}
        elif z_scale != self._z_scale and any(o.has_positions() for o in analyses.values()):
            raise InvalidInput(
                "this frame's unit of z is not the first frame's, which viewpoint and queries share"
            )

    def _send_all(self, ahead: ReadAhead[tuple[Frame, Any], Frame]) -> None:
        try:
            while self._room.acquire() and (taken := ahead.take()):
                overtaken, (frame, prepared) = taken
                if frame.ok:
                    self._feed.send(prepared)
                for each in (*overtaken, frame):
                    self._order.put(each)
            self._order.put(None)
        except BaseException as error:
            self._order.put(error)

    def _answered(self, sent: Frame) -> Frame:
        frame = self._feed.receive() if sent.ok else sent
        self._room.release()
        source = None if frame.dropped else sent.source
        return replace(frame, index=sent.index, source=source, **header_of(sent)._asdict())


def _has_withheld(message: Any) -> bool:
    return any(getattr(field, "name", "") == "withheld" for field in getattr(message, "fields", ()))


def _as_dropped(item: tuple[Frame, Any]) -> Frame:
    return replace(item[0], dropped=True, source=None, error=None)


def _from_loop(frames: AsyncIterable[Any], loop: AbstractEventLoop) -> Iterator[Any]:
    """The frames for another thread, while the loop produces them."""
    import asyncio

    source = aiter(frames)
    end = object()

    async def step() -> Any:
        return await anext(source, end)

    while (frame := asyncio.run_coroutine_threadsafe(step(), loop).result()) is not end:
        yield frame
