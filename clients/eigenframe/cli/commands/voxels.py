"""Write the mean of each occupied voxel, with its count, covariance and normal."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

from eigenframe.cli import shared

if TYPE_CHECKING:
    from eigenframe.client import Client, Cloud

_FINE_ENOUGH = 1e-3
"""Of a voxel's side."""


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_rewrite_arguments(parser)
    shared.add_analysis_arguments(parser, "voxels")
    parser.add_argument(
        "--means-only", dest="outputs", action="store_const", const=(), help="only downsample"
    )


def run(arguments: Namespace) -> int:
    import numpy as np

    from eigenframe.cli import flags
    from eigenframe.cli.rewriting import rewrite_each
    from eigenframe.cli.summaries import describe_signs
    from eigenframe.client.guesses import GuessNotice
    from eigenframe.contract.analyses.voxels import VoxelsOptions
    from eigenframe.formats.results import arrays_of, result_fields

    options = VoxelsOptions(**flags.given(arguments, "voxels"))
    notice = GuessNotice()

    def downsample(client: Client, cloud: Cloud) -> tuple[Cloud, str]:
        result = client.analyse(cloud, options)
        notice.check(result)
        arrays = arrays_of(result)
        own_units = (1.0, 1.0, cloud.z_scale)
        means = arrays.pop("means") / own_units
        # float32 stays float32, which PCL needs, unless it is too coarse for the voxels' means.
        step = np.spacing(cloud.points.dtype.type(np.abs(means).max()))
        if step <= _FINE_ENOUGH * options.size and arguments.precision != "float64":
            means = means.astype(cloud.points.dtype)
        summary = f"{len(means):,} voxels of {arrays['count'].sum():,} points"
        if result.normals is not None:
            summary += f"; {describe_signs(result)}"
        viewpoint = None if result.seen_from is None else result.seen_from / own_units
        fields = result_fields(arrays)
        return replace(cloud, points=means, fields=fields, viewpoint=viewpoint, height=1), summary

    return rewrite_each(arguments, downsample)
