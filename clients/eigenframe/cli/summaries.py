"""Results as text, for people and for programs."""

import json
from dataclasses import fields

import numpy as np

from eigenframe.contract import Array, Axes, CloudResult, Normals, Status


def as_json(result: CloudResult, **extra: str) -> str:
    """One line, with the Python field names. JSON has no NaN, so an undefined value is null."""
    record: dict[str, object] = dict(extra)
    for field in fields(result):
        value = getattr(result, field.name)
        if isinstance(value, np.ndarray):
            value = value.tolist() if np.isfinite(value).all() else None
        record[field.name] = value
    return json.dumps(record, allow_nan=False)


def describe_axes(axes: Axes) -> str:
    # Positions keep five digits of the cloud's size, however far it is from the origin.
    places = int(np.clip(5 - np.floor(np.log10(axes.extents.max() or 1.0)), 0, 20))
    rows = {
        "points": f"{axes.count:,} used, {axes.missing:,} missing",
        "centroid": _numbers(axes.centroid, f".{places}f"),
        "eigenvalues": _numbers(axes.eigenvalues, ".6g"),
        **{f"axis {i + 1}": _numbers(axis, ".6f") for i, axis in enumerate(axes.rotation.T)},
        "quaternion": _numbers(axes.quaternion, ".6f") + "  (x y z w)",
        "box center": _numbers(axes.center, f".{places}f"),
        "box extents": _numbers(axes.extents, f".{places}f"),
        "plane": _numbers(axes.plane, ".8g") + "  (a b c d)" if axes.rank > 1 else "none",
        "rank": f"{axes.rank}" + ", ambiguous: two eigenvalues are tied" * axes.ambiguous,
    }
    return "\n".join(f"  {name:<12} {text}" for name, text in rows.items())


def describe_normals(normals: Normals) -> str:
    counts = np.bincount(normals.status, minlength=len(Status))
    parts = [f"{counts[s]:,} {s.name.lower().replace('_', ' ')}" for s in Status if counts[s]]
    facing = "" if normals.viewpoint is None else f" {tuple(normals.viewpoint.tolist())}"
    return (
        f"{len(normals.status):,} points: {', '.join(parts)}; orientation: {normals.orient}{facing}"
    )


def _numbers(values: Array, style: str) -> str:
    return " ".join(f"{value:>13{style}}" for value in values)
