"""Charts with a marker for each sample: two scores, and T-squared against the residual."""

from __future__ import annotations

from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.transforms import Bbox

from eigenframe.contract import Array, Model, Projection
from eigenframe.contract.outliers import Limits
from eigenframe.formats.files import natural_order
from eigenframe.viz.plots.figures import (
    STYLE,
    Name,
    chart,
    component_title,
    place_names,
    save,
    settle_layout,
    short,
    variable_names,
)

if TYPE_CHECKING:
    from eigenframe.formats.tables import Column

_MAX_ARROWS = 12
_MAX_CLASSES = 20
_MAX_NUMBERED_CLASSES = 10
_MAX_NAMES = 150
_COLOUR_BAR_TICKS = 8
_NO_VALUE = "0.75"
_MAX_VECTOR_MARKERS = 5000
"""More are drawn as pixels, which keeps an SVG or a PDF small."""
_ALL_MARKERS_AREA = 8000
_MARKER_AREAS = (2, 32)
"""In points squared: what the markers share between them, and the least and most for one."""
_LONGEST_ARROW = 0.85
"""As a share of the largest score."""
_ROOM_FOR_NAME = (1.35, 1.15)
"""The chart reaches this many times as far as an arrow's tip, in x and in y."""
_LINEAR_LIMITS = 6
"""An axis turns logarithmic past its limit if an outlier lies more than this many times as far."""


class Marking(NamedTuple):
    """What tells the samples apart."""

    colours: Column | None = None
    names: Array | None = None


@matplotlib.rc_context(STYLE)
def scatter(
    path: Path,
    model: Model,
    scores: Array,
    marking: Marking,
    pair: tuple[int, int] = (0, 1),
    *,
    arrows: bool = False,
) -> None:
    """A `pair` of the `scores` (n, k). With `arrows`, Gabriel's biplot."""
    figure, axes = chart()
    points = scores[:, pair]
    _draw_markers(axes, points, marking.colours)
    tips = _draw_loadings(axes, model, pair, float(np.nanmax(np.abs(points)))) if arrows else []
    axes.set(xlabel=component_title(model, pair[0]), ylabel=component_title(model, pair[1]))
    axes.grid(alpha=0.25)
    captions = []
    if 0 < len(tips) < len(model.mean):
        captions.append(f"arrows: the {len(tips)} longest of {len(model.mean):,}")
    spreads = np.sqrt(model.explained_variance[list(pair)]) if not model.whiten else np.ones(2)
    remoteness = np.hypot(*(points / np.where(spreads > 0, spreads, np.inf)).T)
    _finish(axes, points, marking.names, remoteness, tips, captions)
    save(figure, path)


@matplotlib.rc_context(STYLE)
def outliers(path: Path, projection: Projection, limits: Limits, marking: Marking) -> None:
    """T-squared against the residual, with both limits. Only samples past a limit are named."""
    figure, axes = chart()
    points = np.column_stack([projection.t_squared, projection.residual])
    bounds = np.array([limits.t_squared, limits.residual])
    _draw_markers(axes, points, marking.colours)
    axes.axvline(limits.t_squared, color="C3", linestyle="--", linewidth=1)
    axes.axhline(limits.residual, color="C3", linestyle="--", linewidth=1)
    titles = ["T-squared: distance within the model", "residual: distance from the model"]
    for axis, title, bound, values in zip("xy", titles, bounds, points.T, strict=True):
        if 0 < _LINEAR_LIMITS * bound < np.nanmax(values):
            getattr(axes, f"set_{axis}scale")("symlog", linthresh=bound)
            # This scale's own labels are TeX, which we never parse.
            getattr(axes, f"{axis}axis").set_major_formatter("{x:g}")
            title += ", logarithmic past the limit"
        axes.set(**{f"{axis}label": title})
    axes.margins(0.08)
    axes.set(xlim=(0, None), ylim=(0, None))
    excess = (points / np.where(bounds > 0, bounds, np.inf)).max(axis=1)
    beyond = excess > 1
    caption = (
        f"{beyond.sum():,} of {np.isfinite(excess).sum():,} samples are past a "
        f"{100 * limits.confidence:g}% limit"
    )
    names = None if marking.names is None else marking.names[beyond]
    _finish(axes, points[beyond], names, excess[beyond], [], [caption])
    save(figure, path)


def _finish(
    axes: Any,
    points: Array,
    names: Array | None,
    remoteness: Array,
    tips: list[Name],
    captions: list[str],
) -> None:
    """Name the arrows' tips, and then the points for which there is room, the remotest first."""
    title = axes.set_title(" ", loc="left", fontsize=9, color="0.3")
    settle_layout(axes.figure)
    taken: list[Bbox] = []
    place_names(axes, tips, taken, fontsize=10)
    if names is not None:
        rows = [i for i in np.argsort(-remoteness) if names[i] and np.isfinite(remoteness[i])]
        wanted = (Name(names[i], tuple(points[i])) for i in rows[:_MAX_NAMES])
        placed = place_names(axes, wanted, taken, points, fontsize=7.5, color="0.25")
        if placed < len(rows):
            captions = [*captions, f"{placed} of {len(rows):,} names fit"]
    title.set_text("; ".join(captions))


def _draw_markers(axes: Any, points: Array, colours: Column | None) -> None:
    """A few classes get a marker each and a legend. Other values get a scale of colours."""
    style = {
        "s": float(np.clip(_ALL_MARKERS_AREA / len(points), *_MARKER_AREAS)),
        "alpha": 0.8,
        "linewidths": 0,
        "rasterized": len(points) > _MAX_VECTOR_MARKERS,
    }
    if colours is None:
        axes.scatter(*points.T, **style)
        return
    title = short(colours.name)
    kinds = list(dict.fromkeys(colours.texts))
    if colours.numbers is not None:
        if len(kinds) > _MAX_NUMBERED_CLASSES:
            _draw_on_a_scale(axes, points, colours.numbers, title, style)
            return
        kinds = list(dict.fromkeys(colours.texts[np.argsort(colours.numbers)]))
    if len(kinds) > _MAX_CLASSES:  # Such as dates or batches, whose order means something.
        kinds = sorted(filter(None, kinds), key=lambda text: natural_order(Path(text)))
        ranks = {text: rank for rank, text in enumerate(kinds)}
        values = np.array([ranks.get(text, np.nan) for text in colours.texts])
        ticks = np.linspace(0, len(kinds) - 1, _COLOUR_BAR_TICKS).round().astype(int)
        bar = _draw_on_a_scale(axes, points, values, title, style)
        bar.set_ticks(ticks, labels=[short(kinds[tick]) for tick in ticks])
        return
    handles = [
        axes.scatter(*points[colours.texts == kind].T, marker=marker, **style)
        for kind, marker in zip(kinds, cycle("o^sDvPX"))
    ]
    # A space keeps a name that starts with an underscore from being left out.
    entries = [f" {short(kind) or '(none)'}" for kind in kinds]
    legend = axes.figure.legend(handles, entries, title=title, loc="outside right upper")
    for handle in legend.legend_handles:
        handle.set_sizes([max(_MARKER_AREAS)])


def _draw_on_a_scale(axes: Any, points: Array, values: Array, title: str, style: Any) -> Any:
    known = np.isfinite(values)
    axes.scatter(*points[~known].T, color=_NO_VALUE, **style)
    markers = axes.scatter(*points[known].T, c=values[known], **style)
    return axes.figure.colorbar(markers, label=title)


def _draw_loadings(axes: Any, model: Model, pair: tuple[int, int], reach: float) -> list[Name]:
    """The longest get arrows, whose names are returned. The others are faint lines."""
    loadings = model.components[list(pair)].T
    lengths = np.hypot(*loadings.T)
    tips = loadings * _LONGEST_ARROW * reach / lengths.max()
    order = np.argsort(-lengths, kind="stable")
    others = [[(0, 0), tip] for tip in tips[order[_MAX_ARROWS:]]]
    faint: dict[str, Any] = {"colors": "0.8", "linewidths": 0.4, "zorder": 0}
    axes.add_collection(LineCollection(others, rasterized=len(tips) > _MAX_VECTOR_MARKERS, **faint))
    names = variable_names(model)
    named = []
    for index in order[:_MAX_ARROWS]:
        tip = tuple(tips[index])
        axes.annotate("", tip, (0, 0), arrowprops={"arrowstyle": "->", "color": "0.2"})
        axes.update_datalim([np.multiply(_ROOM_FOR_NAME, tip)])
        named.append(Name(names[index], tip, towards=tip, is_backed=True))
    axes.autoscale_view()
    axes.set_aspect("equal", "datalim")
    return named
