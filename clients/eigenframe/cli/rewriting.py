"""Commands that write a cloud for each one that they read: to a file, a folder or a bag."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from eigenframe.cli import shared
from eigenframe.cli.inputs import recording_of, use_each
from eigenframe.client import Client
from eigenframe.contract import Cloud, FileError
from eigenframe.formats import precision, write_cloud
from eigenframe.formats.clouds import WRITERS
from eigenframe.formats.files import blaming
from eigenframe.formats.frames import Entry, Recording, is_bag, is_sequence
from eigenframe.formats.outputs import Inputs, check_output, output_folder, written_whole

if TYPE_CHECKING:
    from eigenframe.formats.bags.writer import BagWriter

_BAG = ".mcap"


def rewrite_each(
    arguments: Namespace, change: Callable[[Client, Cloud], tuple[Cloud, str]], *others: Path | None
) -> int:
    """Write the cloud that `change` makes of each frame, and print its summary.

    `others` are further inputs, which no output may replace.
    """
    recording = recording_of(arguments.file, arguments)
    open_files = ExitStack()
    destination = _Destination(arguments, recording, others, open_files)

    def rewrite(client: Client, entry: Entry) -> None:
        cloud = entry.load()
        with blaming(entry.name):
            changed, summary = change(client, cloud)
        destination.write(entry, changed, summary)

    with open_files, shared.connect(arguments) as client:
        status = use_each(arguments.file, recording, partial(rewrite, client))
        destination.finish()
    return status


class _Destination:
    """Refuses what it can before any work is done."""

    def __init__(
        self,
        arguments: Namespace,
        recording: Recording,
        others: tuple[Path | None, ...],
        open_files: ExitStack,
    ) -> None:
        self._output: Path = arguments.output
        self._format = arguments.format
        self._precision = arguments.precision
        self._has_several_files = len(recording.files) > 1
        self._inputs = Inputs([*recording.every_file(), *others])
        self._needs_advice = False
        self._bag: BagWriter | None = None
        with blaming(self._output):
            self._is_folder = self._output.is_dir() or (
                is_sequence(arguments.file) and not self._output.suffix
            )
        if self._is_folder:
            self._inputs.protect_from(*(self._target(file, None) for file in recording.files))
        else:
            self._inputs.protect_from(self._output)
            self._check_file(arguments.file, recording)
            if self._output.suffix.lower() == _BAG:
                self._bag = self._opened_bag(arguments.command, recording, open_files)

    def write(self, entry: Entry, cloud: Cloud, summary: str) -> None:
        target = self._target(entry.path, entry.position)
        self._inputs.protect_from(target)
        if self._is_folder:
            output_folder(self._output)
        if target.suffix.lower() in (*precision.SUFFIXES, _BAG):
            settled = precision.settled(self._precision, cloud)
            self._needs_advice |= settled == "float64" and self._precision == "auto"
            cloud = precision.converted(cloud, settled)
        if self._bag:
            self._bag.write(cloud, entry.name, entry.time)
            shared.note(f"{target}, frame {self._bag.clouds - 1}: {summary}")
        else:
            write_cloud(target, cloud)
            shared.note(f"{target}: {summary}")

    def finish(self) -> None:
        if self._bag:
            self._bag.finish()
        if self._needs_advice:
            shared.note(precision.ADVICE)

    def _check_file(self, source: Path, recording: Recording) -> None:
        check_output(self._output, [*WRITERS, _BAG])
        if recording.length > 1 and self._output.suffix.lower() != _BAG:
            raise FileError(
                f"{source}: this holds {recording.length} frames; give -o a folder or a name "
                "that ends in .mcap, or pick one with --frame"
            )
        if self._format and self._output.suffix.lower() != f".{self._format}":
            raise FileError(
                f"{self._output}: the name's ending disagrees with --format {self._format}"
            )

    def _opened_bag(self, command: str, recording: Recording, open_files: ExitStack) -> "BagWriter":
        """Its topic is the one on which the ROS node publishes the same result."""
        from eigenframe.formats.bags.writer import BagWriter

        file = open_files.enter_context(written_whole(self._output))
        bag = BagWriter(file, f"/eigenframe/{command}")
        for source in filter(is_bag, recording.files):
            bag.copy_transforms(source)
        return bag

    def _target(self, file: Path, position: int | None) -> Path:
        if not self._is_folder:
            return self._output
        suffix = file.suffix.lower() if file.suffix.lower() in WRITERS else ".pcd"
        if position is None:
            stem = file.stem
        else:
            stem = f"{file.stem}-{position:06}" if self._has_several_files else f"{position:06}"
        return self._output / (stem + (f".{self._format}" if self._format else suffix))
