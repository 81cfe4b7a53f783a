"""ROS messages made and read by rosbags, for bags and for live graphs."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

LIVOX = "livox_ros_driver2/msg/Custom"
DEFINITIONS = {
    "tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms",
    LIVOX + "Point": "uint32 offset_time,float32 x,float32 y,float32 z,"
    "uint8 reflectivity,uint8 tag,uint8 line",
    LIVOX + "Msg": "std_msgs/Header header,uint64 timebase,uint32 point_num,uint8 lidar_id,"
    "uint8[3] rsvd,CustomPoint[] points",
}
FIELD_TYPES = [None, "i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"]


class Messages:
    """Those of ROS `version` 1 or 2. Stamps are in nanoseconds."""

    def __init__(self, version):
        self.version = version
        self.store = get_typestore(Stores.ROS1_NOETIC if version == 1 else Stores.ROS2_JAZZY)
        for kind, text in DEFINITIONS.items():
            self.store.register(get_types_from_msg(text.replace(",", "\n"), kind))

    def new(self, kind, *values):
        return self.store.types[kind.replace("/", "/msg/")](*values)

    def serialised(self, message):
        serialise = self.store.serialize_ros1 if self.version == 1 else self.store.serialize_cdr
        return bytes(serialise(message, message.__msgtype__))

    def decoded(self, data, kind):
        decode = self.store.deserialize_ros1 if self.version == 1 else self.store.deserialize_cdr
        return decode(data, kind.replace("/", "/msg/"))

    def header(self, frame, stamp):
        time = self.new("builtin_interfaces/Time", *divmod(stamp, 10**9))
        return self.new("std_msgs/Header", *[0] * (self.version == 1), time, frame)

    def cloud(self, frame, stamp, points, **fields):
        columns = dict(zip("xyz", np.float32(points).T, strict=True)) | fields
        records = np.rec.fromarrays(list(columns.values()), names=list(columns))
        listed = [
            self.new("sensor_msgs/PointField", name, offset, FIELD_TYPES.index(kind.str[1:]), 1)
            for name, (kind, offset) in records.dtype.fields.items()
        ]
        sizes = records.itemsize, records.nbytes, np.frombuffer(records.tobytes(), "u1")
        header = self.header(frame, stamp)
        return self.new("sensor_msgs/PointCloud2", header, 1, len(points), listed, 0, *sizes, 0)

    def scan(self, frame, stamp, ranges):
        """One whole turn, from a bearing of 0."""
        step, ranges = 2 * np.pi / len(ranges), np.float32(ranges)
        limits = 0.0, 2 * np.pi - step, step, 0.0, 0.0, 0.1, 30.0
        return self.new("sensor_msgs/LaserScan", self.header(frame, stamp), *limits, ranges, ranges)

    def image(self, frame, stamp, pixels, encoding="16UC1", padding=0):
        rows = np.pad(pixels.view("u1"), [(0, 0), (0, padding)])
        layout = *pixels.shape, encoding, int(pixels.dtype.byteorder == ">"), rows.shape[1]
        return self.new("sensor_msgs/Image", self.header(frame, stamp), *layout, rows.ravel())

    def camera_info(self, frame, stamp, shape, k, p=None, d=(), model="plumb_bob", **window):
        """`window` may have `binning`, and `roi` as x, y, height and width."""
        projection = np.c_[k if p is None else p, np.zeros(3)]
        matrices = [np.array(m, float).ravel() for m in (d, k, np.eye(3), projection)]
        roi = self.new("sensor_msgs/RegionOfInterest", *window.get("roi", [0] * 4), False)
        binning = [window.get("binning", 0)] * 2
        header = self.header(frame, stamp)
        return self.new("sensor_msgs/CameraInfo", header, *shape, model, *matrices, *binning, roi)

    def livox(self, frame, stamp, points):
        kind = "livox_ros_driver2/Custom"
        listed = [self.new(kind + "Point", i, *p, 9, 0, i % 6) for i, p in enumerate(points)]
        header = self.header(frame, stamp)
        return self.new(kind + "Msg", header, stamp, len(points), 0, np.zeros(3, "u1"), listed)

    def tf(self, parent, child, stamp, translation, quaternion=(0, 0, 0, 1)):
        shift = self.new("geometry_msgs/Vector3", *map(float, translation))
        turn = self.new("geometry_msgs/Quaternion", *map(float, quaternion))
        transform = self.new("geometry_msgs/Transform", shift, turn)
        header = self.header(parent, stamp)
        stamped = self.new("geometry_msgs/TransformStamped", header, child, transform)
        return self.new("tf2_msgs/TFMessage", [stamped])

    def write_bag(self, path, messages, delay=7):
        """`messages` are (topic, message). Each is recorded `delay` after its stamp."""
        if self.version == 1:
            bag = rosbag1.Writer(path := path.with_suffix(".bag"))
        else:
            bag = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin.MCAP)
        connections = {}
        with bag:
            for topic, message in messages:
                if topic not in connections:
                    kind = message.__msgtype__
                    connections[topic] = bag.add_connection(topic, kind, typestore=self.store)
                stamp = stamp_of(getattr(message, "transforms", [message])[0])
                bag.write(connections[topic], stamp + delay, self.serialised(message))
        return path


def stamp_of(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def records_of(cloud):
    """A PointCloud2's points, read by its own description of them."""
    order = ">" if cloud.is_bigendian else "<"
    layout = {
        "names": [f.name for f in cloud.fields],
        "formats": [
            (order + FIELD_TYPES[f.datatype], (f.count,) * (f.count > 1)) for f in cloud.fields
        ],
        "offsets": [f.offset for f in cloud.fields],
        "itemsize": cloud.point_step,
    }
    assert len(cloud.data) == cloud.height * cloud.row_step
    return np.frombuffer(cloud.data, np.dtype(layout), cloud.height * cloud.width)


def columns(records, *names):
    return np.transpose([records[name] for name in names])
