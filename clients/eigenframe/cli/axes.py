"""Print each cloud's principal axes, pose and box."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from eigenframe.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="PCD, PLY, .bin or .npy"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    shared.add_cloud_arguments(parser)


def run(arguments: Namespace) -> int:
    from eigenframe.cli.summaries import as_json, describe_axes
    from eigenframe.contract import InvalidInput
    from eigenframe.formats.files import blaming

    status = 0
    with shared.connect(arguments) as client:
        for path in arguments.files:
            try:
                cloud = shared.load(path, arguments)
                with blaming(path):
                    axes = client.axes(cloud)
            except InvalidInput as error:
                status = shared.report(error)
                continue
            print(
                as_json(axes, file=str(path))
                if arguments.json
                else f"{path}\n{describe_axes(axes)}"
            )
    return status
