# Each target sets up what it needs: uv and the reference environments in .tools/, Handrail in .venv/.
PYTHON ?= python3
UV := $(or $(shell command -v uv),$(CURDIR)/.tools/uv/bin/uv)
BIN := $(CURDIR)/.venv/bin
READY := .venv/.ready

.PHONY: demo test coverage lint conformance wheel-test bench docs

demo: $(READY)
	@PATH="$(BIN):$$PATH" examples/demo.sh

test: $(READY)
	$(BIN)/pytest -q -n auto

# In an environment of its own: coverage adds to each start of Python, which benchmarks would see.
coverage: export UV_PROJECT_ENVIRONMENT := .tools/coverage
coverage: | $(UV)
	$(UV) sync --quiet --locked --all-extras --group coverage --compile-bytecode --python $(PYTHON)
	.tools/coverage/bin/coverage erase
	.tools/coverage/bin/coverage run -m pytest -q -n auto -m "not uninstrumented"; passed=$$?; \
	.tools/coverage/bin/coverage combine --quiet && .tools/coverage/bin/coverage report && exit $$passed

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/handrail check
	PATH="$(BIN):$$PATH" handrail test --trust

conformance: $(READY)
	UV=$(UV) $(BIN)/pytest -q -n 2 --dist loadfile --timeout=900 conformance

wheel-test: $(READY)
	UV=$(UV) $(BIN)/pytest -q --timeout=900 release

bench: $(READY)
	UV=$(UV) $(BIN)/python -m benchmarks

docs: $(READY)
	$(BIN)/python -m tests.manual.command_reference > docs/commands.md
	$(BIN)/handrail explain --format markdown > docs/codes.md

$(READY): pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --locked --all-extras --compile-bytecode --python $(PYTHON)
	@touch $@

$(CURDIR)/.tools/uv/bin/uv:
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv
