"""Reading what people write, and wording what the agent asks."""
