"""Drawing a cloud with its axes, box and normals. The only importer of Open3D."""

from eigenframe.viz.display import CannotDraw, check_screenshot, has_display, require_display
from eigenframe.viz.picture import Picture

__all__ = ["CannotDraw", "Picture", "check_screenshot", "has_display", "require_display"]
