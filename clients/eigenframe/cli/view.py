"""Draw a cloud with its axes, boxes, normals, features and voxels."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from eigenframe.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help=shared.CLOUD_FORMATS)
    add("--screenshot", type=Path, metavar="OUT.png", help="write a picture; needs no display")
    colourings = (
        "height (default), normal, status, segment, curvature, uncertainty or an eigen-feature"
    )
    add("--color", "--colour", metavar="BY", help=colourings)
    add(
        "--show",
        nargs="*",
        choices=("axes", "box", "normals"),
        help="drawn at first (default: axes box)",
    )
    add(
        "--voxels", type=float, metavar="SIZE", help="draw an ellipsoid for each voxel of this size"
    )
    add("--localizability", action="store_true", help="draw the weak translations and rotations")
    shared.add_labels_argument(parser, required=False)
    shared.add_box_argument(parser)
    shared.add_normals_arguments(parser)
    shared.add_cloud_arguments(parser)


def run(arguments: Namespace) -> int:
    from eigenframe import viz
    from eigenframe.contract.options import check_choice

    if arguments.screenshot:
        viz.check_screenshot(arguments.screenshot, arguments.file)
    else:
        viz.require_display()
    cloud = shared.load(arguments.file, arguments)
    from eigenframe.viz import viewer

    box = {
        "box": arguments.box,
        "up": arguments.up if arguments.box in ("upright", "lshape") else None,
    }
    search = shared.picked(arguments, "k", "radius", *shared.ORIENT_OPTIONS)
    layers = ["axes", "box"] if arguments.show is None else arguments.show
    with shared.connect(arguments) as client:
        normals = client.normals(cloud, outputs=viz.SCALAR_OUTPUTS, **search)
        picture = viz.Picture(cloud, client.axes(cloud, **box), normals)
        if arguments.labels:
            picture.labels = shared.labels_of(cloud, arguments.labels)
            picture.segments = client.segments(cloud, picture.labels, **box)
        if arguments.voxels is not None:
            picture.voxels = client.voxels(cloud, arguments.voxels, outputs=["covariances"])
        if arguments.localizability:
            picture.localizability = client.localizability(cloud)
    layers = [*layers, "segments", "voxels", "localizability"]
    colouring = arguments.color or ("segment" if arguments.labels else "height")
    check_choice("--color", colouring, picture.colourings())
    if arguments.screenshot:
        viewer.screenshot(picture, arguments.screenshot, layers=layers, colouring=colouring)
        shared.note(f"Wrote {arguments.screenshot}")
    else:
        viewer.show(picture, arguments.file.name, layers=layers, colouring=colouring)
    return 0
