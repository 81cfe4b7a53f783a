"""Training one set of weights, from the simulation to the product's file."""

import time
from functools import partial

import numpy as np

from eigenframe.core.normals.adaptive.weights import file_for, save_weights
from training import clouds, examples, fitting, images

_SEED = 0
_LEAVES_A_CLOUD = 150
_CHECKED_LEAVES = 3000
_from_later_cloud = partial(examples.from_cloud, mix=clouds.LATER_SOURCES)
RECIPES = {
    "tree": [
        (examples.from_cloud, range(4000), 80_000),
        (_from_later_cloud, range(4000, 5600), 14_000),
    ],
    "grid": [(images.from_image, range(2000), 60_000)],
}
"""For each stage: what makes a cloud's examples, the clouds' numbers, and the steps."""


def train(name):
    started = time.monotonic()

    def report(text):
        print(f"{name}, {(time.monotonic() - started) / 60:.0f} min: {text}", flush=True)

    weights = None
    for stage in RECIPES[name]:
        weights = run_stage(stage, weights, report)
    save_weights(weights, file_for(name))
    report(f"wrote {file_for(name).name}")


def run_stage(stage, start, report):
    make_examples, numbers, step_count = stage
    made = examples.joined(map(partial(make_examples, _SEED, _LEAVES_A_CLOUD), numbers))
    report(f"{len(made.planes):,} leaves of {len(numbers):,} clouds")
    network = fitting.fit(made, step_count, _SEED, start, report)
    checked = np.linspace(0, len(made.planes) - 1, _CHECKED_LEAVES, dtype=int)
    fitting.check(network, made.rows(checked))
    return fitting.exported(network)
