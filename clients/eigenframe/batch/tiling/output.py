"""Writing an input again, a part at a time, with the results that the tiles hold for it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eigenframe.batch.files import parts_of
from eigenframe.batch.tiling import scratch
from eigenframe.batch.tiling.state import State
from eigenframe.contract import Array, Cloud, FileError, Status
from eigenframe.contract.viewpoints import VIEWPOINT_FIELDS
from eigenframe.core.normals.orientation import face_viewpoints
from eigenframe.formats.clouds import write_parts
from eigenframe.formats.colours import in_8_bits
from eigenframe.formats.outputs import written_whole
from eigenframe.formats.precision import converted
from eigenframe.formats.reading import Reading
from eigenframe.formats.results import StatusCounts, is_status, with_features, with_results


@dataclass(frozen=True)
class Output:
    source: Path
    identity: str
    """Of the source when the job began."""
    target: Path
    first_id: int
    size: int
    pieces: dict[int, list[tuple[str, int, int]]]
    """By a part's first id: the tiles' files, and the records in them, that are of that part."""
    viewpoint: Array | None
    """What this file's normals face, whatever the others' do."""
    faces_viewpoint_fields: bool
    """Each normal faces its point's own viewpoint instead."""
    precision: str | None
    """Of the coordinates, or None for the source's."""
    white: int
    """Of colours that are to become bytes, or 0."""


@dataclass(frozen=True)
class Writer:
    """What all of a job's outputs share."""

    state: State
    key: str
    part_points: int
    record: np.dtype[np.void]
    keep_zeros: bool
    """A reader may settle this itself, and must give the points that were fitted."""

    def write(self, output: Output) -> StatusCounts:
        _check_unchanged(output)
        counts = StatusCounts()
        with written_whole(output.target, self.state.owner) as file:
            write_parts(file, self._parts(output, counts), output.size)
            # The receipt says that the file is whole, so it must reach the disk first. Issued
            # before the file takes its name, it leaves no moment at which the file seems foreign.
            file.flush()
            os.fsync(file.fileno())
            self.state.issue_receipt(output.target, os.fstat(file.fileno()), self.key)
        return counts

    def _parts(self, output: Output, counts: StatusCounts) -> Iterator[Cloud]:
        """Each part's statuses are added to `counts` as it passes."""
        first_id = output.first_id
        for part in parts_of(output.source, self.part_points, Reading(keep_zeros=self.keep_zeros)):
            results = _results(self.state.scratch, part, first_id, self.record, output)
            fields = in_8_bits(part.fields, output.white) if output.white else part.fields
            counts.add(StatusCounts.among(results))
            with_new = with_results if "normals" in results else with_features
            part = replace(part, fields=with_new(fields, results))
            yield converted(part, output.precision) if output.precision else part
            first_id += len(part)
        _check_unchanged(output)


def _results(
    work: scratch.Scratch, part: Cloud, first_id: int, record: np.dtype[np.void], output: Output
) -> dict[str, Array]:
    pieces = output.pieces.get(first_id, []) if len(part) else []
    records = np.empty(len(part), record)
    whole = np.dtype((np.void, record.itemsize))
    if sum(stop - start for _, start, stop in pieces) < len(part):
        for name in record.names or ():
            no_value = np.nan if record[name].base.kind == "f" else 0
            records[name] = Status.MISSING if is_status(name) else no_value
    for tile, start, stop in pieces:
        fitted = work.load(tile)[start:stop]
        records.view(whole)[fitted["id"] - first_id] = fitted.view(whole)
    arrays = {name: records[name] for name in (record.names or ())[1:]}
    viewpoint = output.viewpoint
    if output.faces_viewpoint_fields:
        # A part that was all seen from the origin does not state that by itself.
        columns = np.stack([part.fields[name] for name in VIEWPOINT_FIELDS], axis=1)
        viewpoint = part.in_one_unit(np.nan_to_num(columns))
    if viewpoint is not None:
        arrays["normals"] = arrays["normals"].copy()
        seen = Cloud(part.in_one_unit(part.points), viewpoint=viewpoint)
        face_viewpoints(arrays["normals"], seen)
    return arrays


def _check_unchanged(output: Output) -> None:
    if scratch.identity(output.source) != output.identity:
        raise FileError(f"{output.source}: it has changed since the job began; run the job again")
