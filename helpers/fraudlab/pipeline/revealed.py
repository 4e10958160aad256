"""An outside check of case expansion: reveal some of AMLSim's fraud, and rank the other accounts.

No hidden label is read. Models learn to tell the revealed accounts from all the rest, and each
account is scored by trees, and from revealed accounts, that leave out its own fold.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from fraudlab.datasets.amlsim import Amlsim, account_summaries
from fraudlab.datasets.investigation import RELATIONS
from fraudlab.evaluation import average_precision
from fraudlab.graphs.pagerank import Links, Walk, overlap, pagerank, within_two_hops
from fraudlab.models.xgboost import fit_xgboost, predict

FOLDS = 5
TOLERANCE = 1e-6  # hundreds of core nodes share the walk, so each starts with very little


def reveal(labels: pl.Series, share: float = 0.3, seed: int = 0) -> np.ndarray:
    """True for a random `share` of the fraudulent accounts."""
    fraud = np.flatnonzero(labels.to_numpy() == 1)
    drawn = np.random.default_rng(seed).choice(fraud, round(share * len(fraud)), replace=False)
    return np.isin(np.arange(len(labels)), drawn)


def rank_accounts(
    data: Amlsim, revealed: np.ndarray, seed: int = 0, device: str = "auto"
) -> dict[str, np.ndarray]:
    """Each method's score for every account. Judge them on the accounts not revealed."""
    count = len(revealed)
    relation = pl.lit("medium transfer", pl.Enum(RELATIONS))
    links = Links(data.transfers.select("source", "target", relation=relation), count)
    fold = np.random.default_rng([seed, 1]).permutation(count) % FOLDS
    known = pl.DataFrame({"node": np.flatnonzero(revealed)}).with_columns(core=True)
    whole = known.with_columns(case=0)
    by_fold = pl.concat(
        known.filter(fold[revealed] != each).with_columns(case=each) for each in range(FOLDS)
    )

    def per_account(scored: pl.DataFrame, case: np.ndarray | int) -> np.ndarray:
        accounts = pl.select(node=np.arange(count), case=case).cast({"case": pl.Int32})
        found = accounts.join(scored, ["case", "node"], "left", maintain_order="left")
        return found["score"].fill_null(0).to_numpy()

    walked = {}
    for walk in (Walk(restart) for restart in (0.15, 0.5, 0.85)):
        scores = per_account(pagerank(links, by_fold, walk, TOLERANCE), fold)
        for power in (0, 0.5, 1):
            walked[replace(walk, hub_penalty=power)] = scores / links.degree.clip(1) ** power
    walk = max(walked, key=lambda each: average_precision(revealed, walked[each]))

    def cross_fitted(features: pl.DataFrame) -> np.ndarray:
        scores = np.zeros(count)
        for held in (fold == each for each in range(FOLDS)):
            rows = features.filter(~held), revealed[~held], None
            scores[held] = predict(
                fit_xgboost(rows, seed=seed, device=device), features.filter(held)
            )
        return scores

    own = account_summaries(data)
    nearness = own.with_columns(
        overlap=per_account(overlap(links, by_fold), fold),
        **{f"pagerank {at}": scores for at, scores in enumerate(walked.values())},
    )
    return {
        "two hops": per_account(within_two_hops(links, whole), 0),
        "tuned PageRank": per_account(pagerank(links, whole, walk, TOLERANCE), 0),
        "trees, own transfers": cross_fitted(own),
        "trees, with nearness": cross_fitted(nearness),
    }
