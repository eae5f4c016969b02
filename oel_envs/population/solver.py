"""What a solver offers, and scoring many agents in shared batches."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import closing
from typing import Any, Protocol

import numpy as np

from oel_envs.agents import MLP, MLPActor, PopulationActor
from oel_envs.evaluation import Scores, play_episodes
from oel_envs.evaluation.agents import map_arrays
from oel_envs.levels import Level, make_vec
from oel_envs.population.arguments import SolverArgs

SHARD = 128  # Episodes in a worker's task. It must not depend on the number of workers.
Agent = Any  # JSON data and arrays, so that it can be saved, sent and shared as it is.
Job = tuple[Agent, Level]


class Solver(Protocol):
    """Trains and scores agents, which it treats as values: no call changes an agent that it is given."""

    def new_agent(self, rng: np.random.Generator) -> Agent: ...

    def optimize(self, jobs: Sequence[Job], rng: np.random.Generator) -> list[tuple[Agent, int]]:
        """For each job, the agent after one step of learning on the level, and the environment steps taken."""

    def evaluate(self, jobs: Sequence[Job], seeds: Sequence[int]) -> Scores:
        """Results indexed [job, seed]."""

    def moved(self, agent: Agent, optimiser_of: Agent | None = None) -> Agent:
        """The agent's policy with a fresh optimiser, or with another agent's."""

    def network(self, agent: Agent) -> Any:
        """The policy to publish."""


class NetworkSolver:
    """What ES and PPO share: an agent is scored through the very network that is published for it."""

    args: SolverArgs
    workers: Executor
    network: Callable[[Agent], Any]
    plain_path: str | None = None

    def evaluate(self, jobs: Sequence[Job], seeds: Sequence[int]) -> Scores:
        networks = {key: self.network(agent) for key, agent in {id(agent): agent for agent, _ in jobs}.items()}
        episodes = [(networks[id(agent)], level, seed) for agent, level in jobs for seed in seeds]
        shards = np.array_split(np.arange(len(episodes)), max(round(len(episodes) / SHARD), 1))
        tasks = [self.workers.submit(play, self.args, [episodes[number] for number in shard]) for shard in shards]
        return Scores.joined([task.result() for task in tasks], len(seeds))


def play(args: SolverArgs, episodes: Sequence[tuple[Any, Level, int]]) -> Scores:
    """A worker's task: one batch, in which each member has its own network, level and seed. A team shares its own."""
    networks, levels, seeds = zip(*episodes, strict=True)
    with closing(make_vec(args.env_id, len(levels), **args.training_arguments())) as envs:
        team, distinct, rng = envs.team_size, list(dict.fromkeys(networks)), np.random.default_rng(seeds)
        owners = np.repeat([distinct.index(network) for network in networks], team or 1)
        actor: MLPActor | PopulationActor
        if isinstance(distinct[0], MLP):
            actor = MLPActor(distinct[0], np.stack([distinct[owner].weights for owner in owners]), rng)
        else:
            actor = PopulationActor(distinct, owners.tolist(), rng)

        def act_as_teams(observations: Any, _: np.ndarray) -> np.ndarray:
            of_agents = map_arrays(lambda array: array.reshape(-1, *array.shape[2:]), observations)
            return actor.act(of_agents, envs.agents.playing.ravel()).reshape(envs.action_space.shape or ())

        return play_episodes(envs, levels, seeds, actor.act if team is None else act_as_teams)
