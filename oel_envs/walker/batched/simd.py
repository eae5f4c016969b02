"""What the compiler cannot know about a loop over the lanes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

REGISTER = 16
"""Lanes in the widest register. With narrower ones, the second half fills the time in which the first half waits."""


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    # LLVM leaves half of Intel's 512 bits unused unless it is asked. llvmlite's own `add` knows no such attribute.
    set.add(builder.function.attributes, '"prefer-vector-width"="512"')
    for argument in builder.function.args:
        if isinstance(argument.type, ir.PointerType):
            argument.add_attribute("noalias")
    (used,) = arguments
    return builder.and_(builder.add(used, used.type(REGISTER - 1)), used.type(-REGISTER))


padded: Any = intrinsic(lambda _, used: (types.intp(types.intp), _emit))
"""A number of lanes, rounded up to whole registers. The caller thereby promises that its arguments do not overlap."""
