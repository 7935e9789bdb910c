"""Every use of Numba beyond its documented interface. ``tests/test_compiler.py`` covers each.

Check this file before raising the cap on Numba's version.
"""

import pickle
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.serialize import dumps

from nearfit.compiler.cache import Entries

Context: TypeAlias = Any  # Numba's target context
Kind: TypeAlias = Any  # a Numba type
Value: TypeAlias = Any  # an LLVM value
Dispatcher: TypeAlias = Any

_INTP = cgutils.intp_t


def dispatcher(
    function: Callable[..., object], *, allocates: bool, from_python: bool, **options: object
) -> Dispatcher:
    """``njit``, without the reference counts and wrappers that the function has no use for."""
    jit = numba.njit(
        _nrt=allocates, no_cpython_wrapper=not from_python, no_cfunc_wrapper=True, **options
    )
    made = jit(function)
    if not from_python:  # otherwise each constant argument, such as 0, compiles a version
        resolve = made.get_call_template
        made.get_call_template = lambda kinds, named: resolve(
            tuple(map(types.unliteral, kinds)), named
        )
    return made


def kind_of(made: Dispatcher) -> Kind:
    """For ``_numba_type_``, by which any object can stand for a function in compiled code."""
    return cpu_target.typing_context.resolve_value_type(made)


def stand_for(function: Any, intrinsic: object) -> None:
    """Let compiled code take a call of a Python function as a call of an intrinsic."""
    cpu_target.typing_context.refresh()  # which takes in newly defined intrinsics
    function._numba_type_ = kind_of(intrinsic)


def use_cache(made: Dispatcher, entries: Entries, on_miss: Callable[[], None]) -> None:
    """In place of Numba's cache, which watches one source file and fails if the disk does."""
    made._cache = _Cache(entries, on_miss)


class _Cache(NullCache):
    def __init__(self, entries: Entries, on_miss: Callable[[], None]) -> None:
        self._entries, self._on_miss = entries, on_miss

    def load_overload(self, signature: object, context: Context) -> CompileResult | None:
        context.refresh()
        code = self._entries.read(_variant(signature, context))
        if code is None:
            self._on_miss()
            return None
        return CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: object, result: CompileResult) -> None:
        if not result.library.has_dynamic_globals:  # addresses that hold in this process alone
            self._entries.write(_variant(signature, result.target_context), dumps(result._reduce()))


def _variant(signature: object, context: Context) -> str:
    processor, python = context.codegen().magic_tuple(), sys.implementation.cache_tag
    versions = numba.__version__, np.__version__
    return repr((signature, processor, python, versions, numba.config.BOUNDSCHECK))


def call_llvm(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: Value) -> Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def unpack(builder: ir.IRBuilder, items: Value) -> list[Value]:
    return cgutils.unpack_tuple(builder, items)


def first_item(context: Context, builder: ir.IRBuilder, kind: Kind, array: Value) -> Value:
    return context.make_array(kind)(context, builder, array).data


def items_at(
    context: Context, builder: ir.IRBuilder, kind: Kind, array: Value, index: list[Value], run: int
) -> Value:
    """A pointer to ``run`` consecutive items. Both ends are checked, if bounds are."""
    array = context.make_array(kind)(context, builder, array)
    if numba.config.BOUNDSCHECK:
        shape, last = unpack(builder, array.shape), builder.add(index[-1], _INTP(run - 1))
        for position, size in zip([*index, last], [*shape, shape[-1]], strict=True):
            cgutils.do_boundscheck(context, builder, position, size)
    return cgutils.get_item_pointer(context, builder, kind, array, index)


def heap_array(
    context: Context, builder: ir.IRBuilder, shape: Sequence[Value], alignment: int
) -> Value:
    """An empty float64 array, freed with its last reference."""
    size = _INTP(8)
    for length in shape:
        size = builder.mul(size, length)
    owner = context.nrt.meminfo_alloc_aligned(builder, size, alignment)
    return _array(context, builder, shape, context.nrt.meminfo_data(builder, owner), owner)


def stack_array(context: Context, builder: ir.IRBuilder, rows: int, row: ir.VectorType) -> Value:
    """Zeros that last until the function returns."""
    data = cgutils.alloca_once_value(builder, ir.ArrayType(row, rows)(None))
    return _array(context, builder, [_INTP(rows), _INTP(row.count)], data, None)


def _array(
    context: Context, builder: ir.IRBuilder, shape: Sequence[Value], data: Value, owner: Value
) -> Value:
    array = context.make_array(types.Array(types.float64, len(shape), "C"))(context, builder)
    strides = [_INTP(8)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=8, meminfo=owner
    )
    return array._getvalue()
