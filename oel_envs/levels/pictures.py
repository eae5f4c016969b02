"""Several levels in one picture."""

import io
import math
from collections.abc import Mapping
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from oel_envs.atomic import write_atomically
from oel_envs.errors import InputError
from oel_envs.levels.level import Level

MAX_LEVELS = 256
_MARGIN, _CAPTION_HEIGHT, _MAX_SHEET_WIDTH = 8, 20, 4096


def contact_sheet(levels: Mapping[str, Level], columns: int | None = None) -> Image.Image:
    """The levels in a grid, each under its name."""
    if not 1 <= len(levels) <= MAX_LEVELS:
        raise InputError(f"a picture holds 1 to {MAX_LEVELS} levels, got {len(levels)}")
    pictures = {name: Image.fromarray(level.draw()) for name, level in levels.items()}
    width, height = (max(picture.size[axis] for picture in pictures.values()) for axis in (0, 1))
    columns = columns or min(len(levels), math.ceil(math.sqrt(len(levels) * height / width)))
    shrink = min(1, _MAX_SHEET_WIDTH / (columns * width))
    width, height = math.ceil(width * shrink), math.ceil(height * shrink)
    step_x, step_y = width + _MARGIN, height + _CAPTION_HEIGHT + _MARGIN
    sheet = Image.new("RGB", (columns * step_x + _MARGIN, math.ceil(len(levels) / columns) * step_y + _MARGIN), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for number, (name, picture) in enumerate(pictures.items()):
        x, y = _MARGIN + number % columns * step_x, _MARGIN + number // columns * step_y
        picture.thumbnail((width, height))
        pen.text((x, y), name, fill="black", font=font)
        sheet.paste(picture, (x, y + _CAPTION_HEIGHT))
    return sheet


def save_picture(path: Path, picture: Image.Image, **options: object) -> None:
    content = io.BytesIO()
    picture.save(content, path.suffix[1:], **options)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content.getvalue())
