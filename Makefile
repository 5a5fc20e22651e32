PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
FRAMEWORKS ?= .venv-frameworks
CLIS ?= .venv-clis
BIN := $(VENV)/bin
RUNNABLE := $(VENV)/.runnable
INSTALLED := $(VENV)/.installed

# uv installs several times as fast as pip. It does not read pip's settings, so it is given the index.
INDEX = $(or $(PIP_INDEX_URL),$(shell $(BIN)/pip config get global.index-url 2>/dev/null))
UV_INSTALL = $(BIN)/uv pip install --quiet --system-certs $(if $(INDEX),--default-index $(INDEX))

.PHONY: run test frameworks clis soak fuzz bench lint format reference install lock

run: $(RUNNABLE)
	@echo "To use the evals command yourself: source $(BIN)/activate"
	@PYTHONDONTWRITEBYTECODE= $(BIN)/evals run $(ARGS)

# Many tests wait for a server or a timeout, so two cores keep three workers busy.
test: $(INSTALLED)
	$(BIN)/pytest -q -n 3 --dist worksteal $(ARGS)

# Agents on real frameworks, which get an environment of their own, and every driver on Ray.
# Needs Node.js.
frameworks: $(INSTALLED) $(FRAMEWORKS)/.installed
	EVALS_FRAMEWORKS=$(FRAMEWORKS) $(BIN)/pytest -q tests/drivers/frameworks.py \
		tests/gating/frameworks.py tests/auditing/frameworks.py \
		tests/drivers/faults_on_frameworks.py $(ARGS)

$(FRAMEWORKS)/.installed: tests/drivers/clients/requirements.txt | $(BIN)/uv
	$(PYTHON) -m venv --without-pip $(FRAMEWORKS)
	@$(UV_INSTALL) --python $(FRAMEWORKS) --compile-bytecode -r $<
	npm install --silent --no-audit --no-fund --no-update-notifier --prefix $(FRAMEWORKS) \
		ai@6.0.347 @ai-sdk/openai@3.0.141 @ai-sdk/anthropic@3.0.146 zod@4.6.7
	@touch $@

# The manual's recipes on the real coding CLIs, with an empty environment and loopback alone.
clis: $(INSTALLED) $(CLIS)/.installed
	unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' sh \
		env -i PATH="$(abspath $(CLIS))/node_modules/.bin:$$PATH" \
		$(BIN)/pytest -q tests/drivers/coding_clis.py $(ARGS)

$(CLIS)/.installed:
	npm install --silent --no-audit --no-fund --no-update-notifier --ignore-scripts --prefix $(CLIS) \
		@openai/codex@0.177.4 @anthropic-ai/claude-code@2.1.358 @google/gemini-cli@0.72.0
	node $(CLIS)/node_modules/@anthropic-ai/claude-code/install.cjs
	@touch $@

# Kills the harness at seeded points, and compares what it then stores with an undisturbed run.
soak: $(INSTALLED)
	$(BIN)/python -m tests.soak $(ARGS)

# Feeds mutated input to the parsers of streams and of calls written as text.
fuzz: $(INSTALLED)
	$(BIN)/python -m tests.fuzz $(ARGS)

# ARGS picks parts: floor, first-run, peers, gateway, scale, sizes, growth, viewer, ray, audit.
# The peers get an environment of their own.
bench: $(INSTALLED) $(if $(filter peers,$(or $(ARGS),peers)),$(PEERS)/.installed)
	$(BIN)/python -m tests.benchmarks $(PEERS)/bin/python $(ARGS)

$(PEERS)/.installed: tests/benchmarks/peers.txt | $(BIN)/uv
	$(PYTHON) -m venv --without-pip $(PEERS)
	@$(UV_INSTALL) --python $(PEERS) --compile-bytecode -r $<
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

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	@$(BIN)/pip install --quiet --disable-pip-version-check -c requirements.lock uv

$(RUNNABLE): requirements.lock pyproject.toml | $(BIN)/uv
	@echo "Installing evals in $(VENV)."
	@$(UV_INSTALL) --python $(VENV) -c requirements.lock --build-constraints requirements.lock -e .
	@touch $@

# The extras and the tools for development.
$(INSTALLED): $(RUNNABLE)
	@$(UV_INSTALL) --python $(VENV) --no-deps -r requirements.lock
	@touch $@

# Keeps the pins that still fit; `make lock ARGS=--upgrade` renews them.
# The extra agentdojo is left out, as CI installs all of the lock. `make frameworks` installs it.
lock: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra parquet --extra ray --extra dev pyproject.toml -o requirements.lock $(ARGS)
