"""PCA of a matrix: what is asked, and what comes back. Inside, a sample is always a row."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import InitVar, dataclass, field
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from eigenframe.contract.arrays import Array, finite_array, numeric_array
from eigenframe.contract.columns import column_names, matched_columns, table_values
from eigenframe.contract.errors import InvalidInput
from eigenframe.contract.kinds import check_choice

SAMPLES = ("rows", "columns")
MISSING_RULES = ("error", "drop")

Block: TypeAlias = tuple[Array, Array | None]
"""Some rows, with their weights if there are any."""


@dataclass(frozen=True, eq=False, kw_only=True)
class FitOptions:
    components: int | None = None
    variance: float | None = None
    center: bool = True
    mean: Array | None = None
    standardize: bool = False
    whiten: bool = False
    ddof: int = 1
    missing: str = "error"
    samples: str = "rows"

    def __post_init__(self) -> None:
        count = self.components
        share = self.variance
        if count is not None and not (isinstance(count, (int, Integral)) and 1 <= count < 2**31):
            hint = "; for a share, use variance" if isinstance(count, float) else ""
            raise InvalidInput(f"components must be a positive integer, got {count!r}{hint}")
        if share is not None and not (isinstance(share, Real) and 0 < share <= 1):
            raise InvalidInput(f"variance must be a share above 0 and at most 1, got {share!r}")
        if count is not None and share is not None:
            raise InvalidInput("give components or variance, not both")
        for name, kind in (
            ("center", bool),
            ("standardize", bool),
            ("whiten", bool),
            ("ddof", int),
        ):
            value = getattr(self, name)
            if type(value) is not kind or value not in (0, 1):
                check_choice(name, value, (kind(0), kind(1)))
                object.__setattr__(self, name, kind(value))
        check_choice("missing", self.missing, MISSING_RULES)
        check_choice("samples", self.samples, SAMPLES)
        if self.mean is not None:
            if not self.center:
                raise InvalidInput("mean has no effect with center=False")
            mean = numeric_array(self.mean, "mean").ravel()
            object.__setattr__(self, "mean", finite_array(mean, "mean", mean.shape))


@dataclass(eq=False, kw_only=True)
class Model:
    """k components of d variables. A sample x has the scores components @ ((x - mean) / scale).

    Attributes:
        mean: (d,) in the variables' units.
        scale: (d,) ones, or each variable's spread if the fit standardised.
        components: (k, d) orthonormal rows.
        explained_variance: (k,) of the scores before any whitening, descending and never negative.
        total_variance: Of all d variables after scaling, whatever k is.
        count: Samples used.
        dropped: Samples left out for missing values.
        whiten: Scores are divided by their spread.
        samples: "rows" or "columns": how `project` takes samples, and `reconstruct` returns them.
        constant_columns: Positions of the variables that were left unscaled, as they do not vary.
        columns: The variables' d names, if they have any. They stay with the client.
    """

    mean: Array
    scale: Array
    components: Array
    explained_variance: Array
    total_variance: float
    count: int
    dropped: int = 0
    whiten: bool = False
    samples: str = "rows"
    constant_columns: Array = field(default_factory=lambda: np.empty(0, np.int64))
    columns: tuple[str, ...] = ()
    _from_solver: InitVar[bool] = False
    """Its arrays are well-formed already, and checking them would be a fifth of a small fit."""

    def __post_init__(self, _from_solver: bool) -> None:
        if _from_solver:
            return
        shape = numeric_array(self.components, "model.components").shape
        if len(shape) != 2 or 0 in shape:
            raise InvalidInput(f"model.components must have shape (k, d), got {shape}")
        shapes = {"mean": shape[1:], "scale": shape[1:], "explained_variance": shape[:1]}
        for name, wanted in {**shapes, "components": shape}.items():
            setattr(self, name, finite_array(getattr(self, name), f"model.{name}", wanted))
        if np.count_nonzero(self.scale <= 0) or np.count_nonzero(self.explained_variance < 0):
            raise InvalidInput("a model's scale must be positive and its variances not negative")
        if len(self.columns) not in (0, shape[1]):
            raise InvalidInput(f"the model names {len(self.columns)} of its {shape[1]} columns")
        check_choice("model.samples", self.samples, SAMPLES)

    @property
    def explained_variance_ratio(self) -> Array:
        """(k,) each variance's share of `total_variance`."""
        return self.explained_variance / (self.total_variance or 1.0)

    @property
    def rank(self) -> int:
        """How many of the k variances are not zero."""
        return int(np.count_nonzero(self.explained_variance))

    @property
    def notes(self) -> list[str]:
        """What a person should know of this fit."""
        names = [repr(self.columns[i]) if self.columns else str(i) for i in self.constant_columns]
        notes = [f"column {name} is constant, so it was not standardised" for name in names]
        if self.dropped:
            notes.append(f"{self.dropped} samples with missing values were dropped")
        return notes


@dataclass(eq=False, kw_only=True)
class Projection:
    """n samples under a model of k components.

    Attributes:
        scores: (n, k), or (k, n) if the model takes samples as columns.
        t_squared: (n,) Hotelling's T-squared, over the components whose variance is not zero.
        residual: (n,) the distance from each centred, scaled sample to the components' span.
    """

    scores: Array
    t_squared: Array
    residual: Array


def as_rows(matrix: Any, samples: str, name: str) -> Array:
    """`matrix` with a sample a row. It keeps its number type, so a large one is not copied."""
    array = numeric_array(matrix, name)
    if array.ndim != 2 or 0 in array.shape:
        hint = "; one sample is [sample]" if array.ndim == 1 and array.size else ""
        raise InvalidInput(
            f"{name} must be a matrix that is not empty, got shape {array.shape}{hint}"
        )
    return array if samples == "rows" else array.T


def as_variables(
    matrix: Any, samples: str, name: str, like: Sequence[str] = ()
) -> tuple[Array, tuple[str, ...]]:
    """`as_rows`, and the variables' names if it is a table. With `like`, those variables."""
    if hasattr(matrix, "to_frame"):  # A Series is one sample, which names its variables.
        matrix = matrix.to_frame().T
    elif samples == "columns" and hasattr(matrix, "iloc"):  # The index names the variables.
        matrix = matrix.T
    elif samples == "columns" or column_names(matrix) is None:
        return as_rows(matrix, samples, name), ()
    values = matched_columns(matrix, like, name) if like else table_values(matrix, name)
    return as_rows(values, "rows", name), tuple(like or column_names(matrix) or ())


def row_blocks(matrix: Any, samples: str) -> Any:
    """A Dask array with a sample a row, and whole rows in each block."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiub":
        raise InvalidInput(
            f"the array must be a matrix of numbers, got {matrix.shape} of {matrix.dtype}"
        )
    rows = matrix if samples == "rows" else matrix.T
    return rows if rows.numblocks[1] == 1 else rows.rechunk({0: "auto", 1: -1})


def as_weights(weights: Any, count: int | None = None) -> Array:
    array = numeric_array(weights, "weights").astype(float, copy=False)
    if array.ndim != 1 or count not in (None, len(array)):
        raise InvalidInput(f"weights must hold one number for each sample, got shape {array.shape}")
    if not (good := np.isfinite(array) & (array >= 0)).all():
        bad = good.argmin()
        raise InvalidInput(
            f"weights must be finite and not negative; weights[{bad}] is {array[bad]}"
        )
    return array


@dataclass
class Blocks(Iterable[Block]):
    """Each block as rows, beside its share of the weights. Tables match the first by name."""

    source: Iterable[Any]
    weights: Array | None
    samples: str
    columns: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Block]:
        seen = 0
        width = None
        for number, block in enumerate(self.source):
            name = f"block {number}"
            if column_names(block) is None and not hasattr(block, "to_frame"):
                block = numeric_array(block, name)
            if len(block.shape) == 2 and 0 in block.shape:
                continue
            rows, columns = as_variables(block, self.samples, name, like=self.columns)
            if width is None:
                width = rows.shape[1]
                self.columns = columns
            if rows.shape[1] != width:
                raise InvalidInput(f"{name} has {rows.shape[1]} variables, the first has {width}")
            yield rows, self._weights_of(seen, len(rows))
            seen += len(rows)
        if self.weights is not None:
            as_weights(self.weights, seen)

    def _weights_of(self, start: int, count: int) -> Array | None:
        if self.weights is None:
            return None
        return as_weights(self.weights[start : start + count], count)


def check_width(rows: Array, width: int, name: str, unit: str) -> None:
    if rows.shape[1] != width:
        raise InvalidInput(
            f"{name} has {rows.shape[1]} values a sample, but the model has {width} {unit}"
        )
