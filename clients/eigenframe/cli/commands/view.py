"""Draw a cloud with its axes, boxes, normals, features and voxels, or play a bag or folder."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from eigenframe.cli import shared

if TYPE_CHECKING:
    from eigenframe.client import Client, Cloud
    from eigenframe.formats.frames import Recording
    from eigenframe.viz import Picture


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
    add("--fps", type=float, default=10.0, help="frames a second to play (default: 10)")
    shared.add_analysis_arguments(parser, "normals", "queries", "outputs")
    shared.add_analysis_arguments(parser, "segments", "reference")
    shared.add_analysis_arguments(parser, "localizability", "normals", "stored_normals", "outputs")
    shared.add_cloud_arguments(parser)


def run(arguments: Namespace) -> int:
    from eigenframe import viz
    from eigenframe.cli import flags
    from eigenframe.cli.inputs import recording_of
    from eigenframe.contract.kinds import check_choice, check_positive

    check_positive("--fps", arguments.fps)
    recording = recording_of(arguments.file, arguments)
    if arguments.screenshot:
        labels = flags.files_among(arguments, "segments")
        viz.check_screenshot(arguments.screenshot, *recording.every_file(), *labels)
    else:
        viz.require_display()
    from eigenframe.viz import viewer

    shown = ["axes", "box"] if arguments.show is None else arguments.show
    layers = [*shown, "segments", "voxels", "localizability"]
    colouring = arguments.color or ("segment" if arguments.labels else "height")
    with shared.connect(arguments) as client:
        pictures = _pictures(client, recording, arguments)
        first = next(pictures)
        check_choice("--color", colouring, first.colourings())
        if arguments.screenshot:
            viewer.screenshot(first, arguments.screenshot, layers=layers, colouring=colouring)
            shared.note(f"Wrote {arguments.screenshot}")
        else:
            film = viewer.Film(pictures, arguments.fps) if recording.length > 1 else None
            viewer.show(first, arguments.file.name, layers=layers, colouring=colouring, film=film)
    return 0


def _pictures(client: Client, recording: Recording, arguments: Namespace) -> Iterator[Picture]:
    """Round and round. A bad frame is skipped, unless all are bad."""
    from eigenframe.client.guesses import GuessNotice
    from eigenframe.contract import InvalidInput
    from eigenframe.formats.files import blaming

    last = None
    failures = 0
    notice = GuessNotice()
    for entry in chain.from_iterable(iter(recording.entries, None)):
        try:
            cloud = entry.load()
            with blaming(entry.name):
                last = _picture(client, cloud, last, arguments)
                failures = 0
        except InvalidInput as error:
            if (failures := failures + 1) >= recording.length:
                raise
            shared.report(error)
        else:
            notice.check(last.normals)
            yield last


def _picture(client: Client, cloud: Cloud, last: Picture | None, arguments: Namespace) -> Picture:
    from eigenframe import viz
    from eigenframe.cli import flags
    from eigenframe.contract.kinds import as_labels

    box = flags.for_box_beside_normals(flags.given(arguments, "segments"))
    labels = box.pop("labels")
    picture = viz.Picture(
        cloud.for_analysis(),
        client.axes(cloud, reference=last and last.axes, **box),
        client.normals(cloud, outputs=viz.SCALAR_OUTPUTS, **flags.given(arguments, "normals")),
        stage=last.stage if last else None,
    )
    if labels is not None:
        picture.labels = (
            as_labels(cloud.field(labels), labels) if isinstance(labels, str) else labels
        )
        picture.segments = client.segments(
            cloud, picture.labels, reference=last and last.segments, **box
        )
    if arguments.voxels is not None:
        picture.voxels = client.voxels(cloud, arguments.voxels, outputs=["covariances"])
    if arguments.localizability:
        picture.localizability = client.localizability(
            cloud, threshold=arguments.threshold, viewpoint=arguments.viewpoint
        )
    return picture
