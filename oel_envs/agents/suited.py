"""A student's settings for an environment that we have never seen."""

from typing import Any

from gymnasium import spaces

from oel_envs.agents.features import Features, is_grid_of_codes, leaves, rows_axis

_MOST_ONE_HOT_COLUMNS = 2**15
_FOR_VECTORS: dict[str, Any] = {  # Such tasks tend to be slower than grids, with denser rewards.
    "update_every": 64,
    "learning_rate": 0.003,
    "weight_decay": 0.03,
    "discount": 0.995,
    "gae_lambda": 0.95,
    "entropy": 0.002,
    "epochs": 3,
    "minibatches": 4,
    "memory": "none",
    "memory_size": 64,
    "encoder_size": 64,
    "sees_last_action": False,
}
_FOR_PICTURES = _FOR_VECTORS | {
    "conv_filters": 16,
    "conv_strides": True,
    "learning_rate": 0.001,
    "memory": "gru",  # One frame shows no speed.
    "encoder_size": 128,
}
_FOR_CODES: dict[str, Any] = {"one_hot": True, "encoder_size": 128, "memory_size": 64, "head_size": 64, "entropy": 0.02}


def suited_settings(observation_space: spaces.Space, max_steps: int = 250) -> dict[str, Any]:
    """The student's flags that suit these observations and this time limit, where the flags' own defaults do not."""
    # With a horizon far beyond the time limit, dawdling costs next to nothing, and every action looks alike.
    horizon: dict[str, Any] = {"discount": round(max(1 - 1.25 / max_steps, 0.9), 3)} if max_steps < 250 else {}
    return _for_observations(observation_space) | horizon | ({"update_every": 32} if max_steps <= 32 else {})


def _for_observations(observation_space: spaces.Space) -> dict[str, Any]:
    arrays = [leaf for _, leaf in leaves(observation_space) if isinstance(leaf, spaces.Box)]
    columns = Features(observation_space, one_hot=True).first_columns[-1]
    of_codes = {"one_hot": True} if 0 < columns <= _MOST_ONE_HOT_COLUMNS else {}
    if any(rows_axis(array) is not None and not (of_codes and is_grid_of_codes(array)) for array in arrays):
        return _FOR_PICTURES | of_codes
    is_grid = any(array.low.ndim > 2 or (array.low.ndim == 2 and array.low.dtype.kind != "f") for array in arrays)
    return (_FOR_CODES if of_codes else {}) if is_grid else dict(_FOR_VECTORS)
