"""Starts `cotc` processes quickly, by forking one that has its imports done. Reads a job a line, and prints its pid.

A job may name a point at which its process sends itself SIGKILL: the nth call or return in files of some name.
"""

import itertools
import json
import os
import signal
import sys
import traceback

import cotc_graph_agent.server.app
import cotc_graph_agent.storage.postgres
import cotc_graph_agent.storage.sqlite  # noqa: F401
from cotc_graph_agent.cli import main
from cotc_graph_agent.graph.agent import new_agent
from cotc_graph_agent.knowledge import load
from cotc_graph_agent.server.runnables import warm_up
from cotc_graph_agent.storage.turns import Turns


def die_at(places, nth):
    counter, reply = itertools.count(1), Turns.reply

    def watch(frame, event, argument):
        if any(place in frame.f_code.co_filename for place in places) and next(counter) == nth:
            print(f"\nkilled in {frame.f_code.co_filename}:{frame.f_code.co_name}", file=sys.stderr, flush=True)
            os.kill(os.getpid(), signal.SIGKILL)

    def watched(*arguments):
        sys.setprofile(watch)
        return reply(*arguments)

    Turns.reply = watched


def run(job):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number, path in enumerate(job["files"]):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY | os.O_NOCTTY), number)
    sys.stdin = open(0)  # noqa: SIM115
    sys.argv = ["cotc", *job["arguments"]]
    os.environ.update(job["environment"])
    if job["kill_at"]:
        die_at(*job["kill_at"])
    try:
        main()
    except SystemExit as stop:
        print(f"exit {stop.code}", file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(0)


agent = new_agent(None, "common", None, None)
warm_up(agent)
load_kb = load.load_kb
load.load_kb = lambda source, **files: agent.kb if source == "common" else load_kb(source, **files)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
for line in sys.stdin:
    if pid := os.fork():
        print(pid, flush=True)
    else:
        run(json.loads(line))
