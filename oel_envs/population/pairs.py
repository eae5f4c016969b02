"""Pairs of a level and an agent: scoring and training them, counting the steps, and recording what happens."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oel_envs.errors import InputError, warn
from oel_envs.evaluation import Scores
from oel_envs.levels import Level, LevelSpace, level_from_dict
from oel_envs.population.ppo import Lesson, ProximalPolicy
from oel_envs.population.solver import Agent, Job, Solver
from oel_envs.runs import Run

MEASURED = {"min_score": 0.35, "parent_score": 0.9, "max_score": 1.2}  # As POET's 20, 200 and 300 from -100 to 230.
RECENT_SCORES = 5
_FEWEST_TRIALS = 4  # For fewer, a second batch takes longer than the steps that it saves.
_NEARLY = 0.1  # Of the score range. An episode so near its top may be that of an agent whose mean is above it.
_Move = tuple["Pair", "Pair", Agent, float]  # What `hand_over` takes.
_ADVICE = {
    "too hard": "lower --mutations or, for a score range, --min-score ({min_score:.4g})",
    "too easy": "raise --mutations or, for a score range, --max-score ({max_score:.4g})",
    "no regret": "lower --min-regret",
    "duplicate": "raise --mutations, or widen the levels' limits in --env-kwargs",
    "": "lower --mutations, or choose another --validator",
}


@dataclass(eq=False)
class Pair:
    """`born` is an iteration, `stalled` counts iterations since its best score, and `steps` those of its learning."""

    number: int
    level: Level
    agent: Agent
    is_new_challenge: bool = False
    """Whether the best of all agents so far scored within the range when the level was made. ANNECS needs that."""
    recent_scores: list[float] = field(default_factory=list)
    best_score: float | None = None
    is_solved: bool = False
    is_active: bool = True
    steps: int = 0
    solver_steps: int = 0
    born: int = 0
    stalled: int = 0
    untrained_score: float | None = None
    archived_scores: dict[str, float] = field(default_factory=dict)
    """Its agent's, by level id. They last while the agent is unchanged, except those that a transfer could go by."""
    rejections: dict[str, int] = field(default_factory=dict)
    """The reasons for which children were rejected while this was the newest pair."""


@dataclass
class Population:
    """All that a module may look at or use. Scoring and learning go through it, so that every step is counted."""

    SOLVED_SHARE = 0.9

    args: Any
    """The trainer's `Args`, with numbers for the scores that are measured."""
    space: LevelSpace
    solver: Solver
    run: Run
    rng: np.random.Generator
    pairs: list[Pair] = field(default_factory=list)
    """Every pair so far, oldest first, retired ones included."""
    _retired: dict[Pair, Any] = field(default_factory=dict, init=False)  # Their networks, which no longer change.

    @property
    def active(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.is_active]

    @property
    def leader(self) -> Pair | None:
        """Under --lead, the newest active pair. Handing its agent on is a transfer, so without those nobody leads."""
        args = self.args
        can_lead = args.lead and args.reproduce_every and args.transfer != "none" and args.capacity > 1
        return self.active[-1] if can_lead else None

    def has_qualified(self, pair: Pair) -> bool:
        """Whether the pair has ever been good enough to be a parent."""
        return pair.is_solved or (pair.best_score is not None and pair.best_score >= self.args.parent_score)

    def play(self, jobs: Sequence[Job], episodes: int | None = None) -> Scores:
        """All jobs of a call share batches and meet the same episode seeds, which makes their scores comparable."""
        seeds = self.rng.integers(2**31, size=episodes or self.args.score_episodes).tolist()
        scores = self.solver.evaluate(jobs, seeds)
        if not np.isfinite(scores.returns).all():
            raise InputError("the solver gave a score that is NaN or infinite")
        self.run.steps += int(scores.lengths.sum())
        return scores

    def score(self, jobs: Sequence[Job], low: Any = -np.inf, high: float = np.inf) -> np.ndarray:
        """Mean returns. A job stops if all its --trial-episodes are below `low`, or above `high`."""
        if not np.isfinite(low).any():
            return self._means(jobs, "returns", None)
        return self._means(jobs, "returns", lambda found: (found.max(1) >= low) & (found.min(1) <= high))

    def success_rates(self, jobs: Sequence[Job]) -> np.ndarray:
        """A job stops if all its --trial-episodes fail, or all succeed."""
        return self._means(jobs, "successes", lambda found: found.any(1) & (found.min(1) < 1))

    def _means(self, jobs: Sequence[Job], of: str, is_unclear: Callable[[np.ndarray], np.ndarray] | None) -> np.ndarray:
        first, episodes = self.args.trial_episodes, self.args.score_episodes
        if is_unclear is None or len(jobs) < _FEWEST_TRIALS or not 0 < first < episodes:
            return getattr(self.play(jobs), of).mean(1) if jobs else np.zeros(0)
        found = getattr(self.play(jobs, first), of)
        means, unclear = found.mean(1), np.flatnonzero(is_unclear(found))
        if len(unclear):
            rest = getattr(self.play([jobs[number] for number in unclear.tolist()], episodes - first), of)
            means[unclear] = np.hstack([found[unclear], rest]).mean(1)
        return means

    def score_matrix(
        self, pairs: Sequence[Pair], levels: Sequence[Level], low: Any = -np.inf, high: float = np.inf
    ) -> np.ndarray:
        """Indexed [level, pair]. Only what is not yet known is played. `low` may have a number for each level."""
        rows = zip(levels, np.broadcast_to(low, len(levels)), strict=True)
        new = [(pair, level, bar) for level, bar in rows for pair in pairs if level.id not in pair.archived_scores]
        scores = self.score([(pair.agent, level) for pair, level, _ in new], [bar for *_, bar in new], high)
        for (pair, level, _), score in zip(new, scores.tolist(), strict=True):
            pair.archived_scores[level.id] = score
        return np.array([[pair.archived_scores[level.id] for pair in pairs] for level in levels])

    def best_score(self, level: Level) -> float:
        """Of all agents so far, as far as the score range cares. Once one is within it, only a higher one matters."""
        args = self.args
        best = float(self.score_matrix(self.active, [level], args.min_score).max())
        if best > args.max_score:
            return best
        if best < args.min_score:
            return float(self.score_matrix(self.pairs, [level], args.min_score).max())
        untried = [pair for pair in self.pairs if level.id not in pair.archived_scores]
        beaten = set()
        if args.trial_episodes and len(untried) >= _FEWEST_TRIALS:  # The archive only grows, so one episode must tell.
            first = self.play([(pair.agent, level) for pair in untried], 1).returns[:, 0]
            bar = args.max_score - _NEARLY * (args.max_score - args.min_score)
            beaten = {pair for pair, score in zip(untried, first, strict=True) if score < bar}
        rivals = [pair for pair in self.pairs if pair not in beaten]
        return float(self.score_matrix(rivals, [level], args.max_score).max())

    def optimize(self, jobs: Sequence[Job]) -> list[tuple[Agent, int]]:
        if isinstance(self.solver, ProximalPolicy):
            jobs = [(agent | {"lesson": self._lesson(level)}, level) for agent, level in jobs]
        results = self.solver.optimize(jobs, self.rng)
        self.run.steps += sum(steps for _, steps in results)
        return results

    def _lesson(self, level: Level) -> Lesson:
        if self.leader and level == self.leader.level:
            return Lesson([pair.level for pair in self.active], self.args.mutations)
        return Lesson([level], is_careful=self.args.careful and self._needs_care(level))

    def _needs_care(self, level: Level) -> bool:
        """Whether an agent has shown that it can pass the level, so that only its reliability is left to learn."""
        if self.args.validator == "learnable" and level != self.pairs[0].level:
            return True
        return any(pair.level == level and self.has_qualified(pair) for pair in self.pairs)

    def train(self, pairs: Sequence[Pair]) -> None:
        """One step of the solver for each pair, on its own level."""
        results = self.optimize([(pair.agent, pair.level) for pair in pairs])
        for pair, (agent, steps) in zip(pairs, results, strict=True):
            pair.agent, pair.steps, pair.solver_steps = agent, pair.steps + steps, pair.solver_steps + 1
        admitted, contested = ({pair.level.id for pair in some} for some in (self.pairs, pairs))
        for pair in self.pairs:  # Even a resting agent is tried anew, or one lucky score would win every transfer.
            kept = set() if pair in pairs else admitted - contested if pair.is_active else admitted
            pair.archived_scores = {name: score for name, score in pair.archived_scores.items() if name in kept}

    def assess(self, pairs: Sequence[Pair]) -> None:
        """Score each pair on its own level, and note those that have solved it."""
        if not pairs:
            return
        scores = self.play([(pair.agent, pair.level) for pair in pairs])
        for pair, score in zip(pairs, scores.returns.mean(1).tolist(), strict=True):
            pair.recent_scores, pair.stalled = [*pair.recent_scores, score][-RECENT_SCORES:], pair.stalled + 1
            if pair.best_score is None or score > pair.best_score:
                pair.best_score, pair.stalled = score, 0
                self.run.record("best", pair=pair.number, score=score)
        solvers = self._solvers(pairs, scores)
        if solvers and (episodes := self.args.confirm_episodes):
            solvers = self._solvers(solvers, self.play([(pair.agent, pair.level) for pair in solvers], episodes))
        for pair in solvers:
            pair.is_solved = True
            self.run.record("solved", pair=pair.number, score=pair.recent_scores[-1], steps=pair.steps)

    def _solvers(self, pairs: Sequence[Pair], scores: Scores) -> list[Pair]:
        shares = zip(pairs, scores.successes.mean(1), strict=True)
        return [pair for pair, share in shares if share >= self.SOLVED_SHARE and not pair.is_solved]

    def confirmed(self, moves: Sequence[_Move]) -> list[_Move]:
        """The transfers that beat their pair's latest score in fresh episodes too. The best of many scores is lucky."""
        scores, kept = self.score([(agent, pair.level) for pair, _, agent, _ in moves]).tolist(), []
        for (pair, source, agent, _), score in zip(moves, scores, strict=True):
            if agent is source.agent:
                source.archived_scores[pair.level.id] = score
            if score > pair.recent_scores[-1]:
                kept.append((pair, source, agent, score))
        return kept

    def hand_over(self, pair: Pair, source: Pair, agent: Agent, score: float) -> None:
        """A transfer: `pair` goes on with an agent of `source`, which has this score on its level."""
        pair.agent, pair.archived_scores = self.solver.moved(agent), {}
        self.run.record("transfer", pair=pair.number, source=source.number, before=pair.recent_scores[-1], score=score)

    def admit(self, pair: Pair, parent: Pair | None = None, source: Pair | None = None) -> None:
        pair.born, level = self.run.iteration, pair.level
        self.pairs.append(pair)
        origin = {"pair": pair.number, "parent": parent and parent.number, "source": source and source.number}
        if parent and not parent.is_active:
            self.run.record("revival", pair=parent.number)
        self.run.record("birth", **origin, level=level.to_dict(), description=self.space.describe(level))
        self.run.log_levels([level])

    def reject(self, parent: Pair, level: Level, reason: str) -> None:
        self.run.record("rejection", parent=parent.number, level_id=level.id, reason=reason)
        if reason != "less novel":
            self.pairs[-1].rejections[reason] = self.pairs[-1].rejections.get(reason, 0) + 1

    def retire(self, pair: Pair) -> None:
        pair.is_active = False
        self.run.record("retirement", pair=pair.number, steps=pair.steps)

    def measure(self, args: Any, solved_return: float | None) -> dict[str, float]:
        """Put each score that `args` leaves open at its share of the way from an untrained agent's to a good one."""
        first, names = self.pairs[0], [name for name in MEASURED if getattr(args, name) is None]
        if names and first.untrained_score is None:
            # Its worst episode, since on the simplest level it may well succeed by chance.
            first.untrained_score = float(self.play([(self.solver.new_agent(self.rng), first.level)]).returns.min())
        low = first.untrained_score or 0.0
        is_stated = solved_return is not None and solved_return > low
        since_best = first.recent_scores[-1 - first.stalled :] or [low]  # The best alone may have been luck.
        of_solved = [pair.recent_scores[-1] for pair in self.pairs if pair.is_solved and not first.is_solved]
        good: Any = solved_return if is_stated else max(float(np.mean(since_best)), low, *of_solved)
        scores = {name: low + share * (good - low) for name, share in MEASURED.items()}
        if not (is_stated or len(self.pairs) > 1 or (good > low and first.stalled >= 3)):
            scores["parent_score"] = np.inf  # The first pair is still finding out what a good score is.
        self.args = copy.copy(args)
        vars(self.args).update({name: scores[name] for name in names})
        return {f"range/{name}": scores[name] for name in names}

    def state(self) -> list[dict[str, Any]]:
        return [vars(pair) | {"level": pair.level.to_dict()} for pair in self.pairs]

    def restore(self, state: list[dict[str, Any]]) -> None:
        rows: Any = (saved | {"level": level_from_dict(saved["level"])} for saved in state)
        self.pairs = [Pair(**row) for row in rows]

    def policies(self) -> dict[str, Any]:
        """The oldest active pair's comes first, and so is the run's main agent."""
        retired = [pair for pair in self.pairs if not pair.is_active]
        self._retired |= {pair: self.solver.network(pair.agent) for pair in retired if pair not in self._retired}
        networks = {pair: self.solver.network(pair.agent) for pair in self.active}
        networks |= {pair: self._retired[pair] for pair in retired}
        return {f"pair-{pair.number}": network for pair, network in networks.items()}

    def summary(self) -> dict[str, float]:
        scores = [pair.recent_scores[-1] for pair in self.active]
        levels = self.space.summarise([pair.level for pair in self.active])
        return {
            "solver_steps": sum(pair.solver_steps for pair in self.pairs),
            "score/oldest": scores[0],
            "score/newest": scores[-1],
            "score/mean": float(np.mean(scores)),
            "pairs/active": len(scores),
            "pairs/created": len(self.pairs),
            "pairs/solved": sum(pair.is_solved for pair in self.pairs),
        } | {f"levels/{name}": value for name, value in levels.items()}

    def explain_wait(self, is_over: bool) -> None:
        """After three rounds without a birth, and whenever the wait has doubled; also at the end, if there was none."""
        args, newest = self.args, self.active[-1]
        waited = self.run.iteration + 1 - self.pairs[-1].born
        is_due = np.log2(waited / max(3 * args.reproduce_every, 10)) in range(64) or (is_over and len(self.pairs) == 1)
        if reasons := Counter(self.pairs[-1].rejections).most_common():
            advice = _ADVICE.get(reasons[0][0].removesuffix(" after transfer"), _ADVICE[""]).format(**vars(args))
            cause = f"rejected: {', '.join(f'{count} {reason}' for reason, count in reasons)}. To admit more, {advice}"
        elif waited <= args.reproduce_every:
            cause = f"none was tried, since --reproduce-every is {args.reproduce_every}"
        else:
            cause = f"no pair could be a parent, and the newest scores {newest.recent_scores[-1]:.4g}. Train longer, "
            cause += f'lower --parent-score ({args.parent_score:.4g}), or start from an easier "level" in --env-kwargs'
        if is_due and args.reproduce_every:
            warn(f"no child was admitted in {waited} iterations; {cause}")
