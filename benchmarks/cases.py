"""Expand 1,000 unseen cases on a graph of the contest's size, and rank AMLSim's hidden fraud.

`value` is the time from the cores to the chosen nodes, once trained. `--folder` reads the
contest's own files instead of simulating, and tests on a quarter of their closed cases.
"""

import time
from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from typing import Any

import polars as pl

from benchmarks.measure import hardware
from fraudlab.cases.evaluation import best_cutoff, compare_expansions
from fraudlab.datasets import public
from fraudlab.datasets.amlsim import read_amlsim
from fraudlab.datasets.bank.cases import CONTEST_NODES, simulate_cases
from fraudlab.datasets.contest import read_contest
from fraudlab.datasets.investigation import split_cases
from fraudlab.evaluation import Estimate, compare
from fraudlab.graphs.pagerank import Walk, overlap, pagerank, within_two_hops
from fraudlab.pipeline.expansion import train_expander
from fraudlab.pipeline.revealed import rank_accounts, reveal


def run(nodes: int = CONTEST_NODES, folder: str = "", seed: int = 0) -> dict[str, Any]:
    graph = read_contest(folder) if folder else simulate_cases(nodes, seed)
    split = split_cases(graph.members, validation=0.15, test=0.25, seed=seed)
    started = time.perf_counter()
    expander = train_expander(graph, split, seed=seed, device="cpu")
    training_seconds = time.perf_counter() - started

    def with_cutoff(score: Callable[..., pl.DataFrame]) -> Callable[..., pl.DataFrame]:
        cutoff, _ = best_cutoff(score(split.validation), split.validation)
        return lambda cores: cutoff.apply(score(cores))

    methods = {
        "two hops": partial(within_two_hops, expander.links),
        "overlap": with_cutoff(partial(overlap, expander.links)),
        "plain PageRank": with_cutoff(partial(pagerank, expander.links, walk=Walk())),
        "tuned PageRank": with_cutoff(partial(pagerank, expander.links, walk=expander.walk)),
        "ranker": lambda cores: expander.cutoff.apply(expander.score(cores)),
    }
    cores, chosen, seconds = split.test.filter("core"), {}, {}
    for name, expand in methods.items():
        started = time.perf_counter()
        chosen[name] = expand(cores)
        seconds[name] = round(time.perf_counter() - started, 2)
    one_core = graph.nodes["id"].gather(cores.filter(case=cores["case"][0])["node"]).to_list()
    started = time.perf_counter()
    expander.expand(one_core)
    one_case_seconds = time.perf_counter() - started
    gains = compare_expansions(chosen, split.test, against="tuned PageRank")
    return {
        "value": seconds["ranker"],
        "unit": "seconds",
        "cases": cores["case"].n_unique(),
        "nodes": graph.nodes.height,
        "edges": graph.edges.height,
        "f1": _listed(compare_expansions(chosen, split.test)),
        "gain_over_tuned_pagerank": _listed(gains)["ranker"],
        "seconds": seconds,
        "one_case_seconds": round(one_case_seconds, 2),
        "training_seconds": round(training_seconds, 1),
        "amlsim": _amlsim(seed),
        "hardware": hardware(),
    }


def _amlsim(seed: int) -> dict[str, Any] | str:
    if not (path := public.find("amlsim")):
        return "not run: fraudlab data get amlsim"
    data = read_amlsim(path)
    revealed = reveal(data.accounts["label"], 0.3, seed)
    scores = {k: v[~revealed] for k, v in rank_accounts(data, revealed, seed, "cpu").items()}
    label, account = data.accounts.filter(~revealed).select("label", "account")
    gains = compare(label, scores, account, against="trees, own transfers")
    return {
        "average_precision": _listed(compare(label, scores, account)),
        "gain_over_own_transfers": _listed(gains)["trees, with nearness"],
        "revealed": int(revealed.sum()),
        "hidden": label.sum(),
        "ranked": len(label),
    }


def _listed(estimates: dict[str, Estimate]) -> dict[str, list[float]]:
    """Each value, then the ends of its 95% interval."""
    return {name: [round(x, 3) for x in astuple(each)] for name, each in estimates.items()}
