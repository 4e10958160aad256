"""Starting a real Triton server on loopback, proving that it scores, and stopping it."""

import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
import weakref
from pathlib import Path
from typing import IO, Self

import numpy as np

from fraudlab.errors import FraudlabError
from fraudlab.serving.triton import environment, keeper
from fraudlab.serving.triton.client import Client
from fraudlab.serving.triton.ports import LOOPBACK, choose_ports, listening
from fraudlab.serving.triton.repository import write_repository
from fraudlab.serving.triton.service import Service
from fraudlab.serving.triton.steps import Request

TOLERANCE = 1e-6
CLOSED_APIS = "shared-memory,model-repository,logging,trace"  # scoring needs none of them


class Server:
    """A running Triton. It stops on `stop`, when it is dropped, and when this process ends.

    `port` is the first of three, or 0 for any free ones. `timeout` is in seconds.
    """

    def __init__(self, service: Service, port: int = 0, timeout: float = 30) -> None:
        if reason := environment.why_unavailable():
            raise FraudlabError(reason)
        self.service, self.ports = service, choose_ports(port)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the server)
        self.scratch = Path(tempfile.gettempdir()) / f"fraudlab-triton-{secrets.token_hex(8)}"
        self.scratch.mkdir(mode=0o700)
        try:
            write_repository(service, self.scratch / "repository")
            self.keeper = _launch(self.scratch, self.ports, self._log)
        except BaseException:
            keeper.clear_up(self.scratch)
            raise
        self.stop = weakref.finalize(self, _stop, self.keeper, self.scratch, self._log)
        try:
            self._wait_until_listening(timeout)
            self.check_health(timeout)
        except BaseException:
            self.stop()
            raise

    def address(self, protocol: str = "http") -> str:
        return f"{LOOPBACK}:{self.ports[protocol]}"

    def client(self, protocol: str = "http", timeout: float = 60) -> Client:
        return Client(self.address(protocol), protocol, timeout)

    def check_health(self, timeout: float = 30) -> None:
        """Score known and unseen ids by both protocols. Triton's "ready" proves less."""
        request = _probe(self.service)
        expected = self.service.score(request)
        for protocol in ("http", "grpc"):
            try:
                with self.client(protocol, timeout) as client:
                    scores = client.score(request)
                if scores.shape != expected.shape or not all(abs(scores - expected) <= TOLERANCE):
                    raise FraudlabError("its scores are not the model's")
            except FraudlabError as error:
                raise FraudlabError(
                    f"Triton failed a trial prediction ({str(error).rstrip('.')}): {_rebuild()}."
                ) from None

    def wait(self) -> None:
        """Serve until interrupted. Should Triton stop first, say why."""
        while self.keeper.poll() is None:  # once Polars is imported, Ctrl-C cannot end a `wait`
            time.sleep(0.2)
        raise FraudlabError(f"Triton stopped by itself ({self._cause()}): start it again.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _wait_until_listening(self, timeout: float) -> None:
        """Triton opens its ports once the models are loaded.

        Asking who listens, not connecting, means never mistaking another server for this one.
        """
        deadline = time.monotonic() + timeout
        while not listening(self.keeper.pid) >= {(LOOPBACK, p) for p in self.ports.values()}:
            if self.keeper.poll() is not None:
                raise FraudlabError(
                    f"Triton stopped as it started ({self._cause()}): if it does so again, "
                    f"{_rebuild()}."
                )
            if time.monotonic() > deadline:
                raise FraudlabError(
                    f"Triton was not ready after {timeout:g} s ({self._cause()}): on a busy "
                    f"machine raise --timeout, and otherwise {_rebuild()}."
                )
            time.sleep(0.1)

    def _cause(self) -> str:
        """The first error in Triton's log, or else its last line."""
        size = os.fstat(self._log.fileno()).st_size
        start = max(0, size - 2**16)
        text = os.pread(self._log.fileno(), size - start, start).decode(errors="replace")
        # Every start without a GPU logs an error about CUDA.
        lines = [line for line in text.splitlines() if line.strip() and "CudaDriver" not in line]
        errors = [line for line in lines if re.match(r"E\d{4} |.*error while loading", line)]
        line = (errors or lines[-1:] or ["it wrote nothing"])[0]
        return re.sub(r"^[EWI]\d{4} [^\]]*\] ", "", line).strip('". ')[:300]


def _launch(scratch: Path, ports: dict[str, int], log: IO[bytes]) -> subprocess.Popen:
    folder = environment.environment_folder()
    # Triton hands its paths to a shell unquoted, where a space hangs the start. So it runs in
    # the scratch folder and is given only short relative names.
    (scratch / "backends").symlink_to(folder / environment.BACKENDS)
    (scratch / "lib").symlink_to(folder / environment.LIBPYTHON.parent)
    key = f"key={secrets.token_hex()}"
    command = [
        str(folder / environment.SERVER),
        "--model-repository=repository",
        "--backend-directory=backends",
        f"--backend-config=python,shm-region-prefix-name={scratch.name}",
        "--disable-auto-complete-config",
        "--allow-gpu-metrics=false",
        f"--exit-timeout-secs={keeper.GRACE - 2}",
        f"--http-restricted-api={CLOSED_APIS}:{key}",
        f"--grpc-restricted-protocol={CLOSED_APIS}:{key}",
    ]
    for protocol, port in ports.items():  # by default each listens on every interface
        command += [f"--{protocol}-address={LOOPBACK}", f"--{protocol}-port={port}"]
    # Nothing else is passed on: PYTHONPATH could bring NumPy 2, and AIP_MODE opens a fourth port.
    variables = {
        "PATH": os.pathsep.join([str(folder / "bin"), os.environ.get("PATH", os.defpath)]),
        "LD_LIBRARY_PATH": f"lib:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":"),
        "LC_ALL": "C.UTF-8",
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": "1",
    }
    return subprocess.Popen(
        [sys.executable, "-I", "-S", keeper.__file__, str(os.getpid()), scratch, *command],
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        env=variables,
        start_new_session=True,  # out of reach of a notebook's interrupt and its group kill
    )


def _stop(process: subprocess.Popen, scratch: Path, log: IO[bytes]) -> None:
    process.terminate()
    process.wait()
    keeper.clear_up(scratch)  # in case the keeper was killed before it could
    log.close()


def _probe(service: Service, rows: int = 16) -> Request:
    tables, rng = service.tables, np.random.default_rng(0)
    known = tables.numbers if tables else [{} for _ in service.kinds]
    pools = [np.array([*numbers, b""][-rows:], object) for numbers in known]
    time = (
        tables.snapshots.time_of(tables.snapshots.latest) + tables.snapshots.snapshot_every / 2
        if tables
        else 0.0
    )
    return Request(
        np.full((rows, 1), time),
        np.column_stack([np.resize(pool, rows) for pool in pools]),
        rng.lognormal(0, 3, (rows, len(service.features))).astype(np.float32),
        rng.random((rows, service.network.neighbours_width), np.float32)
        if service.network
        else None,
    )


def _rebuild() -> str:
    return f"delete {environment.environment_folder()} and run `{environment.SET_UP}`"
