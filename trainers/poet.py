"""POET (Wang et al., 2019) and Enhanced POET (Wang et al., 2020): levels and their agents evolve in pairs.

Each iteration the pairs may reproduce, every agent learns on its own level, and agents may move to
levels where they do better. The modules of Watts (Dharna et al., 2022) are small functions, gathered in `Modules`.
docs/poet.md lists where the defaults depart from the papers.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from oel_envs import InputError, Level, LevelEnv
from oel_envs.levels import inspect_env, mutations_of
from oel_envs.population import EvolutionStrategy, Job, Pair, Population, ProximalPolicy, SolverArgs, centred_ranks
from oel_envs.runs import Range, Run, When, resolve_args, run_script

NEIGHBOURS, COUNT = 5, Range(1, 2**14)
BIRTHS = When(lambda args: args.reproduce_every, "with a --reproduce-every above 0")
TRANSFERS = When(lambda args: args.transfer != "none" and args.capacity > 1, "with a --transfer and room for two pairs")


@dataclass(kw_only=True)
class Args(SolverArgs):
    """Evolve levels and agents with POET. Small budgets lower the default numbers of children and episodes."""

    budgets = (*SolverArgs.budgets, "iterations")

    env_id: str = "oel/Walker-v0"
    """The environment. A "level" in --env-kwargs is the first level; by default it is the simplest."""
    preset: str = "laptop"
    """`laptop`; `paper` for POET; `enhanced` for Enhanced POET; `open-ended`; `climb`; `pinsky`."""
    iterations: Annotated[int | None, Range(1)] = None
    """Stop after this many iterations."""
    score_episodes: Annotated[int, COUNT] = 10
    """Episodes in a score. A level is solved when nine in ten of them succeed."""
    confirm_episodes: Annotated[int, Range(0, 2**14)] = 20
    """Fresh episodes of which nine in ten must succeed too, or any level would be solved by luck in the end."""
    parent_score: Annotated[float | None, Range()] = None
    """The score that a pair needs to be a parent, unless it has solved its level; by default it is measured."""
    reproduce_every: Annotated[int, Range(0)] = 2
    """Iterations between rounds of reproduction; 0 for never."""
    parents: Annotated[Literal["competent", "all", "newest"], BIRTHS] = "competent"
    """The active pairs that have --parent-score; all, by default where children must be learnable; or the newest."""
    children: Annotated[int, COUNT, BIRTHS] = 24
    """Children tried in each round."""
    admitted: Annotated[int, COUNT, BIRTHS] = 1
    """Children admitted in each round, at most."""
    mutations: Annotated[int, COUNT, BIRTHS] = 24
    """A child differs from its parent by 1 to this many mutations; each doubling is about as likely."""
    harden: Annotated[bool, BIRTHS] = False
    """Mutate by the level space's `harden`, if it has one, which never makes a level easier."""
    keep_seed: Annotated[bool, BIRTHS] = False
    """A child keeps its parent's `seed`, if levels have one, so that a harder level is not also a new one."""
    validator: Annotated[Literal["learnable", "score-range", "solvability", "regret"] | None, BIRTHS] = None
    """The minimal criterion; by default learnable, but score-range if one is given or nothing is a success."""
    min_score: Annotated[float | None, Range(), BIRTHS] = None
    """A child is too hard below this score; by default it is measured."""
    max_score: Annotated[float | None, Range(), BIRTHS] = None
    """A child is too easy above this score; by default it is measured."""
    min_regret: Annotated[float, Range(), BIRTHS, When(validator="regret")] = 0.0
    """The best active agent must beat the worst by more than this."""
    trial_episodes: Annotated[int, Range(0, 2**14), BIRTHS] = 3
    """A child's or a transfer's trial stops after this many episodes if they all speak against it; 0 for never."""
    novelty: Annotated[Literal["encoding", "scaled", "pata-ec"], BIRTHS] = "scaled"
    """Compare levels by their own numbers; by those numbers over their spreads; or by how they rank all agents."""
    archive: Annotated[int, Range(0), BIRTHS] = 0
    """Novelty looks at the levels and agents of only this many of the latest pairs; 0 for all."""
    capacity: Annotated[int, COUNT, BIRTHS] = 8
    """Active pairs. Beyond this, the oldest retires."""
    finish_score: Annotated[float | None, Range(), BIRTHS] = None
    """Older pairs stay until their last five scores average this, and the newest but one retires in their place."""
    retire_after: Annotated[int, Range(0), BIRTHS] = 8
    """A pair below --parent-score retires after this many iterations without a new best score; 0 for never."""
    revive_after: Annotated[int, Range(0), BIRTHS] = 20
    """After this many iterations without a birth, retired pairs may be parents too; 0 for never."""
    rest_when_solved: Annotated[bool, BIRTHS] = True
    """Spend no more steps on a solved pair, as long as another is unsolved."""
    learners: Annotated[int, Range(0, 2**14), BIRTHS] = 2
    """Pairs that learn in an iteration: the newest, and those that score highest; 0 for all. Every newborn does."""
    transfer: Annotated[Literal["none", "zero-shot", "one-shot", "promising"], BIRTHS] = "zero-shot"
    """Try other agents on a level as they are; also after a step of learning; or give only the promising that step."""
    transfer_every: Annotated[int, Range(1), BIRTHS, TRANSFERS] = 3
    """Iterations between rounds of transfer."""
    lead: Annotated[int, Range(0, 2**14), BIRTHS, TRANSFERS] = 0
    """The newest pair leads: it learns this many times as long, near all active levels, and starts every child."""

    def defaults(self, env: Any) -> dict[str, Any]:
        episodes, has_range = self.episodes_that_fit(env), (self.min_score, self.max_score) != (None, None)
        return super().defaults(env) | {
            "validator": "learnable" if getattr(env, "tells_success", True) and not has_range else "score-range",
            "parents": "all" if self.validator == "learnable" and "parent_score" not in self.given else "competent",
            "score_episodes": min(max(int(episodes / 20), 2), 10),
            "confirm_episodes": min(2 * self.score_episodes, 20),
            "children": min(max(int(episodes / (2 * self.score_episodes)), 2), 24),
        }

    def unused(self, env: Any) -> dict[str, str]:
        parts = {"harden": hasattr(env.level_space, "harden"), "keep_seed": "seed" in vars(env.level_space.simplest())}
        return super().unused(env) | {name: "on these levels" for name, exists in parts.items() if not exists}

    def check(self, env: Any) -> None:
        super().check(env)
        if self.min_score is not None and self.max_score is not None and self.max_score < self.min_score:
            raise InputError(f"--max-score must be at least --min-score ({self.min_score}), got {self.max_score}")


# ---- Parents and children ----


def competent_parents(population: Population) -> list[Pair]:
    """Active pairs that have solved their level, or whose latest score is high enough."""
    args, active = population.args, population.active
    if 0 < args.revive_after <= population.run.iteration - population.pairs[-1].born:
        # Ours: a small population can fill up with levels that nobody can solve, and would never have a parent again.
        return [pair for pair in population.pairs if population.has_qualified(pair)]
    if args.parents == "all" and len(population.pairs) > 1:  # Ours: a learnable child is itself proof of competence.
        return active
    return [pair for pair in active if pair.is_solved or pair.recent_scores[-1] >= args.parent_score]


def newest_parent(population: Population) -> list[Pair]:
    """For `climb`. A pair left behind would start the climb again, since its children are as novel as any."""
    return competent_parents(population)[-1:] if population.has_qualified(population.active[-1]) else []


def mutated(population: Population, level: Any) -> Level:
    args, space = population.args, population.space
    reach, rejected = args.mutations, population.pairs[-1].rejections
    if args.validator == "learnable" and "too hard" not in rejected:  # Ours: nothing near is a challenge, so look afar.
        reach *= 2 ** min(rejected.get("too easy", 0) // args.children, 5)
    child = mutations_of(level, getattr(space, "harden" if args.harden else "mutate"), reach, population.rng)
    # Every run would inherit the simplest level's one seed.
    return replace(child, seed=level.seed) if args.keep_seed and level != space.simplest() else child


def oldest(population: Population) -> Pair:
    return population.active[0]


def stepping_stone(population: Population) -> Pair:
    """For `climb`. A lineage that moves on at --parent-score always scores about that; a pair left behind improves."""
    older, enough = population.active[:-1], population.args.finish_score
    finished = (pair for pair in older if pair.is_solved or np.mean(pair.recent_scores or -np.inf) >= enough)
    return next(finished, older[-1])


# ---- The minimal criterion: for each agent and child, the reason to reject it, or None ----


def range_verdict(args: Args, score: Any) -> str | None:
    return "too hard" if score < args.min_score else "too easy" if score > args.max_score else None


def score_range(population: Population, jobs: Sequence[Job]) -> list[str | None]:
    """POET's: the agent's score is neither too low nor too high."""
    args = population.args
    return [range_verdict(args, score) for score in population.score(jobs, args.min_score, args.max_score)]


def learnable(population: Population, jobs: Sequence[Job]) -> list[str | None]:
    """Ours: the agent succeeds, but not reliably. A course that is flat up to a wall is within POET's range."""
    rates = population.success_rates(jobs)
    return ["too hard" if not rate else "too easy" if rate >= population.SOLVED_SHARE else None for rate in rates]


def solvability(population: Population, jobs: Sequence[Job]) -> list[str | None]:
    """PINSKY's: an untrained agent never succeeds, but a search does; or with no search, the given agent once."""
    novice, levels = population.solver.new_agent(population.rng), [level for _, level in jobs]
    is_easy: Any = population.play([(novice, level) for level in levels]).successes.any(1)
    solvable: Any = [easy or population.space.is_solvable(level) for easy, level in zip(is_easy, levels, strict=True)]
    if None in solvable:
        solvable = population.play(jobs).successes.any(1)
    return ["too easy" if easy else None if can else "unsolvable" for easy, can in zip(is_easy, solvable, strict=True)]


def regret(population: Population, jobs: Sequence[Job]) -> list[str | None]:
    """The active agents must differ on the level, best against worst: some still have something to learn there."""
    if len(population.active) == 1:  # There is nobody to compare with yet.
        return score_range(population, jobs)
    scores = population.score_matrix(population.active, [level for _, level in jobs])
    return [None if gap > population.args.min_regret else "no regret" for gap in np.ptp(scores, 1)]


# ---- Novelty: a row of numbers for each level, between which it is a distance ----


def encoding(population: Population, levels: Sequence[Level]) -> np.ndarray:
    """POET's: the level's own numbers, unscaled."""
    return np.array([list(population.space.describe(level).values()) for level in levels])


def scaled(population: Population, levels: Sequence[Level]) -> np.ndarray:
    """Each number over its spread among these levels, so that those in large units do not drown the others."""
    rows = encoding(population, levels)
    return rows / np.maximum(rows.std(0), 1e-9)


def pata_ec(population: Population, levels: Sequence[Level]) -> np.ndarray:
    """Enhanced POET's: how the level ranks all agents, active and retired, with their scores clipped to the range."""
    args = population.args  # With a bar at the top of the range, --trial-episodes are all that a rank gets.
    scores = population.score_matrix(population.pairs[-args.archive :], levels, low=args.max_score)
    return np.array([centred_ranks(row) for row in scores.clip(args.min_score, args.max_score)])


# ---- Transfer: the agents on offer for a level. A child's level has no incumbent. ----


class Candidate(NamedTuple):
    source: Pair
    agent: Any
    score: float


def zero_shot(population: Population, level: Level, incumbent: Pair | None) -> list[Candidate]:
    """Every active agent as it is, the incumbent included."""
    scores = population.score_matrix(population.active, [level])[0].tolist()
    return [Candidate(pair, pair.agent, score) for pair, score in zip(population.active, scores, strict=True)]


def proposals(population: Population, sources: Sequence[Pair], level: Level, incumbent: Pair | None) -> list[Candidate]:
    """The agents of other pairs after one step on the level, taken with a copy of the incumbent's optimiser."""
    others = [pair for pair in sources if pair is not incumbent]
    jobs = [(population.solver.moved(pair.agent, incumbent and incumbent.agent), level) for pair in others]
    agents = [agent for agent, _ in population.optimize(jobs)]
    scores = population.score([(agent, level) for agent in agents]).tolist()
    return [Candidate(*candidate) for candidate in zip(others, agents, scores, strict=True)]


def one_shot(population: Population, level: Level, incumbent: Pair | None) -> list[Candidate]:
    """POET's: every agent, both as it is and after a step."""
    return zero_shot(population, level, incumbent) + proposals(population, population.active, level, incumbent)


def promising(population: Population, level: Level, incumbent: Pair | None) -> list[Candidate]:
    """Enhanced POET's: an agent must beat the incumbent's recent best, both as it is and after a step."""
    if incumbent is None:  # For a child the paper gives every agent a step, which costs more than its whole learning.
        return (zero_shot if population.args.trial_episodes else one_shot)(population, level, incumbent)
    bar = max(incumbent.recent_scores)
    better = [direct for direct in zero_shot(population, level, incumbent) if direct.score > bar]
    if better and population.args.trial_episodes:  # Ours: only the best of them gets the step.
        better = [highest(better, incumbent)]
    sources = [direct.source for direct in better]
    return [Candidate(incumbent, incumbent.agent, bar), *proposals(population, sources, level, incumbent)]


def highest(candidates: Sequence[Candidate], incumbent: Pair | None) -> Candidate:
    """The best score wins, and the incumbent keeps its place in a tie."""
    return max(candidates, key=lambda candidate: (candidate.score, candidate.source is incumbent))


@dataclass(frozen=True)
class Modules:
    """Watts' modules. Pass replacements to `train` by these names."""

    solver: Callable[[Args, LevelEnv, Executor], Any]  # It makes an `oel_envs.population.Solver`.
    validate: Callable[[Population, Sequence[Job]], list[str | None]]
    characterise: Callable[[Population, Sequence[Level]], np.ndarray]
    score_transfers: Callable[[Population, Level, Pair | None], list[Candidate]] | None
    rank_transfers: Callable[[Sequence[Candidate], Pair | None], Candidate] = highest
    select_parents: Callable[[Population], list[Pair]] = competent_parents
    generate: Callable[[Population, Level], Level] = mutated
    select_retiree: Callable[[Population], Pair] = oldest


def chosen_modules(args: Any) -> Modules:
    validators = {"learnable": learnable, "score-range": score_range, "solvability": solvability, "regret": regret}
    return Modules(
        solver=EvolutionStrategy if args.solver == "es" else ProximalPolicy,
        validate=validators[args.validator],
        characterise={"encoding": encoding, "scaled": scaled, "pata-ec": pata_ec}[args.novelty],
        score_transfers={"zero-shot": zero_shot, "one-shot": one_shot, "promising": promising}.get(args.transfer),
        select_parents=newest_parent if args.parents == "newest" else competent_parents,
        select_retiree=oldest if args.finish_score is None else stepping_stone,
    )


# ---- The algorithm ----


def valid_children(population: Population, modules: Modules, parents: list[Pair]) -> list[tuple[Pair, Level]]:
    """Mutate parents, and keep the new levels that pass the minimal criterion with the leader's or parent's agent."""
    known, children = {population.space.genome(pair.level) for pair in population.pairs}, {}
    for index in population.rng.integers(len(parents), size=population.args.children):
        level = modules.generate(population, parents[index].level)
        if (genome := population.space.genome(level)) in known or genome in children:
            population.reject(parents[index], level, "duplicate")
        else:
            children[genome] = parents[index], level
    jobs = [((population.leader or parent).agent, level) for parent, level in children.values()]
    judged = list(zip(children.values(), modules.validate(population, jobs) if jobs else [], strict=True))
    for child, verdict in judged:
        if verdict is not None:
            population.reject(*child, verdict)
    return [child for child, verdict in judged if verdict is None]


def reproduce(population: Population, modules: Modules) -> None:
    args, pairs, parents = population.args, population.pairs, modules.select_parents(population)
    children, places = valid_children(population, modules, parents) if parents else [], args.admitted
    if len(children) > places:  # Novelty is the mean distance to the nearest levels of the archive.
        archive = [pair.level for pair in pairs[-args.archive :]]
        rows = modules.characterise(population, [level for _, level in children] + archive)
        distances = np.linalg.norm(rows[: len(children), None] - rows[None, len(children) :], axis=2)
        novelty = np.sort(distances, 1)[:, :NEIGHBOURS].mean(1)
        children = [children[index] for index in np.argsort(-novelty, kind="stable")]

    # From the most novel on, give each child the best agent on offer, and admit it if it is still valid for that agent.
    for parent, level in children:
        if not places:
            population.reject(parent, level, "less novel")
            continue
        agent = (source := population.leader or parent).agent  # Ours: the best noisy score is often an older agent's.
        if modules.score_transfers is not None and not population.leader:
            source, agent, _ = modules.rank_transfers(modules.score_transfers(population, level, None), None)
            if (verdict := modules.validate(population, [(agent, level)])[0]) is not None:
                population.reject(parent, level, f"{verdict} after transfer")
                continue
        is_new_challenge = range_verdict(args, population.best_score(level)) is None
        population.admit(Pair(len(pairs), level, population.solver.moved(agent), is_new_challenge), parent, source)
        places -= 1


def retire(population: Population, modules: Modules) -> None:
    args = population.args
    for pair in population.active:  # Ours: a score within the range does not prove that a level can be passed.
        if 0 < args.retire_after <= pair.stalled and not population.has_qualified(pair) and len(population.active) > 1:
            population.retire(pair)
    while len(population.active) > args.capacity:
        population.retire(modules.select_retiree(population))


def unfinished(population: Population) -> list[Pair]:
    unsolved = [pair for pair in population.active if not pair.is_solved or pair is population.leader]
    return (unsolved or population.active[-1:]) if population.args.rest_when_solved else population.active


def learn(population: Population) -> None:
    args, pairs = population.args, unfinished(population)
    if args.learners:  # Ours: shared by all, the steps would make many beginners. The others gain by transfer.
        ranked = sorted(pairs[:-1], key=lambda pair: -np.mean(pair.recent_scores[-2:] or np.inf))
        pairs = [*ranked[: max(args.learners - 1, sum(not pair.recent_scores for pair in ranked))], pairs[-1]]
    turns = args.lead if population.leader else 1  # The others take turns beside the leader, to keep two workers busy.
    for turn in [*range(turns)] * args.solver_steps:
        population.train([pair for pair in pairs if pair is population.leader or pair in pairs[turn::turns]])
    population.assess(pairs)


def transfer(population: Population, modules: Modules) -> None:
    if modules.score_transfers is None or len(population.active) < 2:
        return
    # All agents play all levels in shared batches, and each is judged before any has taken another's place.
    pairs = [pair for pair in unfinished(population) if pair is not population.leader]
    population.score_matrix(population.active, [p.level for p in pairs], [p.recent_scores[-1] for p in pairs])
    winners = [modules.rank_transfers(modules.score_transfers(population, pair.level, pair), pair) for pair in pairs]
    moves = [(pair, *winner) for pair, winner in zip(pairs, winners, strict=True) if winner.source is not pair]
    for move in (moves := population.confirmed(moves) if population.args.trial_episodes else moves):
        population.hand_over(*move)
    if population.args.learners:  # These pairs may not learn again.
        population.assess([pair for pair, *_ in moves])


def train(args: Args, **replacements: Any) -> Path:
    """Run POET and return the run folder. Keywords replace fields of `Modules`."""
    args = resolve_args("poet", args)
    env = inspect_env(args.env_id, **args.training_arguments())
    modules = replace(chosen_modules(args), **replacements)
    with args.open_workers(useful=args.capacity * max(2, args.population // 128)) as workers:
        solver = modules.solver(args, env, workers)
        initial = (policy := args.initial_policy()) and solver.agent_of(policy)
        plain_path = getattr(solver, "plain_path", "the solver is your own")
        with Run("poet", args, replacements, source=train, plain_path=plain_path) as run:
            population = Population(args, env.level_space, solver, run, run.rng(0))
            population.restore(run.saved_state or [])
            if not population.pairs:
                first_level = env.level or env.level_space.simplest()
                population.admit(Pair(0, first_level, initial or solver.new_agent(population.rng)))

            last = args.iterations or np.inf
            for iteration in run.iterations(population.state, population.policies, lambda: run.iteration >= last):
                population.rng = run.rng()
                measured = population.measure(args, env.solved_return)
                if iteration and args.reproduce_every and iteration % args.reproduce_every == 0:
                    reproduce(population, modules)
                retire(population, modules)
                learn(population)
                if (iteration + 1) % args.transfer_every == 0:
                    transfer(population, modules)
                # Enhanced POET's measure of progress: levels that were a new challenge, and have been solved since.
                annecs = sum(pair.is_new_challenge and pair.is_solved for pair in population.pairs)
                run.log(population.summary() | measured | {"pairs/annecs": annecs}, ("score/newest", "pairs/solved"))
                population.explain_wait(is_over=run.is_over or iteration + 1 == last)
    return run.path


if __name__ == "__main__":
    run_script(Args, train)
