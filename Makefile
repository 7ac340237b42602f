PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TORCH := torch==2.13.0
PYTEST := $(BIN)/python -m pytest -n 2 --dist worksteal

.PHONY: demo test test-all lint bench bytecode dependencies

demo: $(VENV)/.core bytecode
	$(BIN)/pglc check examples/kernels/matmul.c -march=native --runs 3 < /dev/null

test: $(VENV)/.everything bytecode
	$(PYTEST) $(ARGS)

test-all: $(VENV)/.everything bytecode
	$(PYTEST) -m "" $(ARGS)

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

# A head start for `test`. uv is several times as quick as pip, but does not read pip's settings.
dependencies: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet uv $(TORCH)
	$(BIN)/python -m uv pip install --quiet --no-cache --requirements pyproject.toml --extra all --extra dev $(TORCH)

# Some distributions make a half-finished environment, with no pip, when python3-venv is missing.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pglc needs Python 3.11 or later: use make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.everything: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[all,dev]' $(TORCH)
	@touch $@
