"""Checks that turn what callers pass into well-formed arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from eigenframe.contract.errors import InvalidInput

Array: TypeAlias = NDArray[Any]


def real_array(value: Any, name: str) -> Array:
    """`value` as native float32 or float64, copied only if it is neither. Masked means NaN."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InvalidInput(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "fiu":
        found = f"dtype {array.dtype}" if array.ndim else type(value).__name__
        raise InvalidInput(f"{name} must be an array of real numbers, got {found}")
    single = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    array = array.astype(np.float32 if single else np.float64, copy=False)
    if hasattr(value, "filled"):
        array = np.where(np.ma.getmaskarray(value), np.nan, array)
    return array


def finite_array(value: Any, name: str, shape: tuple[int, ...]) -> Array:
    """A small float64 array of exactly `shape`, with no NaN or infinity."""
    array = real_array(value, name)
    if array.shape != shape:
        raise InvalidInput(f"{name} must have shape {shape}, got {array.shape}")
    if not np.isfinite(array).all():
        raise InvalidInput(f"{name} must be finite, got {array.tolist()}")
    return np.array(array, np.float64, order="C")
