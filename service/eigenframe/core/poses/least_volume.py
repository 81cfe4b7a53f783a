"""The box of nearly least volume around a hull's corners.

O'Rourke's exact method takes cubic time, and the volume has many sharp local minima over the
rotations. So boxes that rest on a face, and some random ones, start a race: sixteen at a time
take random steps downhill, and after each round only the best go on. The winner is polished by
rotating calipers. The steps are drawn once, from a fixed seed, so the result is repeatable.

`corners` is always (c, 3), and `axes` (3, 3) has one axis to a row. `boxes` is
(blocks, _BOX_SIZE, LANES): box i is lane i % LANES of block i // LANES.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import allocating_kernel, inline, routine
from eigenframe.core.poses.rectangles import corners_of, least_rectangle, turn_about
from eigenframe.core.simd.across import bits, lowest_bit, smallest
from eigenframe.core.simd.lanes import LANES, Lanes, maximum, minimum, splat, where
from eigenframe.core.simd.memory import load, store
from eigenframe.core.simd.vectors import (
    Vector,
    across,
    blend,
    choose,
    cross,
    dot,
    load_rows,
    minus,
    row,
    set_row,
    store_rows,
    unit,
)


class _Round(NamedTuple):
    kept: int
    """How many of the best boxes go on into this round."""
    boxes: int
    """How many race in it, in whole blocks. Copies of the kept ones make up the number."""
    steps: int
    first_step: float
    """Roughly in radians. The steps shrink by a constant factor toward `last_step`."""
    last_step: float


_ROUNDS = (
    _Round(kept=128, boxes=128, steps=24, first_step=0.4, last_step=0.06),
    _Round(kept=48, boxes=48, steps=36, first_step=0.2, last_step=0.03),
    _Round(kept=16, boxes=16, steps=50, first_step=0.08, last_step=0.01),
    _Round(kept=4, boxes=16, steps=40, first_step=0.03, last_step=0.003),
    _Round(kept=1, boxes=16, steps=30, first_step=0.006, last_step=0.0005),
)
_RANDOM_BOXES = 64
_DRAWS = 512
_RANDOM = np.random.default_rng(0).standard_normal(_DRAWS * 3 * LANES)
"""Each draw is a random vector for each lane."""
_FIRST_DRAWS = np.cumsum([0, *(race.boxes // LANES * race.steps for race in _ROUNDS)])
"""Each round goes on from the draw at which the last one stopped."""

_BOX_SIZE = 7
_FIRST_AXIS, _SECOND_AXIS, _VOLUME = range(0, _BOX_SIZE, 3)
"""The slots of a box. Its third axis is the cross product of the other two."""

_SAME_VOLUME = 1e-7
"""A box must be smaller by this share to replace another, so that rounding does not choose."""
_POLISH_TURNS = 12
_POLISH_GAIN = 1e-5
"""A turn that gains less than this share is fruitless. After two in a row, no axis can gain."""


@allocating_kernel
def least_volume(corners: Array, faces: Array, axes: Array, meter: Array) -> None:
    """Replace `axes`, which also take part. `faces` (f, 3) holds the numbers of corners."""
    count = 3 * len(faces) + _RANDOM_BOXES
    boxes = np.empty(((count + LANES - 1) // LANES, _BOX_SIZE, LANES))
    _set_starts(corners, faces, boxes)
    least = _polish(corners, axes, meter)
    # A box on a face is often exactly right, and the race would only come near to it again.
    least = _offer_best(corners, boxes, axes, least, meter)
    for number, race in enumerate(_ROUNDS):
        racers = np.empty((race.boxes // LANES, _BOX_SIZE, LANES))
        _select(boxes, race.kept, racers)
        _descend(corners, racers, race, _FIRST_DRAWS[number])
        boxes = racers
    _offer_best(corners, boxes, axes, least, meter)


@routine
def _set_starts(corners: Array, faces: Array, boxes: Array) -> None:
    """Lay a box on each face along each of its edges. The rest of `boxes` are random."""
    for block in range(len(boxes)):
        for lane in range(LANES):
            index = block * LANES + lane
            face, side = divmod(index, 3)
            if face < len(faces):
                corner = row(corners, faces[face, side])
                edge = minus(row(corners, faces[face, (side + 1) % 3]), corner)
                other = minus(row(corners, faces[face, (side + 2) % 3]), corner)
            else:
                at = 6 * index % (len(_RANDOM) - 6)  # Two vectors take six numbers.
                edge = _RANDOM[at], _RANDOM[at + 1], _RANDOM[at + 2]
                other = _RANDOM[at + 3], _RANDOM[at + 4], _RANDOM[at + 5]
            first = unit(edge)
            second = across(first, other)
            for i in range(3):
                boxes[block, _FIRST_AXIS + i, lane] = first[i]
                boxes[block, _SECOND_AXIS + i, lane] = second[i]
        a = load_rows(boxes[block], _FIRST_AXIS * LANES)
        b = load_rows(boxes[block], _SECOND_AXIS * LANES)
        store(boxes[block], _VOLUME * LANES, _volume(_sides(corners, a, b)))


@routine
def _smallest_box(boxes: Array) -> tuple[bool, int, int]:
    """Whether any box has a proper volume, and the block and lane of the smallest, or else 0."""
    least_in_lane = splat(np.inf)
    for block in range(len(boxes)):
        volumes = load(boxes, (block, _VOLUME, 0))
        least_in_lane = minimum(where(volumes > 0.0, volumes, np.inf), least_in_lane)
    least = smallest(least_in_lane)
    if least < np.inf:
        for block in range(len(boxes)):
            lanes = bits(load(boxes, (block, _VOLUME, 0)) == least)
            if lanes:
                return True, block, lowest_bit(lanes)
    return False, 0, 0


@routine
def _select(boxes: Array, kept: int, racers: Array) -> None:
    """Give `racers` the axes of the `kept` smallest `boxes` in order, and then copies of those."""
    for place in range(len(racers) * LANES):
        if place < kept:
            source = boxes
            is_proper, block, lane = _smallest_box(boxes)
            boxes[block, _VOLUME, lane] = np.inf  # So that it is not chosen again.
            if not is_proper and place > 0:  # The boxes have run out, so better ones race twice.
                source = racers
                block, lane = divmod(place // 2, LANES)
        else:
            source = racers
            block, lane = divmod(place % kept, LANES)
        for slot in range(_VOLUME):
            racers[place // LANES, slot, place % LANES] = source[block, slot, lane]


@routine
def _descend(corners: Array, boxes: Array, race: _Round, draw: int) -> None:
    """Give each box random turns, from `draw` on, and keep those that shrink it."""
    shrink = (race.last_step / race.first_step) ** (1 / race.steps)
    for index in range(len(boxes)):
        block = boxes[index]
        a = load_rows(block, _FIRST_AXIS * LANES)
        b = load_rows(block, _SECOND_AXIS * LANES)
        sides = _sides(corners, a, b)
        step = race.first_step
        for _ in range(race.steps):
            about_a, about_b, about_c = load_rows(_RANDOM, draw % _DRAWS * 3 * LANES)
            # A long, thin box is most sensitive to turns that tip its long side.
            about_a *= _ratio(sides[1], sides[2])
            about_b *= _ratio(sides[0], sides[2])
            about_c *= _ratio(sides[0], sides[1])
            c = cross(a, b)
            new_a = unit(blend(blend(b, about_c, c, about_b), step, a, 1.0))
            new_b = across(new_a, blend(c, about_a * step, b, 1.0))
            new_sides = _sides(corners, new_a, new_b)
            is_smaller = _volume(new_sides) < _volume(sides)
            a = choose(is_smaller, new_a, a)
            b = choose(is_smaller, new_b, b)
            sides = choose(is_smaller, new_sides, sides)
            step *= shrink
            draw += 1
        store_rows(block, _FIRST_AXIS * LANES, a)
        store_rows(block, _SECOND_AXIS * LANES, b)
        store(block, _VOLUME * LANES, _volume(sides))


@allocating_kernel
def _offer_best(corners: Array, boxes: Array, axes: Array, least: float, meter: Array) -> float:
    """Polish the smallest box, and let it replace `axes` if it beats their volume, `least`.

    Returns the volume of whichever is kept.
    """
    _, block, lane = _smallest_box(boxes)
    trial = np.empty((3, 3))
    for i in range(3):
        trial[0, i] = boxes[block, _FIRST_AXIS + i, lane]
        trial[1, i] = boxes[block, _SECOND_AXIS + i, lane]
    set_row(trial, 2, cross(row(trial, 0), row(trial, 1)))
    volume = _polish(corners, trial, meter)
    if volume < least * (1 - _SAME_VOLUME):
        for axis in range(3):
            set_row(axes, axis, row(trial, axis))
        return volume
    return least


@allocating_kernel
def _polish(corners: Array, axes: Array, meter: Array) -> float:
    """Turn `axes` to the least rectangle about each in turn, while that gains. Gives the volume."""
    flat = np.empty((len(corners), 2))
    volume = np.inf
    fruitless = 0
    for turn in range(_POLISH_TURNS):
        a, b = row(axes, (turn + 1) % 3), row(axes, (turn + 2) % 3)
        for corner in range(len(corners)):
            flat[corner, 0] = dot(row(corners, corner), a)
            flat[corner, 1] = dot(row(corners, corner), b)
        turn_about(axes, turn % 3, least_rectangle(corners_of(flat, meter)))
        before = volume
        volume = 1.0
        for axis in range(3):
            volume *= _width(corners, row(axes, axis), np.inf, -np.inf)
        fruitless = 0 if volume < before * (1 - _POLISH_GAIN) else fruitless + 1
        if fruitless == 2:
            break
    return volume


@inline
def _sides(corners: Array, a: Vector, b: Vector) -> Vector:
    """Of each lane's box, whose first two axes are `a` and `b`."""
    low, high = splat(np.inf), splat(-np.inf)
    return (
        _width(corners, a, low, high),
        _width(corners, b, low, high),
        _width(corners, cross(a, b), low, high),
    )


@inline
def _width(corners: Array, direction: Vector, low: Lanes, high: Lanes) -> Lanes:
    """`low` and `high` start at inf and -inf: as lanes or as numbers, like the `direction`."""
    for corner in range(len(corners)):
        along = dot(direction, row(corners, corner))
        low, high = minimum(along, low), maximum(along, high)
    return high - low


@inline
def _volume(sides: Vector) -> Lanes:
    return sides[0] * sides[1] * sides[2]


@inline
def _ratio(one: Lanes, other: Lanes) -> Lanes:
    """The shorter over the longer."""
    return minimum(one, other) / maximum(one, other)
