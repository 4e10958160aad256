"""`fraudlab serve --live` under clients that each send again as soon as they are answered."""

import asyncio
import json
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import fraudlab
from benchmarks.measure import hardware
from fraudlab.datasets import simulate_bank, tabformer

STREAM_FROM, CHECKED = "2019-07-01", 15
HEAD = b"POST /score HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"


def run(
    model: str = "history", clients: int = 8, seconds: int = 60, rate: int = 0, seed: int = 0
) -> dict[str, Any]:
    """`rate` is the payments a second of all clients together. With 0 they never pause."""
    bank = simulate_bank(seed=seed)
    raw = bank.transactions.with_row_index("id")[bank.table.rows["source_row"]]
    mapping, start = replace(tabformer.MAPPING, id="id"), bank.table.rows_before(STREAM_FROM)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "model"
        trained = fraudlab.train(
            raw.head(start), mapping, model, folder, legitimate_share=0.1, seed=seed, device="cpu"
        )
        stream = raw.slice(start)
        command = [sys.executable, "-m", "fraudlab", "serve", folder, "--live", "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                said = next(line for line in server.stdout if line.startswith("Serving"))
                port = int(re.search(r":(\d+)/", said)[1])
                bodies = (
                    json.dumps(row, default=str).encode() for row in stream.iter_rows(named=True)
                )
                answers = asyncio.run(_load(port, bodies, clients, seconds, rate))
            finally:
                server.kill()
        with closing(sqlite3.connect(folder.with_suffix(".db"))) as database:
            order = [
                id
                for (id,) in database.execute(
                    "SELECT id FROM events WHERE _score IS NOT NULL ORDER BY rowid"
                )
            ]
    taken = np.array([each["ms"] for each in answers.values()])
    return {
        "value": round(float(np.percentile(taken, 99)), 1),
        "unit": "ms at the 99th percentile",
        "median_ms": round(float(np.median(taken)), 1),
        "slowest_ms": round(float(taken.max()), 1),
        "payments_a_second": round(len(taken) / seconds),
        "stale": sum(each["stale"] for each in answers.values()),
        "lost_by_the_kill": len(answers.keys() - set(order)),
        "largest_difference_from_batch": _difference(trained, stream, order, answers),
        "hardware": hardware(),
    }


async def _load(
    port: int, bodies: Iterator[bytes], clients: int, seconds: int, rate: int
) -> dict[str, Any]:
    """Bare sockets, so that the clients leave the processor to the server."""
    answers, begun = {}, time.perf_counter()

    async def client(number: int) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        rng = np.random.default_rng(number)
        for body in bodies:
            started = time.perf_counter()
            writer.write(HEAD + b"Content-Length: %d\r\n\r\n" % len(body) + body)
            length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
            answer = json.loads(await reader.readexactly(int(length)))
            answers[answer["id"]] = answer | {"ms": 1e3 * (time.perf_counter() - started)}
            if time.perf_counter() > begun + seconds:
                break
            if rate:
                await asyncio.sleep(rng.exponential(clients / rate))
        writer.close()

    await asyncio.gather(*map(client, range(clients)))
    return answers


def _difference(
    model: Any, stream: pl.DataFrame, order: list[str], answers: dict[str, Any]
) -> float:
    """Over some fresh scores, each against the batch on the payments stored before it."""
    stored = pl.DataFrame({"id": order}).cast(pl.UInt32).join(stream, "id", maintain_order="left")
    fresh = [n for n, id in enumerate(order) if id in answers and not answers[id]["stale"]]
    return max(
        abs(
            fraudlab.score(model, stored.head(n + 1), force=True)["score"][-1]
            - answers[order[n]]["score"]
        )
        for n in fresh[:: 1 + len(fresh) // CHECKED]
    )
