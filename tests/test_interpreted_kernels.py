"""Without a GPU, Triton's interpreter runs the fused step's tests on the CPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_kernels_equal_the_plain_step_when_interpreted():
    pytest.importorskip("triton", reason="only PyTorch's GPU builds for Linux come with Triton")
    tests = Path(__file__).with_name("test_gpu.py")
    # A new process, because Triton reads the variable as each kernel is defined.
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--noconftest", tests, "-k", "kernels"],
        env=os.environ | {"TRITON_INTERPRET": "1", "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    assert "skipped" not in done.stdout
