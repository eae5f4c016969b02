"""Off-policy learning for continuous actions: TD3, replay, return decomposition, and actors as vectors of weights."""

from oel_envs.agents.off_policy.champion import Champion
from oel_envs.agents.off_policy.decomposition import Redistribution
from oel_envs.agents.off_policy.deterministic import DeterministicPolicy, parts, weights_of
from oel_envs.agents.off_policy.embeddings import Embeddings
from oel_envs.agents.off_policy.replay import Batch, ReplayBuffer, returns_of
from oel_envs.agents.off_policy.td3 import TD3, QNetwork

__all__ = [
    "TD3",
    "Batch",
    "Champion",
    "DeterministicPolicy",
    "Embeddings",
    "QNetwork",
    "Redistribution",
    "ReplayBuffer",
    "parts",
    "returns_of",
    "weights_of",
]
