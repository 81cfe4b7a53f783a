"""Logarithms and powers for the network, read straight from the bits of a float32.

The exponent's bits are a number's logarithm, and the bits after them join one power of two to the
next by a straight line. That is up to 0.09 off, but the network was trained with the same error.
"""

import numpy as np

from eigenframe.core.jit import inline
from eigenframe.core.simd.lanes import Lanes, convert, fma, from_ordinals, maximum, ordinals

ORDINALS_AN_OCTAVE = 2.0**23
EXPONENT_BIAS = 127.0
LEAST_POWER = -50.0
"""Weights are kept above 2 to this power, so that products of two are still normal floats."""
_OCTAVES_A_LEVEL = 6.0
"""This brings the inputs to a range of a few units, which is what training needs."""
RAW_LEVEL = 1 / (ORDINALS_AN_OCTAVE * _OCTAVES_A_LEVEL)


@inline
def rough_log2(value: Lanes) -> Lanes:
    return fma(convert(ordinals(value), np.float32), 1 / ORDINALS_AN_OCTAVE, -EXPONENT_BIAS)


@inline
def rough_exp2(power: Lanes) -> Lanes:
    """The inverse of `rough_log2`."""
    one = EXPONENT_BIAS * ORDINALS_AN_OCTAVE
    ordinal = fma(maximum(power, LEAST_POWER), ORDINALS_AN_OCTAVE, one)
    return from_ordinals(convert(ordinal, np.int32))


@inline
def level(ratio: Lanes, floor: float) -> Lanes:
    """A ratio with no unit as an input: its logarithm, with 0 halfway between `floor` and 1.

    Ratios under the floor all look alike. The result is finite even for NaN and infinity.
    """
    return raw_level(maximum(ratio, 0.0) + floor, floor) * RAW_LEVEL


@inline
def raw_level(floored: Lanes, floor: float) -> Lanes:
    """A `level` in units of RAW_LEVEL, of a ratio that is not negative and has its floor added.

    This is for the hot loop, whose weights hold that factor.
    """
    middle = np.int32((EXPONENT_BIAS + np.log2(floor) / 2) * ORDINALS_AN_OCTAVE)
    return convert(ordinals(floored) - middle, np.float32)


@inline
def rectified(value: Lanes) -> Lanes:
    """The larger of the value and 0. Comparing integers leaves the multipliers free."""
    return from_ordinals(maximum(ordinals(value), 0))
