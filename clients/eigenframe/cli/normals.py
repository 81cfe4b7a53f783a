"""Write a cloud again with its normals, status and features."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from eigenframe.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_rewrite_arguments(parser)
    shared.add_normals_arguments(parser)
    parser.add_argument(
        "--outputs",
        default="curvature",
        metavar="A,B",
        help="further fields: curvature (default), uncertainty, eigenvalues, direction, "
        "neighbour_count, covariances, gicp_covariances, an eigen-feature, or all as features",
    )
    parser.add_argument(
        "--queries", type=Path, metavar="FILE", help="fit at these points, and write them"
    )


def run(arguments: Namespace) -> int:
    from eigenframe.cli.summaries import describe_normals
    from eigenframe.contract import NormalsOptions
    from eigenframe.formats import check_cloud_output, read_cloud, write_cloud

    check_cloud_output(arguments.output, arguments.file, arguments.queries)
    outputs = NormalsOptions(outputs=arguments.outputs.replace(",", " ").split()).outputs
    cloud = shared.load(arguments.file, arguments)
    queries = arguments.queries and read_cloud(arguments.queries)
    with shared.connect(arguments) as client:
        search = shared.picked(arguments, "k", "radius", *shared.ORIENT_OPTIONS)
        result = client.normals(cloud, outputs=outputs, queries=queries, **search)
    written, added = queries or cloud, shared.normal_fields(result.normals, result.status)
    for name in outputs:
        values = getattr(result, name)
        added[name] = values.reshape(len(values), -1) if values.ndim > 2 else values
    write_cloud(arguments.output, replace(written, fields={**written.fields, **added}))
    shared.note(f"{arguments.output}: {describe_normals(result)}")
    return 0
