"""Checks that turn what callers pass into well-formed arrays."""

import math
from collections.abc import Sized
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from eigenframe.contract.errors import InvalidInput

Array: TypeAlias = NDArray[Any]


def numeric_array(value: Any, name: str) -> Array:
    """`value` as real numbers, in its own type. Masked values, None and NA become NaN."""
    if type(value) is np.ndarray and value.dtype.kind in "fiub":  # Most are, and need no more.
        return value
    try:
        array = _values_of(value)
        if array.dtype == object and array.ndim:
            array = array.astype(float)
    except (TypeError, ValueError, RuntimeError) as error:
        problem = _ragged(value) or error
        raise InvalidInput(f"{name} must be a rectangular array of numbers: {problem}") from None
    if array.dtype.kind not in "fiub":
        kind = f"dtype {array.dtype}" if array.ndim else type(value).__name__
        raise InvalidInput(f"{name} must be an array of real numbers, got {kind}")
    if hasattr(value, "filled"):
        array = np.where(np.ma.getmaskarray(value), np.nan, array)
    return array


def is_dask_array(value: Any) -> bool:
    return hasattr(value, "__dask_graph__") and hasattr(value, "rechunk")


def float_type(array: Array) -> type:
    return np.float32 if array.dtype.kind == "f" and array.dtype.itemsize <= 4 else np.float64


def rounding_of(array: Array) -> float:
    """The relative error that storing a value in this array may have added."""
    return 2.0**-24 if float_type(array) is np.float32 else 2.0**-52


def real_array(value: Any, name: str) -> Array:
    """`value` as native float32 or float64, copied only if it is neither."""
    array = numeric_array(value, name)
    return array.astype(float_type(array), copy=False)


def finite_array(value: Any, name: str, shape: tuple[int, ...]) -> Array:
    """A float64 array of exactly `shape`, with no NaN or infinity."""
    array = numeric_array(value, name)
    if array.shape != shape:
        raise InvalidInput(f"{name} must have shape {shape}, got {array.shape}")
    array = (
        np.asarray(array, np.float64, "C") if array.flags.writeable else array.astype(float, "C")
    )
    if not all_finite(array):
        raise InvalidInput(f"{name} must be finite, got {array[~np.isfinite(array)][0]} in it")
    return array


def all_finite(values: Array | float) -> bool:
    if isinstance(values, float):
        return math.isfinite(values)
    finite = np.isfinite(values)
    return bool(np.count_nonzero(finite) == finite.size)  # On few values, a third of `all`'s time.


def _values_of(value: Any) -> Array:
    if hasattr(value, "isna"):
        return _pandas_values(value)
    if hasattr(value, "detach"):  # PyTorch hands over no tensor that carries gradients.
        value = value.detach()
    if hasattr(value, "cpu") and hasattr(value, "numpy"):  # A tensor of PyTorch or Open3D.
        value = value.cpu().numpy()
    return np.asarray(value)


def _pandas_values(value: Any) -> Array:
    """NumPy would turn nullable columns into Python objects, and then fail at `pd.NA`."""
    types = list(value.dtypes) if value.ndim == 2 else [value.dtype]
    if not hasattr(value, "to_numpy") or all(
        isinstance(t, np.dtype) and t.kind != "O" for t in types
    ):
        return np.asarray(value)
    if all(kind.kind in "fiub" for kind in types):
        return np.asarray(value.to_numpy(float, na_value=np.nan))
    return np.where(value.isna(), np.nan, value.to_numpy(object))


def _ragged(rows: Any) -> str | None:
    if isinstance(rows, list | tuple) and all(isinstance(row, Sized) for row in rows):
        for number, row in enumerate(rows):
            if len(row) != len(rows[0]):
                return f"row {number} has {len(row)} values, but row 0 has {len(rows[0])}"
    return None
