"""A sensor's messages as clouds, with what the bag's CameraInfo and TF say of them."""

from bisect import bisect_right
from dataclasses import replace
from operator import itemgetter

from eigenframe.contract import Cloud, FileError
from eigenframe.contract.cloud import header_of
from eigenframe.formats.bags.topics import Bag, Message, Topic, topic_named
from eigenframe.formats.reading import Reading
from eigenframe.formats.ros import CAMERA_INFO, IMAGE, LASER_SCAN, LIVOX, TF_MESSAGE, usual_type
from eigenframe.formats.ros.cameras import Camera, camera_of, depth_cloud, info_topic_of
from eigenframe.formats.ros.livox import livox_cloud
from eigenframe.formats.ros.transforms import Transforms


class Sensor:
    """The topic that `reading` names, or the bag's only one."""

    def __init__(self, bag: Bag, reading: Reading) -> None:
        self.topic = bag.sensor_topic(reading.topic)
        self._reading = reading
        if usual_type(self.topic.type) == IMAGE:
            self._cameras = _cameras(bag, self.topic, reading) if self.topic.messages else []
        elif reading.intrinsics or reading.depth_scale or reading.camera_info:
            raise FileError(
                "the intrinsics, depth_scale and camera_info options are for depth images, but "
                f"{self.topic.name!r} holds {self.topic.type!r}; name the images with --topic"
            )
        self._transforms = _transforms(bag, self.topic) if reading.sensor_frame else Transforms()

    def cloud(self, message: Message, index: int) -> Cloud:
        cloud = self._decoded(message)
        if message.is_cdr:  # ROS 2 has no sequence numbers.
            cloud = replace(cloud, sequence=index)
        if sensor_frame := self._reading.sensor_frame:
            cloud = self._transforms.seen_from(sensor_frame, cloud)
        return self._reading.applied_to(cloud)

    def _decoded(self, message: Message) -> Cloud:
        if message.type == LIVOX:
            return livox_cloud(message.data, is_cdr=message.is_cdr)
        decoded = message.decoded()
        if message.type == LASER_SCAN:
            return Cloud.from_laser_scan(decoded)
        if message.type == IMAGE:
            later = bisect_right(self._cameras, header_of(decoded).stamp, key=itemgetter(0))
            _, camera = self._cameras[max(later - 1, 0)]
            return depth_cloud(decoded, camera, self._reading.depth_scale)
        return Cloud.from_pointcloud2(decoded)


def _cameras(bag: Bag, images: Topic, reading: Reading) -> list[tuple[int, Camera]]:
    """Each calibration, after the stamp from which it holds."""
    if reading.intrinsics is not None:
        return [(0, Camera(tuple(number for row in reading.intrinsics for number in row)))]
    cameras: list[tuple[int, Camera]] = []
    for message in bag.messages(_info_topic(bag, images, reading.camera_info)):
        info = message.decoded()
        camera = camera_of(info, images.name)
        if not cameras or camera != cameras[-1][1]:
            cameras.append((header_of(info).stamp, camera))
    return sorted(cameras, key=itemgetter(0))


def _info_topic(bag: Bag, images: Topic, name: str | None) -> Topic:
    """The one that is named, else the one beside the images, else the only one in their frame."""
    infos = [topic for topic in bag.topics(CAMERA_INFO) if topic.messages]
    wanted = name or info_topic_of(images.name)
    if named := topic_named(wanted, infos):
        return named
    if name is None and (frame := bag.first(images).header.frame_id):
        alike = [topic for topic in infos if bag.first(topic).header.frame_id == frame]
        if len(alike) == 1:
            return alike[0]
    others = ", ".join(repr(topic.name) for topic in infos)
    choice = f"one of {others} as the camera_info option (--camera-info), or " if infos else ""
    raise FileError(
        f"there is no CameraInfo on {wanted!r} for the images on {images.name!r}; give {choice}"
        "the intrinsics option (--intrinsics FX,FY,CX,CY)"
    )


def _transforms(bag: Bag, sensor: Topic) -> Transforms:
    """Robots that share a bag may each have a TF, with the same frames, in their namespace."""
    topics = bag.topics(TF_MESSAGE)
    own = [t for t in topics if sensor.name.startswith("".join(t.name.rpartition("/")[:2]))]
    transforms = Transforms()
    for topic in own or topics:
        for message in bag.messages(topic):
            transforms.add(message.decoded(), is_static=is_static(topic))
    return transforms


def is_static(tf_topic: Topic) -> bool:
    return tf_topic.name.endswith("tf_static")
