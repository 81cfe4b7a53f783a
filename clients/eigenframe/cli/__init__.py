"""The `eigenframe` command. Each subcommand imports what it needs only when it runs."""

import argparse
import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from eigenframe.cli.shared import report

_COMMANDS = (
    "demo", "axes", "segments", "normals", "voxels", "localizability", "view", "tiles",
    "ros", "serve", "health", "fit", "iris", "blocks", "faces",
)  # fmt: skip


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("eigenframe", version("eigenframe"))
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return _run(_parsed(argv))
    except KeyboardInterrupt:
        return 130


def _parsed(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="eigenframe",
        description="Fast, exact PCA of point clouds and matrices, embedded or over gRPC.",
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        module = import_module(f"eigenframe.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run, refuse=command.error)
    arguments, unknown = parser.parse_known_args(argv)
    if unknown:  # With the command's own usage, which shows what it does take.
        arguments.refuse(f"unrecognized arguments: {' '.join(unknown)}")
    return arguments


def _run(arguments: argparse.Namespace) -> int:
    # gRPC's core would repeat our errors in its own words, and Wayland's report a harmless one.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("XDG_RUNTIME_DIR", os.devnull)
    # Collecting among the objects of Numba's modules, as they load and at exit, frees nothing.
    gc.set_threshold(gc.get_threshold()[0], 10, 1000)
    atexit.register(gc.freeze)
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
    except BrokenPipeError:  # The reader has left, as `head` does. Keep Python quiet at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
