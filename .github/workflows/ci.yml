name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: bash .ci/run

  # These two have never been run, so a failure does not yet fail the workflow.
  other-systems:
    name: ${{ matrix.system }} (never run)
    runs-on: ${{ matrix.system }}
    continue-on-error: true
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: python -m pip install --constraint requirements.lock --editable ".[dev]"
      - run: fraudlab install-dgl
      - run: fraudlab doctor
      - run: fraudlab run 00 02 04 06 16 --strict
      - run: pytest tests/test_{commands,features,live_server,reading_files,stored}.py
