"""Print the translations and rotations that each scan constrains weakly."""

from argparse import ArgumentParser, Namespace

from eigenframe.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_files_arguments(parser)
    shared.add_analysis_arguments(parser, "localizability")


def run(arguments: Namespace) -> int:
    from eigenframe.cli.inputs import print_each
    from eigenframe.cli.summaries import describe_localizability
    from eigenframe.contract import InvalidInput

    if arguments.outputs and not arguments.json:
        raise InvalidInput("--outputs has a row for each point, which only --json prints")
    return print_each(arguments, "localizability", describe_localizability)
