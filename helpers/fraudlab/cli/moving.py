"""A command that moves to a worker of a Dask cluster, so that this machine holds no table."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import click

from fraudlab.errors import FraudlabError
from fraudlab.files import check_writable, nearest_existing

MOVED = "FRAUDLAB_ON_WORKER"
PAUSE = 0.2  # seconds between two looks at its output


def has_moved() -> bool:
    return MOVED in os.environ


def move_to_worker(scheduler: str | None, table: Path, out: Path) -> None:
    """If the table is Parquet, this runs the whole command there, and exits with its status."""
    if scheduler is None or has_moved():
        return
    from fraudlab.datasets.folders import is_parquet

    if not is_parquet(table):
        return
    from fraudlab.models.dask import connect

    check_writable(folder := out.resolve().parent, "the result")
    folder = nearest_existing(folder)
    with connect(scheduler) as client, client.as_current():  # where an actor looks for it
        with tempfile.NamedTemporaryFile(dir=folder, prefix=".") as mark:
            for path in filter(Path.exists, (Path.cwd(), table.resolve(), Path(mark.name))):
                if not all(client.run(Path.exists, path).values()):
                    raise FraudlabError(
                        f"A worker cannot see {folder if str(path) == mark.name else path}: with "
                        "Parquet, every file must be on a disk that the workers share, at one path."
                    )
        words = click.get_current_context().obj
        command: Any = client.submit(Command, words, Path.cwd(), actor=True, pure=False).result()
        try:
            status = None
            while status is None:
                time.sleep(PAUSE)
                status, *news = command.news().result()
                for text, stream in zip(news, (sys.stdout, sys.stderr), strict=True):
                    print(end=text, file=stream, flush=True)
        finally:
            command.stop().result()
    if status < 0:
        raise FraudlabError("The command was killed on its worker, perhaps for want of memory.")
    raise click.exceptions.Exit(status)


class Command:
    """On a worker. In a process of its own, it takes none of the worker's threads."""

    def __init__(self, words: list[str], folder: Path) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        paths = [Path(self.scratch.name, name) for name in ("out", "err")]
        variables = {MOVED: "1", "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"}
        with paths[0].open("wb") as out, paths[1].open("wb") as err:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "fraudlab", *words],
                stdout=out,
                stderr=err,
                cwd=folder,
                env=os.environ | variables,
            )
        self.outputs = [path.open(encoding="utf-8", errors="replace") for path in paths]

    def news(self) -> tuple[int | None, str, str]:
        return self.process.poll(), self.outputs[0].read(), self.outputs[1].read()

    def stop(self) -> None:
        self.process.terminate()  # on which it removes any draft
        self.process.wait()
        for output in self.outputs:
            output.close()
        self.scratch.cleanup()
