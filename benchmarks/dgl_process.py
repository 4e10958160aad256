"""DGL as a rival, in a process on the Python that it was built for, with our torch and threads.

On our Python it calls its library through ctypes, which is slower and would flatter the package.
"""

import os
import subprocess
import sys
from dataclasses import asdict
from importlib.metadata import version
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from benchmarks.link_graphs import RELATION
from benchmarks.link_rival import TABLE_RATE
from fraudlab.course.dgl_wheel import BUILT_FOR
from fraudlab.errors import FraudlabError
from fraudlab.graphs import Graph
from fraudlab.installer import run_uv
from fraudlab.models.links import LinkSettings

ENVIRONMENT = Path(sys.prefix) / "dgl-rival"


class DglProcess:
    """Only `start`, `step` and `embed` are work to be timed."""

    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        arguments = str(theirs.fileno()), str(torch.get_num_threads())
        with theirs:
            self.process = subprocess.Popen(
                [_python(), "-m", "benchmarks.dgl_rival", *arguments],
                cwd=Path(__file__).parents[1],
                # Without its compiled module DGL then fails, where it would fall back on ctypes.
                env=os.environ | {"DGLBACKEND": "pytorch", "DGL_FFI": "cython"},
                pass_fds=[theirs.fileno()],
            )
        self._ask("ready")  # so that its imports take no core from timed work

    def load(self, graph: Graph) -> None:
        edges = graph.edges[RELATION]
        ends = edges.source.numpy(), edges.target.numpy()
        self._ask(("load", ends, dict(graph.num_nodes), asdict(LinkSettings())))

    def start(self, tables: dict[str, Tensor] | None = None, rate: float = TABLE_RATE) -> Self:
        """`tables` are from a warm start, and `rate` is their learning rate."""
        rows = {kind: each.numpy() for kind, each in (tables or {}).items()}
        self.steps_per_epoch = self._ask(("start", rows, rate))
        return self

    def step(self) -> Tensor:
        return torch.tensor(self._ask("step"))

    def embed(self) -> dict[str, Tensor]:
        return {kind: torch.from_numpy(vectors) for kind, vectors in self._ask("embed").items()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def _ask(self, request: Any) -> Any:
        try:
            self.connection.send(request)
            return self.connection.recv()
        except (EOFError, OSError):
            raise FraudlabError("DGL's process stopped at the error above.") from None


def _python() -> Path:
    """Quick once the environment is there."""
    build = ["--torch-backend", "cpu"] if torch.__version__.endswith("+cpu") else []
    wanted = f"torch=={version('torch')}", f"dgl=={version('dgl')}", "packaging"
    for command in (
        ["venv", "--allow-existing", "--no-project", "--python", BUILT_FOR, str(ENVIRONMENT)],
        ["pip", "install", "--compile-bytecode", "--python", str(ENVIRONMENT), *build, *wanted],
    ):
        run_uv(command, f"DGL could not be set up on Python {BUILT_FOR}", "check the network")
    return ENVIRONMENT / "bin" / "python"
