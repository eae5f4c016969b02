"""The flags of trainers that learn by TD3 or DDPG, from whole episodes."""

import dataclasses
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

import gymnasium
from torch import nn

from oel_envs.agents.off_policy.deterministic import DeterministicPolicy
from oel_envs.agents.off_policy.embeddings import Embeddings
from oel_envs.agents.off_policy.replay import ReplayBuffer
from oel_envs.agents.off_policy.td3 import TD3, check_critic
from oel_envs.errors import InputError, warn
from oel_envs.levels.making import find_spec, make_env
from oel_envs.runs.settings.arguments import RunArgs
from oel_envs.runs.settings.fields import Range, When, also
from oel_envs.runs.settings.speed import steps_per_second
from oel_envs.sparse.delayed import delays_rewards
from oel_envs.workers.lockstep import Task

_LEARNER = When(lambda args: args.has_learner, "with a learner")
_TD3 = When(lambda args: args.has_learner and args.learner == "td3", "with a learner that is TD3")
_Size = Annotated[int, Range(1, 8192), _LEARNER]
_Amount = Annotated[float, Range(0, 1000), _LEARNER]


@dataclass(kw_only=True)
class OffPolicyArgs(RunArgs):
    """The episodes, and the learner."""

    max_episode_steps: Annotated[int, Range(1, 1_000_000)] = 5000
    """The time limit of an environment that has none, or a longer one."""
    test_episodes: Annotated[int, Range(1, 1000)] = 5
    """Episodes in a test score; fewer if they would take over a tenth of --minutes. They are not learned from."""
    learner: Annotated[Literal["td3", "ddpg"], _LEARNER] = "td3"
    """TD3 adds to DDPG a second critic, noise on the target's actions, and a slower actor."""
    redistribute: Annotated[Literal["auto", "none", "linear", "network"], _LEARNER] = "auto"
    """Return decomposition: the model of step rewards that is fitted to episode returns. `auto` uses none if most
    steps pay, and otherwise the one that better predicts new episodes."""
    critic_branch_size: _Size = 64
    """Half the width of the critic's first layer."""
    critic_size: _Size = 128
    """Width of the critic's second layer."""
    embedding_size: Annotated[int, Range(0, 4096), _LEARNER] = 64
    """The critics also read TD7's embedding of the state and the action, which predicts the next state; 0 for none."""
    actor_learning_rate: Annotated[_Amount, also("--policy-lr")] = 1e-3
    """Adam's learning rate for the actor; 5e-6 with --init-from."""
    critic_learning_rate: Annotated[_Amount, also("--q-lr")] = 2e-3
    """Adam's learning rate for the critic."""
    actor_learning_starts: Annotated[int, Range(0), _LEARNER] = 0
    """The critic's updates before the actor moves; 5,000 with --init-from, since the critic is new."""
    weight_decay: _Amount = 0.02
    """Decoupled, on both networks."""
    saturation_penalty: _Amount = 0.001
    """Keeps the actor off its bounds, where it would get no gradient. It is the tanh's term in SAC's entropy."""
    anneal: Annotated[bool, _LEARNER, also("--anneal-lr")] = True
    """Let the learning rates and the exploration noise fall to a tenth over the budget."""
    max_grad_norm: Annotated[float, Range(1e-12), _LEARNER] = 10.0
    """Gradients are scaled down to this norm."""
    discount: Annotated[float, Range(0, 1), _LEARNER, also("--gamma")] = 0.99
    """The discount."""
    n_step: Annotated[int, Range(1, 100), _LEARNER] = 3
    """Rewards in the critic's target before it bootstraps."""
    tau: Annotated[float, Range(0, 1), _LEARNER] = 0.02
    """How far the target networks follow in each of the actor's updates."""
    policy_frequency: Annotated[int, Range(1, 100), _TD3] = 2
    """The critics' updates for each of the actor's."""
    pessimism: Annotated[float, Range(0, 1), _TD3] = 0.5
    """The target lies this far from the two critics' mean to the lower of them. TD3's own is 1."""
    policy_noise: Annotated[float, Range(0, 1000), _TD3] = 0.1
    """The standard deviation of the noise on the target's actions."""
    noise_clip: Annotated[float, Range(0, 1000), _TD3] = 0.5
    """The largest such noise."""
    batch_size: Annotated[int, Range(1, 65_536), _LEARNER] = 128
    """Transitions in an update."""
    updates_per_step: _Amount = 0.25
    """Updates for each step of anyone's training episodes."""
    buffer_size: Annotated[int, Range(1, 10**9), _LEARNER] = 1_000_000
    """Transitions in the replay buffer."""
    recency: Annotated[float, Range(1, 100), _LEARNER] = 2.0
    """How far batches favour new transitions: 1 is uniform, and 2 draws half from the newest quarter of the buffer."""
    learning_starts: Annotated[int | None, Range(0), _LEARNER] = None
    """Steps before any earn updates; by default five batches."""
    learner_episodes: Annotated[int, Range(1, 1000), _LEARNER] = 2
    """Episodes that the learner's actor plays in each iteration."""
    random_episodes: Annotated[int, Range(0), _LEARNER] = 15
    """The learner plays with uniformly random actions until it has had this many episodes; 0 with --init-from."""
    exploration: Annotated[_Amount, also("--exploration-noise")] = 0.25
    """The weight of the Ornstein-Uhlenbeck noise on the learner's actions."""
    white_noise: _Amount = 0.8
    """Noise that is new in each step, as a multiple of --exploration. It shows what one action does."""
    reward_scale: Annotated[float | None, Range(1e-12), _LEARNER] = None
    """The learner's rewards are multiplied by this; by default so that a step pays about 0.1."""
    rescale: Annotated[bool, _LEARNER] = True
    """After a large penalty the critics learn values below -1 on a log scale, lest it drown other rewards."""
    timeouts: Annotated[Literal["auto", "bootstrap", "terminal"], _LEARNER] = "auto"
    """Whether value goes on after a time limit. `auto` says so unless the learner sees the limit pay a delayed sum."""

    @property
    def has_learner(self) -> bool:
        return True

    def defaults(self, env: Any) -> dict[str, Any]:
        values = super().defaults(env)
        if self.minutes:  # A test plays two policies.
            steps = 60 * self.minutes * steps_per_second(self) / 20
            values["test_episodes"] = int(min(max(steps / min(self._own_limit(env), self.max_episode_steps), 1), 5))
        if self.init_from:
            values |= {"actor_learning_rate": 5e-6, "actor_learning_starts": 5000, "random_episodes": 0}
        return values

    def unused(self, env: Any) -> dict[str, str]:
        reasons = {} if self.has_learner or self.device == "cpu" else {"device": "without a learner"}
        if (limit := self._own_limit(env)) < self.max_episode_steps:
            reasons["max_episode_steps"] = f"since {self.env_id} has a time limit of {limit:,}"
        return super().unused(env) | reasons

    def check(self, env: Any) -> None:
        super().check(env)
        actions = env.action_space
        if not (isinstance(actions, gymnasium.spaces.Box) and actions.low.dtype.kind == "f"):
            raise InputError(f"actions must be continuous (a Box of floats), but {self.env_id} has {actions}")
        if not actions.is_bounded():
            raise InputError(f"actions must be bounded, but those of {self.env_id} are unbounded: {actions}")

    def _own_limit(self, env: Any) -> float:
        limit = self.training_arguments().get("max_episode_steps") or find_spec(self.env_id).max_episode_steps
        limit = limit or getattr(env, "max_steps", None)
        return limit if isinstance(limit, int) and limit > 0 else math.inf

    def make_task(self) -> Task:
        arguments = self.training_arguments()
        with make_env(self.env_id, **arguments) as env:
            spaces: Any = env.observation_space, env.action_space
        if self._own_limit(env.unwrapped) > self.max_episode_steps:
            arguments |= {"max_episode_steps": self.max_episode_steps}
            if self.layers["max_episode_steps"] == "default":
                warn(f"episodes of {self.env_id} are cut at {self.max_episode_steps:,} steps: see --max-episode-steps")
        # A learner that bootstraps past a time limit which has paid the episode's sum would count value twice.
        sees_delayed_sum = delays_rewards(env) and self.redistribute == "none"
        is_limit_final = sees_delayed_sum if self.timeouts == "auto" else self.timeouts == "terminal"
        return Task(self.env_id, arguments, spaces, is_limit_final, self.white_noise)

    def make_policy(self, task: Task, make_actor: partial[nn.Module]) -> DeterministicPolicy:
        """A policy of this actor, with the weights and the normaliser of --init-from if that is given."""
        policy = DeterministicPolicy.of(*task.spaces, make_actor)
        if (initial := self.initial_policy()) is not None:
            theirs: Any = initial.network
            if (theirs.features.size, theirs.action_space) != (task.sizes[0], task.spaces[1]):
                raise InputError(f"the agent of --init-from has other observations or actions than {self.env_id}")
            if json.dumps(vars(theirs.config)) != json.dumps(vars(policy.config)):
                raise InputError("the agent of --init-from has an actor of another class: pass that class to train()")
            policy.load_arrays(theirs.arrays())
        return policy

    def make_replay(self, task: Task) -> ReplayBuffer:
        assert self.run_dir is not None
        sampling: Any = self.batch_size, self.n_step, self.discount, self.recency, self.device
        return ReplayBuffer(self.run_dir, self.buffer_size if self.has_learner else 1, *task.sizes, *sampling)

    def make_learner(self, task: Task, kind: type[TD3], actor: nn.Module, critic: Callable[..., nn.Module]) -> TD3:
        """`critic` takes the sizes of an observation and of what stands for an action."""
        settings: Any = {field.name: getattr(self, field.name, field.default) for field in dataclasses.fields(TD3)}
        settings |= {"policy_frequency": 1, "policy_noise": 0.0} if self.learner == "ddpg" else {}
        sizes = task.sizes[0], task.sizes[1] + self.embedding_size
        critics = nn.ModuleList(critic(*sizes) for _ in range(1 + (self.learner == "td3"))).to(self.device)
        check_critic(critics[0], *sizes, self.device)
        if self.embedding_size:
            settings["embeddings"] = Embeddings(*task.sizes, self.embedding_size).to(self.device)
        settings |= {"actor": actor.to(self.device), "critics": critics}
        return kind(**settings)
