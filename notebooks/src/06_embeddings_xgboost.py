# %% [markdown]
# # 06 · Embeddings and XGBoost
#
# > *"We trust XGBoost, and we know how to run it. Can we keep it, and just add a GNN's vectors as
# > more columns? Would the analysts catch more fraud?"*
#
# That is a common way to put a GNN into production. Adding the columns takes three lines. It takes
# longer to add them without looking ahead, and to learn which fraud they help with.
#
# After this lesson you will be able to:
#
# - join embeddings to payments, and detect what goes wrong when it is done the obvious way;
# - train embeddings on labels, in mini-batches;
# - measure their gain against a control, and say when it vanishes.
#
# **Before you start:** [lesson 02](02_baseline.ipynb) for the baseline,
# [lesson 03b](03b_first_gnn.ipynb) for training loops, and [lesson 04](04_rgcn.ipynb) for the
# R-GCN.
# **Time:** 70 minutes, with a minute of computing.

# %% tags=["parameters"]
data = "simulated"
columns = None
rows = 300_000
seed = 0
device = "auto"

# %%
import numpy as np
import polars as pl
import torch
from torch.nn import functional as F

from fraudlab import plots
from fraudlab.course import check
from fraudlab.evaluation import average_precision, compare
from fraudlab.graphs import DynamicGraph
from fraudlab.hardware import describe_hardware
from fraudlab.models.embeddings import Embedder
from fraudlab.models.links import train_rgcn
from fraudlab_support.payments import load_payments

payments = load_payments(data, columns, rows, seed)
table, schedule, split = payments.table, payments.schedule, payments.split(seed)
payer, payee = table.entities[:2]  # on the bank, "card" and "merchant"
clock, fraud = table.clock.gather(split.at).to_numpy(), split.labels == 1
print(describe_hardware(device))

# %% [markdown]
# ## The join
#
# An **embedding** is the vector that a GNN gives a node. Lesson 04's are **self-supervised**: the
# R-GCN learnt them by predicting edges, and saw no label.
#
# XGBoost scores payments, so each payment looks up the vectors of its card and its merchant. It
# also gets their **link score**, which is high when the card is likely to pay that merchant. The
# vectors $z$ have length 1, so this is lesson 04's cosine:
#
# $$s = z_\text{card} \cdot z_\text{merchant}$$
#
# We must supply that ourselves, as XGBoost splits on one column at a time. Some payments name an
# **unseen node**, which the graph did not have. For this **cold start**, each table of embeddings
# ends with a spare row: the network's output for a node with no edges.
#
# ### Exercise: score the pair (5 minutes)
# `card[i]` and `merchant[i]` are the node numbers of payment `i`. Return one link score per
# payment. All four arguments are tensors, and the tables have a row per node. A number past the end
# of its table is an unseen node, and takes the last row.


# %% tags=["exercise"]
def link_score_of_payments(card_vectors, merchant_vectors, card, merchant):
    # HINT: `clamp(max=...)` the numbers, index each table, multiply, and sum each row.
    # BEGIN SOLUTION
    of_card = card_vectors[card.clamp(max=len(card_vectors) - 1)]
    of_merchant = merchant_vectors[merchant.clamp(max=len(merchant_vectors) - 1)]
    return (of_card * of_merchant).sum(1)
    # END SOLUTION


link_score_of_payments = check(link_score_of_payments)

# %% [markdown]
# Now the obvious recipe. Build one graph from everything before the test set, train the R-GCN on
# it, and join its embeddings to every payment. No test edge and no label goes into the network, so
# this looks safe.
#
# `look_up` gives each payment its link score and its two vectors. It shortens each vector to its
# first 8 **principal components**, the directions in which the vectors vary most, since every
# extra column is a chance to overfit.

# %%
history = DynamicGraph.of(table)
nodes = {kind: numbers[split.at.to_numpy()] for kind, numbers in history.nodes.items()}
past = history.before(payments.test_from)
obvious = Embedder.freeze(train_rgcn(past, seed=seed + 1, device=device), past)
one_graph = pl.concat(obvious.look_up(obvious.network.embed(past), nodes))
print(f"{one_graph.width} columns: {', '.join(one_graph.columns[:3])}, ...")

# %% [markdown]
# ## The trap
#
# Every payment that XGBoost trains on is an edge of that graph. The network was trained to give
# that very pair a high score, and each end's vector is an average that includes the other end. No
# future payment has had that treatment.
#
# To see it, take legitimate first visits of a card to a merchant. Compare the validation set's last
# month with the test set's first.

# %%
first = table.rows.select(pl.struct(payer, payee).is_first_distinct()).to_series()
first_visit = first.gather(split.at).to_numpy() & ~fraud
month, last = 30 * schedule.day, clock[split.validation][-1]
sides = {
    "validation set": first_visit & (clock > last - month) & (clock <= last),
    "test set": first_visit & (clock > last) & (clock < payments.test_from + month),
}
LINK = f"{payer}.{payee}.link_score"


def draw_link_scores(axes, features):
    """Returns the share of each month's scores that are low."""
    low = []
    for name, chosen in sides.items():
        scores = features[LINK].to_numpy()[chosen]
        share = 1 / max(1, len(scores))
        low.append((scores < 0.2).sum() * share)
        style = {"histtype": "step", "lw": 2, "label": f"{name}: {low[-1]:.0%} below 0.2"}
        axes.hist(scores, np.linspace(-0.5, 1, 21), weights=0 * scores + share, **style)
    axes.set(xlabel="link score of a legitimate first visit", ylabel="share of visits")
    axes.legend(loc="upper left")
    return low


title = payments.title(
    "A first visit looks familiar if the embedding has already seen it",
    "Link scores from one graph, before and after its end",
)
canvas, axes = plots.figure(title, height=2.8)
low_in_one_graph = draw_link_scores(axes, one_graph)
plots.show(canvas, f"{title}. Two histograms.")

# %% tags=["claims"]
assert low_in_one_graph[1] > max(0.1, 2.5 * low_in_one_graph[0])

# %% [markdown] tags=["bank"]
# **On the simulated bank** low scores, the very ones that should mean "this card does not belong
# here", are far commoner once the graph has ended.

# %% [markdown]
# This is **look-ahead**, with no label involved. XGBoost learns in a world where nearly every pair
# is familiar, and is put to work in another. The validation set gives no warning, because it is in
# the graph too. You find such a fault by comparing a feature's past with its future.
#
# ## One frozen network, many snapshots
#
# A payment needs an embedding that was made before it. Training a new network each week will not
# do. The loss sees only angles between vectors, so each fit settles on axes of its own, and a split
# on "coordinate 0 above 0.1" would read noise from the next fit.
#
# But an embedding has two ingredients, the weights and the graph, and only the graph must be fresh:
#
# 1. Train the network once, on the initial window, and **freeze** it, so that no column ever
#    changes its meaning.
# 2. Run it on each **snapshot**: the graph of the edges before a given time.
# 3. Give each payment the embeddings of its latest snapshot, in training and in production alike.


# %%
def self_supervised(payments, split):
    history, schedule = DynamicGraph.of(payments.table), payments.schedule
    initial = history.before(schedule.first_snapshot)
    frozen = Embedder.freeze(train_rgcn(initial, seed=seed, device=device), initial)
    return frozen, frozen.features(history, schedule, split.at)


frozen, by_snapshot = self_supervised(payments, split)
title = payments.title(
    "With snapshots, the two months look alike", "Link scores from the latest snapshot"
)
canvas, axes = plots.figure(title, height=2.8)
low_by_snapshot = draw_link_scores(axes, by_snapshot)
plots.show(canvas, f"{title}. Two histograms.")

# %% tags=["claims"]
assert low_by_snapshot[0] / 1.5 < low_by_snapshot[1] < 1.5 * low_by_snapshot[0]

# %% [markdown]
# ### Exercise: find the latest snapshot (5 minutes)
# Snapshots fall at `first`, `first + every` and so on. Return the time of the latest one for each
# time in the NumPy array `clock`, none of which is before `first`. A snapshot holds only what came
# strictly before it, so a payment made at exactly its time may use it.


# %% tags=["exercise"]
def latest_snapshot_of(clock, first, every):
    # HINT: With `//`, count how many times `every` has passed since `first`.
    # BEGIN SOLUTION
    return first + (clock - first) // every * every
    # END SOLUTION


latest_snapshot_of = check(latest_snapshot_of)

# %% [markdown]
# With your two functions we can run the test that any feature should pass: delete the future,
# compute the feature again, and see that nothing changes.

# %%
snapshot = latest_snapshot_of(clock, schedule.first_snapshot, schedule.snapshot_every)
chosen = snapshot == snapshot[split.validation][0]
known_then = DynamicGraph.of(table.before(snapshot[chosen][0])).before(np.inf)
vectors = {kind: each.cpu() for kind, each in frozen.network.embed(known_then).items()}
ends = (torch.tensor(nodes[kind][chosen]) for kind in (payer, payee))
by_hand = link_score_of_payments(vectors[payer], vectors[payee], *ends)
difference = np.abs(by_hand.numpy() - by_snapshot[LINK].to_numpy()[chosen]).max()
print(f"Largest difference over one snapshot's {chosen.sum():,} payments: {difference:.5f}")

# %% tags=["claims"]
assert difference < 1e-5

# %% [markdown]
# ### Stretch: turn one fit onto another (10 minutes)
# Could we train each week after all, and turn the new axes to match the old? `source` and `target`
# are tensors with a row per card. Return the orthogonal matrix `R` (one that turns or mirrors, but
# never stretches) that brings `source @ R` closest to `target`. If `source.T @ target` has the
# singular value decomposition $U S V^\top$, that is $U V^\top$.


# %% tags=["exercise"]
def best_rotation(source, target):
    # HINT: `torch.linalg.svd` returns U, S and V already transposed.
    # BEGIN SOLUTION
    u, _, v_transposed = torch.linalg.svd(source.T @ target)
    return u @ v_transposed
    # END SOLUTION


best_rotation = check(best_rotation)

# %%
initial = history.before(schedule.first_snapshot)
a, b = (each.network.embed(initial)[payer][:-1].cpu() for each in (frozen, obvious))
turned = b @ best_rotation(b[::2], a[::2])  # found on half the nodes, judged on the other half
agreement = [(a * each)[1::2].sum(1).mean().item() for each in (b, turned)]
print("Cosine between a node's vectors in two fits: {:+.2f}. Turned: {:+.2f}".format(*agreement))

# %% tags=["claims"]
assert abs(agreement[0]) < 0.25 and 0.6 < agreement[1] < 0.9

# %% [markdown]
# A cosine short of 1 means that the vectors moved, which would still jolt XGBoost every week.
#
# ## Embeddings trained on labels
#
# A link score knows what is usual, but nothing of fraud. The other way is to train a GNN on the
# labels, throw away its score, and give XGBoost the vector from inside it. NVIDIA's first workflow
# for fraud was self-supervised, and its current blueprint works in this second way.
#
# We use lesson 00's network. Its nodes are payments, and its edges come from the last eight at the
# same merchant that week, so it is always up to date. Payment $i$'s embedding is the sum of its
# messages, eight numbers:
#
# $$z_i = \sum_{j \to i} \operatorname{sigmoid}\big(\text{MLP}(x_j)\big)$$
#
# Here $x_j$ holds a few of payment $j$'s history features: its card's known fraud, and its earlier
# visits to that merchant. With so many nodes we train on **mini-batches**, a different sample at
# each step. Against the class imbalance, each batch has 64 frauds and 1,024 other payments.
#
# ### Exercise: train in mini-batches (12 minutes)
# `inputs` is a tuple of tensors with a row per payment, and `model(*inputs)` gives a logit for
# each. `batches` is a list of tensors of positions. Take one step per batch, on just those rows of
# every input, with lesson 03b's loss and `torch.optim.Adam(model.parameters(), lr=0.03)`.
#
# Let the learning rate fade, so that the last batches do not shake the weights: make
# `torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))`, and call its `step()` after
# the optimiser's. Return `model.eval()`, which turns off **dropout**, the random blanking of inputs
# that guards against overfitting.


# %% tags=["exercise"]
def train_in_batches(model, inputs, labels, batches):
    # HINT: A batch's logits are `model(*[each[batch] for each in inputs])`. The loss is
    # HINT: `F.binary_cross_entropy_with_logits(logits, labels[batch])`.
    # BEGIN SOLUTION
    optimiser = torch.optim.Adam(model.parameters(), lr=0.03)
    fading = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))
    for batch in batches:
        logits = model(*[each[batch] for each in inputs])
        loss = F.binary_cross_entropy_with_logits(logits, labels[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        fading.step()
    return model.eval()
    # END SOLUTION


train_in_batches = check(train_in_batches)

# %% [markdown]
# Only the training set's labels may teach the network. An embedding that had seen a test label
# would hand it to XGBoost.

# %%
from fraudlab_support.payment_gnn import Neighbourhoods, PaymentGNN, balanced_batches


def label_trained(prepared, split):
    labels = torch.tensor(split.labels[split.training]).float()
    model, batches = prepared.untrained(PaymentGNN, seed), balanced_batches(labels, seed)
    model = train_in_batches(model, prepared.part(split.training), labels, batches)
    _, neighbours, present = prepared.inputs
    return pl.DataFrame(model.embed(neighbours, present).detach().numpy())


# %% [markdown]
# ## From bursts to slow rings
#
# The simulated bank has a dial. At one end all fraud comes in bursts on single cards, as in lesson
# 02. At the other it comes from lesson 00's slow rings, which were built to put the evidence two
# hops away. At each end we give XGBoost its history features, and then each kind of embedding too.
# A table of your own has no dial, and is run as it is.
#
# Beside them goes a **control**: the label-trained recipe, without the one thing that we claim
# matters. Each payment gets the neighbours of the payment before it, which nearly always has
# nothing to do with it. Only a gain that the control lacks is owed to who paid whom. To see whether
# it takes a network, we also try plain sums and means of the same neighbours' features.

# %%
from dataclasses import replace


def test_embeddings(payments, split, unlabelled):
    prepared = Neighbourhoods.of(payments.table, payments.schedule, split)
    own, neighbours, present = prepared.inputs
    previous = (torch.arange(len(own)) - 1).clamp(min=0)
    wrong = replace(prepared, inputs=(own, neighbours[previous], present[previous]))
    extras = {
        "history": pl.DataFrame(),
        "+ self-supervised": unlabelled,
        "+ label-trained": label_trained(prepared, split),
        "+ control: wrong edges": label_trained(wrong, split),
        "+ plain sums and means": prepared.by_hand(),
    }
    features = {name: prepared.features.hstack(extra) for name, extra in extras.items()}
    scores = {name: split.test_scores(each, seed, device) for name, each in features.items()}
    return split.test_rows, scores, prepared.features


results = {
    "bursts" if payments.is_the_bank else data: test_embeddings(payments, split, by_snapshot)
}
if payments.is_the_bank:
    rings = load_payments(data, columns, rows, seed, slow_rings=1)
    ring_split = rings.split(seed)
    results["slow rings"] = test_embeddings(
        rings, ring_split, self_supervised(rings, ring_split)[1]
    )

# %%
title = payments.title(
    "Embeddings trained on labels help against slow rings, and not against bursts",
    "The gain from each kind of embedding",
)
canvas, panels = plots.figure(title, len(results), 3.1, sharex=True, sharey=True, squeeze=False)
gains, baseline = {}, {}
for axes, (world, (test, scores, _)) in zip(panels[0], results.items(), strict=True):
    gains[world] = compare(test["label"], scores, test[payer], against="history")
    baseline[world] = average_precision(test["label"], scores["history"])
    del gains[world]["history"]
    plots.intervals(axes, gains[world], "gain in average precision", gains=True)
    axes.set_title(f"{world}: history scores {baseline[world]:.2f}".replace("$", r"\$"))
plots.show(canvas, f"{title}. Gains over history features, with 95% intervals.")

# %% tags=["claims"]
won = gains["slow rings"]["+ label-trained"]
assert won.low > 0.03 and won.value > gains["slow rings"]["+ control: wrong edges"].value + 0.06
assert gains["slow rings"]["+ self-supervised"].value < won.value
assert gains["slow rings"]["+ plain sums and means"].low > 0.03
assert all(each.value < 0.025 for each in gains["bursts"].values())

# %% [markdown] tags=["bank"]
# **On the simulated bank** eight learned numbers lift XGBoost well clear of its history features
# when the fraud is in slow rings, and the control does not. Plain sums do too, and can do better:
# we knew which features to pass on. The self-supervised embeddings do
# less, and by some seeds nothing. They saw no label, so they cannot say that a shop's other
# customers are victims. With bursts, no kind gains much.

# %% [markdown]
# The intervals cover only the luck of which cards were tested. Before you read a small gain or
# loss, see how far XGBoost moves when nothing changes but its seed.

# %%
test, scores, features = next(iter(results.values()))
refits = [scores["history"]] + [split.test_scores(features, seed + n, device) for n in (1, 2)]
refits = [average_precision(test["label"], each) for each in refits]
print("History features, three times:", ", ".join(f"{value:.3f}" for value in refits))

# %% [markdown]
# A difference within that spread may be luck. A loss well beyond it can be real: columns with
# nothing to say still give XGBoost more ways to overfit a few hundred frauds.
#
# ## Why the gain vanishes
#
# An embedding can add only what the history features lack. So ask how much of the fraud already
# shows one hop away, in a fraud on the same card earlier that day.

# %%
follows = pl.col("clock").diff().over(payer) < schedule.day
one_hop = {}
for world, each in zip(
    results, [payments, *([rings] if payments.is_the_bank else [])], strict=True
):
    frauds = each.table.rows.with_columns(clock=each.table.clock).filter(label=1)
    one_hop[world] = frauds.select(follows.fill_null(False).mean()).item()
    print(f"{world}: {one_hop[world]:.0%} of frauds follow another on their {payer} within a day")

# %% tags=["claims"]
assert one_hop["bursts"] > 0.5 > 0.05 > one_hop["slow rings"]
assert baseline["bursts"] > baseline["slow rings"] + 0.15

# %% [markdown] tags=["bank"]
# **On the simulated bank** most of a burst announces itself in the card's own pace, which history
# features count exactly and at once. A weekly snapshot has not even seen the burst, and the
# merchant's other customers have little to add. A slow ring leaves almost no such trace.

# %% [markdown]
# NVIDIA's published rise in average precision on the TabFormer data, from 0.79 to 0.90, is over a
# baseline with no history features. We have not reproduced it. It may well be right, and still not
# say what embeddings would add to your model.
#
# From a shell, `fraudlab train --model embeddings` follows this lesson's scheme of snapshots, and
# `--model temporal` trains a larger network on labels. Left to itself, `train` keeps either only
# for a clear gain on the validation set.
#
# ## The answer
#
# It depends on where the evidence lies. If it is in the payer's own recent past, history features
# have it already. If it is two hops away, embeddings can bring it to XGBoost, provided that they
# are fresh and were taught what to look for. Ask for a gain over history features that a control
# does not share. [Lesson 06c](06c_money_laundering.ipynb) stacks such layers, and sets hand-made
# totals beside them.
#
# ## When not to use this
#
# - **You have no history features yet.** Build those first, and then lesson 03's graph aggregates.
#   They are cheaper and easier to explain.
# - **With a wide network and few labels.** XGBoost trains on rows that the GNN has fitted. If that
#   has memorised them, XGBoost will trust it too much: train the two on separate periods.
# - **After retraining only the network.** Never put new embeddings under an old XGBoost model.

# %% [markdown] tags=["quiz"]
# Q: A team trains a GNN on all of last year's edges, with no labels, and XGBoost on last year's
#   payments with its link scores. What should it expect in January?
# - Nothing new, since a network that saw no labels cannot leak
#   Why: A feature can look ahead without touching a label.
# + More low link scores than XGBoost saw in training
#   Why: Each of last year's payments was an edge of the graph, so it looked familiar. No January
#   payment has that advantage.
# - Higher link scores, since the cards now have longer histories
#   Why: The graph ends in December, so it holds none of January's pairs.
#
# Q: You retrain the GNN on fresher edges, and it improves. May you put its embeddings under the
#   XGBoost model that is already live?
# - Yes, since the columns have the same names and are more accurate
#   Why: The names are the same, but coordinate 0 of the new fit is unrelated to that of the old.
# - Yes, provided that every vector is scaled to length 1 first
#   Why: Scaling fixes a vector's length, and leaves its axes arbitrary.
# + No, since each fit has its own axes
#   Why: The old model would read noise, and raise no error. Train XGBoost again too.
#
# Q: Embeddings gain 0.05 over a baseline, and so does a control with the wrong edges. What do you
#   conclude?
# + The gain is not owed to who paid whom
#   Why: The control destroyed that, and the gain survived. Look for a plain count that the baseline
#   lacks.
# - The graph holds twice as much as we thought
#   Why: The two gains are the same gain, found twice.
# - Labels leaked through the true edges
#   Why: Then the wrong edges would have lost the gain.

# %% [markdown]
# ## Further reading
#
# - NVIDIA, [Optimizing Fraud Detection in Financial Services with Graph Neural Networks and NVIDIA
#   GPUs](https://developer.nvidia.com/blog/optimizing-fraud-detection-in-financial-services-with-graph-neural-networks-and-nvidia-gpus/):
#   self-supervised embeddings, and the TabFormer result.
# - NVIDIA, [Financial Fraud Detection
#   blueprint](https://github.com/NVIDIA-AI-Blueprints/financial-fraud-detection): embeddings
#   trained on labels, for XGBoost.

# %% [markdown] tags=["teaching"]
# ### Plan
# - The join (10 minutes): Each payment looks up its card's vector, its merchant's vector and their
#   link score. Unseen nodes share one spare vector.
# - The trap (7 minutes): If the graph holds the payments that XGBoost trains on, they look more
#   familiar than any future one will. No label leaks, and validation gives no warning.
# - One frozen network, many snapshots (13 minutes): Train the network once and freeze it. Every
#   payment, in training and in production, reads the embeddings of its latest snapshot.
# - Embeddings trained on labels (19 minutes): Train a GNN on the training set's labels, drop its
#   score, and give XGBoost the vector from inside it.
# - From bursts to slow rings (10 minutes): Embeddings trained on labels gain against slow rings,
#   and a control with the wrong edges does not. Against bursts nothing gains much.
# - Why the gain vanishes (5 minutes): A burst shows one hop away, where history features count it
#   exactly and at once.
# - The answer (6 minutes): Embeddings help when the evidence is two hops away, they are fresh, and
#   they were taught what to look for.
# ### Misconceptions
# - *"No labels went into the network, so nothing can leak."* The edges themselves look ahead. The
#   first two histograms show the same kind of payment getting different link scores.
# - *"More columns cannot hurt XGBoost."* Set the losses in the figure of gains beside the spread of
#   the three refits.
# - *"Self-supervised embeddings are useless."* They need no label, which matters where there are
#   few. Lesson 06b shows what they do hold.
# ### Discussion
# - A vendor reports a large gain in average precision from graph embeddings. What do you ask?
#   *Listen for:* whether the baseline had history features, which edges each payment's embedding
#   had seen, a control, intervals and several seeds.
# - Where on the dial is your own fraud? *Listen for:* the share of frauds that follow another on
#   the same card, which anyone can measure today; and that most banks have some of each.
# ### What to cut
# - The exercise "score the pair": type it together (3 minutes).
# - The exercise "find the latest snapshot", and the check that follows it (7 minutes).
