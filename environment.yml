# The packages come from pyproject.toml, at the versions in requirements.lock.
# The first `fraudlab lab` adds DGL. For a GPU see docs/installing.md.
name: fraudlab
channels:
  - conda-forge  # conda 26.7 would take "nodefaults" for a channel, and fail
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint requirements.lock
      - --editable .[dev]
