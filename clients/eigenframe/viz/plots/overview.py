"""A chart of a model's variances, and sheets of images."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from eigenframe.contract import Array, Model
from eigenframe.viz.plots.figures import STYLE, chart, save

_MAX_BARS = 40
_PICTURE_ASPECTS = (0.25, 2)
_TITLE_INCHES = 0.35
_GREY_AS_COLOUR = {1: [0, 0, 0], 2: [0, 0, 0, 1]}
"""By the number of channels: which to show as red, green, blue and alpha."""


@matplotlib.rc_context(STYLE)
def scree(path: Path, model: Model, marks: Sequence[int] = ()) -> None:
    """Each component's share of the variance and the running total, spelled out at `marks`."""
    figure, axes = chart(height=4.5)
    shares = model.explained_variance_ratio
    numbers = np.arange(len(shares)) + 1
    totals = np.cumsum(shares)
    few = len(shares) <= _MAX_BARS
    axes.bar(numbers, shares, 0.8 if few else 1.0, label="each component")
    axes.plot(numbers, totals, "o-" if few else "-", color="C1", label="cumulative")
    for k in marks:
        axes.plot(k, totals[k - 1], "o", color="C1")
        axes.annotate(
            f"k = {k}\n{totals[k - 1]:.2%}",
            (k, totals[k - 1]),
            (2, -30),
            textcoords="offset points",
        )
    axes.set(xlabel="component", ylabel="share of variance", ylim=(0, 1.04))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="center right")
    save(figure, path)


@matplotlib.rc_context(STYLE)
def sheet(path: Path, pictures: Sequence[tuple[str, Array]], columns: int, inches: float) -> None:
    """Titled (height, width, channels) pictures with values from 0 to 1, `inches` wide each."""
    rows = ceil(len(pictures) / columns)
    _, first_picture = pictures[0]
    height, width, _ = first_picture.shape
    tall = inches * float(np.clip(height / width, *_PICTURE_ASPECTS)) + _TITLE_INCHES
    figure, grid = chart(columns * inches, rows * tall, nrows=rows, ncols=columns, squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, (title, picture) in zip(grid.flat, pictures, strict=False):
        shown = picture[..., _GREY_AS_COLOUR.get(picture.shape[2], slice(None))]
        axes.imshow(np.clip(shown, 0, 1))
        axes.set_title(title, fontsize=10)
    save(figure, path)
