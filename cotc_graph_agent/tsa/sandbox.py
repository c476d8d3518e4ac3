"""Runs a script in pydantic-monty: a separate process with no files, sockets or subprocesses.

This file imports nothing of the package, since it also runs by itself as a relay.
"""

import atexit
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from queue import Empty, Full, LifoQueue
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic_monty import Monty

SECONDS = 2.0
MEMORY_BYTES = 64 * 2**20
MOST_CALLS = 2000
LONGEST_SCRIPT = 100_000
PRINTED_BYTES = 2**16
MOST_IDLE_WORKERS = 2
SILENCE_SECONDS = 30.0  # a worker that has not answered by then is killed

_first_user: int | None = None  # the process in which Monty started its threads
_idle: "LifoQueue[Monty]" = LifoQueue(MOST_IDLE_WORKERS)  # pools of one worker each


class ScriptError(Exception):
    """A script was refused, failed or hit a limit."""


def run_script(script: str, names: dict[str, Any], seconds: float = SECONDS) -> Any:
    """`names` is all that the script can reach. The time limit leaves out the host's own functions."""
    from pydantic_monty import MontyError

    global _first_user
    if len(script) > LONGEST_SCRIPT:
        raise ScriptError(f"the script is longer than {LONGEST_SCRIPT} characters")
    _first_user = _first_user or os.getpid()
    # Monty's threads do not survive a fork, and it would wait for them forever.
    run = _run_here if _first_user == os.getpid() else _run_by_relay
    try:
        return run(script, names, seconds)
    except MontyError as error:
        raise ScriptError(str(error)[:200]) from error
    except (OSError, RuntimeError, ValueError, MemoryError) as error:
        raise ScriptError(f"the sandbox could not run: {str(error)[:200]}") from error


@contextmanager
def _own_worker() -> Iterator["Monty"]:
    """Starting a worker takes longer than a whole analysis, so a few are kept. No thread ever waits for one."""
    from pydantic_monty import Monty

    try:
        pool = _idle.get_nowait()
    except Empty:
        pool = Monty(max_processes=1, min_processes=0, request_timeout=SILENCE_SECONDS).__enter__()
    with ExitStack() as closing:
        closing.push(pool)
        yield pool
        with suppress(Full):  # not reached after a failed script, whose worker is never used again
            _idle.put_nowait(pool)
            closing.pop_all()


@atexit.register
def close_idle_workers() -> None:
    with suppress(Empty):
        while _first_user == os.getpid():  # after a fork they are the parent's
            _idle.get_nowait().__exit__(None, None, None)


if hasattr(os, "register_at_fork"):  # a child that held a copy of a worker would kill it on leaving
    os.register_at_fork(before=close_idle_workers)


def _run_here(script: str, names: dict[str, Any], seconds: float) -> Any:
    from pydantic_monty import CollectString

    values = {name: value for name, value in names.items() if not callable(value)}  # sent at once, not on demand
    with (
        _own_worker() as pool,
        pool.checkout(
            limits={"max_feed_duration_secs": seconds, "max_memory": MEMORY_BYTES, "max_suspensions": MOST_CALLS},
            os_policy={"sleep": "zero"},
        ) as session,
    ):
        printed = CollectString(PRINTED_BYTES)
        return session.feed_run(script, inputs=values, external_lookup=names, print_callback=printed)


def _send(pipe: IO[str], **message: Any) -> None:
    print(json.dumps(message, default=repr, skipkeys=True), file=pipe, flush=True)


def _run_by_relay(script: str, names: dict[str, Any], seconds: float) -> Any:
    """The same run from a fresh interpreter, which passes each call back as a line of JSON."""
    values = {name: value for name, value in names.items() if not callable(value)}
    command = [sys.executable, "-P", __file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as relay:
        assert relay.stdin and relay.stdout
        _send(relay.stdin, script=script, seconds=seconds, values=values, functions=list(names.keys() - values.keys()))
        for message in map(json.loads, relay.stdout):
            if "error" in message:
                raise ScriptError(message["error"])
            if "call" not in message:
                return message["value"]
            try:
                value = names[message["call"]](*message["args"], **message["keywords"])
            except (TypeError, ValueError) as error:
                _send(relay.stdin, error=str(error))
            else:
                _send(relay.stdin, value=value)
    raise ScriptError("the sandbox ended without an answer")


def _call_back(name: str, /, *args: Any, **keywords: Any) -> Any:
    _send(sys.stdout, call=name, args=args, keywords=keywords)
    reply = json.loads(sys.stdin.readline())
    if "error" in reply:
        raise ValueError(reply["error"])
    return reply["value"]


def _relay() -> None:
    job = json.loads(sys.stdin.readline())
    names = job["values"] | {name: partial(_call_back, name) for name in job["functions"]}
    try:
        _send(sys.stdout, value=run_script(job["script"], names, job["seconds"]))
    except ScriptError as error:
        _send(sys.stdout, error=str(error))


if __name__ == "__main__":
    _relay()
