"""The R-GCN's training step as a few GPU kernels, written in Triton. See docs/networks.md.

This is the kernel language that comes with PyTorch on Linux, and not the inference server.
"""

from dataclasses import replace
from functools import cache

import torch

from fraudlab.errors import FraudlabError
from fraudlab.graphs import Graph
from fraudlab.hardware import pick_device
from fraudlab.models.links import LinkSettings, LinkTrainer, start_training
from fraudlab.models.replay import replayed

WIDTHS = (16, 32, 64)  # a tile is a power of two wide, and a weight matrix fits in shared memory
MOST_LAYERS, LARGEST_FANOUT = 7, 32


def start_fused(
    graph: Graph, settings: LinkSettings, seed: int = 0, device: str = "auto"
) -> LinkTrainer:
    """`start_training`, with a `step` that replays the kernels as a CUDA graph."""
    if not can_fuse(pick_device(device), settings):
        raise FraudlabError(f"The fused kernels cannot run {settings} on this device.")
    from fraudlab_support.fused.step import FusedStep  # imports Triton

    trainer = start_training(graph, replace(settings, cuda_graph=True), seed, device)
    trainer.step = replayed(FusedStep(trainer), trainer.sampler.generator)
    return trainer


def can_fuse(device: str, settings: LinkSettings) -> bool:
    width, fanouts = settings.width, settings.fanouts
    fits = width in WIDTHS and 0 < len(fanouts) <= MOST_LAYERS and max(fanouts) <= LARGEST_FANOUT
    other_ways = settings.half_precision or settings.compiled or settings.graph_memory == "host"
    return fits and not other_ways and device != "cpu" and _triton_runs_on(device)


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
