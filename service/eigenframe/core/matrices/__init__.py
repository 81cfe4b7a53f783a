"""PCA of any matrix, through the solver."""

from eigenframe.core.matrices.fit import fit, fit_blocks, fit_parts
from eigenframe.core.matrices.project import project, reconstruct

__all__ = ["fit", "fit_blocks", "fit_parts", "project", "reconstruct"]
