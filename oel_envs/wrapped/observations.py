"""What a network is shown of a base's observations: text becomes numbers, or is left out."""

import zlib
from typing import Any

import numpy as np
from gymnasium import spaces

_READABLE = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_MOST_WORDS, _BITS = 72, 16  # BabyAI's longest possible mission has 72 words.


class Reader:
    """A function from an observation of `space` to one of `self.space`, which is `None` if no part can be read."""

    def __init__(self, space: spaces.Space, keeps_text: bool) -> None:
        readers = {key: Reader(part, keeps_text) for key, part in _parts(space).items()}
        self._parts = {key: reader for key, reader in readers.items() if reader.space is not None}
        self._words = 0
        self.space: Any = space if isinstance(space, _READABLE) else None
        if self._parts:
            kept = [(key, reader.space) for key, reader in self._parts.items()]
            self.space = spaces.Dict(kept) if isinstance(space, spaces.Dict) else spaces.Tuple(dict(kept).values())
        elif keeps_text and is_text(space):
            self._words = min(getattr(space, "max_length", _MOST_WORDS), _MOST_WORDS)
            self.space = spaces.MultiBinary(self._words * _BITS)

    def __call__(self, observation: Any) -> Any:
        if not self._parts:
            return _as_bits(observation, self._words) if self._words else observation
        kept = {key: part(observation[key]) for key, part in self._parts.items()}
        return kept if isinstance(self.space, spaces.Dict) else tuple(kept.values())


def is_text(space: spaces.Space) -> bool:
    return space.dtype is not None and space.dtype.kind == "U"


def unreadable_parts(space: spaces.Space) -> list[spaces.Space]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return [found for part in _parts(space).values() for found in unreadable_parts(part)]
    return [] if isinstance(space, _READABLE) else [space]


def leaves(value: Any) -> list[Any]:
    """The values within nested dicts and tuples."""
    if not isinstance(value, dict | tuple):
        return [value]
    return [leaf for part in (value.values() if isinstance(value, dict) else value) for leaf in leaves(part)]


def texts_in(observation: Any) -> tuple[str, ...]:
    return tuple(leaf for leaf in leaves(observation) if isinstance(leaf, str))


def covering_space(one: spaces.Space, other: spaces.Space | None) -> spaces.Space | None:
    """A space that holds both, if they are equal or are boxes that differ only in their bounds."""
    if one == other:
        return one
    if isinstance(one, spaces.Box) and isinstance(other, spaces.Box) and one.shape == other.shape:
        return spaces.Box(np.minimum(one.low, other.low), np.maximum(one.high, other.high), dtype=one.dtype.type)
    return None


def _parts(space: spaces.Space) -> dict[Any, spaces.Space]:
    if isinstance(space, spaces.Tuple):
        return dict(enumerate(space))
    return space.spaces if isinstance(space, spaces.Dict) else {}


def _as_bits(text: str, words: int) -> np.ndarray:
    """The bits of each word's hash, then zeros, so no vocabulary is needed. The last word stands for all the rest."""
    hashes = [zlib.crc32(word.encode()) % 2**_BITS for word in text.replace(",", " , ").split(maxsplit=words - 1)]
    return np.unpackbits(np.array(hashes + [0] * (words - len(hashes)), ">u2").view(np.uint8)).view(np.int8)
