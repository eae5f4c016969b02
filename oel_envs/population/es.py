"""OpenAI's evolution strategy (Salimans et al., 2017): mirrored noise, centred ranks and Adam."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
import torch
from torch.optim.adam import adam

from oel_envs.agents import MLP, MLPConfig, Policy
from oel_envs.errors import InputError, check_int
from oel_envs.evaluation import Scores
from oel_envs.levels import Level, LevelEnv
from oel_envs.population.arguments import SolverArgs
from oel_envs.population.solver import SHARD, Agent, Job, NetworkSolver, play


class EvolutionStrategy(NetworkSolver):
    """POET's own solver, on three tanh layers."""

    def __init__(self, args: SolverArgs, env: LevelEnv, workers: Executor) -> None:
        self.args, self.workers = args, workers
        config = MLPConfig(args.hidden_size or 40, args.action_noise, team=env.team_size is not None)
        self.mlp = MLP(env.agent_observation_space, env.agent_action_space, config)
        check_int("--population times the policy's weights", args.population * len(self.mlp.weights), 1, 2**29)

    def new_agent(self, rng: np.random.Generator) -> Agent:
        return self.moved({"weights": rng.normal(0, 0.1, len(self.mlp.weights)).astype(np.float32)})

    def agent_of(self, policy: Policy) -> Agent:
        if not isinstance(policy.network, MLP):
            raise InputError(f"--init-from {self.args.init_from}: that agent was not trained by --solver es")
        return self.moved(self.mlp.with_weights(policy.network.weights).arrays())

    def optimize(self, jobs: Sequence[Job], rng: np.random.Generator) -> list[tuple[Agent, int]]:
        sizes = [min(SHARD, self.args.population - start) for start in range(0, self.args.population, SHARD)]
        trials = []
        for agent, level in jobs:
            sigma, centre = self.args.noise * max(0.999 ** agent["updates"], 0.1), self.network(agent)
            shards = list(zip(rng.integers(2**31, size=len(sizes)).tolist(), sizes, strict=True))
            tasks = [self.workers.submit(play_perturbed, self.args, centre, level, sigma, *shard) for shard in shards]
            trials.append((agent, sigma, shards, tasks))
        return [self.update(*trial) for trial in trials]

    def update(self, agent: Agent, sigma: float, shards: list[tuple[int, int]], tasks: list[Any]) -> tuple[Agent, int]:
        scores = Scores.joined([task.result() for task in tasks], 1)
        ranks = centred_ranks(scores.returns.ravel())
        noise = np.concatenate([directions(seed, size, len(agent["weights"])) for seed, size in shards])
        gains = (ranks[0::2] - ranks[1::2]).astype(np.float32)
        # Not a matrix product, whose last bits would depend on the BLAS library's number of threads.
        gradient = np.einsum("i,ij->j", gains, noise) / (len(gains) * sigma)
        # Adam descends, so it gets the gradient and its running mean with their signs turned.
        parts = agent["weights"], -gradient, -agent["mean"], agent["square"], float(agent["updates"])
        weights, descent, mean, square, step = map(torch.tensor, parts)
        adam(
            [weights], [descent], [mean], [square], [], [step], beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False,
            lr=self.args.learning_rate * max(0.9999 ** agent["updates"], 0.1), weight_decay=self.args.weight_penalty,
            maximize=False,
        )  # fmt: skip
        if not (weights.isfinite().all() and square.isfinite().all()):
            raise InputError("a step of ES made the weights NaN or infinite: lower --learning-rate or --weight-penalty")
        arrays = {"weights": weights.numpy(), "mean": -mean.numpy(), "square": square.numpy()}
        return arrays | {"updates": agent["updates"] + 1}, int(scores.lengths.sum())

    def moved(self, agent: Agent, optimiser_of: Agent | None = None) -> Agent:
        zeros = np.zeros_like(agent["weights"])
        return (optimiser_of or {"mean": zeros, "square": zeros, "updates": 0}) | {"weights": agent["weights"]}

    def network(self, agent: Agent) -> MLP:
        return self.mlp.with_weights(agent["weights"])


def directions(seed: int, episodes: int, size: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal((episodes // 2, size), np.float32)


def centred_ranks(values: np.ndarray) -> np.ndarray:
    """From -0.5 to 0.5. Ties share their mean rank: breaking them by position would invent a difference."""
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - (sizes + len(values)) / 2)[group] / max(len(values) - 1, 1)


def play_perturbed(args: SolverArgs, centre: MLP, level: Level, sigma: float, seed: int, episodes: int) -> Scores:
    """A worker's task: only a seed comes in for the noise, and only scores go out. Mirror images share a seed."""
    offsets = sigma * directions(seed, episodes, len(centre.weights))
    networks = (centre.with_weights(centre.weights + sign * offset) for offset in offsets for sign in (1, -1))
    return play(args, [(network, level, seed + number // 2) for number, network in enumerate(networks)])
