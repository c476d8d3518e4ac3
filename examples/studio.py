"""The graph that langgraph.json names. Pass `model` or `kb` here; Studio edits the settings."""

from cotc_graph_agent import create_graph

graph = create_graph()  # the server brings its own checkpointer
