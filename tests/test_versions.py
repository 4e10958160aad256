"""The lock files, and the other versions of Python and the libraries that the code must suit."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fraudlab.installer import run_uv

ROOT = Path(__file__).parents[1]
TABLE_LIBRARIES = ["llvmlite", "numba", "numpy", "pandas"]
TABLE_TESTS = ["bank", "features", "live_replay", "no_look_ahead", "reading", "recipe", "stored"]
LAYER = """
import torch, fraudlab.pyg
from torch_geometric.nn import GATv2Conv
print(tuple(GATv2Conv(2, 3)(torch.ones(2, 2), torch.tensor([[0], [1]])).shape))
"""


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ["requirements.lock", "requirements-gpu.lock"])
def test_a_lock_file_holds_versions_and_no_address(name):
    lines = [line for line in (ROOT / name).read_text().splitlines() if not line.startswith("#")]
    assert len(lines) > 100 and all(re.match(r"[\w.-]+==[\w.]+( ;|$)", line) for line in lines)


def test_pyg_loads_and_builds_a_layer_without_a_warning():
    errors = "-Werror::DeprecationWarning", "-Werror::FutureWarning"
    assert python(*errors, "-c", LAYER) == "(2, 3)\n"


@pytest.mark.slow
def test_the_table_code_runs_at_the_versions_that_cudf_needs(tmp_path):
    lock, older = ROOT / "requirements-gpu.lock", str(tmp_path / "older")
    options = ["--python", sys.executable, "--no-deps", "--constraints", lock, "--target", older]
    run_uv(["pip", "install", *options, *TABLE_LIBRARIES], "No older libraries", "try again")
    for name in ("numba", "numpy", "pandas"):
        used = python("-c", f"import {name}; print({name}.__version__)", PYTHONPATH=older)
        assert f"\n{name}=={used}" in lock.read_text()
    tests = [f"tests/test_{name}.py" for name in TABLE_TESTS]
    variables = {"PYTHONPATH": older, "NUMBA_CACHE_DIR": str(tmp_path / "compiled")}
    python("-m", "pytest", "-q", "--basetemp", tmp_path / "tests", *tests, **variables)
    python("-m", "fraudlab", "run", "01", "--strict", "--out", tmp_path, **variables)
