"""The errors that users are meant to see."""


class InputError(ValueError):
    """Input was refused. The message names the cause and the remedy."""


class RecordError(InputError):
    """A patient record could not be read."""


class KnowledgeError(InputError):
    """A knowledge base could not be read."""


class BatchStopped(Exception):
    """A batch lost its workers. The input is not at fault, and the results so far are good."""
