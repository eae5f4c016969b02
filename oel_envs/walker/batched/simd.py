"""What the compiler cannot know about a loop over the lanes."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

REGISTER = 16
"""Lanes in the widest register. With narrower ones, the second half fills the time in which the first half waits."""


def _ask_for_wide_registers(function: Any) -> None:
    """LLVM leaves half of Intel's 512 bits unused unless it is asked. llvmlite's own `add` knows no such attribute."""
    set.add(function.attributes, '"prefer-vector-width"="512"')


def _can_ask() -> bool:
    try:
        _ask_for_wide_registers(trial := ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), []), "trial"))
        binding.parse_assembly(str(trial.module))
    except Exception:  # Whatever another llvmlite makes of it, only speed is at stake.
        return False
    return True


_CAN_ASK = _can_ask()


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    if _CAN_ASK:
        _ask_for_wide_registers(builder.function)
    for argument in builder.function.args:
        if isinstance(argument.type, ir.PointerType):
            argument.add_attribute("noalias")
    (used,) = arguments
    return builder.and_(builder.add(used, used.type(REGISTER - 1)), used.type(-REGISTER))


padded: Any = intrinsic(lambda _, used: (types.intp(types.intp), _emit))
"""A number of lanes, rounded up to whole registers. The caller thereby promises that its arguments do not overlap."""
