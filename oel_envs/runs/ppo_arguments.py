"""SHIM: until POET takes `StudentArgs`."""

import math
from dataclasses import dataclass

from oel_envs.runs.arguments import RunArgs


@dataclass(kw_only=True)
class NetworkArgs(RunArgs):
    encoder: str | None = None
    network: str | None = None
    action_repeat: int = 1

    def imports(self) -> list[str]:
        return [*super().imports(), *filter(None, (self.encoder, self.network))]

    def whole_actions(self, update_every: int) -> int:
        return math.ceil(update_every / self.action_repeat) * self.action_repeat
