"""The bipedal walker on parameterised ground. The environments live in submodules, since they load Box2D or Numba."""

from oel_envs.walker.cppn import CppnLevel
from oel_envs.walker.cppn_space import CppnSpace
from oel_envs.walker.level import WalkerLevel
from oel_envs.walker.space import WalkerSpace

__all__ = ["CppnLevel", "CppnSpace", "WalkerLevel", "WalkerSpace"]
