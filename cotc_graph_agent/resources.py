"""Where the bundled knowledge and prompts are: inside an installed package, or beside it in a checkout."""

from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent
KB_DIR = _ROOT / "kb"
PROMPTS_DIR = _ROOT / "prompts"
EXAMPLES_DIR = _ROOT / "examples"


@cache
def prompt(name: str) -> str:
    return (PROMPTS_DIR / f"{name}.txt").read_text(encoding="utf-8").strip()
