"""Numbering distinct keys, such as voxels, positions or labels, in time linear in their count."""

import os
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, kernel
from eigenframe.core.points import aligned_empty
from eigenframe.core.pool import STEP, fill, in_turn, steps
from eigenframe.core.simd.memory import peek, poke

_SECRET = np.frombuffer(os.urandom(6 * 8), np.uint64).copy()
"""A random multiplier for each half of a key's three words.

Nobody can choose keys that collide without knowing them.
"""
_MIXER = np.uint64(0x9E3779B97F4A7C15)
"""2^64 over the golden ratio, the multiplier of Knuth's Fibonacci hashing."""
_HALF_BITS = np.uint64(32)
_LOW_HALF = np.uint64(0xFFFFFFFF)
_EMPTY = np.iinfo(np.int32).max
_DIGIT_BITS = 11
_DIGITS = 1 << _DIGIT_BITS


class Numbering(NamedTuple):
    numbers: Array
    """(n,) int32. Distinct keys are numbered as they first occur, whatever their hashes."""
    firsts: Array
    """(distinct,) int32: where each first occurs."""


class _Progress(NamedTuple):
    """A `Numbering` that is being filled in, with room for every key to be distinct."""

    numbers: Array
    firsts: Array
    distinct: Array
    """(1,) int64: how many there have been so far."""


def number_keys(*words: Array) -> Numbering:
    """Key i is item i of one or three contiguous arrays of 64-bit values, compared by bits."""
    size = len(words[0])
    numbers, firsts = aligned_empty((2, size), np.dtype(np.int32))
    progress = _Progress(numbers, firsts, distinct=np.zeros(1, np.int64))
    # The table is at most three quarters full, because the runs of taken slots grow without bound
    # as it fills. Its size is a power of two, so that a mask wraps an index around.
    least_slots = 4 * size // 3
    slots = aligned_empty((2 ** least_slots.bit_length(),), np.dtype(np.int32))
    fill(slots, _EMPTY)
    keys = tuple(word.view(np.uint64) for word in words)
    in_turn(_number, size, STEP, keys, _SECRET, slots, progress)
    return Numbering(numbers, firsts[: progress.distinct[0]])


@kernel
def _number(
    start: int, stop: int, keys: tuple[Array, ...], secret: Array, slots: Array, progress: _Progress
) -> None:
    """Number keys start..stop, by a hash table with linear probing.

    Each of the `slots` holds a key's number. Whether a key is new cannot be foreseen, so nothing
    branches on it: every key is entered as the next new one, and stays so if its slot was empty.
    """
    numbers, firsts, distinct = progress
    count = distinct[0]
    mask = len(slots) - 1
    for index in range(start, stop):
        poke(firsts, count, index)
        slot = _hash(keys, index, secret) & mask
        number = min(peek(slots, slot), count)
        while _differ(keys, index, peek(firsts, number)):
            slot = (slot + 1) & mask
            number = min(peek(slots, slot), count)
        poke(slots, slot, number)
        poke(numbers, index, number)
        count += number == count
    distinct[0] = count


@inline
def _differ(keys: tuple[Array, ...], one: int, other: int) -> bool:
    changed = np.uint64(0)
    for word in range(len(keys)):
        changed |= peek(keys[word], one) ^ peek(keys[word], other)
    return bool(changed != 0)


@inline
def _hash(keys: tuple[Array, ...], index: int, secret: Array) -> int:
    """A random linear sum, as in Carter and Wegman's universal hashing, which seldom collides.

    The sums of a lattice's keys are evenly spaced, so they are mixed to keep the slots from
    lining up.
    """
    total = np.uint64(0)
    for word in range(len(keys)):
        value = peek(keys[word], index)
        total += (value & _LOW_HALF) * peek(secret, 2 * word)
        total += (value >> _HALF_BITS) * peek(secret, 2 * word + 1)
    folded = total ^ (total >> _HALF_BITS)
    return int(np.int64((folded * _MIXER) >> _HALF_BITS))


def ascending_order(values: Array) -> Array:
    """np.argsort of distinct int64 values, none negative, with chances to stop.

    Many values go through a radix sort, lowest digit first, which can be cut into steps.
    """
    if len(values) <= STEP:
        return np.argsort(values)
    order = np.arange(len(values))
    spare = np.empty(len(values), np.int64)
    for shift in range(0, int(values.max()).bit_length(), _DIGIT_BITS):
        sizes = np.zeros(_DIGITS, np.int64)
        for some in steps(len(values)):
            sizes += np.bincount((values[some] >> shift) % _DIGITS, minlength=_DIGITS)
        places = np.cumsum(sizes) - sizes
        for some in steps(len(values)):
            _deal_by_digit(values, shift, order[some], places, spare)
        order, spare = spare, order
    return order


@kernel
def _deal_by_digit(values: Array, shift: int, indices: Array, places: Array, out: Array) -> None:
    """Deal `indices` into `out`, (n,), by the digit at bit `shift` of their `values`, (n,).

    `places`, (_DIGITS,), is where each digit's next index goes.
    """
    for index in indices:
        digit = (values[index] >> shift) % _DIGITS
        out[places[digit]] = index
        places[digit] += 1
