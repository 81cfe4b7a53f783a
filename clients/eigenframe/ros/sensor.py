"""A sensor's topic as clouds, with what CameraInfo and TF say of them."""

import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from eigenframe.contract import Cloud, InvalidInput
from eigenframe.contract.cloud import NANOSECONDS
from eigenframe.contract.kinds import Text, check_positive
from eigenframe.formats import ros
from eigenframe.formats.ros.cameras import camera_of, depth_cloud, info_topic_of
from eigenframe.formats.ros.livox import livox_cloud
from eigenframe.formats.ros.transforms import Transforms
from eigenframe.ros.health import Health
from eigenframe.ros.nodes import Node, Serialised

_log = logging.getLogger(__name__)
_TF_MEMORY = 10 * NANOSECONDS
"""As in tf2."""


@dataclass(frozen=True, kw_only=True)
class Source:
    """Where the clouds come from. Each field is a flag and a parameter of the node."""

    topic: str = "points"
    sensor_frame: str = ""
    camera_info: str = ""
    depth_scale: float | None = None
    wait: float = 0.5
    """Seconds for which a frame waits for its transform, or for the first CameraInfo."""

    def __post_init__(self) -> None:
        for name in ("topic", "sensor_frame", "camera_info"):
            Text().coerce(name, getattr(self, name))
        check_positive("wait", self.wait)
        if self.depth_scale is not None:
            check_positive("depth_scale", self.depth_scale)


class Sensor:
    """ROS's threads leave messages here, and one other thread takes the newest as clouds."""

    def __init__(self, node: Node, source: Source, health: Health) -> None:
        self._node = node
        self._source = source
        self._health = health
        self._changed = threading.Condition()
        self._waiting: Serialised | None = None
        self._camera_info: Any = None
        self._transforms = Transforms(_TF_MEMORY)
        self._topic = node.resolved(source.topic)
        info_topic = source.camera_info or info_topic_of(self._topic)
        self._info_topic = node.resolved(info_topic)
        node.subscribe(info_topic, ros.CAMERA_INFO, self._take_camera_info, "newest")
        if source.sensor_frame:
            node.subscribe("/tf", ros.TF_MESSAGE, partial(self._take_tf, False), "every")
            node.subscribe("/tf_static", ros.TF_MESSAGE, partial(self._take_tf, True), "latched")
        node.subscribe_to_any(source.topic, self._take_frame)
        _log.info("Listening to %s", self._topic)

    def clouds(self) -> Iterator[Cloud]:
        """Without end. One from a PointCloud2 has that message as its `file_header`."""
        while True:
            message = self._next_message()
            step = "decoding"
            try:
                cloud = self._decoded(message)
                step = "TF"
                yield self._located(cloud) if self._source.sensor_frame else cloud
            except InvalidInput as error:
                self._health.failed(step, error)

    def _take_frame(self, message: Serialised) -> None:
        with self._changed:
            if self._waiting is not None:
                self._health.dropped()
            self._waiting = message
            self._changed.notify()

    def _take_camera_info(self, message: Any) -> None:
        with self._changed:
            self._camera_info = message
            self._changed.notify()

    def _take_tf(self, is_static: bool, message: Any) -> None:
        with self._changed:
            self._transforms.add(message, is_static=is_static)
            self._changed.notify()

    def _next_message(self) -> Serialised:
        with self._changed:
            while (message := self._waiting) is None:
                self._changed.wait()
            self._waiting = None
            return message

    def _decoded(self, message: Serialised) -> Cloud:
        match ros.usual_type(message.type):
            case ros.POINTCLOUD2:
                decoded = self._node.decoded(message)
                return Cloud.from_pointcloud2(decoded, file_header=decoded)
            case ros.LASER_SCAN:
                return Cloud.from_laser_scan(self._node.decoded(message))
            case ros.IMAGE:
                camera = camera_of(self._awaited_camera_info(), self._topic)
                return depth_cloud(self._node.decoded(message), camera, self._source.depth_scale)
            case ros.LIVOX:
                return livox_cloud(message.data, is_cdr=message.is_cdr)
        raise InvalidInput(f"{self._topic} has {message.type}; the node takes {ros.SENSOR_TYPES}")

    def _awaited_camera_info(self) -> Any:
        with self._changed:
            if self._changed.wait_for(lambda: self._camera_info is not None, self._source.wait):
                return self._camera_info
        raise InvalidInput(
            f"no CameraInfo has come on {self._info_topic}; name its topic with the camera_info "
            "parameter (--camera-info)"
        )

    def _located(self, cloud: Cloud) -> Cloud:
        """A cloud often comes a little before the transforms for its stamp."""
        deadline = time.monotonic() + self._source.wait
        with self._changed:
            while True:
                try:
                    return self._transforms.seen_from(self._source.sensor_frame, cloud)
                except InvalidInput:
                    if time.monotonic() >= deadline:
                        raise
                self._changed.wait(deadline - time.monotonic())
