"""Two ways to tell whether a level can be won. They only filter levels, and never reach an agent."""

from collections import defaultdict

import numpy as np

from oel_envs.griddly.board import Board, is_win
from oel_envs.griddly.game import Game
from oel_envs.griddly.level import GriddlyLevel
from oel_envs.griddly.notation import FLOOR

PLAY_STEPS = 100_000
_TRIES_PER_MOVE = 20  # Steps without a new state, for each known state and move, after which none is expected.


def distance_to_farthest(level: GriddlyLevel, pieces: str, wall: str | None) -> int:
    """Cells from the player's pieces to the farthest object, around walls alone; 0 if any object is walled off."""
    width = level.width + 1  # A line end keeps each row from the next.
    cells = "\n".join(level.rows)
    frontier, distance = {index + index // level.width for index in level.places_of(pieces)}, 0
    stacks = {y * width + x for x, y, _ in level.stacked()}
    unseen = ({place for place, cell in enumerate(cells) if cell not in ("\n", wall)} | stacks) - frontier
    objects = {place for place in unseen if cells[place] != FLOOR}
    while objects and frontier:
        frontier = {place + step for place in frontier for step in (1, -1, width, -width)} & unseen
        unseen, objects, distance = unseen - frontier, objects - frontier, distance + 1
    return 0 if objects else distance


def search(game: Game, level: GriddlyLevel, most_steps: int = PLAY_STEPS) -> tuple[bool, int]:
    """Whether play on the engine finds a win, and the steps taken. More steps only carry the same search further.

    It makes a move that it has tried least in the present state, and starts again where nothing new turns up.
    """
    board, rng = Board(game, level), np.random.default_rng(0)
    if board.is_degenerate():
        return False, 1
    board.start(level, 0)
    moves = board.useful_moves
    tries: dict[int, list[float]] = defaultdict(lambda: rng.random(len(moves)).tolist())
    seen: set[int] = set()
    known = last_discovery = last_change = 0
    allowed = list(range(len(moves)))
    for step in range(1, most_steps + 1):
        counts = tries[state := hash((board.whole_view().tobytes(), board.view().tobytes()))]
        if len(tries) > known:
            known, last_discovery = len(tries), step
        elif step - last_discovery > _TRIES_PER_MOVE * known * len(moves):
            break
        if state not in seen:
            last_change = step
            seen.add(state)
        choice = min(allowed, key=counts.__getitem__)
        counts[choice] += 0.5 + rng.random()  # In strict turns, a state that hides the avatar's heading could loop.
        _, is_over, info = board.player.step_multi(moves[choice], True)
        if is_over and is_win(info):
            return True, step
        if is_over or step - last_change > _TRIES_PER_MOVE * len(moves):
            counts[choice] += _TRIES_PER_MOVE * is_over
            board.start(level, step)
            seen.clear()
            # Half of the episodes do without one move, since some only spoil a level, as Zelda's attack can.
            unused = rng.integers(2 * len(moves)) if len(moves) > 1 else -1
            allowed = [move for move in range(len(moves)) if move != unused]
    return False, step
