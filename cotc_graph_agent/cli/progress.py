"""Watching a long run: its progress, and its orderly end on Ctrl-C."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

from typer import Exit

from cotc_graph_agent.cli import display
from cotc_graph_agent.errors import BatchStopped

_LOG_SECONDS = 10  # between lines, where standard error is not a terminal
_interrupted = threading.Event()


def _interrupt(*_: object) -> None:
    _interrupted.set()
    raise KeyboardInterrupt


@contextmanager
def stopping_cleanly(advice: Callable[[], str] = str) -> Iterator[None]:
    """Ctrl-C, a plain `kill` and lost workers each end the command with one line."""
    _interrupted.clear()
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) is not signal.SIG_IGN]
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.signal(number, _interrupt) for number in numbers if is_main}
    try:
        yield
    except (KeyboardInterrupt, BatchStopped) as stop:
        print(f"cotc: {str(stop) or 'interrupted'}. {advice()}".strip(), file=sys.stderr)
        raise Exit(1 if isinstance(stop, BatchStopped) else 130) from None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def watched(results: Generator[Any, None, None], total: int, done: int = 0) -> Generator[Any, None, None]:
    from rich.progress import MofNCompleteColumn, Progress

    console = display.console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
    logged = time.monotonic()
    with closing(results), bar:
        task = bar.add_task("Cases", total=total, completed=done)
        for count, result in enumerate(results, done + 1):
            if _interrupted.is_set():  # the sandbox may have taken the signal for a failed script
                raise KeyboardInterrupt
            yield result
            bar.advance(task)
            if not console.is_terminal and time.monotonic() - logged > _LOG_SECONDS:
                logged = time.monotonic()
                print(f"{count} of {total} done.", file=sys.stderr)
