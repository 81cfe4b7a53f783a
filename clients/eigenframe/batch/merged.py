"""`fit` and `axes` of many files, or of a Dask array, by merging the moments of the parts."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial, reduce
from itertools import chain, count
from pathlib import Path
from typing import Any

from eigenframe.batch.engine import Progress, cluster, computed, executor, silently
from eigenframe.batch.files import for_analysis, listed, parts_of, with_reading
from eigenframe.contract import Cloud, FileError, FitOptions, InvalidInput, Model
from eigenframe.contract.analyses.axes import Axes, AxesOptions
from eigenframe.contract.arrays import is_dask_array
from eigenframe.contract.cloud import check_cloud_shape
from eigenframe.contract.columns import are_placeholders
from eigenframe.contract.matrices import Block, as_weights, row_blocks
from eigenframe.core import matrices
from eigenframe.core.poses.merged import merged_axes
from eigenframe.core.solver.spread import Fold
from eigenframe.formats.crs import System, check_one_system
from eigenframe.formats.files import blaming

_log = logging.getLogger(__name__)
_PART_POINTS = 1 << 20
_WIDEST_SCATTER = 4096
"""Beyond this, a scatter matrix for each part costs more than one factor that all pass through."""


def axes(
    source: Any, *, scheduler: str | None = None, progress: Progress = silently, **given: Any
) -> Axes:
    """`Client.axes` of a cloud in many parts, with the box "pca" and no `trim`.

    Args:
        source: Files that are one cloud, a folder of them, or an (N, 3) Dask array.
        scheduler: A Dask scheduler, as "HOST:PORT". By default it runs in this process.
        progress: Called as `progress(items, total, stage)`, it passes the items on.
        given: The options of `Client.axes`, and those of `read_cloud`.

    Returns:
        `Axes`, in the cloud's unit and frame.
    """
    started = time.perf_counter()
    options, reading = with_reading(AxesOptions, given)
    if options.box != "pca":
        raise InvalidInput(f"box={options.box!r} cannot be used when files are merged")
    if options.trim:
        raise InvalidInput("trim cannot be used when files are merged")
    if is_dask_array(source):
        if reading.keep:
            raise InvalidInput("keep is for files; filter a Dask array before the call")
        check_cloud_shape(source.shape)  # A short block of a wide array would look transposed.
        source = source[..., :3]
        folding = _over_array(source, partial(Cloud, keep_zeros=reading.keep_zeros), scheduler)
    else:
        load = partial(parts_of, most=_PART_POINTS, reading=reading)
        folding = _over_files(listed(source, reading), load, scheduler, progress)
    with folding as fold:
        result = merged_axes(fold, options)
    result.compute_seconds = time.perf_counter() - started
    return result


def fit(
    source: Any,
    components: int | None = None,
    *,
    table: dict[str, Any] | None = None,
    scheduler: str | None = None,
    progress: Progress = silently,
    **options: Any,
) -> Model:
    """`Client.fit` of a matrix in many parts, as if they were joined end to end.

    Args:
        source: Tables with the same d columns, a folder of them, or an (n, d) Dask array.
        components: How many to keep. By default all.
        table: Options of `read_table`, which are also how to name a column of weights.
        scheduler: A Dask scheduler, as "HOST:PORT". By default it runs in this process.
        progress: Called as `progress(items, total, stage)`, it passes the items on.
        options: The other options of `Client.fit`.

    Returns:
        A `Model`, in float64.
    """
    chosen = FitOptions(components=components, **options)
    if is_dask_array(source):
        rows = row_blocks(source, chosen.samples)
        if rows.shape[1] > _WIDEST_SCATTER:
            with cluster(scheduler) if scheduler is not None else nullcontext() as client:
                blocks = (computed(block, client) for block in rows.blocks)
                return matrices.fit_blocks(((b, None) for b in blocks if len(b)), chosen)
        with _over_array(rows, lambda block: (block, None), scheduler) as fold:
            return matrices.fit_parts(fold, chosen)
    from eigenframe.formats.tables import read_table

    if chosen.samples != "rows":
        raise InvalidInput("the samples of a table are its rows")
    files = listed(source)
    reading = table or {}
    names = read_table(files[0], **reading).columns
    load = partial(_blocks, names, chosen.missing, reading)
    if len(names) > _WIDEST_SCATTER:
        model = matrices.fit_blocks((b for path in files for b in load(path)), chosen)
    else:
        with _over_files(files, load, scheduler, progress) as fold:
            model = matrices.fit_parts(fold, chosen)
    model.columns = names
    return model


def _blocks(names: Sequence[str], missing: str, reading: Any, path: Path) -> Iterator[Block]:
    from eigenframe.formats.tables import DROP_ADVICE, read_table

    table = read_table(path, like=names, **reading)
    for note in table.notes:
        _log.info("%s: %s", path, note)
    with blaming(path):
        unnamed = are_placeholders(names) and are_placeholders(table.columns)
        if len(table.columns) != len(names) or (unnamed and table.columns != names):
            raise FileError(
                f"its variables are {table.columns[:30]}, the first file's {names[:30]}"
            )
        if table.unused and reading.get("columns") is None:
            raise FileError(
                f"{table.unused[0]!r} looks like a variable here, but not in the first file; "
                "say which it is with --columns or --label"
            )
        if missing == "error":
            table.require_complete(DROP_ADVICE)
        weights = None if table.weights is None else as_weights(table.weights)
    yield table.values, weights


@contextmanager
def _over_files(
    files: list[Path],
    load: Callable[[Path], Iterable[Any]],
    scheduler: str | None,
    progress: Progress,
) -> Iterator[Fold]:
    def fold(work: Callable[[Any], Any], combine: Callable[[Any, Any], Any]) -> Any:
        results = tasks.map(partial(_fold_file, load, work, combine), files)
        total = None
        systems: list[System] = []
        for result, system in progress(results, len(files), f"Pass {next(passes)}"):
            total = combine(total, result) if systems else result
            systems.append(system)
        check_one_system(zip(files, systems, strict=True))
        return total

    passes = count(1)
    with executor(scheduler) as tasks:
        yield fold


def _fold_file(load: Any, work: Any, combine: Any, path: Path) -> tuple[Any, System]:
    """The file's result, and what it states of its coordinates if it is a cloud."""
    rest = iter(load(path))
    first = next(rest)
    parts: Iterable[Any] = chain([first], rest)
    system = System()
    if isinstance(first, Cloud):
        system = System(first.crs, first.z_scale)
        parts = (for_analysis(part, path) for part in parts)
    return reduce(combine, map(work, parts)), system


@contextmanager
def _over_array(array: Any, as_part: Callable[[Any], Any], scheduler: str | None) -> Iterator[Fold]:
    """Without a `scheduler`, it runs wherever the array's own `compute` would."""
    import dask

    def fold(work: Callable[[Any], Any], combine: Callable[[Any, Any], Any]) -> Any:
        def on_block(block: Any, number: int) -> Any:
            with blaming(f"block {number}"):
                return [work(as_part(block))]  # Dask would rebuild a bare named tuple.

        task, merge = dask.delayed(on_block), dask.delayed(lambda a, b: [combine(*a, *b)])
        level = [task(block, number) for number, block in enumerate(blocks)]
        while len(level) > 1:
            odd = level[len(level) // 2 * 2 :]
            level = [*map(merge, level[::2], level[1::2]), *odd]
        return computed(level[0], client)[0]

    blocks = row_blocks(array, "rows").to_delayed().ravel()
    with cluster(scheduler) if scheduler is not None else nullcontext() as client:
        yield fold
