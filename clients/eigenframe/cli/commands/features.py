"""Write a cloud again with its eigen-features at several scales, or at each point's best."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

from eigenframe.cli import shared

if TYPE_CHECKING:
    from eigenframe.client import Client, Cloud


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "With no -k and no --radius, the scales are -k 10,20,50."
    shared.add_rewrite_arguments(parser)
    shared.add_analysis_arguments(parser, "features")


def run(arguments: Namespace) -> int:
    from eigenframe.cli import flags
    from eigenframe.cli.rewriting import rewrite_each
    from eigenframe.contract.analyses.features import FeaturesOptions
    from eigenframe.formats.results import StatusCounts, scale_fields, with_features

    options = FeaturesOptions(**flags.given(arguments, "features"))

    def add_features(client: Client, cloud: Cloud) -> tuple[Cloud, str]:
        added = scale_fields(client.analyse(cloud, options), options)
        summary = StatusCounts.among(added).described()
        return replace(cloud, fields=with_features(cloud.fields, added)), summary

    return rewrite_each(arguments, add_features)
