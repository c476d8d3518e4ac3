"""Many consultations at once, over HTTP on loopback, against `cotc serve`.

    python tools/bench_load.py [--users 100] [--seconds 60] [--think 0] [--slow] [--database postgresql://...]

Each user holds one consultation after another on the page's routes; one in five uploads a lab file. It exits 1 on any
error, on a result that differs from the same consultation held alone, and on memory that keeps growing.
"""

import argparse
import asyncio
import json
import os
import random
import re
import subprocess
import sys
import time
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import psutil

from cotc_graph_agent.resources import EXAMPLES_DIR
from cotc_graph_agent.server import limits

STORIES = (
    "tired for months, and my ankles are swelling",
    "with a cough and a fever for three days",
    "with a throbbing headache and nausea since this morning",
    "with stomach pain and diarrhoea for a week",
    "with painful, stiff joints and a rash",
)
LABS = [{"name": "labs.csv", "content": b64encode((EXAMPLES_DIR / "labs.csv").read_bytes()).decode()}]
MOST_GROWTH = 0.05  # from the run's third quarter to its last


@contextmanager
def server(kb: str, database: str | None) -> Iterator[tuple[str, psutil.Process, Path]]:
    with TemporaryDirectory() as home, Path(home, "log").open("w") as log:
        command = [sys.executable, "-m", "cotc_graph_agent", "serve", "--port", "0", "--kb", kb]
        environment = os.environ | {"COTC_HOME": f"{home}/data", "COTC_DATABASE": database or "", "COTC_API_KEY": ""}
        with subprocess.Popen(command, stderr=log, env=environment) as process:
            try:
                while not (found := re.search(r"Serving at (\S+)/\n", said := Path(log.name).read_text())):
                    if process.poll() is not None:
                        raise SystemExit(said)
                    time.sleep(0.1)
                yield found[1], psutil.Process(process.pid), Path(home, "data")
            finally:
                process.terminate()


class Run:
    def __init__(self, url: str, think: float) -> None:
        self.url, self.think, self.until = url, think, float("inf")
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.errors: Counter[str] = Counter()
        self.results: dict[int, list[str]] = defaultdict(list)

    def client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(base_url=f"{self.url}/page", timeout=120, trust_env=False, verify=False)

    async def consult(self, client: httpx.AsyncClient, user: int) -> None:
        """A user's age and answers are theirs alone, and the same each time."""
        chance, headers = random.Random(user), dict[str, str]()

        async def call(kind: str, method: str, path: str, body: Any = None) -> Any:
            began = time.perf_counter()
            response = await client.request(method, path, json=body, headers=headers)
            self.seconds[kind].append(time.perf_counter() - began)
            return response.raise_for_status().json()

        story, files = f"I'm a {('man', 'woman')[user % 2]} {STORIES[user % 5]}.", LABS if user % 5 == 0 else []
        opening = {"text": story, "files": files, "age": 20 + user / 2 % 70}
        await asyncio.sleep(random.uniform(0, 2 * self.think))
        view = await call("start with labs" if files else "start", "POST", "/consultation", opening)
        headers["X-Consultation"] = view["token"]
        while view["question"]:
            await asyncio.sleep(random.uniform(0, 2 * self.think))
            answers = {f["id"]: chance.choice(["present", "absent", "absent"]) for f in view["question"]["findings"]}
            reply = {"answers": answers} if answers else {"text": "nothing else"}
            view = await call("reply", "POST", "/reply", {"turn": view["turn"], **reply})
        result = await call("download", "GET", "/files/result.json")
        ranking = [(entry["id"], round(entry["probability"], 4)) for entry in result["ranking"]]
        said = [(turn["question"], turn["reply"]) for turn in result["dialogue"]]
        self.results[user].append(json.dumps([result["age"], result["inputs"]["story"], said, ranking]))
        if user % 2:  # the others' stay, as most people's would
            await call("delete", "DELETE", "/consultation")

    async def user(self, user: int) -> None:
        async with self.client() as client:
            while time.monotonic() < self.until:
                try:
                    await self.consult(client, user)
                except httpx.HTTPError as error:
                    status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else ""
                    self.errors[f"{type(error).__name__} {status}"] += 1
                    await asyncio.sleep(1)

    def report(self) -> None:
        for kind, seconds in self.seconds.items():
            p50, p99 = 1000 * np.percentile(seconds, [50, 99])
            print(f"  {kind:<16}{len(seconds):>7} requests   p50 {p50:>6.0f} ms   p99 {p99:>6.0f} ms")


def largest_file() -> dict[str, str]:
    tests = [
        ("Creatinine", 1, "mg/dL"),
        ("Glucose", 95, "mg/dL"),
        ("Sodium", 140, "mmol/L"),
        ("Hemoglobin", 14, "g/dL"),
    ]
    chance, start, rows = random.Random(0), datetime(2020, 1, 1), ["date,test,value,unit"]
    for number in range(limits.RESULTS):
        name, usual, unit = tests[number % len(tests)]
        rows.append(f"{start + timedelta(hours=number)},{name},{usual * chance.gauss(1, 0.02):.2f},{unit}")
    return {"name": "large.csv", "content": b64encode("\n".join(rows).encode()).decode()}


async def beside_a_slow_analysis(url: str) -> bool:
    other, opening = Run(url, 0), {"text": "tired", "files": [largest_file()]}
    async with other.client() as client:

        async def slow() -> None:
            for _ in range(3):
                began = time.perf_counter()
                view = (await client.post("/consultation", json=opening)).raise_for_status().json()
                other.seconds["largest: start"].append(time.perf_counter() - began)
                began, headers = time.perf_counter(), {"X-Consultation": view["token"]}
                (await client.post("/reply", json={"turn": 0, "text": "no"}, headers=headers)).raise_for_status()
                other.seconds["largest: reply"].append(time.perf_counter() - began)
                await client.delete("/consultation", headers=headers)
            other.until = 0

        await asyncio.gather(slow(), other.user(1))
    print(f"One user, beside another's {limits.RESULTS:,} results")
    other.report()
    return not other.errors


async def measure(url: str, process: psutil.Process, folder: Path, options: argparse.Namespace) -> bool:
    alone, crowd = Run(url, 0), Run(url, options.think)
    async with alone.client() as client:
        for user in range(options.users):
            await alone.consult(client, user)
    print("One user at a time")
    alone.report()

    began, used, sizes = time.monotonic(), sum(process.cpu_times()[:2]), []
    crowd.until = began + options.seconds
    everyone = asyncio.gather(*map(crowd.user, range(options.users)))
    while not everyone.done():
        sizes.append(process.memory_info().rss / 1e6)
        await asyncio.sleep(0.25)
    await everyone
    elapsed, requests = time.monotonic() - began, sum(map(len, crowd.seconds.values()))
    cpu = sum(process.cpu_times()[:2]) - used
    print(f"{options.users} users at once, pausing {options.think:g} s on average before each message")
    crowd.report()
    same = [result == alone.results[user][0] for user, results in crowd.results.items() for result in results]
    quarters = [float(np.median(part)) for part in np.array_split(sizes, 4)]
    print(f"  {len(same)} consultations in {elapsed:.0f} s; {requests / elapsed:.0f} requests a second")
    print(f"  Server's CPU: {1000 * cpu / requests:.1f} ms a request, {cpu / elapsed:.0%} of a core")
    print(f"  Errors: {dict(crowd.errors) or 0}. Results that differ from the same held alone: {same.count(False)}")
    print(f"  Memory by quarter: {', '.join(f'{size:.0f}' for size in quarters)} MB; peak {max(sizes):.0f}")
    if folder.exists():
        kept = sum(len(run.results[user]) for run in (alone, crowd) for user in range(0, options.users, 2))
        print(f"  SQLite: {(folder / 'consultations.db').stat().st_size / 1000 / kept:.0f} kB a kept consultation")
    undisturbed = await beside_a_slow_analysis(url) if options.slow else True
    return (
        undisturbed and bool(same) and all(same) and not crowd.errors and quarters[3] <= quarters[2] * (1 + MOST_GROWTH)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--users", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=60, help="after this, no new consultation begins")
    parser.add_argument("--think", type=float, default=0, help="mean seconds before each message")
    parser.add_argument("--kb", default="all")
    parser.add_argument("--database", help="a scratch one; default: SQLite in a temporary folder")
    parser.add_argument("--slow", action="store_true", help="also time one user beside a slow analysis")
    options = parser.parse_args()
    with server(options.kb, options.database) as (url, process, folder):
        sys.exit(0 if asyncio.run(measure(url, process, folder, options)) else 1)


if __name__ == "__main__":
    main()
