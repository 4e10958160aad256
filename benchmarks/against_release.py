"""`train --model history` beside release 0.3.0's `train`, from one CSV file to a saved model.

The release runs on its own Python and locked libraries, which the first run installs in `.venv`.
It always trained an R-GCN too, so this is what a user gains, and not a ratio on equal work.
"""

import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.commands import measure
from benchmarks.measure import hardware
from fraudlab.installer import run_uv

RELEASE, PYTHON = "8c6fe79", "3.11"
ENVIRONMENT = Path(sys.prefix) / "release-0.3.0"


def release_python() -> Path:
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parents[1])
    with (
        tempfile.TemporaryDirectory() as source,
        tarfile.open(fileobj=io.BytesIO(archive)) as files,
    ):
        files.extractall(source, filter="data")
        locked = ["--constraints", Path(source) / "requirements.lock", source]
        for command in (
            ["venv", "--allow-existing", "--no-project", "--python", PYTHON, ENVIRONMENT],
            ["pip", "install", "--compile-bytecode", "--python", ENVIRONMENT, *locked],
        ):
            run_uv(command, "Release 0.3.0 could not be set up", "check the network")
    return ENVIRONMENT / "bin" / "python"


def run(rows: int = 24_386_900) -> dict[str, Any]:
    python = release_python()
    with tempfile.TemporaryDirectory() as scratch:
        measure(f"data simulate --rows {rows} --out bank.csv", folder := Path(scratch))
        then = measure("train bank.csv --out then", folder, python=python)
        now = measure("train bank.csv --model history --out now", folder)
    return {
        "value": round(then["seconds"] / now["seconds"], 2),
        "unit": "times faster than 0.3.0",
        "0.3.0": then,
        "history": now,
        "rows": rows,
        "hardware": hardware(),
    }
