"""Scoring any agent: on suites of levels, and on its own worst cases. None of it needs torch."""

from oel_envs.evaluation.episodes import play_episodes
from oel_envs.evaluation.sb3 import SB3Agent
from oel_envs.evaluation.scores import Evaluation, Scores, WorstCase
from oel_envs.evaluation.scoring import evaluate, worst_case

__all__ = ["Evaluation", "SB3Agent", "Scores", "WorstCase", "evaluate", "play_episodes", "worst_case"]
