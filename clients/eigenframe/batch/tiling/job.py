"""The stages of a tiled job, in order, and what lets an interrupted one resume."""

import logging
from collections import defaultdict
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from eigenframe.batch.engine import Progress, executor, silently
from eigenframe.batch.files import Files, listed
from eigenframe.batch.tiling import scratch
from eigenframe.batch.tiling.analysis import TileOptions, options_of
from eigenframe.batch.tiling.index import Index, first_ids, index_file, output_name, stated
from eigenframe.batch.tiling.output import Output, Writer
from eigenframe.batch.tiling.plan import make_plan, sample_stride
from eigenframe.batch.tiling.state import State, locked
from eigenframe.batch.tiling.tile import fit_tile
from eigenframe.contract import Array, Cloud, FileError, InvalidInput
from eigenframe.contract.analyses.normals import NormalsOptions, require_z_up
from eigenframe.contract.kinds import check_choice
from eigenframe.contract.options import GUESSED_SIGNS
from eigenframe.core.kernel_cache import edition
from eigenframe.formats import precision as precisions
from eigenframe.formats.clouds import PART_READERS
from eigenframe.formats.crs import System, check_one_system, unit_of
from eigenframe.formats.files import blaming
from eigenframe.formats.outputs import Inputs, check_output, output_folder
from eigenframe.formats.reading import Reading
from eigenframe.formats.results import StatusCounts

_log = logging.getLogger(__name__)
_LAYOUT_VERSION = 4
_SUFFIXES = (*PART_READERS, ".e57")


def tiles(
    files: Files,
    folder: str | PathLike[str],
    *,
    precision: str = "auto",
    overwrite: bool = False,
    scheduler: str | None = None,
    tile_points: int = 1_000_000,
    progress: Progress = silently,
    **given: Any,
) -> list[Path]:
    """Write each file again, with the normals or features of all of them as one cloud.

    Run again, it does only what is not done yet. It logs the files' unit, and how many points of
    each have each status.

    Args:
        files: LAS, LAZ, PCD, PLY or E57 files, or a folder of them.
        folder: Gets a file of the same name for each. That of an E57 file is PLY.
        precision: Of PCD and PLY coordinates: "float32", "float64", or "auto" for float32 where
            that does not move them.
        overwrite: Replace files in `folder` that `tiles` did not write.
        scheduler: A Dask scheduler, as "HOST:PORT". By default it runs in this process.
        tile_points: About how many points a task holds at once.
        progress: Called as `progress(items, total, stage)`, it passes the items on.
        given: The options of `read_cloud`, and of `Client.normals` but `queries` and `window`.
            If `k` or `radius` is a list, or `k` is "optimal", those of `Client.features` instead.

    Returns:
        The outputs' paths, in the order of the files.
    """
    options, reading = options_of(given)
    if not (isinstance(tile_points, int) and tile_points >= 1000):
        raise InvalidInput(f"tile_points must be an integer of at least 1000, got {tile_points!r}")
    check_choice("precision", precision, precisions.CHOICES)
    sources = listed(files)
    folder = Path(folder).absolute()
    for source in sources:
        if source.suffix.lower() not in _SUFFIXES:
            raise FileError(f"{source}: tiles takes only {', '.join(_SUFFIXES)} files")
    targets = [folder / output_name(source) for source in sources]
    Inputs(sources).protect_from(*targets)
    if folder.suffix.lower() in _SUFFIXES and not folder.is_dir():
        raise FileError(f"{folder}: the output is a folder, which gets a file for each input")
    output_folder(folder)
    for target in targets:
        check_output(target)
    with locked(folder) as state:
        job = _Job(sources, targets, state, options, reading, precision, tile_points, progress)
        if not overwrite:
            job.refuse_to_replace_others()
        if job.unfinished():
            job.prepare()
            with executor(scheduler) as tasks:
                job.run(tasks)
        with blaming(state.folder):
            state.tidy()
    return targets


@dataclass
class _Job:
    sources: list[Path]
    targets: list[Path]
    state: State
    options: TileOptions
    reading: Reading
    precision: str
    tile_points: int
    progress: Progress

    def __post_init__(self) -> None:
        self.work = self.state.scratch
        self.identities = [scratch.identity(source) for source in self.sources]
        common = _LAYOUT_VERSION, edition(), self.reading, self.tile_points
        self.file_keys = [scratch.digest(identity, common) for identity in self.identities]
        asked = [np.asarray(value).tolist() for value in vars(self.options).values()]
        self.key = scratch.digest(self.file_keys, asked, self.precision)

    def refuse_to_replace_others(self) -> None:
        for target, key in self.state.jobs_that_wrote(self.targets).items():
            if key is None:
                raise FileError(
                    f"{target}: tiles did not write this file, or it has changed since; choose "
                    "another folder, or replace it with the overwrite option (--overwrite)"
                )

    def unfinished(self) -> set[Path]:
        keys = self.state.jobs_that_wrote(self.targets)
        return {target for target in self.targets if keys.get(target) != self.key}

    def prepare(self) -> None:
        """Whatever other inputs or options have left behind goes."""
        output_folder(self.work.folder)
        scratch.remove_unfinished(self.state.outputs, self.state.owner)
        has_work = self.work.keep_only({self.key, *self.file_keys})
        if has_work or len(self.unfinished()) < len(self.targets):
            _log.info("Resuming: what is already done for these inputs and options is kept")

    def run(self, tasks: Executor) -> None:
        files = self._index_files(tasks)
        _log.info(_described_unit(self.sources, files))
        index = Index.merge(self.work, f"{self.key}-blocks", files)
        asked = self.options.with_z_scaled(float(files[0]["z_scale"]))
        record, pieces = self._fit_tiles(tasks, index, files, asked)
        own_side = _leaves_sides_to_files(self.options)
        waiting = self.unfinished()
        outputs = []
        for number, (file, first_id) in enumerate(zip(files, first_ids(files), strict=True)):
            if self.targets[number] not in waiting:
                continue
            parts = np.unique(file["blocks"]["part"]) + first_id
            output = Output(
                source=self.sources[number],
                identity=self.identities[number],
                target=self.targets[number],
                first_id=first_id,
                size=int(file["size"]),
                pieces={part: pieces[part] for part in parts.tolist()},
                viewpoint=stated(file, "viewpoint") if own_side else None,
                faces_viewpoint_fields=own_side and bool(file["has_viewpoint_fields"]),
                precision=self._precision_of(self.targets[number], file),
                white=int(file["white"]),
            )
            outputs.append(output)
        writer = Writer(self.state, self.key, self.tile_points, record, self.reading.keep_zeros)
        counts = self.progress(tasks.map(writer.write, outputs), len(outputs), "Writing files")
        self._report(outputs, list(counts))
        if self.precision == "auto" and not all(file["fits_float32"] for file in files):
            _log.warning(precisions.ADVICE)

    def _report(self, outputs: list[Output], counts: list[StatusCounts]) -> None:
        total = StatusCounts()
        for output, own in zip(outputs, counts, strict=True):
            _log.info("%s: %s", output.target.name, own.described())
            total.add(own)
        if len(outputs) > 1:
            is_all = len(outputs) == len(self.targets)
            _log.info("In %s: %s", "all" if is_all else "those written now", total.described())

    def _precision_of(self, target: Path, file: dict[str, Array]) -> str | None:
        if target.suffix.lower() not in precisions.SUFFIXES:
            return None
        if self.precision == "auto":
            return "float32" if file["fits_float32"] else None
        return self.precision

    def _index_files(self, tasks: Executor) -> list[dict[str, Array]]:
        task = partial(index_file, self.work, self.tile_points, self.reading)
        futures = [
            tasks.submit(task, *pair) for pair in zip(self.sources, self.file_keys, strict=True)
        ]
        errors = self.progress((f.exception() for f in futures), len(futures), "Reading files")
        refusals = [str(error) for error in errors if isinstance(error, InvalidInput)]
        if damaged := [text for text in refusals if not text.startswith(str(self.work.folder))]:
            advice = "No output was touched, since it may need those points. Mend or leave out"
            raise FileError("\n".join([*damaged, f"{advice} what is named, and run this again"]))
        files = [future.result() for future in futures]
        systems = (System(str(file["crs"]), float(file["z_scale"])) for file in files)
        check_one_system(zip(self.sources, systems, strict=True))
        return files

    def _fit_tiles(
        self, tasks: Executor, index: Index, files: list[dict[str, Array]], asked: TileOptions
    ) -> tuple[np.dtype[np.void], dict[int, list[tuple[str, int, int]]]]:
        """The type of the tiles' records, and where each part's are."""
        if not (parts := index.parts()):
            raise InvalidInput(
                "there is no point to use: the files are empty, or all are missing or not kept"
            )
        stride = sample_stride(sum(int(part["stop"][-1]) for part in parts), self.tile_points)
        points = np.concatenate(list(tasks.map(partial(index.sample, stride), parts)))
        used = [file for file in files if len(file["blocks"])]
        viewpoints = [stated(file, "viewpoint") for file in used]
        ups = [stated(file, "up") for file in used]
        shared = all(np.array_equal(viewpoint, viewpoints[0]) for viewpoint in viewpoints)  # type: ignore[arg-type]
        sample = Cloud(
            points,
            viewpoint=viewpoints[0] if shared else None,
            up=ups[0] if all(up is not None for up in ups) else None,
            keep_zeros=True,
        )
        require_z_up(asked.outputs, sample.up)
        cut, options, has_guessed_signs = make_plan(sample, stride, self.tile_points, asked)
        if has_guessed_signs and not all(map(_states_its_sensor, used)):
            _log.warning(GUESSED_SIGNS)
        names = [f"{self.key}-{number}" for number in range(len(cut))]
        fitted = tasks.map(partial(fit_tile, index, options), cut, names)
        pieces = defaultdict(list)
        for places, name in zip(
            self.progress(fitted, len(cut), "Fitting tiles"), names, strict=True
        ):
            for part, start, stop in places.tolist():
                pieces[part].append((name, start, stop))
        return self.work.load(names[0]).dtype, pieces


def _leaves_sides_to_files(options: TileOptions) -> bool:
    """Whether normals face the viewpoints that their files state."""
    if not isinstance(options, NormalsOptions):
        return False
    is_stated = options.viewpoint is not None or options.up is not None
    return options.orient in ("auto", "viewpoint") and not is_stated


def _described_unit(sources: list[Path], files: list[dict[str, Array]]) -> str:
    """The files share one coordinate system, so the first that states a unit speaks for all."""
    units = (
        "metre" if source.suffix.lower() == ".e57" else unit_of(str(file["crs"]))
        for source, file in zip(sources, files, strict=True)
    )
    unit = next(filter(None, units), "not stated by the files")
    z_scale = float(files[0]["z_scale"])
    heights = "" if z_scale == 1 else f"; z is multiplied by {z_scale:.6g} to match"
    return f"Unit of x and y, and so of radii and results: {unit}{heights}"


def _states_its_sensor(file: dict[str, Array]) -> bool:
    return bool(file["has_viewpoint_fields"]) or stated(file, "viewpoint") is not None
