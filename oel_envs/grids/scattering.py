"""Random numbers for compiled samplers, and the sampler of a `GridSpace`."""

import numpy as np

from oel_envs.compiled import kernel


@kernel
def uniform(stream: np.ndarray) -> float:
    """SplitMix64. Handing a NumPy generator to a kernel would cost more than the whole level."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (stream[0] ^ stream[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) / 2.0**53


@kernel
def between(stream: np.ndarray, low: int, high: int) -> int:
    return low + int(uniform(stream) * (high + 1 - low))


@kernel
def scatter(
    seeds: np.ndarray, tiles: np.ndarray, places: np.ndarray, blank: np.ndarray, blank_text: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each seed, a level's flat cells and the JSON that its id hashes.

    A row of `tiles` is a code, its fewest and its most; or a code and -1, for as many as of the row before. A row of
    `places` is a free cell's index in `blank` and in `blank_text`.
    """
    cells, texts = np.empty((len(seeds), len(blank)), np.uint8), np.empty((len(seeds), len(blank_text)), np.uint8)
    order, stream = np.empty(len(places), np.int64), np.empty(1, np.uint64)
    for level in range(len(seeds)):
        for index in range(len(blank)):  # Loops are faster than Numba's assignment to a slice.
            cells[level, index] = blank[index]
        for index in range(len(blank_text)):
            texts[level, index] = blank_text[index]
        for index in range(len(order)):
            order[index] = index
        stream[0], placed, count = seeds[level], 0, 0
        for tile in range(len(tiles)):
            if tiles[tile, 1] >= 0:
                count = between(stream, tiles[tile, 1], tiles[tile, 2])
            for _ in range(count):
                drawn = between(stream, placed, len(order) - 1)
                place, order[drawn] = order[drawn], order[placed]
                cells[level, places[place, 0]] = texts[level, places[place, 1]] = tiles[tile, 0]
                placed += 1
    return cells, texts
