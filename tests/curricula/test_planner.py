"""The planner filters any level space, and nothing is filtered without it."""

import numpy as np
from gymnasium.vector.utils import batch_space

from oel_envs import MazeSpace, ParameterSpace
from oel_envs.curricula import Curriculum, Planner

SPACE = MazeSpace(size=5, n_walls=8)


def paths(space):
    rng = np.random.default_rng(0)
    return np.array([space.sample(rng).shortest_path() or 0 for _ in range(200)])


def test_samples_are_solvable():
    assert paths(SPACE).min() == 0 < paths(Planner(SPACE)).min()


def test_mutations_are_solvable():
    rng, planner = np.random.default_rng(0), Planner(SPACE)
    assert all(planner.mutate(planner.sample(rng), rng).solvable for _ in range(100))


def test_more_candidates_give_longer_paths():
    assert paths(Planner(SPACE, candidates=12)).mean() > paths(Planner(SPACE)).mean() + 1


def test_a_space_that_cannot_tell_passes_everything():
    assert Planner(space := ParameterSpace(x=(0, 1)), candidates=9).sample(np.random.default_rng(0)) in space


def test_its_builder_takes_unsolvable_levels_for_invalid():
    def built(space):
        rules = space.builder()
        rules.reset(100, np.random.default_rng(0))
        actions = batch_space(rules.action_space, 100)
        actions.seed(0)
        while not rules.done:
            rules.step(actions.sample())
        return rules.levels()

    plain = built(SPACE)
    assert built(Planner(SPACE)) == [level if level.solvable else None for level in plain] != plain


def test_a_curriculum_filters_only_through_a_planner():
    def all_solvable(space):
        with Curriculum(space, seed=0) as curriculum:
            return all(curriculum.next_level().solvable for _ in range(100))

    assert all_solvable(Planner(SPACE)) and not all_solvable(SPACE)
