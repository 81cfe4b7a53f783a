"""Charts of a model, and sheets of images. Components are counted from 0."""

from eigenframe.contract import needs_extra

with needs_extra("tables", "Plotting"):
    from eigenframe.viz.plots.overview import scree, sheet
    from eigenframe.viz.plots.samples import Marking, outliers, scatter
    from eigenframe.viz.plots.variables import loadings

__all__ = ["Marking", "loadings", "outliers", "scatter", "scree", "sheet"]
