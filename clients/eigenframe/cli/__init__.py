"""The `eigenframe` command. Each subcommand imports what it needs only when it runs."""

import argparse
import atexit
import gc
import io
import logging
import os
import pkgutil
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module

from eigenframe import __version__
from eigenframe.cli import commands
from eigenframe.cli.shared import report

_KILLED_BY = 128
"""A shell reports a signal as this plus its number."""
_BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    try:
        try:
            with _ending_cleanly():
                return _run(_parsed(sys.argv[1:] if argv is None else argv))
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return _KILLED_BY + signal.SIGINT
    except BrokenPipeError:  # The reader has left, as `head` does.
        _discard_output()
        return _BROKEN_PIPE
    except OSError as error:
        if error.filename is None:
            _discard_output()
        return report(f"{error.filename or 'standard output'}: {error.strerror or error}")


@contextmanager
def _ending_cleanly() -> Iterator[None]:
    """A signal that would end the process first removes its half-written files."""

    def end(number: int, _: object) -> None:
        # An exception could be swallowed by a library, and would not reach other threads' files.
        if outputs := sys.modules.get("eigenframe.formats.outputs"):
            with suppress(AttributeError):  # It is still being imported.
                outputs.abandon_unfinished()
        with suppress(OSError):
            os.write(2, f"eigenframe: stopped by {signal.Signals(number).name}\n".encode())
        os._exit(_KILLED_BY + number)

    endings = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    taken = [number for number in endings if signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, end)
    try:
        yield
    finally:
        for number in taken:
            if signal.getsignal(number) is end:
                signal.signal(number, signal.SIG_DFL)


def _discard_output() -> None:
    """Python would try to write what is left again at exit, and print its own error."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _parsed(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="eigenframe",
        description="Fast, exact PCA of point clouds and matrices, embedded or over gRPC.",
    )
    parser.add_argument("--version", action="version", version=f"eigenframe {__version__}")
    choices = parser.add_subparsers(required=True, metavar="COMMAND")
    for _, name, _ in pkgutil.iter_modules(commands.__path__):
        module = import_module(f"{commands.__name__}.{name}")
        command = choices.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(command=name, run=module.run, refuse=command.error)
        if name in argv[:1]:  # An analysis's flags come from the contract, which loads NumPy.
            module.add_arguments(command)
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
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may be in a script that it cannot encode.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("eigenframe").setLevel(logging.INFO)
    from eigenframe.contract import EigenframeError

    try:
        status: int = arguments.run(arguments)
    except EigenframeError as error:
        return report(error)
    except MemoryError:
        return report("there is not enough memory for this input")
    return status
