"""Print the translations and rotations that each scan constrains weakly."""

from argparse import ArgumentParser, Namespace

from eigenframe.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_files_arguments(parser)
    parser.add_argument(
        "--threshold", type=float, default=0.01, help="a lower score is weak (default: 0.01)"
    )


def run(arguments: Namespace) -> int:
    from eigenframe.cli.inputs import print_each
    from eigenframe.cli.summaries import describe_localizability

    return print_each(
        arguments,
        lambda client, cloud, _: client.localizability(cloud, threshold=arguments.threshold),
        describe_localizability,
    )
