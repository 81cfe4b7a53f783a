"""What ROS messages mean, live or recorded, in ROS 1 or ROS 2. It needs no ROS library."""

POINTCLOUD2 = "sensor_msgs/msg/PointCloud2"
LASER_SCAN = "sensor_msgs/msg/LaserScan"
IMAGE = "sensor_msgs/msg/Image"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TF_MESSAGE = "tf2_msgs/msg/TFMessage"
LIVOX = "livox_ros_driver2/msg/CustomMsg"
SENSOR_TYPES = "PointCloud2, LaserScan, a depth Image or Livox's CustomMsg"


def usual_type(name: str) -> str:
    """A type's name as ROS 2 spells it. Types that have the same fields get the same name."""
    package, _, rest = name.partition("/")
    kind = rest.removeprefix("msg/")
    if package.startswith("livox") and kind == "CustomMsg":
        return LIVOX
    return TF_MESSAGE if (package, kind) == ("tf", "tfMessage") else f"{package}/msg/{kind}"
