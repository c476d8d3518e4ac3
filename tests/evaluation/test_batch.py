"""`cotc batch`: screening, resuming, workers and clusters."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import cotc_graph_agent
from cotc_graph_agent.errors import InputError
from cotc_graph_agent.evaluation import batch, processes
from cotc_graph_agent.evaluation.job import Job
from cotc_graph_agent.evaluation.results_file import ResultsFile

KB = "disease,finding,frequency\nFlu,a,0.9\nFlu,b,0.2\nCold,a,0.3\nCold,b,0.9\n"
LABS = "patient,date,test,value,unit\n" + "".join(
    f"{patient},0{month}/02/2024,Creatinine,{1 + month * rise:.1f},mg/dL\n"
    for month in range(1, 7)
    for patient, rise in (("007", 0.4), ("8", 0))
)
LABS += "9,25/02/2024,Creatinine,pending,\n"  # the one row that shows the day to come first


def results(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def cases(write):
    def cases(count):
        write("labs.csv", LABS)
        some = [{"present": ["a"]}, {"record": "labs.csv", "patient": "8"}, {"age": -1}, {"present": ["b"]}]
        return write("cases.jsonl", "".join(json.dumps({"id": n} | some[n % 4]) + "\n" for n in range(count)))

    return cases


@pytest.fixture
def command(cases, write, tmp_path):
    return ["batch", cases(8), "--out", tmp_path / "out.jsonl", "--kb", write("kb.csv", KB)]


@pytest.fixture
def stop_after(cotc, monkeypatch):
    """Runs a command, pressing Ctrl-C after that many cases. Gives how many it ran, and its standard error."""

    def stop_after(count, *command):
        ran, run = [], Job.run

        def counted(job, task):
            if len(ran) == count:
                signal.raise_signal(signal.SIGINT)
            ran.append(task)
            return run(job, task)

        with monkeypatch.context() as patch:
            patch.setattr(Job, "run", counted)
            code, _, err = cotc(*command)
        assert code == (0 if count is None else 130)
        return len(ran), err

    return stop_after


def test_a_screen_gives_what_rank_does(cotc, write, tmp_path):
    labs, flags = write("labs.csv", LABS), ("--kb", "common", "--age", 60, "--as-of", "2024-03-01")
    assert cotc("batch", labs, "--out", tmp_path / "out.jsonl", *flags)[0] == 0
    first, second, third = results(tmp_path / "out.jsonl")
    for patient, result in (("007", first), ("8", second)):
        assert result == {"id": patient} | json.loads(cotc("rank", labs, "--patient", patient, "--json", *flags)[1])
    assert first["trends"] != second["trends"]
    assert f"cotc: {third['error']}\n" == cotc("rank", labs, "--patient", "9", *flags)[2]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["labs.csv", "out.jsonl"]


@pytest.mark.parametrize(
    ("damage", "kept"),
    [(lambda text: text, 5), (lambda text: text[:-9], 4), (lambda text: text.replace('"id": 2,', '"id": 9,'), 2)],
    ids=["whole", "cut", "edited"],
)
def test_resuming_keeps_only_good_lines(command, stop_after, tmp_path, damage, kept):
    out = tmp_path / "out.jsonl"
    stop_after(None, *command)
    whole = out.read_text()
    assert "5 results are in" in stop_after(5, *command)[1]
    out.write_text(damage(out.read_text()))
    ran, err = stop_after(None, *command)
    assert (ran, out.read_text()) == (8 - kept, whole)
    assert "Wrote 8 results" in err and "2 are errors" in err
    assert not list(tmp_path.glob("*.resume"))


@pytest.mark.parametrize("change", ["cases.jsonl", "labs.csv", "kb.csv", "flag", "release"])
def test_a_changed_run_starts_again_and_says_so(command, stop_after, tmp_path, monkeypatch, change):
    stop_after(5, *command)
    if change == "release":
        monkeypatch.setattr(cotc_graph_agent, "__version__", "99")
    elif change != "flag":
        (tmp_path / change).write_text((tmp_path / change).read_text() + "\n")
    ran, err = stop_after(None, *command, *["--top", 1] * (change == "flag"))
    assert (ran, len(results(tmp_path / "out.jsonl"))) == (8, 8)
    assert "starts again" in err


def test_a_refused_run_leaves_the_old_results(cotc, command, write):
    out = write("out.jsonl", "old\n")
    assert (cotc(*command, "--scheduler", "nonsense://")[0], out.read_text()) == (2, "old\n")
    assert not list(out.parent.glob("*.resume"))
    assert (cotc(*command)[0], len(results(out))) == (0, 8)


def test_two_batches_cannot_share_a_file(tmp_path):
    with ResultsFile(tmp_path / "out", "x"), pytest.raises(InputError, match="another batch"):
        ResultsFile(tmp_path / "out", "x").__enter__()


@pytest.mark.parametrize(("seconds_a_worker", "started"), [(1e9, []), (1e-9, [3])])
def test_workers_start_only_where_they_repay(cotc, command, monkeypatch, tmp_path, seconds_a_worker, started):
    pools = []
    monkeypatch.setattr(batch, "_usable_cores", lambda: 3)
    monkeypatch.setattr(batch, "_TRIAL_SECONDS", 1e-9)
    monkeypatch.setattr(batch, "_SECONDS_A_WORKER", seconds_a_worker)
    monkeypatch.setattr(processes, "in_processes", lambda job, tasks, n: pools.append(n) or map(job.run, tasks))
    cotc(*command)
    assert (pools, [result["id"] for result in results(tmp_path / "out.jsonl")]) == (started, list(range(8)))


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_batch_outlives_ctrl_c_a_dead_worker_and_kill_9(cotc, command, cases, tmp_path):
    out = tmp_path / "out.jsonl"
    cases(240)
    cotc(*command, "--workers", 1)
    whole = out.read_text()
    out.write_text("")
    line = [sys.executable, "-m", "cotc_graph_agent", *map(str, command), "--workers", "2"]
    for blow, code, words in (("ctrl-c", 130, "interrupted"), ("worker", 1, "worker process died"), ("kill", -9, "")):
        size = out.stat().st_size
        with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
            wait_for(lambda size=size, run=run: out.stat().st_size > size or run.poll() is not None)
            run.send_signal(signal.SIGSTOP)  # or it might finish before the blow
            family = psutil.Process(run.pid).children(recursive=True)
            workers = [child for child in psutil.Process(run.pid).children() if "spawn_main" in str(child.cmdline())]
            assert [worker.environ()["OPENBLAS_NUM_THREADS"] for worker in workers] == ["1", "1"]
            if blow == "ctrl-c":
                os.killpg(run.pid, signal.SIGINT)
            else:
                (workers[0] if blow == "worker" else run).kill()
            run.send_signal(signal.SIGCONT)
            err = run.communicate()[1]
        assert (run.returncode, words in err, "Traceback" in err) == (code, True, False), err
        wait_for(lambda family=family: all(map(is_gone, family)))
    assert "Resuming after" in cotc(*command, "--workers", 1)[2]
    assert out.read_text() == whole


def test_a_cluster_gives_the_same_results_and_is_checked(cotc, command, write, tmp_path):
    distributed = pytest.importorskip("distributed")
    out, cohort = tmp_path / "out.jsonl", write("cohort.csv", "patient,day,test,value\n1,0,creatinine,1\n")
    screen = ["batch", tmp_path / "labs.csv", *command[2:], "--cohort", cohort]

    def bar_patient_files():
        def refuse(event, arguments):
            if event == "open" and Path(str(arguments[0])).name in ("labs.csv", "cases.jsonl", "cohort.csv"):
                raise PermissionError

        sys.addaudithook(refuse)

    def change_knowledge():
        from cotc_graph_agent.evaluation import job

        job.KB_DIR = job.KB_DIR / "findings"

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        client.run(bar_patient_files)
        for line in (command, screen):
            cotc(*line)
            here = out.read_text()
            out.unlink()
            assert (cotc(*line, "--scheduler", cluster.scheduler_address)[0], out.read_text()) == (0, here)
        for change, words in (
            (change_knowledge, "knowledge base differs"),
            (lambda: setattr(sys.modules["cotc_graph_agent"], "__version__", "99"), "has release 99"),
        ):
            client.run(change)
            code, _, err = cotc(*command, "--scheduler", cluster.scheduler_address)
            assert (code, words in err) == (2, True), err
