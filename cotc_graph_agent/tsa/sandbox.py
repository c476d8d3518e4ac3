"""Runs a script in pydantic-monty: a separate process with no files, sockets or subprocesses."""

from typing import Any

from pydantic_monty import CollectString, Monty, MontyError

SECONDS = 2.0
MEMORY_BYTES = 64 * 2**20
MOST_CALLS = 2000
LONGEST_SCRIPT = 100_000
PRINTED_BYTES = 2**16


class ScriptError(Exception):
    """A script was refused, failed or hit a limit."""


def run_script(script: str, names: dict[str, Any], seconds: float = SECONDS) -> Any:
    """`names` is all that the script can reach. The time limit leaves out the host's own functions."""
    if len(script) > LONGEST_SCRIPT:
        raise ScriptError(f"the script is longer than {LONGEST_SCRIPT} characters")
    try:
        # A worker starts in about a millisecond, so each run has its own: nothing is shared between threads,
        # inherited by a fork or left running.
        with (
            Monty(max_processes=1, min_processes=0, request_timeout=seconds + 10) as pool,
            pool.checkout(
                limits={"max_feed_duration_secs": seconds, "max_memory": MEMORY_BYTES, "max_suspensions": MOST_CALLS},
                os_policy={"sleep": "zero"},
            ) as worker,
        ):
            return worker.feed_run(script, external_lookup=names, print_callback=CollectString(PRINTED_BYTES))
    except MontyError as error:
        raise ScriptError(str(error)[:200]) from error
    except (OSError, RuntimeError, ValueError, MemoryError) as error:
        raise ScriptError(f"the sandbox could not run: {str(error)[:200]}") from error
