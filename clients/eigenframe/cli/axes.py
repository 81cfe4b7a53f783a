"""Print each cloud's principal axes, pose and box."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from eigenframe.cli import shared

if TYPE_CHECKING:
    from eigenframe.client import Axes, Client, Cloud


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_pose_arguments(parser)


def run(arguments: Namespace) -> int:
    from eigenframe.cli.inputs import print_each
    from eigenframe.cli.summaries import describe_axes

    def analyse(client: Client, cloud: Cloud, last: Axes | None) -> Axes:
        reference = last.rotation if last else None
        return client.axes(cloud, box=arguments.box, up=arguments.up, reference=reference)

    return print_each(arguments, analyse, describe_axes)
