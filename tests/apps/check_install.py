"""`make test-install`: the wheel, and the last commit by its git URL, each consult from outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WHERE = "import cotc_graph_agent as c; c.create_tools('common'); c.show; print(c.__path__[0])"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """One empty environment serves both ways, so that the dependencies are installed once."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    return folder / "bin"


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", [wheel, lambda folder: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_an_install_consults(source, programs, tmp_path):
    run(programs / "pip", "uninstall", "--yes", "cotc-graph-agent")
    run(programs / "pip", "install", "--no-compile", "-c", ROOT / "requirements.lock", source(tmp_path / "dist"))
    shutil.copy(ROOT / "examples/labs.csv", tmp_path)
    for name in ("tools", "prompts", "kb"):  # an app's own modules must not shadow ours
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    outside = {"cwd": tmp_path, "env": os.environ | {"COTC_CACHE": str(programs / "cache"), "PYTHONPATH": ""}}

    typed = "I'm 58, tired, ankles swelling\nno\nstop\n"
    arguments = ("consult", "labs.csv", "--json", "--report", "report.html", "--set", "theta=1")
    result = json.loads(run(programs / "cotc", *arguments, input=typed, **outside))
    assert result["ranking"] and result["trends"] and result["dialogue"]
    assert "<svg" in (tmp_path / "report.html").read_text()

    package = Path(run(programs / "python", "-c", WHERE, **outside).strip())
    assert package.is_relative_to(programs.parent)
    assert (package / "py.typed").exists()
    assert not any((package.parent / name).exists() for name in ("tools", "prompts", "kb", "tests", "examples"))
