"""The consultation as one node of your own chat graph."""

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph

from cotc_graph_agent import create_graph


def build_app() -> CompiledStateGraph:
    builder = StateGraph(MessagesState)
    # checkpointer=True keeps the consultation between your graph's runs, so a plain message can answer a question.
    builder.add_node("consult", create_graph(checkpointer=True))
    builder.add_edge(START, "consult")
    return builder.compile(checkpointer=InMemorySaver())


def main() -> None:
    app = build_app()
    words = input("What is troubling you? ")
    while True:
        state = app.invoke({"messages": [("user", words)]}, {"configurable": {"thread_id": "1"}})
        if "__interrupt__" not in state:
            break
        words = input(state["__interrupt__"][0].value["question"] + "\n> ")
    print(state["messages"][-1].text)


if __name__ == "__main__":
    main()
