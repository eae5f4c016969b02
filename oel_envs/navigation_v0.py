"""The robots of `oel/NavigationTeam-v0` under PettingZoo's interfaces, as `robot_0` and so on."""

from typing import Any

from pettingzoo import AECEnv

from oel_envs.levels import TeamParallelEnv, team_aec_env

ENV_ID = "oel/NavigationTeam-v0"


def parallel_env(num_robots: int = 4, **kwargs: Any) -> TeamParallelEnv:
    """All robots act at once. The arguments are those of `NavigationTeamEnv`."""
    return TeamParallelEnv(ENV_ID, prefix="robot", num_robots=num_robots, **kwargs)


def env(num_robots: int = 4, **kwargs: Any) -> AECEnv:
    """The robots choose in turn, and all move after the last has chosen."""
    return team_aec_env(ENV_ID, prefix="robot", num_robots=num_robots, **kwargs)
