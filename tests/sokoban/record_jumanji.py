"""Record how jumanji plays our levels, for test_sokoban.py. It needs jumanji 1.1.2, and not this package.

`python record_jumanji.py` replays the levels and actions of jumanji.json, and writes the outcomes back into it. The
levels have four boxes, as jumanji requires, and come from both of our generators. The actions are random, or a
solution, or a solution whose last step gives way to random ones.
"""

import json
from importlib.metadata import version
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jumanji.environments.routing.sokoban import Sokoban
from jumanji.environments.routing.sokoban.generator import Generator
from jumanji.environments.routing.sokoban.types import State

FIXTURE = Path(__file__).with_name("jumanji.json")
FIXED, VARIABLE = {"#": 1, ".": 2, "*": 2, "+": 2}, {"@": 3, "+": 3, "$": 4, "*": 4}


class Given(Generator):
    """Draws from the levels with these rows. The default generator would download Boxoban."""

    def __init__(self, levels):
        self.fixed, self.variable = (
            jnp.array([[[codes.get(cell, 0) for cell in row] for row in rows] for rows in levels], jnp.uint8)
            for codes in (FIXED, VARIABLE)
        )

    def __call__(self, key):
        key, drawing = jax.random.split(key)
        return self.state(jax.random.randint(drawing, (), 0, len(self.fixed)), key)

    def state(self, index, key):
        player = self.get_agent_coordinates(self.variable[index])
        grids = {"fixed_grid": self.fixed[index], "variable_grid": self.variable[index]}
        return State(key=key, agent_location=player, step_count=jnp.array(0, jnp.int32), **grids)


if __name__ == "__main__":
    episodes = json.loads(FIXTURE.read_text())["episodes"]
    levels = Given([episode["rows"] for episode in episodes])
    env = Sokoban(levels)
    step, combine = jax.jit(env.step), jax.jit(env.grid_combine)
    for index, episode in enumerate(episodes):
        state, rewards, board_sums = levels.state(index, jax.random.PRNGKey(0)), [], []
        for action in episode["actions"]:
            state, outcome = step(state, jnp.int32(int(action)))
            board = np.asarray(combine(state.variable_grid, state.fixed_grid))
            rewards.append(round(float(outcome.reward), 4))
            board_sums.append(int(board.ravel() @ np.arange(1, 101) ** 2))
            if outcome.last():
                break
        episode |= {"rewards": rewards, "board_sums": board_sums, "solved": bool(outcome.extras["solved"])}
    lines = ",\n".join(json.dumps(episode, separators=(",", ":")) for episode in episodes)
    FIXTURE.write_text(f'{{"jumanji": "{version("jumanji")}", "episodes": [\n{lines}\n]}}\n')
