"""The server's estimates against measured time and memory, and how soon work can be stopped.

`python -m tools.soak_estimates [WORD ...]` in tests/ runs the cases whose names hold every word.
Time is CPU time, so a busy machine changes little. Memory is the rise of the resident peak, which
needs Linux and glibc.
"""

import ctypes
import gc
import inspect
import re
import sys
import threading
import time
import traceback
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Cloud, FitOptions
from eigenframe.contract.analyses.axes import AxesOptions
from eigenframe.contract.analyses.features import FeaturesOptions
from eigenframe.contract.analyses.localizability import LocalizabilityOptions
from eigenframe.contract.analyses.normals import OUTPUTS, NormalsOptions
from eigenframe.contract.analyses.segments import SegmentsOptions
from eigenframe.contract.analyses.voxels import VoxelsOptions
from eigenframe.contract.options import BOXES
from eigenframe.core import matrices
from eigenframe.core.analyses import analyse
from eigenframe.core.costs import Cost
from eigenframe.core.pool import watching
from eigenframe.core.warm_up import warm_up
from eigenframe.server.limits import MIB, Limits
from eigenframe.server.settings import Settings
from support.shapes import TILT, box_surface, sphere

VOXEL_FORMS = VoxelsOptions.declared()["form"].kind.choices
TIME_FACTOR = 3
MEMORY_FACTOR = 1.25
LONGEST_STEP = 0.2
SIZES = (18_000, 200_000, 2_000_000)
MOST_POINTS = Settings().max_points
LIMITS = Limits(Settings(max_memory_mib=1 << 20, max_seconds=1e6, max_points=2 * MOST_POINTS))


class Measured(NamedTuple):
    seconds: float
    memory: int
    longest_step: float
    step_end: str
    """The line of the core at which that step ended."""


class Enough(Exception):
    pass


def resident(name):
    return 1024 * int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(work, most_seconds=np.inf):
    """A step is the CPU time that one thread spends between two chances to stop."""
    last, longest, end = {}, 0.0, ""

    def watch():
        nonlocal longest, end
        now, thread = time.thread_time(), threading.get_ident()
        if (step := now - last.get(thread, now)) > longest:
            stack = traceback.walk_stack(inspect.currentframe().f_back)
            places = (f"{Path(frame.f_code.co_filename).name}:{line}" for frame, line in stack)
            longest, end = (
                step,
                next((at for at in places if not at.startswith(("pool.", "stopping."))), end),
            )
        last[thread] = now
        if time.process_time() - began > most_seconds:
            raise Enough

    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, began = resident("VmRSS"), time.process_time()
    try:
        with watching(watch):
            watch()
            work()
            watch()
    except Enough:
        pass
    if (step := time.thread_time() - last[threading.get_ident()]) > longest:
        longest, end = step, "the stop"
    return Measured(time.process_time() - began, resident("VmHWM") - before, longest, end)


def volume(rng, count):
    return rng.random((count, 3))


def surface(rng, count):
    return box_surface(rng, count, (4, 2, 1))


def ring(rng, count):
    angles = rng.uniform(0, 2 * np.pi, count)
    return np.c_[np.cos(angles), np.sin(angles), rng.random(count)]


def line(rng, count):
    return rng.random((count, 1)) * TILT[0]


def a_few_repeats(rng, count):
    points = volume(rng, count)
    points[1:6] = points[0]
    return points


def image(rng, count):
    return volume(rng, count).reshape(200, -1, 3)


def planar_scan(rng, count):
    return ring(rng, count)[:, :2] + rng.normal(0, 1e-3, (count, 2))


def many_scales(rng, count):
    """Coordinates that span hundreds of powers of ten, on which halving a range gains little."""
    return 10 ** rng.uniform(-300, 14, (count, 3))


def labelled(size, spacing=1, **options):
    def make(points):
        labels = np.random.default_rng(1).permutation(len(points)) // size * spacing
        return SegmentsOptions(labels=labels, **options)

    return make


def followed(size, **options):
    def make(points):
        count = -(-len(points) // size)
        known = {"reference": np.tile(TILT, (count, 1, 1)), "reference_labels": np.arange(count)}
        return labelled(size, **known, **options)(points)

    return make


def queried(place, **options):
    return lambda points: NormalsOptions(queries=place(points), orient="none", **options)


def cloud_cases():
    """Each is a name, a shape, its options or a function of the points, and the largest size."""
    unsigned, any_size = partial(NormalsOptions, orient="none"), MOST_POINTS
    for box in BOXES:
        for shape in (surface, sphere, ring, line):
            yield f"axes {box}", shape, AxesOptions(box=box, reference=TILT), any_size
        few = 200_000 if box in ("tight", "lshape", "faces") else any_size
        yield f"segments {box} of 8", volume, labelled(8, box=box), few
        yield f"segments {box} of 1", volume, labelled(1, box=box), 2_000_000
        yield f"segments {box} of 100", sphere, labelled(100, box=box), few
        yield f"segments {box} of 2,000", sphere, labelled(2000, box=box), few
        yield f"segments {box} of 2,000", surface, labelled(2000, box=box), any_size
    yield "axes trimmed", volume, AxesOptions(box="upright", trim=0.2, reference=TILT), any_size
    yield "segments of 8, trimmed", volume, labelled(8, trim=0.2), 200_000
    yield "segments of 4", line, labelled(4), 200_000
    yield "segments of 1, sparse labels", volume, labelled(1, 2**40), 2_000_000
    yield "segments of 2,000, sparse labels", volume, labelled(2000, 2**40), any_size
    yield "segments upright of 1, followed", volume, followed(1, box="upright"), 2_000_000
    for shape in (surface, volume, many_scales):
        yield "normals k=20", shape, unsigned(k=20), any_size
        yield "normals adaptive", shape, unsigned(), any_size
    yield "normals k=20", line, unsigned(k=20), any_size
    yield "normals k=3", volume, unsigned(k=3), any_size
    yield "normals k=200", volume, unsigned(k=200), 200_000
    yield "normals k=4096", volume, unsigned(k=4096), 18_000
    yield "normals, every output", surface, unsigned(outputs=OUTPUTS), any_size
    yield "normals k=20, a feature", surface, unsigned(k=20, outputs=["planarity"]), any_size
    for shape in (sphere, volume, a_few_repeats):
        yield "normals k=20 consistent", shape, NormalsOptions(k=20, orient="consistent"), any_size
    yield "normals k=5 consistent", volume, NormalsOptions(k=5, orient="consistent"), any_size
    for window in (7, 301):
        yield f"normals window={window}", image, unsigned(window=window), any_size
    yield "normals, every output", planar_scan, NormalsOptions(outputs=OUTPUTS), any_size
    yield "normals adaptive", planar_scan, unsigned(), any_size
    yield "normals by default", a_few_repeats, NormalsOptions(), any_size
    for shape in (surface, volume):
        for radius, most in ((0.01, 2_000_000), (0.1, 200_000), (0.6, 200_000), (9, any_size)):
            yield f"normals radius={radius}", shape, unsigned(radius=radius), most
    for shape in (surface, volume):
        yield "features at four k", shape, FeaturesOptions(k=[10, 20, 50, 100]), 2_000_000
        yield "features at the optimal k", shape, FeaturesOptions(k="optimal"), 2_000_000
        yield "features at radii", shape, FeaturesOptions(radius=[0.01, 0.03, 0.1]), 200_000
    yield "features at 64 k", volume, FeaturesOptions(k=range(3, 67), outputs=()), 200_000
    yield "features, the better k", volume, FeaturesOptions(k=[9, 4096], optimal=True), 18_000
    yield "normals at queries", surface, queried(lambda p: p + 0.001, k=20), any_size
    yield "normals at wider queries", surface, queried(lambda p: p[:9].astype(float)), any_size
    yield "normals at queries aside", surface, queried(lambda p: p[::9] + 9, k=20), any_size
    yield "normals at distant queries", surface, queried(lambda p: p * 1e7), 200_000
    yield "normals at central queries", sphere, queried(lambda p: p[:999] * 1e-3), 2_000_000
    for size in (1e-5, 0.1):
        yield f"voxels {size}, means", volume, VoxelsOptions(size=size, outputs=()), any_size
        for form in VOXEL_FORMS:
            options = VoxelsOptions(size=size, form=form, orient="up")
            yield f"voxels {size} {form}", volume, options, any_size
    options = VoxelsOptions(size=1e-5, form="vgicp", orient="consistent")
    yield "voxels 1e-05 vgicp consistent", volume, options, any_size
    options = VoxelsOptions(size=1e-5, orient="consistent")
    yield "voxels 1e-05 consistent", volume, options, any_size
    for shape in (surface, volume):
        yield "localizability", shape, LocalizabilityOptions(), any_size
    yield "localizability, own normals", volume, with_own_normals, any_size


def with_own_normals(points):
    return LocalizabilityOptions(normals=points, outputs=["contributions"])


def cloud_job(shape, options, count, precision):
    points = shape(np.random.default_rng(0), count).astype(precision)
    cloud, options = Cloud(points), options(points) if callable(options) else options
    return partial(analyse, cloud, options), LIMITS.cloud_cost(cloud, {"": options}, 0, 1)


def matrix_job(kind, shape, components, decay):
    """The server holds a whole matrix, which its estimate counts and the measurement does not."""
    rng, options = np.random.default_rng(0), FitOptions(components=components)
    rows = rng.normal(size=shape) * np.geomspace(1, decay, shape[1])
    if kind == "fit":
        cost = LIMITS.fit_cost(shape, rows.itemsize, options, streamed=False)
        work = partial(matrices.fit, rows, None, options)
        return work, Cost(cost.seconds, cost.memory - rows.nbytes)
    if kind == "fit of blocks":
        cost = LIMITS.fit_cost(shape, rows.itemsize, options, streamed=True)
        merging = LIMITS.product_cost(shape[0], (min(shape), shape[1]))
        work = partial(matrices.fit_blocks, [(rows, None)], options)
        return work, Cost(cost.seconds + merging.seconds, cost.memory)
    model = matrices.fit(rows[:2000], None, options)
    cost = LIMITS.product_cost(len(rows), model.components.shape)
    if kind == "project":
        return partial(matrices.project, model, rows, "error"), cost
    return partial(matrices.reconstruct, model, rows[:, : len(model.components)]), cost


def jobs():
    """Each is a name, a function that gives the work and its estimate, and whether to finish."""
    for name, shape, options, most in cloud_cases():
        name = f"{name}, {shape.__name__}"
        sizes = [size for size in SIZES if size <= most]
        sizes = [most // 30, most // 5, most] if len(sizes) < len(SIZES) else sizes
        for count in sorted({*sizes, SIZES[0]}):
            # Turns of the two precisions, where the shape fits both.
            precision = "f8" if count != sizes[1] or shape is many_scales else "f4"
            job = partial(cloud_job, shape, options, count, precision)
            yield f"estimate: {name}, {count:,} {precision}", job, True
    shapes = [(20_000, 3), (2_000_000, 3), (1_000_000, 10), (20_000, 300), (3000, 1500)]
    for shape in (*shapes, (100, 100_000), (1000, 4000), (4, 1_000_000)):
        for components, decay in ((None, 1), (None, 1e-8), (2, 1), (2, 1e-8)):
            for kind in ("fit", "fit of blocks", "project", "reconstruct")[
                : 4 if decay == 1 else 1
            ]:
                name = f"{kind} {shape}, components={components}, decay={decay}"
                yield f"estimate: {name}", partial(matrix_job, kind, shape, components, decay), True
    for name, shape, options, most in cloud_cases():
        if name in STOPPED_AT_THE_LIMIT.get(shape, ()):
            job = partial(cloud_job, shape, options, MOST_POINTS, "f8")
            yield (
                f"stopping: {name}, {shape.__name__}, {MOST_POINTS:,}",
                job,
                most == MOST_POINTS,
            )


STOPPED_AT_THE_LIMIT = {
    sphere: ("axes tight", "segments tight of 100", "normals at central queries"),
    ring: ("axes upright", "axes lshape"),
    line: ("axes pca",),
    surface: ("normals, every output", "normals at wider queries", "localizability"),
    a_few_repeats: ("normals k=20 consistent",),
    many_scales: ("normals k=20",),
    volume: (
        "segments pca of 8",
        "segments of 2,000, sparse labels",
        "normals k=4096",
        "normals radius=0.6",
        "voxels 1e-05, means",
        "voxels 1e-05 vgicp consistent",
    ),
}
UNFINISHED_SECONDS = 8


def main(words=()):
    """Prints a line for each case, and returns those that missed."""
    warm_up()
    missed = []
    for name, job, finishes in jobs():
        if not all(word in name for word in words):
            continue
        work, cost = job()
        seconds, memory, step, end = measure(work, np.inf if finishes else UNFINISHED_SECONDS)
        del work
        # One call of LAPACK or BLAS cannot be stopped, and a fit is refused by its length instead.
        met = step <= LONGEST_STEP or ": fit" in name
        met &= seconds <= TIME_FACTOR * cost.seconds and memory <= MEMORY_FACTOR * cost.memory
        line = (
            f"{name}: {seconds:.4f} s is {seconds / cost.seconds:.2f} of the estimate, "
            f"{memory / MIB:.1f} MiB is {memory / cost.memory:.2f}; "
            f"longest step {step * 1e3:.0f} ms, up to {end}"
        )
        print(f"{'ok    ' if met else 'MISSED'} {line}", flush=True)
        missed += [] if met else [line]
    return missed


if __name__ == "__main__":
    sys.exit(bool(main(sys.argv[1:])))
