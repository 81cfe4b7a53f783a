"""The back end that calls the core in this process."""

from collections.abc import Iterable
from typing import Any

from eigenframe.contract import Array, Cloud, FitOptions, Model, Projection, needs_extra
from eigenframe.contract.matrices import Block

with needs_extra("server", "Computing without a server address"):
    from eigenframe.core import matrices
    from eigenframe.core.analyses import analyse


class Embedded:
    def analyse(self, cloud: Cloud, options: Any, timeout: float) -> Any:
        return analyse(cloud, options)

    def fit(self, block: Block, options: FitOptions, timeout: float) -> Model:
        return matrices.fit(*block, options)

    def fit_blocks(
        self, blocks: Iterable[Block], options: FitOptions, timeout: float | None
    ) -> Model:
        return matrices.fit_blocks(blocks, options)

    def project(self, model: Model, rows: Array, missing: str, timeout: float) -> Projection:
        return matrices.project(model, rows, missing)

    def reconstruct(self, model: Model, scores: Array, timeout: float) -> Array:
        return matrices.reconstruct(model, scores)

    def close(self) -> None:
        """There is nothing to release: the thread pool belongs to the process."""
