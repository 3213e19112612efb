PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: figures book test test-all lint docs bench

figures: $(VENV)/.installed
	$(BIN)/jaxsigma figures --out figures

book: $(VENV)/.installed
	$(BIN)/jaxsigma book --out book

# The tests start many processes, which would each compile the package without cached bytecode.
test: $(VENV)/.dev-installed
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile \
		--no-loadscope-reorder $(TEST)

test-all: TEST = -m ""
test-all: test

lint: $(VENV)/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev-installed
	$(BIN)/mkdocs build --strict

bench: $(VENV)/.dev-installed
	$(BIN)/python -m benchmarks $(BENCH)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	$(BIN)/python -m pip install --quiet --no-deps "gymnax>=1.1"  # its bounds would downgrade JAX
	touch $@ $(VENV)/.installed
