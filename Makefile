PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
FRAMEWORKS ?= .venv-frameworks
BIN := $(VENV)/bin
RUNNABLE := $(VENV)/.runnable
INSTALLED := $(VENV)/.installed
PIP := $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: run test frameworks soak fuzz bench lint format reference install lock

run: $(RUNNABLE)
	@echo "To use the evals command yourself: source $(BIN)/activate"
	@$(BIN)/evals run $(ARGS)

# Many tests wait for a server or a timeout, so two cores keep three workers busy.
test: $(INSTALLED)
	$(BIN)/pytest -q -n 3 --dist worksteal $(ARGS)

# Agents on real frameworks, which get an environment of their own. Needs Node.js.
frameworks: $(INSTALLED) $(FRAMEWORKS)/.installed
	EVALS_FRAMEWORKS=$(FRAMEWORKS) $(BIN)/pytest -q tests/drivers/frameworks.py $(ARGS)

$(FRAMEWORKS)/.installed: tests/drivers/clients/requirements.txt
	$(PYTHON) -m venv $(FRAMEWORKS)
	$(FRAMEWORKS)/bin/pip install --quiet --disable-pip-version-check -r $<
	npm install --silent --no-audit --no-fund --no-update-notifier --prefix $(FRAMEWORKS) \
		ai@6.0.347 @ai-sdk/openai@3.0.141 @ai-sdk/anthropic@3.0.146 zod@4.6.7
	@touch $@

# Kills the harness at seeded points, and compares what it then stores with an undisturbed run.
soak: $(INSTALLED)
	$(BIN)/python -m tests.soak $(ARGS)

# Feeds mutated input to the parsers of streams and of calls written as text.
fuzz: $(INSTALLED)
	$(BIN)/python -m tests.fuzz $(ARGS)

# The peers get an environment of their own. ARGS picks parts: peers, gateway, scale, viewer, ray.
bench: $(INSTALLED) $(PEERS)/.installed
	$(BIN)/python -m tests.benchmarks $(PEERS)/bin/python $(ARGS)

$(PEERS)/.installed: tests/benchmarks/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

reference: $(INSTALLED)
	$(BIN)/python -m tests.support.reference

install: $(INSTALLED)

$(RUNNABLE): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(PIP) -c requirements.lock hatchling editables
	$(PIP) -c requirements.lock --no-build-isolation -e .
	@touch $@

# The extras and the tools for development, which `make run` does without.
$(INSTALLED): $(RUNNABLE)
	$(PIP) --no-deps -r requirements.lock
	@touch $@

# Needs uv. Keeps the pins that still fit; `make lock ARGS=--upgrade` renews them.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header \
		--no-annotate pyproject.toml -o requirements.lock $(ARGS)
