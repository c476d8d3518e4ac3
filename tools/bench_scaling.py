"""What ten times the rows, the text or the diseases costs, in time and in memory allocated.

Usage: python tools/bench_scaling.py
"""

import random
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from cotc_graph_agent import Settings, create_graph, load_record
from cotc_graph_agent.evaluation.cases import as_case
from cotc_graph_agent.evaluation.simulated import Runner
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.knowledge.analytes import load_analytes
from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.compile import compile_source
from cotc_graph_agent.knowledge.load import read_source

STORY = (Path(__file__).parents[1] / "examples" / "story.txt").read_text()
Job = Callable[[], object]


def rows(times: int) -> Job:
    """Reading, trends and ranking for 30 analytes of 20 draws."""
    noise, graph, folder = random.Random(0), create_graph(), TemporaryDirectory()
    ranges = ((a, *a.reference_range(50, "male")) for a in load_analytes().values())
    lines = [
        f"{date(2015, 1, 1) + timedelta(draw * 100 // times)},{a.key},{noise.uniform(low, high):.3f},{a.unit}"
        for a, low, high in [r for r in ranges if 0 < r[1] < r[2] < 1e6][:30]
        for draw in range(20 * times)
    ]
    Path(folder.name, "labs.csv").write_text("\n".join(["date,test,value,unit", *lines]))
    return lambda: graph.invoke({"record": load_record(Path(folder.name, "labs.csv"))})


def text(times: int) -> Job:
    graph = create_graph()
    return lambda: graph.invoke({"messages": [("user", STORY * 3 * times)]})


def diseases(times: int) -> Job:
    """Loading the compiled base, and a whole consultation. Each disease is there that many times."""
    source = read_source("all")
    copies = [replace(d, id=f"{d.id}/{n}") for d in source.diseases.values() for n in range(times)]
    source.diseases = {disease.id: disease for disease in copies}
    arrays, case = compile_source(source), as_case({"text": "I'm 58 and tired.", "hidden": {"text": STORY}})

    def consult() -> object:
        kb = KnowledgeBase({name: array.copy() for name, array in arrays.items()}, name="all", sha256=f"times {times}")
        return Runner(Agent(kb, Settings(theta=1, questions=6, arity=1))).run(case)

    return consult


def cost(job: Job) -> tuple[float, float]:
    """The least processor time of five runs, and the peak bytes of another."""
    seconds = []
    for _ in range(5):
        start = time.process_time()
        job()
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak


if __name__ == "__main__":
    for grown in (rows, text, diseases):
        (seconds, peak), (more_seconds, more_peak) = cost(grown(1)), cost(grown(10))
        print(
            f"Ten times the {grown.__name__}: {more_seconds / seconds:.1f} times {seconds * 1e3:.0f} ms, "
            f"and {more_peak / peak:.1f} times {peak / 1e6:.1f} MB"
        )
