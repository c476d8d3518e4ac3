PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint lock

.venv/.installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c requirements.lock -e ".[dev,server,studio]"
	touch $@

demo: .venv/.installed
	$(BIN)/cotc consult examples/labs.csv --text "I'm a 58-year-old man, tired for months, and my ankles are swelling." \
		--simulate examples/story.txt

test: .venv/.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/cotc kb check

# Needs uv.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate -q -o requirements.lock
