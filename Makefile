PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin
ENVIRONMENT := .venv/lib/python$(PYTHON_VERSION)
INSTALLED := $(ENVIRONMENT)/.installed
OWN_UV := $(if $(shell command -v uv),,.uv/bin/uv)
UV := $(or $(OWN_UV),uv)
NO_GPU = $(shell sh scripts/gpu_obstacle.sh $(PYTHON_VERSION))
GPU = $(if $(NO_GPU),,yes)
LOCK = $(if $(GPU),requirements-gpu.lock,requirements.lock)
INSTALL = $(UV) pip install --quiet --compile-bytecode --python .venv --constraints $(LOCK)
COMPILE = $(UV) pip compile pyproject.toml --python-version 3.14 --no-annotate --quiet \
	--custom-compile-command "make lock" --extra dev $(ARGS)
# Most of the checks' work has no use for more threads, so they run two at a time on half the cores.
HALF = $(shell $(BIN)/python -c "import os; print((os.process_cpu_count() + 1) // 2)")
IN_PAIRS = OMP_NUM_THREADS=$(HALF) POLARS_MAX_THREADS=$(HALF) $(MAKE) --jobs 2 --keep-going
QUICK_TESTS := tests-a-d tests-e-l tests-m-r tests-s tests-t tests-u-z

.PHONY: lab install triton lint test test-full notebooks site offline lock
.PHONY: $(QUICK_TESTS) slow-tests lessons learner-copies seed-1 seed-2

lab: $(INSTALLED)
	$(BIN)/fraudlab lab $(ARGS)

install: $(INSTALLED)

# From another folder, as pyenv's python3 refuses to run beside a .python-version that it lacks.
.uv/bin/uv:
	cd / && python3 -m pip install --quiet --upgrade --target "$(CURDIR)/.uv" uv

# A .venv for another Python is replaced. It has pip for `%pip` in a notebook, and `make offline`.
$(ENVIRONMENT): | $(OWN_UV)
	$(UV) venv --quiet --clear --seed --python $(PYTHON_VERSION) .venv

# Both builds of XGBoost install to one folder, so with a GPU the CUDA one must come last.
$(INSTALLED): pyproject.toml requirements.lock requirements-gpu.lock | $(ENVIRONMENT) $(OWN_UV)
	@echo "Building .venv for $(if $(GPU),an NVIDIA GPU,the CPU: $(NO_GPU)). This takes a few minutes."
	@if [ "$(GPU)" ]; then \
		$(INSTALL) --editable ".[dev,gpu]" && \
		$(INSTALL) --reinstall --no-deps xgboost; \
	elif ! $(INSTALL) --editable ".[dev]" --torch-backend cpu 2>/dev/null; then \
		echo "PyTorch's CPU build could not be had. Taking the ordinary one, with CUDA on Linux."; \
		$(INSTALL) --editable ".[dev]"; \
	fi
	$(BIN)/fraudlab install-dgl
	touch $@

# Without it, lesson 13 and the serving tests would never meet a real server.
triton: $(INSTALLED)
	$(BIN)/fraudlab serve --set-up --if-supported

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

test: triton
	$(IN_PAIRS) lessons $(QUICK_TESTS) site lint

test-full: triton site
	$(IN_PAIRS) slow-tests lessons learner-copies seed-1 seed-2 $(QUICK_TESTS) lint

# By the files' first letters, so that no core waits for the other at the end.
$(QUICK_TESTS): tests-%:
	$(BIN)/pytest tests/test_[$*]*.py

slow-tests:
	$(BIN)/pytest -m slow

lessons:
	$(BIN)/fraudlab run --strict

learner-copies:
	$(BIN)/fraudlab run --learner --out runs/learner

seed-1 seed-2: seed-%:
	$(BIN)/fraudlab run --strict -p seed $* --out runs/$@

# The stored notebooks: all of them, or one with N=04.
notebooks: triton
	$(BIN)/fraudlab run $(N) --strict --out notebooks
	$(BIN)/python -m website.notes

site: $(INSTALLED)
	$(BIN)/python -m website

offline: site
	$(BIN)/python scripts/gather_offline.py $(ARGS)

# Keeps the present pins unless ARGS=--upgrade. uv's own lock file would hold download addresses.
lock: | $(OWN_UV)
	$(COMPILE) --universal --output-file requirements.lock
	$(COMPILE) --extra gpu --python-platform x86_64-manylinux_2_28 --output-file requirements-gpu.lock
