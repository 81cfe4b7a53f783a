"""The usable points of every input, on disk in blocks that each have a bounding box."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenframe.batch.files import for_analysis, parts_of
from eigenframe.batch.tiling.scratch import Scratch, Task
from eigenframe.contract import Array, Cloud
from eigenframe.contract.cloud import is_lone_zero
from eigenframe.core.neighbours.tree import sort_coarsely
from eigenframe.core.points import gather_part
from eigenframe.formats import colours, precision
from eigenframe.formats.reading import Reading

_BLOCK_POINTS = 4096
_BLOCK = np.dtype(
    [
        ("low", "f8", 3),  # The corners of its bounding box.
        ("high", "f8", 3),
        ("file", "i8"),  # The id of its file's first point, once the files are merged.
        ("part", "i8"),  # The row in that file at which its part starts.
        ("start", "i8"),  # Its points, as places in the part's saved arrays.
        ("stop", "i8"),
        ("key", "S24"),  # What the names of its file's saved arrays start with.
        ("is_zero", "?"),  # It is one (0, 0, 0), which is missing if any other part has one too.
    ],
    align=True,
)


class Located(NamedTuple):
    coordinates: Array
    """(3, N)"""
    ids: Array
    """(N,) each point's row in all the inputs joined end to end."""

    def where(self, chosen: Array) -> "Located":
        return Located(np.compress(chosen, self.coordinates, axis=1), self.ids[chosen])


def joined(pieces: list[Located]) -> Located:
    return Located(*(np.concatenate(arrays, axis=-1) for arrays in zip(*pieces, strict=True)))


def part_ids(blocks: Array) -> Array:
    """The id of the first point of each block's part, which also tells the parts apart."""
    ids: Array = blocks["file"] + blocks["part"]
    return ids


def output_name(source: Path) -> Path:
    """E57 is not written. PLY holds all that is read of it, invalid points too, in binary."""
    return Path(source.with_suffix(".ply").name if source.suffix.lower() == ".e57" else source.name)


def index_file(
    scratch: Scratch, most: int, reading: Reading, path: Path, key: str
) -> dict[str, Array]:
    """The file's blocks, and the facts about it that later stages need.

    It is read in parts of at `most` so many points, which are saved under `key`.
    """

    def build(task: Task) -> dict[str, Array]:
        output = output_name(path)
        blocks = []
        roundings = []
        whites = []
        size = zeros = itemsize = 0
        has_viewpoint_fields = False
        for part in parts_of(path, most, reading):
            cloud = for_analysis(part, path)
            part_blocks, part_zeros = _index_part(task, key, size, cloud)
            blocks.append(part_blocks)
            size += len(part)
            has_viewpoint_fields |= part.has_many_viewpoints
            zeros += part_zeros
            itemsize = max(itemsize, cloud.points.itemsize)
            if output.suffix.lower() in colours.EIGHT_BIT_SUFFIXES and len(part):
                whites.append(colours.white_of(part.fields) or 0)
            if precision.is_in_question(output, part):
                roundings.append(precision.Rounding.of(part.points))
        facts = {
            "size": size,
            "zeros": zeros,
            "itemsize": itemsize,
            "white": max(whites, default=0) if all(whites) else 0,
            "crs": part.crs,
            "z_scale": part.z_scale,
            "has_viewpoint_fields": has_viewpoint_fields,
            "viewpoint": _or_unknown(None if has_viewpoint_fields else cloud.viewpoint),
            "up": _or_unknown(cloud.up),
            "fits_float32": not roundings
            or reduce(precision.Rounding.merged, roundings).is_harmless,
        }
        return {"blocks": np.concatenate(blocks)} | {n: np.array(fact) for n, fact in facts.items()}

    return scratch.remembered(key, build)


def _or_unknown(vector: Array | None) -> Array:
    return np.full(3, np.nan) if vector is None else vector


def stated(file: dict[str, Array], fact: str) -> Array | None:
    """A vector that `index_file` has noted, or None if the file states none."""
    return None if np.isnan(file[fact]).any() else file[fact]


def _index_part(task: Task, key: str, first_row: int, cloud: Cloud) -> tuple[Array, int]:
    """Save a part's points in k-d order. Gives its blocks, and how many points are (0, 0, 0)."""
    points, zeros = gather_part(cloud)
    coordinates, rows, used, _ = points
    if used:
        sort_coarsely(points, _BLOCK_POINTS)
    starts = np.arange(0, used, _BLOCK_POINTS)
    has_lone_zero = is_lone_zero(len(zeros))
    if has_lone_zero:
        # It gets a block of its own, which is dropped if the other parts show it to be missing.
        coordinates[:, used] = 0
        rows[used] = zeros[0]
        starts = np.append(starts, used)
        used += 1
    blocks = np.zeros(len(starts), _BLOCK)
    if used:
        blocks["low"] = np.minimum.reduceat(coordinates[:, :used], starts, axis=1).T
        blocks["high"] = np.maximum.reduceat(coordinates[:, :used], starts, axis=1).T
        blocks["start"] = starts
        blocks["stop"] = np.append(starts[1:], used)
        blocks["key"] = key
        blocks["part"] = first_row
        blocks["is_zero"][-1] = has_lone_zero
        task.save(f"{key}-{first_row}-points", coordinates)
        task.save(f"{key}-{first_row}-rows", rows)
    return blocks, len(zeros)


@dataclass(frozen=True)
class Index:
    """Small enough to travel with each task: the table of blocks stays on disk."""

    scratch: Scratch
    name: str
    precision: str

    @classmethod
    def merge(cls, scratch: Scratch, name: str, files: list[dict[str, Array]]) -> "Index":
        """From here on, a block's `file` is the id of its file's first point."""
        for file, first in zip(files, first_ids(files), strict=True):
            file["blocks"]["file"] = first
        blocks = np.concatenate([file["blocks"] for file in files])
        repeated = not is_lone_zero(sum(int(file["zeros"]) for file in files))
        scratch.save(name, blocks[~(blocks["is_zero"] & repeated)])
        itemsize = max(int(file["itemsize"]) for file in files)
        return cls(scratch, name, precision=f"f{itemsize}")

    def blocks(self) -> Array:
        return self.scratch.load(self.name)

    def read(self, blocks: Array) -> Iterator[Located]:
        """The points of these blocks, a run of consecutive ones at a time."""
        for first, end in _runs(part_ids(blocks)):
            part = blocks[first:end]
            coordinates, rows, first_id = self._open(part[0])
            follows_a_gap = part["start"][1:] != part["stop"][:-1]
            gaps_before = np.cumsum(np.append(0, follows_a_gap))
            for start, stop in _runs(gaps_before):
                span = slice(part["start"][start], part["stop"][stop - 1])
                points = coordinates[:, span].astype(self.precision, copy=False)
                yield Located(points, np.add(rows[span], first_id, dtype=np.int64))

    def sample(self, stride: int, blocks: Array) -> Array:
        """One point in `stride` of the blocks of one part, at random, as (N, 3)."""
        coordinates, _, first_id = self._open(blocks[0])
        used = blocks["stop"][-1]
        rng = np.random.default_rng(first_id)
        places = np.arange(0, used, stride)
        places += rng.integers(stride, size=len(places))
        return coordinates[:, places[places < used]].T.astype(self.precision)

    def parts(self) -> list[Array]:
        """The blocks of each part."""
        blocks = self.blocks()
        return [blocks[slice(*run)].copy() for run in _runs(part_ids(blocks))]

    def _open(self, block: Array) -> tuple[Array, Array, int]:
        """The (3, n) coordinates and (n,) rows of a block's part, and the id of its first point."""
        stem = f"{bytes(block['key']).decode()}-{block['part']}"
        coordinates, rows = (self.scratch.load(f"{stem}-{end}") for end in ("points", "rows"))
        return coordinates, rows, int(part_ids(block))


def first_ids(files: list[dict[str, Array]]) -> list[int]:
    """The id of each file's first point."""
    ids: list[int] = np.cumsum([0, *(file["size"] for file in files[:-1])]).tolist()
    return ids


def _runs(values: Array) -> list[tuple[int, int]]:
    """(start, stop) of each run of equal values."""
    edges = [0, *np.flatnonzero(np.diff(values)) + 1, len(values)] if len(values) else []
    return list(pairwise(edges))
