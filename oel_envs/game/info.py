"""An agent's `info` in the builder game."""

from collections.abc import Mapping
from typing import Any

_LISTED = dict.fromkeys(("active", "episode_over", "terminated", "truncated", "is_success"), False) | {
    "episode_return": 0.0
}


class Info(dict[str, Any]):
    """Always lists the same numbers, since TorchRL puts every listed entry in a tensor that it made at reset.

    Other entries, such as `level_id` and `final_obs`, are found by name but not listed.
    """

    def __init__(self, entries: Mapping[str, Any]) -> None:
        super().__init__({name: entries.get(name, default) for name, default in _LISTED.items()})
        self._unlisted = {name: value for name, value in entries.items() if name not in _LISTED}

    def __missing__(self, name: str) -> Any:
        return self._unlisted[name]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self._unlisted

    def get(self, name: str, default: Any = None, /) -> Any:
        return super().get(name, self._unlisted.get(name, default))
