"""The consultation as one tool of an agent. Its questions go past the model, straight to the person.

Needs `langchain` and a model: python examples/agent_tool.py openai:MODEL
"""

import sys

from langchain.agents import create_agent
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from cotc_graph_agent import create_graph

consultation = create_graph()  # it pauses with the agent's checkpointer


@tool(return_direct=True)  # the summary may open with emergency advice, which the model must not soften
def consult(story: str) -> str:
    """Work out what could explain a health problem. Pass the person's own words, whole."""
    return consultation.invoke({"messages": [("user", story)]})["messages"][-1].text


def main(model: str) -> None:
    agent = create_agent(model, tools=[consult], checkpointer=InMemorySaver())
    config: RunnableConfig = {"configurable": {"thread_id": "1"}}
    state = agent.invoke({"messages": [("user", input("What is troubling you? "))]}, config)
    while "__interrupt__" in state:
        reply = input(state["__interrupt__"][0].value["question"] + "\n> ")
        state = agent.invoke(Command(resume=reply), config)
    print(state["messages"][-1].text)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
