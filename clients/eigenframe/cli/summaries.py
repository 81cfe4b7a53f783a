"""Results as text, for people and for programs."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING

import numpy as np

from eigenframe.contract import Array, CloudResult, Model
from eigenframe.contract.analyses.axes import Axes
from eigenframe.contract.analyses.localizability import Localizability
from eigenframe.contract.analyses.normals import Normals
from eigenframe.contract.analyses.segments import Segments
from eigenframe.contract.analyses.voxels import Voxels
from eigenframe.formats.results import StatusCounts

if TYPE_CHECKING:
    from eigenframe.formats.tables import Table

_MOST_ROWS = 30
_MOST_COLUMNS = 8


def as_json(result: CloudResult | Model, **extra: object) -> str:
    """One line, with the Python field names. JSON has no NaN, so an undefined value is null."""
    record: dict[str, object] = dict(extra)
    for field in fields(result):
        value = getattr(result, field.name)
        if isinstance(value, np.ndarray):
            value = np.where(np.isfinite(value), value.astype(object), None).tolist()  # type: ignore[call-overload]
        record[field.name] = value
    return json.dumps(record, allow_nan=False)


def describe_axes(axes: Axes) -> str:
    places = _places(axes.extents.max())
    rows = {
        "points": f"{axes.count:,} used, {axes.missing:,} missing",
        "centroid": _numbers(axes.centroid, f".{places}f"),
        "eigenvalues": _numbers(axes.eigenvalues, ".6g"),
        **{f"axis {i + 1}": _numbers(axis, ".6f") for i, axis in enumerate(axes.rotation.T)},
        "quaternion": _numbers(axes.quaternion, ".6f") + "  (x y z w)",
        "box center": _numbers(axes.center, f".{places}f"),
        "box extents": _numbers(axes.extents, f".{places}f"),
        "plane": _numbers(axes.plane, ".8g") + "  (a b c d)" if axes.rank > 1 else "none",
        "rank": f"{axes.rank}"
        + (", ambiguous: the points do not fix the box's axes" if axes.ambiguous else ""),
    }
    return "\n".join(f"  {name:<12} {text}" for name, text in rows.items())


def describe_segments(segments: Segments) -> str:
    places = _places(np.nan_to_num(segments.extents).max(initial=0))
    rows = [f"    label    points rank {'box center':>41} {'box extents':>41}     yaw"]
    yaws = np.degrees(np.arctan2(segments.rotation[:, 1, 0], segments.rotation[:, 0, 0]))
    for i, label in enumerate(segments.labels):
        box = _numbers(np.append(segments.center[i], segments.extents[i]), f".{places}f")
        rows.append(
            f"  {label:>7} {segments.count[i]:>9,} {segments.rank[i]:>4} {box} {yaws[i]:>7.1f}"
        )
    return "\n".join(rows)


def describe_localizability(result: Localizability) -> str:
    rows = [f"  {result.count:,} points used"]
    for motion in ("translation", "rotation"):
        directions, scores = (
            getattr(result, f"{motion}_directions"),
            getattr(result, f"{motion}_scores"),
        )
        for i, (direction, score) in enumerate(zip(directions, scores, strict=True)):
            weak = "  weak" if i < len(getattr(result, f"weak_{motion}s")) else ""
            rows.append(f"  {motion:<12} {_numbers(direction, '.4f')}   score {score:.4f}{weak}")
    return "\n".join(rows)


def _places(size: float) -> int:
    """Positions keep five digits of the cloud's size, however far it is from the origin."""
    return int(np.clip(5 - np.floor(np.log10(size or 1.0)), 0, 20))


def describe_normals(normals: Normals) -> str:
    counts = StatusCounts.among({"status": normals.status})
    return f"{counts.described()}; {describe_signs(normals)}"


def describe_signs(result: Normals | Voxels) -> str:
    facing = "" if result.viewpoint is None else f" {tuple(result.viewpoint.tolist())}"
    return f"orientation: {result.orient}{facing}, {result.orient_evidence}"


def _numbers(values: Array, style: str) -> str:
    return " ".join(f"{value:>13{style}}" for value in values)


def model_as_json(model: Model, labels: list[str], covariance: Array | None = None) -> str:
    derived = {
        "explained_variance_ratio": model.explained_variance_ratio.tolist(),
        "rank": model.rank,
    }
    if covariance is not None:
        derived["covariance"] = covariance.tolist()
    return as_json(model, labels=labels, **derived)


def describe_model(model: Model, table: Table) -> str:
    """Which columns were used, the variance table and the loadings. Long ones are cut short."""
    shares = model.explained_variance_ratio
    rows = zip(model.explained_variance[:_MOST_ROWS], shares, np.cumsum(shares), strict=False)
    names = [_printable(name) for name in table.columns[:_MOST_ROWS]]
    loadings = model.components[:_MOST_COLUMNS].T
    pad = max(9, *map(len, names))
    lines = [
        f"Rows       {model.count:,}",
        f"Variables  {_listed(table.columns)}",
        f"Labels     {_listed(list(table.labels)) or 'none'}",
        f"Rank       {model.rank}",
        "",
        f"{'Component':<{pad}} {'variance':>14} {'share':>9} {'cumulative':>11}",
        *(
            f"{f'PC{i + 1}':<{pad}} {v:>14.7g} {s:>9.2%} {c:>11.2%}"
            for i, (v, s, c) in enumerate(rows)
        ),
        "",
        f"{'Loadings':<{pad}}" + "".join(f"{f'PC{i + 1}':>9}" for i in range(loadings.shape[1])),
        *(
            f"{name:<{pad}}" + "".join(f"{x:>9.4f}" for x in row)
            for name, row in zip(names, loadings, strict=False)
        ),
    ]
    if len(shares) > _MOST_COLUMNS or len(table.columns) > _MOST_ROWS:
        lines.append("(Cut short; --json prints everything.)")
    return "\n".join(lines)


def describe_covariance(matrix: Array, columns: Sequence[str], is_standardised: bool) -> str:
    """In full, with six digits."""
    names = list(map(_printable, columns))
    title = "Correlation" if is_standardised else "Covariance"
    rows = [[title, *names]]
    rows += [[name, *(f"{x:.6g}" for x in row)] for name, row in zip(names, matrix, strict=True)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows]
    return "\n".join(["", *lines])


def _printable(name: str) -> str:
    return name if name.isprintable() else repr(name)


def _listed(names: Sequence[str]) -> str:
    rest = f", ... {_printable(names[-1])} ({len(names)} in all)" if len(names) > _MOST_ROWS else ""
    return ", ".join(map(_printable, names[:_MOST_ROWS] if not rest else names[:3])) + rest
