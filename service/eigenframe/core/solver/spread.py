"""Data in parts that lie elsewhere: in files, or on other machines."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from eigenframe.contract import Array
from eigenframe.core.blas import serial_blas
from eigenframe.core.solver.centred import Add, Centred

Fold: TypeAlias = Callable[[Callable[[Any], Any], Callable[[Any, Any], Any]], Any]
"""fold(work, combine) runs `work` on each part, where it is, and combines the results in order."""


@dataclass(frozen=True)
class Spread:
    """A centred matrix whose every sum is a pass over the parts."""

    fold: Fold
    centred: Callable[[Any], Centred]
    shape: tuple[int, int]

    def sum(self, add: Add, shape: tuple[int, int]) -> Array:
        centred = self.centred

        def sum_part(part: Any) -> Any:
            with serial_blas():
                matrix = centred(part)
                return matrix.sum(add, shape) if matrix.shape[0] else 0.0

        total: Array = self.fold(sum_part, operator.add)
        return total
