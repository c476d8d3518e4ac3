"""The graph as a plain Runnable. With no checkpointer it ranks without asking."""

import asyncio
from pathlib import Path

from cotc_graph_agent import create_graph, load_record

graph = create_graph()
kidneys = {"messages": "I'm 58, tired, ankles swelling", "record": load_record(Path(__file__).with_name("labs.csv"))}
bladder = {"messages": "It burns when I pee", "age": 30, "sex": "female"}


def leader(state: dict) -> str:
    return state["result"]["ranking"][0]["name"]


async def asynchronously() -> None:
    print("ainvoke:", leader(await graph.ainvoke(kidneys)))
    print("abatch:", [leader(state) for state in await graph.abatch([kidneys, bladder])])
    print("astream:", [step async for update in graph.astream(kidneys, stream_mode="updates") for step in update])


if __name__ == "__main__":
    print("invoke:", leader(graph.invoke(kidneys)))
    print("batch:", [leader(state) for state in graph.batch([kidneys, bladder])])
    print("stream:", [step for update in graph.stream(kidneys, stream_mode="updates") for step in update])
    asyncio.run(asynchronously())
