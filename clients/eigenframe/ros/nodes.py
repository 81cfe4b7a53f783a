"""The little that differs between ROS 1 and ROS 2."""

import array
import os
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, Protocol

from eigenframe.contract import MissingExtra

Publish = Callable[[Any], None]


class Node(Protocol):
    as_data: Callable[[bytes], Any]
    """Bytes as a message's uint8[] takes them without looking at each."""

    def subscribe(self, topic: str, kind: type, callback: Callable[[Any], None]) -> None:
        """As a sensor is listened to: the newest message matters, and none is waited for."""

    def publisher(self, name: str, kind: type) -> Publish:
        """Under the node's own name."""

    def spin(self) -> None:
        """Until ROS is told to stop."""


def open_node(name: str, arguments: list[str]) -> Node:
    """For the ROS that is sourced, or else the one that is installed."""
    wanted = {"1": ["rospy"], "2": ["rclpy"]}.get(os.environ.get("ROS_VERSION", ""))
    library = next(filter(find_spec, wanted or ["rclpy", "rospy"]), None)
    if library is None:
        raise MissingExtra(
            "the bridge needs rclpy (ROS 2) or rospy (ROS 1). Source your ROS setup, and install "
            "eigenframe for its Python, in a venv made with --system-site-packages"
        )
    return (_Ros2 if library == "rclpy" else _Ros1)(name, arguments)


class _Ros1:
    as_data: Callable[[bytes], Any] = bytes

    def __init__(self, name: str, arguments: list[str]) -> None:
        import rospy

        self._rospy = rospy
        rospy.init_node(name, argv=[name, *arguments])

    def subscribe(self, topic: str, kind: type, callback: Callable[[Any], None]) -> None:
        # With a buffer smaller than a scan, rospy queues old scans whatever the queue size.
        self._subscriber = self._rospy.Subscriber(
            topic, kind, callback, queue_size=1, buff_size=1 << 26, tcp_nodelay=True
        )

    def publisher(self, name: str, kind: type) -> Publish:
        publisher = self._rospy.Publisher(f"~{name}", kind, queue_size=2)

        def publish(message: Any) -> None:
            if not self._rospy.is_shutdown():
                publisher.publish(message)

        return publish

    def spin(self) -> None:
        self._rospy.spin()


class _Ros2:
    def __init__(self, name: str, arguments: list[str]) -> None:
        import rclpy

        self.as_data: Callable[[bytes], Any] = lambda data: array.array("B", data)
        self._rclpy = rclpy
        rclpy.init(args=[name, *arguments])
        self._node = rclpy.create_node(name)

    def subscribe(self, topic: str, kind: type, callback: Callable[[Any], None]) -> None:
        from rclpy.qos import qos_profile_sensor_data

        self._node.create_subscription(kind, topic, callback, qos_profile_sensor_data)

    def publisher(self, name: str, kind: type) -> Publish:
        publisher = self._node.create_publisher(kind, f"~/{name}", 2)  # Any subscriber matches it.

        def publish(message: Any) -> None:
            if self._rclpy.ok():
                publisher.publish(message)

        return publish

    def spin(self) -> None:
        try:
            self._rclpy.spin(self._node)
        except (KeyboardInterrupt, Exception):
            if self._rclpy.ok():  # Otherwise a signal has shut ROS down, which is no failure.
                raise
