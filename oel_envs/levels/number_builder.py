from oel_envs.levels.builder import NumberBuilder  # noqa: F401
