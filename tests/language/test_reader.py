"""Each kind of wording, in model-written sentences. `conftest.py` explains the expectations."""

from collections.abc import Callable

import pytest

from cotc_graph_agent.language.index import CUE, phrase_index
from cotc_graph_agent.language.qualifiers import hurts
from cotc_graph_agent.language.reader import Reader

KINDS = {
    "wording": [
        ("my tummy really hurts", "+abdominal_pain"),
        ("I have a sore throat", "+sore_throat"),
        ("bad diarhea and vomitting", "+diarrhea +vomiting"),
        ("haemoptysis and ankle oedema", "+hemoptysis +leg_edema"),
        ("Otoscopy shows a bulging, red eardrum", "+eardrum_bulging +eardrum_red"),
        ("terrible backpain", "+back_pain"),
        ("dysuria, frequency and urgency", "+urinary_frequency +urinary_urgency"),
        ("I feel very weak", "+general_weakness"),
        ("c/o SOB, denies N/V/D", "+dyspnea -diarrhea"),
        ("my lips and tongue are swollen", "+angioedema +tongue_swelling"),
        ("the knee is swollen, red and hot", "+knee_swelling +joint_hot"),
        ("The belly is distended and diffusely tender", "+abdominal_tenderness_diffuse"),
    ],
    "everyday words": [
        ("it is mainly in the mornings", "!travel_lyme_region"),
        ("the attacks are increasing in frequency", "!urinary_frequency"),
        ("he once had a collapsed lung", "!syncope"),
        ("I eat plenty of vegetables", "!echo_vegetation"),
        ("the fever is not improving", "+fever !inconsolable_crying"),
        ("a disorder of the nervous system", "!anxiety"),
        ("two episodes of vomiting", "+vomiting !vomiting_cyclic"),
        ("Past history: smoker", "+smoking !smoking_former"),
        ("heartburn that is unresponsive to antacids", "+heartburn !coma"),
        ("treated for prostatitis", "!voiding_difficulty"),
        ("I had a test and it hurts", "!testicular_pain"),
        ("I was shocked. It is confusing.", "!shock !confusion"),
        ("chest pain, worse with deep breathing", "+chest_pain_pleuritic !dyspnea !kussmaul_breathing"),
        ("testicular pain", "!testicular_pain_severe"),
        ("I missed a pill", "!drug_overdose"),
        ("She has left the family", "!suicide_plan"),
        ("like someone sitting on his chest", "+chest_pain_pressure"),
        ("No fever, and my legs are strong", "-fever !high_fever"),
        ("Snuffbox and elbow nontender", "!snuffbox_tenderness"),
        ("My thighs hurt. Nothing is swollen.", "!leg_edema"),
        ("I fell asleep at the beach and my back is red", "!back_injury"),
        ("Still bleeding three weeks after having my baby", "+postpartum +vaginal_bleeding"),
        ("My waters just broke. I'm 37 weeks.", "+amniotic_fluid_leak +pregnant_late"),
        ("my chest still hurts", "+chest_pain"),
        ("no fever just a cough", "-fever +cough"),
        ("no vomiting or blood", "-vomiting"),
        ("Sats 95% at rest, breathless on walking", "!dyspnea_at_rest"),
        ("His grandad smokes", "!smoking"),
        ("pain in the back of my knee", "!back_pain"),
        ("the pain is back", "!back_pain"),
        ("black coffee makes me poop", "!melena"),
        ("pulse ox reads 87", "+spo2.very_low"),
        ("I don't wake up sweaty", "!night_sweats"),
        ("She can't sit up without going faint", "+lightheadedness"),
        ("electric shock sensations in the head", "!shock"),
        ("One side of my face is weak. Arms and legs are strong.", "!weakness_arm !weakness_leg"),
        ("I got back pain", "+back_pain"),
        ("pain in my back from lifting", "+back_pain"),
        ("I have a cold", "+nasal_discharge"),
        ("I have a cold foot", "!nasal_discharge"),
        ("a painful rash", "+rash +skin_lesion_painful"),
    ],
    "negation": [
        ("No belly pain or tenderness", "-abdominal_pain"),
        ("No cough, No swelling of the lower extremities", "-cough -leg_edema"),
        ("no cough, fever, or rash, no itching or wheezing", "-cough -fever -rash -itch -wheezing"),
        ("No focal weakness", "!general_weakness"),
        ("No blood in the stools, No diarrhea", "-diarrhea"),
        ("No fever but has a cough", "-fever +cough"),
        ("He does not smoke or use illicit drugs", "-smoking -street_drugs"),
        ("she was not febrile, nor was she confused", "-confusion"),
        ("Kernig sign is negative", "-meningism"),
        ("my fever is gone but the cough is still there", "-fever +cough"),
        ("I don't think I have a fever", "-fever"),
        ("fever (-), cough (+), rash -ve", "-fever +cough -rash"),
        ("I am not sure if I have a fever", "?fever"),
    ],
    "false negation": [
        ("aspirin gave no relief of my headache", "+headache"),
        ("I never had a headache this bad", "+headache_worst_ever"),
        ("I don't know why I am so tired", "+fatigue"),
        ("not only a headache but also vomiting", "+headache +vomiting"),
        ("I have no energy and no appetite", "+fatigue +poor_appetite"),
        ("a rash that does not fade when pressed", "+purpura !rash_blanching"),
        ("I have not been able to keep anything down", "+vomiting_persistent"),
    ],
    "qualifiers": [
        ("I have a pain. It is in the lower right belly", "+abdominal_pain_right_lower"),
        ("I have chest pain. It is tearing and goes to my back", "+chest_pain_tearing +chest_pain_to_back"),
        ("severe nausea and a mild headache", "+headache !headache_severe"),
        ("chest pain relieved by rest", "+chest_pain_relieved_by_rest !chest_pain_at_rest"),
        ("I have a cough. I work in a bakery at night.", "+cough !cough_nocturnal"),
        ("a new cough, and chronic back pain", "+cough !cough_chronic"),
        ("chest pain that goes away when I sit down", "+chest_pain_relieved_by_rest !chest_pain_at_rest"),
        ("A 61-year-old woman with a cough", "+cough !cough_chronic"),
        ("a rash on his face that spread to his arms", "+skin_lesion_arms"),
        ("She comes to the clinic after fainting", "+syncope !syncope_with_prodrome"),
        ("stomach ache since last night", "+abdominal_pain !abdominal_pain_at_night"),
        ("headache, 9/10", "+headache_severe"),
        ("chest pain, 2 out of 10 in intensity", "+chest_pain !chest_pain_severe"),
    ],
    "a site named elsewhere": [
        ("My knee has been painful. There is some swelling too.", "+knee_swelling"),
        ("Neck pain and stiffness", "+neck_stiffness"),
        ("My eye is red. In the mornings there is gunk.", "+eye_discharge"),
        ("It really hurts. My left knee.", "+knee_pain"),
        ("I have a pain. Right in the lower back.", "+low_back_pain"),
        ("A lump in my breast. No pain.", "+breast_lump_painless -breast_pain"),
        ("My knee hurts. I took a hot bath.", "!joint_hot"),
        ("A lump on the back of my wrist. It aches.", "!back_pain"),
        ("My eyes are yellow. I am swollen under the ribs.", "!eyelid_swelling"),
        ("Pain in the thigh. It is tender.", "!skin_lesion_painful"),
        ("A watering eye, with a painful swelling nearby", "!eye_pain"),
        ("My scalp is burning", "!skin_burn"),
    ],
    "lesions by everyday names": [
        ("a growth on her shoulder, evenly brown", "+skin_lump +skin_lesion_dark"),
        ("One patch on the neck. It has turned leathery.", "+skin_lesion_neck +skin_lichenified"),
        ("CT of the chest shows a firm nodule", "!skin_lump"),
        ("I spotted a red car", "!skin_lesion"),
    ],
    "qualifiers apart": [
        ("Cramp in both calves. It is brought on by walking and goes with rest.", "+limb_pain_activity"),
        ("Tightness in the chest. It comes on when I climb stairs.", "+chest_pain_exertional"),
        ("Stiff fingers, which eases as the day goes on", "+morning_stiffness"),
        ("Back pain. Worse standing, bending, coughing.", "!cough"),
        ("Muscle cramps. He stretches his arms.", "!arm_pain"),
        ("A headache, no better with paracetamol", "+drug_acetaminophen"),
        ("Chest pain. Blood pressure is equal in both arms.", "!chest_pain_to_arm"),
    ],
    "notes": [
        ("No change in vision or hearing", "-hearing_loss"),
        ("Past history: GoutHypertension", "+history_gout +history_hypertension"),
        ("cough w/o fever", "+cough -fever"),
        ("oxygen is fine, saturation 97%", "-hypoxemia"),
        ("she went from 70 to 61 kg", "+weight_loss_marked"),
        ("he has gone from 70 kg to 82 kg", "+weight_gain !weight_loss"),
    ],
    "duration": [
        ("a persistent cough for ten days", "+lasts_days !cough_chronic"),
        ("a chronic cough, worse for three days", "+cough_chronic"),
        ("diarrhoea for six weeks", "+diarrhea_chronic"),
        ("a runny nose for a week, and fever", "!fever_prolonged"),
        ("The cough has lasted three weeks", "+lasts_weeks"),
        ("Vertigo for a month. Each attack lasts two minutes.", "+lasts_weeks"),
        ("A headache. She had a similar one three months ago.", "!lasts_months"),
        ("Low mood, and she sleeps eleven hours", "!lasts_hours"),
        ("Breathless for five years. The breathlessness got much worse two days ago.", "+lasts_days"),
        ("Ankle pain. Twisted it 3h ago.", "+lasts_hours"),
        ("A 30-year-old with headaches since age 16", "+lasts_years"),
    ],
    "harmless words": [
        ("a car crash eight months ago, and now a cough", "!road_accident"),
        ("a car crash this morning", "+road_accident"),
        ("he grunts when he lifts boxes", "!grunting"),
        ("my baby grunts with every breath", "+grunting"),
        ("the worst cold ever, with a headache", "!headache_worst_ever"),
        ("I cut myself on a tin", "!self_harm"),
        ("I cut myself on purpose", "+self_harm"),
        ("I cough when I go out in the cold", "!syncope"),
        ("ST elevation in leads V1 to V4", "!lead.high"),
        ("a whistle on breathing out", "!dyspnea"),
    ],
    "other people": [
        ("My mother had breast cancer and I found a lump in my breast", "+breast_lump !history_breast_cancer"),
        ("Her father has diabetes and she has been losing weight", "+family_diabetes +weight_loss"),
        ("Family history:\n- colon cancer\n- diabetes\n\nHe has a cough.", "+family_diabetes !history_diabetes +cough"),
        ("my wife has the flu and now I have a fever", "+sick_contact +fever"),
        ("my son has a barking cough", "+cough_barking"),
        ("Dad suddenly has slurred speech", "+dysarthria"),
        ("A 2-week-old boy with jaundice. The pregnancy was uneventful.", "+jaundice !pregnant"),
    ],
    "time": [
        ("cough for three weeks", "+lasts_weeks"),
        ("3/7 history of diarrhoea", "+lasts_days"),
        ("a 10-year history of hypertension and a 2-day history of cough", "+lasts_days !lasts_years"),
        ("temp of 39.5 since Monday", "+high_fever +lasts_days"),
        ("I had a cold two weeks ago and now my legs are weak", "+history_recent_respiratory_infection"),
        ("she had a sore throat 3 weeks ago", "+history_recent_throat_infection !sore_throat"),
        ("a blood transfusion 6 years ago", "!history_recent_transfusion"),
        ("I am worried about having a stroke", "!history_stroke"),
        ("back pain, worse after long periods of sitting", "!symptoms_with_periods"),
        ("Come back if you develop a fever", "!fever"),
    ],
    "numbers": [
        ("I am 12 weeks pregnant", "+pregnant_early !pregnant_late"),
        ("at 34 weeks' gestation", "+pregnant_late !pregnant_early"),
        ("my last period was 8 weeks ago", "+periods_absent"),
        ("her last menstrual period was 2 weeks ago", "-periods_absent"),
        ("a 40 pack-year history", "+smoking_heavy"),
        ("he drinks 8 beers a day", "+alcohol_heavy"),
        ("I have lost 12 kg", "+weight_loss_marked"),
        ("BMI is 36", "+obesity"),
        ("WBC 17,200/mm3 with 88% neutrophils", "+wbc.high +neutrophils_percent.high"),
        ("Na 124 mEq/L, K 4.1 mEq/L", "+sodium.low -potassium.high"),
        ("Bilirubin\nTotal 9 mg/dL\nDirect 6 mg/dL", "+bilirubin.high"),
        ("dipstick shows 3+ protein", "+urine_protein.high"),
        ("takes digoxin 2.5 daily", "+drug_digoxin !digoxin.high"),
        ("allergic to ibuprofen and penicillin", "!drug_nsaid !drug_antibiotic"),
        ("I took 2 paracetamol", "!drug_overdose"),
        ("the walk took 20 minutes", "!drug_overdose"),
    ],
    "emergencies": [
        ("like an elephant is sitting on my chest", "+chest_pain_pressure"),
        ("I think I'm having a heart attack", "+chest_pain"),
        ("one side of her mouth has dropped", "+facial_weakness"),
        ("he's talking gibberish", "+aphasia"),
        ("she is not breathing", "+respiratory_distress"),
        ("my throat is closing up", "+throat_tightness"),
        ("he's having a fit", "+seizure"),
        ("I'm throwing up blood", "+hematemesis"),
        ("I took 24 ibuprofen", "+drug_overdose"),
        ("my son got into my pills", "+drug_overdose"),
        ("my dad is having a stroke", "+focal_neurological_deficit"),
        ("I am going into anaphylaxis", "+anaphylaxis_stated"),
        ("help, baby not breathing", "+respiratory_distress"),
        ("my wife is 36 weeks pregnant and bleeding", "+pregnant_late +vaginal_bleeding"),
        ("my daughter drank bleach", "+caustic_ingestion"),
        ("my wife was bitten by a snake", "+snake_bite"),
        ("my husband took 30 sleeping pills", "+drug_overdose"),
        ("I don't want to be here anymore", "+suicidal_thoughts"),
        ("they would be better off without me", "+suicidal_thoughts"),
        ("I am 9 weeks pregnant and have some bleeding", "+vaginal_bleeding"),
        ("I am pregnant and my gums are bleeding", "!vaginal_bleeding"),
        ("I cut myself shaving", "!self_harm"),
        ("this headache is killing me", "+headache !suicidal_thoughts"),
    ],
}


@pytest.mark.parametrize(
    ("text", "expected"), [pytest.param(*row, id=f"{kind}: {row[0]}") for kind, rows in KINDS.items() for row in rows]
)
def test_reads(faults: Callable[[str, str], list[str]], text: str, expected: str) -> None:
    assert faults(text, expected) == []


@pytest.mark.parametrize(
    ("text", "age", "sex"),
    [
        ("A 58-year-old man has a cough", 58, "male"),
        ("34F with a headache", 34, "female"),
        ("sore throat for a week. 30F", 30, "female"),
        ("I have a headache, and my husband (45M) says I look pale", None, None),
        ("a fever, with a 16F catheter in place", None, None),
        ("my daughter, 3, has a fever", 3, "female"),
        ("my 6 month old son is vomiting", 0.5, "male"),
        ("I have had a cough for 3 years", None, None),
    ],
)
def test_person(reader: Reader, text: str, age: float | None, sex: str | None) -> None:
    reading = reader.read(text)
    assert (reading.age, reading.sex) == (age, sex)


def test_a_finding_of_long_ago_weighs_less(reader: Reader) -> None:
    (old,), (new,) = (reader.read(text).mentions for text in ("I had a seizure ten years ago", "I had a seizure"))
    assert old.finding == new.finding
    assert old.weight < new.weight


def test_a_wrapped_line_keeps_its_phrase_and_its_span(reader: Reader) -> None:
    text = "He came to the office this week, and says that he has been having some chest\npain."
    assert "chest\npain" in [text[m.start : m.end] for m in reader.read(text).mentions]


def test_words_not_understood_are_shown(reader: Reader) -> None:
    assert reader.read("a cough, and a zorbly quux").unread == ["zorbly quux"]


def test_unread_words_are_clinical_and_whole(reader: Reader) -> None:
    assert reader.read("I have a cough. I bought a car. No zorbly quux.").unread == ["No zorbly quux"]


def test_nothing_is_hidden_when_nothing_was_read(reader: Reader) -> None:
    assert reader.read("I bought a car").unread == ["bought a car"]


@pytest.mark.parametrize(("when", "remote"), [("when I was 15", True), ("when I was 30 weeks pregnant", False)])
def test_an_age_dates_an_event(reader: Reader, when: str, remote: bool) -> None:
    assert (reader.read(f"I fainted {when}").mentions[0].weight < 1) == remote


def test_no_cue_of_a_pain_comes_down_to_the_word_pain(reader: Reader) -> None:
    """ "Killing me" is read as "pain", so as a cue it would make every pain severe."""
    kb = reader.kb
    bare = (p.finding for p in phrase_index(kb) if p.role == CUE and p.terms == ("pain",) and not p.exact)
    assert [kb.finding(f).key for f in bare if hurts(kb, int(kb.qualifies[f]))] == []
