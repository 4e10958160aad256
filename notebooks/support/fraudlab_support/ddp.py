"""Data-parallel link training: each process holds a whole model and takes a share of each batch.

It uses gloo between CPUs and NCCL between GPUs. The NCCL branch has not been run.
"""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from fraudlab.errors import FraudlabError
from fraudlab.graphs import Graph, Sampler
from fraudlab.hardware import pick_device
from fraudlab.models.links import LinkSettings, LinkTrainer, start_training
from fraudlab.models.rgcn import RGCN

LOOPBACK = "127.0.0.1"
MEETING_FILE = "FRAUDLAB_MEETING_FILE"  # unset under a plain torchrun, whose own store is used
RANK_STRIDE = 1_000_003  # keeps one seed's rank 1 from drawing the next seed's batches


class DataParallelTrainer(LinkTrainer):
    """DDP averages the layers' gradients during `backward`. The tables' are averaged here."""

    def __init__(self, model: RGCN, graph: Graph, sampler: Sampler, settings: LinkSettings) -> None:
        super().__init__(model, graph, sampler, settings)
        self.network = DistributedDataParallel(model)

    def update(self, nodes: dict[str, Tensor], gradients: dict[str, Tensor]) -> None:
        touched, means = {}, {}
        for kind, own in gradients.items():
            touched[kind], means[kind] = mean_rows(nodes[kind], own, len(self.model.table(kind)))
        super().update(touched, means)


def mean_rows(nodes: Tensor, gradient: Tensor, num_nodes: int) -> tuple[Tensor, Tensor]:
    """The nodes that any rank touched, and their gradients averaged over all the ranks."""
    everyones = gather(nodes)[None], gather(gradient) / dist.get_world_size()
    shape = num_nodes, gradient.shape[1]
    # Unlike `index_add_` on a GPU, this adds repeats in a fixed order, so the ranks stay equal.
    summed = torch.sparse_coo_tensor(*everyones, shape, check_invariants=False).coalesce()
    return summed.indices()[0], summed.values()


def gather(own: Tensor) -> Tensor:
    """Every rank's tensor, end to end in rank order. Their lengths may differ."""
    lengths = torch.zeros(dist.get_world_size(), dtype=torch.long, device=own.device)
    lengths[dist.get_rank()] = len(own)
    dist.all_reduce(lengths)
    padded = own.new_zeros(int(lengths.max()), *own.shape[1:])
    padded[: len(own)] = own
    parts = [torch.empty_like(padded) for _ in lengths]
    dist.all_gather(parts, padded)
    return torch.cat([part[:n] for part, n in zip(parts, lengths.tolist(), strict=True)])


@contextmanager
def process_group(device: str = "auto") -> Iterator[str]:
    """Join the other processes that torchrun started. Gives this one's device."""
    if "LOCAL_RANK" not in os.environ:
        raise FraudlabError("This script is one of a group of processes: start it with torchrun.")
    if pick_device(device) == "cpu":
        device, backend = "cpu", "gloo"
    else:
        device, backend = pick_device(f"cuda:{os.environ['LOCAL_RANK']}"), "nccl"
        torch.cuda.set_device(device)
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    store = dist.FileStore(path, size) if (path := os.environ.get(MEETING_FILE)) else None
    dist.init_process_group(backend, store=store, rank=rank, world_size=size)
    try:
        yield device
        dist.barrier()
    finally:
        dist.destroy_process_group()


def start_data_parallel(
    graph: Graph, settings: LinkSettings | None = None, seed: int = 0, device: str = "auto"
) -> DataParallelTrainer:
    """`start_training` inside a `process_group`. The batch size is that of all ranks together."""
    if settings and settings.cuda_graph:
        raise FraudlabError("A CUDA graph cannot replay the exchange of table rows: turn it off.")
    alone = start_training(graph, settings, seed, device)
    alone.sampler.generator.manual_seed(seed + RANK_STRIDE * dist.get_rank())
    share = replace(alone.settings, batch_size=alone.settings.batch_size // dist.get_world_size())
    return DataParallelTrainer(alone.model, graph, alone.sampler, share)


def torchrun(script: Path, arguments: Sequence[object] = (), processes: int = 2) -> None:
    """Run a script under torchrun on this machine, listening on loopback only."""
    interface = next(
        name
        for name, addresses in psutil.net_if_addrs().items()
        if any(entry.address == LOOPBACK for entry in addresses)
    )
    with TemporaryDirectory() as scratch:
        # They meet through files. torch's TCP store would listen on every interface, whatever
        # address it was given, and ask a name server about each connection.
        options = [
            f"--nproc-per-node={processes}",
            f"--log-dir={scratch}",
            f"--local-addr={LOOPBACK}",
            "--rdzv-backend=c10d",
            "--rdzv-conf=store_type=file",
            f"--rdzv-endpoint={Path(scratch, 'launcher')}",
        ]
        variables = {
            MEETING_FILE: str(Path(scratch, "ranks")),
            "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
            "GLOO_SOCKET_IFNAME": interface,  # or gloo looks up the host name, and listens there
            "NCCL_SOCKET_IFNAME": interface,
            "OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // processes)),
        }
        command = [sys.executable, "-m", __name__, *options, str(script), *map(str, arguments)]
        with Path(scratch, "errors").open("w+", errors="replace") as errors:
            launcher = subprocess.Popen(command, env=os.environ | variables, stderr=errors)
            try:
                while launcher.poll() is None:  # once Polars is imported, Ctrl-C cannot end a wait
                    time.sleep(0.05)
            finally:
                launcher.terminate()  # after an interrupt; torchrun then stops its workers
                launcher.wait()
            if launcher.returncode:
                errors.seek(0)
                raise RuntimeError(f"{script.name} failed under torchrun:\n{errors.read()}")


if __name__ == "__main__":
    # This is `python -m torch.distributed.run`, less one habit that it has no option against: it
    # resolves the host name for its log, which stalls on a laptop whose name no server knows.
    from torch.distributed.run import main

    socket.getfqdn = lambda name="": "localhost"
    main()
