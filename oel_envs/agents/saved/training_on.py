"""A student that starts from a trained agent."""

from dataclasses import replace
from typing import Any

from gymnasium import spaces

from oel_envs.agents.features import leaves
from oel_envs.agents.network import ActorCritic, make_network
from oel_envs.agents.policy import Policy
from oel_envs.agents.ppo import PPO, PPOConfig
from oel_envs.errors import InputError

TRAINING_ON_RATE = 0.1
"""The factor on the usual learning rate. An agent owes much of its skill to the small steps at the end of its run."""
_NO_NOISE, _SOME_NOISE = -10, -2  # Of `log_std`. POET saves its agents without noise, but PPO must explore.


def student_from(policy: Policy, env: Any, config: PPOConfig, compiled: bool = True) -> PPO:
    """A student for a `LevelEnv` or a batch, with a copy of the policy's network and statistics, and a new optimiser.

    Give it `TRAINING_ON_RATE` times the learning rate that would suit a new student.
    """
    if not isinstance(trained := policy.network, ActorCritic):
        raise InputError("the agent to start from was not trained by PPO")
    if policy.action_space != env.agent_action_space:
        raise InputError(f"the agent's actions are {policy.action_space}, but here they are {env.agent_action_space}")
    given = dict(leaves(env.agent_observation_space))
    for path, wanted in leaves(policy.observation_space):
        if _form(wanted) != _form(given.get(path)):
            name = "observation" + "".join(f"[{key!r}]" for key in path)
            raise InputError(f"the agent's {name} is {_form(wanted)}, but here it is {_form(given.get(path))}")
    layers = replace(trained.config, compiled=compiled, team=env.team_size is not None)
    network = make_network(policy.observation_space, policy.action_space, layers, None, type(trained))
    arrays = trained.arrays()
    if (log_std := arrays.get("distribution.log_std")) is not None:
        log_std[log_std < _NO_NOISE] = _SOME_NOISE
    network.load_arrays(arrays)
    return PPO(network, config)


def _form(space: spaces.Space | None) -> str:
    """Without a box's bounds: the agent goes on reading it as it always did."""
    return f"a Box of shape {space.shape}" if isinstance(space, spaces.Box) else str(space or "missing")
