"""A simulated patient, and one case's run through the graph."""

from pathlib import Path
from typing import Any
from uuid import uuid4

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from cotc_graph_agent.evaluation.cases import Case, Hidden
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.build import wire
from cotc_graph_agent.graph.evidence import given, patient_of
from cotc_graph_agent.graph.listening import hear
from cotc_graph_agent.graph.state import Question


class SimulatedPatient:
    """Says yes to a finding that it has, or has a narrower form of, and no otherwise."""

    def __init__(self, agent: Agent, hidden: Hidden, opening: str = "") -> None:
        reader = Agent(agent.kb, agent.settings)
        state = hear(reader, {}, f"{opening}\n{hidden.text}" if hidden.text else "")
        listed, self.skipped = given(reader, ((finding, "present") for finding in hidden.present), "given")
        patient = patient_of(agent.kb, {"evidence": state["evidence"] + listed})
        self._has = {agent.kb.finding_ids[finding] for finding in patient.implied(agent.kb)}

    def reply(self, question: Question) -> dict[str, str] | str:
        answers = {f["id"]: "present" if f["id"] in self._has else "absent" for f in question["findings"]}
        return answers or "Nothing else."


class Runner:
    def __init__(self, agent: Agent) -> None:
        self.agent, self._saver = agent, InMemorySaver()
        self._asking, self._ranking = wire(agent, self._saver), wire(agent, False)

    def run(self, case: Case, folder: Path | None = None) -> dict[str, Any]:
        request = case.graph_input(folder)
        if case.hidden is None or not self.agent.settings.questions:
            return {"id": case.id, **self._ranking.invoke(request)["result"]}
        patient, thread = SimulatedPatient(self.agent, case.hidden, case.text or ""), str(uuid4())
        config: RunnableConfig = {"configurable": {"thread_id": thread}}
        try:
            state = self._asking.invoke(request, config, durability="exit")
            while state.get("__interrupt__"):
                reply = patient.reply(state["__interrupt__"][0].value)
                state = self._asking.invoke(Command(resume=reply), config, durability="exit")
        finally:
            self._saver.delete_thread(thread)
        return {"id": case.id, **state["result"], "skipped": state["result"]["skipped"] + patient.skipped}
