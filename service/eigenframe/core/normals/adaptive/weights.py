"""The network's weights, which `make train` fits to simulated clouds."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.normals.adaptive.ballot import GROUPS, OWN_GROUPS
from eigenframe.core.normals.adaptive.inputs import LEAF_INPUTS, OUTCOME_INPUTS, POINT_INPUTS
from eigenframe.core.normals.adaptive.sheet import UNITS
from eigenframe.core.normals.adaptive.weighing import ROUNDS, UNIT_SIZE

VERSION = 1
"""Raise it when the inputs or the layers change their meaning, and train again."""

STATE = 32
"""The numbers that sum up what is known of a point."""
BLOCK = 8
"""Layers compute this many outputs at once, so some have a few that nothing reads."""

FOR, AGAINST = 0, GROUPS
SECOND_AXIS = AGAINST + GROUPS
ACROSS_LINE = SECOND_AXIS + OWN_GROUPS
SAYS = 3 * BLOCK
"""Where the outputs of a `say` layer start: see `vote._combine`."""
DOUBT, SURFACE, WIRE, SCATTER = range(4)
"""The outputs of `verdict`: the logarithm of the uncertainty, and a score for each `Status`."""


class Weights(NamedTuple):
    """All are float32. A layer is (inputs + 1, outputs), with the biases in its last row."""

    leaf: Array
    """From a ballot's summary to the state. It has no biases of its own."""
    first: Array
    """From a point's own fits to the state."""
    point: Array
    """For each round: from the state to the point's part of the hidden units."""
    units: Array
    """For each round and group: the hidden units that score a plane."""
    say: Array
    """For each round, and once more after them: from the state to the say of each group."""
    outcome: Array
    """For each round: from its outcome to what is added to the state."""
    trend: Array
    """From the last state to how far each group's trend is followed."""
    verdict: Array


SHAPES = {
    "leaf": (LEAF_INPUTS, STATE),
    "first": (POINT_INPUTS + 1, STATE),
    "point": (ROUNDS, STATE + 1, UNITS),
    "units": (ROUNDS, GROUPS, UNITS, UNIT_SIZE),
    "say": (ROUNDS + 1, STATE + 1, SAYS),
    "outcome": (ROUNDS, OUTCOME_INPUTS + 1, STATE),
    "trend": (STATE + 1, GROUPS),
    "verdict": (STATE + 1, BLOCK),
}


def file_for(source: str) -> Path:
    """Neighbourhoods from a "tree" and from a "grid" differ in shape, so each has its weights."""
    return Path(__file__).with_name(f"{source}_weights.npz")


@cache
def load_weights(source: str) -> Weights:
    path = file_for(source)
    with np.load(path, allow_pickle=False) as stored:
        arrays = {name: stored[name] for name in stored.files}
    # The kernels check no bounds, so weights of another shape must never reach them.
    version = arrays.pop("version", None)
    if version != VERSION or {name: array.shape for name, array in arrays.items()} != SHAPES:
        raise RuntimeError(f"{path} does not hold weights of version {VERSION}; install again")
    return Weights(**arrays)


def save_weights(weights: Weights, path: Path) -> None:
    np.savez(path, version=VERSION, allow_pickle=False, **weights._asdict())
