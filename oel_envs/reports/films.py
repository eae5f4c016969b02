"""Moved."""

from oel_envs.reports.drawing.films import *  # noqa: F403
