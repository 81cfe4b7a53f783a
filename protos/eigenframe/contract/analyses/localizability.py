"""The translations and rotations that a scan constrains weakly."""

from dataclasses import dataclass

from eigenframe.contract.arrays import Array
from eigenframe.contract.kinds import Positive
from eigenframe.contract.options import Options, option
from eigenframe.contract.results import CloudResult


@dataclass(eq=False, kw_only=True)
class Localizability(CloudResult):
    """How well a scan's surfaces hold it in place. Arrays are float64, in the cloud's frame.

    A score, from 0 to 1 and with no unit, is the share of a small motion's squared displacement
    that lies along the normals. Of a planar scan, motions out of the plane come last, score NaN
    and are never weak.

    Attributes:
        count: Points whose normal was sure enough to use.
        translation_directions: (3, 3) unit vectors as rows, the weakest first.
        translation_scores: (3,) theirs, which sum to 1.
        rotation_directions: (3, 3) axes of rotation as rows, the weakest first.
        rotation_scores: (3,) theirs.
        weak_translations: (0 to 3, 3) the directions that score under the threshold.
        weak_rotations: (0 to 3, 3) the axes that do.

    It also has `missing`, `frame_id`, `stamp`, `sequence` and `compute_seconds`.
    """

    count: int
    translation_directions: Array
    translation_scores: Array
    rotation_directions: Array
    rotation_scores: Array
    weak_translations: Array
    weak_rotations: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalizabilityOptions(Options):
    name = "localizability"
    result = Localizability

    threshold: float = option(0.01, Positive(), "a lower score is weak")
