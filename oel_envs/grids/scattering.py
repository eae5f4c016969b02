"""Sampling the levels of a `GridSpace`, compiled."""

import numpy as np

from oel_envs.compiled import inline, kernel

_U = np.uint64
_STEP, _MIX_1, _MIX_2 = _U(0x9E3779B97F4A7C15), _U(0xBF58476D1CE4E5B9), _U(0x94D049BB133111EB)


@inline
def _below(state: np.uint64, limit: int) -> tuple[np.uint64, np.int64]:
    """The next state of SplitMix64, and a number below `limit`. A level's one seed thus decides all of it."""
    state += _STEP
    bits = (state ^ state >> _U(30)) * _MIX_1
    bits = (bits ^ bits >> _U(27)) * _MIX_2
    return state, np.int64((bits >> _U(32)) * _U(limit) >> _U(32))


@kernel
def scatter(
    seeds: np.ndarray, tiles: np.ndarray, places: np.ndarray, blank: np.ndarray, blank_text: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each seed, a level's flat cells and the JSON that its id hashes.

    A row of `tiles` is a code, its fewest and its most; or a code and -1, for as many as of the row before. A row of
    `places` is a free cell's index in `blank` and in `blank_text`.
    """
    cells, texts = np.empty((len(seeds), len(blank)), np.uint8), np.empty((len(seeds), len(blank_text)), np.uint8)
    order = np.empty(len(places), np.int64)
    for level in range(len(seeds)):
        for index in range(len(blank)):  # Loops are faster than Numba's assignment to a slice.
            cells[level, index] = blank[index]
        for index in range(len(blank_text)):
            texts[level, index] = blank_text[index]
        for index in range(len(order)):
            order[index] = index
        state, placed, count = seeds[level], 0, 0
        for tile in range(len(tiles)):
            if tiles[tile, 1] >= 0:
                state, extra = _below(state, tiles[tile, 2] - tiles[tile, 1] + 1)
                count = tiles[tile, 1] + extra
            for _ in range(count):
                state, ahead = _below(state, len(order) - placed)
                place, order[placed + ahead] = order[placed + ahead], order[placed]
                cells[level, places[place, 0]] = texts[level, places[place, 1]] = tiles[tile, 0]
                placed += 1
    return cells, texts
