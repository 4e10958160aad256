PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: lab install triton lint test test-full notebooks site offline lock
.NOTPARALLEL:

lab: $(INSTALLED)
	$(BIN)/fraudlab lab $(ARGS)

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) scripts/install.py
	touch $@

# Without it, lesson 13 and the serving tests would never meet a real server.
triton: $(INSTALLED)
	$(BIN)/fraudlab serve --set-up --if-supported

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

test: lint triton site
	$(BIN)/pytest
	$(BIN)/fraudlab run --strict

test-full: test
	$(BIN)/pytest -m slow
	$(BIN)/fraudlab run --learner --out runs/learner
	$(BIN)/fraudlab run --strict -p seed 1 --out runs/seed-1
	$(BIN)/fraudlab run --strict -p seed 2 --out runs/seed-2

# The stored notebooks: all of them, or one with N=04.
notebooks: triton
	$(BIN)/fraudlab run $(N) --strict --out notebooks
	$(BIN)/python -m website.notes

site: $(INSTALLED)
	$(BIN)/python -m website

offline: site
	$(BIN)/python scripts/gather_offline.py $(ARGS)

# Keeps the present pins unless ARGS=--upgrade. It must work before .venv matches pyproject.toml.
lock:
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-annotate \
		--custom-compile-command "make lock" --quiet --output-file requirements.lock $(ARGS)
