"""Drawing a cloud with its axes, box and normals. The only importer of Open3D."""

from eigenframe.viz.display import CannotDraw, check_screenshot, has_display, require_display
from eigenframe.viz.picture import SCALAR_OUTPUTS, Picture

__all__ = [
    "SCALAR_OUTPUTS",
    "CannotDraw",
    "Picture",
    "check_screenshot",
    "has_display",
    "require_display",
]
