"""Sparse rewards: two wrappers, and the MuJoCo tasks that pay only at the end."""

from oel_envs.sparse.delayed import DelayedReward, register_hard_tasks
from oel_envs.sparse.distance import DistanceReward

__all__ = ["DelayedReward", "DistanceReward", "register_hard_tasks"]
