"""The kinds of value that an option can have. Each turns what a caller gives into one form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from numbers import Integral, Real
from typing import Any, Protocol

import numpy as np

from eigenframe.contract.arrays import Array, finite_array, numeric_array, real_array
from eigenframe.contract.cloud import as_cloud
from eigenframe.contract.errors import InvalidInput
from eigenframe.contract.viewpoints import as_viewpoints

_SKEW_OF_A_ROTATION = 1e-2
"""Allows for one that was typed with three digits."""


class Kind(Protocol):
    def coerce(self, name: str, value: Any) -> Any:
        """Raises InvalidInput, with the option's `name` and the value."""


@dataclass(frozen=True)
class Choice:
    choices: tuple[str, ...] | tuple[int, ...]

    def coerce(self, name: str, value: Any) -> Any:
        check_choice(name, value, self.choices)
        return type(self.choices[0])(value)


class Switch:
    def coerce(self, name: str, value: Any) -> bool:
        check_choice(name, value, (False, True))
        return bool(value)


@dataclass(frozen=True)
class Count:
    least: int
    reason: str

    def coerce(self, name: str, value: Any) -> int:
        if not (isinstance(value, Integral) and self.least <= int(value) < 2**31):
            raise InvalidInput(
                f"{name} must be an integer of at least {self.least} and below 2**31, "
                f"got {value!r}: {self.reason}"
            )
        return int(value)


@dataclass(frozen=True)
class Positive:
    least: float = 0.0

    def coerce(self, name: str, value: Any) -> float:
        check_positive(name, value)
        if value < self.least:
            raise InvalidInput(f"{name} must be at least {self.least:g}, got {value!r}")
        return float(value)


@dataclass(frozen=True)
class Share:
    below: float

    def coerce(self, name: str, value: Any) -> float:
        if not (isinstance(value, Real) and 0 <= float(value) < self.below):
            raise InvalidInput(
                f"{name} must be a share of at least 0 and below {self.below:g}, "
                f"such as 0.01 for 1%, got {value!r}"
            )
        return float(value)


@dataclass(frozen=True)
class Several:
    """One value of a kind, or a list of them."""

    each: Kind

    def coerce(self, name: str, value: Any) -> tuple[Any, ...]:
        values = value.tolist() if isinstance(value, np.ndarray) else value
        if not is_list(values):
            values = [values]
        if not values:
            raise InvalidInput(f"{name} is an empty list")
        return tuple(self.each.coerce(name, item) for item in values)


@dataclass(frozen=True)
class Names:
    """Some of the `choices`, each once. A name among the `groups` stands for several."""

    choices: tuple[str, ...]
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def coerce(self, name: str, value: Any) -> tuple[str, ...]:
        if not isinstance(value, list | tuple | set):
            raise InvalidInput(f"{name} must be a list of names, got {value!r}")
        for item in value:
            check_choice(f"each of {name}", item, (*self.choices, *self.groups))
        return tuple(dict.fromkeys(n for item in value for n in self.groups.get(item, (item,))))


class Position:
    """A point in the cloud's coordinates."""

    def coerce(self, name: str, value: Any) -> Array:
        return finite_array(value, name, (3,))


class Viewpoints(Position):
    """One position, or one for each of the cloud's points."""

    def coerce(self, name: str, value: Any) -> Array:
        return as_viewpoints(value, name)


class Direction:
    def coerce(self, name: str, value: Any) -> Array:
        direction = finite_array(value, name, (3,))
        if not direction.any():
            raise InvalidInput(f"{name} must be a direction, got (0, 0, 0)")
        return direction


class Points:
    """Anything that can be a cloud, as (M, 3) points in the cloud's coordinates."""

    def coerce(self, name: str, value: Any) -> Array:
        try:
            return as_cloud(value).points
        except InvalidInput as error:
            raise InvalidInput(f"{name}: {error}") from None


class Vectors:
    """A direction for each of the cloud's points, of any length, or NaN."""

    def coerce(self, name: str, value: Any) -> Array:
        vectors = real_array(value, name)
        if vectors.ndim not in (2, 3) or vectors.shape[-1] != 3:
            raise InvalidInput(f"{name} must have shape (N, 3) or (H, W, 3), got {vectors.shape}")
        return vectors.reshape(-1, 3)


class Labels:
    def coerce(self, name: str, value: Any) -> Array:
        return as_labels(value, name)


class Text:
    def coerce(self, name: str, value: Any) -> str:
        if not isinstance(value, str):
            raise InvalidInput(f"{name} must be a string, got {value!r}")
        return value


@dataclass(frozen=True)
class Rotations:
    """One 3x3 rotation, or (R, 3, 3) of them."""

    several: bool

    def coerce(self, name: str, value: Any) -> Array:
        array = numeric_array(value, name)
        rotations = finite_array(array, name, (array.size // 9, 3, 3) if self.several else (3, 3))
        products = np.swapaxes(rotations, -1, -2) @ rotations
        skewed = np.abs(products - np.eye(3)).max(axis=(-1, -2)) > _SKEW_OF_A_ROTATION
        if (bad := skewed | (np.linalg.det(rotations) < 0)).any():
            raise InvalidInput(
                f"{name} must be a rotation (orthonormal, determinant +1), "
                f"got {rotations[bad][0].tolist()}"
            )
        return rotations


def as_labels(values: Any, name: str) -> Array:
    """As int64. Files often keep labels as floats, where NaN means none."""
    labels = numeric_array(values, name)
    if labels.ndim != 1:
        raise InvalidInput(f"{name} must hold one integer for each point, got shape {labels.shape}")
    if labels.dtype.kind == "f":
        labels = np.where(np.isnan(labels), -1, labels)
    if labels.dtype.kind == "f" or labels.dtype == np.uint64:
        bad = (labels != np.floor(labels)) | (np.abs(labels) >= 2.0**63)
        if bad.any():
            raise InvalidInput(f"{name} must be integers; row {bad.argmax()} is {labels[bad][0]}")
    return np.ascontiguousarray(labels, np.int64)


def is_list(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, list | tuple | range)


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if not (isinstance(value, (str, int)) or np.isscalar(value)) or value not in choices:
        raise InvalidInput(f"{name} must be one of {list(choices)}, got {value!r}")


def check_positive(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < inf):
        raise InvalidInput(f"{name} must be a positive, finite number, got {value!r}")
