"""Training the account network on balanced batches with focal loss, and undoing both after."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from fraudlab.errors import FraudlabError
from fraudlab.features.accounts import AccountHistory
from fraudlab.features.neighbourhoods import Neighbourhoods
from fraudlab.hardware import pick_device
from fraudlab.models.attention import AccountNetwork, AttentionSettings
from fraudlab.models.seeding import seeded
from fraudlab.models.xgboost import sample_legitimate
from fraudlab.progress import track

Batch = tuple[Neighbourhoods, Tensor]  # trees and their labels
CALIBRATION_SHARE, CALIBRATION_ROWS = 0.2, 5_000
SCORED_AT_ONCE = 512


def focal_loss(logits: Tensor, labels: Tensor, gamma: float) -> Tensor:
    """Cross-entropy, with each row scaled down by how nearly right it already is."""
    surprise = binary_cross_entropy_with_logits(logits, labels, reduction="none")
    return ((1 - torch.exp(-surprise)) ** gamma * surprise).mean()


def balanced_batches(
    history: AccountHistory, events: np.ndarray, settings: AttentionSettings, seed: int = 0
) -> list[Batch]:
    """Batches of `events` in which `settings.fraud_share` of the payments are fraud."""
    rng, frauds = np.random.default_rng(seed), round(settings.batch_size * settings.fraud_share)
    _require_both_classes(history.label[events], "train on")
    drawn = [
        np.resize(rng.permutation(events[history.label[events] == label]), (settings.batches, size))
        for label, size in ((1, frauds), (0, settings.batch_size - frauds))
    ]
    return [
        (history.neighbourhoods(batch, settings.fanouts), torch.tensor(history.label[batch]))
        for batch in np.hstack(drawn)
    ]


def fit_network(
    batches: Sequence[Batch], settings: AttentionSettings, seed: int = 0, device: str = "auto"
) -> AccountNetwork:
    """An uncalibrated network."""
    device = pick_device(device)
    with seeded(seed):
        network = AccountNetwork(settings).to(device)
    network.label_delay = batches[0][0].label_delay
    optimizer = torch.optim.AdamW(network.parameters(), settings.learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, settings.steps)
    for trees, labels in track(list(islice(cycle(batches), settings.steps)), "Steps"):
        optimizer.zero_grad()
        focal_loss(network.logits(trees), labels.to(device), settings.gamma).backward()
        optimizer.step()
        schedule.step()
    return network.eval()


def in_batches(
    history: AccountHistory, events: np.ndarray, fanouts: Sequence[int]
) -> Iterator[Neighbourhoods]:
    for start in track(range(0, len(events), SCORED_AT_ONCE), "Neighbourhoods"):
        yield history.neighbourhoods(events[start : start + SCORED_AT_ONCE], fanouts)


@torch.no_grad()
def logits_of(network: AccountNetwork, batches: Iterable[Neighbourhoods]) -> np.ndarray:
    return torch.cat([torch.empty(0), *(network.logits(each).cpu() for each in batches)]).numpy()


def calibrate(
    network: AccountNetwork,
    batches: Iterable[Neighbourhoods],
    labels: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Platt scaling, on payments not trained on. `weights` restore the real share of fraud."""
    _require_both_classes(labels, "calibrate on")
    network.calibration.copy_(torch.tensor([1.0, 0.0]))
    logits = logits_of(network, batches).astype(float)[:, None]
    line = LogisticRegression(alpha=0.01, tol=1e-8).fit(logits, labels, weights)
    network.calibration.copy_(torch.tensor([line.coef_.item(), line.intercept_.item()]))


def train_attention(
    history: AccountHistory,
    until: float,
    settings: AttentionSettings | None = None,
    seed: int = 0,
    device: str = "auto",
) -> AccountNetwork:
    """Train and calibrate on the labels known at `until`, in seconds since 1970.

    The latest fifth of those payments is kept back for the calibration.
    """
    settings, graph = settings or AttentionSettings(), history.graph
    known = history.payments[graph.time[graph.link == 0] <= until - max(history.label_delay, 1)]
    fitting, later = np.split(known, [round(len(known) * (1 - CALIBRATION_SHARE))])
    _require_both_classes(history.label[later], "calibrate on")
    at, weights = sample_legitimate(
        history.label[later], min(1, CALIBRATION_ROWS / len(later)), seed
    )
    batches = balanced_batches(history, fitting, settings, seed)
    network = fit_network(batches, settings, seed, device)
    held_out = in_batches(history, later[at], settings.fanouts)
    calibrate(network, held_out, history.label[later[at]], weights)
    return network


def score_payments(
    network: AccountNetwork, history: AccountHistory, events: np.ndarray
) -> np.ndarray:
    """The probability that each of these payments is fraud."""
    logits = logits_of(network, in_batches(history, events, network.settings.fanouts))
    return torch.from_numpy(logits).sigmoid().numpy()


def _require_both_classes(labels: np.ndarray, purpose: str) -> None:
    if not ((labels == 1).any() and (labels == 0).any()):
        raise FraudlabError(
            f"The {len(labels):,} payments to {purpose} hold {(labels == 1).sum():,} known frauds, "
            "and both classes are needed: use a longer history."
        )
