"""What a caller can ask for. Each option is checked here, once, for every back end."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real

import numpy as np

from eigenframe.contract.arrays import Array, finite_array
from eigenframe.contract.errors import InvalidInput

BOXES = ("pca",)
ORIENT_RULES = ("auto", "viewpoint", "up", "none")
OUTPUTS = ("curvature",)
DEFAULT_K = 20
MAX_K = 4096
"""The largest k that is searched for. A k that covers the whole cloud needs no search."""


@dataclass(frozen=True, eq=False, kw_only=True)
class AxesOptions:
    box: str = "pca"
    reference: Array | None = None
    ddof: int = 1

    def __post_init__(self) -> None:
        check_choice("box", self.box, BOXES)
        check_choice("ddof", self.ddof, (0, 1))
        object.__setattr__(self, "ddof", int(self.ddof))
        if self.reference is not None:
            reference = finite_array(self.reference, "reference", (3, 3))
            skewed = np.abs(reference.T @ reference - np.eye(3)).max() > 1e-2
            if skewed or np.linalg.det(reference) < 0:
                raise InvalidInput(
                    "reference must be a rotation (orthonormal, determinant +1), "
                    f"got {reference.tolist()}"
                )
            object.__setattr__(self, "reference", reference)


@dataclass(frozen=True, eq=False, kw_only=True)
class NormalsOptions:
    k: int | None = None
    radius: float | None = None
    orient: str = "auto"
    viewpoint: Array | None = None
    up: Array | None = None
    outputs: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.k is not None and not (isinstance(self.k, Integral) and 3 <= self.k < 2**31):
            raise InvalidInput(
                f"k must be an integer of at least 3 and below 2**31, got {self.k!r}: "
                "a plane needs three points, and k counts the point itself"
            )
        if self.radius is not None and not (
            isinstance(self.radius, Real) and 0 < self.radius < inf
        ):
            raise InvalidInput(f"radius must be a positive, finite number, got {self.radius!r}")
        check_choice("orient", self.orient, ORIENT_RULES)
        for name in ("viewpoint", "up"):
            if (vector := getattr(self, name)) is not None:
                object.__setattr__(self, name, finite_array(vector, name, (3,)))
                if self.orient not in ("auto", name):
                    raise InvalidInput(f"{name} has no effect with orient={self.orient!r}")
        if self.up is not None and self.viewpoint is not None:
            raise InvalidInput("give viewpoint or up, not both")
        if self.up is not None and not self.up.any():
            raise InvalidInput("up must be a direction, got (0, 0, 0)")
        if not isinstance(self.outputs, list | tuple | set):
            raise InvalidInput(f"outputs must be a list of names, got {self.outputs!r}")
        for output in self.outputs:
            check_choice("each of outputs", output, OUTPUTS)


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if not np.isscalar(value) or value not in choices:
        raise InvalidInput(f"{name} must be one of {list(choices)}, got {value!r}")
