"""The shape of every point's neighbourhood, at several scales or at the clearest one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eigenframe.contract.analyses.normals import FEATURES, MAX_K
from eigenframe.contract.arrays import Array
from eigenframe.contract.errors import InvalidInput, TooLarge
from eigenframe.contract.kinds import Count, Names, Positive, Several, Switch
from eigenframe.contract.options import Options, option
from eigenframe.contract.results import CloudResult, output, rows

DEFAULT_SCALES = (10, 20, 50)
OPTIMAL = "optimal"
OPTIMAL_AMONG = tuple(range(10, 101))
"""The range of Weinmann, Jutzi, Hinz and Mallet (2015)."""
MAX_SCALES = 64
_MOST_CHOICES = 1024
"""Of k, where only the optimal one is kept."""


@dataclass(eq=False, kw_only=True)
class Features(CloudResult):
    """A row for each of the N points, and a column for each of S scales. NaN for no value.

    Arrays are float32 unless stated, and from `eigenvalues` on they are None unless `outputs` names
    them. l1 >= l2 >= l3 are the neighbourhood's eigenvalues, in the cloud's unit squared.

    Attributes:
        count: Points used.
        scales: A name for each column, as "k10", "r0p5" for a radius of 0.5, or "optimal".
        status: (N, S) uint8 values of `Status`.
        neighbour_count: (N, S) int32. At the optimal scale, this is the k that was chosen.
        eigenvalues: (N, S, 3) l1, l2 and l3.
        linearity: (N, S) (l1 - l2) / l1.
        planarity: (N, S) (l2 - l3) / l1.
        sphericity: (N, S) l3 / l1.
        anisotropy: (N, S) (l1 - l3) / l1.
        omnivariance: (N, S) the cube root of l1 l2 l3, in the unit squared.
        entropy: (N, S) of the eigenvalues' shares of their sum, in nats.
        surface_variation: (N, S) l3 / (l1 + l2 + l3).
        verticality: (N, S) 1 - |the normal's z|.
        dip: (N, S) degrees between the plane and the horizontal, 0 to 90.
        dip_direction: (N, S) degrees clockwise from +y to the way down the plane.
        slope: (N, S) the plane's rise over its run, in percent.

    It also has `missing`, `frame_id`, `stamp`, `sequence` and `compute_seconds`.
    """

    count: int
    scales: tuple[str, ...]
    # The declared shapes are those of one point at one scale.
    status: Array = rows(np.uint8)
    neighbour_count: Array = rows(np.int32)
    eigenvalues: Array | None = output(np.float32, 3)
    linearity: Array | None = output(np.float32)
    planarity: Array | None = output(np.float32)
    sphericity: Array | None = output(np.float32)
    anisotropy: Array | None = output(np.float32)
    omnivariance: Array | None = output(np.float32)
    entropy: Array | None = output(np.float32)
    surface_variation: Array | None = output(np.float32)
    verticality: Array | None = output(np.float32)
    dip: Array | None = output(np.float32)
    dip_direction: Array | None = output(np.float32)
    slope: Array | None = output(np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class FeaturesOptions(Options):
    """Once it is made, `k` and `radius` are each a tuple or None, and not both None."""

    name = "features"
    result = Features

    k: Sequence[int] | None = option(
        None,
        Several(Count(3, f"a plane needs three points; k may also be {OPTIMAL!r}")),
        f"the scales as counts of nearest points, or '{OPTIMAL}' to choose each point's from 10 "
        "to 100",
    )
    radius: Sequence[float] | None = option(
        None, Several(Positive()), "the scales as distances; beside k, one that bounds them all"
    )
    optimal: bool | None = option(None, Switch(), "keep only each point's k of least entropy")
    outputs: Sequence[str] = option(
        FEATURES, Names(Features.output_names(), {"features": FEATURES}), "the results"
    )

    def __post_init__(self) -> None:
        if is_optimal(self.k):
            self._set("k", None)
            self._set("optimal", True)
        super().__post_init__()
        if self.k is None and (self.optimal or self.radius is None):
            self._set("k", OPTIMAL_AMONG if self.optimal else DEFAULT_SCALES)
        if self.k and self.radius and len(self.radius) > 1:
            raise InvalidInput("beside k, radius bounds every scale, so give only one")
        if self.largest_k > MAX_K:
            raise TooLarge(f"k is {self.largest_k}; the limit is {MAX_K}. Use radius instead")
        given = len(self.k or self.radius or ())
        if given > (most := _MOST_CHOICES if self.optimal else MAX_SCALES):
            raise TooLarge(f"there are {given} scales, and the limit is {most}")
        if len(set(self.scales)) < len(self.scales):
            raise InvalidInput(f"give each scale once; got {', '.join(self.scales)}")

    @property
    def largest_k(self) -> int:
        """0 where the scales are radii."""
        return max(self.k or (0,))

    @property
    def scales(self) -> tuple[str, ...]:
        """Their names are letters and digits alone, which every format takes in a field's name."""
        if self.optimal:
            return (OPTIMAL,)
        if self.k:
            return tuple(f"k{k}" for k in self.k)
        spelling = str.maketrans(".-", "pm", "+")
        return tuple(f"r{radius:g}".translate(spelling) for radius in self.radius or ())

    def searched_neighbours(self, points: int) -> int:
        return self.largest_k


def is_optimal(k: object) -> bool:
    return isinstance(k, str) and k == OPTIMAL
