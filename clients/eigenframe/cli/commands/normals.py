"""Write a cloud, or each frame of a bag or folder, again with its normals and features."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

from eigenframe.cli import shared

if TYPE_CHECKING:
    from eigenframe.client import Client, Cloud


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_rewrite_arguments(parser)
    shared.add_analysis_arguments(parser, "normals")


def run(arguments: Namespace) -> int:
    from eigenframe.cli import flags
    from eigenframe.cli.rewriting import rewrite_each
    from eigenframe.cli.summaries import describe_normals
    from eigenframe.client.guesses import GuessNotice
    from eigenframe.contract.analyses.normals import NormalsOptions
    from eigenframe.formats.crs import System, check_one_system
    from eigenframe.formats.results import arrays_of, with_results

    given = flags.given(arguments, "normals")
    options = NormalsOptions(**given)
    queries = given["queries"]
    notice = GuessNotice()

    def add_normals(client: Client, cloud: Cloud) -> tuple[Cloud, str]:
        if queries is not None:
            systems = System(cloud.crs), System(queries.crs)
            check_one_system(zip((arguments.file, arguments.queries), systems, strict=True))
        result = client.analyse(cloud, options)
        notice.check(result)
        written = cloud
        if queries is not None:
            written = replace(
                queries, stamp=cloud.stamp, frame_id=cloud.frame_id, sequence=cloud.sequence
            )
        fields = with_results(written.fields, arrays_of(result))
        return replace(written, fields=fields), describe_normals(result)

    return rewrite_each(arguments, add_normals, *flags.files_among(arguments, "normals"))
