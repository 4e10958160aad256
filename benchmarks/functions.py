"""CPU seconds of the data, graph, feature and metric functions, at the usual size and ten times it.

`value` is the worst growth, where 10 is linear. `--only` is a regular expression for the names to
time. `--shape hub` sends nine payments in ten to one merchant and ties every node of the case graph
to one; `--shape distinct` gives nearly every payment a card and a merchant of its own.
"""

import inspect
import os
import re
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.io import savemat

from benchmarks.measure import hardware, isolated
from fraudlab import datasets, evaluation, features, graphs
from fraudlab.cases.evaluation import best_cutoff, compare_expansions
from fraudlab.cases.features import candidate_features
from fraudlab.cases.graphs import case_graphs
from fraudlab.datasets import (
    contest,
    entity_layouts,
    entity_lines,
    investigation,
    proposal,
    reviews,
)
from fraudlab.datasets.bank import activity, cases, records
from fraudlab.entities import identity
from fraudlab.errors import FraudlabError
from fraudlab.evaluation.clusters import cluster_quality
from fraudlab.features import pyg_data
from fraudlab.features.temporal_graph import TemporalGraph, plan_windows
from fraudlab.graphs import export, pagerank
from fraudlab_support import (
    drift,
    matching,
    online_shop,
    recipe_pandas,
    recipe_polars,
    static_graph,
)
from fraudlab_support.link_evaluation import HeldOutPairs

MEASURABLE = 0.05  # seconds at the usual size. Below this a ratio is mostly noise.
LINKS = ["card", "merchant"]
Recipes = dict[str, Callable[..., Any]]

# An argument is the result of the entry with its name, here or in INPUTS, and is made untimed.
TIMED: Recipes = {
    "simulate_bank": lambda size: datasets.simulate_bank(300_000 * size),
    "from_frame": lambda payments: datasets.from_frame(payments),
    "read_table": lambda csv: datasets.read_table(csv),
    "simulate_laundering": lambda size: datasets.simulate_laundering(300_000 * size),
    "load_bank": lambda csv: datasets.load_bank(str(csv)),
    "simulate_activity": lambda bank: activity.simulate_activity(bank),
    "with_cramming": lambda bank: drift.with_cramming(bank, "2019-03-01"),
    "online_export": lambda bank: online_shop.online_export(bank)[0],
    "propose_mapping": lambda online_export: proposal.propose_mapping(online_export),
    "recipe_pandas": lambda csv: recipe_pandas.preprocess(csv, "cpu"),
    "recipe_polars": lambda csv: recipe_polars.preprocess(csv),
    "plan_schedule": lambda table: graphs.plan_schedule(table),
    "build_graph": lambda table: graphs.build_graph(table),
    "whole_block": lambda build_graph: graphs.Block.whole(build_graph),
    "sampler": lambda build_graph: graphs.Sampler(build_graph),
    "sample": lambda sampler, seeds: [sampler.sample(seeds) for _ in range(100)][-1],
    "to_dgl": lambda build_graph, _dgl: export.to_dgl(build_graph),
    "to_networkx": lambda build_graph: export.to_networkx(build_graph),
    "row_features": lambda table: features.row_features(table),
    "history_features": lambda table, windows: features.history_features(table, windows),
    "neighbour_features": lambda table, plan_schedule: features.neighbour_features(
        graphs.DynamicGraph.of(table), plan_schedule
    ),
    "temporal_graph": lambda table, windows: TemporalGraph.of(table, plan_windows(table, windows)),
    "latest": lambda temporal_graph: temporal_graph.latest(8),
    "hetero_data": lambda table: pyg_data.hetero_data(table),
    "temporal_data": lambda table: pyg_data.temporal_data(table),
    "average_precision": lambda labels, scores: evaluation.average_precision(labels, scores),
    "compare": lambda table, labels, scores: evaluation.compare(
        labels, {"a": scores, "b": scores**2 + table.clock.to_numpy() % 7}, table.rows["card"]
    ),
    "reviewed": lambda scores, days: evaluation.reviewed(scores, days, 10),
    "precision_at_capacity": lambda labels, scores, days: evaluation.precision_at_capacity(
        labels, scores, days, 10
    ),
    "money_saved": lambda table, labels, scores, days: evaluation.money_saved(
        labels, scores, days, table.rows["amount"], 10
    ),
    "held_out_pairs": lambda build_graph: HeldOutPairs.of(build_graph, build_graph),
    "customer_records": lambda bank, size: records.customer_records(bank, 20_000 * size),
    "normalise": lambda customer_records: identity.normalise(customer_records.records),
    "without_placeholders": lambda normalise: identity.without_placeholders(normalise),
    "exact_groups": lambda normalise: matching.exact_groups(normalise, identity.REQUIRED),
    "cluster_quality": lambda exact_groups, customer_records: cluster_quality(
        exact_groups, customer_records.truth["person"]
    ),
    "simulate_entities": lambda size: entity_layouts.simulate_entities(1_000 * size),
    "write_entities": lambda simulate_entities, folder: entity_lines.write_entities(
        simulate_entities, folder / "lines"
    ),
    "read_entities": lambda write_entities, folder: entity_lines.read_entities(folder / "lines"),
    "simulate_cases": lambda size: cases.simulate_cases(40_000 * size),
    "split_cases": lambda graph: investigation.split_cases(graph.members),
    "read_contest": lambda contest_files: contest.read_contest(contest_files),
    "links": lambda graph: pagerank.Links.of(graph),
    "within_two_hops": lambda links, fifty: pagerank.within_two_hops(links, fifty),
    "overlap": lambda links, fifty: pagerank.overlap(links, fifty),
    "pagerank": lambda links, graph: pagerank.pagerank(links, graph.members, pagerank.Walk()),
    "case_graphs": lambda graph, links: case_graphs(graph, links, graph.members, pagerank.Walk()),
    "candidate_features": lambda graph, links, case_graphs: candidate_features(
        graph, links, case_graphs
    ),
    "best_cutoff": lambda pagerank, graph: best_cutoff(pagerank, graph.members)[0],
    "compare_expansions": lambda best_cutoff, pagerank, graph: compare_expansions(
        {"walk": best_cutoff.apply(pagerank)}, graph.members
    ),
    "feature_aggregates": lambda adjacency, columns: static_graph.feature_aggregates(
        adjacency, columns
    ),
    "label_aggregates": lambda adjacency, columns: static_graph.label_aggregates(
        adjacency, columns[:, 0].round()
    ),
    "read_review_graph": lambda mat: reviews.read_review_graph(mat),
}


def _payments(simulate_bank: datasets.Bank, shape: str) -> pl.DataFrame:
    row, merchant = pl.int_range(pl.len()), pl.col("Merchant Name")
    changes = {
        "bank": [],
        "hub": [merchant * (row % 10 == 0)],
        "distinct": [(row * 9 // 10).alias("User"), (row % (pl.len() - 99)).alias("Merchant Name")],
    }
    return simulate_bank.transactions.with_columns(changes[shape])


def _graph(simulate_cases: investigation.Investigation, shape: str) -> investigation.Investigation:
    edges, nodes = simulate_cases.edges, simulate_cases.nodes.height
    spokes = edges.head(nodes - 1).with_columns(source=np.arange(1, nodes), target=np.int64(0))
    tied = pl.concat([edges, spokes]).unique(maintain_order=True)
    return replace(simulate_cases, edges=tied if shape == "hub" else edges)


def _csv(payments: pl.DataFrame, folder: Path) -> Path:
    payments.write_csv(folder / "payments.csv")
    return folder / "payments.csv"


def _contest_files(graph: investigation.Investigation, folder: Path) -> Path:
    nodes = graph.nodes.with_row_index("node_id").rename({"kind": "Label", "name": "Name"})
    edges = graph.edges.select(from_id="source", to_id="target", Label=pl.lit("has account"))
    nodes.write_csv(folder / contest.VERTICES)
    edges.write_csv(folder / contest.EDGES)
    for role, core in {"core": True, "extended": False}.items():
        listed = graph.members.filter(core=core).select(CaseID="case", NodeID="node")
        listed.write_csv(folder / f"training.{role}.vertices.csv")
    return folder


def _mat(adjacency: Any, columns: np.ndarray, folder: Path) -> Path:
    matrices = {"features": columns, "label": columns[:, 0].round(), "net_all": adjacency}
    savemat(folder / "reviews.mat", matrices)
    return folder / "reviews.mat"


def _adjacency(graph: investigation.Investigation) -> Any:
    ends = graph.edges.select("source", "target").to_numpy()
    return static_graph.adjacency_of(ends.ravel(), ends[:, ::-1].ravel(), graph.nodes.height)


INPUTS: Recipes = {
    "payments": _payments,
    "graph": _graph,
    "csv": _csv,
    "contest_files": _contest_files,
    "mat": _mat,
    "adjacency": _adjacency,
    "_dgl": export.import_dgl,
    "bank": lambda simulate_bank: (simulate_bank.table, simulate_bank)[1],  # parsed once, untimed
    "table": lambda from_frame: from_frame,
    "windows": lambda plan_schedule: plan_schedule.windows,
    "seeds": lambda build_graph: {"card": build_graph.edges[*LINKS].source[:1024]},
    "labels": lambda table: table.rows["label"].to_numpy(),
    "scores": lambda labels: np.random.default_rng(0).normal(3 * labels),
    "days": lambda table: table.clock.to_numpy() // 86_400,
    # A hub puts the whole graph within two hops of every case, so their number must not grow.
    "fifty": lambda graph: graph.members.filter(pl.col("case").rank("dense") <= 50),
    "columns": lambda graph: np.random.default_rng(0).random((graph.nodes.height, 10)),
}


def run(only: str = "", shape: str = "bank") -> dict[str, Any]:
    names = [name for name in TIMED if re.search(only, name)]
    if not names or shape not in ("bank", "hub", "distinct"):
        raise FraudlabError(
            f"--shape is bank, hub or distinct, and --only must match one of {', '.join(TIMED)}."
        )
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS"), "1"))
    (usual, _), (larger, gigabytes) = (isolated(_seconds, names, size, shape) for size in (1, 10))
    growth = {name: larger[name] / usual[name] for name in names if usual[name] >= MEASURABLE}
    worst = max(growth, key=growth.__getitem__, default=None)
    return {
        "value": round(growth[worst], 1) if worst else None,
        "unit": "times the CPU seconds, for ten times the data",
        "worst": worst,
        "seconds": {name: [round(usual[name], 3), round(larger[name], 3)] for name in names},
        "peak_gigabytes": gigabytes,
        "hardware": hardware(),
    }


def _seconds(names: list[str], size: int, shape: str) -> dict[str, float]:
    recipes, seconds = INPUTS | TIMED, {}
    needs = {name: list(inspect.signature(recipe).parameters) for name, recipe in recipes.items()}

    def made(name: str) -> Any:
        if name in kept:
            return kept[name]
        call = partial(recipes[name], *map(made, needs[name]))
        started = time.process_time()
        result = call()
        seconds[name] = time.process_time() - started
        if any(name in arguments for arguments in needs.values()):
            kept[name] = result
        return result

    with tempfile.TemporaryDirectory() as folder:
        kept = {"size": size, "shape": shape, "folder": Path(folder)}
        for name in names:
            made(name)
    return seconds
