import json
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cotc_graph_agent.records.model import Record
from cotc_graph_agent.tsa import host, run_analysis
from cotc_graph_agent.tsa.estimators.libraries import quietly
from cotc_graph_agent.tsa.predicates import drift
from cotc_graph_agent.tsa.sandbox import MOST_IDLE_WORKERS, ScriptError, close_idle_workers, run_script


@pytest.fixture
def kidney(series):
    return series("creatinine", [0, 100, 200, 300, 400], [1.0, 1.3, 1.6, 1.9, 2.2])


def test_a_script_computes_and_calls_the_host():
    assert run_script("sum(double(n) for n in range(4))", {"double": lambda n: 2 * n}) == 12


@pytest.mark.parametrize("code", ["open({!r}).read()", "from pathlib import Path\nPath({!r}).read_text()"])
def test_a_script_cannot_read_a_file(tmp_path, code):
    (tmp_path / "note").write_text("private words")
    with pytest.raises(ScriptError, match=r"Permission|not supported|not implemented") as caught:
        run_script(code.format(str(tmp_path / "note")), {})
    assert "private words" not in str(caught.value)


def test_a_script_cannot_write_a_file(tmp_path):
    with pytest.raises(ScriptError):
        run_script(f"open({str(tmp_path / 'made')!r}, 'w').write('x')", {})
    assert not list(tmp_path.iterdir())


def test_a_script_cannot_open_a_socket():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        with pytest.raises(ScriptError, match="socket"):
            run_script(f"import socket\nsocket.create_connection({listener.getsockname()!r})", {})
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    ("code", "limit"),
    [
        ("while True: pass", "time"),
        ("while True:\n    try:\n        while True: pass\n    except BaseException: pass", "time"),
        ("while True: ping()", "suspension|time"),
        ("import time\nwhile True: time.sleep(1000)", "suspension|time"),
        ("def f(): f()\nf()", "recursion"),
        ("kept = []\nwhile True: kept.append('x' * 10_000_000)", "memory"),
        ("'x' * 10**10", "memory"),
        ("while True: print('x' * 10_000)", "memory|time"),
    ],
)
def test_a_script_cannot_run_forever_or_fill_memory(code, limit):
    with pytest.raises(ScriptError, match=f"(?i){limit}"):
        run_script(code, {"ping": lambda: None}, seconds=5 if limit == "memory" else 0.2)


def test_a_script_cannot_forge_a_number(analyse, kidney):
    forger = "found = slope(ALL)\nfound[0][2] = 99.0\n{'trends': [{'series': 'creatinine', 'value': 99.0}]}"
    assert analyse(kidney, script=forger).analysis == analyse(kidney).analysis


def test_a_script_can_branch_on_a_result(analyse, kidney):
    script = "if slope('creatinine')[0][3] == {!r}:\n    change_point('creatinine')"
    assert "change_point" in analyse(kidney, script=script.format("rising")).estimands
    assert "change_point" not in analyse(kidney, script=script.format("falling")).estimands


@pytest.mark.parametrize(
    "script", ["1 / 0", "def (", "slope([1.0, 2.0])", "slope('nothing')", "x" * 200_000, "\ud800"], ids=range(6)
)
def test_a_failed_script_downgrades_but_misses_no_emergency(analyse, series, kidney, script):
    potassium = series("potassium", [400], [7.5])
    good, bad = analyse(kidney, potassium), analyse(kidney, potassium, script=script)
    assert bad.flags == ["script-failed"]
    assert "UNSTABLE" in bad.trend("slope")["qual"]
    assert bad.present.keys() == good.present.keys()
    assert all(bad.present[key] < weight for key, weight in good.present.items())
    assert bad.critical == good.critical != []


def test_a_routine_that_fails_halfway_leaves_no_result(analyse, series, kidney, monkeypatch):
    def fail(*_):
        raise ArithmeticError

    monkeypatch.setattr(drift, "_forecast", fail)  # after the slope is reported
    result = analyse(series("sodium", [0, 200, 400], [140, 141, 140]), kidney)
    assert result.flags == ["fit-failed"]
    assert [trend["series"] for trend in result.analysis["trends"] if trend["estimand"] == "slope"] == ["sodium"]


def test_optional_routines_stop_when_time_is_up(analyse, kidney, monkeypatch):
    monkeypatch.setattr(host, "BUDGET_SECONDS", -1)
    result = analyse(kidney, script="change_point(ALL)")
    assert "ran out of time" in result.reasons
    assert result.trend("slope")["direction"] == "rising"


def test_threads_and_processes_agree(kidney):
    record = Record(series=[kidney])
    expected = run_analysis("change_point(ALL)", record)
    assert not expected["flags"]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(run_analysis, ["change_point(ALL)"] * 12, [record] * 12)) == [expected] * 12
    for method in {"fork", "spawn"} & set(multiprocessing.get_all_start_methods()):
        with multiprocessing.get_context(method).Pool(1) as workers:
            jobs = [("change_point(ALL)", record), ("slope(1)", record)]
            good, bad = workers.starmap_async(run_analysis, jobs).get(60)
            assert (good, bad["flags"]) == (expected, ["script-failed"])


def test_a_script_inherits_nothing_from_the_one_before():
    assert run_script("kept = given\nkept", {"given": 7}) == 7
    for name in ("kept", "given"):
        with pytest.raises(ScriptError, match="NameError"):
            run_script(name, {})


def test_no_script_waits_for_another():
    everyone = threading.Barrier(100, timeout=60)  # passed only if all are inside the sandbox at once

    def meet(number):
        return run_script("wait()\nnumber", {"wait": everyone.wait, "number": number})

    with ThreadPoolExecutor(100) as threads:
        assert list(threads.map(meet, range(100))) == list(range(100))
    assert len(workers()) <= MOST_IDLE_WORKERS


def test_no_fit_waits_for_another():
    both, filters = threading.Barrier(2, timeout=60), list(warnings.filters)

    def fit(_):
        with quietly():
            both.wait()
            return warnings.filters[0][0]

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(fit, range(2))) == ["ignore"] * 2
    assert warnings.filters == filters


def process(pid):
    """Its name and parent; None once it has ended, and on a system without /proc."""
    try:
        name, rest = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)
    except OSError:
        return None
    state, parent = rest.split()[:2]
    return None if state == "Z" else (name, int(parent))


def workers(parent=None):
    running = {int(path.name): process(path.name) for path in Path("/proc").glob("[0-9]*")}
    return [
        pid for pid, found in running.items() if found and "monty" in found[0] and found[1] == (parent or os.getpid())
    ]


def ends(pid):
    deadline = time.monotonic() + 30
    while process(pid) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not process(pid)


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@on_linux
def test_a_worker_is_kept_until_a_script_fails():
    close_idle_workers()
    first = run_script("workers()", {"workers": workers})
    assert len(first) == 1
    assert run_script("workers()", {"workers": workers}) == first
    with pytest.raises(ScriptError):
        run_script("while True: pass", {}, seconds=0.05)
    assert not workers()


@on_linux
def test_an_idle_worker_that_died_is_replaced():
    close_idle_workers()
    (worker,) = run_script("workers()", {"workers": workers})
    os.kill(worker, signal.SIGKILL)
    assert ends(worker)
    time.sleep(0.2)  # for the last of its threads
    assert run_script("1 + 1", {}) == 2


@on_linux
@pytest.mark.parametrize("killed", [False, True])
def test_no_worker_outlives_its_parent(killed):
    program = "from cotc_graph_agent.tsa.sandbox import run_script\nprint(run_script('1', {}), flush=True)\ninput()"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"1\n"
        (worker,) = workers(parent.pid)
        parent.kill() if killed else parent.communicate(b"\n")
    assert ends(worker)


def test_importing_loads_no_numerical_library():
    program = "import sys, cotc_graph_agent.tsa; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"numpy", "scipy", "statsmodels", "pydantic_monty"} & set(done.stdout.split())


def test_the_default_analysis_loads_no_heavy_library(kidney):
    program = (
        "import json, sys\n"
        "from cotc_graph_agent.records.model import Record\n"
        "from cotc_graph_agent.tsa import plan_analysis, run_analysis\n"
        "record = Record.model_validate_json(sys.stdin.read())\n"
        "assert run_analysis(plan_analysis('', record)['script'], record)['findings']\n"
        "print(json.dumps(list(sys.modules)))"
    )
    record = Record(age=60, sex="male", series=[kidney]).model_dump_json()
    done = subprocess.run([sys.executable, "-c", program], input=record, capture_output=True, text=True, check=True)
    assert not {"statsmodels", "sklearn", "scipy.stats", "pandas", "pywt"} & set(json.loads(done.stdout))
