"""TF's tree of frames, which tells where a sensor was in its cloud's frame.

tf2 itself comes only with ROS, and bags are read without it.
"""

from bisect import bisect_left, bisect_right
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud, InvalidInput
from eigenframe.contract.cloud import NANOSECONDS, header_of

_MOST_LISTED = 30
_stamp = attrgetter("stamp")


class _Link(NamedTuple):
    """A frame's pose in its parent."""

    stamp: int
    parent: str
    translation: tuple[float, ...]
    quaternion: tuple[float, ...]
    """x, y, z, w."""


class Transforms:
    """Keeps a moving frame's poses for `memory` nanoseconds, or by default all of them."""

    def __init__(self, memory: int | None = None) -> None:
        self._memory = memory
        self._histories: dict[str, list[_Link]] = {}
        self._static: set[str] = set()

    def add(self, message: Any, *, is_static: bool) -> None:
        """The transforms of a tf2_msgs/TFMessage. As in tf2, one that is no pose is ignored."""
        for stamped in message.transforms:
            header = header_of(stamped)
            shift = stamped.transform.translation
            turn = stamped.transform.rotation
            link = _Link(
                header.stamp,
                _plain(header.frame_id),
                (shift.x, shift.y, shift.z),
                (turn.x, turn.y, turn.z, turn.w),
            )
            if any(link.quaternion) and np.isfinite(link.translation + link.quaternion).all():
                self._insert(_plain(stamped.child_frame_id), link, is_static)

    def seen_from(self, sensor_frame: str, cloud: Cloud) -> Cloud:
        """The cloud, with the origin of `sensor_frame` at the cloud's stamp as its viewpoint."""
        above_sensor = self._lineage(_plain(sensor_frame), cloud.stamp)
        above_cloud = self._lineage(_plain(cloud.frame_id), cloud.stamp)
        common = next((frame for frame in above_sensor if frame in above_cloud), None)
        if common is None:
            raise InvalidInput(
                f"TF does not connect the sensor's frame {sensor_frame!r} to the cloud's, "
                f"{cloud.frame_id!r}; it has {self._listed_frames()}"
            )
        position = np.zeros(3)
        for frame in above_sensor[: above_sensor.index(common)]:
            translation, quaternion = self._pose(frame, cloud.stamp)
            position = _turned(position, quaternion) + translation
        for frame in reversed(above_cloud[: above_cloud.index(common)]):
            translation, quaternion = self._pose(frame, cloud.stamp)
            position = _turned(position - translation, quaternion * (-1, -1, -1, 1))
        return replace(cloud, viewpoint=position, scan_sizes=None)

    def _insert(self, frame: str, link: _Link, is_static: bool) -> None:
        history = self._histories.setdefault(frame, [])
        if is_static:
            self._static.add(frame)
            history[:] = [link]
            return
        if frame in self._static:
            self._static.remove(frame)
            history.clear()
        first = bisect_left(history, link.stamp, key=_stamp)
        history[first : bisect_right(history, link.stamp, key=_stamp)] = [link]
        if self._memory is not None:
            # Poses far in the future are left from before a bag or a simulation started again.
            del history[bisect_right(history, link.stamp + self._memory, key=_stamp) :]
            del history[: bisect_left(history, link.stamp - self._memory, key=_stamp)]

    def _lineage(self, frame: str, stamp: int) -> list[str]:
        """The frame, its parent, and so on to the root."""
        lineage = []
        while frame not in lineage:  # A faulty tree may have a loop.
            lineage.append(frame)
            if history := self._histories.get(frame):
                frame = history[max(bisect_right(history, stamp, key=_stamp) - 1, 0)].parent
        return lineage

    def _pose(self, frame: str, stamp: int) -> tuple[Array, Array]:
        """Its translation and unit quaternion in its parent: interpolated, never extrapolated."""
        history = self._histories[frame]
        if frame in self._static:
            return np.array(history[0].translation), _unit(history[0].quaternion)
        if not history[0].stamp <= stamp <= history[-1].stamp:
            raise InvalidInput(
                f"TF has {frame!r} from {_seconds(history[0].stamp)} to "
                f"{_seconds(history[-1].stamp)}, but the cloud's stamp is {_seconds(stamp)}"
            )
        index = bisect_right(history, stamp, key=_stamp) - 1
        before = history[index]
        if before.stamp == stamp or history[index + 1].parent != before.parent:
            return np.array(before.translation), _unit(before.quaternion)
        after = history[index + 1]
        share = (stamp - before.stamp) / (after.stamp - before.stamp)
        travel = np.subtract(after.translation, before.translation)
        quaternion = _slerp(_unit(before.quaternion), _unit(after.quaternion), share)
        return before.translation + share * travel, quaternion

    def _listed_frames(self) -> str:
        parents = {history[-1].parent for history in self._histories.values()}
        frames = sorted(parents | self._histories.keys())
        more = " and more" if len(frames) > _MOST_LISTED else ""
        return ", ".join(map(repr, frames[:_MOST_LISTED])) + more or "no frames"


def _plain(frame: str) -> str:
    """Older ROS 1 programs write a leading slash, which means nothing."""
    return frame.removeprefix("/")


def _seconds(stamp: int) -> str:
    return f"{stamp / NANOSECONDS:.3f} s"


def _unit(quaternion: Any) -> Array:
    return np.asarray(np.divide(quaternion, np.hypot.reduce(quaternion)))


def _turned(vector: Array, quaternion: Array) -> Array:
    axis = quaternion[:3]
    return np.asarray(vector + 2 * np.cross(axis, np.cross(axis, vector) + quaternion[3] * vector))


def _slerp(start: Array, end: Array, share: float) -> Array:
    """The turn that is this share of the shorter way from one to the other."""
    cosine = float(start @ end)
    nearer_end = end if cosine >= 0 else -end
    angle = np.arccos(min(abs(cosine), 1))
    if angle == 0:
        return start
    return _unit(np.sin((1 - share) * angle) * start + np.sin(share * angle) * nearer_end)
