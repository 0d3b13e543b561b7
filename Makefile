PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: help setup demo test lint format test-live

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-12s %s\n", $$1, $$2}' Makefile

setup: $(VENV)/.installed ## Install skillkit into .venv, and bubblewrap if it is missing
	@.ci/need bwrap:bubblewrap

demo: setup ## Publish the example skills and run one, end to end
	@$(BIN)/skillkit demo

test: setup lint ## Run the linters and the tests
	$(BIN)/pytest --numprocesses auto --dist loadfile

lint: $(VENV)/.dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev ## Mend what ruff can
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

test-live: setup $(VENV)/.dev $(VENV)/.live ## Run the loop on a real local model
	@# Asked for by name, these must fail and not skip when micromamba is missing.
	CI=true $(BIN)/pytest -m live -s tests/live

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "skillkit needs Python 3.11 or later. Name one: make PYTHON=python3.12"; exit 1; }
	@# Debian and Ubuntu ship Python without the part that makes virtual environments.
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || \
		.ci/need ":$$($(PYTHON) -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')"
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.dev $(VENV)/.live: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
