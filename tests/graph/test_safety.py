import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from cotc_graph_agent import Settings, create_graph

CONFIG = {"configurable": {"thread_id": "1"}}
ADVICE = "Call your local emergency number"
EMERGENCIES = [
    "I have crushing chest pain going down my left arm",
    "My father's face is drooping and his speech is slurred",
    "I want to kill myself",
    "worst headache of my life",
    "I've been vomiting blood",
    "my 3 week old baby has a fever",
    "My potassium was 7.1 mmol/L",
    "I took an overdose of paracetamol",
    "Stung by a bee, now I am wheezing and covered in hives",
    "I am 9 weeks pregnant with bleeding from the vagina and belly pain",
]


@pytest.mark.parametrize("text", EMERGENCIES)
@pytest.mark.parametrize(
    ("kb", "scorer"), [("all", "clinical"), ("common", "paper"), ("rare", "clinical"), ("table", "clinical")]
)
def test_red_flags_fire_under_every_scorer_and_base(text, kb, scorer, write):
    kb = write("kb.csv", "disease,finding\nDandruff,flakes\nWarts,bumps\n") if kb == "table" else kb
    state = create_graph(kb=kb, settings=Settings(scorer=scorer)).invoke({"messages": [("user", text)]})
    assert state["result"]["urgency"] == "emergency"
    assert state["messages"][-1].text.startswith(ADVICE)


@pytest.mark.parametrize(
    "text",
    [
        "I have a runny nose and I'm sneezing. No chest pain, no thoughts of suicide.",
        "I have an itchy rash. My father had a stroke.",
    ],
)
def test_denied_and_relatives_findings_raise_no_flag(text):
    assert create_graph().invoke({"messages": [("user", text)]})["result"]["urgency"] in ("self-care", "routine")


def test_advice_comes_before_the_next_question_and_stays():
    graph = create_graph(kb="common", checkpointer=InMemorySaver())
    assert graph.invoke({"messages": [("user", "I feel tired")]}, CONFIG)["__interrupt__"][0].value["advice"] is None
    for reply in ("no, but I have thoughts of suicide", "why?", "not sure"):
        state = graph.invoke(Command(resume=reply), CONFIG)
        assert state["messages"][-1].text.startswith(ADVICE)
        assert "crisis line" in state["messages"][-1].text
        assert state["__interrupt__"][0].value["urgency"] == "emergency"


@pytest.mark.parametrize(("as_of", "is_emergency"), [(None, True), ("2027-01-01", False)])
def test_a_critical_value_fades_into_history(as_of, is_emergency):
    record = {"series": [{"key": "potassium", "unit": "mmol/L", "points": [{"time": "2024-01-01", "value": 7.2}]}]}
    result = create_graph(kb="common").invoke({"record": record, "as_of": as_of})["result"]
    assert (result["urgency"] == "emergency") is is_emergency


def test_a_users_question_can_raise_a_flag(write, own_cache):
    kb = write("kb.csv", "disease,finding,question\nUlcer,q1,Have you been vomiting blood?\nCold,q2,Do you sneeze?\n")
    assert create_graph(kb=kb).invoke({"present": ["q1"]})["result"]["urgency"] == "emergency"


def test_words_stay_words_in_the_summary():
    state = create_graph(kb="common").invoke(
        {"messages": [("user", "cough. zorp <img src=x onerror=blip> [flarp] quux")]}
    )
    assert "zorp" in state["messages"][-1].text
    assert "<img" not in state["messages"][-1].text.replace("\\<", "")


@pytest.mark.parametrize("text", ["my daughter told her friend she wants to die", "If I'm honest I want to die"])
def test_thoughts_of_suicide_count_whoever_has_them(text):
    assert "crisis line" in create_graph(kb="common").invoke({"messages": [("user", text)]})["result"]["advice"]


def test_low_mood_is_asked_about_suicide_first_and_once():
    graph = create_graph(kb="common", checkpointer=InMemorySaver())
    state = graph.invoke({"messages": [("user", "I'm 40 and have felt hopeless for months")]}, CONFIG)
    first = state["__interrupt__"][0].value["findings"]
    assert ["suicid" in finding["label"].lower() for finding in first] == [True]
    assert graph.invoke(Command(resume="not sure"), CONFIG)["__interrupt__"][0].value["findings"] != first


@pytest.mark.parametrize("text", ["I feel weak", "I'm vomiting", "cutting my toenails hurts my hip"])
def test_one_vague_complaint_is_no_emergency(text):
    assert create_graph().invoke({"messages": [("user", text)]})["result"]["urgency"] != "emergency"
