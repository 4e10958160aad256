"""What each rank runs in `test_scale_out.py`. It saves what it saw to the folder it is given."""

import os
import sys
from pathlib import Path

import psutil
import torch

from fraudlab.graphs.graph import Edges, Graph
from fraudlab.models.links import LinkSettings
from fraudlab_support.ddp import mean_rows, process_group, start_data_parallel

SETTINGS = LinkSettings(width=16, batch_size=64, steps=10)


def random_graph():
    generator = torch.Generator().manual_seed(0)
    pairs = torch.randperm(400 * 300, generator=generator)[:1500]
    edges = Edges(pairs // 300, pairs % 300, torch.ones_like(pairs))
    return Graph({"card": 400, "merchant": 300}, {("card", "merchant"): edges})


def layer_gradients(model):
    return {name: p.grad.clone() for name, p in model.named_parameters() if p.requires_grad}


def listening_hosts(process):
    return {c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN}


if __name__ == "__main__":
    with process_group("cpu") as device:
        graph = random_graph()
        trainer = start_data_parallel(graph, SETTINGS, 0, device)
        batch = trainer.sample()
        _, gradients = trainer.gradients(batch)
        seen = {
            "batch": batch,
            "layers": layer_gradients(trainer.model),
            "rows": {
                kind: mean_rows(batch.inputs[kind], own, graph.num_nodes[kind])
                for kind, own in gradients.items()
            },
        }
        trainer.update(batch.inputs, gradients)
        seen["after one step"] = {k: v.clone() for k, v in trainer.model.state_dict().items()}
        for _ in range(SETTINGS.steps):
            trainer.step()
        seen["model"] = trainer.model.state_dict()
        seen["hosts"] = [listening_hosts(p) for p in (psutil.Process(), psutil.Process().parent())]
        torch.save(seen, Path(sys.argv[1]) / f"{os.environ['RANK']}.pt")
