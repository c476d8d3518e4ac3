"""Everyday wording for the gut, genitals, skin and joints, in model-written sentences."""

from collections.abc import Callable

import pytest

MEANT = [
    ("gurgly cramps", "+abdominal_pain_cramping"),
    ("queasy, but I have not been sick", "+nausea -vomiting"),
    ("he's been sick all over his bed", "+vomiting"),
    ("I keep thinking I'm going to throw up", "+nausea !vomiting"),
    ("there was blood in my sick", "+hematemesis"),
    ("everything I eat goes straight through me", "+diarrhea"),
    ("I can't stop farting", "+flatulence !obstipation"),
    ("my eyes have been a bit yellow", "+jaundice"),
    ("heavy drawn out bleeding and spotting in between", "+periods_heavy +vaginal_bleeding_between_periods"),
    ("I'm pregnant and have pain under my bump", "+abdominal_pain !skin_lump"),
    ("I'm 32 weeks pregnant and my bump keeps going hard", "+uterine_contractions !skin_lump"),
    ("pressure low down pushing into my vagina", "+pelvic_pressure"),
    ("my waters have gone", "+amniotic_fluid_leak"),
    ("my left ball is really hurting", "+testicular_pain"),
    ("lobster red after a day in the sun", "+skin_burn"),
    ("his skin is bright red all over", "+erythroderma"),
    ("deep pain and clunking in my shoulder", "+shoulder_pain +joint_clicking"),
    ("I've done my back in", "+back_pain"),
    ("his arm is bent at a funny angle", "+limb_deformity"),
]
NOT_MEANT = [
    ("I've been sick with a cold all day", "!vomiting"),
    ("the pain goes right through me", "!diarrhea"),
    ("my bottom lip is bleeding", "!blood_in_stool"),
    ("my urine has turned yellow", "!jaundice"),
    ("my shoulder popped out and will not go back", "!hernia_irreducible"),
    ("my water heater broke", "!amniotic_fluid_leak"),
    ("I had my period last week", "!periods_heavy"),
    ("I'm coming down with something", "!vaginal_bulge"),
    ("pain in the ball of my left foot", "+forefoot_pain !testicular_pain"),
    ("red spots all over", "+rash !erythroderma"),
    ("the pain does not go when I press on it", "!purpura"),
    ("my knee sounds like rice krispies", "+joint_crepitus !skin_crepitus"),
    ("I'm out of shape and my legs ache", "!limb_deformity"),
    ("my calves feel tense after running", "!compartment_tense"),
]


@pytest.mark.parametrize(("text", "expected"), MEANT + NOT_MEANT)
def test_everyday_wording(faults: Callable[[str, str], list[str]], text: str, expected: str) -> None:
    assert faults(text, expected) == []
