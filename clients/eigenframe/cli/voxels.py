"""Write the mean of each occupied voxel, with its count, covariance and normal."""

from argparse import ArgumentParser, Namespace

from eigenframe.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_rewrite_arguments(parser)
    parser.add_argument("--size", type=float, default=1.0, help="a voxel's side (default: 1)")
    parser.add_argument(
        "--form", default="sample", choices=("sample", "ndt", "vgicp"), help="of the covariance"
    )
    shared.add_orient_arguments(parser)


def run(arguments: Namespace) -> int:
    from dataclasses import replace

    import numpy as np

    from eigenframe.formats import check_cloud_output, write_cloud

    check_cloud_output(arguments.output, arguments.file)
    cloud = shared.load(arguments.file, arguments)
    with shared.connect(arguments) as client:
        found = client.voxels(
            cloud, **shared.picked(arguments, "size", "form", *shared.ORIENT_OPTIONS)
        )
    fields = shared.normal_fields(np.asarray(found.normals), np.asarray(found.status))
    fields |= {"count": found.count, "covariances": np.asarray(found.covariances).reshape(-1, 9)}
    # float32 stays float32, which PCL needs, unless it is too coarse for the voxels' means.
    coarse = (
        np.spacing(np.abs(cloud.points.dtype.type(np.abs(found.means).max())))
        > 1e-3 * arguments.size
    )
    means = found.means if coarse else found.means.astype(cloud.points.dtype)
    write_cloud(arguments.output, replace(cloud, points=means, fields=fields, height=1))
    shared.note(f"{arguments.output}: {len(means):,} voxels of {found.count.sum():,} points")
    return 0
