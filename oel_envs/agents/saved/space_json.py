"""Gymnasium spaces as plain data, so that a saved policy needs neither pickle nor its environment."""

from typing import Any

import numpy as np
from gymnasium import spaces

from oel_envs.errors import InputError


def space_to_data(space: spaces.Space) -> dict[str, Any]:
    if isinstance(space, spaces.Box):
        # Bounds that are whole numbers cannot show that they stand for infinity.
        return {
            "type": "Box",
            "low": space.low,
            "high": space.high,
            "bounded": np.array([space.bounded_below, space.bounded_above]),
        }
    if isinstance(space, spaces.Discrete):
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start), "dtype": str(space.dtype)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"type": "MultiDiscrete", "nvec": space.nvec, "start": space.start}
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "n": space.n}
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "parts": [[key, space_to_data(part)] for key, part in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "parts": [space_to_data(part) for part in space]}
    raise InputError(f"cannot save the space {space}")


def space_from_data(data: dict[str, Any]) -> spaces.Space:
    match data["type"]:
        case "Box":
            box = spaces.Box(data["low"], data["high"], dtype=data["low"].dtype)
            box.bounded_below, box.bounded_above = data.get("bounded", (box.bounded_below, box.bounded_above))
            return box
        case "Discrete":
            own = (
                {} if data.get("dtype", "int64") == "int64" else {"dtype": data["dtype"]}
            )  # Older Gymnasiums have none.
            return spaces.Discrete(data["n"], start=data["start"], **own)
        case "MultiDiscrete":
            return spaces.MultiDiscrete(data["nvec"], data["nvec"].dtype, start=data["start"])
        case "MultiBinary":
            return spaces.MultiBinary(data["n"])
        case "Dict":
            return spaces.Dict([(key, space_from_data(part)) for key, part in data["parts"]])
        case "Tuple":
            return spaces.Tuple(space_from_data(part) for part in data["parts"])
    raise InputError(f"unknown type of space {data['type']!r}")
