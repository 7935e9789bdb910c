"""Two processor operations that keep the kernels from waiting on memory."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from nearfit.compiler import internals
from nearfit.compiler.lanes import WIDTH

_INT = ir.IntType(32)


@intrinsic
def prefetch(_typing: Any, array: Any, position: Any) -> Any:
    """Start fetching the cache line at a flat position. One past the end is harmless."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = internals.first_item(context, builder, signature.args[0], values[0])
        address = builder.bitcast(builder.gep(data, [values[1]]), ir.IntType(8).as_pointer())
        hints = _INT(0), _INT(2), _INT(1)  # read, into L2, data
        internals.call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, *hints)
        return context.get_dummy_value()

    return types.none(array, types.intp), lower


@intrinsic
def transposed(_typing: Any, square: Any) -> Any:
    """A tuple of eight lanes, with rows and columns exchanged."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = internals.unpack(builder, values[0])
        half = WIDTH // 2
        interleavings = [
            ir.VectorType(_INT, WIDTH)([start + k // 2 + k % 2 * WIDTH for k in range(WIDTH)])
            for start in (0, half)
        ]
        for _ in range(3):  # three perfect shuffles transpose eight rows
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in interleavings]
        return context.make_tuple(builder, signature.return_type, rows)

    return square(square), lower
