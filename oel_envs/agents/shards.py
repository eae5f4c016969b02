"""One student on several cores: copies learn side by side, and are merged."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oel_envs.agents.ppo import PPO


def merge_shards(student: PPO, copies: Sequence[dict[str, Any]], rate: float) -> None:
    """Local SGD: move the student towards the mean of its copies. Statistics and moments are plain means.

    Each of `copies` is a `PPO.state()`. The student moves by `rate` times their mean change.
    """
    if len(copies) == rate == 1:  # To the last bit.
        return student.load_state(copies[0])
    before, weights = student.state(), dict(student.network.named_parameters(remove_duplicate=False))
    network = dict(copies[0]["network"])  # Masks have no mean.
    for name, old in before["network"].items():
        if old.dtype != bool:
            change = np.mean([copy["network"][name] - old for copy in copies], 0)
            network[name] = np.asarray(old + change * (rate if name in weights else 1), old.dtype)
    moments = np.mean([copy["moments"] for copy in copies], 0)
    student.load_state({"network": network, "moments": moments, "updates": max(copy["updates"] for copy in copies)})
