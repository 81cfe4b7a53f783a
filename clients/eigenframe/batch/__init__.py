"""Jobs larger than memory or than one machine. Each runs here, or on a Dask `scheduler`."""

from eigenframe.contract import needs_extra

with needs_extra("server", "A batch job"):
    from eigenframe.batch.merged import axes, fit
    from eigenframe.batch.tiling.job import tiles

__all__ = ["axes", "fit", "tiles"]
