"""The `eigenframe` command. Each subcommand imports what it needs only when it runs."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence

from eigenframe.cli import (
    axes,
    blocks,
    demo,
    faces,
    fit,
    iris,
    localizability,
    normals,
    segments,
    serve,
    view,
    voxels,
)
from eigenframe.cli.shared import report

_COMMANDS = (
    demo,
    serve,
    axes,
    segments,
    normals,
    voxels,
    localizability,
    view,
    fit,
    iris,
    blocks,
    faces,
)


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("eigenframe", version("eigenframe"))
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="eigenframe",
        description="Fast, exact PCA of point clouds and matrices, embedded or over gRPC.",
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)

    # gRPC's core would repeat our errors in its own words, and Wayland's report a harmless one.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("XDG_RUNTIME_DIR", os.devnull)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("eigenframe").setLevel(logging.INFO)
    from eigenframe.contract import EigenframeError

    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except EigenframeError as error:
        return report(error)
    except MemoryError:
        return report("there is not enough memory for this input")
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader has left, as `head` does. Keep Python quiet at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
