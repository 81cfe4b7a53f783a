"""Run a ROS 2 or ROS 1 node that publishes the analyses of a sensor's frames."""

import logging
from argparse import REMAINDER, ArgumentParser, Namespace
from contextlib import suppress

from eigenframe.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    from eigenframe.cli.node_settings import add_flags

    add = parser.add_argument
    parser.epilog = (
        "It publishes under its name, as /eigenframe/normals. Each flag is also a parameter, as "
        "sensor_frame or k, and with a prefix it is for one analysis, as segments.box."
    )
    add("--name", default="eigenframe", help="the node's name (default: eigenframe)")
    add_flags(parser)
    add("remappings", nargs="*", metavar="FROM:=TO", help="passed to ROS 1, as is _NAME:=VALUE")
    add("--ros-args", nargs=REMAINDER, help="the rest is passed to ROS 2")


def run(arguments: Namespace) -> int:
    from eigenframe.cli.node_settings import settled
    from eigenframe.ros.bridge import run_bridge
    from eigenframe.ros.nodes import open_node

    if strays := [word for word in arguments.remappings if ":=" not in word]:
        arguments.refuse(f"unrecognized arguments: {' '.join(strays)}")
    passed = [] if arguments.ros_args is None else ["--ros-args", *arguments.ros_args]
    log = logging.getLogger("eigenframe")  # rospy takes the root logger for its own files.
    log.addHandler(logging.StreamHandler())
    log.propagate = False
    with suppress(KeyboardInterrupt):  # As ROS stops nodes.
        node = open_node(arguments.name, [*arguments.remappings, *passed])
        settings = settled(arguments, node.parameters())
        with shared.connect(settings.connection) as client:
            run_bridge(node, client, settings.source, settings.analyses)
    return 0
