"""The best policy so far, where scores swing."""

from typing import Any

from oel_envs.agents.off_policy.deterministic import DeterministicPolicy


class Champion:
    """Each side keeps its nominee from when its score was best, and that record moves by `fading` to each lower one."""

    def __init__(self, fading: float | None) -> None:
        """With `fading=None` each side keeps its latest."""
        self._fading = fading
        self._scores: dict[str, float] = {}
        self._nominees: dict[str, DeterministicPolicy] = {}

    def nominate(self, side: str, policy: DeterministicPolicy, score: float) -> None:
        record = self._scores.get(side, score)
        if score >= record or self._fading is None:
            self._scores[side], self._nominees[side] = float(score), policy
        else:
            self._scores[side] = float(record + self._fading * (score - record))

    @property
    def policy(self) -> DeterministicPolicy | None:
        return self._nominees[max(self._scores, key=self._scores.__getitem__)] if self._scores else None

    def state(self) -> dict[str, Any]:
        return {"scores": self._scores, "nominees": {side: one.arrays() for side, one in self._nominees.items()}}

    def load_state(self, state: dict[str, Any], like: DeterministicPolicy) -> None:
        self._scores = state["scores"]
        for side, arrays in state["nominees"].items():
            self._nominees[side] = like.having(like.weights)
            self._nominees[side].load_arrays(arrays)
