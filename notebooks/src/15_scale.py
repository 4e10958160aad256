# %% [markdown]
# # 15 · Scale
#
# > *"Next year we take over the group's other cards, and have a hundred times the payments. I can
# > get more machines. If we spread the work over them, do we still get the same model?"*
#
# Training has three stages: the features, the network and XGBoost. Some obvious ways to divide them
# among processes raise no error and compute something else. So we check every stage against one
# process.
#
# The processes are real, but on a laptop they share a few cores, so expect no speed-up here. With
# two or more NVIDIA GPUs the same cells take other branches, which **have not been run for the
# course**: everything below was measured on CPUs.
#
# After this lesson you will be able to:
#
# - compute history features from a file, a piece at a time;
# - train the R-GCN in several processes, and keep their embedding tables in step;
# - choose XGBoost's splits from the histograms of Dask workers, and cap its rows to fit a GPU;
# - test each of these against the result of one process.
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for history features and
# [lesson 04](04_rgcn.ipynb) for the R-GCN.
# **Time:** 60 minutes, with about a minute of computing.

# %% tags=["parameters"]
data = "simulated"
rows = 300_000
seed = 0
device = "auto"
fit_on_cluster = False  # True opens ports to your network: read "The whole fit" below first

# %%
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import torch

from fraudlab import plots
from fraudlab.course import check
from fraudlab.datasets import load_bank
from fraudlab.evaluation import average_precision, compare
from fraudlab.features import history_features, row_features
from fraudlab.graphs import DynamicGraph, plan_schedule
from fraudlab.hardware import describe_hardware, pick_device
from fraudlab.models.xgboost import fit_xgboost, predict
from fraudlab.pipeline.split import split_by_time

bank = load_bank(data, rows, seed)
if pick_device(device) != "cpu" and torch.cuda.device_count() < 2:
    print("Each process needs a GPU of its own. With only one here, this lesson uses the CPU.")
    device = "cpu"
print(describe_hardware(device))
table = bank.table.before("2020-01-01")  # TabFormer goes on into 2020, but with no fraud
schedule = plan_schedule(table)
split = split_by_time(table, schedule.first_snapshot, "2018-09-01", "2019-01-01", seed=seed)

# %% [markdown]
# ## Features out of core
#
# The first thing to outgrow memory is the features, which have many more columns than the table.
# Working **out of core** means leaving the data on disk and holding one piece at a time.
#
# The obvious piece is a month. But a history feature looks back, so every card would start each
# month with no past. One cure is to carry a summary from piece to piece.
#
# ### Exercise: carry the count (5 minutes)
# `months` is a list with a Polars series for each month, which gives each payment's card, in time
# order. Cards are numbered from 0 to `num_cards - 1`. Return a list with one array per month: for
# each payment, how many payments its card had made before it, in that month or an earlier one. Look
# at one month at a time; a plain loop over its payments will do.


# %% tags=["exercise"]
def earlier_payments_by_month(months, num_cards):
    # HINT: Keep an array of counts, one per card, from month to month. Read it, then add to it.
    # BEGIN SOLUTION
    carried, counts = np.zeros(num_cards, int), []
    for month in months:
        within = month.rank("ordinal") - month.rank("min")  # as pandas' groupby().cumcount()
        counts.append(carried[month.to_numpy()] + within.to_numpy())
        carried += np.bincount(month, minlength=num_cards)
    return counts
    # END SOLUTION


earlier_payments_by_month = check(earlier_payments_by_month)

# %% [markdown]
# A count is easy to carry, but trailing windows and late labels are not. The other cure leaves the
# feature code alone: divide the table by a key, such as the card. A card's features depend only on
# that card's payments. So send each card to one of a few **buckets**, and its whole history lands
# in one piece. A hash of its id, which is an arbitrary but repeatable number, picks the bucket.
#
# Polars' `scan_parquet` reads nothing until `collect`, and its streaming engine filters the file as
# it goes by, so each turn of the loop holds one bucket. All of a bucket's payments count as
# history, but only the `wanted` ones, which our split uses for training and testing, get features.

# %%
BUCKETS = 3


def features_by(key, folder):
    """Write a file of features per bucket, and read them back in the table's order."""
    bucket_of_row = pl.col(key).cast(pl.String).hash() % BUCKETS
    for bucket in range(BUCKETS):
        piece = pl.scan_parquet(folder / "payments.parquet").filter(bucket_of_row == bucket)
        piece = piece.collect(engine="streaming")
        at = piece["wanted"].arg_true()
        found = history_features(table.with_rows(piece), schedule.windows, at)
        found = found.with_columns(piece["position"].gather(at))
        found.write_parquet(folder / f"{key}-{bucket}.parquet", compression="lz4")
        print(f"{key} bucket {bucket}: {piece.height / len(table):.0%} of the payments")
    return pl.read_parquet(folder / f"{key}-*.parquet").sort("position").drop("position")


with TemporaryDirectory() as scratch:
    marked = table.rows.lazy().with_row_index("position")
    marked = marked.with_columns(wanted=pl.col("position").is_in(split.at.implode()))
    marked.sink_parquet(Path(scratch) / "payments.parquet")
    by_card, by_merchant = (features_by(key, Path(scratch)) for key in ("card", "merchant"))

# %% [markdown]
# Why two passes? A merchant's customers are spread over all the card buckets, so each of those sees
# only part of its history. Take the card's columns from the first pass and the merchant's from the
# second, and compare each version with features computed in memory.

# %%
in_memory = history_features(table, schedule.windows, split.at)
joined = by_card.with_columns(by_merchant.select(pl.selectors.starts_with("merchant.")))
versions = {
    "buckets by card": by_card,
    "buckets by merchant": by_merchant,
    "each from its own": joined,
}

title = "A feature is right only if the table was divided by that feature's key"
canvas, panels = plots.figure(title, 2, 2.4, sharex=True, sharey=True)
wrong = {}
for axes, key in zip(panels, ("card", "merchant"), strict=True):
    columns = pl.selectors.starts_with(f"{key}.")
    wrong[key] = {
        name: (version.select(columns) != in_memory.select(columns)).mean().to_numpy().mean()
        for name, version in versions.items()
    }
    plots.bars(axes, wrong[key], f"share of {key} values that are wrong", ".0%")
    axes.set_xticks([])
plots.show(canvas, "Card buckets get merchant values wrong, and the reverse. Joined, none differ.")

# %% tags=["claims"]
assert joined.equals(in_memory)
assert wrong["card"]["buckets by card"] == wrong["merchant"]["buckets by merchant"] == 0
assert min(wrong["card"]["buckets by merchant"], wrong["merchant"]["buckets by card"]) > 0.2

# %% [markdown]
# The wrong versions raised no error, and their numbers look plausible. A model trained on them
# would meet different features in production, where each payment has its whole history.
#
# Buckets are independent, so they can go to different machines. Their limit is the largest key: no
# number of buckets splits one huge merchant.
#
# ## The network, in parallel
#
# In **data-parallel** training each process, called a **rank**, holds a copy of the model and takes
# a share of each batch. The ranks average their gradients, in an exchange called an **all-reduce**.
# The gradient of a mean loss is the mean of the shares' gradients, so every rank then takes the
# step that one process would have taken on the whole batch, and the copies stay equal.
#
# PyTorch's `DistributedDataParallel` (DDP) wraps a network and does the all-reduce during
# `backward`. That covers our layers, but not the embedding tables, which hold a learnt row for each
# node. The package's trainer updates those itself, only at the rows that a batch touched, so DDP
# never sees their gradients. Each rank touched different rows, and the ranks must tell each other
# which, and by how much.

# %%
canvas, axes = plots.figure("Ranks sample apart, exchange gradients, and take one step", height=2.8)
boxes = {(2, 0.78): "layers:\nall-reduce", (2, 0.22): "table rows:\ngather, add"}
for rank in (0, 1):
    stages = {0: f"rank {rank}:\nhalf a batch", 1: "its own\ngradients", 3: "the same\nupdate"}
    boxes |= {(x, 1 - rank): text for x, text in stages.items()}
for (x, y), text in boxes.items():
    style = {"boxstyle": "round,pad=0.5", "fc": "white", "ec": plots.SERIES[x == 2], "lw": 1.5}
    axes.text(x, y, text, ha="center", va="center", bbox=style)
    for after, height in boxes:
        if after == x + 1 and (x > 0 or height == y):
            arrow = {"arrowstyle": "->", "color": plots.LEGITIMATE}
            axes.annotate("", (after - 0.29, height), (x + 0.29, y), arrowprops=arrow)
axes.set(xlim=(-0.4, 3.4), ylim=(-0.25, 1.25))
axes.set_axis_off()
plots.show(canvas, "Two ranks each compute gradients. Both exchanges feed both ranks' updates.")

# %% [markdown]
# ### Exercise: average the tables' gradients (7 minutes)
# `nodes` and `gradients` are lists with a tensor for each rank. Rank `r` touched the rows
# `nodes[r]`, and `gradients[r]` has a vector for each of those; a row that it touched twice gets
# the sum of the two. Return the mean gradient over the ranks for the whole table,
# `[num_nodes, width]`. A rank that did not touch a row has a gradient of zero there.


# %% tags=["exercise"]
def mean_table_gradient(nodes, gradients, num_nodes):
    # HINT: `torch.cat` each list, `index_add_` into zeros, and divide by the number of ranks.
    # BEGIN SOLUTION
    total = torch.zeros(num_nodes, gradients[0].shape[1])
    return total.index_add_(0, torch.cat(nodes), torch.cat(gradients)) / len(nodes)
    # END SOLUTION


mean_table_gradient = check(mean_table_gradient)

# %%
touched = [torch.tensor([0, 2]), torch.tensor([2, 3])]
mean_table_gradient(touched, [torch.full((2, 2), 2.0), torch.full((2, 2), 10.0)], 5)

# %% [markdown]
# Row 2 hears from both ranks, and rows 1 and 4 from neither. In a table of millions most rows are
# like those two, so the package never builds the whole gradient. It gathers each rank's rows and
# adds up the repeats. That, and the wrapper, are all that it adds to `LinkTrainer`, its loop for
# link prediction.

# %% tags=["from-package"]
from fraudlab_support.ddp import DataParallelTrainer, mean_rows  # noqa: F401

# %% [markdown]
# Ranks are separate programs, so they need a script. `torchrun` starts one copy per rank and tells
# each its number and where to meet the others. `process_group` joins them up, through the **gloo**
# library on CPUs or **NCCL** on GPUs. Our script trains twice: once with the tables' rows
# exchanged, and once with DDP alone, as if the wrapper were enough.

# %%
SCRIPT = """
import sys, time, torch
from functools import partial
from pathlib import Path
from fraudlab_support.ddp import process_group, start_data_parallel
from fraudlab.models.links import LinkTrainer

folder, results = Path(sys.argv[1]), {}
graph, settings, seed, device = torch.load(folder / "job.pt", weights_only=False)
with process_group(device) as device:
    for name in ("DDP, rows exchanged", "DDP alone"):
        trainer = start_data_parallel(graph, settings, seed, device)
        if name == "DDP alone":
            trainer.update = partial(LinkTrainer.update, trainer)
        start = time.perf_counter()
        for _ in range(settings.steps):
            trainer.step()
        results[name] = trainer.model.cpu(), time.perf_counter() - start
    torch.save(results, folder / f"rank-{torch.distributed.get_rank()}.pt")
"""

# %% [markdown]
# On a server you would type `torchrun --nproc-per-node 8 train.py`. The package's `torchrun` starts
# the same launcher with the ranks listening only on **loopback**, the address that no other
# machine can reach. For comparison, one process then trains on batches of the same total size.

# %%
from fraudlab_support.ddp import torchrun
from fraudlab.models.links import LinkSettings, start_training

history = DynamicGraph.of(table)
graph = history.before("2018-01-01")
# Without a warm start, all that the network learns comes from the steps that we are testing.
settings = LinkSettings(batch_size=2048, steps=100, warm_start=False)
processes = 2 if pick_device(device) == "cpu" else torch.cuda.device_count()
with TemporaryDirectory() as scratch:
    folder = Path(scratch)
    (folder / "train.py").write_text(SCRIPT)
    torch.save((graph, settings, seed, device), folder / "job.pt")
    torchrun(folder / "train.py", [folder], processes)
    ranks = [torch.load(folder / f"rank-{r}.pt", weights_only=False) for r in range(processes)]

single = start_training(graph, settings, seed, device)
start = time.perf_counter()
for _ in range(settings.steps):
    single.step()
runs = {"one process": (single.model.cpu(), time.perf_counter() - start), **ranks[0]}

# %% [markdown]
# Two checks: the largest difference between the first and the last rank's weights, and how well
# rank 0's model predicts the new pairs of 2018, by ROC AUC.

# %%
from torch.nn.utils import parameters_to_vector

from fraudlab_support.link_evaluation import HeldOutPairs

pairs = HeldOutPairs.of(graph, history.before("2019-01-01", since="2018-01-01"), seed=seed)
auc, apart = {}, {}
for name, (model, seconds) in runs.items():
    last = ranks[-1][name][0] if name in ranks[-1] else model
    gap = parameters_to_vector(model.parameters()) - parameters_to_vector(last.parameters())
    apart[name], auc[name] = gap.abs().max().item(), pairs.embedding_auc(model.embed(graph))["new"]
    speed = f"{1e3 * seconds / settings.steps:3.0f} ms a step"
    print(f"{name:<21}ROC AUC {auc[name]:.3f}   {speed}   ranks differ by {apart[name]:.2g}")

# %% tags=["claims"]
assert apart["DDP, rows exchanged"] == 0
assert apart["DDP alone"] > 0.5
assert abs(auc["DDP, rows exchanged"] - auc["one process"]) < 0.02
assert abs(auc["DDP alone"] - auc["one process"]) < 0.03

# %% [markdown]
# With the rows exchanged, the ranks are equal to the last bit, and as good as one process. With DDP
# alone, each rank has a table of its own, and the one that you save has missed the other ranks'
# updates. ROC AUC barely shows it, so compare the ranks directly.
#
# Data parallelism divides the arithmetic and adds an exchange, so it pays when a step is long and
# each rank has a processor of its own. Memory is not divided at all: every rank holds the whole
# graph and every table.
#
# ## XGBoost, on a cluster
#
# A tree grows by splitting its rows at a value of one feature. XGBoost sorts each feature's values
# into bins, and to choose a split it needs only a **histogram**: for each bin, the sums of its
# rows' gradients and hessians, which are the first and second derivatives of the loss. Sums can be
# taken in pieces. So each process, here called a **worker**, keeps its own rows. Only histograms
# travel, and their size does not depend on the number of rows.
#
# ### Exercise: split from histograms (7 minutes)
# `gradients[w, b]` and `hessians[w, b]` are worker `w`'s sums for bin `b`. Splitting after bin `b`
# puts bins 0 to `b` on the left and the rest, at least one, on the right. It scores
# `G**2 / (H + 1)` for the left side plus the same for the right, where `G` and `H` are that side's
# total gradient and hessian over all workers. Return the `b` with the highest score.


# %% tags=["exercise"]
def best_split_of_workers(gradients, hessians):
    # HINT: Sum over workers and `cumsum` for the left sides. The right is the total less that.
    # BEGIN SOLUTION
    g, h = gradients.sum(0).cumsum(), hessians.sum(0).cumsum()
    score = g**2 / (h + 1) + (g[-1] - g) ** 2 / (h[-1] - h + 1)
    return int(score[:-1].argmax())
    # END SOLUTION


best_split_of_workers = check(best_split_of_workers)

# %% [markdown]
# **Dask**, a library for running Python on many machines, provides the workers, and a **scheduler**
# that hands them tasks. `local_cluster` starts a `LocalCluster` of two processes, or on GPUs a
# `LocalCUDACluster` with a worker for each, and stops it when the block ends. Anyone who can reach
# a scheduler can run code on its workers, so this one listens on loopback; keep a real one on a
# private network.
#
# We use it to choose the first split of the first tree, on the amount alone. Before any tree, every
# row has the same probability `p`, the overall fraud rate. A row's gradient is then `p - label` and
# its hessian `p * (1 - p)`, each times the row's weight. Dask's `scatter` (no relation to PyG's)
# hands each worker half of the rows, and `map` runs `histogram` where the rows lie.

# %%
from distributed import Client

from fraudlab.models.dask import check_scheduler, fit_xgboost_on_dask
from fraudlab_support.dask_cluster import local_cluster

features = row_features(table, split.at).hstack(joined)
training, validation = split.part(features, split.training), split.part(features, split.validation)
amount, fraud, weight = training[0]["amount"].to_numpy(), *training[1:]
edges = np.unique(np.quantile(amount, np.linspace(0, 1, 128)[1:-1]))
bins, p = np.digitize(amount, edges), float(np.average(fraud, weights=weight))


def histogram(share):
    bins, fraud, weight = share
    derivatives = weight * (p - fraud), weight * p * (1 - p)
    return [np.bincount(bins.astype(int), each, len(edges) + 1) for each in derivatives]


with local_cluster(workers=2, device="cpu") as address, Client(address) as client:
    shares = client.scatter([np.stack([bins, fraud, weight])[:, w::2] for w in (0, 1)])
    gradients, hessians = np.stack(client.gather(client.map(histogram, shares)), axis=1)
print(f"The workers hold {len(bins):,} rows, and sent back {2 * gradients.size} numbers.")

# %% [markdown]
# Add up their histograms and take the best split. To check it, give XGBoost all the rows in one
# process, and ask for a tree with a single split.

# %%
import xgboost

best = best_split_of_workers(gradients, hessians)
one_split = {"objective": "binary:logistic", "base_score": p, "max_depth": 1, "min_child_weight": 0}
stump = xgboost.train(one_split, xgboost.DMatrix(bins[:, None], fraud, weight=weight), 1)
goes_left = {"two workers": bins <= best, "XGBoost": bins < stump.trees_to_dataframe()["Split"][0]}
for name, chosen in goes_left.items():
    print(f"{name:<13}{chosen.sum():,} rows go left, with amounts up to {amount[chosen].max():.2f}")

# %% tags=["claims"]
assert np.array_equal(*goes_left.values())
assert np.allclose(hessians.sum(), p * (1 - p) * weight.sum(), rtol=1e-4)

# %% [markdown]
# ### The whole fit
#
# Distributed XGBoost repeats that for every feature, at every level of every tree, and its workers
# exchange histograms directly. `fit_xgboost_on_dask` deals the rows out, and has every worker call
# the usual `fit_xgboost` while `xgboost.dask` does the adding up. `fraudlab train --scheduler
# tcp://HOST:8786` does the same with a cluster of yours, whose workers also compute the history
# features. Those of a card read only that card's payments, so each worker takes some cards.
#
# **That fit is off by default.** While it lasts, XGBoost's workers accept connections from any
# machine that can reach yours, with no password, and it has no setting to keep them on loopback. On
# a network that you trust, set `fit_on_cluster = True` in the first cell. Either way, we fit twice
# in one process, with different seeds.

# %%
models = {"one process": fit_xgboost(training, validation, seed=seed, device=device)}
models["another seed"] = fit_xgboost(training, validation, seed=seed + 1, device=device)
if fit_on_cluster:
    with local_cluster(workers=2, device=device) as address:
        print(f"{check_scheduler(address)} workers share {len(training[1]):,} rows")
        models["cluster"] = fit_xgboost_on_dask(address, training, validation, None, seed, device)

labels, cards = split.labels[split.test], split.test_rows["card"]
scores = {name: predict(model, features[split.test]) for name, model in models.items()}
for name, model in models.items():
    precision = average_precision(labels, scores[name])
    print(f"{name:<13}{model.num_boosted_rounds():>4} trees, average precision {precision:.3f}")

# %% [markdown]
# One process does not agree with itself when the seed changes. That is a rough yardstick for a
# cluster. A cluster will not agree exactly either, as its workers estimate the bins' edges from
# their own rows.
#
# ### Forty per cent of a GPU
#
# A GPU that runs out of memory ends the job. XGBoost needs room beyond its rows, so on GPU workers
# the training set is capped at 40% of each GPU's memory, a rule of thumb. Fraud is too scarce to
# drop: only legitimate rows are sampled.

# %% tags=["from-package"]
from fraudlab.models.dask import rows_that_fit

# %%
for gigabytes in (16, 80):
    most = rows_that_fit(gigabytes * 10**9, features.width)
    print(f"{gigabytes} GB takes {most:,} rows of {features.width} features")

# %% [markdown]
# ### Stretch: weights that undo the cap (8 minutes)
# The rows at positions `kept` are every fraud and a random sample of the legitimate rows. All rows
# already have `weights`, from the split's own sampling. Return new weights for the kept rows, so
# that each legitimate one also stands for its share of those that were dropped.


# %% tags=["exercise"]
def weights_after_cap(labels, weights, kept):
    # HINT: Multiply legitimate rows by their number before the cap over their number after it.
    # BEGIN SOLUTION
    stands_for = (labels == 0).sum() / (labels[kept] == 0).sum()
    return weights[kept] * np.where(labels[kept] == 1, 1, stands_for)
    # END SOLUTION


weights_after_cap = check(weights_after_cap)

# %% [markdown]
# No real GPU would cap a bank this small, so pretend. `cap_rows` samples the legitimate rows, and
# weights each to stand for those that were dropped. We keep a third and a tenth of the rows, and
# try the tenth without the new weights as well.
#
# The left panel compares every model with one process's. The right adds up each model's
# probabilities and divides by the number of frauds. Read each bar against the top one.

# %%
from fraudlab.models.dask import cap_rows

capped = {f"1/{n} of the rows": cap_rows(training, len(training[1]) // n, seed) for n in (3, 10)}
tenth, tenth_labels, _ = capped["1/10 of the rows"]
old_weights = np.where(tenth_labels == 1, 1, training[2].max())  # from the split's own sampling
capped["1/10, no new weights"] = tenth, tenth_labels, old_weights
for name, fewer in capped.items():
    model = fit_xgboost(fewer, None, models["one process"].num_boosted_rounds(), seed, device)
    scores[name] = predict(model, features[split.test])

change = compare(labels, scores, cards, against="one process", draws=200, seed=seed)
expected = {name: scores[name].sum() / labels.sum() for name in change}
title = "A cap keeps the ranking, but without weights it inflates probabilities"
canvas, (left, right) = plots.figure(title, 2, 3.4, sharey=True)
plots.intervals(left, change, "change in average precision", gains=True)
plots.bars(right, expected, "frauds predicted per real fraud", ".2f")
plots.show(canvas, "Changes in average precision, and predicted fraud, highest without weights.")

# %% tags=["claims"]
if fit_on_cluster:
    assert abs(change["cluster"].value) < 0.035
assert change["another seed"].value != 0
assert min(change[f"1/{n} of the rows"].value for n in (3, 10)) > -0.06
assert expected["1/10, no new weights"] > 2 * expected["1/10 of the rows"]
assert expected["1/10 of the rows"] > 1.1 * expected["one process"]

# %% [markdown]
# Legitimate payments are so alike that the ranking survives losing most of them, though at a tenth
# some seeds lose a few hundredths of average precision. The probabilities are more fragile. Without
# the new weights XGBoost believes that fraud is far more common than it is, which would wreck any
# threshold set in money. Weights repair most of that but not all: a small sample has too few of the
# legitimate payments that look like fraud.
#
# ## The answer
#
# Yes, with care. Features are identical if each is computed in buckets of its own key. The
# network's ranks stay equal if they exchange table rows as well as layer gradients. XGBoost's
# workers choose one process's split if they add up histograms over the same bins. Keep each of
# those comparisons as a test, because none of the mistakes raises an error. If the graph itself
# outgrows a machine, go on to [lesson 15b](15b_graphs_beyond_memory.ipynb).
#
# ## When not to use this
#
# - **One machine would do.** A hundred times this bank is about the size of TabFormer, which fits
#   on one. A larger server is simpler than a cluster, and [lesson 05](05_gpu_training.ipynb)'s
#   speed-ups come first.
# - **A sample would do.** Nearly all rows are legitimate: measure what a weighted sample costs
#   before paying for workers to hold them all.
# - **A step takes a millisecond.** The exchange between ranks can then cost more than it saves.

# %% [markdown] tags=["quiz"]
# Q: You add a feature: the number of payments from this payment's device in the last week. The
#   table is in buckets by card. Is the feature right?
# - Yes, since each bucket holds the whole of its cards' history
#   Why: The feature's key is the device, and a feature is right only in buckets of its own key.
# - Yes, if the buckets are made large enough to cover a week
#   Why: A bucket already covers all time. It is other cards that it lacks.
# + No, since a device's other cards may be in other buckets
#   Why: The count would miss just the shared devices, with no error. It needs a pass by device.
#
# Q: Four ranks take a step. Two touch row 7 of the table, with gradients 2 and 6. What gradient
#   should every rank apply to that row?
# + 2
#   Why: The loss is the mean over all four ranks: (2 + 6 + 0 + 0) / 4.
# - 4
#   Why: That divides by the two that touched the row, but the loss is a mean over four.
# - 8
#   Why: That is the sum, and the loss is a mean.
# - Its own: 2, 6 or nothing
#   Why: Then the ranks' tables would grow apart.
#
# Q: A graph and its embedding tables need 60 GB. You have four GPUs of 24 GB each. Will
#   data-parallel training fit them into the GPUs' memory?
# - Yes, since the four have 96 GB between them
#   Why: Data parallelism divides each batch, and not the graph.
# + No, since every rank holds all of it
#   Why: Each would need all 60 GB.
# - Yes, if the batch is made four times smaller
#   Why: A smaller batch shrinks only the memory of a step.

# %% [markdown]
# ## Further reading
#
# - NVIDIA, [*Optimizing Fraud Detection in Financial Services with Graph Neural Networks and NVIDIA
#   GPUs*](https://developer.nvidia.com/blog/optimizing-fraud-detection-in-financial-services-with-graph-neural-networks-and-nvidia-gpus/),
#   for this workflow on several GPUs.
# - *Distributed XGBoost with Dask*, a tutorial in XGBoost's documentation.

# %% [markdown] tags=["teaching"]
# ### Plan
# - Features out of core (15 minutes): Divide the table by key, so that each piece holds whole
#   histories. Card features need buckets by card, and merchant features buckets by merchant.
# - The network, in parallel (20 minutes): Each rank takes a share of the batch, and the ranks
#   average their gradients. They must exchange the embedding tables' rows too, or their copies grow
#   apart.
# - XGBoost, on a cluster (19 minutes): Workers keep their rows and exchange only histograms. If you
#   drop legitimate rows to save memory, weight the rest, or the probabilities are inflated.
# - The answer (6 minutes): Each stage can be divided without harming the model. The mistakes raise
#   no error, so keep a comparison with one process as a test.
# ### Misconceptions
# - *"Any way of dividing the rows gives the same features."* In the first figure, buckets by card
#   get many merchant values wrong, and the reverse.
# - *"If the score is good, distributed training worked."* DDP alone has nearly the same ROC AUC,
#   although its ranks end with different weights.
# - *"Two processes are twice as fast, and need half the memory each."* Each rank holds the whole
#   graph, and the exchange takes time. The printed step times come from ranks that share one
#   machine, and promise nothing about a cluster.
# ### Discussion
# - One merchant takes a third of all payments, and its bucket does not fit in memory. What now?
#   *Listen for:* more buckets do not help; divide that merchant by time, with an overlap as long as
#   the longest window; carry totals that reach further back.
# - What would you measure before asking for a cluster? *Listen for:* which stage runs out of memory
#   or time; what a weighted sample costs in average precision; whether one larger machine would do.
# ### What to cut
# - Give the solution of "carry the count" and go straight to buckets. Saves 5 minutes.
# - Run the trainer's source, the script and the launch without discussing them, and read only the
#   table of results. Saves 6 minutes.
# - Skip "Forty per cent of a GPU" and the rest of that section. Saves 6 minutes.
