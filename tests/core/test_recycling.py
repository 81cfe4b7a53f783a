import gc

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from eigenframe.core import recycling
from eigenframe.core.claims import next_piece, share_out
from eigenframe.core.points import aligned_empty

SHAPE, FLOAT = (3, 50_000), np.dtype(np.float32)


@pytest.fixture(autouse=True)
def empty_pool(monkeypatch):
    gc.collect()
    monkeypatch.setattr(recycling, "_idle", {})
    monkeypatch.setattr(recycling.left_to_allocator, "is_set", lambda: False)


@pytest.mark.parametrize("view_of", [lambda a: a[1, 5:], lambda a: a.T, memoryview])
def test_memory_is_used_again_only_when_its_last_view_is_gone(view_of):
    first = aligned_empty(SHAPE, FLOAT)
    address, view = first.ctypes.data, view_of(first)
    del first
    second = aligned_empty(SHAPE, FLOAT)
    assert not np.may_share_memory(second, view)
    del view
    assert len(recycling._idle) == 1
    assert aligned_empty(SHAPE, FLOAT).ctypes.data == address


def test_what_is_kept_is_bounded(rng):
    loans = [recycling.recycled_bytes(size) for size in rng.integers(1, 10 << 20, 100).tolist()]
    del loans
    assert 0 < sum(map(len, recycling._idle.values())) <= recycling.MOST_KEPT_BYTES


def test_later_calls_leave_a_result_alone(embedded, rng):
    kept = embedded.normals(rng.normal(size=(20_000, 3)), k=8, orient="none").normals[::2]
    copied = kept.copy()
    for _ in range(3):
        embedded.normals(rng.normal(size=(20_000, 3)), k=8, orient="none")
    assert_array_equal(kept, copied)


@numba.njit(nogil=True)
def visit(claims, visits):
    for _ in range(claims.turns):
        start, stop = next_piece(claims)
        visits[start:stop] += 1


@pytest.mark.parametrize("count", [1, 1000, 1 << 17, 700_001])
def test_every_item_is_claimed_once(count):
    visits = np.zeros(count, np.int32)
    share_out(lambda claims: visit(claims, visits), count, piece=1200, least_share=1024)
    assert (visits == 1).all()
