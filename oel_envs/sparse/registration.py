"""The ids of the Hard tasks, and what lets `gym.make_vec` choose their native batch."""

import copy
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, WrapperSpec

from oel_envs.sparse.delayed import HARD_TASKS


class _HardSpec(EnvSpec):
    """Gymnasium refuses a vector entry point to a spec with wrappers, and to a caller with wrappers or `vector_kwargs`.

    Yet `DelayedReward` must be in the spec, to lie outside a user's `max_episode_steps`. So the spec has no vector
    entry point, and the copy that `make_vec` takes gains one only if the request turns out to ask for it.
    """

    def __deepcopy__(self, memo: dict[int, Any]) -> EnvSpec:
        fields = {name: value for name, value in vars(self).items() if name not in ("namespace", "name", "version")}
        spec = EnvSpec(**copy.deepcopy(fields))
        spec.kwargs = request = _Request(spec.kwargs)
        request.spec = spec
        return spec


class _Request(dict[str, Any]):
    """A spec's `kwargs`. `make_vec` pops each of its own arguments from them, with the caller's value as default."""

    spec: EnvSpec

    def pop(self, name: str, *default: Any) -> Any:
        value = super().pop(name, *default)
        # A plain call has always given a `SyncVectorEnv`, whose `envs` and `call` programs rely on.
        if name == "vectorization_mode" and getattr(value, "value", value) == "vector_entry_point":
            self.spec.vector_entry_point = f"oel_envs.sparse.vector:{self.spec.name}VectorEnv"
            self.spec.additional_wrappers = ()
        return value


def register_hard_tasks() -> None:
    """Gymnasium applies `additional_wrappers` outside the time limit, a user's own `max_episode_steps` included."""
    for task in HARD_TASKS:
        dense = gymnasium.spec(f"{task}-v5")
        spec = _HardSpec(
            f"oel/Hard{task}-v0",
            entry_point=dense.entry_point,
            reward_threshold=dense.reward_threshold,
            max_episode_steps=dense.max_episode_steps,
            additional_wrappers=(
                WrapperSpec("DelayedReward", "oel_envs.sparse.delayed:DelayedReward", {"every": None}),
            ),
        )
        gymnasium.registry[spec.id] = spec
