"""Print the pose and box of each labelled segment."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from eigenframe.cli import shared

if TYPE_CHECKING:
    from eigenframe.client import Client, Cloud, Segments


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_labels_argument(parser, required=True)
    shared.add_pose_arguments(parser)


def run(arguments: Namespace) -> int:
    from eigenframe.cli.inputs import labels_of, print_each
    from eigenframe.cli.summaries import describe_segments

    def analyse(client: Client, cloud: Cloud, last: Segments | None) -> Segments:
        labels = labels_of(cloud, arguments.labels)
        return client.segments(cloud, labels, box=arguments.box, up=arguments.up, reference=last)

    return print_each(arguments, analyse, describe_segments)
