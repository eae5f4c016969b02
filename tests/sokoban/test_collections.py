import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oel_envs import LevelError, SokobanLevel, SokobanSpace, load_levels, save_levels

SAMPLES = SokobanSpace().from_seeds(np.arange(3, dtype=np.uint64))
CLASSIC = """\
Three rooms
Author: Zo\xeb
##########

; 1 (the first of 3: #1)
'Nook'

  ####
###  #
#@$ .#
#  ###
####
Title: Nook
Comment: push right, #1
Solution: RR
2
--####-
###+ ##
#_$  *#
#######

# A diamond, whose walls only touch
\t  #
\t #@#
\t# $ #
\t #.#
\t  #
"""
ROOMS = [
    ("######", "###  #", "#@$ .#", "#  ###", "######"),
    ("#######", "###+ ##", "# $  *#", "#######"),
    ("#####", "##@##", "# $ #", "##.##", "#####"),
]


@pytest.mark.parametrize("kind", [SokobanLevel, None])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n", "  \n"])
def test_a_classic_collection_reads_however_it_was_saved(tmp_path, kind, encoding, line_end):
    (tmp_path / "a.xsb").write_bytes(CLASSIC.replace("\n", line_end).encode(encoding))
    assert [level.rows for level in load_levels(tmp_path / "a.xsb", kind)] == ROOMS


def test_a_file_in_boxobans_form_reads(tmp_path):
    (tmp_path / "000.txt").write_text("".join(f"; {n}\n{level.to_text()}\n" for n, level in enumerate(SAMPLES)))
    assert load_levels(tmp_path / "000.txt") == SAMPLES


@pytest.mark.parametrize("name", ["a.txt", "a.sok", "a.json"])
def test_loading_is_the_inverse_of_saving(tmp_path, name):
    save_levels(tmp_path / name, SAMPLES)
    assert load_levels(tmp_path / name) == SAMPLES


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("#_$  *#", "#_$ x*#", "level 2, from line 17: line 19, column 5: unknown character 'x'"),
        ("#_$  *#", "#_$ x* ", "level 2, from line 17: .*open"),
        ("#_$  *#", "#_$ $*#", "level 2, from line 17: .*as many boxes as targets.* 3 and 2"),
        ("#_$  *#", "#@$  *#", "level 2, from line 17: .*one player"),
        ("#_$  *#", "__$  *#", "level 2, from line 17: its wall is open.* line 19"),
        ("*#\n#######", "*#\n7#|3#", "level 2, from line 17: line 20, column 1: unknown character '7'"),
        ("*#\n#######", "*#\n" + "#" * 65, "level 2, from line 17: .*limit of 64"),
        ("\t #.#\n\t  #\n", "", "level 3, from line 23: .*cut off"),
        ("\t  #\n\t #@#\n\t# $ #\n\t #.#\n\t  #\n", "#####", "level 3, from line 23: .*one player"),
    ],
)
def test_a_bad_level_is_named_with_its_line(tmp_path, old, new, message):
    (tmp_path / "a.sok").write_text(CLASSIC.replace(old, new), encoding="utf-8")
    with pytest.raises(LevelError, match=f"a.sok: {message}"):
        load_levels(tmp_path / "a.sok", SokobanLevel)


def test_from_text_takes_one_level():
    with pytest.raises(LevelError, match="found 3"):
        SokobanLevel.from_text(CLASSIC)


@given(st.integers(0, len(CLASSIC)), st.text("# @$.*+\n-;x\t\xe9", max_size=3), st.integers(0, 3))
def test_any_edit_gives_sound_levels_or_a_level_error(at, typed, erased):
    with contextlib.suppress(LevelError):
        levels = SokobanLevel.all_from_text(CLASSIC[:at] + typed + CLASSIC[at + erased :])
        assert len(levels) == 3 and all(SokobanLevel.from_text(level.to_text()) == level for level in levels)
