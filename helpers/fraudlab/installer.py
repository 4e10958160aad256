"""Running uv, which installs what is built for another Python than ours."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

from fraudlab.errors import FraudlabError


def run_uv(arguments: Sequence[str | Path], problem: str, remedy: str, **variables: str) -> None:
    """A failure becomes one sentence: `problem`, uv's own account, and `remedy`."""
    done = subprocess.run(
        [find_uv_bin(), "--quiet", "--color", "never", *arguments],
        env=os.environ | variables,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        cause = " ".join(done.stderr.split()).removeprefix("error: ").rstrip(".")
        raise FraudlabError(f"{problem} ({cause}): {remedy}.")
