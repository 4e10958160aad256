"""A card or driver that CUDA 13 cannot use leaves a working installation, and a reason."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from fraudlab.errors import FraudlabError
from fraudlab.hardware import pick_device

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(sys.platform != "linux", reason="the GPU build is for Linux")
@pytest.mark.parametrize(
    ("answer", "python", "said"),
    [
        ("echo '7.5, 580.65.06'", "3.14", "an NVIDIA GPU"),
        ("echo '12.0, 595.1'; echo '9.0, 595.1'", "3.14", "an NVIDIA GPU"),
        ("echo '7.0, 580.65.06'", "3.14", "the CPU: CUDA 13 needs compute capability 7.5"),
        ("echo '9.0, 580.1'; echo '6.1, 580.1'", "3.14", "the CPU: CUDA 13 needs compute"),
        ("echo '8.6, 575.57.08'", "3.14", "the CPU: CUDA 13 needs driver 580, and this is 575.57"),
        ("echo '[N/A], 580.1'", "3.14", "the CPU: CUDA 13 needs compute capability 7.5"),
        ("echo 'not a valid field'; exit 2", "3.14", "the CPU: nvidia-smi finds no GPU"),
        ("echo '9.0, 580.65.06'", "3.15", "the CPU: cuDF needs Python 3.14"),
    ],
)
def test_make_takes_cuda_only_where_it_can_run(tmp_path, answer, python, said):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{answer}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    planned = subprocess.run(
        ["make", "--dry-run", "--always-make", "install", f"PYTHON_VERSION={python}"],
        cwd=ROOT,
        env={"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert f"Building .venv for {said}" in planned
    assert ("requirements-gpu.lock" in planned) == (said == "an NVIDIA GPU")


@pytest.mark.parametrize(("card", "chosen"), [((7, 0), "cpu"), ((7, 5), "cuda"), ((12, 1), "cuda")])
def test_a_card_that_pytorch_has_no_kernels_for_is_left_alone(monkeypatch, card, chosen):
    built = ["sm_75", "sm_90a", "sm_100", "compute_120"]
    answers = {"is_available": True, "device_count": 1, "get_arch_list": built}
    for name, answer in (answers | {"get_device_capability": card}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    assert pick_device() == chosen
    if chosen == "cpu":
        with pytest.raises(FraudlabError, match=r"capability 7\.5, and the GPU has 7\.0"):
            pick_device("cuda")
