"""PPO on one level, in place of ES, as in Watts (Dharna et al., 2022)."""

import weakref
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from oel_envs.agents import PPO, ActorCritic, Collector, Policy, annealed, plain_path_reason
from oel_envs.levels import Level, LevelEnv, LevelSpace, make_vec, mutations_of
from oel_envs.population.arguments import SolverArgs
from oel_envs.population.solver import Agent, Job, NetworkSolver


class Lesson(NamedTuple):
    """What a step's band plays: 1 to `mutations` mutations of one of `near`. A careful step has no band."""

    near: Sequence[Level]
    mutations: int = 1
    is_careful: bool = False

    def draw(self, space: LevelSpace, rng: np.random.Generator) -> Level:
        return mutations_of(self.near[int(rng.integers(len(self.near)))], space.mutate, self.mutations, rng)


class ProximalPolicy(NetworkSolver):
    """The student of the other trainers. The critic and the statistics move with the policy."""

    def __init__(self, args: SolverArgs, env: LevelEnv, workers: Executor) -> None:
        self.args, self.env, self.workers = args, env, workers
        self.student = args.make_student(env, 0)
        self.plain_path = plain_path_reason(self.student)
        self._networks: dict[tuple[int, ...], ActorCritic] = {}

    def learner(self, agent: Agent) -> PPO:
        learner = self.student.copy()
        learner.load_state(agent)
        return learner

    def new_agent(self, rng: np.random.Generator) -> Agent:
        return replace(self.args, init_from=None).make_student(self.env, int(rng.integers(2**31))).state()

    def agent_of(self, policy: Policy) -> Agent:
        return self.student.state()  # `make_student` has started from it.

    def optimize(self, jobs: Sequence[Job], rng: np.random.Generator) -> list[tuple[Agent, int]]:
        tasks = [
            self.workers.submit(learn, self.args, self.learner(agent), level, agent.get("lesson"), stream)
            for (agent, level), stream in zip(jobs, rng.spawn(len(jobs)), strict=True)
        ]
        return [task.result() for task in tasks]

    def moved(self, agent: Agent, optimiser_of: Agent | None = None) -> Agent:
        optimiser = optimiser_of or {"moments": np.zeros_like(agent["moments"]), "updates": 0}
        return optimiser | {"network": agent["network"]}

    def network(self, agent: Agent) -> ActorCritic:
        """With --action-noise in place of the noise that the agent explores with."""
        arrays = agent["network"].values()
        # Every retired agent tries each new level, and to make its network takes half as long as an episode.
        if (key := tuple(map(id, arrays))) not in self._networks:
            network = self._networks[key] = self.learner(agent).network
            if (log_std := getattr(network.distribution, "log_std", None)) is not None:
                log_std.data.fill_(np.log(max(self.args.action_noise, 1e-6)))
            for array in arrays:
                weakref.finalize(array, self._networks.pop, key, None)
        return self._networks[key]


def learn(
    args: SolverArgs, learner: PPO, level: Level, lesson: Lesson | None, rng: np.random.Generator
) -> tuple[Agent, int]:
    """A worker's task: one step. The learning rate falls to 0 at its end, which leaves a steadier policy."""
    lesson = lesson or Lesson([level])
    if lesson.is_careful:  # Otherwise an agent trades failures for speed.
        gentler: Any = {"learning_rate": 0.4 * args.learning_rate, "entropy_weight": args.entropy / 2}
        learner.config = replace(learner.config, **gentler, discount=1 - (1 - args.discount) / 5, reward_floor=None)
    band = 0 if lesson.is_careful else round(args.band * args.ppo_envs)
    with closing(make_vec(args.env_id, args.ppo_envs, "Disabled", **args.training_arguments())) as envs:
        neighbours = [lesson.draw(envs.level_space, rng) for _ in range(band)]
        collector = Collector(learner.network, envs, rng, [level] * (args.ppo_envs - band) + neighbours)
        for number in range(args.ppo_rollouts):
            rollout = collector.collect(args.rollout_steps)
            learner.update(rollout, rng, rate_factor=annealed(number / args.ppo_rollouts, args.anneal_share))
    return learner.state(), args.ppo_rollouts * args.rollout_steps * args.ppo_envs
