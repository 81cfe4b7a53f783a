"""Print each cloud's principal axes, pose and box."""

from argparse import ArgumentParser, Namespace

from eigenframe.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_files_arguments(parser)
    shared.add_analysis_arguments(parser, "axes")
    shared.add_stable_argument(parser)
    parser.add_argument("--merge", action="store_true", help="take all the files as one cloud")
    shared.add_scheduler_argument(parser)


def run(arguments: Namespace) -> int:
    if arguments.merge or arguments.scheduler is not None:
        return _merged(arguments)
    from eigenframe.cli.inputs import print_each
    from eigenframe.cli.summaries import describe_axes

    return print_each(arguments, "axes", describe_axes)


def _merged(arguments: Namespace) -> int:
    from eigenframe import batch
    from eigenframe.cli import flags
    from eigenframe.cli.progress import show_stage
    from eigenframe.cli.summaries import as_json, describe_axes

    if not arguments.merge:
        return shared.report("--scheduler is for --merge, which takes all the files as one cloud")
    others = shared.picked(arguments, "server", "topic", "stable")
    shared.refuse_with_merging(
        box=arguments.box != "pca",
        trim=arguments.trim != 0,
        frame=arguments.frame is not None,
        **others,
    )
    options = flags.for_reading(arguments) | flags.given(arguments, "axes")
    axes = batch.axes(
        arguments.files, scheduler=arguments.scheduler, progress=show_stage, **options
    )
    print(as_json(axes) if arguments.json else describe_axes(axes))
    return 0
