"""Draw a cloud with its principal axes, box and normals."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from eigenframe.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="PCD, PLY, .bin or .npy")
    parser.add_argument(
        "--screenshot", type=Path, metavar="OUT.png", help="write a picture; needs no display"
    )
    parser.add_argument(
        "--color", "--colour", default="height", choices=("height", "normal", "curvature"),
        help="what colours the points (default: height)",
    )  # fmt: skip
    parser.add_argument(
        "--show", nargs="*", default=["axes", "box"], choices=("axes", "box", "normals"),
        help="what is drawn over the points at first (default: axes box)",
    )  # fmt: skip
    shared.add_normals_arguments(parser)
    shared.add_cloud_arguments(parser)


def run(arguments: Namespace) -> int:
    from eigenframe import viz

    if arguments.screenshot:
        viz.check_screenshot(arguments.screenshot, arguments.file)
    else:
        viz.require_display()
    cloud = shared.load(arguments.file, arguments)
    from eigenframe.viz import viewer

    with shared.connect(arguments) as client:
        picture = viz.Picture(
            cloud, client.axes(cloud), shared.normals_of(cloud, client, arguments)
        )
    if arguments.screenshot:
        viewer.screenshot(
            picture, arguments.screenshot, layers=arguments.show, colouring=arguments.color
        )
        shared.note(f"Wrote {arguments.screenshot}")
    else:
        viewer.show(picture, arguments.file.name, layers=arguments.show, colouring=arguments.color)
    return 0
