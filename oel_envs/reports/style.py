"""Moved."""

from oel_envs.reports.drawing.style import *  # noqa: F403
