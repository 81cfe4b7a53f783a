"""Training one set of weights, from the simulation to the product's file."""

import time
from functools import partial

import numpy as np

from eigenframe.core.normals.adaptive.weights import file_for, save_weights
from training import examples, fitting, images

_SEED = 0
_LEAVES_A_CLOUD = 150
_CHECKED_LEAVES = 3000
RECIPES = {
    "tree": (examples.from_cloud, 4000, 80_000),
    "grid": (images.from_image, 2000, 60_000),
}
"""For each source of neighbourhoods: what makes a cloud's examples, the clouds, and the steps."""


def train(name):
    make_examples, cloud_count, step_count = RECIPES[name]
    started = time.monotonic()

    def report(text):
        print(f"{name}, {(time.monotonic() - started) / 60:.0f} min: {text}", flush=True)

    made = examples.joined(map(partial(make_examples, _SEED, _LEAVES_A_CLOUD), range(cloud_count)))
    report(f"{len(made.planes):,} leaves of {cloud_count:,} clouds")
    network = fitting.fit(made, step_count, _SEED, report)
    save_weights(fitting.exported(network), file_for(name))
    report(f"wrote {file_for(name).name}")
    checked = np.linspace(0, len(made.planes) - 1, _CHECKED_LEAVES, dtype=int)
    fitting.check(network, made.rows(checked))
