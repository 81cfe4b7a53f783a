"""A point cloud, and the conversion of everything that callers pass as one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from numpy.lib.stride_tricks import as_strided

from eigenframe.contract.arrays import Array, finite_array, real_array
from eigenframe.contract.columns import NORMAL_FIELDS as NORMAL_FIELDS
from eigenframe.contract.columns import are_placeholders, column_names, matched_columns
from eigenframe.contract.depth import DepthImage, depth_image
from eigenframe.contract.errors import InvalidInput
from eigenframe.contract.filters import as_conditions, rows_meeting
from eigenframe.contract.laser_scan import is_laser_scan, scan_fields, scan_points
from eigenframe.contract.open3d_clouds import legacy_fields, tensor_columns
from eigenframe.contract.pointcloud2 import decode_fields
from eigenframe.contract.viewpoints import (
    as_viewpoints,
    checked_scan_sizes,
    vertical_of,
    viewpoints_among,
)

NANOSECONDS = 1_000_000_000
MAX_COLUMNS = 64
"""A wider array is an image or a matrix, not points with their fields."""


@dataclass(frozen=True, eq=False)
class Cloud:
    """Every record of a scan, missing returns included, in its original order.

    Attributes:
        points: (N, 3) float32 or float64, in any one unit of length. Integers become float64.
            Given as (H, W, 3) they set `height`, and as (N, 2) they get z = 0 and set `planar`.
            Columns after the third become the fields column_3, column_4 and so on.
        fields: The other per-point arrays by name, each with N rows.
        viewpoint: Where the sensor was, in the points' coordinates, if that is known: (3,), or
            (N, 3) for each point, or (S, 3) for each scan.
        scan_sizes: (S,) with a viewpoint for each scan: how many consecutive points each has.
        up: (3,) the direction that the ground faces, if that is known. A `crs` implies it.
        sensor_orientation: (4,) how it was turned, as a quaternion x, y, z, w. It is carried
            along, and never applied.
        keep_zeros: Repeated (0, 0, 0) are real points, not missing returns.
        keep_withheld: Points whose field `withheld` is 1 are used. LAS means them as deleted.
        keep: Conditions on fields, as "classification=2,6", a list of such, or a dictionary of
            the values allowed. A point that fails one keeps its row, and counts as missing.
        height: Rows of an organised cloud.
        planar: It is a 2D scan: every point has the same z, and analyses answer in that plane.
        depth: The image that `from_depth` made it of, for as long as it has that image's points.
        frame_id: The name of its coordinate frame.
        stamp: Its time, in nanoseconds.
        sequence: Its number in a feed.
        crs: The coordinate system as WKT or "EPSG:N", if the file states one.
        in_degrees: x and y are longitude and latitude, on which PCA means nothing.
        z_scale: The unit of z, in that of x and y. Analyses multiply z by it.
        file_header: What else the file said of itself, which a writer of its format keeps.
    """

    points: Array
    fields: Mapping[str, Array] = field(default_factory=dict)
    _: KW_ONLY
    viewpoint: Array | None = None
    scan_sizes: Array | None = None
    up: Array | None = None
    sensor_orientation: Array | None = None
    keep_zeros: bool = False
    keep_withheld: bool = False
    keep: Any = ()
    height: int = 1
    planar: bool = False
    depth: DepthImage | None = field(default=None, repr=False)
    frame_id: str = ""
    stamp: int = 0
    sequence: int = 0
    crs: str = ""
    in_degrees: bool = False
    z_scale: float = 1.0
    file_header: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        image = self.depth
        if image is not None and image.gave(self.points) and self.height == len(image.pixels):
            object.__delattr__(self, "points")  # From here on, `__getattr__` gives them.
        else:
            object.__setattr__(self, "depth", None)
            self._set_points(real_array(self.points, "cloud"))
        size = len(self)
        fields = {name: np.asarray(values) for name, values in self.fields.items()}
        for name, values in fields.items():
            if values.shape[:1] != (size,):
                raise InvalidInput(
                    f"field {name!r} has shape {values.shape}, but there are {size} points"
                )
        if self.height < 1 or size % self.height:
            raise InvalidInput(f"height {self.height} does not divide {size} points")
        for name, bits in (("stamp", 63), ("sequence", 64)):
            value = getattr(self, name)
            if not (isinstance(value, Integral) and 0 <= int(value) < 2**bits):
                raise InvalidInput(f"{name} must be an integer in [0, 2**{bits}), got {value!r}")
        if not isinstance(self.frame_id, str):
            raise InvalidInput(f"frame_id must be a string, got {self.frame_id!r}")
        if not (isinstance(self.z_scale, Real) and 0 < self.z_scale < np.inf):
            raise InvalidInput(f"z_scale must be a positive, finite number, got {self.z_scale!r}")
        object.__setattr__(self, "fields", fields)
        object.__setattr__(self, "keep", as_conditions(self.keep))
        for name, length in (("up", 3), ("sensor_orientation", 4)):
            if (vector := getattr(self, name)) is not None:
                object.__setattr__(self, name, finite_array(vector, name, (length,)))
        if self.up is not None and not self.up.any():
            raise InvalidInput("up must be a direction, got (0, 0, 0)")
        if self.viewpoint is not None:
            object.__setattr__(self, "viewpoint", as_viewpoints(self.viewpoint, "viewpoint"))
        sizes = checked_scan_sizes(self.scan_sizes, self.viewpoint, size)
        object.__setattr__(self, "scan_sizes", sizes)

    def _set_points(self, points: Array) -> None:
        check_cloud_shape(points.shape)
        width = points.shape[-1]
        if points.ndim == 3:
            if self.height not in (1, len(points)):
                raise InvalidInput(f"height is {self.height}, but the cloud is {points.shape}")
            object.__setattr__(self, "height", max(len(points), 1))
            points = points.reshape(-1, width)
        if width == 2:
            object.__setattr__(self, "planar", True)
            points = np.c_[points, np.zeros(len(points), points.dtype)]
        elif width > 3:
            others = {f"column_{index}": points[:, index] for index in range(3, width)}
            object.__setattr__(self, "fields", {**others, **self.fields})
            points = points[:, :3]
        object.__setattr__(self, "points", points)

    if not TYPE_CHECKING:  # A type checker would take any misspelt attribute for this.

        def __getattr__(self, name: str) -> Array:
            """A depth image is unprojected only for those who read `points`."""
            if name != "points" or self.depth is None:
                raise AttributeError(f"a Cloud has no attribute {name!r}")
            return self.depth.points

    def __len__(self) -> int:
        return len(self.points) if self.depth is None else self.depth.pixels.size

    def __getitem__(self, rows: Any) -> Cloud:
        """The rows that a slice, a mask or indices choose, with their fields and viewpoints."""
        if not isinstance(rows, slice):
            rows = np.asarray(rows)
            if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iub"):
                raise InvalidInput("a cloud takes a slice, a mask or a list of row numbers")
            rows = rows if rows.size else rows.astype(int)
        return replace(
            self,
            points=self.points[rows],
            fields={name: values[rows] for name, values in self.fields.items()},
            viewpoint=self.viewpoints_of(rows) if self.has_many_viewpoints else self.viewpoint,
            scan_sizes=None,
            height=1,
        )

    __iter__ = None
    """Without this, Python and NumPy would take a cloud for a sequence of its rows."""

    @property
    def has_many_viewpoints(self) -> bool:
        return self.viewpoint is not None and self.viewpoint.ndim == 2

    def viewpoints_of(self, rows: slice | Array = slice(None)) -> Array:
        """(n, 3): where each of these rows was seen from, however `viewpoint` states it."""
        if self.viewpoint is None:
            raise InvalidInput("the cloud states no viewpoint")
        if self.scan_sizes is None:
            return np.asarray(np.broadcast_to(self.viewpoint, (len(self), 3))[rows])
        if isinstance(rows, slice):
            numbers = np.arange(*rows.indices(len(self)))
        else:
            numbers = np.arange(len(self))[rows]
        scans = np.searchsorted(np.cumsum(self.scan_sizes), numbers, side="right")
        return np.asarray(self.viewpoint.take(scans, axis=0))

    def require_lengths(self) -> None:
        """Refuse a cloud whose x and y are degrees."""
        if self.in_degrees:
            raise InvalidInput(
                "x and y are in degrees, or seem to be, so distances and directions would mean "
                "nothing; reproject the cloud first, to UTM for example. If they are lengths, say "
                "so as the file is read, with the lengths option (--lengths)"
            )

    def keeping(self, *conditions: str, **allowed: Any) -> Cloud:
        """The same rows, of which analyses use only those that also meet every condition.

        Args:
            conditions: Each as "classification=2,6", "classification!=7" or "z<120".
            allowed: For a field's name, the value or the list of values to keep.
        """
        return replace(self, keep=[*self.keep, *conditions, *as_conditions(allowed)])

    def for_analysis(self, *, is_part: bool = False) -> Cloud:
        """The same rows in one unit of length, with NaN for each point withheld or not kept.

        Unless it `is_part` of a larger cloud, `keep` must leave it some point.
        """
        self.require_lengths()
        if self.crs and self.up is None:
            upright = replace(self, up=vertical_of(self.crs, self.points))
            return upright.for_analysis(is_part=is_part)
        left_out = self._left_out(is_part)
        if left_out is None and self.z_scale == 1:
            return self
        points = self.in_one_unit(self.points)
        if left_out is not None:
            points = np.where(left_out[:, None], np.nan, points)
        viewpoint = None if self.viewpoint is None else self.in_one_unit(self.viewpoint)
        return replace(
            self, points=points, viewpoint=viewpoint, z_scale=1.0, keep_withheld=True, keep=()
        )

    def _left_out(self, is_part: bool) -> Array | None:
        """(N,) booleans, or None if no field rules any point out."""
        withheld = None if self.keep_withheld else self.fields.get("withheld")
        left_out = None if withheld is None or withheld.ndim > 1 else withheld == 1
        if self.keep and len(self):
            kept = rows_meeting(self.keep, self.points, self.fields)
            if not (is_part or kept.any()):
                raise InvalidInput(f"no point has {' and '.join(map(str, self.keep))}")
            # Repeated zeros are missing already. Were only one left, it would pass for a point.
            zeros = np.flatnonzero(self.points[:, 0] == 0)
            zeros = zeros[~self.points[zeros].any(axis=1)]
            if not (self.keep_zeros or is_lone_zero(len(zeros))):
                kept[zeros] = True
            left_out = ~kept if left_out is None else left_out | ~kept
        return left_out if left_out is not None and left_out.any() else None

    def in_one_unit(self, positions: Array) -> Array:
        """Positions in the cloud's coordinates, with z in the unit of x and y."""
        return positions if self.z_scale == 1 else positions * (1.0, 1.0, self.z_scale)

    def seen_as_fields_say(self) -> Cloud:
        """With the viewpoints that its fields vp_x, vp_y and vp_z hold, if they hold any."""
        viewpoints = viewpoints_among(self.fields)
        return self if viewpoints is None else replace(self, viewpoint=viewpoints, scan_sizes=None)

    def field(self, name: str) -> Array:
        """The field of this `name`, or an error that lists those that there are."""
        if name not in self.fields:
            raise InvalidInput(f"the cloud has no field {name!r}; it has {list(self.fields)}")
        return self.fields[name]

    def real_field(self, name: str) -> Array:
        """A field that must have one number for each point, as float32 or float64."""
        values = real_array(self.field(name), f"field {name!r}")
        if values.ndim != 1:
            raise InvalidInput(f"field {name!r} must have one value a point, got {values.shape}")
        return values

    @classmethod
    def from_columns(cls, columns: Mapping[str, Array], **details: Any) -> Cloud:
        """A cloud from named columns, among which x, y and z stand in either letter case."""
        fields = dict(columns)
        coordinates = []
        for axis in "xyz":
            values = fields.pop(axis if axis in fields else axis.upper(), None)
            if values is None or values.ndim != 1:
                raise InvalidInput(
                    f"a cloud needs fields x, y and z, with one value a point; "
                    f"{axis!r} is not such a field among {list(columns)}"
                )
            coordinates.append(values)
        return cls(_side_by_side(*coordinates), fields, **details).seen_as_fields_say()

    @classmethod
    def from_pointcloud2(cls, message: Any, data: Array | None = None, **details: Any) -> Cloud:
        """Decode any object shaped like sensor_msgs/PointCloud2, from ROS 1, ROS 2 or the wire."""
        height = max(int(message.height), 1)
        header = header_of(message)._asdict()
        return cls.from_columns(decode_fields(message, data), height=height, **header | details)

    @classmethod
    def from_depth(
        cls, depth: Any, intrinsics: Any, scale: float | None = None, **details: Any
    ) -> Cloud:
        """The organised cloud of a depth image, with a row for each pixel.

        It is in the camera's optical frame: x to the right, y down and z ahead, seen from the
        origin. Its `points` are read-only, and a server is sent the image in their place.

        Args:
            depth: (H, W) distances along z. One that is not positive and finite is missing.
            intrinsics: (3, 3) [[fx, skew, cx], [0, fy, cy], [0, 0, 1]], in pixels.
            scale: The length that a depth of 1 stands for. By default 0.001 for integers, which
                turns millimetres into metres, and 1 for floats.
            details: Other attributes of the cloud, such as `stamp` or `fields`.
        """
        image = depth_image(depth, intrinsics, scale)
        stated: dict[str, Any] = {"viewpoint": np.zeros(3), **details}
        return cls(cast(Array, image), depth=image, height=len(image.pixels), **stated)

    @classmethod
    def from_laser_scan(cls, message: Any) -> Cloud:
        """A row for each ray of any object shaped like sensor_msgs/LaserScan."""
        header = header_of(message)._asdict()
        return cls(scan_points(message), scan_fields(message), viewpoint=np.zeros(3), **header)


def check_cloud_shape(shape: tuple[int, ...]) -> None:
    """Refuse an array that is not rows or pixels of coordinates, and perhaps of further values."""
    is_rows = len(shape) == 2 and shape[1] >= 2
    is_organised = len(shape) == 3 and shape[2] >= 3
    if not (is_rows or is_organised):
        raise InvalidInput(
            "cloud must have shape (N, 3 or more), (H, W, 3 or more) or (N, 2), "
            f"got {shape}{' (it is empty)' if 0 in shape else ''}"
        )
    *sides, width = shape
    if width > 3 and (width > MAX_COLUMNS or any(1 < side < width for side in sides)):
        raise InvalidInput(
            f"cloud has shape {shape}, which looks transposed or like an image: x, y and z must "
            "be first along the last axis. Pass its transpose, or if they are, points[..., :3]"
        )


def is_lone_zero(zeros: int) -> bool:
    """Whether a cloud with this many points at (0, 0, 0) has a real point there.

    Sensors write (0, 0, 0) for each ray that did not return, so repeats are missing returns.
    A single one is more likely the corner of a model.
    """
    return zeros == 1


class Header(NamedTuple):
    """What a result echoes of its cloud."""

    frame_id: str = ""
    stamp: int = 0
    sequence: int = 0


def header_of(source: Any) -> Header:
    """Of a cloud, a result, or a message from ROS 1, ROS 2 or the wire. Blank for anything else."""
    if hasattr(source, "sequence"):
        return Header(source.frame_id, source.stamp, source.sequence)
    header = getattr(source, "header", None)
    stamp = getattr(header, "stamp", None)
    seconds = getattr(stamp, "sec", getattr(stamp, "secs", 0))
    nanoseconds = getattr(stamp, "nanosec", getattr(stamp, "nsecs", 0))
    return Header(
        getattr(header, "frame_id", ""),
        int(seconds) * NANOSECONDS + int(nanoseconds),
        getattr(header, "seq", 0),
    )


def as_cloud(source: Any) -> Cloud:
    """Accept a Cloud, an array, a table, an Open3D cloud or mesh, a PointCloud2 or a LaserScan."""
    if isinstance(source, Cloud):
        return source
    if hasattr(source, "point_step"):
        return Cloud.from_pointcloud2(source)
    if is_laser_scan(source):
        return Cloud.from_laser_scan(source)
    if hasattr(source, "vertices"):
        return Cloud(source.vertices, keep_zeros=True)
    if hasattr(source, "points"):
        return Cloud(source.points, legacy_fields(source))
    for attribute in ("point", "vertex"):  # Open3D's tensor clouds and meshes.
        if (tensors := getattr(source, attribute, None)) is not None:
            return Cloud(*tensor_columns(tensors), keep_zeros=attribute == "vertex")
    if isinstance(source, np.ndarray) and source.dtype.names:
        return Cloud.from_columns({name: source.reshape(-1)[name] for name in source.dtype.names})
    names = column_names(source) or []
    # Among more than three named columns, the first may well be an identifier.
    is_wide = len(names) > 3 and not are_placeholders(names)
    if is_wide or {"x", "y", "z"} <= {name.lower() for name in names}:
        return Cloud(matched_columns(source, ("x", "y", "z"), "cloud"))
    return Cloud(source)


def _side_by_side(x: Array, y: Array, z: Array) -> Array:
    """Three columns as one (N, 3) array: a view if they are neighbours in the same records."""
    first, second, third = (column.__array_interface__["data"][0] for column in (x, y, z))
    alike = x.dtype == y.dtype == z.dtype and x.strides == y.strides == z.strides
    adjacent = second - first == third - second == x.itemsize
    if alike and adjacent and x.base is not None and x.base is y.base is z.base:
        return as_strided(x, (len(x), 3), (x.strides[0], x.itemsize), writeable=x.flags.writeable)
    return np.stack((x, y, z), axis=1)
