"""A Sokoban solver that shares no code with the environment."""

import heapq


def solve(level, most_states=200_000):
    """Actions that win, by a search that takes first the states whose boxes are nearest to targets; or `None`."""
    cells, width = "".join(level.rows), level.width
    steps = -width, 1, width, -1
    targets = {place for place, cell in enumerate(cells) if cell in ".*+"}
    pushes, queue = dict.fromkeys(targets, 0), list(targets)  # From each cell, for a box that is alone.
    for place in queue:
        for step in steps:
            if place + step not in pushes and cells[place + step] != "#" and cells[place + 2 * step] != "#":
                pushes[place + step] = pushes[place] + 1
                queue.append(place + step)
    start = max(cells.find("@"), cells.find("+")), frozenset(at for at, cell in enumerate(cells) if cell in "$*")
    heap, seen = [(0, 0, "", start)], {start}
    while heap and len(seen) < most_states:
        _, _, actions, (player, boxes) = heapq.heappop(heap)
        if boxes == targets:
            return actions
        for action, step in enumerate(steps):
            ahead, moved = player + step, boxes
            if ahead in boxes:
                moved = boxes ^ {ahead, ahead + step}
            if (
                cells[ahead] != "#"
                and len(moved) == len(boxes)
                and moved <= pushes.keys()
                and (ahead, moved) not in seen
            ):
                seen.add((ahead, moved))
                cost = 4 * (sum(map(pushes.get, moved)) + len(targets - moved)) + len(actions)
                heapq.heappush(heap, (cost, len(seen), actions + str(action), (ahead, moved)))
    return None
