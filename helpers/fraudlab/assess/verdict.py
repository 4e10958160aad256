"""The rule that turns gains into "yes", "no" or "cannot tell". It has no settings, on purpose."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from fraudlab.assess.climbing import AGGREGATES, EMBEDDINGS, FITS
from fraudlab.audit.findings import Finding
from fraudlab.evaluation import Estimate
from fraudlab.pipeline.settings import NETWORK_NAMES

WORTHWHILE = 0.02  # in average precision: what another seed can do to a single model
GRAPH_RUNGS = 3  # aggregates, embeddings and one supervised network
FEWEST_FOLDS = 2
FEWEST_TESTED_FRAUDS = 50
Z_OF_ONE = NormalDist().inv_cdf(0.975)
Z_OF_ALL = NormalDist().inv_cdf(1 - 0.025 / GRAPH_RUNGS)  # each graph rung is a chance to be lucky
NO_GRAPH = "the model without a graph (`fraudlab train --model history`)"

RULE = (
    "The baseline is the better of the two models without a graph. A gain is a model's average "
    "precision less the baseline's, over all test folds together.",
    f"A gain's interval allows for which payers were tested, for the luck of fitting as {FITS} "
    f"seeds show it, and for there being {GRAPH_RUNGS} graph models to choose from.",
    f"Yes: a graph model gains at least {WORTHWHILE}, its interval lies above 0, and it gains in "
    "most folds. A network must also clearly beat graph aggregates, and itself on shuffled edges.",
    f"No: the intervals of all graph models end below {WORTHWHILE}.",
    "Cannot tell: anything else, and always with a blocker in the audit, fewer than "
    f"{FEWEST_FOLDS} folds, or fewer than {FEWEST_TESTED_FRAUDS} frauds to test on.",
)


@dataclass(frozen=True)
class Verdict:
    """`rung` is the graph rung that earned a "yes", and None otherwise."""

    answer: Literal["yes", "no", "cannot tell"]
    rung: str | None
    reason: str
    next_step: str


@dataclass(frozen=True)
class Evidence:
    """All that the rule reads. Intervals are `widened`.

    A network's lead is over the better of graph aggregates and itself on shuffled edges.
    """

    baseline: str
    luck: float  # the standard deviation of a rung's average precision between seeds
    gains: dict[str, Estimate]
    gains_by_fold: dict[str, list[float]]
    embeddings_lead: Estimate
    network_lead: Estimate
    network: str = NETWORK_NAMES["temporal"]  # the rung of the supervised network


def widened(gain: Estimate, luck: float) -> Estimate:
    """Add the luck of fitting both models to a bootstrap interval, and allow for the choice."""
    fitting = luck * np.sqrt(2 / FITS)
    below, above = (
        Z_OF_ALL * float(np.hypot((end - gain.value) / Z_OF_ONE, fitting))
        for end in (gain.low, gain.high)
    )
    return Estimate(gain.value, gain.value - below, gain.value + above)


def decide(evidence: Evidence | None, findings: list[Finding]) -> Verdict:
    """`evidence` is None only where a blocker says why the ladder could not be climbed."""
    blockers = [finding for finding in findings if finding.severity == "blocker"]
    if blockers or evidence is None:
        causes = " ".join(finding.message for finding in blockers[:1])
        more = f" The audit lists {len(blockers) - 1} more." if blockers[1:] else ""
        reason = f"The table cannot be trusted to answer the question. {causes}{more}"
        return Verdict("cannot tell", None, reason, "Mend the export or mapping, and assess again.")

    def clear(rung: str) -> bool:
        gain, by_fold = evidence.gains[rung], np.array(evidence.gains_by_fold[rung])
        return bool(gain.value >= WORTHWHILE and gain.low > 0 and np.mean(by_fold > 0) > 0.5)

    leads = {EMBEDDINGS: evidence.embeddings_lead, evidence.network: evidence.network_lead}
    if networks := [rung for rung, lead in leads.items() if clear(rung) and lead.low > 0]:
        network = max(networks, key=lambda rung: evidence.gains[rung].value)
        kind = next((kind for kind, name in NETWORK_NAMES.items() if name == network), network)
        maker = "fraudlab.train" if kind == "custom" else f"fraudlab train --model {kind}"
        return Verdict(
            "yes",
            network,
            "A graph neural network ranks fraud clearly better than the best model without a "
            "graph. Simpler graph features do not match it, and nor does the same network on a "
            "graph whose links are shuffled.",
            "Run it beside the present system for a trial period, and weigh the extra fraud "
            "caught against the cost of keeping a network in production. "
            f"`{maker}` makes it.",
        )
    if clear(AGGREGATES):
        return Verdict(
            "yes",
            AGGREGATES,
            "Simple counts over each payment's neighbours rank fraud clearly better than the best "
            "model without a graph. A graph neural network adds nothing clear to them.",
            "Run the graph aggregates beside the present system for a trial period. There is no "
            "case yet for a network. `fraudlab train --model aggregates` makes that model.",
        )
    most = max(evidence.gains[rung].high for rung in (AGGREGATES, *leads))
    if most < WORTHWHILE:
        return Verdict(
            "no",
            None,
            "Neither simple graph features nor a graph neural network ranks fraud usefully better "
            "than the best model without a graph, and the test was sharp enough to have shown it.",
            f"Use {NO_GRAPH}. Ask again if you gain new kinds of link, such as devices or "
            "addresses, or if the fraud changes.",
        )
    best = max((AGGREGATES, *leads), key=lambda rung: evidence.gains[rung].value)
    gain = evidence.gains[best]
    if gain.low <= 0 or gain.value < WORTHWHILE:
        doubt = "The test can neither confirm a worthwhile gain from a graph nor rule one out."
    elif clear(best):
        doubt = "The network gains, but not clearly more than simpler features or shuffled links."
    else:
        doubt = "A graph gains overall, but not in most of the test periods."
    return Verdict(
        "cannot tell",
        None,
        doubt,
        f"For now use {NO_GRAPH}, and assess again with more labelled fraud.",
    )
