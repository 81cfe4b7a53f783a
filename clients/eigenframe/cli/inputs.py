"""Clouds from the command line: files, bags and folders."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from eigenframe.cli import shared
from eigenframe.cli.progress import with_progress
from eigenframe.cli.summaries import as_json
from eigenframe.client import Client
from eigenframe.contract import Array, Cloud, FileError, InvalidInput
from eigenframe.contract.options import as_labels
from eigenframe.formats import write_cloud
from eigenframe.formats.clouds import WRITERS, check_cloud_output
from eigenframe.formats.files import blaming, check_distinct, output_folder
from eigenframe.formats.frames import Entry, Recording, is_sequence, open_recording
from eigenframe.formats.npy import map_array


def recording_of(path: Path, arguments: Namespace) -> Recording:
    """With --frame, that frame alone."""
    chosen = arguments.frame
    recording = open_recording(
        path, topic=arguments.topic, columns=arguments.columns, scans=chosen is not None
    )
    if recording.length == 0:
        raise FileError(f"{path}: there are no frames in it")
    if chosen is None:
        return recording
    if not 0 <= chosen < recording.length:
        raise FileError(f"{path}: there is no frame {chosen}; the last is {recording.length - 1}")
    return Recording(1, lambda: islice(recording.entries(), chosen, chosen + 1), recording.files)


def load(entry: Entry, arguments: Namespace) -> Cloud:
    cloud = entry.load()
    return replace(cloud, keep_zeros=True) if arguments.keep_zeros else cloud


def labels_of(cloud: Cloud, source: str) -> Array:
    if not source.lower().endswith(".npy"):
        return as_labels(cloud.field(source), source)
    with blaming(Path(source)):
        return as_labels(map_array(Path(source)), "labels")


def print_each(
    arguments: Namespace,
    analyse: Callable[[Client, Cloud, Any], Any],
    describe: Callable[[Any], str],
) -> int:
    """Analyse and print each frame, given the result to continue. A bad one stops no other."""
    status, last, stable = 0, None, getattr(arguments, "stable", None)

    def show(client: Client, entry: Entry) -> None:
        nonlocal last
        cloud = load(entry, arguments)
        with blaming(entry.name):
            last = analyse(client, cloud, None if stable is False else last)
        place = {} if entry.position is None else {"frame": entry.position}
        if arguments.json:
            print(as_json(last, file=str(entry.path), **place))
        else:
            print(f"{entry.name}\n{describe(last)}")

    with shared.connect(arguments) as client:
        for path in arguments.files:
            last = last if stable else None
            try:
                status |= _each(path, recording_of(path, arguments), partial(show, client))
            except InvalidInput as error:
                status = shared.report(error)
    return status


def rewrite_each(
    arguments: Namespace, change: Callable[[Client, Cloud], tuple[Cloud, str]], *others: Path | None
) -> int:
    """Write what `change` makes of each frame: to a file, or for a sequence into a folder."""
    source, output = arguments.file, arguments.output
    to_folder = output.is_dir() or (is_sequence(source) and not output.suffix)
    if not to_folder:
        check_cloud_output(output, source, *others)
    recording = recording_of(source, arguments)
    if not to_folder and recording.length > 1:
        raise FileError(
            f"{source}: this holds {recording.length} frames; give -o a folder, or pick one "
            "with --frame"
        )
    if not to_folder and arguments.format and output.suffix.lower() != f".{arguments.format}":
        raise FileError(f"{output}: the name's ending disagrees with --format {arguments.format}")
    name_for = partial(_name_in, output, arguments.format, len(recording.files) > 1)
    planned = [name_for(file, None) for file in recording.files] if to_folder else [output]
    check_distinct(*planned, inputs=[*recording.files, *filter(None, others)])

    def write(client: Client, entry: Entry) -> None:
        cloud = load(entry, arguments)
        with blaming(entry.name):
            changed, summary = change(client, cloud)
        if to_folder:
            output_folder(output)
        target = name_for(entry.path, entry.position) if to_folder else output
        write_cloud(target, changed)
        shared.note(f"{target}: {summary}")

    with shared.connect(arguments) as client:
        return _each(source, recording, partial(write, client))


def _each(path: Path, recording: Recording, use: Callable[[Entry], None]) -> int:
    status = 0
    for entry in with_progress(recording.entries(), recording.length, path.name, " frames"):
        try:
            use(entry)
        except InvalidInput as error:
            status = shared.report(error)
    return status


def _name_in(
    folder: Path, kind: str | None, several: bool, file: Path, position: int | None
) -> Path:
    suffix = file.suffix.lower() if file.suffix.lower() in WRITERS else ".pcd"
    stem = file.stem if position is None else f"{file.stem}-" * several + f"{position:06}"
    return folder / (stem + (f".{kind}" if kind else suffix))
