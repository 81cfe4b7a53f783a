"""What a caller can say about a cloud file, where the file does not say it."""

import re
from dataclasses import dataclass, replace
from typing import Any

from eigenframe.contract import Array, Cloud, InvalidInput
from eigenframe.contract.arrays import numeric_array
from eigenframe.contract.depth import as_intrinsics
from eigenframe.contract.filters import as_conditions
from eigenframe.contract.kinds import check_choice, check_positive

PRECISIONS = ("float32", "float64")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The options of `read_cloud`."""

    columns: int | str | None = None
    dtype: str | None = None
    encoding: str | None = None
    topic: str | None = None
    camera_info: str | None = None
    sensor_frame: str | None = None
    intrinsics: Any = None
    """Becomes the rows of the 3x3 matrix."""
    depth_scale: float | None = None
    lengths: bool = False
    keep_zeros: bool = False
    keep_withheld: bool = False
    keep: Any = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "keep", as_conditions(self.keep))
        if self.dtype is not None:
            check_choice("dtype", self.dtype, PRECISIONS)
        if self.intrinsics is not None:
            object.__setattr__(self, "intrinsics", _camera_matrix(self.intrinsics).tolist())
        if self.depth_scale is not None:
            check_positive("depth_scale", self.depth_scale)

    def applied_to(self, cloud: Cloud) -> Cloud:
        """The options that mean the same in every format."""
        if not (self.lengths or self.keep_zeros or self.keep_withheld or self.keep):
            return cloud
        return replace(
            cloud,
            in_degrees=cloud.in_degrees and not self.lengths,
            keep_zeros=cloud.keep_zeros or bool(self.keep_zeros),
            keep_withheld=bool(self.keep_withheld),
            keep=self.keep,
        )


def _camera_matrix(given: Any) -> Array:
    """From fx, fy, cx and cy, or from the matrix. Either may be typed, or pasted as a list."""
    try:
        words = re.findall(r"[^\s,;\[\]()]+", given) if isinstance(given, str) else None
        numbers = numeric_array(given if words is None else list(map(float, words)), "intrinsics")
    except ValueError:
        numbers = None
    if numbers is None or numbers.shape not in ((4,), (9,), (3, 3)):
        raise InvalidInput(
            "intrinsics must be FX,FY,CX,CY in pixels, or the nine numbers of the 3x3 matrix by "
            f"rows, with points for decimals; got {given!r}"
        )
    if numbers.shape == (4,):
        fx, fy, cx, cy = numbers
        return as_intrinsics([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    return as_intrinsics(numbers)
