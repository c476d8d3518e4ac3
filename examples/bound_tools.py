"""The deterministic tools, bound to any chat model: it talks, and they compute.

Needs `langchain` and a model: python examples/bound_tools.py openai:MODEL
"""

import sys

from langchain.chat_models import init_chat_model
from langchain_core.messages import AnyMessage, HumanMessage, SystemMessage

from cotc_graph_agent import create_tools

INSTRUCTIONS = "Read symptoms with match_findings, then rank with score_diseases. Begin your answer with its advice."
MOST_STEPS = 8


def main(model: str) -> None:
    tools = {tool.name: tool for tool in create_tools()}
    chat = init_chat_model(model).bind_tools(list(tools.values()))
    messages: list[AnyMessage] = [SystemMessage(INSTRUCTIONS), HumanMessage(input("What is troubling you? "))]
    for _ in range(MOST_STEPS):
        reply = chat.invoke(messages)
        if not reply.tool_calls:
            print(reply.text)
            return
        messages += [reply, *(tools[call["name"]].invoke(call) for call in reply.tool_calls)]
    sys.exit(f"The model gave no answer in {MOST_STEPS} steps.")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
