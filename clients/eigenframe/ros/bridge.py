"""A sensor's frames in, through a live stream, and their results out."""

import logging
import threading
from collections.abc import Mapping
from typing import Any

from eigenframe.client import Client
from eigenframe.client.guesses import GuessNotice
from eigenframe.ros.health import Health
from eigenframe.ros.nodes import Node
from eigenframe.ros.outputs import Publishers
from eigenframe.ros.sensor import Sensor, Source

_log = logging.getLogger(__name__)


def run_bridge(node: Node, client: Client, source: Source, analyses: Mapping[str, Any]) -> None:
    """Until ROS stops. While the server is away, frames are lost and the node carries on.

    `analyses` has the options of each, as `Client.stream` takes them.
    """
    health = Health()
    publishers = Publishers(node, list(analyses))
    stream = client.stream(Sensor(node, source, health).clouds(), live=True, **analyses)
    _log.info("Publishing %s", ", ".join(analyses))
    failures: list[BaseException] = []

    def spin() -> None:
        try:
            node.spin()
        except BaseException as error:
            failures.append(error)
        finally:
            stream.close()

    threading.Thread(target=spin, daemon=True).start()
    notice = GuessNotice()
    for frame in stream:
        if frame.dropped:
            health.dropped()
        elif frame.error:
            health.failed("analysis", frame.error)
        else:
            health.answered()
            for oriented in filter(None, (frame.normals, frame.voxels)):
                notice.check(oriented)
            publishers.publish(frame.source, frame.results)
    if failures:
        raise failures[0]
