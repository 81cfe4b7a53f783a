"""What all charts share: their style, their file, and names that do not cover one another."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from eigenframe.contract import Array, Model
from eigenframe.formats.images import write_image
from eigenframe.formats.outputs import IMAGE_FORMATS, written_whole

# Users' text stays text: no TeX between dollar signs.
STYLE: Any = {"text.parse_math": False, "text.usetex": False, "font.size": 11}

_MAX_CHARACTERS = 32
_PLACES = ((1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1))
_ACROSS = {1: "left", 0: "center", -1: "right"}
_UP = {1: "bottom", 0: "center", -1: "top"}
_GAP_POINTS = 3
_CLEAR_PIXELS = 2
_BACKING = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}


class Name(NamedTuple):
    text: str
    at: tuple[float, float]
    towards: tuple[float, float] = (1, 1)
    """The side of its point where it would rather stand."""
    is_backed: bool = False
    """It stands out from the markers below it."""


def chart(width: float = 7.5, height: float = 5.5, **grid: Any) -> tuple[Figure, Any]:
    figure = Figure((width, height), dpi=130, layout="constrained")
    FigureCanvasAgg(figure)
    return figure, figure.subplots(**grid)


def save(figure: Figure, path: Path) -> None:
    if path.suffix.lower() in IMAGE_FORMATS:
        canvas = FigureCanvasAgg(figure)
        canvas.draw()  # type: ignore[no-untyped-call]
        write_image(path, np.asarray(canvas.buffer_rgba())[..., :3])  # type: ignore[no-untyped-call]
    else:
        with written_whole(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower())


def short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MAX_CHARACTERS else text[: _MAX_CHARACTERS - 1] + "…"


def component_title(model: Model, index: int) -> str:
    return f"PC{index + 1} ({model.explained_variance_ratio[index]:.1%} of variance)"


def variable_names(model: Model) -> list[str]:
    return list(model.columns) or [str(i + 1) for i in range(len(model.mean))]


def settle_layout(figure: Figure) -> None:
    """Nothing moves after this, so names can be placed by their size on the page."""
    figure.draw_without_rendering()
    figure.set_layout_engine("none")


def place_names(
    axes: Any, names: Iterable[Name], taken: list[Bbox], markers: Array | None = None, **style: Any
) -> int:
    """Write each beside its point, where it covers no `taken` box and none of the `markers` (n, 2).

    Returns how many found room.
    """
    frame = axes.get_window_extent()
    spots = np.empty((0, 2)) if markers is None else axes.transData.transform(markers)
    before = len(taken)
    for name in names:
        backing = _BACKING if name.is_backed else None
        label = axes.annotate(
            short(name.text), name.at, (0, 0), textcoords="offset points", bbox=backing, **style
        )
        for x, y in sorted(
            _PLACES, key=lambda place: -np.dot(place, name.towards) / np.hypot(*place)
        ):
            label.set(position=(_GAP_POINTS * x, _GAP_POINTS * y), ha=_ACROSS[x], va=_UP[y])
            box = label.get_window_extent()
            is_inside = frame.contains(*box.min) and frame.contains(*box.max)
            room = box.padded(_CLEAR_PIXELS)
            if is_inside and not (room.count_overlaps(taken) or room.count_contains(spots)):
                taken.append(box)
                break
        else:
            label.remove()
    return len(taken) - before
