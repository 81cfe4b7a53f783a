"""Add normals or features to a map or survey in many files, or larger than memory, as one cloud."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from eigenframe.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    parser.epilog = (
        "With one k or radius, or neither, it writes normals. With several, as -k 10,20,50, or "
        "with -k optimal, it writes features. If it is interrupted, the same command resumes it."
    )
    add(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="LAS, LAZ, PCD, PLY, E57, or a folder of them",
    )
    add(
        "-o", "--output", type=Path, required=True, metavar="FOLDER", help="for a copy of each file"
    )
    shared.add_analysis_arguments(parser, "normals", "queries", "window", "k", "radius")
    shared.add_analysis_arguments(parser, "features")
    parser.set_defaults(orient=None, outputs=None)  # The two analyses have defaults of their own.
    shared.add_lengths_argument(parser)
    shared.add_keep_argument(parser)
    shared.add_precision_argument(parser)
    add("--overwrite", action="store_true", help="replace files in FOLDER that tiles did not write")
    shared.add_scheduler_argument(parser)
    meaning = "points that a task holds at once (default: 1000000)"
    add("--tile-points", type=int, default=1_000_000, metavar="N", help=meaning)


def run(arguments: Namespace) -> int:
    from eigenframe.batch import tiles
    from eigenframe.cli import flags
    from eigenframe.cli.progress import show_stage

    options = shared.picked(arguments, "precision", "overwrite", "scheduler", "tile_points")
    given = flags.given(arguments, "normals") | flags.given(arguments, "features")
    options |= flags.for_reading(arguments) | {n: v for n, v in given.items() if v is not None}
    try:
        tiles(arguments.files, arguments.output, progress=show_stage, **options)
    except KeyboardInterrupt:
        shared.note("Interrupted. The same command resumes from here.")
        raise
    shared.note(f"{arguments.output}: every output is finished")
    return 0
