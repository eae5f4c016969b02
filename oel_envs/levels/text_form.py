"""What the text forms of all levels share: comments, and the look of text as people save it."""

import re

from oel_envs.errors import LevelError

_PLAIN_COMMENT = re.compile(r"(;+|//+)(\s.*)?")
# `#` is also wall, so such a line must read as words: a mistyped row would otherwise vanish.
_WORDY_COMMENT = re.compile(r"(?=.*([a-uw-z]{2}|\s[A-Za-z]{3}))(?!\S*\.|.*\s[.#](\s|$))[#;/]+([^#]|#\d)*")


def is_comment(line: str) -> bool:
    """Whether a line starts with `; ` or `// `, or is words after `#`."""
    line = line.strip()
    return bool(_PLAIN_COMMENT.fullmatch(line) or _WORDY_COMMENT.fullmatch(line))


def text_rows(text: str) -> tuple[str, ...]:
    """The lines, without a byte-order mark, blank lines, comments, or spaces around them."""
    if not isinstance(text, str):
        raise LevelError(f"a level's text must be a string, got {type(text).__name__}")
    lines = map(str.strip, text.lstrip("\ufeff").splitlines())
    return tuple(line for line in lines if line and not is_comment(line))
