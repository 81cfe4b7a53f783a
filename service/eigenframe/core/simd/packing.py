"""Storing chosen lanes without gaps. LLVM's own compress-store is scalar before AVX-512."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from eigenframe.core.numba_internals import declare_function, define_constant
from eigenframe.core.simd.lanes import LANES, LanesType, call_llvm, operation, shuffle
from eigenframe.core.simd.memory import address_of, store_vector
from eigenframe.core.simd.target import IS_AARCH64, REGISTER_BITS, has_feature

_UNIT_BITS = 32 if REGISTER_BITS > 128 else 8
"""AVX2 permutes a register's words, and SSE and NEON its bytes."""
_UNITS = ir.VectorType(ir.IntType(_UNIT_BITS), REGISTER_BITS // _UNIT_BITS)
_NUMBER = ir.IntType(64)


def _permuting_instruction() -> str | None:
    """LLVM does not find these by itself."""
    if IS_AARCH64:
        return "llvm.aarch64.neon.tbl1.v16i8"
    if has_feature("avx2"):
        return "llvm.x86.avx2.permd"
    return "llvm.x86.ssse3.pshuf.b.128" if has_feature("ssse3") or has_feature("sse4.2") else None


def _packing_table(builder: Any, count: int) -> Any:
    """For each mask of a register's `count` lanes, the order of units that brings those first."""
    name = f"eigenframe_packing_{count}"
    if name not in builder.module.globals:
        masks = np.arange(1 << count)[:, None]
        is_unset = (masks >> np.arange(count)) & 1 == 0
        lane_order = np.argsort(is_unset, kind="stable")
        units_a_lane = _UNITS.count // count
        order = lane_order[:, :, None] * units_a_lane + np.arange(units_a_lane)
        rows = [ir.Constant(_UNITS, entry.ravel().tolist()) for entry in order]
        define_constant(builder, name, ir.Constant.literal_array(rows))
    return builder.module.globals[name]


def _permute(builder: Any, units: Any, order: Any) -> Any:
    """A vector whose unit i is units[order[i]]."""
    if instruction := _permuting_instruction():
        kind = ir.FunctionType(_UNITS, [_UNITS, _UNITS])
        return builder.call(declare_function(builder.module, kind, instruction), [units, order])
    permuted = units
    for unit in map(ir.IntType(32), range(_UNITS.count)):
        source = builder.extract_element(units, builder.extract_element(order, unit))
        permuted = builder.insert_element(permuted, source, unit)
    return permuted


def _packed(builder: Any, register: Any, chosen: Any) -> Any:
    """The register with its `chosen` lanes, given as bits, at the front."""
    count = register.type.count
    if has_feature("avx512f"):
        one_bit_a_lane = builder.trunc(chosen, ir.IntType(count))
        mask = builder.bitcast(one_bit_a_lane, ir.VectorType(ir.IntType(1), count))
        return call_llvm(builder, "x86.avx512.mask.compress", register.type, *[register] * 2, mask)
    order = builder.load(builder.gep(_packing_table(builder, count), [_NUMBER(0), chosen]))
    return _permute(builder, builder.bitcast(register, _UNITS), order)


@operation
def store_packed(_: Any, array: Any, index: Any, lanes: Any, chosen: Any) -> Any:
    """Store the lanes whose bits are set in `chosen`, in order. Up to LANES are overwritten."""
    count = REGISTER_BITS // array.dtype.bitwidth

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, signature, values)
        # Each register's worth of lanes is packed and stored where the one before it ended.
        for first in range(0, LANES, count):
            own = builder.and_(builder.lshr(values[3], _NUMBER(first)), _NUMBER((1 << count) - 1))
            register = shuffle(builder, values[2], list(range(first, first + count)))
            store_vector(builder, _packed(builder, register, own), address)
            address = builder.gep(address, [builder.ctpop(own)])

    return types.void(array, index, LanesType(array.dtype), types.int64), lower
