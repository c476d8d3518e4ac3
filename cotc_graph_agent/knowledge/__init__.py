"""The knowledge base: its source format, its compiled form, and the checks on both."""
