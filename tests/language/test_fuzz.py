"""No text may crash the reader, or make it slow."""

import cProfile
import random

import pytest

from cotc_graph_agent.language.reader import Reader
from cotc_graph_agent.language.replies import split_reply

_WORDS = """no not denies without or and but nor , . ; : ( ) / % + ? pain chest cough fever it is in my son mother if
worse with better radiates years ago 2 3 0 10 9/10 120/80 1,2,3 1,000 38.5 ² ٣ İ ſix °C weeks pregnant took pills had
flu a half lost kg neutrophils BP K yes all except first last two the rest only Family history: allergic to
never located 痛 👍 's n't ago x 3/7 old year"""
PIECES = [*_WORDS.split(), "\n", "\x00", ""]


@pytest.mark.parametrize("seed", range(4))
def test_any_text_is_read(reader: Reader, seed: int) -> None:
    rng = random.Random(seed)
    for _ in range(250):
        text = rng.choice([" ", " ", " ", ""]).join(rng.choices(PIECES, k=rng.randint(0, 14)))
        assert all(0 <= m.start < m.end <= len(text) for m in reader.read(text).mentions), text
        assert len(split_reply(text, rng.randint(0, 3)).rest) in (0, len(text)), text


@pytest.mark.parametrize("unit", ["no pain, ", "sharp chest pain for 2 days ", "had flu ", "1 ", "yes "])
def test_work_grows_in_step_with_length(reader: Reader, unit: str) -> None:
    def calls(repeats: int) -> int:
        with cProfile.Profile() as profile:
            reader.read(unit * repeats)
            split_reply(unit * repeats, 3)
        return sum(entry.callcount for entry in profile.getstats())

    calls(10)
    assert calls(400) < 12 * calls(50)  # eight times the text; a square law would give 64
