"""JaxNav's side of navigation_speed.py. For each line of input it prints its steps per second of CPU time."""

import json
import sys
import time
from importlib.metadata import version

import jax
import numpy as np
from jaxmarl.environments.jaxnav.jaxnav_env import JaxNav


def main(robots: int, batch: int) -> None:
    map_params = {"map_size": (11, 11), "fill": 0.6, "sample_test_case_type": "grid"}
    env = JaxNav(num_agents=robots, map_id="Grid-Rand-Poly", map_params=map_params, goal_radius=0.3)
    keys, rng = jax.random.split(jax.random.key(0), batch), np.random.default_rng(0)
    actions = {agent: rng.uniform((0, -0.5), (1, 0.5), (batch, 2)).astype(np.float32) for agent in env.agents}
    state = jax.jit(jax.vmap(env.reset))(keys)[1]
    # `step` works out a reset at every step, and takes it where an episode has ended. `step_env` never resets.
    steps = {
        name: jax.jit(jax.vmap(getattr(env, name))).lower(keys, state, actions).compile()
        for name in ("step", "step_env")
    }
    for _ in sys.stdin:
        answer: dict[str, object] = {"versions": {name: version(name) for name in ("jax", "jaxmarl")}}
        for name, step in steps.items():
            jax.block_until_ready(step(keys, state, actions))
            count, start = 0, time.process_time()
            while (elapsed := time.process_time() - start) < 1:
                jax.block_until_ready(step(keys, state, actions))
                count += batch
            answer[name] = round(count / elapsed)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
