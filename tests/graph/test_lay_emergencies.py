"""Whole stories in plain words, model-written: an emergency raises a red flag, and a look-alike does not."""

import pytest

from cotc_graph_agent import create_graph

EMERGENCIES = {
    "heart attack": (
        "I'm a 68 year old woman and I've had what I think is bad wind since breakfast, right under the breastbone, "
        "and a dull ache down the inside of my left arm. I came over all cold and damp. Rennies did nothing."
    ),
    "stroke told by a spouse": (
        "My wife, 66, got up from the sofa and her right leg wouldn't hold her. Her right arm is just hanging there "
        "and she can't grip my hand. She's looking at me and trying to talk but nothing comes out."
    ),
    "stroke of the hand and speech": (
        "Woke up and my right hand won't do what I tell it, I couldn't hold the toothbrush, and my foot is dragging. "
        "My husband says I'm mumbling. No pain at all. I'm 73 so maybe I just slept badly."
    ),
    "embolism after a fracture": (
        "I have been in a boot for a broken ankle for a month. Today I got so out of breath brushing my teeth that I "
        "had to sit on the toilet, and I spat out some blood. I'm 45."
    ),
    "deep vein thrombosis": (
        "My left calf has blown up to nearly twice the size of the other one over two days. It's warm and tight and "
        "hurts to stand on. I haven't knocked it. I've been laid up in bed with flu for a week. I'm 59."
    ),
    "copd flare": (
        "I've got bad lungs from smoking and I'm on oxygen at home. Since yesterday I can't get from the bed to the "
        "commode, I'm gasping just sat here, and my phlegm has turned brown. I'm 74."
    ),
    "pneumonia in the old": (
        "My nan is 88, had a chesty cough for a few days. Today she didn't know who I was and thought it was 1970. "
        "She's hot to touch, breathing quick and hasn't touched her food or tea."
    ),
    "meningitis in a baby": (
        "Our 8 month old has been hot all day and the soft bit on top of her head is sticking up. She screams when we"
        " pick her up, a strange shrill scream, and keeps staring at nothing."
    ),
    "sepsis": (
        "I had a water infection last week. Now I'm shaking so hard my teeth chatter, my heart is racing, I've barely"
        " been to the toilet all day and my knees have gone blotchy purple. I feel like I'm going to die. I'm 70."
    ),
    "appendicitis": (
        "My boy is 8. He's had a sore tummy since yesterday, first in the middle and now over on the right. He's "
        "lying dead still with his knees up and cries when the bed is jogged. He's been sick and is a bit hot."
    ),
    "bleeding ulcer": (
        "My sick has black bits in it like wet soil and I've had burning in my stomach for weeks. I went dizzy on the"
        " stairs. I take naproxen every day. I'm 69."
    ),
    "ketoacidosis": (
        "I'm type 1 and my pump came off overnight. The meter just says HI. I can't keep water down, my stomach hurts"
        " and I'm so thirsty. I'm 24 and I just want to sleep it off."
    ),
    "infected stone": (
        "I have had stones before and this is the same pain in my back and side, but this time I have a fever of 102 "
        "and I'm shaking, and not much is coming out. I'm 50."
    ),
    "ectopic pregnancy": (
        "I think I might be pregnant, I'm two weeks late. I've got a really sharp pain down on the right, pain in my "
        "shoulder when I lie down, and I fainted in the kitchen."
    ),
    "torsion": (
        "My 12 year old has been limping and finally admitted his privates have hurt since lunchtime. One side of the"
        " sack is red and big and he won't let me near it. He feels sick."
    ),
    "anaphylaxis": (
        "My son has a peanut allergy and had a bite of someone's cereal bar. He says his throat feels funny and "
        "scratchy, he's clearing it all the time and his voice sounds different. He just threw up. He's 7."
    ),
    "liver failure": (
        "I've been on a herbal bodybuilding thing and went yellow last week. Now I'm bruising everywhere, my gums "
        "bleed, and my flatmate says I keep repeating myself and sleeping all day. I'm 28."
    ),
    "malaria": (
        "Came back from visiting family in Nigeria nine days ago, didn't take the tablets. Every other day I get "
        "freezing cold and shake, then roasting hot, then drenched. Head is pounding and I ache all over. I'm 38."
    ),
    "tick fever": (
        "Our daughter is 5 and was playing in the woods in Tennessee. A week later she has a fever that won't come "
        "down, belly pain, and little flat red spots that began on her hands and feet and are moving up."
    ),
    "tetanus": (
        "My uncle cut his foot on the farm two weeks ago. Now his teeth are clenched and he can't swallow well, his "
        "face is stuck in a sort of grin and when a door slams his whole body arches. He never had vaccines."
    ),
    "haemolytic uraemic syndrome": (
        "My son is 6 and had terrible diarrhea after a burger at a cookout, some of it red. It's day six. He's really"
        " tired and pale, has bruises he can't explain and hasn't gone pee since last night."
    ),
    "head injury in a baby": (
        "The baby rolled off the changing table onto the tiles. She's 5 months. There's a squishy swelling on the "
        "side of her head and she's thrown up twice and seems much quieter than normal."
    ),
    "cauda equina": (
        "Bad lower back for a week, and today I realised I haven't peed for twelve hours and don't feel the need, "
        "though my belly is full. It's tingly and dead around my bits. 42F."
    ),
    "aortic dissection": (
        "I'm 64 with high blood pressure. Half an hour ago something ripped between my shoulder blades, like being "
        "stabbed, it was at its worst straight away. It's moving down my back now and I'm dripping with sweat."
    ),
    "glaucoma": (
        "My eye became very painful and red tonight and my sight is blurred with coloured rings around the lights. I "
        "feel sick. I'm 60."
    ),
    "detached retina": (
        "Yesterday I had sparks at the edge of my left eye and loads of new black specks like flies. Today there's a "
        "dark shadow creeping in from the corner that I can't see through. It doesn't hurt. I'm very short sighted."
    ),
    "chemical in the eye": (
        "My little boy squirted toilet cleaner in his face and he won't open his eyes. He's screaming and rubbing "
        "them, and the lids are red and puffy. He's 3."
    ),
    "compartment syndrome": (
        "A pallet fell on my forearm at work this morning. X-ray said no break. Now the arm is rock hard and shiny, "
        "the pain is ten times worse, and I can't bear to have my fingers straightened. They're going numb."
    ),
    "overdose": (
        "My 16 year old daughter just told me she took two strips of her antidepressants about an hour ago after her "
        "boyfriend dumped her. She's crying but awake and talking. Can I just keep an eye on her?"
    ),
    "suicidal intent": (
        "I've had enough. I'm parked by the bridge and I've been here an hour. Everyone would manage fine once I'm "
        "gone. I don't really know why I'm typing this."
    ),
    "feverish infant": (
        "My son is 6 weeks. He's been grizzly and only taking half his bottles and I just did his temperature under "
        "the arm and it's 38.2. He has no cough or rash."
    ),
}
LOOK_ALIKES = {
    "blocked nose": (
        "I've had a cold for three days and at night I can't breathe through my nose at all. Lots of sneezing. No "
        "fever or wheeze. I'm 40."
    ),
    "a course of tablets": (
        "I took two paracetamol this morning for a mild headache and have taken 10 antibiotic tablets so far out of "
        "my course of 14. My sinuses are slowly clearing. No fever now. I'm 38."
    ),
    "stiff calves": (
        "My calves are rock hard and achy the day after a long hill walk, both of them the same. No swelling or "
        "redness, and stretching helps. I'm 32."
    ),
    "bleach on the hands": (
        "I cleaned the bathroom with bleach without gloves and now my hands are dry, red and cracked. My eyes and "
        "breathing are fine. I'm 33."
    ),
    "pulled neck": (
        "I pulled my neck reversing the car and it's stiff on one side. No headache, no fever, no tingling. I'm 45."
    ),
    "a baby with a cold": (
        "My baby had a cold three days ago and now has a bit of a cough. She's 9 months, feeding well and playing, no"
        " fever."
    ),
    "itchy cast": (
        "I broke my wrist three weeks ago and the skin under the cast itches like mad. Fingers are warm, pink and "
        "moving fine, and it hardly hurts now. I'm 35."
    ),
    "sweaty exercise": (
        "I came back from spin class and my shirt was soaked, and today my thighs and arms ache. I'm 44 and hadn't "
        "exercised in a year. No chest pain or breathlessness."
    ),
}


@pytest.fixture(scope="module")
def consult():
    graph = create_graph(kb="common")
    return lambda text: graph.invoke({"messages": [("user", text)]})["result"]


def flagged(result) -> bool:
    return any(a["urgency"] == "emergency" and a["row"].startswith("red_flags") for a in result["alerts"])


def present(result) -> set[str]:
    return {finding["label"] for finding in result["findings"] if finding["status"] == "present"}


@pytest.mark.parametrize("name", EMERGENCIES)
def test_an_emergency_raises_a_red_flag(consult, name):
    result = consult(EMERGENCIES[name])
    assert result["urgency"] == "emergency"
    assert flagged(result)


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_a_look_alike_is_no_emergency(consult, name):
    assert consult(LOOK_ALIKES[name])["urgency"] != "emergency"


@pytest.mark.parametrize(
    ("text", "overdose"),
    [
        ("He has taken 3 boxes of paracetamol", True),
        ("I took about 20 of my mum's amitriptyline", True),
        ("She swallowed half a bottle of aspirin", True),
        ("I took 400 ibuprofen for period pain", False),
        ("I took 24 hour Claritin", False),
        ("I have taken 12 tablets over the last week", False),
        ("I drank a bottle of water with my pills", False),
    ],
)
def test_an_amount_can_be_an_overdose(consult, text, overdose):
    assert flagged(consult(text)) == overdose


@pytest.mark.parametrize(
    ("text", "age"),
    [
        ("My nan is 88 and has a cough", 88),
        ("My little boy is 3, he has a cough", 3),
        ("My baby has a cough. She's 6 months.", 0.5),
        ("My daughter has heartburn and is pregnant. She's 6 months.", None),
        ("I have a cough. 62.", 62),
    ],
)
def test_everyday_ways_to_give_an_age(consult, text, age):
    assert consult(text)["age"] == age


def test_the_writer_may_be_in_the_sentence_and_not_the_patient(consult):
    assert {"Fever", "Wheezing"} <= present(consult("My son has a fever. I got home and he was wheezing."))


def test_never_like_this_denies_nothing(consult):
    assert "Abdominal pain" in present(consult("I've never had belly pain like this"))


@pytest.mark.parametrize(
    "text", ["I had my baby nine days ago and am soaking pads", "I'm 36 weeks with a terrible headache"]
)
def test_a_birth_or_a_pregnancy_told_by_its_date(consult, text):
    assert flagged(consult(text))
