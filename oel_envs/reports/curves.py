"""Moved."""

from oel_envs.reports.drawing.curves import *  # noqa: F403
