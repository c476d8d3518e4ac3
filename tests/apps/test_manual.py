"""The manual's commands and Python run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TESTED_ELSEWHERE = ("serving.md", "studio.md")  # they need a server
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PYTHON = [
    pytest.param(code, id=page.name)
    for page in PAGES
    if page.name not in TESTED_ELSEWHERE
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)
]
COMMANDS = {
    page.name: lines
    for page in PAGES
    if (lines := re.findall(r"^cotc ((?:consult|rank|trends|replay) (?!.*--embeddings).*)", page.read_text(), re.M))
}


@pytest.fixture(autouse=True)
def readers_folder(tmp_path, monkeypatch, write):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    rows = [f"p{n},202{year}-03-01,Creatinine,{1 + n * year / 50},mg/dL" for n in range(12) for year in range(4)]
    write("cohort.csv", "\n".join(["patient,date,test,value,unit", *rows]))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("code", PYTHON)
def test_python_runs_and_calls_any_model_that_it_names(code, endpoint):
    exec(code.replace("http://localhost:8080/v1", endpoint.url), {})
    assert bool(endpoint.requests) is ("model=" in code)


@pytest.mark.parametrize("page", COMMANDS)
def test_commands_succeed(page, cotc, endpoint):
    for line in COMMANDS[page]:
        command, _, target = line.replace("http://localhost:8080/v1", endpoint.url).partition(" > ")
        code, out, err = cotc(*shlex.split(command, comments=True), typed="I'm 58 and tired\nstop\n")
        assert (code, bool(out)) == (0, True), f"{line}\n{err}"
        if target:
            Path(target.split()[0]).write_text(out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_their_headings_exist(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.M) if heading else [""]
        assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
