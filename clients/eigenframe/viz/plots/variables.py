"""A chart of the loadings: curves for a spectrum, and bars for other variables."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np

from eigenframe.contract import Array, Model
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

_MAX_NAMED_BARS = 40
_FEWEST_IN_A_CURVE = 12
_NAMED_PEAKS = 8
_PANEL_INCHES = 1.9
_BAR_INCHES = 0.22
_NUMBERED = re.compile(r"(\D*?)(-?\d+(?:[.,]\d+)?)(.*)")


@matplotlib.rc_context(STYLE)
def loadings(path: Path, model: Model, components: Sequence[int]) -> None:
    """A panel for each of the `components`."""
    names = variable_names(model)
    scale = _scale_of(names)
    if scale is None and len(names) <= _MAX_NAMED_BARS:
        save(_named_bars(model, components, names), path)
        return
    height = 0.8 + _PANEL_INCHES * len(components)
    figure, grid = chart(9, height, nrows=len(components), sharex=True, squeeze=False)
    places, title = scale or (np.arange(len(names)) + 1, "variable, in the table's order")
    panels = list(zip(grid.flat, components, strict=True))
    for axes, index in panels:
        axes.axhline(0, color="0.6", linewidth=0.6)
        if scale is None:
            axes.vlines(places, 0, model.components[index], linewidth=1.2)
        else:
            axes.plot(places, model.components[index])
        axes.set_title(component_title(model, index), loc="left", fontsize=10)
        axes.set(ylabel="loading")
        axes.margins(0.02, 0.2)
    grid[-1, 0].set(xlabel=title)
    if scale is None:
        settle_layout(figure)
        for axes, index in panels:
            _name_peaks(axes, model.components[index], names)
    elif places[0] > places[-1]:  # As wavenumbers are drawn.
        grid[0, 0].invert_xaxis()
    save(figure, path)


def _scale_of(names: list[str]) -> tuple[Array, str] | None:
    """The places and the title of variables that are named by ordered numbers, as "400 nm" is."""
    parts = [match.groups() for match in map(_NUMBERED.fullmatch, names) if match]
    affixes = {(before, after) for before, _, after in parts}
    if len(parts) < max(len(names), _FEWEST_IN_A_CURVE) or len(affixes) > 1:
        return None
    before, after = affixes.pop()
    places = np.array([number.replace(",", ".") for _, number, _ in parts], float)
    places = np.abs(places) if before else places  # In "band-3" the sign is a hyphen.
    steps = np.diff(places)
    # Q1, Q2 and so on only count separate variables, unless they are too many to name.
    only_count = before and places[0] in (0, 1) and (steps == 1).all()
    if not ((steps > 0).all() or (steps < 0).all()) or (
        only_count and len(names) <= _MAX_NAMED_BARS
    ):
        return None
    return places, short(f"{before.strip('_ ')} {after.strip('_ ')}") or "variable"


def _named_bars(model: Model, components: Sequence[int], names: list[str]) -> Any:
    size = 2.5 + _PANEL_INCHES * len(components), 1.8 + _BAR_INCHES * len(names)
    figure, grid = chart(*size, ncols=len(components), sharex=True, sharey=True, squeeze=False)
    for axes, index in zip(grid.flat, components, strict=True):
        axes.barh(range(len(names)), model.components[index])
        axes.axvline(0, color="0.6", linewidth=0.6)
        axes.set_title(component_title(model, index).replace(" (", "\n("), fontsize=10)
        axes.set(xlabel="loading")
        axes.grid(axis="y", alpha=0.25)
    grid[0, 0].set_yticks(range(len(names)), [short(name) for name in names], fontsize=9)
    grid[0, 0].set_ylim(len(names) - 0.3, -0.7)
    return figure


def _name_peaks(axes: Any, component: Array, names: list[str]) -> None:
    peaks = [
        Name(names[i], (float(i + 1), component[i]), towards=(0, component[i]), is_backed=True)
        for i in np.argsort(-np.abs(component))[:_NAMED_PEAKS]
    ]
    axes.scatter(*np.transpose([peak.at for peak in peaks]), s=12, color="C1", zorder=3)
    place_names(axes, peaks, [], fontsize=8)
