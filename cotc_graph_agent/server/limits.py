"""How much the server takes and keeps. Past a limit, a request is refused with the reason."""

from cotc_graph_agent.records.limits import MEGABYTE

REQUEST_BYTES = 20 * MEGABYTE
BATCH_INPUTS = 100
FILES = 20
RESULTS = 50_000  # in one record
CHARACTERS = 50_000  # typed in one consultation
TURNS = 100  # replies and corrections in one consultation
CONSULTATIONS = 1_000  # open at once
IDLE_SECONDS = 4 * 3600  # after its last change, a consultation is deleted
CHAT_MEMORY_BYTES = 64 * MEGABYTE
