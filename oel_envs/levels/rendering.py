"""Turning an environment's picture into what its `render_mode` asks for."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np

from oel_envs.errors import check_choice


class Screen:
    """Returns frames in `rgb_array` mode, and shows them in a window in `human` mode."""

    def __init__(self, mode: str | None, metadata: Mapping[str, Any]) -> None:
        check_choice("render_mode", mode, [None, *metadata.get("render_modes", [])])
        self._mode = mode
        self._fps = metadata.get("render_fps", 0)
        self._clock: Any = None

    def render(self, draw: Callable[[], np.ndarray]) -> np.ndarray | None:
        if self._mode is None:
            gymnasium.logger.warn("render() does nothing unless the environment is made with render_mode=")
        elif self._mode == "human":
            self._show(draw())
        else:
            return draw()
        return None

    def close(self) -> None:
        if self._clock is not None:
            import pygame

            pygame.display.quit()
            self._clock = None

    def _show(self, frame: np.ndarray) -> None:
        import pygame

        pygame.display.init()
        self._clock = self._clock or pygame.time.Clock()
        picture = pygame.surfarray.make_surface(frame.swapaxes(0, 1))
        window = pygame.display.get_surface()
        if window is None or window.get_size() != picture.get_size():
            window = pygame.display.set_mode(picture.get_size())
            pygame.display.set_caption("oel-envs")
        window.blit(picture, (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        self._clock.tick(self._fps)
