# Every target sets up .venv first. To choose the interpreter: make test PYTHON=python3.13
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
LINTERS := $(VENV)/linters
PLAY := $(BIN)/python fixtures/demo/play.py --driftctl $(BIN)/driftctl
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Where `make test-clients` keeps the agent clients, which take over 1 GB.
DRIFTCTL_CLIENTS ?= .clients

# An interpreter that is asked for by name replaces a venv that another one made.
ifneq ($(origin PYTHON),file)
ifneq ($(PYTHON),$(shell cat $(INSTALLED) 2>/dev/null))
.PHONY: $(INSTALLED)
endif
endif

.PHONY: demo test test-clients clients lint man plugins readme picture clean

demo: $(INSTALLED)
	@$(PLAY)

test: $(INSTALLED)
	$(BIN)/pytest -n auto

# Options for pytest go in ARGS: make test-clients ARGS='-k gemini'
test-clients: $(INSTALLED) clients
	@test -d "$(DRIFTCTL_CLIENTS)/sdk" || $(PIP) --target "$(DRIFTCTL_CLIENTS)/sdk" claude-agent-sdk==0.2.205
	DRIFTCTL_CLIENTS="$(DRIFTCTL_CLIENTS)" $(BIN)/python -m tests.clients.isolation $(BIN)/pytest tests/clients $(ARGS)

clients:
	@tests/clients/install.sh "$(DRIFTCTL_CLIENTS)"

lint: $(LINTERS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

man: $(INSTALLED)
	$(BIN)/python man/generate.py
	$(BIN)/python man/settings.py

plugins: $(INSTALLED)
	$(BIN)/python plugins/write_hooks.py

readme: $(INSTALLED)
	$(PLAY) --update README.md

picture: $(INSTALLED)
	$(PLAY) --report docs/report.png
	$(BIN)/python -m fixtures.demo.dashboard docs/dashboard.png

clean:
	rm -rf $(VENV) .clients dist .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache

$(INSTALLED): pyproject.toml
	@"$(PYTHON)" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		found=$$("$(PYTHON)" --version 2>&1) || found="not found"; \
		echo "driftctl needs Python 3.11 or later, and $(PYTHON) is $$found." >&2; \
		echo "Name another: make $(MAKECMDGOALS) PYTHON=python3.13" >&2; \
		exit 1; }
	@echo "Setting up $(VENV) ..." >&2
	@"$(PYTHON)" -m venv --clear $(VENV)
	@# The launcher that an older pip writes imports `re`, which takes as long as half a snapshot.
	@$(PIP) 'pip>=25.2'
	@$(PIP) --editable '.[test]'
	@echo "$(PYTHON)" > $@

$(LINTERS): $(INSTALLED)
	@$(PIP) --editable '.[lint]'
	@touch $@
