PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test studio test-install test-notebooks test-embeddings test-model lint lock

.venv/.installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c requirements.lock -e ".[dev,server,studio,postgres,dask]"
	touch $@

demo: .venv/.installed
	$(BIN)/cotc consult examples/labs.csv --text "I'm a 58-year-old man, and I feel sick and itchy." \
		--simulate examples/story.txt

test: .venv/.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

studio: .venv/.installed
	LANGGRAPH_CLI_NO_ANALYTICS=1 LANGGRAPH_NO_VERSION_CHECK=true $(BIN)/langgraph dev $(FLAGS)

# The checks below download something, so `make test` leaves them out.
.venv/.extra-%: .venv/.installed
	$(BIN)/python -m pip install --quiet -c requirements.lock -e ".[$*]"
	touch $@

test-install: .venv/.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q tests/apps/check_install.py

test-notebooks: .venv/.extra-notebooks
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 tests/apps/check_notebooks.py

test-embeddings: .venv/.extra-embeddings
	OMP_NUM_THREADS=1 $(BIN)/pytest -q tests/apps/check_minilm.py

build/smollm2.gguf: | .venv/.extra-model-test
	$(BIN)/python tools/smollm_to_gguf.py $@

# Needs llama.cpp's llama-server on PATH.
test-model: build/smollm2.gguf .venv/.installed
	OMP_NUM_THREADS=1 $(BIN)/python tools/run_smollm.py $<

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/cotc kb check

# Needs uv.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate -q -o requirements.lock
