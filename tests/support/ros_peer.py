"""The sensors and the listener of a ROS graph. Run with the Python that has ROS.

argv[1] is JSON: what to "send", again and again, until each topic to "hear" has answered. The
answers are saved in argv[2]. Messages are serialised, as hexadecimal.
"""

import io
import json
import os
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path

plan = json.loads(Path(sys.argv[1]).read_text())
heard, senders = {}, []


def message_class(kind):
    package, *_, name = kind.split("/")
    return getattr(import_module(f"{package}.msg"), name)


if os.environ["ROS_VERSION"] == "1":
    import genpy.dynamic
    import rospy
    import tf2_ros

    def hear(topic, message):
        message.serialize(buffer := io.BytesIO())
        heard[topic] = buffer.getvalue().hex()

    rospy.init_node("peer", anonymous=True)
    pause, static = time.sleep, tf2_ros.StaticTransformBroadcaster()
    for topic, kind, data, definition in plan["send"]:
        kind = kind.replace("/msg/", "/")
        is_unpackaged = kind.startswith("livox")
        if is_unpackaged:
            message = genpy.dynamic.generate_dynamic(kind, definition)[kind]()
        else:
            message = message_class(kind)()
        message.deserialize(bytes.fromhex(data))
        if topic == "/tf_static":
            static.sendTransform(message.transforms)
        elif topic == "/tf":
            senders.append(
                partial(tf2_ros.TransformBroadcaster().sendTransform, message.transforms)
            )
        else:
            publisher = rospy.Publisher(topic, type(message), queue_size=1)
            senders.append(partial(publisher.publish, message))
    for topic, kind in plan["hear"].items():
        rospy.Subscriber(topic, message_class(kind), partial(hear, topic))
else:
    import rclpy
    from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data

    def hear(topic, data):
        heard[topic] = data.hex()

    def pause(seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            rclpy.spin_once(node, timeout_sec=seconds)

    rclpy.init()
    node = rclpy.create_node("peer")
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    for topic, kind, data, _ in plan["send"]:
        qos = {"/tf": 100, "/tf_static": latched}.get(topic, qos_profile_sensor_data)
        publisher = node.create_publisher(message_class(kind), topic, qos)
        if topic == "/tf_static":
            publisher.publish(bytes.fromhex(data))
        else:
            senders.append(partial(publisher.publish, bytes.fromhex(data)))
    for topic, kind in plan["hear"].items():
        node.create_subscription(message_class(kind), topic, partial(hear, topic), 2, raw=True)

while len(heard) < len(plan["hear"]):
    for send in senders:
        send()
    pause(0.2)
Path(sys.argv[2]).write_text(json.dumps(heard))
