"""The lanes type and its element-wise arithmetic. A scalar operand applies to every lane.

No operation carries a fast-math flag, so NaN keeps its meaning and equal formulas round equally.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from eigenframe.core.numba_internals import declare_function
from eigenframe.core.simd.target import REGISTER_BITS

LANES = 16
WIDE_LANES = 4 * LANES
"""Only for element-wise arithmetic, whose registers the processor can then work on side by side."""
PART = REGISTER_BITS // 32
"""The float32 lanes in one register. A loop with many running values takes a part at a time, so
that they stay in registers."""
Lanes: TypeAlias = Any
"""LANES numbers, or LANES booleans (a mask). Exists inside kernels only."""

Emit: TypeAlias = Callable[..., Any]


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, scalar: Any, count: int = LANES) -> None:
        self.scalar = scalar
        self.count = count
        super().__init__(f"lanes({scalar}, {count})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.scalar).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


register_model(LanesType)(_LanesModel)
MASK = LanesType(types.boolean)


def operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Define a kernel operation by a function from argument types to (signature, emitter)."""
    defined: Callable[..., Any] = intrinsic(typer)
    return defined


def call_llvm(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    """Call the LLVM intrinsic `name`, overloaded on the type of its first operand."""
    kind = operands[0].type
    suffix = (
        f"v{kind.count}{kind.element.intrinsic_name}"
        if isinstance(kind, ir.VectorType)
        else kind.intrinsic_name
    )
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    function = declare_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, operands)


def shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    """A vector of the elements at the positions in `order`, which may be fewer or repeat."""
    positions = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, vector, positions)


def _coerce(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    """A `value` of the type `given` as the type `wanted`. A scalar goes into every lane."""
    if isinstance(given, LanesType):
        return value
    if not isinstance(wanted, LanesType):
        return context.cast(builder, value, given, wanted)
    scalar = context.cast(builder, value, given, wanted.scalar)
    empty = ir.Constant(context.get_value_type(wanted), None)
    in_first_lane = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return shuffle(builder, in_first_lane, [0] * wanted.count)


def _common(*operands: Any) -> Any:
    """The one lanes type among `operands`, float64 for plain numbers, None for a mixture."""
    kinds = {operand for operand in operands if isinstance(operand, LanesType)} or {types.float64}
    return kinds.pop() if len(kinds) == 1 else None


def _lowering(emit: Emit) -> Emit:
    """Wrap `emit` so that it gets all its operands in their common type."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted = _common(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_coerce(context, builder, *pair, wanted) for pair in pairs))

    return lower


def _elementwise(emit: Emit, *operands: Any) -> Any:
    return _common(*operands)(*operands), _lowering(emit)


def _define_operator(function: Any, emit: Emit, result: Any = None) -> None:
    """Give lanes a Python operator, whose `result` has the operands' scalar unless one is given."""

    def typer(left: Any, right: Any) -> Any:
        kind = _common(left, right)
        return LanesType(result or kind.scalar, kind.count) if isinstance(kind, LanesType) else None

    type_callable(function)(lambda _: typer)
    for operands in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(function, *operands)(_lowering(emit))


def _holds_integers(value: Any) -> bool:
    return isinstance(getattr(value.type, "element", value.type), ir.IntType)


def _comparison(symbol: str) -> Emit:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        if _holds_integers(left):
            return builder.icmp_signed(symbol, left, right)
        return builder.fcmp_ordered(symbol, left, right)

    return emit


def _arithmetic(on_floats: Emit, on_integers: Emit) -> Emit:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return (on_integers if _holds_integers(left) else on_floats)(builder, left, right)

    return emit


_IR = ir.IRBuilder
for _name, _emit in {
    "add": _arithmetic(_IR.fadd, _IR.add),
    "sub": _arithmetic(_IR.fsub, _IR.sub),
    "mul": _arithmetic(_IR.fmul, _IR.mul),
    "truediv": _IR.fdiv,
    "and": _IR.and_,
    "or": _IR.or_,
    "xor": _IR.xor,
}.items():
    _define_operator(getattr(operator, f"__{_name}__"), _emit)
    _define_operator(getattr(operator, f"__i{_name}__"), _emit)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define_operator(getattr(operator, _name), _comparison(_symbol), types.boolean)


def emit_minimum(builder: Any, value: Any, bound: Any) -> Any:
    return builder.select(_comparison("<")(builder, value, bound), value, bound)


def emit_maximum(builder: Any, value: Any, bound: Any) -> Any:
    return builder.select(_comparison(">")(builder, value, bound), value, bound)


@operation
def minimum(_: Any, value: Any, bound: Any) -> Any:
    """The smaller of the two; `bound` where `value` is NaN."""
    return _elementwise(emit_minimum, value, bound)


@operation
def maximum(_: Any, value: Any, bound: Any) -> Any:
    """The larger of the two; `bound` where `value` is NaN."""
    return _elementwise(emit_maximum, value, bound)


def _llvm(name: str) -> Emit:
    return lambda builder, *operands: call_llvm(builder, name, operands[0].type, *operands)


@operation
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """left * right + addend, rounded once where the CPU can."""
    return _elementwise(_llvm("fmuladd"), left, right, addend)


@operation
def sqrt(_: Any, value: Any) -> Any:
    return _elementwise(_llvm("sqrt"), value)


@operation
def magnitude(_: Any, value: Any) -> Any:
    return _elementwise(_llvm("fabs"), value)


@operation
def copysign(_: Any, size: Any, sign: Any) -> Any:
    return _elementwise(_llvm("copysign"), size, sign)


@operation
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` where `mask` is set, else `other`. Two plain numbers give float64 lanes."""
    kind = _common(chosen, other)
    if isinstance(mask, LanesType) and not isinstance(kind, LanesType):
        kind = LanesType(kind, mask.count)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values[1:], signature.args[1:], strict=True)
        return builder.select(values[0], *(_coerce(context, builder, *p, kind) for p in pairs))

    return kind(mask, chosen, other), lower


def _splatting(value: Any, count: int) -> Any:
    kind = LanesType(types.unliteral(value), count)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _coerce(context, builder, values[0], value, kind)

    return kind(value), lower


@operation
def splat(_: Any, value: Any) -> Any:
    """A scalar in every lane, keeping its type."""
    return _splatting(value, LANES)


@operation
def splat_part(_: Any, value: Any) -> Any:
    return _splatting(value, PART)


@operation
def convert(_: Any, value: Any, scalar: Any) -> Any:
    """Lanes as lanes of the NumPy type `scalar`. A mask becomes 0 and 1."""
    kind = LanesType(scalar.dtype, value.count)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if value == kind:
            return values[0]
        emit = _conversion(value.scalar, kind.scalar)
        return emit(builder, values[0], context.get_value_type(kind))

    return kind(value, scalar), lower


def _conversion(source: Any, target: Any) -> Any:
    """The instruction from one scalar type to another. Between two integer types there is none."""
    if source == types.boolean:
        return _IR.zext if isinstance(target, types.Integer) else _IR.uitofp
    if isinstance(source, types.Integer):
        return _IR.sitofp if source.signed else _IR.uitofp
    if isinstance(target, types.Integer):
        return _IR.fptosi
    return _IR.fpext if target.bitwidth > source.bitwidth else _IR.fptrunc


def _same_bits_as(scalar: Any, value: Any) -> Any:
    kind = LanesType(scalar, value.count)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(kind))

    return kind(value), lower


@operation
def ordinals(_: Any, value: Any) -> Any:
    """The bits of float32 lanes as int32 lanes. Non-negative ones keep their order, NaN above all.

    Integer min and max have twice the throughput of their float twins on current x86.
    """
    return _same_bits_as(types.int32, value)


@operation
def from_ordinals(_: Any, value: Any) -> Any:
    """The inverse of `ordinals`."""
    return _same_bits_as(types.float32, value)
