"""Clouds in; clouds with normals, poses and markers out."""

import logging
import threading
from collections.abc import Iterable, Mapping
from queue import SimpleQueue
from typing import Any

from eigenframe.client import Client, Frame
from eigenframe.client.guesses import GuessNotice
from eigenframe.contract import MissingExtra
from eigenframe.ros.nodes import Node

_log = logging.getLogger(__name__)


def run_bridge(
    node: Node, client: Client, topic: str, normals: Mapping[str, Any], axes: Mapping[str, Any]
) -> None:
    """Until ROS stops. While the server is away, frames are lost and the node carries on."""
    try:
        from eigenframe.ros import messages
    except ImportError as error:
        raise MissingExtra(f"the bridge needs a ROS message package: {error}") from error
    publish_cloud = node.publisher("normals", messages.PointCloud2)
    publish_pose = node.publisher("pose", messages.PoseStamped)
    publish_markers = node.publisher("markers", messages.MarkerArray)
    arrived: SimpleQueue[Any] = SimpleQueue()
    stream = client.stream(iter(arrived.get, None), live=True, normals=normals, axes=axes)
    node.subscribe(topic, messages.PointCloud2, arrived.put)
    _log.info("Bridging %s", topic)
    failures: list[BaseException] = []

    def spin() -> None:
        try:
            node.spin()
        except BaseException as error:
            failures.append(error)
        finally:
            stream.close()

    threading.Thread(target=spin, daemon=True).start()
    notice = GuessNotice()
    for frame in _reported(stream):
        if frame.normals and frame.axes:
            notice.check(frame.normals)
            header = frame.source.header
            publish_pose(messages.pose(header, frame.axes))
            publish_markers(messages.markers(header, frame.axes))
            publish_cloud(messages.with_normals(frame.source, frame.normals, node.as_data))
    if failures:
        raise failures[0]


def _reported(frames: Iterable[Frame]) -> Iterable[Frame]:
    """Says when frames start and stop failing, and when 1, 10, 100... have been dropped."""
    failing: type | None = None
    failed = 0
    dropped = 0
    milestone = 1
    for frame in frames:
        if frame.dropped and (dropped := dropped + 1) == milestone:
            _log.info("Frames dropped so far, to keep up with the sensor: %d", dropped)
            milestone *= 10
        if frame.error:
            if type(frame.error) is not failing:
                _log.warning("Frames are failing: %s", frame.error)
            failing = type(frame.error)
            failed = failed + 1
        elif frame.ok and failing:
            _log.info("Answering again; %d frames failed", failed)
            failing = None
            failed = 0
        yield frame
