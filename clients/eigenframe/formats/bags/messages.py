"""A bag's topics and messages, and decoding them."""

from functools import cache
from typing import Any, BinaryIO, NamedTuple

from eigenframe.contract import Cloud, needs_extra
from eigenframe.formats.files import library_errors
from eigenframe.formats.reading import Reading
from eigenframe.formats.ros import POINTCLOUD2, TF_MESSAGE

with needs_extra("formats", "Reading or writing a ROS message"):
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore


class Topic(NamedTuple):
    name: str
    type: str
    messages: int


class Message(NamedTuple):
    type: str
    """As `usual_type` spells it."""
    encoding: str
    """ros1 or cdr."""
    data: bytes
    time: int = 0
    """When it was recorded, in nanoseconds."""

    @property
    def is_cdr(self) -> bool:
        return self.encoding != "ros1"

    def decoded(self) -> Any:
        with library_errors(f"{self.type.rpartition('/')[2]} message"):
            if self.is_cdr:
                return ros2_types().deserialize_cdr(self.data, self.type)
            return _ros1_types().deserialize_ros1(self.data, self.type)

    def as_cdr(self) -> bytes:
        if self.is_cdr:
            return bytes(self.data)
        with library_errors(f"{self.type.rpartition('/')[2]} message"):
            return bytes(ros2_types().ros1_to_cdr(self.data, self.type))


def read_cdr(file: BinaryIO, _: Reading) -> Cloud:
    """One ROS 2 message, as it is sent."""
    return Cloud.from_pointcloud2(Message(POINTCLOUD2, "cdr", file.read()).decoded())


@cache
def ros2_types() -> Any:
    return get_typestore(Stores.ROS2_HUMBLE)


@cache
def _ros1_types() -> Any:
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF_MESSAGE))
    return store
