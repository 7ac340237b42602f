PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-all lint bench bytecode

demo: $(VENV)/.core bytecode
	$(BIN)/pglc check examples/kernels/matmul.c -march=native --runs 3 < /dev/null

test: $(VENV)/.everything bytecode
	$(BIN)/python -m pytest -n 2 $(ARGS)

test-all: $(VENV)/.everything bytecode
	$(BIN)/python -m pytest -n 2 -m "" $(ARGS)

lint: $(VENV)/.everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.core bytecode
	$(BIN)/python -m benchmarks.run $(ARGS)

# Under PYTHONDONTWRITEBYTECODE, every run of an editable pglc would otherwise compile its own sources.
bytecode: | $(BIN)/pip
	@$(BIN)/python -m compileall -q pglc

# Some distributions make a half-finished environment, with no pip, when python3-venv is missing.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pglc needs Python 3.11 or later: use make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.everything: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[all,dev]' torch==2.13.0
	@touch $@
