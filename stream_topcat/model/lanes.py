"""Several numbers that a kernel treats as one, so that the processor works on all of them at once.

The compiler does this by itself only for long loops. Lanes of floats add and multiply with each other and
with plain numbers, which count for every lane:

    store(row, load(row, 8) * 0.5 + 1)
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_ELEMENTS = {types.float32: ir.FloatType(), types.int32: ir.IntType(32)}


class Lanes(types.Type):
    def __init__(self, element: Any, width: int) -> None:
        super().__init__(f"Lanes({element}, {width})")
        self.element, self.width, self.compiled = element, width, ir.VectorType(_ELEMENTS[element], width)


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.compiled)


def _address(context: Any, builder: Any, row: Any, value: Any, lanes: Lanes) -> Any:
    if row != lanes.element[::1]:
        raise TypeError(f"{lanes} do not fit {row}")
    return builder.bitcast(context.make_array(row)(context, builder, value).data, lanes.compiled.as_pointer())


def _spread(context: Any, builder: Any, kind: Any, value: Any, lanes: Lanes) -> Any:
    """A plain number in every lane. Lanes stay as they are."""
    if isinstance(kind, Lanes):
        return value
    number, first = context.cast(builder, value, kind, lanes.element), ir.IntType(32)(0)
    one = builder.insert_element(lanes.compiled(ir.Undefined), number, first)
    return builder.shuffle_vector(one, one, ir.VectorType(first.type, lanes.width)(None))


def _load(_: Any, row: Any, width: Any) -> Any:
    lanes = Lanes(row.dtype, width.literal_value)

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, row, given[0], lanes), align=4, typ=lanes.compiled)

    return lanes(row, width), generate


def _store(_: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        builder.store(given[1], _address(context, builder, row, given[0], lanes), align=4)
        return context.get_dummy_value()

    return types.void(row, lanes), generate


def _where_equal(_: Any, lanes: Any, number: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        equal = builder.icmp_signed("==", given[0], _spread(context, builder, number, given[1], lanes))
        return builder.select(equal, _spread(context, builder, then, given[2], otherwise), given[3])

    return otherwise(lanes, number, then, otherwise), generate


def _greater(_: Any, lanes: Any, others: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        kind = ir.FunctionType(lanes.compiled, [lanes.compiled] * 2)
        maximum = builder.module.declare_intrinsic(f"llvm.maxnum.v{lanes.width}f32", fnty=kind)
        return builder.call(maximum, given, fastmath=["nnan"])

    return lanes(lanes, others), generate


def _rough_logs(_: Any, lanes: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        whole = Lanes(types.int32, lanes.width).compiled
        above_one = builder.sub(builder.bitcast(given[0], whole), whole([127 << 23] * lanes.width))
        scale = lanes.compiled([2.0**-23] * lanes.width)
        return builder.fmul(builder.sitofp(above_one, lanes.compiled), scale, flags=["contract"])

    return lanes(lanes), generate


def _define(function: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        other = _spread(context, builder, signature.args[1], given[1], signature.args[0])
        return instruction(builder, given[0], other, flags=["contract"])

    type_callable(function)(lambda _: lambda lanes, other: lanes if isinstance(lanes, Lanes) else None)
    for other in (Lanes, types.Number):
        lower_builtin(function, Lanes, other)(generate)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.mul, ir.IRBuilder.fmul)

load: Any = intrinsic(prefer_literal=True)(_load)
"""`load(row, width)` gives the first lanes of a row, which must have them. The width is a constant."""
store: Any = intrinsic(_store)
"""`store(row, lanes)` writes them back."""
where_equal: Any = intrinsic(_where_equal)
"""`where_equal(whole_numbers, number, then, otherwise)` chooses lane by lane."""
greater: Any = intrinsic(_greater)
"""`greater(lanes, others)`, lane by lane."""
rough_logs: Any = intrinsic(_rough_logs)
"""`arithmetic.rough_log2` of each lane."""
