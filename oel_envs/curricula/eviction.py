"""The buffer's draws and insertions, compiled. Each changes the probabilities that the next one goes by."""

import numpy as np

from oel_envs.compiled import kernel


@kernel
def draw(by_rank: np.ndarray, stamps: np.ndarray, clock: int, staleness: float, uniforms: np.ndarray) -> np.ndarray:
    """A slot for each of `uniforms`, which is then stamped with the time. `by_rank` are the slots' summed weights."""
    slots, total_wait = np.empty(len(uniforms), np.int64), np.sum(clock - stamps)
    for number, uniform in enumerate(uniforms):
        if uniform >= staleness:
            slot = min(np.searchsorted(by_rank, (uniform - staleness) / (1 - staleness), "right"), len(stamps) - 1)
        elif total_wait == 0:
            slot = int(uniform / staleness * len(stamps))
        else:
            slot, left = -1, int(uniform / staleness * total_wait)
            while left >= 0 and slot < len(stamps) - 1:
                slot += 1
                left -= clock - stamps[slot]
        clock += 1
        total_wait += len(stamps) - (clock - stamps[slot])
        slots[number], stamps[slot] = slot, clock
    return slots


@kernel
def least_likely(weights: np.ndarray, stamps: np.ndarray, clock: int, staleness: float) -> int:
    """The first slot with the lowest chance, given each one's weight by rank."""
    total_wait = clock * len(stamps) - np.sum(stamps)
    per_wait, lowest, found = staleness / max(total_wait, 1), np.inf, 0
    for slot in range(len(stamps)):
        chance = (1 - staleness) * weights[slot] + per_wait * (clock - stamps[slot])
        if chance < lowest:
            lowest, found = chance, slot
    return found


@kernel
def rescore(
    scores: np.ndarray, order: np.ndarray, weights: np.ndarray, of_rank: np.ndarray, slot: int, score: float
) -> None:
    """Give a slot a new score, and keep the slots' `order` (best first, then by slot) and their `weights` right."""
    scores[slot], rank = score, 0
    while order[rank] != slot:
        rank += 1
    for step in (-1, 1):
        while 0 <= rank + step < len(order):
            other = order[rank + step]
            is_ahead = scores[other] > score or (scores[other] == score and other < slot)
            if is_ahead != (step == 1):
                break
            order[rank], weights[other] = other, of_rank[rank]
            rank += step
    order[rank], weights[slot] = slot, of_rank[rank]
