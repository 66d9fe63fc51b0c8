PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run chat doctor test check

run: .venv/installed
	@$(BIN)/askhop run

chat: .venv/installed
	@$(BIN)/askhop chat

doctor: .venv/installed
	@$(BIN)/askhop doctor

# Without bytecode, each worker would rewrite every test's assertions at each run.
test: .venv/installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses auto --dist worksteal $(ARGS)

check: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "askhop needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing askhop in .venv. This takes a minute or two."
	@$(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	@# Many tests start a process, which is slow where Python may not write bytecode itself.
	@$(BIN)/python -m compileall -q askhop bot memory strategies
	@touch $@ .venv/installed
