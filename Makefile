PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo compile-tests test test-quick test-agents test-cluster lint chaos bench

$(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "frontier needs Python 3.11 or newer, and $(PYTHON) is not that." >&2; \
		echo "Install one, and name it: make $(or $(MAKECMDGOALS),demo) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/python fixtures/demo/run.py

# Or each worker would compile all the tests for itself. What does not compile is reported by the run that follows.
compile-tests: $(READY)
	@PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --collect-only >/dev/null || true

test: compile-tests
	$(BIN)/pytest --numprocesses 4 --dist worksteal

test-quick: compile-tests
	$(BIN)/pytest --numprocesses 4 --dist worksteal -m 'not slow'

test-agents: $(READY)
	scripts/install-agents
	FRONTIER_REQUIRE_AGENTS="claude codex pi opencode gemini" $(BIN)/pytest -m agents

test-cluster: $(READY)
	$(BIN)/pytest --numprocesses auto --on-cluster -m cluster

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

chaos: $(READY)
	PYTHONPATH=tests $(BIN)/python -m support.chaos $(ARGS)

bench: $(READY)
	$(BIN)/python -m bench $(ARGS)
