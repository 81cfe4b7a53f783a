"""A recording's topics, read from all of its files, and the choice of its sensor's topic."""

from collections import Counter
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

from eigenframe.contract import FileError, needs_extra
from eigenframe.formats.files import library_errors
from eigenframe.formats.ros import IMAGE, LASER_SCAN, LIVOX, POINTCLOUD2, SENSOR_TYPES, usual_type
from eigenframe.formats.ros.cameras import DEPTH_ENCODINGS

with needs_extra("formats", "Reading a bag"):
    from eigenframe.formats.bags import storage
    from eigenframe.formats.bags.messages import Message, Topic

__all__ = ["Bag", "Message", "Topic", "topic_named"]


class Bag:
    def __init__(self, path: Path) -> None:
        with library_errors("ROS bag"):
            self._files = storage.storage_files(path)
        counts: Counter[tuple[str, str]] = Counter()
        for file in self._files:
            with library_errors(_kind(file)), storage.opened(file) as opened:
                for topic in opened.topics():
                    counts[topic.name, topic.type] += topic.messages
        self._topics = [Topic(*key, count) for key, count in sorted(counts.items())]

    def topics(self, *types: str) -> list[Topic]:
        return [topic for topic in self._topics if usual_type(topic.type) in types]

    def messages(self, topic: Topic) -> Generator[Message, None, None]:
        count = 0
        for file in self._files:
            with library_errors(_kind(file)), storage.opened(file) as opened:
                for message in opened.messages(topic):
                    # ROS 2 may compress each message on its own.
                    data = storage.unpacked(message.data) if message.is_cdr else message.data
                    yield message._replace(type=usual_type(message.type), data=data)
                    count += 1
        if count < topic.messages:
            raise FileError(
                f"the file is damaged: it lists {topic.messages} frames, but holds {count}"
            )

    def first(self, topic: Topic) -> Any:
        """Its first message, decoded. The topic must have one."""
        with closing(self.messages(topic)) as messages:
            return next(messages).decoded()

    def sensor_topic(self, name: str | None) -> Topic:
        """The one of this name. Else the only cloud, or with none the only scan or depth image."""
        sensors = self.topics(POINTCLOUD2, LIVOX, LASER_SCAN, IMAGE)
        if name is not None and (named := topic_named(name, sensors)):
            return named
        clouds = [topic for topic in self.topics(POINTCLOUD2, LIVOX) if topic.messages]
        if name is None and len(clouds) == 1:
            return clouds[0]
        usable = [topic for topic in sensors if self._holds_points(topic)]
        if not usable:
            others = ", ".join(f"{topic.name!r} ({topic.type!r})" for topic in self._topics)
            raise FileError(f"no topic holds {SENSOR_TYPES}; there is {others or 'no topic'}")
        listed = ", ".join(f"{topic.name!r} ({topic.messages} frames)" for topic in usable)
        if name is not None:
            raise FileError(f"there is no cloud topic {name!r}; there is {listed}")
        used = [topic for topic in usable if topic.messages] or usable
        if len(used) > 1:
            raise FileError(f"choose a cloud topic with the topic option (--topic): {listed}")
        return used[0]

    def _holds_points(self, topic: Topic) -> bool:
        if usual_type(topic.type) != IMAGE:
            return True
        return topic.messages > 0 and self.first(topic).encoding in DEPTH_ENCODINGS


def topic_named(name: str, topics: list[Topic]) -> Topic | None:
    """With or without its leading slash."""
    by_name = {topic.name: topic for topic in topics}
    spellings = name, f"/{name}", name.removeprefix("/")
    return next((by_name[spelling] for spelling in spellings if spelling in by_name), None)


def _kind(path: Path) -> str:
    is_mcap = path.suffix.lower() == ".mcap"
    return "finished MCAP file; `mcap recover` may mend it" if is_mcap else "ROS bag"
