import asyncio
import json
import socket
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from cotc_graph_agent import InputError, Settings, create_graph, load_record

CONFIG = {"configurable": {"thread_id": "1"}}
LABS = Path(__file__).parents[2] / "examples/labs.csv"
COUGH = {"messages": [("user", "I'm a 40-year-old woman with a cough")]}


def pausing(**settings):
    return create_graph(kb="common", settings=Settings(**settings), checkpointer=InMemorySaver())


def question(state):
    return state["__interrupt__"][0].value


def finish(graph, state, reply="no"):
    questions = []
    while "__interrupt__" in state:
        questions.append(question(state))
        state = graph.invoke(Command(resume=reply), CONFIG)
    return state, questions


def statuses(graph):
    return {item["id"]: item["status"] for item in graph.get_state(CONFIG).values["evidence"]}


def rank(text="", kb="common", **facts):
    return create_graph(kb=kb).invoke({"messages": [("user", text)], **facts})["result"]


def test_a_whole_consultation_with_a_record_opens_no_socket(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the graph used the network"))
    graph = create_graph(settings=Settings(theta=0.99), checkpointer=InMemorySaver())  # or the labs settle it unasked
    state = graph.invoke(
        {"messages": [("user", "I'm 58, tired, ankles swelling")], "record": load_record(LABS)}, CONFIG
    )
    assert {"question", "findings", "why", "urgency", "advice"} <= question(state).keys()
    state, questions = finish(graph, graph.invoke(Command(resume="yes, mostly at night"), CONFIG), "not sure")
    result = json.loads(json.dumps(state["result"], allow_nan=False))
    assert any("kidney" in entry["name"].lower() for entry in result["ranking"][:3])
    [slope] = [t for t in result["trends"] if (t["series"], t["estimand"]) == ("creatinine", "slope")]
    assert (slope["direction"], slope["value"]) == ("rising", pytest.approx(0.25, abs=0.01))
    assert "as-of-long-past" in result["flags"]
    assert result["ranking"][0]["name"] in state["messages"][-1].text
    assert "not a diagnosis" in state["messages"][-1].text
    assert "anything-else" in {q["kind"] for q in questions}


@pytest.mark.parametrize("reply", ["no", "yes", "not sure", "qwerty zxcv"])
@pytest.mark.parametrize(("questions", "arity"), [(7, 3), (20, 1)])
def test_limits_hold_and_nothing_is_asked_twice(reply, questions, arity):
    graph = pausing(questions=questions, arity=arity)
    state, asked = finish(graph, graph.invoke(COUGH, CONFIG), reply)
    ids = [finding["id"] for one in asked for finding in one["findings"]]
    assert 0 < len(ids) == len(set(ids)) == state["result"]["questions"] <= questions
    assert max(len(one["findings"]) for one in asked) <= arity


def test_replies_by_words_by_ids_and_by_plain_message_agree():
    outcomes = []
    for way in ("words", "ids", "message"):
        graph = pausing()
        ids = [finding["id"] for finding in question(graph.invoke(COUGH, CONFIG))["findings"]]
        expected = dict(zip(ids, ["present", "absent", "unknown"], strict=False))
        words = ", ".join(["yes", "no", "not sure"][: len(ids)])
        reply = {
            "words": Command(resume=words),
            "ids": Command(resume=expected),
            "message": {"messages": [("user", words)]},
        }
        state = graph.invoke(reply[way], CONFIG)
        assert len(ids) > 1
        assert expected.items() <= statuses(graph).items()
        assert [message.type for message in state["messages"]] == ["human", "ai", "human", "ai"]
        outcomes.append(graph.get_state(CONFIG).values["leaders"])
    assert outcomes[0] == outcomes[1] == outcomes[2]


def test_a_finding_that_nobody_asked_about_is_taken():
    graph = pausing(arity=1)
    asked = question(graph.invoke(COUGH, CONFIG))["findings"][0]["id"]
    graph.invoke(Command(resume="no, but I have diarrhoea"), CONFIG)
    assert (statuses(graph)[asked], statuses(graph)["HP:0002014"]) == ("absent", "present")


@pytest.mark.parametrize(
    ("reply", "said"), [("why do you ask?", "A yes would"), ("what dose of ibuprofen should I take?", "can't advise")]
)
def test_an_aside_leaves_the_question_standing(reply, said):
    graph = pausing()
    first = question(graph.invoke(COUGH, CONFIG))
    again = question(graph.invoke(Command(resume=reply), CONFIG))
    assert again["findings"] == first["findings"]
    assert said in again["question"]
    result = graph.invoke(Command(resume="stop"), CONFIG)["result"]
    assert (result["stop"], result["questions"]) == ("stopped", 0)
    assert [finding["id"] for finding in result["findings"]] == ["HP:0012735"]


def test_it_asks_for_age_and_sex_when_they_matter():
    graph = pausing()
    state = graph.invoke({"messages": [("user", "pain in the lower belly")]}, CONFIG)
    while question(state)["kind"] != "person":
        state = graph.invoke(Command(resume="not sure"), CONFIG)
    graph.invoke(Command(resume="24, female"), CONFIG)
    result = graph.invoke(Command(resume="stop"), CONFIG)["result"]
    assert (result["age"], result["sex"]) == (24, "female")


def test_trends_are_run_again_when_a_reply_gives_age_and_sex():
    graph = pausing(theta=1)
    graph.invoke({"messages": [("user", "tired")], "record": load_record(LABS)}, CONFIG)
    assert "egfr" not in {trend["series"] for trend in graph.get_state(CONFIG).values["analysis"]["trends"]}
    graph.invoke(Command(resume="not sure. I am a 58-year-old man"), CONFIG)
    assert "egfr" in {trend["series"] for trend in graph.get_state(CONFIG).values["analysis"]["trends"]}


def test_actually_no_takes_back_the_last_answer():
    graph = pausing(arity=1)
    asked = question(graph.invoke(COUGH, CONFIG))["findings"][0]["id"]
    graph.invoke(Command(resume="yes"), CONFIG)
    graph.invoke(Command(resume="actually, no"), CONFIG)
    assert statuses(graph)[asked] == "absent"


def test_a_finished_thread_takes_new_findings_and_labs():
    graph = pausing(questions=0)
    before = graph.invoke(COUGH, CONFIG)["result"]
    after = graph.invoke(
        {"messages": [("user", "Now I have a fever too")], "record": load_record(LABS).model_dump(mode="json")}, CONFIG
    )["result"]
    assert {"HP:0012735", "HP:0001945"} <= {finding["id"] for finding in after["findings"]}
    assert after["trends"]
    assert after["ranking"] != before["ranking"]


def test_async_and_streaming_match_sync():
    graph = create_graph(kb="common")
    request = COUGH | {"record": load_record(LABS)}
    expected = graph.invoke(request)["result"]
    assert asyncio.run(graph.ainvoke(request))["result"] == expected
    updates = list(graph.stream(request, stream_mode="updates"))
    assert [name for update in updates for name in update] == [
        "intake",
        "plan_tsa",
        "run_sandbox",
        "score",
        "check_stop",
        "report",
    ]
    assert updates[-1]["report"]["result"] == expected
    assert expected["questions"] == 0


def test_async_interrupt_and_resume():
    async def talk(graph):
        await graph.ainvoke(COUGH, CONFIG)
        steps = [name async for update in graph.astream(Command(resume="no"), CONFIG) for name in update]
        return steps, await graph.ainvoke(Command(resume="stop"), CONFIG)

    steps, state = asyncio.run(talk(pausing()))
    assert steps == ["ask", "parse_answer", "score", "check_stop", "render_question", "__interrupt__"]
    assert state["result"]["questions"] > 0


def test_as_a_subgraph_it_pauses_with_its_parents_checkpointer_and_rereads_its_history():
    builder = StateGraph(MessagesState).add_node("cotc", create_graph(kb="common", settings=Settings(questions=4)))
    parent = builder.add_edge(START, "cotc").compile(checkpointer=InMemorySaver())
    state, asked = finish(parent, parent.invoke(COUGH, CONFIG))
    assert asked
    again = parent.invoke({"messages": [("user", "thanks")]}, CONFIG)
    assert "__interrupt__" not in again
    assert isinstance(again["messages"][-1], AIMessage)
    assert again["messages"][-1].text == state["messages"][-1].text


@pytest.mark.parametrize(
    "facts", [{"text": "xyzzy plugh"}, {"text": ""}, {"text": "I smoke. No fever."}, {"present": ["HP:nonsense"]}]
)
def test_nothing_is_ranked_from_nothing(facts):
    result = rank(**facts)
    assert (result["ranking"], result["urgency"], result["stop"], result["flags"]) == (
        [],
        None,
        "low-coverage",
        ["low-coverage"],
    )
    assert "could not assess" in result["advice"]
    assert [item["item"] for item in result["skipped"]] == facts.get("present", [])


@pytest.mark.parametrize(
    "facts", [{"age": -1}, {"age": "old"}, {"sex": "x"}, {"as_of": "soon"}, {"present": "fever"}, {"record": str(LABS)}]
)
def test_bad_input_is_refused_by_name(facts):
    with pytest.raises(InputError, match=next(iter(facts))):
        rank("cough", **facts)


def test_options_limit_the_ranking():
    result = rank("fever and cough", options=["Gout", "Flu (influenza)", "Wobbles"])
    assert result["ranking"][0]["name"] == "Influenza"
    assert sum(entry["probability"] for entry in result["ranking"]) == pytest.approx(1)
    assert [item["item"] for item in result["skipped"]] == ["Wobbles"]


def series(key, unit, values):
    return {
        "key": key,
        "unit": unit,
        "points": [{"time": f"{2020 + n}-03-01", "value": v} for n, v in enumerate(values)],
    }


TWO_PROBLEMS = [series("hba1c", "%", [7.9, 8.4, 8.8, 9.1]), series("glucose", "mg/dL", [180, 205, 220, 240])]
TWO_PROBLEMS += [series("tsh", "mIU/L", [9, 14, 19, 25]), series("free_t4", "ng/dL", [0.7, 0.6, 0.5, 0.4])]


def test_a_second_condition_goes_under_also():
    result = rank(record={"age": 55, "sex": "female", "series": TWO_PROBLEMS})
    assert {result["ranking"][0]["icd10"][:2], result["also"][0]["icd10"][:2]} == {"E0", "E1"}


def test_a_known_diagnosis_explains_its_findings_and_is_not_news():
    known = [{"name": "Sugar trouble", "icd10": "E11.9"}]
    result = rank(record={"age": 55, "sex": "female", "series": TWO_PROBLEMS, "conditions": known})
    assert result["ranking"][0]["icd10"].startswith("E0")
    assert "E11.9" not in [entry["icd10"] for entry in result["ranking"] + result["also"]]
    assert any("A1c" in label for label in result["known"][0]["explains"])
    assert "Sugar trouble" in [finding.get("quote") for finding in result["findings"]]


def test_tracing_warns(monkeypatch):
    monkeypatch.setattr("cotc_graph_agent.graph.build.tracing_is_enabled", lambda: True)
    with pytest.warns(UserWarning, match="LangSmith"):
        create_graph(kb="common")


def test_a_confident_consultation_still_asks_for_anything_else():
    graph, config = create_graph(kb="common", checkpointer=InMemorySaver()), {"configurable": {"thread_id": "1"}}
    graph.invoke({"messages": [("user", "I'm a 30-year-old woman and my toe hurts")]}, config)
    reply = "yes. The edge of my toenail is digging into the skin, which is red, swollen and oozing pus. Ingrown nail."
    state = graph.invoke(Command(resume=reply), config)
    assert graph.get_state(config).values["leaders"][0]["probability"] > 0.9
    assert state["__interrupt__"][0].value["kind"] == "anything-else"
    assert graph.invoke(Command(resume="no"), config)["result"]["stop"] == "confident"


def test_a_rough_age_is_shown_and_can_be_corrected():
    graph, config = create_graph(kb="common", checkpointer=InMemorySaver()), {"configurable": {"thread_id": "1"}}
    graph.invoke({"messages": [("user", "My toddler has a rash and a temperature")]}, config)
    state = graph.get_state(config).values
    assert state["unread"] == ["My toddler (taken as 2 years old)"]
    assert {item["label"] for item in state["evidence"]} == {"Rash", "Fever"}
    graph.invoke(Command(resume="actually, he is 3"), config)
    assert graph.get_state(config).values["age"] == 3
