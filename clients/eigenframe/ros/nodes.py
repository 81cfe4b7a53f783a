"""The little that differs between ROS 1 and ROS 2."""

import array
import os
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from eigenframe.contract import Array, InvalidInput, MissingExtra
from eigenframe.contract.cloud import NANOSECONDS

Publish = Callable[[Any], None]
Delivery = Literal["newest", "every", "latched"]
"""Which messages matter. "latched" is every one, and those from before the node started."""

_BACKLOG = 100
_LOOK_SECONDS = 0.05


class Serialised(NamedTuple):
    """A message as it came, so that one which is dropped costs no decoding."""

    type: str
    data: bytes
    is_cdr: bool


class Node(Protocol):
    def parameters(self) -> dict[str, Any]:
        """Its own, by names such as "normals.k"."""

    def resolved(self, topic: str) -> str:
        """The topic's full name, after remapping."""

    def subscribe(
        self, topic: str, kind: str, callback: Callable[[Any], None], delivery: Delivery
    ) -> None: ...

    def subscribe_to_any(self, topic: str, callback: Callable[[Serialised], None]) -> None:
        """To a sensor's newest messages, of whichever type it publishes."""

    def decoded(self, message: Serialised) -> Any: ...

    def publisher(self, name: str, kind: str) -> Publish:
        """Under the node's own name."""

    def header(self, frame_id: str, stamp: int) -> Any: ...

    def as_data(self, data: Array) -> Any:
        """Bytes as a message's uint8[] takes them without looking at each."""

    def spin(self) -> None:
        """Until ROS is told to stop."""


def open_node(name: str, arguments: list[str]) -> Node:
    """For the ROS that is sourced, or else the one that is installed."""
    wanted = {"1": ["rospy"], "2": ["rclpy"]}.get(os.environ.get("ROS_VERSION", ""))
    library = next(filter(find_spec, wanted or ["rclpy", "rospy"]), None)
    if library is None:
        raise MissingExtra(
            "the node needs rclpy (ROS 2) or rospy (ROS 1). Source your ROS setup, and install "
            "eigenframe for its Python, in a venv made with --system-site-packages"
        )
    return (_Ros2 if library == "rclpy" else _Ros1)(name, arguments)


def message_class(kind: str) -> Any:
    """Of a type such as "sensor_msgs/Image". A package is needed only by those who use it."""
    package, *_, name = kind.split("/")
    try:
        return getattr(import_module(f"{package}.msg"), name)
    except ImportError as error:
        raise MissingExtra(f"the node needs the ROS package {package} ({error})") from error


class _Ros1:
    def __init__(self, name: str, arguments: list[str]) -> None:
        import rospy

        self._rospy = rospy
        rospy.init_node(name, argv=[name, *arguments])

    def parameters(self) -> dict[str, Any]:
        return _dotted(self._rospy.get_param("~", {}))

    def resolved(self, topic: str) -> str:
        return str(self._rospy.resolve_name(topic))

    def subscribe(
        self, topic: str, kind: str, callback: Callable[[Any], None], delivery: Delivery
    ) -> None:
        backlog = 1 if delivery == "newest" else _BACKLOG
        self._rospy.Subscriber(
            topic, message_class(kind), callback, queue_size=backlog, tcp_nodelay=True
        )

    def subscribe_to_any(self, topic: str, callback: Callable[[Serialised], None]) -> None:
        def receive(message: Any) -> None:
            callback(Serialised(message._connection_header["type"], message._buff, is_cdr=False))

        # With a buffer smaller than a scan, rospy queues old scans whatever the queue size.
        self._rospy.Subscriber(
            topic, self._rospy.AnyMsg, receive, queue_size=1, buff_size=1 << 26, tcp_nodelay=True
        )

    def decoded(self, message: Serialised) -> Any:
        return message_class(message.type)().deserialize_numpy(message.data, np)

    def publisher(self, name: str, kind: str) -> Publish:
        publisher = self._rospy.Publisher(f"~{name}", message_class(kind), queue_size=2)

        def publish(message: Any) -> None:
            if not self._rospy.is_shutdown():
                publisher.publish(message)

        return publish

    def header(self, frame_id: str, stamp: int) -> Any:
        time = self._rospy.Time(*divmod(stamp, NANOSECONDS))
        return message_class("std_msgs/Header")(frame_id=frame_id, stamp=time)

    def as_data(self, data: Array) -> Any:
        return data.tobytes()

    def spin(self) -> None:
        self._rospy.spin()


def _dotted(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        is_group = isinstance(value, Mapping)
        flat |= _dotted(value, f"{prefix}{name}.") if is_group else {prefix + name: value}
    return flat


class _Ros2:
    def __init__(self, name: str, arguments: list[str]) -> None:
        import rclpy

        self._rclpy = rclpy
        try:
            rclpy.init(args=[name, *arguments])
        except RuntimeError as error:
            raise InvalidInput(f"ROS refused its arguments: {error}") from None
        self._node = rclpy.create_node(name, automatically_declare_parameters_from_overrides=True)
        result = message_class("rcl_interfaces/SetParametersResult")
        refusal = result(successful=False, reason="parameters are read once, as the node starts")
        self._node.add_on_set_parameters_callback(lambda _: refusal)

    def parameters(self) -> dict[str, Any]:
        given = self._node.get_parameters_by_prefix("")
        built_in = ("use_sim_time", "start_type_description_service")
        return {name: given[name].value for name in given if name not in built_in}

    def resolved(self, topic: str) -> str:
        try:
            return str(self._node.resolve_topic_name(topic))
        except RuntimeError:
            raise InvalidInput(f"{topic!r} is not a valid name for a topic") from None

    def subscribe(
        self, topic: str, kind: str, callback: Callable[[Any], None], delivery: Delivery
    ) -> None:
        self._node.create_subscription(message_class(kind), topic, callback, _qos(delivery))

    def subscribe_to_any(self, topic: str, callback: Callable[[Serialised], None]) -> None:
        def subscribe_once_published() -> None:
            if publishers := self._node.get_publishers_info_by_topic(topic):
                timer.cancel()
                kind = publishers[0].topic_type
                self._node.create_subscription(
                    message_class(kind),
                    topic,
                    lambda data: callback(Serialised(kind, data, is_cdr=True)),
                    _qos("newest"),
                    raw=True,
                )

        from rclpy.clock import Clock, ClockType

        # The node's own clock stands still until a simulation starts.
        clock = Clock(clock_type=ClockType.STEADY_TIME)
        timer = self._node.create_timer(_LOOK_SECONDS, subscribe_once_published, clock=clock)

    def decoded(self, message: Serialised) -> Any:
        from rclpy.serialization import deserialize_message

        return deserialize_message(message.data, message_class(message.type))

    def publisher(self, name: str, kind: str) -> Publish:
        # It is reliable, so any subscriber matches it.
        publisher = self._node.create_publisher(message_class(kind), f"~/{name}", 2)

        def publish(message: Any) -> None:
            if self._rclpy.ok():
                publisher.publish(message)

        return publish

    def header(self, frame_id: str, stamp: int) -> Any:
        header = message_class("std_msgs/Header")(frame_id=frame_id)
        header.stamp.sec, header.stamp.nanosec = divmod(stamp, NANOSECONDS)
        return header

    def as_data(self, data: Array) -> Any:
        return array.array("B", data.tobytes())

    def spin(self) -> None:
        try:
            self._rclpy.spin(self._node)
        except (KeyboardInterrupt, Exception):
            if self._rclpy.ok():  # Otherwise a signal has shut ROS down, which is no failure.
                raise


def _qos(delivery: Delivery) -> Any:
    from rclpy import qos

    if delivery == "newest":
        return qos.qos_profile_sensor_data
    if delivery == "latched":
        return qos.QoSProfile(depth=_BACKLOG, durability=qos.DurabilityPolicy.TRANSIENT_LOCAL)
    return qos.QoSProfile(depth=_BACKLOG)
