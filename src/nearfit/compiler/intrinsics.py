"""The machine code for ``nearfit.compiler.lanes``. Importing this module loads Numba."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

import nearfit.compiler.lanes as plain
from nearfit.compiler import internals
from nearfit.compiler.lanes import WIDTH

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_INDEX, _BITS = ir.IntType(32), ir.IntType(WIDTH)


def _machine_code(definition: Callable[..., Any], prefer_literal: bool = False) -> Any:
    """What compiled code does for the function of the same name in ``lanes``."""
    made = intrinsic(prefer_literal=prefer_literal)(definition)
    internals.stand_for(getattr(plain, definition.__name__), made)
    return made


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


@_machine_code
def load(_typing: Any, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return (_lanes(array, index), lower) if _holds_lanes(array) else None


@_machine_code
def store(_typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [vector] = _operands(context, builder, signature.args[2:], values[2:])
        builder.store(vector, _address(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return (types.none(array, index, lanes), lower) if _holds_lanes(array) else None


@_machine_code
def scratch(_typing: Any, shape: Any) -> Any:
    kind = types.Array(types.float64, len(shape), "C")

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return internals.heap_array(
            context, builder, internals.unpack(builder, values[0]), 8 * WIDTH
        )

    return kind(types.UniTuple(types.intp, len(shape))), lower


@partial(_machine_code, prefer_literal=True)
def registers(_typing: Any, count: Any) -> Any:
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind, rows = types.Array(types.float64, 2, "C"), count.literal_value

    def lower(context: Any, builder: Any, _signature: Any, _values: Any) -> Any:
        return internals.stack_array(context, builder, rows, _DOUBLES)

    return kind(count), lower


@_machine_code
def splat(_typing: Any, number: Any) -> Any:
    return _on_vectors(_lanes, (number,), lambda _builder, vector: vector)


@_machine_code
def where(_typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return _on_vectors(_lanes, (mask, chosen, otherwise), lambda b, *vectors: b.select(*vectors))


@_machine_code
def any_lane(_typing: Any, mask: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        return builder.icmp_unsigned("!=", builder.bitcast(vector, _BITS), _BITS(0))

    return _on_vectors(types.boolean, (mask,), emit)


@_machine_code
def true_lanes(_typing: Any, mask: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        return builder.zext(builder.ctpop(builder.bitcast(vector, _BITS)), ir.IntType(64))

    return _on_vectors(types.int64, (mask,), emit)


@_machine_code
def absolute(_typing: Any, lanes: Any) -> Any:
    return _on_vectors(_lanes, (lanes,), _llvm_function("fabs"))


@_machine_code
def sqrt(_typing: Any, lanes: Any) -> Any:
    return _on_vectors(_lanes, (lanes,), _llvm_function("sqrt"))


@_machine_code
def total(_typing: Any, lanes: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        for step in 4, 2, 1:
            swap = ir.VectorType(_INDEX, WIDTH)([_INDEX(lane ^ step) for lane in range(WIDTH)])
            vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, swap))
        return builder.extract_element(vector, _INDEX(0))

    return _on_vectors(types.float64, (lanes,), emit)


@_machine_code
def low_bits_as_exponent(_typing: Any, lanes: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        bits = builder.shl(builder.bitcast(vector, _INTEGERS), _INTEGERS([52] * WIDTH))
        return builder.bitcast(bits, _DOUBLES)

    return _on_vectors(_lanes, (lanes,), emit)


@_machine_code
def prefetch(_typing: Any, array: Any, position: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = internals.first_item(context, builder, signature.args[0], values[0])
        address = builder.bitcast(builder.gep(data, [values[1]]), ir.IntType(8).as_pointer())
        hints = _INDEX(0), _INDEX(2), _INDEX(1)  # read, into L2, data
        internals.call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, *hints)
        return context.get_dummy_value()

    return types.none(array, types.intp), lower


@_machine_code
def transposed(_typing: Any, square: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = internals.unpack(builder, values[0])
        for step in 1, 2, 4:  # each exchanges one bit of the row's number with that of the lane
            kept = [lane + (WIDTH - step) * bool(lane & step) for lane in range(WIDTH)]
            masks = [ir.VectorType(_INDEX, WIDTH)([k + shift for k in kept]) for shift in (0, step)]
            rows = [
                builder.shuffle_vector(rows[row & ~step], rows[row | step], masks[bool(row & step)])
                for row in range(WIDTH)
            ]
        return context.make_tuple(builder, signature.return_type, rows)

    return square(square), lower
