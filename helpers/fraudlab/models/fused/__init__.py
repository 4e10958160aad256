"""The R-GCN's training step as a few GPU kernels, written in Triton. See docs/gpu.md.

This is the kernel language that comes with PyTorch on Linux, and not the inference server.
"""

from functools import cache

import torch

WIDTHS = (16, 32, 64)  # a tile is a power of two wide, and a weight matrix fits in shared memory
MOST_LAYERS, LARGEST_FANOUT = 7, 32


def can_fuse(device: str, width: int, fanouts: tuple[int, ...]) -> bool:
    fits = width in WIDTHS and 0 < len(fanouts) <= MOST_LAYERS and max(fanouts) <= LARGEST_FANOUT
    return fits and device != "cpu" and _triton_runs_on(device)


@cache
def _triton_runs_on(device: str) -> bool:
    if torch.cuda.get_device_capability(device) < (8, 0):
        return False
    try:
        from triton.runtime import driver

        driver.active.get_current_target()  # builds Triton's launcher
    except Exception:  # no Triton, no C compiler or no Python headers, each with its own exception
        return False
    return True
