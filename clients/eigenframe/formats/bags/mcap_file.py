"""MCAP. The library parses records, but would unpack any size of chunk and trust any summary."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any, BinaryIO, NamedTuple

from mcap import records
from mcap.reader import SeekingReader
from mcap.stream_reader import MAGIC_SIZE, StreamReader, breakup_chunk

from eigenframe.formats.bags.messages import Message, Topic
from eigenframe.formats.files import bytes_left
from eigenframe.formats.unpacking import check_unpacked, unpacked


class _Place(NamedTuple):
    """A chunk, or a message outside any."""

    first_time: int
    offset: int
    channels: set[int]
    """Empty if they are not known."""


class McapFile:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = bytes_left(file)
        self._schemas: dict[int, Any] = {}
        self._channels: dict[int, Any] = {}
        self._counts: Counter[int] = Counter()
        self._places: list[_Place] = []
        summary = SeekingReader(file, record_size_limit=self._size).get_summary()
        if _is_complete(summary):
            self._take(summary)
        else:
            self._scan()

    def topics(self) -> list[Topic]:
        return [self._topic(channel) for channel in self._channels.values()]

    def messages(self, topic: Topic) -> Iterator[Message]:
        """In the order of their times. Chunks may overlap, so a message waits for earlier ones."""
        wanted = {key for key, c in self._channels.items() if self._topic(c)[:2] == topic[:2]}
        waiting: list[tuple[int, int, Message]] = []
        arrivals = count()
        held = 0
        for place in sorted(self._places):
            while waiting and waiting[0][0] <= place.first_time:
                held -= len(waiting[0][-1].data)
                yield heapq.heappop(waiting)[-1]
            if place.channels and not place.channels & wanted:
                continue
            for record in _contents(next(self._records_from(place.offset))):
                if isinstance(record, records.Message) and record.channel_id in wanted:
                    encoding = self._channels[record.channel_id].message_encoding
                    message = Message(topic.type, encoding, record.data, record.log_time)
                    heapq.heappush(waiting, (record.log_time, next(arrivals), message))
                    held += len(record.data)
            check_unpacked(held, self._size)
        yield from (message for _, _, message in sorted(waiting))

    def _topic(self, channel: Any) -> Topic:
        schema = self._schemas.get(channel.schema_id)
        return Topic(channel.topic, schema.name if schema else "no type", self._counts[channel.id])

    def _take(self, summary: Any) -> None:
        self._schemas = summary.schemas
        self._channels = summary.channels
        self._counts.update(summary.statistics.channel_message_counts)
        self._places = [
            _Place(c.message_start_time, c.chunk_start_offset, set(c.message_index_offsets))
            for c in summary.chunk_indexes
        ]

    def _scan(self) -> None:
        offset = MAGIC_SIZE
        for outer in self._records_from(offset):
            messages = []
            for record in _contents(outer):
                if isinstance(record, records.Schema):
                    self._schemas[record.id] = record
                elif isinstance(record, records.Channel):
                    self._channels[record.id] = record
                elif isinstance(record, records.Message):
                    messages.append(record)
            if messages:
                channels = [message.channel_id for message in messages]
                self._counts.update(channels)
                self._places.append(
                    _Place(min(m.log_time for m in messages), offset, set(channels))
                )
            offset = self._file.tell()

    def _records_from(self, offset: int) -> Iterator[Any]:
        self._file.seek(offset)
        reader = StreamReader(
            self._file, skip_magic=True, emit_chunks=True, record_size_limit=self._size
        )
        yield from reader.records


def _is_complete(summary: Any) -> bool:
    """A writer may leave any part of the summary out."""
    if not (summary and summary.statistics and summary.chunk_indexes and summary.channels):
        return False
    counts = summary.statistics.channel_message_counts
    return (
        sum(counts.values()) == summary.statistics.message_count
        and counts.keys() <= summary.channels.keys()
        and {channel.schema_id for channel in summary.channels.values()} <= {0, *summary.schemas}
    )


def _contents(record: Any) -> list[Any]:
    if not isinstance(record, records.Chunk):
        return [record]
    if record.compression:
        check_unpacked(record.uncompressed_size, len(record.data))
        record = replace(record, data=unpacked(record.data, record.compression), compression="")
    return list(breakup_chunk(record, validate_crc=True))
