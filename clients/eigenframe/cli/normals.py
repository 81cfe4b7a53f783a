"""Write a cloud again with its normals, curvature and status."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from eigenframe.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="PCD, PLY, .bin or .npy")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="PCD or PLY"
    )
    shared.add_normals_arguments(parser)
    shared.add_cloud_arguments(parser)


def run(arguments: Namespace) -> int:
    from eigenframe.cli.summaries import describe_normals
    from eigenframe.contract.cloud import NORMAL_FIELDS
    from eigenframe.formats import write_cloud, writer_for
    from eigenframe.formats.files import check_output

    writer_for(arguments.output)
    check_output(arguments.output, arguments.file)
    cloud = shared.load(arguments.file, arguments)
    with shared.connect(arguments) as client:
        result = shared.normals_of(cloud, client, arguments)
    added = dict(zip(NORMAL_FIELDS, result.normals.T, strict=True))
    added.update(curvature=result.curvature, normal_status=result.status)
    write_cloud(arguments.output, replace(cloud, fields={**cloud.fields, **added}))
    shared.note(f"{arguments.output}: {describe_normals(result)}")
    return 0
