"""`expand` beside tuned PageRank: some fraudulent accounts are known, and the rest are ranked.

--part is bitcoin_otc, amlsim, or speed, which times the command on --rows rows.
"""

import tempfile
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.measure import hardware
from benchmarks.scale import timed_command
from fraudlab.cases.contacts import ContactGraph
from fraudlab.cases.suspects import expand
from fraudlab.datasets import Mapping, Table, from_frame, public
from fraudlab.datasets.amlsim import read_amlsim
from fraudlab.datasets.bitcoin_otc import read_bitcoin_otc
from fraudlab.datasets.investigation import RELATIONS
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import average_precision
from fraudlab.graphs.pagerank import Links, Walk, pagerank
from fraudlab.pipeline.revealed import TOLERANCE, reveal

TUNING_SEEDS = range(100, 105)
WALKS = [Walk(*each) for each in product((0.05, 0.15, 0.3, 0.5, 0.85), (0, 0.25, 0.5, 0.75, 1))]


def bitcoin_otc() -> tuple[Table, pl.Series]:
    """Who rated whom and when, and the fraudulent traders."""
    ratings, truth = (
        public.find(name) or public.get(name) for name in ("bitcoin_otc", "bitcoin_otc-labels")
    )
    traders = pl.read_csv(truth, has_header=False, new_columns=["id", "mark"], infer_schema=False)
    table = read_bitcoin_otc(ratings)
    return table.with_rows(table.rows.drop("label")), traders.filter(mark="-1")["id"]


def amlsim() -> tuple[Table, pl.Series]:
    data = read_amlsim(public.find("amlsim") or public.get("amlsim"))
    ends = {"source": "source", "target": "target"}
    mapping = Mapping("step", "none", 0, ends, amount="amount", same_accounts=list(ends))
    fraud = data.accounts.filter(label=1)["account"].cast(pl.String)
    return from_frame(data.transfers, mapping), fraud


def quality(table: Table, frauds: pl.Series, known: int, seeds: range) -> dict[str, Any]:
    graph = ContactGraph(table)
    ids = graph.nodes["id"]
    fraud = ids.is_in(frauds.implode()).to_numpy()
    edges = pl.DataFrame(list(graph.ends.values()), ["source", "target"], orient="col")
    relation = pl.lit("medium transfer", pl.Enum(RELATIONS))
    links = Links(edges.with_columns(relation=relation), len(ids))

    def draw(seed: int) -> np.ndarray:
        return reveal(pl.Series(fraud), known / fraud.sum(), seed)

    def walked(walk: Walk, seed: int) -> float:
        given, scores = draw(seed), np.zeros(len(ids))
        core = pl.DataFrame({"node": np.flatnonzero(given)}).with_columns(case=0, core=True)
        reached = pagerank(links, core, walk, TOLERANCE)
        scores[reached["node"]] = reached["score"]
        return average_precision(fraud[~given], scores[~given])

    def expanded(seed: int) -> float:
        suspects = expand(table, ids.filter(draw(seed))).suspects
        assert len(suspects) == len(ids) - known
        return average_precision(suspects["id"].is_in(frauds.implode()), suspects["score"])

    # PageRank is tuned on the hidden labels, which `expand` never sees.
    walk = max(WALKS, key=lambda each: sum(walked(each, seed) for seed in TUNING_SEEDS))
    ours, theirs = [expanded(seed) for seed in seeds], [walked(walk, seed) for seed in seeds]
    return {
        "value": round(float(np.mean(ours)), 3),
        "unit": "mean average precision",
        "by_draw": np.round(ours, 3).tolist(),
        "pagerank": round(float(np.mean(theirs)), 3),
        "pagerank_by_draw": np.round(theirs, 3).tolist(),
        "walk": {"restart": walk.restart, "hub_penalty": walk.hub_penalty},
        "chance": round((fraud.sum() - known) / (len(ids) - known), 3),
        "known": known,
        "ranked": len(ids) - known,
    }


def speed(rows: int, known: int) -> dict[str, Any]:
    """Transfers among an account for every ten rows, with hubs. Nearly every pair is new."""
    rng, accounts = np.random.default_rng(0), rows // 10
    transfers = pl.select(
        time=pl.from_epoch(pl.Series(1_700_000_000 + rng.integers(0, 365 * 86_400, rows))),
        payer=pl.format("A{}", pl.Series(rng.integers(0, accounts, rows))),
        payee=pl.format("A{}", pl.Series((accounts * rng.random(rows) ** 4).astype(int))),
        amount=rng.lognormal(3, 1, rows).round(2),
    )
    with tempfile.TemporaryDirectory() as scratch:
        table, listed, columns = (Path(scratch) / n for n in ("t.csv", "known.csv", "t.toml"))
        transfers.write_csv(table)
        transfers.select(pl.col("payer").unique(maintain_order=True)).head(known).write_csv(listed)
        del transfers
        columns.write_text(
            'time = "time"\nlabel = "fraud"\nlabel_delay = "7d"\namount = "amount"\n'
            'same_accounts = ["payer", "payee"]\n[entities]\npayer = "payer"\npayee = "payee"\n'
        )
        options = "--known", listed, "--columns", columns, "--out", Path(scratch) / "out"
        timed = timed_command("expand", table, *options)
    figures = timed | {"rows": rows, "known": known, "hardware": hardware()}
    return {"value": timed["seconds"], "unit": "seconds"} | figures


def run(
    part: str = "bitcoin_otc",
    known: int = 40,
    draws: int = 10,
    first_seed: int = 0,
    rows: int = 5_000_000,
) -> dict[str, Any]:
    if part == "speed":
        return speed(rows, known)
    graphs = {"bitcoin_otc": bitcoin_otc, "amlsim": amlsim}
    if part not in graphs:
        raise FraudlabError(f"There is no part '{part}': choose {', '.join(graphs)} or speed.")
    return quality(*graphs[part](), known, range(first_seed, first_seed + draws))
