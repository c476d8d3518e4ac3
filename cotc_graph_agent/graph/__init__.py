"""The consultation as a LangGraph state machine: thin nodes over the other packages."""
