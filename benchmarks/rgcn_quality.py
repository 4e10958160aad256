"""The validation AUC, on new pairs, that DGL has after one epoch, and when the package has it.

The two sides do unequal work, so their times give no speed-up: only ours has merged pairs and a
warm start. The value is our own time, warm start included. The clocks cover set-up and training,
and stop during validation. DGL may reach that AUC well before its epoch ends, as is reported.
"""

import time
from collections.abc import Callable
from typing import Any

import torch

from benchmarks.dgl_process import DglProcess
from benchmarks.link_graphs import LinkTask, link_task
from benchmarks.measure import hardware
from fraudlab.models.links import start_training

Point = dict[str, float]


def learning_curve(
    task: LinkTask, start: Callable[[], tuple[Any, Callable[[], Any], int]], goal: float = 0
) -> list[Point]:
    """`start` gives a trainer, a function for its embeddings, and its number of steps.

    If those do not reach the AUC `goal`, it goes on until they do, for up to four times as long.
    """
    began = time.perf_counter()
    trainer, embed, steps = start()
    curve, seconds, next_check = [], 0.0, 10
    for step in range(1, 4 * steps + 1):
        trainer.step()
        if step in (next_check, steps):
            seconds += time.perf_counter() - began
            curve.append(
                {"steps": step, "seconds": seconds, **task.validation.embedding_auc(embed())}
            )
            print({name: round(value, 4) for name, value in curve[-1].items()}, flush=True)
            if step >= steps and curve[-1]["new"] >= goal:
                break
            next_check, began = max(step + 10, round(step * 1.2)), time.perf_counter()
    return curve


def run(shape: str = "tabformer", rows: int = 0) -> dict[str, Any]:
    task = link_task(shape, rows)
    torch.manual_seed(0)
    torch.optim.Adam([torch.zeros(1)])  # loads modules off the clock, as DGL's process does

    def start_ours() -> tuple[Any, Callable[[], Any], int]:
        trainer = start_training(task.pairs, device="cpu")
        return trainer, lambda: trainer.model.embed(task.pairs), trainer.settings.steps

    with DglProcess() as rival:
        rival.load(task.payments)
        theirs = learning_curve(task, lambda: (rival.start(), rival.embed, rival.steps_per_epoch))
    epoch = theirs[-1]
    ours = learning_curve(task, start_ours, epoch["new"])

    def first_to_reach(curve: list[Point], **least: float) -> Point | None:
        return next((p for p in curve if all(p[name] >= auc for name, auc in least.items())), None)

    reached = first_to_reach(ours, new=epoch["new"])
    return {
        "value": round(reached["seconds"], 1) if reached else None,
        "unit": "seconds for fraudlab to reach the AUC of one DGL epoch",
        "unequal_work": "Only fraudlab has merged pairs and a warm start: do not divide the times.",
        "dgl_epoch": epoch,
        "dgl_first_there": first_to_reach(theirs, new=epoch["new"]),
        "fraudlab_first_there": reached,
        "fraudlab_within_0.005_on_repeated_too": first_to_reach(
            ours, new=epoch["new"], repeated=epoch["repeated"] - 0.005
        ),
        "fraudlab_at_the_end": ours[-1],
        "graph": task.describe(),
        "hardware": hardware(),
    }
