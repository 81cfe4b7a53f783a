"""The leading eigenpairs of a large symmetric operator, by block Lanczos run to tolerance.

Each step multiplies a block of vectors by the operator, and extends an orthonormal basis with
what is new in the result (Lanczos; in blocks, Golub and Underwood). The eigenpairs of the operator
within that basis, its Ritz pairs, soon match the leading true ones. A full basis is cut back to
its best vectors (the thick restart of Wu and Simon).

A narrow block needs far fewer products in all, but finds no more copies of a repeated eigenvalue
than it has vectors. If it finds that many, the work is done again with a block that holds all.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.contract.arrays import all_finite
from eigenframe.core.pool import checkpoint
from eigenframe.core.solver.decompose import by_lapack
from eigenframe.core.solver.products import product
from eigenframe.core.solver.resolution import RESOLUTION, TINY, is_trusted
from eigenframe.core.solver.settle import Eigenpairs

BLOCKS_BEFORE_RESTART = 20
_VECTORS_PER_PAIR = 4
"""A basis of narrow blocks has room for at least this many."""
_KEPT_AT_RESTART = 3
"""Beside the wanted vectors, one in this many is kept."""
_LEAST_BLOCKS = 20
"""Of full width, that are tried before giving up."""
_REPEATED = 1e-6
"""Eigenvalues that differ by less than this share may be copies of one."""
_TOLERANCE = 1e-10
"""Of each residual, relative to its eigenvalue. The eigenvalue's own error is about its square."""
_SPARE_VECTORS = 2
"""The last wanted pair converges faster when the block also holds the next ones."""
_BLOCK_MULTIPLE = 4
_LEAST_RATE = 1e-9
_CLEAN_OVERLAP = 1e-8
"""Taking out an overlap under this changes unit vectors only by its square, which is rounding."""
_INDEPENDENT = 1e-2
"""A Gram matrix with no eigenvalue under this share of the largest loses two digits at most."""
_SPENT_LENGTH = 1e-3
"""A unit vector with less than this outside the basis has no direction of its own to add."""


class _Check(NamedTuple):
    step: int
    excess: float
    """The logarithm of the worst residual over what is allowed."""


class Operator(NamedTuple):
    """A positive semi-definite matrix."""

    apply: Callable[[Array], Array]
    """Multiplies it with columns (size, m)."""
    size: int
    width: int
    """The columns that it is best given at once."""


class _Subspace:
    """An orthonormal basis as rows, and the operator within it. Blocks come as columns."""

    def __init__(self, capacity: int, size: int) -> None:
        self._basis = np.empty((capacity, size))
        self._projected = np.empty((capacity, capacity))
        self._used = 0

    @property
    def basis(self) -> Array:
        return self._basis[: self._used]

    @property
    def is_full(self) -> bool:
        return self._used == len(self._basis)

    def extend(self, block: Array, images: Array) -> Array:
        """Add a block with its images. Returns the part of those that lies outside the basis."""
        new = slice(self._used, self._used + block.shape[1])
        self._used = new.stop
        self._basis[new] = block.T
        within = product(self.basis, images)
        self._projected[new, : self._used] = within.T
        outside: Array = images - product(self.basis.T, within)
        return outside

    def ritz_pairs(self) -> Eigenpairs:
        """Their vectors are in the coordinates of the basis."""
        # Only the lower triangle has been filled, and it is all that LAPACK reads.
        return by_lapack(self._projected[: self._used, : self._used])

    def combined(self, coordinates: Array) -> Array:
        """The rows that have these `coordinates` in the basis."""
        return product(self.basis.T, coordinates.T).T

    def restart(self, ritz: Eigenpairs, kept: int) -> None:
        values, vectors = ritz.part(slice(kept))
        self._basis[:kept] = self.combined(vectors)
        self._projected[:kept, :kept] = np.diag(values)
        self._used = kept


def block_size(count: int) -> int:
    """At least `count`, so that no copy of a repeated eigenvalue can be missed."""
    return math.ceil((count + _SPARE_VECTORS) / _BLOCK_MULTIPLE) * _BLOCK_MULTIPLE


def leading_eigenpairs(operator: Operator, count: int, noise: float) -> Eigenpairs | None:
    """The first `count` pairs, less those too small to trust.

    Eigenvalues under `noise` are rounding, and need not converge. It gives None after about the
    time that LAPACK would take.
    """
    width = operator.width
    if width < block_size(count):
        pairs = _iterate(operator, count, noise)
        if pairs is None or not _repeats(pairs.values, width):
            return pairs
    return _iterate(operator._replace(width=block_size(count)), count, noise)


def _repeats(values: Array, times: int) -> bool:
    """Whether any of the descending `values` occurs that many times."""
    later = values[times - 1 :]
    return bool((later >= (1 - _REPEATED) * values[: len(later)]).any())


def _iterate(operator: Operator, count: int, noise: float) -> Eigenpairs | None:
    apply, size, width = operator
    wanted_blocks = math.ceil(count / width)
    blocks = min(max(BLOCKS_BEFORE_RESTART, _VECTORS_PER_PAIR * wanted_blocks), size // width - 1)
    kept_blocks = wanted_blocks + (blocks - wanted_blocks) // _KEPT_AT_RESTART
    subspace = _Subspace(blocks * width, size)
    rng = np.random.default_rng(0)
    block = _orthonormal_columns(rng.standard_normal((size, width)))
    next_check = wanted_blocks
    last_check = None
    for step in range(max(size // 2, _LEAST_BLOCKS * block_size(count)) // width):
        checkpoint()
        outside = subspace.extend(block, apply(block))
        checkpoint()
        if step >= next_check or subspace.is_full:
            ritz = subspace.ritz_pairs()
            largest = ritz.values[0]
            sure = count if largest <= noise else is_trusted(ritz.values[:count], largest).sum()
            values, vectors = ritz.part(slice(sure))
            # Only the newest block's images reach outside the basis.
            lengths = np.asarray(np.linalg.qr(outside, mode="r"))
            residuals = np.linalg.norm(vectors[:, -width:] @ lengths.T, axis=1)
            allowed = _TOLERANCE * np.abs(values) + RESOLUTION * abs(largest) + TINY
            if (residuals <= allowed).all() or largest <= noise:
                return Eigenpairs(values, np.ascontiguousarray(subspace.combined(vectors)))
            check = _Check(step, float(np.log((residuals / allowed).max())))
            next_check = step + _steps_to_wait(check, last_check)
            last_check = check
        block = _fresh_directions(outside, subspace.basis, rng)
        if subspace.is_full:
            subspace.restart(ritz, kept_blocks * width)
    return None


def _steps_to_wait(check: _Check, last: _Check | None) -> int:
    """Each check costs a decomposition, so skip half of the steps that seem to remain."""
    if last is None:
        return 1
    rate = (last.excess - check.excess) / (check.step - last.step)
    remaining = check.excess / max(rate, _LEAST_RATE)
    return int(np.clip(remaining / 2, 1, max(check.step // 2, 1)))


def _fresh_directions(block: Array, basis: Array, rng: np.random.Generator) -> Array:
    """Orthonormal columns that span `block` and are orthogonal to `basis`, whatever its rank."""
    for _ in range(2):  # A second pass of Gram-Schmidt takes out the rounding of the first.
        checkpoint()
        block = _orthonormal_columns(block)
        checkpoint()
        overlap = product(basis, block)
        block -= product(basis.T, overlap)
        if np.abs(overlap).max() < _CLEAN_OVERLAP:
            return block
        spent = np.linalg.norm(block, axis=0) < _SPENT_LENGTH
        block[:, spent] = rng.standard_normal((len(block), spent.sum()))
        block -= product(basis.T, product(basis, block))
    return _orthonormal_columns(block)


def _orthonormal_columns(block: Array) -> Array:
    """Columns that are far from dependent need only their small Gram matrix, which is quicker."""
    gram = product(block.T, block)
    if all_finite(gram):
        values, vectors = by_lapack(gram)
        if values[-1] > max(_INDEPENDENT * values[0], TINY):
            return product(block, vectors.T / np.sqrt(values))
    return orthonormal(block.T).T


def orthonormal(rows: Array) -> Array:
    """By Householder reflections, which complete dependent or zero rows too."""
    return np.ascontiguousarray(np.linalg.qr(rows.T)[0].T)
