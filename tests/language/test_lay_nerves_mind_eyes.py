"""Everyday wording of nerve, mind and eye complaints, and of exposures."""

from collections.abc import Callable

import pytest

CASES = [
    ("Completely drained by my job and stopped caring", "+apathy +stress"),
    ("Terrified of talking to people in case I make a fool of myself", "+social_anxiety"),
    ("I can't remember anything about that week", "+amnesia"),
    ("Grit stuck under the lid", "+eye_gritty"),
    ("He sits up screaming at night", "+sleep_terrors"),
    ("A wasp got him", "+insect_sting"),
    ("Half the office has it", "+sick_contact"),
    ("I was born in Vietnam", "+migrant !recent_travel"),
    ("I was born in Nigeria and just got back from Lagos", "+migrant +travel_africa"),
    ("I have lost the will to live", "+suicidal_thoughts"),
    ("I keep thinking about stepping in front of a train", "+suicidal_thoughts"),
    ("I've been researching lethal doses", "+suicide_plan"),
    ("I tried to top myself", "+suicide_attempt"),
    ("He's lost the use of his legs", "+weakness_both_legs"),
    ("Her left side has gone limp", "+weakness_one_side"),
    ("She didn't know where she was", "+confusion"),
    ("It's like my head is in a vice", "+headache_pressing"),
    ("I get a stitch when I run", "+side_stitch"),
    ("My eyelid keeps twitching", "+eyelid_twitch"),
    ("I tried to hang a picture", "!suicide_attempt"),
    ("I hope I don't wake up with a headache", "!suicidal_thoughts"),
    ("I don't know what day it started", "!confusion"),
    ("My head is banging", "+headache !head_injury"),
    ("Stabbing pain behind my eye", "!eye_penetrated"),
    ("I can't keep my legs still in bed", "+restless_legs !numbness_leg"),
    ("I have dark shadows under my eyes", "!vision_curtain"),
    ("I fell back asleep", "!back_injury"),
    ("I can't remember anything about the dose", "!amnesia"),
    ("Half my family has diabetes", "!sick_contact"),
    ("I had stitches in my side after the operation", "!side_stitch"),
]


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_everyday_wording(faults: Callable[[str, str], list[str]], text: str, expected: str) -> None:
    assert faults(text, expected) == []
