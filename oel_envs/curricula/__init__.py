"""Level scores, the replay buffer, and teachers for any learner. None of it needs torch."""

from oel_envs.curricula.alp_gmm import AlpGmm
from oel_envs.curricula.buffer import LevelBuffer
from oel_envs.curricula.curriculum import Curriculum, CurriculumWrapper, Teacher
from oel_envs.curricula.planner import Planner
from oel_envs.curricula.scores import (
    SCORES,
    LevelRollout,
    Outcome,
    Reads,
    Score,
    ScoreName,
    episode_means,
    expected_learnability,
    learnability,
    max_monte_carlo,
    maximised_negative_advantage,
    positive_value_loss,
    proven_learnability,
    proven_max_monte_carlo,
    reads_of,
    return_spread,
    summarise,
)

__all__ = [
    "SCORES",
    "AlpGmm",
    "Curriculum",
    "CurriculumWrapper",
    "LevelBuffer",
    "LevelRollout",
    "Outcome",
    "Planner",
    "Reads",
    "Score",
    "ScoreName",
    "Teacher",
    "episode_means",
    "expected_learnability",
    "learnability",
    "max_monte_carlo",
    "maximised_negative_advantage",
    "positive_value_loss",
    "proven_learnability",
    "proven_max_monte_carlo",
    "reads_of",
    "return_spread",
    "summarise",
]
