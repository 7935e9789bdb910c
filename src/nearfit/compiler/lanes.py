"""Eight float64 values handled as one, inside compiled code.

Lanes support ``+ - * /`` and comparisons, with each other and with plain numbers, and the
functions below. LLVM maps them onto whatever vector registers the processor has. Written out
this way, short inner loops are several times faster than when left to the auto-vectoriser, and
compile sooner. A product and the sum it feeds may be fused; nothing is reordered.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from nearfit.compiler import internals
from nearfit.compiler.jit import inlined
from nearfit.model import Floats

WIDTH = 8
Lanes: TypeAlias = Any  # exists only in compiled code

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_INDEX, _BITS = ir.IntType(32), ir.IntType(WIDTH)


def aligned_zeros(*shape: int) -> Floats:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + WIDTH)
    start = -room.ctypes.data // room.itemsize % WIDTH
    return room[start : start + size].reshape(shape)


class _VectorType(types.Type):
    def __init__(self, name: str, llvm_type: Any) -> None:
        super().__init__(name)
        self.llvm_type = llvm_type


register_model(_VectorType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm_type)
)
_lanes = _VectorType("Lanes", _DOUBLES)
_mask = _VectorType("Mask", ir.VectorType(ir.IntType(1), WIDTH))


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The values as vectors, with plain numbers repeated in every lane."""
    vectors = []
    for kind, value in zip(kinds, values, strict=True):
        if not isinstance(kind, _VectorType):
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_DOUBLES(ir.Undefined), number, _INDEX(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))
        vectors.append(value)
    return vectors


def _define_operator(function: Any, result: Any, emit: Callable[..., Any]) -> None:
    def typer(left: Any, right: Any) -> Any:
        return result if _lanes in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, values))

    type_callable(function)(lambda _context: typer)
    for pair in (_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes):
        lower_builtin(function, *pair)(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _lanes, _arithmetic(_instruction))
    _define_operator(getattr(operator, "i" + _name), _lanes, _arithmetic(_instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define_operator(getattr(operator, _name), _mask, _comparison(_symbol))


def _on_vectors(result: Any, kinds: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """The signature and code of an intrinsic whose arguments are all taken as vectors."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, values))

    return result(*kinds), lower


def _llvm_function(name: str) -> Callable[..., Any]:
    return lambda builder, vector: internals.call_llvm(
        builder, f"llvm.{name}.v{WIDTH}f64", _DOUBLES, vector
    )


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A pointer to eight consecutive items of a C-order array, from an index or a tuple of them."""
    array_kind, index_kind = signature.args[:2]
    if isinstance(index_kind, types.BaseTuple):
        parts = list(zip(internals.unpack(builder, values[1]), index_kind, strict=True))
    else:
        parts = [(values[1], index_kind)]
    index = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    item = internals.items_at(context, builder, array_kind, values[0], index, WIDTH)
    return builder.bitcast(item, _DOUBLES.as_pointer())


def _holds_lanes(array: Any) -> bool:
    return array.dtype == types.float64 and array.layout == "C"


@intrinsic
def load(_typing: Any, array: Any, index: Any) -> Any:
    """``array[index]`` and the seven items after it."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return (_lanes(array, index), lower) if _holds_lanes(array) else None


@intrinsic
def store(_typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write ``array[index]`` and the seven items after it."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [vector] = _operands(context, builder, signature.args[2:], values[2:])
        builder.store(vector, _address(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return (types.none(array, index, lanes), lower) if _holds_lanes(array) else None


@intrinsic
def scratch(_typing: Any, shape: Any) -> Any:
    """``np.empty`` for a tuple, aligned so that no lanes straddle two cache lines."""
    kind = types.Array(types.float64, len(shape), "C")

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return internals.heap_array(
            context, builder, internals.unpack(builder, values[0]), 8 * WIDTH
        )

    return kind(types.UniTuple(types.intp, len(shape))), lower


@intrinsic(prefer_literal=True)
def registers(_typing: Any, count: Any) -> Any:
    """Zeros of shape (count, WIDTH), held in registers if loops over them have constant bounds."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind, rows = types.Array(types.float64, 2, "C"), count.literal_value

    def lower(context: Any, builder: Any, _signature: Any, _values: Any) -> Any:
        return internals.stack_array(context, builder, rows, _DOUBLES)

    return kind(count), lower


@intrinsic
def splat(_typing: Any, number: Any) -> Any:
    """One number in every lane."""
    return _on_vectors(_lanes, (number,), lambda _builder, vector: vector)


@intrinsic
def where(_typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return _on_vectors(_lanes, (mask, chosen, otherwise), lambda b, *vectors: b.select(*vectors))


@intrinsic
def any_lane(_typing: Any, mask: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        return builder.icmp_unsigned("!=", builder.bitcast(vector, _BITS), _BITS(0))

    return _on_vectors(types.boolean, (mask,), emit)


@intrinsic
def absolute(_typing: Any, lanes: Any) -> Any:
    return _on_vectors(_lanes, (lanes,), _llvm_function("fabs"))


@intrinsic
def sqrt(_typing: Any, lanes: Any) -> Any:
    return _on_vectors(_lanes, (lanes,), _llvm_function("sqrt"))


@intrinsic
def total(_typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, added in pairs."""

    def emit(builder: Any, vector: Any) -> Any:
        for step in 4, 2, 1:
            swap = ir.VectorType(_INDEX, WIDTH)([_INDEX(lane ^ step) for lane in range(WIDTH)])
            vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, swap))
        return builder.extract_element(vector, _INDEX(0))

    return _on_vectors(types.float64, (lanes,), emit)


@intrinsic
def _low_bits_as_exponent(_typing: Any, lanes: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        bits = builder.shl(builder.bitcast(vector, _INTEGERS), _INTEGERS([52] * WIDTH))
        return builder.bitcast(bits, _DOUBLES)

    return _on_vectors(_lanes, (lanes,), emit)


@inlined
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return where(a > b, a, b)


@inlined
def minimum(a: Lanes, b: Lanes) -> Lanes:
    return where(a < b, a, b)


_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it rounds to a whole number and biases it as an exponent
_LN2_HIGH, _LN2_LOW = 0.693147180369123816490, 1.90821492927058770002e-10
_LOG2_E = 1 / math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13))


@inlined
def exp(x: Lanes) -> Lanes:
    """e^x to two units in the last place for x up to 709, and 0 below -700."""
    rounded = x * _LOG2_E + _ROUNDER
    doublings = rounded - _ROUNDER
    r = x - doublings * _LN2_HIGH - doublings * _LN2_LOW
    c, r2 = _TAYLOR, r * r
    even = ((((c[12] * r2 + c[10]) * r2 + c[8]) * r2 + c[6]) * r2 + c[4]) * r2 + c[2]
    odd = ((((c[11] * r2 + c[9]) * r2 + c[7]) * r2 + c[5]) * r2 + c[3]) * r2 + c[1]
    return where(x > -700.0, (even * r2 + odd * r + 1.0) * _low_bits_as_exponent(rounded), 0.0)
