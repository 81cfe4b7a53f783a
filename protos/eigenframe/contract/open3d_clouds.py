"""Open3D's clouds and meshes as arrays, and fitted normals as one of its clouds."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from eigenframe.contract.arrays import Array, numeric_array
from eigenframe.contract.columns import NORMAL_FIELDS
from eigenframe.contract.errors import InvalidInput, needs_extra

GICP_THINNESS = 1e-3
"""The variance along the normal in Segal, Haehnel and Thrun's Generalized-ICP. Across, it is 1."""
_FIELDS_OF = {"normals": NORMAL_FIELDS, "colors": ("red", "green", "blue")}


def legacy_fields(source: Any) -> dict[str, Array]:
    """The normals and colours of an `open3d.geometry.PointCloud`. Anything else has none."""
    present = (name for name in _FIELDS_OF if getattr(source, f"has_{name}", bool)())
    return _as_fields({name: np.asarray(getattr(source, name)) for name in present})


def tensor_columns(tensors: Any) -> tuple[Array, dict[str, Array]]:
    """The positions in an Open3D `TensorMap`, and its other attributes as fields."""
    arrays = {name: numeric_array(tensor, name) for name, tensor in tensors.items()}
    return arrays.pop("positions", np.empty((0, 3))), _as_fields(dict(sorted(arrays.items())))


def _as_fields(attributes: Mapping[str, Array]) -> dict[str, Array]:
    """Under the names and in the shapes that a file's fields have."""
    fields: dict[str, Array] = {}
    for name, values in attributes.items():
        table = values.reshape(len(values), prod(values.shape[1:]))
        if name in _FIELDS_OF and table.shape[1] == 3:
            fields.update(zip(_FIELDS_OF[name], table.T, strict=True))
        else:
            fields[name] = table[:, 0] if table.shape[1] == 1 else table
    return fields


def for_registration(points: Array, normals: Array) -> Any:
    """An `open3d.geometry.PointCloud` of the rows that have a normal."""
    if len(points) != len(normals):
        raise InvalidInput(
            f"the cloud has {len(points)} points, but there are {len(normals)} normals; give the "
            "cloud that they were fitted to, or the queries if there were any"
        )
    with needs_extra("viz", "to_open3d"):
        import open3d

    usable = np.isfinite(normals).all(axis=1) & np.isfinite(points).all(axis=1)
    points = np.compress(usable, points, axis=0).astype(float)
    normals = np.compress(usable, normals, axis=0).astype(float)
    # A sample covariance would not do: that of a flat patch is singular, and GICP inverts it.
    covariances = np.eye(3) - (1 - GICP_THINNESS) * normals[:, :, None] * normals[:, None, :]
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    cloud.normals = open3d.utility.Vector3dVector(normals)
    cloud.covariances = open3d.utility.Matrix3dVector(covariances)
    return cloud
