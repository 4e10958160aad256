"""A training step as one CUDA graph: a single launch in place of hundreds."""

import gc
import warnings
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor


def replayed(step: Callable[[], Tensor], generator: torch.Generator) -> Callable[[], Tensor]:
    """Wrap `step`, which must keep its shapes and draw any random numbers from `generator`.

    The first two calls run it, so that compiled code and the optimizer's state exist. The third
    records it, and from then on each call replays the recording.
    """
    side, rehearsals = torch.cuda.Stream(generator.device), 2

    @cache
    def record() -> tuple[torch.cuda.CUDAGraph, Tensor]:
        gc.collect()  # freeing an older recording while this one is made would spoil it
        with torch.cuda.device(side.device):
            recording = torch.cuda.CUDAGraph()
            recording.register_generator_state(generator)
            with torch.cuda.graph(recording, stream=side):
                return recording, step()

    def replay() -> Tensor:
        nonlocal rehearsals
        if rehearsals:
            torch.cuda.synchronize(side.device)
            with torch.cuda.stream(side), warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*capturable=True")  # Adam expects a recording
                loss = step()
            side.synchronize()
            rehearsals -= 1
        else:
            recording, loss = record()
            recording.replay()
        return loss.clone()  # the next step writes to the same memory

    return replay
