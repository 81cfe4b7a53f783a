"""The stages of a tiled job, in order, and what lets an interrupted one resume."""

import fcntl
import logging
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from eigenframe.batch.engine import Progress, executor, silently
from eigenframe.batch.files import Files, check_one_system, listed
from eigenframe.batch.tiling import scratch
from eigenframe.batch.tiling.index import Index, first_ids, index_file
from eigenframe.batch.tiling.output import Output, write_output
from eigenframe.batch.tiling.plan import make_plan, sample_stride
from eigenframe.batch.tiling.tile import fit_tile
from eigenframe.contract import Array, Cloud, FileError, InvalidInput, NormalsOptions
from eigenframe.core.kernel_cache import edition
from eigenframe.formats.clouds import PART_READERS
from eigenframe.formats.files import blaming, check_distinct, check_output, output_folder
from eigenframe.formats.npy import map_array

_log = logging.getLogger(__name__)
_LAYOUT_VERSION = 1
_STATE = ".eigenframe-tiles"


def tiles(
    files: Files,
    folder: str | PathLike[str],
    *,
    k: int | None = None,
    radius: float | None = None,
    orient: str = "auto",
    viewpoint: Any = None,
    up: Any = None,
    outputs: Sequence[str] = ("curvature",),
    keep_zeros: bool = False,
    scheduler: str | None = None,
    tile_points: int = 1_000_000,
    progress: Progress = silently,
) -> list[Path]:
    """Write each LAS, LAZ, PCD or PLY file into `folder`, with the normals of all as one cloud.

    The options are those of `Client.normals`. A task holds about `tile_points` points at once.
    Returns the outputs. Run again, it does only what is not done yet.
    """
    options = NormalsOptions(
        k=k, radius=radius, orient=orient, viewpoint=viewpoint, up=up, outputs=outputs
    )
    if orient == "consistent":
        raise InvalidInput("consistent signs need the whole cloud at once; use up or viewpoint")
    if not (isinstance(tile_points, int) and tile_points >= 1000):
        raise InvalidInput(f"tile_points must be an integer of at least 1000, got {tile_points!r}")
    sources, folder = listed(files), Path(folder).absolute()
    for source in sources:
        if source.suffix.lower() not in PART_READERS:
            raise FileError(f"{source}: tiles takes only {', '.join(PART_READERS)} files")
    if folder.suffix.lower() in PART_READERS and not folder.is_dir():
        raise FileError(f"{folder}: the output is a folder, which gets a file for each input")
    targets = [folder / source.name for source in sources]
    check_distinct(*targets, inputs=sources)
    output_folder(folder)
    for target in targets:
        check_output(target)
    with _locked(folder / _STATE) as state:
        job = _Job(sources, targets, state, options, bool(keep_zeros), tile_points, progress)
        if job.unfinished():
            job.prepare()
            with executor(scheduler) as tasks:
                job.run(tasks)
        shutil.rmtree(job.work, ignore_errors=True)
    return targets


@dataclass
class _Job:
    sources: list[Path]
    targets: list[Path]
    state: Path
    options: NormalsOptions
    keep_zeros: bool
    tile_points: int
    progress: Progress

    def __post_init__(self) -> None:
        self.work = self.state / "work"
        self.identities = [scratch.identity(source) for source in self.sources]
        common = _LAYOUT_VERSION, edition(), self.keep_zeros, self.tile_points
        self.file_keys = [scratch.digest(identity, common) for identity in self.identities]
        asked = [np.asarray(value).tolist() for value in vars(self.options).values()]
        self.key = scratch.digest(self.file_keys, asked)

    def unfinished(self) -> set[Path]:
        return {t for t in self.targets if not (t.exists() and self._receipt(t).exists())}

    def prepare(self) -> None:
        """Whatever other inputs or options have left behind goes."""
        output_folder(self.work)
        wanted = {self.key, *self.file_keys}
        for path in [*self.work.iterdir(), *self.state.glob("*.done")]:
            if path.stem.partition("-")[0] not in wanted:
                path.unlink()
        if any(self.work.iterdir()) or any(self.state.glob("*.done")):
            _log.info("Resuming: what is already done for these inputs and options is kept")

    def run(self, tasks: Executor) -> None:
        files = self._index_files(tasks)
        index = Index.merge(self.work, f"{self.key}-blocks.npy", files)
        viewpoints = [None if np.isnan(f["viewpoint"]).any() else f["viewpoint"] for f in files]
        record, pieces = self._fit_tiles(tasks, index, viewpoints)
        own_side = self.options.orient in ("auto", "viewpoint")
        own_side &= self.options.viewpoint is None and self.options.up is None
        waiting, outputs = self.unfinished(), []
        for number, first_id in enumerate(first_ids(files)):
            size, target = int(files[number]["size"]), self.targets[number]
            parts = np.unique(files[number]["blocks"]["part"]) + first_id
            own = {part: pieces[part] for part in parts.tolist()}
            source, facing = (self.sources[number], self.identities[number]), viewpoints[number]
            if target in waiting:
                outputs.append(
                    Output(*source, target, first_id, size, own, facing if own_side else None)
                )
        write = partial(write_output, self.work, self.tile_points, record)
        for output in self.progress(tasks.map(write, outputs), len(outputs), "Writing files"):
            self._receipt(output.target).touch()

    def _index_files(self, tasks: Executor) -> list[dict[str, Array]]:
        task = partial(index_file, self.work, self.tile_points, self.keep_zeros)
        futures = [
            tasks.submit(task, *pair) for pair in zip(self.sources, self.file_keys, strict=True)
        ]
        errors = self.progress((f.exception() for f in futures), len(futures), "Reading files")
        refusals = [str(error) for error in errors if isinstance(error, InvalidInput)]
        if damaged := [text for text in refusals if not text.startswith(str(self.work))]:
            advice = "No output was touched, since it may need those points. Mend or leave out"
            raise FileError("\n".join([*damaged, f"{advice} what is named, and run this again"]))
        files = [future.result() for future in futures]
        check_one_system((path, str(f["crs"])) for path, f in zip(self.sources, files, strict=True))
        return files

    def _fit_tiles(
        self, tasks: Executor, index: Index, viewpoints: list[Array | None]
    ) -> tuple[np.dtype[np.void], dict[int, list[tuple[Path, int, int]]]]:
        """The type of the tiles' records, and where each part's are."""
        if not (parts := index.parts()):
            raise InvalidInput("there is no point to use: the files are empty, or all are missing")
        stride = sample_stride(sum(int(part["stop"][-1]) for part in parts), self.tile_points)
        points = np.concatenate(list(tasks.map(partial(index.sample, stride), parts)))
        shared = all(np.array_equal(viewpoint, viewpoints[0]) for viewpoint in viewpoints)  # type: ignore[arg-type]
        sample = Cloud(points, viewpoint=viewpoints[0] if shared else None, keep_zeros=True)
        cut, options, sensor = make_plan(sample, stride, self.tile_points, self.options)
        paths = [self.work / f"{self.key}-{number}.npy" for number in range(len(cut))]
        fitted = tasks.map(partial(fit_tile, index, options, sensor), cut, paths)
        pieces = defaultdict(list)
        for places, path in zip(
            self.progress(fitted, len(cut), "Fitting tiles"), paths, strict=True
        ):
            for part, start, stop in places.tolist():
                pieces[part].append((path, start, stop))
        return map_array(paths[0]).dtype, pieces

    def _receipt(self, target: Path) -> Path:
        return self.state / f"{self.key}-{scratch.identity(target)}.done"


@contextmanager
def _locked(state: Path) -> Iterator[Path]:
    output_folder(state)
    with blaming(state):
        lock = (state / "lock").open("a")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FileError(f"{state.parent}: another job is writing to this folder") from None
        yield state
