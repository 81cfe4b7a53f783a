"""Writing an input again, a part at a time, with the results that the tiles hold for it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eigenframe.batch.files import parts_of
from eigenframe.batch.tiling import scratch
from eigenframe.contract import Array, Cloud, FileError, Status
from eigenframe.core.normals.orientation import Facing, as_vector, face_rows
from eigenframe.formats.clouds import write_parts
from eigenframe.formats.fields import result_fields
from eigenframe.formats.npy import map_array


@dataclass(frozen=True)
class Output:
    source: Path
    identity: str
    """Of the source when the job began."""
    target: Path
    first_id: int
    size: int
    pieces: dict[int, list[tuple[Path, int, int]]]
    """By a part's first id: the tiles' files, and the records in them, that are of that part."""
    viewpoint: Array | None
    """What this file's normals face, whatever the others' do."""


def write_output(folder: Path, most: int, record: np.dtype[np.void], output: Output) -> Output:
    def parts() -> Iterator[Cloud]:
        first_id = output.first_id
        for part in parts_of(output.source, most):
            yield replace(part, fields={**part.fields, **_results(part, first_id, record, output)})
            first_id += len(part)
        _check_unchanged(output)

    _check_unchanged(output)
    write_parts(output.target, parts(), output.size, staging=folder)
    return output


def _results(
    part: Cloud, first_id: int, record: np.dtype[np.void], output: Output
) -> dict[str, Array]:
    pieces = output.pieces.get(first_id, []) if len(part) else []
    records, whole = np.empty(len(part), record), np.dtype((np.void, record.itemsize))
    if sum(stop - start for _, start, stop in pieces) < len(part):
        for name in record.names or ():
            records[name] = np.nan if record[name].base.kind == "f" else 0
        records["status"] = Status.MISSING
    for path, start, stop in pieces:
        found = map_array(path)[start:stop]
        records.view(whole)[found["id"] - first_id] = found.view(whole)
    arrays = {name: records[name] for name in (record.names or ())[1:]}
    if output.viewpoint is not None:
        normals, points = arrays["normals"].copy(), np.array(part.points, float, order="C")
        face_rows(normals, points, Facing(as_vector(output.viewpoint), 1.0))
        arrays["normals"] = normals
    return result_fields(arrays)


def _check_unchanged(output: Output) -> None:
    if scratch.identity(output.source) != output.identity:
        raise FileError(f"{output.source}: it has changed since the job began; run the job again")
