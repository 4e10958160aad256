# The packages come from pyproject.toml, at the versions in requirements.lock.
name: fraudlab
channels:
  - conda-forge  # conda 26.7 would take "nodefaults" for a channel, and fail
dependencies:
  - python=3.11
  - pip
  - pytorch-cpu=2.13  # pip's own build would bring CUDA on Linux; for a GPU see docs/gpu.md
  - pip:
      - --constraint requirements.lock
      - --editable .[dev]
