"""Everyday wording of general, chest, ear, nose, throat and urinary symptoms, in model-written sentences."""

from collections.abc import Callable

import pytest

MEANT = [
    ("bringing up yellow gunk", "+sputum_purulent"),
    ("it burns when I pee. It's cloudy and smells strong", "+dysuria +urine_cloudy +urine_foul_smelling"),
    ("it burns when I pee and I'm going every twenty minutes", "+urinary_frequency"),
    ("the flow is weak", "+urinary_stream_weak !general_weakness"),
    ("I can't stop peeing", "+urinary_frequency !urinary_retention"),
    ("my throat feels like sandpaper", "+sore_throat"),
    ("he's hardly put on weight", "+failure_to_thrive !weight_gain"),
    ("his skin is paler than usual", "+pallor"),
    ("I've had a temperature since Monday", "+fever"),
    ("I have to stop for breath on hills", "+dyspnea_exertional !apnea"),
    ("my heart seems to stop and then thud", "+palpitations_skipped !cardiac_arrest"),
    ("my nose won't stop dripping", "+nasal_discharge"),
    ("I spit blood after flossing", "+gum_bleeding !hemoptysis"),
    ("my bladder is full but nothing comes out", "+urinary_retention"),
    ("he's gone a bit blue", "+cyanosis"),
    ("my dad's heart has stopped", "+cardiac_arrest"),
    ("we tried back blows", "+airway_blocked"),
    ("my leg has suddenly gone cold", "+cold_limb"),
]
NOT_MEANT = [
    ("I stopped my heart medication", "!cardiac_arrest"),
    ("my heart stopped racing", "!cardiac_arrest"),
    ("I went for my blue inhaler", "!cyanosis"),
    ("I had the baby blues", "!cyanosis"),
    ("I took a blow to the back", "!airway_blocked"),
    ("I have a cold and my legs ache", "!cold_limb"),
    ("I did not stop my blood thinners", "!bleeding_uncontrolled"),
    ("I can hardly breathe through my nose", "+nasal_congestion !respiratory_distress"),
    ("I have a little pain when I pee", "!oliguria"),
    ("I have diarrhoea and I'm going every twenty minutes", "!urinary_frequency"),
    ("I pee a lot and my vision is cloudy", "!urine_cloudy"),
    ("I can barely put weight on my ankle", "!failure_to_thrive"),
]


@pytest.mark.parametrize(("text", "expected"), MEANT + NOT_MEANT)
def test_everyday_wording(faults: Callable[[str, str], list[str]], text: str, expected: str) -> None:
    assert faults(text, expected) == []
